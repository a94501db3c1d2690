// Package postgres opens the database, overrides its default settings and classifies its errors. It works through a
// pooler in transaction mode.
package postgres

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Querier is a pool or a transaction.
type Querier interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
	SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults
}

// SQLSTATEs that callers act on.
const (
	UniqueViolation     = "23505"
	ForeignKeyViolation = "23503"
	LockNotAvailable    = "55P03"
	Deadlock            = "40P01"
	readOnlyTransaction = "25006"
)

// State returns err's SQLSTATE, or "" if it did not come from the server.
func State(err error) string {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		return server.Code
	}
	return ""
}

// Unavailable reports whether err means that the database is away, frozen or read-only, and a retry may succeed.
func Unavailable(err error) bool {
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return true
	}
	if state := State(err); state != "" {
		// The classes: connection, rollback, resources, operator intervention, system.
		return state == readOnlyTransaction || state == LockNotAvailable ||
			slices.Contains([]string{"08", "40", "53", "57", "58"}, state[:2])
	}
	_, network := errors.AsType[net.Error](err)
	return network || pgconn.SafeToRetry(err) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) ||
		errors.Is(err, pgconn.ErrConnClosed)
}

// All runs a query and scans its rows into structs, by column name.
func All[T any](ctx context.Context, db Querier, sql string, args ...any) ([]T, error) {
	rows, _ := db.Query(ctx, sql, args...) // the rows carry the error
	return pgx.CollectRows(rows, pgx.RowToStructByNameLax[T])
}

// One is All for a single row. It returns pgx.ErrNoRows when there is none.
func One[T any](ctx context.Context, db Querier, sql string, args ...any) (T, error) {
	rows, _ := db.Query(ctx, sql, args...) // the rows carry the error
	return pgx.CollectOneRow(rows, pgx.RowToStructByNameLax[T])
}
