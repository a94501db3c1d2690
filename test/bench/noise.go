package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
	"github.com/hookwharf/hookwharf/test/load"
)

const (
	noisyTeam = "noisy"
	// noiseRetryDelay follows a rejected or failed request of the noise.
	noiseRetryDelay = 100 * time.Millisecond
	// largestEventSize is "1 MB".
	largestEventSize = 1_000_000
)

// noisyRun sends the requests of the noisy teams.
type noisyRun struct {
	*run
	client                       *http.Client
	acceptedCount, rejectedCount atomic.Int64
}

// trySend reports whether the request was accepted. Load shedding, a lost connection and expectedStatuses are ordinary
// results. Any other status fails the run, since the noise is then not what the scenario describes.
func (n *noisyRun) trySend(ctx context.Context, method, path, key string, body []byte, expectedStatuses ...int) bool {
	err := n.sendRequest(ctx, n.client, method, path, key, body)
	if err == nil {
		n.acceptedCount.Add(1)
		return true
	}
	if rejection, isRejected := errors.AsType[*statusError](err); isRejected {
		n.rejectedCount.Add(1)
		if !slices.Contains(append(expectedStatuses, http.StatusTooManyRequests, http.StatusServiceUnavailable), rejection.status) && !n.t.Failed() {
			n.t.Errorf("noise: %s %s: %v", method, path, err)
		}
	}
	sleep(ctx, noiseRetryDelay)
	return false
}

// newBurst returns a generator that emits each batch once, retrying those that are rejected.
func (n *noisyRun) newBurst(batches ...[]byte) func(context.Context) {
	return func(ctx context.Context) {
		for index := 0; index < len(batches) && ctx.Err() == nil; {
			if n.trySend(ctx, http.MethodPost, "/v1/events/batch", n.key, batches[index]) {
				index++
			}
		}
	}
}

// repeatEvery returns a generator that calls generate again interval after it returns.
func repeatEvery(interval time.Duration, generate func(context.Context)) func(context.Context) {
	return func(ctx context.Context) {
		for generate(ctx); sleep(ctx, interval); {
			generate(ctx)
		}
	}
}

// runConcurrently returns a generator that runs count copies of generate.
func runConcurrently(count int, generate func(context.Context)) func(context.Context) {
	return func(ctx context.Context) {
		var clients sync.WaitGroup
		for range count {
			clients.Go(func() { generate(ctx) })
		}
		clients.Wait()
	}
}

// encodeBatches returns the bodies of the largest batches that hold count events. getTeamID takes an event's index.
func encodeBatches(count int, payload []byte, getTeamID func(int) string) (batches [][]byte) {
	const maxBatchEvents, maxBatchBytes = 1000, 4_000_000
	events := make([]*event, count)
	for i := range events {
		events[i] = &event{TeamId: getTeamID(i), Type: "invoice.paid", Data: payload}
	}
	for batch := range slices.Chunk(events, min(maxBatchEvents, maxBatchBytes/len(payload))) {
		batches = append(batches, load.AppendBatch(nil, batch))
	}
	return batches
}

func getNoisyTeamID(int) string { return noisyTeam }

func (n *noisyRun) encodeJSON(value any) []byte {
	text, err := json.Marshal(value)
	require.NoError(n.t, err)
	return text
}

// createNoisyTeam creates a team with endpoints for every event type, and returns their IDs.
func (n *noisyRun) createNoisyTeam(teamID string, endpointCount int, to target, fields object) (*harness.Client, []string) {
	client, endpoints := n.h.Team(teamID, "open"), make([]*target, endpointCount)
	to.isUncounted = true
	runInParallel(n.t, endpointCount, func(i int) { endpoints[i] = n.createEndpoint(client, to, fields) })
	return client, listEndpointIDs(endpoints)
}

// createFilteredEndpoints gives the noisy team an endpoint for each expression. The expressions are written to the
// database, where an older release may have stored one that registration now rejects.
func (n *noisyRun) createFilteredEndpoints(expressions ...string) []string {
	client, ids := n.createNoisyTeam(noisyTeam, len(expressions), target{}, nil)
	// Revisions are cached as immutable, so no process may have read them.
	n.stopProcesses()
	n.execSQL(readSQL("set_filters"), ids, expressions)
	n.launchProcesses()
	require.Equal(n.t, expressions[0], client.Get("/v1/webhooks/endpoints/"+ids[0]).OK().String("data.endpoint.filters.expression"))
	return ids
}

// blockingReceiver responds immediately until setDelay is called, and counts the requests in flight.
type blockingReceiver struct {
	mutex                                   sync.Mutex
	delay                                   time.Duration
	released                                chan struct{}
	totalCount, inFlightCount, peakInFlight int
}

func newBlockingReceiver(t *harness.Scope) *blockingReceiver {
	b := &blockingReceiver{released: make(chan struct{})}
	t.Cleanup(b.releaseRequests)
	return b
}

func (b *blockingReceiver) respond(load.Mark) int {
	b.mutex.Lock()
	b.totalCount++
	b.inFlightCount++
	b.peakInFlight = max(b.peakInFlight, b.inFlightCount)
	delay, released := b.delay, b.released
	b.mutex.Unlock()
	select {
	case <-time.After(delay):
	case <-released:
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if released == b.released {
		b.inFlightCount--
	}
	return http.StatusNoContent
}

func (b *blockingReceiver) setDelay(delay time.Duration) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.delay, b.peakInFlight = delay, 0
}

// releaseRequests responds to the requests in flight, whose sender has been killed, and resets the counts.
func (b *blockingReceiver) releaseRequests() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	close(b.released)
	b.released, b.inFlightCount, b.peakInFlight = make(chan struct{}), 0, 0
}

func (b *blockingReceiver) getCounts() (total, peakInFlight int) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.totalCount, b.peakInFlight
}
