package sandbox

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// slotCount is how many turns run at once. Only the last slot serves slow teams, so the first stays available.
	slotCount = 2
	// cpuShare is the number of cores that all teams together use in the long run.
	cpuShare = 0.5
	// maxBacklog is how far a team's usage may be ahead of its share when its next turn starts.
	maxBacklog = 25 * time.Millisecond
	// A team is slow for slowPeriod after a turn of slowTurnCPUTime. This is independent of its backlog, which a
	// saturated machine lets drain to 0 between its turns.
	slowTurnCPUTime = 20 * time.Millisecond
	slowPeriod      = 10 * time.Second
	// throttleCheckInterval is how often the backlog of throttled teams is checked.
	throttleCheckInterval = 5 * time.Millisecond
)

// scheduler gives teams turns by fair queueing. The CPU time of each turn is added to the team's backlog, and cpuShare
// drains the backlogs of all teams at equal rates. A team has one turn at a time, and none while its backlog exceeds
// maxBacklog. Of the others, the team with the smallest backlog is next.
type scheduler struct {
	mutex           sync.Mutex
	running         [slotCount]*waiter
	waiters         []*waiter // in order of arrival
	timer           *time.Timer
	slowUntilByTeam map[int64]time.Time

	// virtualTime is the CPU time drained up to drainedAt from a team that has always had a backlog.
	virtualTime time.Duration
	drainedAt   time.Time
	// usageByTeam and usageByFinishTime hold the teams that have a backlog.
	usageByTeam       map[int64]*teamUsage
	usageByFinishTime []*teamUsage
}

type teamUsage struct {
	teamID int64
	// finishTime is the virtualTime at which the team's backlog reaches 0.
	finishTime time.Duration
}

type waiter struct {
	teamID int64
	slot   chan int // has capacity 1
}

func newScheduler() *scheduler {
	return &scheduler{usageByTeam: map[int64]*teamUsage{}, slowUntilByTeam: map[int64]time.Time{}}
}

// acquireSlot blocks until the team's turn starts. Unless it returns an error, the caller must call releaseSlot.
func (s *scheduler) acquireSlot(ctx context.Context, teamID int64) (int, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	w := &waiter{teamID: teamID, slot: make(chan int, 1)}
	s.mutex.Lock()
	s.waiters = append(s.waiters, w)
	s.assignSlots()
	s.mutex.Unlock()

	select {
	case slot := <-w.slot:
		return slot, nil
	case <-ctx.Done():
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if index := slices.Index(s.waiters, w); index >= 0 {
		s.waiters = slices.Delete(s.waiters, index, index+1)
	} else {
		s.running[<-w.slot] = nil
		s.assignSlots()
	}
	return 0, ctx.Err()
}

// releaseSlot ends a turn, and charges cpuTime to its team.
func (s *scheduler) releaseSlot(slot int, cpuTime time.Duration) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.drainBacklogs()
	s.addBacklog(s.running[slot].teamID, cpuTime)
	s.running[slot] = nil
	s.assignSlots()
}

func (s *scheduler) addBacklog(teamID int64, cpuTime time.Duration) {
	usage := s.usageByTeam[teamID]
	if usage == nil {
		usage = &teamUsage{teamID: teamID, finishTime: s.virtualTime}
		s.usageByTeam[teamID] = usage
	} else {
		index, _ := slices.BinarySearchFunc(s.usageByFinishTime, usage, compareFinishTimes)
		s.usageByFinishTime = slices.Delete(s.usageByFinishTime, index, index+1)
	}
	usage.finishTime += cpuTime
	if cpuTime >= slowTurnCPUTime {
		maps.DeleteFunc(s.slowUntilByTeam, func(_ int64, slowUntil time.Time) bool { return s.drainedAt.After(slowUntil) })
		s.slowUntilByTeam[teamID] = s.drainedAt.Add(slowPeriod)
	}
	index, _ := slices.BinarySearchFunc(s.usageByFinishTime, usage, compareFinishTimes)
	s.usageByFinishTime = slices.Insert(s.usageByFinishTime, index, usage)
}

func compareFinishTimes(a, b *teamUsage) int {
	return cmp.Or(cmp.Compare(a.finishTime, b.finishTime), cmp.Compare(a.teamID, b.teamID))
}

// drainBacklogs advances virtualTime to the present, and removes the teams whose backlog has reached 0.
func (s *scheduler) drainBacklogs() {
	now := time.Now()
	available := time.Duration(float64(now.Sub(s.drainedAt)) * cpuShare)
	s.drainedAt = now
	for len(s.usageByFinishTime) > 0 {
		first, teamCount := s.usageByFinishTime[0], len(s.usageByFinishTime)
		required := (first.finishTime - s.virtualTime) * time.Duration(teamCount)
		if required > available {
			s.virtualTime += available / time.Duration(teamCount)
			return
		}
		available, s.virtualTime = available-required, first.finishTime
		s.usageByFinishTime = s.usageByFinishTime[1:]
		delete(s.usageByTeam, first.teamID)
	}
}

// assignSlots starts every turn that can start now.
func (s *scheduler) assignSlots() {
	s.drainBacklogs()
	for slot := range s.running {
		if s.running[slot] != nil {
			continue
		}
		if index := s.selectWaiter(slot == slotCount-1); index >= 0 {
			s.running[slot] = s.waiters[index]
			s.waiters = slices.Delete(s.waiters, index, index+1)
			s.running[slot].slot <- slot
		}
	}
	if s.timer == nil && len(s.waiters) > 0 && slices.Contains(s.running[:], nil) {
		s.timer = time.AfterFunc(throttleCheckInterval, func() {
			s.mutex.Lock()
			defer s.mutex.Unlock()
			s.timer = nil
			s.assignSlots()
		})
	}
}

// selectWaiter returns the index of the waiter whose turn is next, or -1 if none may start.
func (s *scheduler) selectWaiter(allowsSlowTeams bool) int {
	selectedIndex, smallestBacklog := -1, maxBacklog+1
	for index, w := range s.waiters {
		if slices.ContainsFunc(s.running[:], func(other *waiter) bool { return other != nil && other.teamID == w.teamID }) {
			continue
		}
		if !allowsSlowTeams && s.drainedAt.Before(s.slowUntilByTeam[w.teamID]) {
			continue
		}
		usage := s.usageByTeam[w.teamID]
		if usage == nil {
			return index
		}
		backlog := usage.finishTime - s.virtualTime
		if backlog < smallestBacklog {
			selectedIndex, smallestBacklog = index, backlog
		}
	}
	return selectedIndex
}
