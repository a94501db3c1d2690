-- name: LockTeam
SELECT FROM hookwharf.teams WHERE id = $1 AND deleted_at IS NULL FOR NO KEY UPDATE;

-- name: LockTeamOfEndpoint
SELECT FROM hookwharf.teams
WHERE id = (SELECT team_id FROM hookwharf.endpoints WHERE id = $1)
FOR NO KEY UPDATE;

-- name: BumpVersion
UPDATE hookwharf.teams SET registry_version = registry_version + 1 WHERE id = $1 RETURNING registry_version;

-- name: CurrentByID
FROM hookwharf.endpoints e
JOIN hookwharf.revisions r ON r.endpoint_id = e.id AND r.revision = e.revision
WHERE e.id = $1 AND e.deleted_at IS NULL;

-- name: CurrentByPublicID
FROM hookwharf.endpoints e
JOIN hookwharf.revisions r ON r.endpoint_id = e.id AND r.revision = e.revision
WHERE e.public_id = $2 AND e.team_id = $1 AND e.deleted_at IS NULL AND e.operation_id IS NULL;

-- name: InsertEndpoint
INSERT INTO hookwharf.endpoints (public_id, team_id, profile, revision, operation_id)
VALUES ($1, $2, $3, $4, nullif($5, ''))
RETURNING id;

-- name: InsertRevision
INSERT INTO hookwharf.revisions (
    endpoint_id, revision, team_id, from_version, until_version, enabled, url, sealed_path, secret_version, event_types,
    filters, settings, header_names, destination_type, principal_type, principal_id, principal_ref, older_secret_expiries)
VALUES (@endpoint, @revision, @team, @version::bigint, CASE WHEN @version::bigint = 0 THEN 0 ELSE 9223372036854775807 END,
        @enabled, @url, @sealed_path, @secret_version, @event_types, coalesce(nullif(@filters::text, ''), '{}')::jsonb,
        @settings::text::jsonb, @header_names, @destination_type, coalesce(nullif(@principal_type::text, ''), 'team'),
        @principal_id, @principal_ref,
        (SELECT jsonb_object_agg(version, expires_at) FROM hookwharf.secrets
         WHERE endpoint_id = @endpoint AND version < @secret_version AND expires_at > hookwharf.now()));

-- name: InsertDisabledSuccessors
-- Copies the closed revision that precedes each endpoint's current number. It needs no key, and keeps unknown settings.
INSERT INTO hookwharf.revisions (
    endpoint_id, revision, team_id, from_version, until_version, enabled, url, sealed_path, secret_version, event_types,
    filters, settings, header_names, destination_type, principal_type, principal_id, principal_ref)
SELECT r.endpoint_id, e.revision, r.team_id, r.until_version, CASE WHEN r.until_version = 0 THEN 0 ELSE 9223372036854775807 END,
       false, r.url, r.sealed_path, r.secret_version, r.event_types, r.filters, r.settings, r.header_names,
       r.destination_type, r.principal_type, r.principal_id, r.principal_ref
FROM hookwharf.endpoints e
JOIN hookwharf.revisions r ON r.endpoint_id = e.id AND r.revision = e.revision - 1
WHERE e.id = ANY ($1::bigint[]);

-- name: AdvanceIfCurrent
-- $4: the new revision is enabled. $5: it blocks what is queued. $6: its URL is unchanged.
WITH closed AS (
    UPDATE hookwharf.revisions SET until_version = $3 WHERE endpoint_id = $1 AND revision = $2
    RETURNING enabled
)
UPDATE hookwharf.endpoints e
SET revision = e.revision + 1, updated_at = hookwharf.now(),
    blocked_below = CASE WHEN $5 THEN e.revision + 1 ELSE e.blocked_below END,
    disabled_reason = CASE WHEN NOT $4 THEN e.disabled_reason END,
    failing_since = CASE WHEN $6 AND (closed.enabled OR NOT $4) THEN e.failing_since END
FROM closed
WHERE e.id = $1 AND e.revision = $2;

-- name: SetDisabledReason
UPDATE hookwharf.endpoints SET disabled_reason = $2 WHERE id = $1;

-- name: MarkDeleted
UPDATE hookwharf.endpoints SET deleted_at = hookwharf.now(), sealed_settings = NULL WHERE id = $1;

-- name: DeleteAllOfTeam
-- Returns the ids of the deleted endpoints, and of those among them whose deliveries may need a purge.
WITH deleted AS (
    UPDATE hookwharf.endpoints
    SET revision = revision + 1, blocked_below = revision + 1, updated_at = hookwharf.now(), deleted_at = hookwharf.now(),
        sealed_settings = NULL
    WHERE team_id = $1 AND deleted_at IS NULL
    RETURNING id, revision, operation_id
), closed AS (
    UPDATE hookwharf.revisions r SET until_version = least(r.until_version, $2)
    FROM deleted d
    WHERE r.endpoint_id = d.id AND r.revision = d.revision - 1
), expired AS (
    UPDATE hookwharf.secrets s SET expires_at = least(s.expires_at, hookwharf.now())
    FROM deleted d
    WHERE s.endpoint_id = d.id
)
SELECT array_agg(d.id) AS deleted,
       array_agg(d.id) FILTER (WHERE d.operation_id IS NULL OR EXISTS (SELECT FROM hookwharf.queue q WHERE q.endpoint_id = d.id)) AS to_purge
FROM deleted d;

-- name: InsertSecret
INSERT INTO hookwharf.secrets (endpoint_id, version, sealed) VALUES ($1, $2, $3);

-- name: ExpireSecrets
-- $4: shorten the lives of those that already have an end, too.
UPDATE hookwharf.secrets SET expires_at = least(expires_at, hookwharf.now() + $3::bigint * interval '1 microsecond')
WHERE endpoint_id = $1 AND version <= $2 AND (expires_at IS NULL OR $4);

-- name: LiveSecret
SELECT sealed FROM hookwharf.secrets
WHERE endpoint_id = $1 AND version = $2 AND coalesce(expires_at > hookwharf.now(), true);

-- name: SetSealedHeaders
UPDATE hookwharf.endpoints SET headers = $2 WHERE id = $1;

-- name: SetSealedSettings
UPDATE hookwharf.endpoints SET sealed_settings = $2 WHERE id = $1;

-- name: LockPlaintextURLs
SELECT r.endpoint_id, r.revision, r.url,
       (SELECT e.headers FROM hookwharf.endpoints e WHERE e.id = r.endpoint_id AND e.revision = r.revision) AS headers
FROM hookwharf.revisions r
WHERE r.sealed_path IS NULL
ORDER BY r.endpoint_id, r.revision LIMIT $1
FOR NO KEY UPDATE OF r SKIP LOCKED;

-- name: SetEncryptedURL
UPDATE hookwharf.revisions SET url = $3, sealed_path = $4, header_names = coalesce(header_names, $5)
WHERE endpoint_id = $1 AND revision = $2;
