package rpc

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/headers"
)

// doorman admits the calls that name any credential.
type doorman struct{}

func (doorman) Unary() grpc.UnaryServerInterceptor {
	return func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		if headers.First(ctx, "authorization") == "" {
			return nil, apierror.New(codes.Unauthenticated, "missing", "no key")
		}
		return handler(ctx, request)
	}
}

func (doorman) Stream() grpc.StreamServerInterceptor {
	return func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		return handler(server, stream)
	}
}

// replica does what an event's type says, and answers with its own address.
type replica struct {
	hookwharfv1.UnimplementedEmitServiceServer
	server           *Server
	address, log     string
	entered, release chan struct{}
	stopServing      func()
	served           chan struct{}
}

func (r *replica) Emit(ctx context.Context, request *hookwharfv1.EmitRequest) (*hookwharfv1.EmitResponse, error) {
	switch request.GetType() {
	case "panic":
		panic("private panic")
	case "fail":
		return nil, errors.New("private cause")
	case "hang":
		<-ctx.Done()
		return nil, status.FromContextError(ctx.Err()).Err()
	case "echo":
		said := headers.First(ctx, headers.Authorization) + " " + headers.First(ctx, headers.RequestID) + " " + request.GetTeamId()
		return &hookwharfv1.EmitResponse{Event: &hookwharfv1.AcceptedEvent{Id: said}}, nil
	case "wait":
		close(r.entered)
		<-r.release
	}
	return &hookwharfv1.EmitResponse{Event: &hookwharfv1.AcceptedEvent{Id: r.address}}, nil
}

func (r *replica) EmitBatch(ctx context.Context, request *hookwharfv1.EmitBatchRequest) (*hookwharfv1.EmitBatchResponse, error) {
	response, err := r.Emit(ctx, request.GetEvents()[0])
	return &hookwharfv1.EmitBatchResponse{Events: []*hookwharfv1.AcceptedEvent{response.GetEvent()}}, err
}

func (r *replica) EmitStream(stream hookwharfv1.EmitService_EmitStreamServer) error {
	request, err := stream.Recv()
	if err == nil {
		_, err = r.Emit(stream.Context(), request)
	}
	return err
}

func startReplica(t *testing.T, timeout time.Duration, configure ...func(*Server)) *replica {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	r := &replica{
		address: listener.Addr().String(), log: filepath.Join(t.TempDir(), "log"),
		entered: make(chan struct{}), release: make(chan struct{}), served: make(chan struct{}),
	}
	log, err := os.Create(r.log)
	require.NoError(t, err)
	r.server = NewServer(ServerConfig{
		Auth: doorman{}, Credentials: insecure.NewCredentials(), Timeout: timeout, Logger: slog.New(slog.NewTextHandler(log, nil)),
	})
	hookwharfv1.RegisterEmitServiceServer(r.server, r)
	for _, apply := range configure {
		apply(r.server)
	}
	serving, stop := context.WithCancel(t.Context())
	r.stopServing = stop
	var running sync.WaitGroup
	running.Go(func() { _ = r.server.Run(t.Context()) })
	running.Go(func() {
		_ = r.server.Serve(serving, listener)
		close(r.served)
	})
	t.Cleanup(running.Wait)
	return r
}

func dial(t *testing.T, names Resolver, targets ...string) hookwharfv1.EmitServiceClient {
	t.Helper()
	conn, err := Dial(ClientConfig{
		Service: "materializer", Targets: targets, Resolver: names, Credentials: insecure.NewCredentials(),
		Timeout: time.Minute, Logger: slog.New(slog.DiscardHandler),
	})
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return hookwharfv1.NewEmitServiceClient(conn)
}

func withKey(t *testing.T) context.Context {
	return metadata.AppendToOutgoingContext(t.Context(), "authorization", "key", headers.RequestID, "req_17")
}

func TestACallFaresAlikeInProcessAndOverTheNetwork(t *testing.T) {
	t.Parallel()
	for name, connect := range map[string]func(*testing.T, *replica) hookwharfv1.EmitServiceClient{
		"network": func(t *testing.T, r *replica) hookwharfv1.EmitServiceClient {
			return dial(t, net.DefaultResolver, r.address)
		},
		"in process": func(_ *testing.T, r *replica) hookwharfv1.EmitServiceClient {
			return hookwharfv1.NewEmitServiceClient(r.server.Connect(""))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := startReplica(t, 100*time.Millisecond)
			client := connect(t, r)

			response, err := client.Emit(withKey(t), &hookwharfv1.EmitRequest{Data: []byte("\x00\xff")})
			require.NoError(t, err)
			require.Equal(t, r.address, response.GetEvent().GetId())

			_, err = client.Emit(t.Context(), &hookwharfv1.EmitRequest{})
			require.Equal(t, codes.Unauthenticated, status.Code(err))

			for eventType, want := range map[string]codes.Code{
				"panic": codes.Internal, "fail": codes.Internal, "hang": codes.Unavailable,
				"a\x00b": codes.InvalidArgument, "a\xffb": codes.InvalidArgument,
			} {
				_, err := client.Emit(withKey(t), &hookwharfv1.EmitRequest{Type: eventType})
				require.Equal(t, want, status.Code(err), "%q", eventType)
				require.NotContains(t, err.Error(), "private")
				// Over the network, that came in a bundle and this by itself.
				_, err = client.EmitBatch(withKey(t), &hookwharfv1.EmitBatchRequest{Events: []*hookwharfv1.EmitRequest{{Type: eventType}}})
				require.Equal(t, want, status.Code(err), "%q", eventType)
			}
			for eventType, want := range map[string]codes.Code{"panic": codes.Internal, "a\x00b": codes.InvalidArgument} {
				stream, err := client.EmitStream(withKey(t))
				require.NoError(t, err)
				require.NoError(t, stream.Send(&hookwharfv1.EmitRequest{Type: eventType}))
				_, err = stream.Recv()
				require.Equal(t, want, status.Code(err), "%q", eventType)
			}
			log, err := os.ReadFile(r.log)
			require.NoError(t, err)
			require.Contains(t, string(log), `request_id=req_17 error="private cause"`)
			require.Contains(t, string(log), "private panic")
		})
	}
}

func TestBadTextIsNamedByItsPath(t *testing.T) {
	t.Parallel()
	nested, err := structpb.NewStruct(map[string]any{"a": map[string]any{"b\x00": 1}})
	require.NoError(t, err)
	for want, request := range map[string]any{
		"team_id":        &hookwharfv1.EmitRequest{Type: "fine", TeamId: "\x00"},
		"events[1].tags": &hookwharfv1.EmitBatchRequest{Events: []*hookwharfv1.EmitRequest{{}, {Tags: []string{"fine", "\x00", "fine"}}, {}}},
		"fields":         nested,
	} {
		var refusal *apierror.Error
		require.ErrorAs(t, checkText(request), &refusal)
		require.Equal(t, want, refusal.Violations[0].Field)
	}
}

func TestAnEmitOutlastsACallerThatHangsUp(t *testing.T) {
	t.Parallel()
	r := startReplica(t, time.Minute)
	ctx, hangUp := context.WithCancel(withKey(t))
	go func() { <-r.entered; hangUp(); close(r.release) }()
	_, err := dial(t, net.DefaultResolver, r.address).EmitBatch(ctx, &hookwharfv1.EmitBatchRequest{Events: []*hookwharfv1.EmitRequest{{Type: "wait"}}})
	require.NoError(t, err)
}

func TestStoppingWaitsForTheCallsUnderWay(t *testing.T) {
	t.Parallel()
	r := startReplica(t, time.Minute)
	client := dial(t, net.DefaultResolver, r.address)
	answered := make(chan error)
	go func() {
		_, err := client.Emit(withKey(t), &hookwharfv1.EmitRequest{Type: "wait"})
		answered <- err
	}()
	<-r.entered
	r.stopServing()
	require.Eventually(t, func() bool {
		_, err := client.Emit(withKey(t), &hookwharfv1.EmitRequest{})
		return status.Code(err) == codes.Unavailable
	}, time.Minute, 10*time.Millisecond)
	select {
	case <-r.served:
		require.Fail(t, "Serve returned during a call")
	default:
	}
	close(r.release)
	require.NoError(t, <-answered)
	<-r.served
}

// lateName resolves "late" only once it is told to, and every other name always.
type lateName struct{ known atomic.Bool }

func (n *lateName) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	if host == "late" && !n.known.Load() {
		return nil, errors.New("no such host")
	}
	return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
}

func TestANewReplicaGetsWorkWithoutARestart(t *testing.T) {
	t.Parallel()
	first, second, names := startReplica(t, time.Minute), startReplica(t, time.Minute), &lateName{}
	_, port, _ := net.SplitHostPort(second.address)
	client := dial(t, names, first.address, "late:"+port)
	answeredBy := func() string {
		response, _ := client.Emit(withKey(t), &hookwharfv1.EmitRequest{})
		return response.GetEvent().GetId()
	}
	require.Equal(t, []string{first.address, first.address}, []string{answeredBy(), answeredBy()})

	names.known.Store(true)
	require.Eventually(t, func() bool { return answeredBy() == second.address }, time.Minute, 50*time.Millisecond)
	require.ElementsMatch(t, []string{first.address, second.address}, []string{answeredBy(), answeredBy()})
}
