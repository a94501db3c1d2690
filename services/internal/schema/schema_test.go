package schema_test

import (
	"fmt"
	"io/fs"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/hookwharf/hookwharf/internal/testdb"
	"github.com/hookwharf/hookwharf/services/internal/pgtest"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/schema"
)

func TestThreeReplicasMigrateAtOnceWithoutASuperuser(t *testing.T) {
	t.Parallel()
	url := testdb.Empty(t).URL
	pool, err := postgres.Open(t.Context(), url, 1)
	require.NoError(t, err)
	defer pool.Close()
	require.ErrorContains(t, schema.Check(t.Context(), pool), "run `hookwharf migrate`")

	var replicas errgroup.Group
	for range 3 {
		replicas.Go(func() error { return schema.Migrate(t.Context(), url) })
	}
	require.NoError(t, replicas.Wait())
	require.NoError(t, schema.Check(t.Context(), pool))
}

func TestVersionsOtherThanTheLatest(t *testing.T) {
	t.Parallel()
	pool := pgtest.New(t)
	set := func(version int, dirty bool) {
		_, err := pool.Exec(t.Context(), "UPDATE hookwharf.schema_version SET version = $1, dirty = $2", version, dirty)
		require.NoError(t, err)
	}
	set(schema.Latest()+1, false)
	require.NoError(t, schema.Check(t.Context(), pool))
	require.NoError(t, schema.Migrate(t.Context(), pool.Config().ConnString()))

	set(schema.Latest(), true)
	require.Error(t, schema.Check(t.Context(), pool))
	require.ErrorContains(t, schema.Migrate(t.Context(), pool.Config().ConnString()), "was interrupted")
}

func TestMigrationsAreNumberedWithoutGaps(t *testing.T) {
	t.Parallel()
	for version := 1; version <= schema.Latest(); version++ {
		names, err := fs.Glob(schema.Files(), fmt.Sprintf("%04d_*.up.sql", version))
		require.NoError(t, err)
		require.Len(t, names, 1, "version %d", version)
	}
}

func TestMovesOfTheClockAddUp(t *testing.T) {
	t.Parallel()
	pool := pgtest.New(t)
	pgtest.MoveTime(t, pool, 90*24*time.Hour)
	pgtest.MoveTime(t, pool, -time.Minute)
	var offset time.Duration
	require.NoError(t, pool.QueryRow(t.Context(), "SELECT hookwharf.now() - statement_timestamp()").Scan(&offset))
	require.Equal(t, 90*24*time.Hour-time.Minute, offset)
}
