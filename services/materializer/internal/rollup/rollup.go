// Package rollup counts attempts for the charts and the metrics. It writes apart from settling, so that a busy
// endpoint's rows change every few seconds and not with every transaction.
package rollup

import (
	"context"
	_ "embed"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/stage"
	"github.com/hookwharf/hookwharf/services/internal/wait"
)

//go:embed rollup.sql
var file string

var addCounts = postgres.Statements(file)("AddCounts")

const (
	// The interval grows by delayPerRow for each busy endpoint, up to maxInterval. That keeps the writes near 1% of a
	// core until thousands of endpoints are busy at once.
	minInterval = time.Second
	maxInterval = 20 * time.Second
	delayPerRow = 3 * time.Millisecond
	// maxRows are written by one statement.
	maxRows = 1000
)

type key struct{ endpointID, minute int64 }

type counts struct{ delivered, failed, deadLettered, blocked, durationSum, durationMax int64 }

// Recorder accumulates counts in memory. It is safe for concurrent use.
type Recorder struct {
	db     *postgres.Pool
	logger *slog.Logger

	mu      sync.Mutex
	pending map[key]*counts
	totals  map[series]int64
	// isIdle: the last flush found nothing, and the next count notifies wake.
	isIdle bool
	wake   wait.Signal
}

// New returns a recorder. The metrics of profileNames exist from the start, so that an alert sees their first rise.
func New(db *postgres.Pool, logger *slog.Logger, profileNames []string) *Recorder {
	r := &Recorder{db: db, logger: logger, pending: map[key]*counts{}, totals: map[series]int64{}, wake: wait.NewSignal()}
	for _, name := range profileNames {
		for _, status := range []delivery.Status{delivery.Delivered, delivery.Failed, delivery.DeadLettered, delivery.Blocked} {
			r.totals[series{name, status}] = 0
		}
	}
	return r
}

// AddAttempt counts one attempt.
func (r *Recorder) AddAttempt(ctx context.Context, now time.Time, endpointID int64, profileName string, status delivery.Status, duration time.Duration) {
	r.add(now, endpointID, series{profileName, status}, 1, duration.Milliseconds())
	if duration > 0 {
		durationHistogram.Record(ctx, duration.Seconds())
	}
}

// AddBlocked counts attempts that were blocked without a lease.
func (r *Recorder) AddBlocked(now time.Time, endpointID int64, profileName string, count int64) {
	r.add(now, endpointID, series{profileName, delivery.Blocked}, count, 0)
}

func (r *Recorder) add(now time.Time, endpointID int64, s series, count, durationMillis int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.isIdle {
		r.isIdle = false
		r.wake.Notify()
	}
	r.totals[s] += count
	k := key{endpointID, now.Unix() / 60}
	c := r.pending[k]
	if c == nil {
		c = &counts{}
		r.pending[k] = c
	}
	switch s.status {
	case delivery.Delivered:
		c.delivered += count
	case delivery.Failed:
		c.failed += count
	case delivery.DeadLettered:
		c.deadLettered += count
	case delivery.Blocked:
		c.blocked += count
	}
	c.durationSum, c.durationMax = c.durationSum+durationMillis, max(c.durationMax, durationMillis)
}

// Run writes until ctx ends, and once more.
func (r *Recorder) Run(ctx context.Context) {
	defer r.registerMetrics()()
	stage.Run(ctx, r.logger, "rollups", r.wake, r.flush)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if _, err := r.flush(ctx); err != nil {
		r.logger.WarnContext(ctx, "the last counts for the charts are lost", "error", err)
	}
}

// flush drops the counts if a write fails, since it may have committed: charts may fall short, but never count twice.
func (r *Recorder) flush(ctx context.Context) (time.Duration, error) {
	r.mu.Lock()
	pending := r.pending
	r.pending, r.isIdle = map[key]*counts{}, len(pending) == 0
	r.mu.Unlock()
	if len(pending) == 0 {
		return time.Hour, nil
	}
	for keys := range slices.Chunk(slices.Collect(maps.Keys(pending)), maxRows) {
		column := func(field func(key, *counts) int64) []int64 {
			values := make([]int64, len(keys))
			for i, k := range keys {
				values[i] = field(k, pending[k])
			}
			return values
		}
		_, err := r.db.Exec(ctx, addCounts,
			column(func(k key, _ *counts) int64 { return k.endpointID }),
			column(func(k key, _ *counts) int64 { return k.minute }),
			column(func(_ key, c *counts) int64 { return c.delivered }),
			column(func(_ key, c *counts) int64 { return c.failed }),
			column(func(_ key, c *counts) int64 { return c.deadLettered }),
			column(func(_ key, c *counts) int64 { return c.blocked }),
			column(func(_ key, c *counts) int64 { return c.durationSum }),
			column(func(_ key, c *counts) int64 { return c.durationMax }))
		if err != nil {
			return 0, fmt.Errorf("write rollups: %w", err)
		}
	}
	return min(max(minInterval, time.Duration(len(pending))*delayPerRow), maxInterval), nil
}
