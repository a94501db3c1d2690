package lease

import (
	"context"
	"slices"
	"time"
)

// maxAdmissionDelay bounds how long an emit waits for its team's receivers.
const maxAdmissionDelay = 100 * time.Millisecond

// admission is a team's emits that have yet to reach fan-out, while the team is under back-pressure or near it.
type admission struct {
	admittedCount int // events
	waiters       []*waiter
}

type waiter struct {
	eventCount int
	admitted   chan struct{}
}

// AwaitAdmission delays an emit of eventCount events, by at most maxAdmissionDelay, if that lets them be leased at
// fan-out instead of queued. That is so only while the team emits faster than its fast receivers are served, and it
// halves the database's work at a time when that matters. Call release after the emit's commit.
func (t *Table) AwaitAdmission(ctx context.Context, teamID int64, eventCount int) (release func()) {
	t.mu.Lock()
	a := t.admissions[teamID]
	if a == nil {
		a = &admission{}
		t.admissions[teamID] = a
	}
	release = func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if a.admittedCount -= eventCount; a.admittedCount == 0 && len(a.waiters) == 0 {
			delete(t.admissions, teamID)
		}
	}
	if len(a.waiters) == 0 && !t.schedule.NeedsBackPressure(t.now(), t.getCapacity(), teamID, a.admittedCount+eventCount) {
		a.admittedCount += eventCount
		t.mu.Unlock()
		return release
	}
	w := &waiter{eventCount, make(chan struct{})}
	a.waiters = append(a.waiters, w)
	t.mu.Unlock()

	select {
	case <-w.admitted:
		return release
	case <-time.After(maxAdmissionDelay):
	case <-ctx.Done():
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if index := slices.Index(a.waiters, w); index >= 0 {
		a.waiters, a.admittedCount = slices.Delete(a.waiters, index, index+1), a.admittedCount+eventCount
	}
	return release
}

// admitWaiters needs the lock. It admits a team's waiters in as large a group as fits, so that they share a commit.
func (t *Table) admitWaiters(now time.Time) {
	const minGroupEvents = 32
	for teamID, a := range t.admissions {
		if len(a.waiters) == 0 {
			continue
		}
		capacity := t.getCapacity()
		if t.schedule.NeedsBackPressure(now, capacity, teamID, a.admittedCount+minGroupEvents) {
			continue
		}
		for len(a.waiters) > 0 && !t.schedule.NeedsBackPressure(now, capacity, teamID, a.admittedCount+a.waiters[0].eventCount) {
			a.admittedCount += a.waiters[0].eventCount
			close(a.waiters[0].admitted)
			a.waiters = a.waiters[1:]
		}
	}
}
