-- name: RevisionColumns
SELECT r.endpoint_id, e.public_id, e.team_id, e.profile, r.revision, r.enabled, r.url, r.sealed_path, r.secret_version,
       r.event_types, r.filters, r.settings, r.header_names, r.destination_type, r.principal_type, r.principal_id,
       r.principal_ref, coalesce(e.operation_id, '') AS operation_id, coalesce(r.filters ->> 'expression', '') AS expression

-- name: EnabledAtVersions
-- OFFSET 0 and LIMIT 1 keep both joins as index lookups, whatever the statistics say.
, requested.version AS snapshot_version
FROM unnest($1::bigint[], $2::bigint[]) AS requested (team_id, version)
CROSS JOIN LATERAL (
    SELECT * FROM hookwharf.revisions
    WHERE team_id = requested.team_id AND from_version <= requested.version AND until_version > requested.version AND enabled
    OFFSET 0
) r
CROSS JOIN LATERAL (SELECT public_id, team_id, profile, operation_id FROM hookwharf.endpoints WHERE id = r.endpoint_id LIMIT 1) e
ORDER BY r.endpoint_id;

-- name: RevisionsByKey
FROM unnest($1::bigint[], $2::integer[]) AS wanted (endpoint_id, revision)
JOIN hookwharf.revisions r USING (endpoint_id, revision)
JOIN hookwharf.endpoints e ON e.id = r.endpoint_id;

-- name: CurrentAuthority
SELECT k.id IS NOT NULL AND k.revoked_at IS NULL AND coalesce(k.expires_at > hookwharf.now(), true) AS key_live,
       k.scopes, k.projects,
       (SELECT jsonb_object_agg(granted.key, granted.value)
        FROM jsonb_each(k.connections) granted
        JOIN hookwharf.connections c ON c.team_id = p.team_id AND c.public_id = granted.key AND c.state = 'active'
       ) AS capabilities,
       coalesce(u.role = 'admin', false) AS user_is_admin
FROM unnest($1::bigint[], $2::text[], $3::bigint[]) WITH ORDINALITY AS p (team_id, kind, ref, position)
LEFT JOIN hookwharf.keys k ON p.kind = 'token' AND k.id = p.ref AND k.team_id = p.team_id
LEFT JOIN hookwharf.users u ON p.kind = 'user' AND u.id = p.ref AND u.team_id = p.team_id
ORDER BY p.position;

-- name: SecretsByKey
SELECT s.endpoint_id, s.version, s.sealed
FROM unnest($1::bigint[], $2::integer[]) AS wanted (endpoint_id, version)
JOIN hookwharf.secrets s USING (endpoint_id, version);

-- name: EndpointsByID
SELECT e.id, e.revision, e.blocked_below, e.deleted_at IS NOT NULL AS deleted, e.failing_since, e.headers, e.sealed_settings,
       t.public_id AS team, s.versions, s.secrets, s.expiries
FROM unnest($1::bigint[]) AS requested (id)
JOIN hookwharf.endpoints e ON e.id = requested.id
JOIN hookwharf.teams t ON t.id = e.team_id
CROSS JOIN LATERAL (
    SELECT array_agg(version) AS versions, array_agg(sealed) AS secrets, array_agg(expires_at) AS expiries
    FROM (SELECT * FROM hookwharf.secrets WHERE endpoint_id = e.id ORDER BY version DESC) newest_first
) s;

-- name: SealedSettings
SELECT sealed_settings FROM hookwharf.endpoints WHERE id = $1;
