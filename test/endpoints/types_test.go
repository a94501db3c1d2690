package endpoints_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

func TestEventTypes_HoldSlashesAndColons(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	tm := newTeam(t, h, "open")
	for eventType, pattern := range map[string]string{
		"orders/create": "orders/*", "jira:issue_updated": "jira:*", "Billing::Paid": "Billing::*", "shop.cart/item:added": "shop.cart/item:*",
	} {
		escapedPath := "/admin/event-types/" + url.PathEscape(eventType)
		require.Equal(t, eventType, tm.admin.Put(escapedPath, object{"example": object{"n": 1}}).OK().String("data.name"))
		require.Equal(t, eventType, tm.admin.Get(escapedPath).OK().String("data.name"))

		endpointID, _ := tm.create(object{"event_types": []string{pattern}})
		eventID := tm.emit(eventType, "1")
		delivered := tm.await(1, "status=delivered&event_type="+eventType)[0]
		require.Equal(t, endpointID, delivered.String("endpoint_id"))
		require.Equal(t, []string{eventID}, all(tm.Client, "/v1/events?type="+eventType))
		replayed := tm.Post(replays, object{
			"endpoint_id": endpointID, "event_types": []string{pattern}, "created_after": "2020-01-01T00:00:00Z", "only": "all", "dry_run": true,
		})
		require.Equal(t, 1, replayed.Int("data.count"))
		tm.Post(endpoints+"/"+endpointID+"/test", object{"type": eventType}).RequireStatus(http.StatusAccepted)
		tm.admin.Delete(escapedPath).OK()
	}
	unmatchedID := tm.settled(tm.emit("orders.create", "1"))
	require.Equal(t, "unmatched", tm.Get("/v1/events/"+unmatchedID).String("data.event.status"))
}

func TestEmit_AcceptsIntegerIDs(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	h.Admin.Put("/admin/teams/123", object{"team_id": 123}).OK()
	h.Admin.Put("/admin/teams/123/connections/12", object{}).OK()
	key := h.Admin.Post("/admin/teams/123/keys", object{
		"scopes": []string{"api:webhooks:read"}, "connections": []object{{"id": 12, "capabilities": []string{"read"}}},
	}).OK()
	require.Equal(t, "12", key.String("data.connections.0.id"))

	body := object{"team_id": 123, "connection_id": 12, "type": "a", "data": 1, "idempotency_key": "same"}
	eventID := h.Admin.Post("/v1/events", body).OK().String("data.event.id")
	body["team_id"], body["connection_id"] = "123", "12"
	require.Equal(t, eventID, h.Admin.Post("/v1/events", body).OK().String("data.event.id"))
	body["connection_id"] = 1.5
	invalid(t, h.Admin.Post("/v1/events", body), "connection_id", "string or an integer")
}
