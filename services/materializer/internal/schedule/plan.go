package schedule

import (
	"cmp"
	"slices"
	"time"
)

// Grant lets an endpoint start up to Slots attempts, from the queued deliveries of one class that are due at DueFrom or
// later. Each grant must be answered with CompleteGrant.
type Grant struct {
	TeamID, EndpointID int64
	Replay             bool
	DueFrom            time.Time
	Slots              int
	// The grant stops at the first delivery over MaxSize, and once the team's grants add up to MaxTeamBytes.
	MaxSize, MaxTeamBytes int

	plannedAt time.Time
}

// Plan grants at most maxSlots of the free slots: evenly among the teams, those with the fewest in flight first, and
// within a team evenly among its endpoints, in turn. It also returns the endpoints that are due but need Configure.
func (s *Schedule) Plan(now time.Time, capacity SenderCapacity, maxSlots int) (grants []*Grant, unconfigured []int64) {
	for len(s.timers) > 0 && !s.timers[0].wakeAt.After(now) {
		s.reschedule(now, s.timers[0])
	}
	slices.SortStableFunc(s.readyTeams, func(a, b *teamState) int { return cmp.Compare(a.inFlight, b.inFlight) })

	budget := min(capacity.FreeSlots, maxSlots)
	servedCount := 0
	s.burstEndsAt = Never
	for i, team := range s.readyTeams {
		if budget <= 0 || capacity.FreeBytes <= 0 || len(unconfigured) >= maxSlots {
			break
		}
		servedCount++
		share := min(getEvenShare(budget, len(s.readyTeams)-i), team.getSlotAllowance(capacity))
		// Small claims are inefficient, so a team waits until a good part of its burst limit is free.
		burstSlots := team.getBurstSlots(now, capacity, claimBurstDivisor)
		if burstSlots < minBurstSlots/4 || team.getBurstBytes(now, capacity) <= 0 {
			s.burstEndsAt = minTime(s.burstEndsAt, team.burst.endsAt)
			continue
		}
		share = min(share, burstSlots)
		// Reads have a share of their own, or a team with many endpoints would lose its slots to the others meanwhile.
		readShare := getEvenShare(maxSlots-len(unconfigured), len(s.readyTeams)-i)
		for turns := len(team.readyEndpoints); turns > 0 && share > 0 && readShare > 0; turns-- {
			e := team.readyEndpoints[0]
			team.readyEndpoints, e.ready = team.readyEndpoints[1:], false
			isDue := !e.getReadyAt(now).After(now)
			if isDue && !e.configured {
				unconfigured, readShare = append(unconfigured, e.id), readShare-1
				e.isBeingRead, e.isReadStale = true, false
				continue
			}
			if isDue {
				if grant := s.grantSlots(now, capacity, e, getEvenShare(share, turns)); grant != nil {
					grants = append(grants, grant)
					share, budget, capacity.FreeSlots = share-grant.Slots, budget-grant.Slots, capacity.FreeSlots-grant.Slots
				}
			}
			s.reschedule(now, e)
		}
	}
	// Among teams with equally many in flight, those that were not reached come first next time.
	s.readyTeams = slices.DeleteFunc(slices.Concat(s.readyTeams[servedCount:], s.readyTeams[:servedCount]), func(team *teamState) bool {
		team.ready = len(team.readyEndpoints) > 0
		return !team.ready
	})
	return grants, unconfigured
}

func getEvenShare(total, count int) int { return max(total/count, 1) }

// grantSlots returns nil if the endpoint may start nothing now.
func (s *Schedule) grantSlots(now time.Time, capacity SenderCapacity, e *endpointState, maxSlots int) *Grant {
	slots, maxSize := min(maxSlots, e.getClaimableSlots(now), e.getSlotShare(capacity)), e.team.getMaxSize(capacity)
	if slots <= 0 || e.oversize > maxSize {
		return nil
	}
	if slots = e.bucket.takeTokens(now, e.limits.RateLimit, slots); slots == 0 {
		return nil
	}
	replay := e.nextDueAt[classLive].After(now)
	nextDueAt := &e.nextDueAt[classOf(replay)]
	e.grant = &Grant{
		TeamID: e.team.id, EndpointID: e.id, Replay: replay, DueFrom: *nextDueAt, Slots: slots,
		MaxSize: maxSize, MaxTeamBytes: max(min(e.team.getByteAllowance(capacity)/4, e.team.getBurstBytes(now, capacity)), 1), plannedAt: now,
	}
	s.grantedSlots, e.team.grantedSlots = s.grantedSlots+slots, e.team.grantedSlots+slots
	if e.breaker.isOpen() {
		e.grant.DueFrom = e.breaker.nextProbeFrom(now, *nextDueAt)
	}
	// The claim will report on everything from DueFrom on. What AddDueTime reports meanwhile is merged with that.
	if e.grant.DueFrom.Equal(*nextDueAt) {
		*nextDueAt, e.claimAt[classOf(replay)] = Never, Never
		if !replay {
			e.seenDueAt = Never
		}
	}
	return e.grant
}

// CompleteGrant ends a grant under which startedCount attempts were counted with Start. nextDueAt is when the first
// delivery that the claim left is due: Never if there is none, and the grant's DueFrom if the claim failed. oversize is
// that delivery's size if it exceeded MaxSize, and else 0.
func (s *Schedule) CompleteGrant(now time.Time, grant *Grant, startedCount int, nextDueAt time.Time, oversize int) {
	e := s.endpoints[grant.EndpointID]
	e.grant, e.oversize = nil, oversize
	s.grantedSlots, e.team.grantedSlots = s.grantedSlots-grant.Slots, e.team.grantedSlots-grant.Slots
	e.addDueTime(grant.plannedAt, grant.Replay, nextDueAt)
	e.bucket.returnTokens(grant.Slots - startedCount)
	s.reschedule(now, e)
}

// DelayPaused delays the endpoint of an outstanding grant that found it paused, unless it was invalidated meanwhile: the
// notification of the resumption may have arrived first.
func (s *Schedule) DelayPaused(now time.Time, grant *Grant, delay time.Duration) {
	if s.endpoints[grant.EndpointID].configured {
		s.DelayEndpoint(now, grant.EndpointID, delay)
	}
}

// HasReadyEndpoints reports whether Plan may grant something if the senders have capacity.
func (s *Schedule) HasReadyEndpoints() bool { return len(s.readyTeams) > 0 }

// GetNextWakeAt returns when another endpoint becomes ready, if nothing else happens.
func (s *Schedule) GetNextWakeAt() time.Time {
	if len(s.timers) == 0 {
		return s.burstEndsAt
	}
	return minTime(s.timers[0].wakeAt, s.burstEndsAt)
}
