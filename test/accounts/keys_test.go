package accounts_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

type object = map[string]any

func keyWithRole(h *harness.Harness, role string) *harness.Client {
	client, _ := h.Key(role)
	return client
}

// awaitRefusal waits out the second for which a key's last state may be trusted.
func awaitRefusal(t *testing.T, client *harness.Client, path string, status int, code string) {
	t.Helper()
	harness.WaitUntil(t, func() bool { return client.Get(path).Status == status }, "%s answers %d", path, status)
	client.Get(path).Refused(status, code)
}

func TestEachRoleReachesOnlyItsOwnCalls(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	h.Team("acme", "open")
	callers := map[string]*harness.Client{
		"host": keyWithRole(h, "host"), "emitter": keyWithRole(h, "emitter"), "member": keyWithRole(h, "member"),
		"team": h.As(h.Admin.Post("/admin/teams/acme/keys", object{"scopes": []string{"api:webhooks:read"}}).OK().String("data.token")),
	}
	for _, call := range []struct {
		method, path, body string
		host               bool
	}{
		{"POST", "/admin/keys", `{"role":"admin"}`, false},
		{"GET", "/admin/keys", "", false},
		{"PUT", "/admin/plans/p", `{}`, false},
		{"GET", "/admin/plans", "", false},
		{"PUT", "/admin/event-types/a.b", `{}`, false},
		{"GET", "/admin/event-types", "", false},
		{"GET", "/admin/audit", "", false},
		{"POST", "/admin/portal-links", `{}`, false},
		{"PUT", "/admin/teams/other", `{}`, true},
		{"GET", "/admin/teams", "", true},
		{"GET", "/admin/teams/acme", "", true},
		{"POST", "/admin/teams/acme/keys", `{}`, true},
		{"GET", "/admin/teams/acme/keys", "", true},
		{"PUT", "/admin/teams/acme/users/u", `{"email":"u@example.com"}`, true},
		{"GET", "/admin/teams/acme/users", "", true},
		{"PUT", "/admin/teams/acme/connections/c", `{}`, true},
		{"GET", "/admin/teams/acme/connections", "", true},
		{"POST", "/admin/teams/acme/portal-links", `{"actor":"a"}`, true},
	} {
		h.As("").Do(call.method, call.path, call.body).Refused(401, "API_TOKEN_MISSING")
		h.As("hwk_wrong").Do(call.method, call.path, call.body).Refused(401, "INVALID_API_TOKEN")
		h.Admin.Do(call.method, call.path, call.body).OK()
		for role, caller := range callers {
			if answer := caller.Do(call.method, call.path, call.body); role == "host" && call.host {
				answer.OK()
			} else {
				answer.Refused(403, "API_SCOPE_MISSING")
			}
		}
	}
}

func TestAKeyIsShownOnceAndCanBeRevoked(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	first := h.Admin.Get("/admin/keys").OK().String("data.0.id")
	made := h.Admin.Post("/admin/keys", object{"role": "admin", "name": "second"}).OK()
	token, path := made.String("data.token"), "/admin/keys/"+made.String("data.id")
	assert.Regexp(t, `^hwk_\w{26}$`, token)
	assert.Equal(t, first, made.String("data.created_by"))
	assert.Nil(t, made.Value("data.last_used_at"))

	second := h.As(token)
	harness.WaitUntil(t, func() bool { return second.Get(path).OK().Value("data.last_used_at") != nil })
	assert.NotContains(t, string(second.Get("/admin/keys").Body)+string(second.Get(path).Body)+h.Logs(), token)
	var stored string
	require.NoError(t, h.DB.QueryRow(t.Context(), `SELECT string_agg(k::text || encode(token_hash, 'escape'), '') FROM hookwharf.keys k`).Scan(&stored))
	assert.NotContains(t, stored, token)

	revokedAt := second.Delete("/admin/keys/" + first).OK().String("data.revoked_at")
	assert.Equal(t, revokedAt, second.Delete("/admin/keys/"+first).OK().String("data.revoked_at"))
	awaitRefusal(t, h.Admin, "/v1/event-types", 401, "api_token_revoked")

	brief := h.As(second.Post("/admin/keys", object{"role": "host", "expires_at": time.Now().Add(time.Hour)}).OK().String("data.token"))
	brief.Get("/v1/event-types").OK()
	h.MoveTime(2 * time.Hour)
	awaitRefusal(t, brief, "/v1/event-types", 401, "api_token_expired")
}

func TestACallThatMakesACredentialRefusesAnIdempotencyKey(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	h.Team("acme", "open")
	before := h.Count(t, "keys")
	for path, body := range map[string]string{
		"/admin/keys": `{"role":"host"}`, "/admin/teams/acme/keys": `{}`,
		"/admin/portal-links": `{}`, "/admin/teams/acme/portal-links": `{"actor":"a"}`,
	} {
		refusal := h.Admin.With("Idempotency-Key", "make-it-once").Post(path, body).Refused(400, "VALIDATION_FAILED")
		assert.True(t, refusal.Has("error.details.Idempotency-Key"), path)
	}
	assert.Equal(t, before, h.Count(t, "keys")+h.Count(t, "sessions"))
}

func TestPatchingATeamKeyKeepsClearsAndReplaces(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	h.Team("acme", "open")
	h.Team("other", "open")
	made := h.Admin.Post("/admin/teams/acme/keys", `{"scopes":["api:webhooks:read"], "projects":[9007199254740993],
		"connections":[{"id":"crm","capabilities":["read"]}], "expires_at":"2999-01-01T00:00:00Z"}`).OK()
	id, key := made.String("data.id"), h.As(made.String("data.token"))
	path := "/admin/teams/acme/keys/" + id
	key.Get("/v1/event-types").OK()
	key.With("Hookwharf-Team", "other").Get("/v1/event-types").Refused(404, "not_found")
	h.Admin.Get("/admin/teams/other/keys/"+id).Refused(404, "NOT_FOUND")
	h.Admin.Delete("/admin/keys/"+id).Refused(404, "NOT_FOUND")

	patched := h.Admin.Patch(path, `{"scopes":["api:webhooks:write"], "expires_at":null}`).OK()
	assert.JSONEq(t, `["api:webhooks:write"]`, patched.Raw("data.scopes"))
	assert.Equal(t, `[9007199254740993]`, patched.Raw("data.projects"))
	assert.JSONEq(t, `[{"id":"crm","capabilities":["read"]}]`, patched.Raw("data.connections"))
	assert.Nil(t, patched.Value("data.expires_at"))
	awaitRefusal(t, key, "/v1/event-types", 403, "api_scope_missing")

	assert.Equal(t, `[]`, h.Admin.Patch(path, `{"projects":[]}`).OK().Raw("data.projects"))
	assert.Equal(t, `null`, h.Admin.Patch(path, `{"projects":null}`).OK().Raw("data.projects"))

	h.Admin.Delete(path).OK()
	h.Admin.Patch(path, `{"scopes":[]}`).Refused(409, "KEY_REVOKED")
	awaitRefusal(t, key, "/v1/event-types", 401, "api_token_revoked")
}

func TestATeamKeyPastItsRateIsToldWhenToReturn(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.Env("HOOKWHARF_TEAM_KEY_RATE=1"))
	h.Team("acme", "open")
	key := h.As(h.Admin.Post("/admin/teams/acme/keys", object{"scopes": []string{"api:webhooks:read"}}).OK().String("data.token"))
	var answer *harness.Response
	harness.WaitUntil(t, func() bool {
		answer = key.Get("/v1/event-types")
		return answer.Status != http.StatusOK
	})
	assert.True(t, answer.Refused(429, "rate_limited").Bool("error.retryable"))
	assert.Equal(t, "1", answer.Header.Get("Retry-After"))
}
