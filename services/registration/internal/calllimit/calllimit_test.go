package calllimit

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/auth"
)

const timeout = 15 * time.Second

func TestIdentifyTenant_GroupsCallsByTeam(t *testing.T) {
	t.Parallel()
	identify := func(caller *auth.Caller, request any) tenant {
		return identifyTenant(caller, "/service/Method", request)
	}
	teamKey := identify(&auth.Caller{Actor: "key_1", Team: "acme"}, nil)
	assert.Equal(t, teamKey, identify(&auth.Caller{Actor: "anna", Team: "acme", SessionID: 1}, nil))
	assert.Equal(t, teamKey, identify(&auth.Caller{Actor: "key_2", Team: "acme", Role: auth.Host}, nil))

	host := &auth.Caller{Actor: "key_2", Role: auth.Host}
	management := identify(host, &hookwharfv1.TeamRequest{TeamId: "acme"})
	assert.NotEqual(t, teamKey, management)
	assert.NotEqual(t, management, identify(host, &hookwharfv1.TeamRequest{TeamId: "other"}))
}

func TestRunLookup_IsBoundedAndHoldsNoCallSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := New(20, timeout)
		var lookupCount atomic.Int64
		resolved := make(chan struct{})
		for range 40 {
			go func() {
				_, err := limiter.runUnary(t.Context(), nil, "/service/Method", func(ctx context.Context, _ any) (any, error) {
					return "", runLookup(ctx, func() error { lookupCount.Add(1); <-resolved; return nil })
				})
				assert.NoError(t, err)
			}()
		}
		synctest.Wait()
		assert.EqualValues(t, maxLookupsPerTenant, lookupCount.Load())
		assert.Zero(t, limiter.calls.Held())
		close(resolved)
		synctest.Wait()
		assert.EqualValues(t, 40, lookupCount.Load())
		assert.Zero(t, limiter.calls.Held()+limiter.lookups.Held())
	})
}

func TestRunUnary_CancelsHandlerAfterGracePeriodOrTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for callerTimeout, expectedDuration := range map[time.Duration]time.Duration{
			time.Millisecond: time.Millisecond + cancelGracePeriod, time.Hour: timeout,
		} {
			ctx, cancel := context.WithTimeout(t.Context(), callerTimeout)
			start := time.Now()
			_, err := New(20, timeout).runUnary(ctx, nil, "/service/Method", func(ctx context.Context, _ any) (any, error) {
				<-ctx.Done()
				return nil, ctx.Err()
			})
			cancel()
			require.ErrorIs(t, err, context.DeadlineExceeded)
			assert.Equal(t, expectedDuration, time.Since(start))
		}
	})
}
