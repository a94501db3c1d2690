package chorus

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

func TestDiagnosticsLogsAndMetricsHoldNothingPrivate(t *testing.T) {
	h := start(t, harness.Env("HOOKWHARF_LOG_LEVEL=debug"))
	receiver := h.Receiver()
	receiver.Next(harness.Drop, harness.Reply(500, "MARKER-response"), harness.Reply(400, "MARKER-response"))
	url := receiver.URL + "/MARKER-path?t=MARKER-query"
	filters := object{"rings": []string{"MARKER-ring"}}
	made := h.create(url, object{"filters": filters})
	// An imported webhook has a secret of our choosing.
	h.mustImport(`{"webhook":{"id":"webhook:old","url":"` + url + `","secret":"MARKER-secret"}}`)
	for range 2 {
		h.emit("signal", `{"id":"signal:1","signal_type":"alert","to_ring":"MARKER-ring","text":{"MARKER-name":"MARKER-payload"}}`)
	}
	h.exec(`SELECT hookwharf.emit('{"signal":{"urgency":"MARKER-rejected"}}')`)
	for _, r := range receiver.Wait(4) {
		h.ended(deliveryOf(r), 1)
	}
	dead := h.Admin.Get("/admin/webhooks/dead-letters")
	reads := []*harness.Response{
		dead, h.Admin.Get("/briefing"), h.metrics(), h.Admin.Get("/admin/webhooks/outbox"), h.Admin.Get("/admin/audit"),
		h.Admin.Get(made.path() + "/deliveries"), h.Admin.Get("/admin/webhooks/webhook:old/deliveries"), h.replay(dead.String("data.0.id")),
	}
	private := []string{"MARKER", made.secret, strings.TrimPrefix(receiver.URL, "http://") + "/"}
	for _, r := range receiver.Requests() {
		reads = append(reads, h.Admin.Get(deliveryPath(deliveryOf(r))), h.Admin.Get(deliveryPath(deliveryOf(r))+"/attempts"))
		private = append(private, strings.TrimPrefix(r.Header.Get("X-Hub-Signature-256"), "sha256="))
	}
	seen := h.Logs()
	for _, read := range reads {
		seen += string(read.OK().Body)
	}
	for _, p := range h.Processes("") {
		status, metrics := harness.Probe(p.MetricsURL + "/metrics")
		require.Equal(t, 200, status)
		seen += metrics
	}
	for _, text := range private {
		require.NotContains(t, seen, text)
	}

	require.ElementsMatch(t, strings.Fields(`id event_id webhook_id status attempts secret_version response_status error_code
		created_at updated_at next_attempt_at delivered_at payload_summary`), fieldNames(dead, "data.0"))
	require.JSONEq(t, `{"event_id":"`+dead.String("data.0.event_id")+
		`","aggregate_id":"signal:1","signal_type":"alert","retryable":true,"content_redacted":true}`, dead.Raw("data.0.payload_summary"))
	require.ElementsMatch(t, strings.Fields("id kind aggregate_id status error_code created_at"), fieldNames(reads[3], "data.0"))
}

func TestTheOutboxPagesByStatusAndAfter(t *testing.T) {
	h := start(t)
	var newestFirst []string
	for range 5 {
		newestFirst = slices.Insert(newestFirst, 0, h.signal())
	}
	var rejected string
	require.NoError(t, h.DB.QueryRow(t.Context(), `SELECT hookwharf.emit('{"approval":{"event_type":"granted"}}')`).Scan(&rejected))
	h.Team("acme", "open").Emit("acme", "invoice.paid", `{}`)
	h.settle()

	const outbox = "/admin/webhooks/outbox"
	require.Equal(t, append([]string{rejected}, newestFirst...), harness.Column(h.Admin.All(outbox+"?limit=2"), "id"))
	require.Equal(t, newestFirst, harness.Column(h.Admin.All(outbox+"?limit=2&status=materialized"), "id"))
	require.Equal(t, newestFirst[2:], h.Admin.Get(outbox+"?limit=100&after="+newestFirst[1]).Strings("data", "id"))
	require.Empty(t, h.Admin.Get(outbox+"?status=pending").List("data"))
	refused := h.Admin.Get(outbox + "?status=rejected")
	require.Equal(t, []string{rejected}, refused.Strings("data", "id"))
	require.NotEmpty(t, refused.String("data.0.error_code"))
	require.JSONEq(t, `{"pending":0,"materialized":5,"rejected":1}`, h.metrics().Raw("data.webhook_metrics.outbox"))

	for _, path := range []string{
		outbox + "?limit=101", outbox + "?status=done", outbox + "?after=nonsense", outbox + "?after=%00",
		deliveryPath("webhook_delivery:1") + "/attempts?limit=101", "/admin/webhooks/dead-letters?cursor=x",
	} {
		h.Admin.Get(path).Refused(400, "VALIDATION_FAILED")
	}
}

func TestListsBriefingAndMetricsAgreeUntilHistoryExpires(t *testing.T) {
	h := start(t)
	receiver := h.Receiver()
	receiver.Next(slices.Concat(
		slices.Repeat([]http.HandlerFunc{harness.Status(400)}, 12), slices.Repeat([]http.HandlerFunc{harness.Status(503, "Retry-After", "300")}, 3))...)
	k := h.create(receiver.URL, nil)
	h.Admin.Post("/v1/events/batch", `{"events":[`+strings.Repeat(`{"signal":{}},`, 19)+`{"signal":{}}]}`).OK()
	for _, r := range receiver.Wait(20) {
		h.ended(deliveryOf(r), 1)
	}

	for status, want := range map[string]int{"": 20, "dead_letter": 12, "pending": 3, "delivered": 5, "sending": 0, "leased": 0} {
		rows := h.Admin.All(k.path() + "/deliveries?limit=2&status=" + status)
		require.Len(t, rows, want, status)
		require.Len(t, slices.Compact(slices.Sorted(slices.Values(harness.Column(rows, "id")))), want)
		for _, row := range rows {
			require.Contains(t, row.String("status"), status)
		}
	}
	require.JSONEq(t, `{"outbox":{"pending":0,"materialized":20,"rejected":0},
		"deliveries":{"pending":3,"leased":0,"sending":0,"delivered":5,"dead_letter":12},
		"ready":0,"expired_leases":0,"attempt_events":60,"admission_open":true}`, h.metrics().Raw("data.webhook_metrics"))

	dead := h.Admin.All("/admin/webhooks/dead-letters?limit=5")
	require.Len(t, dead, 12)
	briefing := h.Admin.Get("/briefing").OK()
	require.Equal(t, 12, briefing.Int("data.webhook_dead_letters"))
	require.Equal(t, harness.Column(dead[:10], "id"), briefing.Strings("data.recent_dead_letters", "id"))
	require.JSONEq(t, h.Admin.Get(deliveryPath(dead[0].String("id"))).Raw("data"), briefing.Raw("data.recent_dead_letters.0"))
	require.JSONEq(t, `{"webhook_dead_letters":12}`, h.Admin.Get("/briefing?compact=true").Raw("data"))
	member := h.key("member")
	require.JSONEq(t, `{"webhook_dead_letters":0,"recent_dead_letters":[]}`, member.Get("/briefing?ring=ops").Raw("data"))
	require.JSONEq(t, `{"webhook_dead_letters":0}`, member.Get("/briefing?compact=true").Raw("data"))
	h.As("").Get("/briefing").RequireStatus(401)

	// History lasts 30 days from a delivery's end, and replays 30 days from its event.
	const day = 24 * time.Hour
	h.MoveTime(10 * day)
	late := dead[0].String("id")
	receiver.Always(harness.Status(400))
	h.replay(late).OK()
	h.settle()
	h.MoveTime(21 * day)
	harness.WaitUntil(t, func() bool { return h.metric("outbox.materialized") <= 4 }, "the early history is purged")
	require.False(t, h.await(late, "dead_letter", 2).Bool("data.payload_summary.retryable"))
	h.replay(late).Refused(409, "WEBHOOK_DELIVERY_NOT_REPLAYABLE")
	h.MoveTime(10 * day)
	harness.WaitUntil(t, func() bool { return h.metric("outbox.materialized") == 0 }, "all history is purged")
	require.Equal(t, []int{0, 0, 0}, []int{h.metric("attempt_events"), h.metric("deliveries.delivered"), h.metric("deliveries.dead_letter")})
}

func TestDeliveredOnesAreFoundBehindALongOutageInBoundedPages(t *testing.T) {
	h := start(t)
	receiver := h.Receiver()
	k := h.create(receiver.URL, nil)
	for range 3 {
		h.signal()
	}
	h.settle()
	want := h.Admin.Get(k.path()+"/deliveries").Strings("data", "id")
	require.Len(t, want, 3)
	h.exec(`INSERT INTO hookwharf.attempts (
			event_id, endpoint_id, series, team_id, created_at, finished_at, attempt, generation, revision, secret_version, replay, status)
		SELECT gen_random_uuid(), e.id, 0, 1, now() + n / 7 * interval '1 microsecond', now(), 1, 1, 1, 1, false, 'failed'
		FROM hookwharf.endpoints e, generate_series(1, 50000) n`)

	path := k.path() + "/deliveries?status=delivered&limit=2"
	first := h.Admin.Get(path).OK()
	require.Empty(t, first.List("data"))
	require.True(t, first.Bool("meta.has_more"))
	require.Equal(t, want, harness.Column(h.Admin.All(path), "id"))
}

func TestMetricsCountReadyDeliveriesAndExpiredLeases(t *testing.T) {
	h := start(t, harness.Split())
	receiver := h.Receiver()
	receiver.Next(harness.Status(503, "Retry-After", "60"), harness.Hold(nil, 200))
	h.create(receiver.URL, nil)
	h.signal()
	h.await(deliveryOf(receiver.Wait(1)[0]), "pending", 1)
	h.signal()
	lost := deliveryOf(receiver.Wait(2)[1])
	h.Process(harness.Materializer).Kill()
	h.Process(harness.Sender).Kill()
	require.Equal(t, []int{0, 0, 1}, []int{h.metric("ready"), h.metric("expired_leases"), h.metric("deliveries.sending")})
	h.MoveTime(2 * time.Minute)
	require.Equal(t, []int{1, 1, 5}, []int{h.metric("ready"), h.metric("expired_leases"), h.metric("attempt_events")})

	// The receiver had the request, and nobody recorded its answer.
	h.Launch()
	h.await(lost, "delivered", 2)
}
