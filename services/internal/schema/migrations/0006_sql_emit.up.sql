-- Emitting from an application's own transaction, in this database or through `hookwharf relay` from another.

-- Keeps an event that append_events refused, where the event search finds it, and returns its id. It passes through
-- the outbox only to be counted. Closed admission is the one refusal that the producer must hear of.
CREATE FUNCTION hookwharf.reject_event(
    refusal text, detail text, team text, type text, payload bytea, key text, tags jsonb, context jsonb
) RETURNS uuid LANGUAGE plpgsql VOLATILE AS $$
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
REVOKE ALL ON FUNCTION hookwharf.reject_event FROM PUBLIC;

-- Stores one event, given as the body of POST /v1/events, and returns its id. It runs with its owner's rights, so its
-- caller needs none but EXECUTE. It starts no subtransaction and sends no NOTIFY: both would slow the caller's commits.
CREATE FUNCTION hookwharf.emit(event text) RETURNS text
LANGUAGE plpgsql VOLATILE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off
SET enable_material = off SET join_collapse_limit = 1 SET jit = off SET plan_cache_mode = force_generic_plan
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
REVOKE ALL ON FUNCTION hookwharf.emit FROM PUBLIC;

-- Rows that a relay has stored here and has yet to delete from their source. A batch commits with its events.
CREATE TABLE hookwharf.relayed_batches (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    source     uuid NOT NULL,
    created_at timestamptz NOT NULL DEFAULT hookwharf.now(),
    seqs       bigint[] NOT NULL,
    row_ids    uuid[] NOT NULL
);
CREATE INDEX relayed_batches_source ON hookwharf.relayed_batches (source);
