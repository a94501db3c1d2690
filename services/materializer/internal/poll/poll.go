// Package poll follows what happens in the database without this replica: new outbox rows, notifications and the
// clock. Applications' transactions send no NOTIFY, since it would serialize their commits.
package poll

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/internal/stage"
	"github.com/hookwharf/hookwharf/services/internal/wait"
	"github.com/hookwharf/hookwharf/services/materializer/internal/dbclock"
	"github.com/hookwharf/hookwharf/services/materializer/internal/shard"
)

const (
	// The interval is a quarter of the time since the outbox last had new rows, within these bounds.
	minInterval = 4 * time.Millisecond
	maxInterval = 250 * time.Millisecond
	// The whole outbox is scanned for teams every scanInterval, or after scanDelayFactor times the last scan's duration.
	// That finds what a crash of the database put back, even one that no statement noticed.
	scanInterval    = 15 * time.Second
	scanDelayFactor = 100
	maxScannedTeams = 1000

	maxNotifications = 2000
	// notificationInterval is a fallback for when polls fail.
	notificationInterval = 30 * time.Second
)

// Config is what a Poller needs.
type Config struct {
	DB            *postgres.Pool
	Logger        *slog.Logger
	Clock         *dbclock.Clock
	GetAssignment func() shard.Assignment
	// OnOutboxRanges gets ranges such that, for each event in one, every event of the team that was committed before
	// its emit began is in the same or an earlier range.
	OnOutboxRanges  func([]queue.OutboxRange)
	OnNotifications func([]queue.Notification)
	// OnLostNotifications is called when some may have been deleted without being returned.
	OnLostNotifications func()
	// OnPoll is called before each poll.
	OnPoll func()
	// GetHeartbeatXid returns the transaction id of this replica's last heartbeat.
	GetHeartbeatXid func() int64
}

// Poller is two stages: one polls, and the other takes the notifications that it finds.
type Poller struct {
	Config
	wake, hasNotifications wait.Signal

	snapshot    queue.Snapshot
	epoch       int64
	lastFoundAt time.Time
	// isQuiet: the last poll found that no other transaction had ended.
	isQuiet bool
	// While isScanning, the teams after scanCursor may have rows that no range has covered.
	isScanning, needsRescan bool
	scanCursor              int64
	scanDuration            time.Duration
	nextScanAt              time.Time
}

// New returns a poller.
func New(config Config) *Poller {
	return &Poller{Config: config, wake: wait.NewSignal(), hasNotifications: wait.NewSignal()}
}

// Wake polls now, after a commit to the outbox or a change of the assignment.
func (p *Poller) Wake() { p.wake.Notify() }

// Run works until ctx ends.
func (p *Poller) Run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { stage.Run(ctx, p.Logger, "notifications", p.hasNotifications, p.takeNotifications) })
	running.Go(func() { stage.Run(ctx, p.Logger, "poll", p.wake, p.poll) })
	running.Wait()
}

func (p *Poller) poll(ctx context.Context) (time.Duration, error) {
	if p.OnPoll != nil {
		p.OnPoll()
	}
	assignment, sentAt := p.GetAssignment(), time.Now()
	result, err := p.read(ctx, assignment)
	if err != nil {
		p.snapshot = queue.Snapshot{} // the next server may have other transaction ids
		p.hasNotifications.Notify()
		return 0, err
	}
	p.Clock.Observe(sentAt, result.Now)
	if result.HasNotifications {
		p.hasNotifications.Notify()
	}
	if result.Truncated || assignment.Epoch != p.epoch || !p.isScanning && sentAt.After(p.nextScanAt) {
		p.startScan()
	}
	p.snapshot, p.epoch = result.Snapshot, assignment.Epoch
	if p.isScanning {
		for i := range result.Ranges {
			result.Ranges[i].FirstSeq = 0
		}
	}
	p.report(result.Ranges)
	if p.isScanning {
		if err := p.scanTeams(ctx, assignment.Shards); err != nil {
			return 0, err
		}
	}
	if p.isScanning {
		return time.Nanosecond, nil
	}
	return min(max(time.Since(p.lastFoundAt)/4, minInterval), maxInterval), nil
}

// read spares an idle database the poll's statement for as long as no transaction but the heartbeat has ended. A busy one
// gets it at once.
func (p *Poller) read(ctx context.Context, assignment shard.Assignment) (queue.PollResult, error) {
	if p.isQuiet && assignment.Epoch == p.epoch {
		result, err := queue.ReadSnapshot(ctx, p.DB)
		if err != nil || p.isUnchanged(result.Snapshot) {
			return result, err
		}
	}
	result, err := queue.Poll(ctx, p.DB, assignment.Shards, p.snapshot)
	p.isQuiet = err == nil && p.isUnchanged(result.Snapshot) && !result.HasNotifications
	return result, err
}

func (p *Poller) isUnchanged(current queue.Snapshot) bool {
	previous := p.snapshot
	if p.GetHeartbeatXid != nil && previous.Xmax == p.GetHeartbeatXid() && current.Xmax > previous.Xmax {
		previous.Xmax++
	}
	return current == previous
}

// startScan lets a scan that is under way finish first, so that it reaches the last teams however often it is asked.
func (p *Poller) startScan() {
	if p.needsRescan = p.isScanning; !p.isScanning {
		p.isScanning, p.scanCursor, p.scanDuration = true, -1, 0
	}
}

func (p *Poller) scanTeams(ctx context.Context, shards queue.Shards) error {
	startedAt := time.Now()
	ranges, err := queue.ScanOutboxTeams(ctx, p.DB, p.scanCursor, maxScannedTeams)
	if err != nil {
		return err
	}
	p.scanDuration += time.Since(startedAt)
	if len(ranges) == maxScannedTeams {
		p.scanCursor = ranges[len(ranges)-1].TeamID
	} else {
		p.isScanning, p.nextScanAt = false, time.Now().Add(max(scanInterval, scanDelayFactor*p.scanDuration))
		if p.needsRescan {
			p.startScan()
		}
	}
	p.report(slices.DeleteFunc(ranges, func(r queue.OutboxRange) bool { return !shards.HasTeam(r.TeamID) }))
	return nil
}

func (p *Poller) report(ranges []queue.OutboxRange) {
	if len(ranges) > 0 {
		p.lastFoundAt = time.Now()
		p.OnOutboxRanges(ranges)
	}
}

func (p *Poller) takeNotifications(ctx context.Context) (time.Duration, error) {
	notifications, err := queue.TakeNotifications(ctx, p.DB, p.GetAssignment().Shards, maxNotifications)
	if err != nil {
		p.OnLostNotifications()
		return 0, err
	}
	if len(notifications) > 0 {
		p.OnNotifications(notifications)
	}
	if len(notifications) == maxNotifications {
		return 0, nil
	}
	return notificationInterval, nil
}
