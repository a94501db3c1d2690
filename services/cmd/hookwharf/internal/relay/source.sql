-- name: LockInstall
SELECT pg_advisory_xact_lock(hashtextextended('hookwharf.relay', 0));

-- name: Survey
SELECT to_regnamespace('hookwharf') IS NOT NULL AS has_schema,
       EXISTS (SELECT FROM pg_tables WHERE schemaname = 'hookwharf' AND tablename = 'events') AS is_hookwharf,
       EXISTS (SELECT FROM pg_tables WHERE schemaname = 'hookwharf' AND tablename = 'relay_source') AS has_tables,
       EXISTS (SELECT FROM pg_attribute WHERE attrelid = to_regclass('hookwharf.relay_source') AND attname = 'build') AS has_build;

-- name: CreateSchema
CREATE SCHEMA hookwharf;

-- name: CreateTables
CREATE TABLE hookwharf.relay_source (
    only_row         boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    id               uuid NOT NULL DEFAULT gen_random_uuid(),
    -- A digest of the functions' text, so that they are replaced only when it changes.
    functions_digest bytea,
    -- The build that installed them. An older build leaves them in place.
    build            integer NOT NULL DEFAULT 0
);
INSERT INTO hookwharf.relay_source DEFAULT VALUES;

CREATE TABLE hookwharf.relay_outbox (
    seq        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- Tells the row from one that takes the same seq after a restore.
    id         uuid NOT NULL DEFAULT gen_random_uuid(),
    created_at timestamptz NOT NULL DEFAULT statement_timestamp(),
    team       text NOT NULL,
    type       text NOT NULL,
    key        text,
    tags       jsonb,
    context    jsonb,
    payload    bytea NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_truncate = false, toast_tuple_target = 4080);
-- A row is read once and deleted, so compressing it would only slow the application's transaction.
ALTER TABLE hookwharf.relay_outbox ALTER payload SET STORAGE EXTERNAL;

-- name: UpgradeTables
-- From the first release, which cannot reinstall its functions once the column is renamed.
ALTER TABLE hookwharf.relay_source RENAME functions TO functions_digest;
ALTER TABLE hookwharf.relay_source ADD build integer NOT NULL DEFAULT 0;

-- name: ConvertWaitingRows
-- The first release stored strings in the encoding of a single-byte database.
UPDATE hookwharf.relay_outbox
SET key = hookwharf.to_stored_text(key, getdatabaseencoding()),
    tags = hookwharf.to_stored_text(tags::text, getdatabaseencoding())::jsonb,
    context = hookwharf.to_stored_text(context::text, getdatabaseencoding())::jsonb
WHERE getdatabaseencoding() NOT IN ('UTF8', 'SQL_ASCII') AND concat(key, tags, context) COLLATE "C" ~ '[^ -~]';

-- name: CreateEmit
CREATE OR REPLACE FUNCTION hookwharf.emit(event text) RETURNS text
LANGUAGE plpgsql VOLATILE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    e      record := hookwharf.read_event(event);
    row_id uuid;
BEGIN
    INSERT INTO hookwharf.relay_outbox (team, type, key, tags, context, payload)
    VALUES (e.team, e.type, e.key, e.tags, e.context, e.payload)
    RETURNING id INTO row_id;
    RETURN 'rly_' || encode(uuid_send(row_id), 'hex');
END $$;
REVOKE ALL ON FUNCTION hookwharf.emit FROM PUBLIC;

-- name: ReadSource
SELECT id, functions_digest, build FROM hookwharf.relay_source;

-- name: RecordFunctions
UPDATE hookwharf.relay_source SET functions_digest = $1, build = $2;

-- name: AnyRow
SELECT min(seq) IS NOT NULL FROM hookwharf.relay_outbox;

-- name: DeleteForwarded
DELETE FROM hookwharf.relay_outbox
WHERE ctid = ANY (ARRAY(
    SELECT (SELECT o.ctid FROM hookwharf.relay_outbox o WHERE o.seq = f.seq AND o.id = f.id)
    FROM unnest($1::bigint[], $2::uuid[]) AS f (seq, id)));

-- name: NextRows
-- From the head each time, so that a row which commits late is found. The first row may overshoot the bytes.
SELECT seq, id, team, type, key, tags::text, context::text, payload
FROM (
    SELECT *, sum(octet_length(payload)) OVER (ORDER BY seq) - octet_length(payload) AS bytes_before
    FROM (SELECT * FROM hookwharf.relay_outbox WHERE NOT ($3 AND team = '_chorus') ORDER BY seq LIMIT $1) head
) sized
WHERE bytes_before < $2
ORDER BY seq;
