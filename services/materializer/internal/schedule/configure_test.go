package schedule_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/materializer/internal/schedule"
)

func TestConfigure_RereadsEndpointInvalidatedDuringRead(t *testing.T) {
	const teamID, endpointID = 1, 10
	s := newSimulation(64)
	s.addBacklog(teamID, endpointID, defaultLimits)
	_, unconfigured := s.Plan(s.now, s.capacity, 64)
	require.Equal(t, []int64{endpointID}, unconfigured)

	// The read finds the endpoint paused, and the notification of its resumption arrives before Configure.
	s.Invalidate(s.now, teamID, endpointID)
	s.Configure(s.now, endpointID, schedule.Limits{MaxConcurrency: 128, Paused: true}, true)
	require.Positive(t, s.startGranted()[endpointID])
}
