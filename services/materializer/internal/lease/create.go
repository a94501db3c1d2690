package lease

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/materializer/internal/schedule"
)

// Plan is the claimer's next piece of work.
type Plan struct {
	// Each of Grants must be answered with CompleteClaims.
	Grants   []*schedule.Grant
	MaxBytes int
	// Unconfigured are the endpoints that are due, but must be read first.
	Unconfigured []int64
	// Delay is the time until the next Plan, unless HasWork is notified.
	Delay time.Duration
}

// Plan grants at most maxSlots.
func (t *Table) Plan(maxSlots int) (plan Plan) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now, capacity := t.now(), t.getCapacity()
	plan.Grants, plan.Unconfigured = t.schedule.Plan(now, capacity, maxSlots)
	t.plannedWakeAt = t.schedule.GetNextWakeAt()
	plan.MaxBytes, plan.Delay = capacity.GetClaimBytes(), t.plannedWakeAt.Sub(now)
	return plan
}

// Claim is a grant with the database's answer.
type Claim struct {
	*schedule.Grant
	Leases []*Lease
	// NextDueAt and Oversize are as for schedule.CompleteGrant.
	NextDueAt time.Time
	Oversize  int
}

// CompleteClaims adds the leases of claims, which the caller then renders.
func (t *Table) CompleteClaims(claims []Claim) {
	// Those that the byte limit did not reach are first in the next turn.
	slices.SortStableFunc(claims, func(a, b Claim) int { return cmp.Compare(len(a.Leases), len(b.Leases)) })
	t.update(func(now time.Time) {
		for _, claim := range claims {
			for _, l := range claim.Leases {
				t.schedule.Start(now, l.TeamID, l.Endpoint, l.Size)
				t.addUndispatched(l.Endpoint, 1, l.Size)
				t.insert(now, l)
			}
			t.schedule.CompleteGrant(now, claim.Grant, len(claim.Leases), claim.NextDueAt, claim.Oversize)
		}
	})
}

// Reservation asks for a slot for a new delivery, so that it can be leased in the transaction that creates it.
type Reservation struct {
	EndpointID int64
	Size       int
	Granted    bool
}

// Reserve grants the reservations that the schedule allows, if the leases of the assignment with this epoch have been
// loaded. Each granted one must be passed to CancelReservations, or become a lease that is passed to Activate.
func (t *Table) Reserve(epoch int64, reservations []Reservation) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if epoch != t.epoch {
		return
	}
	now, capacity := t.now(), t.getCapacity()
	for i := range reservations {
		r := &reservations[i]
		if r.Granted = t.schedule.TryStart(now, &capacity, r.EndpointID, r.Size); r.Granted {
			t.addUndispatched(r.EndpointID, 1, r.Size)
		}
	}
}

// CancelReservations frees the granted ones.
func (t *Table) CancelReservations(reservations []Reservation) {
	t.update(func(now time.Time) {
		for _, r := range reservations {
			if r.Granted {
				t.addUndispatched(r.EndpointID, -1, -r.Size)
				t.schedule.Finish(now, r.EndpointID, r.Size, nil)
			}
		}
	})
}

// Activate adds what a fan-out has committed: leases that had reservations, which the caller then renders, and queued
// deliveries.
func (t *Table) Activate(leases []*Lease, queued []queue.NewDelivery) {
	t.update(func(now time.Time) {
		for _, l := range leases {
			t.insert(now, l)
		}
		for i := range queued {
			if d := &queued[i]; d.OrderingKey != "" {
				t.orderingKeys[d.OrderingKey] = struct{}{}
			} else {
				t.schedule.AddDueTime(now, d.Event.TeamID, d.Revision.EndpointID, false, d.Event.CreatedAt)
			}
		}
	})
}

// AddDueTimes tells the schedule of queued deliveries.
func (t *Table) AddDueTimes(deliveries []queue.Due) {
	t.update(func(now time.Time) {
		for _, d := range deliveries {
			t.schedule.AddDueTime(now, d.TeamID, d.EndpointID, d.Replay, d.DueAt)
		}
	})
}

// AddOrderingKeys says that the first waiting delivery of each key may be promotable.
func (t *Table) AddOrderingKeys(keys []string) {
	t.update(func(time.Time) {
		for _, key := range keys {
			t.orderingKeys[key] = struct{}{}
		}
	})
}

// TakeOrderingKeys removes and returns at most limit of those keys, in random order.
func (t *Table) TakeOrderingKeys(limit int) (keys []string) {
	t.update(func(time.Time) {
		for key := range maps.Keys(t.orderingKeys) {
			if len(keys) == limit {
				break
			}
			keys = append(keys, key)
			delete(t.orderingKeys, key)
		}
	})
	return keys
}
