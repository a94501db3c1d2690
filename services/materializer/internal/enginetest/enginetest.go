// Package enginetest holds the fixtures that the tests of the materializer's packages share.
package enginetest

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/profile/standard"
	"github.com/hookwharf/hookwharf/services/materializer/internal/endpointcache"
)

// Timeout bounds every wait of a test. It only turns a deadlock into a failure.
const Timeout = 30 * time.Second

// Logger discards its records.
var Logger = slog.New(slog.DiscardHandler)

// VerifyMain runs the tests, and fails if they leak a goroutine.
func VerifyMain(m *testing.M) {
	// pgx closes a cancelled connection in the background.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/jackc/pgx/v5/pgconn.(*PgConn).asyncClose.func1"))
}

// Start calls run on a goroutine. stop cancels its context and waits for it; the test's cleanup calls stop too.
func Start(t testing.TB, run func(context.Context)) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

// Receive returns the next value of channel, or fails the test after Timeout.
func Receive[Value any](t testing.TB, channel <-chan Value) (value Value) {
	t.Helper()
	select {
	case value = <-channel:
	case <-time.After(Timeout):
		require.FailNow(t, "the channel had no value within the timeout")
	}
	return value
}

// WaitUntil polls condition on the test's goroutine, and fails the test after Timeout.
func WaitUntil(t testing.TB, description string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Timeout); !condition(); time.Sleep(2 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "timeout while waiting until %s", description)
	}
}

// Secret is the signing secret of every endpoint in the fixtures.
const Secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw" //nolint:gosec // a test value

// NewEntry returns an enabled standard endpoint at revision 1 that is in no database.
func NewEntry(teamID, endpointID int64) *endpointcache.Entry {
	revision := newRevision(teamID, delivery.Settings{})
	revision.EndpointID = endpointID
	return endpointcache.NewEntry(&delivery.Endpoint{
		Revision: revision, Team: "team", Secrets: []delivery.StoredSecret{{Secret: delivery.Secret{Version: 1, Value: Secret}}},
	}, standard.New())
}

func newRevision(teamID int64, settings delivery.Settings) *delivery.Revision {
	return &delivery.Revision{
		PublicID: ids.Random("ep_"), TeamID: teamID, Profile: profile.Standard, Number: 1, SecretVersion: 1, Enabled: true,
		URL: "https://receiver.invalid/hook", Settings: settings,
	}
}
