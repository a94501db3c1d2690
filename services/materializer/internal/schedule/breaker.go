package schedule

import (
	"math"
	"time"
)

const (
	// BreakerThreshold consecutive failures open the breaker.
	BreakerThreshold = 20
	minProbeInterval = time.Second
	maxProbeInterval = time.Minute
	// After a recovery the requests in flight may double every rampStep, rampSteps times.
	rampStep  = 500 * time.Millisecond
	rampSteps = 16
)

// breaker stops the requests to a failing receiver, except for one probe at a time.
type breaker struct {
	failureCount int
	// probeInterval is 0 while the breaker is closed.
	probeInterval time.Duration
	probeAt       time.Time
	probeCount    int
	recoveredAt   time.Time
}

func (b *breaker) isOpen() bool { return b.probeInterval > 0 }

// getLimit returns how many requests may be in flight.
func (b *breaker) getLimit(now time.Time) int {
	if b.isOpen() {
		return 1
	}
	if b.recoveredAt.IsZero() {
		return math.MaxInt
	}
	if steps := now.Sub(b.recoveredAt) / rampStep; steps >= 0 && steps < rampSteps {
		return 2 << steps
	}
	return math.MaxInt
}

// nextProbeFrom returns the due time from which the next probe is claimed. Every second probe takes a delivery that
// became due recently, so that a run of events which the receiver cannot handle does not keep the breaker open.
func (b *breaker) nextProbeFrom(now, oldest time.Time) time.Time {
	if b.probeCount++; b.probeCount%2 == 0 {
		return maxTime(oldest, now.Add(-b.probeInterval))
	}
	return oldest
}

func (b *breaker) recordFailure(now, startedAt time.Time) {
	b.failureCount++
	switch {
	case !b.isOpen() && b.failureCount >= BreakerThreshold:
		b.probeInterval = minProbeInterval
	case b.isOpen() && !startedAt.Before(b.probeAt):
		b.probeInterval = min(2*b.probeInterval, maxProbeInterval)
	default: // below the threshold, or a request from before the breaker opened
		return
	}
	b.probeAt = now.Add(b.probeInterval)
}

func (b *breaker) recordResponse(now time.Time) {
	if b.isOpen() {
		b.recoveredAt = now
	}
	*b = breaker{recoveredAt: b.recoveredAt}
}
