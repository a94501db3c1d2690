// Package dedupe lets a receiver act on each webhook once, though it may come more than once. The message's id is
// recorded in the same PostgreSQL transaction as its effect, so both happen or neither does.
package dedupe

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
)

// Schema makes the table, in the receiver's own database. Delete rows by received_at once they are older than the
// sender's replay window.
const Schema = `CREATE TABLE IF NOT EXISTS received_webhooks (
    consumer    text NOT NULL,
    id          text NOT NULL,
    received_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (consumer, id)
)`

const record = "INSERT INTO received_webhooks (consumer, id) VALUES ($1, $2) ON CONFLICT DO NOTHING"

// Tx is a pgx.Tx.
type Tx interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
}

// First records id and reports whether it is new. If not, answer 2xx and do nothing. While another transaction holds
// the same id, it waits to see whether that commits.
//
// One event has the same id at all its endpoints, so handlers that should each see it need different consumer names.
func First(ctx context.Context, tx Tx, consumer, id string) (bool, error) {
	tag, err := tx.Exec(ctx, record, consumer, id)
	return inserted(tag.RowsAffected(), err)
}

// FirstSQL is First for database/sql.
func FirstSQL(ctx context.Context, tx *sql.Tx, consumer, id string) (bool, error) {
	result, err := tx.ExecContext(ctx, record, consumer, id)
	if err != nil {
		return inserted(0, err)
	}
	return inserted(result.RowsAffected())
}

func inserted(rows int64, err error) (bool, error) {
	if err != nil {
		return false, fmt.Errorf("record the webhook's id: %w", err)
	}
	return rows == 1, nil
}
