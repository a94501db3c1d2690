// Package outbox_test covers emitting inside an application's transaction, in Hookwharf's database and through the relay.
package outbox_test

import (
	"context"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/pkg/outbox"
	"github.com/hookwharf/hookwharf/test/harness"
)

// awkward is a payload that any re-encoding would change, and that PostgreSQL's JSON operators refuse.
const awkward = `{"z":1, "a":1.10,"id":9007199254740993,"h":"<a>&","s":"a\u0000b\ud800"}`

// start has the team demo, whose one endpoint gets payloads without an envelope.
func start(t *testing.T, endpoint map[string]any) (*harness.Harness, *harness.Receiver) {
	t.Helper()
	t.Parallel()
	h := harness.Start(t)
	receiver := h.Receiver()
	endpoint["url"], endpoint["body"] = receiver.URL, "raw"
	h.Team("demo", "open").Post("/v1/webhooks/endpoints", endpoint).OK()
	return h, receiver
}

func eventOf(data string) string { return `{"team_id":"demo","type":"a","data":` + data + `}` }

func psql(t *testing.T, h *harness.Harness, script string) []string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "psql", "-XqAt", "-v", "ON_ERROR_STOP=1", h.DB.Config().ConnString())
	cmd.Stdin = strings.NewReader(script)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, string(out))
	return strings.Fields(string(out))
}

func bodies(requests []harness.Request) []string {
	texts := make([]string, len(requests))
	for i, request := range requests {
		texts[i] = string(request.Body)
	}
	return texts
}

func TestPsqlAloneEmitsWhileEveryServiceIsDown(t *testing.T) {
	h, receiver := start(t, map[string]any{})
	for _, p := range h.Processes("") {
		p.Stop()
	}
	ids := psql(t, h, `
		BEGIN; SELECT hookwharf.emit('`+eventOf(`"rolled back"`)+`'); ROLLBACK;
		BEGIN; SELECT hookwharf.emit('`+eventOf(awkward)+`'); COMMIT;`)
	h.Launch()

	got := receiver.Wait(1)
	require.Equal(t, []string{awkward}, bodies(got))
	require.Equal(t, ids[1], got[0].Header.Get("Webhook-Id"))
	require.Equal(t, []string{ids[1]}, h.Admin.Get("/v1/events").OK().Strings("data", "id"))
}

func TestAnOpenTransactionDelaysOnlyItsOwnEvents(t *testing.T) {
	h, receiver := start(t, map[string]any{})
	tx, err := h.DB.Begin(t.Context())
	require.NoError(t, err)
	defer tx.Rollback(context.Background())
	_, err = outbox.Emit(t.Context(), tx, &outbox.Event{TeamId: "demo", Type: "a", Data: []byte(`"slow"`), IdempotencyKey: "slow"})
	require.NoError(t, err)

	psql(t, h, `SELECT hookwharf.emit('`+eventOf("1")+`')`)
	receiver.Wait(1)
	harness.WaitUntil(t, func() bool { return h.Count(t, "live_deliveries") == 0 })
	h.MoveTime(time.Minute)
	h.Admin.Post("/v1/events", eventOf("2")).OK()
	require.Equal(t, []string{"1", "2"}, bodies(receiver.Wait(2)))

	require.NoError(t, tx.Commit(t.Context()))
	require.Equal(t, []string{"1", "2", `"slow"`}, bodies(receiver.Wait(3)))
}

var rejections = regexp.MustCompile(`(?m)^hookwharf_events_rejected_total\{.*\} [1-9]`)

func TestRejectedEventsAreListedAndCountedAndHoldNothingUp(t *testing.T) {
	h, receiver := start(t, map[string]any{"ordered": true})
	h.Team("metered", "chab-pro")
	psql(t, h, `BEGIN;
		SELECT hookwharf.emit('{"team_id":"demo","type":"a","data":1,"ordering_key":"o","idempotency_key":"k"}');
		SELECT hookwharf.emit('{"team_id":"demo","type":"a","data":2,"ordering_key":"o","idempotency_key":"k"}');
		SELECT hookwharf.emit('{"team_id":"nobody","type":"a","data":3}');
		SELECT hookwharf.emit('{"team_id":"metered","type":"operation.succeeded","data":{"private":4}}');
		SELECT hookwharf.emit('{"signal":{"urgency":5}}');
		SELECT hookwharf.emit('{"team_id":"demo","type":"a","data":6,"ordering_key":"o"}');
		COMMIT;`)
	require.Equal(t, []string{"1", "6"}, bodies(receiver.Wait(2)))
	harness.WaitUntil(t, func() bool { return h.Count(t, "outbox") == 0 })

	rejected := h.Admin.Get("/v1/events?status=rejected").OK()
	require.Subset(t, rejected.Strings("data", "error_code"), []string{"idempotency_key_conflict", "unknown_team", "validation_failed"})
	require.Subset(t, rejected.Strings("data", "team_id"), []string{"demo", "nobody", "metered"})
	require.Len(t, h.Admin.Get("/admin/webhooks/outbox?status=rejected").OK().List("data"), 1)
	harness.WaitUntil(t, func() bool {
		_, metrics := harness.Probe(h.Process(harness.Materializer).MetricsURL + "/metrics")
		return len(rejections.FindAllString(metrics, -1)) == 3
	}, "the metric counts each of the three codes")
}

func TestAnIdempotencyKeyIsSharedBySQLAndTheAPI(t *testing.T) {
	h, _ := start(t, map[string]any{})
	db := stdlib.OpenDBFromPool(h.DB)
	defer db.Close()
	for _, e := range []*outbox.Event{
		{TeamId: "demo", Type: "a", Data: []byte(awkward), IdempotencyKey: "plain"},
		{
			TeamId: "demo", Type: "a", Data: []byte("null"), IdempotencyKey: "full é", Tags: []string{"b", `"a"`}, OrderingKey: "o",
			RequestId: "r", OperationId: "op", ProjectId: new(int64(0)), ConnectionId: "c", Capability: "read", OwnerKeyId: "key_1",
		},
		{Signal: []byte(`{"id":"signal:1"}`), IdempotencyKey: "chorus"},
	} {
		tx, err := db.BeginTx(t.Context(), nil)
		require.NoError(t, err)
		id, err := outbox.EmitSQL(t.Context(), tx, e)
		require.NoError(t, err)
		require.NoError(t, tx.Commit())

		body, err := outbox.Encode(e)
		require.NoError(t, err)
		again := h.Admin.Post("/v1/events", body).OK()
		require.Equal(t, id, again.String("data.event.id"))
		require.True(t, again.Bool("data.event.duplicate"))
	}
}
