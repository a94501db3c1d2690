package engine_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

const (
	stageFailures    = "hookwharf_stage_failures_total"
	stageLastSuccess = "hookwharf_stage_last_success_timestamp_seconds"
)

func TestStage_FailureShowsInMetricsAndStopsNoOtherStage(t *testing.T) {
	const failingStage, otherStage = `stage="retention/idempotency_keys"`, `stage="retention/events"`
	f := startFixture(t)
	e := f.createEndpoint(fields{})
	f.Admin.Post("/v1/events", formatEventJSON("1", "k")).OK()
	f.waitUntilDrained()
	dropTrigger := f.createTrigger("DELETE", "idempotency_keys", "RAISE 'injected fault'")
	f.MoveTime(31 * day)
	harness.WaitUntil(t, func() bool { return f.sumMetric(stageFailures, failingStage) > 0 }, "the stage fails")
	lastSuccess, failureCount := f.sumMetric(stageLastSuccess, failingStage), f.sumMetric(stageFailures, failingStage)

	f.waitForRowCount(0, "events")
	e.Event(f.emit("2")[0])
	harness.WaitUntil(t, func() bool { return f.sumMetric(stageFailures, failingStage) > failureCount }, "the stage is retried")
	require.InDelta(t, lastSuccess, f.sumMetric(stageLastSuccess, failingStage), 0)
	harness.WaitUntil(t, func() bool { return f.sumMetric(stageLastSuccess, otherStage) > lastSuccess }, "the other stage succeeds")
	require.Zero(t, f.sumMetric(stageFailures, otherStage))

	dropTrigger()
	f.waitForRowCount(0, "idempotency_keys")
	harness.WaitUntil(t, func() bool { return f.sumMetric(stageLastSuccess, failingStage) > lastSuccess }, "the stage recovers")
}

func TestSettle_RejectedResultShowsInMetrics(t *testing.T) {
	f := startFixture(t)
	e := f.createEndpoint(fields{})
	dropTrigger := f.createTrigger("INSERT", "attempts", "RAISE 'injected fault'")
	f.emit("1")
	e.Wait(1)
	harness.WaitUntil(t, func() bool { return f.sumMetric(stageFailures, `stage="settle"`) > 0 }, "the stage reports a failure")

	dropTrigger()
	f.Process(harness.Materializer).Restart()
	f.drainMovingTime(f.readClock(), leaseDuration)
	require.Equal(t, []string{"1 failed lease_expired", "2 delivered"}, e.formatHistory())
}

func TestRetention_KeepsDeadLetterOfDefaultScheduleReplayable(t *testing.T) {
	f := startFixture(t)
	f.Admin.Put("/admin/plans/one-day", fields{"retention_seconds": 86400}).OK()
	e := f.createTeamEndpoint(f.Team("short", "one-day"), fields{})
	e.Always(harness.Status(http.StatusInternalServerError))
	f.emitForTeam("short", "1")
	for attemptCount := 1; attemptCount < 10; attemptCount++ { // about three days
		f.waitForRowCount(attemptCount, "attempts")
		f.MoveTime(queryValue[time.Duration](f, "SELECT greatest(max(next_attempt_at) - hookwharf.now(), '0') FROM hookwharf.attempts"))
	}
	f.waitForRowCount(1, "attempts WHERE status = 'dead_lettered'")

	// Retention has examined the event once it has scheduled the next examination for a day after the dead letter.
	f.MoveTime(2 * time.Hour)
	const examined = "events e WHERE purge_at = (SELECT finished_at + interval '24 hours' FROM hookwharf.attempts WHERE event_id = e.id AND status = 'dead_lettered')"
	f.waitForRowCount(1, examined)
	e.Always(harness.Status(http.StatusOK))
	deadLetterID := e.team.Get("/v1/webhooks/deliveries?status=dead_lettered").OK().String("data.0.id")
	e.team.Post("/v1/webhooks/deliveries/"+deadLetterID+"/replay", nil).RequireStatus(http.StatusAccepted)
	f.waitForRowCount(1, "attempts WHERE status = 'delivered' AND replay")

	f.MoveTime(day)
	f.waitForRowCount(0, "events WHERE type = 'invoice.paid'")
}

func TestPublicationForAllTables_BlocksNoStage(t *testing.T) {
	f := startFixture(t, harness.Split())
	f.execSQL("CREATE PUBLICATION every_table FOR ALL TABLES")
	require.Empty(t, queryValue[[]string](f, `SELECT ARRAY(SELECT relname::text FROM pg_class c
		WHERE relnamespace = 'hookwharf'::regnamespace AND relkind = 'r' AND relreplident NOT IN ('f', 'i')
		  AND NOT (relreplident = 'd' AND EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)))`), "tables without a replica identity")
	e, chorus := f.createEndpoint(fields{}), f.subscribeProfile("chorus")
	e.Next(harness.Hold(nil, http.StatusOK), harness.Status(http.StatusGone))
	f.Admin.Post("/v1/events", formatEventJSON("1", "k")).OK()
	e.Wait(1)
	f.Process(harness.Sender).Kill()
	crashedAt := f.readClock()
	f.Launch()
	f.drainMovingTime(crashedAt, leaseDuration)
	f.waitForHealth(e, "disabled")
	chorus.emitEvent()
	f.waitUntilDrained()
	f.waitForRowCount(0, "health_changes")

	f.MoveTime(40 * day)
	for _, table := range []string{"events", "attempts", "idempotency_keys", "notifications", "unmatched_events"} {
		f.waitForRowCount(0, table)
	}
	require.NotContains(t, f.Logs(), "replica identity")
}

func TestStartup_DeliversBacklogUnderStatementTimeout(t *testing.T) {
	const backlogSize = 30_000
	f := startFixture(t, harness.Split())
	backlogged, other := f.createEndpoint(fields{"rate_limit": 50}), f.createTeamEndpoint(f.Team("other", "open"), fields{})
	f.Process(harness.Materializer).Stop()
	f.seedOutbox(backlogSize, "acme")
	f.execSQL(`WITH taken AS (DELETE FROM hookwharf.outbox RETURNING *)
		INSERT INTO hookwharf.queue (event_id, endpoint_id, team_id, created_at, due_at, revision, secret_version, size)
		SELECT event_id, e.id, e.team_id, now(), now(), 1, 1, 1 FROM taken JOIN hookwharf.endpoints e USING (team_id)`)
	f.execSQL("ALTER DATABASE " + f.DB.Config().ConnConfig.Database + " SET statement_timeout = '1s'")

	for range 2 {
		f.Launch()
		backlogged.Wait(len(backlogged.Requests()) + 10)
		f.emitBySQL(1, "other")
		f.waitForRowCount(0, "outbox")
		other.Wait(f.countRows("events") - backlogSize)
		f.Process(harness.Materializer).Stop()
	}
	require.Zero(t, f.countRows("attempts WHERE status <> 'delivered'"))
	require.Equal(t, backlogSize+2, f.countRows("deliveries"))
}

func TestClockStepBack_DoesNotStallRateLimitedBacklog(t *testing.T) {
	const rateLimit, eventCount = 20, 60
	f := startFixture(t)
	e := f.createEndpoint(fields{"rate_limit": rateLimit})
	startedAt := time.Now()
	f.emit(newNumberPayloads(eventCount)...)
	e.Wait(5)
	f.MoveTime(-10 * time.Minute)
	f.emit("1")
	f.emitBySQL(1, "acme")
	f.waitUntilDrained()

	require.Len(t, e.Requests(), eventCount+2)
	for index, request := range e.Requests() {
		require.LessOrEqual(t, float64(index), 1+rateLimit*request.At.Sub(startedAt).Seconds(), "request %d exceeds the rate limit", index)
	}
	require.Equal(t, eventCount+2, f.countRows("attempts WHERE attempt = 1 AND status = 'delivered'"))
}

func TestDeletedEndpoint_BlocksDeliveryOfLateCommitWhilePaused(t *testing.T) {
	for _, isOrdered := range []bool{false, true} {
		t.Run(map[bool]string{false: "unordered", true: "ordered"}[isOrdered], func(t *testing.T) {
			f := startFixture(t)
			e := f.createEndpoint(fields{"paused": true, "ordered": isOrdered})
			f.emit("1")
			f.waitForRowCount(1, "queue")
			tx := f.beginTransaction(sqlEmit, formatEventJSON("2", ""))
			f.team.Delete(e.getPath()).OK()
			f.waitUntilDrained()
			f.MoveTime(time.Minute)
			f.waitForRowCount(0, "secrets")
			require.NoError(t, tx.Commit(t.Context()))

			f.waitForRowCount(2, "attempts WHERE status = 'blocked' AND error_code = 'endpoint_deleted'")
			f.MoveTime(31 * day)
			f.waitForRowCount(0, "events")
			require.Empty(t, e.Requests())
		})
	}
}

func TestAttemptsMetric_IsCurrentWhileRollupsAreBlocked(t *testing.T) {
	const teamCount, endpointsPerTeam = 10, 100
	f := startFixture(t)
	teams := f.seedTeams(teamCount, endpointsPerTeam, f.Receiver().URL)
	f.beginTransaction("LOCK hookwharf.rollups IN SHARE MODE")
	for round := 1; round <= 2; round++ {
		f.emitBySQL(1, teams...)
		harness.WaitUntil(t, func() bool {
			return int(f.sumMetric("hookwharf_attempts_total", `status="delivered"`)) == round*teamCount*endpointsPerTeam
		}, "the metric counts every attempt of round %d", round)
	}
	require.Zero(t, f.countRows("rollups"))
}

func TestUnreadableRevision_HoldsNoOtherEndpointOfItsTeam(t *testing.T) {
	f := startFixture(t, harness.Split())
	readable, withSetting, withProfile := f.createEndpoint(fields{}), f.createEndpoint(fields{}), f.createEndpoint(fields{})
	const ofEndpoint = " WHERE endpoint_id = (SELECT id FROM hookwharf.endpoints WHERE public_id = $1)"
	f.execSQL(`UPDATE hookwharf.revisions SET settings = settings || '{"unknown":1}'`+ofEndpoint, withSetting.id)
	f.execSQL("UPDATE hookwharf.endpoints SET profile = 'unknown' WHERE public_id = $1", withProfile.id)
	for _, payload := range newNumberPayloads(3) { // the first from the outbox, the others in the emit's transaction
		readable.Event(f.emit(payload)[0])
	}
	f.waitForRowCount(6, "live_deliveries")
	require.Equal(t, 3, f.countRows("attempts"))
	require.Empty(t, append(withSetting.Requests(), withProfile.Requests()...))

	f.Process(harness.Materializer).Stop()
	f.execSQL("UPDATE hookwharf.revisions SET settings = settings - 'unknown'; UPDATE hookwharf.endpoints SET profile = 'standard'")
	f.Launch()
	f.waitUntilDrained()
	require.ElementsMatch(t, newNumberPayloads(3), withSetting.listBodies())
	require.ElementsMatch(t, newNumberPayloads(3), withProfile.listBodies())
	require.Equal(t, 9, f.countRows("attempts WHERE attempt = 1 AND status = 'delivered'"))
}
