-- name: BatchesOfShardsOrEvents
SELECT id FROM hookwharf.lease_batches WHERE id > 0 AND (shards & $1 <> 0 OR event_ids && $2::uuid[]) ORDER BY id;

-- name: LeasesOfShards
SELECT event_id AS event, endpoint_id AS endpoint, series, generation, team_id, attempt, failures, losses, size, replay,
       coalesce(ordering_key, '') AS ordering_key, leased_at, lease_until AS expires_at
FROM hookwharf.queue WHERE lease_until > '-infinity' AND team_id > 0 AND hookwharf.in_shards(team_id, $1);

-- name: LeasesOfDeliveries
SELECT q.event_id AS event, q.endpoint_id AS endpoint, q.series, generation, team_id, attempt, failures, losses, size, replay,
       coalesce(ordering_key, '') AS ordering_key, leased_at, lease_until AS expires_at
FROM unnest($1::uuid[], $2::bigint[], $3::bigint[]) AS r (event_id, endpoint_id, series)
CROSS JOIN LATERAL (
    SELECT * FROM hookwharf.queue
    WHERE (event_id, endpoint_id, series) >= (r.event_id, r.endpoint_id, r.series)
      AND (event_id, endpoint_id, series) <= (r.event_id, r.endpoint_id, r.series)
    LIMIT 1
) q
WHERE q.lease_until IS NOT NULL;

-- name: ScanQueueHeads
-- A loose index scan: one step for each endpoint after $1, however long its backlog.
WITH RECURSIVE endpoint AS (
    (SELECT endpoint_id, team_id FROM hookwharf.queue WHERE endpoint_id > $1 ORDER BY endpoint_id, replay, due_at LIMIT 1)
    UNION ALL
    SELECT following.* FROM endpoint, LATERAL (
        SELECT endpoint_id, team_id FROM hookwharf.queue WHERE endpoint_id > endpoint.endpoint_id
        ORDER BY endpoint_id, replay, due_at LIMIT 1
    ) following
)
SELECT e.team_id, e.endpoint_id,
       (SELECT due_at FROM hookwharf.queue q
        WHERE hookwharf.in_shards(e.team_id, $3) AND q.endpoint_id = e.endpoint_id AND NOT q.replay
          AND q.due_at < 'infinity' AND q.lease_until IS NULL ORDER BY q.due_at LIMIT 1) AS live_due_at,
       (SELECT due_at FROM hookwharf.queue q
        WHERE hookwharf.in_shards(e.team_id, $3) AND q.endpoint_id = e.endpoint_id AND q.replay
          AND q.due_at < 'infinity' AND q.lease_until IS NULL ORDER BY q.due_at LIMIT 1) AS replay_due_at,
       coalesce((SELECT q.created_at - hookwharf.now() FROM hookwharf.queue q
                 WHERE hookwharf.in_shards(e.team_id, $3) AND q.endpoint_id = e.endpoint_id
                   AND q.created_at > hookwharf.now() + interval '1 second' AND q.lease_until IS NULL
                 ORDER BY q.created_at DESC LIMIT 1), '0') AS clock_step,
       -- A purge works from the newest delivery, so one that was interrupted leaves the oldest.
       (SELECT q.revision < (SELECT blocked_below FROM hookwharf.endpoints WHERE id = e.endpoint_id) FROM hookwharf.queue q
        WHERE hookwharf.in_shards(e.team_id, $3) AND q.endpoint_id = e.endpoint_id AND q.lease_until IS NULL
        ORDER BY q.created_at LIMIT 1) IS TRUE AS needs_purge
FROM (SELECT * FROM endpoint LIMIT $2) e;

-- name: ScanWaitingKeys
-- A loose index scan: one step for each ordering key after $1 that has a waiting delivery.
WITH RECURSIVE waiting AS (
    (SELECT ordering_key, team_id FROM hookwharf.queue WHERE due_at = 'infinity' AND ordering_key > $1
     ORDER BY ordering_key, seq LIMIT 1)
    UNION ALL
    SELECT following.* FROM waiting, LATERAL (
        SELECT ordering_key, team_id FROM hookwharf.queue WHERE due_at = 'infinity' AND ordering_key > waiting.ordering_key
        ORDER BY ordering_key, seq LIMIT 1
    ) following
)
SELECT ordering_key, hookwharf.in_shards(team_id, $3) AND (
    SELECT true FROM hookwharf.queue h WHERE h.ordering_key = waiting.ordering_key AND h.due_at < 'infinity' LIMIT 1
) IS NULL AS promotable
FROM waiting LIMIT $2;

-- name: ShiftFutureDeliveries
-- Moves up to $3 deliveries of endpoint $1 that were created before the clock stepped back by $2.
UPDATE hookwharf.queue SET created_at = created_at - $2::interval, due_at = due_at - $2::interval
WHERE lease_until IS NULL AND ctid = ANY (ARRAY(
    SELECT ctid FROM hookwharf.queue WHERE endpoint_id = $1 AND created_at > hookwharf.now() AND lease_until IS NULL
    ORDER BY created_at LIMIT $3 FOR UPDATE SKIP LOCKED))
RETURNING true AS shifted;

-- name: TakeNotifications
DELETE FROM hookwharf.notifications WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM hookwharf.notifications WHERE id > 0 AND hookwharf.in_shards(team_id, $1) ORDER BY id LIMIT $2))
RETURNING team_id, endpoint_id AS endpoint, purge, event_id IS NOT NULL AS settled,
          coalesce(event_id, '00000000-0000-0000-0000-000000000000') AS event, coalesce(series, 0) AS series,
          coalesce(generation, 0) AS generation;
