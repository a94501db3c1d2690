-- Emitting one event from SQL. An application usually emits once in a transaction, and PL/pgSQL initializes each
-- expression anew in each transaction. So the cost here is the number and the size of the expressions that run.

-- Build 12 is the first that knows all of the schema's changes since build 7.
UPDATE hookwharf.installation SET minimum_build = 11;

-- BEGIN EVENT READER
-- `hookwharf relay` installs the last section with these markers in applications' databases, so it must stand alone.

-- The UTF-8 bytes of a text that is in the database's encoding. A client that declared no other encoding than a
-- single-byte database's own may have sent UTF-8 all the same, as Go's drivers do: valid UTF-8 is then left as it is.
CREATE OR REPLACE FUNCTION hookwharf.to_utf8(value text, client_encoding name DEFAULT pg_client_encoding()) RETURNS bytea
LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
    IF pg_encoding_max_length(pg_char_to_encoding(getdatabaseencoding())) = 1 THEN
        -- The target encoding SQL_ASCII means no conversion.
        IF client_encoding IN (getdatabaseencoding(), 'SQL_ASCII') AND encode(convert_to(value, 'SQL_ASCII'), 'hex') ~
           '^(?:[0-7].|(?:c[2-9a-f]|d.|e0[ab].|ed[89].|e[1-9abcef][89ab].|(?:f0[9ab].|f[1-3][89ab].|f48.)[89ab].)[89ab].)*$' THEN
            RETURN convert_to(value, 'SQL_ASCII');
        END IF;
    END IF;
    RETURN convert_to(value, 'UTF8');
END $$;

-- A text as the services store it: in a single-byte database, as untranscoded UTF-8.
CREATE OR REPLACE FUNCTION hookwharf.to_stored_text(value text, client_encoding name DEFAULT pg_client_encoding()) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN pg_encoding_max_length(pg_char_to_encoding(getdatabaseencoding())) = 1
                THEN convert_from(hookwharf.to_utf8(value, client_encoding), 'SQL_ASCII') ELSE value END
$$;

CREATE OR REPLACE FUNCTION hookwharf.raise_invalid_field(field text, problem text) RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
    RAISE invalid_parameter_value USING MESSAGE = format('hookwharf.emit: %s %s', left(field, 64), problem);
END $$;

-- Decodes `raw`, the JSON value of a field that holds one line of text. The empty string and null give NULL.
CREATE OR REPLACE FUNCTION hookwharf.read_event_text(field text, raw text) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    bytes bytea;
BEGIN
    -- Printable ASCII without escapes.
    IF raw COLLATE "C" ~ E'^"[ -[\\]-~]+"$' AND octet_length(raw) <= 257 THEN
        RETURN btrim(raw, '"');
    ELSIF raw IN ('null', '""') THEN
        RETURN NULL;
    ELSIF field IN ('team_id', 'connection_id') AND left(raw, 1) <> '"' THEN
        IF raw COLLATE "C" !~ '^-?[0-9]+$' THEN
            PERFORM hookwharf.raise_invalid_field(field, 'must be a string or an integer');
        END IF;
        raw := '"' || raw || '"';
    ELSIF left(raw, 1) <> '"' THEN
        PERFORM hookwharf.raise_invalid_field(field, 'must be a string');
    END IF;

    IF strpos(replace(raw, E'\\\\', ''), E'\\u0000') = 0 THEN
        raw := raw::json #>> '{}';
        bytes := hookwharf.to_utf8(raw);
    END IF;
    IF octet_length(bytes) > 255 THEN
        PERFORM hookwharf.raise_invalid_field(field, 'may be at most 255 bytes');
    -- U+0000 to U+001F, and U+007F to U+009F.
    ELSIF bytes IS NULL OR encode(bytes, 'hex') ~ '^(?:..)*(?:[01].|7f|c2[89].)' THEN
        PERFORM hookwharf.raise_invalid_field(field, 'must be UTF-8 text without control characters');
    END IF;
    RETURN hookwharf.to_stored_text(raw);
END $$;

-- Decodes `raw`, the JSON value of the field tags. The empty list gives NULL.
CREATE OR REPLACE FUNCTION hookwharf.read_event_tags(raw text) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
    tags jsonb;
BEGIN
    IF strpos(replace(raw, E'\\\\', ''), E'\\u0000') > 0 THEN
        PERFORM hookwharf.raise_invalid_field('tags', 'must be UTF-8 text without control characters');
    ELSIF left(raw, 1) <> '[' OR raw::jsonb @? 'strict $[*] ? (@.type() != "string" || @ == "")' THEN
        PERFORM hookwharf.raise_invalid_field('tags', 'must be a list of strings, none empty');
    ELSIF json_array_length(raw::json) > 5 THEN
        PERFORM hookwharf.raise_invalid_field('tags', 'may hold at most 5 tags');
    END IF;
    FOR i IN 0 .. json_array_length(raw::json) - 1 LOOP
        tags := coalesce(tags, '[]') || to_jsonb(hookwharf.read_event_text('tags', (raw::json -> i)::text));
    END LOOP;
    RETURN tags;
END $$;

-- read_event for any input.
CREATE OR REPLACE FUNCTION hookwharf.read_any_event(
    event text, OUT team text, OUT type text, OUT payload bytea, OUT key text, OUT tags jsonb, OUT context jsonb
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    document   json := event::json;
    is_masked  boolean := strpos(event, E'\\u') > 0;
    name       text;
    raw        text;
    seen       text[];
    kind       text;
    size_limit integer;
BEGIN
    IF json_typeof(document) IS DISTINCT FROM 'object' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'hookwharf.emit: an event must be a JSON object';
    END IF;
    -- JSON's operators refuse \u0000 and lone surrogates, which are JSON. So every \u is replaced, reversibly: ~ occurs
    -- only inside strings, and \/ is valid wherever \u was.
    IF is_masked THEN
        document := replace(replace(event, '~', '~0'), E'\\u', E'\\/~1')::json;
    END IF;

    FOR name, raw IN SELECT m.key, m.value::text FROM json_each(document) m LOOP
        IF is_masked THEN
            raw := replace(replace(raw, E'\\/~1', E'\\u'), '~0', '~');
            IF name COLLATE "C" ~ '^(?:[a-z_]|/~100[5-7][0-9a-fA-F])+$' THEN
                name := ('"' || replace(name, '/~1', E'\\u') || '"')::json #>> '{}';
            END IF;
        END IF;
        IF name = ANY (seen) THEN
            PERFORM hookwharf.raise_invalid_field(name, 'may appear only once');
        ELSIF name = 'data' OR name IN ('signal', 'transition', 'approval') AND raw <> 'null' THEN
            IF kind IS NOT NULL THEN
                PERFORM hookwharf.raise_invalid_field(name, 'may not come with ' || kind);
            END IF;
            kind := name;
            payload := hookwharf.to_utf8(raw);
        ELSIF name = 'team_id' THEN
            team := hookwharf.read_event_text(name, raw);
        ELSIF name = 'type' THEN
            type := hookwharf.read_event_text(name, raw);
        ELSIF name = 'idempotency_key' THEN
            key := hookwharf.read_event_text(name, raw);
        ELSIF name IN ('ordering_key', 'request_id', 'operation_id', 'connection_id', 'capability', 'owner_key_id') THEN
            raw := hookwharf.read_event_text(name, raw);
            IF raw IS NOT NULL THEN
                context := coalesce(context, '{}') || jsonb_build_object(name, raw);
            END IF;
        ELSIF name NOT IN ('tags', 'project_id', 'signal', 'transition', 'approval') THEN
            PERFORM hookwharf.raise_invalid_field(name, 'is not a field of an event');
        ELSIF raw = 'null' THEN
            NULL;
        ELSIF name = 'tags' THEN
            tags := hookwharf.read_event_tags(raw);
        ELSIF raw COLLATE "C" ~ '^-?[0-9]+$' AND length(raw) <= 20 THEN
            context := coalesce(context, '{}') || jsonb_build_object(name, raw::bigint);
        ELSE
            PERFORM hookwharf.raise_invalid_field(name, 'must be a 64-bit integer');
        END IF;
        seen := seen || name;
    END LOOP;

    IF kind <> 'data' THEN
        IF num_nonnulls(team, type, tags, context) > 0 THEN
            PERFORM hookwharf.raise_invalid_field(kind, 'may come with no other field than idempotency_key');
        END IF;
        team := '_chorus';
        type := kind;
    ELSIF team IS NULL OR team COLLATE "C" !~ '^[A-Za-z0-9.:-][A-Za-z0-9_.:-]*$' OR length(team) > 128 THEN
        PERFORM hookwharf.raise_invalid_field('team_id', 'must be 1 to 128 of A-Z a-z 0-9 _ . : - and not begin with _');
    ELSIF type IS NULL OR type COLLATE "C" !~ '^[A-Za-z0-9_-]+(?:(?:[.]|[/:]+)[A-Za-z0-9_-]+)*$' THEN
        PERFORM hookwharf.raise_invalid_field(
            'type', 'must be a dotted name such as invoice.paid or orders/create, of at most 255 of A-Z a-z 0-9 _ - . / :');
    ELSIF kind IS NULL THEN
        PERFORM hookwharf.raise_invalid_field('data', 'is required');
    END IF;

    size_limit := CASE WHEN kind = 'data' THEN 1048576 - 512 ELSE 258048 - length('{"":}') - length(kind) END;
    IF octet_length(payload) > size_limit THEN
        RAISE program_limit_exceeded
        USING MESSAGE = format('hookwharf.emit: %s is %s bytes; the limit is %s', kind, octet_length(payload), size_limit);
    END IF;
END $$;

-- Takes the body of POST /v1/events apart, into the arguments of append_events. It raises for what is malformed
-- (SQLSTATE class 22) or oversized (54000), by the rules and limits of pkg/event. The inside of a payload is left for
-- the service to validate.
--
-- The usual event is read here, with one pass over its payload and no query: a team event whose data is an object, and
-- whose other fields, the envelope, are strings of printable ASCII. All else, and every error, is read_any_event's.
CREATE OR REPLACE FUNCTION hookwharf.read_event(
    event text, OUT team text, OUT type text, OUT payload bytea, OUT key text, OUT tags jsonb, OUT context jsonb
) LANGUAGE plpgsql STABLE AS $$
DECLARE
    bytes        bytea := btrim(convert_to(event, 'SQL_ASCII'), E' \t\r\n');
    -- The payload is assumed to run from the second '{' to the last '}' but one. The casts below confirm that.
    head_size    integer := position('{' IN substr(bytes, 2));
    payload_json json;
    envelope     text;
    fields       jsonb;
BEGIN
    IF rtrim(substr(bytes, 1, head_size), ' :') LIKE '{%"data"' AND length(bytes) < 1000000 AND getdatabaseencoding() = 'UTF8' THEN
        -- This block writes nothing, so its subtransaction gets no id and does not slow the caller's commit.
        BEGIN
            payload := substr(bytes, head_size + 1, length(bytes) - head_size - 1 - octet_length(split_part(event, '}', -2)));
            payload_json := convert_from(payload, 'UTF8');
            envelope := convert_from(overlay(bytes PLACING 'true' FROM head_size + 1 FOR length(payload)), 'UTF8');
            fields := envelope;
            team := fields ->> 'team_id';
            type := fields ->> 'type';
            context := nullif(fields - '{team_id,type,data}'::text[], '{}');
            -- jsonb drops a repeated name, so equal lengths exclude repeats. A jsonpath costs nothing to initialize.
            IF octet_length(replace(envelope, ' ', '')) = octet_length(replace(fields::text, ' ', ''))
               AND octet_length(envelope) <= 255 AND octet_length(team) <= 128
               AND fields @@ 'strict $.data == true && $.team_id like_regex "^[A-Za-z0-9.:-][A-Za-z0-9_.:-]*$"
                              && $.type like_regex "^[A-Za-z0-9_-]+(?:(?:[.]|[/:]+)[A-Za-z0-9_-]+)*$"' THEN
                IF context IS NULL THEN
                    RETURN;
                END IF;
                key := context ->> 'idempotency_key';
                tags := context -> 'tags';
                fields := context - 'tags';
                IF fields - '{idempotency_key,ordering_key,request_id,operation_id,connection_id,capability,owner_key_id}'::text[] = '{}'
                   AND NOT fields @? 'strict $.* ? (@.type() != "string" || !(@ like_regex "^[ -~]+$"))'
                   AND (tags IS NULL OR tags @@ 'strict $.size() >= 1 && $.size() <= 5
                                                 && !exists($[*] ? (@.type() != "string" || !(@ like_regex "^[ -~]+$")))') THEN
                    context := nullif(fields - 'idempotency_key', '{}');
                    RETURN;
                END IF;
            END IF;
        EXCEPTION WHEN data_exception THEN
            NULL;
        END;
    END IF;
    SELECT * INTO team, type, payload, key, tags, context FROM hookwharf.read_any_event(event);
END $$;
REVOKE ALL ON FUNCTION hookwharf.read_event, hookwharf.read_any_event FROM PUBLIC;
-- END EVENT READER

-- Stores an event through append_events, which handles every case, and returns its id.
CREATE FUNCTION hookwharf.append_or_reject_event(team text, type text, payload bytea, key text, tags jsonb, context jsonb) RETURNS uuid
LANGUAGE plpgsql VOLATILE
SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET enable_material = off
SET join_collapse_limit = 1 SET jit = off SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    stored record;
BEGIN
    SELECT * INTO stored FROM hookwharf.append_events(
        '{1}', ARRAY[team], ARRAY[type], ARRAY[payload], ARRAY[key], ARRAY[tags], ARRAY[context], NULL, NULL, NULL);
    IF stored.refusal IS NULL THEN
        RETURN stored.event_id;
    END IF;
    RETURN hookwharf.reject_event(stored.refusal, stored.detail, team, type, payload, key, tags, context);
END $$;
REVOKE ALL ON FUNCTION hookwharf.append_or_reject_event FROM PUBLIC;

-- Stores one event, given as the body of POST /v1/events, and returns its id. It runs with its owner's rights, so its
-- caller needs none but EXECUTE. It writes in no subtransaction and sends no NOTIFY: both would slow the caller's commits.
--
-- A new event of an open team is stored here, with the same rows as append_events would write.
CREATE OR REPLACE FUNCTION hookwharf.emit(event text) RETURNS text
LANGUAGE plpgsql VOLATILE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
#variable_conflict use_variable
DECLARE
    e                 record := hookwharf.read_event(event);
    created_at        timestamptz := hookwharf.now();
    event_id          uuid := hookwharf.new_event_id(created_at);
    id_prefix         text := 'evt_';
    team_id           bigint;
    registry_version  bigint;
    expires_at        timestamptz;
    callback_id       bigint;
    seq               bigint;
    tags              text[];
BEGIN
    SELECT t.id, t.registry_version, created_at + (SELECT p.retention_seconds FROM hookwharf.plans p WHERE p.id = t.plan_id) * interval '1 second'
    INTO team_id, registry_version, expires_at
    FROM hookwharf.teams t WHERE t.public_id = e.team AND t.deleted_at IS NULL;

    IF e.team = '_chorus' THEN
        id_prefix := 'webhook_outbox_event:';
        PERFORM FROM hookwharf.installation i WHERE i.only_row AND i.chorus_closed_by IS NULL;
    END IF;
    IF FOUND AND e.key IS NOT NULL THEN
        INSERT INTO hookwharf.idempotency_keys (team_id, key, event_id, fingerprint, expires_at)
        VALUES (team_id, e.key, event_id,
                sha256(convert_to(jsonb_build_array(e.type, e.tags, e.context)::text, 'SQL_ASCII') || e.payload),
                created_at + interval '168 hours')
        ON CONFLICT DO NOTHING;
    END IF;

    IF FOUND THEN
        IF e.context ? 'operation_id' THEN
            SELECT c.id INTO callback_id FROM hookwharf.endpoints c
            WHERE c.team_id = team_id AND c.operation_id = e.context ->> 'operation_id';
            e.context := hookwharf.inherit_capability(e.context, callback_id);
        END IF;
        IF e.tags IS NOT NULL THEN
            FOR i IN 0 .. jsonb_array_length(e.tags) - 1 LOOP
                tags := tags || (e.tags ->> i);
            END LOOP;
        END IF;
        seq := nextval('hookwharf.event_seq');
        INSERT INTO hookwharf.events (
            id, team_id, seq, registry_version, created_at, expires_at, purge_at, callback_id, size, type,
            idempotency_key, tags, context, payload)
        VALUES (
            event_id, team_id, seq, registry_version, created_at, expires_at, expires_at, callback_id, octet_length(e.payload), e.type,
            e.key, tags, e.context, e.payload);
        INSERT INTO hookwharf.outbox (seq, event_id, team_id, judged) VALUES (seq, event_id, team_id, false);
    ELSE
        event_id := hookwharf.append_or_reject_event(e.team, e.type, e.payload, e.key, e.tags, e.context);
    END IF;
    RETURN id_prefix || encode(uuid_send(event_id), 'hex');
END $$;

-- Earlier SQL emits stored their strings in the encoding of a single-byte database, which the services cannot read.
DO $$
DECLARE
    encoding name := getdatabaseencoding();
BEGIN
    IF encoding <> 'SQL_ASCII' AND pg_encoding_max_length(pg_char_to_encoding(encoding)) = 1 THEN
        UPDATE hookwharf.events
        SET idempotency_key = hookwharf.to_stored_text(idempotency_key, encoding),
            tags = hookwharf.to_stored_text(tags::text, encoding)::text[],
            context = hookwharf.to_stored_text(context::text, encoding)::jsonb
        WHERE emitter_id IS NULL AND concat(idempotency_key, tags, context) COLLATE "C" ~ '[^ -~]';
        UPDATE hookwharf.idempotency_keys k SET key = hookwharf.to_stored_text(key, encoding)
        WHERE key COLLATE "C" ~ '[^ -~]' AND NOT EXISTS (
            SELECT FROM hookwharf.idempotency_keys o WHERE o.team_id = k.team_id AND o.key = hookwharf.to_stored_text(k.key, encoding));
    END IF;
END $$;
