package auth

import (
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/api"
)

// The rights that several RPCs share.
var (
	public     = &right{credential: noCredential}
	anySession = &right{credential: sessionOnly, anyCaller: true}

	admin   = &right{roles: []Role{Admin}}
	host    = &right{roles: []Role{Admin, Host}}
	emitter = &right{roles: []Role{Admin, Host, Emitter}}

	issueAsAdmin = &right{credential: issuingKey, roles: admin.roles}
	issueAsHost  = &right{credential: issuingKey, roles: host.roles}

	readTeam  = &right{scope: Read}
	writeTeam = &right{scope: Write}
	// readTeamOrAll also admits an admin or host key that names no team. Its TeamID is then 0.
	readTeamOrAll = &right{roles: host.roles, scope: Read}
)

// rights maps each RPC to the right that it needs. An RPC without an entry is denied.
var rights = map[string]*right{
	hookwharfv1.AccountService_CreateKey_FullMethodName:             issueAsAdmin,
	hookwharfv1.AccountService_GetKey_FullMethodName:                admin,
	hookwharfv1.AccountService_ListKeys_FullMethodName:              admin,
	hookwharfv1.AccountService_RevokeKey_FullMethodName:             admin,
	hookwharfv1.AccountService_PutPlan_FullMethodName:               admin,
	hookwharfv1.AccountService_GetPlan_FullMethodName:               admin,
	hookwharfv1.AccountService_ListPlans_FullMethodName:             admin,
	hookwharfv1.AccountService_DeletePlan_FullMethodName:            admin,
	hookwharfv1.AccountService_PutEventType_FullMethodName:          admin,
	hookwharfv1.AccountService_GetEventType_FullMethodName:          admin,
	hookwharfv1.AccountService_ListEventTypes_FullMethodName:        admin,
	hookwharfv1.AccountService_DeleteEventType_FullMethodName:       admin,
	hookwharfv1.AccountService_ListAudit_FullMethodName:             admin,
	hookwharfv1.AccountService_ListOfferedEventTypes_FullMethodName: readTeamOrAll,

	hookwharfv1.AccountService_CreateTeamKey_FullMethodName:    issueAsHost,
	hookwharfv1.AccountService_PutTeam_FullMethodName:          host,
	hookwharfv1.AccountService_UpdateTeam_FullMethodName:       host,
	hookwharfv1.AccountService_GetTeam_FullMethodName:          host,
	hookwharfv1.AccountService_ListTeams_FullMethodName:        host,
	hookwharfv1.AccountService_DeleteTeam_FullMethodName:       host,
	hookwharfv1.AccountService_UpdateTeamKey_FullMethodName:    host,
	hookwharfv1.AccountService_GetTeamKey_FullMethodName:       host,
	hookwharfv1.AccountService_ListTeamKeys_FullMethodName:     host,
	hookwharfv1.AccountService_RevokeTeamKey_FullMethodName:    host,
	hookwharfv1.AccountService_PutUser_FullMethodName:          host,
	hookwharfv1.AccountService_GetUser_FullMethodName:          host,
	hookwharfv1.AccountService_ListUsers_FullMethodName:        host,
	hookwharfv1.AccountService_DeleteUser_FullMethodName:       host,
	hookwharfv1.AccountService_PutConnection_FullMethodName:    host,
	hookwharfv1.AccountService_GetConnection_FullMethodName:    host,
	hookwharfv1.AccountService_ListConnections_FullMethodName:  host,
	hookwharfv1.AccountService_DeleteConnection_FullMethodName: host,

	hookwharfv1.CallbackService_CreateCallback_FullMethodName: emitter,
	hookwharfv1.CallbackService_GetCallback_FullMethodName:    emitter,
	hookwharfv1.CallbackService_ReplayCallback_FullMethodName: emitter,

	hookwharfv1.ChorusService_CreateWebhook_FullMethodName:               admin,
	hookwharfv1.ChorusService_ListWebhooks_FullMethodName:                admin,
	hookwharfv1.ChorusService_GetWebhook_FullMethodName:                  admin,
	hookwharfv1.ChorusService_UpdateWebhook_FullMethodName:               admin,
	hookwharfv1.ChorusService_DeleteWebhook_FullMethodName:               admin,
	hookwharfv1.ChorusService_RotateWebhookSecret_FullMethodName:         admin,
	hookwharfv1.ChorusService_ListWebhookOutbox_FullMethodName:           admin,
	hookwharfv1.ChorusService_ListWebhookDeliveries_FullMethodName:       admin,
	hookwharfv1.ChorusService_ListWebhookDeadLetters_FullMethodName:      admin,
	hookwharfv1.ChorusService_GetWebhookDelivery_FullMethodName:          admin,
	hookwharfv1.ChorusService_ListWebhookDeliveryAttempts_FullMethodName: admin,
	hookwharfv1.ChorusService_ReplayWebhookDelivery_FullMethodName:       admin,
	hookwharfv1.ChorusService_GetHealthMetrics_FullMethodName:            admin,
	hookwharfv1.ChorusService_ImportWebhooks_FullMethodName:              admin,
	hookwharfv1.ChorusService_GetBriefing_FullMethodName:                 {roles: []Role{Admin, Member}},

	hookwharfv1.ControlService_CreateCancellation_FullMethodName: admin,
	hookwharfv1.ControlService_ListCancellations_FullMethodName:  admin,
	hookwharfv1.ControlService_GetInstallation_FullMethodName:    admin,
	hookwharfv1.ControlService_UpdateInstallation_FullMethodName: admin,
	hookwharfv1.ControlService_EraseEventPayload_FullMethodName:  {roles: host.roles, scope: Write, rolesOnly: true},

	hookwharfv1.DeliveryService_ListDeliveries_FullMethodName: readTeamOrAll,
	hookwharfv1.DeliveryService_GetSentRequest_FullMethodName: readTeam,
	hookwharfv1.DeliveryService_GetDelivery_FullMethodName:    readTeam,

	hookwharfv1.ReplayService_ReplayDelivery_FullMethodName: writeTeam,
	hookwharfv1.ReplayService_ReplayWindow_FullMethodName:   writeTeam,
	hookwharfv1.ReplayService_GetReplay_FullMethodName:      readTeam,

	hookwharfv1.EmitService_Emit_FullMethodName:       emitter,
	hookwharfv1.EmitService_EmitBatch_FullMethodName:  emitter,
	hookwharfv1.EmitService_EmitStream_FullMethodName: emitter,

	hookwharfv1.EndpointService_ListEndpoints_FullMethodName:        readTeam,
	hookwharfv1.EndpointService_GetEndpoint_FullMethodName:          readTeam,
	hookwharfv1.EndpointService_CreateEndpoint_FullMethodName:       writeTeam,
	hookwharfv1.EndpointService_UpdateEndpoint_FullMethodName:       writeTeam,
	hookwharfv1.EndpointService_DeleteEndpoint_FullMethodName:       writeTeam,
	hookwharfv1.EndpointService_RotateEndpointSecret_FullMethodName: writeTeam,
	hookwharfv1.EndpointService_TestEndpoint_FullMethodName:         writeTeam,
	hookwharfv1.EndpointService_ListAllEndpoints_FullMethodName:     host,

	hookwharfv1.EventService_ListEvents_FullMethodName:   readTeamOrAll,
	hookwharfv1.EventService_GetEvent_FullMethodName:     readTeamOrAll,
	hookwharfv1.EventService_ExplainEvent_FullMethodName: readTeamOrAll,

	hookwharfv1.InsightService_GetActivity_FullMethodName: readTeam,
	hookwharfv1.InsightService_GetOverview_FullMethodName: admin,

	hookwharfv1.SessionService_CreatePortalLink_FullMethodName:   issueAsHost,
	hookwharfv1.SessionService_CreateOperatorLink_FullMethodName: issueAsAdmin,
	hookwharfv1.SessionService_SignInOperator_FullMethodName:     issueAsAdmin,
	hookwharfv1.SessionService_RedeemLink_FullMethodName:         public,
	hookwharfv1.SessionService_SignIn_FullMethodName:             public,
	hookwharfv1.SessionService_GetSession_FullMethodName:         {credential: sessionOnly, roles: admin.roles, scope: Read},
	hookwharfv1.SessionService_ConfirmPassword_FullMethodName:    anySession,
	hookwharfv1.SessionService_SignOut_FullMethodName:            anySession,
	hookwharfv1.SessionService_ListPrincipals_FullMethodName:     {scope: Read, teamAdminOnly: true},

	// Each call in a bundle is also authorized separately.
	api.BundleService_Call_FullMethodName:     emitter,
	api.CallerService_Identify_FullMethodName: {anyCaller: true, unmetered: true},
	api.DispatchService_Work_FullMethodName:   {credential: serviceToken},

	grpc_health_v1.Health_Check_FullMethodName:                                   public,
	grpc_health_v1.Health_List_FullMethodName:                                    public,
	grpc_health_v1.Health_Watch_FullMethodName:                                   public,
	grpc_reflection_v1.ServerReflection_ServerReflectionInfo_FullMethodName:      public,
	grpc_reflection_v1alpha.ServerReflection_ServerReflectionInfo_FullMethodName: public,
}
