// Package dbclock follows the database's clock, which decides every deadline, so that this machine's wall clock may
// be wrong.
package dbclock

import (
	"sync"
	"time"
)

// minStep is the smallest correction that counts as a step of the clock, not as drift or latency.
const minStep = time.Second

// Clock is an estimate that never runs ahead of the database by more than one round trip.
type Clock struct {
	// OnStep, if set, is called after the database's clock has stepped by delta. Set it before the first Observe.
	OnStep func(delta time.Duration)

	mu         sync.Mutex
	reading    time.Time // the database's time
	observedAt time.Time // by the monotonic clock
}

// Now is the database's time. It is the zero time before the first observation.
func (c *Clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.observedAt.IsZero() {
		return time.Time{}
	}
	return c.reading.Add(time.Since(c.observedAt))
}

// Observe takes a time that the database reported in a statement sent at sentAt. The present lies between that time
// and a round trip later; the estimate moves only if it lies outside.
func (c *Clock) Observe(sentAt, reported time.Time) {
	if delta := c.correct(sentAt, reported); delta.Abs() >= minStep && c.OnStep != nil {
		c.OnStep(delta)
	}
}

func (c *Clock) correct(sentAt, reported time.Time) (delta time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	estimate := c.reading.Add(now.Sub(c.observedAt))
	if !estimate.Before(reported) && !estimate.After(reported.Add(now.Sub(sentAt))) {
		return 0
	}
	if !c.observedAt.IsZero() {
		delta = reported.Sub(estimate)
	}
	c.reading, c.observedAt = reported, now
	return delta
}
