-- A search is Columns, a source of rows d, and Joined. A source is OfEvents, OfReplay or Walk, with conditions added.

-- name: Columns
SELECT d.*, e.public_id AS endpoint, coalesce(v.type, '') AS event_type, coalesce(v.test, false) AS test FROM (

-- name: Joined
) d
CROSS JOIN LATERAL (SELECT public_id FROM hookwharf.endpoints WHERE id = d.endpoint_id LIMIT 1) e
LEFT JOIN LATERAL (SELECT type, test FROM hookwharf.events WHERE id = d.event_id LIMIT 1) v ON true

-- name: Newest
ORDER BY d.created_at DESC, d.event_id DESC, d.endpoint_id DESC, d.series DESC, d.attempt DESC LIMIT @fetch /* keyset */

-- name: OfEvents
-- OFFSET keeps the planner from starting at an endpoint's whole history.
SELECT d.* FROM unnest(@events::uuid[]) AS wanted (id)
CROSS JOIN LATERAL (SELECT * FROM hookwharf.deliveries WHERE event_id = wanted.id OFFSET 0) d
WHERE true

-- name: OfReplay
SELECT d.* FROM (SELECT * FROM hookwharf.indexed_deliveries WHERE series = @series AND series <> 0 OFFSET 0) d
WHERE true

-- name: Walk
-- The attempts in lease batches have no index, and are read once for all endpoints.
SELECT * FROM (
    SELECT d.* FROM unnest(@endpoints::bigint[]) AS walked (id) CROSS JOIN LATERAL (
        SELECT * FROM hookwharf.indexed_deliveries d WHERE d.endpoint_id = walked.id
        /* conditions */
    ) d
    UNION ALL
    (SELECT * FROM hookwharf.batched_deliveries d WHERE d.endpoint_id = ANY (@endpoints::bigint[])
     /* conditions */)
) d

-- name: Horizon
-- The time back to which the endpoints can be walked within the budget, shared among those with much history. NULL
-- when that is all of it.
WITH busy AS MATERIALIZED (
    SELECT id FROM unnest(@endpoints::bigint[]) AS walked (id) CROSS JOIN LATERAL (
        SELECT FROM hookwharf.indexed_deliveries d WHERE d.endpoint_id = walked.id
        /* conditions */
        ORDER BY d.created_at DESC OFFSET 200 LIMIT 1 /* keyset */
    ) d
)
SELECT max(d.created_at) AS horizon FROM busy CROSS JOIN LATERAL ( /* keyset */
    SELECT d.created_at FROM hookwharf.indexed_deliveries d WHERE d.endpoint_id = busy.id
    /* conditions */
    ORDER BY d.created_at DESC OFFSET (SELECT greatest(200, @budget::integer / greatest(count(*), 1)) FROM busy) LIMIT 1 /* keyset */
) d;

-- name: NotBefore
AND d.created_at >= @after

-- name: Before
AND d.created_at < @before

-- name: NotBeforeHorizon
AND d.created_at >= @horizon /* keyset */

-- name: PastCursor
AND d.created_at <= @at /* keyset */
AND (d.created_at, d.event_id, d.endpoint_id, d.series, d.attempt) < (@at, @at_event, @at_endpoint, @at_series, @at_attempt) /* keyset */

-- name: Live
AND d.live = @live

-- name: HasStatus
AND d.status = @status

-- name: InSeries
AND d.series = @series

-- name: AtEndpoints
AND d.endpoint_id = ANY (@endpoints::bigint[])

-- name: IsAttempt
AND d.attempt = @attempt

-- name: Latest
AND d.status <> 'failed'

-- name: HasType
AND (SELECT type FROM hookwharf.events WHERE id = d.event_id) = @type

-- name: AtSeenEndpoint
-- For rows that are found by id, and so cost the same however many endpoints the team has had.
AND (SELECT e.operation_id IS NULL AND /* in team */ AND /* sees */
     FROM hookwharf.endpoints e JOIN hookwharf.revisions r ON r.endpoint_id = e.id AND r.revision = e.revision
     WHERE e.id = d.endpoint_id)

-- name: QueuedForCaller
-- What was queued while the endpoint was bound to someone else stays theirs.
AND (SELECT /* sees */ FROM hookwharf.endpoints e JOIN hookwharf.revisions r ON r.endpoint_id = e.id
     WHERE e.id = d.endpoint_id AND r.revision = d.revision)

-- name: EventsOfType
SELECT ARRAY(
    SELECT id FROM hookwharf.events WHERE team_id = @team AND type = @type ORDER BY team_id, type, id LIMIT @few::integer + 1
) AS ids;

-- name: EventsInFlight
-- Deliveries are started in the order in which they are due, so those in flight are at the head of their queue.
SELECT ARRAY(
    SELECT DISTINCT q.event_id
    FROM unnest(@endpoints::bigint[]) AS walked (id), (VALUES (false), (true)) AS kind (replay), LATERAL (
        SELECT event_id, lease_until FROM hookwharf.queue
        WHERE endpoint_id = walked.id AND replay = kind.replay AND due_at <= hookwharf.now()
        ORDER BY due_at LIMIT @head
    ) q
    WHERE q.lease_until IS NOT NULL
    UNION
    SELECT event_id FROM hookwharf.batched_leases WHERE endpoint_id = ANY (@endpoints)
) AS ids;
