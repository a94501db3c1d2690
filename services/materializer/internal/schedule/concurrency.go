package schedule

import "time"

const (
	initialConcurrency = 4
	// For this long after an overload the limit grows ten times more slowly, so that it stays near the receiver's
	// capacity and does not spend attempts on exceeding it again.
	slowGrowthPeriod = 5 * time.Second
)

// concurrencyLimit doubles with each round of successes, and halves on overload.
type concurrencyLimit struct {
	increase    float64 // over initialConcurrency; negative once the limit is below it
	decreasedAt time.Time
}

func (c *concurrencyLimit) get(maximum int) int {
	return min(int(initialConcurrency+c.increase), maximum)
}

func (c *concurrencyLimit) grow(now time.Time, maximum int) {
	step := 1.0
	if !c.decreasedAt.IsZero() && now.Sub(c.decreasedAt) < slowGrowthPeriod {
		step = 0.1
	}
	c.increase = min(c.increase+step, float64(maximum-initialConcurrency))
}

// halve acts once for all the requests that were in flight together.
func (c *concurrencyLimit) halve(now, startedAt time.Time, maximum int) {
	if !startedAt.Before(c.decreasedAt) {
		c.increase, c.decreasedAt = float64(max(c.get(maximum)/2, 1)-initialConcurrency), now
	}
}
