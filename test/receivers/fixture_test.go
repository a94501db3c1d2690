// Package receivers_test delivers to real servers, and through failures of the installation's own network.
package receivers_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

type object = map[string]any

// subscriber is a team with one standard endpoint.
type subscriber struct {
	*harness.Client

	t      *testing.T
	admin  *harness.Client
	teamID string
}

func newSubscriber(t *testing.T, h *harness.Harness, teamID string, endpoint object) *subscriber {
	t.Helper()
	s := &subscriber{Client: h.Team(teamID, "open").For(t), t: t, admin: h.Admin.For(t), teamID: teamID}
	s.Post("/v1/webhooks/endpoints", endpoint).RequireStatus(http.StatusCreated)
	return s
}

func (s *subscriber) emitEvents(count int, data any) {
	s.t.Helper()
	event := object{"team_id": s.teamID, "type": "invoice.paid", "data": data}
	s.admin.Post("/v1/events/batch", object{"events": slices.Repeat([]object{event}, count)}).RequireStatus(http.StatusAccepted)
}

// waitForAttempts returns the finished attempts, newest first, once there are at least count.
func (s *subscriber) waitForAttempts(count int) (attempts []*harness.Response) {
	s.t.Helper()
	harness.WaitUntil(s.t, func() bool {
		attempts = slices.DeleteFunc(s.All("/v1/webhooks/deliveries?limit=100"), func(attempt *harness.Response) bool {
			return attempt.Value("finished_at") == nil
		})
		return len(attempts) >= count
	}, "%d attempts have finished", count)
	return attempts
}

// requireNoFailedAttempt expects exactly count attempts, all delivered.
func (s *subscriber) requireNoFailedAttempt(count int) []*harness.Response {
	s.t.Helper()
	attempts := s.waitForAttempts(count)
	for _, attempt := range attempts {
		require.Equal(s.t, "delivered", attempt.String("status"), fmt.Sprint(attempt.Value("error_code"), attempt.Value("response_status")))
	}
	require.Len(s.t, attempts, count)
	return attempts
}

func writeFile(t *testing.T, directory, name, content string) (path string) {
	t.Helper()
	path = filepath.Join(directory, name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
