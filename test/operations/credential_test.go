package operations_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/test/harness"
	"github.com/hookwharf/hookwharf/test/internal/api"
)

func TestOnlyTheServiceCredentialLeasesAndSettles(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.Split())
	h.Process(harness.Sender).Stop()
	team := h.Team("acme", "open")
	team.Subscribe(h.Receiver().URL)
	h.Admin.Emit("acme", "invoice.paid", `{}`)
	state := func() []string { return team.Get("/v1/webhooks/deliveries").Strings("data", "status") }
	harness.WaitUntil(t, func() bool { return len(state()) == 1 }, "the event is fanned out")

	work := func(ctx context.Context, request *api.WorkRequest) api.DispatchService_WorkClient {
		stream, err := api.NewDispatchServiceClient(h.Conn).Work(ctx)
		require.NoError(t, err)
		_ = stream.Send(request) // Recv has the refusal
		return stream
	}
	refuseStrangers := func(request *api.WorkRequest) {
		for _, ctx := range []context.Context{t.Context(), h.Context(""), h.Context(h.AdminKey), h.Context(h.ServiceToken + "x")} {
			_, err := work(ctx, request).Recv()
			require.Equal(t, codes.Unauthenticated, status.Code(err))
		}
	}

	offer := &api.WorkRequest{SenderId: "test", DestinationTypes: []string{"http"}, Capacity: &api.Capacity{Slots: 1, Bytes: 1 << 20}}
	refuseStrangers(offer)
	require.Equal(t, []string{"pending"}, state())

	sender := work(h.Context(h.ServiceToken), offer)
	var leases []*api.Request
	for len(leases) == 0 {
		response, err := sender.Recv()
		require.NoError(t, err)
		leases = response.GetRequests()
	}
	result := &api.WorkRequest{SenderId: "test", Results: []*api.Result{{Ref: leases[0].GetLeases()[0], Status: 200, OutcomeClass: api.OutcomeClass_OUTCOME_CLASS_SUCCESS}}}
	refuseStrangers(result)
	require.Equal(t, []string{"delivering"}, state())

	require.NoError(t, sender.Send(result))
	harness.WaitUntil(t, func() bool { return state()[0] == "delivered" }, "the sender's result settles it")

	_, err := hookwharfv1.NewEmitServiceClient(h.Conn).Emit(h.Context(h.ServiceToken), &hookwharfv1.EmitRequest{TeamId: "acme", Type: "a.b", Data: []byte("1")})
	require.Equal(t, codes.Unauthenticated, status.Code(err), "the service credential is no API key")
}
