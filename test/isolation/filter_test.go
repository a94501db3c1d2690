package isolation_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

var doublingExpression = `[dyn(type)]` + strings.Repeat(`.map(a,dyn(a+a))`, 27) + `[0] != ''`

// filterFixture is an all-in-one process under a memory cap, with a team that has expensive filters and one that does not.
type filterFixture struct {
	t                            *testing.T
	h                            *harness.Harness
	noisy                        *harness.Client
	noisyReceiver, quietReceiver *harness.Receiver
}

func startFilterFixture(t *testing.T) *filterFixture {
	t.Parallel()
	// RLIMIT_DATA also counts memory that is mapped and never used, so the stacks of threads are made small.
	const dataLimitKiB, stackLimitKiB = 300 << 10, 1 << 10
	script := fmt.Sprintf("#!/bin/sh\nulimit -d %d\nulimit -s %d\nexec '%s' \"$@\"\n", dataLimitKiB, stackLimitKiB, harness.Binary(t))
	wrapper := filepath.Join(t.TempDir(), "hookwharf-capped")
	// Another process writes the file: a descriptor inherited by a concurrent fork would make exec fail with ETXTBSY.
	writer := exec.Command("sh", "-c", `cat > "$0" && chmod +x "$0"`, wrapper)
	writer.Stdin = strings.NewReader(script)
	require.NoError(t, writer.Run())

	h := harness.Start(t, harness.AllInOne(), harness.Executable(wrapper))
	f := &filterFixture{t: t, h: h, noisy: h.Team("noisy", "open"), noisyReceiver: h.Receiver(), quietReceiver: h.Receiver()}
	// The quiet team has one filter that runs in the process, and one that needs the sandbox.
	quiet := h.Team("quiet", "open")
	for _, expression := range []string{`data.total > 100`, `data.tags.filter(tag, tag == "a").size() == 1`} {
		createFilteredEndpoint(quiet, f.quietReceiver.URL, expression).RequireStatus(http.StatusCreated)
	}
	return f
}

func createFilteredEndpoint(team *harness.Client, url, expression string) *harness.Response {
	return team.Post("/v1/webhooks/endpoints", map[string]any{"url": url, "filters": map[string]any{"expression": expression}})
}

func (f *filterFixture) createEndpoint(expression string) (endpointID string) {
	return createFilteredEndpoint(f.noisy, f.noisyReceiver.URL, expression).RequireStatus(http.StatusCreated).String("data.endpoint.id")
}

// storeEndpoint stores an expression without validation, as an earlier release could have.
func (f *filterFixture) storeEndpoint(expression string) (endpointID string) {
	endpointID = f.createEndpoint("false")
	_, err := f.h.DB.Exec(f.t.Context(), `UPDATE hookwharf.revisions SET filters = jsonb_build_object('expression', $2::text)
		WHERE endpoint_id = (SELECT id FROM hookwharf.endpoints WHERE public_id = $1)`, endpointID, expression)
	require.NoError(f.t, err)
	return endpointID
}

func (f *filterFixture) emitBatch(eventCount int, data string) {
	events := slices.Repeat([]map[string]any{{"team_id": "noisy", "type": "a.b", "data": json.RawMessage(data)}}, eventCount)
	f.h.Admin.Post("/v1/events/batch", map[string]any{"events": events}).OK()
}

func (f *filterFixture) requireQuietTeamDelivered() {
	f.t.Helper()
	expectedCount := len(f.quietReceiver.Requests()) + 2
	f.h.Admin.Emit("quiet", "a.b", `{"total":200,"tags":["a"]}`)
	f.quietReceiver.Wait(expectedCount)
	require.True(f.t, f.h.Process(harness.Materializer).Running())
}

func (f *filterFixture) requireFilterFailed(eventID string, attemptCount int) {
	f.t.Helper()
	for _, attempt := range f.noisy.Attempts(eventID, "blocked", attemptCount) {
		require.Equal(f.t, "filter_failed", attempt.String("error_code"))
	}
	require.Empty(f.t, f.noisyReceiver.Requests())
}

func TestFilter_MemoryExhaustionBlocksOnlyItsDelivery(t *testing.T) {
	f := startFilterFixture(t)
	endpointID := f.createEndpoint(doublingExpression)
	f.requireFilterFailed(f.h.Admin.Emit("noisy", "invoice.paid", `{}`), 1)
	f.requireQuietTeamDelivered()

	// The event pins the revision, so the expression is evaluated at start-up although its endpoint is deleted.
	process := f.h.Process(harness.Materializer)
	process.Kill()
	var eventID string
	require.NoError(t, f.h.DB.QueryRow(t.Context(), `SELECT hookwharf.emit('{"team_id":"noisy","type":"a.b","data":{}}')`).Scan(&eventID))
	process.Start()
	f.noisy.Delete("/v1/webhooks/endpoints/" + endpointID).OK()
	f.noisy.Attempt(eventID, "blocked")
	f.requireQuietTeamDelivered()
}

func TestFilter_StoredExpressionsCannotEndProcess(t *testing.T) {
	f := startFilterFixture(t)
	expressions := []string{
		doublingExpression,
		`[1]` + strings.Repeat(`.map(a,{a:a})`, 40) + ` != []`,
		`data.text.matches('` + strings.Repeat(`(?:.?){1000}`, 100) + `!')`,
		`type.matches('(?:N` + strings.Repeat("ab", 1000) + `){1000}')`,
	}
	for _, expression := range expressions {
		f.storeEndpoint(expression)
	}
	for range 2 {
		f.h.Process(harness.Materializer).Restart()
		eventID := f.h.Admin.Emit("noisy", "invoice.paid", `{"text":"`+strings.Repeat("a", 50_000)+`"}`)
		f.requireQuietTeamDelivered()
		f.requireFilterFailed(eventID, len(expressions))
	}
}

func TestFilter_SlowRegexpBlocksOnlyItsDelivery(t *testing.T) {
	f := startFilterFixture(t)
	f.createEndpoint(`data.text.matches('` + strings.Repeat(`(?:.?){1000}`, 3) + `!')`)
	eventID := f.h.Admin.Emit("noisy", "a.b", `{"text":"`+strings.Repeat("a", 50_000)+`"}`)
	f.requireQuietTeamDelivered()
	f.requireFilterFailed(eventID, 1)
	require.Contains(t, f.noisy.Attempt(eventID, "blocked").String("error_detail"), "50 ms of processor time")
}

func TestFilter_BacklogOfOneTeamDoesNotDelayAnother(t *testing.T) {
	f := startFilterFixture(t)
	const endpointCount, batchCount, batchSize = 100, 4, 250
	for index := range endpointCount {
		f.createEndpoint(fmt.Sprintf(`data.items.exists(i, i.sku == 'x%d')`, index))
	}
	for range batchCount {
		f.emitBatch(batchSize, `{"items":[`+strings.Repeat(`{"sku":"y","n":1},`, 299)+`{"sku":"y"}]}`)
	}
	f.requireQuietTeamDelivered()
	// The backlog is 30 million loop iterations within half a core.
	require.NotEmpty(t, f.noisy.Get("/v1/events?status=pending&limit=1").OK().List("data"), "the quiet team's event overtook the backlog")
}

func TestFilter_LargeRegexpsAreNotRetained(t *testing.T) {
	f := startFilterFixture(t)
	path := "/v1/webhooks/endpoints/" + f.createEndpoint("true")
	patchExpression := func(expression string) *harness.Response {
		return f.noisy.Patch(path, map[string]any{"filters": map[string]any{"expression": expression}})
	}
	for index := range 12 {
		response := patchExpression(fmt.Sprintf(`type.matches('(?:%d%s){1000}')`, index, strings.Repeat("ab", 1000)))
		require.Contains(t, string(response.Refused(http.StatusUnprocessableEntity, "validation_failed").Body), "the limit is 10000")
		patchExpression(fmt.Sprintf(`type.matches('(?:%dab){1000}')`, index)).OK()
	}
	f.requireQuietTeamDelivered()
}

func TestFilter_WindowReplaysHoldNoConnection(t *testing.T) {
	f := startFilterFixture(t)
	f.emitBatch(200, `{}`)
	request := map[string]any{"endpoint_id": f.createEndpoint(doublingExpression), "dry_run": true}
	responses := make([]*harness.Response, 8)
	var requests sync.WaitGroup
	for index := range responses {
		requests.Go(func() { responses[index], _ = f.noisy.Try(http.MethodPost, "/v1/webhooks/replays", request) })
	}
	finished := make(chan struct{})
	go func() {
		requests.Wait()
		close(finished)
	}()
	// A transaction that is open while a filter runs would be seen idle in most samples.
	sampleCount, idleSampleCount := 0, 0
	for isRunning := true; isRunning; sampleCount++ {
		var isIdle bool
		require.NoError(t, f.h.DB.QueryRow(t.Context(), `SELECT EXISTS (SELECT FROM pg_stat_activity
			WHERE datname = current_database() AND state = 'idle in transaction' AND query LIKE '%hookwharf.events%')`).Scan(&isIdle))
		if isIdle {
			idleSampleCount++
		}
		f.requireQuietTeamDelivered()
		select {
		case <-finished:
			isRunning = false
		default:
		}
	}
	require.Less(t, 2*idleSampleCount, sampleCount)
	for _, response := range responses {
		require.NotNil(t, response)
		if response.Status != http.StatusTooManyRequests {
			require.True(t, response.OK().Bool("data.has_more"), "the time budget ends the call")
			require.Positive(t, response.Int("data.count"))
		}
	}
}
