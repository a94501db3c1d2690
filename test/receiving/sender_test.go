package receiving_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"

	"github.com/hookwharf/hookwharf/test/harness"
)

// firstAttempt waits until the first attempt for an event has ended.
func firstAttempt(t *testing.T, team *harness.Client, event string) (attempt *harness.Response) {
	t.Helper()
	harness.WaitUntil(t, func() bool {
		attempts := team.Get("/v1/webhooks/deliveries?event_id=" + event).OK().List("data")
		if len(attempts) > 0 {
			attempt = attempts[len(attempts)-1]
		}
		return attempt != nil && attempt.Value("finished_at") != nil
	}, "the attempt has ended")
	return attempt
}

func emit(h *harness.Harness) string {
	return h.Admin.Post("/v1/events", anEvent).OK().String("data.event.id")
}

// serveDNS gives every name the address 127.0.0.n, or fails for every name but the root while n is 0.
func serveDNS(t *testing.T, n *atomic.Int32) harness.Option {
	t.Helper()
	return harness.DNS(t, func(name string) ([4]byte, dnsmessage.RCode) {
		if last := byte(n.Load()); last != 0 || name == "" {
			return [4]byte{127, 0, 0, last}, dnsmessage.RCodeSuccess
		}
		return [4]byte{}, dnsmessage.RCodeServerFailure
	})
}

func TestANameIsCheckedAgainEachTimeItIsDialled(t *testing.T) {
	t.Parallel()
	var address atomic.Int32
	address.Store(1)
	h := harness.Start(t, serveDNS(t, &address), harness.Env("HOOKWHARF_TEAM_EGRESS_ALLOW=127.0.0.1/32"))
	team, receiver := h.Team("demo", "open"), h.Receiver()
	const path = "/hook/SECRET?t=SECRET&v=%2f"
	team.Post("/v1/webhooks/endpoints", map[string]any{
		"url": strings.Replace(receiver.URL, "127.0.0.1", "billing", 1) + path, "retry_schedule": []int{3600},
	}).OK()

	address.Store(2)
	require.Equal(t, "destination_denied", firstAttempt(t, team, emit(h)).String("error_code"))
	require.Contains(t, h.Logs(), "HOOKWHARF_TEAM_EGRESS_ALLOW")

	address.Store(0)
	attempt := firstAttempt(t, team, emit(h))
	require.Equal(t, []string{"failed", "dns_failure"}, []string{attempt.String("status"), attempt.String("error_code")})

	address.Store(1)
	receiver.Next(harness.Drop)
	require.Equal(t, "connection_failed", firstAttempt(t, team, emit(h)).String("error_code"))
	require.Equal(t, "delivered", firstAttempt(t, team, emit(h)).String("status"))
	require.Equal(t, path, receiver.Wait(2)[1].Path)
	require.NotContains(t, h.Logs(), "SECRET")
}

func writePEM(t *testing.T, kind string, der []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "pem")
	require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
	return path
}

func TestAProxyAnExtraAuthorityAndAClientCertificateTogether(t *testing.T) {
	t.Parallel()
	receiver := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Proto) }))
	receiver.EnableHTTP2, receiver.TLS = true, &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	receiver.StartTLS()
	t.Cleanup(receiver.Close)

	tunnels := make(chan string, 16)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tunnels <- r.Method + " " + r.RequestURI
		onward, err := net.Dial("tcp", receiver.Listener.Addr().String())
		if err != nil {
			return
		}
		defer onward.Close()
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(conn, onward) }()
		_, _ = io.Copy(onward, conn)
	}))
	t.Cleanup(proxy.Close)

	key, err := x509.MarshalPKCS8PrivateKey(receiver.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	certificate := writePEM(t, "CERTIFICATE", receiver.Certificate().Raw)
	h := harness.Start(t, harness.Env("HOOKWHARF_EGRESS_PROXY="+proxy.URL, "HOOKWHARF_EGRESS_CA_FILE="+certificate,
		"HOOKWHARF_EGRESS_CERT_FILE="+certificate, "HOOKWHARF_EGRESS_KEY_FILE="+writePEM(t, "PRIVATE KEY", key)))
	team := h.Team("demo", "open")
	team.Post("/v1/webhooks/endpoints", map[string]any{"url": receiver.URL}).OK()

	require.Equal(t, "HTTP/2.0", firstAttempt(t, team, emit(h)).String("response_preview"))
	require.Equal(t, "CONNECT "+receiver.Listener.Addr().String(), <-tunnels)
}

func TestStoppingASenderOrAMaterializerMidRequestRepeatsNothing(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.Split())
	team, receiver := h.Team("demo", "open"), h.Receiver()
	team.Post("/v1/webhooks/endpoints", map[string]any{"url": receiver.URL, "timeout_seconds": 60}).OK()
	var events []string
	for _, role := range []string{harness.Sender, harness.Materializer} {
		release := make(chan struct{})
		receiver.Always(harness.Hold(release, http.StatusOK))
		events = append(events, emit(h), emit(h))
		receiver.Wait(len(events))

		process := h.Process(role)
		process.Signal(syscall.SIGTERM)
		harness.WaitUntil(t, func() bool { return strings.Contains(process.Logs(), "stopping") }, "it is stopping")
		close(release)
		require.NoError(t, process.Wait())
		h.Launch()
		harness.WaitUntil(t, func() bool {
			statuses := team.Get("/v1/webhooks/deliveries").OK().Strings("data", "status")
			return slices.Equal(statuses, slices.Repeat([]string{"delivered"}, len(events)))
		}, "each event has one attempt, delivered")
	}
	require.Len(t, receiver.Requests(), len(events))
}
