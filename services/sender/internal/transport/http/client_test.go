package http

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/sender/internal/transport"
)

func TestSend_RequestArrivesAsRegistered(t *testing.T) {
	runForEachProtocol(t, func(t *testing.T, p protocol) {
		requests, bodies := make(chan *http.Request, 1), make(chan []byte, 1)
		f := newFixture(t).serveHTTP(p, func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			requests <- r
			bodies <- body
		})
		for path, expected := range map[string]string{
			"": "/", "?a=1": "/?a=1", "//a/../b?": "//a/../b?", "/a%2fb|é?q=%zz&r=é#part": "/a%2fb|%C3%A9?q=%zz&r=%C3%A9", "/a \n": "/a",
		} {
			for _, body := range [][]byte{[]byte("{\x00\xff}"), bytes.Repeat([]byte("x"), 1<<20)} {
				result := f.postBody(waitTimeout, p.origin+":8443"+path, body, "webhook-id", "evt_1", "User-Agent", "Hookwharf")
				require.Equal(t, transport.Result{Class: api.OutcomeClass_OUTCOME_CLASS_SUCCESS, Status: http.StatusOK}, result)
				request := <-requests
				require.Equal(t, expected, request.RequestURI)
				require.Equal(t, "example.com:8443", request.Host)
				require.Equal(t, p == protocolHTTP2, request.ProtoMajor == 2)
				require.Equal(t, body, <-bodies)
				request.Header.Del("Content-Length")
				require.Equal(t, http.Header{"Webhook-Id": {"evt_1"}, "User-Agent": {"Hookwharf"}, "Accept": {"*/*"}}, request.Header)
			}
		}
		require.Equal(t, publicAddr+":8443", f.getDials()[0])
		require.EqualValues(t, 1, f.ConnectionCount())
	})
}

type writeRecorder []string

func (r *writeRecorder) Write(data []byte) (int, error) {
	*r = append(*r, string(data))
	return len(data), nil
}

func TestWriteHTTP1Head_KeepsHeaderCaseAndOrderInOneWrite(t *testing.T) {
	t.Parallel()
	headers := []string{"X-Chorus-Event-ID", "1", "accept", "text/plain", "cookie", "a=1;b", "content-type", "a/b"}
	request, err := newOutgoingRequest("http://billing:8080/hook?v=2", headers, []byte("{}"), time.Time{})
	require.NoError(t, err)
	var writes writeRecorder
	require.NoError(t, writeHTTP1Head(&writes, &request, request.body))
	require.Equal(t, writeRecorder{"POST /hook?v=2 HTTP/1.1\r\nHost: billing:8080\r\nX-Chorus-Event-ID: 1\r\naccept: text/plain\r\n" +
		"cookie: a=1;b\r\ncontent-type: a/b\r\nContent-Length: 2\r\n\r\n{}"}, writes)
}

func TestSend_RejectsInvalidRequestWithoutDialing(t *testing.T) {
	t.Parallel()
	f := newFixture(t).serveHTTP(protocolPlain, respondOK)
	for _, headers := range [][]string{{"A", "1\r\nB: 2"}, {"A b", "1"}, {"content-length", "0"}, {"HOST", "other"}, {"A"}} {
		require.Equal(t, transport.CodeInvalidRequest, f.postJSON(protocolPlain.origin, headers...).ErrorCode, headers)
	}
	for _, url := range []string{"http://example.com/a b", "http://user@example.com/", "file:///hook"} {
		require.Equal(t, transport.CodeInvalidRequest, f.postJSON(url).ErrorCode, url)
	}
	require.Empty(t, f.getDials())
}

func TestSend_DoesNotFollowRedirect(t *testing.T) {
	runForEachProtocol(t, func(t *testing.T, p protocol) {
		var requestCount atomic.Int32
		f := newFixture(t).serveHTTP(p, func(w http.ResponseWriter, r *http.Request) {
			requestCount.Add(1)
			http.Redirect(w, r, "https://www.example.com/", http.StatusFound)
		})
		result := f.postJSON(p.origin)
		require.Equal(t, http.StatusFound, result.Status)
		require.Equal(t, "redirect to https://www.example.com/ is not followed", result.ErrorDetail)
		require.EqualValues(t, 1, requestCount.Load())
	})
}

func TestSend_KeepsBoundedRawResponse(t *testing.T) {
	runForEachProtocol(t, func(t *testing.T, p protocol) {
		f := newFixture(t).serveHTTP(p, func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/gzip":
				w.Header().Set("Content-Encoding", "gzip")
				w.Header().Set("X-Note", "\xff\xfeé")
				w.WriteHeader(http.StatusEarlyHints)
				_, _ = w.Write([]byte{0x1f, 0x8b, 0x00, 0xff})
			case "/huge":
				w.Header().Set("Retry-After", strings.Repeat("9", 1000))
				w.Header().Set("X-Padding", strings.Repeat("x", 30<<10))
				w.WriteHeader(http.StatusInternalServerError)
				_, _ = w.Write(make([]byte, 10<<20))
			case "/headers":
				w.Header().Set("X-Padding", strings.Repeat("x", 1<<20))
			}
		})
		require.Equal(t, []byte{0x1f, 0x8b, 0x00, 0xff}, f.postJSON(p.origin+"/gzip").Body)
		result := f.postJSON(p.origin + "/huge")
		require.Equal(t, make([]byte, maxResultBodyBytes), result.Body)
		require.Equal(t, bytes.Repeat([]byte("9"), maxRetryAfterBytes), result.RetryAfter)
		// HTTP/2 has no status line: its status is part of the oversized header block.
		require.Equal(t, p != protocolHTTP2, f.postJSON(p.origin+"/headers").Status == http.StatusOK)
		require.Equal(t, http.StatusOK, f.postJSON(p.origin).Status)
	})
}

func TestSend_ToleratesIrregularHTTP1Responses(t *testing.T) {
	t.Parallel()
	const chunkedBody = "\r\n2\r\nhi\r\n0\r\n\r\n"
	for _, test := range []struct {
		name, raw, body    string
		status             int
		isClosed, isPooled bool
	}{
		{name: "chunked", raw: "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n" + chunkedBody, status: 200, body: "hi", isPooled: true},
		{name: "chunked twice", raw: "HTTP/1.1 200 \r\n" + strings.Repeat("Transfer-Encoding: chunked\r\n", 2) + chunkedBody, status: 200, body: "hi"},
		{name: "length twice", raw: "HTTP/1.1 400 Bad\r\nContent-Length: 2\r\nContent-Length: 2\r\n\r\nhi", status: 400, body: "hi"},
		{name: "invalid length", raw: "HTTP/1.1 200 OK\r\nContent-Length: two\r\n\r\nhi", status: 200},
		{name: "malformed header", raw: "HTTP/1.1 200 OK\r\nWarning from PHP\r\nA: \x00\r\nContent-Length: 2\r\n\r\nhi", status: 200, body: "hi"},
		{name: "bare line feeds", raw: "\nHTTP/1.1 200\nContent-Length: 2\n\nhi", status: 200, body: "hi", isPooled: true},
		{name: "interim", raw: "HTTP/1.1 100 Continue\r\n\r\n" + noContentResponse, status: 204, isPooled: true},
		{name: "HTTP/1.0", raw: "HTTP/1.0 200 OK\r\n\r\nuntil the close", status: 200, body: "until the close", isClosed: true},
		{name: "truncated body", raw: "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nshort", status: 200, body: "short", isClosed: true},
		{name: "truncated headers", raw: "HTTP/1.1 202 Accepted\r\nContent-Le", status: 202, isClosed: true},
		{name: "connection close", raw: "HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n", status: 200},
		{name: "upgrade", raw: "HTTP/1.1 101 Switching Protocols\r\n\r\n", status: 101},
		{name: "two responses", raw: "HTTP/1.1 500 Oops\r\nContent-Length: 0\r\n\r\n" + noContentResponse, status: 500},
		{name: "status zero", raw: "HTTP/1.1 000 Nothing\r\n\r\n"},
		{name: "truncated status line", raw: "HTTP/1.1 20", isClosed: true},
		{name: "other protocol", raw: "SSH-2.0\r\n"},
		{name: "endless interim", raw: strings.Repeat("HTTP/1.1 100 Continue\r\n\r\n", 5000) + noContentResponse},
	} {
		f := newFixture(t).serveRaw(func(conn net.Conn) {
			writeText(conn, test.raw)
			if test.isClosed {
				_ = conn.Close()
			}
		})
		result := f.postJSON(protocolPlain.origin)
		require.Equal(t, test.status, result.Status, test.name)
		require.Equal(t, test.status == 0, result.ErrorCode == transport.CodeConnectionFailed, test.name)
		require.Equal(t, test.body, string(result.Body), test.name)
		require.Equal(t, test.isPooled, f.ConnectionCount() == 1, test.name)
		require.Len(t, f.getDials(), 1, test.name)
	}
}

func TestSend_DeadlineCoversEndlessStatusLine(t *testing.T) {
	t.Parallel()
	f := newFixture(t).serveRaw(func(conn net.Conn) {
		writeText(conn, "HTTP/1.1 200 ")
		for ; t.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
			writeText(conn, "x")
		}
	})
	require.Equal(t, transport.CodeTimeout, f.postBody(200*time.Millisecond, protocolPlain.origin, nil).ErrorCode)
}

func TestSend_KeepsStatusOfEndlessBody(t *testing.T) {
	runForEachProtocol(t, func(t *testing.T, p protocol) {
		f := newFixture(t).serveHTTP(p, func(w http.ResponseWriter, r *http.Request) {
			for ; r.Context().Err() == nil && t.Context().Err() == nil; time.Sleep(50 * time.Millisecond) {
				writeText(w, "x")
				_ = http.NewResponseController(w).Flush()
			}
		})
		// On a busy machine the headers may miss this deadline.
		require.Eventually(t, func() bool {
			return f.postBody(300*time.Millisecond, p.origin, []byte("{}")).Status == http.StatusOK
		}, waitTimeout, time.Millisecond)
	})
}

func TestSend_TimesOutOnSilentReceiver(t *testing.T) {
	runForEachProtocol(t, func(t *testing.T, p protocol) {
		f := newFixture(t).serveHTTP(p, func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })
		for _, size := range []int{2, 16 << 20} {
			result := f.postBody(200*time.Millisecond, p.origin, make([]byte, size))
			require.Equal(t, transport.CodeTimeout, result.ErrorCode)
			require.True(t, result.IsOverloaded)
			require.Zero(t, f.ConnectionCount())
		}
	})
}

func TestSend_KeepsStatusThatPrecedesEndOfUpload(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		statusLine string
		status     int
		isClosed   bool
	}{"413 closed": {"413 Too Large", 413, true}, "413 open": {"413 Too Large", 413, false}, "200 open": {"200 OK", 200, false}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t).serveConns(func(conn net.Conn) {
				_, _ = conn.Read(make([]byte, 1))
				writeText(conn, "HTTP/1.1 "+test.statusLine+"\r\nContent-Length: 0\r\n\r\n")
				if test.isClosed {
					_ = conn.Close()
				}
			})
			// The deadline is beyond the test's timeout, so the result must not wait for it.
			require.Equal(t, test.status, f.postBody(time.Hour, protocolPlain.origin, make([]byte, 16<<20)).Status)
			require.Zero(t, f.ConnectionCount())
		})
	}
}

func TestSend_FinishesUploadAfterEarlySuccess(t *testing.T) {
	runForEachProtocol(t, func(t *testing.T, p protocol) {
		receivedBytes := make(chan int64, 1)
		f := newFixture(t).serveHTTP(p, func(w http.ResponseWriter, r *http.Request) {
			controller := http.NewResponseController(w)
			_ = controller.EnableFullDuplex()
			w.Header().Set("Content-Length", "0")
			_ = controller.Flush()
			count, _ := io.Copy(io.Discard, r.Body)
			receivedBytes <- count
		})
		require.Equal(t, http.StatusOK, f.postBody(waitTimeout, p.origin, make([]byte, 16<<20)).Status)
		require.EqualValues(t, 16<<20, <-receivedBytes)
	})
}

func FuzzNewOutgoingRequest_PathFitsRequestLine(f *testing.F) {
	for _, seed := range []string{"https://a.test:1/b?c#d", "http://[::1]?é", "HTTP://a#/b", "https://a/%0d%0a", "https://a/b\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, url string) {
		if request, err := newOutgoingRequest(url, nil, nil, time.Time{}); err == nil {
			require.Regexp(t, `^/[!-"$-~]*$`, request.path)
		}
	})
}

func FuzzReadHTTP1Response_ReturnsValidResult(f *testing.F) {
	for _, seed := range []string{noContentResponse, "HTTP/1.1 302 x\nLocation: //\xff\n b\nTransfer-Encoding: chunked\n\n1\r\na", "HTTP/1.1 200\r\n\r\r\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		if received, _, err := readHTTP1Response(strings.NewReader(raw), maxResultBodyBytes); err == nil {
			result := newResult(newSecretRequest(t), received)
			require.GreaterOrEqual(t, result.Status, http.StatusSwitchingProtocols)
			requireValidResult(t, result)
		}
	})
}
