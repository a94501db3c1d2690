package health_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/materializer/internal/endpointcache"
	"github.com/hookwharf/hookwharf/services/materializer/internal/enginetest"
	"github.com/hookwharf/hookwharf/services/materializer/internal/health"
	"github.com/hookwharf/hookwharf/services/materializer/internal/schedule"
)

var (
	retry      = delivery.RetryDecision{Status: delivery.Failed}
	deadLetter = delivery.RetryDecision{Status: delivery.DeadLettered}
	delivered  = delivery.RetryDecision{Status: delivery.Delivered}
)

type fixture struct {
	*health.Tracker

	now   time.Time
	entry *endpointcache.Entry
}

func newFixture() *fixture {
	return &fixture{health.NewTracker(), time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), enginetest.NewEntry(1, 1)}
}

// observeAttempts returns the kinds of the changes that count equal attempts cause.
func (f *fixture) observeAttempts(count int, decision delivery.RetryDecision) (kinds []string) {
	attempt := &health.Attempt{Entry: f.entry, Decision: decision}
	if decision == delivered {
		attempt.Outcome.Class = delivery.Success
	}
	for range count {
		for _, change := range f.Observe(f.now, attempt) {
			kinds = append(kinds, change.Kind)
		}
	}
	return kinds
}

func TestTracker_ReportsFailingAndRecoveredOnce(t *testing.T) {
	f := newFixture()
	require.Empty(t, f.observeAttempts(schedule.BreakerThreshold-1, retry))
	require.Empty(t, f.observeAttempts(1, delivered))
	require.Empty(t, f.observeAttempts(schedule.BreakerThreshold-1, retry))
	require.Equal(t, []string{"endpoint.failing"}, f.observeAttempts(100, retry))
	require.Equal(t, []string{"endpoint.recovered"}, f.observeAttempts(100, delivered))
}

func TestTracker_CountsFailingTimeOnlyWithoutAnInterruption(t *testing.T) {
	f := newFixture()
	f.observeAttempts(1, retry)
	f.now = f.now.Add(time.Hour)
	require.Equal(t, []string{"endpoint.failing", "progress"}, f.observeAttempts(2, retry))
	for _, interrupt := range []func(){func() { f.Interrupt(1) }, func() { f.InterruptAll(enginetest.AllShards) }} {
		interrupt()
		f.now = f.now.Add(time.Hour)
		require.Empty(t, f.observeAttempts(1, retry))
		since := f.now
		f.now = f.now.Add(time.Hour)
		change := f.Observe(f.now, &health.Attempt{Entry: f.entry, Decision: retry})[0]
		require.Equal(t, []time.Time{since, f.now}, []time.Time{change.Since, change.ObservedAt})
	}
}

func TestTracker_LimitsTheReportsOfOneInterval(t *testing.T) {
	f := newFixture()
	for range 2 {
		counts := map[string]int{}
		for range 100 {
			for _, kind := range append(f.observeAttempts(1, deadLetter), f.observeAttempts(1, delivered)...) {
				counts[kind]++
			}
		}
		require.Equal(t, map[string]int{"delivery.dead_lettered": 1, "endpoint.failing": 3, "endpoint.recovered": 3}, counts)
		f.now = f.now.Add(time.Minute)
	}
}

func TestTracker_ReportsGoneOnce(t *testing.T) {
	kinds := newFixture().observeAttempts(3, delivery.RetryDecision{Status: delivery.DeadLettered, Gone: true})
	require.Equal(t, []string{"delivery.dead_lettered", "endpoint.failing", "gone"}, kinds)
}

func TestTracker_IgnoresLostAndBlockedAttempts(t *testing.T) {
	f := newFixture()
	require.Empty(t, f.observeAttempts(100, delivery.RetryDecision{Status: delivery.Blocked}))
	for range 100 {
		require.Empty(t, f.Observe(f.now, &health.Attempt{Entry: f.entry, Decision: retry, Outcome: delivery.Outcome{ErrorCode: delivery.CodeLeaseExpired}}))
	}
}

func TestTracker_IgnoresTheResultsOfAReplacedURL(t *testing.T) {
	f := newFixture()
	previous, current := f.entry, enginetest.NewEntry(1, 1)
	current.URL, current.Number = "https://other.invalid/", 2
	f.observeAttempts(schedule.BreakerThreshold-1, retry)
	f.entry = current
	require.Empty(t, f.observeAttempts(schedule.BreakerThreshold-1, retry))
	f.entry = previous
	require.Empty(t, append(f.observeAttempts(100, retry), f.observeAttempts(1, delivered)...))
	f.entry = current
	require.Equal(t, []string{"endpoint.failing"}, f.observeAttempts(1, retry))
}

func TestRestore_ContinuesTheStoredFailureUntilTheShardIsLost(t *testing.T) {
	f := newFixture()
	f.entry.FailingSince = new(f.now.Add(-time.Hour))
	f.Restore(f.entry)
	require.Empty(t, f.observeAttempts(100, retry))
	require.Equal(t, []string{"endpoint.recovered"}, f.observeAttempts(1, delivered))

	f.Restore(f.entry)
	f.InterruptAll(0)
	require.Empty(t, f.observeAttempts(1, delivered))
}
