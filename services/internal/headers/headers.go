// Package headers names the gRPC metadata that the services read. The gateway fills it from the headers of the same names.
package headers

import (
	"context"

	"google.golang.org/grpc/metadata"
)

// The keys.
const (
	Authorization = "authorization"
	// Team is how an admin or host key names the team that it acts for.
	Team           = "hookwharf-team"
	IdempotencyKey = "idempotency-key"
	// RequestID names a request for the log.
	RequestID   = "x-request-id"
	TraceParent = "traceparent"
	TraceState  = "tracestate"
)

// Keys lists them.
var Keys = [...]string{Authorization, Team, IdempotencyKey, RequestID, TraceParent, TraceState}

// gRPC copies metadata at each read, which is a measurable part of an emit's cost. These keys hold metadata
// that is shared instead, and must not be modified.
type (
	incomingKey struct{}
	outgoingKey struct{}
)

// WithOutgoing returns the context for a call that sends exactly values. Add no further metadata to it.
func WithOutgoing(ctx context.Context, values metadata.MD) context.Context {
	return context.WithValue(metadata.NewOutgoingContext(ctx, values), outgoingKey{}, values)
}

// GetOutgoing returns the metadata that a call with ctx sends.
func GetOutgoing(ctx context.Context) metadata.MD {
	values, ok := ctx.Value(outgoingKey{}).(metadata.MD)
	if !ok {
		values, _ = metadata.FromOutgoingContext(ctx)
	}
	return values
}

// WithIncoming returns the context for the handler of a call that did not arrive as a gRPC call of its own.
func WithIncoming(ctx context.Context, values metadata.MD) context.Context {
	return context.WithValue(ctx, incomingKey{}, values)
}

// All returns the values that a call came with.
func All(ctx context.Context, key string) []string {
	if values, ok := ctx.Value(incomingKey{}).(metadata.MD); ok {
		return values[key]
	}
	return metadata.ValueFromIncomingContext(ctx, key)
}

// First returns the first of them, or "".
func First(ctx context.Context, key string) string {
	if values := All(ctx, key); len(values) > 0 {
		return values[0]
	}
	return ""
}
