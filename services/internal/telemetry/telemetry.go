// Package telemetry installs the OpenTelemetry providers that the services reach through the global API. Metrics are
// always there for Prometheus to scrape. OTLP, for metrics and traces, follows the standard OTEL_* variables and is off
// until an endpoint is set.
package telemetry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/exemplar"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"
)

var tracing atomic.Bool

// Tracing reports whether spans are exported. A hot path asks before it builds one.
func Tracing() bool { return tracing.Load() }

// Telemetry is the process's providers.
type Telemetry struct {
	// Metrics serves the Prometheus text format.
	Metrics http.Handler

	meters  *metric.MeterProvider
	tracers *trace.TracerProvider
}

// Start installs the providers. Call it once, before the services are made.
func Start(ctx context.Context, service, version string, logger *slog.Logger) (*Telemetry, error) {
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return &Telemetry{Metrics: http.NotFoundHandler(), meters: metric.NewMeterProvider()}, nil
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { logger.Warn("telemetry failed", "error", err) }))
	otel.SetTextMapPropagator(propagation.TraceContext{})
	self, err := detectResource(ctx, service, version, logger)
	if err != nil {
		return nil, fmt.Errorf("read OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	t := &Telemetry{}
	if err := t.startMetrics(ctx, self, logger); err != nil {
		return nil, fmt.Errorf("export metrics: %w", err)
	}
	if err := t.startTraces(ctx, self, logger); err != nil {
		return nil, fmt.Errorf("export traces: %w", err)
	}
	return t, nil
}

func (t *Telemetry) startMetrics(ctx context.Context, self *resource.Resource, logger *slog.Logger) error {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	scraped, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo())
	if err != nil {
		return err
	}
	// Some gauges ask the database, and the page needs no key.
	const concurrentScrapes = 4
	t.Metrics = promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: concurrentScrapes})
	options := []metric.Option{metric.WithResource(self), metric.WithReader(scraped), metric.WithExemplarFilter(exemplar.AlwaysOffFilter)}

	pushed, err := newExporter("METRICS", logger,
		func() (metric.Exporter, error) { return otlpmetricgrpc.New(ctx) },
		func() (metric.Exporter, error) { return otlpmetrichttp.New(ctx) })
	if err != nil {
		return err
	}
	if pushed != nil {
		options = append(options, metric.WithReader(metric.NewPeriodicReader(pushed)))
	}
	t.meters = metric.NewMeterProvider(options...)
	otel.SetMeterProvider(t.meters)
	return nil
}

func (t *Telemetry) startTraces(ctx context.Context, self *resource.Resource, logger *slog.Logger) error {
	pushed, err := newExporter("TRACES", logger,
		func() (trace.SpanExporter, error) { return otlptracegrpc.New(ctx) },
		func() (trace.SpanExporter, error) { return otlptracehttp.New(ctx) })
	if err != nil || pushed == nil {
		return err
	}
	t.tracers = trace.NewTracerProvider(trace.WithResource(self), trace.WithBatcher(pushed))
	otel.SetTracerProvider(t.tracers)
	tracing.Store(true)
	return nil
}

// Stop sends what is still buffered.
func (t *Telemetry) Stop(ctx context.Context) error {
	var err error
	if t.tracers != nil {
		err = t.tracers.Shutdown(ctx)
	}
	return errors.Join(err, t.meters.Shutdown(ctx))
}
