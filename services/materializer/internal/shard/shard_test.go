package shard_test

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/materializer/internal/enginetest"
	"github.com/hookwharf/hookwharf/services/materializer/internal/shard"
)

func TestMain(m *testing.M) { enginetest.VerifyMain(m) }

func startMember(t *testing.T, d *enginetest.Database) (member *shard.Member, stop func()) {
	t.Helper()
	member = shard.NewMember(d.DB, enginetest.Logger)
	return member, enginetest.Start(t, func(ctx context.Context) { member.Run(ctx, func() string { return "[]" }, func() {}) })
}

func TestMember_HandsShardsOverOnlyAfterTheirRelease(t *testing.T) {
	t.Parallel()
	d := enginetest.NewDatabase(t)
	first := d.StartMember()
	_, release := first.Hold()
	release = sync.OnceFunc(release)
	defer release()
	second, stopSecond := startMember(t, d)
	enginetest.WaitUntil(t, "the handover has begun", func() bool {
		assignment, release := first.TryHold()
		release()
		return assignment.Shards == 0
	})
	require.Equal(t, queue.ShardCount, d.CountRows("shards WHERE holder = $1", d.Assignment.ReplicaID))
	require.Zero(t, second.GetAssignment().Shards)

	release()
	enginetest.WaitUntil(t, "the second member has shards", func() bool { return second.GetAssignment().Shards != 0 })
	require.Equal(t, ^first.GetAssignment().Shards, second.GetAssignment().Shards)
	require.Equal(t, queue.ShardCount/2, d.CountRows("shards WHERE holder = $1", d.Assignment.ReplicaID))
	stopSecond()
	require.Zero(t, second.GetAssignment().Shards)
	require.Equal(t, 1, d.CountRows("replicas"))
}

func TestMember_RejoinsUnderANewIDAfterItsHeartbeatExpires(t *testing.T) {
	t.Parallel()
	d := enginetest.NewDatabase(t)
	member := d.StartMember()
	d.Exec("UPDATE hookwharf.replicas SET heartbeat_expires_at = now() - interval '1 minute'")
	enginetest.WaitUntil(t, "the member has rejoined", func() bool {
		assignment := member.GetAssignment()
		return assignment.ReplicaID > d.Assignment.ReplicaID && assignment.Shards == enginetest.AllShards
	})
	require.Greater(t, member.GetAssignment().Epoch, d.Assignment.Epoch)
}

func TestMember_TakesTheShardsOfAReplicaFromBeforeAClockStep(t *testing.T) {
	t.Parallel()
	d := enginetest.NewDatabase(t)
	d.AddReplica() // its heartbeat is an hour ahead
	d.Exec("UPDATE hookwharf.shards SET holder = $1", d.Assignment.ReplicaID)
	d.StartMember()
	require.Equal(t, 1, d.CountRows("replicas"))
}
