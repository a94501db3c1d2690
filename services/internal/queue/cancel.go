package queue

import (
	"context"
	_ "embed"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

//go:embed cancel.sql
var cancelFile string

var insertCancellation = postgres.Statements(cancelFile)("InsertCancellation")

// Cancellation blocks the events that were created in a window and match its other fields. A nil field matches all.
type Cancellation struct {
	CreatedAfter  time.Time
	CreatedBefore time.Time
	TeamID        *int64
	Types         []string
	EmitterID     *int64
	CreatedBy     string
	CreatedAt     time.Time
}

// CancelEvents stores c, has the affected deliveries purged, and returns the cancellation's id. The events of
// exemptTeamID cannot be cancelled, so its endpoints are not notified.
func CancelEvents(ctx context.Context, tx pgx.Tx, c *Cancellation, exemptTeamID int64) (id int64, err error) {
	batch := postgres.IndexedBatch()
	batch.Queue(insertCancellation, c.CreatedAfter, c.CreatedBefore, c.TeamID, c.Types, c.EmitterID, c.CreatedBy, c.CreatedAt).
		QueryRow(func(row pgx.Row) error { return row.Scan(&id) })
	batch.Queue(notifyPurgeOfQueued, c.TeamID, exemptTeamID)
	err = tx.SendBatch(ctx, batch).Close()
	return id, err
}
