package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
	"github.com/hookwharf/hookwharf/test/load"
)

const (
	// probeInterval separates the calls of each of the three probes.
	probeInterval = 20 * time.Millisecond
	// probeTimeout is the latency that is recorded for a call that fails or takes longer.
	probeTimeout = 10 * time.Second
)

// prober is the quiet team of the noisy suite.
type prober struct {
	*run
	events  *load.Events
	client  *http.Client
	pool    *pgxpool.Pool
	teamKey string
	// receipts maps the number of each outstanding event to a channel that is closed when it is delivered.
	receipts sync.Map
}

// probeResult is the latencies of one probe's calls.
type probeResult struct {
	latencies []time.Duration
	errors    []error
}

func newProber(r *run, client *harness.Client, eventSize int) *prober {
	p := &prober{run: r, events: load.NewEvents(load.Standard, eventSize), client: r.newHTTPClient(), teamKey: r.createTeamKey(team)}
	r.createEndpoint(client, target{isUncounted: true, respond: func(mark load.Mark) int {
		if receipt, isOutstanding := p.receipts.LoadAndDelete(mark.Number); isOutstanding {
			close(receipt.(chan struct{}))
		}
		return http.StatusNoContent
	}}, nil)
	config, err := pgxpool.ParseConfig(r.databaseURL)
	require.NoError(r.t, err)
	// Few connections, so that the warm-up opens all and no probe waits for a new backend.
	config.MaxConns, config.MinConns = 2, 2
	p.pool, err = pgxpool.NewWithConfig(r.ctx, config)
	require.NoError(r.t, err)
	r.t.Cleanup(p.pool.Close)
	return p
}

// runProbes runs the three probes concurrently for length, and waits for their outstanding calls.
func (p *prober) runProbes(length time.Duration) (restEmit, sqlEmit, apiCall probeResult) {
	var probes sync.WaitGroup
	probes.Go(func() { restEmit = runProbe(p.ctx, length, p.emitByREST) })
	probes.Go(func() { sqlEmit = runProbe(p.ctx, length, p.emitBySQL) })
	probes.Go(func() { apiCall = runProbe(p.ctx, length, p.listEndpoints) })
	probes.Wait()
	return restEmit, sqlEmit, apiCall
}

// runProbe starts a call every probeInterval whether or not earlier calls have returned, so that a stall shows in the
// latency of every call that it affects.
func runProbe(ctx context.Context, length time.Duration, call func(context.Context) error) (result probeResult) {
	var (
		calls sync.WaitGroup
		mutex sync.Mutex
	)
	firstCallAt := time.Now()
	for offset := time.Duration(0); offset < length && sleep(ctx, time.Until(firstCallAt.Add(offset))); offset += probeInterval {
		startedAt := time.Now()
		calls.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, probeTimeout)
			defer cancel()
			err := call(ctx)
			latency := time.Since(startedAt)
			mutex.Lock()
			defer mutex.Unlock()
			if err != nil {
				latency, result.errors = probeTimeout, append(result.errors, err)
			}
			result.latencies = append(result.latencies, latency)
		})
	}
	calls.Wait()
	return result
}

func (p *prober) emitByREST(ctx context.Context) error {
	return p.emitAndWait(ctx, func(body []byte) error {
		return p.sendRequest(ctx, p.client, http.MethodPost, "/v1/events", p.key, body)
	})
}

func (p *prober) emitBySQL(ctx context.Context) error {
	return p.emitAndWait(ctx, func(body []byte) error {
		_, err := p.pool.Exec(ctx, "SELECT hookwharf.emit($1::text)", string(body))
		return err
	})
}

func (p *prober) emitAndWait(ctx context.Context, emit func(body []byte) error) error {
	number, receipt := p.numbers.Add(1), make(chan struct{})
	p.receipts.Store(number, receipt)
	if err := emit(load.AppendJSON(nil, p.events.New(team, load.Mark{Number: number}))); err != nil {
		return fmt.Errorf("emit: %w", err)
	}
	select {
	case <-receipt:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("wait for the delivery: %w", ctx.Err())
	}
}

func (p *prober) listEndpoints(ctx context.Context) error {
	return p.sendRequest(ctx, p.client, http.MethodGet, "/v1/webhooks/endpoints", p.teamKey, nil)
}

func (r *run) createTeamKey(teamID string) string {
	scopes := []string{"api:webhooks:read", "api:webhooks:write"}
	return r.h.Admin.Post("/admin/teams/"+teamID+"/keys", object{"scopes": scopes}).OK().String("data.token")
}

func (r *run) newHTTPClient() *http.Client {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	r.t.Cleanup(client.CloseIdleConnections)
	return client
}

// statusError is a response with a status other than 2xx.
type statusError struct {
	status int
	body   []byte
}

func (e *statusError) Error() string { return fmt.Sprintf("status %d: %.300s", e.status, e.body) }

// sendRequest calls the gateway and reads the whole response.
func (r *run) sendRequest(ctx context.Context, client *http.Client, method, path, key string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, method, r.url+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+key)
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	responseBody, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		return &statusError{response.StatusCode, responseBody}
	}
	return err
}
