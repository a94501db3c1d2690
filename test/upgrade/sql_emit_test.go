package upgrade_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/hookwharf/hookwharf/internal/testdb"
	"github.com/hookwharf/hookwharf/test/harness"
)

func TestUpgrade_SQLEmitWorksThroughout(t *testing.T) {
	t.Parallel()
	database := testdb.Empty(t)
	restoreDump(t, database.URL, databaseDumpPath)
	pool, err := pgxpool.New(t.Context(), database.URL+"&pool_max_conns=8")
	require.NoError(t, err)
	t.Cleanup(pool.Close)

	var emitCount atomic.Int64
	emit := func(tx pgx.Tx) error {
		event := fmt.Sprintf(`{"team_id":"acme","type":"during.upgrade","idempotency_key":"key-%d","data":1}`, emitCount.Add(1))
		_, err := tx.Exec(t.Context(), "SELECT hookwharf.emit($1::text)", event)
		return err
	}
	ctx, stopEmitting := context.WithCancel(t.Context())
	defer stopEmitting()
	var emitters errgroup.Group
	for range 3 {
		emitters.Go(func() (err error) {
			for err == nil && ctx.Err() == nil {
				err = pgx.BeginFunc(t.Context(), pool, emit)
			}
			return err
		})
	}
	waitForEmits := func() {
		target := emitCount.Load() + 20
		harness.WaitUntil(t, func() bool { return emitCount.Load() >= target }, "the emitters make progress")
	}

	// This transaction has the old functions in its caches, holds no lock, and stays open until after the migration.
	spanning, err := pool.Acquire(t.Context())
	require.NoError(t, err)
	defer spanning.Release()
	require.NoError(t, pgx.BeginFunc(t.Context(), spanning, emit))
	spanningTx, err := spanning.Begin(t.Context())
	require.NoError(t, err)

	// This one has emitted, so it blocks the migration. Other emits must not wait for it.
	blockingTx, err := pool.Begin(t.Context())
	require.NoError(t, err)
	defer func() { _ = blockingTx.Rollback(context.Background()) }()
	require.NoError(t, emit(blockingTx))
	migration := harness.Background(t, harness.Command(t, []string{"HOOKWHARF_DATABASE_URL=" + database.URL}, "migrate"))
	migration.Await(func() (isWaiting bool) {
		require.NoError(t, pool.QueryRow(t.Context(), `SELECT EXISTS (SELECT FROM pg_locks JOIN pg_database d ON d.oid = database
			WHERE datname = current_database() AND mode = 'AccessExclusiveLock' AND NOT granted)`).Scan(&isWaiting))
		return isWaiting
	}, "the migration waits for a lock")
	waitForEmits()
	require.NoError(t, emit(blockingTx))
	require.NoError(t, blockingTx.Commit(t.Context()))

	require.NoError(t, migration.Wait(), migration.Logs())
	require.NoError(t, emit(spanningTx))
	require.NoError(t, spanningTx.Commit(t.Context()))
	stopEmitting()
	require.NoError(t, emitters.Wait())

	var storedCount int64
	require.NoError(t, pool.QueryRow(t.Context(), `SELECT count(*) FROM hookwharf.events e JOIN hookwharf.outbox o ON o.event_id = e.id
		WHERE e.type = 'during.upgrade' AND e.rejected_code IS NULL`).Scan(&storedCount))
	require.Equal(t, emitCount.Load(), storedCount)
}
