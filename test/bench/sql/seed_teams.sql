-- Inserts the teams team-0 to team-<$1 - 1>, each with $2 standard endpoints that have URL $3 and subscribe to type $4.
-- One endpoint in 1,000 is failing. The endpoints have no secret, so no event may have that type.
WITH new_teams AS (
    INSERT INTO hookwharf.teams (public_id, plan_id, registry_version)
    SELECT 'team-' || n, 'open', 1 FROM generate_series(0, $1::integer - 1) n
    RETURNING id
), new_endpoints AS (
    INSERT INTO hookwharf.endpoints (public_id, team_id, profile, revision, failing_since)
    SELECT 'whe_' || left(md5(t.id || '-' || n), 26), t.id, 'standard', 1, CASE WHEN (t.id * $2 + n) % 1000 = 0 THEN now() END
    FROM new_teams t, generate_series(1, $2::integer) n
    RETURNING id, team_id
)
INSERT INTO hookwharf.revisions (endpoint_id, revision, team_id, from_version, enabled, url, secret_version, event_types)
SELECT id, 1, team_id, 1, true, $3, 1, ARRAY[$4::text] FROM new_endpoints
