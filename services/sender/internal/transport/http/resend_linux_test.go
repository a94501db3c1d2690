package http

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/sender/internal/transport"
)

// hookedConn calls beforeWrite at the start of each Write, which is after the pool's check of the idle socket.
type hookedConn struct {
	*net.TCPConn

	beforeWrite func()
}

func (c hookedConn) Write(data []byte) (int, error) {
	c.beforeWrite()
	return c.TCPConn.Write(data)
}

func TestSend_ResendsWhenIdleCloseCrossesRequest(t *testing.T) {
	t.Parallel()
	for _, size := range []int{2, 1 << 20} {
		var requestCount atomic.Int32
		idleConns := make(chan net.Conn, 2)
		f := newFixture(t).serveConns(func(conn net.Conn) {
			request, err := http.ReadRequest(bufio.NewReader(conn))
			if err == nil {
				_, _ = io.Copy(io.Discard, request.Body)
				requestCount.Add(1)
				idleConns <- conn
				writeText(conn, noContentResponse)
			}
		})
		f.dialer.DialTCP = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := f.dialServer(ctx, network, address)
			return hookedConn{conn.(*net.TCPConn), func() {
				if len(f.getDials()) == 1 && len(idleConns) == 1 {
					_ = (<-idleConns).Close()
				}
			}}, err
		}
		require.Equal(t, http.StatusNoContent, f.postJSON(protocolPlain.origin).Status)
		require.Equal(t, http.StatusNoContent, f.postBody(waitTimeout, protocolPlain.origin, make([]byte, size)).Status)
		require.EqualValues(t, 2, requestCount.Load())
		require.Len(t, f.getDials(), 2)
	}
}

// The receiver answers the first request of each connection, and ends the connection when a second one has arrived.
func TestSend_ResendsOnlyAfterPromptResetByNginx(t *testing.T) {
	t.Parallel()
	tests := map[string]struct {
		server           string
		readsRequest     bool // closing then sends FIN, not RST
		closeDelay       time.Duration
		isResendExpected bool
	}{
		"nginx_reset":      {server: "nginx/1.22.1", isResendExpected: true},
		"nginx_FIN":        {server: "nginx", readsRequest: true},
		"nginx_late_reset": {server: "nginx", closeDelay: maxResetDelay},
		"other_reset":      {server: "Apache"},
	}
	for _, p := range []protocol{protocolPlain, protocolTLS} {
		for name, test := range tests {
			t.Run(p.name+"_"+name, func(t *testing.T) {
				t.Parallel()
				f := newFixture(t)
				config := &tls.Config{Certificates: []tls.Certificate{f.authority.Issue(t, "example.com").Certificate}, NextProtos: []string{"http/1.1"}}
				f.serveConns(func(socket net.Conn) {
					conn := socket
					if p == protocolTLS {
						conn = tls.Server(socket, config)
					}
					defer conn.Close() // with TLS, close_notify precedes the FIN or RST
					reader := bufio.NewReader(conn)
					discardRequest := func() {
						if request, err := http.ReadRequest(reader); err == nil {
							_, _ = io.Copy(io.Discard, request.Body)
						}
					}
					discardRequest()
					writeText(conn, "HTTP/1.1 204 No Content\r\nServer: "+test.server+"\r\n\r\n")
					if test.readsRequest {
						discardRequest()
					} else {
						_, _ = socket.Read(make([]byte, 1))
					}
					time.Sleep(test.closeDelay)
				})
				require.Equal(t, http.StatusNoContent, f.postJSON(p.origin).Status)
				if p == protocolTLS { // keeps the connection, which would be replaced by one that offers HTTP/2
					f.hosts.getHost(hostKey{isTLS: true, authority: "example.com", identity: f.dialer.GetTLSIdentity(nil)}).alpnMode.Store(alpnPreferHTTP1)
				}
				result := f.postJSON(p.origin)
				if test.isResendExpected {
					require.Equal(t, http.StatusNoContent, result.Status, result.ErrorDetail)
					require.Len(t, f.getDials(), 2)
				} else {
					require.Equal(t, transport.CodeConnectionFailed, result.ErrorCode)
					require.Len(t, f.getDials(), 1)
				}
			})
		}
	}
}
