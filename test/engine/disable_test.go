package engine_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

const day = 24 * time.Hour

func TestGone_DisablesEachOfManyEndpointsOnceAcrossCrashes(t *testing.T) {
	const teamCount, endpointsPerTeam, teamsPerCrash = 50, 100, 5
	f := startFixture(t, harness.Split())
	receiver := f.Receiver()
	receiver.Always(harness.Status(http.StatusGone))
	teams := f.seedTeams(teamCount, endpointsPerTeam, receiver.URL)
	crashPoints := []func() int{
		func() int { return len(receiver.Requests()) },
		func() int { return f.countRows("attempts") },
		func() int { return f.countRows("endpoints WHERE disabled_reason = 'gone'") },
	}
	for round, group := range slices.Collect(slices.Chunk(teams, teamsPerCrash)) {
		getProgress := crashPoints[round%len(crashPoints)]
		progress := getProgress()
		f.emitBySQL(1, group...)
		harness.WaitUntil(t, func() bool { return getProgress() > progress }, "round %d makes progress", round)
		f.killMaterializer()
		crashedAt := f.readClock()
		f.Launch()
		f.drainMovingTime(crashedAt, 80*time.Second)
		f.waitForRowCount((round+1)*teamsPerCrash*endpointsPerTeam, "endpoints WHERE disabled_reason = 'gone'")
	}

	f.waitForRowCount(0, "health_changes")
	const disabledEvents = "events WHERE type = 'endpoint.disabled'"
	require.Equal(t, teamCount*endpointsPerTeam, f.countRows(disabledEvents))
	require.Equal(t, teamCount*endpointsPerTeam, queryValue[int](f,
		"SELECT count(DISTINCT convert_from(payload, 'UTF8')::json ->> 'endpoint_id') FROM hookwharf."+disabledEvents))
}

func TestHealthChange_IsAppliedOnceAfterCrash(t *testing.T) {
	for name, table := range map[string]string{"before the endpoint is changed": "revisions", "before the event is stored": "events"} {
		t.Run(name, func(t *testing.T) {
			f := startFixture(t, harness.Split())
			e, release := f.createEndpoint(fields{"timeout_seconds": 60}), make(chan struct{})
			e.Always(harness.Hold(release, http.StatusGone))
			f.emit("1")
			e.Wait(1)
			tx := f.beginTransaction("LOCK hookwharf." + table + " IN SHARE MODE")
			close(release)
			f.waitForRowCount(1, "health_changes WHERE kind = 'gone'")
			f.waitForLockWaiter()
			f.killMaterializer()
			require.NoError(t, tx.Rollback(t.Context()))
			require.Equal(t, "healthy", e.getField("health"))
			require.Empty(t, f.listOperationalEventTypes())

			f.Launch()
			f.waitForHealth(e, "disabled")
			f.waitForRowCount(0, "health_changes")
			require.Equal(t, []string{"delivery.dead_lettered", "endpoint.failing", "endpoint.disabled"}, f.listOperationalEventTypes())
			require.Len(t, e.Requests(), 1)
		})
	}
}

// deliverAfter moves time by delay, emits one event, and waits until its attempt's health changes are applied.
func (f *fixture) deliverAfter(delay time.Duration) {
	f.t.Helper()
	f.MoveTime(delay)
	f.emitBySQL(1, "acme")
	f.waitUntilDrained()
	f.waitForRowCount(0, "health_changes")
}

func TestAutoDisable_ExcludesPausesAndOutages(t *testing.T) {
	setPaused := func(f *fixture, path string, paused bool) { f.team.Patch(path, fields{"paused": paused}).OK() }
	pause := func(f *fixture, path string) (resume func()) {
		setPaused(f, path, true)
		return func() { setPaused(f, path, false) }
	}
	for name, interrupt := range map[string]func(*fixture, *endpoint) (resume func()){
		"endpoint paused":     func(f *fixture, e *endpoint) func() { return pause(f, e.getPath()) },
		"team paused":         func(f *fixture, _ *endpoint) func() { return pause(f, "/admin/teams/acme") },
		"installation paused": func(f *fixture, _ *endpoint) func() { return pause(f, "/admin/installation") },
		"services stopped": func(f *fixture, _ *endpoint) func() {
			for _, process := range f.Processes("") {
				process.Stop()
			}
			return f.Launch
		},
		"no sender": func(f *fixture, _ *endpoint) func() {
			f.Process(harness.Sender).Stop()
			return func() {
				// The expiry stage detects the outage, and only it expires this lease.
				f.emitBySQL(1, "acme")
				f.waitForRowCount(1, "queue")
				f.execSQL("UPDATE hookwharf.queue SET attempt = 1, generation = 1, leased_at = created_at, lease_until = created_at")
				f.MoveTime(-5 * time.Second) // a clock step reloads the leases
				f.waitForRowCount(1, "attempts WHERE error_code = 'lease_expired'")
				f.Launch()
				f.drainMovingTime(time.Time{}, time.Minute)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := startFixture(t, harness.Split())
			e := f.createEndpoint(fields{"retry_schedule": []int{}})
			e.Always(harness.Status(http.StatusServiceUnavailable))
			f.deliverAfter(0)
			f.deliverAfter(2 * day)

			resume := interrupt(f, e)
			f.MoveTime(6 * day)
			resume()
			f.deliverAfter(time.Minute)
			require.Equal(t, "failing", e.getField("health"))
			f.deliverAfter(3*day - time.Hour)
			require.Equal(t, "failing", e.getField("health"), "an hour less than five days has been counted")

			f.deliverAfter(2 * time.Hour)
			require.Equal(t, "disabled", e.getField("health"))
			require.Equal(t, "failing", e.getField("disabled_reason"))
		})
	}
}

// A replica that does not hold the team sees only some of the endpoint's results, and so does the holder.
func TestAutoDisable_IgnoresFailuresSeparatedBySuccessOnOtherReplica(t *testing.T) {
	for _, holderRecordsFailures := range []bool{false, true} {
		t.Run(fmt.Sprint("holder records failures: ", holderRecordsFailures), func(t *testing.T) {
			f := startWithoutSender(t)
			e := f.createEndpoint(fields{"retry_schedule": []int{}})
			holder, other := f.connectToTwoReplicas()
			holder.startHeartbeats()
			other.startHeartbeats()
			failureRecorder, successRecorder := other, holder
			if holderRecordsFailures {
				failureRecorder, successRecorder = holder, other
			}
			deliver := func(recorder *fakeSender, status int32) {
				f.emitBySQL(1, "acme")
				recorder.reportStatus(status, holder.takeLease())
				f.waitForRowCount(0, "health_changes")
				f.waitForRowCount(0, "notifications")
			}
			deliver(failureRecorder, http.StatusInternalServerError)
			f.MoveTime(3 * day)
			deliver(successRecorder, http.StatusOK)
			f.MoveTime(3 * day)
			deliver(failureRecorder, http.StatusInternalServerError)
			require.NotEqual(t, "disabled", e.getField("health"))
		})
	}
}

// The settler repeats a transaction whose commit was not acknowledged, and so may store a health change twice.
func TestAutoDisable_CountsDuplicateHealthChangeOnce(t *testing.T) {
	f := startFixture(t)
	e := f.createEndpoint(fields{"retry_schedule": []int{}})
	e.Always(harness.Status(http.StatusServiceUnavailable))
	f.createTrigger("INSERT", "health_changes", `IF pg_trigger_depth() = 1 THEN
		INSERT INTO hookwharf.health_changes OVERRIDING USER VALUE SELECT NEW.*; END IF`)
	f.deliverAfter(0)
	f.deliverAfter(3 * day)
	require.Equal(t, "failing", e.getField("health"))
	f.deliverAfter(2*day + time.Hour)
	require.Equal(t, "disabled", e.getField("health"))
}

func TestPurge_ResumesAfterCrash(t *testing.T) {
	f := startFixture(t, harness.Split())
	e := f.createEndpoint(fields{"ordered": true, "retry_schedule": []int{86400}})
	e.Next(harness.Status(http.StatusServiceUnavailable))
	f.emit("1")
	f.waitForRowCount(1, "attempts")
	tx := f.beginTransaction("LOCK hookwharf.attempts IN SHARE MODE")
	e.update(fields{"enabled": false})
	f.waitForRowCount(0, "notifications")
	f.waitForLockWaiter()
	f.killMaterializer()
	f.execSQL("SELECT pg_terminate_backend(pid, 10000) FROM " + lockWaiters)
	require.NoError(t, tx.Rollback(t.Context()))

	// Until it is blocked, the retry holds its ordering key for a day.
	e.update(fields{"enabled": true})
	f.Launch()
	f.emitBySQL(1, "acme")
	f.waitUntilDrained()
	require.ElementsMatch(t, []string{"1 failed http_error", "2 blocked endpoint_disabled", "1 delivered"}, e.formatHistory())
}
