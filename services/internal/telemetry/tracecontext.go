package telemetry

import (
	"context"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/hookwharf/hookwharf/services/internal/headers"
)

// W3C Trace Context, "tracestate Limits": at least 512 characters are propagated, and members longer than 128 are
// removed first.
const (
	maxTraceStateLength = 512
	longMemberLength    = 128
)

// EncodeTraceContext returns the span context of ctx as one text for storage: the traceparent, then a space and the
// tracestate if there is one. It returns "" when ctx has no span context.
func EncodeTraceContext(ctx context.Context) string {
	traceParent, traceState := formatTraceContext(ctx)
	if traceState == "" {
		return traceParent
	}
	return traceParent + " " + traceState
}

// DecodeTraceContext returns ctx with the remote span context that EncodeTraceContext stored. A plain traceparent is
// also valid input. When stored is invalid, it returns ctx.
func DecodeTraceContext(ctx context.Context, stored string) context.Context {
	traceParent, traceState, _ := strings.Cut(stored, " ")
	return ExtractTraceContext(ctx, traceParent, traceState)
}

// ExtractTraceContext returns ctx with the remote span context that the two header values describe. An invalid
// traceState is ignored.
func ExtractTraceContext(ctx context.Context, traceParent, traceState string) context.Context {
	if traceParent == "" {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{headers.TraceParent: traceParent, headers.TraceState: traceState})
}

// AppendTraceHeaders appends the traceparent and tracestate of ctx to pairs, a list of alternating names and values.
// A header without a value is omitted.
func AppendTraceHeaders(ctx context.Context, pairs []string) []string {
	traceParent, traceState := formatTraceContext(ctx)
	if traceParent != "" {
		pairs = append(pairs, headers.TraceParent, traceParent)
	}
	if traceState != "" {
		pairs = append(pairs, headers.TraceState, traceState)
	}
	return pairs
}

func formatTraceContext(ctx context.Context) (traceParent, traceState string) {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return "", ""
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[headers.TraceParent], truncateTraceState(carrier[headers.TraceState])
}

// truncateTraceState removes whole members, long ones first and from the end, until traceState fits maxTraceStateLength.
func truncateTraceState(traceState string) string {
	for len(traceState) > maxTraceStateLength {
		members := strings.Split(traceState, ",")
		removedIndex := len(members) - 1
		for i, member := range members {
			if len(member) > longMemberLength {
				removedIndex = i
			}
		}
		traceState = strings.Join(slices.Delete(members, removedIndex, removedIndex+1), ",")
	}
	return traceState
}
