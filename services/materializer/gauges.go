package materializer

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/materializer/internal/schedule"
)

// gaugeTimeout keeps a frozen database from holding up the metrics that would show it.
const gaugeTimeout = 2 * time.Second

// registerGauges reports the replica's state whenever metrics are collected.
func (m *Materializer) registerGauges() (unregister func(), err error) {
	meter := otel.Meter("hookwharf")
	outbox, err1 := meter.Float64ObservableGauge("hookwharf.outbox.oldest_age", metric.WithUnit("s"),
		metric.WithDescription("How long the first event in the outbox has waited. Absent while the database is away."))
	due, err2 := meter.Float64ObservableGauge("hookwharf.queue.oldest_due_age", metric.WithUnit("s"),
		metric.WithDescription("How long a delivery has been due, leaving out paused, rate-limited and dead endpoints."))
	senders, err3 := meter.Int64ObservableGauge("hookwharf.dispatch.senders", metric.WithDescription("Senders connected."))
	slots, err4 := meter.Int64ObservableGauge("hookwharf.dispatch.slots", metric.WithDescription("Slots that they offer."))
	leases, err5 := meter.Int64ObservableGauge("hookwharf.dispatch.leases", metric.WithDescription("Slots in use."))
	shards, err6 := meter.Int64ObservableGauge("hookwharf.shards.held", metric.WithDescription("Of 64. The replicas' sum should be 64."))
	registration, err := meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		loads, total := m.senders.GetLoads()
		var maxLag time.Duration
		m.table.UpdateSchedule(func(now time.Time, s *schedule.Schedule) { maxLag = s.GetMaxLag(now) })
		o.ObserveInt64(senders, int64(len(loads)))
		o.ObserveInt64(slots, int64(total.Slots))
		o.ObserveInt64(leases, int64(total.InFlight))
		o.ObserveInt64(shards, int64(bits.OnesCount64(uint64(m.getShards()))))
		o.ObserveFloat64(due, maxLag.Seconds())
		ctx, cancel := context.WithTimeout(ctx, gaugeTimeout)
		defer cancel()
		if age, err := queue.ReadOutboxAge(ctx, m.config.DB); err == nil {
			o.ObserveFloat64(outbox, age)
		}
		return nil
	}, outbox, due, senders, slots, leases, shards)
	if err := errors.Join(err1, err2, err3, err4, err5, err6, err); err != nil {
		return nil, fmt.Errorf("register gauges: %w", err)
	}
	return func() { _ = registration.Unregister() }, nil
}
