package postgres_test

import (
	"encoding/binary"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	// pgx closes a failed connection in the background.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/jackc/pgx/v5/pgconn.(*PgConn).asyncClose.func1"))
}

// proxy forwards PostgreSQL connections.
type proxy struct {
	url string
	// Connections of an earlier generation discard all data and stay open.
	generation atomic.Int64
	// The number of ReadyForQuery messages, each of which ends a round trip.
	roundTrips atomic.Int64
}

// forEachRoute runs test on a direct connection, and on one that appears to lead through a pooler.
func forEachRoute(t *testing.T, test func(t *testing.T, isPooler bool)) {
	t.Parallel()
	for name, isPooler := range map[string]bool{"direct": false, "pooler": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, isPooler)
		})
	}
}

// startProxy listens in front of databaseURL. With isPooler, it changes the PID in the handshake as a pooler does.
func startProxy(t *testing.T, databaseURL string, isPooler bool) *proxy {
	t.Helper()
	address, err := url.Parse(databaseURL)
	require.NoError(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	target := address.Host
	address.Host, address.RawQuery = listener.Addr().String(), "sslmode=disable"
	p := &proxy{url: address.String()}

	var running sync.WaitGroup
	var conns []net.Conn
	accepting := make(chan struct{})
	go func() {
		defer close(accepting)
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := new(net.Dialer).DialContext(t.Context(), "tcp", target)
			if err != nil {
				_ = client.Close()
				continue
			}
			conns = append(conns, client, server)
			generation := p.generation.Load()
			toServer, toClient := &silenceableConn{server, p, generation}, &silenceableConn{client, p, generation}
			running.Go(func() {
				defer toServer.Close()
				_, _ = io.Copy(toServer, client)
			})
			running.Go(func() {
				defer toClient.Close()
				p.forwardResponses(toClient, server, isPooler)
			})
		}
	}()
	t.Cleanup(func() {
		_ = listener.Close()
		<-accepting
		for _, conn := range conns {
			_ = conn.Close()
		}
		running.Wait()
	})
	return p
}

func (p *proxy) silenceOpenConnections() { p.generation.Add(1) }

func (p *proxy) forwardResponses(client io.Writer, server io.Reader, isPooler bool) {
	const headerLength, backendKeyData, readyForQuery = 5, 'K', 'Z'
	for {
		message := make([]byte, headerLength)
		if _, err := io.ReadFull(server, message); err != nil {
			return
		}
		message = append(message, make([]byte, binary.BigEndian.Uint32(message[1:])-4)...)
		if _, err := io.ReadFull(server, message[headerLength:]); err != nil {
			return
		}
		if message[0] == backendKeyData && isPooler {
			message[headerLength] ^= 0x40
		} else if message[0] == readyForQuery {
			p.roundTrips.Add(1)
		}
		if _, err := client.Write(message); err != nil {
			return
		}
	}
}

type silenceableConn struct {
	conn       net.Conn
	proxy      *proxy
	generation int64
}

func (c *silenceableConn) Write(data []byte) (int, error) {
	if c.generation != c.proxy.generation.Load() {
		return len(data), nil
	}
	return c.conn.Write(data)
}

func (c *silenceableConn) Close() {
	if c.generation == c.proxy.generation.Load() {
		_ = c.conn.Close()
	}
}
