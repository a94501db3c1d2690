package rpc

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/headers"
)

// DialOptions suit a connection from one service to another: it notices a dead peer, finds a restarted one within a
// second, and ignores HTTPS_PROXY.
func DialOptions(transport credentials.TransportCredentials) []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithTransportCredentials(transport),
		grpc.WithStaticStreamWindowSize(streamWindow),
		grpc.WithStaticConnWindowSize(connectionWindow),
		grpc.WithReadBufferSize(socketBuffer),
		grpc.WithWriteBufferSize(socketBuffer),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxResponseBytes)),
		grpc.WithNoProxy(),
		grpc.WithIdleTimeout(0),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval, Timeout: pingTimeout, PermitWithoutStream: true}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: 5 * time.Second,
		}),
	}
}

// WithBearer sends a credential with every call.
func WithBearer(token string) grpc.DialOption {
	return grpc.WithPerRPCCredentials(bearerOf(token))
}

type bearer map[string]string

func bearerOf(token string) bearer { return bearer{headers.Authorization: "Bearer " + token} }

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return b, nil
}

func (bearer) RequireTransportSecurity() bool { return false }

// ClientConfig says how to reach the replicas of one service.
type ClientConfig struct {
	// Service names them in messages.
	Service string
	// Targets are host:port. A name stands for all of its addresses.
	Targets     []string
	Resolver    Resolver
	Credentials credentials.TransportCredentials
	// Timeout is the longest that a unary call may take.
	Timeout time.Duration
	Logger  *slog.Logger
}

// Client is a connection that spreads calls over the replicas in turn, new ones included. An emit goes to the replica
// that holds its team's shard, if that is known.
type Client struct {
	*grpc.ClientConn
	bundles  *bundler
	bundling sync.WaitGroup
}

// Close fails the calls under way.
func (c *Client) Close() {
	c.bundles.waiting.Close()
	_ = c.ClientConn.Close() // fails only if it is closed already
	c.bundling.Wait()
}

// Dial makes a client, and starts to connect it.
func Dial(config ClientConfig) (*Client, error) {
	router := newRouter()
	bundles := newBundler(config.Timeout, router)
	conn, err := grpc.NewClient(scheme+":///"+config.Service, append(DialOptions(config.Credentials),
		grpc.WithResolvers(replicas{config.Targets, config.Resolver, router}),
		grpc.WithDefaultServiceConfig(`{"loadBalancingConfig":[{"`+balancerName+`":{}}]}`),
		grpc.WithChainUnaryInterceptor(config.interceptor(), bundles.intercept, router.interceptBatch),
	)...)
	if err != nil {
		return nil, err
	}
	conn.Connect()
	client := &Client{ClientConn: conn, bundles: bundles}
	client.bundling.Go(func() { bundles.run(conn) })
	return client, nil
}

// interceptor gives the caller the errors that it would get in one process, and keeps internal addresses from it.
func (c ClientConfig) interceptor() grpc.UnaryClientInterceptor {
	away := apierror.New(codes.Unavailable, apierror.ReasonUnavailable,
		"the %s service did not answer; the request may or may not have taken effect, so retry it with the same idempotency key", c.Service)
	away.RetryAfter = time.Second
	outageLog := &rate.Sometimes{Interval: time.Second}
	return func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		// gRPC keeps the bytes of a cancelled call for as long as its peer is frozen. So an emit outlasts a caller that
		// hangs up, and its body goes on counting against the gateway's budget.
		if strings.HasPrefix(method, "/hookwharf.v1.EmitService/") {
			ctx = context.WithoutCancel(ctx)
		}
		if method != bundledMethod { // its bundle has the timeout
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, c.Timeout)
			defer cancel()
		}
		err := invoke(ctx, method, request, reply, conn, options...)
		if err == nil || len(status.Convert(err).Details()) > 0 {
			return err
		}
		// A string that is not UTF-8 cannot be serialized, so the server never saw it.
		if refusal := checkText(request); refusal != nil {
			return refusal
		}
		if code := status.Code(err); code != codes.Unavailable && code != codes.DeadlineExceeded {
			return err
		}
		outageLog.Do(func() { c.Logger.WarnContext(ctx, "a service did not answer", "peer", c.Service, "error", err) })
		return away
	}
}
