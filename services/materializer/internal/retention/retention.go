// Package retention deletes what has expired: history, idempotency keys, receipts, rollups and secrets. Each kind is a
// stage of its own. Every replica may run them at once; none waits for another, or for an emit.
package retention

import (
	"context"
	_ "embed"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/internal/stage"
	"github.com/hookwharf/hookwharf/services/internal/wait"
)

//go:embed retention.sql
var file string

var statement = postgres.Statements(file)

const (
	// An event can have thousands of attempts, so the size of a chunk follows the time that the last one took.
	minChunkSize, maxChunkSize = 1, 1000
	firstChunkSize             = 50
	targetChunkDuration        = 50 * time.Millisecond
	// A stage with more to do waits busyDelayFactor times as long as its chunk took. Deleting an event costs a small part
	// of delivering it, so a third of one connection's time keeps up with the peak rate.
	busyDelayFactor = 2
	// Index entries of deleted rows stay until autovacuum comes, so a stage continues from its cursor. It starts again,
	// for rows that were locked or committed late, after restartDelayFactor times the duration of its last start.
	restartDelayFactor = 50
	maxRestartDelay    = 5 * time.Minute

	shortInterval, longInterval = 5 * time.Second, time.Minute
)

// deleteChunk deletes up to limit rows that expired from `from` on.
type deleteChunk func(ctx context.Context, from time.Time, limit int) (queue.Expiry, error)

type task struct {
	name     string
	interval time.Duration
	delete   deleteChunk
	wake     wait.Signal
}

// Retention is the set of stages.
type Retention struct {
	logger *slog.Logger
	tasks  []task
}

// New returns the stages for profiles.
func New(db *postgres.Pool, logger *slog.Logger, profiles profile.Set) *Retention {
	rules := getRules(profiles)
	r := &Retention{logger: logger}
	add := func(name string, interval time.Duration, deleteRows deleteChunk) {
		r.tasks = append(r.tasks, task{"retention/" + name, interval, deleteRows, wait.NewSignal()})
	}
	add("events", shortInterval, func(ctx context.Context, from time.Time, limit int) (queue.Expiry, error) {
		return queue.DeleteExpiredEvents(ctx, db, rules, from, limit)
	})
	add("secrets", shortInterval, runStatement(db, statement("DestroySecretsAfterLastLease")))
	add("idempotency_keys", longInterval, func(ctx context.Context, from time.Time, limit int) (queue.Expiry, error) {
		return queue.DeleteExpiredIdempotencyKeys(ctx, db, from, limit)
	})
	add("receipts", longInterval, runStatement(db, statement("DeleteExpiredReceipts")))
	add("rollups", longInterval, runStatement(db, statement("DeleteExpiredRollups")))
	add("totals", 3*shortInterval, func(ctx context.Context, _ time.Time, _ int) (queue.Expiry, error) {
		return queue.Expiry{}, queue.Compact(ctx, db)
	})
	return r
}

func getRules(profiles profile.Set) *queue.RetentionRules {
	rules := &queue.RetentionRules{}
	for name, p := range profiles {
		capabilities := p.Capabilities()
		if capabilities.RetainsAfterLastAttempt {
			rules.AfterLastAttempt = append(rules.AfterLastAttempt, name)
		}
		if capabilities.DeadLetterRetention > 0 {
			rules.DeadLetters = append(rules.DeadLetters, queue.DeadLetterRetention{Profile: name, Duration: capabilities.DeadLetterRetention})
		}
		if capabilities.Totals {
			rules.Counted = append(rules.Counted, name)
		}
	}
	return rules
}

func runStatement(db *postgres.Pool, sql string) deleteChunk {
	return func(ctx context.Context, _ time.Time, limit int) (expiry queue.Expiry, err error) {
		batch := postgres.IndexedBatch()
		batch.Queue(sql, limit).Exec(func(tag pgconn.CommandTag) error {
			expiry.RowCount = int(tag.RowsAffected())
			return nil
		})
		if err := db.SendBatch(ctx, batch).Close(); err != nil {
			return expiry, fmt.Errorf("delete expired rows: %w", err)
		}
		return expiry, nil
	}
}

// Wake makes every stage run now, as after a step of the clock.
func (r *Retention) Wake() {
	for _, t := range r.tasks {
		t.wake.Notify()
	}
}

// Run works until ctx ends.
func (r *Retention) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, t := range r.tasks {
		running.Go(func() { stage.Run(ctx, r.logger, t.name, t.wake, t.newStep()) })
	}
	running.Wait()
}

func (t task) newStep() stage.Step {
	var cursor, restartAt time.Time
	chunkSize := firstChunkSize
	return func(ctx context.Context) (time.Duration, error) {
		startedAt := time.Now()
		isRestart := startedAt.After(restartAt)
		if isRestart {
			cursor = time.Time{}
		}
		expiry, err := t.delete(ctx, cursor, chunkSize)
		duration, isFull := time.Since(startedAt), expiry.RowCount >= chunkSize
		switch {
		case err != nil || isFull && duration > 2*targetChunkDuration && !isRestart:
			chunkSize = max(chunkSize/2, minChunkSize)
		case isFull && duration < targetChunkDuration:
			chunkSize = min(2*chunkSize, maxChunkSize)
		}
		if err != nil {
			return 0, err
		}
		if cursor = expiry.Cursor; isRestart {
			restartAt = startedAt.Add(min(restartDelayFactor*duration, maxRestartDelay))
		}
		if isFull {
			return busyDelayFactor * duration, nil
		}
		chunkSize = min(chunkSize, firstChunkSize) // the next expired rows may be another team's
		return t.interval, nil
	}
}
