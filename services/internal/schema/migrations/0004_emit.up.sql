-- Emitting. The service and applications' transactions both come through append_events.

-- Stores events, given as parallel arrays, and says what became of each. Events with the same number in `requests`
-- are stored all or none. `accepting` lists, for each event, the profiles that can send it; NULL means that it has yet
-- to be judged. It writes no shared row and waits only on a transaction that holds one of its idempotency keys.
-- Its caller pins the plans, as hookwharf.emit does.
CREATE FUNCTION hookwharf.append_events(
    requests integer[], teams text[], types text[], payloads bytea[], keys text[], tag_lists jsonb[], contexts jsonb[],
    emitters bigint[], traceparents text[], accepting text[]
) RETURNS TABLE (event_id uuid, duplicate boolean, refusal text, detail text)
LANGUAGE plpgsql VOLATILE AS $$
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
REVOKE ALL ON FUNCTION hookwharf.append_events FROM PUBLIC;
