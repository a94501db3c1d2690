-- name: LockAgainstErasures
-- An erasure that commits after the next statement's snapshot waits for this lock, and then removes what that stored.
SELECT pg_advisory_xact_lock_shared(hashtextextended('hookwharf previews', 0));

-- name: CloseLeaseBatches
-- Deletes batches. A lease that has a duration was delivered and becomes an attempt; every other one becomes a leased
-- queue row. $3 to $5 hold an element for each lease of each batch, starting at the batch's index in $2.
WITH closed AS (
    DELETE FROM hookwharf.lease_batches b USING unnest($1::bigint[], $2::integer[]) AS r (id, first_index)
    WHERE b.ctid = (SELECT ctid FROM hookwharf.lease_batches WHERE id = r.id)
    RETURNING b.*, r.first_index, r.first_index + cardinality(b.endpoint_ids) - 1 AS last_index
), lease AS MATERIALIZED (
    SELECT leased_at, unnest(event_ids) AS event_id, unnest(endpoint_ids) AS endpoint_id, unnest(team_ids) AS team_id,
           unnest(created_ats) AS created_at, unnest(revisions) AS revision, unnest(secret_versions) AS secret_version,
           unnest(sizes) AS size, unnest(lease_seconds) AS lease_seconds, unnest(prerendered) AS prerendered,
           unnest(($3::integer[])[first_index:last_index]) AS duration_ms,
           unnest(($4::integer[])[first_index:last_index]) AS response_status,
           unnest(($5::text[])[first_index:last_index]) AS preview
    FROM closed
), recorded AS (
    INSERT INTO hookwharf.attempts (
        event_id, endpoint_id, series, team_id, created_at, leased_at, finished_at, attempt, generation, revision,
        secret_version, response_status, duration_ms, replay, status, response_preview)
    SELECT event_id, endpoint_id, 0, team_id, created_at, leased_at, hookwharf.now(), 1, 1, revision,
           secret_version, nullif(response_status, 0), duration_ms, false, 'delivered',
           -- Receivers echo what they are sent, so an event that was erased meanwhile gets no preview.
           CASE WHEN preview IS NOT NULL THEN (SELECT preview FROM hookwharf.events e WHERE e.id = event_id AND NOT e.erased) END
    FROM lease WHERE duration_ms >= 0
), queued AS (
    INSERT INTO hookwharf.queue (
        event_id, endpoint_id, team_id, created_at, due_at, revision, secret_version, size, attempt, generation,
        leased_at, lease_until, frozen)
    SELECT event_id, endpoint_id, team_id, created_at, created_at, revision, secret_version, size, 1, 1,
           leased_at, leased_at + lease_seconds * interval '1 second', prerendered
    FROM lease WHERE (duration_ms >= 0) IS NOT TRUE
), counted AS (
    INSERT INTO hookwharf.tallies (delivered, attempts)
    SELECT count(*), count(*) FROM lease WHERE $6::bigint[] IS NOT NULL AND duration_ms >= 0 AND team_id = ANY ($6)
    HAVING count(*) > 0
)
SELECT id FROM closed;

-- name: SettleIfGenerationHolds
-- A result changes nothing unless its generation is that of the outstanding lease; a lost one also needs that lease to
-- have expired. Status '' returns the lease unsent. The key is matched as a range because only the primary key can
-- serve that: with stale statistics, an index on endpoint_id alone looks as good.
WITH result AS MATERIALIZED (
    SELECT r.*, (
        SELECT ctid FROM hookwharf.queue q
        WHERE (q.event_id, q.endpoint_id, q.series) >= (r.event_id, r.endpoint_id, r.series)
          AND (q.event_id, q.endpoint_id, q.series) <= (r.event_id, r.endpoint_id, r.series)
          AND q.generation = r.generation AND (NOT r.lost OR q.lease_until <= hookwharf.now())
        LIMIT 1) AS row_ctid
    FROM unnest($3::uuid[], $4::bigint[], $5::bigint[], $6::integer[], $7::text[], $8::boolean[], $9::interval[],
                $10::integer[], $11::integer[], $12::integer[], $13::text[], $14::text[], $15::text[], $16::json[])
         WITH ORDINALITY AS r (event_id, endpoint_id, series, generation, status, lost, delay,
                               response_status, duration_ms, sent_revision, error_code, error_detail, preview, headers, index)
), ended AS (
    DELETE FROM hookwharf.queue q USING result r
    WHERE r.status NOT IN ('failed', '') AND q.ctid = r.row_ctid AND q.generation = r.generation AND q.lease_until IS NOT NULL
    RETURNING r.*, q.team_id, q.created_at, q.leased_at, q.attempt, q.revision, q.secret_version, q.replay, q.frozen,
              NULL::timestamptz AS due_at
), requeued AS (
    UPDATE hookwharf.queue q
    SET leased_at = NULL, lease_until = NULL,
        attempt = q.attempt - (r.status = '')::integer,
        failures = q.failures + (r.status = 'failed' AND NOT r.lost)::integer,
        losses = q.losses + r.lost::integer,
        created_at = CASE r.status WHEN '' THEN q.created_at ELSE hookwharf.now() END,
        due_at = CASE r.status WHEN '' THEN least(q.due_at, hookwharf.now()) ELSE hookwharf.now() + r.delay END
    FROM result r CROSS JOIN LATERAL (SELECT created_at, leased_at FROM hookwharf.queue WHERE ctid = r.row_ctid LIMIT 1) previous
    WHERE r.status IN ('failed', '') AND q.ctid = r.row_ctid AND q.generation = r.generation AND q.lease_until IS NOT NULL
    RETURNING r.*, q.team_id, previous.created_at, previous.leased_at, q.attempt, q.revision, q.secret_version, q.replay,
              q.frozen, q.due_at
), settled AS NOT MATERIALIZED (
    SELECT * FROM ended UNION ALL SELECT * FROM requeued
), recorded AS (
    INSERT INTO hookwharf.attempts (
        event_id, endpoint_id, series, team_id, created_at, leased_at, finished_at, attempt, generation, revision,
        secret_version, response_status, duration_ms, replay, status, next_attempt_at, error_code, frozen, sent_revision,
        response_preview, error_detail, response_headers)
    SELECT event_id, endpoint_id, series, team_id, created_at, CASE WHEN status <> 'blocked' THEN leased_at END,
           hookwharf.now(), attempt, generation, revision, secret_version, nullif(response_status, 0),
           CASE WHEN status <> 'blocked' AND NOT lost THEN duration_ms END, replay, status, due_at, error_code,
           CASE WHEN status = 'dead_lettered' THEN frozen END,
           -- A replica that did not make the lease finds the revision by the lease's time.
           CASE WHEN status <> 'blocked' THEN nullif(coalesce(nullif(sent_revision, 0), (
               SELECT r.revision FROM hookwharf.revisions r
               WHERE r.endpoint_id = settled.endpoint_id AND r.created_at <= settled.leased_at
               ORDER BY r.revision DESC LIMIT 1)), revision) END,
           kept.preview, kept.error_detail,
           CASE WHEN kept.headers IS NOT NULL THEN ARRAY(SELECT json_array_elements_text(kept.headers)) END
    FROM settled LEFT JOIN LATERAL (
        SELECT preview, error_detail, headers FROM hookwharf.events e
        WHERE num_nonnulls(preview, error_detail, headers) > 0 AND e.id = event_id AND NOT e.erased LIMIT 1
    ) kept ON true
    WHERE status <> ''
), counted AS (
    INSERT INTO hookwharf.tallies (delivered, dead_lettered, attempts)
    SELECT count(*) FILTER (WHERE status = 'delivered'), count(*) FILTER (WHERE status = 'dead_lettered'), count(*)
    FROM settled WHERE $2::bigint[] IS NOT NULL AND team_id = ANY ($2) AND status <> '' HAVING count(*) > 0
), notified AS (
    INSERT INTO hookwharf.notifications (team_id, endpoint_id, event_id, series, generation)
    SELECT team_id, endpoint_id, event_id, series, generation FROM settled WHERE NOT hookwharf.in_shards(team_id, $1)
)
SELECT index, due_at FROM settled;
