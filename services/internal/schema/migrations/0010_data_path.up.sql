-- The data path: deliveries that are leased in the transaction that creates them, fan-out in turns by team, and health
-- changes that commit with the attempt that causes them.

-- Leases on first attempts: one row for those of a fan-out or a claim, as parallel arrays. A row is
-- deleted in one piece. Its successful attempts then go to `attempts`, and the rest to `queue`, still leased. So a
-- delivery that is leased at fan-out and succeeds never has a queue row.
CREATE TABLE hookwharf.lease_batches (
    id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- A bit for the shard of each team in team_ids.
    shards          bigint NOT NULL,
    leased_at       timestamptz NOT NULL,
    event_ids       uuid[] NOT NULL,
    endpoint_ids    bigint[] NOT NULL,
    team_ids        bigint[] NOT NULL,
    created_ats     timestamptz[] NOT NULL,
    revisions       integer[] NOT NULL,
    secret_versions integer[] NOT NULL,
    sizes           integer[] NOT NULL,
    lease_seconds   integer[] NOT NULL,
    -- NULL if no delivery has one.
    prerendered     bytea[]
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000, vacuum_truncate = false,
        toast.vacuum_truncate = false);
-- A row lives for milliseconds, so compressing it gains nothing.
ALTER TABLE hookwharf.lease_batches
    ALTER event_ids SET STORAGE EXTERNAL, ALTER endpoint_ids SET STORAGE EXTERNAL, ALTER team_ids SET STORAGE EXTERNAL,
    ALTER created_ats SET STORAGE EXTERNAL, ALTER revisions SET STORAGE EXTERNAL, ALTER secret_versions SET STORAGE EXTERNAL,
    ALTER sizes SET STORAGE EXTERNAL, ALTER lease_seconds SET STORAGE EXTERNAL, ALTER prerendered SET STORAGE EXTERNAL;

-- Set by a replica that did not know the endpoint's profile. The replica that claims the delivery matches it.
ALTER TABLE hookwharf.queue ADD needs_match boolean NOT NULL DEFAULT false;
-- A shard's new holder reads the outstanding leases without scanning the backlog. With this index no update is
-- heap-only, so pages need no free space. The predicate is spelled so that only a statement which repeats it uses the index.
CREATE INDEX queue_leased ON hookwharf.queue (team_id) WHERE lease_until > '-infinity';
ALTER TABLE hookwharf.queue RESET (fillfactor);

-- The deliveries in lease_batches. The CTE is evaluated once in a statement, however often the view is scanned.
CREATE VIEW hookwharf.batched_leases AS
WITH unnested AS MATERIALIZED (
    SELECT unnest(event_ids) AS event_id, unnest(endpoint_ids) AS endpoint_id, unnest(team_ids) AS team_id,
           unnest(created_ats) AS created_at, unnest(revisions) AS revision, unnest(secret_versions) AS secret_version,
           unnest(sizes) AS size, leased_at, leased_at + unnest(lease_seconds) * interval '1 second' AS lease_until
    FROM hookwharf.lease_batches WHERE id > 0
)
SELECT * FROM unnested;

-- Every delivery that has not ended. Only `queue` has indexes, so an ordered scan reads that table and batched_leases apart.
CREATE VIEW hookwharf.live_deliveries AS
SELECT event_id, endpoint_id, series, team_id, created_at, due_at, revision, secret_version, size, attempt, generation,
       replay, leased_at, lease_until, ordering_key
FROM hookwharf.queue
UNION ALL
SELECT event_id, endpoint_id, 0::bigint, team_id, created_at, created_at, revision, secret_version, size, 1, 1,
       false, leased_at, lease_until, NULL::text
FROM hookwharf.batched_leases;

-- Attempts as /v1 shows them, in two parts: those that indexes cover, and those in lease_batches.
DROP VIEW hookwharf.deliveries;
CREATE VIEW hookwharf.indexed_deliveries AS
SELECT event_id, endpoint_id, series, attempt, revision, created_at, replay, false AS live, status, next_attempt_at,
       leased_at, finished_at, response_status, response_preview, error_code, duration_ms,
       sent_revision, error_detail, response_headers
FROM hookwharf.attempts
UNION ALL
SELECT event_id, endpoint_id, series, attempt + (lease_until IS NULL)::integer, revision, created_at, replay, true,
       CASE WHEN lease_until IS NULL THEN 'pending' ELSE 'delivering' END,
       CASE WHEN lease_until IS NULL THEN nullif(due_at, 'infinity') END,
       CASE WHEN lease_until IS NOT NULL THEN leased_at END,
       NULL::timestamptz, NULL::integer, NULL::text, NULL::text, NULL::integer, NULL::integer, NULL::text, NULL::text[]
FROM hookwharf.queue;

CREATE VIEW hookwharf.batched_deliveries AS
SELECT event_id, endpoint_id, 0::bigint AS series, 1 AS attempt, revision, created_at, false AS replay, true AS live,
       'delivering'::text AS status, NULL::timestamptz AS next_attempt_at, leased_at, NULL::timestamptz AS finished_at,
       NULL::integer AS response_status, NULL::text AS response_preview, NULL::text AS error_code,
       NULL::integer AS duration_ms, NULL::integer AS sent_revision, NULL::text AS error_detail,
       NULL::text[] AS response_headers
FROM hookwharf.batched_leases;

CREATE VIEW hookwharf.deliveries AS
SELECT * FROM hookwharf.indexed_deliveries UNION ALL SELECT * FROM hookwharf.batched_deliveries;

-- Why an endpoint blocks a delivery that was queued under `revision`, or NULL.
CREATE FUNCTION hookwharf.blocked_code(revision integer, blocked_below integer, deleted boolean) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN revision >= blocked_below THEN NULL WHEN deleted THEN 'endpoint_deleted' ELSE 'endpoint_disabled' END
$$;

-- Teams, with whether their own pause or the installation's holds the deliveries of their pausable endpoints.
CREATE VIEW hookwharf.team_states AS
SELECT t.id, t.public_id, t.plan_id, t.registry_version, t.deleted_at,
       t.deleted_at IS NULL AND (t.paused OR (SELECT i.paused FROM hookwharf.installation i WHERE i.only_row)) AS paused
FROM hookwharf.teams t;

-- Logical replication refuses deletes from a table without a key.
ALTER TABLE hookwharf.wakeups RENAME TO notifications;
ALTER TABLE hookwharf.notifications ADD id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, REPLICA IDENTITY DEFAULT,
    SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000);
ALTER TABLE hookwharf.tallies ADD id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, REPLICA IDENTITY DEFAULT;

-- A replica stops acting a second before its heartbeat expires, so that its last statement has ended when another
-- replica takes its shards.
DROP VIEW hookwharf.live_replicas;
ALTER TABLE hookwharf.replicas RENAME expires_at TO heartbeat_expires_at;
-- The host name and address that the process listens on. A process that starts on them replaces a dead one.
ALTER TABLE hookwharf.replicas ADD address text;
CREATE VIEW hookwharf.active_replicas AS
SELECT id FROM hookwharf.replicas WHERE heartbeat_expires_at > statement_timestamp() + interval '1 second';

-- Returns true, or rolls back the transaction of a replica that is not active.
CREATE FUNCTION hookwharf.require_active_replica(replica_id bigint) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM hookwharf.active_replicas r WHERE r.id = replica_id) THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format('the heartbeat of replica %s has expired', replica_id);
    END IF;
    RETURN true;
END $$;

-- What attempts imply for an endpoint's health. A row commits with its attempt, and is deleted by the transaction that
-- changes the endpoint and emits the operational event.
CREATE TABLE hookwharf.health_changes (
    id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    team_id         bigint NOT NULL,
    endpoint_id     bigint NOT NULL,
    -- The revision that the request was sent under.
    revision        integer NOT NULL,
    kind            text NOT NULL,
    -- The start of the failures that the row reports.
    since           timestamptz NOT NULL,
    observed_at     timestamptz NOT NULL,
    event_id        uuid NOT NULL,
    series          bigint NOT NULL,
    attempt         integer NOT NULL,
    response_status integer NOT NULL,
    error_code      text NOT NULL
);

ALTER TABLE hookwharf.endpoints
    -- The part of the time since failing_since that counts toward disabling: no pause, and no outage of ours.
    ADD failing_seconds         double precision NOT NULL DEFAULT 0,
    ADD dead_letter_reported_at timestamptz;

-- Returns an event's context. If that has a connection and no capability, the callback's capability is added, so that
-- every endpoint checks it.
CREATE FUNCTION hookwharf.inherit_capability(context jsonb, callback_id bigint) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF context ? 'capability' OR NOT context ? 'connection_id' THEN
        RETURN context;
    END IF;
    RETURN context || jsonb_strip_nulls(jsonb_build_object('capability', (
        SELECT r.filters -> 'capability' FROM hookwharf.revisions r WHERE r.endpoint_id = callback_id AND r.revision = 1)));
END $$;
REVOKE ALL ON FUNCTION hookwharf.inherit_capability FROM PUBLIC;

-- Stores events, given as parallel arrays, and leaves their fan-out to the caller's transaction. Events with the same
-- number in `requests` are stored all or none. team_indexes points into `teams`. `accepting` lists, for each event, the
-- profiles that can send it, each between commas; NULL accepts all. It writes no shared row and waits only on a
-- transaction that holds one of its idempotency keys. Its caller pins the plans.
--
-- Event n is created n - 1 microseconds after created_at. It is stored unless it is a duplicate, which original_ids
-- shows, or an event of its request has a refusal. Both arrays are NULL if they would hold nothing else.
CREATE FUNCTION hookwharf.store_events(
    requests integer[], teams text[], team_indexes integer[], types text[], payloads bytea[], keys text[],
    tag_lists jsonb[], contexts jsonb[], emitters bigint[], traceparents text[], accepting text[], lock_timeout_ms integer,
    OUT created_at timestamptz, OUT ids uuid[], OUT seqs bigint[], OUT original_ids uuid[], OUT refusals text[],
    OUT callback_ids bigint[],
    -- By team. A detail is the webhook that closes the team's admission, or else its plan's profile.
    OUT team_ids bigint[], OUT versions bigint[], OUT paused boolean[], OUT details text[]
) LANGUAGE plpgsql VOLATILE AS $$
#variable_conflict use_column
DECLARE
    started_at    timestamptz := hookwharf.now();
    -- The events of one call are a microsecond apart, so they can share their random bits.
    entropy       uuid := gen_random_uuid();
    -- Arrays are read by subscript, which costs less here than unnest. A subscript past the end gives NULL.
    event_count   integer := cardinality(types);
    key_count     integer := coalesce(cardinality(array_remove(keys, NULL)), 0);
    team_refusals text[];
    expiries      timestamptz[];
    fingerprints  bytea[];
    claimed_count integer;
    refused       integer[];
    setting       text;
BEGIN
    created_at := started_at;
    IF lock_timeout_ms IS NOT NULL THEN
        setting := set_config('lock_timeout', lock_timeout_ms::text, true);
    END IF;

    SELECT array_agg(t.id), array_agg(coalesce(t.registry_version, 0)), array_agg(coalesce(t.paused, false)),
           array_agg(coalesce(t.closed_by, t.profile, '')), array_agg(started_at + t.retention_seconds * interval '1 second'),
           array_agg(CASE WHEN t.id IS NULL THEN 'unknown_team' WHEN t.closed_by IS NOT NULL THEN 'admission_closed' END)
    INTO team_ids, versions, paused, details, expiries, team_refusals
    FROM unnest(teams) AS requested (public_id)
    LEFT JOIN LATERAL (SELECT * FROM hookwharf.emit_targets t WHERE t.public_id = requested.public_id LIMIT 1) t ON true;

    FOR n IN 1 .. event_count LOOP
        ids[n] := hookwharf.new_event_id(started_at + (n - 1) * interval '1 microsecond', entropy);
        seqs[n] := nextval('hookwharf.event_seq');
        IF team_refusals[team_indexes[n]] IS NOT NULL OR strpos(accepting[n], ',' || details[team_indexes[n]] || ',') = 0 THEN
            refusals := coalesce(refusals, array_fill(NULL::text, ARRAY[event_count]));
            refusals[n] := coalesce(team_refusals[team_indexes[n]], 'unfit');
        END IF;
    END LOOP;

    IF key_count > 0 THEN
        fingerprints := ARRAY(
            SELECT CASE WHEN keys[n] IS NOT NULL THEN
                sha256(convert_to(jsonb_build_array(types[n], tag_lists[n], contexts[n])::text, 'SQL_ASCII') || payloads[n]) END
            FROM generate_series(1, event_count) n);

        -- In sorted order, so that two calls cannot deadlock.
        INSERT INTO hookwharf.idempotency_keys AS k (team_id, key, event_id, fingerprint, expires_at)
        SELECT DISTINCT ON (team_ids[team_indexes[n]], keys[n] COLLATE "C")
               team_ids[team_indexes[n]], keys[n], ids[n], fingerprints[n], started_at + interval '168 hours'
        FROM generate_series(1, event_count) n
        WHERE keys[n] IS NOT NULL AND refusals[n] IS NULL
        ORDER BY team_ids[team_indexes[n]], keys[n] COLLATE "C", n
        ON CONFLICT (team_id, key) DO UPDATE
        SET event_id = excluded.event_id, fingerprint = excluded.fingerprint, expires_at = excluded.expires_at
        WHERE k.expires_at <= started_at OR EXISTS (
            SELECT FROM hookwharf.event_states s WHERE s.id = k.event_id AND s.ended_code = 'event_cancelled');
        GET DIAGNOSTICS claimed_count = ROW_COUNT;

        IF claimed_count < key_count THEN
            SELECT array_agg(nullif(k.event_id, ids[n])),
                   array_agg(coalesce(refusals[n], CASE WHEN k.fingerprint <> fingerprints[n] THEN 'idempotency_key_conflict' END))
            INTO original_ids, refusals
            FROM generate_series(1, event_count) n
            LEFT JOIN LATERAL (
                SELECT * FROM hookwharf.idempotency_keys WHERE team_id = team_ids[team_indexes[n]] AND key = keys[n] LIMIT 1
            ) k ON true;
        END IF;
    END IF;

    IF cardinality(array_remove(refusals, NULL)) > 0 THEN
        refused := ARRAY(SELECT DISTINCT requests[n] FROM generate_series(1, event_count) n WHERE refusals[n] IS NOT NULL);
        DELETE FROM hookwharf.idempotency_keys WHERE ctid = ANY (ARRAY(
            SELECT (SELECT k.ctid FROM hookwharf.idempotency_keys k
                    WHERE k.team_id = team_ids[team_indexes[n]] AND k.key = keys[n] AND k.event_id = ids[n])
            FROM generate_series(1, event_count) n
            WHERE requests[n] = ANY (refused)));
    END IF;

    IF contexts IS NOT NULL THEN
        callback_ids := ARRAY(
            SELECT CASE WHEN contexts[n] ? 'operation_id' THEN (
                SELECT c.id FROM hookwharf.endpoints c
                WHERE c.team_id = team_ids[team_indexes[n]] AND c.operation_id = contexts[n] ->> 'operation_id') END
            FROM generate_series(1, event_count) n);
    END IF;

    INSERT INTO hookwharf.events (
        id, team_id, seq, registry_version, created_at, expires_at, purge_at, callback_id, emitter_id, size, type,
        idempotency_key, traceparent, tags, context, payload)
    SELECT ids[n], team_ids[team_indexes[n]], seqs[n], versions[team_indexes[n]], started_at + (n - 1) * interval '1 microsecond',
           expiries[team_indexes[n]], expiries[team_indexes[n]], callback_ids[n], emitters[n], octet_length(payloads[n]),
           types[n], keys[n], traceparents[n],
           CASE WHEN tag_lists[n] IS NOT NULL THEN ARRAY(SELECT jsonb_array_elements_text(tag_lists[n])) END,
           CASE WHEN callback_ids[n] IS NULL THEN contexts[n] ELSE hookwharf.inherit_capability(contexts[n], callback_ids[n]) END,
           payloads[n]
    FROM generate_series(1, event_count) n
    WHERE original_ids[n] IS NULL AND (refused IS NULL OR requests[n] <> ALL (refused));
END $$;
REVOKE ALL ON FUNCTION hookwharf.store_events FROM PUBLIC;

-- The teams that take events, with what an emit must know of each. Chorus is the one profile that closes admission.
CREATE VIEW hookwharf.emit_targets AS
SELECT t.id, t.public_id, t.registry_version, t.paused, p.retention_seconds, p.profile,
       CASE WHEN p.profile = 'chorus' THEN (SELECT i.chorus_closed_by FROM hookwharf.installation i WHERE i.only_row) END AS closed_by
FROM hookwharf.team_states t JOIN hookwharf.plans p ON p.id = t.plan_id
WHERE t.deleted_at IS NULL;

-- store_events for a caller that leaves fan-out to the outbox. With `accepting` NULL, fan-out validates the events.
CREATE OR REPLACE FUNCTION hookwharf.append_events(
    requests integer[], teams text[], types text[], payloads bytea[], keys text[], tag_lists jsonb[], contexts jsonb[],
    emitters bigint[], traceparents text[], accepting text[]
) RETURNS TABLE (event_id uuid, duplicate boolean, refusal text, detail text)
LANGUAGE plpgsql VOLATILE AS $$
#variable_conflict use_column
DECLARE
    ids          uuid[];
    seqs         bigint[];
    original_ids uuid[];
    refusals     text[];
    team_ids     bigint[];
    details      text[];
BEGIN
    SELECT s.ids, s.seqs, s.original_ids, s.refusals, s.team_ids, s.details INTO ids, seqs, original_ids, refusals, team_ids, details
    FROM hookwharf.store_events(requests, teams, ARRAY(SELECT generate_series(1, cardinality(teams))), types, payloads, keys,
                                tag_lists, contexts, emitters, traceparents, accepting, NULL) s;
    RETURN QUERY
    WITH outcome AS (
        SELECT *, bool_or(e.refusal IS NOT NULL) OVER (PARTITION BY e.request) AS refused
        FROM unnest(requests, ids, seqs, original_ids, refusals, team_ids, details)
             WITH ORDINALITY AS e (request, id, seq, original_id, refusal, team_id, detail, n)
    ), deferred AS (
        INSERT INTO hookwharf.outbox (seq, event_id, team_id, judged)
        SELECT seq, id, team_id, accepting IS NOT NULL FROM outcome WHERE original_id IS NULL AND NOT refused
    )
    SELECT coalesce(original_id, id), original_id IS NOT NULL, refusal, CASE WHEN refusal IS NOT NULL THEN detail END
    FROM outcome ORDER BY n;
END $$;

-- The rest needs tables that hookwharf.emit uses. A lock request that waits for an application's open transaction
-- would block every later emit, so each try is short.
DO $$
BEGIN
    LOOP
        BEGIN
            SET LOCAL lock_timeout = '100ms';
            LOCK TABLE hookwharf.teams, hookwharf.plans, hookwharf.installation, hookwharf.outbox;
            EXIT;
        EXCEPTION WHEN lock_not_available THEN
            PERFORM pg_sleep(0.4);
        END;
    END LOOP;
END $$;

-- Fan-out reads each team's events in turn.
ALTER TABLE hookwharf.outbox DROP CONSTRAINT outbox_pkey, ADD PRIMARY KEY (team_id, seq);

-- The services decide which profiles exist.
ALTER TABLE hookwharf.plans DROP CONSTRAINT plans_profile_check;

-- Time that includes a pause does not count toward disabling an endpoint.
ALTER TABLE hookwharf.teams ADD pause_changed_at timestamptz;
ALTER TABLE hookwharf.installation ADD pause_changed_at timestamptz;
CREATE FUNCTION hookwharf.set_pause_changed_at() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.pause_changed_at := hookwharf.now();
    RETURN NEW;
END $$;
CREATE TRIGGER pause_changed BEFORE UPDATE OF paused ON hookwharf.teams
    FOR EACH ROW WHEN (OLD.paused <> NEW.paused) EXECUTE FUNCTION hookwharf.set_pause_changed_at();
CREATE TRIGGER pause_changed BEFORE UPDATE OF paused ON hookwharf.installation
    FOR EACH ROW WHEN (OLD.paused <> NEW.paused) EXECUTE FUNCTION hookwharf.set_pause_changed_at();
