// Package stage runs background stages. A stage repeats one step, survives the step's failures, and reports the time of
// its last success as a metric.
package stage

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/hookwharf/hookwharf/services/internal/wait"
)

// StepTimeout bounds one step, so that a frozen database cannot block a stage for ever.
const StepTimeout = 30 * time.Second

const (
	minBackoff = 50 * time.Millisecond
	maxBackoff = 2 * time.Second
	// logEvery failures at maxBackoff take a minute.
	logEvery = 30
)

// Step does one round of work and returns the delay before the next.
type Step func(ctx context.Context) (delay time.Duration, err error)

// Run repeats step until ctx ends. A step that has begun gets one more second, since a cancelled one may have
// committed without its caller knowing. wake, which may be nil, ends a delay early.
func Run(ctx context.Context, logger *slog.Logger, name string, wake wait.Signal, step Step) {
	stepCtx, cancel := wait.WithGracePeriod(ctx, time.Second)
	defer cancel()
	stage := Start(logger, name)
	defer stage.Stop()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		var delay time.Duration
		stage.retry(ctx, stepCtx, func(ctx context.Context) (err error) {
			delay, err = step(ctx)
			return err
		})
		if delay <= 0 {
			continue
		}
		timer.Reset(delay)
		select {
		case <-ctx.Done():
		case <-wake:
		case <-timer.C:
		}
	}
}

// Retry calls try, under StepTimeout and with backoff, until it succeeds or ctx ends. It logs the first failure, about
// one a minute after that, and the recovery.
func (s *Stage) Retry(ctx context.Context, try func(context.Context) error) { s.retry(ctx, ctx, try) }

func (s *Stage) retry(ctx, stepCtx context.Context, try func(context.Context) error) {
	s.busySince.Store(time.Now().UnixNano())
	defer s.busySince.Store(0)
	for failureCount, backoff := 0, minBackoff; ; failureCount, backoff = failureCount+1, min(2*backoff, maxBackoff) {
		err := callStep(stepCtx, try)
		if err == nil && failureCount > 0 {
			s.logger.InfoContext(ctx, "stage recovered", "stage", s.name, "failures", failureCount)
		}
		if err == nil || ctx.Err() != nil {
			return
		}
		s.failureCount.Add(1)
		if failureCount%logEvery == 0 {
			s.logger.WarnContext(ctx, "stage failed and will be retried", "stage", s.name, "error", err)
		}
		if !wait.Sleep(ctx, backoff) {
			return
		}
	}
}

func callStep(ctx context.Context, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, StepTimeout)
	defer cancel()
	return RecoverPanic(func() error { return try(ctx) })
}

// RecoverPanic returns a panic in try as an error, so that a defect in one stage does not end the others.
func RecoverPanic(try func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
		}
	}()
	return try()
}

// Pacing lets the next batch grow after a large one. A statement costs PostgreSQL as much as about thirty of its rows,
// so a short delay under load raises throughput. A stage with few items at a time does not wait.
type Pacing struct{ PerItem, Max time.Duration }

// Sleep waits in proportion to the size of the batch that has just been handled.
func (p Pacing) Sleep(itemCount int) {
	const minDelay = 200 * time.Microsecond
	if delay := min(time.Duration(itemCount)*p.PerItem, p.Max); delay >= minDelay {
		time.Sleep(delay)
	}
}
