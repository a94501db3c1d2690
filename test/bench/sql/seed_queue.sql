-- Queues each event with seq below $3 for the endpoints $1, due $2 after the event, with $4 earlier attempts.
INSERT INTO hookwharf.queue (event_id, endpoint_id, team_id, created_at, due_at, revision, secret_version, size, attempt, generation)
SELECT e.id, p.id, e.team_id, e.created_at, e.created_at + $2::interval, 1, 1, e.size, $4::integer, $4
FROM hookwharf.events e, unnest(ARRAY(SELECT id FROM hookwharf.endpoints WHERE public_id = ANY ($1))) p (id)
WHERE e.seq < $3
