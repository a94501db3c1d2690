// Package traces carries a trace through the database, from an emit to its fan-out and its attempts.
package traces

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"

	"github.com/hookwharf/hookwharf/services/internal/telemetry"
)

var tracer = otel.Tracer("hookwharf")

// Continue starts a span under a stored trace context. The caller ends it.
func Continue(stored, name string, options ...trace.SpanStartOption) (context.Context, trace.Span) {
	return tracer.Start(telemetry.DecodeTraceContext(context.Background(), stored), name, options...)
}
