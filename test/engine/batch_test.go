package engine_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
	"github.com/hookwharf/hookwharf/test/load"
)

// blockLeaseBatchInsert suspends each emit in its second round trip, until resume. An advisory lock in a trigger would
// be subject to the emit's lock_timeout, so the trigger polls a sequence, which is not transactional.
func (f *fixture) blockLeaseBatchInsert() (waitUntilBlocked, resume func()) {
	f.t.Helper()
	f.execSQL("CREATE SEQUENCE hookwharf.resumed; GRANT SELECT ON hookwharf.resumed TO PUBLIC")
	f.createTrigger("INSERT", "lease_batches", "WHILE NOT (SELECT is_called FROM hookwharf.resumed) LOOP PERFORM pg_sleep(0.02); END LOOP")
	waitUntilBlocked = func() {
		harness.WaitUntil(f.t, func() bool { return queryValue[int](f, "SELECT count(*) FROM "+sleepingBackends) > 0 }, "the emit is suspended")
	}
	return waitUntilBlocked, func() { f.execSQL("SELECT nextval('hookwharf.resumed')") }
}

const sleepingBackends = "pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'"

func TestDirectEmit_IsAtomicWhenMaterializerIsKilled(t *testing.T) {
	runForEachProfile(t, func(t *testing.T, profile string) {
		for name, isCommitted := range map[string]bool{"before the commit": false, "before the commit's acknowledgement": true} {
			t.Run(name, func(t *testing.T) {
				f := startFixture(t, harness.Split())
				s := f.subscribeProfile(profile)
				deliveredCount := s.warmUp(nil)
				waitUntilBlocked, resume := f.blockLeaseBatchInsert()
				emitErr := make(chan error, 1)
				go func() { emitErr <- s.tryEmit("k") }()
				waitUntilBlocked()
				f.Process(harness.Materializer).Kill()
				require.Error(t, <-emitErr)

				expectedHistory := []string{"1 delivered"}
				if isCommitted { // PostgreSQL executes the COMMIT that it has already received
					resume()
					f.waitForRowCount(1, "batched_leases")
					expectedHistory = []string{"1 failed lease_expired", "2 delivered"}
				} else {
					f.execSQL("SELECT pg_terminate_backend(pid, 10000) FROM " + sleepingBackends)
					resume()
					require.Equal(t, deliveredCount, f.countRows("events"))
					require.Zero(t, f.countRows("idempotency_keys")+f.countRows("live_deliveries"))
				}
				f.killMaterializer()
				crashedAt := f.readClock()
				f.Launch()
				harness.WaitUntil(t, func() bool { return s.tryEmit("k") == nil }, "the emit is acknowledged")
				f.drainMovingTime(crashedAt, time.Minute)

				require.Equal(t, deliveredCount+1, f.countRows("events"))
				require.Equal(t, expectedHistory, f.formatLastHistory())
				require.Len(t, s.Requests(), deliveredCount+1)
				if profile == load.Chorus {
					f.requireChorusTotals(0, 0, deliveredCount+1, 0)
				}
			})
		}
	})
}

func TestDirectEmit_UsesOutboxAfterHeartbeatExpiry(t *testing.T) {
	f := startFixture(t)
	s := f.subscribeProfile(load.Standard)
	deliveredCount := s.warmUp(nil)
	// The heartbeat expires between the two round trips. The update is rolled back with the first transaction.
	f.execSQL("CREATE SEQUENCE hookwharf.tries; GRANT ALL ON hookwharf.tries TO PUBLIC")
	f.createTrigger("INSERT", "events", "IF nextval('hookwharf.tries') = 1 THEN UPDATE hookwharf.replicas SET heartbeat_expires_at = now(); END IF")

	s.emitEvent()
	f.waitUntilDrained()
	require.Equal(t, 2, queryValue[int](f, "SELECT last_value FROM hookwharf.tries"))
	require.Equal(t, []string{"1 delivered"}, f.formatLastHistory())
	require.Len(t, s.Requests(), deliveredCount+1)
}

func TestLeaseBatch_SurvivesCrash(t *testing.T) {
	runForEachProfile(t, func(t *testing.T, profile string) {
		for _, role := range []string{harness.Materializer, harness.Sender} {
			t.Run(role, func(t *testing.T) {
				f := startFixture(t, harness.Split())
				s, release := f.subscribeProfile(profile), make(chan struct{})
				deliveredCount := s.warmUp(nil)
				s.Next(harness.Hold(release, http.StatusOK))
				s.emitIntoBatch()
				first := s.Wait(deliveredCount + 1)[deliveredCount]

				if role == harness.Materializer {
					f.killMaterializer()
					close(release)
					f.Launch()
					f.waitUntilDrained()
					require.Equal(t, []string{"1 delivered"}, f.formatLastHistory(), "the sender reports to the new process")
					require.Len(t, s.Requests(), deliveredCount+1)
				} else {
					f.Process(role).Kill()
					crashedAt := f.readClock()
					f.Launch()
					f.drainMovingTime(crashedAt, time.Minute)
					require.Equal(t, []string{"1 failed lease_expired", "2 delivered"}, f.formatLastHistory())
					second := s.Requests()[deliveredCount+1]
					require.True(t, load.Signed(profile, s.secret, second.Header.Get, second.Body))
					if profile != load.Chab { // its body has the attempt number
						require.Equal(t, first.Body, second.Body)
					}
				}
				if profile == load.Chorus {
					f.requireChorusTotals(0, 0, deliveredCount+1, 0)
				}
			})
		}
	})
}

func TestLeaseBatch_AcceptsResultOnOtherReplica(t *testing.T) {
	runForEachProfile(t, func(t *testing.T, profile string) {
		f := startWithoutSender(t)
		s := f.subscribeProfile(profile)
		holder, other := f.connectToTwoReplicas()
		holder.startHeartbeats()
		other.startHeartbeats()
		if f.isHeldByFirstReplica(s.team) != f.isHeldByFirstReplica("acme") {
			holder, other = other, holder
		}
		if !f.isHeldByFirstReplica(s.team) {
			f.connectEmitsTo(f.Processes(harness.Materializer)[1])
		}
		deliveredCount := s.warmUp(func() { holder.reportStatus(http.StatusOK, holder.takeLease()) })

		s.emitIntoBatch()
		succeeded := holder.takeLease()
		other.reportStatus(http.StatusOK, succeeded)
		holder.reportStatus(http.StatusInternalServerError, succeeded)
		require.Equal(t, []string{"1 delivered"}, f.formatLastHistory())

		s.warmUp(func() { holder.reportStatus(http.StatusOK, holder.takeLease()); deliveredCount++ })
		s.emitIntoBatch()
		failed := holder.takeLease()
		other.reportStatus(http.StatusServiceUnavailable, failed)
		f.MoveTime(time.Minute)
		retried := holder.takeLease()
		holder.reportStatus(http.StatusOK, failed, retried)
		require.Equal(t, []string{"1 failed http_error", "2 delivered"}, f.formatLastHistory())
		if profile == load.Chorus {
			require.Equal(t, failed.GetBody(), retried.GetBody())
			f.requireChorusTotals(0, 0, deliveredCount+2, 0)
		}
	})
}

func TestLeaseBatch_IsSplitByHandover(t *testing.T) {
	f := startWithoutSender(t)
	endpoints := []*endpoint{f.createEndpoint(fields{}), f.createTeamEndpoint(f.Team("other", "open"), fields{})}
	first := f.connectFakeSender(f.Process(harness.Materializer), 64)
	first.startHeartbeats()
	emitForBothTeams := func() {
		f.Admin.Post("/v1/events/batch", fields{"events": []fields{
			{"team_id": "acme", "type": "a", "data": 1}, {"team_id": "acme", "type": "a", "data": 2},
			{"team_id": "other", "type": "a", "data": 1}, {"team_id": "other", "type": "a", "data": 2},
		}}).OK()
	}
	deliveredCount := 0
	harness.WaitUntil(t, func() bool {
		emitForBothTeams()
		if f.countRows("lease_batches WHERE cardinality(event_ids) = 4") == 1 {
			return true
		}
		first.reportStatus(http.StatusOK, first.takeLeases(4)...)
		deliveredCount += 4
		return false
	}, "one batch holds the leases of both teams")
	leases := first.takeLeases(4)

	second := f.connectFakeSender(f.Add(harness.Materializer), 64)
	second.startHeartbeats()
	f.waitForShardHolders(2)
	f.waitForRowCount(0, "lease_batches")
	for _, e := range endpoints {
		require.Len(t, e.team.All("/v1/webhooks/deliveries?status=delivering"), 2)
	}

	// Each team has one success and one failure, both reported to the replica that made the batch.
	for _, request := range leases {
		first.reportStatus(map[string]int32{"1": http.StatusOK, "2": http.StatusServiceUnavailable}[string(request.GetBody())], request)
	}
	f.MoveTime(time.Minute)
	for _, sender := range []*fakeSender{first, second} {
		retried := sender.takeLease()
		require.Equal(t, "2", string(retried.GetBody()))
		sender.reportStatus(http.StatusOK, retried)
	}
	require.Zero(t, f.countRows("live_deliveries"))
	require.Equal(t, deliveredCount+4, f.countRows("attempts WHERE status = 'delivered'"))
	require.Equal(t, 2, f.countRows("attempts WHERE status <> 'delivered'"))
}
