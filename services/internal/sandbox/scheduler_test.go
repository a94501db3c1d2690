package sandbox

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// These tests run on synctest's simulated clock.
const (
	simulatedPeriod = 30 * time.Second
	slowTurn        = 70 * time.Millisecond
)

// simulatedTeam has callerCount callers that each request a turn of turnTime, and wait for interval after it.
type simulatedTeam struct {
	callerCount        int
	turnTime, interval time.Duration
	startDelay         time.Duration
	// descheduledTime extends each turn without being CPU time.
	descheduledTime time.Duration

	mutex            sync.Mutex
	cpuTime, maxWait time.Duration
}

func (team *simulatedTeam) getCoreShare() float64 {
	return team.cpuTime.Seconds() / simulatedPeriod.Seconds()
}

func simulateTeams(t *testing.T, teams []*simulatedTeam) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduler()
		ctx, cancel := context.WithTimeout(t.Context(), simulatedPeriod)
		defer cancel()
		var callers sync.WaitGroup
		for teamID, team := range teams {
			for range team.callerCount {
				callers.Go(func() {
					for time.Sleep(team.startDelay); ; time.Sleep(team.interval) {
						requestedAt := time.Now()
						slot, err := s.acquireSlot(ctx, int64(teamID))
						if err != nil {
							return
						}
						team.mutex.Lock()
						team.cpuTime, team.maxWait = team.cpuTime+team.turnTime, max(team.maxWait, time.Since(requestedAt))
						team.mutex.Unlock()
						time.Sleep(team.turnTime + team.descheduledTime)
						s.releaseSlot(slot, team.turnTime)
					}
				})
			}
		}
		callers.Wait()
		time.Sleep(time.Minute)
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.drainBacklogs()
		require.Empty(t, s.usageByTeam)
		require.Empty(t, s.waiters)
		require.Equal(t, [slotCount]*waiter{}, s.running)
	})
}

func TestScheduler_DividesShareEquallyWhateverTurnLengthOrConcurrency(t *testing.T) {
	teams := []*simulatedTeam{
		{callerCount: 1, turnTime: slowTurn},
		{callerCount: 40, turnTime: slowTurn},
		{callerCount: 1, turnTime: Quantum},
		{callerCount: 10, turnTime: Quantum},
	}
	simulateTeams(t, teams)
	for _, team := range teams {
		require.InEpsilon(t, cpuShare/float64(len(teams)), team.getCoreShare(), 0.05)
	}
}

func TestScheduler_GivesWholeShareToOnlyTeam(t *testing.T) {
	team := &simulatedTeam{callerCount: 4, turnTime: Quantum}
	simulateTeams(t, []*simulatedTeam{team})
	require.InEpsilon(t, cpuShare, team.getCoreShare(), 0.05)
}

func TestScheduler_SlowTeamsDoNotDelayOtherTeam(t *testing.T) {
	const slowTeamCount = 5
	light := simulatedTeam{callerCount: 1, turnTime: time.Millisecond, interval: 20 * time.Millisecond}
	for name, c := range map[string]struct{ startDelay, expectedMaxWait time.Duration }{
		"before their first turns": {time.Millisecond, slowTeamCount / slotCount * slowTurn},
		"after their first turns":  {slowTeamCount * slowTurn, 0},
	} {
		t.Run(name, func(t *testing.T) {
			teams := []*simulatedTeam{{callerCount: light.callerCount, turnTime: light.turnTime, interval: light.interval, startDelay: c.startDelay}}
			for range slowTeamCount {
				teams = append(teams, &simulatedTeam{callerCount: 20, turnTime: slowTurn})
			}
			simulateTeams(t, teams)
			require.LessOrEqual(t, teams[0].maxWait, c.expectedMaxWait)
			totalShare := 0.0
			for _, team := range teams {
				totalShare += team.getCoreShare()
			}
			require.InEpsilon(t, cpuShare, totalShare, 0.05)
		})
	}
}

func TestScheduler_SlowTeamsLeaveSlotFreeOnSaturatedMachine(t *testing.T) {
	teams := []*simulatedTeam{{callerCount: 1, turnTime: time.Millisecond, interval: 20 * time.Millisecond, startDelay: 5 * time.Second}}
	for range 5 {
		teams = append(teams, &simulatedTeam{callerCount: 1, turnTime: slowTurn, descheduledTime: 10 * slowTurn})
	}
	simulateTeams(t, teams)
	require.Zero(t, teams[0].maxWait)
}
