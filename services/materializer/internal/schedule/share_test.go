package schedule_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestShare_IsEvenAmongTeamsWithAnyNumberOfEndpoints(t *testing.T) {
	s := newSimulation(200)
	for endpointID := range int64(500) {
		s.addBacklog(1, 1000+endpointID, defaultLimits)
	}
	for endpointID := range int64(40) {
		s.addBacklog(2, endpointID, defaultLimits)
	}
	smallTeamCount := 0
	for endpointID, count := range s.startGranted() {
		if endpointID < 1000 {
			smallTeamCount += count
		}
	}
	require.InDelta(t, 100, smallTeamCount, 10)
}

func TestShare_HangingEndpointsLeaveSlotsForAnother(t *testing.T) {
	for name, teamID := range map[string]int64{"of the same team": 1, "of another team": 2} {
		t.Run(name, func(t *testing.T) {
			s := newSimulation(2048)
			for endpointID := range int64(200) {
				s.addBacklog(1, endpointID, defaultLimits)
			}
			s.fillCapacity()
			s.addBacklog(teamID, 999, defaultLimits)
			require.Equal(t, 4, s.startGranted()[999])
		})
	}
}

func TestShare_OneTeamTakesAllButTheReserve(t *testing.T) {
	s := newSimulation(2048)
	for endpointID := range int64(3000) {
		s.addBacklog(1, endpointID, defaultLimits)
	}
	s.fillCapacity()
	require.LessOrEqual(t, s.capacity.FreeSlots, 2048/32)
	s.addBacklog(2, 9999, defaultLimits)
	require.Equal(t, 4, s.startGranted()[9999])
}

func TestShare_OneTeamStartsAQuarterOfTheSlotsInABurstWindow(t *testing.T) {
	s := newSimulation(2048)
	for endpointID := range int64(3000) {
		s.addBacklog(1, endpointID, defaultLimits)
	}
	s.startGranted()
	require.Equal(t, 2048-512, s.capacity.FreeSlots)
	require.Equal(t, s.now.Add(80*time.Millisecond), s.GetNextWakeAt())
	s.addBacklog(2, 9999, defaultLimits)
	require.Equal(t, map[int64]int{9999: 4}, s.startGranted())
}

func TestShare_HangingTeamsLeaveSlotsAndBytesForAnother(t *testing.T) {
	for _, teamCount := range []int64{2, 5, 10} {
		for _, size := range []int{1, 1 << 20} {
			for _, isSequential := range []bool{false, true} {
				s := newSimulation(2048)
				for teamID := range teamCount {
					for i := range int64(600) {
						s.sizes[teamID*1000+i] = size
						s.addBacklog(teamID, teamID*1000+i, defaultLimits)
					}
					if isSequential {
						s.fillCapacity()
					}
				}
				s.fillCapacity()
				s.sizes[99_000] = 16 << 10
				s.addBacklog(99, 99_000, defaultLimits)
				require.Positive(t, s.startGranted()[99_000], "%d teams, size %d, sequential %t: %+v", teamCount, size, isSequential, s.capacity)
			}
		}
	}
}
