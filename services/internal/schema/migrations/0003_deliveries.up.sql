-- The data path: events, the outbox, the queue of live deliveries, and their history.
-- These tables have no foreign keys: emit runs in other people's transactions and must lock nothing.

CREATE SEQUENCE hookwharf.event_seq;
CREATE SEQUENCE hookwharf.replay_series;

-- An id starts with created_at (see event_id_floor), so id order is time order.
CREATE TABLE hookwharf.events (
    id               uuid PRIMARY KEY,
    -- 0 when the event named no existing team; context.team_id then has the name.
    team_id          bigint NOT NULL,
    seq              bigint NOT NULL,
    registry_version bigint NOT NULL,
    created_at       timestamptz NOT NULL,
    -- Ends replays.
    expires_at       timestamptz NOT NULL,
    -- When retention next looks at the event.
    purge_at         timestamptz NOT NULL,
    callback_id      bigint,
    -- keys.id; NULL for an emit by SQL or by the service itself.
    emitter_id       bigint,
    size             integer NOT NULL,
    test             boolean NOT NULL DEFAULT false,
    erased           boolean NOT NULL DEFAULT false,
    -- For Chorus: signal, transition or approval.
    type             text NOT NULL,
    rejected_code    text,
    idempotency_key  text,
    traceparent      text,
    tags             text[],
    -- ordering_key, request_id, operation_id, project_id, connection_id, capability, owner_key_id: those that are set.
    context          jsonb,
    payload          bytea NOT NULL
) WITH (toast_tuple_target = 4080);
-- The predicates exclude no row. They keep a look-up by id alone from choosing these while the table looks empty.
CREATE INDEX events_team ON hookwharf.events (team_id, id) WHERE team_id IS NOT NULL;
CREATE INDEX events_type ON hookwharf.events (team_id, type, id) WHERE type IS NOT NULL;
CREATE INDEX events_purge ON hookwharf.events (purge_at);
CREATE INDEX events_key ON hookwharf.events (idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX events_rejected ON hookwharf.events (team_id, id) WHERE rejected_code IS NOT NULL;

-- Tags are indexed with their team as one more, so that a search steps over no other team's events. No tag can hold a
-- control character. The emit that finds the index's pending list full must merge it, so that is kept short.
CREATE FUNCTION hookwharf.with_team(tags text[], team_id bigint) RETURNS text[] LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT tags || (E'\t' || team_id::text)
$$;
CREATE INDEX events_tags ON hookwharf.events USING gin (hookwharf.with_team(tags, team_id))
    WITH (gin_pending_list_limit = 128) WHERE tags IS NOT NULL;

-- The default compression costs more than the rest of an emit, so a server without lz4 compresses nothing.
DO $$
BEGIN
    ALTER TABLE hookwharf.events ALTER payload SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    ALTER TABLE hookwharf.events ALTER payload SET STORAGE EXTERNAL;
END $$;

-- The least event id of a moment: seven bytes of microseconds since 2000, then zeros.
CREATE FUNCTION hookwharf.event_id_floor(moment timestamptz) RETURNS uuid LANGUAGE sql STABLE AS $$
    SELECT rpad(encode(substr(timestamptz_send(greatest(least(moment, '4000-01-01Z'), '2000-01-01Z')), 2), 'hex'), 32, '0')::uuid
$$;

CREATE FUNCTION hookwharf.new_event_id(moment timestamptz, entropy uuid DEFAULT gen_random_uuid()) RETURNS uuid LANGUAGE sql STABLE AS $$
    SELECT encode(substr(timestamptz_send(moment), 2) || substr(uuid_send(entropy), 8), 'hex')::uuid
$$;

-- Events that matched no endpoint.
CREATE TABLE hookwharf.unmatched_events (
    team_id  bigint NOT NULL,
    event_id uuid NOT NULL,
    PRIMARY KEY (team_id, event_id)
);

CREATE TABLE hookwharf.idempotency_keys (
    team_id     bigint NOT NULL,
    event_id    uuid NOT NULL,
    expires_at  timestamptz NOT NULL,
    key         text NOT NULL,
    fingerprint bytea NOT NULL,
    PRIMARY KEY (team_id, key)
);
CREATE INDEX idempotency_keys_expiry ON hookwharf.idempotency_keys (expires_at);

-- Events that are not yet fanned out; seq is the event's.
CREATE TABLE hookwharf.outbox (
    seq      bigint PRIMARY KEY,
    -- Lets a reader that skips ahead find the transactions that committed late.
    xid      xid8 NOT NULL DEFAULT pg_current_xact_id(),
    event_id uuid NOT NULL,
    team_id  bigint NOT NULL,
    -- False after a SQL emit: the service has yet to judge the payload.
    judged   boolean NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_truncate = false);
CREATE INDEX outbox_xid ON hookwharf.outbox (xid);

-- Live deliveries. The lease columns are in no index and pages keep room, so that a lease updates in place.
CREATE TABLE hookwharf.queue (
    event_id       uuid NOT NULL,
    endpoint_id    bigint NOT NULL,
    -- 0 from fan-out; a replay that is a new delivery takes a number from replay_series.
    series         bigint NOT NULL DEFAULT 0,
    team_id        bigint NOT NULL,
    -- When the coming or running attempt came to be.
    created_at     timestamptz NOT NULL,
    -- 'infinity' while an ordered delivery waits for its key.
    due_at         timestamptz NOT NULL,
    -- The endpoint's revision and secret at the event's time; for a replay that is a new delivery, the current revision.
    revision       integer NOT NULL,
    secret_version integer NOT NULL,
    size           integer NOT NULL,
    -- The number of the last attempt that was started.
    attempt        integer NOT NULL DEFAULT 0,
    -- What the present budget has spent: failed attempts, and sends lost with their sender.
    failures       integer NOT NULL DEFAULT 0,
    losses         integer NOT NULL DEFAULT 0,
    generation     integer NOT NULL DEFAULT 0,
    replay         boolean NOT NULL DEFAULT false,
    leased_at      timestamptz,
    lease_until    timestamptz,
    -- Both set on an ordered delivery only. The key is the endpoint's id, a slash, and the event's ordering key.
    seq            bigint,
    ordering_key   text,
    -- What the profile fixed at fan-out.
    frozen         bytea,
    PRIMARY KEY (event_id, endpoint_id, series)
) WITH (fillfactor = 45, autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 10000, vacuum_truncate = false);
-- As on events, the predicate only keeps the index from statements that name no endpoint.
CREATE INDEX queue_due ON hookwharf.queue (endpoint_id, replay, due_at) WHERE endpoint_id IS NOT NULL;
CREATE INDEX queue_newest ON hookwharf.queue (endpoint_id, created_at);
CREATE INDEX queue_waiting ON hookwharf.queue (ordering_key, seq) WHERE due_at = 'infinity';
CREATE INDEX queue_replay ON hookwharf.queue (series) WHERE series <> 0;
CREATE UNIQUE INDEX queue_key_holder ON hookwharf.queue (ordering_key) WHERE ordering_key IS NOT NULL AND due_at < 'infinity';

-- A row for each attempt that has ended. After 'failed' another attempt follows; the other states end the delivery.
CREATE TABLE hookwharf.attempts (
    event_id         uuid NOT NULL,
    endpoint_id      bigint NOT NULL,
    series           bigint NOT NULL,
    team_id          bigint NOT NULL,
    created_at       timestamptz NOT NULL,
    -- One commit records both "leased" and "sending". NULL when the attempt was blocked in the queue.
    leased_at        timestamptz,
    finished_at      timestamptz NOT NULL,
    attempt          integer NOT NULL,
    generation       integer NOT NULL,
    revision         integer NOT NULL,
    secret_version   integer NOT NULL,
    response_status  integer,
    duration_ms      integer,
    replay           boolean NOT NULL,
    status           text NOT NULL,
    next_attempt_at  timestamptz,
    -- When a replay put this same delivery back in the queue (Chorus).
    replayed_at      timestamptz,
    error_code       text,
    response_preview text,
    -- queue.frozen, kept on a dead letter for its replay.
    frozen           bytea,
    PRIMARY KEY (event_id, endpoint_id, series, attempt)
);
CREATE INDEX attempts_newest ON hookwharf.attempts (endpoint_id, created_at);
CREATE INDEX attempts_undelivered ON hookwharf.attempts (endpoint_id, status, created_at) WHERE status <> 'delivered';
CREATE INDEX attempts_replay ON hookwharf.attempts (series) WHERE series <> 0;

-- Attempts as /v1 shows them: those that have ended, and the coming or running one of each live delivery.
CREATE VIEW hookwharf.deliveries AS
SELECT event_id, endpoint_id, series, attempt, revision, created_at, replay, false AS live, status, next_attempt_at,
       leased_at, finished_at, response_status, response_preview, error_code, duration_ms
FROM hookwharf.attempts
UNION ALL
SELECT event_id, endpoint_id, series, attempt + (lease_until IS NULL)::integer, revision, created_at, replay, true,
       CASE WHEN lease_until IS NULL THEN 'pending' ELSE 'delivering' END,
       CASE WHEN lease_until IS NULL THEN nullif(due_at, 'infinity') END,
       CASE WHEN lease_until IS NOT NULL THEN leased_at END,
       NULL::timestamptz, NULL::integer, NULL::text, NULL::text, NULL::integer
FROM hookwharf.queue;

-- A rule that blocks team events: those created in the window that match what else is set.
CREATE TABLE hookwharf.cancellations (
    id             bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_after  timestamptz NOT NULL,
    created_before timestamptz NOT NULL,
    team_id        bigint,
    types          text[],
    emitter_id     bigint,
    created_by     text NOT NULL,
    created_at     timestamptz NOT NULL DEFAULT hookwharf.now()
);
CREATE INDEX cancellations_window ON hookwharf.cancellations (created_before);

-- Events with `ended_code`: why one may not be sent or replayed any more, if so.
CREATE VIEW hookwharf.event_states AS
SELECT e.*, CASE
    WHEN e.team_id <> 1 AND (SELECT EXISTS (SELECT FROM hookwharf.cancellations)) AND EXISTS (
        SELECT FROM hookwharf.cancellations c
        WHERE c.created_before > e.created_at AND c.created_after <= e.created_at
          AND (c.team_id IS NULL OR c.team_id = e.team_id)
          AND (c.types IS NULL OR e.type = ANY (c.types))
          AND (c.emitter_id IS NULL OR c.emitter_id = e.emitter_id)
    ) THEN 'event_cancelled'
    WHEN e.erased THEN 'payload_erased'
END AS ended_code
FROM hookwharf.events e;

-- Teams are spread over shards, and one materializer at a time schedules a shard.
CREATE FUNCTION hookwharf.shard_of(team_id bigint) RETURNS integer LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT (team_id % 64)::integer
$$;

CREATE FUNCTION hookwharf.in_shards(team_id bigint, mask bigint) RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT (1::bigint << hookwharf.shard_of(team_id)) & mask <> 0
$$;

CREATE TABLE hookwharf.replicas (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    expires_at timestamptz NOT NULL,
    -- The senders connected to it: [{"id", "slots", "in_flight"}].
    senders    jsonb NOT NULL DEFAULT '[]'
);

-- A replica stops acting a second before its lease ends, so that its last statement is done when another takes over.
CREATE VIEW hookwharf.live_replicas AS
SELECT id FROM hookwharf.replicas WHERE expires_at > statement_timestamp() + interval '1 second';

-- Undoes the transaction of a replica that has found its work in other hands.
CREATE FUNCTION hookwharf.fence() RETURNS void LANGUAGE plpgsql VOLATILE AS $$
BEGIN
    RAISE object_not_in_prerequisite_state USING MESSAGE = 'this replica no longer holds its shards, or another has done this work';
END $$;

-- A replica whose lease lapsed comes back under a new id, so the holder is also the shard's epoch.
CREATE TABLE hookwharf.shards (
    shard  integer PRIMARY KEY,
    holder bigint
);
INSERT INTO hookwharf.shards SELECT generate_series(0, 63);

-- Tells a shard's holder that someone else changed an endpoint or its part of the queue. Write one in the same
-- transaction as the change.
CREATE TABLE hookwharf.wakeups (
    team_id     bigint NOT NULL,
    endpoint_id bigint NOT NULL,
    -- Some queued deliveries must now be blocked: the endpoint was disabled, or events were cancelled or erased.
    purge       boolean NOT NULL DEFAULT false,
    -- A lease that another replica settled.
    event_id    uuid,
    series      bigint,
    generation  integer
);

-- Attempts by endpoint, in buckets of a minute, an hour and a day; endpoint 0 sums the installation. They are written
-- about once a second, so a crash loses a second's counts.
CREATE TABLE hookwharf.rollups (
    endpoint_id     bigint NOT NULL,
    bucket_seconds  integer NOT NULL,
    bucket          timestamptz NOT NULL,
    delivered       bigint NOT NULL,
    failed          bigint NOT NULL,
    dead_lettered   bigint NOT NULL,
    blocked         bigint NOT NULL,
    -- Over the attempts that were not blocked.
    duration_ms_sum bigint NOT NULL,
    duration_ms_max integer NOT NULL,
    PRIMARY KEY (endpoint_id, bucket_seconds, bucket)
) WITH (fillfactor = 70);
CREATE INDEX rollups_age ON hookwharf.rollups (bucket_seconds, bucket);

-- Exact totals of retained Chorus history. A total is the sum of its rows: writers append and never contend, and
-- upkeep folds the rows together.
CREATE TABLE hookwharf.tallies (
    materialized  bigint NOT NULL DEFAULT 0,
    delivered     bigint NOT NULL DEFAULT 0,
    dead_lettered bigint NOT NULL DEFAULT 0,
    -- Rows in attempts, and how many of those have replayed_at.
    attempts      bigint NOT NULL DEFAULT 0,
    replays       bigint NOT NULL DEFAULT 0
);
