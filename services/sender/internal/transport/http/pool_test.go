package http

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/sender/internal/transport"
)

// newBarrierHandler blocks requests to /wait until requestCount are in flight.
func newBarrierHandler(requestCount int) http.HandlerFunc {
	var (
		mu           sync.Mutex
		waitingCount int
		release      = make(chan struct{})
	)
	return func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/wait" {
			return
		}
		mu.Lock()
		released := release
		if waitingCount++; waitingCount == requestCount {
			close(release)
			waitingCount, release = 0, make(chan struct{})
		}
		mu.Unlock()
		<-released
	}
}

func TestPool_KeepsManyConnectionsToOneHost(t *testing.T) {
	t.Parallel()
	f := newFixture(t).serveHTTP(protocolPlain, newBarrierHandler(200))
	f.postConcurrently(200, 3, &api.Destination{Url: protocolPlain.origin + "/wait"})
	require.Len(t, f.getDials(), 200)
}

func TestPool_ReplacesConnectionClosedWhileIdle(t *testing.T) {
	runForEachProtocol(t, func(t *testing.T, p protocol) {
		var server *httptest.Server
		f := newFixture(t).serveHTTP(p, respondOK, func(s *httptest.Server) { server = s })
		require.Equal(t, http.StatusOK, f.postJSON(p.origin).Status)
		pool := &getOnlyHost(f).pool
		pooled, err := pool.AcquireConn(waitTimeout, true)
		require.NoError(t, err)
		server.CloseClientConnections()
		require.Eventually(t, func() bool { return !pooled.Conn().(*conn).isReusable(time.Now(), 0) }, waitTimeout, time.Millisecond)
		pool.ReleaseConn(pooled)

		require.Equal(t, http.StatusOK, f.postJSON(p.origin).Status)
		require.EqualValues(t, 1, f.ConnectionCount())
	})
}

func getOnlyHost(f *fixture) (only *host) {
	require.Len(f.t, f.hosts.hosts, 1)
	for _, host := range f.hosts.hosts {
		only = host
	}
	return only
}

func TestSend_NeverResendsRequestThatWasRead(t *testing.T) {
	runForEachProtocol(t, func(t *testing.T, p protocol) {
		var abortCount atomic.Int32
		f := newFixture(t).serveHTTP(p, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			if r.URL.Path == "/" {
				return
			}
			abortCount.Add(1)
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				if r.URL.Path == "/reset" {
					_ = transport.GetSocket(conn).(*net.TCPConn).SetLinger(0)
				}
				_ = conn.Close()
			}
			panic(http.ErrAbortHandler)
		})
		for _, path := range []string{"/close", "/reset"} {
			for _, size := range []int{2, 1 << 20} {
				require.Equal(t, http.StatusOK, f.postJSON(p.origin).Status)
				// With this header, http.Transport would resend the request.
				result := f.postBody(waitTimeout, p.origin+path, make([]byte, size), "Idempotency-Key", "1")
				require.Equal(t, transport.CodeConnectionFailed, result.ErrorCode)
				require.NoError(t, result.Cause)
				require.EqualValues(t, 1, abortCount.Swap(0))
			}
		}
	})
}

func TestGetIdleTimeout_StaysBelowAnnouncedTimeout(t *testing.T) {
	t.Parallel()
	for keepAlive, expected := range map[string]time.Duration{
		"timeout=5, max=100": 4 * time.Second, "max=9, timeout=1": 500 * time.Millisecond, "timeout=0": 0, "timeout=-1": 0,
		"timeout=600": maxIdleTime, "timeout=soon": maxIdleTime, "": maxIdleTime,
	} {
		require.Equal(t, expected, getIdleTimeout([]byte(keepAlive)), keepAlive)
	}
}

// droppingListener discards all input of the connections accepted before the last increment of generation.
type droppingListener struct {
	net.Listener

	generation atomic.Int32
}

type droppingConn struct {
	net.Conn

	listener   *droppingListener
	generation int32
}

func (l *droppingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return &droppingConn{conn, l, l.generation.Load()}, err
}

func (c *droppingConn) Read(buffer []byte) (int, error) {
	for {
		if count, err := c.Conn.Read(buffer); err != nil || c.generation == c.listener.generation.Load() {
			return count, err
		}
	}
}

func TestPool_UnresponsiveConnectionsFailOnlyOneAttempt(t *testing.T) {
	runForEachProtocol(t, func(t *testing.T, p protocol) {
		listener := &droppingListener{}
		f := newFixture(t).serveHTTP(p, newBarrierHandler(5), func(s *httptest.Server) { listener.Listener, s.Listener = s.Listener, listener })
		f.postConcurrently(5, 1, &api.Destination{Url: p.origin + "/wait"})
		listener.generation.Add(1)
		require.Equal(t, transport.CodeTimeout, f.postBody(200*time.Millisecond, p.origin, []byte("{}")).ErrorCode)
		require.Equal(t, http.StatusOK, f.postJSON(p.origin).Status)
		require.EqualValues(t, 1, f.ConnectionCount())
	})
}

func TestPool_ClosesExpiredConnectionsAndRemovesUnusedHosts(t *testing.T) {
	runForEachProtocol(t, func(t *testing.T, p protocol) {
		f := newFixture(t).serveHTTP(p, respondOK)
		require.Equal(t, http.StatusOK, f.postJSON(p.origin).Status)
		pool := &getOnlyHost(f).pool
		pooled, err := pool.AcquireConn(waitTimeout, true)
		require.NoError(t, err)
		idle := pooled.Conn().(*conn)
		require.True(t, idle.isReusable(time.Now(), 0))
		require.False(t, idle.isReusable(time.Now().Add(maxIdleTime), 0))
		pool.ReleaseConn(pooled)

		f.hosts.removeUnused(time.Now().Add(2 * maxIdleTime))
		require.Len(t, f.hosts.hosts, 1)
		f.hosts.maxConnAge = 0
		require.Equal(t, http.StatusOK, f.postJSON(p.origin).Status)
		require.Zero(t, f.ConnectionCount())
		require.Zero(t, f.hosts.idleBytes.Load())

		f.hosts.removeUnused(time.Now().Add(2 * maxIdleTime))
		require.Empty(t, f.hosts.hosts)
		require.Zero(t, f.hosts.tableBytes)
	})
}

func TestPool_StaysBoundedAndUsefulWithMoreHostsThanFit(t *testing.T) {
	t.Parallel()
	const hostCount, limit, roundCount = 100, 80, 5
	for name, setLimit := range map[string]func(*hostTable){
		"idle connections": func(table *hostTable) { table.minConnBytes = table.maxIdleBytes / limit },
		"hosts":            func(table *hostTable) { table.maxTableBytes = limit * hostBytes },
	} {
		f := newFixture(t).serveHTTP(protocolPlain, respondOK)
		setLimit(f.hosts)
		for index := range roundCount * hostCount {
			require.Equal(t, http.StatusOK, f.postJSON(fmt.Sprintf("http://host%d.test", index%hostCount)).Status)
		}
		require.EqualValues(t, limit, f.ConnectionCount(), name)
		require.Less(t, len(f.getDials()), (roundCount-1)*hostCount, name)
	}
}

func BenchmarkSend(b *testing.B) {
	const requestEnd = 0xff
	f := newFixture(b).serveConns(func(conn net.Conn) {
		for buffer := make([]byte, 4096); ; {
			count, err := conn.Read(buffer)
			if err != nil {
				return
			}
			if buffer[count-1] == requestEnd {
				writeText(conn, "HTTP/1.1 200 OK\r\nDate: Fri, 08 Jan 2027 12:00:00 GMT\r\nContent-Type: text/plain\r\nContent-Length: 2\r\n\r\nok")
			}
		}
	})
	body := append(make([]byte, 1023), requestEnd)
	b.ReportAllocs()
	for b.Loop() {
		result := f.postBody(waitTimeout, "http://example.com/hook", body, "Content-Type", "application/json", "User-Agent", "Hookwharf",
			"webhook-id", "evt_0306f1c2a9b8d7e6f5a4b3c2d1e0f9a8", "webhook-timestamp", "1799409600", "webhook-signature", "v1,K5oZfzN95Z9UVu1EsfQmfVNQhnkZ2pj9o9NDN/H/pI4=")
		if result.Status != http.StatusOK {
			b.Fatal(result)
		}
	}
}
