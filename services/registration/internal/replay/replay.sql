-- name: EventByID
SELECT type, coalesce(context, '{}') AS context, test, coalesce(ended_code, '') AS ended_code,
       CASE WHEN $2::boolean THEN payload END AS payload
FROM hookwharf.event_states WHERE id = $1;

-- name: PayloadsByID
SELECT id, payload FROM hookwharf.events WHERE id = ANY ($1::uuid[]) AND NOT erased;

-- name: Now
SELECT hookwharf.now();

-- name: NextInWindow
-- The next events of a window, oldest first, each with whether it is a candidate. An event that waits in the outbox
-- is one only if it has been judged; it counts as on its way if the endpoint was enabled when it was emitted.
-- With @types, only those are walked. "+ 0" keeps the planner from starting at the endpoint's whole history.
SELECT e.id, e.type, coalesce(e.context, '{}') AS context, e.size, c.is_candidate
FROM (
    (SELECT id FROM hookwharf.events
     WHERE @types::text[] IS NULL AND team_id = @team
       AND id > @at::uuid AND id >= hookwharf.event_id_floor(@after) AND id < hookwharf.event_id_floor(@before)
     ORDER BY team_id, id LIMIT @fetch)
    UNION ALL
    SELECT typed.id FROM unnest(@types) AS requested (type), LATERAL (
        SELECT id FROM hookwharf.events
        WHERE type = requested.type AND team_id = @team
          AND id > @at AND id >= hookwharf.event_id_floor(@after) AND id < hookwharf.event_id_floor(@before)
        ORDER BY team_id, type, id LIMIT @fetch) typed
    ORDER BY id LIMIT @fetch
) following
CROSS JOIN LATERAL (SELECT * FROM hookwharf.event_states WHERE id = following.id LIMIT 1) e
LEFT JOIN LATERAL (SELECT judged FROM hookwharf.outbox WHERE team_id = e.team_id AND seq = e.seq LIMIT 1) o ON true
CROSS JOIN LATERAL (
    SELECT e.rejected_code IS NULL AND e.ended_code IS NULL AND NOT e.test
       AND /* is replayable */
       AND o.judged IS NOT false
       AND (NOT @undelivered::boolean OR (
           (SELECT true FROM hookwharf.attempts a
            WHERE a.event_id = e.id AND a.endpoint_id + 0 = @endpoint::bigint AND a.status = 'delivered' LIMIT 1) IS NULL
           AND (SELECT true FROM hookwharf.live_deliveries q
                WHERE q.event_id = e.id AND q.endpoint_id + 0 = @endpoint
                  AND hookwharf.blocked_code(q.revision, (SELECT blocked_below FROM hookwharf.endpoints WHERE id = @endpoint), false) IS NULL LIMIT 1) IS NULL
           AND (o.judged IS NULL OR (
               SELECT r.enabled FROM hookwharf.revisions r
               WHERE r.endpoint_id = @endpoint AND r.from_version <= e.registry_version AND r.until_version > e.registry_version
           ) IS NOT true)
       )) AS is_candidate
    OFFSET 0
) c
ORDER BY following.id;

-- name: Progress
SELECT endpoint_id AS endpoint, count(*) AS count, count(*) FILTER (WHERE live) AS pending,
       count(*) FILTER (WHERE status = 'delivered') AS delivered,
       count(*) FILTER (WHERE status = 'dead_lettered') AS dead_lettered,
       count(*) FILTER (WHERE status = 'blocked') AS blocked
FROM (SELECT * FROM hookwharf.indexed_deliveries WHERE series = $1 AND series <> 0 OFFSET 0) d
WHERE status <> 'failed'
GROUP BY endpoint_id;
