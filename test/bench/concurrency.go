package main

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hookwharf/hookwharf/test/harness"
)

// runInParallel calls task with each index below count, eight at a time, and stops at the first failed assertion.
func runInParallel(t *harness.Scope, count int, task func(index int)) {
	var tasks errgroup.Group
	tasks.SetLimit(8)
	for index := 0; index < count && !t.Failed(); index++ {
		tasks.Go(func() error { task(index); return nil })
	}
	_ = tasks.Wait()
	if t.Failed() {
		t.FailNow()
	}
}

// startBackground runs task in a goroutine. stop cancels its context and waits for it; the end of the scope calls stop.
func startBackground(t *harness.Scope, task func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { task(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// sleep returns false if ctx is cancelled before delay has elapsed.
func sleep(ctx context.Context, delay time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(delay):
		return ctx.Err() == nil
	}
}
