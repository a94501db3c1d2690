package settle_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/pgtest"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/materializer/internal/enginetest"
	"github.com/hookwharf/hookwharf/services/materializer/internal/health"
	"github.com/hookwharf/hookwharf/services/materializer/internal/lease"
	"github.com/hookwharf/hookwharf/services/materializer/internal/rollup"
	"github.com/hookwharf/hookwharf/services/materializer/internal/schedule"
	"github.com/hookwharf/hookwharf/services/materializer/internal/settle"
)

func TestMain(m *testing.M) { enginetest.VerifyMain(m) }

const batchSize = 3

// fixture has one lease batch whose requests are with a sender.
type fixture struct {
	*enginetest.Database

	t       *testing.T
	settler *settle.Settler
	leases  []*lease.Lease
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	f := &fixture{Database: enginetest.NewDatabase(t), t: t}
	f.AddReplica()
	team := f.CreateTeam("team")
	entry := f.CreateEndpoint(team, delivery.Settings{})
	f.ScheduleEndpoint(entry)
	f.settler = &settle.Settler{
		DB: f.DB, Logger: enginetest.Logger, Clock: f.Clock, Table: f.Table, Endpoints: f.Endpoints, Health: health.NewTracker(),
		Rollups:   rollup.New(f.DB, enginetest.Logger, []string{profile.Standard}),
		GetShards: func() queue.Shards { return f.Assignment.Shards }, GetCapacity: f.Senders.GetCapacity, OnHealthChanges: func() {},
	}

	f.Table.Reserve(f.Assignment.Epoch, slices.Repeat([]lease.Reservation{{EndpointID: entry.EndpointID}}, batchSize))
	writes := f.StoreEvents(team, batchSize, func(w *queue.FanOut, e *queue.Event) {
		w.Leased = append(w.Leased, queue.NewDelivery{Event: e, Revision: entry.Revision, LeaseDuration: time.Hour})
	})
	leaseBatch, leasedAt := &lease.Batch{ID: writes.Batch.ID, Size: batchSize}, writes.Batch.LeasedAt
	for i, d := range writes.Leased {
		f.leases = append(f.leases, &lease.Lease{Entry: entry, Batch: leaseBatch, Lease: queue.Lease{
			LeaseKey: queue.LeaseKey{Delivery: ids.Delivery{Event: d.Event.ID, Endpoint: entry.EndpointID}, Generation: 1},
			TeamID:   team.ID, Attempt: 1, Revision: 1, LeasedAt: leasedAt, ExpiresAt: leasedAt.Add(time.Hour),
			BatchID: leaseBatch.ID, BatchIndex: i,
		}})
	}
	f.Table.Activate(f.leases, nil)
	enginetest.DispatchLeases(f.Table, f.leases)
	return f
}

func (f *fixture) newReport(index int, status int32) *api.Result {
	return enginetest.NewReport(f.leases[index], status)
}

// settleReports runs the settler until it has confirmed reports.
func (f *fixture) settleReports(reports ...*api.Result) {
	f.t.Helper()
	expectedCount := len(f.Senders.GetState().Confirmed) + len(reports)
	f.Table.HandleReports(f.t.Context(), f.Senders.GetStream(), reports)
	defer enginetest.Start(f.t, f.settler.Run)()
	enginetest.WaitUntil(f.t, "the reports are confirmed", func() bool { return len(f.Senders.GetState().Confirmed) == expectedCount })
}

// requireAttempts checks, for each lease, the statuses of its delivery's attempts.
func (f *fixture) requireAttempts(expected ...string) {
	f.t.Helper()
	require.Equal(f.t, expected, enginetest.QueryValue[[]string](f.Database, `
		SELECT array_agg(statuses ORDER BY event_id) FROM (
			SELECT event_id, string_agg(concat_ws(':', status, response_status), ' ' ORDER BY attempt) AS statuses
			FROM hookwharf.deliveries GROUP BY event_id) deliveries`))
	require.Zero(f.t, f.CountRows("lease_batches"))
}

func (f *fixture) requireNoLease() {
	f.t.Helper()
	capacity := f.Senders.GetCapacity()
	require.Equal(f.t, capacity.Slots, capacity.FreeSlots)
}

func TestSettler_RecordsADeliveredBatchWithEachResponse(t *testing.T) {
	f := newFixture(t)
	withBody := f.newReport(1, 201)
	withBody.Body = []byte("accepted")
	f.settleReports(f.newReport(2, 202), f.newReport(0, 200), withBody)
	f.requireAttempts("delivered:200", "delivered:201", "delivered:202")
	require.Equal(t, f.leases[1].Event, enginetest.QueryValue[ids.Event](f.Database, "SELECT event_id FROM hookwharf.attempts WHERE response_preview = 'accepted'"))
	f.requireNoLease()
}

func TestSettler_MovesTheRestOfAPartlyDeliveredBatchToTheQueue(t *testing.T) {
	f := newFixture(t)
	f.settleReports(f.newReport(0, 503), f.newReport(2, 200))
	f.requireAttempts("failed:503 pending", "delivering", "delivered:200")
	require.Equal(t, 1, f.CountRows("queue WHERE lease_until = $1", f.leases[1].ExpiresAt))
	f.Table.UpdateSchedule(func(_ time.Time, s *schedule.Schedule) {
		dueAt := enginetest.QueryValue[time.Time](f.Database, "SELECT due_at FROM hookwharf.queue WHERE lease_until IS NULL")
		require.Equal(t, time.Minute, s.GetMaxLag(dueAt.Add(time.Minute)), "the schedule knows the retry's due time")
	})

	unsent := f.newReport(1, 0)
	unsent.OutcomeClass = api.OutcomeClass_OUTCOME_CLASS_UNSENT
	f.settleReports(unsent)
	f.requireAttempts("failed:503 pending", "pending", "delivered:200")
	f.requireNoLease()
}

func TestSettler_RecordsABatchThatAnotherReplicaHasClosed(t *testing.T) {
	f := newFixture(t)
	leases, err := queue.ReadLeasesOfShards(t.Context(), f.DB, enginetest.AllShards)
	require.NoError(t, err)
	require.Len(t, leases, batchSize)
	f.Assignment.Shards = 0
	f.settleReports(f.newReport(0, 200), f.newReport(1, 410), f.newReport(2, 200))
	f.requireAttempts("delivered:200", "dead_lettered:410", "delivered:200")
	require.Equal(t, batchSize, f.CountRows("notifications WHERE event_id IS NOT NULL"))
	require.Equal(t, 1, f.CountRows("health_changes WHERE kind = 'delivery.dead_lettered'"))
	f.requireNoLease()
}

func TestSettler_RecordsAResultOfAnotherReplicasBatch(t *testing.T) {
	f := newFixture(t)
	f.Table = lease.NewTable(f.Senders, f.Clock.Now)
	f.settler.Table = f.Table
	f.settleReports(f.newReport(1, 200))
	f.requireAttempts("delivering", "delivered:200", "delivering")
}

func TestSettler_ConfirmsAndIgnoresDuplicateAndStaleResults(t *testing.T) {
	f := newFixture(t)
	otherGeneration, unknownEndpoint := f.newReport(2, 200), f.newReport(2, 200)
	otherGeneration.Ref.Generation++
	unknownEndpoint.Ref.EndpointId++
	f.settleReports(f.newReport(0, 200), f.newReport(0, 503), f.newReport(1, 503), f.newReport(1, 200), otherGeneration, unknownEndpoint)
	f.requireAttempts("delivered:200", "failed:503 pending", "delivering")
	f.settleReports(f.newReport(0, 500), f.newReport(1, 200), f.newReport(2, 204))
	f.requireAttempts("delivered:200", "failed:503 pending", "delivered:204")
	f.requireNoLease()
}

func TestSettler_PrefersAReportToAnExpiry(t *testing.T) {
	f := newFixture(t)
	pgtest.MoveTime(t, f.DB, 2*time.Hour)
	f.Clock.Observe(time.Now(), enginetest.QueryValue[time.Time](f.Database, "SELECT hookwharf.now()"))
	f.Table.ExpireLeases()
	f.settleReports(f.newReport(1, 200))
	f.requireAttempts("failed pending", "delivered:200", "failed pending")
	require.Equal(t, 2, f.CountRows("queue WHERE losses = 1 AND failures = 0"))
	f.requireNoLease()
}

func TestSettler_DropsOnlyTheResultThatTheDatabaseRefuses(t *testing.T) {
	f := newFixture(t)
	f.Exec("ALTER TABLE hookwharf.attempts ADD CHECK (response_status <> 299)")
	f.settleReports(f.newReport(0, 200), f.newReport(1, 299), f.newReport(2, 503))
	f.requireAttempts("delivered:200", "delivering", "failed:503 pending")
	f.requireNoLease()
}

func TestSettler_RepeatsAHealthChangeThatTheDatabaseRefused(t *testing.T) {
	f := newFixture(t)
	f.Exec("ALTER TABLE hookwharf.attempts ADD CONSTRAINT refuse_gone CHECK (response_status <> 410)")
	f.settleReports(f.newReport(0, 410))
	f.Exec("ALTER TABLE hookwharf.attempts DROP CONSTRAINT refuse_gone")
	f.settleReports(f.newReport(1, 410))
	require.Equal(t, 1, enginetest.QueryValue[int](f.Database, "SELECT count(*) FROM hookwharf.health_changes WHERE kind = 'gone'"))
}

func TestRun_RecordsAnIncompleteBatchAfterItsQueueCloses(t *testing.T) {
	f := newFixture(t)
	f.Table.HandleReports(t.Context(), f.Senders.GetStream(), []*api.Result{f.newReport(0, 200)})
	f.Table.Results.Close()
	f.settler.Run(t.Context())
	f.requireAttempts("delivered:200", "delivering", "delivering")
}
