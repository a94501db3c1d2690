package engine_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

func TestPayload_IsByteExactForEveryEmitMethodRetryAndReplay(t *testing.T) {
	f := startFixture(t)
	const unnormalized = `{"z":1, "a":1.10,"id":9007199254740993,"h":"<a>&","s":"a\u0000b"}`
	raw, enveloped := f.createEndpoint(fields{}), f.Receiver()
	f.team.Subscribe(enveloped.URL)
	emitMethods := f.listEmitMethods()
	enveloped.Always(harness.Status(http.StatusBadRequest))
	for _, emitMethod := range emitMethods {
		emitMethod(unnormalized, "")
	}
	f.waitForRowCount(2*len(emitMethods), "attempts")
	enveloped.Always(harness.Status(http.StatusOK))
	f.drainMovingTime(time.Time{}, time.Minute)
	for _, id := range f.team.Get("/v1/webhooks/deliveries?status=delivered").OK().Strings("data", "id") {
		f.team.Post("/v1/webhooks/deliveries/"+id+"/replay", nil).RequireStatus(http.StatusAccepted)
	}
	f.waitUntilDrained()

	require.Equal(t, slices.Repeat([]string{unnormalized}, 2*len(emitMethods)), raw.listBodies())
	require.GreaterOrEqual(t, len(enveloped.Requests()), 3*len(emitMethods))
	for _, request := range enveloped.Requests() {
		require.True(t, strings.HasSuffix(string(request.Body), `,"data":`+unnormalized+`}`), string(request.Body))
		require.Equal(t, enveloped.Event(request.Header.Get("Webhook-Id")).Body, request.Body)
	}
}

func TestSettle_RecordsMalformedResponses(t *testing.T) {
	f := startFixture(t)
	answers := []http.HandlerFunc{
		harness.Reply(http.StatusOK, "\x1f\x8b\x00\xff"),
		harness.Status(http.StatusOK, "Content-Encoding", "gzip", "X-Näme", "x", "X-Value", "ü\xff"),
		harness.Reply(http.StatusOK, strings.Repeat("x", 2047)+strings.Repeat("€", 1000)),
		harness.Status(http.StatusOK),
		harness.Reply(http.StatusInternalServerError, strings.Repeat("\x00", 10<<20)),
		harness.Status(http.StatusServiceUnavailable, "Retry-After", "\xff99999999999999999999"),
		harness.Status(http.StatusServiceUnavailable, "Retry-After", "99999999999999999999"),
		harness.Status(999),
	}
	var endpoints []*endpoint
	for _, answer := range answers {
		e := f.createEndpoint(fields{"retry_schedule": []int{3600}})
		e.Always(answer)
		endpoints = append(endpoints, e)
	}
	tx := f.beginTransaction("LOCK hookwharf.attempts IN SHARE MODE") // so that the results gather
	f.emit("1")
	for _, e := range endpoints {
		e.Wait(1)
	}
	require.NoError(t, tx.Rollback(t.Context()))

	f.waitForRowCount(len(answers), "attempts")
	for i, e := range endpoints {
		if i < 4 {
			require.Equal(t, []string{"1 delivered"}, e.formatHistory(), i)
		} else {
			require.Equal(t, []string{"1 failed http_error", "2 pending"}, e.formatHistory(), i)
		}
		require.LessOrEqual(t, len(e.listAttempts()[0].String("response_preview")), 2048)
		require.Len(t, e.Requests(), 1)
	}
}

func TestOutbox_FindsLateCommitsInAnyOrder(t *testing.T) {
	f := startFixture(t)
	e := f.createEndpoint(fields{})
	var commits []func()
	for _, data := range newNumberPayloads(4) {
		tx := f.beginTransaction("SAVEPOINT nested")
		_, err := tx.Exec(t.Context(), sqlEmit, formatEventJSON(data, ""))
		require.NoError(t, err)
		commits = append(commits, func() { require.NoError(t, tx.Commit(t.Context())) })
	}
	e.Event(f.emit("4")[0])
	for i, late := range []int{2, 0, 3, 1} {
		commits[late]()
		e.Wait(i + 2)
	}
	require.Equal(t, []string{"4", "2", "0", "3", "1"}, e.listBodies())
}

func TestSubscription_ChangeAppliesImmediatelyOnOtherReplica(t *testing.T) {
	f := startFixture(t, harness.Replicas(2))
	f.waitForShardHolders(2)
	kept, other := f.createEndpoint(fields{}), harness.NewClient(t, f.Processes(harness.Gateway)[1].URL, f.AdminKey)
	for range 8 {
		e := f.createEndpoint(fields{})
		before := other.Emit("acme", "invoice.paid", "1")
		e.Event(before)
		f.team.Delete(e.getPath()).OK()
		after := other.Emit("acme", "invoice.paid", "2")
		kept.Event(after)
		require.Equal(t, []string{kept.id}, f.team.Get("/v1/webhooks/deliveries?event_id="+after).OK().Strings("data", "endpoint_id"))
		require.Equal(t, []string{"1"}, e.listBodies())
	}
}

func TestRetry_FollowsEachEndpointsSchedule(t *testing.T) {
	f := startFixture(t)
	quick, slow := f.createEndpoint(fields{"retry_schedule": []int{600, 600}}), f.createEndpoint(fields{"retry_schedule": []int{7200}})
	quick.Always(harness.Status(http.StatusInternalServerError))
	slow.Next(harness.Status(http.StatusInternalServerError))
	f.emit("1")
	for recorded := 2; recorded <= 3; recorded++ {
		f.waitForRowCount(recorded, "attempts")
		f.MoveTime(15 * time.Minute)
	}
	f.waitForHistory(quick, "1 failed http_error", "2 failed http_error", "3 dead_lettered http_error")
	require.Equal(t, []string{"1 failed http_error", "2 pending"}, slow.formatHistory())
	f.MoveTime(2 * time.Hour)
	f.waitForHistory(slow, "1 failed http_error", "2 delivered")
}

func TestRetry_DefaultScheduleEndsInDeadLetter(t *testing.T) {
	f := startFixture(t)
	e := f.createEndpoint(fields{})
	e.Always(harness.Status(http.StatusInternalServerError))
	f.emit("1")
	var expected []string
	for i, delay := range []time.Duration{
		5 * time.Second, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 5 * time.Hour, 10 * time.Hour, 14 * time.Hour, 20 * time.Hour, 24 * time.Hour,
	} {
		this := fmt.Sprint("attempts WHERE attempt = ", i+1)
		f.waitForRowCount(1, this)
		require.InEpsilon(t, delay, queryValue[time.Duration](f, "SELECT next_attempt_at - finished_at FROM hookwharf."+this), 0.101)
		f.MoveTime(queryValue[time.Duration](f, "SELECT greatest(next_attempt_at - hookwharf.now(), '0') FROM hookwharf."+this))
		expected = append(expected, fmt.Sprint(i+1, " failed http_error"))
	}
	f.waitForHistory(e, append(expected, "10 dead_lettered http_error")...)
	require.Len(t, e.Requests(), 10)
	require.Zero(t, f.countRows("live_deliveries"))
}

func TestRetention_DeletesAllButLiveDeliveriesUnderLoad(t *testing.T) {
	f := startFixture(t)
	f.Admin.Put("/admin/plans/brief", fields{"retention_seconds": 3600}).OK()
	done := f.createTeamEndpoint(f.Team("done", "brief"), fields{"retry_schedule": []int{}})
	done.Next(harness.Reply(http.StatusBadRequest, "a dead letter"))
	held := f.createTeamEndpoint(f.Team("held", "brief"), fields{"paused": true})
	f.Team("unmatched", "brief")
	busy := f.createEndpoint(fields{})
	f.emitForTeam("done", newNumberPayloads(300)...)
	f.emitForTeam("unmatched", newNumberPayloads(1000)...)
	f.Admin.Post("/v1/events", fields{"team_id": "done", "type": "a", "data": 1, "idempotency_key": "k"}).OK()
	queryValue[string](f, sqlEmit, `{"team_id":"done","type":"a","data":2,"idempotency_key":"k"}`) // rejected
	f.emitForTeam("held", `"kept"`)
	f.waitForRowCount(0, "outbox")
	f.waitForRowCount(1, "live_deliveries")

	slowReader := f.beginTransaction("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT FROM hookwharf.events, hookwharf.attempts LIMIT 1")
	const expiring = " WHERE team_id IN (SELECT id FROM hookwharf.teams WHERE plan_id = 'brief')"
	replayer := f.beginTransaction("SELECT FROM hookwharf.events WHERE id = (SELECT event_id FROM hookwharf.unmatched_events" + expiring + " LIMIT 1) FOR KEY SHARE")
	f.MoveTime(8 * 24 * time.Hour)
	load := f.startTraffic("acme")
	f.waitForRowCount(2, "events"+expiring)
	load.waitForAcknowledgements(t)
	require.NoError(t, replayer.Rollback(t.Context()))
	f.waitForRowCount(1, "events"+expiring)
	load.stop()
	for _, table := range []string{"attempts", "unmatched_events", "idempotency_keys"} {
		f.waitForRowCount(0, table+expiring)
	}
	require.NoError(t, slowReader.Commit(t.Context()))

	held.update(fields{"paused": false})
	f.waitUntilDrained()
	require.Equal(t, []string{`"kept"`}, held.listBodies())
	require.Len(t, countRequestsByEvent(busy), len(load.listEventIDs()))
	f.MoveTime(2 * time.Hour)
	f.waitForRowCount(0, "events"+expiring)
	require.Zero(t, f.countRows("attempts"+expiring))
	require.Equal(t, len(load.listEventIDs()), f.countRows("events WHERE type = 'invoice.paid'"))
}

func TestUndecryptableSecret_BlocksOnlyItsOwnEvents(t *testing.T) {
	f := startFixture(t)
	other, chorus := f.createEndpoint(fields{}), f.Receiver()
	f.Admin.Post("/admin/webhooks", fields{"url": chorus.URL, "idempotency_key": "one-webhook"}).OK()
	const ofChorus = " WHERE endpoint_id IN (SELECT id FROM hookwharf.endpoints WHERE profile = 'chorus')"
	f.execSQL("UPDATE hookwharf.secrets SET sealed = 'other'::bytea || sealed" + ofChorus)

	f.Admin.Post("/v1/events", fields{"signal": fields{"id": "signal:1", "signal_type": "alert"}}).OK()
	f.emit("1")
	other.Wait(1)
	require.Empty(t, chorus.Requests())

	f.execSQL("UPDATE hookwharf.secrets SET sealed = substr(sealed, 6)" + ofChorus)
	chorus.Wait(1)
}

func TestLease_IsSentAfterSlowCommit(t *testing.T) {
	f := startFixture(t)
	e := f.createEndpoint(fields{})
	f.execSQL("CREATE FUNCTION hookwharf.delay_update() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.3); RETURN NEW; END'")
	f.execSQL("CREATE TRIGGER delay_update BEFORE UPDATE ON hookwharf.queue FOR EACH ROW EXECUTE FUNCTION hookwharf.delay_update()")
	f.execSQL("CREATE TRIGGER delay_update BEFORE INSERT ON hookwharf.lease_batches FOR EACH ROW EXECUTE FUNCTION hookwharf.delay_update()")
	for count := 1; count <= 2; count++ { // by a claim, and then at fan-out
		f.emit("1")
		e.Wait(count)
	}
}

func TestErasure_RemovesConcurrentlyRecordedPreview(t *testing.T) {
	f := startFixture(t)
	e, answer := f.createEndpoint(fields{"paused": true}), make(chan struct{})
	e.Next(func(w http.ResponseWriter, request *http.Request) {
		<-answer
		harness.Reply(http.StatusOK, "an echo")(w, request)
	})
	id := f.emit(`"private"`)[0]
	f.waitForRowCount(1, "queue") // a queue row can be locked
	e.update(fields{"paused": false})
	e.Wait(1)
	holder := f.beginTransaction("SELECT FROM hookwharf.queue FOR UPDATE")
	close(answer)
	f.waitForLockWaiter()

	var erasing sync.WaitGroup
	erasing.Go(func() { f.Admin.Delete("/v1/events/" + id + "/payload").OK() })
	f.waitForRowCount(1, "events WHERE erased")
	require.NoError(t, holder.Rollback(t.Context()))
	erasing.Wait()
	f.waitForHistory(e, "1 delivered")
	require.Zero(t, f.countRows("attempts WHERE response_preview IS NOT NULL"))
}
