package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/test/chaos/history"
	"github.com/hookwharf/hookwharf/test/harness"
	"github.com/hookwharf/hookwharf/test/load"
)

const (
	// The receiver answers one request in this many with 503.
	refuseOneIn = 100
	// It takes this long on average to answer, so that most faults strike between a request and its result.
	meanDelay = 30 * time.Millisecond
)

// recorder is the receiver, and keeps the history. It judges nothing.
type recorder struct {
	began time.Time

	mutex   sync.Mutex
	history history.History
	indexes map[string]int // of endpoints, by id
	// doubtful are requests, by index, that no known secret signed: the answer to a rotation may have been on its way.
	doubtful map[int]signed
}

type signed struct {
	header http.Header
	body   []byte
}

func newRecorder() *recorder {
	return &recorder{began: time.Now(), indexes: map[string]int{}, doubtful: map[int]signed{}}
}

func (r *recorder) now() time.Duration { return time.Since(r.began) }

func (r *recorder) endpoint(id string, e history.Endpoint) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.indexes[id] = len(r.history.Endpoints)
	r.history.Endpoints = append(r.history.Endpoints, e)
}

func (r *recorder) change(endpoint int, change history.Change) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.history.Endpoints[endpoint].Changes = append(r.history.Endpoints[endpoint].Changes, change)
}

func (r *recorder) emits(emits []history.Emit) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.history.Emits = append(r.history.Emits, emits...)
}

func (r *recorder) requests() int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return len(r.history.Requests)
}

func (r *recorder) progress() string {
	return fmt.Sprintf("%4.0f s %8d requests", r.now().Seconds(), r.requests())
}

// listen starts the receiver and returns its address. An endpoint's path is its index.
func (r *recorder) listen(t *harness.Scope) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := &http.Server{Handler: r, ErrorLog: log.New(io.Discard, "", 0)}
	t.Cleanup(func() { _ = server.Close() })
	go server.Serve(listener) //nolint:errcheck // ends with Close
	return listener.Addr().String()
}

func (r *recorder) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		panic(http.ErrAbortHandler) // cut short, so not received
	}
	got := history.Request{Accepted: rand.IntN(refuseOneIn) > 0}
	got.Endpoint, _ = strconv.Atoi(request.URL.Path[1:])
	r.mutex.Lock()
	endpoint := r.history.Endpoints[got.Endpoint]
	r.mutex.Unlock()

	mark, _ := load.FindMark(body)
	sent, _, _ := eventOf(mark)
	_, payload := event.Payload(sent)
	message := signed{request.Header, body}
	got.Number, got.Altered, got.SignedWith = mark.Number, !bytes.Contains(body, payload), message.signer(endpoint)
	got.EventID, got.Attempt = message.identify(endpoint.Profile)

	r.mutex.Lock()
	if got.SignedWith == "" {
		r.doubtful[len(r.history.Requests)] = message
	}
	r.history.Requests = append(r.history.Requests, got)
	r.mutex.Unlock()
	time.Sleep(time.Duration(rand.ExpFloat64() * float64(meanDelay)))
	if !got.Accepted {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

// signer is the endpoint's newest secret under which the signature holds.
func (m signed) signer(e history.Endpoint) string {
	tried := ""
	for _, change := range slices.Backward(e.Changes) {
		if change.Secret != tried && load.Signed(e.Profile, change.Secret, m.header.Get, m.body) {
			return change.Secret
		}
		tried = change.Secret
	}
	return ""
}

func (m signed) identify(profile string) (eventID string, attempt int) {
	switch profile {
	case load.Chorus:
		attempt, _ = strconv.Atoi(m.header.Get("X-Chorus-Attempt"))
		return bareID(m.header.Get("X-Chorus-Event-ID")), attempt
	case load.Chab:
		_, rest, _ := bytes.Cut(m.body, []byte(`"meta":{"attempt":`))
		number, _, _ := bytes.Cut(rest, []byte(","))
		attempt, _ = strconv.Atoi(string(number))
		return bareID(m.header.Get("Chab-Event-Id")), attempt
	}
	return bareID(m.header.Get("Webhook-Id")), 0
}

// bareID is an event's id without its profile's prefix.
func bareID(id string) string { return id[max(len(id)-32, 0):] }

const lastStates = `
SELECT p.public_id, replace(d.event_id::text, '-', ''), d.status, d.attempt
FROM (SELECT DISTINCT ON (event_id, endpoint_id) * FROM hookwharf.deliveries ORDER BY event_id, endpoint_id, attempt DESC) d
JOIN hookwharf.endpoints p ON p.id = d.endpoint_id`

// finish adds what the service has on record, and returns the history.
func (r *recorder) finish(c *cluster) *history.History {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for index, message := range r.doubtful {
		request := &r.history.Requests[index]
		request.SignedWith = message.signer(r.history.Endpoints[request.Endpoint])
	}
	var (
		endpoint string
		ending   history.Ending
	)
	rows, _ := c.DB.Query(context.Background(), lastStates)
	_, err := pgx.ForEachRow(rows, []any{&endpoint, &ending.EventID, &ending.Status, &ending.Attempts}, func() error {
		ending.Endpoint = r.indexes[endpoint]
		r.history.Endings = append(r.history.Endings, ending)
		return nil
	})
	require.NoError(c.t, err)
	recorded := r.history
	return &recorded
}
