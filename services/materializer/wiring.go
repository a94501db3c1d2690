package materializer

import (
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/internal/wait"
	"github.com/hookwharf/hookwharf/services/materializer/internal/claim"
	"github.com/hookwharf/hookwharf/services/materializer/internal/dbclock"
	"github.com/hookwharf/hookwharf/services/materializer/internal/emit"
	"github.com/hookwharf/hookwharf/services/materializer/internal/endpointcache"
	"github.com/hookwharf/hookwharf/services/materializer/internal/fanout"
	"github.com/hookwharf/hookwharf/services/materializer/internal/health"
	"github.com/hookwharf/hookwharf/services/materializer/internal/lease"
	"github.com/hookwharf/hookwharf/services/materializer/internal/poll"
	"github.com/hookwharf/hookwharf/services/materializer/internal/purge"
	"github.com/hookwharf/hookwharf/services/materializer/internal/render"
	"github.com/hookwharf/hookwharf/services/materializer/internal/resync"
	"github.com/hookwharf/hookwharf/services/materializer/internal/retention"
	"github.com/hookwharf/hookwharf/services/materializer/internal/rollup"
	"github.com/hookwharf/hookwharf/services/materializer/internal/schedule"
	"github.com/hookwharf/hookwharf/services/materializer/internal/senders"
	"github.com/hookwharf/hookwharf/services/materializer/internal/settle"
	"github.com/hookwharf/hookwharf/services/materializer/internal/shard"
)

// Materializer is one replica.
type Materializer struct {
	config Config
	clock  *dbclock.Clock
	shards *shard.Member

	senders *senders.Pool
	table   *lease.Table
	tracker *health.Tracker
	rollups *rollup.Recorder

	committer  *emit.Committer
	poller     *poll.Poller
	fanOut     *fanout.FanOut
	claimer    *claim.Claimer
	renderer   *render.Renderer
	settler    *settle.Settler
	resyncer   *resync.Resyncer
	applier    *health.Applier
	purger     *purge.Purger
	retention  *retention.Retention
	expiryWake wait.Signal
}

// New connects the stages. It does no I/O.
func New(c Config) *Materializer {
	m := &Materializer{
		config: c, shards: shard.NewMember(c.DB, c.Logger), senders: senders.NewPool(), tracker: health.NewTracker(),
		rollups:   rollup.New(c.DB, c.Logger, slices.Collect(maps.Keys(c.Profiles))),
		retention: retention.New(c.DB, c.Logger, c.Profiles), expiryWake: wait.NewSignal(),
	}
	m.shards.Address = c.Address
	m.clock = &dbclock.Clock{OnStep: m.handleClockStep}
	m.table = lease.NewTable(m.senders, m.clock.Now)
	m.senders.Handler = m.table.HandleReports
	endpoints := endpointcache.New(c.DB, c.Keyring, c.Profiles)

	m.resyncer = resync.New(resync.Config{
		DB: c.DB, Logger: c.Logger, Table: m.table, Endpoints: endpoints, GetAssignment: m.shards.GetAssignment,
		RequestPurge: func(teamID, endpointID int64) { m.purger.Request(teamID, endpointID) },
	})
	m.renderer = render.New(render.Config{
		DB: c.DB, Keyring: c.Keyring, Profiles: c.Profiles, Filters: c.Filters, Logger: c.Logger,
		Dispatch: m.table.Dispatch, DelayTeam: m.delayTeam, DelayEndpoint: m.delayEndpoint, OnFirstAttempt: rollup.RecordDelay,
	})
	m.fanOut = fanout.New(fanout.Config{
		DB: c.DB, Keyring: c.Keyring, Profiles: c.Profiles, Filters: c.Filters, Logger: c.Logger, Clock: m.clock, Shards: m.shards,
		Table: m.table, Endpoints: endpoints, Rollups: m.rollups,
		Render: m.renderer.Submit, OnDeferred: func() { m.poller.Wake() }, Resync: m.resyncer.Request,
	})
	m.committer = emit.NewCommitter(c.DB, m.fanOut, m.table)
	expiry := &rate.Sometimes{Interval: minExpiryInterval}
	m.poller = poll.New(poll.Config{
		DB: c.DB, Logger: c.Logger, Clock: m.clock, GetAssignment: m.shards.GetAssignment,
		OnOutboxRanges: m.fanOut.AddOutboxRanges, OnNotifications: m.handleNotifications, OnLostNotifications: m.resyncer.Request,
		GetHeartbeatXid: m.shards.GetHeartbeatXid, OnPoll: func() { expiry.Do(m.expiryWake.Notify) },
	})
	m.claimer = &claim.Claimer{
		DB: c.DB, Logger: c.Logger, Clock: m.clock, Table: m.table, Endpoints: endpoints, HoldShards: m.shards.Hold,
		Render: m.renderer.Submit, OnEndpointRead: m.tracker.Restore, Resync: m.resyncer.Request,
	}
	m.applier = &health.Applier{
		DB: c.DB, Keyring: c.Keyring, Profiles: c.Profiles, Logger: c.Logger, Wake: wait.NewSignal(),
		GetShards: m.getShards, OnEvents: m.poller.Wake,
	}
	m.settler = &settle.Settler{
		DB: c.DB, Logger: c.Logger, Clock: m.clock, Table: m.table, Endpoints: endpoints, Health: m.tracker, Rollups: m.rollups,
		GetShards: m.getShards, GetCapacity: m.senders.GetCapacity, OnHealthChanges: m.applier.Wake.Notify,
	}
	m.purger = purge.New(c.DB, c.Logger, func(endpointID int64, chunk queue.BlockedChunk) {
		m.rollups.AddBlocked(m.clock.Now(), endpointID, chunk.Profile, chunk.BlockedCount)
		m.table.AddOrderingKeys(chunk.OrderingKeys)
	})
	return m
}

func (m *Materializer) getShards() queue.Shards { return m.shards.GetAssignment().Shards }

func (m *Materializer) delayTeam(teamID int64, delay time.Duration) {
	m.table.UpdateSchedule(func(now time.Time, s *schedule.Schedule) { s.DelayTeam(now, teamID, delay) })
}

func (m *Materializer) delayEndpoint(endpointID int64, delay time.Duration) {
	m.table.UpdateSchedule(func(now time.Time, s *schedule.Schedule) { s.DelayEndpoint(now, endpointID, delay) })
}

func (m *Materializer) handleAssignmentChange() {
	m.tracker.InterruptAll(m.getShards())
	m.poller.Wake()
	m.resyncer.Request()
	m.applier.Wake.Notify()
}

func (m *Materializer) handleNotifications(notifications []queue.Notification) {
	m.table.ApplyNotifications(notifications)
	for _, n := range notifications {
		if n.Purge {
			m.purger.Request(n.TeamID, n.Endpoint)
		}
		if n.Settled { // the other replica may have recorded a success, or committed health changes
			m.tracker.Interrupt(n.Endpoint)
			m.applier.Wake.Notify()
		}
	}
}

// handleClockStep wakes the stages whose timers were set by the database's earlier time.
func (m *Materializer) handleClockStep(delta time.Duration) {
	if delta < 0 {
		m.table.UpdateSchedule(func(now time.Time, s *schedule.Schedule) { s.StepBack(now, -delta) })
		m.resyncer.Request()
	}
	m.table.HasWork.Notify()
	m.expiryWake.Notify()
	m.retention.Wake()
}
