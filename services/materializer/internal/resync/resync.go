// Package resync reads the queue into the schedule. The schedule's knowledge is a set of hints, and this is what makes
// a missed one harmless. No statement here grows with the length of a backlog, so a new holder of a shard starts at once.
package resync

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/internal/stage"
	"github.com/hookwharf/hookwharf/services/internal/wait"
	"github.com/hookwharf/hookwharf/services/materializer/internal/endpointcache"
	"github.com/hookwharf/hookwharf/services/materializer/internal/lease"
	"github.com/hookwharf/hookwharf/services/materializer/internal/schedule"
	"github.com/hookwharf/hookwharf/services/materializer/internal/shard"
)

const (
	// Without a request, leases are read every minInterval. A scan follows the last after minInterval, or after
	// delayFactor times the duration of its statements if that is longer.
	minInterval = 30 * time.Second
	delayFactor = 200
	// chunkSize endpoints, keys or deliveries are handled by one statement.
	chunkSize = 500
	// An idle endpoint stays in memory for evictAfter, with what was learned of its receiver.
	evictAfter = 5 * time.Minute
)

// Config is what a Resyncer needs.
type Config struct {
	DB            *postgres.Pool
	Logger        *slog.Logger
	Table         *lease.Table
	Endpoints     *endpointcache.Cache
	GetAssignment func() shard.Assignment
	// RequestPurge is called for an endpoint whose queue still has blocked deliveries.
	RequestPurge func(teamID, endpointID int64)
}

// Resyncer is three stages: leases, queue heads and ordering keys.
type Resyncer struct {
	Config
	isRequested                 atomic.Bool
	leases, heads, orderingKeys wait.Signal
}

// New returns the stages.
func New(config Config) *Resyncer {
	return &Resyncer{Config: config, leases: wait.NewSignal(), heads: wait.NewSignal(), orderingKeys: wait.NewSignal()}
}

// Request starts a pass soon, after a change to the queue or the assignment whose details are not known.
func (r *Resyncer) Request() {
	r.isRequested.Store(true)
	r.leases.Notify()
}

// Run works until ctx ends.
func (r *Resyncer) Run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { stage.Run(ctx, r.Logger, "resync/leases", r.leases, r.loadLeases) })
	running.Go(func() { stage.Run(ctx, r.Logger, "resync/heads", r.heads, newScan(r.scanHeads)) })
	running.Go(func() { stage.Run(ctx, r.Logger, "resync/ordering_keys", r.orderingKeys, newScan(r.scanOrderingKeys)) })
	running.Wait()
}

// loadLeases comes before the scans: a lease that ends in between then shows in them.
func (r *Resyncer) loadLeases(ctx context.Context) (time.Duration, error) {
	isRequested := r.isRequested.Swap(false)
	assignment := r.GetAssignment()
	err := r.Table.Load(assignment, func() ([]queue.Lease, error) {
		if assignment.Shards == 0 {
			return nil, nil
		}
		return queue.ReadLeasesOfShards(ctx, r.DB, assignment.Shards)
	})
	if err != nil {
		r.isRequested.Store(true)
		return 0, err
	}
	r.Table.UpdateSchedule(func(now time.Time, s *schedule.Schedule) { r.Endpoints.Remove(s.Evict(now, now.Add(-evictAfter))) })
	if isRequested {
		r.heads.Notify()
		r.orderingKeys.Notify()
	}
	return minInterval, nil
}

// newScan returns a step that scans one chunk after its cursor. scan returns the zero cursor at the end of the pass.
func newScan[Cursor comparable](scan func(context.Context, Cursor) (Cursor, error)) stage.Step {
	var cursor, start Cursor
	var passDuration time.Duration
	return func(ctx context.Context) (time.Duration, error) {
		startedAt := time.Now()
		next, err := scan(ctx, cursor)
		if err != nil {
			return 0, err
		}
		passDuration += time.Since(startedAt)
		if cursor = next; cursor != start {
			// A sleep, not a delay: a request that arrives during the pass must start another.
			wait.Sleep(ctx, time.Since(startedAt))
			return 0, nil
		}
		delay := max(minInterval, delayFactor*passDuration)
		passDuration = 0
		return delay, nil
	}
}

func (r *Resyncer) scanHeads(ctx context.Context, afterEndpointID int64) (int64, error) {
	shards := r.GetAssignment().Shards
	if shards == 0 {
		return 0, nil
	}
	heads, err := queue.ScanHeads(ctx, r.DB, shards, afterEndpointID, chunkSize)
	if err != nil {
		return 0, err
	}
	var due []queue.Due
	for _, head := range heads {
		if head.NeedsPurge {
			r.RequestPurge(head.TeamID, head.EndpointID)
		}
		if head.ClockStep > 0 {
			if err := r.shiftDeliveries(ctx, head); err != nil {
				return 0, err
			}
		}
		for replay, dueAt := range map[bool]*time.Time{false: head.LiveDueAt, true: head.ReplayDueAt} {
			if dueAt != nil {
				due = append(due, queue.Due{TeamID: head.TeamID, EndpointID: head.EndpointID, Replay: replay, DueAt: *dueAt})
			}
		}
	}
	r.Table.UpdateSchedule(func(now time.Time, s *schedule.Schedule) {
		for _, d := range due {
			s.AddDueTime(now, d.TeamID, d.EndpointID, d.Replay, d.DueAt)
			s.InvalidateIfPaused(now, d.EndpointID)
		}
	})
	if len(heads) < chunkSize {
		return 0, nil
	}
	return heads[len(heads)-1].EndpointID, nil
}

// shiftDeliveries keeps the deliveries that were queued before the database's clock stepped back from waiting for it.
func (r *Resyncer) shiftDeliveries(ctx context.Context, head queue.Head) error {
	for {
		shiftedCount, err := queue.ShiftFutureDeliveries(ctx, r.DB, head, chunkSize)
		r.Table.UpdateSchedule(func(now time.Time, s *schedule.Schedule) { s.Invalidate(now, head.TeamID, head.EndpointID) })
		if err != nil || shiftedCount < chunkSize {
			return err
		}
	}
}

func (r *Resyncer) scanOrderingKeys(ctx context.Context, afterKey string) (string, error) {
	shards := r.GetAssignment().Shards
	if shards == 0 {
		return "", nil
	}
	waiting, err := queue.ScanWaitingKeys(ctx, r.DB, shards, afterKey, chunkSize)
	if err != nil {
		return "", err
	}
	var promotable []string
	for _, key := range waiting {
		if key.Promotable {
			promotable = append(promotable, key.OrderingKey)
		}
	}
	r.Table.AddOrderingKeys(promotable)
	if len(waiting) < chunkSize {
		return "", nil
	}
	return waiting[len(waiting)-1].OrderingKey, nil
}
