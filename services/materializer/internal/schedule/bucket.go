package schedule

import "time"

// No interval of one second may hold more requests than the rate limit. So the burst is small, and burst and refill
// together stay below the limit, with a margin for the jitter between a grant and its request.
const (
	burstShare  = 0.02
	refillShare = 0.95
)

// bucket is a token bucket on the database's clock. A rate of 0 is no limit.
type bucket struct {
	tokens   float64
	filledAt time.Time
}

// takeTokens returns how many of the requested tokens are available now, and removes them.
func (b *bucket) takeTokens(now time.Time, rate float64, requested int) int {
	if rate == 0 {
		return requested
	}
	refill := max(now.Sub(b.filledAt).Seconds(), 0) * rate * refillShare
	b.tokens, b.filledAt = min(b.tokens+refill, max(rate*burstShare, 1)), now
	taken := min(requested, int(b.tokens))
	b.tokens -= float64(taken)
	return taken
}

func (b *bucket) returnTokens(unused int) { b.tokens += float64(unused) }

func (b *bucket) getNextTokenAt(rate float64) time.Time {
	if rate == 0 || b.tokens >= 1 {
		return Beginning
	}
	seconds := (1 - b.tokens) / (rate * refillShare)
	return b.filledAt.Add(time.Duration(seconds*float64(time.Second)) + time.Microsecond)
}
