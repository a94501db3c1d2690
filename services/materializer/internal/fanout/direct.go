package fanout

import (
	"context"
	"slices"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/materializer/internal/shard"
)

// Other teams' emits wait for this transaction, so each team has a bound in it, and so has the whole. What exceeds a
// bound goes to the outbox. A queued delivery costs the database several times what a leased one does.
const (
	maxDirectDeliveries     = 2000
	maxDirectTeamDeliveries = 1000
	maxDirectDuration       = 25 * time.Millisecond
	maxDirectTeamDuration   = 10 * time.Millisecond
)

// Direct fans out events in the transaction that stores them.
type Direct struct {
	*round
	release func()
}

// BeginDirect must be called before the transaction begins, and be followed by Finish. With useOutbox, or during a
// handover of shards, every event goes to the outbox.
func (f *FanOut) BeginDirect(useOutbox bool) *Direct {
	assignment, release := shard.Assignment{}, func() {}
	if !useOutbox {
		assignment, release = f.Shards.TryHold()
	}
	return &Direct{f.newRound(assignment, f.evaluateInline), release}
}

// HasOrderedEndpoints reports whether Plan should be told if the team has events in the outbox.
func (f *FanOut) HasOrderedEndpoints(teamID int64) bool {
	latest := f.cache.getVersions(teamID)[0]
	return latest != nil && latest.hasOrdered
}

// Plan returns the writes for events that have just been stored. It does no I/O. An event goes to the outbox if another
// replica holds its team, if matching it needs a read or the sandbox, or if it has an ordered delivery that could
// overtake an earlier event in the outbox.
func (d *Direct) Plan(stored []*queue.Event, hasEmptyOutbox map[int64]bool) *queue.FanOut {
	deferEvent := func(e *queue.Event) {
		d.writes.Deferred = append(d.writes.Deferred, e)
		delete(hasEmptyOutbox, e.TeamID)
	}
	usages := map[int64]teamUsage{}
	var total teamUsage
	var s *subscriptions
	previousTeamID, previousAt := int64(-1), time.Now()
	for _, e := range stored {
		if e.TeamID != previousTeamID {
			previousTeamID, s = e.TeamID, nil
			if d.assignment.HasTeam(e.TeamID) {
				s = d.fanOut.cache.get(e.TeamID, e.RegistryVersion)
			}
		}
		usage := usages[e.TeamID]
		isOverLimit := total.deliveryCount >= maxDirectDeliveries || total.duration >= maxDirectDuration ||
			usage.deliveryCount >= maxDirectTeamDeliveries || usage.duration >= maxDirectTeamDuration
		if s == nil || e.CallbackID != 0 || isOverLimit {
			deferEvent(e)
			continue
		}
		deliveries, err := d.match(e, s, nil)
		if err != nil || !hasEmptyOutbox[e.TeamID] && slices.ContainsFunc(deliveries, func(d queue.NewDelivery) bool { return d.OrderingKey != "" }) {
			deferEvent(e)
		} else {
			d.addEvent(e, deliveries, true)
		}
		now := time.Now()
		used := teamUsage{len(deliveries), now.Sub(previousAt)}
		usages[e.TeamID], total, previousAt = usage.add(used), total.add(used), now
	}
	d.reserve()
	return &d.writes
}

// Finish follows the transaction, which ended with err.
func (d *Direct) Finish(ctx context.Context, err error) {
	d.finish(ctx, err)
	d.release()
}
