package claim_test

import (
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/internal/registry"
	"github.com/hookwharf/hookwharf/services/materializer/internal/claim"
	"github.com/hookwharf/hookwharf/services/materializer/internal/endpointcache"
	"github.com/hookwharf/hookwharf/services/materializer/internal/enginetest"
	"github.com/hookwharf/hookwharf/services/materializer/internal/lease"
	"github.com/hookwharf/hookwharf/services/materializer/internal/shard"
)

func TestMain(m *testing.M) { enginetest.VerifyMain(m) }

type fixture struct {
	*enginetest.Database

	t           *testing.T
	claimer     *claim.Claimer
	team        enginetest.Team
	leases      []*lease.Lease
	resyncCount int
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{Database: enginetest.NewDatabase(t), t: t}
	f.AddReplica()
	f.team = f.CreateTeam("team")
	f.claimer = &claim.Claimer{
		DB: f.DB, Logger: enginetest.Logger, Clock: f.Clock, Table: f.Table, Endpoints: f.Endpoints,
		HoldShards:     func() (shard.Assignment, func()) { return f.Assignment, func() {} },
		Render:         func(leases []*lease.Lease) { f.leases = append(f.leases, leases...) },
		OnEndpointRead: func(*endpointcache.Entry) {}, Resync: func() { f.resyncCount++ },
	}
	return f
}

func (f *fixture) addDeliveries(entry *endpointcache.Entry, count int, orderingKey string) []queue.NewDelivery {
	queued := f.QueueDeliveries(f.team, entry, count, orderingKey)
	f.Clock.Observe(time.Now(), enginetest.QueryValue[time.Time](f.Database, "SELECT hookwharf.now()"))
	f.Table.Activate(nil, queued)
	return queued
}

// claimAll steps until the claimer has nothing to do, and returns the new leases.
func (f *fixture) claimAll() []*lease.Lease {
	f.t.Helper()
	f.leases = nil
	enginetest.WaitUntil(f.t, "the claimer is idle", func() bool {
		delay, err := f.claimer.Step(f.t.Context())
		require.NoError(f.t, err)
		return delay > 500*time.Millisecond
	})
	return f.leases
}

func listEventIDs(leases []*lease.Lease) (eventIDs []ids.Event) {
	for _, l := range leases {
		eventIDs = append(eventIDs, l.Event)
	}
	return eventIDs
}

func TestStep_LeasesTheOldestDeliveriesUpToTheLimit(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	queued := f.addDeliveries(f.CreateEndpoint(f.team, delivery.Settings{MaxConcurrency: 2}), 5, "")
	leases := f.claimAll()
	require.ElementsMatch(t, []ids.Event{queued[0].Event.ID, queued[1].Event.ID}, listEventIDs(leases))
	for _, l := range leases {
		require.Equal(t, queued[0].Event.Payload, l.Source.Payload)
		require.Equal(t, 1, f.CountRows("live_deliveries WHERE event_id = $1 AND lease_until = $2 AND generation = $3", l.Event, l.ExpiresAt, l.Generation))
		require.Equal(t, 1, f.CountRows("lease_batches WHERE id = $1 AND event_ids[$2] = $3 AND cardinality(event_ids) = $4", l.Batch.ID, l.BatchIndex+1, l.Event, l.Batch.Size))
	}

	ordered := f.addDeliveries(f.CreateEndpoint(f.team, delivery.Settings{Ordered: true}), 3, "key")
	require.Equal(t, []ids.Event{ordered[0].Event.ID}, listEventIDs(f.claimAll()))
	f.Table.AddOrderingKeys([]string{"key"})
	require.Empty(t, f.claimAll(), "the first delivery holds its ordering key")
}

func TestStep_FindsAPauseAndANewRevisionWithoutANotification(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	entry := f.CreateEndpoint(f.team, delivery.Settings{})
	f.ScheduleEndpoint(entry)
	f.addDeliveries(entry, 1, "")
	f.Exec("UPDATE hookwharf.teams SET paused = true WHERE id = $1", f.team.ID)
	require.Empty(t, f.claimAll())
	f.Exec("UPDATE hookwharf.teams SET paused = false WHERE id = $1", f.team.ID)
	f.Table.ApplyNotifications([]queue.Notification{{TeamID: f.team.ID, LeaseKey: queue.LeaseKey{Delivery: ids.Delivery{Endpoint: entry.EndpointID}}}})
	require.Len(t, f.claimAll(), 1)

	f.addDeliveries(entry, 1, "")
	require.NoError(t, pgx.BeginFunc(t.Context(), f.DB, func(tx pgx.Tx) error {
		_, err := registry.Disable(t.Context(), tx, entry.EndpointID, "gone")
		return err
	}))
	leases := f.claimAll()
	require.Len(t, leases, 1)
	require.Equal(t, 2, leases[0].Entry.Number)
	require.Equal(t, "endpoint_disabled", leases[0].BlockedCode)
}

func TestStep_LeasesNothingWithoutALoadedAssignmentOrAHeartbeat(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	entry := f.CreateEndpoint(f.team, delivery.Settings{})
	f.ScheduleEndpoint(entry)
	f.addDeliveries(entry, 1, "")
	f.Assignment.Epoch++
	require.Empty(t, f.claimAll())
	f.Assignment.Epoch--

	f.Exec("UPDATE hookwharf.replicas SET heartbeat_expires_at = now()")
	_, err := f.claimer.Step(t.Context())
	require.ErrorContains(t, err, "has expired")
	require.Equal(t, 1, f.resyncCount)
	require.Zero(t, f.CountRows("live_deliveries WHERE lease_until IS NOT NULL"))
	f.Exec("UPDATE hookwharf.replicas SET heartbeat_expires_at = now() + interval '1 hour'")
	require.Len(t, f.claimAll(), 1, "a failed claim keeps the due time")
}
