package app_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/egress"
	"github.com/hookwharf/hookwharf/services/internal/filter"
	"github.com/hookwharf/hookwharf/services/internal/keyring"
	"github.com/hookwharf/hookwharf/services/internal/pgtest"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/profile/profiles"
	"github.com/hookwharf/hookwharf/services/internal/profile/standard"
	"github.com/hookwharf/hookwharf/services/internal/rpc"
	"github.com/hookwharf/hookwharf/services/materializer"
	"github.com/hookwharf/hookwharf/services/registration"
	"github.com/hookwharf/hookwharf/services/sender"
)

const (
	adminKey     = "hwk_0123456789abcdef0123456789abcdef0123456789"
	serviceToken = "0123456789abcdef0123456789abcdef"
)

// textProfile is a fourth profile. It has its own body, retry policy and transport, and standard's subscriptions.
type textProfile struct{ profile.TeamProfile }

func (textProfile) Capabilities() profile.Capabilities { return profile.Capabilities{Name: "text"} }

func (textProfile) Policy() profile.TeamPolicy { return profile.TeamPolicy{DestinationType: "channel"} }

func (textProfile) Prepare(a *profile.Attempt) (profile.Request, string) {
	return profile.Request{Body: fmt.Appendf(nil, "%d %s %s", a.Number, a.Event.Type, a.Event.Payload), Timeout: 10 * time.Second}, ""
}

func (textProfile) DecideRetry(_ delivery.Progress, outcome delivery.Outcome) delivery.RetryDecision {
	if outcome.Succeeded() {
		return delivery.RetryDecision{Status: delivery.Delivered}
	}
	return delivery.RetryDecision{Status: delivery.Failed, Delay: time.Millisecond}
}

// channelTransport is a second transport. It opens no connection, and fails every first attempt.
type channelTransport chan string

func (c channelTransport) Send(_ context.Context, request *sender.TransportRequest) sender.TransportResult {
	c <- string(request.Body)
	if request.Body[0] == '1' {
		return sender.TransportResult{Class: api.OutcomeClass_OUTCOME_CLASS_RETRYABLE, ErrorCode: "channel_busy"}
	}
	return sender.TransportResult{Class: api.OutcomeClass_OUTCOME_CLASS_SUCCESS}
}

func (channelTransport) Run(ctx context.Context) { <-ctx.Done() }

// startServices runs registration, the materializer and a sender, and returns a connection to them.
func startServices(t *testing.T, profileSet profile.Set, transports map[string]sender.TransportFactory) grpc.ClientConnInterface {
	t.Helper()
	db, logger := pgtest.New(t), slog.New(slog.DiscardHandler)
	ring, err := keyring.Parse(keyring.NewKey())
	require.NoError(t, err)
	require.NoError(t, auth.EnsureAdminKey(t.Context(), db, adminKey))
	guard := egress.New([]netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}, egress.TeamSetting, nil)
	filters := filter.NewEvaluator(logger)
	authenticator := auth.New(db, auth.Config{ServiceToken: serviceToken, Profiles: profileSet, Logger: logger})
	server := rpc.NewServer(rpc.ServerConfig{
		Auth: authenticator, Credentials: insecure.NewCredentials(), Timeout: time.Minute, Logger: logger,
		Ready: func(context.Context) error { return nil },
	})
	dataPlane := materializer.New(materializer.Config{DB: db, Keyring: ring, Profiles: profileSet, Filters: filters, Logger: logger, Drain: time.Second})
	dataPlane.Register(server)
	registration.New(registration.Config{
		DB: db, Keyring: ring, Profiles: profileSet, Filters: filters, TeamGuard: guard, OperatorGuard: guard, RequestTimeout: time.Minute, Logger: logger,
	}).Register(server)
	worker := sender.New(sender.Config{
		Conn: server.Connect(serviceToken), Slots: 16, Bytes: 16 << 20, DrainTimeout: time.Second, TeamGuard: guard, OperatorGuard: guard,
		Transports: transports, Logger: logger,
	})
	// Cleanups run in reverse order, so the sender stops first.
	for _, run := range []func(context.Context) error{server.Run, authenticator.Run, dataPlane.Run, worker.Run} {
		ctx, cancel := context.WithCancel(context.Background())
		ended := make(chan error, 1)
		go func() { ended <- run(ctx) }()
		t.Cleanup(func() { cancel(); assert.NoError(t, <-ended) })
	}
	return server.Connect("")
}

func TestServices_DeliverThroughAProfileAndATransportThatOnlyTheTestDefines(t *testing.T) {
	t.Parallel()
	profileSet, bodies := profiles.New(profiles.Config{}), make(channelTransport, 16)
	profileSet["text"] = textProfile{standard.New()}
	conn := startServices(t, profileSet, map[string]sender.TransportFactory{"channel": func(*sender.Dialer) sender.Transport { return bodies }})

	ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+adminKey)
	teamCtx := metadata.AppendToOutgoingContext(ctx, "hookwharf-team", "acme")
	accounts := hookwharfv1.NewAccountServiceClient(conn)
	_, err := accounts.PutPlan(ctx, &hookwharfv1.PutPlanRequest{Id: "text-plan", Profile: new("text"), MaxEndpoints: new(int32(1))})
	require.NoError(t, err)
	_, err = accounts.PutTeam(ctx, &hookwharfv1.PutTeamRequest{TeamId: "acme", Plan: new("text-plan")})
	require.NoError(t, err)
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the HTTP transport sent a request") }))
	defer receiver.Close()

	created, err := hookwharfv1.NewEndpointServiceClient(conn).CreateEndpoint(teamCtx, &hookwharfv1.CreateEndpointRequest{Url: receiver.URL})
	require.NoError(t, err)

	// The first event passes the outbox and the queue. The second can be leased as it is stored.
	for index, data := range []string{`{"n":1}`, `{"n":2}`} {
		_, err = hookwharfv1.NewEmitServiceClient(conn).Emit(ctx, &hookwharfv1.EmitRequest{TeamId: "acme", Type: "order.created", Data: []byte(data)})
		require.NoError(t, err)
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			listed, err := hookwharfv1.NewDeliveryServiceClient(conn).ListDeliveries(teamCtx,
				&hookwharfv1.ListDeliveriesRequest{EndpointId: created.GetEndpoint().GetId(), Status: "delivered"})
			require.NoError(t, err)
			require.Len(t, listed.GetDeliveries(), index+1)
		}, 30*time.Second, 20*time.Millisecond)
		require.Len(t, bodies, 2)
		require.Equal(t, []string{"1 order.created " + data, "2 order.created " + data}, []string{<-bodies, <-bodies})
	}
}
