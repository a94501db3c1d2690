-- name: Buckets
-- $3: the rollups' width in seconds. $4: the buckets'. $5: their number. An endpoint without attempts gives one row,
-- without a position.
WITH wanted AS (
    SELECT 0 AS id, '' AS public_id WHERE $1::bigint IS NULL
    UNION ALL
    SELECT e.id, e.public_id FROM (SELECT DISTINCT unnest($2::text[])) AS named (public_id)
    CROSS JOIN LATERAL (SELECT * FROM hookwharf.endpoints WHERE public_id = named.public_id LIMIT 1) e
    WHERE e.team_id = $1
), span AS (
    SELECT latest - ($5::integer - 1) * step AS first, latest + step AS beyond
    FROM make_interval(secs => $4::integer) AS step, date_bin(step, hookwharf.now(), 'epoch') AS latest
)
SELECT w.public_id, span.first, r.position, coalesce(r.delivered, 0), coalesce(r.failed, 0), coalesce(r.dead_lettered, 0),
       coalesce(r.blocked, 0), coalesce(r.duration_ms_sum, 0), coalesce(r.duration_ms_max, 0)
FROM span
CROSS JOIN wanted w
LEFT JOIN LATERAL (
    SELECT extract(epoch FROM bucket - span.first)::integer / $4 AS position,
           sum(delivered)::bigint AS delivered, sum(failed)::bigint AS failed, sum(dead_lettered)::bigint AS dead_lettered,
           sum(blocked)::bigint AS blocked, sum(duration_ms_sum)::bigint AS duration_ms_sum, max(duration_ms_max) AS duration_ms_max
    FROM hookwharf.rollups
    WHERE endpoint_id = w.id AND bucket_seconds = $3 AND bucket >= span.first AND bucket < span.beyond
    GROUP BY 1
) r ON true
ORDER BY w.id;

-- name: Overview
-- `heads` hops through queue_due, a step for each endpoint's live deliveries and one for its replays, and lands on the
-- earliest of each. Only the few that were due first are then looked at more closely.
WITH RECURSIVE heads AS (
    (SELECT endpoint_id, replay, due_at FROM hookwharf.queue WHERE endpoint_id > 0 ORDER BY endpoint_id, replay, due_at LIMIT 1)
    UNION ALL
    SELECT following.* FROM heads
    CROSS JOIN LATERAL (
        (SELECT endpoint_id, replay, due_at FROM hookwharf.queue
         WHERE NOT heads.replay AND endpoint_id = heads.endpoint_id AND replay = true ORDER BY due_at LIMIT 1)
        UNION ALL
        (SELECT endpoint_id, replay, due_at FROM hookwharf.queue
         WHERE endpoint_id > heads.endpoint_id ORDER BY endpoint_id, replay, due_at LIMIT 1)
        LIMIT 1
    ) following
), waiting AS (
    SELECT earliest.due_at
    FROM (SELECT * FROM heads WHERE due_at <= hookwharf.now() ORDER BY due_at) h
    CROSS JOIN LATERAL (
        SELECT FROM hookwharf.endpoints e
        JOIN hookwharf.revisions r ON r.endpoint_id = e.id AND r.revision = e.revision
        JOIN hookwharf.team_states t ON t.id = e.team_id
        WHERE e.id = h.endpoint_id AND NOT (e.profile = ANY ($2::text[]) AND (
            t.paused OR r.settings @> '{"paused": true}'))
        LIMIT 1
    ) unpaused
    CROSS JOIN LATERAL (
        SELECT due_at FROM hookwharf.queue q
        WHERE q.endpoint_id = h.endpoint_id AND q.replay = h.replay AND q.due_at <= hookwharf.now()
          AND coalesce(q.lease_until < hookwharf.now(), true)
        ORDER BY due_at LIMIT 1
    ) earliest
    LIMIT 100
), replicas AS (
    SELECT senders FROM hookwharf.replicas WHERE heartbeat_expires_at > statement_timestamp() -- as the replicas set it
)
SELECT jsonb_build_object(
    'attempts_per_second', (
        SELECT sum(delivered + failed + dead_lettered) / (60 + extract(second FROM hookwharf.now() AT TIME ZONE 'UTC'))
        FROM hookwharf.rollups
        WHERE endpoint_id = 0 AND bucket_seconds = 60 AND bucket > hookwharf.now() - interval '2 minutes'),
    'backlog', (
        SELECT CASE WHEN count(*) < $1 THEN count(*) ELSE greatest($1, pg_stat_get_live_tuples('hookwharf.queue'::regclass)) END
        FROM (SELECT FROM hookwharf.queue LIMIT $1::bigint) q)
        + (SELECT count(*) FROM hookwharf.batched_leases),
    'outbox', (
        SELECT CASE WHEN count(*) < $1 THEN count(*) ELSE greatest($1, pg_stat_get_live_tuples('hookwharf.outbox'::regclass)) END
        FROM (SELECT FROM hookwharf.outbox LIMIT $1) o),
    'oldest_due_seconds', (SELECT extract(epoch FROM hookwharf.now() - min(due_at)) FROM waiting),
    'materializers', (SELECT count(*) FROM replicas),
    'senders', (
        SELECT jsonb_agg(s ORDER BY s.id) FROM (
            SELECT id, sum(slots) AS slots, sum(in_flight) AS in_flight
            FROM replicas, jsonb_to_recordset(senders) AS sender (id text, slots integer, in_flight integer)
            GROUP BY id) s),
    'paused', (SELECT paused FROM hookwharf.installation));
