// Package remote holds the commands that talk to a running service. Most are one call of the API, declared here; their
// flags and help come from the call's request.
package remote

import (
	"github.com/spf13/cobra"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
)

// Commands returns the top-level client commands.
func Commands(version string) []*cobra.Command {
	s := &session{}
	commands := []*cobra.Command{
		s.emitCommand(), s.endpointCommands(), s.eventCommands(), s.deliveryCommands(), s.replayCommand(),
		s.pauseCommand("pause", true), s.pauseCommand("resume", false), s.cancellationCommands(), s.callbackCommands(),
		s.teamCommands(), s.keyCommands(), s.adminCommands(), s.importCommands(), s.mcpCommand(version),
	}
	for _, command := range commands {
		s.addFlags(command)
	}
	return commands
}

func (s *session) endpointCommands() *cobra.Command {
	return s.group("endpoints", "Manage a team's endpoints",
		call{
			use: "create", method: hookwharfv1.EndpointService_CreateEndpoint_FullMethodName, short: "Create an endpoint and show its secret",
			required: []string{"url"}, example: "--team acme --url https://acme.example/hooks --event-types 'invoice.*'",
		},
		call{use: "list", method: hookwharfv1.EndpointService_ListEndpoints_FullMethodName, short: "List endpoints", example: "--team acme --health failing"},
		call{use: "get ENDPOINT", method: hookwharfv1.EndpointService_GetEndpoint_FullMethodName, short: "Show an endpoint", example: "whe_… --team acme"},
		call{
			use: "update ENDPOINT", method: hookwharfv1.EndpointService_UpdateEndpoint_FullMethodName, short: "Change an endpoint",
			example: "whe_… --team acme --enabled=false --clear rate-limit",
		},
		call{use: "delete ENDPOINT", method: hookwharfv1.EndpointService_DeleteEndpoint_FullMethodName, short: "Delete an endpoint", example: "whe_… --team acme"},
		call{
			use: "rotate-secret ENDPOINT", method: hookwharfv1.EndpointService_RotateEndpointSecret_FullMethodName, short: "Replace an endpoint's secret",
			example: "whe_… --team acme --overlap-seconds 3600",
		},
		call{
			use: "test ENDPOINT", method: hookwharfv1.EndpointService_TestEndpoint_FullMethodName, short: "Send an example event to one endpoint",
			required: []string{"type"}, example: "whe_… --team acme --type invoice.paid",
		})
}

func (s *session) eventCommands() *cobra.Command {
	return s.group("events", "Find events and see what became of them",
		call{use: "list", method: hookwharfv1.EventService_ListEvents_FullMethodName, short: "Find events", example: "--tag order:17 --created-after 24h"},
		call{use: "get EVENT", method: hookwharfv1.EventService_GetEvent_FullMethodName, short: "Show an event with its data", example: "evt_…"},
		call{use: "explain EVENT", method: hookwharfv1.EventService_ExplainEvent_FullMethodName, short: "Say what became of an event at each endpoint", example: "evt_…"},
		call{use: "erase EVENT", method: hookwharfv1.ControlService_EraseEventPayload_FullMethodName, short: "Erase an event's data and end its deliveries", example: "evt_…"})
}

func (s *session) deliveryCommands() *cobra.Command {
	return s.group("deliveries", "Read a team's delivery attempts",
		call{
			use: "list", method: hookwharfv1.DeliveryService_ListDeliveries_FullMethodName, short: "List attempts, newest first",
			example: "--team acme --status dead_lettered --latest",
		},
		call{use: "get DELIVERY", method: hookwharfv1.DeliveryService_GetDelivery_FullMethodName, short: "Show an attempt", example: "del_… --team acme"},
		call{use: "request DELIVERY", method: hookwharfv1.DeliveryService_GetSentRequest_FullMethodName, short: "Show an attempt's request as it was sent", example: "del_… --team acme"},
		call{use: "replay DELIVERY", method: hookwharfv1.ReplayService_ReplayDelivery_FullMethodName, short: "Send one delivery's event again", example: "del_… --team acme"})
}

func (s *session) cancellationCommands() *cobra.Command {
	return s.group("cancellations", "Stop the events of a bad deploy",
		call{
			use: "create", method: hookwharfv1.ControlService_CreateCancellation_FullMethodName, short: "Cancel the events of a time window, for good",
			required: []string{"created_after"}, example: "--created-after 20m --event-types invoice.paid --dry-run",
		},
		call{use: "list", method: hookwharfv1.ControlService_ListCancellations_FullMethodName, short: "List cancellations"})
}

func (s *session) callbackCommands() *cobra.Command {
	return s.group("callbacks", "Read and replay operations' callbacks",
		call{use: "get OPERATION", method: hookwharfv1.CallbackService_GetCallback_FullMethodName, short: "Show a callback and its attempts", example: "op_17 --team acme"},
		call{use: "replay OPERATION", method: hookwharfv1.CallbackService_ReplayCallback_FullMethodName, short: "Send a callback again", example: "op_17 --team acme"})
}

func (s *session) teamCommands() *cobra.Command {
	teams := s.group("teams", "Manage teams, their keys and their users",
		call{use: "put TEAM", alias: "create", method: hookwharfv1.AccountService_PutTeam_FullMethodName, short: "Make or change a team", example: "acme --name 'Acme Inc.'"},
		call{use: "list", method: hookwharfv1.AccountService_ListTeams_FullMethodName, short: "List teams"},
		call{use: "get TEAM", method: hookwharfv1.AccountService_GetTeam_FullMethodName, short: "Show a team", example: "acme"},
		call{use: "delete TEAM", method: hookwharfv1.AccountService_DeleteTeam_FullMethodName, short: "Delete a team and all that is its own", example: "acme"})
	teams.AddCommand(
		s.group("keys", "Manage a team's API keys",
			call{
				use: "create TEAM", method: hookwharfv1.AccountService_CreateTeamKey_FullMethodName, short: "Make a key and show its token",
				example: "acme --scopes api:webhooks:read,api:webhooks:write --expires-at 720h",
			},
			call{use: "list TEAM", method: hookwharfv1.AccountService_ListTeamKeys_FullMethodName, short: "List a team's keys", example: "acme"},
			call{use: "get TEAM KEY", method: hookwharfv1.AccountService_GetTeamKey_FullMethodName, short: "Show a key", example: "acme key_…"},
			call{use: "update TEAM KEY", method: hookwharfv1.AccountService_UpdateTeamKey_FullMethodName, short: "Change a key", example: "acme key_… --projects 1,2"},
			call{use: "revoke TEAM KEY", method: hookwharfv1.AccountService_RevokeTeamKey_FullMethodName, short: "Revoke a key", example: "acme key_…"}),
		s.group("users", "Manage who signs in to a team's dashboard",
			call{
				use: "put TEAM USER", method: hookwharfv1.AccountService_PutUser_FullMethodName, short: "Make or change a user",
				example: "acme u1 --email ops@acme.example --role admin --password @password.txt",
			},
			call{use: "list TEAM", method: hookwharfv1.AccountService_ListUsers_FullMethodName, short: "List a team's users", example: "acme"},
			call{use: "delete TEAM USER", method: hookwharfv1.AccountService_DeleteUser_FullMethodName, short: "Delete a user", example: "acme u1"}))
	return teams
}

func (s *session) keyCommands() *cobra.Command {
	return s.group("keys", "Manage the keys that have a role (for a team's, see teams keys)",
		call{
			use: "create", method: hookwharfv1.AccountService_CreateKey_FullMethodName, short: "Make a key and show its token",
			required: []string{"role"}, example: "--role emitter --name billing",
		},
		call{use: "list", method: hookwharfv1.AccountService_ListKeys_FullMethodName, short: "List keys"},
		call{use: "get KEY", method: hookwharfv1.AccountService_GetKey_FullMethodName, short: "Show a key", example: "key_…"},
		call{use: "revoke KEY", method: hookwharfv1.AccountService_RevokeKey_FullMethodName, short: "Revoke a key", example: "key_…"})
}

func (s *session) adminCommands() *cobra.Command {
	admin := s.group("admin", "Manage the installation: Chorus webhooks, plans, event types and the audit log",
		call{use: "audit", method: hookwharfv1.AccountService_ListAudit_FullMethodName, short: "List changes, newest first", example: "--team acme --created-after 24h"},
		call{use: "endpoints", method: hookwharfv1.EndpointService_ListAllEndpoints_FullMethodName, short: "List the endpoints of all teams", example: "--health failing"})
	admin.AddCommand(s.webhookCommands(),
		s.group("plans", "Manage plans",
			call{use: "put PLAN", method: hookwharfv1.AccountService_PutPlan_FullMethodName, short: "Make or change a plan", example: "starter --max-endpoints 5"},
			call{use: "list", method: hookwharfv1.AccountService_ListPlans_FullMethodName, short: "List plans"},
			call{use: "get PLAN", method: hookwharfv1.AccountService_GetPlan_FullMethodName, short: "Show a plan", example: "open"},
			call{use: "delete PLAN", method: hookwharfv1.AccountService_DeletePlan_FullMethodName, short: "Delete a plan that no team is on", example: "starter"}),
		s.group("event-types", "Manage the catalogue of event types",
			call{
				use: "put NAME", method: hookwharfv1.AccountService_PutEventType_FullMethodName, short: "Add or change a type",
				example: "invoice.paid --description 'An invoice was paid' --example @invoice.json",
			},
			call{use: "list", method: hookwharfv1.AccountService_ListEventTypes_FullMethodName, short: "List the catalogue"},
			call{use: "delete NAME", method: hookwharfv1.AccountService_DeleteEventType_FullMethodName, short: "Remove a type", example: "invoice.paid"}))
	return admin
}

func (s *session) webhookCommands() *cobra.Command {
	return s.group("webhooks", "Manage the installation's Chorus webhooks",
		call{
			use: "create", method: hookwharfv1.ChorusService_CreateWebhook_FullMethodName, short: "Register a webhook and show its secret",
			required: []string{"url", "idempotency_key"},
			example:  "--url https://receiver.example/hook --idempotency-key receiver-v1 --rings ops --min-urgency 0.8",
		},
		call{use: "update WEBHOOK", method: hookwharfv1.ChorusService_UpdateWebhook_FullMethodName, short: "Change a webhook", example: "webhook:… --active=false"},
		call{use: "outbox", method: hookwharfv1.ChorusService_ListWebhookOutbox_FullMethodName, short: "List the committed events", example: "--status pending"},
		call{
			use: "deliveries WEBHOOK", method: hookwharfv1.ChorusService_ListWebhookDeliveries_FullMethodName, short: "List a webhook's deliveries",
			example: "webhook:… --status dead_letter",
		},
		call{
			use: "attempts DELIVERY", method: hookwharfv1.ChorusService_ListWebhookDeliveryAttempts_FullMethodName, short: "List a delivery's changes of state",
			example: "webhook_delivery:…",
		},
		call{
			use: "replay DELIVERY", method: hookwharfv1.ChorusService_ReplayWebhookDelivery_FullMethodName, short: "Send a dead letter again",
			example: "webhook_delivery:…",
		},
		call{
			use: "rotate-secret WEBHOOK", method: hookwharfv1.ChorusService_RotateWebhookSecret_FullMethodName, short: "Replace a webhook's secret",
			required: []string{"idempotency_key"}, example: "webhook:… --idempotency-key receiver-2026-07",
		},
		call{use: "list", method: hookwharfv1.ChorusService_ListWebhooks_FullMethodName, short: "List webhooks"},
		call{use: "get WEBHOOK", method: hookwharfv1.ChorusService_GetWebhook_FullMethodName, short: "Show a webhook", example: "webhook:…"},
		call{use: "delete WEBHOOK", method: hookwharfv1.ChorusService_DeleteWebhook_FullMethodName, short: "Delete a webhook", example: "webhook:…"},
		call{use: "dead-letters", method: hookwharfv1.ChorusService_ListWebhookDeadLetters_FullMethodName, short: "List the dead letters of all webhooks"})
}
