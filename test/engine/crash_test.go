package engine_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

func TestCrash_LosesNoAcknowledgedEvent(t *testing.T) {
	t.Parallel()
	for _, role := range []string{harness.Registration, harness.Materializer, harness.Sender, harness.Gateway} {
		t.Run(role, func(t *testing.T) {
			f := startFixture(t, harness.Split())
			e := f.createEndpoint(fields{})
			var acknowledged []string
			for _, crashPoint := range []func(*fixture, *endpoint, *traffic) (resume func()){blockAfterEmit, blockAfterRequest, blockBeforeSettle} {
				load := f.startTraffic("acme")
				load.waitForAcknowledgements(t)
				resume := crashPoint(f, e, load)
				f.Process(role).Kill()
				resume()
				crash := f.readClock()
				if role == harness.Materializer {
					f.execSQL("UPDATE hookwharf.replicas SET heartbeat_expires_at = now()") // these leases ignore moved time
				}
				f.Launch()
				load.waitForAcknowledgements(t)
				load.stop()
				f.drainMovingTime(crash, 30*time.Second)
				acknowledged = append(acknowledged, load.listEventIDs()...)
			}

			arrived := countRequestsByEvent(e)
			for _, id := range acknowledged {
				require.Positive(t, arrived[id], "%s never arrived", id)
			}
			require.Equal(t, f.countRows("events"), f.countRows("attempts WHERE status = 'delivered'"), "each delivery ends once")
			lost := f.countRows("attempts WHERE error_code = 'lease_expired'")
			require.Equal(t, lost, f.countRows("attempts WHERE status <> 'delivered'"))
			require.LessOrEqual(t, len(e.Requests())-len(arrived), lost, "only a lost send is repeated")
			if role == harness.Sender {
				require.Positive(t, lost)
			}
		})
	}
}

// blockAfterEmit holds acknowledged events in the outbox.
func blockAfterEmit(f *fixture, _ *endpoint, load *traffic) func() {
	resume := f.blockWriters("queue, hookwharf.lease_batches")
	load.waitForAcknowledgements(f.t)
	harness.WaitUntil(f.t, func() bool { return f.countRows("outbox") > 0 }, "events are in the outbox")
	return resume
}

// blockAfterRequest holds a request that the receiver has accepted and has yet to answer.
func blockAfterRequest(f *fixture, e *endpoint, _ *traffic) func() {
	release, held := make(chan struct{}), make(chan struct{})
	e.Next(func(w http.ResponseWriter, request *http.Request) {
		close(held)
		harness.Hold(release, http.StatusOK)(w, request)
	})
	select {
	case <-held:
	case <-time.After(harness.WaitTimeout):
		require.FailNow(f.t, "no request arrived")
	}
	return func() { close(release) }
}

// blockBeforeSettle holds the statement that records results.
func blockBeforeSettle(f *fixture, _ *endpoint, _ *traffic) func() { return f.blockWriters("attempts") }

// blockWriters returns once a statement waits to write the table. resume cancels it, since the database would
// otherwise finish the statement of a client that has died.
func (f *fixture) blockWriters(table string) (resume func()) {
	tx := f.beginTransaction("LOCK hookwharf." + table + " IN SHARE MODE")
	f.waitForLockWaiter()
	return func() {
		f.execSQL("SELECT pg_cancel_backend(pid) FROM " + lockWaiters)
		require.NoError(f.t, tx.Rollback(f.t.Context()))
	}
}

func TestRollingRestart_SendsNoDuplicates(t *testing.T) {
	f := startFixture(t, harness.Replicas(2))
	endpoints := []*endpoint{f.createEndpoint(fields{}), f.createTeamEndpoint(f.Team("other", "open"), fields{})}
	for _, e := range endpoints {
		e.Always(func(http.ResponseWriter, *http.Request) { time.Sleep(30 * time.Millisecond) })
	}
	f.waitForShardHolders(2)
	load := f.startTraffic("acme", "other")
	for _, process := range f.Processes("") {
		load.waitForAcknowledgements(t)
		process.Restart()
	}
	load.waitForAcknowledgements(t)
	load.stop()
	f.waitUntilDrained()

	arrived := countRequestsByEvent(endpoints...)
	for _, id := range load.listEventIDs() {
		require.Contains(t, arrived, id)
	}
	for id, times := range arrived {
		require.Equal(t, 1, times, id)
	}
	require.Zero(t, f.countRows("attempts WHERE attempt > 1 OR status <> 'delivered'"))
}
