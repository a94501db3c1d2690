package batch_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/internal/batch"
)

func TestTakeWithin_ReturnsAtTheFirstItemOrTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, startedAt := newQueue(), time.Now()
		items, _ := q.TakeWithin(t.Context(), time.Second)
		require.Empty(t, items)
		require.Equal(t, time.Second, time.Since(startedAt))

		time.AfterFunc(time.Second, func() { assert.NoError(t, q.Offer("a", "b", "c", "d")) })
		items, isFull := q.TakeWithin(t.Context(), time.Hour)
		require.Equal(t, []string{"a", "b", "c"}, items)
		require.True(t, isFull)
		require.Equal(t, 2*time.Second, time.Since(startedAt))
	})
}

func TestAwait_EndsAtTheItemCountAFullBatchOrClose(t *testing.T) {
	for name, c := range map[string]struct {
		change        func(*batch.Queue[string]) error
		expectedDelay time.Duration
	}{
		"too few items": {func(q *batch.Queue[string]) error { return q.Offer("a") }, time.Hour},
		"item count":    {func(q *batch.Queue[string]) error { return q.Offer("a", "b") }, time.Second},
		"byte limit":    {func(q *batch.Queue[string]) error { return q.Offer("abcd") }, time.Second},
		"close":         {func(q *batch.Queue[string]) error { q.Close(); return nil }, time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			q, startedAt := newQueue(), time.Now()
			time.AfterFunc(time.Second, func() { assert.NoError(t, c.change(q)) })
			q.Await(t.Context(), 2, time.Hour)
			require.Equal(t, c.expectedDelay, time.Since(startedAt), name)
		})
	}
}

func TestIsClosed_IsFalseUntilTheLastItemIsTaken(t *testing.T) {
	q := newQueue()
	require.False(t, q.IsClosed())
	require.NoError(t, q.Offer("a"))
	q.Close()
	require.False(t, q.IsClosed())
	q.Take(t.Context())
	require.True(t, q.IsClosed())
}
