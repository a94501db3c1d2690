package gateway

import (
	"context"
	"net/http"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	routes "github.com/hookwharf/hookwharf/services/gateway/internal/routes/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apidoc"
)

// mountServices adds the routes of http.yaml, one line a service.
//
// The mux tries the route added last first. So emitting comes last, and in a .proto file a call with a fixed path
// (/admin/webhooks/outbox) comes after one whose variable would take it (/admin/webhooks/{id}).
func mountServices(mux *runtime.ServeMux, registration, materializer grpc.ClientConnInterface) {
	mount(mux, registration, hookwharfv1.NewAccountServiceClient, routes.RegisterAccountServiceHandlerClient)
	mount(mux, registration, hookwharfv1.NewSessionServiceClient, routes.RegisterSessionServiceHandlerClient)
	mount(mux, registration, hookwharfv1.NewChorusServiceClient, routes.RegisterChorusServiceHandlerClient)
	mount(mux, registration, hookwharfv1.NewEndpointServiceClient, routes.RegisterEndpointServiceHandlerClient)
	mount(mux, registration, hookwharfv1.NewDeliveryServiceClient, routes.RegisterDeliveryServiceHandlerClient)
	mount(mux, registration, hookwharfv1.NewReplayServiceClient, routes.RegisterReplayServiceHandlerClient)
	mount(mux, registration, hookwharfv1.NewEventServiceClient, routes.RegisterEventServiceHandlerClient)
	mount(mux, registration, hookwharfv1.NewCallbackServiceClient, routes.RegisterCallbackServiceHandlerClient)
	mount(mux, registration, hookwharfv1.NewControlServiceClient, routes.RegisterControlServiceHandlerClient)
	mount(mux, materializer, hookwharfv1.NewEmitServiceClient, routes.RegisterEmitServiceHandlerClient)
}

func fixedPaths() map[string]bool {
	fixed := map[string]bool{}
	for _, route := range apidoc.Routes() {
		if !strings.Contains(route.Path, "{") {
			fixed[route.Path] = true
		}
	}
	return fixed
}

// successStatus holds the calls that do not answer 200.
var successStatus = map[string]int{
	hookwharfv1.EmitService_Emit_FullMethodName:                  http.StatusAccepted,
	hookwharfv1.EmitService_EmitBatch_FullMethodName:             http.StatusAccepted,
	hookwharfv1.ReplayService_ReplayDelivery_FullMethodName:      http.StatusAccepted,
	hookwharfv1.ReplayService_ReplayWindow_FullMethodName:        http.StatusAccepted,
	hookwharfv1.EndpointService_TestEndpoint_FullMethodName:      http.StatusAccepted,
	hookwharfv1.EndpointService_CreateEndpoint_FullMethodName:    http.StatusCreated,
	hookwharfv1.ChorusService_CreateWebhook_FullMethodName:       http.StatusCreated,
	hookwharfv1.AccountService_CreateKey_FullMethodName:          http.StatusCreated,
	hookwharfv1.AccountService_CreateTeamKey_FullMethodName:      http.StatusCreated,
	hookwharfv1.SessionService_CreatePortalLink_FullMethodName:   http.StatusCreated,
	hookwharfv1.SessionService_CreateOperatorLink_FullMethodName: http.StatusCreated,
	hookwharfv1.CallbackService_CreateCallback_FullMethodName:    http.StatusCreated,
	hookwharfv1.CallbackService_ReplayCallback_FullMethodName:    http.StatusAccepted,
	hookwharfv1.ControlService_CreateCancellation_FullMethodName: http.StatusCreated,
}

// alsoInQuery holds, for a call that has a body, the one field that its query may give instead.
var alsoInQuery = map[string]string{hookwharfv1.CallbackService_ReplayCallback_FullMethodName: "team_id"}

func mount[Client any](
	mux *runtime.ServeMux, conn grpc.ClientConnInterface,
	newClient func(grpc.ClientConnInterface) Client, register func(context.Context, *runtime.ServeMux, Client) error,
) {
	// The generated functions return nil, always.
	_ = register(context.Background(), mux, newClient(upstream{conn}))
}
