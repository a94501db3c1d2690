package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

// A stage is the parts that stop together. Each stage is needed by those before it.
type stage int

const (
	// intake takes work in: the HTTP API, and the sender, whose last results need the materializer.
	intake stage = iota
	// calls is the gRPC API.
	calls
	// services is the background loops.
	services
	// transport is the remaining streams, and the pages for probes and metrics.
	transport
	flush
	stageCount
)

var stageNames = [stageCount]string{"requests and deliveries", "gRPC calls", "background work", "streams", "telemetry"}

// stages holds blocking functions, each of which returns once its context has ended and it has drained.
type stages [stageCount][]func(context.Context) error

func (s *stages) add(at stage, part func(context.Context) error) { s[at] = append(s[at], part) }

// run starts every part. When ctx ends or a part fails, it stops them stage by stage, within one timeout.
func (s *stages) run(ctx context.Context, timeout time.Duration, logger *slog.Logger) error {
	ctx, fail := context.WithCancel(ctx)
	defer fail()
	var (
		mutex    sync.Mutex
		failures []error
		stops    [stageCount]context.CancelFunc
		stopped  [stageCount]chan struct{}
	)
	for at, parts := range s {
		life, stop := context.WithCancel(context.WithoutCancel(ctx))
		defer stop()
		stops[at], stopped[at] = stop, make(chan struct{})
		var running sync.WaitGroup
		for _, part := range parts {
			running.Go(func() {
				if err := part(life); err != nil && (life.Err() == nil || !errors.Is(err, context.Canceled)) {
					mutex.Lock()
					defer mutex.Unlock()
					failures = append(failures, err)
					fail()
				}
			})
		}
		go func() {
			running.Wait()
			close(stopped[at])
		}()
	}

	<-ctx.Done()
	logger.Info("stopping")
	deadline := time.After(timeout)
	for at := range stageCount {
		stops[at]()
		select {
		case <-stopped[at]:
		case <-deadline:
			return fmt.Errorf("gave up waiting for %s after %s (HOOKWHARF_SHUTDOWN_TIMEOUT); unfinished deliveries will be retried", stageNames[at], timeout)
		}
	}
	return errors.Join(failures...)
}
