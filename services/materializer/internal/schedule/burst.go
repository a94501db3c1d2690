package schedule

import "time"

// Requests that start together wait for the sender's processor and for its stream, and another team's request waits
// behind them. So within burstWindow a team may add only a part of the capacity to what it has in flight. That does not
// limit fast receivers, whose requests end within the window, and lets slow ones fill the senders within half a second.
const (
	burstWindow = 80 * time.Millisecond
	// A claim may reach a quarter of the slots and an eighth of the bytes. Leases made at fan-out may reach half of the
	// slots, since most of those are prefetched and wait in the materializer.
	claimBurstDivisor, directBurstDivisor = 4, 2
	byteBurstDivisor                      = 8
	minBurstSlots, minBurstBytes          = 256, 4 << 20
)

// burst is what a team has started in the current window.
type burst struct {
	endsAt       time.Time
	slots, bytes int
}

func (b *burst) advance(now time.Time) {
	if !now.Before(b.endsAt) || b.endsAt.Sub(now) > burstWindow { // the second after a step of the clock
		*b = burst{endsAt: now.Add(burstWindow)}
	}
}

func (b *burst) add(now time.Time, size int) {
	b.advance(now)
	b.slots, b.bytes = b.slots+1, b.bytes+size
}

// getBurstSlots returns how many more requests the team may start in the current window.
func (t *teamState) getBurstSlots(now time.Time, c SenderCapacity, divisor int) int {
	t.burst.advance(now)
	return max(c.Slots/divisor, minBurstSlots) - min(t.burst.slots, t.inFlight) - t.grantedSlots
}

// getBurstBytes is getBurstSlots for bytes.
func (t *teamState) getBurstBytes(now time.Time, c SenderCapacity) int {
	t.burst.advance(now)
	return max(c.Bytes/byteBurstDivisor, minBurstBytes) - min(t.burst.bytes, t.bytes)
}
