package http

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hookwharf/hookwharf/services/sender/internal/transport"
)

// conn is a pooled connection. It has one user at a time: a request, or the pool.
type conn struct {
	net.Conn

	table  *hostTable
	socket syscall.RawConn  // beneath any TLS; nil if the dialer returned no operating-system socket
	http2  *http.ClientConn // nil with HTTP/1.1
	size   int64
	// alpnMode is the host's at the time of the handshake.
	alpnMode int32
	// detach removes the connection from table.lifetime.
	detach func() bool
	// wasCertificateRequested is nil unless the connection is HTTP/1.1 over TLS.
	wasCertificateRequested *atomic.Bool
	// isNginx is set if the Server header of the previous HTTP/1.1 response on this connection named nginx.
	isNginx bool

	isIdle      bool
	idleSince   time.Time
	idleTimeout time.Duration
}

func newConn(table *hostTable, opened net.Conn, http2 *http.ClientConn, size int64) *conn {
	c := &conn{Conn: opened, table: table, http2: http2, size: max(size, table.minConnBytes)}
	if socket, ok := transport.GetSocket(opened).(syscall.Conn); ok {
		c.socket, _ = socket.SyscallConn() // fails only for a nil connection
	}
	c.detach = context.AfterFunc(table.lifetime, func() { transport.CloseSocket(opened) })
	table.connectionCount.Add(1)
	return c
}

// Close is called once, by the pool. Closing the socket also ends an HTTP/2 connection's goroutine.
func (c *conn) Close() error {
	c.markBusy()
	c.detach()
	transport.CloseSocket(c.Conn)
	c.table.connectionCount.Add(-1)
	return nil
}

// markIdle reports whether c may return to the pool for idleTimeout, and charges it to the idle limit if so.
func (c *conn) markIdle(idleTimeout time.Duration) bool {
	if idleTimeout <= 0 || !c.table.reserveIdle(c.size) {
		return false
	}
	c.isIdle, c.idleSince, c.idleTimeout = true, time.Now(), idleTimeout
	return true
}

// markBusy reverses markIdle, and reports whether c was idle.
func (c *conn) markBusy() (wasIdle bool) {
	wasIdle, c.isIdle = c.isIdle, false
	if wasIdle {
		c.table.idleBytes.Add(-c.size)
	}
	return wasIdle
}

// isReusable reports whether a connection that was idle can carry another request.
func (c *conn) isReusable(now time.Time, invalidBefore int64) bool {
	if now.Sub(c.idleSince) > c.idleTimeout || c.idleSince.UnixNano() < invalidBefore {
		return false
	}
	if c.http2 != nil {
		return c.http2.Available() > 0
	}
	if c.socket == nil {
		return true
	}
	// Nothing reads an idle HTTP/1.1 connection. Any input on it, such as a 408 or a TLS alert, precedes a close.
	var readErr error
	err := c.socket.Control(func(fd uintptr) {
		var buffer [1]byte
		_, readErr = syscall.Read(int(fd), buffer[:])
	})
	return err == nil && errors.Is(readErr, syscall.EAGAIN)
}

// hasUnacknowledgedBytes reports whether the peer's TCP stack has not acknowledged all that was written.
func (c *conn) hasUnacknowledgedBytes() bool {
	var byteCount int
	if c.socket != nil {
		_ = c.socket.Control(func(fd uintptr) { byteCount = getSendQueueBytes(int(fd)) })
	}
	return byteCount > 0
}

// isResetBefore reports whether the peer ended the connection with RST, not FIN, before cutoff. readErr is the error of
// the last read. A TLS close_notify is read as io.EOF and precedes either, so the socket is then read until cutoff or
// deadline, whichever is earlier.
func (c *conn) isResetBefore(readErr error, cutoff, deadline time.Time) bool {
	if errors.Is(readErr, io.EOF) {
		if cutoff.Before(deadline) {
			deadline = cutoff
		}
		socket := transport.GetSocket(c.Conn)
		_ = socket.SetReadDeadline(deadline) // fails only for a closed socket, and then so does the read
		_, readErr = socket.Read(make([]byte, 1))
	}
	return (errors.Is(readErr, syscall.ECONNRESET) || errors.Is(readErr, syscall.EPIPE)) && time.Now().Before(cutoff)
}
