package schema

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/golang-migrate/migrate/v4"
	"github.com/golang-migrate/migrate/v4/database"
	driver "github.com/golang-migrate/migrate/v4/database/pgx/v5"
	"github.com/golang-migrate/migrate/v4/source/iofs"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/wait"
)

var (
	sqlDescribeDatabase = statement("DescribeDatabase")
	sqlCreateSchema     = statement("CreateSchema")
)

const (
	// How long a replica waits for another one's migration.
	migrationLockTimeout = time.Hour

	// Applications' emits queue behind a migration that waits for a table lock, so it waits briefly and retries. The
	// timeout is below the default deadlock_timeout of 1 s, so that the migration, not the application, is rolled back.
	tableLockTimeout = 200 * time.Millisecond
	retryDelay       = 300 * time.Millisecond
	// Autovacuum is cancelled only for a waiter that outlasts deadlock_timeout, so every 20th attempt does.
	longTableLockTimeout = 1500 * time.Millisecond
	longAttemptInterval  = 20
)

// Migrate brings the database up to Latest. It holds a session lock, so url must not lead through a pooler in
// transaction mode. Several callers may run it at once.
func Migrate(ctx context.Context, url string) error {
	pool, err := postgres.OpenSessions(ctx, url, 2)
	if err != nil {
		return err
	}
	defer pool.Close()
	if err := Check(ctx, pool); !errors.Is(err, ErrSchemaTooOld) {
		return err
	}
	if err := checkEncoding(ctx, pool); err != nil {
		return err
	}
	if _, err := pool.Exec(ctx, sqlCreateSchema); err != nil {
		return fmt.Errorf("create the schema hookwharf: %w", err)
	}
	source, err := iofs.New(Files(), ".")
	if err != nil {
		return err
	}
	target, err := driver.WithInstance(stdlib.OpenDBFromPool(pool.Pool), &driver.Config{SchemaName: "hookwharf", MigrationsTable: "schema_version"})
	if err != nil {
		return fmt.Errorf("open hookwharf.schema_version: %w", err)
	}
	defer target.Close()
	sleep := func() bool { return wait.Sleep(ctx, retryDelay) }
	migrator, err := migrate.NewWithInstance("embedded", source, "postgres", lockRetryingDriver{target, sleep})
	if err != nil {
		return err
	}
	migrator.LockTimeout = migrationLockTimeout
	return describeError(migrator.Up())
}

// checkEncoding refuses a first installation in a database that cannot store all of Unicode.
func checkEncoding(ctx context.Context, db postgres.Querier) error {
	target, err := postgres.One[struct {
		Encoding, Name string
		IsInstalled    bool
	}](ctx, db, sqlDescribeDatabase)
	if err != nil {
		return fmt.Errorf("read the database's encoding: %w", err)
	}
	if target.IsInstalled || target.Encoding == "UTF8" || target.Encoding == "SQL_ASCII" {
		return nil
	}
	return fmt.Errorf("the database %q has the encoding %s, and Hookwharf needs UTF8 or SQL_ASCII; "+
		"create one with `CREATE DATABASE hookwharf TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C'`", target.Name, target.Encoding)
}

// lockRetryingDriver runs each migration under a short lock_timeout, until it gets its locks. A migration is one
// transaction, so a failed attempt leaves nothing behind.
type lockRetryingDriver struct {
	database.Driver
	// Waits between attempts, and returns false to give up.
	sleep func() bool
}

func (d lockRetryingDriver) Run(migration io.Reader) error {
	sql, err := io.ReadAll(migration)
	if err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		timeout := tableLockTimeout
		if attempt%longAttemptInterval == 0 {
			timeout = longTableLockTimeout
			slog.Warn("the migration is waiting for a long transaction that uses Hookwharf's tables", "attempts", attempt)
		}
		// The prefix shares the first line, so that errors keep their line numbers.
		err := d.Driver.Run(strings.NewReader(fmt.Sprintf("SET LOCAL lock_timeout = %d; %s", timeout.Milliseconds(), sql)))
		failure, _ := errors.AsType[database.Error](err)
		if state := postgres.State(failure.OrigErr); state != postgres.LockNotAvailable && state != postgres.Deadlock || !d.sleep() {
			return err
		}
	}
}

func describeError(err error) error {
	if err == nil || errors.Is(err, migrate.ErrNoChange) {
		return nil
	}
	if dirty, ok := errors.AsType[migrate.ErrDirty](err); ok {
		return fmt.Errorf("migration %d was interrupted; see \"An interrupted migration\" in docs/upgrading.md", dirty.Version)
	}
	// The library's own text quotes the whole file.
	if failed, ok := errors.AsType[database.Error](err); ok {
		return fmt.Errorf("migrate: line %d: %w", failed.Line, failed.OrigErr)
	}
	return fmt.Errorf("migrate: %w", err)
}
