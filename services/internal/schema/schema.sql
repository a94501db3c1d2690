-- name: DescribeDatabase
SELECT getdatabaseencoding() AS encoding, current_database() AS name,
       EXISTS (SELECT FROM pg_catalog.pg_tables WHERE schemaname = 'hookwharf' AND tablename = 'installation') AS is_installed;

-- name: CreateSchema
-- The lock orders replicas that start together. IF NOT EXISTS would ask for a privilege even when the schema is there.
DO $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('hookwharf schema'));
    IF NOT EXISTS (SELECT FROM pg_catalog.pg_namespace WHERE nspname = 'hookwharf') THEN
        CREATE SCHEMA hookwharf;
    END IF;
    -- The first release recorded the version in schema_migrations.
    IF (SELECT array_agg(tablename) FROM pg_catalog.pg_tables
        WHERE schemaname = 'hookwharf' AND tablename IN ('schema_migrations', 'schema_version')) = '{schema_migrations}' THEN
        CREATE TABLE hookwharf.schema_version (version bigint PRIMARY KEY, dirty boolean NOT NULL);
        INSERT INTO hookwharf.schema_version SELECT version, dirty FROM hookwharf.schema_migrations;
    END IF;
END $$;

-- name: LastAppliedMigration
SELECT version - dirty::integer FROM hookwharf.schema_version;

-- name: MinimumBuild
SELECT minimum_build FROM hookwharf.installation;
