package sandbox

import (
	"context"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// The values of the label "reason", with the two Limit values. The last two are local faults.
const (
	exitReasonIdle        = "idle"
	exitReasonRecycled    = "recycled"
	exitReasonLost        = "lost"
	exitReasonStartFailed = "start_failed"
)

type poolMetrics struct {
	program           attribute.KeyValue
	programLabel      []metric.AddOption
	processes         metric.Int64UpDownCounter
	exits             metric.Int64Counter
	cpuTime, waitTime metric.Float64Counter
}

func newPoolMetrics(programName string) poolMetrics {
	meter, m := otel.Meter("hookwharf"), poolMetrics{program: attribute.String("program", programName)}
	m.programLabel = []metric.AddOption{metric.WithAttributes(m.program)}
	// These fail only for an invalid instrument name.
	m.processes, _ = meter.Int64UpDownCounter("hookwharf.sandbox.processes",
		metric.WithDescription("Sandbox processes that are running."))
	m.exits, _ = meter.Int64Counter("hookwharf.sandbox.exits",
		metric.WithDescription("Sandbox processes that ended or did not start, by reason."))
	m.cpuTime, _ = meter.Float64Counter("hookwharf.sandbox.cpu", metric.WithUnit("s"),
		metric.WithDescription("Processor time charged to teams for their code."))
	m.waitTime, _ = meter.Float64Counter("hookwharf.sandbox.wait", metric.WithUnit("s"),
		metric.WithDescription("Time that teams' code waited for its turn."))
	return m
}

// createSeries reports zeros, so that an alert on an increase sees the first one.
func (m poolMetrics) createSeries() {
	m.addProcesses(0)
	m.recordTurn(0, 0)
	for _, reason := range []string{exitReasonLost, exitReasonStartFailed, string(CPUTimeLimit), string(MemoryLimit)} {
		m.addExits(reason, 0)
	}
}

func (m poolMetrics) addProcesses(delta int64) {
	m.processes.Add(context.Background(), delta, m.programLabel...)
}

func (m poolMetrics) recordExit(reason string) { m.addExits(reason, 1) }

func (m poolMetrics) addExits(reason string, count int64) {
	m.exits.Add(context.Background(), count, metric.WithAttributes(m.program, attribute.String("reason", reason)))
}

func (m poolMetrics) recordTurn(waitTime, cpuTime time.Duration) {
	m.waitTime.Add(context.Background(), waitTime.Seconds(), m.programLabel...)
	m.cpuTime.Add(context.Background(), cpuTime.Seconds(), m.programLabel...)
}
