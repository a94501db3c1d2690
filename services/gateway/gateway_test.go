package gateway_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/gateway"
	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/apidoc"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
)

// service records the last call that reached it, and answers with response or err.
type service struct {
	grpc.ClientConnInterface

	response proto.Message
	err      error

	method  string
	request proto.Message
	ctx     context.Context
}

func (s *service) Invoke(ctx context.Context, method string, request, response any, _ ...grpc.CallOption) error {
	s.method, s.request, s.ctx = method, request.(proto.Message), ctx
	if caller, ok := response.(*api.IdentifyResponse); ok {
		caller.Actor = "key_1"
		return s.err
	}
	if s.response != nil {
		proto.Merge(response.(proto.Message), s.response)
	}
	return s.err
}

func (s *service) gateway() http.Handler {
	return gateway.New(gateway.Config{Registration: s, Materializer: s, Logger: slog.New(slog.DiscardHandler)})
}

// send takes a request line such as "GET /v1/events", and headers as name and value in turn.
func (s *service) send(line, body string, headers ...string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(line, " ")
	request := httptest.NewRequestWithContext(context.Background(), method, target, strings.NewReader(body))
	request.Header.Set("X-Request-Id", "r")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	return s.serve(request)
}

func (s *service) serve(request *http.Request) *httptest.ResponseRecorder {
	if request.Header["Authorization"] == nil {
		request.Header.Set("Authorization", "Bearer k")
	}
	response := httptest.NewRecorder()
	s.gateway().ServeHTTP(response, request)
	return response
}

func TestEveryRouteReachesItsOwnCall(t *testing.T) {
	t.Parallel()
	for _, route := range apidoc.Routes() {
		var s service
		response := s.send(route.Verb+" "+regexp.MustCompile(`\{\w+\}`).ReplaceAllString(route.Path, "webhook:1"), "")
		require.Equal(t, route.Call.Method(), s.method, "%s %s: %s", route.Verb, route.Path, response.Body)
		require.Less(t, response.Code, 300)
	}
}

func TestAnEmitIsForwardedWithItsHeaders(t *testing.T) {
	t.Parallel()
	s := service{response: &hookwharfv1.EmitResponse{Event: &hookwharfv1.AcceptedEvent{Id: "evt_1"}}}
	response := s.send("POST /v1/events", `{"team_id":"acme","data":{"a" : 1.10}}`, "Content-Type", "application/x-www-form-urlencoded",
		"Hookwharf-Team", "acme", "Idempotency-Key", "key-1", "Traceparent", "00-ab", "Tracestate", "é", "Cookie", "c", "Grpc-Metadata-X", "y")
	require.Equal(t, http.StatusAccepted, response.Code)
	require.JSONEq(t, `{"data":{"event":{"id":"evt_1","duplicate":false}},"meta":{"request_id":"r"}}`, response.Body.String())
	require.Equal(t, "application/json", response.Result().Header.Get("Content-Type"))
	require.True(t, proto.Equal(&hookwharfv1.EmitRequest{TeamId: "acme", Data: []byte(`{"a" : 1.10}`)}, s.request))

	sent, _ := metadata.FromOutgoingContext(s.ctx)
	sent.Delete("x-forwarded-for")
	sent.Delete("x-forwarded-host")
	require.Equal(t, metadata.Pairs(
		"authorization", "Bearer k", "hookwharf-team", "acme", "idempotency-key", "key-1", "traceparent", "00-ab", "x-request-id", "r"), sent)
}

func TestAnUnfitRequestIDIsReplaced(t *testing.T) {
	t.Parallel()
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/v1/events", nil)
	request.Header.Set("X-Request-Id", "a\x1b[2J")
	response := new(service).serve(request)
	require.Regexp(t, `^req_[0-9a-f]{32}$`, response.Header().Get("X-Request-Id"))
	require.Contains(t, response.Body.String(), response.Header().Get("X-Request-Id"))
}

func TestPathQueryAndBodyMakeOneRequest(t *testing.T) {
	t.Parallel()
	var s service
	s.send("GET /admin/webhooks/webhook%3Aa/deliveries?limit=5&status=", "")
	require.True(t, proto.Equal(&hookwharfv1.ListWebhookDeliveriesRequest{Id: "webhook:a", Limit: 5}, s.request))

	s.send("POST /v1/callbacks/a%2Fb%2541/replay?team_id=acme", "")
	require.True(t, proto.Equal(&hookwharfv1.ReplayCallbackRequest{OperationId: "a/b%41", TeamId: "acme"}, s.request), s.request)

	s.send("PATCH /admin/webhooks/w", `{"id":"w","filters":null}`)
	require.Equal(t, []string{"filters"}, s.request.(*hookwharfv1.UpdateWebhookRequest).GetUpdateMask().GetPaths())
}

func TestWhatTheGatewayRefusesReachesNoService(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		line, body string
		headers    []string
		status     int
		want       string
	}{
		{"POST /v1/events", `{"type":`, nil, 400, `"malformed_request_body"`},
		{"POST /admin/webhooks", `{"url":`, nil, 400, `"MALFORMED_REQUEST_BODY"`},
		{"POST /v1/events", `{}`, []string{"Content-Encoding", "gzip"}, 400, "compressed"},
		{"POST /v1/webhooks/endpoints", `{"filtres":{}}`, nil, 422, `"details":{"filtres":["is not a known field"]}`},
		{"POST /admin/webhooks", `{"filtres":{}}`, nil, 400, `"VALIDATION_FAILED"`},
		{"DELETE /admin/webhooks/w", `{"force":true}`, nil, 400, "force is not a known field"},
		{"PATCH /admin/webhooks/w", `{"id":"other"}`, nil, 400, "id differs"},
		{"GET /v1/events?typ=a", "", nil, 422, "typ is not a known parameter"},
		{"GET /v1/events/e?id=other", "", nil, 422, "id is not a known parameter"},
		{"POST /v1/webhooks/replays?dry_run=true", "{}", nil, 422, "dry_run is not a known parameter"},
		{"GET /v1/events?limit=many", "", nil, 422, "limit must be a whole number"},
		{"GET /v1/events?limit=0", "", nil, 422, "limit must be at least 1"},
		{"GET /v1/events?tag=%zz", "", nil, 422, "query string is malformed"},
		{"GET /briefing?compact=maybe", "", nil, 400, `"VALIDATION_FAILED"`},
		{"GET /v1/events/%ff", "", nil, 422, "id must be Unicode text"},
		{"GET /v1/events", "", []string{"Hookwharf-Team", "é"}, 422, "Hookwharf-Team must be"},
		{"GET /v1/events", "", []string{"Hookwharf-Team", "a", "Hookwharf-Team", "b"}, 422, "Hookwharf-Team must be sent once"},
		{"POST /v1/events", "{}", []string{"Idempotency-Key", "a\tb"}, 400, "Idempotency-Key must be"},
		{"GET /v1/events", "", []string{"Authorization", "Bearer \xff"}, 401, `"invalid_api_token"`},
		{"GET /v1/nothing", "", nil, 404, `"not_found"`},
		{"GET /v1/events/", "", nil, 404, `"not_found"`},
		{"GET /admin/nothing", "", nil, 404, `"NOT_FOUND"`},
		{"GET /nothing", "", nil, 404, `"not_found"`},
		{"POST /briefing", "", nil, 405, `"METHOD_NOT_ALLOWED"`},
		{"POST /v1/events", strings.Repeat(" ", 5<<20+1), nil, 413, `"payload_too_large"`},
	} {
		var s service
		response := s.send(c.line, c.body, c.headers...)
		require.Equal(t, c.status, response.Code, "%s: %s", c.line, response.Body)
		require.Contains(t, response.Body.String(), c.want)
		require.Contains(t, []string{"", api.CallerService_Identify_FullMethodName}, s.method, "only the key is checked")
	}
}

func TestABadKeyComesBeforeWhateverElseIsWrong(t *testing.T) {
	t.Parallel()
	for line, body := range map[string]string{
		"POST /v1/events": `{"type":`, "POST /v1/webhooks/endpoints": `{"filtres":{}}`, "GET /v1/events?limit=many": "", "POST /mcp": "{}",
	} {
		s := service{err: apierror.New(codes.Unauthenticated, "api_token_revoked", "revoked")}
		response := s.send(line, body)
		require.Equal(t, http.StatusUnauthorized, response.Code, line)
		require.Contains(t, response.Body.String(), "api_token_revoked")
	}
	s := service{err: status.Error(codes.Unavailable, "registration is down")}
	require.Equal(t, http.StatusBadRequest, s.send("POST /v1/events", `{"type":`).Code)
}

func TestAWrongMethodIsToldTheRightOnes(t *testing.T) {
	t.Parallel()
	for line, allowed := range map[string]string{
		"PUT /v1/webhooks/endpoints/e":       "GET, PATCH, DELETE",
		"GET /v1/events/batch":               "POST",
		"PUT /v1/events/batch":               "POST",
		"DELETE /admin/webhooks/outbox":      "GET",
		"PATCH /admin/webhooks/dead-letters": "GET",
	} {
		response := new(service).send(line, "")
		require.Equal(t, http.StatusMethodNotAllowed, response.Code, line)
		require.Equal(t, allowed, response.Header().Get("Allow"), line)
	}
}

func TestTooLargeABodyIsRefusedInWordsThatItsSenderCanRead(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(new(service).gateway())
	defer server.Close()
	const size = 20 << 20
	body := strings.Repeat(" ", size)
	for name, rest := range map[string]string{
		"written whole": fmt.Sprintf("Content-Length: %d\r\n\r\n%s", size, body),
		"chunked":       fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", size, body),
		"asked first":   fmt.Sprintf("Content-Length: %d\r\nExpect: 100-continue\r\n\r\n", size),
	} {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", server.Listener.Addr().String())
		require.NoError(t, err)
		defer conn.Close()
		_, err = io.WriteString(conn, "POST /v1/events HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer k\r\n"+rest)
		require.NoError(t, err, name)
		line, err := bufio.NewReader(conn).ReadString('\n')
		require.NoError(t, err, name)
		require.Contains(t, line, " 413 ", name)
	}
}

func TestABodyIsNotReadWithoutAKey(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"/v1/events", "/mcp"} {
		response := httptest.NewRecorder()
		new(service).gateway().ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodPost, path, iotest.ErrReader(io.ErrClosedPipe)))
		require.Equal(t, http.StatusUnauthorized, response.Code)
		require.Contains(t, response.Body.String(), "api_token_missing")
		require.Equal(t, "Bearer", response.Header().Get("WWW-Authenticate"))
	}
}

func TestABodyOfUnknownLengthHasTheSameLimit(t *testing.T) {
	t.Parallel()
	for size, want := range map[int]int{2: http.StatusAccepted, 5 << 20: http.StatusAccepted, 5<<20 + 1: http.StatusRequestEntityTooLarge} {
		body := iotest.HalfReader(strings.NewReader("{}" + strings.Repeat(" ", size-2)))
		require.Equal(t, want, new(service).serve(httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/v1/events", body)).Code)
	}
}

func TestServiceErrorsTakeTheShapeOfTheirRoute(t *testing.T) {
	t.Parallel()
	s := service{err: apierror.Invalid("url", "must be HTTPS").GRPCStatus().Err()}
	require.JSONEq(t,
		`{"error":{"code":"validation_failed","message":"url must be HTTPS","retryable":false,"details":{"url":["must be HTTPS"]}},"request_id":"r"}`,
		s.send("GET /v1/events", "").Body.String())
	s.err = apierror.NotFound("webhook")
	require.JSONEq(t, `{"error":{"code":"NOT_FOUND","message":"webhook not found","request_id":"r","details":{}}}`,
		s.send("GET /admin/webhooks/w", "").Body.String())

	for _, c := range []struct {
		err        error
		status     int
		retryAfter string
	}{
		{apierror.New(codes.Unauthenticated, "api_token_revoked", "revoked"), 401, ""},
		{apierror.Forbidden("api_scope_missing", "no"), 403, ""},
		{apierror.Conflict(apierror.ReasonKeyConflict, "no"), 409, ""},
		{apierror.TooLarge("data", "is large"), 413, ""},
		{apierror.RateLimited(2500*time.Millisecond, "slow down"), 429, "3"},
		{status.Error(codes.ResourceExhausted, "message larger than max at 10.0.0.7"), 413, ""},
		{status.Error(codes.Unavailable, "dial tcp 10.0.0.7:9090"), 503, "1"},
		{status.Error(codes.DeadlineExceeded, "waiting for 10.0.0.7"), 503, "1"},
		{status.Error(codes.Unimplemented, "10.0.0.7 has no such service"), 501, ""},
	} {
		s.err = c.err
		response := s.send("POST /v1/events", "{}")
		require.Equal(t, c.status, response.Code, c.err)
		require.Equal(t, c.retryAfter, response.Header().Get("Retry-After"))
		require.Equal(t, c.retryAfter != "", strings.Contains(response.Body.String(), `"retryable":true`))
		require.NotContains(t, response.Body.String(), "10.0.0.7")
	}
}

func TestAResponseThatCannotBeEncodedIsAnError(t *testing.T) {
	t.Parallel()
	s := service{response: &hookwharfv1.GetEventResponse{Event: &hookwharfv1.Event{Data: []byte("{")}}}
	require.Equal(t, http.StatusInternalServerError, s.send("GET /v1/events/e", "").Code)
}

func TestSignInLinksAreAbsolute(t *testing.T) {
	t.Parallel()
	s := service{response: &hookwharfv1.PortalLink{Url: "/link"}}
	require.Contains(t, s.send("POST /admin/portal-links", "", "X-Forwarded-Proto", "https").Body.String(), `"url":"https://example.com/link"`)
}

func TestOnlyReadinessDependsOnTheMaterializer(t *testing.T) {
	t.Parallel()
	s := service{response: &healthv1.HealthCheckResponse{Status: healthv1.HealthCheckResponse_NOT_SERVING}}
	require.Equal(t, http.StatusOK, s.send("GET /healthz", "").Code)
	require.Equal(t, http.StatusServiceUnavailable, s.send("GET /readyz", "").Code)
	s.response = &healthv1.HealthCheckResponse{Status: healthv1.HealthCheckResponse_SERVING}
	require.Equal(t, http.StatusOK, s.send("GET /readyz", "").Code)
}

func BenchmarkEmit(b *testing.B) {
	s := service{response: &hookwharfv1.EmitResponse{Event: &hookwharfv1.AcceptedEvent{Id: "evt_0123456789abcdef0123456789abcdef"}}}
	handler := s.gateway()
	text := `{"team_id":"acme","type":"invoice.paid","data":{"note":"` + strings.Repeat("x", 1000) + `"}}`
	body := strings.NewReader(text)
	request := httptest.NewRequestWithContext(b.Context(), http.MethodPost, "/v1/events", body)
	request.Header = http.Header{"Authorization": {"Bearer k"}, "Content-Type": {"application/json"}}
	response := &httptest.ResponseRecorder{}
	b.ReportAllocs()
	for b.Loop() {
		body.Reset(text)
		delete(request.Header, "X-Request-Id")
		handler.ServeHTTP(response, request)
	}
	require.Equal(b, http.StatusAccepted, response.Code)
}

func TestCatalogueRoute_AcceptsSlashesInName(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"orders/line:added", "orders%2Fline%3Aadded"} {
		var s service
		require.Equal(t, http.StatusOK, s.send("GET /admin/event-types/"+name, "").Code)
		require.True(t, proto.Equal(&hookwharfv1.EventTypeRequest{Name: "orders/line:added"}, s.request), s.request)
	}
}
