// Package testdb gives each test a database of its own on a shared server, and moves its clock.
package testdb

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"
)

// An ordinary role, with no privilege but its ownership of the test databases.
const owner = "hookwharf_test"

// TB is the part of testing.TB that is needed here, so that a program can stand in for a test.
type TB interface {
	require.TestingT
	Helper()
	Cleanup(func())
}

// Database is dropped when its test ends.
type Database struct {
	// URL connects as the owner, which is no superuser.
	URL string
	// AdminURL connects as the superuser.
	AdminURL string
}

// Empty makes a database without the schema.
func Empty(t TB) Database {
	t.Helper()
	return clone(t, connect(t), "template0")
}

// EmptyWithEncoding is Empty with a server encoding, such as LATIN1.
func EmptyWithEncoding(t TB, encoding string) Database {
	t.Helper()
	return clone(t, connect(t), "template0 ENCODING "+encoding+" LOCALE 'C'")
}

// Migrated makes a copy of the template for these migrations. The first caller builds the template with migrate.
func Migrated(t TB, migrations fs.FS, migrate func(url string) error) Database {
	t.Helper()
	admin := connect(t)
	template := "hookwharf_template_" + fingerprint(t, migrations)
	once(t, admin, "SELECT EXISTS (SELECT FROM pg_database WHERE datname = $1)", template, func() {
		// Built under another name, so that a failure leaves no template.
		draft := template + "_draft"
		execute(t, admin, "DROP DATABASE IF EXISTS "+draft+" WITH (FORCE)")
		execute(t, admin, "CREATE DATABASE "+draft+" TEMPLATE template0 OWNER "+owner)
		require.NoError(t, migrate(locate(t, admin, draft).URL))
		execute(t, admin, "ALTER DATABASE "+draft+" RENAME TO "+template)
	})
	return clone(t, admin, template)
}

// MoveTime adds d to the clock that hookwharf.now() reads. Moves add up.
func MoveTime(t TB, db *pgxpool.Pool, d time.Duration) {
	t.Helper()
	var micros int64
	require.NoError(t, db.QueryRow(context.Background(),
		"SELECT (extract(epoch FROM hookwharf.now() - statement_timestamp()) * 1000000)::bigint").Scan(&micros))
	_, err := db.Exec(context.Background(), fmt.Sprintf(`CREATE OR REPLACE FUNCTION hookwharf.now() RETURNS timestamptz
		LANGUAGE sql STABLE PARALLEL SAFE AS $$ SELECT statement_timestamp() + interval '%d microseconds' $$`, micros+d.Microseconds()))
	require.NoError(t, err)
}

func connect(t TB) *pgx.Conn {
	t.Helper()
	cluster, err := Cluster()
	require.NoError(t, err)
	admin, err := pgx.Connect(context.Background(), cluster)
	require.NoError(t, err)
	t.Cleanup(func() { _ = admin.Close(context.Background()) })
	once(t, admin, "SELECT EXISTS (SELECT FROM pg_roles WHERE rolname = $1)", owner, func() {
		execute(t, admin, "CREATE ROLE "+owner+" LOGIN PASSWORD '"+ownerPassword(admin)+"'")
	})
	return admin
}

// once runs create unless the query finds the name, in one process at a time.
func once(t TB, admin *pgx.Conn, query, name string, create func()) {
	t.Helper()
	execute(t, admin, "SELECT pg_advisory_lock(hashtext($1))", name)
	defer execute(t, admin, "SELECT pg_advisory_unlock(hashtext($1))", name)
	var exists bool
	require.NoError(t, admin.QueryRow(context.Background(), query, name).Scan(&exists))
	if !exists {
		create()
	}
}

func clone(t TB, admin *pgx.Conn, template string) Database {
	t.Helper()
	name := "hookwharf_test_" + strings.ToLower(rand.Text())
	execute(t, admin, "CREATE DATABASE "+name+" TEMPLATE "+template+" OWNER "+owner)
	t.Cleanup(func() { execute(t, admin, "DROP DATABASE "+name+" WITH (FORCE)") })
	database := locate(t, admin, name)
	if os.Getenv(UnusualDefaultsVariable) != "" {
		SetUnusualDefaults(t, database)
	}
	return database
}

func locate(t TB, admin *pgx.Conn, name string) Database {
	t.Helper()
	address, err := url.Parse(admin.Config().ConnString())
	require.NoError(t, err)
	address.Path = "/" + name
	adminURL := address.String()
	address.User = url.UserPassword(owner, ownerPassword(admin))
	return Database{URL: address.String(), AdminURL: adminURL}
}

// ownerPassword is known to whoever knows the superuser's.
func ownerPassword(admin *pgx.Conn) string {
	return fmt.Sprintf("%.12x", sha256.Sum256([]byte(admin.Config().Password)))
}

func fingerprint(t TB, migrations fs.FS) string {
	t.Helper()
	names, err := fs.Glob(migrations, "*.sql")
	require.NoError(t, err)
	require.NotEmpty(t, names)
	hash := sha256.New()
	for _, name := range names {
		text, err := fs.ReadFile(migrations, name)
		require.NoError(t, err)
		hash.Write(text)
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil))
}

func execute(t TB, admin *pgx.Conn, sql string, args ...any) {
	t.Helper()
	_, err := admin.Exec(context.Background(), sql, args...)
	require.NoError(t, err)
}
