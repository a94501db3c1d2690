package rollup

import (
	"context"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
)

var (
	durationHistogram, _ = otel.Meter("hookwharf").Float64Histogram("hookwharf.attempt.duration",
		metric.WithDescription("How long receivers took."), metric.WithUnit("s"),
		metric.WithExplicitBucketBoundaries(0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 15, 30))
	delayHistogram, _ = otel.Meter("hookwharf").Float64Histogram("hookwharf.attempt.delay",
		metric.WithDescription("From an event's emit to the start of a first attempt."), metric.WithUnit("s"),
		metric.WithExplicitBucketBoundaries(0.005, 0.025, 0.1, 0.25, 1, 5, 30, 300, 3600))
)

// series is the labels of hookwharf_attempts_total.
type series struct {
	profile string
	status  delivery.Status
}

// RecordDelay records how long a first attempt waited.
func RecordDelay(delay time.Duration) {
	delayHistogram.Record(context.Background(), max(delay, 0).Seconds())
}

// registerMetrics reports the totals whenever metrics are collected, independently of the writes to the database.
func (r *Recorder) registerMetrics() (unregister func()) {
	meter := otel.Meter("hookwharf")
	// These fail only for an invalid instrument name.
	attempts, _ := meter.Int64ObservableCounter("hookwharf.attempts", metric.WithDescription("Attempts recorded, by profile and status."))
	registration, _ := meter.RegisterCallback(func(_ context.Context, observer metric.Observer) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		for s, total := range r.totals {
			observer.ObserveInt64(attempts, total,
				metric.WithAttributes(attribute.String("profile", s.profile), attribute.String("status", string(s.status))))
		}
		return nil
	}, attempts)
	return func() { _ = registration.Unregister() }
}
