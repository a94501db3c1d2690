// Package vacuum keeps the tables with short-lived rows small. Autovacuum comes once a minute, by when a busy queue has
// grown to hundreds of MiB of dead rows, which push everything else out of the database's memory.
package vacuum

import (
	"context"
	"log/slog"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/queue"
	"github.com/hookwharf/hookwharf/services/internal/stage"
)

const (
	// minDeadRows of the queue take about 6 MiB.
	minDeadRows = 20_000
	// An old snapshot makes a vacuum long and useless, so the next waits delayFactor times as long as the last took.
	delayFactor = 50
	// With few dead rows there is little traffic.
	busyInterval, idleInterval = 3 * time.Second, 15 * time.Second
)

// Run vacuums until ctx ends.
func Run(ctx context.Context, db *postgres.Pool, logger *slog.Logger) {
	stage.Run(ctx, logger, "vacuum", nil, func(ctx context.Context) (time.Duration, error) {
		deadRowCount, err := queue.CountDeadRows(ctx, db)
		switch {
		case err != nil:
			return 0, err
		case deadRowCount < minDeadRows/10:
			return idleInterval, nil
		case deadRowCount < minDeadRows:
			return busyInterval, nil
		}
		startedAt := time.Now()
		// One that times out is left to autovacuum.
		if err := queue.VacuumHotTables(ctx, db); err != nil && ctx.Err() == nil {
			return 0, err
		}
		return max(busyInterval, delayFactor*time.Since(startedAt)), nil
	})
}
