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
CREATE FUNCTION hookwharf.emit(event text) RETURNS text
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    e      record := hookwharf.read_event(event);
    row_id uuid;
BEGIN
    INSERT INTO hookwharf.relay_outbox (team, type, key, tags, context, payload)
    VALUES (e.team, e.type, e.key, e.tags, e.context, e.payload)
    RETURNING id INTO row_id;
    RETURN 'rly_' || encode(uuid_send(row_id), 'hex');
END $$;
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
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE hookwharf.relay_outbox (
    seq bigint NOT NULL,
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    created_at timestamp with time zone DEFAULT statement_timestamp() NOT NULL,
    team text NOT NULL,
    type text NOT NULL,
    key text,
    tags jsonb,
    context jsonb,
    payload bytea NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='10000', vacuum_truncate='false', toast_tuple_target='4080');
ALTER TABLE ONLY hookwharf.relay_outbox ALTER COLUMN payload SET STORAGE EXTERNAL;
ALTER TABLE hookwharf.relay_outbox ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME hookwharf.relay_outbox_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE hookwharf.relay_source (
    only_row boolean DEFAULT true NOT NULL,
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    functions bytea,
    CONSTRAINT relay_source_only_row_check CHECK (only_row)
);
INSERT INTO hookwharf.relay_outbox OVERRIDING SYSTEM VALUE VALUES
	(1, 'e466f20e-71cb-4964-8ab0-a328d79d53c5', '2027-01-08 12:10:30.217778+00', 'acme', 'relayed.row', NULL, NULL, NULL, '\x31'),
	(2, 'a7b2cf75-4ea5-43ef-ab83-6cbbb09201e4', '2027-01-08 12:10:30.217778+00', 'acme', 'relayed.row', NULL, NULL, NULL, '\x32'),
	(3, 'fa82eea2-9d48-40e9-b71e-5aaae51aba4a', '2027-01-08 12:10:30.355705+00', 'acme', 'relayed.row', NULL, NULL, NULL, '\x33'),
	(4, 'e47776b9-69b4-4c08-a5dc-1cf648e2e787', '2027-01-08 12:10:30.355705+00', 'acme', 'relayed.row', NULL, NULL, NULL, '\x34');
INSERT INTO hookwharf.relay_source VALUES
	(true, '5408eba4-7356-4290-9c73-d7c6fa91d52f', '\x2052a91903164b021d097cffe8ce4a0834edb6bf7415f66abddf695e0b22e73d');
SELECT pg_catalog.setval('hookwharf.relay_outbox_seq_seq', 4, true);
ALTER TABLE ONLY hookwharf.relay_outbox
    ADD CONSTRAINT relay_outbox_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY hookwharf.relay_source
    ADD CONSTRAINT relay_source_pkey PRIMARY KEY (only_row);
REVOKE ALL ON FUNCTION hookwharf.emit(event text) FROM PUBLIC;
REVOKE ALL ON FUNCTION hookwharf.read_event(event text, OUT team text, OUT type text, OUT payload bytea, OUT key text, OUT tags jsonb, OUT context jsonb) FROM PUBLIC;
