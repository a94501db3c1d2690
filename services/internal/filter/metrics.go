package filter

import (
	"context"
	"sync/atomic"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// mode is where an expression was evaluated.
type mode int

const (
	modeInline mode = iota
	modeInProcess
	modeSandbox
)

var (
	modeLabels    = [...]string{modeInline: "inline", modeInProcess: "in_process", modeSandbox: "sandbox"}
	outcomeLabels = [...]string{NoMatch: "no_match", Match: "match", LimitExceeded: "limit_exceeded"}
)

// evaluationCounters are read when metrics are collected, so an evaluation costs one atomic addition.
type evaluationCounters [len(modeLabels)][len(outcomeLabels)]atomic.Int64

func (c *evaluationCounters) add(m mode, results ...Result) {
	for _, result := range results {
		c[m][result.Status].Add(1)
	}
}

func (c *evaluationCounters) registerMetric() (metric.Registration, error) {
	meter := otel.Meter("hookwharf")
	evaluations, err := meter.Int64ObservableCounter("hookwharf.filter.evaluations",
		metric.WithDescription("Evaluations of filter expressions, by outcome and by where they ran."))
	if err != nil {
		return nil, err
	}
	return meter.RegisterCallback(func(_ context.Context, observer metric.Observer) error {
		for m, modeLabel := range modeLabels {
			for status, outcomeLabel := range outcomeLabels {
				observer.ObserveInt64(evaluations, c[m][status].Load(),
					metric.WithAttributes(attribute.String("mode", modeLabel), attribute.String("outcome", outcomeLabel)))
			}
		}
		return nil
	}, evaluations)
}
