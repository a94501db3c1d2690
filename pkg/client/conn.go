package client

import (
	"context"
	"math/rand/v2"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

const (
	teamHeader = "hookwharf-team"
	keyHeader  = "idempotency-key"

	// The waits between attempts double from firstDelay. A service that asks for more than maxDelay gets no retry.
	firstDelay = 200 * time.Millisecond
	maxDelay   = 30 * time.Second
)

// WithTeam makes an admin or host key act for a team in the calls made with the context.
func WithTeam(ctx context.Context, team string) context.Context {
	return withHeader(ctx, teamHeader, team)
}

// WithIdempotencyKey sets the idempotency key of one emit or other mutation. In a batch, each event gets KEY:INDEX. An
// idempotency_key in the request takes precedence. Without either, the call generates a key, which covers the client's
// retries but not a restart of the program.
func WithIdempotencyKey(ctx context.Context, key string) context.Context {
	return withHeader(ctx, keyHeader, key)
}

func withHeader(ctx context.Context, name, value string) context.Context {
	headers := headersOf(ctx)
	headers.Set(name, value)
	return metadata.NewOutgoingContext(ctx, headers)
}

// headersOf returns a copy of the context's outgoing metadata.
func headersOf(ctx context.Context) metadata.MD {
	if headers, ok := metadata.FromOutgoingContext(ctx); ok {
		return headers
	}
	return metadata.MD{}
}

// conn is what the generated clients call through.
type conn struct {
	config        Config
	control, emit *grpc.ClientConn
}

func (c *conn) route(method string) grpc.ClientConnInterface {
	if c.config.Transport != nil {
		return c.config.Transport
	}
	if service, _ := split(method); service == "EmitService" {
		return c.emit
	}
	return c.control
}

// split takes /hookwharf.v1.EmitService/Emit apart.
func split(method string) (service, call string) {
	service, call, _ = strings.Cut(strings.TrimPrefix(method, "/hookwharf.v1."), "/")
	return service, call
}

func (c *conn) headers(ctx context.Context) (metadata.MD, error) {
	headers := headersOf(ctx)
	headers.Set("authorization", "Bearer "+c.config.Key)
	if c.config.Team != "" && len(headers[teamHeader]) == 0 {
		headers.Set(teamHeader, c.config.Team)
	}
	for _, name := range [...]string{"authorization", teamHeader, keyHeader} {
		if strings.ContainsFunc(strings.Join(headers[name], ""), func(r rune) bool { return r < ' ' || r > '~' }) {
			return nil, ErrorOf(status.New(codes.InvalidArgument, name+" must be printable ASCII"))
		}
	}
	return headers, nil
}

// NewStream adds the key. A stream has no deadline but its context's, and is not retried.
func (c *conn) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	headers, err := c.headers(ctx)
	if err != nil {
		return nil, err
	}
	return c.route(method).NewStream(metadata.NewOutgoingContext(ctx, headers), desc, method, options...)
}

func (c *conn) Invoke(ctx context.Context, method string, request, response any, options ...grpc.CallOption) error {
	headers, err := c.headers(ctx)
	if err != nil {
		return err
	}
	repeatable := false
	if c.config.MaxAttempts > 1 {
		request, repeatable = makeRepeatable(method, request, headers)
	}
	ctx = metadata.NewOutgoingContext(ctx, headers)
	for attempt, delay := 1, firstDelay; ; attempt, delay = attempt+1, min(2*delay, maxDelay) {
		attemptCtx, cancel := context.WithTimeout(ctx, c.config.Timeout)
		err := c.route(method).Invoke(attemptCtx, method, request, response, options...)
		cancel()
		if err == nil {
			return nil
		}
		failure := ErrorOf(status.Convert(err))
		// A rate limit is the one retryable answer that is sure to have changed nothing.
		again := failure.Retryable() && (repeatable || failure.Is(ErrRateLimited))
		if !again || attempt == c.config.MaxAttempts || failure.RetryAfter > maxDelay ||
			!pause(ctx, max(failure.RetryAfter, delay/2+rand.N(delay))) { //nolint:gosec // jitter
			return failure
		}
	}
}

// pause waits, and reports whether the context outlived the wait.
func pause(ctx context.Context, wait time.Duration) bool {
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < wait {
		return false
	}
	select {
	case <-time.After(wait):
		return true
	case <-ctx.Done():
		return false
	}
}
