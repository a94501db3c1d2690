package batch_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/internal/batch"
)

func newQueue() *batch.Queue[string] {
	return batch.New(batch.Limits{Items: 3, Bytes: 4, Capacity: 10}, func(s string) int { return len(s) })
}

func TestBatchesAreBoundedAndKeepOrder(t *testing.T) {
	q := newQueue()
	require.NoError(t, q.Offer("a", "b", "c", "d", "efghi", "j"))
	q.Close()
	var got [][]string
	for items, _ := q.Take(t.Context()); items != nil; items, _ = q.Take(t.Context()) {
		got = append(got, items)
	}
	require.Equal(t, [][]string{{"a", "b", "c"}, {"d"}, {"efghi"}, {"j"}}, got)
	require.ErrorIs(t, q.Offer("k"), batch.ErrClosed)
}

func TestAFullQueuePushesBack(t *testing.T) {
	q := newQueue()
	require.NoError(t, q.Offer("one item may exceed the capacity"))
	require.ErrorIs(t, q.Offer("a"), batch.ErrFull)

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, q.Put(ended, "a"), context.Canceled)

	put := make(chan error)
	go func() { put <- q.Put(t.Context(), "b") }()
	q.Take(t.Context())
	require.NoError(t, <-put)
	items, full := q.Take(t.Context())
	require.Equal(t, []string{"b"}, items)
	require.False(t, full)
}

func TestGatheringWaitsOnlyForACrowd(t *testing.T) {
	for _, c := range []struct {
		name                     string
		expected, coming, gotten int
	}{
		{"a few are not waited for", 5, 100, 1},
		{"a crowd is", 20, 100, 20},
		{"but not all of a great one", 1000, 100, 32},
		{"nor those who stay away", 20, 3, 3},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				q := batch.New(batch.Limits{Items: 1000, Bytes: 1000, Capacity: 1000}, func(int) int { return 1 })
				var writer sync.WaitGroup
				writer.Go(func() {
					time.Sleep(time.Hour) // the wait counts from the first item
					for i := range c.coming {
						assert.NoError(t, q.Offer(i))
						time.Sleep(time.Microsecond)
					}
				})
				items, _ := q.Gather(t.Context(), c.expected)
				writer.Wait()
				require.Len(t, items, c.gotten)
			})
		})
	}
}
