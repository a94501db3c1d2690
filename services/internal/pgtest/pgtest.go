// Package pgtest gives the services' tests a fresh, migrated database.
package pgtest

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/internal/testdb"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/schema"
)

const poolSize = 16

// New returns a superuser's pool on a database that is dropped when the test ends. Its URL is
// pool.Config().ConnString().
func New(t testing.TB) *postgres.Pool {
	t.Helper()
	database := testdb.Migrated(t, schema.Files(), func(url string) error { return schema.Migrate(context.Background(), url) })
	pool, err := postgres.Open(context.Background(), database.AdminURL, poolSize)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	return pool
}

// MoveTime adds d to the database's clock. Moves add up.
func MoveTime(t testing.TB, pool *postgres.Pool, d time.Duration) {
	t.Helper()
	testdb.MoveTime(t, pool.Pool, d)
}

// ListTablesWithoutReplicaIdentity returns the schema's tables that would refuse UPDATE and DELETE under a publication
// FOR ALL TABLES.
func ListTablesWithoutReplicaIdentity(t testing.TB, pool *postgres.Pool) (tables []string) {
	t.Helper()
	require.NoError(t, pool.QueryRow(context.Background(), `
		SELECT array_agg(relname) FROM pg_class
		WHERE relnamespace = 'hookwharf'::regnamespace AND relkind = 'r' AND relpersistence = 'p' AND relreplident <> 'f'
		  AND pg_get_replica_identity_index(oid) IS NULL`).Scan(&tables))
	return tables
}
