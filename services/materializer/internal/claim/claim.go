// Package claim leases queued deliveries as the schedule grants them.
package claim

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/internal/registry"
	"github.com/hookwharf/hookwharf/services/internal/stage"
	"github.com/hookwharf/hookwharf/services/materializer/internal/dbclock"
	"github.com/hookwharf/hookwharf/services/materializer/internal/endpointcache"
	"github.com/hookwharf/hookwharf/services/materializer/internal/lease"
	"github.com/hookwharf/hookwharf/services/materializer/internal/schedule"
	"github.com/hookwharf/hookwharf/services/materializer/internal/shard"
)

const (
	// The bounds of one round. The last payload may exceed the bytes.
	maxSlots        = 1024
	maxBytes        = 4 << 20
	maxOrderingKeys = 1000
	// A promotion of many ordering keys lets the next one accumulate for longer.
	promotionDelayPerKey = 400 * time.Microsecond
	maxPromotionDelay    = 20 * time.Millisecond
	// pausedDelay is a fallback: a notification ends a pause sooner.
	pausedDelay = 15 * time.Second
	// unreadableDelay holds an endpoint that this replica cannot read or decrypt. That costs no attempt.
	unreadableDelay = 10 * time.Second
)

// pacing is about the time in which fast receivers answer a claim's requests, and so free as many slots again.
var pacing = stage.Pacing{PerItem: 50 * time.Microsecond, Max: 3 * time.Millisecond}

// Claimer is the stage.
type Claimer struct {
	DB        *postgres.Pool
	Logger    *slog.Logger
	Clock     *dbclock.Clock
	Table     *lease.Table
	Endpoints *endpointcache.Cache
	// HoldShards is shard.Member.Hold.
	HoldShards func() (shard.Assignment, func())
	// Render takes the new leases.
	Render func([]*lease.Lease)
	// OnEndpointRead is called with each endpoint that has been read again.
	OnEndpointRead func(*endpointcache.Entry)
	// Resync is called after a failure, since the statement may have committed.
	Resync func()

	nextPromotionAt time.Time
}

// Run claims until ctx ends.
func (c *Claimer) Run(ctx context.Context) {
	stage.Run(ctx, c.Logger, "claim", c.Table.HasWork, c.Step)
}

// Step is one round: it promotes ordering keys, claims what the schedule grants, and reads the endpoints that it lacks.
func (c *Claimer) Step(ctx context.Context) (delay time.Duration, err error) {
	assignment, release := c.HoldShards()
	defer release()
	if assignment.Epoch != c.Table.GetEpoch() {
		return time.Second, nil // loading the assignment notifies HasWork
	}
	var promoteErr error
	promotionDelay := time.Until(c.nextPromotionAt)
	if promotionDelay <= 0 {
		promoteErr = c.promoteOrderingKeys(ctx)
	}
	plan := c.Table.Plan(maxSlots)
	if promotionDelay > 0 {
		plan.Delay = min(plan.Delay, promotionDelay)
	}
	if len(plan.Grants)+len(plan.Unconfigured) == 0 {
		return plan.Delay, promoteErr
	}
	return 0, errors.Join(promoteErr, c.claim(ctx, assignment, plan), c.configure(ctx, plan.Unconfigured))
}

func (c *Claimer) promoteOrderingKeys(ctx context.Context) error {
	keys := c.Table.TakeOrderingKeys(maxOrderingKeys)
	if len(keys) == 0 {
		return nil
	}
	sentAt := time.Now()
	c.nextPromotionAt = sentAt.Add(min(time.Duration(len(keys)-1)*promotionDelayPerKey, maxPromotionDelay))
	promoted, err := queue.PromoteOrderingKeys(ctx, c.DB, keys)
	if err != nil {
		c.Resync()
		return err
	}
	if len(promoted) > 0 {
		c.Clock.Observe(sentAt, promoted[0].DueAt)
		c.Table.AddDueTimes(promoted)
	}
	return nil
}

func (c *Claimer) claim(ctx context.Context, assignment shard.Assignment, plan lease.Plan) error {
	var requests []queue.Claim
	var held, dropped []lease.Claim
	var entries []*endpointcache.Entry
	for _, grant := range plan.Grants {
		// A grant for a team that another replica now holds is answered as if its queue were empty.
		if !assignment.HasTeam(grant.TeamID) {
			dropped = append(dropped, lease.Claim{Grant: grant, NextDueAt: schedule.Never})
			continue
		}
		entry := c.Endpoints.Get(grant.EndpointID)
		held, entries = append(held, lease.Claim{Grant: grant, NextDueAt: grant.DueFrom}), append(entries, entry)
		requests = append(requests, queue.Claim{
			TeamID: grant.TeamID, EndpointID: grant.EndpointID, Replay: grant.Replay, DueFrom: grant.DueFrom, Slots: grant.Slots,
			MaxSize: grant.MaxSize, MaxTeamBytes: grant.MaxTeamBytes,
			Revision: entry.Number, Pausable: entry.IsPausable(), LeaseDuration: entry.GetLeaseDuration(),
		})
	}
	if len(requests) == 0 {
		c.Table.CompleteClaims(dropped)
		return nil
	}

	requestedAt := time.Now()
	results, err := queue.ClaimDeliveries(ctx, c.DB, assignment.ReplicaID, requests, min(plan.MaxBytes, maxBytes))
	var leases []*lease.Lease
	batch := &lease.Batch{} // a statement makes at most one
	for i, result := range results {
		for _, stored := range result.Leases {
			l := &lease.Lease{Lease: stored, Entry: entries[i], RequestedAt: requestedAt}
			if stored.BatchID != 0 {
				l.Batch, batch.ID, batch.Size = batch, stored.BatchID, batch.Size+1
			}
			held[i].Leases = append(held[i].Leases, l)
		}
		held[i].NextDueAt, held[i].Oversize = cmp.Or(result.NextDueAt, schedule.Never), result.Oversize
		leases = append(leases, held[i].Leases...)
		c.handleSkip(held[i].Grant, result.SkipReason)
	}
	if len(leases) > 0 {
		c.Clock.Observe(requestedAt, leases[0].LeasedAt)
	}
	c.Table.CompleteClaims(append(held, dropped...))
	if err != nil {
		c.Resync()
		return err
	}
	c.Render(leases)
	pacing.Sleep(len(leases))
	return nil
}

func (c *Claimer) handleSkip(grant *schedule.Grant, skipReason string) {
	switch skipReason {
	case queue.SkipChanged:
		c.Table.UpdateSchedule(func(now time.Time, s *schedule.Schedule) { s.Invalidate(now, grant.TeamID, grant.EndpointID) })
	case queue.SkipPaused:
		c.Table.UpdateSchedule(func(now time.Time, s *schedule.Schedule) { s.DelayPaused(now, grant, pausedDelay) })
	}
}

// configure reads endpoints and gives the schedule their limits.
func (c *Claimer) configure(ctx context.Context, endpointIDs []int64) error {
	if len(endpointIDs) == 0 {
		return nil
	}
	entries, err := c.Endpoints.Read(ctx, endpointIDs)
	for _, id := range endpointIDs {
		entry, cause := entries[id], registry.ErrNotFound
		if entry != nil {
			cause = entry.Err
		}
		switch {
		case err != nil:
			c.Table.UpdateSchedule(func(now time.Time, s *schedule.Schedule) { s.DelayEndpoint(now, id, 0) })
		case cause != nil:
			c.Logger.ErrorContext(ctx, "an endpoint cannot be read, and its deliveries wait", "endpoint", id, "error", cause)
			c.Table.UpdateSchedule(func(now time.Time, s *schedule.Schedule) { s.DelayEndpoint(now, id, unreadableDelay) })
		default:
			c.OnEndpointRead(entry)
			c.Table.UpdateSchedule(func(now time.Time, s *schedule.Schedule) {
				reset := !entry.HasSameReceiver(c.Endpoints.Get(id))
				c.Endpoints.Put(entry)
				s.Configure(now, id, getLimits(entry), reset)
			})
		}
	}
	return err
}

func getLimits(entry *endpointcache.Entry) schedule.Limits {
	return schedule.Limits{
		MaxConcurrency: cmp.Or(entry.Settings.MaxConcurrency, delivery.DefaultMaxConcurrency),
		RateLimit:      entry.Settings.RateLimit,
		Breaker:        entry.Capabilities.Breaker,
		Prefetch:       !entry.Capabilities.Authority, // authority is checked at the last moment
		Paused:         entry.IsPausable() && entry.Settings.Paused,
	}
}
