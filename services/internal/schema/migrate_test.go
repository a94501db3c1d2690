package schema_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/internal/testdb"
	"github.com/hookwharf/hookwharf/services/internal/pgtest"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/schema"
)

func TestCheck_AdmitsBuildsFromMinimumBuild(t *testing.T) {
	t.Parallel()
	pool := pgtest.New(t)
	setSchema := func(version, minimumBuild int) {
		_, err := pool.Exec(t.Context(), `WITH updated AS (UPDATE hookwharf.schema_version SET version = $1)
			UPDATE hookwharf.installation SET minimum_build = $2`, version, minimumBuild)
		require.NoError(t, err)
	}
	setSchema(schema.Latest()+2, schema.Latest())
	require.NoError(t, schema.Check(t.Context(), pool))
	setSchema(schema.Latest()+2, schema.Latest()+1)
	require.ErrorIs(t, schema.Check(t.Context(), pool), schema.ErrBuildTooOld)
	require.ErrorIs(t, schema.Migrate(t.Context(), pool.Config().ConnString()), schema.ErrBuildTooOld)
}

// These are the first statements of the first release's commands, its readiness probe and its background writes.
func TestSchema_RejectsFirstRelease(t *testing.T) {
	t.Parallel()
	pool := pgtest.New(t)
	for _, sql := range []string{
		"SELECT version, dirty FROM hookwharf.schema_migrations",
		"UPDATE hookwharf.installation SET only_row = true WHERE false",
		"-- PurgeReceipts\nDELETE FROM hookwharf.receipts",
		"-- SetClosedBy\nUPDATE hookwharf.installation SET chorus_closed_by = NULL",
		"-- ResealSecret\nUPDATE hookwharf.secrets SET sealed = sealed",
		"-- AddCounts\nINSERT INTO hookwharf.rollups VALUES (0, 60, now(), 0, 0, 0, 0, 0, 0) ON CONFLICT ON CONSTRAINT rollups_pkey DO UPDATE SET failed = 1",
	} {
		_, err := pool.Exec(t.Context(), sql)
		require.ErrorContains(t, err, schema.ErrBuildTooOld.Error())
	}
}

func TestMigrate_RefusesNewInstallationInLegacyEncoding(t *testing.T) {
	t.Parallel()
	for _, encoding := range []string{"LATIN1", "WIN1252", "EUC_JP"} {
		url := testdb.EmptyWithEncoding(t, encoding).URL
		require.ErrorContains(t, schema.Migrate(t.Context(), url), "has the encoding "+encoding)
		pool, err := postgres.Open(t.Context(), url, 1)
		require.NoError(t, err)
		t.Cleanup(pool.Close)
		var hasSchema bool
		require.NoError(t, pool.QueryRow(t.Context(), "SELECT to_regnamespace('hookwharf') IS NOT NULL").Scan(&hasSchema))
		require.False(t, hasSchema)
	}
	require.NoError(t, schema.Migrate(t.Context(), testdb.EmptyWithEncoding(t, "SQL_ASCII").URL))
}

func TestSchema_EveryTableHasReplicaIdentity(t *testing.T) {
	t.Parallel()
	require.Empty(t, pgtest.ListTablesWithoutReplicaIdentity(t, pgtest.New(t)))
}
