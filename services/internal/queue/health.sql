-- name: InsertHealthChanges
-- A change that reports the attempt itself is stored only if this transaction recorded that attempt.
INSERT INTO hookwharf.health_changes (
    team_id, endpoint_id, revision, kind, since, observed_at, event_id, series, attempt, response_status, error_code)
SELECT team_id, endpoint_id, revision, kind, since, observed_at, event_id, series, attempt, response_status, error_code
FROM unnest($1::bigint[], $2::bigint[], $3::integer[], $4::text[], $5::timestamptz[], $6::timestamptz[], $7::uuid[],
            $8::bigint[], $9::integer[], $10::integer[], $11::text[], $12::boolean[])
     AS c (team_id, endpoint_id, revision, kind, since, observed_at, event_id, series, attempt, response_status, error_code, reports_attempt)
WHERE NOT reports_attempt OR (
    SELECT a.xmin = pg_current_xact_id()::xid FROM hookwharf.attempts a
    WHERE a.event_id = c.event_id AND a.endpoint_id + 0 = c.endpoint_id AND a.series + 0 = c.series AND a.attempt = c.attempt);

-- name: ReadHealthChanges
SELECT id, team_id, endpoint_id AS endpoint, revision, kind, since, observed_at, event_id AS event, series, attempt,
       response_status, error_code
FROM hookwharf.health_changes WHERE id > $2 AND hookwharf.in_shards(team_id, $1) ORDER BY id LIMIT $3;

-- name: DeleteHealthChanges
DELETE FROM hookwharf.health_changes WHERE id = ANY ($1::bigint[]) RETURNING id;
