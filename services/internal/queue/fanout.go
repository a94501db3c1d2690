package queue

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

//go:embed fanout.sql
var fanOutFile string

var (
	fanOutStatement          = postgres.Statements(fanOutFile)
	takeFromOutboxOrFail     = fanOutStatement("TakeFromOutboxOrFail")
	deferToOutbox            = fanOutStatement("DeferToOutbox")
	insertLeaseBatchIfActive = fanOutStatement("InsertLeaseBatchIfActive")
	enqueueIfActive          = fanOutStatement("EnqueueIfActive")
	recordBlocked            = fanOutStatement("RecordBlocked")
	recordUnmatched          = fanOutStatement("RecordUnmatched")
	rejectEvents             = fanOutStatement("RejectEvents")
	countMaterialized        = fanOutStatement("CountMaterialized")
)

// NewDelivery is an event on its way to an endpoint, under the revision that matched it.
type NewDelivery struct {
	Event       *Event
	Revision    *delivery.Revision
	Prerendered []byte
	// OrderingKey is set on an ordered delivery, and NeedsMatch when Revision could not be matched. Both are queued.
	OrderingKey string
	NeedsMatch  bool
	// LeaseDuration is set on a leased delivery, in whole seconds.
	LeaseDuration time.Duration
	// ErrorCode and ErrorDetail are set on a blocked one.
	ErrorCode, ErrorDetail string
}

// Rejection is an event that failed validation after a SQL emit.
type Rejection struct {
	EventID ids.Event
	Code    string
}

// FanOut is what fanning out some events writes, in one transaction.
type FanOut struct {
	// ReplicaID must be active if Leased or Queued is not empty.
	ReplicaID int64
	// Taken are removed from the outbox, and Deferred are added to it.
	Taken, Deferred []*Event
	// Leased start their first attempt with this commit. Queued wait for a claim. Blocked end at once.
	Leased, Queued, Blocked []NewDelivery
	Unmatched               []*Event
	Rejected                []Rejection
	// MaterializedCount is added to hookwharf.tallies.
	MaterializedCount int

	// Batch identifies the row that holds Leased, after the commit.
	Batch LeaseBatch
}

// LeaseBatch is a row of hookwharf.lease_batches.
type LeaseBatch struct {
	ID       int64
	LeasedAt time.Time
}

// CommitFanOut writes f. Without leases the commit does not wait for the disk: if a crash undoes it, the events are
// in the outbox again.
func CommitFanOut(ctx context.Context, db postgres.Querier, f *FanOut) error {
	batch := postgres.IndexedBatch()
	if len(f.Leased) == 0 {
		batch = postgres.RedoableBatch()
	}
	f.addStatements(batch)
	if err := db.SendBatch(ctx, batch).Close(); err != nil {
		return fmt.Errorf("commit the fan-out: %w", err)
	}
	return nil
}

// addStatements leaves out each statement that has no rows: starting one costs as much as several deliveries.
func (f *FanOut) addStatements(batch *pgx.Batch) {
	if len(f.Taken) > 0 {
		batch.Queue(takeFromOutboxOrFail, teamIDsOf(f.Taken), seqsOf(f.Taken))
	}
	if len(f.Deferred) > 0 {
		batch.Queue(deferToOutbox, teamIDsOf(f.Deferred), seqsOf(f.Deferred), idsOf(f.Deferred))
	}
	if len(f.Leased) > 0 {
		var shards Shards
		for i := range f.Leased {
			shards |= ShardOf(f.Leased[i].Event.TeamID)
		}
		batch.Queue(insertLeaseBatchIfActive, appendDeliveryColumns([]any{f.ReplicaID, shards}, f.Leased,
			column(f.Leased, getSize),
			column(f.Leased, func(d *NewDelivery) int32 { return int32(d.LeaseDuration / time.Second) }),
			bytesColumn(f.Leased, getPrerendered),
		)...).Query(collectStruct(&f.Batch))
	}
	if len(f.Queued) > 0 {
		batch.Queue(enqueueIfActive, appendDeliveryColumns([]any{f.ReplicaID}, f.Queued,
			column(f.Queued, getSize),
			sparseColumn(f.Queued, func(d *NewDelivery) (int64, bool) { return d.Event.Seq, d.OrderingKey != "" }),
			textColumn(f.Queued, func(d *NewDelivery) string { return d.OrderingKey }),
			bytesColumn(f.Queued, getPrerendered),
			sparseColumn(f.Queued, func(d *NewDelivery) (bool, bool) { return true, d.NeedsMatch }),
		)...)
	}
	if len(f.Blocked) > 0 {
		batch.Queue(recordBlocked, appendDeliveryColumns(nil, f.Blocked,
			textColumn(f.Blocked, func(d *NewDelivery) string { return d.ErrorCode }),
			textColumn(f.Blocked, func(d *NewDelivery) string { return d.ErrorDetail }),
		)...)
	}
	if len(f.Unmatched) > 0 {
		batch.Queue(recordUnmatched, teamIDsOf(f.Unmatched), idsOf(f.Unmatched))
	}
	if len(f.Rejected) > 0 {
		batch.Queue(rejectEvents,
			uuidColumn(f.Rejected, func(r *Rejection) ids.Event { return r.EventID }),
			column(f.Rejected, func(r *Rejection) string { return r.Code }))
	}
	if f.MaterializedCount > 0 {
		batch.Queue(countMaterialized, f.MaterializedCount)
	}
}

// appendDeliveryColumns appends the columns that every statement on deliveries takes, and then more.
func appendDeliveryColumns(args []any, deliveries []NewDelivery, more ...any) []any {
	args = append(args,
		uuidColumn(deliveries, func(d *NewDelivery) ids.Event { return d.Event.ID }),
		column(deliveries, func(d *NewDelivery) int64 { return d.Revision.EndpointID }),
		column(deliveries, func(d *NewDelivery) int64 { return d.Event.TeamID }),
		column(deliveries, func(d *NewDelivery) time.Time { return d.Event.CreatedAt }),
		column(deliveries, func(d *NewDelivery) int32 { return int32(d.Revision.Number) }),
		column(deliveries, func(d *NewDelivery) int32 { return int32(d.Revision.SecretVersion) }))
	return append(args, more...)
}

func getSize(d *NewDelivery) int32         { return int32(d.Event.Size) }
func getPrerendered(d *NewDelivery) []byte { return d.Prerendered }

func teamIDsOf(events []*Event) []int64 {
	return column(events, func(e **Event) int64 { return (*e).TeamID })
}

func seqsOf(events []*Event) []int64 {
	return column(events, func(e **Event) int64 { return (*e).Seq })
}

func idsOf(events []*Event) pgtype.FlatArray[pgtype.UUID] {
	return uuidColumn(events, func(e **Event) ids.Event { return (*e).ID })
}
