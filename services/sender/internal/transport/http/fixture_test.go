package http

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/hookwharf/hookwharf/internal/testcert"
	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/egress"
	"github.com/hookwharf/hookwharf/services/sender/internal/transport"
)

func TestMain(m *testing.M) {
	// fasthttp's cleanup goroutine sleeps for up to maxIdleTime and cannot be stopped.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.(*HostClient).connsCleaner"))
}

const (
	waitTimeout = time.Minute
	// publicAddr is only passed to the stub dialer.
	publicAddr        = "93.184.216.34"
	noContentResponse = "HTTP/1.1 204 No Content\r\n\r\n"
)

// fixture is a Client with a stub resolver and dialer. Every dial reaches serverAddress, a listener of the test.
type fixture struct {
	*Client

	t             testing.TB
	authority     *testcert.Certificate
	serverAddress string

	mu              sync.Mutex
	dialedAddresses []string
}

func newFixture(t testing.TB) *fixture {
	t.Helper()
	f := &fixture{t: t, authority: testcert.NewAuthority(t)}
	config := &tls.Config{RootCAs: f.authority.NewPool(), ClientSessionCache: tls.NewLRUClientSessionCache(8), DynamicRecordSizingDisabled: true}
	f.Client = New(&transport.Dialer{
		Guard: egress.New(nil, egress.TeamSetting, f), DialTCP: f.dialServer, GetTLSConfig: func() *tls.Config { return config },
	})
	t.Cleanup(f.close)
	return f
}

func (*fixture) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr(publicAddr)}, nil
}

func (f *fixture) dialServer(ctx context.Context, network, address string) (net.Conn, error) {
	f.mu.Lock()
	f.dialedAddresses = append(f.dialedAddresses, address)
	f.mu.Unlock()
	return new(net.Dialer).DialContext(ctx, network, f.serverAddress)
}

func (f *fixture) getDials() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.dialedAddresses)
}

func (f *fixture) postJSON(url string, headers ...string) transport.Result {
	return f.postBody(waitTimeout, url, []byte("{}"), headers...)
}

func (f *fixture) postBody(timeout time.Duration, url string, body []byte, headers ...string) transport.Result {
	return f.Send(f.t.Context(), &transport.Request{Destination: &api.Destination{Url: url}, Headers: headers, Body: body, Deadline: time.Now().Add(timeout)})
}

func (f *fixture) postTo(destination *api.Destination) transport.Result {
	return f.Send(f.t.Context(), &transport.Request{Destination: destination, Body: []byte("{}"), Deadline: time.Now().Add(waitTimeout)})
}

// postConcurrently expects success for requestCount requests from each of workerCount goroutines.
func (f *fixture) postConcurrently(workerCount, requestCount int, destination *api.Destination) {
	var workers sync.WaitGroup
	for range workerCount {
		workers.Go(func() {
			for range requestCount {
				assert.Empty(f.t, f.postTo(destination).ErrorDetail)
			}
		})
	}
	workers.Wait()
}

// serveConns runs serve for each connection to a new loopback listener.
func (f *fixture) serveConns(serve func(net.Conn)) *fixture {
	listener, err := new(net.ListenConfig).Listen(f.t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(f.t.Context(), func() { _ = conn.Close() })
			go serve(conn)
		}
	}()
	f.serverAddress = listener.Addr().String()
	return f
}

// serveRaw reads each request entirely, and lets respond write raw bytes.
func (f *fixture) serveRaw(respond func(net.Conn)) *fixture {
	return f.serveConns(func(conn net.Conn) {
		for reader := bufio.NewReader(conn); ; {
			request, err := http.ReadRequest(reader)
			if err != nil {
				return
			}
			_, _ = io.Copy(io.Discard, request.Body)
			respond(conn)
		}
	})
}

func writeText(writer io.Writer, text string) { _, _ = io.WriteString(writer, text) }

type protocol struct{ name, origin string }

var (
	protocolPlain = protocol{"plain", "http://example.com"}
	protocolTLS   = protocol{"TLS", "https://example.com"}
	protocolHTTP2 = protocol{"HTTP2", "https://example.com"}
)

func runForEachProtocol(t *testing.T, test func(*testing.T, protocol)) {
	t.Helper()
	t.Parallel()
	for _, p := range []protocol{protocolPlain, protocolTLS, protocolHTTP2} {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			test(t, p)
		})
	}
}

// serveHTTP starts a receiver that supports only p, with a certificate that the fixture trusts.
func (f *fixture) serveHTTP(p protocol, handler http.HandlerFunc, options ...func(*httptest.Server)) *fixture {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.EnableHTTP2 = p == protocolHTTP2
	server.TLS = &tls.Config{Certificates: []tls.Certificate{f.authority.Issue(f.t, "example.com").Certificate}}
	for _, option := range options {
		option(server)
	}
	if p == protocolPlain {
		server.Start()
	} else {
		server.StartTLS()
	}
	f.t.Cleanup(func() {
		f.close()
		server.Close()
	})
	f.serverAddress = server.Listener.Addr().String()
	return f
}

func respondOK(http.ResponseWriter, *http.Request) {}
