package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

var pinSearch = statement("PinSearch")

// SearchBatch starts a batch that reads the large tables with optional filters. Its statements are planned for their
// arguments, so that a filter which is not set costs nothing, and walk indexes whatever the statistics say.
func SearchBatch() *pgx.Batch { return newBatch(pinSearch) }

// Search is All in a SearchBatch.
func Search[T any](ctx context.Context, db Querier, sql string, args ...any) ([]T, error) {
	var found []T
	batch := SearchBatch()
	batch.Queue(sql, args...).Query(func(rows pgx.Rows) (err error) {
		found, err = pgx.CollectRows(rows, pgx.RowToStructByNameLax[T])
		return err
	})
	if err := db.SendBatch(ctx, batch).Close(); err != nil {
		return nil, fmt.Errorf("search: %w", err)
	}
	return found, nil
}
