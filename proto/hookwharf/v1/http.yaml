# The REST routes of the gRPC API.
type: google.api.Service
config_version: 3
http:
  rules:
    # Emitting
    - selector: hookwharf.v1.EmitService.Emit
      post: /v1/events
      body: "*"
    - selector: hookwharf.v1.EmitService.EmitBatch
      post: /v1/events/batch
      body: "*"

    # Event search
    - selector: hookwharf.v1.EventService.ListEvents
      get: /v1/events
    - selector: hookwharf.v1.EventService.GetEvent
      get: /v1/events/{id}
    - selector: hookwharf.v1.EventService.ExplainEvent
      get: /v1/events/{id}/explain

    # Team endpoints
    - selector: hookwharf.v1.EndpointService.CreateEndpoint
      post: /v1/webhooks/endpoints
      body: "*"
    - selector: hookwharf.v1.EndpointService.ListEndpoints
      get: /v1/webhooks/endpoints
    - selector: hookwharf.v1.EndpointService.GetEndpoint
      get: /v1/webhooks/endpoints/{id}
    - selector: hookwharf.v1.EndpointService.UpdateEndpoint
      patch: /v1/webhooks/endpoints/{id}
      body: "*"
    - selector: hookwharf.v1.EndpointService.DeleteEndpoint
      delete: /v1/webhooks/endpoints/{id}
    - selector: hookwharf.v1.EndpointService.RotateEndpointSecret
      post: /v1/webhooks/endpoints/{id}/rotate-secret
      body: "*"
    - selector: hookwharf.v1.EndpointService.TestEndpoint
      post: /v1/webhooks/endpoints/{id}/test
      body: "*"
    - selector: hookwharf.v1.EndpointService.ListAllEndpoints
      get: /admin/endpoints

    # Deliveries and replays
    - selector: hookwharf.v1.DeliveryService.ListDeliveries
      get: /v1/webhooks/deliveries
    - selector: hookwharf.v1.DeliveryService.GetDelivery
      get: /v1/webhooks/deliveries/{id}
    - selector: hookwharf.v1.DeliveryService.GetSentRequest
      get: /v1/webhooks/deliveries/{id}/request
    - selector: hookwharf.v1.ReplayService.ReplayDelivery
      post: /v1/webhooks/deliveries/{id}/replay
      body: "*"
    - selector: hookwharf.v1.ReplayService.ReplayWindow
      post: /v1/webhooks/replays
      body: "*"
    - selector: hookwharf.v1.ReplayService.GetReplay
      get: /v1/webhooks/replays/{id}

    # Callbacks
    - selector: hookwharf.v1.CallbackService.CreateCallback
      post: /v1/callbacks
      body: "*"
    - selector: hookwharf.v1.CallbackService.GetCallback
      get: /v1/callbacks/{operation_id}
    - selector: hookwharf.v1.CallbackService.ReplayCallback
      post: /v1/callbacks/{operation_id}/replay
      body: "*"

    # Accounts
    - selector: hookwharf.v1.AccountService.CreateKey
      post: /admin/keys
      body: "*"
    - selector: hookwharf.v1.AccountService.GetKey
      get: /admin/keys/{id}
    - selector: hookwharf.v1.AccountService.ListKeys
      get: /admin/keys
    - selector: hookwharf.v1.AccountService.RevokeKey
      delete: /admin/keys/{id}
    - selector: hookwharf.v1.AccountService.PutPlan
      put: /admin/plans/{id}
      body: "*"
    - selector: hookwharf.v1.AccountService.GetPlan
      get: /admin/plans/{id}
    - selector: hookwharf.v1.AccountService.ListPlans
      get: /admin/plans
    - selector: hookwharf.v1.AccountService.DeletePlan
      delete: /admin/plans/{id}
    - selector: hookwharf.v1.AccountService.PutEventType
      put: /admin/event-types/{name}
      body: "*"
    - selector: hookwharf.v1.AccountService.GetEventType
      get: /admin/event-types/{name}
    - selector: hookwharf.v1.AccountService.ListEventTypes
      get: /admin/event-types
    - selector: hookwharf.v1.AccountService.DeleteEventType
      delete: /admin/event-types/{name}
    - selector: hookwharf.v1.AccountService.ListOfferedEventTypes
      get: /v1/event-types
    - selector: hookwharf.v1.AccountService.PutTeam
      put: /admin/teams/{team_id}
      body: "*"
    - selector: hookwharf.v1.AccountService.GetTeam
      get: /admin/teams/{team_id}
    - selector: hookwharf.v1.AccountService.ListTeams
      get: /admin/teams
    - selector: hookwharf.v1.AccountService.DeleteTeam
      delete: /admin/teams/{team_id}
    - selector: hookwharf.v1.AccountService.UpdateTeam
      patch: /admin/teams/{team_id}
      body: "*"
    - selector: hookwharf.v1.AccountService.CreateTeamKey
      post: /admin/teams/{team_id}/keys
      body: "*"
    - selector: hookwharf.v1.AccountService.UpdateTeamKey
      patch: /admin/teams/{team_id}/keys/{id}
      body: "*"
    - selector: hookwharf.v1.AccountService.GetTeamKey
      get: /admin/teams/{team_id}/keys/{id}
    - selector: hookwharf.v1.AccountService.ListTeamKeys
      get: /admin/teams/{team_id}/keys
    - selector: hookwharf.v1.AccountService.RevokeTeamKey
      delete: /admin/teams/{team_id}/keys/{id}
    - selector: hookwharf.v1.AccountService.PutUser
      put: /admin/teams/{team_id}/users/{user_id}
      body: "*"
    - selector: hookwharf.v1.AccountService.GetUser
      get: /admin/teams/{team_id}/users/{user_id}
    - selector: hookwharf.v1.AccountService.ListUsers
      get: /admin/teams/{team_id}/users
    - selector: hookwharf.v1.AccountService.DeleteUser
      delete: /admin/teams/{team_id}/users/{user_id}
    - selector: hookwharf.v1.AccountService.PutConnection
      put: /admin/teams/{team_id}/connections/{id}
      body: "*"
    - selector: hookwharf.v1.AccountService.GetConnection
      get: /admin/teams/{team_id}/connections/{id}
    - selector: hookwharf.v1.AccountService.ListConnections
      get: /admin/teams/{team_id}/connections
    - selector: hookwharf.v1.AccountService.DeleteConnection
      delete: /admin/teams/{team_id}/connections/{id}
    - selector: hookwharf.v1.AccountService.ListAudit
      get: /admin/audit
    - selector: hookwharf.v1.SessionService.CreatePortalLink
      post: /admin/teams/{team_id}/portal-links
      body: "*"
    - selector: hookwharf.v1.SessionService.CreateOperatorLink
      post: /admin/portal-links
      body: "*"

    # Controls
    - selector: hookwharf.v1.ControlService.CreateCancellation
      post: /admin/cancellations
      body: "*"
    - selector: hookwharf.v1.ControlService.ListCancellations
      get: /admin/cancellations
    - selector: hookwharf.v1.ControlService.EraseEventPayload
      delete: /v1/events/{id}/payload
    - selector: hookwharf.v1.ControlService.GetInstallation
      get: /admin/installation
    - selector: hookwharf.v1.ControlService.UpdateInstallation
      patch: /admin/installation
      body: "*"

    # Chorus
    - selector: hookwharf.v1.ChorusService.CreateWebhook
      post: /admin/webhooks
      body: "*"
    - selector: hookwharf.v1.ChorusService.ListWebhooks
      get: /admin/webhooks
    - selector: hookwharf.v1.ChorusService.GetWebhook
      get: /admin/webhooks/{id}
    - selector: hookwharf.v1.ChorusService.UpdateWebhook
      patch: /admin/webhooks/{id}
      body: "*"
    - selector: hookwharf.v1.ChorusService.DeleteWebhook
      delete: /admin/webhooks/{id}
    - selector: hookwharf.v1.ChorusService.RotateWebhookSecret
      post: /admin/webhooks/{id}/rotate-secret
      body: "*"
    - selector: hookwharf.v1.ChorusService.ListWebhookOutbox
      get: /admin/webhooks/outbox
    - selector: hookwharf.v1.ChorusService.ListWebhookDeliveries
      get: /admin/webhooks/{id}/deliveries
    - selector: hookwharf.v1.ChorusService.ListWebhookDeadLetters
      get: /admin/webhooks/dead-letters
    - selector: hookwharf.v1.ChorusService.GetWebhookDelivery
      get: /admin/webhooks/deliveries/{id}
    - selector: hookwharf.v1.ChorusService.ListWebhookDeliveryAttempts
      get: /admin/webhooks/deliveries/{id}/attempts
    - selector: hookwharf.v1.ChorusService.ReplayWebhookDelivery
      post: /admin/webhooks/deliveries/{id}/replay
      body: "*"
    - selector: hookwharf.v1.ChorusService.GetBriefing
      get: /briefing
    - selector: hookwharf.v1.ChorusService.GetHealthMetrics
      get: /admin/health-metrics
