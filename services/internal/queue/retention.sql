-- name: LockExpiredEvents
-- A replay holds its events FOR KEY SHARE, so they are skipped here, or else it finds them gone.
SELECT id, purge_at FROM hookwharf.events WHERE purge_at BETWEEN $2 AND hookwharf.now()
ORDER BY purge_at LIMIT $1 FOR UPDATE SKIP LOCKED;

-- name: DeleteEventsUnlessLive
-- A statement of its own, so that it sees what was queued before the locks were taken. An event stays while it is in
-- the outbox or has a live delivery. Under the profiles in $2 it stays for the plan's period after its last attempt. A
-- dead letter of a profile in $3 keeps it for the time in $4, at most for that period. $5: the profiles with tallies.
WITH expired AS MATERIALIZED (
    SELECT ctid AS row_ctid, id, team_id, seq, rejected_code, expires_at - created_at AS retention
    FROM hookwharf.events WHERE id = ANY ($1::uuid[])
), team AS MATERIALIZED (
    SELECT t.id, p.profile, p.retention_seconds * interval '1 second' AS retention
    FROM hookwharf.teams t CROSS JOIN LATERAL (SELECT * FROM hookwharf.plans WHERE id = t.plan_id LIMIT 1) p
    WHERE t.id = ANY (ARRAY(SELECT DISTINCT team_id FROM expired))
), decided AS MATERIALIZED (
    SELECT e.*, e.team_id = ANY (ARRAY(SELECT id FROM team WHERE profile = ANY ($5::text[]))) AS counted, CASE
        WHEN (SELECT true FROM hookwharf.outbox o WHERE o.team_id = e.team_id AND o.seq = e.seq)
          OR (SELECT true FROM hookwharf.queue q WHERE q.event_id = e.id LIMIT 1)
          OR e.id IN (SELECT event_id FROM hookwharf.batched_leases)
        THEN hookwharf.now() + greatest(least(e.retention, interval '1 hour'), interval '1 second')
        WHEN e.team_id = ANY (ARRAY(SELECT id FROM team WHERE profile = ANY ($2::text[])))
        THEN (SELECT max(a.finished_at) FROM hookwharf.attempts a WHERE a.event_id = e.id)
           + (SELECT retention FROM team WHERE id = e.team_id)
        ELSE (
            SELECT max(a.finished_at + least(
                coalesce((SELECT retention FROM team WHERE id = e.team_id), '0'),
                coalesce(($4::interval[])[array_position($3::text[], (SELECT profile FROM hookwharf.endpoints WHERE id = a.endpoint_id))], '0')))
            FROM hookwharf.attempts a WHERE a.event_id = e.id AND a.status || '' = 'dead_lettered')
    END AS keep_until
    FROM expired e
), kept AS (
    UPDATE hookwharf.events e SET purge_at = d.keep_until FROM decided d WHERE d.keep_until > hookwharf.now() AND e.ctid = d.row_ctid
), purged AS MATERIALIZED (
    SELECT * FROM decided WHERE (keep_until > hookwharf.now()) IS NOT TRUE
), events AS (
    DELETE FROM hookwharf.events WHERE ctid = ANY (ARRAY(SELECT row_ctid FROM purged))
), unmatched AS (
    DELETE FROM hookwharf.unmatched_events WHERE ctid = ANY (ARRAY(
        SELECT (SELECT u.ctid FROM hookwharf.unmatched_events u WHERE u.team_id = p.team_id AND u.event_id = p.id) FROM purged p))
), imported AS (
    DELETE FROM hookwharf.imported_deliveries WHERE event_id = ANY (ARRAY(SELECT id FROM purged WHERE counted))
), attempts AS (
    DELETE FROM hookwharf.attempts WHERE event_id = ANY (ARRAY(SELECT id FROM purged))
    RETURNING team_id, status, replayed_at
)
INSERT INTO hookwharf.tallies (materialized, delivered, dead_lettered, attempts, replays)
SELECT -(SELECT count(*) FROM purged WHERE counted AND rejected_code IS NULL),
       -count(*) FILTER (WHERE status = 'delivered'),
       -count(*) FILTER (WHERE status = 'dead_lettered' AND replayed_at IS NULL),
       -count(*), -count(replayed_at)
FROM attempts WHERE team_id = ANY (ARRAY(SELECT id FROM team WHERE profile = ANY ($5)))
HAVING EXISTS (SELECT FROM purged WHERE counted);

-- name: DeleteExpiredIdempotencyKeys
WITH deleted AS (
    DELETE FROM hookwharf.idempotency_keys WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM hookwharf.idempotency_keys WHERE expires_at BETWEEN $2 AND hookwharf.now()
        ORDER BY expires_at LIMIT $1 FOR UPDATE SKIP LOCKED))
    RETURNING expires_at
)
SELECT count(*) AS row_count, coalesce(max(expires_at), $2) AS cursor FROM deleted;

-- name: DeleteObsoleteCancellations
-- A rule is obsolete once its events and their idempotency keys are gone.
DELETE FROM hookwharf.cancellations
WHERE created_before < hookwharf.now() - interval '8 days'
  AND hookwharf.event_id_floor(created_before) < (SELECT id FROM hookwharf.events ORDER BY id LIMIT 1);

-- name: FoldTallies
WITH folded AS (
    DELETE FROM hookwharf.tallies WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM hookwharf.tallies WHERE id > 0 AND (SELECT count(*) FROM hookwharf.tallies WHERE id > 0) > 1
        LIMIT 50000 FOR UPDATE SKIP LOCKED))
    RETURNING *
)
INSERT INTO hookwharf.tallies (materialized, delivered, dead_lettered, attempts, replays)
SELECT sum(materialized), sum(delivered), sum(dead_lettered), sum(attempts), sum(replays) FROM folded HAVING count(*) > 0;

-- name: BlockUnlessLeased
-- Examines the endpoint's $3 newest deliveries from before $2, and ends those that a claim would block. Claims work from
-- the other end, so they seldom wait for these rows.
WITH chunk AS MATERIALIZED (
    SELECT ctid AS row_ctid, event_id, created_at, revision, lease_until FROM hookwharf.queue
    WHERE endpoint_id = $1 AND created_at < $2
    ORDER BY created_at DESC FETCH FIRST ($3::integer) ROWS WITH TIES
), endpoint AS MATERIALIZED (
    SELECT profile, blocked_below, deleted_at IS NOT NULL AS deleted FROM hookwharf.endpoints WHERE id = $1
), decided AS MATERIALIZED (
    SELECT c.row_ctid, coalesce(
        hookwharf.blocked_code(c.revision, p.blocked_below, p.deleted),
        (SELECT e.ended_code FROM hookwharf.event_states e WHERE e.id = c.event_id)) AS code
    FROM endpoint p, chunk c WHERE c.lease_until IS NULL
), locked AS MATERIALIZED (
    SELECT d.* FROM decided d JOIN hookwharf.queue q ON q.ctid = d.row_ctid
    WHERE d.code IS NOT NULL AND q.lease_until IS NULL
    FOR UPDATE OF q SKIP LOCKED
), ended AS (
    DELETE FROM hookwharf.queue q USING locked l WHERE q.ctid = l.row_ctid RETURNING q.*, l.code
), recorded AS (
    INSERT INTO hookwharf.attempts (
        event_id, endpoint_id, series, team_id, created_at, finished_at, attempt, generation, revision, secret_version,
        replay, status, error_code)
    SELECT event_id, endpoint_id, series, team_id, created_at, hookwharf.now(), attempt + 1, generation, revision,
           secret_version, replay, 'blocked', code
    FROM ended
)
SELECT (SELECT min(created_at) FROM chunk) AS cursor, coalesce((SELECT profile FROM endpoint), '') AS profile,
       count(*) AS blocked_count, array_agg(DISTINCT ordering_key) FILTER (WHERE ordering_key IS NOT NULL) AS ordering_keys
FROM ended;

-- name: CountDeadRows
-- Leaves out a table with a backlog, in which dead rows are the lesser part, and one that this role may not vacuum.
SELECT coalesce(sum(pg_stat_get_dead_tuples(oid) * CASE relname WHEN 'lease_batches' THEN 10 ELSE 1 END), 0)::bigint
FROM pg_class
WHERE oid IN ('hookwharf.queue'::regclass, 'hookwharf.outbox'::regclass, 'hookwharf.lease_batches'::regclass)
  AND pg_has_role(relowner, 'USAGE') AND pg_stat_get_dead_tuples(oid) > pg_stat_get_live_tuples(oid)
  AND pg_stat_get_live_tuples('hookwharf.queue'::regclass) < 500000;

-- name: VacuumHotTables
VACUUM (SKIP_LOCKED, PARALLEL 0) hookwharf.lease_batches, hookwharf.outbox, hookwharf.queue;
