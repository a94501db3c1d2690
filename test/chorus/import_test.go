package chorus

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/test/harness"
)

func (h installation) tryImport(content string, flags ...string) (string, error) {
	h.t.Helper()
	path := filepath.Join(h.t.TempDir(), "chorus.jsonl")
	require.NoError(h.t, os.WriteFile(path, []byte(content), 0o600))
	return h.Run(append([]string{"import", "chorus", path}, flags...)...)
}

func (h installation) mustImport(content string, flags ...string) string {
	h.t.Helper()
	out, err := h.tryImport(content, flags...)
	require.NoError(h.t, err, out)
	return out
}

func (h installation) requireClosedBy(id string) {
	h.t.Helper()
	require.Contains(h.t, h.tryEmit("signal", `{}`).Refused(503, "webhook_admission_closed").String("error.message"), id)
	require.Contains(h.t, h.tryCreate(h.Receiver().URL, nil).Refused(503, "WEBHOOK_ADMISSION_CLOSED").String("error.message"), id)
	_, err := h.DB.Exec(h.t.Context(), `SELECT hookwharf.emit('{"signal":{}}')`)
	require.ErrorContains(h.t, err, id)
	require.False(h.t, h.metrics().Bool("data.webhook_metrics.admission_open"))
}

const legacyBody = "{ \"signal\": {\"id\":\"signal:9\",\"signal_type\":\"alert\",\"n\":1.10},\r\n \"delivery_id\": \"é\" }"

// export is an installation with a delivery of every sort, all on their way to url.
func export(url string) string {
	lines := []object{
		{"webhook": object{"id": "webhook:a", "url": url + "/now", "secret": "second secret", "revision": 4, "secret_version": 2}},
		{"webhook": object{"id": "webhook:gone", "url": url + "/gone", "secret": "other secret", "deleted": true}},
	}
	for _, d := range []object{
		{"id": "queued", "status": "failed", "attempts": 2, "url": url + "/then", "revision": 2, "secret_version": 1, "event_id": "shared"},
		{"id": "orphan", "status": "sending", "webhook_id": "webhook:gone", "event_id": "shared"},
		{"id": "dead", "status": "dead_letter", "attempts": 3, "response_status": 500, "created_at": "2024-05-01T10:00:00+02:00"},
		{"id": "done", "status": "delivered", "attempts": 1, "body": nil, "signature": nil},
		{"id": "no-body", "status": "pending", "body": nil},
		{"id": "no-signature", "status": "failed", "attempts": 1, "signature": nil},
	} {
		defaults := object{"webhook_id": "webhook:a", "event_id": d["id"], "body": legacyBody, "signature": sign("first secret", []byte(legacyBody))}
		for name, value := range defaults {
			if _, set := d[name]; !set {
				d[name] = value
			}
		}
		d["id"], d["event_id"] = fmt.Sprint("webhook_delivery:", d["id"]), fmt.Sprint("webhook_outbox_event:", d["event_id"])
		lines = append(lines, object{"delivery": d})
	}
	var file strings.Builder
	for _, line := range lines {
		_ = json.NewEncoder(&file).Encode(line)
	}
	return file.String()
}

func TestAnImportKeepsIDsSecretsAndSignedBytes(t *testing.T) {
	h := start(t)
	receiver := h.Receiver()
	file := export(receiver.URL)
	const counts = "Webhooks: 2\nDeliveries: 2 queued, 1 delivered, 1 dead letters, 2 quarantined\n"

	dry := h.mustImport(file, "--dry-run")
	require.Contains(t, dry, counts)
	for _, variant := range []string{
		strings.ReplaceAll(file, "\n", "\r\n"), "\ufeff" + file, "\n" + strings.ReplaceAll(file, "\n", "\n \t\n"), strings.TrimSpace(file),
	} {
		require.Equal(t, dry, h.mustImport(variant, "--dry-run"))
	}
	require.Zero(t, h.Count(t, "endpoints")+h.Count(t, "events")+h.Count(t, "tallies"))

	require.Contains(t, h.mustImport("\ufeff"+strings.ReplaceAll(file, "\n", "\r\n\r\n")), counts)
	h.await("webhook_delivery:queued", "delivered", 3)
	h.await("webhook_delivery:orphan", "delivered", 1)
	h.replay("webhook_delivery:dead").OK()
	require.Equal(t, "signal:9", h.await("webhook_delivery:dead", "delivered", 4).String("data.payload_summary.aggregate_id"))
	var sent []string
	for _, r := range receiver.Requests() {
		require.Equal(t, legacyBody, string(r.Body))
		require.Equal(t, sign("first secret", r.Body), r.Header.Get("X-Hub-Signature-256"))
		require.Equal(t, "alert", r.Header.Get("X-GitHub-Event"))
		sent = append(sent, strings.Join([]string{r.Path, deliveryOf(r), r.Header.Get("X-Chorus-Event-ID"), r.Header.Get("X-Chorus-Attempt")}, " "))
	}
	require.ElementsMatch(t, []string{
		"/then webhook_delivery:queued webhook_outbox_event:shared 3",
		"/gone webhook_delivery:orphan webhook_outbox_event:shared 1",
		"/now webhook_delivery:dead webhook_outbox_event:dead 4",
	}, sent)

	const notDurable = "LEGACY_DELIVERY_PAYLOAD_NOT_DURABLE"
	for attempts, id := range []string{"webhook_delivery:no-body", "webhook_delivery:no-signature"} {
		read := h.await(id, "dead_letter", attempts)
		require.Equal(t, notDurable, read.String("data.error_code"))
		require.False(t, read.Bool("data.payload_summary.retryable"))
		require.Equal(t, []string{fmt.Sprint(attempts, ":pending>dead_letter")}, h.transitions(id))
		h.replay(id).Refused(409, notDurable)
	}
	require.Len(t, h.Admin.All("/admin/webhooks/outbox?limit=2"), 5)
	require.Len(t, h.Admin.All("/admin/webhooks/webhook:a/deliveries?limit=2"), 5)
	require.Equal(t, []string{"webhook:a"}, h.Admin.Get("/admin/webhooks").Strings("data", "id"))
	require.Equal(t, []int{4, 2, 14}, []int{h.metric("deliveries.delivered"), h.metric("deliveries.dead_letter"), h.metric("attempt_events")})

	h.signal()
	r := receiver.Wait(4)[3]
	require.Equal(t, sign("second secret", r.Body), r.Header.Get("X-Hub-Signature-256"))
	rotated := h.rotate(hook{id: "webhook:a"}, "after-import").OK()
	require.Equal(t, []int{5, 3}, []int{rotated.Int("data.revision"), rotated.Int("data.secret_version")})

	require.Contains(t, h.mustImport(file), "Webhooks: 0\nDeliveries: 0 queued, 0 delivered, 0 dead letters, 0 quarantined\nAlready here: 8\n")
	require.Equal(t, 5, h.Admin.Get("/admin/webhooks/webhook:a").Int("data.revision"))
	h.settle()
	require.Len(t, receiver.Requests(), 4)

	h.MoveTime(31 * 24 * time.Hour)
	harness.WaitUntil(t, func() bool { return h.Count(t, "events")+h.Count(t, "imported_deliveries") == 0 }, "imported history is purged")
	require.Zero(t, h.metric("attempt_events")+h.metric("outbox.materialized"))
	require.Contains(t, h.mustImport(file), "Deliveries: 0 queued, 0 delivered, 0 dead letters, 0 quarantined\nAlready here: 8\n")
}

func TestAMalformedLineIsNamedAndNothingIsImported(t *testing.T) {
	h := start(t)
	good := export(h.Receiver().URL) + "\n"
	webhook := func(more string) string { return `{"webhook":{"id":"webhook:b","url":"MARKER",` + more + `}}` }
	delivery := func(more string) string {
		return `{"delivery":{"id":"d","event_id":"e","webhook_id":"webhook:a","status":"pending",` + more + `}}`
	}
	signed := `"signature":"` + sign("", nil) + `",`
	for line, cause := range map[string]string{
		`{"webhook":{"secret":"MARKER`: "not one JSON value",
		`["MARKER"]`:                   "not a JSON object",
		`{}`:                           "a line is either",
		webhook(`"active":true`):       "webhook.secret is required",
		webhook(`"secret":12345`):      `"webhook.secret" must be a string`,
		webhook(`"url":"MARKER"`):      `"webhook.url" appears twice`,
		webhook(`"secret":"MARKER","filters":{"ring":["MARKER"]}`):         `"webhook.filters.ring" is not a known field`,
		webhook(`"secret":"MARKER","filters":{"rings":["\u0000"]}`):        "may not hold NUL",
		webhook(`"secret":"MARKER","revision":1.5`):                        "must be a whole number",
		webhook(`"secret":"MARKER","filters":{"min_urgency":"n/a"}`):       "must be a number",
		webhook(`"secret":"MARKER","created_at":"2024-01-02 10:00"`):       "has no time zone",
		webhook(`"secret":"MARKER","created_at":"01/02/2024"`):             "RFC 3339",
		`{"webhook":{"id":"webhook:a","url":"MARKER","secret":"MARKER"}}`:  "webhook:a appears twice",
		`{"delivery":{"id":"d","event_id":"e","webhook_id":"w"}}`:          "delivery.status must be one of",
		strings.Replace(delivery(`"attempts":1`), "webhook:a", "other", 1): "no earlier line has the webhook other",
		delivery(`"attempts":-1`):                                          "delivery.attempts must be 0 to",
		delivery(`"body":{"signal":"MARKER"}`):                             `"delivery.body" must be a string`,
		delivery(`"signature":"MARKER"`):                                   "delivery.signature must be sha256=",
		delivery(signed + `"body":"{}"`):                                   "delivery.event_name is required",
		delivery(signed + `"body":"{\"signal\":{}}","url":"MARKER"`):       "has another URL",
		delivery(`"body":"` + strings.Repeat("x", 5<<20) + `"`):            "longer than",
	} {
		out, err := h.tryImport(good + line + "\n")
		require.Error(t, err, cause)
		require.Contains(t, out, "line 10: ")
		require.Contains(t, out, cause)
		require.NotContains(t, out, "MARKER")
	}
	out, err := h.tryImport("\n")
	require.Error(t, err)
	require.Contains(t, out, "the file is empty")
	require.Zero(t, h.Count(t, "endpoints")+h.Count(t, "events")+h.Count(t, "queue")+h.Count(t, "attempts"))
}

func TestAnImportNeedsAnAdminAndAnOrderlyEnd(t *testing.T) {
	h := start(t)
	service := hookwharfv1.NewChorusServiceClient(h.Conn)
	file := &hookwharfv1.ImportWebhooksRequest{Chunk: []byte(export(h.Receiver().URL))}

	host := h.Admin.Post("/admin/keys", object{"role": "host", "name": "host"}).OK().String("data.token")
	refused, err := service.ImportWebhooks(h.Context(host))
	require.NoError(t, err)
	_, err = refused.CloseAndRecv()
	require.Equal(t, codes.PermissionDenied, status.Code(err))

	ctx, abandon := context.WithCancel(h.Context(h.AdminKey))
	defer abandon()
	abandoned, err := service.ImportWebhooks(ctx)
	require.NoError(t, err)
	require.NoError(t, abandoned.Send(file))
	harness.WaitUntil(t, func() bool {
		var writing bool
		require.NoError(t, h.DB.QueryRow(ctx, `SELECT pg_sequence_last_value('hookwharf.event_seq') IS NOT NULL`).Scan(&writing))
		return writing
	}, "the import is under way")
	abandon()
	require.Contains(t, h.mustImport(string(file.GetChunk())), "Already here: 0")
}

func TestAnInvalidActiveWebhookClosesAdmissionUntilItIsRepaired(t *testing.T) {
	h := start(t)
	receiver := h.Receiver()
	rings := `["ops"` + strings.Repeat(`,"more"`, 64) + `]`
	file := fmt.Sprintf(`{"webhook":{"id":"webhook:wide","url":%q,"secret":"s","filters":{"rings":%s}}}
{"webhook":{"id":"webhook:lost","url":"not a URL","secret":"s"}}
{"webhook":{"id":"webhook:off","url":%[1]q,"secret":"s","active":false,"approval_events":["granted"]}}`, receiver.URL, rings)

	dry := h.mustImport(file, "--dry-run")
	for _, line := range []string{
		"Invalid active webhook webhook:wide: filters.rings has 65 values", "Invalid active webhook webhook:lost: url",
		"Invalid inactive webhook webhook:off: approval_events", "admission would be closed",
	} {
		require.Contains(t, dry, line)
	}
	h.signal()

	require.Contains(t, h.mustImport(file), "admission is closed")
	h.requireClosedBy("webhook:wide")
	stored := h.Admin.Get("/admin/webhooks/webhook:wide").OK()
	require.JSONEq(t, rings, stored.Raw("data.filters.rings"))
	require.True(t, stored.Bool("data.active"))
	require.Contains(t, stored.String("data.invalid_reason"), "filters.rings")

	teamReceiver, team := h.Receiver(), h.Team("acme", "open")
	team.Subscribe(teamReceiver.URL)
	teamReceiver.Event(team.Emit("acme", "invoice.paid", `{}`))

	h.Admin.Patch("/admin/webhooks/webhook:off", `{"active":true}`).RequireStatus(400)
	h.Admin.Patch("/admin/webhooks/webhook:wide", `{"filters":{"rings":["ops"]}}`).OK()
	h.requireClosedBy("webhook:lost")
	h.Admin.Patch("/admin/webhooks/webhook:lost", `{"active":false}`).OK()
	h.emit("signal", `{"to_ring":"ops"}`)
	receiver.Wait(1)
}

func TestStartUpReportsInvalidRowsAndLeavesThemAsTheyAre(t *testing.T) {
	h := start(t, harness.AllInOne())
	url := h.Receiver().URL
	unreadable, long := h.create(url, nil), h.create(url+"/long", nil)
	service := h.Process(harness.All)
	service.Stop()
	h.exec(`UPDATE hookwharf.revisions SET filters = '{"ring":"MARKER"}'
		WHERE endpoint_id = (SELECT id FROM hookwharf.endpoints WHERE public_id = $1)`, unreadable.id)
	h.exec(`UPDATE hookwharf.revisions SET url = url || '/' || repeat('MARKER', 3000), sealed_path = NULL
		WHERE endpoint_id = (SELECT id FROM hookwharf.endpoints WHERE public_id = $1)`, long.id)
	service.Start()

	h.requireClosedBy(unreadable.id)
	require.Contains(t, h.Logs(), unreadable.id)
	require.Contains(t, h.Logs(), long.id)
	require.NotContains(t, h.Logs(), "MARKER")
	require.Equal(t, 1, h.Count(t, "revisions WHERE enabled AND filters::text LIKE '%MARKER%'"))
	stored := h.Admin.Get(long.path()).OK()
	require.Equal(t, url+"/"+strings.Repeat("MARKER", 3000), stored.String("data.url"))
	require.Equal(t, "true", stored.Raw("data.active"))

	h.Admin.Patch(unreadable.path(), `{"approval_events":["denied"]}`).RequireStatus(400)
	h.Admin.Patch(unreadable.path(), `{"filters":null}`).OK()
	h.requireClosedBy(long.id)
	h.exec(`UPDATE hookwharf.revisions SET url = $1, sealed_path = NULL`, url)
	harness.WaitUntil(t, func() bool { return h.tryEmit("signal", `{}`).Status == 202 }, "a repair by SQL opens admission")
}
