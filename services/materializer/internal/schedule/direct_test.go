package schedule_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/hookwharf/hookwharf/internal/property"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/materializer/internal/schedule"
)

func TestTryStart_StopsAtTheLimits(t *testing.T) {
	for name, c := range map[string]struct {
		limits        schedule.Limits
		prepare       func(*simulation)
		expectedCount int
	}{
		"adaptive limit":  {defaultLimits, func(*simulation) {}, 4},
		"max_concurrency": {schedule.Limits{MaxConcurrency: 2}, func(*simulation) {}, 2},
		"rate limit":      {schedule.Limits{MaxConcurrency: 128, RateLimit: 1}, func(*simulation) {}, 1},
		"pause":           {schedule.Limits{MaxConcurrency: 128, Paused: true}, func(*simulation) {}, 0},
		"backlog":         {defaultLimits, func(s *simulation) { s.AddDueTime(s.now, 1, 1, false, s.now.Add(-time.Minute)) }, 0},
		"claimed backlog": {defaultLimits, func(s *simulation) {
			s.AddDueTime(s.now, 1, 1, false, s.now.Add(-time.Minute))
			s.Plan(s.now, s.capacity, 1)
		}, 0},
		"future retry":   {defaultLimits, func(s *simulation) { s.AddDueTime(s.now, 1, 1, false, s.now.Add(time.Minute)) }, 4},
		"replay backlog": {defaultLimits, func(s *simulation) { s.AddDueTime(s.now, 1, 1, true, s.now.Add(-time.Minute)) }, 4},
		"invalidated":    {defaultLimits, func(s *simulation) { s.Invalidate(s.now, 1, 1) }, 0},
		"lost shard":     {defaultLimits, func(s *simulation) { s.RetainTeams(s.now, func(int64) bool { return false }) }, 0},
		"endpoint delay": {defaultLimits, func(s *simulation) { s.DelayEndpoint(s.now, 1, time.Second) }, 0},
		"team delay":     {defaultLimits, func(s *simulation) { s.DelayTeam(s.now, 1, time.Second) }, 0},
		"no free slot":   {defaultLimits, func(s *simulation) { s.capacity.FreeSlots = 0 }, 0},
		"no free bytes":  {defaultLimits, func(s *simulation) { s.sizes[1], s.capacity.FreeBytes = 1<<20, 1<<19 }, 0},
		"open breaker": {schedule.Limits{MaxConcurrency: 128, Breaker: true}, func(s *simulation) {
			for range schedule.BreakerThreshold {
				s.startDirect(1, 1)
				s.finishRequests(1, failure)
			}
			s.now = s.now.Add(time.Hour)
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSimulation(2048)
			s.addIdleEndpoint(1, 1, c.limits)
			c.prepare(s)
			before := s.capacity
			require.Equal(t, c.expectedCount, s.startDirect(1, 1000))
			require.Equal(t, before.FreeSlots-c.expectedCount, s.capacity.FreeSlots)
			require.Equal(t, before.FreeBytes-c.expectedCount, s.capacity.FreeBytes)
			require.Zero(t, s.startDirect(2, 1), "an unknown endpoint")
		})
	}
}

func TestPlanAndTryStart_NeverExceedLimitsOrCapacity(t *testing.T) {
	const endpointCount = 6
	property.Check(t, func(t *rapid.T) {
		s := newSimulation(rapid.SampledFrom([]int{1, 3, 16, 200}).Draw(t, "slots"))
		for id := range int64(endpointCount) {
			s.sizes[id] = rapid.SampledFrom([]int{1, 1 << 20}).Draw(t, "size")
			s.addIdleEndpoint(id%3, id, schedule.Limits{
				MaxConcurrency: rapid.SampledFrom([]int{1, 3, 32}).Draw(t, "max_concurrency"),
				RateLimit:      rapid.SampledFrom([]float64{0, 0, 2, 100}).Draw(t, "rate_limit"), Breaker: true,
			})
		}
		var grants []*schedule.Grant
		starts := map[int64][]time.Time{}
		addStarts := func(id int64, count int) {
			starts[id] = append(starts[id], slices.Repeat([]time.Time{s.now}, count)...)
		}
		for range 200 {
			switch id := rapid.Int64Range(0, endpointCount-1).Draw(t, "endpoint"); rapid.IntRange(0, 6).Draw(t, "action") {
			case 0:
				s.AddDueTime(s.now, id%3, id, false, s.now)
			case 1, 2: // the claimer completes its grants before it plans again
				if grants == nil {
					grants, _ = s.planGrants()
					for _, g := range grants {
						addStarts(g.EndpointID, g.Slots)
					}
					break
				}
				s.completeGrants(grants, map[int64]int{})
				grants = nil
			case 3, 4:
				addStarts(id, s.startDirect(id, rapid.IntRange(1, 50).Draw(t, "count")))
			case 5:
				s.finishRequests(id, rapid.SampledFrom([]*delivery.Outcome{success, success, success, overload, failure, localFault}).Draw(t, "outcome"))
			default:
				s.now = s.now.Add(rapid.SampledFrom([]time.Duration{time.Millisecond, 100 * time.Millisecond}).Draw(t, "delay"))
			}
			require.GreaterOrEqual(t, min(s.capacity.FreeSlots, s.capacity.FreeBytes), 0)
			for id, requests := range s.inFlight {
				require.LessOrEqual(t, len(requests), s.limits[id].MaxConcurrency)
			}
		}
		for id, limits := range s.limits {
			if limits.RateLimit > 0 {
				requireRateLimit(t, starts[id], int(limits.RateLimit))
			}
		}
	})
}
