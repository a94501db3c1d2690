package schedule_test

import (
	"time"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/materializer/internal/schedule"
)

var (
	success    = &delivery.Outcome{Class: delivery.Success, Status: 200}
	overload   = &delivery.Outcome{Class: delivery.Throttled, Overloaded: true, Status: 429}
	failure    = &delivery.Outcome{Class: delivery.Retryable, Status: 503}
	localFault = &delivery.Outcome{Class: delivery.LocalFault}

	defaultLimits = schedule.Limits{MaxConcurrency: 128}
)

type request struct {
	startedAt time.Time
	size      int
}

// simulation is a schedule with senders, and with a database in which an endpoint's backlog never ends.
type simulation struct {
	*schedule.Schedule

	now      time.Time
	capacity schedule.SenderCapacity
	limits   map[int64]schedule.Limits
	sizes    map[int64]int // of each endpoint's bodies; 1 by default
	inFlight map[int64][]request
}

func newSimulation(slotCount int) *simulation {
	const bytes = 256 << 20
	return &simulation{
		Schedule: schedule.New(), now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC),
		capacity: schedule.SenderCapacity{Slots: slotCount, FreeSlots: slotCount, Bytes: bytes, FreeBytes: bytes},
		limits:   map[int64]schedule.Limits{}, sizes: map[int64]int{}, inFlight: map[int64][]request{},
	}
}

func (s *simulation) addBacklog(teamID, endpointID int64, limits schedule.Limits) {
	s.limits[endpointID] = limits
	s.AddDueTime(s.now, teamID, endpointID, false, s.now)
}

func (s *simulation) addIdleEndpoint(teamID, endpointID int64, limits schedule.Limits) {
	s.limits[endpointID] = limits
	s.AddDueTime(s.now, teamID, endpointID, false, schedule.Never)
	s.Configure(s.now, endpointID, limits, true)
}

func (s *simulation) getSize(endpointID int64) int { return max(s.sizes[endpointID], 1) }

func (s *simulation) planGrants() (grants []*schedule.Grant, hasConfigured bool) {
	grants, unconfigured := s.Plan(s.now, s.capacity, 1024)
	for _, endpointID := range unconfigured {
		s.Configure(s.now, endpointID, s.limits[endpointID], true)
	}
	return grants, len(unconfigured) > 0
}

// completeGrants applies the byte limits as a claim does, and adds the requests that it starts to startedCounts.
func (s *simulation) completeGrants(grants []*schedule.Grant, startedCounts map[int64]int) {
	claimBytes, teamBytes := s.capacity.GetClaimBytes(), map[int64]int{}
	for _, g := range grants {
		size, count, oversize := s.getSize(g.EndpointID), 0, 0
		if size > g.MaxSize {
			oversize = size
		}
		for ; oversize == 0 && count < g.Slots && teamBytes[g.TeamID] < g.MaxTeamBytes && claimBytes > 0; count++ {
			s.Start(s.now, g.TeamID, g.EndpointID, size)
			s.inFlight[g.EndpointID] = append(s.inFlight[g.EndpointID], request{s.now, size})
			s.capacity.FreeSlots, s.capacity.FreeBytes = s.capacity.FreeSlots-1, s.capacity.FreeBytes-size
			teamBytes[g.TeamID], claimBytes = teamBytes[g.TeamID]+size, claimBytes-size
			startedCounts[g.EndpointID]++
		}
		s.CompleteGrant(s.now, g, count, g.DueFrom, oversize)
	}
}

// startGranted starts all that the schedule grants, and returns the number of requests by endpoint.
func (s *simulation) startGranted() map[int64]int {
	startedCounts := map[int64]int{}
	for {
		grants, hasConfigured := s.planGrants()
		if len(grants) == 0 && !hasConfigured {
			return startedCounts
		}
		s.completeGrants(grants, startedCounts)
	}
}

// fillCapacity repeats startGranted over burst windows until no more requests start.
func (s *simulation) fillCapacity() {
	for len(s.startGranted()) > 0 {
		s.now = s.now.Add(100 * time.Millisecond)
	}
}

// startDirect calls TryStart until it refuses or maxCount requests have started, and returns their number.
func (s *simulation) startDirect(endpointID int64, maxCount int) (count int) {
	for size := s.getSize(endpointID); count < maxCount && s.TryStart(s.now, &s.capacity, endpointID, size); count++ {
		s.inFlight[endpointID] = append(s.inFlight[endpointID], request{s.now, size})
	}
	return count
}

func (s *simulation) finishRequests(endpointID int64, outcome *delivery.Outcome) {
	s.now = s.now.Add(time.Millisecond)
	for _, r := range s.inFlight[endpointID] {
		s.Finish(s.now, endpointID, r.size, &schedule.Result{Outcome: *outcome, StartedAt: r.startedAt, Duration: s.now.Sub(r.startedAt)})
		s.capacity.FreeSlots, s.capacity.FreeBytes = s.capacity.FreeSlots+1, s.capacity.FreeBytes+r.size
	}
	delete(s.inFlight, endpointID)
}

// runRounds starts and finishes an endpoint's requests once for each outcome, and returns the size of each round.
func (s *simulation) runRounds(endpointID int64, outcomes ...*delivery.Outcome) (sizes []int) {
	for _, outcome := range outcomes {
		sizes = append(sizes, s.startGranted()[endpointID])
		s.finishRequests(endpointID, outcome)
	}
	return sizes
}
