-- name: ReadSnapshot
SELECT hookwharf.now() AS now, pg_snapshot_xmax(s)::text::bigint AS xmax, ARRAY(SELECT pg_snapshot_xip(s))::text AS running
FROM pg_current_snapshot() s;

-- name: Poll
-- $1: shards. $2, $3: the xmax and the running transactions of the previous poll's snapshot. Finds the outbox rows that
-- this snapshot sees and that one did not, so it misses no late commit and reads no dead index entry twice.
SELECT hookwharf.now() AS now, pg_snapshot_xmax(s)::text::bigint AS xmax, ARRAY(SELECT pg_snapshot_xip(s))::text AS running,
       EXISTS (SELECT FROM hookwharf.notifications WHERE id > 0 AND hookwharf.in_shards(team_id, $1)) AS has_notifications,
       found.*
FROM pg_current_snapshot() s, LATERAL (
    SELECT array_agg(team_id) AS team_ids, array_agg(first_seq) AS first_seqs, array_agg(last_seq) AS last_seqs,
           coalesce(sum(row_count), 0) >= $4 AS truncated
    FROM (
        SELECT team_id, min(seq) AS first_seq, max(seq) AS last_seq, count(*) AS row_count
        FROM (
            SELECT * FROM (
                SELECT team_id, seq FROM hookwharf.outbox WHERE xid >= $2::bigint::text::xid8 AND xid < pg_snapshot_xmax(s)
                UNION ALL
                SELECT team_id, seq FROM hookwharf.outbox
                WHERE xid = ANY (ARRAY(SELECT x FROM unnest($3::text::xid8[]) x WHERE pg_visible_in_snapshot(x, s)))
            ) committed
            WHERE hookwharf.in_shards(team_id, $1) LIMIT $4::integer
        ) limited
        GROUP BY team_id
    ) teams
) found;

-- name: ScanOutboxTeams
-- A loose index scan: one step for each team after $1, however many events it has.
WITH RECURSIVE heads AS (
    (SELECT team_id, seq FROM hookwharf.outbox WHERE team_id > $1 ORDER BY team_id, seq LIMIT 1)
    UNION ALL
    SELECT following.* FROM heads, LATERAL (
        SELECT team_id, seq FROM hookwharf.outbox WHERE team_id > heads.team_id ORDER BY team_id, seq LIMIT 1
    ) following
)
SELECT team_id, seq AS first_seq,
       (SELECT o.seq FROM hookwharf.outbox o WHERE o.team_id = heads.team_id ORDER BY o.seq DESC LIMIT 1) AS last_seq
FROM heads LIMIT $2;

-- name: ReadOutbox
-- Payloads are returned until they add up to $6 bytes, and are NULL after that.
SELECT r.index, o.seq, o.judged AS validated, t.registry_version AS current_version, t.paused, t.public_id AS team, t.profile,
       e.id AS event_id, e.registry_version, e.created_at, e.type, e.size, e.tags, e.context, e.erased,
       coalesce(e.callback_id, 0) AS callback_id, coalesce(e.traceparent, '') AS trace_context,
       coalesce(e.idempotency_key, '') AS idempotency_key, coalesce(e.rejected_code, '') AS rejected_code,
       coalesce(e.ended_code, '') AS ended_code,
       CASE WHEN (r.with_payload OR NOT o.judged)
             AND sum(e.size) FILTER (WHERE r.with_payload OR NOT o.judged) OVER (ROWS UNBOUNDED PRECEDING) - e.size < $6
            THEN e.payload END AS payload
FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::integer[], $5::boolean[])
     WITH ORDINALITY AS r (team_id, first_seq, last_seq, max_events, with_payload, index)
CROSS JOIN LATERAL (
    -- Events that named no existing team have team 0, which has no row.
    SELECT coalesce(max(t.registry_version), 0) AS registry_version, coalesce(bool_or(t.paused), false) AS paused,
           coalesce(max(t.public_id), '') AS public_id,
           coalesce(max((SELECT p.profile FROM hookwharf.plans p WHERE p.id = t.plan_id)), '') AS profile
    FROM hookwharf.team_states t WHERE t.id = r.team_id
) t
CROSS JOIN LATERAL (
    SELECT seq, event_id, judged FROM hookwharf.outbox
    WHERE team_id = r.team_id AND seq BETWEEN r.first_seq AND r.last_seq ORDER BY seq LIMIT r.max_events
) o
CROSS JOIN LATERAL (SELECT * FROM hookwharf.event_states WHERE id = o.event_id LIMIT 1) e;

-- name: OldestInOutbox
SELECT coalesce((
    SELECT extract(epoch FROM hookwharf.now() - e.created_at)::float8
    FROM hookwharf.events e WHERE e.id = (SELECT event_id FROM hookwharf.outbox ORDER BY xid LIMIT 1)), 0) AS seconds;
