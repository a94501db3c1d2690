package engine_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

func TestFanOut_ServesOtherTeamDuringOutboxBacklog(t *testing.T) {
	const backlogSize = 20_000 // two million deliveries
	f := startFixture(t)
	noisyTeam := f.seedTeams(1, 100, f.Receiver().URL)[0]
	f.Admin.Patch("/admin/teams/"+noisyTeam, fields{"paused": true}).OK()
	e := f.createEndpoint(fields{})
	f.seedOutbox(backlogSize, noisyTeam)
	harness.WaitUntil(t, func() bool { return f.countRows("outbox") < backlogSize }, "fan-out of the backlog begins")

	for _, emitMethod := range f.listEmitMethods() {
		e.Event(emitMethod("1", ""))
	}
	require.Greater(t, f.countRows("outbox"), backlogSize/2)
}

// waitForStableRequestCount waits until receiver has at least minCount requests, and every lease is one of its requests.
func (f *fixture) waitForStableRequestCount(receiver *harness.Receiver, minCount int) {
	f.t.Helper()
	receiver.Wait(minCount)
	harness.WaitUntil(f.t, func() bool {
		return f.countRows("deliveries WHERE status <> 'pending'") == len(receiver.Requests())
	}, "no lease waits to be sent")
}

func TestSenderSlots_ReservedWhileTwoTeamsHang(t *testing.T) {
	const endpointCount, fastEvents, hangingEvents, slotCount = 200, 10, 15, 2048
	f := startFixture(t)
	receiver, e := f.Receiver(), f.createEndpoint(fields{})
	teams := f.seedTeams(2, endpointCount/2, receiver.URL)
	f.emitBySQL(fastEvents, teams...) // raises each endpoint's concurrency limit to 14
	f.waitUntilDrained()

	receiver.Always(harness.Hold(nil, http.StatusOK))
	for _, team := range teams {
		f.emitForTeam(team, newNumberPayloads(hangingEvents)...)
	}
	f.waitForStableRequestCount(receiver, endpointCount*fastEvents+slotCount*3/4)
	for _, emitMethod := range f.listEmitMethods() {
		e.Event(emitMethod("1", ""))
	}
	require.Zero(t, f.countRows("attempts WHERE status <> 'delivered'"), "no hanging request has ended")
	require.Positive(t, f.countRows("live_deliveries WHERE lease_until IS NULL"), "the hanging teams have a backlog")
}

func TestSenderMemory_ReservedForOtherTeamWhileLargestBodiesHang(t *testing.T) {
	const memoryMiB = 32
	f := startFixture(t, harness.Env("HOOKWHARF_SENDER_MEMORY_MIB=32"))
	receiver, e := f.Receiver(), f.createEndpoint(fields{})
	receiver.Always(harness.Hold(nil, http.StatusOK))
	noisyTeam := f.seedTeams(1, 50, receiver.URL)[0]
	f.emitForTeam(noisyTeam, slices.Repeat([]string{newJSONString(1000)}, 2)...)
	f.waitForStableRequestCount(receiver, memoryMiB*3/4)

	for _, emitMethod := range f.listEmitMethods() {
		e.Event(emitMethod(newJSONString(100), ""))
	}
	require.Zero(t, f.countRows("attempts WHERE status <> 'delivered'"), "no hanging request has ended")
	require.Less(t, len(receiver.Requests()), memoryMiB)
}
