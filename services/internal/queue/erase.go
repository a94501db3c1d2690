package queue

import (
	"context"
	_ "embed"

	"github.com/jackc/pgx/v5"

	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

//go:embed erase.sql
var eraseFile string

var (
	eraseStatement      = postgres.Statements(eraseFile)
	lockEventForErasure = eraseStatement("LockEventForErasure")
	awaitSettling       = eraseStatement("AwaitSettling")
	erasePreviews       = eraseStatement("ErasePreviews")
	erasePayload        = eraseStatement("ErasePayload")
)

// LockEventForErasure locks an event until tx ends. It returns pgx.ErrNoRows if the event does not exist.
func LockEventForErasure(ctx context.Context, tx pgx.Tx, id ids.Event) (teamID int64, erased bool, err error) {
	err = tx.QueryRow(ctx, lockEventForErasure, id).Scan(&teamID, &erased)
	return teamID, erased, err
}

// ErasePayload erases an event's payload and response previews, and has its queued deliveries purged.
// Call EraseLatePreviews after tx has committed.
func ErasePayload(ctx context.Context, tx pgx.Tx, id ids.Event) error {
	batch := &pgx.Batch{}
	batch.Queue(erasePayload, id)
	batch.Queue(notifyPurgeOfEvent, id)
	batch.Queue(erasePreviews, id)
	return tx.SendBatch(ctx, batch).Close()
}

// EraseLatePreviews erases the previews that were being recorded concurrently with ErasePayload. It uses one round
// trip, because all settling waits for its lock.
func EraseLatePreviews(ctx context.Context, db postgres.Querier, id ids.Event) error {
	batch := postgres.IndexedBatch()
	batch.Queue(awaitSettling)
	batch.Queue(erasePreviews, id)
	return db.SendBatch(ctx, batch).Close()
}
