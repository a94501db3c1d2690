package engine_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
	"github.com/hookwharf/hookwharf/test/internal/api"
)

// leaseDuration is the default timeout and the grace, and a little more.
const leaseDuration = 26 * time.Second

func TestSettle_IgnoresStaleGeneration(t *testing.T) {
	f := startWithoutSender(t)
	e, sender := f.createEndpoint(fields{}), f.connectFakeSender(f.Process(harness.Materializer), 8)
	f.emit("1")
	stale := sender.takeLease()
	f.MoveTime(leaseDuration)
	live := sender.takeLease()
	require.Greater(t, live.GetLeases()[0].GetGeneration(), stale.GetLeases()[0].GetGeneration())

	for _, status := range []int32{http.StatusOK, http.StatusGone, http.StatusInternalServerError} {
		sender.reportStatus(status, stale)
	}
	sender.reportResults(&api.Result{Ref: stale.GetLeases()[0], OutcomeClass: api.OutcomeClass_OUTCOME_CLASS_UNSENT})
	require.Equal(t, []string{"1 failed lease_expired", "2 delivering"}, e.formatHistory())

	sender.reportStatus(http.StatusOK, live, live)
	sender.reportStatus(http.StatusInternalServerError, live)
	require.Equal(t, []string{"1 failed lease_expired", "2 delivered"}, e.formatHistory())
	require.Equal(t, "healthy", e.getField("health"))
}

func TestSettle_ChecksGenerationInDatabase(t *testing.T) {
	f := startWithoutSender(t)
	e := f.createEndpoint(fields{"paused": true})
	f.emit(newNumberPayloads(2)...)
	f.waitForRowCount(2, "queue")
	e.update(fields{"paused": false}) // under another revision, the leases are queue rows and not a lease batch
	sender := f.connectFakeSender(f.Process(harness.Materializer), 8)
	leases := sender.takeLeases(2)
	f.execSQL("UPDATE hookwharf.queue SET attempt = 2, generation = 2") // as after a takeover that this replica slept through
	sender.reportStatus(http.StatusOK, leases[0])
	sender.reportStatus(http.StatusInternalServerError, leases[1])
	require.Equal(t, []string{"2 delivering", "2 delivering"}, e.formatHistory())
}

func TestLease_UnsentCostsNoAttempt(t *testing.T) {
	f := startWithoutSender(t)
	e, sender := f.createEndpoint(fields{"retry_schedule": []int{}}), f.connectFakeSender(f.Process(harness.Materializer), 8)
	f.emit("1")
	returned := sender.takeLease()
	sender.reportResults(&api.Result{Ref: returned.GetLeases()[0], OutcomeClass: api.OutcomeClass_OUTCOME_CLASS_UNSENT})
	again := sender.takeLease()

	sender.reportStatus(http.StatusInternalServerError, returned)
	require.Equal(t, []string{"1 delivering"}, e.formatHistory(), "the attempt has the same number, and another generation")
	sender.reportStatus(http.StatusOK, again)
	require.Equal(t, []string{"1 delivered"}, e.formatHistory())
}

func TestLease_ExpiryIsRetriedTenTimesOutsideRetryLimit(t *testing.T) {
	f := startWithoutSender(t)
	e, sender := f.createEndpoint(fields{"retry_schedule": []int{5}}), f.connectFakeSender(f.Process(harness.Materializer), 8)
	f.emit("1")
	var expected []string
	for attempt := 1; attempt <= 11; attempt++ {
		if lease := sender.takeLease(); attempt == 3 {
			sender.reportStatus(http.StatusInternalServerError, lease)
			expected = append(expected, "3 failed http_error")
		} else {
			expected = append(expected, fmt.Sprint(attempt, " failed lease_expired"))
		}
		f.MoveTime(leaseDuration)
	}
	sender.takeLease()
	f.MoveTime(leaseDuration)
	f.waitForHistory(e, append(expected, "12 dead_lettered lease_expired")...)
}

func TestSettle_ResultTakesPrecedenceOverConcurrentExpiry(t *testing.T) {
	f := startWithoutSender(t)
	e := f.createEndpoint(fields{})
	sender, other := f.connectToTwoReplicas()
	e.update(fields{"paused": true}) // so that the lease is a queue row, which can be locked
	f.emit("1")
	f.waitForRowCount(1, "queue")
	e.update(fields{"paused": false})
	lease := sender.takeLease()

	// Both replicas read the lease as still out, and queue up to write: the result first, and then the expiry.
	tx := f.beginTransaction("SELECT FROM hookwharf.queue FOR UPDATE")
	other.send(&api.WorkRequest{Results: []*api.Result{newResult(lease, http.StatusOK)}})
	f.waitForLockWaiter()
	f.MoveTime(leaseDuration)
	harness.WaitUntil(t, func() bool { return queryValue[int](f, "SELECT count(*) FROM "+lockWaiters) == 2 }, "the expiry waits too")
	require.NoError(t, tx.Rollback(t.Context()))

	other.waitUntil(func() bool { return other.confirmed == 1 }, "a confirmation")
	sender.reportStatus(http.StatusInternalServerError, lease) // settled after the expiry
	require.Equal(t, []string{"1 delivered"}, e.formatHistory())
}

func TestLease_ExpiresByDatabaseClock(t *testing.T) {
	f := startWithoutSender(t)
	e, materializer := f.createEndpoint(fields{}), f.Process(harness.Materializer)
	f.MoveTime(-5 * time.Minute)
	f.emit("1")
	first := f.connectFakeSender(materializer, 1).takeLease()

	materializer.Kill()
	f.execSQL("UPDATE hookwharf.replicas SET heartbeat_expires_at = now()")
	f.MoveTime(-5 * time.Minute)
	materializer.Start()
	sender := f.connectFakeSender(materializer, 8)
	harness.WaitUntil(t, func() bool { return f.Admin.Post("/v1/events", formatEventJSON("2", "")).Status == http.StatusAccepted })
	second := sender.takeLease()
	require.Equal(t, "2", string(second.GetBody()))
	e.update(fields{"description": "changed"})
	f.waitForRowCount(0, "notifications") // read in the round that looks for expired leases

	sender.reportStatus(http.StatusOK, first, second)
	require.Equal(t, []string{"1 delivered", "1 delivered"}, e.formatHistory())
}

func TestClaim_RespectsSlotsWithStaleStatistics(t *testing.T) {
	f := startWithoutSender(t)
	f.createEndpoint(fields{"max_concurrency": 3})
	f.execSQL("VACUUM ANALYZE hookwharf.queue")
	f.emit(newNumberPayloads(1000)...)
	f.waitForRowCount(1000, "live_deliveries")
	sender := f.connectFakeSender(f.Process(harness.Materializer), 100)
	for round := 1; round <= 4; round++ {
		leases := sender.takeLeases(3)
		require.Equal(t, 3, f.countRows("live_deliveries WHERE attempt > 0"))
		if round == 2 {
			f.execSQL("ANALYZE hookwharf.queue")
		}
		sender.reportStatus(http.StatusOK, leases...)
	}
}

func TestDispatch_BoundsMessageSize(t *testing.T) {
	f := startWithoutSender(t)
	for range 17 {
		f.createEndpoint(fields{})
	}
	body := `"` + strings.Repeat("x", 256<<10-2) + `"`
	f.emit(body, body)
	f.waitForRowCount(34, "live_deliveries")
	sender := f.connectFakeSender(f.Process(harness.Materializer), 100)
	leases := sender.takeLeases(34)
	require.False(t, slices.ContainsFunc(leases, func(l *api.Request) bool { return string(l.GetBody()) != body }))
	require.Less(t, sender.largest, 1<<20)
	sender.reportStatus(http.StatusOK, leases...)
	require.Equal(t, 34, f.countRows("attempts WHERE status = 'delivered' AND attempt = 1"))
}

func TestAdaptiveConcurrency_GrowsOnSuccessAndHalvesOnOverload(t *testing.T) {
	f := startWithoutSender(t)
	f.createEndpoint(fields{"max_concurrency": 24, "retry_schedule": []int{3600}}) // below the prefetch threshold
	f.emit(newNumberPayloads(200)...)
	f.waitForRowCount(200, "live_deliveries")
	sender := f.connectFakeSender(f.Process(harness.Materializer), 1000)
	for _, round := range []struct {
		inFlight int
		status   int32 // 0 is a timeout
	}{
		{4, http.StatusOK},
		{8, http.StatusOK},
		{16, http.StatusOK},
		{24, http.StatusOK},
		{24, http.StatusTooManyRequests},
		{12, http.StatusBadGateway},
		{6, http.StatusBadRequest},
		{6, 0},
		{3, http.StatusGatewayTimeout},
		{1, http.StatusOK},
	} {
		var results []*api.Result
		for _, lease := range sender.takeLeases(round.inFlight) {
			results = append(results, newResult(lease, round.status))
		}
		require.Equal(t, round.inFlight, f.countRows("live_deliveries WHERE lease_until IS NOT NULL"))
		sender.reportResults(results...)
	}
}
