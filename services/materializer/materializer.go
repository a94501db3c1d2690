// Package materializer is the data plane. It takes events in, fans them out, schedules and signs their deliveries,
// leases them to senders, records what happened, and deletes what has expired.
package materializer

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/grpc"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/filter"
	"github.com/hookwharf/hookwharf/services/internal/keyring"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/internal/stage"
	"github.com/hookwharf/hookwharf/services/internal/wait"
	"github.com/hookwharf/hookwharf/services/materializer/internal/emit"
	"github.com/hookwharf/hookwharf/services/materializer/internal/vacuum"
)

const (
	// The lease table is checked for expired leases and unresponsive senders after a poll, which spares an idle process a
	// timer, but at most every minExpiryInterval. Without polls it is checked every maxExpiryInterval.
	minExpiryInterval = 200 * time.Millisecond
	maxExpiryInterval = time.Second
	// settleGracePeriod is how long a stopping replica may take to record its last results, after the drain.
	settleGracePeriod = 3 * time.Second
)

// Config is what the service needs.
type Config struct {
	DB       *postgres.Pool
	Keyring  *keyring.Ring
	Profiles profile.Set
	Filters  *filter.Evaluator
	Logger   *slog.Logger
	// Address is the host name and address that this process listens on. It lets a restarted process take its
	// predecessor's shards at once.
	Address string
	// Drain is how long a stopping replica waits for the requests that it has leased out.
	Drain time.Duration
}

// Register adds EmitService and DispatchService to a server.
func (m *Materializer) Register(server grpc.ServiceRegistrar) {
	hookwharfv1.RegisterEmitServiceServer(server, emit.NewService(m.committer, m.config.Profiles))
	api.RegisterDispatchServiceServer(server, m.senders)
}

// LocateTeam returns the shard of a team that has emitted through this replica recently, and the shards that it holds.
func (m *Materializer) LocateTeam(publicID string) (shard int, heldShards uint64, known bool) {
	teamID, known := m.committer.Teams.GetID(publicID)
	return int(teamID % queue.ShardCount), uint64(m.getShards()), known
}

// Run works until ctx ends. Then it stops making leases, hands its shards over, waits for the requests in flight,
// records their results and ends the senders' streams. Keep the server up until it has returned.
func (m *Materializer) Run(ctx context.Context) error {
	unregister, err := m.registerGauges()
	if err != nil {
		return err
	}
	defer unregister()

	draining, cancelDraining := wait.WithGracePeriod(ctx, m.config.Drain)
	defer cancelDraining()
	settling, cancelSettling := wait.WithGracePeriod(draining, settleGracePeriod)
	defer cancelSettling()

	// Each group is needed by those that start after it, and so stops after them.
	stopCounting := startGroup(settling, m.rollups.Run)
	var settled sync.WaitGroup
	settled.Go(func() { m.settler.Run(settling) })
	stopRendering := startGroup(settling, m.renderer.Run)
	stopHolding := startGroup(settling, func(ctx context.Context) { m.shards.Run(ctx, m.senders.Describe, m.handleAssignmentChange) })
	stopLeasing := startGroup(ctx,
		m.committer.Run, m.fanOut.Run, m.claimer.Run, m.poller.Run, m.resyncer.Run, m.runExpiry,
		m.applier.Run, m.purger.Run, m.retention.Run, func(ctx context.Context) { vacuum.Run(ctx, m.config.DB, m.config.Logger) })

	<-ctx.Done()
	stopLeasing()
	stopRendering()
	m.table.ReturnPrefetched()
	stopHolding()
	for _, load := m.senders.GetLoads(); load.InFlight > 0 && wait.Sleep(draining, 10*time.Millisecond); {
		_, load = m.senders.GetLoads()
	}
	m.senders.Stop()
	m.table.Results.Close()
	settled.Wait()
	stopCounting()
	return nil
}

// startGroup runs each of stages on a goroutine. stop cancels their context and waits for them.
func startGroup(ctx context.Context, stages ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, run := range stages {
		running.Go(func() { run(ctx) })
	}
	return func() { cancel(); running.Wait() }
}

func (m *Materializer) runExpiry(ctx context.Context) {
	stage.Run(ctx, m.config.Logger, "expiry", m.expiryWake, func(context.Context) (time.Duration, error) {
		if hasSenders := m.table.ExpireLeases(); !hasSenders {
			m.tracker.InterruptAll(m.getShards())
		}
		return maxExpiryInterval, nil
	})
}
