// Package schedule decides which endpoints may start how many attempts. It does no I/O and reads no clock, and it is
// not safe for concurrent use. What it knows of the queue is a hint: the database decides every claim.
package schedule

import (
	"container/heap"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
)

// Schedule holds the state of each endpoint that has had work recently.
type Schedule struct {
	endpoints  map[int64]*endpointState
	teams      map[int64]*teamState
	readyTeams []*teamState
	timers     timerHeap
	// grantedSlots is the sum over the outstanding grants.
	grantedSlots int
	// burstEndsAt is when the first team that the last Plan held to its burst limit may go on.
	burstEndsAt time.Time
	// assignedAt is when the shards last changed. Rate limits start empty then: the last holder may have spent them.
	assignedAt time.Time
}

type teamState struct {
	id                            int64
	endpoints                     map[int64]*endpointState
	inFlight, bytes, grantedSlots int
	delayedUntil                  time.Time
	burst                         burst
	readyEndpoints                []*endpointState // in turn
	ready                         bool             // in Schedule.readyTeams
}

// New returns an empty schedule.
func New() *Schedule {
	return &Schedule{endpoints: map[int64]*endpointState{}, teams: map[int64]*teamState{}, burstEndsAt: Never}
}

func (s *Schedule) ensureEndpoint(now time.Time, teamID, endpointID int64) *endpointState {
	e := s.endpoints[endpointID]
	if e == nil {
		team := s.teams[teamID]
		if team == nil {
			team = &teamState{id: teamID, endpoints: map[int64]*endpointState{}}
			s.teams[teamID] = team
		}
		e = &endpointState{id: endpointID, team: team, seenDueAt: Never, heapIndex: -1}
		e.setDueTime(Never)
		e.bucket.filledAt = s.assignedAt
		s.endpoints[endpointID], team.endpoints[endpointID] = e, e
	}
	e.lastUsedAt = now
	return e
}

// reschedule files an endpoint after any change to it. One that is in a ready list stays there until Plan sees it.
func (s *Schedule) reschedule(now time.Time, e *endpointState) {
	if e.heapIndex >= 0 {
		heap.Remove(&s.timers, e.heapIndex)
	}
	switch readyAt := e.getReadyAt(now); {
	case e.ready || !readyAt.Before(Never):
	case readyAt.After(now):
		e.wakeAt = readyAt
		heap.Push(&s.timers, e)
	default:
		e.ready, e.team.readyEndpoints = true, append(e.team.readyEndpoints, e)
		if !e.team.ready {
			e.team.ready, s.readyTeams = true, append(s.readyTeams, e.team)
		}
	}
}

// AddDueTime says that the endpoint has a delivery in the queue that is due at dueAt.
func (s *Schedule) AddDueTime(now time.Time, teamID, endpointID int64, replay bool, dueAt time.Time) {
	e := s.ensureEndpoint(now, teamID, endpointID)
	previous := e.claimAt
	e.addDueTime(now, replay, dueAt)
	if e.claimAt != previous {
		s.reschedule(now, e)
	}
}

// Invalidate says that anything about the endpoint or its queue may have changed.
func (s *Schedule) Invalidate(now time.Time, teamID, endpointID int64) {
	e := s.ensureEndpoint(now, teamID, endpointID)
	e.configured, e.delayedUntil, e.oversize = false, time.Time{}, 0
	e.setDueTime(Beginning)
	e.isReadStale = e.isBeingRead
	s.reschedule(now, e)
}

// InvalidateIfPaused makes a paused endpoint read its limits again, in case the notification of its resumption was lost.
func (s *Schedule) InvalidateIfPaused(now time.Time, endpointID int64) {
	if e := s.endpoints[endpointID]; e != nil && e.limits.Paused {
		e.configured = false
		s.reschedule(now, e)
	}
}

// Configure sets an endpoint's limits. With reset it discards what was learned of the receiver, as after a change of URL.
func (s *Schedule) Configure(now time.Time, endpointID int64, limits Limits, reset bool) {
	if e := s.endpoints[endpointID]; e != nil {
		e.limits, e.configured = limits, !e.isReadStale
		e.isBeingRead, e.isReadStale = false, false
		if reset {
			e.concurrency, e.breaker, e.prefetchRounds, e.faultDelay = concurrencyLimit{}, breaker{}, 0, 0
		}
		s.reschedule(now, e)
	}
}

// DelayEndpoint starts nothing for the endpoint during delay, or until it is invalidated.
func (s *Schedule) DelayEndpoint(now time.Time, endpointID int64, delay time.Duration) {
	if e := s.endpoints[endpointID]; e != nil {
		e.delayedUntil = maxTime(e.delayedUntil, now.Add(delay))
		s.reschedule(now, e)
	}
}

// DelayTeam starts nothing for any of the team's endpoints during delay.
func (s *Schedule) DelayTeam(now time.Time, teamID int64, delay time.Duration) {
	if team := s.teams[teamID]; team != nil {
		team.delayedUntil = now.Add(delay)
	}
}

// Start counts a request of the given size as in flight.
func (s *Schedule) Start(now time.Time, teamID, endpointID int64, size int) {
	s.ensureEndpoint(now, teamID, endpointID).start(now, size)
}

func (e *endpointState) start(now time.Time, size int) {
	e.lastUsedAt = now
	e.addInFlight(1, size)
	e.team.burst.add(now, size)
}

func (e *endpointState) addInFlight(count, bytes int) {
	e.inFlight, e.bytes = e.inFlight+count, e.bytes+bytes
	e.team.inFlight, e.team.bytes = e.team.inFlight+count, e.team.bytes+bytes
}

// AddBytes corrects the size of a request in flight by delta.
func (s *Schedule) AddBytes(endpointID int64, delta int) {
	s.endpoints[endpointID].addInFlight(0, delta)
}

// AddOrphans adds delta to the endpoint's requests in flight that no responsive sender has.
func (s *Schedule) AddOrphans(now time.Time, endpointID int64, delta int) {
	e := s.endpoints[endpointID]
	e.orphanCount += delta
	s.reschedule(now, e)
}

// GetDispatchableCount returns how many more of the endpoint's requests may go to senders now, when undispatchedCount
// of those in flight have not.
func (s *Schedule) GetDispatchableCount(now time.Time, endpointID int64, undispatchedCount int) int {
	e := s.endpoints[endpointID]
	return e.getLimit(now) - (e.inFlight - undispatchedCount)
}

// Result is what the schedule learns from a request.
type Result struct {
	Outcome   delivery.Outcome
	StartedAt time.Time
	Duration  time.Duration
}

// Finish frees what Start counted. result is nil if there is none, as for an expired lease.
func (s *Schedule) Finish(now time.Time, endpointID int64, size int, result *Result) {
	e := s.endpoints[endpointID]
	e.addInFlight(-1, -size)
	if result == nil || result.Outcome.Class == delivery.LocalFault || result.Duration >= prefetchHorizon {
		e.prefetchRounds = 0
	}
	if result != nil && e.limits.MaxConcurrency > 0 {
		e.recordOutcome(now, result)
	}
	s.reschedule(now, e)
}

// RetainTeams forgets the queues of the teams for which isHeld is false. Their requests in flight still count.
func (s *Schedule) RetainTeams(now time.Time, isHeld func(teamID int64) bool) {
	s.assignedAt = now
	for _, e := range s.endpoints {
		if !isHeld(e.team.id) {
			e.setDueTime(Never)
			e.seenDueAt, e.bucket, e.configured = Never, bucket{filledAt: now}, false
			s.reschedule(now, e)
		}
	}
}

// StepBack moves the schedule's own times back by step, after the database's clock has moved back by as much.
func (s *Schedule) StepBack(now time.Time, step time.Duration) {
	shift := func(times ...*time.Time) {
		for _, t := range times {
			if !t.IsZero() {
				*t = t.Add(-step)
			}
		}
	}
	shift(&s.assignedAt)
	for _, team := range s.teams {
		shift(&team.delayedUntil)
	}
	for _, e := range s.endpoints {
		shift(&e.delayedUntil, &e.lastUsedAt, &e.bucket.filledAt, &e.breaker.probeAt, &e.breaker.recoveredAt, &e.concurrency.decreasedAt)
		s.reschedule(now, e)
	}
}

// Evict removes the endpoints that have had nothing to do since unusedSince, and returns their ids.
func (s *Schedule) Evict(now, unusedSince time.Time) (endpointIDs []int64) {
	for id, e := range s.endpoints {
		hasWork := e.ready || e.grant != nil || e.inFlight > 0 || minTime(e.nextDueAt[classLive], e.nextDueAt[classReplay]).Before(Never)
		if hasWork || e.lastUsedAt.After(unusedSince) || e.bucket.getNextTokenAt(e.limits.RateLimit).After(now) {
			continue
		}
		delete(s.endpoints, id)
		delete(e.team.endpoints, id)
		if len(e.team.endpoints) == 0 {
			delete(s.teams, e.team.id)
		}
		endpointIDs = append(endpointIDs, id)
	}
	return endpointIDs
}

// GetMaxLag returns how long the longest-waiting live delivery has been due. It leaves out the endpoints that are held
// back on purpose: paused, rate-limited, or behind an open breaker.
func (s *Schedule) GetMaxLag(now time.Time) time.Duration {
	oldest := now
	for _, e := range s.endpoints {
		dueAt := e.getEarliestDueAt()
		if !dueAt.After(Beginning) {
			dueAt = e.seenDueAt
		}
		isDelayed := e.delayedUntil.After(now) && e.faultDelay == 0
		if !e.breaker.isOpen() && !isDelayed && !e.limits.Paused && e.limits.RateLimit == 0 {
			oldest = minTime(oldest, dueAt)
		}
	}
	return now.Sub(oldest)
}
