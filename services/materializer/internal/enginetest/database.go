package enginetest

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/keyring"
	"github.com/hookwharf/hookwharf/services/internal/pgtest"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/profile/standard"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/internal/registry"
	"github.com/hookwharf/hookwharf/services/materializer/internal/dbclock"
	"github.com/hookwharf/hookwharf/services/materializer/internal/endpointcache"
	"github.com/hookwharf/hookwharf/services/materializer/internal/lease"
	"github.com/hookwharf/hookwharf/services/materializer/internal/schedule"
	"github.com/hookwharf/hookwharf/services/materializer/internal/shard"
)

// AllShards is the set of every shard.
const AllShards = queue.Shards(-1)

// Database is a migrated database, with the parts of a replica that every stage needs.
type Database struct {
	DB        *postgres.Pool
	Keyring   *keyring.Ring
	Profiles  profile.Set
	Clock     *dbclock.Clock
	Endpoints *endpointcache.Cache
	Senders   *Senders
	Table     *lease.Table
	// Assignment is set by AddReplica or StartMember.
	Assignment shard.Assignment

	t testing.TB
}

// NewDatabase returns a database that is dropped when the test ends.
func NewDatabase(t testing.TB) *Database {
	t.Helper()
	ring, err := keyring.Parse(keyring.NewKey())
	require.NoError(t, err)
	d := &Database{DB: pgtest.New(t), Keyring: ring, Profiles: profile.NewSet(standard.New()), Clock: &dbclock.Clock{}, Senders: NewSenders(2048), t: t}
	d.Endpoints, d.Table = endpointcache.New(d.DB, ring, d.Profiles), lease.NewTable(d.Senders, d.Clock.Now)
	d.Clock.Observe(time.Now(), QueryValue[time.Time](d, "SELECT hookwharf.now()"))
	return d
}

// QueryValue returns the single value that sql selects.
func QueryValue[Value any](d *Database, sql string, args ...any) (value Value) {
	d.t.Helper()
	require.NoError(d.t, d.DB.QueryRow(d.t.Context(), sql, args...).Scan(&value))
	return value
}

// Exec runs sql.
func (d *Database) Exec(sql string, args ...any) {
	d.t.Helper()
	_, err := d.DB.Exec(d.t.Context(), sql, args...)
	require.NoError(d.t, err)
}

// CountRows counts the rows of a table in the schema hookwharf. from may continue with a WHERE clause.
func (d *Database) CountRows(from string, args ...any) int {
	d.t.Helper()
	return QueryValue[int](d, "SELECT count(*) FROM hookwharf."+from, args...)
}

// WaitForRows waits until CountRows returns expectedCount.
func (d *Database) WaitForRows(expectedCount int, from string, args ...any) {
	d.t.Helper()
	WaitUntil(d.t, fmt.Sprintf("%s has %d rows", from, expectedCount), func() bool { return d.CountRows(from, args...) == expectedCount })
}

// AddReplica inserts a replica whose heartbeat outlasts the test, and loads its assignment of all shards.
func (d *Database) AddReplica() {
	d.t.Helper()
	replicaID := QueryValue[int64](d, "INSERT INTO hookwharf.replicas (heartbeat_expires_at) VALUES (now() + interval '1 hour') RETURNING id")
	d.loadAssignment(shard.Assignment{ReplicaID: replicaID, Shards: AllShards, Epoch: 1})
}

// StartMember runs a member until the test ends, and loads its assignment of all shards.
func (d *Database) StartMember() *shard.Member {
	d.t.Helper()
	member := shard.NewMember(d.DB, Logger)
	Start(d.t, func(ctx context.Context) { member.Run(ctx, func() string { return "[]" }, func() {}) })
	WaitUntil(d.t, "the member holds all shards", func() bool { return member.GetAssignment().Shards == AllShards })
	d.loadAssignment(member.GetAssignment())
	return member
}

func (d *Database) loadAssignment(assignment shard.Assignment) {
	d.Assignment = assignment
	require.NoError(d.t, d.Table.Load(assignment, func() ([]queue.Lease, error) { return nil, nil }))
}

// Team is a team on the plan "open".
type Team struct {
	ID       int64
	PublicID string
}

// CreateTeam inserts a team.
func (d *Database) CreateTeam(publicID string) Team {
	d.t.Helper()
	return Team{QueryValue[int64](d, "INSERT INTO hookwharf.teams (public_id, plan_id) VALUES ($1, 'open') RETURNING id", publicID), publicID}
}

// CreateEndpoint creates a standard endpoint that subscribes to every type.
func (d *Database) CreateEndpoint(team Team, settings delivery.Settings) *endpointcache.Entry {
	d.t.Helper()
	ctx, revision := d.t.Context(), newRevision(team.ID, settings)
	require.NoError(d.t, pgx.BeginFunc(ctx, d.DB, func(tx pgx.Tx) error { return registry.Create(ctx, tx, d.Keyring, revision, Secret) }))
	entries, err := d.Endpoints.Read(ctx, []int64{revision.EndpointID})
	require.NoError(d.t, err)
	return entries[revision.EndpointID]
}

// ScheduleEndpoint caches entry and gives the schedule its limits, as the claimer does for the first delivery.
func (d *Database) ScheduleEndpoint(entry *endpointcache.Entry) {
	d.Endpoints.Put(entry)
	ConfigureEndpoint(d.Table, entry, schedule.Limits{MaxConcurrency: delivery.DefaultMaxConcurrency})
}

// ConfigureEndpoint adds an endpoint with an empty queue to the schedule of table.
func ConfigureEndpoint(table *lease.Table, entry *endpointcache.Entry, limits schedule.Limits) {
	table.UpdateSchedule(func(now time.Time, s *schedule.Schedule) {
		s.AddDueTime(now, entry.TeamID, entry.EndpointID, false, schedule.Never)
		s.Configure(now, entry.EndpointID, limits, true)
	})
}

// NewEvents returns eventCount valid events of team.
func NewEvents(team Team, eventCount int) []queue.NewEvent {
	events := make([]queue.NewEvent, eventCount)
	for i := range events {
		e := &events[i]
		e.Team, e.Type, e.Payload, e.AcceptingProfiles = team.PublicID, "order.created", []byte(`{"n":1}`), ","+profile.Standard+","
	}
	return events
}

// StoreEvents commits eventCount events with the writes that add makes for each.
func (d *Database) StoreEvents(team Team, eventCount int, add func(*queue.FanOut, *queue.Event)) *queue.FanOut {
	d.t.Helper()
	writes := &queue.FanOut{ReplicaID: d.Assignment.ReplicaID}
	plan := func(stored []*queue.Event, _ map[int64]bool) *queue.FanOut {
		for _, e := range stored {
			add(writes, e)
		}
		return writes
	}
	require.NoError(d.t, queue.StoreEvents(d.t.Context(), d.DB, Timeout, [][]queue.NewEvent{NewEvents(team, eventCount)}, queue.Planner{Plan: plan}))
	return writes
}

// DeferEvents commits eventCount events to the outbox, and returns their range.
func (d *Database) DeferEvents(team Team, eventCount int) queue.OutboxRange {
	d.t.Helper()
	events := d.StoreEvents(team, eventCount, func(f *queue.FanOut, e *queue.Event) { f.Deferred = append(f.Deferred, e) }).Deferred
	return queue.OutboxRange{TeamID: team.ID, FirstSeq: events[0].Seq, LastSeq: events[eventCount-1].Seq}
}

// QueueDeliveries commits eventCount events with a queued delivery to entry each. orderingKey may be empty.
func (d *Database) QueueDeliveries(team Team, entry *endpointcache.Entry, eventCount int, orderingKey string) []queue.NewDelivery {
	d.t.Helper()
	return d.StoreEvents(team, eventCount, func(f *queue.FanOut, e *queue.Event) {
		f.Queued = append(f.Queued, queue.NewDelivery{Event: e, Revision: entry.Revision, OrderingKey: orderingKey})
	}).Queued
}
