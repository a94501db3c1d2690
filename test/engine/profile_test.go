package engine_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
	"github.com/hookwharf/hookwharf/test/load"
)

// subscription is an endpoint of any profile.
type subscription struct {
	*harness.Receiver

	fixture               *fixture
	profile, team, secret string
	path                  string
	client                *harness.Client
}

func runForEachProfile(t *testing.T, test func(t *testing.T, profile string)) {
	t.Helper()
	t.Parallel()
	for _, profile := range []string{load.Standard, load.Chorus, load.Chab} {
		t.Run(profile, func(t *testing.T) { test(t, profile) })
	}
}

func (f *fixture) subscribeProfile(profile string) *subscription {
	f.t.Helper()
	s := &subscription{Receiver: f.Receiver(), fixture: f, profile: profile, team: "acme", path: "/v1/webhooks/endpoints", client: f.team}
	body, idPath := fields{"url": s.URL}, "data.endpoint.id"
	switch profile {
	case load.Chorus:
		s.team, s.path, s.client, idPath = "", "/admin/webhooks", f.Admin, "data.id"
		body["idempotency_key"] = "one-webhook"
	case load.Chab:
		s.team, s.client = "17", f.Team("17", "chab-scale")
		body["event_types"] = []string{"operation.succeeded"}
	}
	created := s.client.Post(s.path, body).OK()
	s.path, s.secret = s.path+"/"+created.String(idPath), created.String("data.secret")
	return s
}

func (s *subscription) tryEmit(idempotencyKey string) error {
	request := load.NewEvents(s.profile, 400).New(s.team, load.Mark{Number: 1, Emitted: time.Unix(1, 0)})
	request.IdempotencyKey = idempotencyKey
	_, err := s.fixture.grpc.Emit(s.fixture.ctx, request)
	return err
}

func (s *subscription) emitEvent() {
	s.fixture.t.Helper()
	require.NoError(s.fixture.t, s.tryEmit(""))
}

// warmUp delivers events until one is leased in the transaction that stores it, which needs the materializer's caches.
// deliver, which may be nil, answers one request. It returns the number of events delivered.
func (s *subscription) warmUp(deliver func()) (eventCount int) {
	f := s.fixture
	f.t.Helper()
	harness.WaitUntil(f.t, func() bool {
		leasedCount := f.countLeasedAtFanOut()
		s.emitEvent()
		if eventCount++; deliver != nil {
			deliver()
		}
		f.waitUntilDrained()
		return f.countLeasedAtFanOut() > leasedCount
	}, "a delivery is leased at fan-out")
	return eventCount
}

func (f *fixture) countLeasedAtFanOut() int {
	f.t.Helper()
	return int(f.sumMetric("hookwharf_deliveries_created_total", `state="leased"`))
}

// emitIntoBatch emits one event, and requires that its emit committed it as a lease in a batch, without a queue row.
func (s *subscription) emitIntoBatch() {
	f := s.fixture
	f.t.Helper()
	leasedCount, batchedCount := f.countLeasedAtFanOut(), f.countRows("batched_leases")
	s.emitEvent()
	require.Equal(f.t, leasedCount+1, f.countLeasedAtFanOut())
	require.Equal(f.t, batchedCount+1, f.countRows("batched_leases"))
	require.Zero(f.t, f.countRows("queue")+f.countRows("outbox"))
}

// formatLastHistory formats the attempts of the latest event that has any, as formatHistory does.
func (f *fixture) formatLastHistory() []string {
	f.t.Helper()
	return queryValue[[]string](f, `SELECT ARRAY(SELECT concat_ws(' ', attempt, status, error_code) FROM hookwharf.deliveries
		WHERE event_id = (SELECT event_id FROM hookwharf.deliveries ORDER BY event_id DESC LIMIT 1) ORDER BY attempt)`)
}

// requireChorusTotals takes the counts of pending, sending, delivered and dead-lettered deliveries.
func (f *fixture) requireChorusTotals(pending, sending, delivered, deadLettered int) {
	f.t.Helper()
	expected := fmt.Sprintf(`{"pending":%d,"leased":0,"sending":%d,"delivered":%d,"dead_letter":%d}`, pending, sending, delivered, deadLettered)
	require.JSONEq(f.t, expected, f.Admin.Get("/admin/health-metrics").OK().Raw("data.webhook_metrics.deliveries"))
}

func (f *fixture) formatChorusTransitions(deliveryPath string) string {
	f.t.Helper()
	var transitions []string
	for _, row := range f.Admin.All(deliveryPath + "/attempts?limit=100") {
		transitions = append(transitions, fmt.Sprintf("%d:%s>%s", row.Int("attempt"), row.String("from_status"), row.String("to_status")))
	}
	return strings.Join(transitions, " ")
}

func TestLeaseBatch_ReadsAsDelivering(t *testing.T) {
	for _, profile := range []string{load.Standard, load.Chab} {
		t.Run(profile, func(t *testing.T) {
			f := startFixture(t)
			s, release := f.subscribeProfile(profile), make(chan struct{})
			deliveredCount := s.warmUp(nil)
			s.Always(harness.Hold(release, http.StatusServiceUnavailable))
			s.emitIntoBatch()
			listDeliveries := func(status string) []*harness.Response {
				return s.client.All("/v1/webhooks/deliveries?limit=1&status=" + status)
			}
			getBacklog := func() int { return s.client.Get(s.path).OK().Int("data.endpoint.backlog") }

			delivering := listDeliveries("delivering")
			require.Len(t, delivering, 1)
			require.Empty(t, listDeliveries("pending"))
			require.Len(t, listDeliveries(""), deliveredCount+1)
			require.Equal(t, 1, getBacklog())
			deliveryPath := "/v1/webhooks/deliveries/" + delivering[0].String("id")
			require.Equal(t, "delivering", s.client.Get(deliveryPath).OK().String("data.delivery.status"))

			close(release)
			f.waitForRowCount(1, "attempts WHERE status = 'failed'")
			require.Equal(t, "failed", s.client.Get(deliveryPath).OK().String("data.delivery.status"))
			require.Equal(t, 1, getBacklog())
		})
	}
}

func TestLeaseBatch_KeepsChorusStateAndStoredRequest(t *testing.T) {
	f := startFixture(t)
	s, release := f.subscribeProfile(load.Chorus), make(chan struct{})
	deliveredCount := s.warmUp(nil)
	s.Next(harness.Hold(release, http.StatusBadRequest))
	s.emitIntoBatch()
	first := s.Wait(deliveredCount + 1)[deliveredCount]
	deliveryID := first.Header.Get("X-Chorus-Delivery-ID")
	deliveryPath := "/admin/webhooks/deliveries/" + deliveryID

	require.Equal(t, "sending", f.Admin.Get(deliveryPath).OK().String("data.status"))
	require.Equal(t, []string{deliveryID}, f.Admin.Get(s.path+"/deliveries?status=sending").OK().Strings("data", "id"))
	require.Equal(t, "1:pending>leased 1:leased>sending", f.formatChorusTransitions(deliveryPath))
	f.requireChorusTotals(0, 1, deliveredCount, 0)
	require.Equal(t, 3*deliveredCount+2, f.Admin.Get("/admin/health-metrics").OK().Int("data.webhook_metrics.attempt_events"))
	f.Admin.Post(deliveryPath+"/replay", nil).Refused(http.StatusConflict, "WEBHOOK_DELIVERY_NOT_REPLAYABLE")

	f.Admin.Post(s.path+"/rotate-secret", fields{"idempotency_key": "rotate-once"}).OK()
	close(release)
	f.waitUntilDrained()
	require.Equal(t, "1:pending>leased 1:leased>sending 1:sending>dead_letter", f.formatChorusTransitions(deliveryPath))
	f.requireChorusTotals(0, 0, deliveredCount, 1)

	f.Admin.Post(deliveryPath+"/replay", nil).OK()
	f.waitUntilDrained()
	replayed := s.Requests()[deliveredCount+1]
	require.Equal(t, first.Body, replayed.Body)
	require.True(t, load.Signed(load.Chorus, s.secret, replayed.Header.Get, replayed.Body), "the replay has the stored signature")
	require.Equal(t, "2", replayed.Header.Get("X-Chorus-Attempt"))
	f.requireChorusTotals(0, 0, deliveredCount+1, 0)
}
