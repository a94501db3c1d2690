package fair

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSemaphore_BoundsEachKeyAndKeepsReserve(t *testing.T) {
	t.Parallel()
	s := NewSemaphore[string](Limits{Capacity: 6, PerKey: 3, Reserved: 2})
	acquireAll := func(key string) (count int) {
		for s.TryAcquire(key, 1) {
			count++
		}
		return count
	}
	assert.Equal(t, []int{3, 1, 1, 1, 0}, []int{acquireAll("a"), acquireAll("b"), acquireAll("c"), acquireAll("d"), acquireAll("e")})
}

func TestSemaphore_ServesKeysRoundRobin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := NewSemaphore[rune](Limits{Capacity: 1, PerKey: 1})
		require.True(t, s.TryAcquire('x', 1))
		var order string
		for _, key := range "aaaabbc" {
			go func() {
				assert.NoError(t, s.Acquire(t.Context(), key, 1))
				order += string(key)
				s.Release(key, 1)
			}()
			synctest.Wait()
		}
		s.Release('x', 1)
		synctest.Wait()
		assert.Equal(t, "abcabaa", order)
	})
}

func TestSemaphore_PrefersKeyThatHoldsFewest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := NewSemaphore[string](Limits{Capacity: 4, PerKey: 4, MaxWait: time.Second})
		require.True(t, s.TryAcquire("large", 3) && s.TryAcquire("small", 1))
		go func() { assert.ErrorIs(t, s.Acquire(t.Context(), "large", 1), ErrBusy) }()
		synctest.Wait()
		go func() { assert.NoError(t, s.Acquire(t.Context(), "small", 1)) }()
		synctest.Wait()
		s.Release("large", 1)
		time.Sleep(2 * time.Second)
	})
}

func TestSemaphore_BoundsWaitersOfEachKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := NewSemaphore[string](Limits{Capacity: 4, PerKey: 3, MaxWaiters: 2})
		require.True(t, s.TryAcquire("a", 2))
		ctx, cancel := context.WithCancel(t.Context())
		go func() { assert.ErrorIs(t, s.Acquire(ctx, "a", 2), context.Canceled) }()
		synctest.Wait()
		go func() { assert.NoError(t, s.Acquire(t.Context(), "a", 1)) }()
		synctest.Wait()
		require.ErrorIs(t, s.Acquire(t.Context(), "a", 1), ErrBusy)
		require.NoError(t, s.Acquire(t.Context(), "b", 1))
		require.Equal(t, 3, s.Held(), "a small request does not overtake a large one of the same key")
		cancel()
		synctest.Wait()
		require.Equal(t, 4, s.Held())
	})
}

func TestSemaphore_KeepsLimitsUnderRandomLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limits := Limits{Capacity: 10, PerKey: 4, Reserved: 3, MaxWaiters: 8, MaxWait: 20 * time.Millisecond}
		s := NewSemaphore[int](limits)
		var workers sync.WaitGroup
		for seed := range uint64(60) {
			workers.Go(func() {
				random := rand.New(rand.NewPCG(seed, 0))
				for range 200 {
					key, units := random.IntN(5), 1+random.IntN(6)
					if s.Acquire(t.Context(), key, units) == nil {
						s.mutex.Lock()
						assert.LessOrEqual(t, s.totalHeld, limits.Capacity)
						assert.LessOrEqual(t, s.shares[key].held, limits.PerKey)
						s.mutex.Unlock()
						time.Sleep(time.Duration(random.IntN(5)) * time.Millisecond)
						s.Release(key, units)
					}
				}
			})
		}
		workers.Wait()
		assert.Zero(t, s.Held())
		assert.Empty(t, s.shares)
	})
}
