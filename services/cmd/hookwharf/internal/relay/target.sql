-- name: LockSource
-- The timeout frees the lock of a relay that froze or was cut off. It is longer than a round may take.
SELECT set_config('idle_in_transaction_session_timeout', '40s', true),
       pg_advisory_xact_lock(hashtextextended($1::uuid::text, 0));

-- name: ChorusClosed
SELECT chorus_closed_by IS NOT NULL FROM hookwharf.installation WHERE only_row;

-- name: ForwardedBatches
SELECT id, seqs, source_row_ids, created_at < hookwharf.now() - interval '1 hour' AS old
FROM hookwharf.relayed_batches WHERE source = $1;

-- name: ForgetBatches
DELETE FROM hookwharf.relayed_batches WHERE id = ANY ($1::bigint[]);

-- name: RememberBatch
INSERT INTO hookwharf.relayed_batches (source, seqs, source_row_ids) VALUES ($1, $2::bigint[], $3::uuid[]);

-- name: StoreEvents
-- Each event is a request of its own, so one that is refused holds up no other.
SELECT hookwharf.reject_event(refusal, detail, team, type, payload, key, tags, context)
FROM ROWS FROM (
    hookwharf.append_events(
        ARRAY(SELECT generate_series(1, cardinality($1::text[]))),
        $1::text[], $2::text[], $3::bytea[], $4::text[], $5::text[]::jsonb[], $6::text[]::jsonb[], NULL, NULL, NULL),
    unnest($1::text[]), unnest($2::text[]), unnest($3::bytea[]), unnest($4::text[]),
    unnest($5::text[]::jsonb[]), unnest($6::text[]::jsonb[])
) AS e (id, duplicate, refusal, detail, team, type, payload, key, tags, context)
WHERE refusal IS NOT NULL;
