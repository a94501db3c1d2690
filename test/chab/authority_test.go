package chab_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

// removal is one way of taking authority from a connectedKey.
type removal struct {
	name, code string
	remove     func(k *key)
	final      bool // nothing restores it
}

func patchKey(fields object) func(*key) { return func(k *key) { k.team.Patch(k.path, fields).OK() } }

func withoutScope(scope string) func(*key) {
	return patchKey(object{"scopes": slices.DeleteFunc(slices.Clone(allScopes), func(s string) bool { return s == scope })})
}

func restore(k *key) {
	k.team.Put(k.team.path+"/connections/shop", object{"state": "active"}).OK()
	patchKey(fullGrant)(k)
}

// removals block callbacks and endpoints alike.
var removals = []removal{
	{name: "revoked", code: "token_access_removed", final: true, remove: func(k *key) { k.team.Delete(k.path).OK() }},
	{name: "expired", code: "token_access_removed", remove: func(k *key) {
		patchKey(object{"expires_at": k.team.h.Now(k.team.t).Add(5 * time.Second)})(k)
	}},
	{name: "operations-scope", code: "scope_access_removed", remove: withoutScope(operations)},
	{name: "project", code: "project_access_removed", remove: patchKey(object{"projects": []int{8}})},
	{name: "grant", code: "connection_access_removed", remove: patchKey(object{"connections": []object{}})},
	{name: "capability", code: "connection_access_removed", remove: patchKey(object{
		"connections": []object{{"id": "shop", "capabilities": []string{"orders", "orders.read.all"}}},
	})},
	{name: "connection-disabled", code: "connection_access_removed", remove: func(k *key) {
		k.team.Put(k.team.path+"/connections/shop", object{"state": "disabled"}).OK()
	}},
	{name: "connection-deleted", code: "connection_access_removed", remove: func(k *key) {
		k.team.Delete(k.team.path + "/connections/shop").OK()
	}},
}

// failOnce closes the connection too, so that another attempt would have to resolve the name again.
var failOnce = harness.Status(http.StatusInternalServerError, "Connection", "close")

func TestAuthorityRemovedBetweenAttemptsBlocksTheNext(t *testing.T) {
	t.Parallel()
	dns := newResolver(t)
	h := harness.Start(t, dns.option)
	setUser := func(k *key, role string) {
		k.team.Put(k.team.path+"/users/owner", object{"email": "owner@example.com", "role": role}).OK()
	}
	type scenario struct {
		removal
		key       *key
		receiver  *harness.Receiver
		event     string
		questions int
	}
	var scenarios []*scenario
	for _, r := range append(slices.Clone(removals),
		removal{name: "webhooks-scope", code: "scope_access_removed", remove: withoutScope(read)},
		removal{name: "credits-scope", code: "scope_access_removed", remove: withoutScope(credits)},
		removal{name: "user-demoted", code: "user_access_removed", remove: func(k *key) { setUser(k, "member") }},
		removal{name: "user-replaced", code: "user_access_removed", final: true, remove: func(k *key) {
			k.team.Delete(k.team.path + "/users/owner").OK()
			setUser(k, "admin")
		}},
		removal{name: "nothing", remove: func(*key) {}},
	) {
		s := &scenario{removal: r, key: newTeam(t, h, r.name, "chab-pro").connectedKey(), receiver: h.Receiver()}
		e := s.key.endpoint(object{"url": dns.url(r.name, s.receiver)})
		if setUser(s.key, "admin"); r.code == "user_access_removed" {
			s.key.team.Patch(e.path, bindTo("user", "owner")).OK()
		}
		s.receiver.Next(failOnce)
		if r.name == "credits-scope" {
			s.event = s.key.emit("credit.low")
		} else {
			s.event = s.key.emit(succeeded, connected)
		}
		scenarios = append(scenarios, s)
	}
	for _, s := range scenarios {
		s.key.team.Attempt(s.event, "failed")
		s.remove(s.key)
		s.questions = dns.questions(s.name)
	}
	h.MoveTime(35 * time.Second)
	settle(t, h)

	for _, s := range scenarios {
		tm := s.key.team
		if s.name == "nothing" {
			tm.Attempt(s.event, "delivered")
			require.Greater(t, dns.questions(s.name), s.questions, "the resolver does see an attempt that is made")
			continue
		}
		blocked := tm.Attempt(s.event, "blocked")
		require.Equal(t, s.code, blocked.String("error_code"), s.name)
		require.Equal(t, 2, blocked.Int("attempt"), s.name)
		require.Nil(t, blocked.Value("next_attempt_at"), s.name)

		replay := deliveries + "/" + blocked.String("id") + "/replay"
		tm.Post(replay, nil).RequireStatus(http.StatusAccepted)
		require.Equal(t, s.code, tm.Attempts(s.event, "blocked", 2)[0].String("error_code"), s.name)
		require.Len(t, s.receiver.Requests(), 1, s.name)
		require.Equal(t, s.questions, dns.questions(s.name), s.name)
		if !s.final {
			restore(s.key)
			setUser(s.key, "admin")
			tm.Post(replay, nil).RequireStatus(http.StatusAccepted)
		}
	}
	settle(t, h)
	for _, s := range scenarios {
		if !s.final && s.name != "nothing" {
			require.True(t, s.key.team.Attempt(s.event, "delivered").Bool("replay"), s.name)
		}
	}
}

func TestAFirstAttemptIsCheckedToo(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	tm := newTeam(t, h, "123", "chab-pro")
	k := tm.key(object{"scopes": []string{read, write, operations}, "projects": []int{7}})
	e := k.endpoint()
	require.Equal(t, "scope_access_removed", tm.Attempt(k.emit("credit.exhausted"), "blocked").String("error_code"))
	require.Equal(t, "project_access_removed", tm.Attempt(k.emit(succeeded, object{"project_id": 8}), "blocked").String("error_code"))
	require.Empty(t, e.Requests())
}

func TestRebindingNeverSendsAnotherKeysQueuedEvents(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	tm := newTeam(t, h, "123", "chab-pro")
	first, second := tm.key(), tm.key()
	e := first.endpoint()
	e.Next(failOnce)
	queued := first.emit(succeeded)
	failed := tm.Attempt(queued, "failed")

	tm.Patch(e.path, bindTo("token", second.id)).OK()
	h.MoveTime(35 * time.Second)
	require.Equal(t, "operation_owner_mismatch", tm.Attempt(queued, "blocked").String("error_code"))

	second.Get(deliveries + "/" + failed.String("id")).RequireStatus(http.StatusNotFound)
	require.Empty(t, second.Get(deliveries).OK().List("data"))
	replay := deliveries + "/" + failed.String("id") + "/replay"
	first.Post(replay, nil).RequireStatus(http.StatusNotFound)
	second.Post(replay, nil).RequireStatus(http.StatusNotFound)
	tm.Post(replay, nil).RequireStatus(http.StatusAccepted)
	require.Equal(t, "operation_owner_mismatch", tm.Attempts(queued, "blocked", 2)[0].String("error_code"))
	require.Zero(t, second.Post(replays, object{"endpoint_id": e.id, "created_after": h.Now(t).Add(-time.Hour)}).OK().Int("data.count"))
	own := second.emit(succeeded)
	settle(t, h)
	require.Equal(t, []string{queued, own}, received(e.Receiver))
}
