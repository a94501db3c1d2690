package main

import (
	"cmp"
	"context"
	"runtime/debug"
	"slices"
	"time"

	"github.com/hookwharf/hookwharf/test/harness"
)

// side is a program under measurement.
type side string

const (
	currentSide  side = "hookwharf"
	previousSide side = "previous"
	baselineSide side = "baseline"
	limitSide    side = "limit"
	// referenceSide is currentSide on the workload that a row is compared with.
	referenceSide side = "reference"
)

// trial is one set-up and its measurement. The workloads of a group that use the same trial share its runs.
type trial struct {
	name    string
	measure func(*run) sample
	// side is baselineSide or limitSide, or empty for a trial that any Hookwharf binary can run.
	side side
	// runsOnce limits the trial to the first round.
	runsOnce bool
}

func newTrial(name string, measure func(*run) sample) *trial {
	return &trial{name: name, measure: measure}
}

func newSingleRunTrial(name string, measure func(*run) sample) *trial {
	return &trial{name: name, measure: measure, runsOnce: true}
}

// getComparisonSide returns the name by which -sides selects the trial as a row's comparison.
func (t *trial) getComparisonSide() side { return cmp.Or(t.side, referenceSide) }

// series identifies the runs of one trial on one side. The zero value is a side that a row does not have.
type series struct {
	trial *trial
	side  side
}

func newSeries(t *trial) series {
	if t == nil {
		return series{}
	}
	return series{t, cmp.Or(t.side, currentSide)}
}

func (s series) String() string {
	if s.side == currentSide {
		return s.trial.name
	}
	return string(s.side) + "-" + s.trial.name
}

// workload is a row of a table.
type workload struct {
	name, title string
	metric      *metric
	// against and limit are optional.
	trial, against, limit *trial
	// comparesPrevious also runs trial on the binary of -previous.
	comparesPrevious bool
}

func (w workload) getPreviousSeries() series {
	if !w.comparesPrevious {
		return series{}
	}
	return series{w.trial, previousSide}
}

// group is workloads whose runs are interleaved, and which share seeded databases.
type group struct {
	suite string
	// lengthFactor multiplies -length. 0 means 1.
	lengthFactor int
	workloads    []workload
}

// listSeries orders the sides of each row so that Hookwharf runs next to what it is compared with.
func (g group) listSeries() (all []series) {
	for _, w := range g.workloads {
		for _, s := range []series{newSeries(w.limit), newSeries(w.against), newSeries(w.trial), w.getPreviousSeries()} {
			if s.trial != nil && !slices.Contains(all, s) {
				all = append(all, s)
			}
		}
	}
	return all
}

// outcome is the result of one run. After a failure, sample has only what was measured before it.
type outcome struct {
	sample   sample
	isFailed bool
}

// measureGroup runs every other round in reverse order, so that a drift in the machine's speed favours no side. A series
// that fails is left out of the later rounds.
func (b *bench) measureGroup(t *harness.Scope, g group, output *resultWriter) {
	order, outcomes := g.listSeries(), map[series][]outcome{}
	fixtures := &fixtureCache{scope: t, entries: map[fixtureKey]fixture{}}
	length := *runLength * time.Duration(max(g.lengthFactor, 1))
	for round := range *roundCount {
		for _, s := range order {
			if round > 0 && s.trial.runsOnce || hasFailure(outcomes[s]) {
				continue
			}
			startedAt := time.Now()
			o := b.runSeries(t, s, length, fixtures)
			outcomes[s] = append(outcomes[s], o)
			output.addRun(s, round, o, time.Since(startedAt))
		}
		slices.Reverse(order)
	}
	for _, w := range g.workloads {
		output.addResult(summarizeWorkload(g.suite, w, outcomes))
	}
}

func hasFailure(outcomes []outcome) bool {
	return slices.ContainsFunc(outcomes, func(o outcome) bool { return o.isFailed })
}

// runSeries makes one run. A failed assertion, a panic or -timeout fails that run alone.
func (b *bench) runSeries(t *harness.Scope, s series, length time.Duration, fixtures *fixtureCache) outcome {
	ctx, cancel := context.WithTimeout(context.Background(), *runTimeout)
	defer cancel()
	r := &run{bench: b, ctx: ctx, series: s, length: length, fixtures: fixtures}
	isComplete := false
	isPassed := t.Run(func(t *harness.Scope) {
		defer func() {
			if value := recover(); value != nil {
				t.Errorf("%s panicked: %v\n%s", s, value, debug.Stack())
			}
			if ctx.Err() != nil {
				t.Errorf("%s exceeded -timeout %s", s, *runTimeout)
			}
		}()
		r.t = t
		r.sample = s.trial.measure(r)
		if r.h != nil && len(r.pids) == 1 {
			r.sample[memory] = r.memoryMonitor.getPeaks()[0]
		}
		isComplete = true
	})
	return outcome{sample: r.sample, isFailed: !isPassed || !isComplete}
}
