package queue

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
)

//go:embed resync.sql
var resyncFile string

var (
	resyncStatement         = postgres.Statements(resyncFile)
	batchesOfShardsOrEvents = resyncStatement("BatchesOfShardsOrEvents")
	leasesOfShards          = resyncStatement("LeasesOfShards")
	leasesOfDeliveries      = resyncStatement("LeasesOfDeliveries")
	scanQueueHeads          = resyncStatement("ScanQueueHeads")
	scanWaitingKeys         = resyncStatement("ScanWaitingKeys")
	shiftFutureDeliveries   = resyncStatement("ShiftFutureDeliveries")
	takeNotifications       = resyncStatement("TakeNotifications")
)

// ReadLeasesOfShards returns the outstanding leases of shards, whichever replica made them. It first moves those in
// lease batches to the queue.
func ReadLeasesOfShards(ctx context.Context, db postgres.Querier, shards Shards) ([]Lease, error) {
	return readLeases(ctx, db, []any{shards, nil}, leasesOfShards, shards)
}

// ReadLeasesOfDeliveries is ReadLeasesOfShards for those of the deliveries that are leased.
func ReadLeasesOfDeliveries(ctx context.Context, db postgres.Querier, deliveries []ids.Delivery) ([]Lease, error) {
	eventIDs := uuidColumn(deliveries, func(d *ids.Delivery) ids.Event { return d.Event })
	return readLeases(ctx, db, []any{0, eventIDs}, leasesOfDeliveries, eventIDs,
		column(deliveries, func(d *ids.Delivery) int64 { return d.Endpoint }),
		column(deliveries, func(d *ids.Delivery) int64 { return d.Series }))
}

func readLeases(ctx context.Context, db postgres.Querier, batchArgs []any, sql string, args ...any) ([]Lease, error) {
	batches, err := queryIndexed[struct{ ID int64 }](ctx, db, batchesOfShardsOrEvents, batchArgs...)
	if err != nil {
		return nil, fmt.Errorf("find lease batches: %w", err)
	}
	if len(batches) > 0 {
		closing := column(batches, func(b *struct{ ID int64 }) BatchResults { return BatchResults{BatchID: b.ID} })
		if err := Settle(ctx, db, &Settlement{Batches: closing}); err != nil {
			return nil, err
		}
	}
	leases, err := queryIndexed[Lease](ctx, db, sql, args...)
	if err != nil {
		return nil, fmt.Errorf("read leases: %w", err)
	}
	return leases, nil
}

// Head describes the front of an endpoint's queue. For an endpoint outside the requested shards it has only the ids.
type Head struct {
	TeamID, EndpointID int64
	// LiveDueAt and ReplayDueAt are the earliest due times of its unleased deliveries, if it has any.
	LiveDueAt, ReplayDueAt *time.Time
	// ClockStep is how far in the future its newest delivery was created: the database's clock has stepped back.
	ClockStep time.Duration
	// NeedsPurge: its oldest delivery was queued before the endpoint was disabled.
	NeedsPurge bool
}

// ScanHeads returns the heads of at most limit endpoints after afterEndpointID, by id.
func ScanHeads(ctx context.Context, db postgres.Querier, shards Shards, afterEndpointID int64, limit int) ([]Head, error) {
	return scanInIndexOrder[Head](ctx, db, scanQueueHeads, afterEndpointID, limit, shards)
}

// WaitingKey is an ordering key with a waiting delivery. It is Promotable if it is in the requested shards and no
// delivery holds it.
type WaitingKey struct {
	OrderingKey string
	Promotable  bool
}

// ScanWaitingKeys returns at most limit keys after afterKey, in order.
func ScanWaitingKeys(ctx context.Context, db postgres.Querier, shards Shards, afterKey string, limit int) ([]WaitingKey, error) {
	return scanInIndexOrder[WaitingKey](ctx, db, scanWaitingKeys, afterKey, limit, shards)
}

// ShiftFutureDeliveries moves the times of up to limit of an endpoint's deliveries back by head.ClockStep, and returns
// their number.
func ShiftFutureDeliveries(ctx context.Context, db postgres.Querier, head Head, limit int) (int, error) {
	rows, err := scanInIndexOrder[struct{ Shifted bool }](ctx, db, shiftFutureDeliveries, head.EndpointID, head.ClockStep, limit)
	return len(rows), err
}

func scanInIndexOrder[Row any](ctx context.Context, db postgres.Querier, sql string, args ...any) (rows []Row, err error) {
	batch := postgres.IndexedBatch()
	batch.Queue(avoidSorts)
	batch.Queue(sql, args...).Query(collectStructs(&rows))
	if err := db.SendBatch(ctx, batch).Close(); err != nil {
		return nil, fmt.Errorf("scan the queue: %w", err)
	}
	return rows, nil
}

// Notification says that another process changed an endpoint or its queue.
type Notification struct {
	// Only Endpoint is set in the key, unless the notification is of a Settled lease.
	LeaseKey
	TeamID  int64
	Settled bool
	// Purge: some of the endpoint's queued deliveries are now blocked.
	Purge bool
}

// TakeNotifications deletes and returns up to limit notifications of shards.
func TakeNotifications(ctx context.Context, db postgres.Querier, shards Shards, limit int) (notifications []Notification, err error) {
	batch := postgres.RedoableBatch()
	batch.Queue(takeNotifications, shards, limit).Query(collectStructs(&notifications))
	if err := db.SendBatch(ctx, batch).Close(); err != nil {
		return nil, fmt.Errorf("take notifications: %w", err)
	}
	return notifications, nil
}
