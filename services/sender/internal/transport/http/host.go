package http

import (
	"context"
	"crypto/tls"
	"errors"
	"math"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/hookwharf/hookwharf/services/sender/internal/transport"
)

const (
	// maxIdleTime is below the 60 seconds after which common load balancers close an idle connection.
	maxIdleTime = 50 * time.Second
	// maxConnAge makes a busy host's traffic follow its DNS record and pass the guard again.
	maxConnAge = 5 * time.Minute
)

// The values of host.alpnMode.
const (
	// alpnPreferHTTP1 offers only HTTP/1.1, and changes to alpnOfferBoth unless the receiver selects it.
	alpnPreferHTTP1 int32 = iota
	alpnOfferBoth
	// alpnRequireHTTP1 follows the HTTP/2 error HTTP_1_1_REQUIRED.
	alpnRequireHTTP1
)

// host is the connection pool of one hostKey. A connection carries one request at a time, also with HTTP/2, so a
// receiver's limit on concurrent streams never applies.
type host struct {
	table        *hostTable
	isTLS        bool
	address      string
	isPooled     bool
	pool         fasthttp.HostClient
	getTLSConfig func() (*tls.Config, error)

	alpnMode atomic.Int32
	// In Unix nanoseconds. A connection that became idle before invalidBefore is not reused.
	usedAt, invalidBefore atomic.Int64
}

func newHost(table *hostTable, key hostKey) *host {
	origin := url.URL{Scheme: "http", Host: key.authority}
	if key.isTLS {
		origin.Scheme = "https"
	}
	h := &host{table: table, isTLS: key.isTLS, address: transport.FormatAddress(&origin), getTLSConfig: sync.OnceValues(key.identity.NewConfig)}
	h.pool = fasthttp.HostClient{
		Addr: h.address, DialTimeout: h.dial, MaxConns: math.MaxInt32, MaxIdleConnDuration: maxIdleTime, ConnPoolStrategy: fasthttp.LIFO,
	}
	h.usedAt.Store(time.Now().UnixNano())
	return h
}

// roundTrip sends request once, on a new connection if needsNewConn is set or none is idle.
func (h *host) roundTrip(ctx context.Context, request *outgoingRequest, needsNewConn bool) (received response, err error) {
	for {
		now := time.Now()
		if !now.Before(request.deadline) {
			return response{}, os.ErrDeadlineExceeded
		}
		// connectionClose=true defers the start of fasthttp's cleanup goroutine until a connection is released.
		pooled, err := h.pool.AcquireConn(request.deadline.Sub(now), true)
		if err != nil {
			return response{}, err
		}
		c := pooled.Conn().(*conn)
		isReused := c.markBusy()
		if isReused && (needsNewConn || c.alpnMode != h.alpnMode.Load() || !c.isReusable(now, h.invalidBefore.Load())) {
			h.pool.CloseConn(pooled)
			continue
		}

		if c.http2 == nil {
			received, err = exchangeHTTP1(c, request, isReused)
		} else {
			received, err = exchangeHTTP2(ctx, c, request)
		}
		if err != nil && !isReused {
			err = addCertificateHint(err, c.wasCertificateRequested)
		}
		if errors.Is(err, errHTTP1Required) {
			h.alpnMode.Store(alpnRequireHTTP1)
		} else if h.isTLS && needsHTTP2(received, err, isReused) {
			h.alpnMode.CompareAndSwap(alpnPreferHTTP1, alpnOfferBoth)
		}
		if err == nil && h.isPooled && now.Sub(pooled.CreatedTime()) < h.table.maxConnAge && c.markIdle(received.idleTimeout) {
			h.pool.ReleaseConn(pooled)
		} else {
			h.pool.CloseConn(pooled)
		}
		return received, err
	}
}

// needsHTTP2 reports whether the outcome of a request is a reason to offer HTTP/2 from now on. Besides a refusal of
// HTTP/1.1, that is a server that closes idle connections with a request unread, as nginx does at every reload: with
// HTTP/1.1 such a request cannot always be told from one that was processed, while GOAWAY identifies it.
func needsHTTP2(received response, err error, isReused bool) bool {
	if err != nil {
		return isReused && isConnectionClosed(err) && !errors.Is(err, errUnprocessed)
	}
	return received.isFromNginx || received.status == http.StatusHTTPVersionNotSupported || received.status == http.StatusUpgradeRequired
}

// invalidateIdle prevents the reuse of connections that became idle before the given time.
func (h *host) invalidateIdle(before time.Time) {
	h.invalidBefore.Store(max(before.UnixNano(), h.invalidBefore.Load()))
}

// dial is the pool's fasthttp.DialFuncWithTimeout. It returns a *conn.
func (h *host) dial(address string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(h.table.lifetime, timeout)
	defer cancel()
	if !h.isTLS {
		socket, err := h.table.dialer.Dial(ctx, address, false)
		if err != nil {
			return nil, err
		}
		return newConn(h.table, socket, nil, plainConnBytes), nil
	}
	config, err := h.getTLSConfig()
	if err != nil {
		return nil, err
	}
	config = config.Clone()
	wasCertificateRequested := observeCertificateRequest(config)
	tlsConn, mode, err := h.negotiateTLS(ctx, config)
	if err != nil {
		return nil, addCertificateHint(err, wasCertificateRequested)
	}
	if tlsConn.ConnectionState().NegotiatedProtocol != "h2" {
		c := newConn(h.table, tlsConn, nil, tlsConnBytes)
		c.alpnMode, c.wasCertificateRequested = mode, wasCertificateRequested
		return c, nil
	}
	http2, err := startHTTP2(ctx, h.table.http2, tlsConn, address)
	if err != nil {
		return nil, err
	}
	c := newConn(h.table, tlsConn, http2, http2ConnBytes)
	c.alpnMode = mode
	return c, nil
}

// negotiateTLS prefers HTTP/1.1, which costs less. ALPN lets the server choose, so HTTP/2 is offered only in a second
// handshake, to a server that did not select HTTP/1.1 in the first.
func (h *host) negotiateTLS(ctx context.Context, config *tls.Config) (tlsConn *tls.Conn, mode int32, err error) {
	if mode = h.alpnMode.Load(); mode != alpnOfferBoth {
		config.NextProtos = []string{"http/1.1"}
		tlsConn, err = h.table.dialer.DialTLS(ctx, h.address, config)
		isRefused := transport.GetTLSAlert(err) == "tls: no application protocol"
		isIgnored := err == nil && tlsConn.ConnectionState().NegotiatedProtocol == ""
		if mode == alpnRequireHTTP1 || !isRefused && !isIgnored {
			return tlsConn, mode, err
		}
		if isIgnored {
			transport.CloseSocket(tlsConn)
		}
		h.alpnMode.CompareAndSwap(alpnPreferHTTP1, alpnOfferBoth)
	}
	config.NextProtos = []string{"h2", "http/1.1"}
	tlsConn, err = h.table.dialer.DialTLS(ctx, h.address, config)
	return tlsConn, alpnOfferBoth, err
}
