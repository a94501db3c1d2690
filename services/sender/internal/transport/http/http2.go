package http

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/net/http2"

	"github.com/hookwharf/hookwharf/services/sender/internal/transport"
)

var errHTTP1Required = errors.New("the receiver requires HTTP/1.1")

type tlsConnKey struct{}

// newHTTP2Transport returns a transport that only wraps the connections given to startHTTP2. Its own pool is not used,
// because it resends a request after PROTOCOL_ERROR, which does not prove that the request was not processed.
func newHTTP2Transport() *http.Transport {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true) // startHTTP2 supplies the TLS layer
	return &http.Transport{
		Protocols:              &protocols,
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxHeadBytes,
		HTTP2:                  &http.HTTP2Config{MaxReadFrameSize: 16 << 10, MaxReceiveBufferPerStream: maxDrainedBytes},
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return http2Conn{ctx.Value(tlsConnKey{}).(*tls.Conn)}, nil
		},
	}
}

// http2Conn hides write errors, after which net/http would close the connection without reading the TLS alert or the
// response that preceded the reset. The next read reports the failure.
type http2Conn struct{ net.Conn }

func (c http2Conn) Write(data []byte) (int, error) {
	_, _ = c.Conn.Write(data)
	return len(data), nil
}

func (c http2Conn) Close() error {
	transport.CloseSocket(c.Conn)
	return nil
}

// startHTTP2 closes tlsConn if it fails.
func startHTTP2(ctx context.Context, client *http.Transport, tlsConn *tls.Conn, address string) (*http.ClientConn, error) {
	started, err := client.NewClientConn(context.WithValue(ctx, tlsConnKey{}, tlsConn), "http", address)
	if err != nil {
		return nil, closeAndFindAlert(tlsConn, err)
	}
	return started, nil
}

// closeAndFindAlert closes conn, and returns the TLS alert that it has received, or else err. net/http replaces an alert
// that precedes the first request with an error of its own.
func closeAndFindAlert(conn net.Conn, err error) error {
	transport.CloseSocket(conn)
	if _, readErr := conn.Read(make([]byte, 1)); transport.GetTLSAlert(readErr) != "" {
		return readErr
	}
	return err
}

type progressReader struct {
	io.Reader

	upload *upload
}

func (r progressReader) Read(buffer []byte) (int, error) {
	count, err := r.Reader.Read(buffer)
	r.upload.progress.Add(int64(count))
	return count, err
}

func exchangeHTTP2(ctx context.Context, c *conn, request *outgoingRequest) (response, error) {
	ctx, cancel := context.WithDeadline(ctx, request.deadline)
	defer cancel()
	// A write that the receiver blocks does not observe ctx.
	defer context.AfterFunc(ctx, func() { transport.CloseSocket(c.Conn) })()

	// Fields are encoded before their frame is written, and RoundTrip can return during the write.
	var mayBeWritten atomic.Bool
	pending := newUpload()
	finishUpload := sync.OnceFunc(func() { close(pending.done) })
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		WroteHeaderField: func(string, []string) { mayBeWritten.Store(true) },
		WroteRequest:     func(httptrace.WroteRequestInfo) { finishUpload() },
	})
	outgoing := &http.Request{
		Method: http.MethodPost, Host: request.authority, Header: http.Header{},
		// Opaque is sent without re-encoding.
		URL:  &url.URL{Scheme: "https", Host: request.authority, Opaque: "//" + request.authority + request.path},
		Body: io.NopCloser(progressReader{bytes.NewReader(request.body), pending}), ContentLength: int64(len(request.body)),
	}
	request.visitHeaders(outgoing.Header.Add)

	incoming, err := c.http2.RoundTrip(outgoing.WithContext(ctx))
	if err != nil && ctx.Err() != nil {
		return response{}, ctx.Err()
	}
	if err != nil {
		return response{}, classifyHTTP2Error(closeAndFindAlert(c.Conn, err), mayBeWritten.Load())
	}
	defer incoming.Body.Close()
	if incoming.StatusCode < 100 || incoming.StatusCode > 999 {
		return response{}, errNotHTTP
	}
	received := response{status: incoming.StatusCode}
	received.body, _ = readBody(incoming.Body, incoming.ContentLength, request.maxResponseBytes)
	if received.isSuccess() {
		pending.waitWhileProgressing()
	} else {
		for _, name := range slices.Sorted(maps.Keys(incoming.Header)) {
			for _, value := range incoming.Header[name] {
				received.headers = append(received.headers, name, value)
			}
		}
	}
	if ctx.Err() == nil {
		received.idleTimeout = maxIdleTime
	}
	return received, nil
}

// classifyHTTP2Error applies RFC 9113, section 8.7. net/http does not export its GOAWAY errors, so they are matched by text.
func classifyHTTP2Error(err error, mayBeWritten bool) error {
	if transport.GetTLSAlert(err) != "" {
		return err
	}
	var reset http2.StreamError
	isReset := errors.As(err, &reset)
	// These errors are for a stream above the GOAWAY's last stream id.
	isAfterGoAway := strings.HasPrefix(err.Error(), "http2: Transport received") && strings.Contains(err.Error(), "GOAWAY")
	switch {
	case isReset:
		err = &transport.Error{Code: transport.CodeConnectionFailed, Detail: "the receiver reset the HTTP/2 stream with " + reset.Code.String()}
	case isAfterGoAway:
		err = fmt.Errorf("%w: %w", &transport.Error{Code: transport.CodeConnectionFailed, Detail: "the receiver refused the request with an HTTP/2 GOAWAY"}, err)
	}
	switch {
	case strings.Contains(err.Error(), http2.ErrCodeHTTP11Required.String()):
		return fmt.Errorf("%w: %w: %w", errUnprocessed, errHTTP1Required, err)
	case !mayBeWritten, isAfterGoAway, isReset && reset.Code == http2.ErrCodeRefusedStream:
		return fmt.Errorf("%w: %w", errUnprocessed, err)
	}
	return err
}
