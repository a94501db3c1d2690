package client_test

import (
	"context"
	"net"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/client"
)

// server is a gRPC server that records every call and lets answer decide its outcome.
type server struct {
	mutex    sync.Mutex
	requests []proto.Message
	headers  []metadata.MD
}

func start(t *testing.T, config client.Config, answer func(ctx context.Context, call int, request any) (any, error)) (*server, *client.Client) {
	t.Helper()
	s := &server{}
	rpc := grpc.NewServer(grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, _ grpc.UnaryHandler) (any, error) {
		headers, _ := metadata.FromIncomingContext(ctx)
		s.mutex.Lock()
		s.requests, s.headers = append(s.requests, request.(proto.Message)), append(s.headers, headers)
		call := len(s.requests)
		s.mutex.Unlock()
		return answer(ctx, call, request)
	}))
	hookwharfv1.RegisterEmitServiceServer(rpc, hookwharfv1.UnimplementedEmitServiceServer{})
	hookwharfv1.RegisterChorusServiceServer(rpc, hookwharfv1.UnimplementedChorusServiceServer{})
	hookwharfv1.RegisterAccountServiceServer(rpc, hookwharfv1.UnimplementedAccountServiceServer{})
	hookwharfv1.RegisterEndpointServiceServer(rpc, hookwharfv1.UnimplementedEndpointServiceServer{})
	hookwharfv1.RegisterReplayServiceServer(rpc, hookwharfv1.UnimplementedReplayServiceServer{})
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = rpc.Serve(listener) }()
	t.Cleanup(rpc.Stop)

	config.Target, config.Key = listener.Addr().String(), "hwk_test"
	c, err := client.New(config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return s, c
}

func refusal(code codes.Code, reason string, after time.Duration) error {
	detailed, _ := status.New(code, "refused").WithDetails(&errdetails.ErrorInfo{Reason: reason}, &errdetails.RetryInfo{RetryDelay: durationpb.New(after)},
		&errdetails.BadRequest{FieldViolations: []*errdetails.BadRequest_FieldViolation{{Field: "url", Description: "is wrong"}}})
	return detailed.Err()
}

// failEveryOther loses the answer to each first attempt.
func failEveryOther(_ context.Context, call int, _ any) (any, error) {
	if call%2 == 1 {
		return nil, status.Error(codes.Unavailable, "lost")
	}
	return &hookwharfv1.Page{}, nil
}

func TestRetriesKeepOneIdempotencyKey(t *testing.T) {
	t.Parallel()
	s, c := start(t, client.Config{Team: "acme"}, failEveryOther)
	event := &hookwharfv1.EmitRequest{Data: []byte("1")}
	_, err := c.Emit(t.Context(), event)
	require.NoError(t, err)
	_, err = c.EmitBatch(t.Context(), &hookwharfv1.EmitBatchRequest{Events: []*hookwharfv1.EmitRequest{event, event, {IdempotencyKey: "own"}}})
	require.NoError(t, err)
	_, err = c.Admin.CreateWebhook(t.Context(), &hookwharfv1.CreateWebhookRequest{})
	require.NoError(t, err)
	_, err = c.Endpoints.CreateEndpoint(client.WithTeam(t.Context(), "other"), &hookwharfv1.CreateEndpointRequest{})
	require.NoError(t, err)

	require.Len(t, s.requests, 8)
	for i := 0; i < len(s.requests); i += 2 {
		require.True(t, proto.Equal(s.requests[i], s.requests[i+1]))
		require.Equal(t, s.headers[i], s.headers[i+1])
	}
	batch := s.requests[2].(*hookwharfv1.EmitBatchRequest).GetEvents()
	keys := map[string]bool{"": true}
	for _, key := range []string{
		s.requests[0].(*hookwharfv1.EmitRequest).GetIdempotencyKey(), batch[0].GetIdempotencyKey(), batch[1].GetIdempotencyKey(),
		s.requests[4].(*hookwharfv1.CreateWebhookRequest).GetIdempotencyKey(), s.headers[6].Get("idempotency-key")[0],
	} {
		require.NotContains(t, keys, key)
		keys[key] = true
	}
	require.Equal(t, "own", batch[2].GetIdempotencyKey())
	require.Empty(t, event.GetIdempotencyKey(), "the caller's request is left alone")
	require.Equal(t, []string{"Bearer hwk_test"}, s.headers[0].Get("authorization"))
	require.Equal(t, []string{"acme"}, s.headers[0].Get("hookwharf-team"))
	require.Equal(t, []string{"other"}, s.headers[6].Get("hookwharf-team"))
}

func TestACallThatCouldTakeEffectTwiceIsRetriedOnlyAfterARateLimit(t *testing.T) {
	t.Parallel()
	s, c := start(t, client.Config{}, func(_ context.Context, call int, _ any) (any, error) {
		if call == 1 {
			return nil, refusal(codes.ResourceExhausted, "rate_limited", time.Millisecond)
		}
		return nil, status.Error(codes.Unavailable, "lost")
	})
	_, err := c.Admin.CreateKey(t.Context(), &hookwharfv1.CreateKeyRequest{})
	require.ErrorIs(t, err, client.ErrUnavailable)
	require.Len(t, s.requests, 2)
}

func TestErrorsAreTyped(t *testing.T) {
	t.Parallel()
	for want, answer := range map[error]error{
		client.ErrInvalid:         refusal(codes.InvalidArgument, "why", time.Hour),
		client.ErrUnauthenticated: refusal(codes.Unauthenticated, "why", time.Hour),
		client.ErrForbidden:       refusal(codes.PermissionDenied, "why", time.Hour),
		client.ErrNotFound:        refusal(codes.NotFound, "why", time.Hour),
		client.ErrConflict:        refusal(codes.FailedPrecondition, "why", time.Hour),
		client.ErrRateLimited:     refusal(codes.ResourceExhausted, "why", time.Hour),
	} {
		s, c := start(t, client.Config{}, func(context.Context, int, any) (any, error) { return nil, answer })
		_, err := c.Emit(t.Context(), &hookwharfv1.EmitRequest{})
		require.ErrorIs(t, err, want)
		require.NotErrorIs(t, err, client.ErrUnavailable)
		require.Equal(t, status.Code(answer), status.Code(err))
		var typed *client.Error
		require.ErrorAs(t, err, &typed)
		require.Equal(t, "why", typed.Reason)
		require.Equal(t, map[string][]string{"url": {"is wrong"}}, typed.Fields)
		require.Equal(t, time.Hour, typed.RetryAfter)
		require.Len(t, s.requests, 1)
	}
}

func TestASilentServiceEndsInADeadline(t *testing.T) {
	t.Parallel()
	_, c := start(t, client.Config{Timeout: 20 * time.Millisecond, MaxAttempts: 2}, func(context.Context, int, any) (any, error) {
		<-t.Context().Done()
		return nil, t.Context().Err()
	})
	_, err := c.Admin.ListTeams(t.Context(), &hookwharfv1.ListTeamsRequest{})
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.ErrorIs(t, err, client.ErrUnavailable)
}

func TestAllFollowsTheCursorAndEndsWithAnError(t *testing.T) {
	t.Parallel()
	s, c := start(t, client.Config{}, func(_ context.Context, call int, request any) (any, error) {
		cursor := request.(*hookwharfv1.ListTeamsRequest).GetCursor()
		if call == 3 {
			return nil, refusal(codes.PermissionDenied, "why", 0)
		}
		return &hookwharfv1.ListTeamsResponse{
			Teams: []*hookwharfv1.Team{{Id: cursor + "a"}, {Id: cursor + "b"}}, Page: &hookwharfv1.Page{NextCursor: new(strconv.Itoa(call))},
		}, nil
	})
	request := &hookwharfv1.ListTeamsRequest{Prefix: "p"}
	var ids []string
	var last error
	for team, err := range client.All(t.Context(), c.Admin.ListTeams, request, (*hookwharfv1.ListTeamsResponse).GetTeams) {
		ids, last = append(ids, team.GetId()), err
	}
	require.Equal(t, []string{"a", "b", "1a", "1b", ""}, ids)
	require.ErrorIs(t, last, client.ErrForbidden)
	require.Equal(t, "p", s.requests[2].(*hookwharfv1.ListTeamsRequest).GetPrefix())
	require.Empty(t, request.GetCursor())
}

func TestEachStepOfAKeyedReplayHasAStableKeyOfItsOwn(t *testing.T) {
	t.Parallel()
	s, c := start(t, client.Config{}, func(_ context.Context, call int, _ any) (any, error) {
		if call%2 == 0 {
			return &hookwharfv1.ReplayWindowResponse{}, nil
		}
		return &hookwharfv1.ReplayWindowResponse{NextCursor: new("more")}, nil
	})
	for range 2 {
		for _, err := range client.Pages(client.WithIdempotencyKey(t.Context(), "outage-1"), c.Replays.ReplayWindow, &hookwharfv1.ReplayWindowRequest{}) {
			require.NoError(t, err)
		}
	}
	require.Equal(t, []string{"outage-1"}, s.headers[0].Get("idempotency-key"))
	require.NotEqual(t, s.headers[0], s.headers[1])
	require.Equal(t, s.headers[:2], s.headers[2:])
}

func TestAKeyGoesUnencryptedOnlyToLoopbackUnlessAsked(t *testing.T) {
	t.Parallel()
	for _, plaintext := range []bool{false, true} {
		near, far := net.Pipe()
		c, err := client.New(client.Config{
			Target: "passthrough:///remote.example:443", Key: "k", Plaintext: plaintext, MaxAttempts: 1,
			DialOptions: []grpc.DialOption{grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return near, nil })},
		})
		require.NoError(t, err)
		go func() { _, _ = c.Emit(t.Context(), &hookwharfv1.EmitRequest{}) }()
		first := make([]byte, 3)
		_, err = far.Read(first)
		require.NoError(t, err)
		require.Equal(t, plaintext, string(first) == "PRI", "HTTP/2 in the clear begins with PRI")
		require.NoError(t, far.Close())
		require.NoError(t, c.Close())
	}
}

func TestARESTURLIsNoTarget(t *testing.T) {
	t.Parallel()
	_, err := client.New(client.Config{Target: "http://127.0.0.1:8080", Key: "k"})
	require.ErrorContains(t, err, "gRPC address")
}
