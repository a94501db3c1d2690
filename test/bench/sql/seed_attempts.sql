-- Inserts an attempt at each of the endpoints $1 for the events with seq below $2 if $3, else for the others.
-- One event in 100 is dead-lettered.
INSERT INTO hookwharf.attempts (event_id, endpoint_id, series, team_id, created_at, leased_at, finished_at, attempt, generation,
                                revision, secret_version, response_status, duration_ms, replay, status)
SELECT e.id, p.id, 0, e.team_id, e.created_at, e.created_at, e.created_at, 1, 1, 1, 1,
       CASE WHEN e.seq % 100 = 0 THEN 500 ELSE 204 END, 12, false, CASE WHEN e.seq % 100 = 0 THEN 'dead_lettered' ELSE 'delivered' END
FROM hookwharf.events e, unnest(ARRAY(SELECT id FROM hookwharf.endpoints WHERE public_id = ANY ($1))) p (id)
WHERE (e.seq < $2) = $3
