package gateway

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	internalapi "github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/headers"
)

// identifyingService takes a token such as "team:acme/1" for a key of that team, and any other for a key with a role.
type identifyingService struct{ grpc.ClientConnInterface }

func (identifyingService) Invoke(ctx context.Context, _ string, _, response any, _ ...grpc.CallOption) error {
	if caller, ok := response.(*internalapi.IdentifyResponse); ok {
		sent, _ := metadata.FromOutgoingContext(ctx)
		caller.Actor = strings.TrimPrefix(sent[headers.Authorization][0], "Bearer ")
		if key, ok := strings.CutPrefix(caller.Actor, "team:"); ok {
			caller.Team, _, _ = strings.Cut(key, "/")
		}
	}
	return nil
}

type limitsFixture struct {
	*Gateway

	t *testing.T
}

func newLimitsFixture(t *testing.T) limitsFixture {
	return limitsFixture{New(Config{
		Registration: identifyingService{}, Materializer: identifyingService{}, Logger: slog.New(slog.DiscardHandler),
		Dashboard: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}),
	}), t}
}

func (f limitsFixture) post(path, token string, length int, body io.Reader, extraHeaders ...string) int {
	request := httptest.NewRequestWithContext(f.t.Context(), http.MethodPost, path, body)
	request.ContentLength = int64(length)
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Cookie", "hookwharf_session="+token)
	for i := 0; i < len(extraHeaders); i += 2 {
		request.Header.Set(extraHeaders[i], extraHeaders[i+1])
	}
	response := httptest.NewRecorder()
	f.ServeHTTP(response, request)
	return response.Code
}

func (f limitsFixture) postWhole(path, token string, length int, extraHeaders ...string) int {
	return f.post(path, token, length, strings.NewReader(strings.Repeat(" ", length)), extraHeaders...)
}

// startStalled starts count requests that announce length bytes and send sentCount. They end when stop is called.
func (f limitsFixture) startStalled(count int, path, token string, length, sentCount int) (stop func()) {
	stalled := make(chan struct{})
	for range count {
		go f.post(path, token, length, io.MultiReader(strings.NewReader(strings.Repeat(" ", sentCount)), blockingReader(stalled)))
	}
	synctest.Wait()
	return func() {
		close(stalled)
		time.Sleep(time.Minute)
		l := f.api.limits
		assert.Zero(f.t, l.teamRequests.Held()+l.teamBodies.Held()+l.mediumBodies.Held()+l.largeBodies.Held())
	}
}

// blockingReader fails once it is closed.
type blockingReader chan struct{}

func (r blockingReader) Read([]byte) (int, error) {
	<-r
	return 0, io.ErrUnexpectedEOF
}

func TestBodyBudget_AbsentBodiesReserveNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newLimitsFixture(t)
		defer f.startStalled(100, "/v1/events", "emitter", maxBody, 0)()
		assert.Equal(t, http.StatusAccepted, f.postWhole("/v1/events", "emitter", maxBody))
	})
}

func TestBodyBudget_StalledUploadsBlockOnlyTheirKeyAndSize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newLimitsFixture(t)
		defer f.startStalled(30, "/v1/events/batch", "emitter", 4<<20, 2*smallBody)()
		assert.Equal(t, 32<<20, f.api.limits.largeBodies.Held())
		start := time.Now()
		assert.Equal(t, http.StatusAccepted, f.postWhole("/v1/events", "emitter", 20_000))
		assert.Equal(t, http.StatusAccepted, f.postWhole("/v1/events/batch", "other emitter", maxBody))
		assert.Equal(t, start, time.Now(), "neither waited")
		assert.Equal(t, http.StatusServiceUnavailable, f.postWhole("/v1/events/batch", "emitter", 1<<20))
	})
}

func TestTeamShare_CoversEveryKeyAndWayIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const path = "/v1/webhooks/endpoints"
		f := newLimitsFixture(t)
		defer f.startStalled(maxTeamRequests, path, "team:noisy/1", 100, 0)()
		assert.Equal(t, http.StatusTooManyRequests, f.postWhole(path, "team:noisy/2", 0))
		assert.Equal(t, http.StatusTooManyRequests, f.postWhole(path, "host", 0, "Hookwharf-Team", "noisy"))
		assert.Equal(t, http.StatusTooManyRequests, f.postWhole("/mcp", "team:noisy/3", 0))
		assert.Equal(t, http.StatusTooManyRequests, f.postWhole("/dashboard/x", "team:noisy/4", 0))
		assert.Equal(t, http.StatusCreated, f.postWhole(path, "team:quiet/1", 1<<20, "Hookwharf-Team", "noisy"))
		assert.Equal(t, http.StatusOK, f.postWhole("/dashboard/x", "team:quiet/1", 100_000))
		assert.Equal(t, http.StatusRequestEntityTooLarge, f.postWhole(path, "team:quiet/1", 3<<20))
	})
}

func TestMCP_RefusesBatchesAndLargeEnvelopes(t *testing.T) {
	t.Parallel()
	const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"`
	largeObject := `{"a":[` + strings.Repeat(`{},`, maxMCPEnvelopeBytes) + `{}]}`
	fixture := newLimitsFixture(t)
	for name, testCase := range map[string]struct {
		body           string
		expectedStatus int
	}{
		"one message":     {ping + `}`, http.StatusOK},
		"batch":           {" \n[" + ping + `}]`, http.StatusBadRequest},
		"large arguments": {ping + `,"params":{"arguments":` + largeObject + `}}`, http.StatusOK},
		"large _meta":     {ping + `,"params":{"_meta":` + largeObject + `}}`, http.StatusRequestEntityTooLarge},
		"many arguments":  {ping + `,"params":{"arguments":{` + strings.Repeat(`"a":0,`, maxMCPEnvelopeBytes) + `"a":0}}}`, http.StatusRequestEntityTooLarge},
		"trailing data":   {ping + `,"params":{"arguments":` + largeObject + `}} x`, http.StatusBadRequest},
	} {
		status := fixture.post("/mcp", "team:acme/1", len(testCase.body), strings.NewReader(testCase.body),
			"Content-Type", "application/json", "Accept", "application/json, text/event-stream")
		assert.Equal(t, testCase.expectedStatus, status, name)
	}
}

func TestHeaders_RefusesTooManyFields(t *testing.T) {
	t.Parallel()
	const fixtureFieldCount = 2
	fixture := newLimitsFixture(t)
	var extraHeaders []string
	for index := range maxHeaderFields - fixtureFieldCount {
		extraHeaders = append(extraHeaders, "X-"+strconv.Itoa(index), "")
	}
	assert.Equal(t, http.StatusAccepted, fixture.postWhole("/v1/events", "emitter", 0, extraHeaders...))
	assert.Equal(t, http.StatusRequestHeaderFieldsTooLarge, fixture.postWhole("/v1/events", "emitter", 0, append(extraHeaders, "X-Last", "")...))
}
