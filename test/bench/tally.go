package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/hookwharf/hookwharf/test/load"
)

// A run fails when deliveries are missing and none has come for this long.
const stallTimeout = 20 * time.Second

// tally counts the unique deliveries of one run, and holds the emitters back while too many are outstanding.
type tally struct {
	from   uint64 // events with a lower number belong to an earlier run
	window *semaphore.Weighted
	forged atomic.Int64

	mu         sync.Mutex
	expected   int
	seen       map[uint64]struct{}
	duplicates int
	latencies  []time.Duration
	last       time.Time
}

func newTally(from uint64, window int) *tally {
	return &tally{from: from, window: semaphore.NewWeighted(int64(window)), seen: map[uint64]struct{}{}}
}

// expect waits until there is room for n more deliveries, and reports false if ctx ends first.
func (t *tally) expect(ctx context.Context, n int) bool {
	if t.window.Acquire(ctx, int64(n)) != nil {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.expected += n
	return true
}

func (t *tally) count(target int, mark load.Mark) {
	if mark.Number < t.from {
		return
	}
	const targetBits = 24
	key, now := mark.Number<<targetBits|uint64(target), time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, ok := t.seen[key]; ok {
		t.duplicates++
		return
	}
	t.seen[key], t.last = struct{}{}, now
	t.latencies = append(t.latencies, now.Sub(mark.Emitted))
	if len(t.seen) <= t.expected {
		t.window.Release(1)
	}
}

func (t *tally) progress() (received, expected int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.seen), t.expected
}

// takeLatencies returns those since the last call.
func (t *tally) takeLatencies() []time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	taken := t.latencies
	t.latencies = nil
	return taken
}

// complete waits for every expected delivery, and says what was wrong with them.
func (t *tally) complete() error {
	for before, since := -1, time.Now(); ; time.Sleep(5 * time.Millisecond) {
		received, expected := t.progress()
		switch {
		case t.forged.Load() > 0:
			return errors.New("a signature is wrong")
		case received > expected:
			return fmt.Errorf("%d deliveries came where %d were due", received, expected)
		case received == expected:
			return nil
		case received > before:
			before, since = received, time.Now()
		case time.Since(since) > stallTimeout:
			return fmt.Errorf("%d of %d deliveries are missing", expected-received, expected)
		}
	}
}

// quantile sorts values and returns the one that the share q of them does not pass.
func quantile[T time.Duration | float64](values []T, q float64) T {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[min(int(q*float64(len(values))), len(values)-1)]
}
