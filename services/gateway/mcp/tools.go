package mcp

import (
	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
)

// trait says how a tool behaves.
type trait uint8

const (
	// readOnly tools change nothing.
	readOnly trait = 1 << iota
	// destructive tools replace or end something.
	destructive
	// forTeam tools take `team` and, unless read-only, an optional `idempotency_key`: REST's two headers.
	forTeam
	// diagnostic tools have their results checked against the allowlist.
	diagnostic
)

// tool offers one call of the API. Its description and schemas come from the call.
type tool struct {
	name, method string
	traits       trait
	required     []string
}

func (t tool) is(wanted trait) bool { return t.traits&wanted != 0 }

var (
	byID  = []string{"id"}
	tools = []tool{
		{"chorus_webhook_create", hookwharfv1.ChorusService_CreateWebhook_FullMethodName, 0, []string{"url", "idempotency_key"}},
		{"chorus_webhook_update", hookwharfv1.ChorusService_UpdateWebhook_FullMethodName, destructive, byID},
		{"chorus_webhook_outbox", hookwharfv1.ChorusService_ListWebhookOutbox_FullMethodName, readOnly | diagnostic, nil},
		{"chorus_webhook_deliveries", hookwharfv1.ChorusService_ListWebhookDeliveries_FullMethodName, readOnly | diagnostic, byID},
		{"chorus_webhook_delivery_attempts", hookwharfv1.ChorusService_ListWebhookDeliveryAttempts_FullMethodName, readOnly | diagnostic, byID},
		{"chorus_webhook_replay", hookwharfv1.ChorusService_ReplayWebhookDelivery_FullMethodName, diagnostic, byID},
		{"chorus_webhook_rotate_secret", hookwharfv1.ChorusService_RotateWebhookSecret_FullMethodName, destructive, []string{"id", "idempotency_key"}},
		{"chorus_webhook_list", hookwharfv1.ChorusService_ListWebhooks_FullMethodName, readOnly, nil},

		{"endpoint_create", hookwharfv1.EndpointService_CreateEndpoint_FullMethodName, forTeam, []string{"url"}},
		{"endpoint_list", hookwharfv1.EndpointService_ListEndpoints_FullMethodName, forTeam | readOnly, nil},
		{"endpoint_get", hookwharfv1.EndpointService_GetEndpoint_FullMethodName, forTeam | readOnly, byID},
		{"endpoint_update", hookwharfv1.EndpointService_UpdateEndpoint_FullMethodName, forTeam | destructive, byID},
		{"endpoint_delete", hookwharfv1.EndpointService_DeleteEndpoint_FullMethodName, forTeam | destructive, byID},
		{"endpoint_rotate_secret", hookwharfv1.EndpointService_RotateEndpointSecret_FullMethodName, forTeam | destructive, byID},
		{"endpoint_test", hookwharfv1.EndpointService_TestEndpoint_FullMethodName, forTeam | diagnostic, []string{"id", "type"}},

		{"delivery_list", hookwharfv1.DeliveryService_ListDeliveries_FullMethodName, forTeam | readOnly | diagnostic, nil},
		{"delivery_get", hookwharfv1.DeliveryService_GetDelivery_FullMethodName, forTeam | readOnly | diagnostic, byID},
		{"delivery_request", hookwharfv1.DeliveryService_GetSentRequest_FullMethodName, forTeam | readOnly, byID},
		{"delivery_replay", hookwharfv1.ReplayService_ReplayDelivery_FullMethodName, forTeam | diagnostic, byID},
		{"delivery_replay_window", hookwharfv1.ReplayService_ReplayWindow_FullMethodName, forTeam, []string{"endpoint_id"}},

		{"event_list", hookwharfv1.EventService_ListEvents_FullMethodName, forTeam | readOnly, nil},
		{"event_explain", hookwharfv1.EventService_ExplainEvent_FullMethodName, forTeam | readOnly, byID},
	}
)
