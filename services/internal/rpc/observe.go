package rpc

import (
	"context"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	spancodes "go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/headers"
	"github.com/hookwharf/hookwharf/services/internal/telemetry"
)

var tracer = otel.Tracer("hookwharf")

// withRemoteParent continues the caller's trace, if it sent one.
func withRemoteParent(ctx context.Context) context.Context {
	parent := headers.First(ctx, headers.TraceParent)
	if parent == "" {
		return ctx
	}
	return telemetry.ExtractTraceContext(ctx, parent, strings.Join(headers.All(ctx, headers.TraceState), ","))
}

// startSpan returns a nil span when nothing would receive it.
func startSpan(ctx context.Context, method string) (context.Context, trace.Span) {
	ctx = withRemoteParent(ctx)
	if !telemetry.Tracing() || method == healthCheck || method == api.CallerService_Identify_FullMethodName {
		return ctx, nil
	}
	return tracer.Start(ctx, method[1:], trace.WithSpanKind(trace.SpanKindServer))
}

const healthCheck = "/grpc.health.v1.Health/Check"

// endSpan records the code alone: a message may quote the caller's input.
func endSpan(span trace.Span, err error) {
	if span == nil {
		return
	}
	if err != nil {
		span.SetStatus(spancodes.Error, status.Code(err).String())
	}
	span.End()
}

type meter struct{ duration metric.Float64Histogram }

func newMeter() meter {
	duration, err := otel.Meter("hookwharf").Float64Histogram("hookwharf.rpc.duration", metric.WithUnit("s"),
		metric.WithDescription("API calls, by REST or gRPC, and how long they took."),
		metric.WithExplicitBucketBoundaries(.001, .0025, .005, .01, .025, .05, .1, .25, 1, 5))
	if err != nil {
		otel.Handle(err)
	}
	return meter{duration}
}

func (m meter) record(ctx context.Context, called *method, name string, started time.Time, err error) {
	labels := called.succeeded
	if err != nil {
		labels = outcome(name, status.Code(err))
	}
	m.duration.Record(ctx, time.Since(started).Seconds(), labels...)
}

func outcome(method string, code codes.Code) []metric.RecordOption {
	return []metric.RecordOption{metric.WithAttributes(attribute.String("method", method[1:]), attribute.String("code", code.String()))}
}
