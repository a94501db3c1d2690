package main

import (
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

// fixtureCache has the seeded databases of one group. They are dropped at the end of scope.
type fixtureCache struct {
	scope   *harness.Scope
	entries map[fixtureKey]fixture
}

type fixtureKey struct {
	name string
	side side
}

type fixture struct {
	databaseURL string
	state       any
}

// startOnFixture runs Hookwharf on the named database of the run's side, and returns a client for the default team and
// the result of seed. The first call seeds the database through an all-in-one process. Later runs use it in place,
// because a copy of a large one takes longer than a run.
func startOnFixture[State any](r *run, name string, processes topology, seed func(*run, *harness.Client) State) (*harness.Client, State) {
	key := fixtureKey{name, r.series.side}
	entry, isSeeded := r.fixtures.entries[key]
	if !isSeeded {
		entry.databaseURL = r.createDatabase(r.fixtures.scope)
		isSeeded = r.t.Run(func(t *harness.Scope) {
			seeder := &run{bench: r.bench, t: t, ctx: r.ctx, series: r.series, length: r.length}
			entry.state = seed(seeder, seeder.startServicesOn(entry.databaseURL, allInOne))
			seeder.stopProcesses()
			seeder.vacuumAndCheckpoint()
		})
		require.True(r.t, isSeeded, "seed fixture %s", name)
	}
	// A failed run leaves the database in an unknown state, so it is cached again only after a successful one.
	delete(r.fixtures.entries, key)
	client := r.startServicesOn(entry.databaseURL, processes)
	r.t.Cleanup(func() {
		if !r.t.Failed() {
			r.stopProcesses()
			r.fixtures.entries[key] = entry
		}
	})
	return client, entry.state.(State)
}
