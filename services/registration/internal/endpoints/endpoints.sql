-- name: Columns
SELECT e.id, e.public_id, t.public_id AS team, e.profile, e.revision, e.description, e.metadata::text, e.external_id,
       e.headers, e.sealed_settings, e.failing_since, e.created_at, e.updated_at, e.deleted_at,
       CASE WHEN NOT r.enabled AND e.deleted_at IS NULL THEN coalesce(e.disabled_reason, 'manual') END AS disabled_reason,
       r.enabled, r.url, r.sealed_path, r.secret_version, r.event_types, r.filters, r.settings, r.principal_type, r.principal_id, h.health,
       CASE WHEN r.settings ->> 'signature' = 'ed25519' AND e.deleted_at IS NULL THEN (
           SELECT s.sealed FROM hookwharf.secrets s WHERE s.endpoint_id = e.id AND s.version = r.secret_version
       ) END AS signing_key,
       (SELECT count(*) FROM (
           SELECT FROM hookwharf.queue q WHERE q.endpoint_id = e.id ORDER BY q.created_at LIMIT @max_backlog::integer + 1
       ) counted) + (SELECT count(*) FROM hookwharf.batched_leases b WHERE b.endpoint_id = e.id) AS backlog
FROM hookwharf.endpoints e
JOIN hookwharf.revisions r ON r.endpoint_id = e.id AND r.revision = e.revision
JOIN hookwharf.team_states t ON t.id = e.team_id
CROSS JOIN LATERAL (
    SELECT CASE
        WHEN NOT r.enabled THEN 'disabled'
        WHEN e.profile = ANY (@pausable::text[])
             AND (r.settings @> '{"paused": true}' OR t.paused)
        THEN 'paused'
        WHEN e.failing_since IS NOT NULL THEN 'failing'
        ELSE 'healthy' END AS health
) h
WHERE e.operation_id IS NULL
  AND (e.deleted_at IS NULL OR (@deleted::boolean AND e.deleted_at > hookwharf.now() - interval '1 second' * (
      SELECT p.retention_seconds FROM hookwharf.plans p WHERE p.id = t.plan_id)))

-- name: One
AND e.id = @id;

-- name: Page
AND (@external_id::text = '' OR e.external_id = @external_id)
AND (@health::text = '' OR h.health = @health)
-- These follow from the line above. They test one table each, so a rare health does not join every endpoint.
AND (@health <> 'disabled' OR NOT r.enabled)
AND (@health <> 'failing' OR e.failing_since IS NOT NULL)
AND (@health <> 'paused' OR e.team_id IN (SELECT id FROM hookwharf.team_states WHERE paused)
     OR e.id IN (SELECT endpoint_id FROM hookwharf.revisions WHERE settings @> '{"paused": true}'))
AND (@after::bigint IS NULL OR e.id < @after) /* keyset */
ORDER BY e.id DESC LIMIT @fetch /* keyset */;

-- name: CountByState
SELECT count(*) FROM hookwharf.endpoints e
JOIN hookwharf.revisions r ON r.endpoint_id = e.id AND r.revision = e.revision
WHERE e.team_id = $1 AND e.operation_id IS NULL AND e.deleted_at IS NULL AND r.enabled = $2;

-- name: SetDetails
UPDATE hookwharf.endpoints
SET description = CASE WHEN 'description' = ANY (@named::text[]) THEN @description ELSE description END,
    metadata    = CASE WHEN 'metadata'    = ANY (@named) THEN @metadata::text::json ELSE metadata END,
    external_id = CASE WHEN 'external_id' = ANY (@named) THEN nullif(@external_id::text, '') ELSE external_id END
WHERE id = @id;

-- name: LiveTeamKey
SELECT id FROM hookwharf.keys
WHERE team_id = $1 AND public_id = $2 AND revoked_at IS NULL AND coalesce(expires_at > hookwharf.now(), true);

-- name: TeamAdmin
SELECT id FROM hookwharf.users WHERE team_id = $1 AND public_id = $2 AND role = 'admin';

-- name: CountLiveSecrets
SELECT count(*) FROM hookwharf.secrets WHERE endpoint_id = $1 AND coalesce(expires_at > hookwharf.now(), true);

-- name: CatalogueExample
SELECT (SELECT example FROM hookwharf.event_types WHERE name = $1);
