// Package client is Hookwharf's Go SDK. It speaks gRPC, with the messages of pkg/api, and gives every call a deadline, a
// typed *Error, and retries wherever a repeat cannot take effect twice.
//
//	hookwharf, err := client.New(client.Config{Target: "hookwharf.internal:9090", Key: key})
//	…
//	accepted, err := hookwharf.Emit(ctx, &hookwharfv1.EmitRequest{TeamId: "acme", Type: "invoice.paid", Data: data})
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
)

// The defaults of Config.
const (
	DefaultTimeout     = 30 * time.Second
	DefaultMaxAttempts = 5
)

// maxResponse is above the largest page of any list.
const maxResponse = 32 << 20

// Config says where the service is and who calls it.
type Config struct {
	// Target is the gRPC address, as host:port, of the all-in-one process or of the registration service.
	Target string
	// EmitTarget is the materializer's address, where the services run apart. The default is Target.
	EmitTarget string
	// Key is an API key.
	Key string
	// Team is the team for which an admin or host key acts. WithTeam overrides it for one call.
	Team string
	// TLS, if nil, means no TLS to a loopback address, and TLS with the system's roots to any other.
	TLS *tls.Config
	// Plaintext sends everything, the key included, unencrypted to any address.
	Plaintext bool
	// Timeout bounds each attempt. The call's context bounds them all together.
	Timeout time.Duration
	// MaxAttempts is the most times that one call is sent. 1 turns retries off.
	MaxAttempts int
	// DialOptions are added last, for tracing and the like.
	DialOptions []grpc.DialOption
	// Transport, if set, carries the calls, and the client dials nothing. The caller closes it.
	Transport grpc.ClientConnInterface
}

// Client is safe for concurrent use. Keep one for the life of the program.
type Client struct {
	// Emit, EmitBatch and EmitStream.
	hookwharfv1.EmitServiceClient

	Admin      Admin
	Endpoints  hookwharfv1.EndpointServiceClient
	Deliveries hookwharfv1.DeliveryServiceClient
	Replays    hookwharfv1.ReplayServiceClient
	Events     hookwharfv1.EventServiceClient
	Callbacks  hookwharfv1.CallbackServiceClient

	conn *conn
}

// Admin holds the calls under /admin and /briefing.
type Admin struct {
	hookwharfv1.ChorusServiceClient
	hookwharfv1.AccountServiceClient
	hookwharfv1.ControlServiceClient
	hookwharfv1.SessionServiceClient
}

// ReplayDelivery is ReplayWebhookDelivery, under the name that Chorus's SDK gives it.
func (a Admin) ReplayDelivery(
	ctx context.Context, request *hookwharfv1.ReplayWebhookDeliveryRequest, options ...grpc.CallOption,
) (*hookwharfv1.WebhookDelivery, error) {
	return a.ReplayWebhookDelivery(ctx, request, options...)
}

// New makes a client. It connects on the first call.
func New(config Config) (*Client, error) {
	switch {
	case config.Target == "" && config.Transport == nil || config.Key == "":
		return nil, errors.New("hookwharf: Target and Key are required")
	case config.Transport == nil && (strings.HasPrefix(config.Target, "http://") || strings.HasPrefix(config.Target, "https://")):
		return nil, errors.New("hookwharf: the target is the gRPC address as host:port, not the REST URL")
	case config.Timeout < 0 || config.MaxAttempts < 0:
		return nil, errors.New("hookwharf: Timeout and MaxAttempts may not be negative")
	}
	config.Timeout, config.MaxAttempts = cmp.Or(config.Timeout, DefaultTimeout), cmp.Or(config.MaxAttempts, DefaultMaxAttempts)
	c := &conn{config: config}
	if err := c.connect(); err != nil {
		return nil, err
	}
	return &Client{
		EmitServiceClient: hookwharfv1.NewEmitServiceClient(c),
		Admin: Admin{
			ChorusServiceClient:  hookwharfv1.NewChorusServiceClient(c),
			AccountServiceClient: hookwharfv1.NewAccountServiceClient(c),
			ControlServiceClient: hookwharfv1.NewControlServiceClient(c),
			SessionServiceClient: hookwharfv1.NewSessionServiceClient(c),
		},
		Endpoints:  hookwharfv1.NewEndpointServiceClient(c),
		Deliveries: hookwharfv1.NewDeliveryServiceClient(c),
		Replays:    hookwharfv1.NewReplayServiceClient(c),
		Events:     hookwharfv1.NewEventServiceClient(c),
		Callbacks:  hookwharfv1.NewCallbackServiceClient(c),
		conn:       c,
	}, nil
}

// Conn is the connection behind the client, with its key, deadlines, retries and errors, for calls made by name.
func (c *Client) Conn() grpc.ClientConnInterface { return c.conn }

// Close ends the connections and the calls in progress.
func (c *Client) Close() error {
	if c.conn.config.Transport != nil {
		return nil
	}
	return errors.Join(c.conn.control.Close(), c.conn.emit.Close())
}

func (c *conn) connect() (err error) {
	if c.config.Transport != nil {
		return nil
	}
	if c.control, err = c.config.dial(c.config.Target); err != nil {
		return err
	}
	if c.emit, err = c.config.dial(cmp.Or(c.config.EmitTarget, c.config.Target)); err != nil {
		return errors.Join(err, c.control.Close())
	}
	return nil
}

func (c Config) dial(target string) (*grpc.ClientConn, error) {
	security := credentials.NewTLS(c.TLS)
	if c.Plaintext || c.TLS == nil && isLoopback(target) {
		security = insecure.NewCredentials()
	}
	// gRPC's own pace, from one second to two minutes, would outlast every retry.
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = firstDelay/2, 2*time.Second
	conn, err := grpc.NewClient(target, append([]grpc.DialOption{
		grpc.WithTransportCredentials(security),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 20 * time.Second}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxResponse)),
		grpc.WithDisableServiceConfig(),
	}, c.DialOptions...)...)
	if err != nil {
		return nil, fmt.Errorf("hookwharf: target %s: %w", target, err)
	}
	return conn, nil
}

func isLoopback(target string) bool {
	host, _, _ := net.SplitHostPort(target)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}
