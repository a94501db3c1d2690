package app

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

var quiet = slog.New(slog.DiscardHandler)

func TestAFailureStopsEachStageAfterTheOneBeforeHasDrained(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var parts stages
		var drained []stage
		for at := range stageCount {
			parts.add(at, func(ctx context.Context) error {
				<-ctx.Done()
				time.Sleep(time.Duration(stageCount-at) * time.Second)
				drained = append(drained, at)
				return ctx.Err()
			})
		}
		broken := errors.New("broken")
		parts.add(services, func(context.Context) error { return broken })
		require.EqualError(t, parts.run(t.Context(), time.Minute, quiet), "broken")
		require.Equal(t, []stage{intake, calls, services, transport, flush}, drained)
	})
}

func TestShutdownHasOneDeadline(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var parts stages
		for _, at := range []stage{intake, services} {
			parts.add(at, func(ctx context.Context) error {
				<-ctx.Done()
				time.Sleep(40 * time.Second)
				return nil
			})
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		require.ErrorContains(t, parts.run(ctx, time.Minute, quiet), "gave up waiting for background work")
		time.Sleep(time.Minute)
	})
}
