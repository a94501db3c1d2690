// Command chaos runs two of each service under load and seeded faults, records what its clients and its receiver see,
// and has the checker judge that history. A seed fixes the faults and their order; timing still varies.
package main

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/hookwharf/hookwharf/test/chaos/history"
	"github.com/hookwharf/hookwharf/test/harness"
)

var (
	seed       = flag.Uint64("seed", 0, "chooses the faults (default a new one)")
	faultCount = flag.Int("faults", len(deck), "how many faults to inject; the default has each kind")
	deliveries = flag.Int("deliveries", 20_000, "the least deliveries to cause, spread over the faults")
	interval   = flag.Duration("interval", 1250*time.Millisecond, "the time between faults, which may overlap")
)

func main() {
	flag.Parse()
	if *faultCount < 1 || *deliveries < 1 || *interval <= 0 || flag.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "chaos: -faults, -deliveries and -interval must be positive, and there are no other arguments")
		os.Exit(2)
	}
	if *seed == 0 {
		*seed = rand.Uint64N(1_000_000) + 1
	}
	harness.Main(func(t *harness.Scope) {
		t.Logf("seed %d", *seed)
		record := newRecorder()
		c := startCluster(t, record)
		subscribers := subscribe(c, record)

		troubled, calm := context.WithCancel(context.Background())
		defer calm()
		var clients sync.WaitGroup
		clients.Go(func() { emit(troubled, c, record, time.Duration(*faultCount)**interval) })
		for _, s := range subscribers {
			clients.Go(func() { s.keepChanging(troubled) })
		}
		injected, inFlow := inject(c, record)
		calm()
		clients.Wait()

		c.drain(record)
		report(t, history.Check(record.finish(c)), injected, inFlow, record.now())
	})
}

func report(t *harness.Scope, verdict history.Verdict, injected map[string]int, inFlow int, elapsed time.Duration) {
	fmt.Printf("| Seed %d, %s | |\n|---|---|\n", *seed, elapsed.Round(time.Second))
	for _, name := range slices.Sorted(maps.Keys(injected)) {
		fmt.Printf("| Faults: %s | %d |\n", name, injected[name])
	}
	fmt.Printf("| Faults in all | %d |\n| Of those, while deliveries flowed | %d |\n", *faultCount, inFlow)
	fmt.Printf("| Events acknowledged | %d |\n| Delivered | %d |\n| Duplicates | %d |\n", verdict.Acknowledged, verdict.Delivered, verdict.Duplicates)
	fmt.Printf("| Dead letters | %d |\n| Blocked by a disable | %d |\n| Violations | %d |\n", verdict.DeadLettered, verdict.Blocked, len(verdict.Violations))

	const shownOfEach = 10
	counts := map[history.Kind]int{}
	for _, violation := range verdict.Violations {
		if counts[violation.Kind]++; counts[violation.Kind] <= shownOfEach {
			t.Errorf("%s", violation)
		}
	}
	for kind, count := range counts {
		t.Errorf("%d times, %s", count, kind)
	}
}
