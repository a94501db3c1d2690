package receivers_test

import (
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"text/template"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/internal/testcert"
	"github.com/hookwharf/hookwharf/test/harness"
)

// nginx is a reverse proxy in front of a harness.Receiver.
type nginx struct {
	*harness.Child

	url      string
	upstream *harness.Receiver
}

func startNginx(t *testing.T, authority *testcert.Certificate, listenOptions, directives string) *nginx {
	t.Helper()
	directory, address, upstream := t.TempDir(), harness.FreeAddress(t), harness.NewReceiver(t)
	certificate := authority.Issue(t, "localhost")
	writeFile(t, directory, "server.crt", certificate.CertPEM)
	writeFile(t, directory, "server.key", certificate.KeyPEM)
	writeFile(t, directory, "authority.crt", authority.CertPEM)
	var config strings.Builder
	require.NoError(t, template.Must(template.ParseFiles("testdata/nginx.conf")).Execute(&config, map[string]string{
		"Address": address, "ListenOptions": listenOptions, "Directives": directives, "Upstream": upstream.URL,
	}))
	command := exec.Command(harness.Tool(t, "nginx"), "-e", "stderr", "-p", directory, "-c", writeFile(t, directory, "nginx.conf", config.String()))
	server := &nginx{Child: harness.Background(t, command), url: "http://" + address, upstream: upstream}
	t.Cleanup(server.Stop) // SIGKILL would leave the worker running
	server.Await(func() bool { return harness.Listening(address) }, "nginx listens")
	if strings.Contains(listenOptions, "ssl") {
		server.url = "https://" + address
	}
	return server
}

// reloadConfig returns once the previous worker has begun its graceful shutdown.
func (n *nginx) reloadConfig() {
	const message = "gracefully shutting down"
	previousCount := strings.Count(n.Logs(), message)
	n.Signal(syscall.SIGHUP)
	n.Await(func() bool { return strings.Count(n.Logs(), message) > previousCount }, "nginx reloads")
}

func TestNginx_FailsNoAttempt(t *testing.T) {
	t.Parallel()
	const eventCount = 100
	authority := testcert.NewAuthority(t)
	h := harness.Start(t, harness.Env("HOOKWHARF_EGRESS_CA_FILE="+writeFile(t, t.TempDir(), "authority.crt", authority.CertPEM)))
	for name, test := range map[string]struct{ listenOptions, directives string }{
		"plain":              {"", "keepalive_requests 3;"},
		"TLS":                {"ssl", "keepalive_requests 3;"},
		"HTTP2":              {"ssl http2", "keepalive_requests 3; http2_max_concurrent_streams 4;"},
		"keepalive_disabled": {"ssl", "keepalive_timeout 0;"},
	} {
		t.Run(name, func(t *testing.T) {
			server := startNginx(t, authority, test.listenOptions, test.directives)
			team := newSubscriber(t, h, name, object{"url": server.url})
			team.emitEvents(eventCount, object{})
			team.requireNoFailedAttempt(eventCount)
			require.Len(t, server.upstream.Requests(), eventCount)
		})
	}
}

func TestNginx_ReloadUnderLoad(t *testing.T) {
	t.Parallel()
	const eventCount, roundCount = 1000, 3
	authority := testcert.NewAuthority(t)
	h := harness.Start(t, harness.Env("HOOKWHARF_EGRESS_CA_FILE="+writeFile(t, t.TempDir(), "authority.crt", authority.CertPEM)))
	// reloadUnderLoad returns once every event has reached the upstream server.
	reloadUnderLoad := func(t *testing.T, teamID, listenOptions string) (*subscriber, *harness.Receiver) {
		server := startNginx(t, authority, listenOptions, "")
		team := newSubscriber(t, h, teamID, object{"url": server.url, "retry_schedule": []int{1, 1, 1}})
		for round := range roundCount {
			team.emitEvents(eventCount, object{})
			// A request meets a closing connection in only a small share of reloads, so they are repeated.
			harness.WaitUntil(t, func() bool {
				server.reloadConfig()
				return len(server.upstream.Requests()) >= (round+1)*eventCount
			}, "the events of round %d reach the upstream server", round)
		}
		return team, server.upstream
	}

	t.Run("HTTP2_FailsNoAttempt", func(t *testing.T) {
		team, upstream := reloadUnderLoad(t, "http2", "ssl http2")
		team.requireNoFailedAttempt(roundCount * eventCount)
		requests := upstream.Requests()
		require.Len(t, requests, roundCount*eventCount)
		require.Equal(t, "HTTP/2.0", requests[len(requests)-1].Header.Get("X-Protocol"))
	})
	for name, listenOptions := range map[string]string{"plain": "", "TLS": "ssl"} {
		t.Run("HTTP1_"+name+"_FailsNoAttempt", func(t *testing.T) {
			team, upstream := reloadUnderLoad(t, name, listenOptions)
			team.requireNoFailedAttempt(roundCount * eventCount)
			require.Len(t, upstream.Requests(), roundCount*eventCount)
		})
	}
}

func TestNginx_VerifiesEachEndpointsClientCertificate(t *testing.T) {
	t.Parallel()
	const eventCount = 50
	h, authority := harness.Start(t), testcert.NewAuthority(t)
	server := startNginx(t, authority, "ssl http2", "ssl_verify_client on; keepalive_requests 3;")
	var teams []*subscriber
	for _, name := range []string{"first", "second"} {
		certificate := authority.Issue(t, name)
		teams = append(teams, newSubscriber(t, h, name, object{
			"url": server.url + "/" + name,
			"tls": object{"ca_certificate": authority.CertPEM, "client_certificate": certificate.CertPEM, "client_key": certificate.KeyPEM},
		}))
	}
	for _, team := range teams {
		team.emitEvents(eventCount, object{})
	}
	for _, team := range teams {
		team.requireNoFailedAttempt(eventCount)
	}
	anonymous := newSubscriber(t, h, "anonymous", object{"url": server.url, "tls": object{"ca_certificate": authority.CertPEM}})
	anonymous.emitEvents(1, object{})
	require.Equal(t, http.StatusBadRequest, anonymous.waitForAttempts(1)[0].Int("response_status"))

	require.Len(t, server.upstream.Requests(), 2*eventCount)
	for _, request := range server.upstream.Requests() {
		require.Equal(t, "CN="+request.Path[1:], request.Header.Get("X-Client"))
	}
}
