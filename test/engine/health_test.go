package engine_test

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

// subscribeOperator subscribes to the operational events.
func (f *fixture) subscribeOperator() *harness.Receiver {
	f.t.Helper()
	receiver := f.Receiver()
	f.Admin.With("Hookwharf-Team", "_operator").Post("/v1/webhooks/endpoints", fields{"url": receiver.URL, "retry_schedule": []int{}}).OK()
	return receiver
}

// listOperationalEventTypes returns the types of the stored operational events, in order.
func (f *fixture) listOperationalEventTypes() []string {
	f.t.Helper()
	return queryValue[[]string](f, `SELECT ARRAY(SELECT e.type FROM hookwharf.events e JOIN hookwharf.teams t ON t.id = e.team_id
		WHERE t.public_id = '_operator' ORDER BY e.seq)`)
}

func (f *fixture) waitForHealth(e *endpoint, expected string) {
	f.t.Helper()
	harness.WaitUntil(f.t, func() bool { return e.getField("health") == expected }, "the endpoint is %s", expected)
}

func TestCircuitBreaker_ProbesOpenEndpoint(t *testing.T) {
	f := startWithoutSender(t)
	e := f.createEndpoint(fields{"retry_schedule": []int{86400}})
	f.emit(newNumberPayloads(100)...)
	f.waitForRowCount(100, "live_deliveries")
	sender := f.connectFakeSender(f.Process(harness.Materializer), 100)
	for _, failures := range []int{4, 4, 4, 4, 3} {
		sender.reportStatus(http.StatusServiceUnavailable, sender.takeLeases(failures)...)
	}
	require.Equal(t, "healthy", e.getField("health"))
	sender.reportStatus(http.StatusServiceUnavailable, sender.takeLeases(4)...) // from 19 to 23, past the threshold of 20
	f.waitForHealth(e, "failing")
	require.NotNil(t, e.getField("failing_since"))

	for probes := 1; probes <= 3; probes++ {
		probe := sender.takeLease()
		require.Equal(t, 23+probes, f.countRows("live_deliveries WHERE attempt > 0"))
		sender.reportStatus(http.StatusServiceUnavailable, probe)
		f.MoveTime(time.Second << probes)
	}
	for range 100 - 26 {
		sender.reportStatus(http.StatusOK, sender.takeLease())
	}
	f.waitForHealth(e, "healthy")
	require.Nil(t, e.getField("failing_since"))
	require.Equal(t, 100, f.countRows("attempts"))
	require.Equal(t, []string{"endpoint.failing", "endpoint.recovered"}, f.listOperationalEventTypes())
}

func TestGone_DisablesEndpointOnceAndEmitsEvent(t *testing.T) {
	f := startFixture(t)
	operator, e := f.subscribeOperator(), f.createEndpoint(fields{})
	release := make(chan struct{})
	e.Always(harness.Hold(release, http.StatusGone))
	f.emit(newNumberPayloads(50)...)
	e.Wait(4)
	close(release)
	f.waitForHealth(e, "disabled")
	require.Equal(t, "gone", e.getField("disabled_reason"))
	f.waitUntilDrained()
	require.Equal(t, 50-len(e.Requests()), f.countRows("attempts WHERE error_code = 'endpoint_disabled'"))
	require.Equal(t, []string{"delivery.dead_lettered", "endpoint.failing", "endpoint.disabled"}, f.listOperationalEventTypes())

	dataByType := map[string]fields{}
	for _, request := range operator.Wait(3) {
		var body struct {
			Type string `json:"type"`
			Data fields `json:"data"`
		}
		require.NoError(t, json.Unmarshal(request.Body, &body))
		require.NotContains(t, string(request.Body), e.URL)
		dataByType[body.Type] = body.Data
	}
	require.Subset(t, dataByType["endpoint.disabled"], fields{"team_id": "acme", "endpoint_id": e.id, "disabled_reason": "gone"})
	dead := f.team.Get("/v1/webhooks/deliveries/" + dataByType["delivery.dead_lettered"]["delivery_id"].(string)).OK()
	require.Equal(t, "dead_lettered", dead.String("data.delivery.status"))
}

func TestGone_IsIgnoredForPreviousURLOrDeletedTeam(t *testing.T) {
	f := startWithoutSender(t)
	e, sender := f.createEndpoint(fields{}), f.connectFakeSender(f.Process(harness.Materializer), 8)
	control := f.createTeamEndpoint(f.Team("other", "open"), fields{})
	f.emit("1")
	previousURLRequest := sender.takeLease()
	e.update(fields{"url": e.URL + "/repaired"})
	sender.reportStatus(http.StatusGone, previousURLRequest)

	f.createTeamEndpoint(f.Team("deleted", "open"), fields{})
	f.emitForTeam("deleted", "1")
	deletedTeamRequest := sender.takeLease()
	f.Admin.Delete("/admin/teams/deleted").OK()
	sender.reportStatus(http.StatusGone, deletedTeamRequest)

	f.emitForTeam("other", "2") // changes of health are stored in order
	sender.reportStatus(http.StatusGone, sender.takeLease())
	f.waitForHealth(control, "disabled")
	require.Equal(t, "healthy", e.getField("health"))
}

func TestHealth_SuccessClearsFailureRecordedByOtherReplica(t *testing.T) {
	f := startWithoutSender(t)
	e := f.createEndpoint(fields{"retry_schedule": []int{}})
	holder, other := f.connectToTwoReplicas()
	f.emit("1")
	other.reportStatus(http.StatusInternalServerError, holder.takeLease())
	f.waitForHealth(e, "failing")
	f.waitForRowCount(0, "notifications")

	harness.WaitUntil(t, func() bool {
		f.emit("2")
		holder.reportStatus(http.StatusOK, holder.takeLease())
		return e.getField("health") == "healthy"
	}, "the endpoint is healthy")
}

func TestAutoDisable_FollowsFiveDaysOfFailures(t *testing.T) {
	f := startFixture(t)
	dead, flaky := f.createEndpoint(fields{"retry_schedule": []int{}}), f.createEndpoint(fields{"retry_schedule": []int{}})
	dead.Always(harness.Status(http.StatusNotFound))
	flaky.Always(harness.Status(http.StatusNotFound))
	flaky.Next(harness.Status(http.StatusNotFound), harness.Status(http.StatusOK))
	deliver := func(after time.Duration) {
		f.MoveTime(after)
		f.emit("1")
		f.waitUntilDrained()
	}
	deliver(0)
	f.waitForHealth(dead, "failing")
	deliver(5*day - time.Hour)
	f.waitForHealth(flaky, "healthy")
	f.Process(harness.Materializer).Restart()
	harness.WaitUntil(t, func() bool { return f.Admin.Post("/v1/events", formatEventJSON("1", "")).Status == http.StatusAccepted })
	f.waitUntilDrained()
	require.Equal(t, "failing", dead.getField("health"))

	deliver(2 * time.Hour)
	f.waitForHealth(dead, "disabled")
	require.Equal(t, "failing", dead.getField("disabled_reason"))
	f.waitForHealth(flaky, "failing")

	f.waitForRowCount(0, "notifications") // the materializer has seen it disabled
	dead.update(fields{"enabled": true})
	require.Equal(t, "healthy", dead.getField("health"))
	deliver(0)
	f.waitForHealth(dead, "failing") // and has five days more
	require.WithinDuration(t, f.readClock(), queryValue[time.Time](f, "SELECT failing_since FROM hookwharf.endpoints WHERE public_id = $1", dead.id), time.Hour)

	flaky.update(fields{"url": f.Receiver().URL})
	require.Equal(t, "healthy", flaky.getField("health"), "another receiver starts with a clean record")
}

func TestOperationalEvents_AreRateLimitedAndNotRecursive(t *testing.T) {
	f := startFixture(t)
	operator, e := f.subscribeOperator(), f.createEndpoint(fields{"retry_schedule": []int{}})
	operator.Always(harness.Status(http.StatusBadRequest))
	e.Always(harness.Status(http.StatusBadRequest))
	f.emit(newNumberPayloads(200)...)
	operator.Wait(2)
	f.waitUntilDrained()
	f.waitForRowCount(2, "endpoints WHERE failing_since IS NOT NULL")
	require.Equal(t, []string{"delivery.dead_lettered", "endpoint.failing"}, f.listOperationalEventTypes())

	f.MoveTime(2 * time.Minute)
	f.emit(newNumberPayloads(10)...)
	operator.Wait(3)
	f.waitUntilDrained()
	require.Equal(t, []string{"delivery.dead_lettered", "endpoint.failing", "delivery.dead_lettered"}, f.listOperationalEventTypes())
	require.Equal(t, 200+10+3, f.countRows("attempts WHERE status = 'dead_lettered'"))
}
