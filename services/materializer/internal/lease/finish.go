package lease

import (
	"context"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/materializer/internal/schedule"
	"github.com/hookwharf/hookwharf/services/materializer/internal/senders"
)

// unsentDelay holds an endpoint back after a request missed its start-by time, since the cause is likely to last.
const unsentDelay = 100 * time.Millisecond

// HandleReports is the senders.Handler. It frees the endpoints' slots at once and queues the results for settling.
func (t *Table) HandleReports(_ context.Context, from *senders.Stream, reports []*api.Result) {
	results := make([]*Result, len(reports))
	for i, report := range reports {
		results[i] = parseReport(from, report)
	}
	monotonicNow := time.Now()
	t.update(func(now time.Time) {
		for _, r := range results {
			switch r.Lease = t.leases[r.Key]; {
			case r.Lease == nil:
			case r.Unsent && r.Outcome.Class != delivery.LocalFault:
				t.finish(now, r.Lease, nil)
				t.schedule.DelayEndpoint(now, r.Key.Endpoint, unsentDelay)
			default:
				t.finish(now, r.Lease, &schedule.Result{Outcome: r.Outcome, StartedAt: r.Lease.LeasedAt, Duration: r.GetDuration()})
			}
		}
		for _, r := range results[:len(reports)] {
			results = t.dispatchLeases(now, monotonicNow, r.Key.Endpoint, results)
		}
		results = t.dispatchIfStarved(now, monotonicNow, results)
		t.admitWaiters(now)
	})
	t.senders.Flush()
	t.submit(results)
}

// Settled is a result that the database has answered for.
type Settled struct {
	*Result
	// Due is set if the delivery is, or may be, in the queue again.
	Due *queue.Due
}

// RemoveSettled removes the leases of results and confirms them to their senders.
func (t *Table) RemoveSettled(settled []Settled) {
	var results []*Result
	t.update(func(now time.Time) {
		for _, s := range settled {
			if s.from != nil {
				t.senders.Confirm(s.from, s.Report.GetRef())
			}
			// A report that was stale before the lease of the same key was made must not remove that lease.
			if l := t.leases[s.Key]; l == nil || l == s.Lease || l.Entry == nil {
				t.removeLease(now, s.Key)
			}
			if s.Due != nil {
				t.schedule.AddDueTime(now, s.Due.TeamID, s.Due.EndpointID, s.Due.Replay, s.Due.DueAt)
			}
		}
		results = t.dispatchIfStarved(now, time.Now(), nil)
		t.admitWaiters(now)
	})
	t.senders.Flush()
	// The caller drains the queue of results, so it must not wait for room there. A dropped result's lease is found again.
	if len(results) > 0 && t.Results.Offer(results...) != nil {
		t.update(func(now time.Time) {
			for _, r := range results {
				t.removeLease(now, r.Key)
			}
		})
	}
}

// ExpireLeases finishes the leases that have expired or have waited too long for a sender, and marks those without a
// responsive sender as orphaned. It reports whether any sender is responsive.
func (t *Table) ExpireLeases() (hasSenders bool) {
	var results []*Result
	monotonicNow := time.Now()
	t.update(func(now time.Time) {
		results = t.returnPrefetched(now, prefetchTimeout)
		for _, l := range t.leases {
			switch {
			case l.state != dispatched && l.state != orphaned:
			case !l.ExpiresAt.After(now):
				t.finish(now, l, nil)
				results = append(results, &Result{Key: l.LeaseKey, Lease: l, Outcome: delivery.Outcome{ErrorCode: delivery.CodeLeaseExpired}})
			case l.state == dispatched && t.senders.IsUnresponsive(monotonicNow, l.stream):
				l.state = orphaned
				t.schedule.AddOrphans(now, l.Endpoint, 1)
			}
		}
		for endpointID := range t.undispatched {
			results = t.dispatchLeases(now, monotonicNow, endpointID, results)
		}
		hasSenders = t.senders.GetCapacity().Slots > 0
	})
	t.senders.Flush()
	t.submit(results)
	return hasSenders
}
