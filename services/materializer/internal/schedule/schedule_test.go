package schedule_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/hookwharf/hookwharf/internal/property"
	"github.com/hookwharf/hookwharf/services/materializer/internal/schedule"
)

func TestConcurrency_DoublesToItsLimitAndHalvesOnOverload(t *testing.T) {
	s := newSimulation(2048)
	s.addBacklog(1, 1, schedule.Limits{MaxConcurrency: 50})
	require.Equal(t, []int{4, 8, 16, 32, 50, 50, 25, 12, 13}, s.runRounds(1, success, success, success, success, success, overload, overload, success, success))
}

func TestPrefetch_ClaimsAheadButDispatchesAtMostTheLimit(t *testing.T) {
	s := newSimulation(2048)
	s.addBacklog(1, 1, schedule.Limits{MaxConcurrency: 32, Prefetch: true})
	require.Equal(t, []int{4, 8, 16}, s.runRounds(1, success, success, success))
	require.Equal(t, 64, s.startGranted()[1])
	require.Equal(t, 32, s.GetDispatchableCount(s.now, 1, 64))
	require.Zero(t, s.GetDispatchableCount(s.now, 1, 32))

	s.now = s.now.Add(time.Second)
	s.finishRequests(1, success)
	require.Equal(t, 32, s.startGranted()[1], "a slow receiver does not prefetch")

	s.finishRequests(1, success)
	require.Equal(t, 64, s.startGranted()[1])
	for range 32 {
		s.Finish(s.now, 1, 1, nil)
	}
	require.Empty(t, s.startGranted(), "unsent leases are not claimed again while the other requests hang")
}

func TestOrphans_CountAgainstMaxConcurrencyButNotTheAdaptiveLimit(t *testing.T) {
	s := newSimulation(2048)
	s.addBacklog(1, 1, schedule.Limits{MaxConcurrency: 10})
	for _, expected := range []int{4, 4, 2, 0} {
		require.Equal(t, expected, s.startGranted()[1])
		s.AddOrphans(s.now, 1, expected)
	}
}

func TestRateLimit_HoldsInEverySecond(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		limit := rapid.SampledFrom([]int{1, 2, 10, 49, 50, 75, 1000}).Draw(t, "limit")
		s := newSimulation(2048)
		s.addBacklog(1, 1, schedule.Limits{MaxConcurrency: 128, RateLimit: float64(limit)})
		var starts []time.Time
		for _, pause := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 0, 0, 1, 20, 3000}), 100, 300).Draw(t, "pauses") {
			for range s.startGranted()[1] {
				starts = append(starts, s.now)
			}
			s.finishRequests(1, success)
			if wakeAt := s.GetNextWakeAt(); wakeAt.Before(schedule.Never) {
				s.now = wakeAt
			}
			s.now = s.now.Add(time.Duration(pause) * time.Millisecond)
		}
		require.GreaterOrEqual(t, len(starts), 99)
		requireRateLimit(t, starts, limit)
	})
}

func requireRateLimit(t *rapid.T, starts []time.Time, limit int) {
	for i := limit; i < len(starts); i++ {
		require.GreaterOrEqual(t, starts[i].Sub(starts[i-limit]), time.Second)
	}
}

func TestBreaker_ProbesAndThenRecoversGradually(t *testing.T) {
	s := newSimulation(2048)
	s.addBacklog(1, 1, schedule.Limits{MaxConcurrency: 128, Breaker: true})
	s.runRounds(1, success, success, success, success, success, failure)
	for _, seconds := range []int{1, 2, 4, 8, 16, 32, 60, 60} {
		require.Empty(t, s.startGranted())
		require.Equal(t, time.Duration(seconds)*time.Second, s.GetNextWakeAt().Sub(s.now))
		s.now = s.GetNextWakeAt()
		require.Equal(t, []int{1}, s.runRounds(1, failure))
	}
	s.now = s.GetNextWakeAt()
	require.Equal(t, []int{1, 2, 2}, s.runRounds(1, success, success, success))
	s.now = s.now.Add(time.Second)
	require.Equal(t, []int{8}, s.runRounds(1, success))
	s.now = s.now.Add(10 * time.Second)
	require.Equal(t, []int{128}, s.runRounds(1, success))
}

func TestBreaker_StaysClosedForAProfileWithoutOne(t *testing.T) {
	s := newSimulation(2048)
	s.addBacklog(1, 1, defaultLimits)
	require.Equal(t, []int{4, 4, 4, 4, 4, 4, 4}, s.runRounds(1, failure, failure, failure, failure, failure, failure, failure))
}

func TestLocalFault_BacksOffWithOneRequestAndDoesNotOpenTheBreaker(t *testing.T) {
	s := newSimulation(2048)
	s.addBacklog(1, 1, schedule.Limits{MaxConcurrency: 128, Breaker: true})
	s.runRounds(1, localFault)
	var delays []time.Duration
	for range 2 * schedule.BreakerThreshold {
		require.Empty(t, s.startGranted())
		delays, s.now = append(delays, s.GetNextWakeAt().Sub(s.now)), s.GetNextWakeAt()
		require.Equal(t, []int{1}, s.runRounds(1, localFault))
	}
	require.Equal(t, 2*delays[0], delays[1], "concurrent faults count once")
	require.IsNonDecreasing(t, delays)
	require.Less(t, delays[len(delays)-1], time.Minute)
	require.Positive(t, s.GetMaxLag(s.now), "a local fault counts as lag")

	s.now = s.GetNextWakeAt()
	require.Equal(t, []int{1, 5}, s.runRounds(1, success, success))
}

func TestStepBack_KeepsTheRemainingDelays(t *testing.T) {
	for name, delayEndpoint := range map[string]func(*simulation){
		"breaker": func(s *simulation) {
			s.addBacklog(1, 1, schedule.Limits{MaxConcurrency: 128, Breaker: true})
			s.runRounds(1, success, success, success, failure)
		},
		"rate limit": func(s *simulation) {
			s.addBacklog(1, 1, schedule.Limits{MaxConcurrency: 128, RateLimit: 1})
			s.runRounds(1, success)
		},
		"local fault": func(s *simulation) { s.addBacklog(1, 1, defaultLimits); s.runRounds(1, localFault) },
		"team delay":  func(s *simulation) { s.addBacklog(1, 1, defaultLimits); s.DelayTeam(s.now, 1, time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSimulation(2048)
			s.AddDueTime(s.now, 1, 1, false, s.now.Add(-2*time.Hour))
			delayEndpoint(s)
			require.Empty(t, s.startGranted())
			remaining := s.GetNextWakeAt().Sub(s.now)
			s.now = s.now.Add(-time.Hour)
			s.StepBack(s.now, time.Hour)
			require.Equal(t, remaining, s.GetNextWakeAt().Sub(s.now))
			s.now = s.GetNextWakeAt()
			require.Positive(t, s.startGranted()[1])
		})
	}
}

func TestPlan_GrantsLiveDeliveriesBeforeReplays(t *testing.T) {
	s := newSimulation(10)
	s.AddDueTime(s.now, 1, 1, true, s.now.Add(-time.Hour))
	s.AddDueTime(s.now, 1, 1, false, s.now)
	s.Configure(s.now, 1, schedule.Limits{MaxConcurrency: 1}, true)
	for _, replay := range []bool{false, true} {
		grants, _ := s.planGrants()
		require.Equal(t, replay, grants[0].Replay)
		s.CompleteGrant(s.now, grants[0], 0, schedule.Never, 0)
	}
}

func TestCompleteGrant_KeepsADueTimeAddedDuringTheClaim(t *testing.T) {
	s := newSimulation(10)
	s.AddDueTime(s.now, 1, 1, false, s.now)
	s.Configure(s.now, 1, schedule.Limits{MaxConcurrency: 4}, true)
	grants, _ := s.planGrants()
	dueAt := s.now.Add(-time.Minute)
	s.AddDueTime(s.now, 1, 1, false, dueAt)
	s.CompleteGrant(s.now, grants[0], 0, schedule.Never, 0)
	require.Equal(t, time.Minute, s.GetMaxLag(s.now))
	grants, _ = s.planGrants()
	require.Equal(t, dueAt, grants[0].DueFrom)
}

func TestEvict_RemovesOnlyIdleEndpoints(t *testing.T) {
	s := newSimulation(10)
	s.AddDueTime(s.now, 1, 1, false, s.now.Add(24*time.Hour))
	s.Start(s.now, 1, 2, 1)
	s.Start(s.now, 1, 3, 1)
	s.Finish(s.now, 3, 1, nil)
	later := s.now.Add(time.Hour)
	require.Equal(t, []int64{3}, s.Evict(later, later))
}

func TestGetMaxLag_CoversAnInvalidatedEndpoint(t *testing.T) {
	s := newSimulation(8)
	later := s.now.Add(time.Minute)
	s.Invalidate(s.now, 1, 1)
	require.Zero(t, s.GetMaxLag(later), "its queue may be empty")
	s.AddDueTime(s.now, 1, 1, false, s.now)
	require.Equal(t, time.Minute, s.GetMaxLag(later))

	s.Configure(later, 1, schedule.Limits{MaxConcurrency: 1}, true)
	grants, _ := s.Plan(later, s.capacity, 8)
	s.CompleteGrant(later, grants[0], 0, schedule.Never, 0)
	s.Invalidate(later, 1, 1)
	require.Zero(t, s.GetMaxLag(later))
}

func TestGetMaxLag_CountsAnEndpointAfterItsDelay(t *testing.T) {
	s := newSimulation(0)
	s.addBacklog(1, 1, schedule.Limits{})
	s.DelayEndpoint(s.now, 1, time.Minute)
	require.Zero(t, s.GetMaxLag(s.now.Add(time.Second)))
	require.Equal(t, time.Hour, s.GetMaxLag(s.now.Add(time.Hour)))
}
