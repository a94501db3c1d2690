-- name: Attempts
-- A delivery's attempts that have ended, and the one that is running.
SELECT attempt, generation, leased_at, finished_at, status, response_status, error_code, duration_ms, next_attempt_at, replayed_at
FROM hookwharf.attempts WHERE event_id = $1 AND endpoint_id = $2 AND series = 0
UNION ALL
SELECT attempt, generation, leased_at, NULL, '', NULL, NULL, NULL, NULL, NULL
FROM hookwharf.live_deliveries WHERE event_id = $1 AND endpoint_id = $2 AND series = 0 AND lease_until IS NOT NULL
ORDER BY attempt;
