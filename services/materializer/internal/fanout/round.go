package fanout

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/materializer/internal/endpointcache"
	"github.com/hookwharf/hookwharf/services/materializer/internal/lease"
	"github.com/hookwharf/hookwharf/services/materializer/internal/shard"
	"github.com/hookwharf/hookwharf/services/materializer/internal/traces"
)

var (
	leasedLabel = metric.WithAttributes(attribute.String("state", "leased"))
	queuedLabel = metric.WithAttributes(attribute.String("state", "queued"))
)

// round is the fan-out of one transaction.
type round struct {
	fanOut *FanOut
	matcher
	assignment shard.Assignment
	// startedAt is on the monotonic clock, from before the statement that read the teams' versions and pauses.
	startedAt time.Time
	writes    queue.FanOut
	// reservations and entries have an element for each of writes.Leased.
	reservations []lease.Reservation
	entries      []*endpointcache.Entry
	spans        []trace.Span
}

func (f *FanOut) newRound(assignment shard.Assignment, evaluate evaluateFunc) *round {
	return &round{
		fanOut: f, matcher: matcher{profiles: f.Profiles, evaluate: evaluate}, assignment: assignment, startedAt: time.Now(),
		writes: queue.FanOut{ReplicaID: assignment.ReplicaID},
	}
}

// addEvent adds an event with its deliveries. isCurrent says that the event's registry version is still its team's,
// which makes a cached endpoint at the matched revision the current one.
func (r *round) addEvent(e *queue.Event, deliveries []queue.NewDelivery, isCurrent bool) {
	if len(deliveries) == 0 {
		r.writes.Unmatched = append(r.writes.Unmatched, e)
	}
	if r.fanOut.countedTeams[e.Team] {
		r.writes.MaterializedCount++
	}
	for _, d := range deliveries {
		if d.ErrorCode != "" {
			r.writes.Blocked = append(r.writes.Blocked, d)
			continue
		}
		var entry *endpointcache.Entry
		if isCurrent && e.Payload != nil && d.OrderingKey == "" && !d.NeedsMatch {
			entry = r.fanOut.Endpoints.Get(d.Revision.EndpointID)
		}
		if entry == nil || entry.Number != d.Revision.Number || e.TeamPaused && entry.IsPausable() {
			r.writes.Queued = append(r.writes.Queued, d)
			continue
		}
		d.LeaseDuration = entry.GetLeaseDuration()
		r.writes.Leased, r.entries = append(r.writes.Leased, d), append(r.entries, entry)
		r.reservations = append(r.reservations, lease.Reservation{EndpointID: d.Revision.EndpointID, Size: e.Size})
	}
	if e.TraceContext != "" {
		_, span := traces.Continue(e.TraceContext, "fan-out")
		span.SetAttributes(attribute.Int("hookwharf.deliveries", len(deliveries)))
		r.spans = append(r.spans, span)
	}
}

// reserve leaves in writes.Leased the deliveries that get a slot now, and queues the others.
func (r *round) reserve() {
	if len(r.reservations) == 0 {
		return
	}
	r.fanOut.Table.Reserve(r.assignment.Epoch, r.reservations)
	grantedCount := 0
	for i, reservation := range r.reservations {
		if !reservation.Granted {
			r.writes.Queued = append(r.writes.Queued, r.writes.Leased[i])
			continue
		}
		r.writes.Leased[grantedCount], r.entries[grantedCount], r.reservations[grantedCount] = r.writes.Leased[i], r.entries[i], reservation
		grantedCount++
	}
	r.writes.Leased, r.entries, r.reservations = r.writes.Leased[:grantedCount], r.entries[:grantedCount], r.reservations[:grantedCount]
}

// finish follows the round's transaction, which ended with err.
func (r *round) finish(ctx context.Context, err error) {
	f, writes := r.fanOut, &r.writes
	for _, span := range r.spans {
		span.End()
	}
	if len(writes.Deferred) > 0 {
		f.OnDeferred()
	}
	if err != nil {
		f.Table.CancelReservations(r.reservations)
		if len(writes.Leased)+len(writes.Queued) > 0 {
			f.Resync()
		}
		return
	}
	leases := r.newLeases()
	f.Table.Activate(leases, writes.Queued)
	if len(leases) > 0 {
		f.Render(leases)
		deliveryCounter.Add(ctx, int64(len(leases)), leasedLabel)
	}
	if len(writes.Queued) > 0 {
		deliveryCounter.Add(ctx, int64(len(writes.Queued)), queuedLabel)
	}
	for _, d := range writes.Blocked {
		f.Rollups.AddBlocked(f.Clock.Now(), d.Revision.EndpointID, d.Revision.Profile, 1)
	}
	for _, rejection := range writes.Rejected {
		rejectedCounter.Add(ctx, 1, metric.WithAttributes(attribute.String("code", rejection.Code)))
	}
}

func (r *round) newLeases() []*lease.Lease {
	if len(r.writes.Leased) == 0 {
		return nil
	}
	leasedAt := r.writes.Batch.LeasedAt
	r.fanOut.Clock.Observe(r.startedAt, leasedAt)
	batch := &lease.Batch{ID: r.writes.Batch.ID, Size: len(r.writes.Leased)}
	leases := make([]*lease.Lease, batch.Size)
	for i, d := range r.writes.Leased {
		leases[i] = &lease.Lease{
			Lease: queue.Lease{
				LeaseKey: queue.LeaseKey{Delivery: ids.Delivery{Event: d.Event.ID, Endpoint: d.Revision.EndpointID}, Generation: 1},
				TeamID:   d.Event.TeamID, Attempt: 1, Revision: d.Revision.Number, SecretVersion: d.Revision.SecretVersion,
				Size: d.Event.Size, LeasedAt: leasedAt, ExpiresAt: leasedAt.Add(d.LeaseDuration), Source: d.Event, Prerendered: d.Prerendered,
				BatchID: batch.ID, BatchIndex: i,
			},
			Entry: r.entries[i], Batch: batch, RequestedAt: r.startedAt,
		}
	}
	return leases
}

// teamUsage is what one team has used of a round.
type teamUsage struct {
	deliveryCount int
	duration      time.Duration
}

func (u teamUsage) add(other teamUsage) teamUsage {
	return teamUsage{u.deliveryCount + other.deliveryCount, u.duration + other.duration}
}
