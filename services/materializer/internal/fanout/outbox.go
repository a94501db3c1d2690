package fanout

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/filter"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/internal/stage"
)

// The bounds of one round from the outbox, which its teams divide evenly. A team's first event may exceed its share.
const (
	maxTeams        = 128
	maxEvents       = 1000
	maxDeliveries   = 2000
	maxPayloadBytes = 4 << 20
	maxDuration     = 25 * time.Millisecond
	// A team's event waits for the round in progress, so rounds are shorter for a second after one that had another team.
	maxContendedDeliveries = 500
	// A team that fills half of such a round with deliveries that must wait anyway gets its next turn after this delay.
	contendedDelay = 25 * time.Millisecond
)

// A team whose filters need the sandbox has rounds of its own, so that only its own events wait for them.
const (
	maxIsolatedTeams        = 32
	maxIsolatedPayloadBytes = 512 << 10
	maxIsolatedDuration     = 200 * time.Millisecond
	maxIsolatedConnections  = 2
	retryDelay              = time.Second
)

var pacing = stage.Pacing{PerItem: 200 * time.Microsecond, Max: 5 * time.Millisecond}

// AddOutboxRanges tells of events in the outbox.
func (f *FanOut) AddOutboxRanges(ranges []queue.OutboxRange) { f.backlog.add(ranges) }

// Run fans out the outbox until ctx ends.
func (f *FanOut) Run(ctx context.Context) {
	rejectedCounter.Add(ctx, 0, metric.WithAttributes(attribute.String("code", apierror.ReasonValidation))) // so that the series exists
	isolatedStage := stage.Start(f.Logger, "isolated-fan-out")
	defer isolatedStage.Stop()
	var isolated errgroup.Group
	defer func() { _ = isolated.Wait() }() // they return no error
	workerSlots, connections := semaphore.NewWeighted(maxIsolatedTeams), semaphore.NewWeighted(maxIsolatedConnections)

	var lastTeamID int64
	var contendedUntil time.Time
	stage.Run(ctx, f.Logger, "fan-out", f.backlog.hasWork, func(stepCtx context.Context) (time.Duration, error) {
		for workerSlots.TryAcquire(1) {
			turns := f.backlog.take(true, 1)
			if len(turns) == 0 {
				workerSlots.Release(1)
				break
			}
			isolated.Go(func() error {
				defer f.backlog.hasWork.Notify()
				defer workerSlots.Release(1)
				teamID := turns[0].TeamID // the turn is another goroutine's after the round
				if err := f.runIsolatedRound(ctx, connections, turns[0]); err != nil && ctx.Err() == nil {
					isolatedStage.RecordFailure()
					f.Logger.WarnContext(ctx, "a team's fan-out failed and will be retried", "team", teamID, "error", err)
				}
				return nil
			})
		}
		turns := f.backlog.take(false, maxTeams)
		if len(turns) == 0 {
			return f.backlog.getIdleDelay(), nil
		}
		if len(turns) > 1 || lastTeamID != 0 && turns[0].TeamID != lastTeamID {
			contendedUntil = time.Now().Add(time.Second)
		}
		lastTeamID = turns[0].TeamID
		eventCount, err := f.runSharedRound(stepCtx, turns, time.Now().Before(contendedUntil))
		if eventCount < maxEvents/4 {
			pacing.Sleep(eventCount)
		}
		return 0, err
	})
}

func (f *FanOut) runSharedRound(ctx context.Context, turns []*turn, isContended bool) (eventCount int, err error) {
	defer f.backlog.finish(turns)
	assignment, release := f.Shards.Hold()
	defer release()
	r := &outboxRound{round: f.newRound(assignment, f.evaluateInline), canLease: true, limit: teamUsage{maxDeliveries, maxDuration}}
	if r.isContended = isContended; isContended {
		r.limit.deliveryCount = maxContendedDeliveries
	}
	if err = r.read(ctx, turns, maxPayloadBytes); err == nil {
		r.matchTurns()
		err = r.commit(ctx)
	}
	if err != nil && !postgres.Unavailable(err) {
		// The cause may lie with one team.
		for _, t := range turns {
			t.isIsolated = true
		}
	}
	return len(r.writes.Taken), err
}

// runIsolatedRound holds neither a connection nor the assignment while filters run.
func (f *FanOut) runIsolatedRound(ctx context.Context, connections *semaphore.Weighted, t *turn) error {
	defer f.backlog.finish([]*turn{t})
	withConnection := func(use func(context.Context) error) error {
		if err := connections.Acquire(ctx, 1); err != nil {
			return err
		}
		defer connections.Release(1)
		ctx, cancel := context.WithTimeout(ctx, stage.StepTimeout)
		defer cancel()
		return use(ctx)
	}
	usedSandbox := false
	evaluate := func(e *queue.Event, expressions []string) ([]filter.Result, error) {
		if results, err := f.evaluateInline(e, expressions); err == nil {
			return results, nil
		}
		usedSandbox = true
		return f.Filters.Evaluate(ctx, e.TeamID, &e.Event, expressions)
	}
	r := &outboxRound{round: f.newRound(f.Shards.GetAssignment(), evaluate), limit: teamUsage{maxDeliveries, maxIsolatedDuration}}
	err := withConnection(func(ctx context.Context) error { return r.read(ctx, []*turn{t}, maxIsolatedPayloadBytes) })
	if err == nil {
		err = stage.RecoverPanic(func() error { r.matchTurns(); return nil })
	}
	if err == nil {
		err = withConnection(func(ctx context.Context) error {
			assignment, release := f.Shards.Hold()
			defer release()
			if assignment.ReplicaID != r.assignment.ReplicaID || !assignment.HasTeam(t.TeamID) {
				return nil // the next round finds out whose team it is
			}
			return r.commit(ctx)
		})
	}
	if err != nil {
		t.retryDelay = retryDelay
	}
	t.isIsolated = err != nil || usedSandbox
	return err
}

// commit writes the round, and only then advances its turns.
func (r *outboxRound) commit(ctx context.Context) (err error) {
	if len(r.writes.Taken) > 0 {
		r.reserve()
		err = queue.CommitFanOut(ctx, r.fanOut.DB, &r.writes)
		r.finish(ctx, err)
	}
	if err != nil {
		return err
	}
	queuedCounts := map[int64]int{}
	for _, d := range r.writes.Queued {
		queuedCounts[d.Event.TeamID]++
	}
	for _, team := range r.teams {
		team.advance(queuedCounts[team.TeamID] == 0)
		if r.isContended && !team.isDone && queuedCounts[team.TeamID] >= maxContendedDeliveries/2 {
			team.retryDelay = max(team.retryDelay, contendedDelay)
		}
	}
	return nil
}
