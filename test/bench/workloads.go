package main

import (
	"fmt"
	"slices"
)

// The values of -suite.
const (
	mainSuite  = "main"
	noisySuite = "noisy"
	extraSuite = "extra"
)

const postgresTimeTitle = "The same, PostgreSQL's processor time for a delivery"

var (
	pacedTraffic = traffic{pace: 200}

	restTrial, restBaseline, restLimit = newComparedTrials("rest", 1, target{}, traffic{})
	pacedTrial, pacedBaseline, _       = newComparedTrials("paced", 1, target{}, pacedTraffic)
)

func listGroups() []group {
	return slices.Concat(
		setSuite(mainSuite, slices.Concat(listBaselineGroups(), listFeatureGroups(), listInputGroups(), listSizeGroups())),
		setSuite(noisySuite, listNoisyGroups()), setSuite(extraSuite, listExtraGroups()),
	)
}

func setSuite(suite string, groups []group) []group {
	for i := range groups {
		groups[i].suite = suite
	}
	return groups
}

// newRow names the workload after its trial. against may be nil.
func newRow(title string, m *metric, t, against *trial) workload {
	return workload{name: t.name, title: title, metric: m, trial: t, against: against}
}

func (w workload) withName(name string) workload { w.name = name; return w }
func (w workload) withLimit(t *trial) workload   { w.limit = t; return w }
func (w workload) withPrevious() workload        { w.comparesPrevious = true; return w }

func newBaselineRow(name, title string, to target, t traffic) workload {
	own, baseline, _ := newComparedTrials(name, 1, to, t)
	return newRow(title, rate, own, baseline)
}

// listBaselineGroups returns the workloads that the baseline also runs, and their variants by way of emitting.
func listBaselineGroups() []group {
	newWayTrial := func(name string, t traffic) *trial { return newEndpointTrial(name, allInOne, t, nil) }
	tenTrial, tenBaseline, tenLimit := newComparedTrials("ten", 10, target{}, traffic{})
	https := newBaselineRow("https", "An HTTPS receiver", target{transport: overTLS}, traffic{})
	return []group{
		{workloads: []workload{
			newRow("One endpoint, one REST request an event", rate, restTrial, restBaseline).withLimit(restLimit).withPrevious(),
			newRow(postgresTimeTitle, postgresTime, restTrial, restBaseline).withPrevious(),
			newRow("One endpoint, one gRPC call an event", rate, newWayTrial("grpc", traffic{way: byGRPC}), restBaseline),
			newRow("One endpoint, REST batches of 100", rate, newWayTrial("batch", traffic{way: byBatches}), restBaseline),
			newRow("One endpoint, a gRPC stream", rate, newWayTrial("stream", traffic{way: byStream}), restBaseline),
		}},
		{workloads: []workload{
			newBaselineRow("nethttp", "REST, from a net/http load generator", target{}, traffic{way: byNetHTTP}),
		}},
		{workloads: []workload{
			newRow("Ten endpoints an event", rate, tenTrial, tenBaseline).withLimit(tenLimit).withPrevious(),
			newRow(postgresTimeTitle, postgresTime, tenTrial, tenBaseline).withPrevious(),
		}},
		{workloads: []workload{
			newRow("SQL emit, one transaction an event: PostgreSQL's processor time for a delivery", postgresTime,
				newWayTrial("sql-cpu", traffic{way: ways["sql"]}), nil).withPrevious(),
		}},
		{lengthFactor: 2, workloads: []workload{
			newRow("Emit to receipt at 200 events/s, p50", p50, pacedTrial, pacedBaseline).withName("latency"),
			newRow("The same, p99", p99, pacedTrial, pacedBaseline).withName("latency"),
			newRow("The same, processor time of service and PostgreSQL for a delivery", combinedTime, pacedTrial, pacedBaseline).withName("latency"),
			newRow("SQL emit to receipt at 200 events/s, p99", p99, newWayTrial("sql", traffic{way: bySQL, pace: 200}), nil),
		}},
		{workloads: []workload{newBaselineRow("small", "Payloads of 200 B", target{}, traffic{size: 200})}},
		{workloads: []workload{newBaselineRow("medium", "Payloads of 8 KiB", target{}, traffic{size: 8 << 10})}},
		{workloads: []workload{newBaselineRow("large", "Payloads of 250 KiB", target{}, traffic{size: 250 << 10})}},
		{workloads: []workload{
			https,
			newRow("An HTTPS receiver with OAuth2", rate, newTrial("oauth2", measureOAuth2), https.trial),
			newRow("An HTTPS receiver with a client certificate", rate, newTrial("mtls", measureClientCertificate), https.trial),
		}},
	}
}

func listFeatureGroups() []group {
	filter := object{"filters": object{"expression": `data.currency == "EUR" && data.total > 100`}}
	return []group{
		{workloads: []workload{
			newRow("An idempotency key on every event", rate, newEndpointTrial("keys", allInOne, traffic{shape: setIdempotencyKey}, nil), restTrial),
			newRow("Two tags on every event", rate, newEndpointTrial("tags", allInOne, traffic{shape: setTags}, nil), restTrial),
			newRow("A CEL filter", rate, newEndpointTrial("cel", allInOne, traffic{}, filter), restTrial),
		}},
		{workloads: []workload{
			newRow("The `chorus` profile", rate, newChorusTrial("chorus", 1), restTrial),
			newRow("The `chab` profile", rate, newTrial("chab", measureChab), restTrial),
			newRow("`chorus` with 1,000 webhooks, of which one matches", rate, newChorusTrial("webhooks", 1000), restTrial),
			newRow("Four separate processes", rate, newEndpointTrial("split", fourProcesses, traffic{}, nil), restTrial),
		}},
	}
}

// listInputGroups returns less regular traffic, with the rate and PostgreSQL's time against the previous binary.
func listInputGroups() []group {
	newGroup := func(title string, m *metric, t, against *trial) group {
		return group{workloads: []workload{newRow(title, m, t, against).withPrevious(), newRow(postgresTimeTitle, postgresTime, t, against).withPrevious()}}
	}
	return []group{
		newGroup("1,000 teams, 10,000 endpoints", rate, newTrial("teams", measureManyTeams), restTrial),
		newGroup("Skewed fan-out: one event in 100 goes to 100 endpoints", rate, newTrial("skew", measureSkewedFanOut), nil),
		newGroup("10% of first attempts fail", steady, newTrial("failing", measureFailures), nil),
		newGroup("16 receivers that take 50 ms", steady, newTrial("delayed", measureDelayedResponses), nil),
		newGroup("Two materializers and two senders, 64 teams", rate, newTrial("replicas", measureTwoMaterializers), nil),
	}
}

// listSizeGroups returns the workloads with large tables or many requests in flight.
func listSizeGroups() []group {
	const readsTitle = "The slowest list, get, replay, metrics or dashboard request"
	newScaleOutGroup := func(name, teams string, teamCount int) group {
		return group{lengthFactor: 2, workloads: []workload{newRow(
			"Two materializers and two senders, receivers that take 1 s, "+teams, rate,
			newScaleOutTrial(name, twoReplicas, teamCount), newScaleOutTrial("one-of-each", fourProcesses, teamCount),
		)}}
	}
	return []group{
		newScaleOutGroup("scale-one", "one team", 1),
		newScaleOutGroup("scale-many", "64 teams", 64),
		{lengthFactor: 2, workloads: []workload{
			newRow("2,000 receivers that each take 1 s, of the rate that the slots allow", slotUse, newSingleRunTrial("slow", measureSlotUse), nil),
			newRow("p99 beside a backlog of 500,000 being drained", p99, newSingleRunTrial("backlog", measureBesideBacklog), nil),
			newRow("Idle: services and database together, of a core", idleUse, newSingleRunTrial("idle", measureIdleUse), nil),
		}},
		{workloads: []workload{
			newRow("5 million attempts, 500,000 future retries, retention running", rate, newTrial("history", measureHistoryRate), restTrial),
			newRow(readsTitle+" on that history, p99", readTime, newSingleRunTrial("reads", measureHistoryReads), nil),
		}},
		{workloads: []workload{newRow(readsTitle+" on 100,000 endpoints, p99", readTime, newSingleRunTrial("endpoints", measureEndpointReads), nil)}},
		{workloads: []workload{newRow("First delivery after a start, with 5 million queued", duration, newTrial("startup", measureFirstDelivery), nil)}},
		{lengthFactor: 2, workloads: []workload{newRow(
			fmt.Sprintf("After a snapshot has been open for %s under full load", *snapshotAge), rate,
			newSingleRunTrial("snapshot", measureOldSnapshot), newSingleRunTrial(restTrial.name, restTrial.measure),
		)}},
	}
}

func listExtraGroups() []group {
	withoutTelemetry := newEndpointTrial("no-telemetry", topology{env: []string{"OTEL_SDK_DISABLED=true"}}, traffic{}, nil)
	cancelTrial := newSingleRunTrial("cancel", measureCancellation)
	return []group{
		{workloads: []workload{
			newRow("Telemetry at its defaults", rate, restTrial, withoutTelemetry).withName("telemetry"),
			newRow("`ordered` over 1,000 keys", rate, newEndpointTrial("ordered", allInOne, traffic{shape: setOrderingKey}, object{"ordered": true}), restTrial),
		}},
		{workloads: []workload{newRow("p99 beside 200 endpoints that hang", p99, newTrial("hang", measureBesideHangingEndpoints), pacedTrial)}},
		{lengthFactor: 2, workloads: []workload{
			newRow("What a SQL emit adds to a transaction", addedTime, newSingleRunTrial("transaction", measureTransaction), nil),
			newRow("`hookwharf emit --file` with 100,000 events", intake, newSingleRunTrial("cli", measureCommandLine), nil),
			newRow("`hookwharf relay` with 100,000 events", intake, newSingleRunTrial("relay", measureRelay), nil),
			newRow("Accepting a replay of 5,000 events", duration, newSingleRunTrial("replay", measureReplay), nil),
			newRow("Cancelling a million queued events, until the last request", duration, cancelTrial, nil),
			newRow("Another endpoint's p99 meanwhile", p99, cancelTrial, nil),
		}},
	}
}
