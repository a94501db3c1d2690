package chab_test

import (
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

func TestAWindowReplaysWhatMatchesTheEndpointNow(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	tm := newTeam(t, h, "123", "chab-pro")
	k := tm.key(object{"projects": []int{7}})
	e := k.endpoint(object{"event_types": []string{succeeded, "operation.failed", "credit.low"}})
	k.emit(succeeded)
	from := h.Now(t)
	sent, unsubscribed := k.emit(succeeded), k.emit("operation.failed")
	filteredOut := k.emit(succeeded, object{"data": operationData("research.deep", "research")})
	settle(t, h)
	k.Patch(e.path, object{"enabled": false}).OK()
	missed := k.emit("credit.low")
	tm.key().emit(succeeded)
	k.emit(succeeded, object{"project_id": 8})
	window := object{"endpoint_id": e.id, "created_after": from, "created_before": h.Now(t)}
	k.emit(succeeded)
	settle(t, h)
	k.Patch(e.path, object{
		"enabled": true, "event_types": []string{succeeded, "credit.low"}, "filters": object{"families": []string{"examples"}},
	}).OK()

	requireInvalid(t, k.Post(replays, merged(window, object{"event_types": []string{"operation.failed"}})), "event_types")
	for _, event := range []string{unsubscribed, filteredOut} {
		k.Post(deliveries+"/"+tm.Attempt(event, "delivered").String("id")+"/replay", nil).RequireStatus(http.StatusAccepted)
		require.Equal(t, "subscription_changed", tm.Attempt(event, "blocked").String("error_code"))
	}
	require.Equal(t, 1, k.Post(replays, merged(window, object{"event_types": []string{"credit.low"}, "dry_run": true})).OK().Int("data.count"))
	answer := k.Post(replays, window).RequireStatus(http.StatusAccepted)
	require.Equal(t, 2, answer.Int("data.count"))
	settle(t, h)
	require.ElementsMatch(t, []string{sent, missed}, received(e.Receiver)[4:])
	for _, request := range e.Requests()[4:] {
		require.True(t, open(t, request).Meta.Replay)
		require.Contains(t, answer.Value("data.delivery_ids"), request.Header.Get("Chab-Delivery-Id"))
	}
}

func TestAQueuedReplayIsCheckedAgainBeforeItIsSent(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	changes := map[string]func(*key, *endpoint){
		"types":   func(k *key, e *endpoint) { k.Patch(e.path, object{"event_types": []string{"credit.low"}}).OK() },
		"filters": func(k *key, e *endpoint) { k.Patch(e.path, object{"filters": object{"projects": []int{8}}}).OK() },
		"owner":   func(k *key, e *endpoint) { k.team.Patch(e.path, bindTo("token", k.team.key().id)).OK() },
		"scope":   func(k *key, _ *endpoint) { withoutScope(operations)(k) },
		"project": func(k *key, _ *endpoint) { patchKey(object{"projects": []int{}})(k) },
		"grant":   func(k *key, _ *endpoint) { patchKey(object{"connections": nil})(k) },
	}
	var checks []func()
	for name, code := range map[string]string{
		"types": "subscription_changed", "filters": "subscription_changed", "owner": "operation_owner_mismatch",
		"scope": "scope_access_removed", "project": "project_access_removed", "grant": "connection_access_removed",
	} {
		k := newTeam(t, h, name, "chab-pro").connectedKey()
		e := k.endpoint()
		e.Next(harness.Status(http.StatusOK), failOnce)
		event := k.emit(succeeded, connected)
		k.Post(deliveries+"/"+k.team.Attempt(event, "delivered").String("id")+"/replay", nil).OK()
		k.team.Attempt(event, "failed")
		changes[name](k, e)
		checks = append(checks, func() {
			require.Equal(t, code, k.team.Attempt(event, "blocked").String("error_code"), name)
			require.Len(t, e.Requests(), 2, name)
		})
	}
	h.MoveTime(35 * time.Second)
	for _, check := range checks {
		check()
	}
}

func TestAWindowPastThePlansSpanOrCountIsRefusedWhole(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	for plan, limit := range map[string]struct {
		span   time.Duration
		events int
	}{"chab-pro": {7 * day, 500}, "chab-scale": {30 * day, 5000}} {
		k := newTeam(t, h, plan, plan).key()
		k.emitMany(limit.events)
		between := h.Now(t)
		k.emit(succeeded)
		// One request at a time, and that one hangs: the test needs the replay accepted, not sent.
		e := k.endpoint(object{"max_concurrency": 1})
		e.Always(harness.Hold(nil, http.StatusOK))
		window := func(span time.Duration, until time.Time) *harness.Response {
			return k.Post(replays, object{"endpoint_id": e.id, "created_after": until.Add(-span), "created_before": until})
		}

		window(limit.span+time.Second, between).Refused(http.StatusUnprocessableEntity, "validation_failed")
		tooMany := window(time.Hour, h.Now(t)).RequireStatus(http.StatusUnprocessableEntity)
		require.Contains(t, tooMany.String("error.message"), strconv.Itoa(limit.events+1))
		require.Empty(t, k.Get(deliveries).OK().List("data"))

		started := time.Now()
		accepted := window(limit.span, between).RequireStatus(http.StatusAccepted)
		t.Logf("a replay of %d events was accepted in %v", limit.events, time.Since(started))
		require.Equal(t, limit.events, accepted.Int("data.count"))
		require.Len(t, accepted.List("data.delivery_ids"), limit.events)
	}
}

func TestAWindowThatIsTooLargeToCountIsRefusedWhole(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	k := newTeam(t, h, "123", "chab-pro").key()
	e := k.endpoint(object{"enabled": false})
	window := object{"endpoint_id": e.id, "created_after": h.Now(t).Add(-time.Hour)}
	k.emit("operation.failed")
	// Before it come more of another key's operations than one call looks at.
	_, err := h.DB.Exec(t.Context(), `
		INSERT INTO hookwharf.events (id, team_id, seq, registry_version, created_at, expires_at, purge_at, size, type, payload)
		SELECT hookwharf.event_id_floor(moment), team_id, -n, registry_version, moment, expires_at, purge_at, 2, $1, '{}'
		FROM hookwharf.events, generate_series(1, 250000) n, LATERAL (SELECT created_at - interval '30 min' + n * interval '1 ms' AS moment) m`,
		succeeded)
	require.NoError(t, err)
	k.Patch(e.path, object{"enabled": true}).OK()

	refusal := k.Post(replays, window)
	requireInvalid(t, refusal, "created_after")
	require.Contains(t, refusal.String("error.message"), "too large to count")
	narrowed := k.Post(replays, merged(window, object{"event_types": []string{"operation.failed", "credit.low"}})).OK()
	require.Equal(t, []any{1, false}, []any{narrowed.Int("data.count"), narrowed.Bool("data.has_more")})
}

func TestAReplayOfATestEventSaysThatItIsOne(t *testing.T) {
	t.Parallel()
	k := newTeam(t, harness.Start(t), "123", "chab-pro").key()
	e := k.endpoint()
	first := k.Post(e.path+"/test", object{"type": succeeded}).OK().String("data.delivery.id")
	require.False(t, open(t, e.Wait(1)[0]).Meta.Replay)
	k.Post(deliveries+"/"+first+"/replay", nil).OK()
	require.True(t, open(t, e.Wait(2)[1]).Meta.Replay)
}

func TestAnExpiredEventIsNotReplayableBeforeCleanUp(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	tm := newTeam(t, h, "123", "chab-pro")
	k := tm.key()
	e := k.endpoint()
	window := object{"endpoint_id": e.id, "created_after": h.Now(t), "created_before": h.Now(t).Add(time.Hour)}
	event := k.emit(succeeded)
	replay := deliveries + "/" + tm.Attempt(event, "delivered").String("id") + "/replay"
	// An upgrade does not lengthen an event's retention, and clean-up is put off.
	tm.Put(tm.path, object{"plan": "chab-scale"}).OK()
	_, err := h.DB.Exec(t.Context(), "UPDATE hookwharf.events SET purge_at = purge_at + interval '1 year'")
	require.NoError(t, err)

	h.MoveTime(30*day - time.Hour)
	require.Equal(t, 1, k.Post(replays, merged(window, object{"dry_run": true})).OK().Int("data.count"))
	h.MoveTime(2 * time.Hour)
	k.Post(replay, nil).Refused(http.StatusConflict, "event_expired")
	require.Zero(t, k.Post(replays, window).OK().Int("data.count"))
	require.Equal(t, 1, h.Count(t, "events WHERE team_id > 2"))
	require.Zero(t, h.Count(t, "queue"))
	require.Len(t, e.Requests(), 1)
}

func TestReplay_RefusesKeyWithoutAuthority(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	for _, r := range removals {
		if r.code == "token_access_removed" {
			continue // such a key cannot authenticate
		}
		k := newTeam(t, h, r.name, "chab-pro").connectedKey()
		e := k.endpoint()
		event := k.emit(succeeded, connected)
		path := deliveries + "/" + k.team.Attempt(event, "delivered").String("id") + "/replay"
		r.remove(k)
		k.Post(path, nil).Refused(http.StatusForbidden, r.code)
		require.Len(t, k.team.All(deliveries+"?event_id="+event), 1, r.name)
		restore(k)
		k.Post(path, nil).RequireStatus(http.StatusAccepted)
		e.Wait(2)
	}
}
