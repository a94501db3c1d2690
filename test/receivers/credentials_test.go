package receivers_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/internal/testcert"
	"github.com/hookwharf/hookwharf/test/harness"
)

func TestOAuth2_RevocationUnderLoadFailsNoAttempt(t *testing.T) {
	t.Parallel()
	const eventCount = 200
	h := harness.Start(t)
	tokenServer, receiver := h.Receiver(), h.Receiver()
	var tokenCount, acceptedCount atomic.Int32
	tokenServer.Always(func(w http.ResponseWriter, r *http.Request) {
		if _, secret, _ := r.BasicAuth(); secret != "SecretMarker" {
			http.Error(w, `{"error":"invalid_client"}`, http.StatusUnauthorized)
			return
		}
		_, _ = fmt.Fprintf(w, `{"access_token":"TokenMarker%d","expires_in":3600}`, tokenCount.Add(1))
	})
	receiver.Always(func(w http.ResponseWriter, r *http.Request) {
		authorization := r.Header.Get("Authorization")
		if authorization != "Bearer TokenMarker2" && (authorization != "Bearer TokenMarker1" || acceptedCount.Add(1) > eventCount/2) {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.WriteString(w, "got "+authorization[len("Bearer "):])
	})
	newEndpoint := func(secret string) object {
		return object{"url": receiver.URL, "auth": object{"type": "oauth2", "token_url": tokenServer.URL, "client_id": "client", "client_secret": secret}}
	}

	team := newSubscriber(t, h, "valid", newEndpoint("SecretMarker"))
	team.emitEvents(eventCount, object{})
	for _, attempt := range team.requireNoFailedAttempt(eventCount) {
		require.Equal(t, "got [redacted]", attempt.String("response_preview"))
	}
	require.Len(t, tokenServer.Requests(), 2)

	refused := newSubscriber(t, h, "refused", newEndpoint("WrongMarker"))
	refused.emitEvents(1, object{})
	attempt := refused.waitForAttempts(1)[0]
	require.Equal(t, "oauth2_failure", attempt.String("error_code"))
	require.Equal(t, "the token server returned status 401 with the error invalid_client", attempt.String("error_detail"))
	require.NotContains(t, h.Logs(), "Marker")
}

func TestClientCertificate_ReloadsReplacedFiles(t *testing.T) {
	t.Parallel()
	directory, authority := t.TempDir(), testcert.NewAuthority(t)
	receiver := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.TLS.PeerCertificates[0].Subject.CommonName)
	}))
	receiver.TLS = &tls.Config{Certificates: []tls.Certificate{authority.Issue(t, "localhost").Certificate}, ClientAuth: tls.RequireAnyClientCert}
	receiver.StartTLS()
	t.Cleanup(receiver.Close)
	previous, next := authority.Issue(t, "previous"), authority.Issue(t, "next")
	h := harness.Start(t, harness.Env(
		"HOOKWHARF_EGRESS_CA_FILE="+writeFile(t, directory, "authority.crt", authority.CertPEM),
		"HOOKWHARF_EGRESS_CERT_FILE="+writeFile(t, directory, "client.crt", previous.CertPEM),
		"HOOKWHARF_EGRESS_KEY_FILE="+writeFile(t, directory, "client.key", previous.KeyPEM)))
	team, eventCount := newSubscriber(t, h, "acme", object{"url": receiver.URL}), 0
	getPresentedName := func() string {
		eventCount++
		team.emitEvents(1, object{})
		return team.requireNoFailedAttempt(eventCount)[0].String("response_preview")
	}
	require.Equal(t, "previous", getPresentedName())

	writeFile(t, directory, "client.crt", next.CertPEM)
	harness.WaitUntil(t, func() bool { return strings.Contains(h.Logs(), "private key does not match") }, "the mismatch is logged")
	require.Equal(t, "previous", getPresentedName())

	writeFile(t, directory, "client.key", next.KeyPEM)
	harness.WaitUntil(t, func() bool { return getPresentedName() == "next" }, "the new certificate is presented")
}

func TestEgressDeny_OverridesAllowListAtRegistration(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.Env("HOOKWHARF_EGRESS_DENY=127.0.0.1/32"))
	url := h.Receiver().URL
	team := h.Team("acme", "open").Post("/v1/webhooks/endpoints", object{"url": url}).RequireStatus(http.StatusUnprocessableEntity)
	chorus := h.Admin.Post("/admin/webhooks", object{"url": url, "idempotency_key": "denied-webhook"}).RequireStatus(http.StatusBadRequest)
	require.Contains(t, team.Raw("error"), "HOOKWHARF_EGRESS_DENY")
	require.Contains(t, chorus.Raw("error"), "HOOKWHARF_EGRESS_DENY")
}
