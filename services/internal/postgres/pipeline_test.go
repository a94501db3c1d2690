package postgres_test

import (
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/internal/testdb"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

func openPool(t *testing.T, url string, size int) *postgres.Pool {
	t.Helper()
	pool, err := postgres.Open(t.Context(), url, size)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	return pool
}

func execute(t *testing.T, db postgres.Querier, sql string, args ...any) {
	t.Helper()
	_, err := db.Exec(t.Context(), sql, args...)
	require.NoError(t, err)
}

func queryValue[T any](t *testing.T, db postgres.Querier, sql string, args ...any) (value T) {
	t.Helper()
	require.NoError(t, db.QueryRow(t.Context(), sql, args...).Scan(&value))
	return value
}

func TestRunPipelined_CommitsBothBatchesOrNeither(t *testing.T) {
	t.Parallel()
	pool := openPool(t, testdb.Empty(t).URL, 1)
	execute(t, pool, "CREATE TABLE numbers (n integer PRIMARY KEY CHECK (n > 0))")
	insertPair := func(firstNumber, secondNumber int, nextErr error) error {
		first := postgres.IndexedBatch()
		first.Queue("INSERT INTO numbers VALUES ($1)", firstNumber)
		return pool.RunPipelined(t.Context(), first, func() (*pgx.Batch, error) {
			second := &pgx.Batch{}
			second.Queue("INSERT INTO numbers VALUES ($1)", secondNumber)
			second.Queue("SELECT current_setting('idle_in_transaction_session_timeout') || current_setting('enable_seqscan')").
				QueryRow(func(row pgx.Row) error {
					var settings string
					require.NoError(t, row.Scan(&settings))
					require.Equal(t, "5soff", settings)
					return nil
				})
			return second, nextErr
		})
	}
	nextErr := errors.New("next failed")
	require.NoError(t, insertPair(1, 2, nil))
	require.Equal(t, postgres.UniqueViolation, postgres.State(insertPair(1, 3, nil)))
	require.Equal(t, postgres.UniqueViolation, postgres.State(insertPair(4, 2, nil)))
	require.ErrorIs(t, insertPair(5, 6, nextErr), nextErr)

	require.Equal(t, []int{1, 2}, queryValue[[]int](t, pool, "SELECT array_agg(n ORDER BY n) FROM numbers"))
	require.Equal(t, "0", queryValue[string](t, pool, "SHOW idle_in_transaction_session_timeout"))
	require.EqualValues(t, 1, pool.Stat().NewConnsCount(), "a rollback keeps the connection")
}
