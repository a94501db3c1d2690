SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA hookwharf;
CREATE FUNCTION hookwharf.append_events(requests integer[], teams text[], types text[], payloads bytea[], keys text[], tag_lists jsonb[], contexts jsonb[], emitters bigint[], traceparents text[], accepting text[]) RETURNS TABLE(event_id uuid, duplicate boolean, refusal text, detail text)
    LANGUAGE plpgsql
    AS $$
#variable_conflict use_column
DECLARE
    moment       timestamptz := hookwharf.now();
    -- The events of one call are a microsecond apart, so they can share their random bits.
    entropy      uuid := gen_random_uuid();
    -- Arrays are read by subscript, which costs less here than unnest does. Past an array's end, that gives NULL.
    total        integer := cardinality(teams);
    ids          uuid[];
    team_ids     bigint[];
    versions     bigint[];
    expiries     timestamptz[];
    refusals     text[];
    details      text[];
    fingerprints bytea[];
    taken        integer;
    holders      uuid[];
    refused      integer[];
BEGIN
    SELECT array_agg(hookwharf.new_event_id(moment + (n - 1) * interval '1 microsecond', entropy)),
           array_agg(t.id), array_agg(t.registry_version), array_agg(moment + t.retention_seconds * interval '1 second'),
           array_agg(CASE WHEN t.id IS NULL THEN 'unknown_team'
                          WHEN t.closed_by IS NOT NULL THEN 'admission_closed'
                          WHEN strpos(accepting[n], t.profile) = 0 THEN 'unfit' END),
           array_agg(coalesce(t.closed_by, t.profile))
    INTO ids, team_ids, versions, expiries, refusals, details
    FROM generate_series(1, total) n
    LEFT JOIN LATERAL (
        SELECT t.id, t.registry_version, p.retention_seconds, p.profile,
               CASE WHEN t.id = 1 THEN (SELECT chorus_closed_by FROM hookwharf.installation WHERE only_row) END AS closed_by
        FROM hookwharf.teams t JOIN hookwharf.plans p ON p.id = t.plan_id
        WHERE t.public_id = teams[n] AND t.deleted_at IS NULL
        LIMIT 1
    ) t ON true;
    IF cardinality(array_remove(keys, NULL)) > 0 THEN
        fingerprints := ARRAY(
            SELECT CASE WHEN keys[n] IS NOT NULL THEN
                sha256(convert_to(jsonb_build_array(types[n], tag_lists[n], contexts[n])::text, 'UTF8') || payloads[n]) END
            FROM generate_series(1, total) n);
        -- In sorted order, so that two groups cannot deadlock.
        INSERT INTO hookwharf.idempotency_keys AS k (team_id, key, event_id, fingerprint, expires_at)
        SELECT DISTINCT ON (team_ids[n], keys[n]) team_ids[n], keys[n], ids[n], fingerprints[n], moment + interval '168 hours'
        FROM generate_series(1, total) n
        WHERE keys[n] IS NOT NULL AND refusals[n] IS NULL
        ORDER BY team_ids[n], keys[n], n
        ON CONFLICT (team_id, key) DO UPDATE
        SET event_id = excluded.event_id, fingerprint = excluded.fingerprint, expires_at = excluded.expires_at
        WHERE k.expires_at <= moment OR EXISTS (
            SELECT FROM hookwharf.event_states s WHERE s.id = k.event_id AND s.ended_code = 'event_cancelled');
        GET DIAGNOSTICS taken = ROW_COUNT;
        IF taken < cardinality(array_remove(keys, NULL)) THEN
            SELECT array_agg(nullif(k.event_id, ids[n])),
                   array_agg(coalesce(refusals[n], CASE WHEN k.fingerprint <> fingerprints[n] THEN 'idempotency_key_conflict' END))
            INTO holders, refusals
            FROM generate_series(1, total) n
            LEFT JOIN LATERAL (SELECT * FROM hookwharf.idempotency_keys WHERE team_id = team_ids[n] AND key = keys[n] LIMIT 1) k ON true;
        END IF;
    END IF;
    IF cardinality(array_remove(refusals, NULL)) > 0 THEN
        refused := ARRAY(SELECT DISTINCT requests[n] FROM generate_series(1, total) n WHERE refusals[n] IS NOT NULL);
        DELETE FROM hookwharf.idempotency_keys WHERE ctid = ANY (ARRAY(
            SELECT (SELECT k.ctid FROM hookwharf.idempotency_keys k WHERE k.team_id = team_ids[n] AND k.key = keys[n] AND k.event_id = ids[n])
            FROM generate_series(1, total) n
            WHERE requests[n] = ANY (refused)));
    END IF;
    RETURN QUERY
    WITH stored AS (
        INSERT INTO hookwharf.events (
            id, team_id, seq, registry_version, created_at, expires_at, purge_at, callback_id, emitter_id, size, type,
            idempotency_key, traceparent, tags, context, payload)
        SELECT ids[n], team_ids[n], nextval('hookwharf.event_seq'), versions[n], moment + (n - 1) * interval '1 microsecond',
               expiries[n], expiries[n],
               CASE WHEN contexts[n] ? 'operation_id' THEN (
                   SELECT c.id FROM hookwharf.endpoints c
                   WHERE c.team_id = team_ids[n] AND c.operation_id = contexts[n] ->> 'operation_id') END,
               emitters[n], octet_length(payloads[n]), types[n], keys[n], traceparents[n],
               CASE WHEN tag_lists[n] IS NOT NULL THEN ARRAY(SELECT jsonb_array_elements_text(tag_lists[n])) END,
               contexts[n], payloads[n]
        FROM generate_series(1, total) n
        WHERE holders[n] IS NULL AND (refused IS NULL OR requests[n] <> ALL (refused))
        RETURNING seq, id, team_id
    ), announced AS (
        INSERT INTO hookwharf.outbox (seq, event_id, team_id, judged)
        SELECT seq, id, team_id, accepting IS NOT NULL FROM stored
    )
    SELECT coalesce(holders[n], ids[n]), holders[n] IS NOT NULL, refusals[n], CASE WHEN refusals[n] IS NOT NULL THEN details[n] END
    FROM generate_series(1, total) n;
END $$;
CREATE FUNCTION hookwharf.emit(event text) RETURNS text
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET enable_material TO 'off'
    SET join_collapse_limit TO '1'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE
    e      record := hookwharf.read_event(event);
    stored record;
BEGIN
    SELECT * INTO stored FROM hookwharf.append_events(
        '{1}', ARRAY[e.team], ARRAY[e.type], ARRAY[e.payload], ARRAY[e.key], ARRAY[e.tags], ARRAY[e.context],
        NULL, NULL, NULL);
    IF stored.refusal IS NOT NULL THEN
        stored.event_id := hookwharf.reject_event(
            stored.refusal, stored.detail, e.team, e.type, e.payload, e.key, e.tags, e.context);
    END IF;
    RETURN CASE WHEN e.team = '_chorus' THEN 'webhook_outbox_event:' ELSE 'evt_' END || encode(uuid_send(stored.event_id), 'hex');
END $$;
CREATE FUNCTION hookwharf.event_id_floor(moment timestamp with time zone) RETURNS uuid
    LANGUAGE sql STABLE
    AS $$
    SELECT rpad(encode(substr(timestamptz_send(greatest(least(moment, '4000-01-01Z'), '2000-01-01Z')), 2), 'hex'), 32, '0')::uuid
$$;
CREATE FUNCTION hookwharf.fence() RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    RAISE object_not_in_prerequisite_state USING MESSAGE = 'this replica no longer holds its shards, or another has done this work';
END $$;
CREATE FUNCTION hookwharf.in_shards(team_id bigint, mask bigint) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $$
    SELECT (1::bigint << hookwharf.shard_of(team_id)) & mask <> 0
$$;
CREATE FUNCTION hookwharf.new_event_id(moment timestamp with time zone, entropy uuid DEFAULT gen_random_uuid()) RETURNS uuid
    LANGUAGE sql STABLE
    AS $$
    SELECT encode(substr(timestamptz_send(moment), 2) || substr(uuid_send(entropy), 8), 'hex')::uuid
$$;
CREATE FUNCTION hookwharf.now() RETURNS timestamp with time zone
    LANGUAGE sql STABLE PARALLEL SAFE
    AS $$ SELECT timestamptz '2027-01-08T12:10:30.365075Z' $$;
CREATE FUNCTION hookwharf.read_event(event text, OUT team text, OUT type text, OUT payload bytea, OUT key text, OUT tags jsonb, OUT context jsonb) RETURNS record
    LANGUAGE plpgsql STABLE
    AS $_$
DECLARE
    document json := event::json;
    masked   boolean := strpos(event, E'\\u') > 0;
    name     text;
    raw      text;
    seen     text[] := '{}';
    texts    text[];
    kind     text;
    problem  text;
    room     integer;
BEGIN
    IF json_typeof(document) IS DISTINCT FROM 'object' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'hookwharf.emit: an event must be a JSON object';
    END IF;
    -- JSON's operators refuse \u0000 and lone surrogates, which are JSON. So every \u is respelled, reversibly: ~ occurs
    -- only inside strings, and \/ is valid wherever \u was.
    IF masked THEN
        document := replace(replace(event, '~', '~0'), E'\\u', E'\\/~1')::json;
    END IF;
    FOR name, raw IN SELECT m.key, m.value::text FROM json_each(document) m LOOP
        IF masked THEN
            raw := replace(replace(raw, E'\\/~1', E'\\u'), '~0', '~');
        END IF;
        IF name = ANY (seen) THEN
            problem := 'may appear only once';
        ELSIF name = 'data' OR (name IN ('signal', 'transition', 'approval') AND raw <> 'null') THEN
            problem := 'may not come with ' || kind;
            kind := name;
            payload := convert_to(raw, 'UTF8');
        ELSIF name <> ALL ('{team_id,type,idempotency_key,tags,ordering_key,request_id,operation_id,project_id,connection_id,capability,owner_key_id,signal,transition,approval}') THEN
            problem := 'is not a field of an event';
        ELSIF raw = 'null' THEN
            NULL;
        ELSIF name = 'project_id' THEN
            IF raw ~ '^-?[0-9]+$' AND length(raw) <= 20 THEN
                context := coalesce(context, '{}') || jsonb_build_object(name, raw::bigint);
            ELSE
                problem := 'must be a 64-bit integer';
            END IF;
        ELSIF masked AND strpos(replace(raw, E'\\\\', ''), E'\\u0000') > 0 THEN
            problem := 'must be UTF-8 text without control characters';
        ELSIF name = 'tags' THEN
            tags := nullif(raw::jsonb, '[]');
            IF left(raw, 1) <> '[' OR tags @? 'strict $[*] ? (@.type() != "string" || @ == "")' THEN
                problem := 'must be a list of strings, none empty';
            ELSIF jsonb_array_length(tags) > 5 THEN
                problem := 'may hold at most 5 tags';
            ELSE
                texts := ARRAY(SELECT jsonb_array_elements_text(tags));
            END IF;
        ELSIF left(raw, 1) <> '"' THEN
            problem := 'must be a string';
        ELSIF name = 'team_id' THEN
            team := nullif(raw::json #>> '{}', '');
        ELSIF name = 'type' THEN
            type := nullif(raw::json #>> '{}', '');
        ELSIF raw <> '""' THEN
            texts := ARRAY[raw::json #>> '{}'];
            IF name = 'idempotency_key' THEN
                key := texts[1];
            ELSE
                context := coalesce(context, '{}') || jsonb_build_object(name, texts[1]);
            END IF;
        END IF;
        IF texts IS NOT NULL THEN
            FOREACH raw IN ARRAY texts LOOP
                problem := CASE WHEN octet_length(raw) > 255 THEN 'may be at most 255 bytes'
                                WHEN raw ~ E'[\\x01-\\x1f\\x7f]' THEN 'must be UTF-8 text without control characters'
                                ELSE problem END;
            END LOOP;
            texts := NULL;
        END IF;
        EXIT WHEN problem IS NOT NULL;
        seen := seen || name;
    END LOOP;
    IF problem IS NOT NULL THEN
        NULL;
    ELSIF kind <> 'data' THEN
        IF num_nonnulls(team, type, tags, context) > 0 THEN
            name := kind;
            problem := 'may come with no other field than idempotency_key';
        END IF;
        team := '_chorus';
        type := kind;
    ELSIF team IS NULL OR team COLLATE "C" !~ '^[A-Za-z0-9.:-][A-Za-z0-9_.:-]*$' OR length(team) > 128 THEN
        name := 'team_id';
        problem := 'must be 1 to 128 of A-Z a-z 0-9 _ . : - and not begin with _';
    ELSIF type IS NULL OR type COLLATE "C" !~ '^[A-Za-z0-9_-]+([.][A-Za-z0-9_-]+)*$' OR length(type) > 255 THEN
        name := 'type';
        problem := 'must be a dotted name such as invoice.paid, of at most 255 of A-Z a-z 0-9 _ -';
    ELSIF kind IS NULL THEN
        name := 'data';
        problem := 'is required';
    END IF;
    IF problem IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = format('hookwharf.emit: %s %s', left(name, 64), problem);
    END IF;
    room := CASE WHEN kind = 'data' THEN 1048576 - 512 ELSE 258048 - length('{"":}') - length(kind) END;
    IF octet_length(payload) > room THEN
        RAISE program_limit_exceeded
        USING MESSAGE = format('hookwharf.emit: %s is %s bytes; the limit is %s', kind, octet_length(payload), room);
    END IF;
END $_$;
CREATE FUNCTION hookwharf.reject_event(refusal text, detail text, team text, type text, payload bytea, key text, tags jsonb, context jsonb) RETURNS uuid
    LANGUAGE plpgsql
    AS $$
#variable_conflict use_variable
DECLARE
    moment   timestamptz := hookwharf.now();
    event_id uuid := hookwharf.new_event_id(moment);
    place    bigint := nextval('hookwharf.event_seq');
    owner    bigint;
    version  bigint;
    expiry   timestamptz;
BEGIN
    IF refusal = 'admission_closed' THEN
        RAISE object_not_in_prerequisite_state
        USING MESSAGE = format('hookwharf.emit: Chorus admits no events until the invalid webhook %s is repaired', detail);
    END IF;
    SELECT t.id, t.registry_version, moment + p.retention_seconds * interval '1 second' INTO owner, version, expiry
    FROM hookwharf.teams t JOIN hookwharf.plans p ON p.id = t.plan_id
    WHERE t.public_id = team AND t.deleted_at IS NULL;
    IF NOT FOUND THEN
        owner := 0;
        version := 0;
        expiry := moment + interval '720 hours';
        context := coalesce(context, '{}') || jsonb_build_object('team_id', team);
    END IF;
    INSERT INTO hookwharf.events (
        id, team_id, seq, registry_version, created_at, expires_at, purge_at, size, type, rejected_code,
        idempotency_key, tags, context, payload)
    VALUES (
        event_id, owner, place, version, moment, expiry, expiry, octet_length(payload), type, refusal,
        key, CASE WHEN tags IS NOT NULL THEN ARRAY(SELECT jsonb_array_elements_text(tags)) END, context, payload);
    INSERT INTO hookwharf.outbox (seq, event_id, team_id, judged) VALUES (place, event_id, owner, true);
    RETURN event_id;
END $$;
CREATE FUNCTION hookwharf.shard_of(team_id bigint) RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $$
    SELECT (team_id % 64)::integer
$$;
CREATE FUNCTION hookwharf.with_team(tags text[], team_id bigint) RETURNS text[]
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $$
    SELECT tags || (E'\t' || team_id::text)
$$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE hookwharf.attempts (
    event_id uuid NOT NULL,
    endpoint_id bigint NOT NULL,
    series bigint NOT NULL,
    team_id bigint NOT NULL,
    created_at timestamp with time zone NOT NULL,
    leased_at timestamp with time zone,
    finished_at timestamp with time zone NOT NULL,
    attempt integer NOT NULL,
    generation integer NOT NULL,
    revision integer NOT NULL,
    secret_version integer NOT NULL,
    response_status integer,
    duration_ms integer,
    replay boolean NOT NULL,
    status text NOT NULL,
    next_attempt_at timestamp with time zone,
    replayed_at timestamp with time zone,
    error_code text,
    response_preview text,
    frozen bytea
);
CREATE TABLE hookwharf.audit (
    id bigint NOT NULL,
    actor text NOT NULL,
    team_id bigint,
    action text NOT NULL,
    target text NOT NULL,
    fields text[] DEFAULT '{}'::text[] NOT NULL,
    created_at timestamp with time zone DEFAULT hookwharf.now() NOT NULL
);
ALTER TABLE hookwharf.audit ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME hookwharf.audit_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE hookwharf.cancellations (
    id bigint NOT NULL,
    created_after timestamp with time zone NOT NULL,
    created_before timestamp with time zone NOT NULL,
    team_id bigint,
    types text[],
    emitter_id bigint,
    created_by text NOT NULL,
    created_at timestamp with time zone DEFAULT hookwharf.now() NOT NULL
);
ALTER TABLE hookwharf.cancellations ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME hookwharf.cancellations_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE hookwharf.connections (
    team_id bigint NOT NULL,
    public_id text NOT NULL,
    state text NOT NULL,
    created_at timestamp with time zone DEFAULT hookwharf.now() NOT NULL,
    updated_at timestamp with time zone DEFAULT hookwharf.now() NOT NULL,
    CONSTRAINT connections_state_check CHECK ((state = ANY (ARRAY['active'::text, 'disabled'::text])))
);
CREATE TABLE hookwharf.queue (
    event_id uuid NOT NULL,
    endpoint_id bigint NOT NULL,
    series bigint DEFAULT 0 NOT NULL,
    team_id bigint NOT NULL,
    created_at timestamp with time zone NOT NULL,
    due_at timestamp with time zone NOT NULL,
    revision integer NOT NULL,
    secret_version integer NOT NULL,
    size integer NOT NULL,
    attempt integer DEFAULT 0 NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    losses integer DEFAULT 0 NOT NULL,
    generation integer DEFAULT 0 NOT NULL,
    replay boolean DEFAULT false NOT NULL,
    leased_at timestamp with time zone,
    lease_until timestamp with time zone,
    seq bigint,
    ordering_key text,
    frozen bytea
)
WITH (fillfactor='45', autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_threshold='10000', vacuum_truncate='false');
CREATE VIEW hookwharf.deliveries AS
 SELECT attempts.event_id,
    attempts.endpoint_id,
    attempts.series,
    attempts.attempt,
    attempts.revision,
    attempts.created_at,
    attempts.replay,
    false AS live,
    attempts.status,
    attempts.next_attempt_at,
    attempts.leased_at,
    attempts.finished_at,
    attempts.response_status,
    attempts.response_preview,
    attempts.error_code,
    attempts.duration_ms
   FROM hookwharf.attempts
UNION ALL
 SELECT queue.event_id,
    queue.endpoint_id,
    queue.series,
    (queue.attempt + ((queue.lease_until IS NULL))::integer) AS attempt,
    queue.revision,
    queue.created_at,
    queue.replay,
    true AS live,
        CASE
            WHEN (queue.lease_until IS NULL) THEN 'pending'::text
            ELSE 'delivering'::text
        END AS status,
        CASE
            WHEN (queue.lease_until IS NULL) THEN NULLIF(queue.due_at, 'infinity'::timestamp with time zone)
            ELSE NULL::timestamp with time zone
        END AS next_attempt_at,
        CASE
            WHEN (queue.lease_until IS NOT NULL) THEN queue.leased_at
            ELSE NULL::timestamp with time zone
        END AS leased_at,
    NULL::timestamp with time zone AS finished_at,
    NULL::integer AS response_status,
    NULL::text AS response_preview,
    NULL::text AS error_code,
    NULL::integer AS duration_ms
   FROM hookwharf.queue;
CREATE TABLE hookwharf.endpoints (
    id bigint NOT NULL,
    public_id text NOT NULL,
    team_id bigint NOT NULL,
    profile text NOT NULL,
    revision integer NOT NULL,
    blocked_below integer DEFAULT 0 NOT NULL,
    operation_id text,
    description text DEFAULT ''::text NOT NULL,
    metadata json DEFAULT '{}'::json NOT NULL,
    external_id text,
    disabled_reason text,
    failing_since timestamp with time zone,
    headers bytea,
    created_at timestamp with time zone DEFAULT hookwharf.now() NOT NULL,
    updated_at timestamp with time zone DEFAULT hookwharf.now() NOT NULL,
    deleted_at timestamp with time zone
);
ALTER TABLE hookwharf.endpoints ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME hookwharf.endpoints_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE SEQUENCE hookwharf.event_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE hookwharf.events (
    id uuid NOT NULL,
    team_id bigint NOT NULL,
    seq bigint NOT NULL,
    registry_version bigint NOT NULL,
    created_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    purge_at timestamp with time zone NOT NULL,
    callback_id bigint,
    emitter_id bigint,
    size integer NOT NULL,
    test boolean DEFAULT false NOT NULL,
    erased boolean DEFAULT false NOT NULL,
    type text NOT NULL,
    rejected_code text,
    idempotency_key text,
    traceparent text,
    tags text[],
    context jsonb,
    payload bytea NOT NULL
)
WITH (toast_tuple_target='4080');
CREATE VIEW hookwharf.event_states AS
 SELECT e.id,
    e.team_id,
    e.seq,
    e.registry_version,
    e.created_at,
    e.expires_at,
    e.purge_at,
    e.callback_id,
    e.emitter_id,
    e.size,
    e.test,
    e.erased,
    e.type,
    e.rejected_code,
    e.idempotency_key,
    e.traceparent,
    e.tags,
    e.context,
    e.payload,
        CASE
            WHEN ((e.team_id <> 1) AND ( SELECT (EXISTS ( SELECT
                       FROM hookwharf.cancellations)) AS "exists") AND (EXISTS ( SELECT
               FROM hookwharf.cancellations c
              WHERE ((c.created_before > e.created_at) AND (c.created_after <= e.created_at) AND ((c.team_id IS NULL) OR (c.team_id = e.team_id)) AND ((c.types IS NULL) OR (e.type = ANY (c.types))) AND ((c.emitter_id IS NULL) OR (c.emitter_id = e.emitter_id)))))) THEN 'event_cancelled'::text
            WHEN e.erased THEN 'payload_erased'::text
            ELSE NULL::text
        END AS ended_code
   FROM hookwharf.events e;
CREATE TABLE hookwharf.event_types (
    name text NOT NULL,
    description text DEFAULT ''::text NOT NULL,
    example bytea,
    archived boolean DEFAULT false NOT NULL,
    created_at timestamp with time zone DEFAULT hookwharf.now() NOT NULL,
    updated_at timestamp with time zone DEFAULT hookwharf.now() NOT NULL
);
CREATE TABLE hookwharf.idempotency_keys (
    team_id bigint NOT NULL,
    event_id uuid NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    key text NOT NULL,
    fingerprint bytea NOT NULL
);
CREATE TABLE hookwharf.imported_deliveries (
    event_id uuid NOT NULL,
    endpoint_id bigint NOT NULL,
    public_id text NOT NULL,
    event_public_id text NOT NULL
);
CREATE TABLE hookwharf.imported_ids (
    public_id text NOT NULL
);
CREATE TABLE hookwharf.installation (
    only_row boolean DEFAULT true NOT NULL,
    paused boolean DEFAULT false NOT NULL,
    chorus_closed_by text,
    key_check bytea,
    CONSTRAINT installation_only_row_check CHECK (only_row)
);
CREATE TABLE hookwharf.keys (
    id bigint NOT NULL,
    public_id text NOT NULL,
    token_hash bytea NOT NULL,
    name text DEFAULT ''::text NOT NULL,
    role text,
    team_id bigint,
    scopes text[] DEFAULT '{}'::text[] NOT NULL,
    projects bigint[],
    connections jsonb DEFAULT '{}'::jsonb NOT NULL,
    created_by text NOT NULL,
    created_at timestamp with time zone DEFAULT hookwharf.now() NOT NULL,
    last_used_at timestamp with time zone,
    expires_at timestamp with time zone,
    revoked_at timestamp with time zone,
    CONSTRAINT keys_check CHECK (((role IS NULL) <> (team_id IS NULL))),
    CONSTRAINT keys_role_check CHECK ((role = ANY (ARRAY['admin'::text, 'host'::text, 'emitter'::text, 'member'::text])))
);
ALTER TABLE hookwharf.keys ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME hookwharf.keys_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE hookwharf.replicas (
    id bigint NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    senders jsonb DEFAULT '[]'::jsonb NOT NULL
);
CREATE VIEW hookwharf.live_replicas AS
 SELECT replicas.id
   FROM hookwharf.replicas
  WHERE (replicas.expires_at > (statement_timestamp() + '00:00:01'::interval));
CREATE TABLE hookwharf.outbox (
    seq bigint NOT NULL,
    xid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    event_id uuid NOT NULL,
    team_id bigint NOT NULL,
    judged boolean NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='10000', vacuum_truncate='false');
CREATE TABLE hookwharf.password_tries (
    subject bytea NOT NULL,
    tries integer NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE hookwharf.plans (
    id text NOT NULL,
    profile text NOT NULL,
    max_endpoints integer NOT NULL,
    max_project_filters integer,
    max_operation_key_filters integer,
    max_family_filters integer,
    max_replay_seconds bigint,
    max_replay_events integer,
    retention_seconds bigint NOT NULL,
    endpoint_defaults jsonb DEFAULT '{}'::jsonb NOT NULL,
    created_at timestamp with time zone DEFAULT hookwharf.now() NOT NULL,
    updated_at timestamp with time zone DEFAULT hookwharf.now() NOT NULL,
    CONSTRAINT plans_profile_check CHECK ((profile = ANY (ARRAY['standard'::text, 'chorus'::text, 'chab'::text])))
);
CREATE TABLE hookwharf.receipts (
    actor text NOT NULL,
    command text NOT NULL,
    key text NOT NULL,
    fingerprint bytea NOT NULL,
    sealed bytea,
    endpoint_id bigint,
    secret_version integer,
    expires_at timestamp with time zone
);
CREATE TABLE hookwharf.relayed_batches (
    id bigint NOT NULL,
    source uuid NOT NULL,
    created_at timestamp with time zone DEFAULT hookwharf.now() NOT NULL,
    seqs bigint[] NOT NULL,
    row_ids uuid[] NOT NULL
);
ALTER TABLE hookwharf.relayed_batches ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME hookwharf.relayed_batches_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE SEQUENCE hookwharf.replay_series
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER TABLE hookwharf.replicas ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME hookwharf.replicas_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE hookwharf.revisions (
    endpoint_id bigint NOT NULL,
    revision integer NOT NULL,
    team_id bigint NOT NULL,
    from_version bigint NOT NULL,
    until_version bigint DEFAULT '9223372036854775807'::bigint NOT NULL,
    enabled boolean NOT NULL,
    url text NOT NULL,
    secret_version integer NOT NULL,
    event_types text[],
    filters jsonb DEFAULT '{}'::jsonb NOT NULL,
    settings jsonb DEFAULT '{}'::jsonb NOT NULL,
    principal_type text DEFAULT 'team'::text NOT NULL,
    principal_id text DEFAULT ''::text NOT NULL,
    principal_ref bigint DEFAULT 0 NOT NULL,
    created_at timestamp with time zone DEFAULT hookwharf.now() NOT NULL,
    CONSTRAINT revisions_principal_type_check CHECK ((principal_type = ANY (ARRAY['team'::text, 'token'::text, 'user'::text])))
);
CREATE TABLE hookwharf.rollups (
    endpoint_id bigint NOT NULL,
    bucket_seconds integer NOT NULL,
    bucket timestamp with time zone NOT NULL,
    delivered bigint NOT NULL,
    failed bigint NOT NULL,
    dead_lettered bigint NOT NULL,
    blocked bigint NOT NULL,
    duration_ms_sum bigint NOT NULL,
    duration_ms_max integer NOT NULL
)
WITH (fillfactor='70');
CREATE TABLE hookwharf.schema_migrations (
    version bigint NOT NULL,
    dirty boolean NOT NULL
);
CREATE TABLE hookwharf.secrets (
    endpoint_id bigint NOT NULL,
    version integer NOT NULL,
    sealed bytea NOT NULL,
    expires_at timestamp with time zone,
    created_at timestamp with time zone DEFAULT hookwharf.now() NOT NULL
);
CREATE TABLE hookwharf.sessions (
    id bigint NOT NULL,
    token_hash bytea NOT NULL,
    is_link boolean NOT NULL,
    key_id bigint,
    team_id bigint,
    user_id bigint,
    actor text NOT NULL,
    role text NOT NULL,
    signed_in_at timestamp with time zone DEFAULT hookwharf.now() NOT NULL,
    confirmed_at timestamp with time zone,
    expires_at timestamp with time zone NOT NULL,
    CONSTRAINT sessions_role_check CHECK ((role = ANY (ARRAY['admin'::text, 'member'::text])))
);
ALTER TABLE hookwharf.sessions ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME hookwharf.sessions_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE hookwharf.shards (
    shard integer NOT NULL,
    holder bigint
);
CREATE TABLE hookwharf.tallies (
    materialized bigint DEFAULT 0 NOT NULL,
    delivered bigint DEFAULT 0 NOT NULL,
    dead_lettered bigint DEFAULT 0 NOT NULL,
    attempts bigint DEFAULT 0 NOT NULL,
    replays bigint DEFAULT 0 NOT NULL
);
CREATE TABLE hookwharf.teams (
    id bigint NOT NULL,
    public_id text NOT NULL,
    name text DEFAULT ''::text NOT NULL,
    plan_id text,
    paused boolean DEFAULT false NOT NULL,
    registry_version bigint DEFAULT 0 NOT NULL,
    created_at timestamp with time zone DEFAULT hookwharf.now() NOT NULL,
    updated_at timestamp with time zone DEFAULT hookwharf.now() NOT NULL,
    deleted_at timestamp with time zone,
    CONSTRAINT teams_check CHECK (((plan_id IS NOT NULL) OR (deleted_at IS NOT NULL)))
);
ALTER TABLE hookwharf.teams ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME hookwharf.teams_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE hookwharf.unmatched_events (
    team_id bigint NOT NULL,
    event_id uuid NOT NULL
);
CREATE TABLE hookwharf.users (
    id bigint NOT NULL,
    team_id bigint NOT NULL,
    public_id text NOT NULL,
    email text NOT NULL,
    role text NOT NULL,
    password_hash text,
    created_at timestamp with time zone DEFAULT hookwharf.now() NOT NULL,
    updated_at timestamp with time zone DEFAULT hookwharf.now() NOT NULL,
    CONSTRAINT users_role_check CHECK ((role = ANY (ARRAY['admin'::text, 'member'::text])))
);
ALTER TABLE hookwharf.users ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME hookwharf.users_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE hookwharf.wakeups (
    team_id bigint NOT NULL,
    endpoint_id bigint NOT NULL,
    purge boolean DEFAULT false NOT NULL,
    event_id uuid,
    series bigint,
    generation integer
);
INSERT INTO hookwharf.attempts VALUES
	('03078c9c-4da1-49bf-8c44-43bb1ca26d10', 1, 0, 3, '2027-01-08 12:10:29.281097+00', '2027-01-08 12:10:29.35535+00', '2027-01-08 12:10:29.365575+00', 1, 1, 2, 2, 200, 1, false, 'delivered', NULL, NULL, NULL, 'thanks', NULL),
	('03078c9c-4e3b-0286-aef7-41f3dbfc7167', 9, 0, 1, '2027-01-08 12:10:29.32045+00', '2027-01-08 12:10:29.361221+00', '2027-01-08 12:10:29.38976+00', 1, 1, 1, 1, 200, 1, false, 'delivered', NULL, NULL, NULL, NULL, NULL),
	('03078c9c-4e02-4f9e-a52e-a031ed706a5d', 7, 0, 4, '2027-01-08 12:10:29.305935+00', '2027-01-08 12:10:29.361221+00', '2027-01-08 12:10:29.38976+00', 1, 1, 2, 2, 200, 1, false, 'delivered', NULL, NULL, NULL, 'thanks', NULL),
	('03078c9c-4e02-4f9e-a52e-a031ed706a5d', 8, 0, 4, '2027-01-08 12:10:29.305935+00', '2027-01-08 12:10:29.361221+00', '2027-01-08 12:10:29.38976+00', 1, 1, 1, 1, 200, 1, false, 'delivered', NULL, NULL, NULL, 'thanks', NULL),
	('03078c9c-4f91-cac9-94fd-7654f38f8a31', 1, 0, 3, '2027-01-08 12:10:29.408202+00', '2027-01-08 12:10:29.419675+00', '2027-01-08 12:10:29.422977+00', 1, 1, 2, 2, 200, 2, false, 'delivered', NULL, NULL, NULL, 'thanks', NULL),
	('03078c9c-5045-0a2c-9a1d-a40aeb3ce0e8', 9, 0, 1, '2027-01-08 12:10:29.45409+00', '2027-01-08 12:10:29.469124+00', '2027-01-08 12:10:29.470936+00', 1, 1, 1, 1, 400, 0, false, 'dead_lettered', NULL, NULL, 'http_error', NULL, '\x7368613235363d623630336335316630343838303133303962383235646463333432656637326163343663623434643631306138313931323532646165326666333464383439300a616c6572740a0a0a2c226576656e745f6964223a22776562686f6f6b5f6f7574626f785f6576656e743a3033303738633963353034353061326339613164613430616562336365306538222c2264656c69766572795f6964223a22776562686f6f6b5f64656c69766572793a303330373863396335303435306132633961316461343061656233636530653831323030222c22776562686f6f6b5f6964223a22776562686f6f6b3a7433696834377932616e7a346237783535347a6f636d68726737222c2274696d657374616d70223a22323032372d30312d30385431323a31303a32392e3435345a227d'),
	('03078c9c-509d-ac4a-b23a-18f92720e726', 1, 0, 3, '2027-01-08 12:10:29.47678+00', '2027-01-08 12:10:29.49253+00', '2027-01-08 12:10:29.495547+00', 1, 1, 2, 2, 503, 0, false, 'failed', '2027-01-08 12:12:29.495547+00', NULL, 'http_error', NULL, NULL),
	('03078c9c-50b0-92b6-b954-c11d20cced01', 7, 0, 4, '2027-01-08 12:10:29.481618+00', '2027-01-08 12:10:29.501939+00', '2027-01-08 12:10:29.511553+00', 1, 1, 2, 2, 503, 0, false, 'failed', '2027-01-08 12:10:58.341553+00', NULL, 'http_error', NULL, NULL),
	('03078c9c-50b0-92b6-b954-c11d20cced01', 8, 0, 4, '2027-01-08 12:10:29.481618+00', '2027-01-08 12:10:29.501939+00', '2027-01-08 12:10:29.511553+00', 1, 1, 1, 1, 503, 0, false, 'failed', '2027-01-08 12:11:00.861553+00', NULL, 'http_error', NULL, NULL),
	('03078c9c-50e1-8e1a-9255-64a6b2689cd0', 9, 0, 1, '2027-01-08 12:10:29.494158+00', '2027-01-08 12:10:29.51059+00', '2027-01-08 12:10:29.527768+00', 1, 1, 1, 1, 503, 0, false, 'failed', '2027-01-08 12:12:29.527768+00', NULL, 'http_error', NULL, NULL),
	('03078c9c-5176-65f7-b3a6-ebbd71106921', 2, 0, 3, '2027-01-08 12:10:29.532261+00', '2027-01-08 12:10:29.558531+00', '2027-01-08 12:10:29.57678+00', 1, 1, 1, 1, 503, 0, false, 'failed', '2027-01-08 12:12:29.57678+00', NULL, 'http_error', NULL, NULL);
INSERT INTO hookwharf.audit OVERRIDING SYSTEM VALUE VALUES
	(1, 'system', NULL, 'key.created', 'key_aein3l6d7w44kg2vkambto2qqp', '{}', '2027-01-08 12:10:28.538256+00'),
	(2, 'key_aein3l6d7w44kg2vkambto2qqp', NULL, 'plan.created', 'custom', '{max_endpoints}', '2027-01-08 12:10:28.807847+00'),
	(3, 'key_aein3l6d7w44kg2vkambto2qqp', NULL, 'event_type.created', 'invoice.paid', '{description,example}', '2027-01-08 12:10:28.816152+00'),
	(4, 'key_aein3l6d7w44kg2vkambto2qqp', 3, 'team.created', 'acme', '{plan}', '2027-01-08 12:10:28.828146+00'),
	(5, 'key_aein3l6d7w44kg2vkambto2qqp', 4, 'team.created', 'shop', '{plan}', '2027-01-08 12:10:28.838664+00'),
	(6, 'key_aein3l6d7w44kg2vkambto2qqp', NULL, 'key.created', 'key_lnoc25vr345qnkskofdhv2f7ys', '{}', '2027-01-08 12:10:28.84873+00'),
	(7, 'key_aein3l6d7w44kg2vkambto2qqp', NULL, 'key.created', 'key_hstzanhgpkxww2lq4qcxdsudaj', '{}', '2027-01-08 12:10:28.85268+00'),
	(8, 'key_aein3l6d7w44kg2vkambto2qqp', NULL, 'key.revoked', 'key_hstzanhgpkxww2lq4qcxdsudaj', '{}', '2027-01-08 12:10:28.861297+00'),
	(9, 'key_aein3l6d7w44kg2vkambto2qqp', 4, 'connection.created', 'store', '{}', '2027-01-08 12:10:28.868312+00'),
	(10, 'key_aein3l6d7w44kg2vkambto2qqp', 4, 'key.created', 'key_pfihrm7sqhyzwmt5seifajvmrk', '{}', '2027-01-08 12:10:28.879048+00'),
	(11, 'key_aein3l6d7w44kg2vkambto2qqp', 3, 'key.created', 'key_krsi5yqchn3wkjpiqcueqyohng', '{}', '2027-01-08 12:10:28.884871+00'),
	(12, 'key_aein3l6d7w44kg2vkambto2qqp', 3, 'user.created', 'anna', '{email,role,password}', '2027-01-08 12:10:28.995522+00'),
	(13, 'key_krsi5yqchn3wkjpiqcueqyohng', 3, 'endpoint.created', 'whe_akf4dy7p3g5slqdjku4bb5jsi2', '{url,event_types,filters,description,metadata,external_id,max_concurrency,rate_limit,headers,retry_schedule,timeout_seconds,header_prefixes}', '2027-01-08 12:10:29.135209+00'),
	(14, 'key_krsi5yqchn3wkjpiqcueqyohng', 3, 'endpoint.secret_rotated', 'whe_akf4dy7p3g5slqdjku4bb5jsi2', '{secret}', '2027-01-08 12:10:29.148423+00'),
	(15, 'key_krsi5yqchn3wkjpiqcueqyohng', 3, 'endpoint.created', 'whe_t6nps5kj7ulrj33p3r34ombkpx', '{url,event_types,ordered}', '2027-01-08 12:10:29.164467+00'),
	(16, 'key_krsi5yqchn3wkjpiqcueqyohng', 3, 'endpoint.created', 'whe_4mvmgnay6avemf7h5drxxxd4yr', '{url,event_types,body}', '2027-01-08 12:10:29.170112+00'),
	(17, 'key_krsi5yqchn3wkjpiqcueqyohng', 3, 'endpoint.created', 'whe_bckj3lxwsqsplmqt3o4gwmfkbd', '{url,event_types,paused}', '2027-01-08 12:10:29.177901+00'),
	(18, 'key_krsi5yqchn3wkjpiqcueqyohng', 3, 'endpoint.created', 'whe_dnsypzlqvvam5fq43yiaw6wkqi', '{url,enabled,signature}', '2027-01-08 12:10:29.189019+00'),
	(19, 'key_krsi5yqchn3wkjpiqcueqyohng', 3, 'endpoint.created', 'whe_eg52j2tl6x7fffcfa7lmdqi6kq', '{url}', '2027-01-08 12:10:29.193306+00'),
	(20, 'key_krsi5yqchn3wkjpiqcueqyohng', 3, 'endpoint.deleted', 'whe_eg52j2tl6x7fffcfa7lmdqi6kq', '{}', '2027-01-08 12:10:29.205712+00'),
	(21, 'key_pfihrm7sqhyzwmt5seifajvmrk', 4, 'endpoint.created', 'whe_v6ux2bjgrpu3ovgjj4atavbhdn', '{url,event_types}', '2027-01-08 12:10:29.218607+00'),
	(22, 'key_pfihrm7sqhyzwmt5seifajvmrk', 4, 'endpoint.secret_rotated', 'whe_v6ux2bjgrpu3ovgjj4atavbhdn', '{secret}', '2027-01-08 12:10:29.228691+00'),
	(23, 'key_aein3l6d7w44kg2vkambto2qqp', 4, 'callback.created', 'cb_auzqw4e7wvmbdlyobxeeyjo2zz', '{}', '2027-01-08 12:10:29.244963+00'),
	(24, 'key_aein3l6d7w44kg2vkambto2qqp', NULL, 'webhook.created', 'webhook:t3ih47y2anz4b7x554zocmhrg7', '{}', '2027-01-08 12:10:29.25669+00'),
	(25, 'key_aein3l6d7w44kg2vkambto2qqp', 3, 'event.erased', 'evt_03078c9c4fb87ac7ac0c7a361243e0a7', '{}', '2027-01-08 12:10:29.439884+00'),
	(26, 'key_aein3l6d7w44kg2vkambto2qqp', NULL, 'webhook.secret_rotated', 'webhook:t3ih47y2anz4b7x554zocmhrg7', '{}', '2027-01-08 12:10:29.599417+00'),
	(27, 'key_krsi5yqchn3wkjpiqcueqyohng', 3, 'delivery.replayed', 'del_03078c9c4f91cac994fd7654f38f8a31020002', '{}', '2027-01-08 12:10:29.686374+00');
INSERT INTO hookwharf.connections VALUES
	(4, 'store', 'active', '2027-01-08 12:10:28.866318+00', '2027-01-08 12:10:28.866318+00');
INSERT INTO hookwharf.endpoints OVERRIDING SYSTEM VALUE VALUES
	(1, 'whe_akf4dy7p3g5slqdjku4bb5jsi2', 3, 'standard', 2, 0, NULL, 'Zürich 日本', '{"tier":2}', 'crm-1', NULL, NULL, '\x393995a0a2edf36b44ab44d8ce6dfcd29fa2135eb2cfb56e82d330cacf371a80606d37af6bbdd636276d86bd56d8b9fa93', '2027-01-08 12:10:29.133254+00', '2027-01-08 12:10:29.147859+00', NULL),
	(2, 'whe_t6nps5kj7ulrj33p3r34ombkpx', 3, 'standard', 1, 0, NULL, '', '{}', NULL, NULL, NULL, NULL, '2027-01-08 12:10:29.155524+00', '2027-01-08 12:10:29.155524+00', NULL),
	(3, 'whe_4mvmgnay6avemf7h5drxxxd4yr', 3, 'standard', 1, 0, NULL, '', '{}', NULL, NULL, NULL, NULL, '2027-01-08 12:10:29.169209+00', '2027-01-08 12:10:29.169209+00', NULL),
	(4, 'whe_bckj3lxwsqsplmqt3o4gwmfkbd', 3, 'standard', 1, 0, NULL, '', '{}', NULL, NULL, NULL, NULL, '2027-01-08 12:10:29.17703+00', '2027-01-08 12:10:29.17703+00', NULL),
	(5, 'whe_dnsypzlqvvam5fq43yiaw6wkqi', 3, 'standard', 1, 0, NULL, '', '{}', NULL, NULL, NULL, NULL, '2027-01-08 12:10:29.188055+00', '2027-01-08 12:10:29.188055+00', NULL),
	(6, 'whe_eg52j2tl6x7fffcfa7lmdqi6kq', 3, 'standard', 2, 2, NULL, '', '{}', NULL, NULL, NULL, NULL, '2027-01-08 12:10:29.192612+00', '2027-01-08 12:10:29.204707+00', '2027-01-08 12:10:29.205245+00'),
	(7, 'whe_v6ux2bjgrpu3ovgjj4atavbhdn', 4, 'chab', 2, 0, NULL, '', '{}', NULL, NULL, NULL, NULL, '2027-01-08 12:10:29.21769+00', '2027-01-08 12:10:29.22822+00', NULL),
	(8, 'cb_auzqw4e7wvmbdlyobxeeyjo2zz', 4, 'chab', 1, 0, 'op_1', '', '{}', NULL, NULL, NULL, NULL, '2027-01-08 12:10:29.244025+00', '2027-01-08 12:10:29.244025+00', NULL),
	(9, 'webhook:t3ih47y2anz4b7x554zocmhrg7', 1, 'chorus', 2, 0, NULL, '', '{}', NULL, NULL, NULL, NULL, '2027-01-08 12:10:29.255836+00', '2027-01-08 12:10:29.595295+00', NULL);
INSERT INTO hookwharf.event_types VALUES
	('invoice.paid', 'An invoice was paid.', '\x7b22746f74616c223a317d', false, '2027-01-08 12:10:28.810526+00', '2027-01-08 12:10:28.815761+00');
INSERT INTO hookwharf.events VALUES
	('03078c9c-4da1-49bf-8c44-43bb1ca26d10', 3, 1, 8, '2027-01-08 12:10:29.281097+00', '2027-02-07 12:10:29.281097+00', '2027-02-07 12:10:29.281097+00', NULL, 1, 35, false, false, 'invoice.paid', NULL, NULL, NULL, NULL, NULL, '\x7b226c6162656c223a202264656c697665726564222c22746f74616c223a312e31307d'),
	('03078c9c-4e02-4f9e-a52e-a031ed706a5d', 4, 2, 2, '2027-01-08 12:10:29.305935+00', '2027-02-07 12:10:29.305935+00', '2027-02-07 12:10:29.305935+00', 8, 1, 102, false, false, 'operation.succeeded', NULL, NULL, NULL, NULL, '{"project_id": 7, "operation_id": "op_1", "owner_key_id": "key_pfihrm7sqhyzwmt5seifajvmrk"}', '\x7b226f7065726174696f6e223a7b226964223a226f705f31222c226f7065726174696f6e5f6b6579223a226578616d706c65732e64656c697665726564222c2266616d696c79223a226578616d706c6573227d2c22736574746c656d656e74223a6e756c6c7d'),
	('03078c9c-4e3b-0286-aef7-41f3dbfc7167', 1, 3, 1, '2027-01-08 12:10:29.32045+00', '2027-02-07 12:10:29.32045+00', '2027-02-07 12:10:29.32045+00', NULL, 1, 47, false, false, 'signal', NULL, NULL, NULL, NULL, NULL, '\x7b226964223a227369676e616c3a64656c697665726564222c227369676e616c5f74797065223a22616c657274227d'),
	('03078c9c-4f91-cac9-94fd-7654f38f8a31', 3, 4, 8, '2027-01-08 12:10:29.408202+00', '2027-02-07 12:10:29.408202+00', '2027-02-07 12:10:29.408202+00', NULL, 1, 37, false, false, 'invoice.paid', NULL, 'invoice-17', NULL, '{order:17}', '{"request_id": "req-1"}', '\x7b22746f74616c223a20312e31302c226e616d65223a224a6f73c3a9205c7530306539227d'),
	('03078c9c-4fb8-7ac7-ac0c-7a361243e0a7', 3, 5, 8, '2027-01-08 12:10:29.418106+00', '2027-02-07 12:10:29.418106+00', '2027-02-07 12:10:29.418106+00', NULL, 1, 17, false, true, 'unmatched.event', NULL, NULL, NULL, NULL, NULL, '\x'),
	('03078c9c-5045-0a2c-9a1d-a40aeb3ce0e8', 1, 6, 1, '2027-01-08 12:10:29.45409+00', '2027-02-07 12:10:29.45409+00', '2027-02-07 12:10:29.45409+00', NULL, 1, 42, false, false, 'signal', NULL, NULL, NULL, NULL, NULL, '\x7b226964223a227369676e616c3a64656164222c227369676e616c5f74797065223a22616c657274227d'),
	('03078c9c-509b-5e41-b81f-38f329fbe73b', 2, 7, 0, '2027-01-08 12:10:29.47619+00', '2027-02-07 12:10:29.47619+00', '2027-02-07 12:10:29.47619+00', NULL, NULL, 256, false, false, 'delivery.dead_lettered', NULL, NULL, NULL, NULL, NULL, '\x7b22656e64706f696e745f6964223a22776562686f6f6b3a7433696834377932616e7a346237783535347a6f636d68726737222c2270726f66696c65223a2263686f727573222c226576656e745f6964223a22776562686f6f6b5f6f7574626f785f6576656e743a3033303738633963353034353061326339613164613430616562336365306538222c2264656c69766572795f6964223a22776562686f6f6b5f64656c69766572793a303330373863396335303435306132633961316461343061656233636530653831323030222c22726573706f6e73655f737461747573223a3430302c226572726f725f636f6465223a22687474705f6572726f72227d'),
	('03078c9c-509d-ac4a-b23a-18f92720e726', 3, 8, 8, '2027-01-08 12:10:29.47678+00', '2027-02-07 12:10:29.47678+00', '2027-02-07 12:10:29.47678+00', NULL, 1, 33, false, false, 'invoice.paid', NULL, NULL, NULL, NULL, NULL, '\x7b226c6162656c223a202272657472696564222c22746f74616c223a312e31307d'),
	('03078c9c-50b0-92b6-b954-c11d20cced01', 4, 9, 2, '2027-01-08 12:10:29.481618+00', '2027-02-07 12:10:29.481618+00', '2027-02-07 12:10:29.481618+00', 8, 1, 100, false, false, 'operation.succeeded', NULL, NULL, NULL, NULL, '{"project_id": 7, "operation_id": "op_1", "owner_key_id": "key_pfihrm7sqhyzwmt5seifajvmrk"}', '\x7b226f7065726174696f6e223a7b226964223a226f705f31222c226f7065726174696f6e5f6b6579223a226578616d706c65732e72657472696564222c2266616d696c79223a226578616d706c6573227d2c22736574746c656d656e74223a6e756c6c7d'),
	('03078c9c-50e1-8e1a-9255-64a6b2689cd0', 1, 10, 1, '2027-01-08 12:10:29.494158+00', '2027-02-07 12:10:29.494158+00', '2027-02-07 12:10:29.494158+00', NULL, 1, 45, false, false, 'signal', NULL, NULL, NULL, NULL, NULL, '\x7b226964223a227369676e616c3a72657472696564222c227369676e616c5f74797065223a22616c657274227d'),
	('03078c9c-5176-65f7-b3a6-ebbd71106921', 3, 11, 8, '2027-01-08 12:10:29.532261+00', '2027-02-07 12:10:29.532261+00', '2027-02-07 12:10:29.532261+00', NULL, 1, 1, false, false, 'step.done', NULL, NULL, NULL, NULL, '{"ordering_key": "job-1"}', '\x30'),
	('03078c9c-518d-17b3-91b2-44fd3bf1a9d4', 3, 12, 8, '2027-01-08 12:10:29.538071+00', '2027-02-07 12:10:29.538071+00', '2027-02-07 12:10:29.538071+00', NULL, 1, 1, false, false, 'step.done', NULL, NULL, NULL, NULL, '{"ordering_key": "job-1"}', '\x31'),
	('03078c9c-519a-4a69-95a3-ae6b886b2edc', 3, 13, 8, '2027-01-08 12:10:29.54145+00', '2027-02-07 12:10:29.54145+00', '2027-02-07 12:10:29.54145+00', NULL, 1, 1, false, false, 'step.done', NULL, NULL, NULL, NULL, '{"ordering_key": "job-1"}', '\x32'),
	('03078c9c-51a7-e925-8bea-b71ed92c259c', 3, 14, 8, '2027-01-08 12:10:29.544937+00', '2027-02-07 12:10:29.544937+00', '2027-02-07 12:10:29.544937+00', NULL, 1, 1, false, false, 'step.done', NULL, NULL, NULL, NULL, '{"ordering_key": "job-1"}', '\x33'),
	('03078c9c-5294-f70f-b690-d9f108c15aff', 3, 15, 8, '2027-01-08 12:10:29.605623+00', '2027-02-07 12:10:29.605623+00', '2027-02-07 12:10:29.605623+00', NULL, 1, 32, false, false, 'invoice.paid', NULL, NULL, NULL, NULL, NULL, '\x7b226c6162656c223a20226c6561736564222c22746f74616c223a312e31307d'),
	('03078c9c-52ab-f3d5-87d2-59280331eda9', 4, 16, 2, '2027-01-08 12:10:29.611507+00', '2027-02-07 12:10:29.611507+00', '2027-02-07 12:10:29.611507+00', 8, 1, 99, false, false, 'operation.succeeded', NULL, NULL, NULL, NULL, '{"project_id": 7, "operation_id": "op_1", "owner_key_id": "key_pfihrm7sqhyzwmt5seifajvmrk"}', '\x7b226f7065726174696f6e223a7b226964223a226f705f31222c226f7065726174696f6e5f6b6579223a226578616d706c65732e6c6561736564222c2266616d696c79223a226578616d706c6573227d2c22736574746c656d656e74223a6e756c6c7d'),
	('03078c9c-52b2-c7de-85a4-104221207079', 1, 17, 2, '2027-01-08 12:10:29.613255+00', '2027-02-07 12:10:29.613255+00', '2027-02-07 12:10:29.613255+00', NULL, 1, 44, false, false, 'signal', NULL, NULL, NULL, NULL, NULL, '\x7b226964223a227369676e616c3a6c6561736564222c227369676e616c5f74797065223a22616c657274227d'),
	('03078c9c-58d3-b306-b906-705164152e94', 3, 18, 8, '2027-01-08 12:10:30.014899+00', '2027-02-07 12:10:30.014899+00', '2027-02-07 12:10:30.014899+00', NULL, NULL, 32, false, false, 'invoice.paid', NULL, NULL, NULL, NULL, NULL, '\x7b226c6162656c223a20226f7574626f78222c22746f74616c223a312e31307d'),
	('03078c9c-5946-c588-9e34-33ad344c9f37', 4, 19, 2, '2027-01-08 12:10:30.044357+00', '2027-02-07 12:10:30.044357+00', '2027-02-07 12:10:30.044357+00', 8, NULL, 99, false, false, 'operation.succeeded', NULL, NULL, NULL, NULL, '{"project_id": 7, "operation_id": "op_1", "owner_key_id": "key_pfihrm7sqhyzwmt5seifajvmrk"}', '\x7b226f7065726174696f6e223a7b226964223a226f705f31222c226f7065726174696f6e5f6b6579223a226578616d706c65732e6f7574626f78222c2266616d696c79223a226578616d706c6573227d2c22736574746c656d656e74223a6e756c6c7d'),
	('03078c9c-59ae-e1e7-b3b1-f852bf2dc621', 1, 20, 2, '2027-01-08 12:10:30.071009+00', '2027-02-07 12:10:30.071009+00', '2027-02-07 12:10:30.071009+00', NULL, NULL, 44, false, false, 'signal', NULL, NULL, NULL, NULL, NULL, '\x7b226964223a227369676e616c3a6f7574626f78222c227369676e616c5f74797065223a22616c657274227d'),
	('03078c9c-59ff-f864-8f70-ab4bc4477541', 0, 21, 0, '2027-01-08 12:10:30.091768+00', '2027-02-07 12:10:30.091768+00', '2027-02-07 12:10:30.091768+00', NULL, NULL, 1, false, false, 'invoice.paid', 'unknown_team', NULL, NULL, NULL, '{"team_id": "nobody"}', '\x31'),
	('03078c9c-5d80-bf86-afad-5e7554825d23', 3, 22, 8, '2027-01-08 12:10:30.321343+00', '2027-02-07 12:10:30.321343+00', '2027-02-07 12:10:30.321343+00', NULL, NULL, 1, false, false, 'relayed.row', NULL, NULL, NULL, NULL, NULL, '\x31'),
	('03078c9c-5d80-c086-afad-5e7554825d23', 3, 23, 8, '2027-01-08 12:10:30.321344+00', '2027-02-07 12:10:30.321343+00', '2027-02-07 12:10:30.321343+00', NULL, NULL, 1, false, false, 'relayed.row', NULL, NULL, NULL, NULL, NULL, '\x32');
INSERT INTO hookwharf.idempotency_keys VALUES
	(3, '03078c9c-4f91-cac9-94fd-7654f38f8a31', '2027-01-15 12:10:29.408202+00', 'invoice-17', '\x3386fb09bd03a510a3af376c80dc7f08a57a31f80a0554fdee1d0cfe02dcf376');
INSERT INTO hookwharf.installation VALUES
	(true, false, NULL, '\x393995a0b8aae0d6129ab8c28ae2db705bdbdadb7f69f8e532ab9d8ca2c54dfaee4cb79517b891c893');
INSERT INTO hookwharf.keys OVERRIDING SYSTEM VALUE VALUES
	(1, 'key_aein3l6d7w44kg2vkambto2qqp', '\x7bdf561f673bce41b1014669eae1e142f36642948e72ab37ffc882917946b45d', 'Configured admin key', 'admin', NULL, '{}', NULL, '{}', 'system', '2027-01-08 12:10:28.538256+00', '2027-01-08 12:10:28.789028+00', NULL, NULL),
	(2, 'key_lnoc25vr345qnkskofdhv2f7ys', '\x0ccf7aa6c33e8e6af7b5d0dd5aa8a557e91c825a016391e12f5adabaf09c0fbd', '', 'emitter', NULL, '{}', NULL, '{}', 'key_aein3l6d7w44kg2vkambto2qqp', '2027-01-08 12:10:28.847929+00', NULL, NULL, NULL),
	(3, 'key_hstzanhgpkxww2lq4qcxdsudaj', '\xfbd15e261c4edb53fa7b25fdb46a7853f88d616fe93b6d032a74c40ed957bd82', '', 'host', NULL, '{}', NULL, '{}', 'key_aein3l6d7w44kg2vkambto2qqp', '2027-01-08 12:10:28.851068+00', NULL, NULL, '2027-01-08 12:10:28.85899+00'),
	(5, 'key_krsi5yqchn3wkjpiqcueqyohng', '\x3693a516a1b4a1abe2e4f9bad8f0697e7e28781c7d8c9f2aa7c432f78f5b3120', '', NULL, 3, '{api:webhooks:read,api:webhooks:write,api:operations:read,api:credits:read}', NULL, '{}', 'key_aein3l6d7w44kg2vkambto2qqp', '2027-01-08 12:10:28.884171+00', '2027-01-08 12:10:29.13166+00', NULL, NULL),
	(4, 'key_pfihrm7sqhyzwmt5seifajvmrk', '\x8826d6a799f5e9983e1a01c5bb2d7e7a5dcb996e9ba262c0e31f8b3f818786c8', '', NULL, 4, '{api:webhooks:read,api:webhooks:write,api:operations:read,api:credits:read}', '{7}', '{"store": ["orders.read"]}', 'key_aein3l6d7w44kg2vkambto2qqp', '2027-01-08 12:10:28.875315+00', '2027-01-08 12:10:29.213802+00', NULL, NULL);
INSERT INTO hookwharf.outbox VALUES
	(18, '12928', '03078c9c-58d3-b306-b906-705164152e94', 3, false),
	(19, '12929', '03078c9c-5946-c588-9e34-33ad344c9f37', 4, false),
	(20, '12930', '03078c9c-59ae-e1e7-b3b1-f852bf2dc621', 1, false),
	(21, '12931', '03078c9c-59ff-f864-8f70-ab4bc4477541', 0, true),
	(22, '12934', '03078c9c-5d80-bf86-afad-5e7554825d23', 3, false),
	(23, '12934', '03078c9c-5d80-c086-afad-5e7554825d23', 3, false);
INSERT INTO hookwharf.password_tries VALUES
	('\x218294c59214c0c94a2f470adcc60733875b95ce240c276b94c1aada9d9d7b8c', 0, '2027-01-08 12:25:29.001443+00');
INSERT INTO hookwharf.plans VALUES
	('open', 'standard', 100, 100, 100, 10, NULL, NULL, 2592000, '{}', '2027-01-08 12:10:28.219292+00', '2027-01-08 12:10:28.219292+00'),
	('chab-free', 'chab', 0, 0, 0, 0, 0, 0, 2592000, '{}', '2027-01-08 12:10:28.219292+00', '2027-01-08 12:10:28.219292+00'),
	('chab-pro', 'chab', 3, 10, 25, 10, 604800, 500, 2592000, '{}', '2027-01-08 12:10:28.219292+00', '2027-01-08 12:10:28.219292+00'),
	('chab-scale', 'chab', 10, 100, 100, 10, 2592000, 5000, 7776000, '{}', '2027-01-08 12:10:28.219292+00', '2027-01-08 12:10:28.219292+00'),
	('_chorus', 'chorus', 1000, NULL, NULL, NULL, NULL, NULL, 2592000, '{}', '2027-01-08 12:10:28.219292+00', '2027-01-08 12:10:28.219292+00'),
	('custom', 'standard', 20, 100, 100, 10, NULL, NULL, 2592000, '{}', '2027-01-08 12:10:28.803802+00', '2027-01-08 12:10:28.807349+00');
INSERT INTO hookwharf.queue VALUES
	('03078c9c-4da1-49bf-8c44-43bb1ca26d10', 4, 0, 3, '2027-01-08 12:10:29.281097+00', '2027-01-08 12:10:29.281097+00', 1, 1, 35, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL),
	('03078c9c-4f91-cac9-94fd-7654f38f8a31', 4, 0, 3, '2027-01-08 12:10:29.408202+00', '2027-01-08 12:10:29.408202+00', 1, 1, 37, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL),
	('03078c9c-509d-ac4a-b23a-18f92720e726', 4, 0, 3, '2027-01-08 12:10:29.47678+00', '2027-01-08 12:10:29.47678+00', 1, 1, 33, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL),
	('03078c9c-509d-ac4a-b23a-18f92720e726', 1, 0, 3, '2027-01-08 12:10:29.495547+00', '2027-01-08 12:12:29.495547+00', 2, 2, 33, 1, 1, 0, 1, false, NULL, NULL, NULL, NULL, NULL),
	('03078c9c-50b0-92b6-b954-c11d20cced01', 7, 0, 4, '2027-01-08 12:10:29.511553+00', '2027-01-08 12:10:58.341553+00', 2, 2, 100, 1, 1, 0, 1, false, NULL, NULL, NULL, NULL, NULL),
	('03078c9c-50b0-92b6-b954-c11d20cced01', 8, 0, 4, '2027-01-08 12:10:29.511553+00', '2027-01-08 12:11:00.861553+00', 1, 1, 100, 1, 1, 0, 1, false, NULL, NULL, NULL, NULL, NULL),
	('03078c9c-518d-17b3-91b2-44fd3bf1a9d4', 2, 0, 3, '2027-01-08 12:10:29.538071+00', 'infinity', 1, 1, 1, 0, 0, 0, 0, false, NULL, NULL, 12, '2/job-1', NULL),
	('03078c9c-519a-4a69-95a3-ae6b886b2edc', 2, 0, 3, '2027-01-08 12:10:29.54145+00', 'infinity', 1, 1, 1, 0, 0, 0, 0, false, NULL, NULL, 13, '2/job-1', NULL),
	('03078c9c-51a7-e925-8bea-b71ed92c259c', 2, 0, 3, '2027-01-08 12:10:29.544937+00', 'infinity', 1, 1, 1, 0, 0, 0, 0, false, NULL, NULL, 14, '2/job-1', NULL),
	('03078c9c-52ab-f3d5-87d2-59280331eda9', 7, 0, 4, '2027-01-08 12:10:29.611507+00', '2027-01-08 12:10:29.611507+00', 2, 2, 99, 1, 0, 0, 1, false, '2027-01-08 12:10:29.624481+00', '2027-01-08 12:10:54.624481+00', NULL, NULL, NULL),
	('03078c9c-52ab-f3d5-87d2-59280331eda9', 8, 0, 4, '2027-01-08 12:10:29.611507+00', '2027-01-08 12:10:29.611507+00', 1, 1, 99, 1, 0, 0, 1, false, '2027-01-08 12:10:29.624481+00', '2027-01-08 12:10:54.624481+00', NULL, NULL, NULL),
	('03078c9c-50e1-8e1a-9255-64a6b2689cd0', 9, 0, 1, '2027-01-08 12:10:29.527768+00', '2027-01-08 12:12:29.527768+00', 1, 1, 45, 1, 1, 0, 1, false, NULL, NULL, NULL, NULL, '\x7368613235363d663764653163333635326235626532383066323832636361343833636237663638343937383039623264653939653836393538326634373134336561613736350a616c6572740a0a0a2c226576656e745f6964223a22776562686f6f6b5f6f7574626f785f6576656e743a3033303738633963353065313865316139323535363461366232363839636430222c2264656c69766572795f6964223a22776562686f6f6b5f64656c69766572793a303330373863396335306531386531613932353536346136623236383963643031323030222c22776562686f6f6b5f6964223a22776562686f6f6b3a7433696834377932616e7a346237783535347a6f636d68726737222c2274696d657374616d70223a22323032372d30312d30385431323a31303a32392e3439345a227d'),
	('03078c9c-5176-65f7-b3a6-ebbd71106921', 2, 0, 3, '2027-01-08 12:10:29.57678+00', '2027-01-08 12:12:29.57678+00', 1, 1, 1, 1, 1, 0, 1, false, NULL, NULL, 11, '2/job-1', NULL),
	('03078c9c-5294-f70f-b690-d9f108c15aff', 4, 0, 3, '2027-01-08 12:10:29.605623+00', '2027-01-08 12:10:29.605623+00', 1, 1, 32, 0, 0, 0, 0, false, NULL, NULL, NULL, NULL, NULL),
	('03078c9c-5294-f70f-b690-d9f108c15aff', 1, 0, 3, '2027-01-08 12:10:29.605623+00', '2027-01-08 12:10:29.605623+00', 2, 2, 32, 1, 0, 0, 1, false, '2027-01-08 12:10:29.61276+00', '2027-01-08 12:11:09.61276+00', NULL, NULL, NULL),
	('03078c9c-52b2-c7de-85a4-104221207079', 9, 0, 1, '2027-01-08 12:10:29.613255+00', '2027-01-08 12:10:29.613255+00', 2, 2, 44, 1, 0, 0, 1, false, '2027-01-08 12:10:29.63499+00', '2027-01-08 12:10:54.63499+00', NULL, NULL, '\x7368613235363d643939343536663839613634393864323335626339636565373830303862653966376562656166663635383835623435666430303366383039636565626564640a616c6572740a0a0a2c226576656e745f6964223a22776562686f6f6b5f6f7574626f785f6576656e743a3033303738633963353262326337646538356134313034323231323037303739222c2264656c69766572795f6964223a22776562686f6f6b5f64656c69766572793a303330373863396335326232633764653835613431303432323132303730373931323030222c22776562686f6f6b5f6964223a22776562686f6f6b3a7433696834377932616e7a346237783535347a6f636d68726737222c2274696d657374616d70223a22323032372d30312d30385431323a31303a32392e3631335a227d'),
	('03078c9c-4f91-cac9-94fd-7654f38f8a31', 1, 1, 3, '2027-01-08 12:10:29.681308+00', '2027-01-08 12:10:29.681308+00', 2, 2, 37, 1, 0, 0, 1, true, '2027-01-08 12:10:29.865337+00', '2027-01-08 12:11:09.865337+00', NULL, NULL, NULL);
INSERT INTO hookwharf.receipts VALUES
	('key_krsi5yqchn3wkjpiqcueqyohng', 'endpoint.create', 'command-0', '\x660eb6cb33edd0887e8a295ce52ca14ea0379f1ae808cf1bb637cbd3036d3246', '\x393995a03f7b744c930af66e6dc3ca50fca8ac42958ec4069b7391b5796df6a26e0f908cc1d9abebadf1a73680b8f989433509772d06b8d03f1b2c1250ec7b5e1efcc0026e61ad2fc619f88674e928c8167f36cfdaf2b3c477479a8e5fae37f114db3e20c4c3af0f6162154a24577afc5f3bb4160fa9cf4a1c3122a12c67812a0db33a2aa8f60351516a78442c7921d9466741999eb4fbc7da41c9ea52ec0a6092dbdf9b38777c9f77eca01c414134aa318dc533de582088b8f8a8c988f425d7b5cb7f428407fb5c2e4d0abd7e9a1468367c7e1ff1ae6424f454c246529bb43a929d0cdafdc0b85fd7ce56ec0d9f2c883664db9fc7d499e71d2196e7f75a6fb9c5c0d1af104055345f45735a0f3f8d420a7348a7de9d54d2405489a2124cab8fc36a7f87493aece1cf979ef357b1245880200e0c4780088008b76b34ee5e574f05d7dd9a7e2c86760ad2ada4a5', 1, 1, '2027-01-09 12:10:29.112875+00'),
	('key_krsi5yqchn3wkjpiqcueqyohng', 'endpoint.rotate_secret', 'command-1', '\x71d9b942849dc7e2187acf069429433a1dd26cc714f8a4d83064b2fc6373c162', '\x393995a051234c0431b8b6b6270492874a95bd8e2c9f75b2b1518d79e16defbe32da454db11864ae9102c0a7abea49cd4f116c650128655450d1a71b87150c42ec05b2693f47bb7f574c3e95bf4490fae0e62c0ae155b97fe0876e3d93eebbbb8d3236727179cc1b59e3cc16d468af7ffc22db7de80fb53b47eee1838f0d5047630cb3e5d43f3f2155b789788e06ef8f7036023b7213d8fd5c6b9fe583ee76107911392ac26c84a03b6878ed5a437251999b89b0bff8451debc03ebd8d599a14022dd9b48c6ec72936bcee59de95bc7155be1460528d1e6c0a2a51f0d5981ad5151b920045b358bc8b7ad25cbcefe07b73b2167ff9f28d872b7c1122c76ad30c7103c0f4d03b4d76d70bf84560f572575913ef2a0260da2e0ed06f697a5d88278f1150cd19f6a873df9adfa775a434c32d21f1344a5c0ad4700c5657dbc41ec1cf0eac14d976a80fe22a982c42', 1, 2, '2027-01-09 12:10:29.141971+00'),
	('key_krsi5yqchn3wkjpiqcueqyohng', 'endpoint.create', 'command-2', '\x666e2ad51990998abbbe243270dff85ff432a44538ded2d0e288ccf8e60d9da3', '\x393995a0024393f409da39229619c4379b6d8d5a6bca429e06bb69f9b4af7d1cc335c162127ff5fe7c7f61bb6f2790248f714becf80b188b2a3f31d8e1be92287a262ee1181032c9fd99aa1c865031e31802d4133a4c5d60f577a1c5fed3e5bbefb5c3b9db5fdf0cfb024f6eb027f11d409ab7f2b1d9c14ae70864144e81496eaca5251ffcdf44405cf3f8f339ef71665159899712a87e42da419e7b7a4aa1a0b9f0e25f34b3be8f6a27da79f6f4e4ad1b7f3477a3570aec040ec73c15d2c49a114a3e582dd8dfa17964613c69d8d718c3f5247359fbe9d706e9a55a61e2baf1537d67313123d867e72fde303f3cc70c5c9081cd02129a14ef3501e77291b44e2cd0ea35d2', 2, 1, '2027-01-09 12:10:29.154153+00'),
	('key_krsi5yqchn3wkjpiqcueqyohng', 'endpoint.create', 'command-3', '\xb3e95a8746d523843b8af14e5ea876697d951f23204f22b52b573d88f3f49c65', '\x393995a0b2e395bfdc5361e02014e6d1efab5cb631761ab295e0aab2f37bbcbb9ae442a6c4794a5bbe2aa4e0bc10f8fac67504ba1b7ea5beffa189072a704988dd532f6b18ddb9d5f172c27bcf6bab6c41fd1508461763f00ad2766bfcf2de438f230fa63c035cd584d2b3631b5af087dd90a0a60f5b85ac2ebec062a8bcf5b8d5355fd6716642fdfd1d1c0f98bb44d2fafa88a4b9ea302a23e63de9eff905436c43ad0380fe91ca894449f9876fe10ff0a33ca114a4b0ac5b89f0413a9b3cb6c123101692ac1094cbe7b484f132efcab09435ff2c8e87926fd04bed5a4142dac70ab168f1ea7bd54de20937153e2cc2c3abf6014b37730372f3a87a8ec638c406', 3, 1, '2027-01-09 12:10:29.168052+00'),
	('key_krsi5yqchn3wkjpiqcueqyohng', 'endpoint.create', 'command-4', '\x3d43da1cdcc4434fc8cf91a671ea691c069751ebe0b77ba3c4274ecd96922111', '\x393995a09b6ca06793358dd670d75c79e55ed96a25e47bf81aa78ac88e7feca64f647f3fe688ce64a40587c92aff834ca23364523d97ed308a2ccba53f766ceb0608d7b986696c19b3903f9fc8ce629559c6be857e35f94f1f83dfe69f74fa0a838a708e609be637ddb5f7812e30d1b4f7b13855dceb77aa05aaf3392b25fc986e42305af48964a6af80390b96f5a0149e622fe23a7d1cfa39d97eff03a615599c00bbc5352bdc298be26ea5f18fd1c87017a7eaf7d431f29bb97f811c308fb10bd6ecfd28bf18ed6ac6bf0064b77f65cd08c3e27000129000ce9c413ec014f98eb95eaf680f2eb708e607f5cea591780b78ec11ff89430eb0b86c9c2ab04ca3764b4d90540999', 4, 1, '2027-01-09 12:10:29.175734+00'),
	('key_pfihrm7sqhyzwmt5seifajvmrk', 'endpoint.create', 'command-5', '\x18292e8bbddd72eef2fd566f4cb64dcefa88e2ac93489d80214f7243a4756b69', '\x393995a0f9770ff80f36df036c369973bbc64a01feb2be34246ab8fb43b8dc47192b9a9d516da8f9da4eccc2b1f9c2171a57007e3733ac17592694c546fabcdd5e21d2ab9ff33f380ee59faee1951fedd5eb918a1c9662d960195628e58e594426a00dd6131ee502101eea9124a3abac877dc6d1ee8a5a5014828558aeb2a5798d8ec37e71a40dc7471ca2bf3611f8025c2f29e43ffa458318ba6b968b50770a1f5ba23525286ce25fc756be0db006b2bbeac2aadfc97df530a53cf1c10b33217843f2724f3e48d6c91e164d2fb63a03b1ffa06aa815f133030751894f24ecafb6e8a3ba9797eb27', 7, 1, '2027-01-09 12:10:29.216694+00'),
	('key_pfihrm7sqhyzwmt5seifajvmrk', 'endpoint.rotate_secret', 'command-6', '\x8509aea7679e4130db5db27dd8901fe5529c37ab486091f2cfb9f57f57900698', '\x393995a021d213e63114cee2006ba22f17265dd7223c22357c2862d474e3552d3a0a2b974e713081eeb241eb9b2e11c76a98a250f2e84aef043f9eeb73e1fcb14223235b685800f717dd0809d3c34b87f0a77e891184ddedd47f5bd540b33443eb96672818662ba1846d473c67be83de48fe5e99ecab94ac73d904f2cd0d4630aaa8ee7318d53cc874852f71ae3edccd81766d35c083b894d534a37064772db598b4b688293b69b567b4679723ae2554fe6e0dfce9187edf0d4821562950034dfa0eb01c2a7ea42ba918e2695fad327aba4c1a5018d11a55c91a5a4af54138e1d9e1fc6cd7096fc0', 7, 2, '2027-01-09 12:10:29.22572+00'),
	('key_aein3l6d7w44kg2vkambto2qqp', 'webhook.created', 'command-7', '\x92363187d846aee6603c05a43ecfa3236456ad5972ae9097e0b0528d1372e3be', '\x393995a074ca18368a4c0fa3063b6c8fc8bca8ac00bc053a1fb5a200856e7434996f05758082f83e4c9bb8abc70116e6fdb15bf537411cfe75fc6b6b22257a6ebbed27dcfd206ea759b82c7bd31fd1fdfb484eff21773c6a56f6c5970d0dfdadbc585382cbb7c03c8e5b0cd87a976dc59a8451813f4cdc9787ffadd86e9396b4537a3659c203cf00925849ded9', 9, 1, NULL),
	('key_aein3l6d7w44kg2vkambto2qqp', 'webhook.secret_rotated', 'command-8', '\x46a24e873c17ce3e30b33cf88ad46ec39f7ec52effbc625e04c8a34bd1e16c53', '\x393995a05b7d2d51a2cbca8aaa3382a7a42e4b9990ce2728f02b96a7a34c6710de234d51ee11504f4238ee9766e9bd7d6b0ec1c5b3da781246c343d0f88159d122145cb65be695fc75dec7004ec1660ab06b197423517d3eedc2addc7f5709d5f8918a954ebdd1bf901cfc5e9dac12436b5d1fde0ce86f03b523c76decf10cd2c8b756be3dc8986122ce50bbe0a9', 9, 2, NULL);
INSERT INTO hookwharf.relayed_batches OVERRIDING SYSTEM VALUE VALUES
	(1, '5408eba4-7356-4290-9c73-d7c6fa91d52f', '2027-01-08 12:10:30.31998+00', '{1,2}', '{e466f20e-71cb-4964-8ab0-a328d79d53c5,a7b2cf75-4ea5-43ef-ab83-6cbbb09201e4}');
INSERT INTO hookwharf.replicas OVERRIDING SYSTEM VALUE VALUES
	(1, '2027-01-08 12:10:34.60013+00', '[{"id": "vm:4189", "slots": 2048, "in_flight": 0}]');
INSERT INTO hookwharf.revisions VALUES
	(1, 1, 3, 1, 2, true, 'http://127.0.0.1:38273/standard/rotated?token=abc', 1, '{invoice.*}', '{"expression": "type == ''invoice.paid''"}', '{"rate_limit": 100, "retry_schedule": [60, 600], "header_prefixes": ["webhook", "svix"], "max_concurrency": 8, "timeout_seconds": 30}', 'team', '', 0, '2027-01-08 12:10:29.134022+00'),
	(1, 2, 3, 2, 9223372036854775807, true, 'http://127.0.0.1:38273/standard/rotated?token=abc', 2, '{invoice.*}', '{"expression": "type == ''invoice.paid''"}', '{"rate_limit": 100, "retry_schedule": [60, 600], "header_prefixes": ["webhook", "svix"], "max_concurrency": 8, "timeout_seconds": 30}', 'team', '', 0, '2027-01-08 12:10:29.148225+00'),
	(2, 1, 3, 3, 9223372036854775807, true, 'http://127.0.0.1:38273/standard/ordered', 1, '{step.*}', '{}', '{"ordered": true}', 'team', '', 0, '2027-01-08 12:10:29.159681+00'),
	(3, 1, 3, 4, 9223372036854775807, true, 'http://127.0.0.1:38273/standard/relayed', 1, '{relayed.*}', '{}', '{"body": "raw"}', 'team', '', 0, '2027-01-08 12:10:29.169494+00'),
	(4, 1, 3, 5, 9223372036854775807, true, 'http://127.0.0.1:38273/standard/paused', 1, '{invoice.*}', '{}', '{"paused": true}', 'team', '', 0, '2027-01-08 12:10:29.177279+00'),
	(5, 1, 3, 6, 9223372036854775807, false, 'http://127.0.0.1:38273/standard/disabled', 1, NULL, '{}', '{"signature": "ed25519"}', 'team', '', 0, '2027-01-08 12:10:29.18832+00'),
	(6, 1, 3, 7, 8, true, 'http://127.0.0.1:38273/standard/deleted', 1, NULL, '{}', '{}', 'team', '', 0, '2027-01-08 12:10:29.192785+00'),
	(6, 2, 3, 8, 9223372036854775807, false, 'http://127.0.0.1:38273/standard/deleted', 1, NULL, '{}', '{}', 'team', '', 0, '2027-01-08 12:10:29.204895+00'),
	(7, 1, 4, 1, 2, true, 'http://127.0.0.1:38273/chab/endpoint', 1, '{operation.succeeded}', '{}', '{}', 'token', 'key_pfihrm7sqhyzwmt5seifajvmrk', 4, '2027-01-08 12:10:29.217938+00'),
	(7, 2, 4, 2, 9223372036854775807, true, 'http://127.0.0.1:38273/chab/endpoint', 2, '{operation.succeeded}', '{}', '{}', 'token', 'key_pfihrm7sqhyzwmt5seifajvmrk', 4, '2027-01-08 12:10:29.228497+00'),
	(8, 1, 4, 0, 0, true, 'http://127.0.0.1:38273/chab/callback', 1, '{operation.succeeded,operation.failed,operation.cancelled,operation.timed_out}', '{}', '{}', 'token', 'key_pfihrm7sqhyzwmt5seifajvmrk', 4, '2027-01-08 12:10:29.244373+00'),
	(9, 1, 1, 1, 2, true, 'http://127.0.0.1:38273/chorus/webhook', 1, NULL, '{}', '{}', 'team', '', 0, '2027-01-08 12:10:29.256085+00'),
	(9, 2, 1, 2, 9223372036854775807, true, 'http://127.0.0.1:38273/chorus/webhook', 2, NULL, '{}', '{}', 'team', '', 0, '2027-01-08 12:10:29.598881+00');
INSERT INTO hookwharf.rollups VALUES
	(0, 60, '2027-01-08 12:10:00+00', 5, 4, 1, 0, 6, 2),
	(0, 3600, '2027-01-08 12:00:00+00', 5, 4, 1, 0, 6, 2),
	(0, 86400, '2027-01-08 00:00:00+00', 5, 4, 1, 0, 6, 2),
	(1, 60, '2027-01-08 12:10:00+00', 2, 1, 0, 0, 3, 2),
	(1, 3600, '2027-01-08 12:00:00+00', 2, 1, 0, 0, 3, 2),
	(1, 86400, '2027-01-08 00:00:00+00', 2, 1, 0, 0, 3, 2),
	(7, 60, '2027-01-08 12:10:00+00', 1, 1, 0, 0, 1, 1),
	(7, 3600, '2027-01-08 12:00:00+00', 1, 1, 0, 0, 1, 1),
	(7, 86400, '2027-01-08 00:00:00+00', 1, 1, 0, 0, 1, 1),
	(8, 60, '2027-01-08 12:10:00+00', 1, 1, 0, 0, 1, 1),
	(8, 3600, '2027-01-08 12:00:00+00', 1, 1, 0, 0, 1, 1),
	(8, 86400, '2027-01-08 00:00:00+00', 1, 1, 0, 0, 1, 1),
	(9, 60, '2027-01-08 12:10:00+00', 1, 1, 1, 0, 1, 1),
	(9, 3600, '2027-01-08 12:00:00+00', 1, 1, 1, 0, 1, 1),
	(9, 86400, '2027-01-08 00:00:00+00', 1, 1, 1, 0, 1, 1);
INSERT INTO hookwharf.schema_migrations VALUES
	(7, false);
INSERT INTO hookwharf.secrets VALUES
	(1, 1, '\x393995a0c06e3567e28030c57604012fd08338d5bc0551ddec92edca5b395fe15aa7499e23f5d4d557af615126c49b4836e477c475d1de9f72ec93b8327c23fd803739786c993c3ff510cd2b8bba495bee19', '2027-01-09 12:10:29.146484+00', '2027-01-08 12:10:29.134445+00'),
	(1, 2, '\x393995a0eeb118f565dfa1d1a28d6070f86fb49879ccc119a6d7da54dc5cf242a33d577455fca185a95014aebabe09ef9154f0faa99dd77cff41e61e7a6f147794cba9787e661315236fe23ead5319f76fab', NULL, '2027-01-08 12:10:29.147064+00'),
	(2, 1, '\x393995a0c2f2e1bb6b23c2e6d009849b4342f4690b6be11be06e46d842675c9e8157731be59b6701b23b2291c5e7ba29997b64a08b85a8da8e95485dea39252c33d97d9f5e67fc3aac66a810d707c8880304', NULL, '2027-01-08 12:10:29.163816+00'),
	(3, 1, '\x393995a0280537c0f0e52772eee7f75269800a4a84844bbe57bdeba136b954eeb96cf2b0c6f8499bc7bbb8d4df16e84d82e3be7784534d213e8a714110be433b732d3a1bfb85aaf0ddf432c2d868b6ed1c5f', NULL, '2027-01-08 12:10:29.169703+00'),
	(4, 1, '\x393995a091fc0d5b6bef53fb730c3975d5c99246d8cda2e9588043ce5cf884d7d70d4ce68bb0e1bd5cb8d3f7b318b59f86b34cdabf489241fcb13dc0bc902308623a9bc8275ebc0764db5195d4209365c36b', NULL, '2027-01-08 12:10:29.177525+00'),
	(5, 1, '\x393995a0a115b7aac86d03ad9ef37f2b67b2602212f8001c4af700de139ce7b8705b2ab509e41122882556e2fc92ce019335b3f1fbb53670913a9276b73446c3eed91b5813b2353ba06d870a4a7706ca981d92de1be0034d75fff9714049ef615faabf1871b812dbd74e41981179c28b3c00975d10d6dc48ed2a488974', NULL, '2027-01-08 12:10:29.188624+00'),
	(6, 1, '\x393995a0400146057ca83e504c52eb2194d31ec0cfaf6c4a295082ddb595b2892a16ca7c34aafedfbba726611a4ee09e102b99188dc3084e564d4180e6c9488d3a2f7ad8d579db7ea670e8c0b012525c1d05', '2027-01-08 12:10:29.205597+00', '2027-01-08 12:10:29.192944+00'),
	(7, 1, '\x393995a02ed56600f2e5ae1a2bba2040c9e0af36887f216ba77242d7650527d9ae87bfeeaddc5284e5d1a4053d31abe06b34df668a8aa22ca3e3def97fa72a2a2ffd4a7a42600a358add8be27776c39063c6', '2027-01-08 12:25:29.227282+00', '2027-01-08 12:10:29.218146+00'),
	(7, 2, '\x393995a0031b5386fda2f30ddaa4a4e54442100df18ba452df21302126123a4809402e8ffa1f1db027218783785c2af61373922a555cfdd9ad94d1689ea94b1233bb4e9495b0acedf9345ae9ed2e9a716778', NULL, '2027-01-08 12:10:29.227717+00'),
	(8, 1, '\x393995a0fafc70a0710bbadfbf89a1d082e9078adeeb89a8290a931a3ae2121787e7af3a5f31c3b91a0f752707284e686986d933c71d722c104877dfa729cfa7db995ac717f0e31dd4db', '2027-02-07 12:10:29.244822+00', '2027-01-08 12:10:29.244597+00'),
	(9, 1, '\x393995a0f8c28db28cf1107f782e2738eb533925088fe3b4a5a3ad2c40da90f4565fd64bd812d1f9535221268ca20ac6a869a240a4942cdeb45c02900238b59617a6289395c9a88c4e36346ab7effeb6edb9', NULL, '2027-01-08 12:10:29.256305+00'),
	(9, 2, '\x393995a0e82abd98a28dc4273ee9ec5f5084b915c87dabeec59f3fc7de8ff8b24f2e48e50f822fc2538f4de766380436af8b3cbd4b794e16f967edfac833eee58238bed747c69e563ded0e1bfdf2196b28eb', NULL, '2027-01-08 12:10:29.591094+00');
INSERT INTO hookwharf.sessions OVERRIDING SYSTEM VALUE VALUES
	(1, '\x85ca08356446ba7b7a13f5d7c84cfe3d135c6a66a152671902ae07cdf706227c', false, NULL, 3, 1, 'anna', 'admin', '2027-01-08 12:10:29.103647+00', '2027-01-08 12:10:29.103647+00', '2027-01-09 00:10:29.103647+00');
INSERT INTO hookwharf.shards VALUES
	(0, 1),
	(1, 1),
	(2, 1),
	(3, 1),
	(4, 1),
	(5, 1),
	(6, 1),
	(7, 1),
	(8, 1),
	(9, 1),
	(10, 1),
	(11, 1),
	(12, 1),
	(13, 1),
	(14, 1),
	(15, 1),
	(16, 1),
	(17, 1),
	(18, 1),
	(19, 1),
	(20, 1),
	(21, 1),
	(22, 1),
	(23, 1),
	(24, 1),
	(25, 1),
	(26, 1),
	(27, 1),
	(28, 1),
	(29, 1),
	(30, 1),
	(31, 1),
	(32, 1),
	(33, 1),
	(34, 1),
	(35, 1),
	(36, 1),
	(37, 1),
	(38, 1),
	(39, 1),
	(40, 1),
	(41, 1),
	(42, 1),
	(43, 1),
	(44, 1),
	(45, 1),
	(46, 1),
	(47, 1),
	(48, 1),
	(49, 1),
	(50, 1),
	(51, 1),
	(52, 1),
	(53, 1),
	(54, 1),
	(55, 1),
	(56, 1),
	(57, 1),
	(58, 1),
	(59, 1),
	(60, 1),
	(61, 1),
	(62, 1),
	(63, 1);
INSERT INTO hookwharf.tallies VALUES
	(1, 0, 0, 0, 0),
	(0, 1, 0, 1, 0),
	(1, 0, 0, 0, 0),
	(0, 0, 1, 1, 0),
	(1, 0, 0, 0, 0),
	(0, 0, 0, 1, 0),
	(1, 0, 0, 0, 0);
INSERT INTO hookwharf.teams OVERRIDING SYSTEM VALUE VALUES
	(2, '_operator', 'Operator', 'open', false, 0, '2027-01-08 12:10:28.219292+00', '2027-01-08 12:10:28.219292+00', NULL),
	(3, 'acme', '', 'custom', false, 8, '2027-01-08 12:10:28.823937+00', '2027-01-08 12:10:28.827746+00', NULL),
	(4, 'shop', '', 'chab-pro', false, 2, '2027-01-08 12:10:28.833514+00', '2027-01-08 12:10:28.837351+00', NULL),
	(1, '_chorus', 'Chorus', '_chorus', false, 2, '2027-01-08 12:10:28.219292+00', '2027-01-08 12:10:28.219292+00', NULL);
INSERT INTO hookwharf.unmatched_events VALUES
	(3, '03078c9c-4fb8-7ac7-ac0c-7a361243e0a7'),
	(2, '03078c9c-509b-5e41-b81f-38f329fbe73b');
INSERT INTO hookwharf.users OVERRIDING SYSTEM VALUE VALUES
	(1, 3, 'anna', 'anna@example.com', 'admin', '$argon2id$v=19$m=19456,t=2,p=1$UMlQgQSM+7io+gSlBlz/BQ$EfzhcfYdp59fedGr1dP+BS0RXX05hM5txOSPNtAbbZM', '2027-01-08 12:10:28.888483+00', '2027-01-08 12:10:28.992721+00');
SELECT pg_catalog.setval('hookwharf.audit_id_seq', 27, true);
SELECT pg_catalog.setval('hookwharf.cancellations_id_seq', 1, false);
SELECT pg_catalog.setval('hookwharf.endpoints_id_seq', 9, true);
SELECT pg_catalog.setval('hookwharf.event_seq', 23, true);
SELECT pg_catalog.setval('hookwharf.keys_id_seq', 5, true);
SELECT pg_catalog.setval('hookwharf.relayed_batches_id_seq', 1, true);
SELECT pg_catalog.setval('hookwharf.replay_series', 1, true);
SELECT pg_catalog.setval('hookwharf.replicas_id_seq', 1, true);
SELECT pg_catalog.setval('hookwharf.sessions_id_seq', 1, true);
SELECT pg_catalog.setval('hookwharf.teams_id_seq', 4, true);
SELECT pg_catalog.setval('hookwharf.users_id_seq', 1, true);
ALTER TABLE ONLY hookwharf.attempts
    ADD CONSTRAINT attempts_pkey PRIMARY KEY (event_id, endpoint_id, series, attempt);
ALTER TABLE ONLY hookwharf.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (id);
ALTER TABLE ONLY hookwharf.cancellations
    ADD CONSTRAINT cancellations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY hookwharf.connections
    ADD CONSTRAINT connections_pkey PRIMARY KEY (team_id, public_id);
ALTER TABLE ONLY hookwharf.endpoints
    ADD CONSTRAINT endpoints_pkey PRIMARY KEY (id);
ALTER TABLE ONLY hookwharf.endpoints
    ADD CONSTRAINT endpoints_public_id_key UNIQUE (public_id);
ALTER TABLE ONLY hookwharf.event_types
    ADD CONSTRAINT event_types_pkey PRIMARY KEY (name);
ALTER TABLE ONLY hookwharf.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (id);
ALTER TABLE ONLY hookwharf.idempotency_keys
    ADD CONSTRAINT idempotency_keys_pkey PRIMARY KEY (team_id, key);
ALTER TABLE ONLY hookwharf.imported_deliveries
    ADD CONSTRAINT imported_deliveries_pkey PRIMARY KEY (event_id, endpoint_id);
ALTER TABLE ONLY hookwharf.imported_deliveries
    ADD CONSTRAINT imported_deliveries_public_id_key UNIQUE (public_id);
ALTER TABLE ONLY hookwharf.imported_ids
    ADD CONSTRAINT imported_ids_pkey PRIMARY KEY (public_id);
ALTER TABLE ONLY hookwharf.installation
    ADD CONSTRAINT installation_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY hookwharf.keys
    ADD CONSTRAINT keys_pkey PRIMARY KEY (id);
ALTER TABLE ONLY hookwharf.keys
    ADD CONSTRAINT keys_public_id_key UNIQUE (public_id);
ALTER TABLE ONLY hookwharf.keys
    ADD CONSTRAINT keys_token_hash_key UNIQUE (token_hash);
ALTER TABLE ONLY hookwharf.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY hookwharf.password_tries
    ADD CONSTRAINT password_tries_pkey PRIMARY KEY (subject);
ALTER TABLE ONLY hookwharf.plans
    ADD CONSTRAINT plans_pkey PRIMARY KEY (id);
ALTER TABLE ONLY hookwharf.queue
    ADD CONSTRAINT queue_pkey PRIMARY KEY (event_id, endpoint_id, series);
ALTER TABLE ONLY hookwharf.receipts
    ADD CONSTRAINT receipts_pkey PRIMARY KEY (actor, command, key);
ALTER TABLE ONLY hookwharf.relayed_batches
    ADD CONSTRAINT relayed_batches_pkey PRIMARY KEY (id);
ALTER TABLE ONLY hookwharf.replicas
    ADD CONSTRAINT replicas_pkey PRIMARY KEY (id);
ALTER TABLE ONLY hookwharf.revisions
    ADD CONSTRAINT revisions_pkey PRIMARY KEY (endpoint_id, revision);
ALTER TABLE ONLY hookwharf.rollups
    ADD CONSTRAINT rollups_pkey PRIMARY KEY (endpoint_id, bucket_seconds, bucket);
ALTER TABLE ONLY hookwharf.schema_migrations
    ADD CONSTRAINT schema_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY hookwharf.secrets
    ADD CONSTRAINT secrets_pkey PRIMARY KEY (endpoint_id, version);
ALTER TABLE ONLY hookwharf.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY hookwharf.sessions
    ADD CONSTRAINT sessions_token_hash_key UNIQUE (token_hash);
ALTER TABLE ONLY hookwharf.shards
    ADD CONSTRAINT shards_pkey PRIMARY KEY (shard);
ALTER TABLE ONLY hookwharf.teams
    ADD CONSTRAINT teams_pkey PRIMARY KEY (id);
ALTER TABLE ONLY hookwharf.unmatched_events
    ADD CONSTRAINT unmatched_events_pkey PRIMARY KEY (team_id, event_id);
ALTER TABLE ONLY hookwharf.users
    ADD CONSTRAINT users_pkey PRIMARY KEY (id);
ALTER TABLE ONLY hookwharf.users
    ADD CONSTRAINT users_team_id_public_id_key UNIQUE (team_id, public_id);
CREATE INDEX attempts_chorus_dead ON hookwharf.attempts USING btree (finished_at) WHERE ((team_id = 1) AND (status = 'dead_lettered'::text) AND (replayed_at IS NULL));
CREATE INDEX attempts_chorus_imported ON hookwharf.attempts USING btree (event_id) WHERE ((team_id = 1) AND (leased_at IS NULL));
CREATE INDEX attempts_newest ON hookwharf.attempts USING btree (endpoint_id, created_at);
CREATE INDEX attempts_replay ON hookwharf.attempts USING btree (series) WHERE (series <> 0);
CREATE INDEX attempts_undelivered ON hookwharf.attempts USING btree (endpoint_id, status, created_at) WHERE (status <> 'delivered'::text);
CREATE INDEX audit_actor ON hookwharf.audit USING btree (actor, created_at, id);
CREATE INDEX audit_team ON hookwharf.audit USING btree (team_id, created_at, id);
CREATE INDEX audit_time ON hookwharf.audit USING btree (created_at, id);
CREATE INDEX cancellations_window ON hookwharf.cancellations USING btree (created_before);
CREATE UNIQUE INDEX endpoints_external_id ON hookwharf.endpoints USING btree (team_id, external_id) WHERE ((external_id IS NOT NULL) AND (deleted_at IS NULL));
CREATE INDEX endpoints_live ON hookwharf.endpoints USING btree (id) WHERE ((operation_id IS NULL) AND (deleted_at IS NULL));
CREATE UNIQUE INDEX endpoints_operation ON hookwharf.endpoints USING btree (team_id, operation_id) WHERE (operation_id IS NOT NULL);
CREATE INDEX endpoints_team ON hookwharf.endpoints USING btree (team_id, id) WHERE (operation_id IS NULL);
CREATE INDEX endpoints_team_deleted ON hookwharf.endpoints USING btree (team_id, deleted_at) WHERE ((operation_id IS NULL) AND (deleted_at IS NOT NULL));
CREATE INDEX endpoints_team_live ON hookwharf.endpoints USING btree (team_id, id) WHERE ((operation_id IS NULL) AND (deleted_at IS NULL));
CREATE INDEX events_key ON hookwharf.events USING btree (idempotency_key) WHERE (idempotency_key IS NOT NULL);
CREATE INDEX events_purge ON hookwharf.events USING btree (purge_at);
CREATE INDEX events_rejected ON hookwharf.events USING btree (team_id, id) WHERE (rejected_code IS NOT NULL);
CREATE INDEX events_tags ON hookwharf.events USING gin (hookwharf.with_team(tags, team_id)) WITH (gin_pending_list_limit='128') WHERE (tags IS NOT NULL);
CREATE INDEX events_team ON hookwharf.events USING btree (team_id, id) WHERE (team_id IS NOT NULL);
CREATE INDEX events_type ON hookwharf.events USING btree (team_id, type, id) WHERE (type IS NOT NULL);
CREATE INDEX idempotency_keys_expiry ON hookwharf.idempotency_keys USING btree (expires_at);
CREATE INDEX imported_deliveries_event ON hookwharf.imported_deliveries USING btree (event_public_id);
CREATE INDEX keys_team ON hookwharf.keys USING btree (team_id, id);
CREATE INDEX outbox_xid ON hookwharf.outbox USING btree (xid);
CREATE INDEX password_tries_expiry ON hookwharf.password_tries USING btree (expires_at);
CREATE INDEX queue_due ON hookwharf.queue USING btree (endpoint_id, replay, due_at) WHERE (endpoint_id IS NOT NULL);
CREATE UNIQUE INDEX queue_key_holder ON hookwharf.queue USING btree (ordering_key) WHERE ((ordering_key IS NOT NULL) AND (due_at < 'infinity'::timestamp with time zone));
CREATE INDEX queue_newest ON hookwharf.queue USING btree (endpoint_id, created_at);
CREATE INDEX queue_replay ON hookwharf.queue USING btree (series) WHERE (series <> 0);
CREATE INDEX queue_waiting ON hookwharf.queue USING btree (ordering_key, seq) WHERE (due_at = 'infinity'::timestamp with time zone);
CREATE INDEX receipts_expiry ON hookwharf.receipts USING btree (expires_at) WHERE (expires_at IS NOT NULL);
CREATE INDEX relayed_batches_source ON hookwharf.relayed_batches USING btree (source);
CREATE INDEX revisions_snapshot ON hookwharf.revisions USING btree (team_id, until_version);
CREATE INDEX rollups_age ON hookwharf.rollups USING btree (bucket_seconds, bucket);
CREATE INDEX secrets_expiry ON hookwharf.secrets USING btree (expires_at) WHERE (expires_at IS NOT NULL);
CREATE INDEX sessions_expiry ON hookwharf.sessions USING btree (expires_at);
CREATE INDEX sessions_user ON hookwharf.sessions USING btree (user_id) WHERE (user_id IS NOT NULL);
CREATE INDEX teams_listed ON hookwharf.teams USING btree (public_id COLLATE "C");
CREATE UNIQUE INDEX teams_public_id ON hookwharf.teams USING btree (public_id) WHERE (deleted_at IS NULL);
CREATE UNIQUE INDEX users_email ON hookwharf.users USING btree (lower(email), team_id);
ALTER TABLE ONLY hookwharf.connections
    ADD CONSTRAINT connections_team_id_fkey FOREIGN KEY (team_id) REFERENCES hookwharf.teams(id);
ALTER TABLE ONLY hookwharf.endpoints
    ADD CONSTRAINT endpoints_team_id_fkey FOREIGN KEY (team_id) REFERENCES hookwharf.teams(id);
ALTER TABLE ONLY hookwharf.keys
    ADD CONSTRAINT keys_team_id_fkey FOREIGN KEY (team_id) REFERENCES hookwharf.teams(id);
ALTER TABLE ONLY hookwharf.revisions
    ADD CONSTRAINT revisions_endpoint_id_fkey FOREIGN KEY (endpoint_id) REFERENCES hookwharf.endpoints(id);
ALTER TABLE ONLY hookwharf.secrets
    ADD CONSTRAINT secrets_endpoint_id_fkey FOREIGN KEY (endpoint_id) REFERENCES hookwharf.endpoints(id);
ALTER TABLE ONLY hookwharf.sessions
    ADD CONSTRAINT sessions_key_id_fkey FOREIGN KEY (key_id) REFERENCES hookwharf.keys(id);
ALTER TABLE ONLY hookwharf.sessions
    ADD CONSTRAINT sessions_team_id_fkey FOREIGN KEY (team_id) REFERENCES hookwharf.teams(id);
ALTER TABLE ONLY hookwharf.sessions
    ADD CONSTRAINT sessions_user_id_fkey FOREIGN KEY (user_id) REFERENCES hookwharf.users(id) ON DELETE CASCADE;
ALTER TABLE ONLY hookwharf.teams
    ADD CONSTRAINT teams_plan_id_fkey FOREIGN KEY (plan_id) REFERENCES hookwharf.plans(id);
ALTER TABLE ONLY hookwharf.users
    ADD CONSTRAINT users_team_id_fkey FOREIGN KEY (team_id) REFERENCES hookwharf.teams(id);
REVOKE ALL ON FUNCTION hookwharf.append_events(requests integer[], teams text[], types text[], payloads bytea[], keys text[], tag_lists jsonb[], contexts jsonb[], emitters bigint[], traceparents text[], accepting text[]) FROM PUBLIC;
REVOKE ALL ON FUNCTION hookwharf.emit(event text) FROM PUBLIC;
REVOKE ALL ON FUNCTION hookwharf.read_event(event text, OUT team text, OUT type text, OUT payload bytea, OUT key text, OUT tags jsonb, OUT context jsonb) FROM PUBLIC;
REVOKE ALL ON FUNCTION hookwharf.reject_event(refusal text, detail text, team text, type text, payload bytea, key text, tags jsonb, context jsonb) FROM PUBLIC;
