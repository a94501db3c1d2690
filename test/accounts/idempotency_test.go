package accounts_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

func TestIdempotencyKey_CoversAdminMutations(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	keyed := h.Admin.With("Idempotency-Key", "the-same-key")
	h.Team("acme", "open")
	_, keyID := h.Key("host")
	eventID := h.Admin.Emit("acme", "a", "1")
	hourAgo := time.Now().Add(-time.Hour)
	sendTwice := func(method, path string, body any) *harness.Response {
		first := keyed.Do(method, path, body).OK()
		auditCount := h.Count(t, "audit")
		require.Equal(t, first.Raw("data"), keyed.Do(method, path, body).OK().Raw("data"), path)
		require.Equal(t, auditCount, h.Count(t, "audit"), path)
		h.Admin.With("Idempotency-Key", "short").Do(method, path, body).RequireStatus(http.StatusBadRequest)
		return first
	}
	webhookPath := "/admin/webhooks/" + sendTwice("POST", "/admin/webhooks", object{"url": h.Receiver().URL}).String("data.id")
	for _, call := range []struct {
		method, path    string
		body, otherBody any
	}{
		{"POST", "/admin/cancellations", object{"created_after": hourAgo}, object{"created_after": hourAgo.Add(time.Second)}},
		{"PATCH", "/admin/installation", object{"paused": true}, object{"paused": false}},
		{"PATCH", webhookPath, object{"active": false}, object{"active": true}},
		{"PUT", "/admin/plans/small", object{"max_endpoints": 1}, object{"max_endpoints": 2}},
		{"PUT", "/admin/teams/acme", object{"name": "A"}, object{"name": "B"}},
		{
			"PUT", "/admin/teams/acme/users/ann", object{"email": "a@example.com", "password": "first password"},
			object{"email": "a@example.com", "password": "second password"},
		},
		{"DELETE", "/v1/events/" + eventID + "/payload", nil, nil},
		{"DELETE", webhookPath, nil, nil},
		{"DELETE", "/admin/keys/" + keyID, nil, nil},
		{"DELETE", "/admin/plans/small", nil, nil},
		{"DELETE", "/admin/teams/acme/users/ann", nil, nil},
		{"DELETE", "/admin/teams/acme", nil, nil},
	} {
		sendTwice(call.method, call.path, call.body)
		if call.otherBody != nil {
			keyed.Do(call.method, call.path, call.otherBody).Refused(http.StatusConflict, "IDEMPOTENCY_KEY_CONFLICT")
		}
	}
	require.Len(t, h.Admin.Get("/admin/cancellations").List("data"), 1)
	require.Zero(t, h.Count(t, "receipts WHERE command LIKE '%PutUser%' AND fingerprint <> ''"), "no digest of a password in the clear")

	// A late retry leaves a team that was created again under the same id.
	h.Team("acme", "open")
	keyed.Delete("/admin/teams/acme").OK()
	h.Admin.Get("/admin/teams/acme").OK()

	for _, key := range []string{strings.Repeat("k", 256), "clé-de-test"} {
		h.Admin.With("Idempotency-Key", key).Post("/v1/events", object{}).Refused(http.StatusBadRequest, "idempotency_key_invalid")
	}
}

func TestCreateKey_RefusesPastExpiry(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	h.Team("acme", "open")
	keyCount, minuteAgo := h.Count(t, "keys"), time.Now().Add(-time.Minute)
	for path, body := range map[string]object{
		"/admin/keys": {"role": "host", "expires_at": minuteAgo}, "/admin/teams/acme/keys": {"expires_at": minuteAgo},
	} {
		refusal := h.Admin.Post(path, body).Refused(http.StatusBadRequest, "VALIDATION_FAILED")
		require.Contains(t, refusal.String("error.details.expires_at.0"), "must be in the future")
	}
	require.Equal(t, keyCount, h.Count(t, "keys"))
}
