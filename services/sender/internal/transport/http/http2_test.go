package http

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"

	"github.com/hookwharf/hookwharf/services/internal/api"
)

// serveFrames runs an HTTP/2 server that calls respond at the end of each request. It returns 204 over HTTP/1.1.
func (f *fixture) serveFrames(respond func(framer *http2.Framer, streamID uint32)) *fixture {
	config := &tls.Config{Certificates: []tls.Certificate{f.authority.Issue(f.t, "example.com").Certificate}, NextProtos: []string{"h2"}}
	return f.serveConns(func(socket net.Conn) {
		conn := tls.Server(socket, config)
		if conn.Handshake() != nil {
			return
		}
		if conn.ConnectionState().NegotiatedProtocol != "h2" {
			if _, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
				writeText(conn, noContentResponse)
			}
			return
		}
		_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
		framer := http2.NewFramer(conn, conn)
		_ = framer.WriteSettings()
		_ = framer.WriteWindowUpdate(0, 1<<20)
		for frame, err := framer.ReadFrame(); err == nil; frame, err = framer.ReadFrame() {
			if data, ok := frame.(*http2.DataFrame); ok && data.StreamEnded() {
				respond(framer, data.StreamID)
			}
		}
	})
}

func writeStatus200(framer *http2.Framer, streamID uint32) {
	const status200 = 0x88 // index 8 of HPACK's static table
	_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: streamID, BlockFragment: []byte{status200}, EndHeaders: true, EndStream: true})
}

func TestHTTP2_ResendsOnlyUnprocessedRequests(t *testing.T) {
	t.Parallel()
	resetWith := func(code http2.ErrCode) func(*http2.Framer, uint32) {
		return func(framer *http2.Framer, streamID uint32) { _ = framer.WriteRSTStream(streamID, code) }
	}
	goAwayWith := func(code http2.ErrCode) func(*http2.Framer, uint32) {
		return func(framer *http2.Framer, _ uint32) { _ = framer.WriteGoAway(0, code, nil) }
	}
	for name, test := range map[string]struct {
		fail                       func(*http2.Framer, uint32)
		failureCount, requestCount int32
		status                     int
		detail                     string
	}{
		"refused three times":         {resetWith(http2.ErrCodeRefusedStream), 3, 4, 200, ""},
		"refused four times":          {resetWith(http2.ErrCodeRefusedStream), 4, 4, 0, "the receiver reset the HTTP/2 stream with REFUSED_STREAM"},
		"GOAWAY":                      {goAwayWith(http2.ErrCodeNo), 1, 2, 200, ""},
		"GOAWAY with an error":        {goAwayWith(http2.ErrCodeEnhanceYourCalm), 9, 4, 0, "the receiver refused the request with an HTTP/2 GOAWAY"},
		"HTTP_1_1_REQUIRED":           {resetWith(http2.ErrCodeHTTP11Required), 9, 1, 204, ""},
		"HTTP_1_1_REQUIRED in GOAWAY": {goAwayWith(http2.ErrCodeHTTP11Required), 9, 1, 204, ""},
		"PROTOCOL_ERROR":              {resetWith(http2.ErrCodeProtocol), 1, 1, 0, "the receiver reset the HTTP/2 stream with PROTOCOL_ERROR"},
	} {
		var requestCount atomic.Int32
		f := newFixture(t).serveFrames(func(framer *http2.Framer, streamID uint32) {
			if requestCount.Add(1) <= test.failureCount {
				test.fail(framer, streamID)
			} else {
				writeStatus200(framer, streamID)
			}
		})
		result := f.postJSON(protocolHTTP2.origin)
		require.Equal(t, test.detail, result.ErrorDetail, name)
		require.Equal(t, test.status, result.Status, name)
		require.Equal(t, test.requestCount, requestCount.Load(), name)
	}
}

func TestHTTP2_PeriodicGoAwayFailsNoRequest(t *testing.T) {
	t.Parallel()
	const lastStreamID = 2*10 - 1
	var processedCount atomic.Int32
	f := newFixture(t).serveFrames(func(framer *http2.Framer, streamID uint32) {
		if streamID > lastStreamID {
			_ = framer.WriteGoAway(lastStreamID, http2.ErrCodeNo, nil)
			return
		}
		processedCount.Add(1)
		writeStatus200(framer, streamID)
	})
	f.postConcurrently(20, 30, &api.Destination{Url: protocolHTTP2.origin})
	require.EqualValues(t, 600, processedCount.Load())
}

func TestHTTP2_StreamLimitFailsNoRequest(t *testing.T) {
	t.Parallel()
	f := newFixture(t).serveHTTP(protocolHTTP2, newBarrierHandler(20), func(s *httptest.Server) { s.Config.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: 4} })
	f.postConcurrently(20, 30, &api.Destination{Url: protocolHTTP2.origin + "/wait"})
}

func TestALPN_PrefersHTTP1UntilReceiverNeedsHTTP2(t *testing.T) {
	t.Parallel()
	for name, respond := range map[string]http.HandlerFunc{
		"status 505":        func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusHTTPVersionNotSupported) },
		"nginx":             func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Server", "nginx/1.22.1") },
		"closed connection": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		f := newFixture(t).serveHTTP(protocolHTTP2, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/switch" {
				respond(w, r)
			}
			writeText(w, r.Proto)
		}, func(s *httptest.Server) { s.TLS.NextProtos = []string{"h2", "http/1.1"} })
		require.Equal(t, "HTTP/1.1", string(f.postJSON(protocolHTTP2.origin).Body), name)
		f.postJSON(protocolHTTP2.origin + "/switch")
		for range 2 {
			require.Equal(t, "HTTP/2.0", string(f.postJSON(protocolHTTP2.origin).Body), name)
		}
		require.Len(t, f.getDials(), 2, name)
	}
}
