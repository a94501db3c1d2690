package queue

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

//go:embed retention.sql
var retentionFile string

var (
	retentionStatement           = postgres.Statements(retentionFile)
	lockExpiredEvents            = retentionStatement("LockExpiredEvents")
	deleteEventsUnlessLive       = retentionStatement("DeleteEventsUnlessLive")
	deleteExpiredIdempotencyKeys = retentionStatement("DeleteExpiredIdempotencyKeys")
	deleteObsoleteCancellations  = retentionStatement("DeleteObsoleteCancellations")
	foldTallies                  = retentionStatement("FoldTallies")
	blockUnlessLeased            = retentionStatement("BlockUnlessLeased")
	countDeadRows                = retentionStatement("CountDeadRows")
	vacuumHotTables              = retentionStatement("VacuumHotTables")
)

// RetentionRules name the profiles for which an expired event is kept longer or is counted.
type RetentionRules struct {
	// AfterLastAttempt: the plan's retention period starts again when the event's last attempt ends.
	AfterLastAttempt []string
	DeadLetters      []DeadLetterRetention
	// Counted: the profile's history is summed in hookwharf.tallies.
	Counted []string
}

// DeadLetterRetention is how long a dead letter of a profile keeps its event, at most for the plan's retention period.
type DeadLetterRetention struct {
	Profile  string
	Duration time.Duration
}

// Expiry is the progress of one deletion in expiry order. The next one can start at Cursor.
type Expiry struct {
	RowCount int
	Cursor   time.Time
}

// DeleteExpiredEvents examines up to limit events that expired from `from` on. It deletes each with its history, or
// else sets the time at which it is examined again.
func DeleteExpiredEvents(ctx context.Context, db *postgres.Pool, rules *RetentionRules, from time.Time, limit int) (Expiry, error) {
	type expiredEvent struct {
		ID      ids.Event
		PurgeAt time.Time
	}
	var expired []expiredEvent
	lock := postgres.IndexedBatch()
	lock.Queue(lockExpiredEvents, limit, from).Query(collectStructs(&expired))
	err := db.RunPipelined(ctx, lock, func() (*pgx.Batch, error) {
		batch := &pgx.Batch{}
		if len(expired) > 0 {
			from = expired[len(expired)-1].PurgeAt
			batch.Queue(deleteEventsUnlessLive, uuidColumn(expired, func(e *expiredEvent) ids.Event { return e.ID }),
				rules.AfterLastAttempt,
				column(rules.DeadLetters, func(r *DeadLetterRetention) string { return r.Profile }),
				column(rules.DeadLetters, func(r *DeadLetterRetention) time.Duration { return r.Duration }),
				rules.Counted)
		}
		return batch, nil
	})
	if err != nil {
		return Expiry{}, fmt.Errorf("delete expired events: %w", err)
	}
	return Expiry{len(expired), from}, nil
}

// DeleteExpiredIdempotencyKeys deletes up to limit keys that expired from `from` on.
func DeleteExpiredIdempotencyKeys(ctx context.Context, db postgres.Querier, from time.Time, limit int) (Expiry, error) {
	rows, err := queryIndexed[Expiry](ctx, db, deleteExpiredIdempotencyKeys, limit, from)
	if err != nil {
		return Expiry{}, fmt.Errorf("delete expired idempotency keys: %w", err)
	}
	return rows[0], nil
}

// Compact deletes obsolete cancellations, and sums the rows of hookwharf.tallies into one.
func Compact(ctx context.Context, db postgres.Querier) error {
	batch := postgres.IndexedBatch()
	batch.Queue(deleteObsoleteCancellations)
	batch.Queue(foldTallies)
	if err := db.SendBatch(ctx, batch).Close(); err != nil {
		return fmt.Errorf("compact cancellations and tallies: %w", err)
	}
	return nil
}

// BlockedChunk is the result of BlockQueued.
type BlockedChunk struct {
	// Cursor is where the next chunk ends. It is nil when the endpoint has no earlier delivery.
	Cursor       *time.Time
	Profile      string
	BlockedCount int64
	// OrderingKeys are those of the blocked deliveries, whose successors may now be promoted.
	OrderingKeys []string
}

// BlockQueued examines about limit of an endpoint's deliveries from before `before`, newest first, and ends those whose
// endpoint is disabled or whose event is cancelled or erased.
func BlockQueued(ctx context.Context, db postgres.Querier, endpointID int64, before time.Time, limit int) (BlockedChunk, error) {
	rows, err := queryIndexed[BlockedChunk](ctx, db, blockUnlessLeased, endpointID, before, limit)
	if err != nil {
		return BlockedChunk{}, fmt.Errorf("block queued deliveries: %w", err)
	}
	return rows[0], nil
}

// CountDeadRows estimates what VacuumHotTables would reclaim, in queue rows. A lease batch counts as ten.
func CountDeadRows(ctx context.Context, db postgres.Querier) (rowCount int64, err error) {
	if err := db.QueryRow(ctx, countDeadRows).Scan(&rowCount); err != nil {
		return 0, fmt.Errorf("count dead rows: %w", err)
	}
	return rowCount, nil
}

// VacuumHotTables vacuums the tables whose rows are short-lived.
func VacuumHotTables(ctx context.Context, db *postgres.Pool) error {
	if _, err := db.Exec(ctx, vacuumHotTables); err != nil {
		return fmt.Errorf("vacuum: %w", err)
	}
	return nil
}
