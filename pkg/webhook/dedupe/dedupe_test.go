package dedupe_test

import (
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/hookwharf/hookwharf/internal/testdb"
	"github.com/hookwharf/hookwharf/pkg/webhook/dedupe"
)

func open(t *testing.T) *pgxpool.Pool {
	t.Helper()
	pool, err := pgxpool.New(t.Context(), testdb.Empty(t).URL)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	_, err = pool.Exec(t.Context(), dedupe.Schema)
	require.NoError(t, err)
	return pool
}

func TestOneOfManyConcurrentCopiesIsFirst(t *testing.T) {
	t.Parallel()
	pool := open(t)
	var (
		firsts atomic.Int32
		copies errgroup.Group
	)
	for range 8 {
		copies.Go(func() error {
			return pgx.BeginFunc(t.Context(), pool, func(tx pgx.Tx) error {
				first, err := dedupe.First(t.Context(), tx, "billing", "evt_1")
				if first {
					firsts.Add(1)
				}
				return err
			})
		})
	}
	require.NoError(t, copies.Wait())
	require.EqualValues(t, 1, firsts.Load())
}

func TestARollbackForgetsTheIDAndConsumersAreApart(t *testing.T) {
	t.Parallel()
	db := stdlib.OpenDBFromPool(open(t))
	defer db.Close()
	first := func(consumer string, commit bool) bool {
		tx, err := db.BeginTx(t.Context(), nil)
		require.NoError(t, err)
		isFirst, err := dedupe.FirstSQL(t.Context(), tx, consumer, "evt_1")
		require.NoError(t, err)
		if commit {
			require.NoError(t, tx.Commit())
		} else {
			require.NoError(t, tx.Rollback())
		}
		return isFirst
	}
	require.True(t, first("billing", false))
	require.True(t, first("billing", true))
	require.False(t, first("billing", true))
	require.True(t, first("search", true))
}
