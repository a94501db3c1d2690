// Package wait has the primitives with which goroutines wait for each other and for time.
package wait

import (
	"context"
	"time"
)

// Signal is a channel of capacity 1. Notify calls coalesce until it is read.
type Signal chan struct{}

// NewSignal returns a Signal that has not been notified.
func NewSignal() Signal { return make(Signal, 1) }

// Notify never blocks.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Sleep blocks for duration. It returns false if ctx ends first.
func Sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}

// WithGracePeriod returns a context that ends gracePeriod after ctx does.
func WithGracePeriod(ctx context.Context, gracePeriod time.Duration) (context.Context, context.CancelFunc) {
	extended, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(gracePeriod, cancel) })
	return extended, func() { stop(); cancel() }
}
