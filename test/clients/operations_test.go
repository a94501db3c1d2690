package clients_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/pkg/client"
	"github.com/hookwharf/hookwharf/pkg/webhook"
	"github.com/hookwharf/hookwharf/test/harness"
)

var (
	create     = operation{"POST /admin/webhooks", "create", "chorus_webhook_create", typed(client.Admin.CreateWebhook)}
	update     = operation{"PATCH /admin/webhooks/{id}", "update", "chorus_webhook_update", typed(client.Admin.UpdateWebhook)}
	outbox     = operation{"GET /admin/webhooks/outbox", "outbox", "chorus_webhook_outbox", typed(client.Admin.ListWebhookOutbox)}
	deliveries = operation{"GET /admin/webhooks/{id}/deliveries", "deliveries", "chorus_webhook_deliveries", typed(client.Admin.ListWebhookDeliveries)}
	attempts   = operation{
		"GET /admin/webhooks/deliveries/{id}/attempts", "attempts", "chorus_webhook_delivery_attempts", typed(client.Admin.ListWebhookDeliveryAttempts),
	}
	replay = operation{"POST /admin/webhooks/deliveries/{id}/replay", "replay", "chorus_webhook_replay", typed(client.Admin.ReplayDelivery)}
	rotate = operation{"POST /admin/webhooks/{id}/rotate-secret", "rotate-secret", "chorus_webhook_rotate_secret", typed(client.Admin.RotateWebhookSecret)}
)

// All that each answer may name.
const (
	webhookFields  = "id url active signals filters transition_filters approval_events revision secret_version created_at updated_at invalid_reason"
	outboxFields   = "id kind aggregate_id status error_code created_at"
	deliveryFields = "id event_id webhook_id status attempts secret_version response_status error_code created_at updated_at " +
		"next_attempt_at delivered_at payload_summary event_id aggregate_id signal_type retryable content_redacted"
	attemptFields = "delivery_id attempt lease_generation from_status to_status replay response_status error_code duration_ms next_attempt_at created_at"
)

// plain requires that a value names only allowed fields, at any depth. It drops nulls and respells times, in which two
// things protobuf's own JSON differs from REST.
func plain(t *testing.T, value any, allowed string) any {
	t.Helper()
	switch value := value.(type) {
	case object:
		kept := object{}
		for name, inner := range value {
			require.Contains(t, strings.Fields(allowed), name)
			if inner != nil {
				kept[name] = plain(t, inner, allowed)
			}
		}
		return kept
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = plain(t, item, allowed)
		}
		return items
	case string:
		if at, err := time.Parse(time.RFC3339Nano, value); err == nil {
			return at.Format(time.RFC3339Nano)
		}
	}
	return value
}

func TestTheSevenOperationsAnswerAlikeOnEverySurface(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	rest := overREST(h)
	surfaces := map[string]surface{
		"rest": rest, "sdk": overSDK(newSDK(t, h, h.AdminKey)), "cli": overCLI(h),
		"mcp-http":  overMCP(connectMCP(t, mcpOverHTTP(h, h.AdminKey))),
		"mcp-stdio": overMCP(connectMCP(t, &mcp.CommandTransport{Command: h.Command("mcp")})),
	}
	// One at a time: the outbox is shared.
	for _, name := range slices.Sorted(maps.Keys(surfaces)) {
		t.Log(name)
		do, receiver := surfaces[name], h.Receiver()
		receiver.Next(harness.Reply(http.StatusBadRequest, "receiver-words"))
		// alike does it on the surface, and then over REST, as a second read or as a retry under the same key.
		alike := func(op operation, arguments object, allowed string) any {
			got := plain(t, do(t, op, arguments), allowed)
			require.Equal(t, plain(t, rest(t, op, arguments), allowed), got, op.tool)
			return got
		}
		current := func(path, allowed string) object {
			return plain(t, h.Admin.Get(path).OK().Value("data"), allowed).(object)
		}

		created := alike(create, object{"url": receiver.URL + "/old", "idempotency_key": "create-" + name}, webhookFields+" secret").(object)
		id := created["id"].(string)
		updated := plain(t, do(t, update, object{"id": id, "url": receiver.URL + "/private-path"}), webhookFields)
		require.Equal(t, current("/admin/webhooks/"+id, webhookFields), updated)
		rotated := alike(rotate, object{"id": id, "idempotency_key": "rotate-" + name}, webhookFields+" secret").(object)
		require.EqualValues(t, 3, rotated["revision"])
		secret := rotated["secret"].(string)

		h.Admin.Post("/v1/events", `{"signal":{"id":"signal:`+name+`","signal_type":"alert","note":"private-content"}}`).OK()
		first := receiver.Wait(1)[0]
		require.Equal(t, "/private-path", first.Path)
		require.Equal(t, webhook.SignChorus(secret, first.Body), first.Header.Get("X-Hub-Signature-256"))
		delivery := first.Header.Get("X-Chorus-Delivery-ID")
		await := func(status string) object {
			harness.WaitUntil(t, func() bool {
				return current("/admin/webhooks/deliveries/"+delivery, deliveryFields)["status"] == status
			})
			return current("/admin/webhooks/deliveries/"+delivery, deliveryFields)
		}
		dead := await("dead_letter")

		events := alike(outbox, object{"status": "materialized", "limit": 1}, outboxFields).([]any)
		require.Equal(t, "signal:"+name, events[0].(object)["aggregate_id"])
		require.Equal(t, []any{dead}, alike(deliveries, object{"id": id}, deliveryFields))
		history := alike(attempts, object{"id": delivery}, attemptFields).([]any)
		require.Equal(t, "dead_letter", history[len(history)-1].(object)["to_status"])
		replayed := plain(t, do(t, replay, object{"id": delivery}), deliveryFields).(object)
		require.Equal(t, delivery, replayed["id"])
		require.Equal(t, dead["payload_summary"], replayed["payload_summary"])
		require.Equal(t, first.Body, receiver.Wait(2)[1].Body)
		await("delivered")

		diagnostics, err := json.Marshal([]any{events, dead, history, replayed})
		require.NoError(t, err)
		for _, private := range []string{"private-", "receiver-words", secret, "sha256="} {
			require.NotContains(t, string(diagnostics), private)
		}
		h.Admin.Delete("/admin/webhooks/" + id).OK()
	}
}

func TestMCPActsWithTheCallersKey(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	h.Team("acme", "open")
	other := h.Team("other", "open").Post("/v1/webhooks/endpoints", object{"url": h.Receiver().URL}).OK().String("data.endpoint.id")
	key := h.Admin.Post("/admin/teams/acme/keys", object{"scopes": []string{"api:webhooks:read", "api:webhooks:write"}}).OK().String("data.token")
	session, receiver := connectMCP(t, mcpOverHTTP(h, key)), h.Receiver()
	call := func(tool string, arguments object) any { return overMCP(session)(t, operation{tool: tool}, arguments) }

	id := call("endpoint_create", object{"url": receiver.URL, "event_types": []any{"invoice.*"}}).(object)["endpoint"].(object)["id"]
	require.Equal(t, "d", call("endpoint_update", object{"id": id, "description": "d"}).(object)["endpoint"].(object)["description"])
	h.Admin.Post("/v1/events", `{"team_id":"acme","type":"invoice.paid","data":1}`).OK()
	harness.WaitUntil(t, func() bool { return len(call("delivery_list", object{"status": "delivered"}).([]any)) == 1 })
	call("delivery_replay", object{"id": call("delivery_list", object{}).([]any)[0].(object)["id"]})
	receiver.Wait(2)

	for tool, arguments := range map[string]object{"chorus_webhook_outbox": {}, "endpoint_get": {"id": other}, "endpoint_list": {"team": "other"}} {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
		require.NoError(t, err)
		require.True(t, result.IsError, tool)
		require.NotContains(t, result.Content[0].(*mcp.TextContent).Text, other)
	}
	h.As("hwk_wrong").Post("/mcp", "{}").Refused(http.StatusUnauthorized, "invalid_api_token")
	h.As("").Post("/mcp", "{}").Refused(http.StatusUnauthorized, "api_token_missing")
}
