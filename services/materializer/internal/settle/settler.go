// Package settle records the results of leases, with the retries and health changes that follow from them.
package settle

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/internal/stage"
	"github.com/hookwharf/hookwharf/services/materializer/internal/dbclock"
	"github.com/hookwharf/hookwharf/services/materializer/internal/endpointcache"
	"github.com/hookwharf/hookwharf/services/materializer/internal/health"
	"github.com/hookwharf/hookwharf/services/materializer/internal/lease"
	"github.com/hookwharf/hookwharf/services/materializer/internal/rollup"
	"github.com/hookwharf/hookwharf/services/materializer/internal/schedule"
)

const (
	// Usually nothing waits for a result's commit, so results accumulate for maxDelay, or until they occupy an eighth of
	// the free slots. That is also how long a result waits for the rest of its lease batch.
	maxDelay       = 50 * time.Millisecond
	freeSlotsShare = 8
	// urgentDelay replaces maxDelay while three quarters of the slots are in use.
	urgentDelay = 3 * time.Millisecond
)

// orderedPacing applies after results for which the next deliveries of their ordering keys wait.
var orderedPacing = stage.Pacing{PerItem: 100 * time.Microsecond, Max: 8 * time.Millisecond}

// Settler is the stage.
type Settler struct {
	DB        *postgres.Pool
	Logger    *slog.Logger
	Clock     *dbclock.Clock
	Table     *lease.Table
	Endpoints *endpointcache.Cache
	Health    *health.Tracker
	Rollups   *rollup.Recorder
	// GetShards returns those that this replica holds.
	GetShards   func() queue.Shards
	GetCapacity func() schedule.SenderCapacity
	// OnHealthChanges is called after some have been committed.
	OnHealthChanges func()

	stage *stage.Stage
}

// Run records results until their queue is closed and empty, or ctx ends.
func (s *Settler) Run(ctx context.Context) {
	s.stage = stage.Start(s.Logger, "settle")
	defer s.stage.Stop()
	pending := pendingBatches{}
	for isClosed := false; !isClosed && ctx.Err() == nil; {
		resultLimit, delay := s.getAccumulationLimits()
		var results []*lease.Result
		var isFull bool
		if len(pending) > 0 {
			results, isFull = s.Table.Results.TakeWithin(ctx, time.Until(pending.getOldestAddedAt().Add(delay)))
		} else {
			results, isFull = s.Table.Results.Take(ctx)
		}
		isClosed = len(results) == 0 && s.Table.Results.IsClosed()

		now := time.Now()
		for _, result := range results {
			pending.add(now, result)
		}
		if isClosed {
			delay = 0
		}
		units := pending.takeReady(now.Add(-delay))
		if len(units) == 0 {
			continue
		}
		s.stage.Retry(ctx, func(ctx context.Context) error { return s.settleOrSplit(ctx, units) })
		switch {
		case isFull:
		case slices.ContainsFunc(results, func(r *lease.Result) bool { return r.Lease != nil && r.Lease.OrderingKey != "" }):
			orderedPacing.Sleep(len(results))
		default:
			s.Table.Results.Await(ctx, resultLimit, delay)
		}
	}
}

func (s *Settler) getAccumulationLimits() (resultCount int, delay time.Duration) {
	capacity := s.GetCapacity()
	if capacity.FreeSlots < capacity.Slots/4 || capacity.FreeBytes < capacity.Bytes/2 {
		return max(capacity.Slots/freeSlotsShare, 1), urgentDelay
	}
	return max(capacity.FreeSlots/freeSlotsShare, 1), maxDelay
}

// settleOrSplit fails only while the database is unavailable. Units that it refuses for another reason are halved until
// the one at fault is alone; its leases are dropped, and expire.
func (s *Settler) settleOrSplit(ctx context.Context, units []*unit) error {
	units = slices.DeleteFunc(slices.Clone(units), func(u *unit) bool { return u.isDone })
	err := s.settle(ctx, units)
	if err == nil || postgres.Unavailable(err) || ctx.Err() != nil {
		return err
	}
	if half := len(units) / 2; half > 0 {
		if err := s.settleOrSplit(ctx, units[:half]); err != nil {
			return err
		}
		return s.settleOrSplit(ctx, units[half:])
	}
	if u := units[0]; u.batch != nil && len(u.records) > 0 {
		// Closing the batch alone moves its leases to the queue, where each can be settled by itself.
		separate := []*unit{{batch: u.batch}}
		for _, r := range u.records {
			separate = append(separate, &unit{records: []*record{r}})
		}
		err := s.settleOrSplit(ctx, separate)
		// A retry of u must not count again what has been committed.
		u.records = nil
		for _, part := range separate {
			if !part.isDone {
				u.records = append(u.records, part.records...)
			}
		}
		u.isDone = err == nil
		return err
	}
	s.stage.RecordFailure()
	s.Logger.ErrorContext(ctx, "a result could not be recorded; its delivery will be tried again", "error", err)
	for _, r := range units[0].records {
		s.Table.RemoveSettled([]lease.Settled{{Result: r.Result}})
		if len(r.healthChanges) > 0 { // they were not committed, so the next attempt must derive them again
			s.Health.Remove(r.entry.EndpointID)
			s.Health.Restore(r.entry)
		}
	}
	units[0].isDone = true
	return nil
}
