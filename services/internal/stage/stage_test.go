package stage_test

import (
	"bytes"
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/hookwharf/hookwharf/services/internal/stage"
	"github.com/hookwharf/hookwharf/services/internal/wait"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var discard = slog.New(slog.DiscardHandler)

func TestRun_RetriesAfterAPanicAndLogsItOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var output bytes.Buffer
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		callCount := 0
		stage.Run(ctx, slog.New(slog.NewTextHandler(&output, nil)), "test", nil, func(context.Context) (time.Duration, error) {
			if callCount++; callCount <= 3 {
				panic("index out of range")
			}
			cancel()
			return 0, nil
		})
		require.Equal(t, 4, callCount)
		require.Equal(t, 1, strings.Count(output.String(), "panic: index out of range"))
		require.Contains(t, output.String(), "failures=3")
	})
}

func TestRun_WaitsForTheDelayOrTheSignal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Minute)
		defer cancel()
		wake, startedAt := wait.NewSignal(), time.Now()
		time.AfterFunc(time.Minute, wake.Notify)
		var offsets []time.Duration
		stage.Run(ctx, discard, "test", wake, func(context.Context) (time.Duration, error) {
			offsets = append(offsets, time.Since(startedAt))
			return time.Hour, nil
		})
		require.Equal(t, []time.Duration{0, time.Minute, 61 * time.Minute}, offsets)
	})
}

func TestRun_GivesTheCurrentStepAGracePeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		startedAt := time.Now()
		stage.Run(ctx, discard, "test", nil, func(stepCtx context.Context) (time.Duration, error) {
			cancel()
			<-stepCtx.Done()
			return 0, stepCtx.Err()
		})
		require.Equal(t, time.Second, time.Since(startedAt))
	})
}

func TestLastSuccess_StopsWhileAStepTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := stage.Start(discard, "test")
		defer s.Stop()
		time.Sleep(time.Hour)
		startedAt, callCount := time.Now(), 0
		require.WithinDuration(t, startedAt, s.LastSuccess(), 0)
		s.Retry(t.Context(), func(ctx context.Context) error {
			require.WithinDuration(t, startedAt, s.LastSuccess(), 0)
			if callCount++; callCount == 3 {
				return nil
			}
			<-ctx.Done()
			return ctx.Err()
		})
		require.Greater(t, time.Since(startedAt), 2*stage.StepTimeout)
		require.WithinDuration(t, time.Now(), s.LastSuccess(), 0)
	})
}
