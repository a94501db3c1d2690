package postgres_test

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/hookwharf/hookwharf/internal/testdb"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

const (
	waitTimeout  = time.Minute
	pollInterval = 10 * time.Millisecond
)

func TestWatchdog_ClosesSilentConnections(t *testing.T) {
	forEachRoute(t, func(t *testing.T, isPooler bool) {
		route := startProxy(t, testdb.Empty(t).URL, isPooler)
		pool := openPool(t, route.url, 4)
		ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
		defer cancel()
		tx, err := pool.Begin(ctx)
		require.NoError(t, err)
		execute(t, tx, "SELECT pg_advisory_xact_lock(1)")
		execute(t, pool, "SELECT 'leaves an idle connection'")

		route.silenceOpenConnections()
		err = tx.Commit(ctx)
		require.NoError(t, ctx.Err())
		require.True(t, postgres.Unavailable(err), "%v", err)

		execute(t, pool, "SELECT 'does not get the idle connection'")
		if !isPooler {
			_, err = pool.Exec(ctx, "SELECT pg_advisory_xact_lock(1)")
			require.NoError(t, err, "the abandoned backend has released its lock")
		}
	})
}

func TestWatchdog_KeepsLockWaitsAndIdleTransactions(t *testing.T) {
	forEachRoute(t, func(t *testing.T, isPooler bool) {
		route := startProxy(t, testdb.Empty(t).URL, isPooler)
		pool := openPool(t, route.url, 2)
		var waiter errgroup.Group
		require.NoError(t, pgx.BeginFunc(t.Context(), pool, func(holder pgx.Tx) error {
			execute(t, holder, "SELECT pg_advisory_xact_lock(1)")
			before := route.roundTrips.Load()
			waiter.Go(func() error {
				_, err := pool.Exec(t.Context(), "SELECT pg_advisory_xact_lock(1)")
				return err
			})
			// The two connections' setup takes at most 6 of these. The rest are probes, more than would close a connection.
			require.Eventually(t, func() bool { return route.roundTrips.Load()-before >= 11 }, waitTimeout, pollInterval)
			return nil
		}))
		require.NoError(t, waiter.Wait())
	})
}
