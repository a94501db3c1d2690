// Package chorus tests the Chorus profile through the built binary.
package chorus

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

type object = map[string]any

type installation struct {
	*harness.Harness

	t *testing.T
}

func start(t *testing.T, options ...harness.Option) installation {
	t.Helper()
	t.Parallel()
	return installation{harness.Start(t, options...), t}
}

type hook struct{ id, secret string }

func (k hook) path() string { return "/admin/webhooks/" + k.id }

func deliveryPath(id string) string { return "/admin/webhooks/deliveries/" + id }

// tryCreate registers url with any more fields, under a fresh idempotency key.
func (h installation) tryCreate(url string, fields object) *harness.Response {
	h.t.Helper()
	body := object{"url": url, "idempotency_key": rand.Text()}
	maps.Copy(body, fields)
	return h.Admin.Post("/admin/webhooks", body)
}

func (h installation) create(url string, fields object) hook {
	h.t.Helper()
	created := h.tryCreate(url, fields).RequireStatus(http.StatusCreated)
	return hook{created.String("data.id"), created.String("data.secret")}
}

func (h installation) rotate(k hook, key string) *harness.Response {
	h.t.Helper()
	return h.Admin.Post(k.path()+"/rotate-secret", object{"idempotency_key": key})
}

func (h installation) tryEmit(kind, payload string) *harness.Response {
	h.t.Helper()
	return h.Admin.Post("/v1/events", fmt.Sprintf(`{%q:%s}`, kind, payload))
}

func (h installation) emit(kind, payload string) (id string) {
	h.t.Helper()
	return h.tryEmit(kind, payload).RequireStatus(http.StatusAccepted).String("data.event.id")
}

func (h installation) signal() (id string) {
	h.t.Helper()
	return h.emit("signal", `{"id":"signal:1","signal_type":"alert"}`)
}

func (h installation) replay(delivery string) *harness.Response {
	h.t.Helper()
	return h.Admin.Post(deliveryPath(delivery)+"/replay", nil)
}

// await returns a delivery once it has the status after so many attempts.
func (h installation) await(delivery, status string, attempts int) (read *harness.Response) {
	h.t.Helper()
	harness.WaitUntil(h.t, func() bool {
		read = h.Admin.Get(deliveryPath(delivery)).OK()
		return read.String("data.status") == status && read.Int("data.attempts") == attempts
	}, "%s is %s after %d attempts", delivery, status, attempts)
	return read
}

// transitions spells a delivery's history as "attempt:from>to".
func (h installation) transitions(delivery string) (steps []string) {
	h.t.Helper()
	for _, row := range h.Admin.All(deliveryPath(delivery) + "/attempts?limit=100") {
		steps = append(steps, fmt.Sprintf("%d:%s>%s", row.Int("attempt"), row.String("from_status"), row.String("to_status")))
	}
	return steps
}

func (h installation) metrics() *harness.Response {
	h.t.Helper()
	return h.Admin.Get("/admin/health-metrics").OK()
}

func (h installation) metric(name string) int {
	h.t.Helper()
	return h.metrics().Int("data.webhook_metrics." + name)
}

// settle waits until every event is fanned out and every delivery has ended.
func (h installation) settle() {
	h.t.Helper()
	harness.WaitUntil(h.t, func() bool {
		m := h.metrics()
		return m.Int("data.webhook_metrics.outbox.pending")+m.Int("data.webhook_metrics.deliveries.pending")+
			m.Int("data.webhook_metrics.deliveries.sending") == 0
	}, "all deliveries have ended")
}

func (h installation) key(role string) *harness.Client {
	h.t.Helper()
	client, _ := h.Key(role)
	return client
}

func (h installation) audited(action string) int {
	h.t.Helper()
	return len(slices.DeleteFunc(harness.Column(h.Admin.All("/admin/audit?limit=100"), "action"), func(a string) bool { return a != action }))
}

func (h installation) exec(sql string, args ...any) {
	h.t.Helper()
	_, err := h.DB.Exec(h.t.Context(), sql, args...)
	require.NoError(h.t, err)
}

func fieldNames(r *harness.Response, path string) []string {
	var fields map[string]json.RawMessage
	r.Decode(path, &fields)
	return slices.Collect(maps.Keys(fields))
}

func deliveryOf(r harness.Request) string { return r.Header.Get("X-Chorus-Delivery-ID") }

func sign(secret string, body []byte) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	return "sha256=" + hex.EncodeToString(mac.Sum(nil))
}
