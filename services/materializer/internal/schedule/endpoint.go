package schedule

import (
	"time"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
)

// Never is later than any due time. Beginning is earlier than any.
var (
	Never     = time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC)
	Beginning = time.Unix(0, 0)
)

// Limits are an endpoint's own.
type Limits struct {
	MaxConcurrency int
	RateLimit      float64 // requests a second; 0 is no limit
	Breaker        bool
	Paused         bool
	// Prefetch allows leases to be made shortly before they can be sent.
	Prefetch bool
}

const (
	// A max_concurrency below minPrefetchConcurrency is there to protect the receiver, so throughput is no concern.
	minPrefetchConcurrency = 32
	// An endpoint prefetches what it can send in prefetchHorizon, and at most maxPrefetchRounds times its limit.
	prefetchHorizon   = 100 * time.Millisecond
	maxPrefetchRounds = 7
	// Retries are claimed at multiples of retryGranularity, so that one statement takes many, of all endpoints.
	retryGranularity = 50 * time.Millisecond
	// After a fault of ours an endpoint is tried again, with one request, after a delay that doubles between these.
	minFaultDelay = 250 * time.Millisecond
	maxFaultDelay = 5 * time.Second
)

// The two classes of delivery. Replays are claimed only when no live delivery is due.
const (
	classLive = iota
	classReplay
)

func classOf(replay bool) int {
	if replay {
		return classReplay
	}
	return classLive
}

// endpointState is what is known of one endpoint's queue. The queue itself stays in the database.
type endpointState struct {
	id     int64
	team   *teamState
	limits Limits
	// configured is false until the limits are known, and again once the endpoint may have changed.
	configured bool
	// isBeingRead: Plan has returned the endpoint as unconfigured. isReadStale: it has been invalidated since, so the
	// limits that Configure gets may predate the change.
	isBeingRead, isReadStale bool

	// nextDueAt is, for each class, a time before which no unleased delivery is due. It says where in the index
	// a claim starts, past the dead entries of what has been sent.
	nextDueAt [2]time.Time
	// claimAt is, for each class, when to claim: nextDueAt, rounded up to retryGranularity if it was in the future.
	claimAt [2]time.Time
	// seenDueAt is the earliest due time of a live delivery that has been seen since the last claim. It measures the
	// lag while nextDueAt is Beginning.
	seenDueAt time.Time
	// grant is the outstanding one, if any.
	grant        *Grant
	delayedUntil time.Time
	// faultDelay is 0 unless the last result was a fault of ours.
	faultDelay time.Duration

	inFlight, bytes int
	// orphanCount requests are in flight with a sender that is gone or unresponsive. They count against max_concurrency,
	// since they may be running, but not against the adaptive limit, which a few would exhaust until their leases expire.
	orphanCount int
	// oversize is the size of the next delivery, if the last claim found too little memory for it.
	oversize   int
	lastUsedAt time.Time
	// prefetchRounds is how many times its limit the endpoint can send in prefetchHorizon, by its last result.
	prefetchRounds int

	concurrency concurrencyLimit
	bucket      bucket
	breaker     breaker

	// An endpoint is in its team's ready list, or in the timer heap, or idle.
	ready     bool
	wakeAt    time.Time
	heapIndex int
}

// setDueTime replaces what is known of both classes.
func (e *endpointState) setDueTime(dueAt time.Time) {
	e.nextDueAt, e.claimAt = [2]time.Time{dueAt, dueAt}, [2]time.Time{dueAt, dueAt}
}

// addDueTime records a delivery that was seen at seenAt.
func (e *endpointState) addDueTime(seenAt time.Time, replay bool, dueAt time.Time) {
	class, claimAt := classOf(replay), dueAt
	if dueAt.Sub(seenAt) > time.Millisecond && dueAt.Before(Never) { // the events of one commit are microseconds apart
		claimAt = dueAt.Add(retryGranularity - 1).Truncate(retryGranularity)
	}
	e.nextDueAt[class], e.claimAt[class] = minTime(e.nextDueAt[class], dueAt), minTime(e.claimAt[class], claimAt)
	if !replay && dueAt.After(Beginning) {
		e.seenDueAt = minTime(e.seenDueAt, dueAt)
	}
}

// getEarliestDueAt returns a time before which no unleased live delivery is due, those of the outstanding grant included.
func (e *endpointState) getEarliestDueAt() time.Time {
	if e.grant != nil && !e.grant.Replay {
		return minTime(e.nextDueAt[classLive], e.grant.DueFrom)
	}
	return e.nextDueAt[classLive]
}

// getLimit returns how many requests may be with senders.
func (e *endpointState) getLimit(now time.Time) int {
	adaptive := min(e.concurrency.get(e.limits.MaxConcurrency), e.breaker.getLimit(now))
	if e.faultDelay > 0 {
		adaptive = 1
	}
	return min(adaptive+e.orphanCount, e.limits.MaxConcurrency)
}

// canPrefetch reports whether the receiver is fast and runs at its full limit, so that it would be idle during a commit.
func (e *endpointState) canPrefetch(limit int) bool {
	return e.limits.Prefetch && e.prefetchRounds > 0 && e.limits.RateLimit == 0 &&
		limit == e.limits.MaxConcurrency && limit >= minPrefetchConcurrency
}

// getClaimableSlots returns how many more attempts may be claimed. An endpoint that prefetches gets one more round
// whenever the last is nearly used up, which keeps its claims large.
func (e *endpointState) getClaimableSlots(now time.Time) int {
	if !e.configured {
		return 1
	}
	limit := e.getLimit(now)
	if e.canPrefetch(limit) && e.inFlight <= limit+limit/4 {
		limit *= 2
	}
	return limit - e.inFlight
}

// getReadyAt returns when the endpoint can next be granted a slot, unless something else happens first.
func (e *endpointState) getReadyAt(now time.Time) time.Time {
	dueAt := minTime(e.claimAt[classLive], e.claimAt[classReplay])
	if !dueAt.Before(Never) || e.grant != nil || e.getClaimableSlots(now) <= 0 || e.configured && e.limits.Paused {
		return Never
	}
	readyAt := maxTime(dueAt, maxTime(e.delayedUntil, e.team.delayedUntil))
	if e.configured {
		readyAt = maxTime(readyAt, maxTime(e.bucket.getNextTokenAt(e.limits.RateLimit), e.breaker.probeAt))
	}
	return readyAt
}

func (e *endpointState) recordOutcome(now time.Time, result *Result) {
	outcome := &result.Outcome
	if outcome.Class == delivery.LocalFault {
		if !e.delayedUntil.After(now) {
			e.faultDelay = min(max(2*e.faultDelay, minFaultDelay), maxFaultDelay)
			e.delayedUntil = now.Add(e.faultDelay)
		}
		return
	}
	e.faultDelay = 0
	switch {
	case outcome.Succeeded():
		e.concurrency.grow(now, e.limits.MaxConcurrency)
		e.prefetchRounds = min(int(prefetchHorizon/max(result.Duration, 1)), maxPrefetchRounds)
	case outcome.Overloaded:
		e.concurrency.halve(now, result.StartedAt, e.limits.MaxConcurrency)
	}
	switch {
	case !e.limits.Breaker:
	case outcome.Class == delivery.Retryable:
		e.breaker.recordFailure(now, result.StartedAt)
	default:
		e.breaker.recordResponse(now)
	}
}

func minTime(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func maxTime(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
