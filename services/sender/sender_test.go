package sender

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/egress"
)

func TestSender_ReturnsResultForLease(t *testing.T) {
	t.Parallel()
	d, r := newFakeMaterializer(t, false), newReceiver(t)
	s := startSender(t, Config{}, d)
	p := d.acceptStream()
	require.EqualValues(t, testBytes, p.waitForSlots(testSlots))
	require.True(t, s.Ready())

	p.sendLeases(newLease(7, r.url+"/busy"))
	result := p.receiveResult()
	require.EqualValues(t, 7, result.GetRef().GetEndpointId())
	require.EqualValues(t, http.StatusTooManyRequests, result.GetStatus())
	require.Equal(t, "7", string(result.GetRetryAfter()))
	require.Len(t, result.GetBody(), 4096)
	require.Positive(t, result.GetDurationNanos())
}

func TestStream_MessagesStayWithinSizeLimits(t *testing.T) {
	t.Parallel()
	d, r := newFakeMaterializer(t, false), newReceiver(t)
	s := startSender(t, Config{}, d)
	p := d.acceptStream()
	var leases []*api.Request
	for n := range int64(17) {
		leases = append(leases, newLease(n, r.url))
		leases[n].Body = make([]byte, 256<<10)
	}
	p.sendLeases(leases...)
	for range leases {
		require.EqualValues(t, http.StatusOK, p.receiveResult().GetStatus())
	}

	// A stream that joins finds more than 4 MiB of results waiting.
	closedStream := &streamState{}
	p.end()
	for n := range int64(1500) {
		pending := make([]pendingResult, 1)
		pending[0].result.ResponseHeaders = []string{"Name", strings.Repeat("x", 4092)}
		pending[0].result.Ref, pending[0].result.Body = newLease(100+n, "").GetLeases()[0], make([]byte, 4096)
		s.tracker.addResults(closedStream, pending, 0, time.Now())
	}
	p = d.acceptStream()
	for range 1500 {
		p.receiveResult()
	}
}

func TestSender_ReturnsLateLeaseUnsent(t *testing.T) {
	t.Parallel()
	d, r := newFakeMaterializer(t, false), newReceiver(t)
	s := startSender(t, Config{}, d)
	p := d.acceptStream()
	lease := newLease(1, r.url)
	lease.StartByNanos = s.readClock()
	p.sendLeases(lease)
	require.Equal(t, api.OutcomeClass_OUTCOME_CLASS_UNSENT, p.receiveResult().GetOutcomeClass())
	require.Empty(t, r.arrived)
}

func TestSender_SeparatesEgressListsAndLogsNoURL(t *testing.T) {
	t.Parallel()
	d, r := newFakeMaterializer(t, false), newReceiver(t)
	s := startSender(t, Config{}, d)
	p := d.acceptStream()
	getErrorCode := func(lease *api.Request, list api.Egress) string {
		lease.Destination.Egress, lease.Headers = list, []string{"Authorization", "SECRET"}
		p.sendLeases(lease)
		result := p.receiveResult()
		p.confirmResult(result)
		return result.GetErrorCode()
	}
	require.Empty(t, getErrorCode(newLease(1, r.url), api.Egress_EGRESS_OPERATOR))
	secretURL := r.url + "/SECRET?t=SECRET"
	require.Equal(t, "destination_denied", getErrorCode(newLease(2, secretURL), api.Egress_EGRESS_TEAM))
	require.Equal(t, "invalid_request", getErrorCode(newLease(3, secretURL), api.Egress_EGRESS_UNSPECIFIED))
	require.Len(t, r.arrived, 1)
	require.Equal(t, "connection_failed", getErrorCode(newLease(4, secretURL), api.Egress_EGRESS_OPERATOR))
	require.Contains(t, s.logs.String(), egress.TeamSetting)
	require.NotContains(t, s.logs.String(), "SECRET")
}

func TestCapacity_GoesOnlyToMaterializersThatAccept(t *testing.T) {
	t.Parallel()
	one, two := newFakeMaterializer(t, false), newFakeMaterializer(t, false)
	s := startSender(t, Config{Slots: 100, Bytes: 1000}, one, two, newFakeMaterializer(t, true))
	require.EqualValues(t, 500, one.acceptStream().waitForSlots(50))
	require.EqualValues(t, 500, two.acceptStream().waitForSlots(50))
	require.Eventually(t, func() bool { return strings.Contains(s.logs.String(), "wrong credential") }, waitTimeout, time.Millisecond)
	require.EqualValues(t, 2, s.tracker.getSnapshot().streamCount)
}

func TestStream_RequestsKeepSlotsAfterClose(t *testing.T) {
	t.Parallel()
	d, r := newFakeMaterializer(t, false), newReceiver(t)
	startSender(t, Config{Slots: 10}, d)
	first := d.acceptStream()
	first.sendLeases(newLease(1, r.url+"/hold"), newLease(2, r.url))
	first.receiveResult() // and never confirmed
	first.end()

	second := d.acceptStream()
	second.waitForSlots(8)
	close(r.released)
	for range 2 {
		second.confirmResult(second.receiveResult())
	}
	second.waitForSlots(10)
	require.Len(t, r.arrived, 2)
}

func TestLeaseTracker_ResendsResultUntilConfirmed(t *testing.T) {
	t.Parallel()
	one, two, r := newFakeMaterializer(t, false), newFakeMaterializer(t, false), newReceiver(t)
	s := startSender(t, Config{Slots: 10}, one, two)
	stuck, healthy := one.acceptStream(), two.acceptStream()
	stuck.waitForSlots(5)
	stuck.sendLeases(newLease(1, r.url))
	stuck.receiveResult()

	s.tracker.resendUnconfirmed(time.Now().Add(confirmTimeout))
	healthy.confirmResult(healthy.receiveResult())
	require.Eventually(t, func() bool { return s.tracker.getSnapshot() == trackerSnapshot{streamCount: 2} }, waitTimeout, time.Millisecond)
}

func TestShutdown_WaitsForStopRequestsAndConfirmations(t *testing.T) {
	t.Parallel()
	d, r := newFakeMaterializer(t, false), newReceiver(t)
	s := startSender(t, Config{}, d)
	p := d.acceptStream()
	p.waitForSlots(testSlots)
	s.stop()
	p.waitForSlots(0)
	require.False(t, s.Ready())

	// This lease crossed the withdrawal on the wire.
	p.send(&api.WorkResponse{Requests: []*api.Request{newLease(1, r.url+"/hold")}, Stopped: true})
	receiveValue(t, r.arrived)
	close(r.released)
	require.EqualValues(t, http.StatusOK, p.receiveResult().GetStatus())
	p.end()

	p = d.acceptStream()
	p.confirmResult(p.receiveResult())
	receiveValue(t, s.done)
	require.Empty(t, p.capacities)
	require.NotContains(t, s.logs.String(), "stopped before")
}

func TestShutdown_ReportsNoResultAfterDrainTimeout(t *testing.T) {
	t.Parallel()
	d, r := newFakeMaterializer(t, false), newReceiver(t)
	s := startSender(t, Config{DrainTimeout: time.Millisecond}, d)
	p := d.acceptStream()
	lease := newLease(1, r.url+"/hold")
	lease.TimeoutNanos = int64(time.Hour)
	p.sendLeases(lease)
	receiveValue(t, r.arrived)
	s.stop()
	receiveValue(t, s.done)
	require.Empty(t, p.results)
	require.Contains(t, s.logs.String(), "stopped before")
}

func TestReplicas_TracksOneStreamPerListedAddress(t *testing.T) {
	t.Parallel()
	a, b := netip.MustParseAddr("127.0.0.1"), netip.MustParseAddr("127.0.0.2")
	known := &replicas{hasStream: map[netip.Addr]bool{}}
	require.Equal(t, []netip.Addr{a}, known.setAddresses([]netip.Addr{a, a}))
	require.Equal(t, []netip.Addr{b}, known.setAddresses([]netip.Addr{b}))
	require.True(t, known.retainIfListed(b))
	require.False(t, known.retainIfListed(a))
	require.Equal(t, []netip.Addr{a}, known.setAddresses([]netip.Addr{a, b}))
}
