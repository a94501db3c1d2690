package chab_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

func secretFor(operation string) string { return "a-long-random-secret-of-" + operation }

func (k *key) callbackRequest(operation, url string, fields ...object) object {
	return merged(object{
		"team_id": k.team.id, "operation_id": operation, "owner_key_id": k.id,
		"callback_url": url, "callback_secret": secretFor(operation),
	}, fields...)
}

func (k *key) register(operation, url string, fields ...object) *harness.Response {
	k.team.t.Helper()
	return k.team.h.Admin.For(k.team.t).Post("/v1/callbacks", k.callbackRequest(operation, url, fields...))
}

func (tm *team) callback(operation string) *harness.Response {
	tm.t.Helper()
	return tm.Get("/v1/callbacks/" + operation + "?team_id=" + tm.id).OK()
}

func (tm *team) awaitCallback(operation, status string) (found *harness.Response) {
	tm.t.Helper()
	harness.WaitUntil(tm.t, func() bool {
		found = tm.callback(operation)
		return found.String("data.callback.status") == status
	}, "the callback of %s in team %s is %s", operation, tm.id, status)
	return found
}

func (tm *team) replayCallback(operation string, body any) *harness.Response {
	tm.t.Helper()
	return tm.Post("/v1/callbacks/"+operation+"/replay?team_id="+tm.id, body)
}

func TestACallbackGetsItsOwnOperationsEvents(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	tm := newTeam(t, h, "123", "chab-free")
	k := tm.key(object{"scopes": []string{operations}})
	cases := map[string]struct {
		fields object
		want   []string
	}{
		"op_default": {object{}, allTypes[:4]},
		"op_expiry":  {object{"callback_notify_on_expiration": true}, allTypes[:5]},
		"op_chosen":  {object{"callback_events": []string{"operation.failed"}, "callback_notify_on_expiration": false}, allTypes[1:2]},
		"op_both":    {object{"callback_events": []string{succeeded}, "callback_notify_on_expiration": true}, []string{succeeded, "operation.expired"}},
	}
	emitter := h.As(h.Admin.Post("/admin/keys", object{"role": "emitter"}).OK().String("data.token"))
	receiver, stranger := h.Receiver(), newTeam(t, h, "456", "chab-free").key()
	for operation, c := range cases {
		k.emit("operation.failed", object{"operation_id": operation}) // before the callback, so not pinned to it
		made := emitter.Post("/v1/callbacks", k.callbackRequest(operation, receiver.URL+"/"+operation+"?order=17", c.fields)).RequireStatus(http.StatusCreated)
		require.Equal(t, "waiting", made.String("data.callback.status"))
		require.NotContains(t, string(made.Body), secretFor(operation))
		for _, eventType := range allTypes {
			k.emit(eventType, object{"operation_id": operation})
		}
		stranger.emit(succeeded, object{"operation_id": operation})
	}
	k.emit(succeeded, object{"operation_id": "op_other"})
	settle(t, h)

	got := map[string][]string{}
	for _, request := range receiver.Requests() {
		operation := strings.TrimSuffix(request.Path[1:], "?order=17")
		requireSigned(t, request, secretFor(operation), "1")
		require.Contains(t, string(request.Body), `"team_id":123,"request_id":null,"operation_id":"`+operation+`"`)
		require.NotContains(t, string(request.Body), secretFor(operation))
		got[operation] = append(got[operation], open(t, request).Type)
	}
	for operation, c := range cases {
		require.ElementsMatch(t, c.want, got[operation], operation)
		status := emitter.Get("/v1/callbacks/" + operation + "?team_id=123").OK()
		require.ElementsMatch(t, c.want, status.Strings("data.callback.attempts", "event_type"))
		require.Nil(t, status.Value("data.callback.error_code"))
		requireInNoTable(t, h, secretFor(operation))
	}
	emitter.Get("/v1/callbacks/op_default?team_id=456").RequireStatus(http.StatusNotFound)
	require.Empty(t, tm.Get(endpoints).OK().List("data"))
}

func TestARefusedCallbackStoresNothing(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, newResolver(t).option)
	tm := newTeam(t, h, "123", "chab-pro")
	k := tm.connectedKey()
	const url = "https://a.hook.test/cb"
	for field, values := range map[string][]any{
		"callback_url": {
			nil, "", "a.hook.test/cb", "ftp://a.hook.test/", "http://public.test/", "https://user:pass@a.hook.test/",
			"https://user@a.hook.test/", "https://private.test/", "https://unknown.test/", "https://10.0.0.1/",
			url + "/" + strings.Repeat("x", 2048), url + "?key=1", url + "?a=1&SIG=1", url + "?auth", url + "?access_token=1",
			url + "?client-secret=1", url + "?Pass_Word=1", url + "?x-api-key=1", url + "?AccessKey=1", url + "?X-Amz-Signature=1",
			url + "?X-Amz-Credential=1", url + "?authorization=1", url + "?%74oken=1", url + "?a=1;token=1", url + "?token[]=1",
		},
		"callback_secret": {nil, "", strings.Repeat("s", 1025), "a\x00b"},
		"callback_events": {[]string{}, []string{"credit.low"}, []string{"operation.expired"}, []string{"operation.*"}},
		"operation_id":    {nil, "a\nb", strings.Repeat("o", 256)},
		"team_id":         {nil},
		"owner_key_id":    {nil, "key_unknown", newTeam(t, h, "456", "chab-pro").key().id, tm.key(object{"scopes": []string{read}}).id},
		"project_id":      {8},
		"connection_id":   {"other"},
	} {
		for _, value := range values {
			requireInvalid(t, k.register("op_1", url, object{field: value}), field)
		}
	}
	requireInvalid(t, k.register("op_1", url, connected, object{"capability": "orders.write"}), "connection_id")
	k.register("op_1", url, object{"team_id": "nobody"}).RequireStatus(http.StatusNotFound)

	for field, value := range (object{
		"callback_url": url, "callback_secret": "s", "callback_events": []string{succeeded}, "callback_notify_on_expiration": false,
	}) {
		alone := k.register("op_1", url, object{"promotional": true, "callback_url": nil, "callback_secret": nil}, object{field: value})
		requireInvalid(t, alone, field)
		require.Contains(t, alone.String("error.message"), "promotional")
	}
	requireInvalid(t, k.register("op_1", url, object{"promotional": true}), "callback_secret")
	require.Zero(t, h.Count(t, "endpoints")+h.Count(t, "secrets"))

	k.register("op_1", url+"?monkey=1&keyword=token&signal=1&author=1&token_id=1#token=1", connected, object{"promotional": false}).OK()
}

func TestACallbackIsImmutable(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	tm := newTeam(t, h, "123", "chab-pro")
	k, receiver := tm.connectedKey(), h.Receiver()
	made := make([]*harness.Response, 8)
	var group sync.WaitGroup
	for i := range made {
		group.Go(func() { made[i] = k.register("op_1", receiver.URL) })
	}
	group.Wait()
	for _, repeat := range append(made, k.register("op_1", receiver.URL, object{"callback_events": allTypes[:4]})) {
		require.Equal(t, made[0].Raw("data"), repeat.OK().Raw("data"))
	}
	for _, change := range []object{
		{"callback_url": receiver.URL + "/other"},
		{"callback_secret": "rotated"},
		{"callback_events": []string{succeeded}},
		{"callback_notify_on_expiration": true},
		{"owner_key_id": tm.key().id},
		{"project_id": 7},
		{"connection_id": "shop"},
	} {
		k.register("op_1", receiver.URL, change).Refused(http.StatusConflict, "callback_conflict")
	}
	path := endpoints + "/" + made[0].String("data.callback.id")
	for _, refused := range []*harness.Response{tm.Get(path), tm.Patch(path, object{"enabled": false}), tm.Post(path+"/rotate-secret", nil)} {
		refused.RequireStatus(http.StatusNotFound)
	}
	k.emit(succeeded, object{"operation_id": "op_1"})
	requireSigned(t, receiver.Wait(1)[0], secretFor("op_1"), "1")
}

func TestAConnectionBoundCallbackIsBlockedWhicheverAccessIsRemoved(t *testing.T) {
	t.Parallel()
	dns := newResolver(t)
	h := harness.Start(t, dns.option)
	for _, r := range removals {
		tm := newTeam(t, h, r.name, "chab-pro")
		k, receiver := tm.connectedKey(), h.Receiver()
		k.register("op_1", dns.url(r.name, receiver), connected).OK()
		questions := dns.questions(r.name)
		if r.remove(k); r.name == "expired" {
			h.MoveTime(6 * time.Second)
		}
		// The event does not repeat the connection: what was registered is checked.
		k.emit(succeeded, object{"operation_id": "op_1"})
		require.Equal(t, "connection_access_removed", tm.awaitCallback("op_1", "blocked").String("data.callback.error_code"), r.name)
		tm.replayCallback("op_1", nil).RequireStatus(http.StatusAccepted)
		status := tm.awaitCallback("op_1", "blocked")
		require.Equal(t, []string{"connection_access_removed", "connection_access_removed"}, status.Strings("data.callback.attempts", "error_code"))
		require.Empty(t, receiver.Requests(), r.name)
		require.Equal(t, questions, dns.questions(r.name), r.name)
		if r.final {
			continue
		}
		restore(k)
		tm.replayCallback("op_1", nil).RequireStatus(http.StatusAccepted)
		require.Nil(t, tm.awaitCallback("op_1", "delivered").Value("data.callback.error_code"), r.name)
		require.True(t, open(t, receiver.Requests()[0]).Meta.Replay)
	}
}

func TestAPlainCallbackNamesTheAccessThatWasRemoved(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	tm := newTeam(t, h, "123", "chab-pro")
	k, receiver := tm.key(), h.Receiver()
	k.register("op_1", receiver.URL).OK()
	k.register("op_2", receiver.URL).OK()
	tm.key().emit(succeeded, object{"operation_id": "op_1"})
	require.Equal(t, "operation_owner_mismatch", tm.awaitCallback("op_1", "blocked").String("data.callback.error_code"))
	tm.Delete(k.path).OK()
	k.emit(succeeded, object{"operation_id": "op_2"})
	require.Equal(t, "token_access_removed", tm.awaitCallback("op_2", "blocked").String("data.callback.error_code"))
	require.Empty(t, receiver.Requests())
}

func TestACallbackReplaysTheNamedEventOfItsOwn(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	tm := newTeam(t, h, "123", "chab-pro")
	k, receiver := tm.key(), h.Receiver()
	k.register("op_1", receiver.URL, object{"callback_notify_on_expiration": true}).OK()
	tm.replayCallback("op_1", nil).RequireStatus(http.StatusConflict)
	first, second := k.emit(succeeded, object{"operation_id": "op_1"}), k.emit("operation.expired", object{"operation_id": "op_1"})
	settle(t, h)

	tm.replayCallback("op_1", object{"event_id": k.emit(succeeded, object{"operation_id": "op_2"})}).RequireStatus(http.StatusNotFound)
	once := tm.With("Idempotency-Key", "replay-once")
	for range 2 {
		replay := once.Post("/v1/callbacks/op_1/replay", object{"team_id": tm.id, "event_id": first}).RequireStatus(http.StatusAccepted)
		require.Equal(t, first, replay.String("data.delivery.event_id"))
	}
	require.Equal(t, second, tm.replayCallback("op_1", nil).OK().String("data.delivery.event_id"))
	settle(t, h)
	require.ElementsMatch(t, []string{first, first, second, second}, received(receiver))
}

func TestACallbacksSecretLastsTheHistoryPeriodAndItsLiveDeliveries(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	tm := newTeam(t, h, "123", "chab-pro")
	k, receiver := tm.key(), h.Receiver()
	live, idle := k.register("op_live", receiver.URL).OK().String("data.callback.id"), k.register("op_idle", receiver.URL).OK().String("data.callback.id")
	h.MoveTime(30*day - 10*time.Minute)
	receiver.Next(failOnce, failOnce)
	k.emit(succeeded, object{"operation_id": "op_live"})
	failures := func(n int) {
		harness.WaitUntil(t, func() bool { return len(tm.callback("op_live").List("data.callback.attempts")) > n }, "%d failures", n)
	}
	failures(1)
	require.Equal(t, 1, secretsOf(t, h, idle))

	h.MoveTime(11 * time.Minute)
	failures(2)
	harness.WaitUntil(t, func() bool { return secretsOf(t, h, idle) == 0 }, "the idle callback's secret is destroyed")
	require.Equal(t, 1, secretsOf(t, h, live))
	h.MoveTime(2 * time.Minute)
	requireSigned(t, receiver.Wait(3)[2], secretFor("op_live"), "1")
	harness.WaitUntil(t, func() bool { return secretsOf(t, h, live) == 0 }, "the secret goes after the last delivery")

	tm.replayCallback("op_live", nil).Refused(http.StatusConflict, "callback_expired")
	k.emit(succeeded, object{"operation_id": "op_idle"})
	require.Equal(t, "secret_destroyed", tm.awaitCallback("op_idle", "blocked").String("data.callback.error_code"))
	require.Len(t, receiver.Requests(), 3)
}

func TestACallbackIsDeadLetteredAfterFiveAttempts(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	tm := newTeam(t, h, "123", "chab-pro")
	k, receiver := tm.key(), h.Receiver()
	receiver.Always(harness.Reply(http.StatusUnauthorized, "not signed with "+secretFor("op_1")))
	k.register("op_1", receiver.URL).OK()
	k.emit(succeeded, object{"operation_id": "op_1"})
	for failures := 1; failures < 5; failures++ {
		harness.WaitUntil(t, func() bool { return len(tm.callback("op_1").List("data.callback.attempts")) > failures }, "%d failures", failures)
		require.Nil(t, tm.callback("op_1").Value("data.callback.error_code"))
		h.MoveTime(16 * time.Minute)
	}
	dead := tm.awaitCallback("op_1", "dead_lettered")
	require.Equal(t, "http_error", dead.String("data.callback.error_code"))
	require.Equal(t, "not signed with [redacted]", dead.String("data.callback.attempts.0.response_preview"))
	require.Len(t, receiver.Requests(), 5)
}

func TestTheOperatorHearsOfABlockedCallback(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	operator, k := h.Receiver(), newTeam(t, h, "123", "chab-pro").connectedKey()
	h.Admin.With("Hookwharf-Team", "_operator").Subscribe(operator.URL)
	k.register("op_1", h.Receiver().URL+"/private-path", connected).OK()
	k.team.Delete(k.path).OK()
	k.emit(succeeded, object{"operation_id": "op_1"})
	notice := operator.Wait(1)[0]
	require.Equal(t, "callback.blocked", open(t, notice).Type)
	require.Contains(t, string(notice.Body), `"op_1"`)
	require.Contains(t, string(notice.Body), "connection_access_removed")
	require.NotContains(t, string(notice.Body), "private-path")
}
