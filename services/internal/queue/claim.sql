-- name: AvoidSorts
-- With the statistics of an empty table, sorting an endpoint's whole backlog looks as cheap as scanning its index.
SELECT set_config('enable_sort', 'off', true);

-- name: LeaseIfDue
-- Answers claims. A row with an attempt number is a lease, and the first lease of each event also carries the event.
-- A row with attempt 0 gives the time at which the claim's next delivery is due, and its size if that is too large; or
-- the reason why the claim was skipped. A first attempt that a lease batch can describe moves to one, which costs less
-- than updating its row and later finding it again.
WITH claim AS MATERIALIZED (
    SELECT c.*, e.blocked_below, e.deleted_at IS NOT NULL AS deleted, CASE
        WHEN e.revision IS DISTINCT FROM c.revision THEN 'changed'
        WHEN c.pausable AND (SELECT paused FROM hookwharf.team_states WHERE id = c.team_id) THEN 'paused'
    END AS skip_reason
    FROM unnest($2::bigint[], $3::bigint[], $4::boolean[], $5::timestamptz[], $6::integer[], $7::integer[], $8::boolean[],
                $9::interval[], $10::integer[], $11::integer[])
         WITH ORDINALITY AS c (team_id, endpoint_id, replay, due_from, slots, revision, pausable, lease_duration, max_size, max_bytes, index)
    LEFT JOIN LATERAL (SELECT * FROM hookwharf.endpoints WHERE id = c.endpoint_id LIMIT 1) e ON true
    WHERE hookwharf.require_active_replica($1)
), candidate AS MATERIALIZED (
    -- The byte limits of the claim's team and of the statement are spent on every claim's first delivery, then on every
    -- second one, and so on. The first delivery within a limit may exceed it.
    SELECT index, lease_duration, blocked_below, deleted, row_ctid, due_at, batchable, CASE WHEN due AND NOT fits THEN largest END AS oversize,
           due AND fits
               AND sum(size) FILTER (WHERE due AND fits) OVER (PARTITION BY team_id ORDER BY rank, index ROWS UNBOUNDED PRECEDING) - size < max_bytes
               AND sum(size) FILTER (WHERE due AND fits) OVER (ORDER BY rank, index ROWS UNBOUNDED PRECEDING) - size < $12 AS taken
    FROM (
        SELECT claim.index, claim.team_id, claim.lease_duration, claim.max_bytes, claim.blocked_below, claim.deleted, q.*,
               q.rank <= claim.slots AND q.due_at <= hookwharf.now() AS due, q.largest <= claim.max_size AS fits
        FROM claim CROSS JOIN LATERAL (
            SELECT q.ctid AS row_ctid, q.due_at, q.size, row_number() OVER head AS rank, max(q.size) OVER head AS largest,
                   q.generation = 0 AND q.attempt = 0 AND q.series = 0 AND NOT q.replay AND q.revision = claim.revision
                       AND q.ordering_key IS NULL AND NOT q.needs_match AS batchable
            FROM hookwharf.queue q
            WHERE q.endpoint_id = claim.endpoint_id AND q.replay = claim.replay
              AND q.due_at >= claim.due_from AND q.due_at < 'infinity' AND q.lease_until IS NULL
            WINDOW head AS (ORDER BY q.due_at ROWS UNBOUNDED PRECEDING)
            ORDER BY q.due_at
            LIMIT claim.slots + 1
        ) q
        WHERE claim.skip_reason IS NULL
    ) ranked
), updated AS (
    UPDATE hookwharf.queue q
    SET attempt = q.attempt + 1, generation = q.generation + 1,
        leased_at = hookwharf.now(), lease_until = hookwharf.now() + c.lease_duration
    FROM candidate c
    WHERE c.taken AND NOT c.batchable AND q.ctid = c.row_ctid AND q.lease_until IS NULL
    RETURNING c.index, q.leased_at, q.attempt, q.event_id, q.series, q.generation, q.failures, q.losses, q.revision,
              q.secret_version, q.size, q.ordering_key, q.frozen, q.needs_match,
              coalesce(hookwharf.blocked_code(q.revision, c.blocked_below, c.deleted), '') AS blocked_code
), deleted AS (
    DELETE FROM hookwharf.queue q USING candidate c
    WHERE c.taken AND c.batchable AND q.ctid = c.row_ctid AND q.generation = 0
    RETURNING c.index, c.lease_duration, q.*, coalesce(hookwharf.blocked_code(q.revision, c.blocked_below, c.deleted), '') AS blocked_code
), batch AS (
    -- The arrays are in the order of `deleted`, which row_number follows below.
    INSERT INTO hookwharf.lease_batches (
        shards, leased_at, event_ids, endpoint_ids, team_ids, created_ats, revisions, secret_versions, sizes, lease_seconds, prerendered)
    SELECT bit_or(1::bigint << hookwharf.shard_of(team_id)), hookwharf.now(), array_agg(event_id), array_agg(endpoint_id),
           array_agg(team_id), array_agg(created_at), array_agg(revision), array_agg(secret_version), array_agg(size),
           array_agg(date_part('epoch', lease_duration)::integer), CASE WHEN count(frozen) > 0 THEN array_agg(frozen) END
    FROM deleted HAVING count(*) > 0
    RETURNING id
), leased AS (
    SELECT *, 0::bigint AS batch_id, 0::bigint AS batch_index FROM updated
    UNION ALL
    SELECT index, hookwharf.now(), 1, event_id, 0, 1, 0, 0, revision, secret_version, size, NULL, frozen, false, blocked_code,
           (SELECT id FROM batch), row_number() OVER () - 1
    FROM deleted
)
SELECT l.index, '' AS skip_reason, l.leased_at AS at, l.size, l.attempt, l.event_id, l.series, l.generation, l.failures,
       l.losses, l.revision, l.secret_version, coalesce(l.ordering_key, '') AS ordering_key, l.frozen AS prerendered, l.needs_match,
       l.blocked_code, l.batch_id, l.batch_index,
       e.id IS NOT NULL AS has_event, coalesce(e.type, '') AS type, coalesce(e.created_at, 'epoch') AS created_at,
       e.test IS TRUE AS test, coalesce(e.ended_code, '') AS ended_code, coalesce(e.traceparent, '') AS trace_context,
       e.context, e.payload
FROM (SELECT *, lag(event_id) OVER (ORDER BY event_id) AS previous_id FROM leased) l
LEFT JOIN LATERAL (SELECT * FROM hookwharf.event_states WHERE id = nullif(l.event_id, l.previous_id) LIMIT 1) e ON true
UNION ALL
SELECT index, skip_reason, due_at, oversize, 0, '00000000-0000-0000-0000-000000000000', 0, 0, 0,
       0, 0, 0, '', NULL, false, '', 0, 0, false, '', 'epoch', false, '', '', NULL, NULL
FROM (
    SELECT index, '' AS skip_reason, min(due_at) AS due_at, coalesce(min(oversize), 0) AS oversize
    FROM candidate WHERE NOT taken GROUP BY index
    UNION ALL
    SELECT index, skip_reason, due_from, 0 FROM claim WHERE skip_reason IS NOT NULL
) remainder;

-- name: PromoteIfKeyIsFree
-- Ordered deliveries are queued as waiting. This makes the first of a key due, unless another holds the key. It runs
-- after each commit that adds to a key or frees it, so of two commits that race, the later run sees both.
UPDATE hookwharf.queue q SET due_at = hookwharf.now()
FROM unnest($1::text[]) AS requested (key)
CROSS JOIN LATERAL (
    SELECT w.ctid AS row_ctid FROM hookwharf.queue w
    WHERE w.ordering_key = requested.key AND w.due_at = 'infinity'
    ORDER BY w.seq
    LIMIT 1
) head
WHERE q.ctid = head.row_ctid AND (
    SELECT true FROM hookwharf.queue h WHERE h.ordering_key = requested.key AND h.due_at < 'infinity' LIMIT 1) IS NULL
RETURNING q.team_id, q.endpoint_id, q.replay, q.due_at;
