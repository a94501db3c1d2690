package poll_test

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/materializer/internal/enginetest"
	"github.com/hookwharf/hookwharf/services/materializer/internal/poll"
	"github.com/hookwharf/hookwharf/services/materializer/internal/shard"
)

func TestMain(m *testing.M) { enginetest.VerifyMain(m) }

const insertOutboxRows = `
	INSERT INTO hookwharf.outbox (team_id, seq, event_id, judged) SELECT $1, generate_series($2::bigint, $3::bigint), gen_random_uuid(), true`

type fixture struct {
	*enginetest.Database

	t             *testing.T
	assignment    atomic.Pointer[shard.Assignment]
	notifications chan []queue.Notification

	mu     sync.Mutex
	ranges []queue.OutboxRange
}

// startPoller returns once the poller has found team 1's row from before its start.
func startPoller(t *testing.T, shards queue.Shards) *fixture {
	t.Helper()
	t.Parallel()
	f := &fixture{Database: enginetest.NewDatabase(t), t: t, notifications: make(chan []queue.Notification, 10)}
	f.assignment.Store(&shard.Assignment{Shards: shards, Epoch: 1})
	f.Exec(insertOutboxRows, 1, 1, 1)
	enginetest.Start(t, poll.New(poll.Config{
		DB: f.DB, Logger: enginetest.Logger, Clock: f.Clock, GetAssignment: func() shard.Assignment { return *f.assignment.Load() },
		OnNotifications: func(notifications []queue.Notification) { f.notifications <- notifications }, OnLostNotifications: func() {},
		OnOutboxRanges: func(ranges []queue.OutboxRange) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.ranges = append(f.ranges, ranges...)
		},
	}).Run)
	f.waitForRow(1, 1)
	return f
}

func (f *fixture) findRange(teamID, seq int64) (found queue.OutboxRange) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, r := range slices.Backward(f.ranges) {
		if r.TeamID == teamID && r.FirstSeq <= seq && seq <= r.LastSeq {
			found = r
		}
	}
	return found
}

// waitForRow returns the first range that covers a row.
func (f *fixture) waitForRow(teamID, seq int64) queue.OutboxRange {
	f.t.Helper()
	enginetest.WaitUntil(f.t, "a range covers the row", func() bool { return f.findRange(teamID, seq).TeamID != 0 })
	return f.findRange(teamID, seq)
}

func TestPoller_FindsALateCommitWithoutAScan(t *testing.T) {
	f := startPoller(t, enginetest.AllShards)
	require.NoError(t, pgx.BeginFunc(t.Context(), f.DB, func(tx pgx.Tx) error {
		_, err := tx.Exec(t.Context(), insertOutboxRows, 1, 10, 11)
		f.Exec(insertOutboxRows, 1, 20, 20)
		f.waitForRow(1, 20)
		return err
	}))
	require.Equal(t, queue.OutboxRange{TeamID: 1, FirstSeq: 10, LastSeq: 11}, f.waitForRow(1, 10))
}

func TestPoller_ScansForTheRowsThatATruncatedPollOmits(t *testing.T) {
	const rowCount = 12_000
	f := startPoller(t, enginetest.AllShards)
	before, err := queue.Poll(t.Context(), f.DB, enginetest.AllShards, queue.Snapshot{})
	require.NoError(t, err)
	// More teams than one step of a scan reads.
	f.Exec("INSERT INTO hookwharf.outbox (team_id, seq, event_id, judged) SELECT 2 + n / 10, n, gen_random_uuid(), true FROM generate_series(0, $1::integer) n", rowCount)
	after, err := queue.Poll(t.Context(), f.DB, enginetest.AllShards, before.Snapshot)
	require.NoError(t, err)
	require.True(t, after.Truncated)
	for seq := int64(rowCount); seq >= 0; seq -= 7 {
		f.waitForRow(2+seq/10, seq)
	}
}

func TestPoller_ReportsOnlyItsShardsAndScansAfterTheyChange(t *testing.T) {
	f := startPoller(t, queue.ShardOf(1))
	f.Exec(insertOutboxRows, 63, 1, 1)
	f.Exec(insertOutboxRows, 1, 2, 2)
	f.Exec("INSERT INTO hookwharf.notifications (team_id, endpoint_id, purge) VALUES (1, 10, true), (63, 20, false)")
	f.waitForRow(1, 2)
	require.Zero(t, f.findRange(63, 1))
	require.Equal(t, []queue.Notification{{TeamID: 1, Purge: true, LeaseKey: queue.LeaseKey{Delivery: ids.Delivery{Endpoint: 10}}}}, enginetest.Receive(t, f.notifications))

	f.assignment.Store(&shard.Assignment{Shards: queue.ShardOf(63), Epoch: 2})
	f.waitForRow(63, 1)
	require.EqualValues(t, 20, enginetest.Receive(t, f.notifications)[0].Endpoint)
}
