package emit_test

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/materializer/internal/emit"
	"github.com/hookwharf/hookwharf/services/materializer/internal/enginetest"
	"github.com/hookwharf/hookwharf/services/materializer/internal/fanout"
	"github.com/hookwharf/hookwharf/services/materializer/internal/shard"
)

func TestMain(m *testing.M) { enginetest.VerifyMain(m) }

// newCommitter returns the committer of a replica without shards, which stores every event in the outbox.
func newCommitter(t *testing.T) (*emit.Committer, *enginetest.Database, enginetest.Team) {
	t.Helper()
	t.Parallel()
	d := enginetest.NewDatabase(t)
	fanOut := fanout.New(fanout.Config{Profiles: d.Profiles, Shards: shard.NewMember(d.DB, enginetest.Logger), Table: d.Table, OnDeferred: func() {}})
	return emit.NewCommitter(d.DB, fanOut, d.Table), d, d.CreateTeam("team")
}

func TestCommit_RefusesPastTheWaitingLimitAndAStoppingReplicaCommitsTheRest(t *testing.T) {
	const callerCount = 512
	committer, d, team := newCommitter(t)
	payload, errs := bytes.Repeat([]byte("1"), 1<<20), make(chan error, callerCount)
	for range callerCount {
		events := enginetest.NewEvents(team, 1)
		events[0].Payload = payload
		go func() { errs <- committer.Commit(t.Context(), events) }()
	}
	var refusal *apierror.Error
	require.ErrorAs(t, enginetest.Receive(t, errs), &refusal)
	require.Equal(t, codes.ResourceExhausted, refusal.Code)
	require.Equal(t, time.Second, refusal.RetryAfter)

	stopped, stop := context.WithCancel(t.Context())
	stop()
	committer.Run(stopped)
	committedCount := 0
	for range callerCount - 1 {
		if err := enginetest.Receive(t, errs); err == nil {
			committedCount++
		} else {
			require.ErrorAs(t, err, &refusal)
		}
	}
	require.ErrorAs(t, committer.Commit(t.Context(), enginetest.NewEvents(team, 1)), &refusal)
	require.Equal(t, codes.Unavailable, refusal.Code)
	require.Positive(t, committedCount)
	require.Equal(t, committedCount, d.CountRows("events"))
	require.Equal(t, committedCount, d.CountRows("outbox"))
}

func TestCommit_KeepsConcurrentRequestsIndependent(t *testing.T) {
	committer, d, team := newCommitter(t)
	d.Exec("ALTER TABLE hookwharf.events ADD CHECK (type <> 'refused')")
	requests := make([][]queue.NewEvent, 10)
	for i := range requests {
		requests[i] = enginetest.NewEvents(team, 2)
		requests[i][0].IdempotencyKey = "shared"
	}
	requests[0][1].Team, requests[1][1].Type = "unknown", "refused"
	errs := make([]error, len(requests))
	var callers sync.WaitGroup
	for i := range requests {
		callers.Go(func() { errs[i] = committer.Commit(t.Context(), requests[i]) })
	}
	enginetest.Start(t, committer.Run)
	callers.Wait()

	require.Equal(t, queue.RefusalUnknownTeam, requests[0][1].Refusal)
	require.ErrorContains(t, errs[1], "check constraint")
	require.NoError(t, errors.Join(errs[2:]...))
	originalID := enginetest.QueryValue[ids.Event](d, "SELECT id FROM hookwharf.events WHERE idempotency_key = 'shared'")
	for _, request := range requests[2:] {
		require.Equal(t, originalID, request[0].ID)
	}
	require.Equal(t, 1+len(requests[2:]), d.CountRows("events"))
	teamID, _ := committer.Teams.GetID(team.PublicID)
	require.Equal(t, team.ID, teamID)
}
