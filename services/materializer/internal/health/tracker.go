package health

import (
	"sync"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/materializer/internal/endpointcache"
	"github.com/hookwharf/hookwharf/services/materializer/internal/schedule"
)

const (
	// An endpoint with little traffic is failing once failingAfter has passed with nothing but failures.
	failingAfter = 5 * time.Minute
	// disableAfter is counted between failed attempts, and written every progressInterval.
	disableAfter     = 5 * 24 * time.Hour
	progressInterval = 10 * time.Minute
	// In each reportInterval an endpoint reports one dead letter and at most maxFailingReports changes to
	// failing, however often its receiver alternates.
	reportInterval    = time.Minute
	maxFailingReports = 3
)

// The kinds of queue.HealthChange. Those with a dot are also the types of operational events.
const (
	kindFailing         = "endpoint.failing"
	kindRecovered       = "endpoint.recovered"
	kindDeadLettered    = "delivery.dead_lettered"
	kindCallbackBlocked = "callback.blocked"
	kindGone            = "gone"
	// kindProgress: the endpoint had only failures from Since to ObservedAt, and we had no outage.
	kindProgress = "progress"
)

// Attempt is one attempt that has ended.
type Attempt struct {
	Entry     *endpointcache.Entry
	Delivery  ids.Delivery
	Number    int
	Outcome   delivery.Outcome
	Decision  delivery.RetryDecision
	ErrorCode string
}

// failureRun is an endpoint's consecutive failures at one receiver.
type failureRun struct {
	teamID            int64
	url               string
	blockedBelow      int
	revision          int
	startedAt         time.Time
	failureCount      int
	isReportedFailing bool
	isReportedGone    bool
	// countedUntil is the failure up to which progress has been reported. It is zero after an interruption.
	countedUntil time.Time
}

// reportLimit is what an endpoint has reported recently.
type reportLimit struct {
	deadLetterAt, failingFrom time.Time
	failingCount              int
}

// Tracker derives health changes from attempts. It does no I/O, and is safe for concurrent use.
type Tracker struct {
	mu       sync.Mutex
	runs     map[int64]*failureRun  // by endpoint
	limits   map[int64]*reportLimit // by endpoint
	prunedAt time.Time
}

// NewTracker returns a tracker that knows of no failure.
func NewTracker() *Tracker {
	return &Tracker{runs: map[int64]*failureRun{}, limits: map[int64]*reportLimit{}}
}

// Restore takes in an endpoint's stored health, which another replica or an earlier process may have written.
func (t *Tracker) Restore(entry *endpointcache.Entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !entry.Enabled {
		delete(t.runs, entry.EndpointID)
	} else if entry.FailingSince != nil {
		if run := t.ensureRun(entry); run != nil {
			run.isReportedFailing, run.startedAt = true, *entry.FailingSince
		}
	}
}

// Interrupt keeps the time since the endpoint's last reported failure from counting toward disabling it.
func (t *Tracker) Interrupt(endpointID int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if run := t.runs[endpointID]; run != nil {
		run.countedUntil = time.Time{}
	}
}

// Remove discards the endpoint's consecutive failures.
func (t *Tracker) Remove(endpointID int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.runs, endpointID)
}

// InterruptAll is Interrupt for every endpoint. It also forgets the endpoints of teams outside shards.
func (t *Tracker) InterruptAll(shards queue.Shards) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for endpointID, run := range t.runs {
		if run.countedUntil = (time.Time{}); !shards.HasTeam(run.teamID) {
			delete(t.runs, endpointID)
		}
	}
}

// ensureRun returns nil for an entry whose receiver has since been replaced.
func (t *Tracker) ensureRun(entry *endpointcache.Entry) *failureRun {
	run := t.runs[entry.EndpointID]
	switch {
	case run != nil && run.url == entry.URL && run.blockedBelow == entry.BlockedBelow:
		return run
	case run != nil && run.revision > entry.Number:
		return nil
	}
	run = &failureRun{teamID: entry.TeamID, url: entry.URL, blockedBelow: entry.BlockedBelow, revision: entry.Number}
	t.runs[entry.EndpointID] = run
	return run
}

func (t *Tracker) ensureLimit(now time.Time, endpointID int64) *reportLimit {
	if hasElapsed(now, t.prunedAt) {
		t.prunedAt = now
		for id, limit := range t.limits {
			if hasElapsed(now, limit.deadLetterAt) && hasElapsed(now, limit.failingFrom) {
				delete(t.limits, id)
			}
		}
	}
	if t.limits[endpointID] == nil {
		t.limits[endpointID] = &reportLimit{}
	}
	return t.limits[endpointID]
}

// hasElapsed reports whether reportInterval has passed since `since`, or the clock has stepped back by as much.
func hasElapsed(now, since time.Time) bool { return now.Sub(since).Abs() >= reportInterval }

// Observe returns the changes that follow from an attempt. The caller commits them with it.
func (t *Tracker) Observe(now time.Time, a *Attempt) (changes []queue.HealthChange) {
	t.mu.Lock()
	defer t.mu.Unlock()
	entry := a.Entry
	add := func(kind string, since time.Time) {
		changes = append(changes, queue.HealthChange{
			Delivery: a.Delivery, TeamID: entry.TeamID, Revision: entry.Number, Attempt: a.Number, Kind: kind,
			Since: since, ObservedAt: now, ResponseStatus: a.Outcome.Status, ErrorCode: a.ErrorCode,
			ReportsAttempt: kind == kindDeadLettered || kind == kindCallbackBlocked,
		})
	}
	if a.Outcome.Succeeded() {
		if t.runs[entry.EndpointID] == nil {
			return nil
		}
		if run := t.ensureRun(entry); run != nil {
			if delete(t.runs, entry.EndpointID); run.isReportedFailing {
				add(kindRecovered, run.startedAt)
			}
		}
		return changes
	}
	if a.Decision.Status == delivery.Blocked {
		if entry.OperationID != "" {
			add(kindCallbackBlocked, now)
		}
		return changes
	}

	limit := t.ensureLimit(now, entry.EndpointID)
	isDeadLetter := a.Decision.Status == delivery.DeadLettered
	if isDeadLetter && hasElapsed(now, limit.deadLetterAt) {
		limit.deadLetterAt = now
		add(kindDeadLettered, now)
	}
	if !entry.Capabilities.Breaker || a.Outcome.Lost() {
		return changes
	}
	run := t.ensureRun(entry)
	if run == nil {
		return changes
	}
	if run.failureCount++; run.startedAt.IsZero() {
		run.startedAt = now
	}
	isFailing := run.failureCount >= schedule.BreakerThreshold || isDeadLetter || now.Sub(run.startedAt) >= failingAfter
	if isFailing && !run.isReportedFailing && limit.takeFailingReport(now) {
		run.isReportedFailing = true
		add(kindFailing, run.startedAt)
	}
	if a.Decision.Gone && !run.isReportedGone {
		run.isReportedGone = true
		add(kindGone, run.startedAt)
	}
	switch {
	case run.countedUntil.IsZero() || run.countedUntil.After(now):
		run.countedUntil = now
	case now.Sub(run.countedUntil) >= progressInterval:
		add(kindProgress, run.countedUntil)
		run.countedUntil = now
	}
	return changes
}

func (l *reportLimit) takeFailingReport(now time.Time) bool {
	if hasElapsed(now, l.failingFrom) {
		l.failingFrom, l.failingCount = now, 0
	}
	l.failingCount++
	return l.failingCount <= maxFailingReports
}
