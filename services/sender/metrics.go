package sender

import (
	"context"
	"errors"
	"fmt"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// registerMetrics uses observable instruments, which add no cost to a request.
func (s *Sender) registerMetrics() (unregister func(), err error) {
	meter := otel.Meter("hookwharf")
	localFaults, err := meter.Int64ObservableCounter("hookwharf.sender.local_faults",
		metric.WithDescription("Requests that were not sent because the sender's resolver, proxy or file descriptors failed."))
	instruments := []metric.Observable{localFaults}
	newGauge := func(name, description string) metric.Int64Observable {
		gauge, gaugeErr := meter.Int64ObservableGauge("hookwharf.sender."+name, metric.WithDescription(description))
		instruments, err = append(instruments, gauge), errors.Join(err, gaugeErr)
		return gauge
	}
	var (
		streams     = newGauge("streams", "Materializers that this sender has a stream to.")
		slots       = newGauge("slots", "Requests that this sender may have in flight.")
		inFlight    = newGauge("in_flight", "Requests in flight.")
		unconfirmed = newGauge("unconfirmed", "Results that no materializer has confirmed yet.")
		connections = newGauge("connections", "Open connections to receivers, idle ones included.")
	)
	registration, registerErr := meter.RegisterCallback(func(_ context.Context, observer metric.Observer) error {
		snapshot := s.tracker.getSnapshot()
		observer.ObserveInt64(streams, snapshot.streamCount)
		observer.ObserveInt64(slots, int64(s.config.Slots))
		observer.ObserveInt64(inFlight, snapshot.usage.slots-snapshot.unconfirmedCount)
		observer.ObserveInt64(unconfirmed, snapshot.unconfirmedCount)
		observer.ObserveInt64(connections, s.countConnections())
		for cause, count := range s.localFaultCounts {
			observer.ObserveInt64(localFaults, count.Load(), metric.WithAttributes(attribute.String("cause", string(cause))))
		}
		return nil
	}, instruments...)
	if err = errors.Join(err, registerErr); err != nil {
		return nil, fmt.Errorf("register the sender's metrics: %w", err)
	}
	return func() { _ = registration.Unregister() }, nil
}

func (s *Sender) countConnections() (count int64) {
	for _, transport := range s.transports {
		if counter, ok := transport.(interface{ ConnectionCount() int64 }); ok {
			count += counter.ConnectionCount()
		}
	}
	return count
}
