package testdb

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// UnusualDefaultsVariable, if set, applies SetUnusualDefaults to every test database.
const UnusualDefaultsVariable = "HOOKWHARF_TEST_UNUSUAL_DEFAULTS"

// SetUnusualDefaults gives database a publication FOR ALL TABLES, and its owner's new sessions serializable
// transactions, synchronous_commit off and a statement_timeout of one second. The superuser's sessions are unaffected.
func SetUnusualDefaults(t TB, database Database) {
	t.Helper()
	admin, err := pgx.Connect(context.Background(), database.AdminURL)
	require.NoError(t, err)
	defer admin.Close(context.Background())
	set := "ALTER ROLE " + owner + " IN DATABASE " + admin.Config().Database + " SET "
	execute(t, admin, set+"default_transaction_isolation = serializable;"+set+"synchronous_commit = off;"+set+"statement_timeout = '1s';"+
		"DROP PUBLICATION IF EXISTS all_tables; CREATE PUBLICATION all_tables FOR ALL TABLES")
}
