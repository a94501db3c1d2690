package app

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/internal/schema"
	background "github.com/hookwharf/hookwharf/services/internal/stage"
)

var sqlProbeCommit = postgres.Statements(file)("ProbeCommit")

const (
	probeTimeout = 1500 * time.Millisecond
	// /readyz needs no key, so a result is cached for this long.
	probeCacheTTL = 500 * time.Millisecond

	schemaCheckInterval = 5 * time.Second
)

// readinessProbe checks on demand that a write transaction can commit.
type readinessProbe struct {
	pool *postgres.Pool

	mutex     sync.Mutex
	checkedAt time.Time
	err       error
}

func (p *readinessProbe) check(ctx context.Context) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if time.Since(p.checkedAt) > probeCacheTTL {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), probeTimeout)
		defer cancel()
		_, p.err = p.pool.Exec(ctx, sqlProbeCommit)
		p.checkedAt = time.Now()
	}
	return p.err
}

// watchSchema runs until ctx ends, or returns schema.ErrBuildTooOld once a migration has excluded this build.
func watchSchema(ctx context.Context, pool *postgres.Pool, logger *slog.Logger) (failure error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	background.Run(ctx, logger, "schema_check", nil, func(ctx context.Context) (time.Duration, error) {
		err := schema.CheckBuild(ctx, pool)
		if errors.Is(err, schema.ErrBuildTooOld) {
			failure = err
			stop()
		}
		return schemaCheckInterval, err
	})
	return failure
}
