package main

import (
	"embed"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
	"github.com/hookwharf/hookwharf/test/load"
)

// Seeded events are spread evenly over the seededAge before the run.
const (
	seededType = "invoice.old"
	seededAge  = 24 * time.Hour
	seededSize = 300
)

// The statements use only columns that every released schema has, so that they also work for -previous.
//
//go:embed sql
var sqlFiles embed.FS

func readSQL(name string) string {
	text, err := sqlFiles.ReadFile("sql/" + name + ".sql")
	if err != nil {
		panic(err)
	}
	return string(text)
}

// seedEvents stores events that are already fanned out. Their seq counts down from -1, oldest first.
func (r *run) seedEvents(teamID string, count int, payload []byte) {
	r.execSQL(readSQL("seed_events"), teamID, seededType, count, seededAge, payload)
}

func newPayload(size int) []byte { return load.NewEvents(load.Standard, size).Payload(load.Mark{}) }

// seedTeams stores teams named by formatTeamID, with endpoints that no event matches. It restarts the processes, and
// waits until they have encrypted the seeded URLs, which they would otherwise do during the measurement.
func (r *run) seedTeams(teamCount, endpointsPerTeam int) {
	r.stopProcesses()
	r.execSQL(readSQL("seed_teams"), teamCount, endpointsPerTeam, r.receiver.addTarget(target{isUncounted: true}).url, "never.emitted")
	r.execSQL("ANALYZE hookwharf.teams, hookwharf.endpoints, hookwharf.revisions")
	r.launchProcesses()
	harness.WaitUntil(r.t, func() bool { return r.queryNumber(readSQL("count_plaintext_urls")) == 0 }, "the seeded URLs are encrypted")
}

// vacuumAndCheckpoint does the maintenance that PostgreSQL would otherwise do for seeded rows during the measurement.
func (r *run) vacuumAndCheckpoint() {
	r.execSQL("VACUUM ANALYZE")
	_, err := connect(r, r.postgres.URL).Exec(r.ctx, "CHECKPOINT")
	require.NoError(r.t, err)
}
