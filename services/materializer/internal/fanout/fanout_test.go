package fanout_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/materializer/internal/enginetest"
	"github.com/hookwharf/hookwharf/services/materializer/internal/fanout"
	"github.com/hookwharf/hookwharf/services/materializer/internal/lease"
	"github.com/hookwharf/hookwharf/services/materializer/internal/rollup"
	"github.com/hookwharf/hookwharf/services/materializer/internal/schedule"
)

func TestMain(m *testing.M) { enginetest.VerifyMain(m) }

type fixture struct {
	*enginetest.Database

	t      *testing.T
	fanOut *fanout.FanOut
	leases chan []*lease.Lease
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	f := &fixture{Database: enginetest.NewDatabase(t), t: t, leases: make(chan []*lease.Lease, 100)}
	f.fanOut = fanout.New(fanout.Config{
		DB: f.DB, Keyring: f.Keyring, Profiles: f.Profiles, Logger: enginetest.Logger, Clock: f.Clock, Shards: f.StartMember(),
		Table: f.Table, Endpoints: f.Endpoints, Rollups: rollup.New(f.DB, enginetest.Logger, []string{profile.Standard}),
		Render: func(leases []*lease.Lease) { f.leases <- leases }, OnDeferred: func() {}, Resync: func() {},
	})
	return f
}

func (f *fixture) createTeam(publicID string, endpointCount int, settings delivery.Settings) enginetest.Team {
	team := f.CreateTeam(publicID)
	for range endpointCount {
		f.CreateEndpoint(team, settings)
	}
	return team
}

// drainOutbox runs the stage until the outbox is empty. That caches the subscriptions of the teams in ranges.
func (f *fixture) drainOutbox(ranges ...queue.OutboxRange) {
	f.t.Helper()
	f.fanOut.AddOutboxRanges(ranges)
	defer enginetest.Start(f.t, f.fanOut.Run)()
	f.WaitForRows(0, "outbox")
}

// planDirect returns the writes of a direct fan-out, and commits them if isCommitted.
func (f *fixture) planDirect(isCommitted bool, requests ...[]queue.NewEvent) (writes *queue.FanOut) {
	f.t.Helper()
	direct := f.fanOut.BeginDirect(false)
	plan := func(stored []*queue.Event, hasEmptyOutbox map[int64]bool) *queue.FanOut {
		if writes = direct.Plan(stored, hasEmptyOutbox); isCommitted {
			return writes
		}
		return &queue.FanOut{Taken: stored} // fails, since they are not in the outbox
	}
	teamIDs := enginetest.QueryValue[[]int64](f.Database, "SELECT array_agg(id) FROM hookwharf.teams")
	err := queue.StoreEvents(f.t.Context(), f.DB, enginetest.Timeout, requests, queue.Planner{CheckedTeamIDs: teamIDs, Plan: plan})
	direct.Finish(f.t.Context(), err)
	require.Equal(f.t, isCommitted, err == nil, err)
	return writes
}

func TestRun_ServesASmallTeamBeforeALargeBacklogEnds(t *testing.T) {
	const endpointCount, eventCount = 20, 200
	f := newFixture(t)
	large, small := f.createTeam("large", endpointCount, delivery.Settings{}), f.createTeam("small", 1, delivery.Settings{})
	f.drainOutbox(f.DeferEvents(large, eventCount), f.DeferEvents(small, 1))
	require.Equal(t, endpointCount*eventCount+1, f.CountRows("queue"))
	earlierCount := f.CountRows("queue WHERE xmin::text::bigint <= (SELECT xmin::text::bigint FROM hookwharf.queue WHERE team_id = $1)", small.ID)
	require.Less(t, earlierCount, endpointCount*eventCount/2)
}

func TestRun_MatchesEachEventAtItsOwnRegistryVersion(t *testing.T) {
	const versionCount = 5
	f := newFixture(t)
	team := f.CreateTeam("team")
	var ranges []queue.OutboxRange
	for range versionCount {
		ranges = append(ranges, f.DeferEvents(team, 1))
		f.CreateEndpoint(team, delivery.Settings{})
	}
	f.drainOutbox(ranges...)
	require.Equal(t, []int{0, 1, 2, 3, 4}, enginetest.QueryValue[[]int](f.Database,
		"SELECT array_agg((SELECT count(*) FROM hookwharf.queue WHERE event_id = e.id) ORDER BY seq) FROM hookwharf.events e"))
	require.Equal(t, 1, f.CountRows("unmatched_events"))
}

func TestRun_IsolatesATeamWhoseRoundFails(t *testing.T) {
	f := newFixture(t)
	failing, healthy := f.createTeam("failing", 1, delivery.Settings{}), f.createTeam("healthy", 1, delivery.Settings{})
	f.Exec(fmt.Sprintf("ALTER TABLE hookwharf.queue ADD CONSTRAINT refuse CHECK (team_id <> %d)", failing.ID))
	f.fanOut.AddOutboxRanges([]queue.OutboxRange{f.DeferEvents(failing, 2), f.DeferEvents(healthy, 3)})
	enginetest.Start(t, f.fanOut.Run)
	f.WaitForRows(3, "queue")
	f.Exec("ALTER TABLE hookwharf.queue DROP CONSTRAINT refuse")
	f.WaitForRows(5, "queue")
}

func TestDirect_LeasesUpToTheLimitAndReleasesSlotsAfterARollback(t *testing.T) {
	f := newFixture(t)
	team := f.CreateTeam("team")
	entry := f.CreateEndpoint(team, delivery.Settings{})
	f.drainOutbox(f.DeferEvents(team, 1))
	f.Table = lease.NewTable(f.Senders, f.Clock.Now) // without the backlog of that event
	require.NoError(t, f.Table.Load(f.Assignment, func() ([]queue.Lease, error) { return nil, nil }))
	f.fanOut.Table = f.Table
	f.Endpoints.Put(entry)
	enginetest.ConfigureEndpoint(f.Table, entry, schedule.Limits{MaxConcurrency: 1})

	require.Len(t, f.planDirect(false, enginetest.NewEvents(team, 1)).Leased, 1)
	require.Empty(t, f.leases)
	f.Exec("UPDATE hookwharf.teams SET paused = true WHERE id = $1", team.ID)
	require.Len(t, f.planDirect(false, enginetest.NewEvents(team, 1)).Queued, 1)
	f.Exec("UPDATE hookwharf.teams SET paused = false WHERE id = $1", team.ID)

	f.planDirect(true, enginetest.NewEvents(team, 1))
	leased := enginetest.Receive(t, f.leases)[0]
	require.Equal(t, 1, f.CountRows("batched_leases WHERE event_id = $1 AND lease_until = $2", leased.Event, leased.ExpiresAt))
	require.Len(t, f.planDirect(true, enginetest.NewEvents(team, 1)).Queued, 1)
}

func TestDirect_DefersOrderedUncachedAndExcessEvents(t *testing.T) {
	f := newFixture(t)
	large, ordered := f.createTeam("large", 20, delivery.Settings{}), f.createTeam("ordered", 1, delivery.Settings{Ordered: true})
	f.drainOutbox(f.DeferEvents(large, 1), f.DeferEvents(ordered, 1))
	require.Len(t, f.planDirect(true, enginetest.NewEvents(ordered, 2)).Queued, 2, "an empty outbox has no event to overtake")
	f.DeferEvents(ordered, 1)
	f.CreateEndpoint(f.CreateTeam("uncached"), delivery.Settings{})
	require.Len(t, f.planDirect(true, enginetest.NewEvents(ordered, 1), enginetest.NewEvents(enginetest.Team{PublicID: "uncached"}, 1)).Deferred, 2)

	writes := f.planDirect(false, enginetest.NewEvents(large, 500))
	require.NotEmpty(t, writes.Queued)
	require.NotEmpty(t, writes.Deferred)
	require.Len(t, writes.Queued, 20*(500-len(writes.Deferred)))
}
