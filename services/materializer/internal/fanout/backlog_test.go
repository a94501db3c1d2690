package fanout

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/internal/queue"
)

func newRange(teamID, firstSeq, lastSeq int64) queue.OutboxRange {
	return queue.OutboxRange{TeamID: teamID, FirstSeq: firstSeq, LastSeq: lastSeq}
}

func listTeamIDs(turns []*turn) (teamIDs []int64) {
	for _, t := range turns {
		teamIDs = append(teamIDs, t.TeamID)
	}
	return teamIDs
}

func TestBacklog_RotatesServedTeamsAndKeepsUnservedOnesFirst(t *testing.T) {
	b := newBacklog(newSubscriptionCache())
	b.add([]queue.OutboxRange{newRange(1, 1, 9), newRange(2, 1, 9), newRange(3, 1, 9), newRange(4, 1, 9), newRange(1, 10, 19)})
	turns := b.take(false, 3)
	turns[0].hasProgressed, turns[1].isDone = true, true
	b.finish(turns)
	require.Equal(t, []int64{4, 3, 1}, listTeamIDs(b.take(false, 10)), "a team with no turn yet, the unserved team, then the served one")
}

func TestBacklog_MovesATeamAheadOfItsBurstWhenItEmitsAgain(t *testing.T) {
	b := newBacklog(newSubscriptionCache())
	var ranges []queue.OutboxRange
	for teamID := range int64(1000) {
		ranges = append(ranges, newRange(teamID+1, 1, 9))
	}
	b.add(ranges)
	b.add([]queue.OutboxRange{newRange(900, 10, 10)})
	require.Equal(t, []int64{900, 1, 2}, listTeamIDs(b.take(false, 3)))
	require.Len(t, b.take(false, 1000), 997)
}

func TestBacklog_KeepsARangeThatIsAddedDuringTheTeamsTurn(t *testing.T) {
	b := newBacklog(newSubscriptionCache())
	b.add([]queue.OutboxRange{newRange(1, 10, 20)})
	turns := b.take(false, 10)
	b.add([]queue.OutboxRange{newRange(1, 5, 6)})
	require.Empty(t, b.take(false, 10), "a team has one turn at a time")
	turns[0].isDone = true
	b.finish(turns)

	turns = b.take(false, 10)
	require.Equal(t, newRange(1, 5, 6), turns[0].OutboxRange)
	turns[0].isDone = true
	b.finish(turns)
	require.Empty(t, b.take(false, 10))
	require.Empty(t, b.added)
}

func TestBacklog_ReturnsADelayedTurnToItsOwnList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBacklog(newSubscriptionCache())
		b.add([]queue.OutboxRange{newRange(1, 1, 2)})
		turns := b.take(false, 10)
		turns[0].isIsolated, turns[0].retryDelay = true, time.Minute
		b.finish(turns)
		b.add([]queue.OutboxRange{newRange(1, 3, 4)})
		require.Empty(t, b.take(true, 10))
		time.Sleep(2 * time.Minute)
		require.Empty(t, b.take(false, 10))
		require.Equal(t, newRange(1, 1, 4), b.take(true, 10)[0].OutboxRange)
	})
}

func TestSubscriptionCache_KeepsTwoVersionsOfRecentTeamsWithinItsBytes(t *testing.T) {
	const size = maxCachedBytes / 4
	c := newSubscriptionCache()
	for version := range int64(3) {
		c.add(1, &subscriptions{version: version, size: size})
	}
	c.add(2, &subscriptions{size: size})
	c.add(3, &subscriptions{size: size})
	require.Nil(t, c.get(1, 0))
	require.NotNil(t, c.get(1, 1))
	c.add(4, &subscriptions{size: size})
	require.Nil(t, c.get(2, 0), "the least recently used team is evicted")
	require.NotNil(t, c.get(1, 2))
	require.Equal(t, 4*size, c.size)

	c.add(5, &subscriptions{size: 2 * maxCachedBytes})
	require.NotNil(t, c.get(5, 0), "one team may exceed the limit")
	c.add(6, &subscriptions{size: 1})
	require.Equal(t, 1, c.size)
}
