package stage

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// Stage is one named stage's metrics. Run makes its own; a stage that consumes a queue calls Start, and Retry for each
// batch from one goroutine.
type Stage struct {
	name         string
	logger       *slog.Logger
	registration metric.Registration
	// busySince is when the current step was first tried, in Unix nanoseconds, or 0 between steps.
	busySince    atomic.Int64
	failureCount atomic.Int64
}

// Start reports the stage's metrics until Stop.
func Start(logger *slog.Logger, name string) *Stage {
	s := &Stage{name: name, logger: logger}
	meter, labels := otel.Meter("hookwharf"), metric.WithAttributes(attribute.String("stage", name))
	// These fail only for an invalid instrument name.
	lastSuccess, _ := meter.Float64ObservableGauge("hookwharf.stage.last_success_timestamp", metric.WithUnit("s"),
		metric.WithDescription("Unix time up to which a background stage has done its work. It is the present while the stage is idle."))
	failures, _ := meter.Int64ObservableCounter("hookwharf.stage.failures", metric.WithDescription("Failed steps of a background stage."))
	s.registration, _ = meter.RegisterCallback(func(_ context.Context, observer metric.Observer) error {
		observer.ObserveFloat64(lastSuccess, float64(s.LastSuccess().UnixMilli())/1000, labels)
		observer.ObserveInt64(failures, s.failureCount.Load(), labels)
		return nil
	}, lastSuccess, failures)
	return s
}

// LastSuccess is the present for an idle stage, and otherwise the start of the step that has not succeeded yet.
func (s *Stage) LastSuccess() time.Time {
	if busySince := s.busySince.Load(); busySince != 0 {
		return time.Unix(0, busySince)
	}
	return time.Now()
}

// RecordFailure counts a failure of part of a step, which the step does not return.
func (s *Stage) RecordFailure() { s.failureCount.Add(1) }

// Stop removes the stage's metrics.
func (s *Stage) Stop() { _ = s.registration.Unregister() }
