-- name: FindCallback
SELECT id FROM hookwharf.endpoints WHERE team_id = $1 AND operation_id = $2;

-- name: LockOperation
-- Concurrent requests for one operation take turns, so that the later ones are repeats. Others do not wait.
SELECT pg_advisory_xact_lock(hashtextextended('hookwharf callback ' || $2::text, $1::bigint));

-- name: FindOwner
SELECT coalesce((SELECT k.id FROM hookwharf.keys k WHERE k.public_id = $2 AND k.team_id = $1), 0),
       coalesce((SELECT p.retention_seconds FROM hookwharf.teams t JOIN hookwharf.plans p ON p.id = t.plan_id WHERE t.id = $1), 0);

-- name: ReadLifetime
SELECT e.created_at, s.expires_at, coalesce(s.expires_at > hookwharf.now(), false) AS live
FROM hookwharf.endpoints e
LEFT JOIN hookwharf.secrets s ON s.endpoint_id = e.id
WHERE e.id = $1;

-- name: NewestEvent
-- OFFSET keeps the planner on the callback's few rows, and off the index of all events.
SELECT event_id FROM (SELECT event_id FROM hookwharf.deliveries WHERE endpoint_id = $1 OFFSET 0) own
WHERE $2::uuid IS NULL OR event_id = $2
ORDER BY event_id DESC LIMIT 1;
