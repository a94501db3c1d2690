package isolation_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/test/harness"
)

const (
	endpointsPath = "/v1/webhooks/endpoints"
	// With the default pool of 20 connections.
	callsPerTeam, waitingCallsPerTeam = 4, 256
)

func createTeamKey(h *harness.Harness, team string) string {
	return h.Admin.Post("/admin/teams/"+team+"/keys", map[string]any{"scopes": []string{"api:webhooks:read", "api:webhooks:write"}}).
		RequireStatus(http.StatusCreated).String("data.token")
}

// holdLock runs a locking statement in a transaction that lasts until release is called.
func holdLock(t *testing.T, h *harness.Harness, sql string) (release func()) {
	t.Helper()
	tx, err := h.DB.Begin(t.Context())
	require.NoError(t, err)
	release = sync.OnceFunc(func() { _ = tx.Rollback(t.Context()) })
	t.Cleanup(release)
	_, err = tx.Exec(t.Context(), sql)
	require.NoError(t, err)
	return release
}

// countBlocked counts the statements that wait for a lock and contain text.
func countBlocked(t *testing.T, h *harness.Harness, text string) (count int) {
	t.Helper()
	require.NoError(t, h.DB.QueryRow(t.Context(), `SELECT count(*) FROM pg_stat_activity
		WHERE datname = current_database() AND wait_event_type = 'Lock' AND strpos(query, $1) > 0`, text).Scan(&count))
	return count
}

func TestRegistration_SlowReplaysUseOnlyTheirTeamsConnections(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.Env("HOOKWHARF_REQUEST_TIMEOUT=30s"))
	noisy, quiet := h.Team("noisy", "open"), h.Team("quiet", "open")
	endpointID := noisy.Post(endpointsPath, map[string]any{
		"url": h.Receiver().URL, "filters": map[string]any{"expression": "data.total > 1"},
	}).OK().String("data.endpoint.id")
	keys := []string{createTeamKey(h, "noisy"), createTeamKey(h, "noisy")}
	replay := map[string]any{"endpoint_id": endpointID, "created_after": h.Now(t).Add(-time.Hour), "dry_run": true}

	// The lock makes each replay's scan as slow as the test needs.
	release := holdLock(t, h, "LOCK hookwharf.cancellations")
	var calls sync.WaitGroup
	for i := range 40 {
		client := []*harness.Client{noisy, h.As(keys[0]), h.As(keys[1])}[i%3]
		calls.Go(func() {
			assert.Contains(t, []int{http.StatusAccepted, http.StatusTooManyRequests}, client.Post("/v1/webhooks/replays", replay).Status)
		})
	}
	harness.WaitUntil(t, func() bool { return countBlocked(t, h, "NextInWindow") >= callsPerTeam }, "the replays are running")
	// Once a call is refused, the team's queue is full.
	var refusedCount atomic.Int64
	for i := range waitingCallsPerTeam + 1 {
		calls.Go(func() {
			_, err := hookwharfv1.NewEndpointServiceClient(h.Conn).ListEndpoints(h.Context(keys[i%2]), &hookwharfv1.ListEndpointsRequest{})
			if err != nil && assert.Equal(t, codes.ResourceExhausted, status.Code(err)) {
				refusedCount.Add(1)
			}
		})
	}
	harness.WaitUntil(t, func() bool { return refusedCount.Load() > 0 }, "the team's queue is full")

	quiet.Subscribe(h.Receiver().URL)
	require.Len(t, quiet.Get(endpointsPath).OK().List("data"), 1)
	h.Admin.Patch("/admin/teams/noisy", map[string]any{"paused": true}).OK()
	require.Equal(t, callsPerTeam, countBlocked(t, h, "NextInWindow"))
	release()
	calls.Wait()
	noisy.Get(endpointsPath).OK()
}

func TestRegistration_WaitersForRegistryLockAreBoundedAndCancelled(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.Env("HOOKWHARF_REQUEST_TIMEOUT=5s"))
	noisy, quiet, receiver := h.Team("noisy", "open"), h.Team("quiet", "open"), h.Receiver()
	holdLock(t, h, "SELECT FROM hookwharf.teams WHERE public_id = 'noisy' FOR NO KEY UPDATE")
	var calls sync.WaitGroup
	for range 12 {
		calls.Go(func() {
			assert.Contains(t, []int{http.StatusServiceUnavailable, http.StatusTooManyRequests},
				noisy.Post(endpointsPath, map[string]any{"url": receiver.URL}).Status)
		})
	}
	harness.WaitUntil(t, func() bool { return countBlocked(t, h, "LockTeam") > 0 }, "the writers wait for the lock")
	quiet.Subscribe(receiver.URL)
	calls.Wait()
	harness.WaitUntil(t, func() bool { return countBlocked(t, h, "LockTeam") == 0 }, "PostgreSQL has cancelled the statements")
}

func TestSignIn_SurvivesGuessesAtUnknownAddresses(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	h.Team("quiet", "open")
	const email, password = "ops@example.com", "the right password"
	h.Admin.Put("/admin/teams/quiet/users/ops", map[string]any{"email": email, "role": "admin", "password": password}).OK()
	sessions := hookwharfv1.NewSessionServiceClient(h.Conn)
	var guesses sync.WaitGroup
	for i := range 200 {
		guesses.Go(func() {
			_, err := sessions.SignIn(t.Context(), &hookwharfv1.SignInRequest{Email: fmt.Sprintf("%d@example.com", i), Password: password})
			assert.Equal(t, codes.Unauthenticated, status.Code(err))
		})
	}
	_, err := sessions.SignIn(t.Context(), &hookwharfv1.SignInRequest{Email: email, Password: password})
	require.NoError(t, err)
	guesses.Wait()
}

func TestGRPC_RefusesOversizedRequestOfTeamOrStranger(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	h.Team("noisy", "open")
	large := strings.Repeat("x", 3<<20)
	_, err := hookwharfv1.NewEndpointServiceClient(h.Conn).
		GetEndpoint(h.Context(createTeamKey(h, "noisy")), &hookwharfv1.GetEndpointRequest{Id: large})
	require.ErrorContains(t, err, "request may be at most 2097152 bytes")
	_, err = hookwharfv1.NewSessionServiceClient(h.Conn).SignIn(t.Context(), &hookwharfv1.SignInRequest{Password: large})
	require.ErrorContains(t, err, "request may be at most 2097152 bytes")
}

func TestGRPC_BoundsResponsesThatTeamDoesNotRead(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	h.Team("noisy", "open")
	h.Team("quiet", "open")
	largeData := `"` + strings.Repeat("x", 1_000_000) + `"`
	noisyRequest := &hookwharfv1.GetEventRequest{Id: h.Admin.Emit("noisy", "invoice.paid", largeData)}
	quietRequest := &hookwharfv1.GetEventRequest{Id: h.Admin.Emit("quiet", "invoice.paid", largeData)}
	noisy, quiet := h.Context(createTeamKey(h, "noisy")), h.Context(createTeamKey(h, "quiet"))
	events := hookwharfv1.NewEventServiceClient(h.Conn)

	// A static window keeps the client from buffering the responses.
	conn, err := grpc.NewClient(h.Process(harness.Registration).GRPC,
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithStaticStreamWindowSize(64<<10))
	require.NoError(t, err)
	defer conn.Close()
	unread, cancelUnread := context.WithCancel(noisy)
	defer cancelUnread()
	for range 30 {
		stream, err := conn.NewStream(unread, &grpc.StreamDesc{}, hookwharfv1.EventService_GetEvent_FullMethodName)
		require.NoError(t, err)
		require.NoError(t, stream.SendMsg(noisyRequest))
		_, err = stream.Header()
		require.NoError(t, err)
	}
	_, err = events.GetEvent(noisy, noisyRequest)
	require.Equal(t, codes.ResourceExhausted, status.Code(err))
	for range 30 {
		_, err = events.GetEvent(quiet, quietRequest)
		require.NoError(t, err, "a response that is read returns its bytes")
	}
	cancelUnread()
	harness.WaitUntil(t, func() bool {
		_, err := events.GetEvent(noisy, noisyRequest)
		return err == nil
	}, "the cancelled calls return their bytes")
}
