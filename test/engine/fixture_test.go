// Package engine_test covers the path of an event through the built binary: emit, fan-out, leases, results, the
// controls on an endpoint, and retention.
package engine_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/test/harness"
)

type fields = map[string]any

// fixture is an installation with the team acme.
type fixture struct {
	*harness.Harness

	t    *testing.T
	team *harness.Client
	grpc hookwharfv1.EmitServiceClient
	ctx  context.Context // carries the admin key
}

func startFixture(t *testing.T, options ...harness.Option) *fixture {
	t.Helper()
	t.Parallel()
	return newFixture(t, harness.Start(t, options...))
}

func newFixture(t *testing.T, h *harness.Harness) *fixture {
	t.Helper()
	return &fixture{h, t, h.Team("acme", "open"), hookwharfv1.NewEmitServiceClient(h.Conn), h.Context(h.AdminKey)}
}

// endpoint receives payloads without an envelope, with a receiver of its own.
type endpoint struct {
	*harness.Receiver

	id   string
	team *harness.Client
}

func (f *fixture) createEndpoint(settings fields) *endpoint {
	f.t.Helper()
	return f.createTeamEndpoint(f.team, settings)
}

func (f *fixture) createTeamEndpoint(team *harness.Client, settings fields) *endpoint {
	f.t.Helper()
	receiver := f.Receiver()
	settings["url"], settings["body"] = receiver.URL, "raw"
	return &endpoint{receiver, team.Post("/v1/webhooks/endpoints", settings).OK().String("data.endpoint.id"), team}
}

func (e *endpoint) getPath() string       { return "/v1/webhooks/endpoints/" + e.id }
func (e *endpoint) update(changes fields) { e.team.Patch(e.getPath(), changes).OK() }
func (e *endpoint) getField(field string) any {
	return e.team.Get(e.getPath()).OK().Value("data.endpoint." + field)
}
func (e *endpoint) listBodies() (all []string) {
	for _, request := range e.Requests() {
		all = append(all, string(request.Body))
	}
	return all
}

// listAttempts lists the endpoint's last hundred, oldest first.
func (e *endpoint) listAttempts() []*harness.Response {
	list := e.team.Get("/v1/webhooks/deliveries?limit=100&endpoint_id=" + e.id).OK().List("data")
	slices.Reverse(list)
	return list
}

// formatHistory formats each attempt as its number, its status and any error code.
func (e *endpoint) formatHistory() (lines []string) {
	for _, a := range e.listAttempts() {
		line := fmt.Sprint(a.Int("attempt"), " ", a.String("status"), " ", a.String("error_code"))
		lines = append(lines, strings.TrimSpace(line))
	}
	slices.SortStableFunc(lines, func(a, b string) int { return parseAttemptNumber(a) - parseAttemptNumber(b) })
	return lines
}

func parseAttemptNumber(line string) int {
	number, _ := strconv.Atoi(strings.Fields(line)[0])
	return number
}

func (f *fixture) waitForHistory(e *endpoint, expected ...string) {
	f.t.Helper()
	var actual []string
	harness.WaitUntil(f.t, func() bool { actual = e.formatHistory(); return slices.Equal(actual, expected) }, "history is %q, not %q", &actual, expected)
}

func newEvent(team, data string) *hookwharfv1.EmitRequest {
	return &hookwharfv1.EmitRequest{TeamId: team, Type: "invoice.paid", Data: []byte(data)}
}

// emit commits one batch of acme's events, and returns their ids.
func (f *fixture) emit(payloads ...string) []string {
	f.t.Helper()
	return f.emitForTeam("acme", payloads...)
}

func (f *fixture) emitForTeam(team string, payloads ...string) (ids []string) {
	f.t.Helper()
	var batch hookwharfv1.EmitBatchRequest
	for _, payload := range payloads {
		batch.Events = append(batch.Events, newEvent(team, payload))
	}
	answer, err := f.grpc.EmitBatch(f.ctx, &batch)
	require.NoError(f.t, err)
	for _, accepted := range answer.GetEvents() {
		ids = append(ids, accepted.GetId())
	}
	return ids
}

// newNumberPayloads returns n distinct payloads.
func newNumberPayloads(n int) []string {
	payloads := make([]string, n)
	for i := range payloads {
		payloads[i] = strconv.Itoa(i)
	}
	return payloads
}

func queryValue[T any](f *fixture, sql string, args ...any) (value T) {
	f.t.Helper()
	require.NoError(f.t, f.DB.QueryRow(f.t.Context(), sql, args...).Scan(&value))
	return value
}

func (f *fixture) execSQL(sql string, args ...any) {
	f.t.Helper()
	_, err := f.DB.Exec(f.t.Context(), sql, args...)
	require.NoError(f.t, err)
}

// beginTransaction opens a transaction that has run one statement. It is rolled back with the test at the latest.
func (f *fixture) beginTransaction(sql string, args ...any) pgx.Tx {
	f.t.Helper()
	tx, err := f.DB.Begin(f.t.Context())
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = tx.Rollback(context.Background()) })
	_, err = tx.Exec(f.t.Context(), sql, args...)
	require.NoError(f.t, err)
	return tx
}

// countRows takes a table of the schema and an optional WHERE clause.
func (f *fixture) countRows(from string) int {
	f.t.Helper()
	return queryValue[int](f, "SELECT count(*) FROM hookwharf."+from)
}

func (f *fixture) waitForRowCount(expected int, from string) {
	f.t.Helper()
	var actual int
	harness.WaitUntil(f.t, func() bool { actual = f.countRows(from); return actual == expected }, "%s has %d rows", from, expected)
}

const lockWaiters = "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"

func (f *fixture) waitForLockWaiter() {
	f.t.Helper()
	harness.WaitUntil(f.t, func() bool { return queryValue[int](f, "SELECT count(*) FROM "+lockWaiters) > 0 }, "a statement waits for a lock")
}

// waitUntilDrained waits, without moving time, until every delivery has ended.
func (f *fixture) waitUntilDrained() {
	f.t.Helper()
	f.waitForRowCount(0, "outbox")
	f.waitForRowCount(0, "live_deliveries")
}

// waitForShardHolders waits until n materializers, and no others, hold all the shards.
func (f *fixture) waitForShardHolders(n int) {
	f.t.Helper()
	harness.WaitUntil(f.t, func() bool {
		return queryValue[bool](f, `SELECT count(l.id) = 64 AND count(DISTINCT l.id) = $1 AND (SELECT count(*) FROM hookwharf.replicas) = $1
			FROM hookwharf.shards s LEFT JOIN hookwharf.active_replicas l ON l.id = s.holder`, n)
	}, "%d materializers share the shards", n)
}

func (f *fixture) readClock() time.Time {
	f.t.Helper()
	return queryValue[time.Time](f, "SELECT hookwharf.now()")
}

// drainMovingTime waits until every delivery has ended, and moves time by step whenever only time can bring that about. Leases
// from before the crash may be lost; it cuts no other short.
func (f *fixture) drainMovingTime(crash time.Time, step time.Duration) {
	f.t.Helper()
	const state = `SELECT CASE
		WHEN EXISTS (SELECT FROM hookwharf.outbox) THEN 'busy'
		WHEN count(*) = 0 THEN 'empty'
		WHEN bool_or(leased_at > $1 OR lease_until <= hookwharf.now()) THEN 'busy'
		WHEN bool_or(lease_until IS NOT NULL) THEN 'waiting'
		WHEN bool_or(due_at <= hookwharf.now()) THEN 'busy'
		WHEN EXISTS (SELECT FROM hookwharf.live_deliveries GROUP BY ordering_key HAVING min(due_at) = 'infinity') THEN 'busy'
		ELSE 'waiting' END FROM hookwharf.live_deliveries`
	var last string
	harness.WaitUntil(f.t, func() bool {
		current := queryValue[string](f, state, crash)
		if current == "waiting" && last == current {
			f.MoveTime(step)
			current = ""
		}
		last = current
		return current == "empty"
	}, "every delivery ends")
}

// startTraffic emits for some teams through every gateway until it is stopped, and remembers what was acknowledged.
type traffic struct {
	stop func()

	mu           sync.Mutex
	acknowledged []string
}

func (f *fixture) startTraffic(teams ...string) *traffic {
	ctx, cancel := context.WithCancel(f.t.Context())
	var emitters sync.WaitGroup
	load := &traffic{stop: func() { cancel(); emitters.Wait() }}
	f.t.Cleanup(load.stop)
	var events []fields
	for i := range 8 {
		events = append(events, fields{"team_id": teams[i%len(teams)], "type": "invoice.paid", "data": i})
	}
	for _, gateway := range f.Processes(harness.Gateway) {
		client := harness.NewClient(f.t, gateway.URL, f.AdminKey)
		emitters.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(25 * time.Millisecond) {
				if answer, err := client.Try(http.MethodPost, "/v1/events/batch", fields{"events": events}); err == nil && answer.Status == http.StatusAccepted {
					load.mu.Lock()
					load.acknowledged = append(load.acknowledged, answer.Strings("data.events", "id")...)
					load.mu.Unlock()
				}
			}
		})
	}
	return load
}

func (l *traffic) listEventIDs() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.acknowledged)
}

// waitForAcknowledgements returns once emits that began after the call have been acknowledged.
func (l *traffic) waitForAcknowledgements(t *testing.T) {
	t.Helper()
	expectedCount := len(l.listEventIDs()) + 32
	harness.WaitUntil(t, func() bool { return len(l.listEventIDs()) >= expectedCount }, "emits are acknowledged")
}

// countRequestsByEvent counts the requests for each event.
func countRequestsByEvent(endpoints ...*endpoint) map[string]int {
	counts := map[string]int{}
	for _, e := range endpoints {
		for _, request := range e.Requests() {
			counts[request.Header.Get("Webhook-Id")]++
		}
	}
	return counts
}
