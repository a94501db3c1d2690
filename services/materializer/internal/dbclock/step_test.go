package dbclock_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/materializer/internal/dbclock"
)

func TestOnStep_ReportsStepsButNotDriftOrLatency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var steps []time.Duration
		clock := dbclock.Clock{OnStep: func(delta time.Duration) { steps = append(steps, delta) }}
		require.Zero(t, clock.Now())
		clock.Observe(time.Now(), time.Now().Add(24*time.Hour))
		clock.Observe(time.Now(), clock.Now().Add(time.Millisecond))
		clock.Observe(time.Now().Add(-time.Minute), clock.Now().Add(-time.Minute))
		require.Empty(t, steps)

		clock.Observe(time.Now(), clock.Now().Add(time.Hour))
		clock.Observe(time.Now(), clock.Now().Add(-time.Minute))
		clock.Observe(time.Now(), clock.Now())
		require.Equal(t, []time.Duration{time.Hour, -time.Minute}, steps)
	})
}
