package harness

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"
)

// Request is a webhook as it arrived.
type Request struct {
	// Path has the query too.
	Path   string
	Header http.Header
	Body   []byte
	At     time.Time
}

// Receiver is a server on loopback that records each request before it answers. It answers 200 until told otherwise.
type Receiver struct {
	URL string

	t        TB
	mutex    sync.Mutex
	requests []Request
	script   []http.HandlerFunc
	standing http.HandlerFunc
}

// Receiver starts one.
func (h *Harness) Receiver() *Receiver { return NewReceiver(h.t) }

// NewReceiver starts one that belongs to no installation.
func NewReceiver(t TB) *Receiver {
	r := &Receiver{t: t, standing: Status(http.StatusOK)}
	server := httptest.NewServer(r)
	t.Cleanup(func() {
		_ = server.Config.Close() // ends the requests that hang
		server.Close()
	})
	r.URL = server.URL
	return r
}

func (r *Receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return
	}
	r.mutex.Lock()
	r.requests = append(r.requests, Request{Path: request.RequestURI, Header: request.Header, Body: body, At: time.Now()})
	answer := r.standing
	if len(r.script) > 0 {
		answer, r.script = r.script[0], r.script[1:]
	}
	r.mutex.Unlock()
	request.Body = io.NopCloser(bytes.NewReader(body))
	answer(w, request)
}

// Next answers the coming requests, one each, in order.
func (r *Receiver) Next(answers ...http.HandlerFunc) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.script = append(r.script, answers...)
}

// Always answers every request that Next has no answer for.
func (r *Receiver) Always(answer http.HandlerFunc) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.standing = answer
}

// Requests is what has arrived so far, in order.
func (r *Receiver) Requests() []Request {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Clone(r.requests)
}

// Wait returns Requests once there are at least n.
func (r *Receiver) Wait(n int) []Request {
	r.t.Helper()
	WaitUntil(r.t, func() bool { return len(r.Requests()) >= n }, "the receiver has %d requests", n)
	return r.Requests()
}

// Status answers with a status and headers, given as names and values.
func Status(status int, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Add(pair[0], pair[1])
		}
		w.WriteHeader(status)
	}
}

// Reply answers with a status and a body.
func Reply(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// Hold answers with the status once release is closed. With a nil channel it hangs until the sender gives up.
func Hold(release <-chan struct{}, status int) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		select {
		case <-release:
			w.WriteHeader(status)
		case <-request.Context().Done():
		}
	}
}

// Drop closes the connection without an answer.
func Drop(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
