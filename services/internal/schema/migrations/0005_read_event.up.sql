-- Reading an event's JSON in SQL. This file stands alone: `hookwharf relay` installs it in applications' databases too.

-- Takes the body of POST /v1/events apart, into the arguments of append_events. It raises for what is malformed
-- (SQLSTATE class 22) or oversized (54000), by the rules and limits of pkg/event. The inside of a payload is left for
-- the service to judge.
CREATE OR REPLACE FUNCTION hookwharf.read_event(
    event text, OUT team text, OUT type text, OUT payload bytea, OUT key text, OUT tags jsonb, OUT context jsonb
) LANGUAGE plpgsql STABLE AS $$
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
END $$;
REVOKE ALL ON FUNCTION hookwharf.read_event FROM PUBLIC;
