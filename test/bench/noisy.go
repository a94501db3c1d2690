package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/hookwharf/hookwharf/test/harness"
)

// scenario is one way in which teams load what they share with the quiet team.
type scenario struct {
	name, title string
	// processes defaults to fourProcesses, and quietEventSize to 1 KiB.
	processes      topology
	quietEventSize int
	// setUp registers and seeds what the noise needs, and starts no load.
	setUp func(*noisyRun) noise
}

// noise is the load of a scenario.
type noise struct {
	// generate starts with the probes, before the restart and after it. Its context is cancelled after the kill.
	generate func(context.Context)
	// afterProbes is optional, and runs before the memory is read and the processes are killed.
	afterProbes func()
	// slowReceiver is set if the table shows its share of the sender's slots.
	slowReceiver *blockingReceiver
}

var roles = []string{harness.Gateway, harness.Registration, harness.Materializer, harness.Sender}

// phase has the metrics of one period of probing.
type phase struct {
	title                                        string
	restP99, sqlP99, apiP99, errorCount, slotUse *metric
	// By role. memoryUse is the percentage of the Helm chart's limit.
	memory, memoryUse map[string]*metric
}

var runningPhase, restartedPhase, resumedPhase = newPhase("running"), newPhase("restarted"), newPhase("resumed")

// takeoverThreshold is the p99 of restartedPhase from which resumedPhase follows it. The new materializer has then
// probably waited for the killed one's heartbeat to expire, and that wait hides the effect of the noise.
const takeoverThreshold = time.Second

func newPhase(title string) phase {
	p := phase{
		title: title, restP99: newMetric(title+" REST p99", " ms"), sqlP99: newMetric(title+" SQL p99", " ms"),
		apiP99: newMetric(title+" API p99", " ms"), errorCount: newMetric(title+" errors", ""), slotUse: newMetric(title+" slot use", "%"),
		memory: map[string]*metric{}, memoryUse: map[string]*metric{},
	}
	for _, role := range roles {
		p.memory[role], p.memoryUse[role] = newMetric(title+" "+role, " MiB"), newMetric(title+" "+role+" of limit", "%")
	}
	return p
}

func listNoisyGroups() (groups []group) {
	for _, s := range listScenarios() {
		groups = append(groups, group{lengthFactor: 2, workloads: []workload{newRow(s.title, nil, newSingleRunTrial(s.name, s.measure), nil)}})
	}
	return groups
}

// measure probes the quiet team beside the noise, kills and restarts every process, and probes again from readiness.
func (s scenario) measure(r *run) sample {
	if s.processes.materializerCount == 0 {
		s.processes = fourProcesses
	}
	s.processes.memoryLimits = readChartMemoryLimits(r.t)
	quietTeam := newProber(r, r.startServices(s.processes), cmp.Or(s.quietEventSize, 1024))
	noisy := &noisyRun{run: r, client: r.newHTTPClient()}
	n := s.setUp(noisy)
	quietTeam.runProbes(warmUp)

	r.sample = sample{}
	measureUntilKilled(quietTeam, n, func() phase {
		runningPhase.recordProbes(quietTeam)
		return runningPhase
	})
	r.launchProcesses()
	measureUntilKilled(quietTeam, n, func() phase {
		restartedPhase.recordProbes(quietTeam)
		if r.sample[restartedPhase.restP99] < milliseconds(takeoverThreshold) {
			return restartedPhase
		}
		restartedPhase.recordResources(r, n)
		resumedPhase.recordProbes(quietTeam)
		return resumedPhase
	})
	r.sample[acceptedNoise], r.sample[rejectedNoise] = float64(noisy.acceptedCount.Load()), float64(noisy.rejectedCount.Load())
	require.Positive(r.t, r.sample[acceptedNoise]+r.sample[rejectedNoise], "no noise request completed")
	return r.sample
}

// measureUntilKilled generates the noise while runProbes runs, records the resources of the phase that it returns, and
// kills every process with the noise in progress.
func measureUntilKilled(quietTeam *prober, n noise, runProbes func() phase) {
	stopNoise := startBackground(quietTeam.t, n.generate)
	p := runProbes()
	if n.afterProbes != nil {
		n.afterProbes()
	}
	p.recordResources(quietTeam.run, n)
	for _, process := range quietTeam.h.Processes("") {
		if !process.Running() {
			quietTeam.t.Errorf("%s: the %s exited", p.title, process.Role)
		}
		process.Kill()
	}
	stopNoise()
	if n.slowReceiver != nil {
		n.slowReceiver.releaseRequests()
	}
}

func (p phase) recordProbes(quietTeam *prober) {
	restEmit, sqlEmit, apiCall := quietTeam.runProbes(quietTeam.length)
	for m, result := range map[*metric]probeResult{p.restP99: restEmit, p.sqlP99: sqlEmit, p.apiP99: apiCall} {
		quietTeam.sample[m] = milliseconds(quantile(result.latencies, 0.99))
		quietTeam.sample[p.errorCount] += float64(len(result.errors))
		if len(result.errors) > 0 {
			quietTeam.t.Errorf("%s: %d of %d calls failed; the first: %v", m.label, len(result.errors), len(result.latencies), result.errors[0])
		}
	}
}

// recordResources records the peaks since the processes started: the noise's slots, and each role's largest process.
func (p phase) recordResources(r *run, n noise) {
	if n.slowReceiver != nil {
		_, peakInFlight := n.slowReceiver.getCounts()
		r.sample[p.slotUse] = 100 * float64(peakInFlight) / senderSlots
	}
	peaks, limits := r.memoryMonitor.getPeaks(), readChartMemoryLimits(r.t)
	for i, process := range r.h.Processes("") {
		role := process.Role
		r.sample[p.memory[role]] = max(r.sample[p.memory[role]], peaks[i])
		r.sample[p.memoryUse[role]] = 100 * r.sample[p.memory[role]] / limits[role]
		if peaks[i] > limits[role] {
			r.t.Errorf("%s: the %s used %.0f MiB, and the chart's limit is %.0f MiB", p.title, role, peaks[i], limits[role])
		}
	}
}

// readChartMemoryLimits returns the Helm chart's default memory limit of each role, in MiB.
func readChartMemoryLimits(t *harness.Scope) map[string]float64 {
	text, err := os.ReadFile(filepath.Join(harness.Root(t), "deploy/helm/hookwharf/values.yaml"))
	require.NoError(t, err)
	var sections map[string]yaml.Node
	require.NoError(t, yaml.Unmarshal(text, &sections))
	limits := map[string]float64{}
	for _, role := range roles {
		var values struct {
			Resources struct{ Limits struct{ Memory string } }
		}
		section := sections[role]
		require.NoError(t, section.Decode(&values))
		var mebibytes float64
		_, err := fmt.Sscanf(values.Resources.Limits.Memory, "%fMi", &mebibytes)
		require.NoError(t, err, "%s.resources.limits.memory must be in Mi", role)
		limits[role] = mebibytes
	}
	return limits
}

func formatNoisyHeader() string {
	return formatHeader("Noise", "Phase", "REST emit to receipt, p99", "SQL emit to receipt, p99", "API call, p99", "Errors",
		"Gateway", "Registration", "Materializer", "Sender", "Slots that the noise held")
}

// formatNoisyRows returns a row for each phase of each side.
func formatNoisyRows(r result) string {
	var rows strings.Builder
	addRows := func(title string, outcomes []outcome) {
		for _, o := range outcomes {
			if o.isFailed {
				title += ": " + failedCell
			}
			for _, p := range []phase{runningPhase, restartedPhase, resumedPhase} {
				if p.title == resumedPhase.title && o.sample[p.restP99] == 0 {
					continue
				}
				rows.WriteString(formatCells(append([]string{title, p.title}, p.formatMetrics(o.sample)...)...))
				title = ""
			}
		}
	}
	addRows(r.title, r.currentOutcomes)
	addRows("The same, previous binary", r.previousOutcomes)
	return rows.String()
}

func (p phase) formatMetrics(s sample) (cells []string) {
	for _, m := range []*metric{p.restP99, p.sqlP99, p.apiP99} {
		cell := m.format(s[m])
		if s[m] >= milliseconds(probeTimeout) {
			cell = fmt.Sprintf("error, or over %d s", probeTimeout/time.Second)
		}
		cells = append(cells, cell)
	}
	cells = append(cells, p.errorCount.format(s[p.errorCount]))
	for _, role := range roles {
		cell := p.memory[role].format(s[p.memory[role]])
		if cell != "" {
			cell += fmt.Sprintf(" (%.0f%%)", s[p.memoryUse[role]])
		}
		cells = append(cells, cell)
	}
	return append(cells, p.slotUse.format(s[p.slotUse]))
}
