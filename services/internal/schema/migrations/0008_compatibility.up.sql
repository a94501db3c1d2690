-- Stops builds that would misread this schema, and records the oldest build that may use it.

-- A build is identified by the number of its last migration, and refuses a schema whose minimum_build is higher. A
-- migration raises it only if it breaks older builds; otherwise they keep running and the upgrade can roll.
ALTER TABLE hookwharf.installation ADD minimum_build integer NOT NULL DEFAULT 8;

-- Build 7, the first release, has no such check. The rest of this file makes its statements fail instead.
CREATE FUNCTION hookwharf.reject_old_build() RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RAISE feature_not_supported
    USING MESSAGE = 'this build of hookwharf is too old for the database''s schema; replace it with the build that ran `hookwharf migrate`';
END $$;

-- Every command of build 7 reads this relation first. schema.Migrate has copied it to hookwharf.schema_version.
DROP TABLE IF EXISTS hookwharf.schema_migrations;
CREATE VIEW hookwharf.schema_migrations AS SELECT 0::bigint AS version, false AS dirty WHERE hookwharf.reject_old_build();

-- The readiness probe of a running process is the only statement that assigns this column.
CREATE TRIGGER reject_old_build BEFORE UPDATE OF only_row ON hookwharf.installation
FOR EACH STATEMENT WHEN (hookwharf.reject_old_build()) EXECUTE FUNCTION suppress_redundant_updates_trigger();

-- Each call to a running process starts with a statement that names one of these columns.
ALTER TABLE hookwharf.keys RENAME last_used_at TO last_authenticated_at;
ALTER TABLE hookwharf.sessions RENAME is_link TO is_portal_link;
ALTER TABLE hookwharf.password_tries RENAME tries TO try_count;
ALTER TABLE hookwharf.installation RENAME key_check TO sealed_key_check;
-- Each round of a running relay does the same.
ALTER TABLE hookwharf.relayed_batches RENAME row_ids TO source_row_ids;

-- These writes need no call: retention, rollups, the review of Chorus admission, and a reseal in progress. Build 7 starts
-- a statement with the line "-- Name", and later builds with "-- name: Name".
DO $$
DECLARE
    table_name text;
BEGIN
    FOREACH table_name IN ARRAY '{installation,endpoints,secrets,receipts,rollups}'::text[] LOOP
        EXECUTE format(
            'CREATE TRIGGER reject_old_statement BEFORE UPDATE OR DELETE ON hookwharf.%I FOR EACH STATEMENT
             WHEN (CASE WHEN current_query() ~ %L THEN hookwharf.reject_old_build() END)
             EXECUTE FUNCTION suppress_redundant_updates_trigger()',
            table_name, E'^-- (PurgeReceipts|AddCounts|SetClosedBy|Reseal(Secret|Headers|Receipt))\n');
    END LOOP;
END $$;

-- Migration 0010 locks `endpoints` before the other tables that an emit reads. Until 0011 replaces this function, an
-- emit takes its locks in that order too, so that the two cannot deadlock.
CREATE OR REPLACE FUNCTION hookwharf.emit(event text) RETURNS text
LANGUAGE plpgsql VOLATILE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off
SET enable_material = off SET join_collapse_limit = 1 SET jit = off SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    e      record := hookwharf.read_event(event);
    stored record;
BEGIN
    LOCK TABLE hookwharf.endpoints IN ACCESS SHARE MODE;
    SELECT * INTO stored FROM hookwharf.append_events(
        '{1}', ARRAY[e.team], ARRAY[e.type], ARRAY[e.payload], ARRAY[e.key], ARRAY[e.tags], ARRAY[e.context],
        NULL, NULL, NULL);
    IF stored.refusal IS NOT NULL THEN
        stored.event_id := hookwharf.reject_event(
            stored.refusal, stored.detail, e.team, e.type, e.payload, e.key, e.tags, e.context);
    END IF;
    RETURN CASE WHEN e.team = '_chorus' THEN 'webhook_outbox_event:' ELSE 'evt_' END || encode(uuid_send(stored.event_id), 'hex');
END $$;
