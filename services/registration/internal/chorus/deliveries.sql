-- A list is a statement that makes `page` (event_id, endpoint_id, at), followed by Deliveries.

-- name: Deliveries
SELECT page.event_id, page.endpoint_id, page.at, w.public_id AS webhook_id,
       i.public_id AS imported_id, i.event_public_id AS imported_event_id,
       e.type, e.payload, e.created_at,
       CASE WHEN q.lease_until IS NOT NULL THEN 'sending' WHEN q.event_id IS NOT NULL THEN 'pending'
            WHEN a.status = 'delivered' THEN 'delivered' ELSE 'dead_letter' END AS status,
       coalesce(q.attempt, a.attempt) AS attempts, coalesce(q.secret_version, a.secret_version) AS secret_version,
       a.response_status, a.error_code, q.due_at,
       greatest(q.created_at, q.leased_at, a.finished_at, a.replayed_at) AS updated_at,
       a.frozen IS NOT NULL AS durable, e.expires_at > hookwharf.now() AS unexpired
FROM page
JOIN hookwharf.events e ON e.id = page.event_id AND e.team_id = 1
JOIN hookwharf.endpoints w ON w.id = page.endpoint_id
LEFT JOIN hookwharf.imported_deliveries i ON i.event_id = page.event_id AND i.endpoint_id = page.endpoint_id
LEFT JOIN LATERAL (
    -- "+ 0" keeps the planner on the primary key, whatever it believes of the queue's size.
    SELECT * FROM hookwharf.live_deliveries q
    WHERE q.event_id = page.event_id AND q.endpoint_id + 0 = page.endpoint_id AND q.series + 0 = 0
    LIMIT 1
) q ON true
LEFT JOIN LATERAL (
    SELECT * FROM hookwharf.attempts a
    WHERE a.event_id = page.event_id AND a.endpoint_id = page.endpoint_id AND a.series = 0
    ORDER BY a.attempt DESC LIMIT 1
) a ON true
WHERE q.event_id IS NOT NULL OR a.event_id IS NOT NULL
ORDER BY page.at DESC, page.event_id DESC, page.endpoint_id DESC /* keyset */;

-- name: One
WITH page AS (SELECT $1::uuid AS event_id, $2::bigint AS endpoint_id, hookwharf.now() AS at)

-- name: Horizon
-- The time of the webhook's attempt that lies $3 behind a position, if it has that many.
SELECT created_at AS at FROM hookwharf.attempts WHERE endpoint_id = $1 AND created_at < $2 ORDER BY created_at DESC OFFSET $3 LIMIT 1 /* keyset */;

-- name: OfWebhook
-- $1: the webhook. $2: a status, or ''. $3, $4: the position. $5: the limit. $6: the horizon, or NULL.
WITH live AS (
    (SELECT event_id, created_at FROM hookwharf.queue
     WHERE ($2::text = '' OR $2 = 'pending') AND endpoint_id = $1 AND ($2 = '' OR lease_until IS NULL)
       AND created_at <= $3 AND (created_at, event_id) < ($3, $4::uuid) /* keyset */
     ORDER BY created_at DESC, event_id DESC LIMIT $5::bigint) /* keyset */
    UNION ALL
    -- Only what is due can be leased, so retries that wait are not read.
    (SELECT event_id, created_at FROM (
         SELECT * FROM hookwharf.queue
         WHERE endpoint_id = $1 AND replay IN (false, true) AND due_at <= hookwharf.now() OFFSET 0) due
     WHERE $2 = 'sending' AND lease_until IS NOT NULL AND (created_at, event_id) < ($3, $4) /* keyset */
     ORDER BY created_at DESC, event_id DESC LIMIT $5) /* keyset */
    UNION ALL
    SELECT event_id, created_at FROM hookwharf.batched_leases
    WHERE $2 IN ('', 'sending') AND endpoint_id = $1 AND (created_at, event_id) < ($3, $4)
), ended AS (
    (SELECT event_id, created_at FROM hookwharf.attempts
     WHERE ($2 = '' OR $2 = 'delivered') AND endpoint_id = $1
       AND (status = 'delivered' OR $2 = '' AND status <> 'failed' AND replayed_at IS NULL)
       AND created_at <= $3 AND (created_at, event_id) < ($3, $4) /* keyset */
       -- Live deliveries that fill the page spare a walk through their failed attempts.
       AND created_at >= coalesce($6::timestamptz, (SELECT min(created_at) FROM live HAVING count(*) >= $5), '-infinity') /* keyset */
     ORDER BY created_at DESC, event_id DESC LIMIT $5) /* keyset */
    UNION ALL
    (SELECT event_id, created_at FROM hookwharf.attempts
     WHERE $2 = 'dead_letter' AND endpoint_id = $1 AND status = 'dead_lettered' AND replayed_at IS NULL
       AND created_at <= $3 AND (created_at, event_id) < ($3, $4) /* keyset */
     ORDER BY created_at DESC, event_id DESC LIMIT $5) /* keyset */
), page AS (
    SELECT event_id, $1::bigint AS endpoint_id, created_at AS at
    FROM (TABLE live UNION ALL TABLE ended) latest
    ORDER BY created_at DESC, event_id DESC LIMIT $5 /* keyset */
)

-- name: DeadLetters
WITH page AS (
    SELECT event_id, endpoint_id, finished_at AS at FROM hookwharf.attempts
    WHERE team_id = 1 AND status = 'dead_lettered' AND replayed_at IS NULL
      AND finished_at <= $1 AND (finished_at, event_id, endpoint_id) < ($1, $2::uuid, $3::bigint) /* keyset */
    ORDER BY finished_at DESC, event_id DESC, endpoint_id DESC LIMIT $4 /* keyset */
)

-- name: ImportedDelivery
SELECT event_id, endpoint_id FROM hookwharf.imported_deliveries WHERE public_id = $1;
