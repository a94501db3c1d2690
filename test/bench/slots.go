package main

import (
	"net/http"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
	"github.com/hookwharf/hookwharf/test/load"
)

const (
	// senderSlots is the default of HOOKWHARF_SENDER_SLOTS.
	senderSlots = 2048
	// rampUp lets the endpoints' adaptive concurrency limits reach the senders' capacity.
	rampUp        = 2500 * time.Millisecond
	responseDelay = time.Second
)

// slowReceiver delays each response by responseDelay until the end of the measurement window.
type slowReceiver struct {
	mutex                  sync.Mutex
	windowStart, windowEnd time.Time
	// busyTime is the sum of the requests' durations within the window.
	busyTime time.Duration
}

func (s *slowReceiver) respond(load.Mark) int {
	s.mutex.Lock()
	now := time.Now()
	endOffset := min(responseDelay, s.windowEnd.Sub(now))
	s.busyTime += max(endOffset-max(s.windowStart.Sub(now), 0), 0)
	s.mutex.Unlock()
	time.Sleep(endOffset)
	return http.StatusNoContent
}

// measureConcurrency emits more deliveries than the senders can finish, and returns the mean number of requests in
// flight during the run's length. With a responseDelay of 1 s it equals the rate, without the error of counting whole
// waves of responses.
func (s *slowReceiver) measureConcurrency(r *run, senderCount, fanOut int, configure func(int, *event)) float64 {
	eventCount := max(scale(int(float64(senderCount*senderSlots)*(rampUp+r.length+responseDelay).Seconds()))/fanOut, 1)
	tally := r.expect(eventCount * fanOut)
	s.mutex.Lock()
	s.windowStart, s.busyTime = time.Now().Add(min(rampUp, time.Duration(scale(int(rampUp))))), 0
	s.windowEnd = s.windowStart.Add(r.length)
	s.mutex.Unlock()
	r.emitBatches(eventCount, configure)
	require.NoError(r.t, tally.complete())
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.busyTime.Seconds() / r.length.Seconds()
}

// measureSlotUse measures the share of one sender's slots that 2,000 slow endpoints occupy.
func measureSlotUse(r *run) sample {
	const endpointsPerTeam = 100
	teamCount, receiver := scale(20), &slowReceiver{}
	r.startServices(allInOne)
	r.createTeams(teamCount, endpointsPerTeam, target{respond: receiver.respond})
	return sample{slotUse: 100 * receiver.measureConcurrency(r, 1, 1, distributeEvents(teamCount, endpointsPerTeam)) / senderSlots}
}

// newScaleOutTrial measures the rate to 512 slow endpoints, divided among teamCount teams. Each event goes to 8 of them.
func newScaleOutTrial(name string, processes topology, teamCount int) *trial {
	const endpointCount, fanOut = 512, 8
	return newSingleRunTrial(name, func(r *run) sample {
		_, receiver := startOnFixture(r, "scale-out", processes, func(r *run, _ *harness.Client) *slowReceiver {
			receiver := &slowReceiver{}
			r.execSQL("UPDATE hookwharf.plans SET max_endpoints = $1 WHERE id = 'open'", endpointCount)
			runInParallel(r.t, teamCount, func(teamIndex int) {
				client := r.h.Team(formatTeamID(teamIndex), "open")
				for i := range endpointCount / teamCount {
					r.createEndpoint(client, target{respond: receiver.respond}, object{"event_types": []string{formatEventType(i / fanOut)}})
				}
			})
			return receiver
		})
		configure := distributeEvents(teamCount, endpointCount/teamCount/fanOut)
		return sample{rate: receiver.measureConcurrency(r, processes.senderCount, fanOut, configure) / responseDelay.Seconds()}
	})
}
