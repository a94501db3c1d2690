package schedule

import "time"

const (
	// A new delivery may overtake queued ones that have been due for less than maxOvertakenLag, such as the retries
	// that the next claim will take. Past that it is queued behind them.
	maxOvertakenLag = retryGranularity + 25*time.Millisecond
	// An endpoint that lags by more than maxBackPressureLag will not catch up soon, so emits do not wait for it.
	maxBackPressureLag = time.Second
)

// TryStart starts a new delivery's first attempt without a claim, if the endpoint's limits and its team's share allow
// it now and the endpoint has no backlog. It then subtracts the request from capacity.
func (s *Schedule) TryStart(now time.Time, capacity *SenderCapacity, endpointID int64, size int) bool {
	e := s.endpoints[endpointID]
	if e == nil || e.isHeld(now) {
		return false
	}
	ungranted := *capacity
	ungranted.FreeSlots -= s.grantedSlots
	if e.getEarliestDueAt().Before(now.Add(-maxOvertakenLag)) || e.getDirectSlots(now) <= 0 ||
		e.getSlotShare(ungranted) <= 0 || size > e.team.getMaxSize(ungranted) || e.team.getBurstSlots(now, ungranted, directBurstDivisor) <= 0 ||
		e.inFlight == 0 && e.team.getBurstBytes(now, ungranted) <= 0 {
		return false
	}
	if e.bucket.takeTokens(now, e.limits.RateLimit, 1) == 0 {
		return false
	}
	e.start(now, size)
	capacity.FreeSlots, capacity.FreeBytes = capacity.FreeSlots-1, capacity.FreeBytes-size
	return true
}

// isHeld reports whether something other than its limits keeps the endpoint from starting new deliveries.
func (e *endpointState) isHeld(now time.Time) bool {
	return !e.configured || e.limits.Paused || e.breaker.isOpen() || e.delayedUntil.After(now) || e.team.delayedUntil.After(now)
}

// getDirectSlots returns how many more attempts TryStart may start, by the endpoint's own limit.
func (e *endpointState) getDirectSlots(now time.Time) int {
	limit := e.getLimit(now)
	if e.canPrefetch(limit) {
		limit *= 1 + e.prefetchRounds
	}
	if e.grant != nil {
		limit -= e.grant.Slots
	}
	return limit - e.inFlight
}

// NeedsBackPressure reports whether eventCount more events of the team would be queued now, although its receivers are
// fast enough to make room for them within milliseconds.
func (s *Schedule) NeedsBackPressure(now time.Time, capacity SenderCapacity, teamID int64, eventCount int) bool {
	team := s.teams[teamID]
	if team == nil || team.inFlight+team.grantedSlots < minPrefetchConcurrency && !team.ready {
		return false
	}
	requiredSlots, maxInFlight, fastInFlight := 0, 0, 0
	for _, e := range team.endpoints {
		lag := now.Sub(e.getEarliestDueAt())
		if e.inFlight == 0 && lag < 0 || lag > maxBackPressureLag || e.isHeld(now) || !e.canPrefetch(e.getLimit(now)) {
			continue
		}
		// With less than a round in flight, waiting would leave the receiver idle.
		if lag > maxOvertakenLag || e.getDirectSlots(now) < eventCount && e.inFlight > e.limits.MaxConcurrency {
			return true
		}
		requiredSlots, maxInFlight, fastInFlight = requiredSlots+eventCount, max(maxInFlight, e.inFlight), fastInFlight+e.inFlight
	}
	// Waiting frees slots only if fast requests hold them.
	return fastInFlight > capacity.Slots/8 && (team.getSlotAllowance(capacity) < requiredSlots+maxInFlight+eventCount ||
		team.getBurstSlots(now, capacity, directBurstDivisor) < requiredSlots)
}
