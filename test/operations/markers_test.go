package operations_test

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	spanv1 "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/hookwharf/hookwharf/internal/localpg"
	"github.com/hookwharf/hookwharf/internal/testcert"
	"github.com/hookwharf/hookwharf/test/harness"
)

// echoRequest answers 500 with the request's URL and credentials, as a careless receiver does.
func echoRequest(w http.ResponseWriter, r *http.Request) {
	username, password, _ := r.BasicAuth()
	w.Header().Set("Location", r.RequestURI)
	harness.Reply(http.StatusInternalServerError, fmt.Sprintf("Cannot POST %s for %s with %s, from %s", r.RequestURI, username, password, r.Header.Get("Authorization")))(w, r)
}

func TestSecrets_MarkersAppearInNoOutput(t *testing.T) {
	t.Parallel()
	type object = map[string]any
	otlp := &collector{spans: map[string]*spanv1.Span{}}
	h := harness.Start(t, harness.AllInOne(), harness.Env("OTEL_EXPORTER_OTLP_ENDPOINT="+otlp.listen(t, "http/protobuf"), "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf"))
	team, receiver, client := h.Team("acme", "open"), h.Receiver(), testcert.NewAuthority(t).Issue(t, "client")
	receiver.Always(echoRequest)

	// A URL's owner reads it back, so its marker differs from that of the write-only fields.
	address := receiver.URL + "/hooks/urlmarker?key=urlmarker"
	markers := []string{"secretmarker", strings.Split(client.KeyPEM, "\n")[2], base64.StdEncoding.EncodeToString([]byte("ann:secretmarker-1"))}
	var endpointReads, otherReads strings.Builder
	for i, fields := range []object{
		{"url": strings.Replace(address, "//", "//ann:secretmarker-1@", 1), "custom_signature": object{"header": "X-Signature", "secret": "secretmarker-2"}},
		{
			"url": address, "tls": object{"client_certificate": client.CertPEM, "client_key": client.KeyPEM},
			"auth": object{"type": "oauth2", "token_url": receiver.URL + "/token/urlmarker", "client_id": "id", "client_secret": "secretmarker-3"},
		},
	} {
		created := team.With("Idempotency-Key", fmt.Sprint("create-key-", i)).Post("/v1/webhooks/endpoints", fields).OK()
		updated := team.Patch("/v1/webhooks/endpoints/"+created.String("data.endpoint.id"), object{"retry_schedule": []int{}}).OK()
		endpointReads.Write(slices.Concat(created.Body, updated.Body))
	}
	endpointReads.Write(team.Get("/v1/webhooks/endpoints").OK().Body)
	h.Admin.Post("/admin/webhooks", object{"url": address, "idempotency_key": "create-webhook", "active": false}).OK()
	h.Team("lab", "chab-pro")
	owner := h.Admin.Post("/admin/teams/lab/keys", object{"scopes": []string{"api:webhooks:read", "api:operations:read"}}).OK().String("data.id")
	h.Admin.Post("/v1/callbacks", object{
		"team_id": "lab", "operation_id": "op_1", "owner_key_id": owner, "callback_url": receiver.URL + "/urlmarker", "callback_secret": "secretmarker-of-a-callback-0123456789",
	}).OK()

	eventID := h.Admin.With("Traceparent", "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01").Emit("acme", "a.b", `1`)
	for _, attempt := range team.Attempts(eventID, "dead_lettered", 2) {
		otherReads.Write(team.Get("/v1/webhooks/deliveries/" + attempt.String("id")).OK().Body)
		endpointReads.Write(team.Get("/v1/webhooks/deliveries/" + attempt.String("id") + "/request").OK().Body)
	}
	require.Contains(t, otherReads.String(), "Cannot POST")
	for _, path := range []string{"/v1/events/" + eventID + "/explain", "/admin/audit"} {
		otherReads.Write(h.Admin.Get(path).OK().Body)
	}
	h.Process(harness.All).Stop() // flushes the traces and metrics

	installation, err := localpg.Find(0)
	require.NoError(t, err)
	dump, err := exec.Command(filepath.Join(installation, "pg_dump"), "--schema=hookwharf", h.DB.Config().ConnString()).Output()
	require.NoError(t, err)
	require.Contains(t, string(dump), receiver.URL)
	otlp.mutex.Lock()
	defer otlp.mutex.Unlock()
	require.NotEmpty(t, otlp.spans)
	require.NotEmpty(t, otlp.metrics)
	for _, marker := range markers {
		require.NotContains(t, endpointReads.String(), marker)
	}
	for name, text := range map[string]string{"reads": otherReads.String(), "logs": h.Logs(), "traces and metrics": otlp.text.String(), "pg_dump": string(dump)} {
		for _, marker := range append(markers, "urlmarker") {
			for line := range strings.Lines(text) {
				require.NotContains(t, line, marker, name)
				require.NotContains(t, line, hex.EncodeToString([]byte(marker)), "%s, as bytea", name)
			}
		}
	}
}
