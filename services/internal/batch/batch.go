// Package batch gathers work for a stage that handles many items at once. A batch is whatever arrived while the last
// one ran, so an idle stage adds no delay and a busy one gets large batches. A stage with many callers may
// wait a moment for more.
package batch

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/wait"
)

// ErrClosed is returned for an item that comes after Close.
var ErrClosed = errors.New("the queue is closed")

// ErrFull is returned by Offer when the queue is at its capacity.
var ErrFull = errors.New("the queue is full")

// Limits bound a queue. An empty batch or queue takes one item of any size.
type Limits struct {
	Items    int // in a batch
	Bytes    int // in a batch
	Capacity int // bytes waiting
}

// Queue is first in, first out, for any number of writers and one reader.
type Queue[T any] struct {
	limits Limits
	size   func(T) int

	mu      sync.Mutex
	items   []T
	bytes   int
	closed  bool
	awaited int // the reader need not be woken for fewer items
	arrived wait.Signal
	room    chan struct{} // made by a writer that waits; closed by Take
}

// New makes a queue. Size says how many bytes an item holds.
func New[T any](limits Limits, size func(T) int) *Queue[T] {
	return &Queue[T]{limits: limits, size: size, arrived: wait.NewSignal()}
}

// Offer adds items, all or none, without waiting.
func (q *Queue[T]) Offer(items ...T) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.add(items)
}

// Put adds items, waiting for room.
func (q *Queue[T]) Put(ctx context.Context, items ...T) error {
	for {
		q.mu.Lock()
		if err := q.add(items); !errors.Is(err, ErrFull) {
			q.mu.Unlock()
			return err
		}
		if q.room == nil {
			q.room = make(chan struct{})
		}
		room := q.room
		q.mu.Unlock()
		select {
		case <-room:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (q *Queue[T]) add(items []T) error {
	if q.closed {
		return ErrClosed
	}
	size := 0
	for _, item := range items {
		size += q.size(item)
	}
	if len(q.items) > 0 && q.bytes+size > q.limits.Capacity {
		return ErrFull
	}
	q.items, q.bytes = append(q.items, items...), q.bytes+size
	if q.enough() {
		q.arrived.Notify()
	}
	return nil
}

// Take waits for the next batch. Full says that the limits cut it short. The batch is nil once the queue is closed and
// empty, or ctx has ended.
func (q *Queue[T]) Take(ctx context.Context) (items []T, full bool) {
	for ctx.Err() == nil {
		q.mu.Lock()
		items = q.cut()
		full, closed := len(q.items) > 0, q.closed
		q.mu.Unlock()
		if len(items) > 0 {
			return items, full
		}
		if closed {
			break
		}
		select {
		case <-q.arrived:
		case <-ctx.Done():
		}
	}
	return nil, false
}

// TakeWithin is Take that returns nil after timeout.
func (q *Queue[T]) TakeWithin(ctx context.Context, timeout time.Duration) (items []T, full bool) {
	q.Await(ctx, 1, timeout)
	q.mu.Lock()
	defer q.mu.Unlock()
	items = q.cut()
	return items, len(q.items) > 0
}

// IsClosed reports whether Close has been called and no item is left.
func (q *Queue[T]) IsClosed() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.closed && len(q.items) == 0
}

// Callers wait while a batch accumulates, so that pays only for many: a few callers in turn would lose more than they
// gained. Past about thirty items, a batch's fixed cost is the lesser part, and two batches in flight are better.
const (
	minBatchSize, targetBatchSize = 12, 32
	accumulationTimeout           = 2 * time.Millisecond
)

// Gather is Take for a reader whose writers wait for the result. If it expects at least minBatchSize of them, it gives
// those a moment to follow the first.
func (q *Queue[T]) Gather(ctx context.Context, expected int) (items []T, full bool) {
	if expected >= minBatchSize {
		q.await(ctx, 1, nil)
		q.Await(ctx, min(expected, targetBatchSize), accumulationTimeout)
	}
	return q.Take(ctx)
}

// Await blocks the reader until the queue holds itemCount items or a full batch, or is closed, for at most timeout.
func (q *Queue[T]) Await(ctx context.Context, itemCount int, timeout time.Duration) {
	q.await(ctx, itemCount, time.After(timeout))
}

func (q *Queue[T]) await(ctx context.Context, items int, timeout <-chan time.Time) {
	defer q.holds(0)
	for !q.holds(items) {
		select {
		case <-q.arrived:
		case <-timeout:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (q *Queue[T]) holds(items int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.awaited = items
	return q.enough()
}

func (q *Queue[T]) enough() bool {
	return len(q.items) >= q.awaited || q.bytes >= q.limits.Bytes || q.closed
}

func (q *Queue[T]) cut() []T {
	count, bytes := 0, 0
	for count < min(len(q.items), q.limits.Items) {
		size := q.size(q.items[count])
		if count > 0 && bytes+size > q.limits.Bytes {
			break
		}
		count, bytes = count+1, bytes+size
	}
	items := slices.Clone(q.items[:count])
	q.items, q.bytes = slices.Delete(q.items, 0, count), q.bytes-bytes
	q.release()
	return items
}

// Close refuses further items. Those that wait can still be taken.
func (q *Queue[T]) Close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.arrived.Notify()
	q.release()
}

func (q *Queue[T]) release() {
	if q.room != nil {
		close(q.room)
		q.room = nil
	}
}
