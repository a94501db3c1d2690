package lease

import (
	"errors"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/materializer/internal/endpointcache"
	"github.com/hookwharf/hookwharf/services/materializer/internal/schedule"
	"github.com/hookwharf/hookwharf/services/materializer/internal/senders"
)

// prefetchTimeout is how long a rendered request may wait to be dispatched. It bounds how stale the checks of its
// lease's transaction can be.
const prefetchTimeout = 200 * time.Millisecond

// prefetchQueue is an endpoint's leases that no sender has yet.
type prefetchQueue struct {
	// count includes those that are reserved or being rendered.
	count int
	// rendered are in dispatch order. It may hold leases that have finished since.
	rendered []*Lease
}

func (t *Table) addUndispatched(endpointID int64, count, bytes int) {
	q := t.undispatched[endpointID]
	if q == nil {
		q = &prefetchQueue{}
		t.undispatched[endpointID] = q
	}
	q.count, t.undispatchedSlots, t.undispatchedBytes = q.count+count, t.undispatchedSlots+count, t.undispatchedBytes+bytes
	if q.count == 0 {
		delete(t.undispatched, endpointID)
	}
}

// Rendered is the renderer's answer for one lease: a request, or the code under which the attempt is blocked. With
// neither, the lease returns to the queue.
type Rendered struct {
	Lease                      *Lease
	Request                    *api.Request
	BlockedCode, BlockedDetail string
}

// Dispatch gives senders as many of the requests as their endpoints' limits allow. The rest follow as results come in.
func (t *Table) Dispatch(rendered []Rendered) {
	var results []*Result
	renderedAt := time.Now()
	t.update(func(now time.Time) {
		for _, r := range rendered {
			switch l := r.Lease; {
			case l.state != rendering: // it has expired, or another replica has settled it
			case r.Request == nil:
				result := t.finishUnsent(now, l)
				result.BlockedCode, result.BlockedDetail = r.BlockedCode, r.BlockedDetail
				results = append(results, result)
			default:
				growth := getRequestSize(r.Request) - l.bytes
				t.schedule.AddBytes(l.Endpoint, growth)
				t.addUndispatched(l.Endpoint, 0, growth)
				l.state, l.request, l.renderedAt, l.bytes = prefetched, r.Request, renderedAt, l.bytes+growth
				q := t.undispatched[l.Endpoint]
				q.rendered = append(q.rendered, l)
			}
		}
		for _, r := range rendered {
			results = t.dispatchLeases(now, renderedAt, r.Lease.Endpoint, results)
		}
	})
	t.senders.Flush()
	t.submit(results)
}

func getRequestSize(request *api.Request) int {
	size := len(request.GetBody()) + len(request.GetDestination().GetUrl())
	for _, text := range request.GetHeaders() {
		size += len(text)
	}
	return size
}

// dispatchLeases assigns an endpoint's rendered requests, and appends the results of those that no sender can ever take.
func (t *Table) dispatchLeases(now, monotonicNow time.Time, endpointID int64, results []*Result) []*Result {
	q := t.undispatched[endpointID]
	for q != nil && len(q.rendered) > 0 {
		l := q.rendered[0]
		if l.state == prefetched {
			if monotonicNow.Sub(l.renderedAt) >= prefetchTimeout || t.schedule.GetDispatchableCount(now, endpointID, q.count) <= 0 {
				break
			}
			stream, err := t.senders.Assign(monotonicNow, l.request, l.bytes, l.RequestedAt.Add(endpointcache.LeaseGrace/2))
			if errors.Is(err, senders.ErrNoCapacity) {
				t.starved = true
				break
			}
			if err != nil {
				outcome := delivery.Outcome{Class: delivery.LocalFault}
				t.finish(now, l, &schedule.Result{Outcome: outcome})
				results = append(results, &Result{Key: l.LeaseKey, Lease: l, Unsent: true, Outcome: outcome})
			} else {
				t.addUndispatched(endpointID, -1, -l.bytes)
				l.state, l.request, l.stream = dispatched, nil, stream
			}
		}
		q.rendered[0], q.rendered = nil, q.rendered[1:]
	}
	return results
}

// dispatchIfStarved follows an increase of the senders' free capacity.
func (t *Table) dispatchIfStarved(now, monotonicNow time.Time, results []*Result) []*Result {
	if t.starved {
		t.starved = false
		for endpointID := range t.undispatched {
			results = t.dispatchLeases(now, monotonicNow, endpointID, results)
		}
	}
	return results
}

// ReturnPrefetched returns every rendered request that no sender has to the queue.
func (t *Table) ReturnPrefetched() {
	var results []*Result
	t.update(func(now time.Time) { results = t.returnPrefetched(now, 0) })
	t.submit(results)
}

// returnPrefetched finishes the rendered requests of each endpoint whose first one has waited for timeout.
func (t *Table) returnPrefetched(now time.Time, timeout time.Duration) (results []*Result) {
	for _, q := range t.undispatched {
		if len(q.rendered) == 0 || time.Since(q.rendered[0].renderedAt) < timeout && q.rendered[0].ExpiresAt.After(now) {
			continue
		}
		for _, l := range q.rendered {
			if l.state == prefetched {
				results = append(results, t.finishUnsent(now, l))
			}
		}
		q.rendered = nil
	}
	return results
}
