package gateway_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
)

func TestPath_ExtraSlashesReachTheRoute(t *testing.T) {
	t.Parallel()
	for line, expectedMethod := range map[string]string{
		"POST //v1/events":         hookwharfv1.EmitService_Emit_FullMethodName,
		"POST /v1/events/":         hookwharfv1.EmitService_Emit_FullMethodName,
		"POST /v1//events":         hookwharfv1.EmitService_Emit_FullMethodName,
		"POST ///v1/events/batch/": hookwharfv1.EmitService_EmitBatch_FullMethodName,
		"GET //v1/events":          hookwharfv1.EventService_ListEvents_FullMethodName,
		"PUT //admin/teams/acme/":  hookwharfv1.AccountService_PutTeam_FullMethodName,
	} {
		var s service
		require.Less(t, s.send(line, "").Code, 300, line)
		require.Equal(t, expectedMethod, s.method, line)
	}
	// An empty id must not turn a call on a user into one on the team.
	for _, line := range []string{"DELETE /admin/teams/acme/", "DELETE /admin/teams//acme"} {
		require.Equal(t, http.StatusNotFound, new(service).send(line, "").Code, line)
	}
}

func TestQuery_ReadsUnescapedOffsetAsTyped(t *testing.T) {
	t.Parallel()
	var s service
	require.Equal(t, http.StatusOK,
		s.send("GET /v1/events?created_after=2026-01-01T00:00:00+02:00&created_before=2026-01-02T00:00:00.5%2B02:00&tag=1:00+02:00", "").Code)
	request := s.request.(*hookwharfv1.ListEventsRequest)
	require.Equal(t, "2025-12-31T22:00:00Z", request.GetCreatedAfter().AsTime().Format(time.RFC3339Nano))
	require.Equal(t, "2026-01-01T22:00:00.5Z", request.GetCreatedBefore().AsTime().Format(time.RFC3339Nano))
	require.Equal(t, "1:00 02:00", request.GetTag())
}

func TestGrpcTimeoutHeader_IsIgnored(t *testing.T) {
	t.Parallel()
	for _, value := range []string{"1n", "soon"} {
		var s service
		require.Equal(t, http.StatusOK, s.send("GET /v1/events", "", "Grpc-Timeout", value).Code)
		_, hasDeadline := s.ctx.Deadline()
		require.False(t, hasDeadline)
	}
}

func TestMCP_RefusesForeignOrigin(t *testing.T) {
	t.Parallel()
	for origin, expectedStatus := range map[string]int{
		"http://example.com": http.StatusOK, "https://example.com": http.StatusForbidden, "http://example.com:81": http.StatusForbidden,
		"http://other.example": http.StatusForbidden, "null": http.StatusForbidden,
	} {
		response := new(service).send("POST /mcp", `{"jsonrpc":"2.0","id":1,"method":"ping"}`,
			"Origin", origin, "Content-Type", "application/json", "Accept", "application/json, text/event-stream")
		require.Equal(t, expectedStatus, response.Code, "%s: %s", origin, response.Body)
	}
}

func TestRefusal_ReachesClientThatWritesLargeBodyFirst(t *testing.T) {
	t.Parallel()
	const key = "\r\nAuthorization: Bearer k"
	body := strings.Repeat(" ", 20<<20)
	for _, test := range []struct {
		head           string
		err            error
		expectedStatus string
	}{
		{"POST /v1/events HTTP/1.1", nil, "401"},
		{"POST /v1/events HTTP/1.1" + key, apierror.New(codes.Unauthenticated, "invalid_api_token", "bad"), "401"},
		{"POST /v1/nothing HTTP/1.1" + key, nil, "404"},
		{"POST /nothing HTTP/1.1" + key, nil, "404"},
		{"PUT /v1/events HTTP/1.1" + key, nil, "405"},
		{"POST /healthz HTTP/1.1", nil, "405"},
		{"POST /mcp HTTP/1.1", nil, "401"},
	} {
		server := httptest.NewServer((&service{err: test.err}).gateway())
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", server.Listener.Addr().String())
		require.NoError(t, err)
		_, err = io.WriteString(conn, fmt.Sprintf("%s\r\nHost: h\r\nContent-Length: %d\r\n\r\n%s", test.head, len(body), body))
		require.NoError(t, err, test.head)
		line, err := bufio.NewReader(conn).ReadString('\n')
		require.NoError(t, err, test.head)
		require.Contains(t, line, test.expectedStatus, test.head)
		require.NoError(t, conn.Close())
		server.Close()
	}
}
