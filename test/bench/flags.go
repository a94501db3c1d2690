package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"
)

var (
	suiteNames       = flag.String("suite", mainSuite, "the `suites` to run, separated by commas: main, noisy and extra")
	onlyNames        = flag.String("only", "", "the `workloads` to run, from any suite, separated by commas")
	skippedNames     = flag.String("skip", "", "`workloads` to leave out")
	previousPath     = flag.String("previous", "", "the `path` of another hookwharf binary to compare with")
	sideNames        = flag.String("sides", "", "the `sides` to run beside Hookwharf: baseline, limit, reference and previous (default those of each row)")
	runsAlone        = flag.Bool("alone", false, "run only Hookwharf's side of each workload")
	wayName          = flag.String("way", "rest", "how events are emitted in the workloads that do not specify it: rest, batch, grpc, stream, sql or cli")
	runLength        = flag.Duration("length", 1500*time.Millisecond, "how long each run emits")
	roundCount       = flag.Int("rounds", 3, "interleaved rounds, of which the median counts; long workloads run once")
	scaleFactor      = flag.Float64("scale", 1, "multiplies seeded histories, backlogs, files, noise and the snapshot's age")
	snapshotAge      = flag.Duration("snapshot-age", 30*time.Second, "how long the workload snapshot runs at full load before it measures")
	runTimeout       = flag.Duration("timeout", 3*time.Minute, "a run fails after this long, seeding included")
	memoryCapMiB     = flag.Int("memory-cap", 1024, "the data segment limit of each hookwharf process, in `MiB`")
	outputDirectory  = flag.String("output", "", "the `directory` for tables.md and runs.jsonl (default dist/bench/<start time>)")
	chartPath        = flag.String("chart", "", "write an SVG chart of the rates to this `file`")
	profileDirectory = flag.String("cpuprofile", "", "write a CPU profile of the service in each run to this `directory`")
	pgoPath          = flag.String("pgo", "", "merge the CPU profiles of Hookwharf's runs into this `file`")
	printsStatements = flag.Bool("statements", false, "print the costliest statements of each run, from pg_stat_statements")
	postgresSettings = flag.String("postgres", "", "PostgreSQL `settings` for all sides, as name=value separated by commas")
	soakFor          = flag.Duration("soak", 0, "instead of the workloads, run this long at half the peak rate with a short retention")
)

func printUsage() {
	fmt.Fprintln(os.Stderr, "Usage: make bench ARGS='[flags]'")
	flag.PrintDefaults()
	fmt.Fprintln(os.Stderr, "\nSuites and workloads:")
	for _, g := range listGroups() {
		for _, w := range g.workloads {
			fmt.Fprintf(os.Stderr, "  %-6s %-18s %s\n", g.suite, w.name, w.title)
		}
	}
}

func validateFlags() error {
	switch {
	case runtime.GOOS != "linux":
		return fmt.Errorf("memory and processor time are read from Linux's /proc, and this is %s", runtime.GOOS)
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument; select workloads with -only %s", flag.Arg(0))
	case ways[*wayName] == nil:
		return fmt.Errorf("-way: unknown value %q; -h lists the values", *wayName)
	case *roundCount < 1 || *runLength <= 0 || *scaleFactor <= 0 || *runTimeout <= 0 || *memoryCapMiB <= 0:
		return errors.New("-rounds, -length, -scale, -timeout and -memory-cap must be positive")
	case *runsAlone && *sideNames != "":
		return errors.New("-alone and -sides are mutually exclusive")
	case isSideRequested(previousSide) && *previousPath == "":
		return errors.New("-sides previous requires -previous")
	}
	if *previousPath != "" {
		if _, err := exec.LookPath(*previousPath); err != nil {
			return fmt.Errorf("-previous: %w", err)
		}
	}
	var workloadNames []string
	for _, g := range listGroups() {
		for _, w := range g.workloads {
			workloadNames = append(workloadNames, w.name)
		}
	}
	return errors.Join(
		validateList("-only", *onlyNames, workloadNames...), validateList("-skip", *skippedNames, workloadNames...),
		validateList("-suite", *suiteNames, mainSuite, noisySuite, extraSuite),
		validateList("-sides", *sideNames, baselineSide, limitSide, referenceSide, previousSide),
	)
}

func validateList[T ~string](flagName, list string, allowed ...T) error {
	for _, value := range splitList(list) {
		if !slices.Contains(allowed, T(value)) {
			return fmt.Errorf("%s: unknown value %q; -h lists the values", flagName, value)
		}
	}
	return nil
}

func splitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

func isInList(list, value string) bool { return slices.Contains(splitList(list), value) }

// isSideRequested reports whether -sides names the side.
func isSideRequested(s side) bool { return isInList(*sideNames, string(s)) }

// isSideSelected reports whether the flags allow runs of the side.
func isSideSelected(s side) bool { return !*runsAlone && (*sideNames == "" || isSideRequested(s)) }

// selectGroups returns the groups with only the workloads and sides that the flags select.
func selectGroups(groups []group) (selected []group) {
	for _, g := range groups {
		var workloads []workload
		for _, w := range g.workloads {
			isIncluded := isInList(*onlyNames, w.name) || *onlyNames == "" && isInList(*suiteNames, g.suite)
			if isIncluded && !isInList(*skippedNames, w.name) {
				workloads = append(workloads, selectSides(w))
			}
		}
		if g.workloads = workloads; len(workloads) > 0 {
			selected = append(selected, g)
		}
	}
	return selected
}

func selectSides(w workload) workload {
	if w.against != nil && !isSideSelected(w.against.getComparisonSide()) {
		w.against = nil
	}
	if !isSideSelected(limitSide) {
		w.limit = nil
	}
	w.comparesPrevious = *previousPath != "" && (isSideRequested(previousSide) || w.comparesPrevious && isSideSelected(previousSide))
	return w
}

// scale multiplies count by -scale. The result is at least 1.
func scale(count int) int { return max(int(float64(count)**scaleFactor), 1) }
