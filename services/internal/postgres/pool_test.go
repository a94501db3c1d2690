package postgres_test

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/internal/testdb"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

const selectSettings = `SELECT concat_ws(', ', current_setting('transaction_isolation'), current_setting('synchronous_commit'),
	current_setting('statement_timeout'))`

func TestPool_OverridesDefaultsWithoutExtraRoundTrips(t *testing.T) {
	forEachRoute(t, func(t *testing.T, isPooler bool) {
		database := testdb.Empty(t)
		testdb.SetUnusualDefaults(t, database)
		route := startProxy(t, database.URL, isPooler)
		pool, ctx := openPool(t, route.url, 1), t.Context()

		var settings string
		queueSelect := func(batch *pgx.Batch) *pgx.Batch {
			batch.Queue(selectSettings).QueryRow(func(row pgx.Row) error { return row.Scan(&settings) })
			return batch
		}
		const durable = "read committed, on, 0"
		for name, test := range map[string]struct {
			expected   string
			roundTrips int64
			run        func() error
		}{
			"QueryRow":      {durable, 1, func() error { return pool.QueryRow(ctx, selectSettings).Scan(&settings) }},
			"SendBatch":     {durable, 1, func() error { return pool.SendBatch(ctx, queueSelect(&pgx.Batch{})).Close() }},
			"IndexedBatch":  {durable, 1, func() error { return pool.SendBatch(ctx, queueSelect(postgres.IndexedBatch())).Close() }},
			"RedoableBatch": {"read committed, off, 0", 1, func() error { return pool.SendBatch(ctx, queueSelect(postgres.RedoableBatch())).Close() }},
			"Exec": {durable, 1, func() error {
				tag, err := pool.Exec(ctx, "SELECT WHERE $1 = ("+selectSettings+")", durable)
				if tag.RowsAffected() == 1 {
					settings = durable
				}
				return err
			}},
			"Begin": {durable, 3, func() error {
				return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error { return tx.QueryRow(ctx, selectSettings).Scan(&settings) })
			}},
			"RunPipelined": {durable, 2, func() error {
				return pool.RunPipelined(ctx, postgres.IndexedBatch(), func() (*pgx.Batch, error) { return queueSelect(&pgx.Batch{}), nil })
			}},
		} {
			// The first run prepares statements, and a connection that has been idle for a second is pinged.
			require.Eventually(t, func() bool {
				settings = ""
				before := route.roundTrips.Load()
				return test.run() == nil && route.roundTrips.Load()-before == test.roundTrips
			}, waitTimeout, pollInterval, "%s takes %d round trips", name, test.roundTrips)
			require.Equal(t, test.expected, settings, name)
		}
		execute(t, pool, "SELECT pg_sleep($1)", 1.1)

		if isPooler {
			require.Equal(t, "serializable, off, 1s", queryValue[string](t, pool.Pool, selectSettings), "the shared session is unchanged")
		}
	})
}

func TestPool_KeepsRemoteApply(t *testing.T) {
	forEachRoute(t, func(t *testing.T, isPooler bool) {
		pool := openPool(t, startProxy(t, testdb.Empty(t).URL, isPooler).url+"&synchronous_commit=remote_apply", 1)
		require.Equal(t, "remote_apply", queryValue[string](t, pool, "SHOW synchronous_commit"))
	})
}

func TestPool_ReportsErrorsAndReusesConnection(t *testing.T) {
	forEachRoute(t, func(t *testing.T, isPooler bool) {
		pool, ctx := openPool(t, startProxy(t, testdb.Empty(t).URL, isPooler).url, 1), t.Context()
		execute(t, pool, "CREATE TABLE numbers (n integer PRIMARY KEY DEFERRABLE INITIALLY DEFERRED)")
		const insert = "INSERT INTO numbers VALUES ($1) RETURNING n"
		require.Equal(t, 1, queryValue[int](t, pool, insert, 1))

		// The violation is raised by the commit, after the row has been returned.
		_, err := pool.Exec(ctx, insert, 1)
		require.Equal(t, postgres.UniqueViolation, postgres.State(err))
		require.Equal(t, postgres.UniqueViolation, postgres.State(pool.QueryRow(ctx, insert, 1).Scan(new(int))))
		_, err = postgres.All[struct{ N int }](ctx, pool, insert, 1)
		require.Equal(t, postgres.UniqueViolation, postgres.State(err))
		_, err = postgres.One[struct{ N int }](ctx, pool, insert, 1)
		require.Equal(t, postgres.UniqueViolation, postgres.State(err))

		require.ErrorContains(t, pool.QueryRow(ctx, "SELECT 1 / $1", 0).Scan(new(int)), "division by zero")
		require.ErrorContains(t, pool.QueryRow(ctx, "SELEKT").Scan(), "syntax error")
		require.ErrorIs(t, pool.QueryRow(ctx, "SELECT WHERE false").Scan(), pgx.ErrNoRows)
		execute(t, pool, "-- Vacuum\nVACUUM numbers")

		require.Equal(t, 1, queryValue[int](t, pool, "SELECT count(*) FROM numbers"))
		require.EqualValues(t, 1, pool.Stat().NewConnsCount())
	})
}

func TestPool_StoresAnyUnicodeInEveryEncoding(t *testing.T) {
	t.Parallel()
	const text = "José Álvarez 日本 😀"
	for _, encoding := range []string{"UTF8", "SQL_ASCII", "LATIN1", "WIN1252"} {
		pool := openPool(t, testdb.EmptyWithEncoding(t, encoding).URL, 1)
		require.Equal(t, text, queryValue[string](t, pool, "SELECT jsonb_build_array($1::text) ->> 0", text), encoding)
	}
}
