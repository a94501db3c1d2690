-- name: TakeFromOutboxOrFail
-- Fails unless every event is still in the outbox, so the statements after it need no such guard.
WITH taken AS (
    DELETE FROM hookwharf.outbox WHERE ctid = ANY (ARRAY(
        SELECT (SELECT o.ctid FROM hookwharf.outbox o WHERE o.team_id = r.team_id AND o.seq = r.seq)
        FROM unnest($1::bigint[], $2::bigint[]) AS r (team_id, seq)))
    RETURNING 1
)
SELECT hookwharf.fence() FROM taken HAVING count(*) < cardinality($1);

-- name: DeferToOutbox
INSERT INTO hookwharf.outbox (team_id, seq, event_id, judged)
SELECT unnest($1::bigint[]), unnest($2::bigint[]), unnest($3::uuid[]), true;

-- name: InsertLeaseBatchIfActive
INSERT INTO hookwharf.lease_batches (
    shards, leased_at, event_ids, endpoint_ids, team_ids, created_ats, revisions, secret_versions, sizes, lease_seconds, prerendered)
SELECT $2, hookwharf.now(), $3, $4, $5, $6, $7, $8, $9, $10, $11
WHERE hookwharf.require_active_replica($1)
RETURNING id, leased_at;

-- name: EnqueueIfActive
-- An ordered delivery waits until PromoteIfKeyIsFree makes it due.
INSERT INTO hookwharf.queue (
    event_id, endpoint_id, team_id, created_at, due_at, revision, secret_version, size, seq, ordering_key, frozen, needs_match)
SELECT event_id, endpoint_id, team_id, created_at, CASE WHEN ordering_key IS NULL THEN created_at ELSE 'infinity' END,
       revision, secret_version, size, CASE WHEN ordering_key IS NOT NULL THEN seq END, ordering_key, prerendered,
       needs_match IS TRUE
FROM (
    SELECT unnest($2::uuid[]) AS event_id, unnest($3::bigint[]) AS endpoint_id, unnest($4::bigint[]) AS team_id,
           unnest($5::timestamptz[]) AS created_at, unnest($6::integer[]) AS revision, unnest($7::integer[]) AS secret_version,
           unnest($8::integer[]) AS size, unnest($9::bigint[]) AS seq, unnest($10::text[]) AS ordering_key,
           unnest($11::bytea[]) AS prerendered, unnest($12::boolean[]) AS needs_match
) deliveries
WHERE hookwharf.require_active_replica($1);

-- name: RecordBlocked
INSERT INTO hookwharf.attempts (
    event_id, endpoint_id, team_id, created_at, revision, secret_version, error_code, error_detail,
    series, finished_at, attempt, generation, replay, status)
SELECT unnest($1::uuid[]), unnest($2::bigint[]), unnest($3::bigint[]), unnest($4::timestamptz[]), unnest($5::integer[]),
       unnest($6::integer[]), unnest($7::text[]), unnest($8::text[]), 0, hookwharf.now(), 1, 0, false, 'blocked';

-- name: RecordUnmatched
INSERT INTO hookwharf.unmatched_events (team_id, event_id) SELECT unnest($1::bigint[]), unnest($2::uuid[]);

-- name: RejectEvents
-- Frees the events' idempotency keys, except one that an open transaction has locked: fan-out never waits.
WITH rejected AS (
    UPDATE hookwharf.events e SET rejected_code = r.code
    FROM unnest($1::uuid[], $2::text[]) AS r (id, code) WHERE e.ctid = (SELECT ctid FROM hookwharf.events WHERE id = r.id)
    RETURNING e.id, e.team_id, e.idempotency_key
)
DELETE FROM hookwharf.idempotency_keys WHERE ctid = ANY (ARRAY(
    SELECT (SELECT k.ctid FROM hookwharf.idempotency_keys k
            WHERE k.team_id = r.team_id AND k.key = r.idempotency_key AND k.event_id = r.id FOR UPDATE SKIP LOCKED)
    FROM rejected r));

-- name: CountMaterialized
INSERT INTO hookwharf.tallies (materialized) VALUES ($1);
