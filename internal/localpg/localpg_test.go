package localpg_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/internal/localpg"
)

func TestCommitsSurviveAKilledServer(t *testing.T) {
	t.Parallel()
	// As root, the server's account cannot enter this directory.
	config := localpg.Config{Dir: filepath.Join(t.TempDir(), "private", "postgres")}
	first, err := localpg.Start(t.Context(), config)
	require.NoError(t, err)
	defer first.Stop()
	conn, err := pgx.Connect(t.Context(), first.URL)
	require.NoError(t, err)
	_, err = conn.Exec(t.Context(), "CREATE TABLE kept AS SELECT current_setting('fsync') || current_setting('synchronous_commit') AS durable")
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(first.PID(), syscall.SIGKILL))
	<-first.Done()

	second, err := localpg.Start(t.Context(), config)
	require.NoError(t, err)
	defer second.Stop()
	conn, err = pgx.Connect(t.Context(), second.URL)
	require.NoError(t, err)
	var durable string
	require.NoError(t, conn.QueryRow(t.Context(), "SELECT durable FROM kept").Scan(&durable))
	require.Equal(t, "onon", durable)
}

func TestDataOfAnotherVersionIsLeftAlone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "data"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "data", "PG_VERSION"), []byte("99\n"), 0o600))
	_, err := localpg.Start(t.Context(), localpg.Config{Dir: dir})
	require.ErrorContains(t, err, "made by PostgreSQL 99, which is not installed")
}
