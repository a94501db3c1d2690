package operations_test

import (
	"net/http"
	"net/url"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/internal/testdb"
	"github.com/hookwharf/hookwharf/test/harness"
	"github.com/hookwharf/hookwharf/test/wire"
)

const anEvent = `{"team_id": "acme", "type": "invoice.paid", "data": {}}`

func probe(url string) int {
	status, _ := harness.Probe(url)
	return status
}

// emitOnceBack emits as a client would that retries on 503.
func emitOnceBack(t *testing.T, client *harness.Client) (id string) {
	t.Helper()
	harness.WaitUntil(t, func() bool {
		response := client.Post("/v1/events", anEvent)
		if response.Status != http.StatusServiceUnavailable {
			id = response.RequireStatus(http.StatusAccepted).String("data.event.id")
		}
		return id != ""
	}, "an emit is accepted again")
	return id
}

func TestAFrozenDatabaseFailsReadinessAndCallsButNotLiveness(t *testing.T) {
	t.Parallel()
	address, err := url.Parse(testdb.Empty(t).URL)
	require.NoError(t, err)
	link, err := wire.New(address.Host)
	require.NoError(t, err)
	t.Cleanup(link.Close)
	address.Host = link.Addr()
	h := harness.Start(t, harness.Database(address.String()), harness.Env("HOOKWHARF_REQUEST_TIMEOUT=4s"))
	receiver := h.Receiver()
	h.Team("acme", "open").Subscribe(receiver.URL)

	resume := link.Stall()
	refused := h.Admin.Post("/v1/events", anEvent)
	ready, alive := probe(h.URL+"/readyz"), probe(h.URL+"/healthz")
	resume()
	require.True(t, refused.Refused(http.StatusServiceUnavailable, "service_unavailable").Bool("error.retryable"))
	require.Equal(t, http.StatusServiceUnavailable, ready)
	require.Equal(t, http.StatusOK, alive)

	receiver.Event(emitOnceBack(t, h.Admin))
	h.Process(harness.Gateway).AwaitReady()
}

func TestEmitsAndDeliveriesGoOnWithoutRegistration(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.Split())
	receiver, registration := h.Receiver(), h.Process(harness.Registration)
	team := h.Team("acme", "open")
	team.Subscribe(receiver.URL)

	registration.Kill()
	refused := team.Get("/v1/webhooks/endpoints").Refused(http.StatusServiceUnavailable, "service_unavailable")
	require.NotContains(t, string(refused.Body), registration.GRPC)
	require.Equal(t, http.StatusOK, probe(h.URL+"/readyz"))
	receiver.Event(h.Admin.Emit("acme", "invoice.paid", `{}`))

	registration.Start()
	harness.WaitUntil(t, func() bool { return team.Get("/v1/webhooks/endpoints").Status == http.StatusOK })
}

func TestStoppingLetsADeliveryFinishAndRecordsIt(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.AllInOne())
	receiver, process, release := h.Receiver(), h.Process(harness.All), make(chan struct{})
	receiver.Always(harness.Hold(release, http.StatusOK))
	team := h.Team("acme", "open")
	team.Subscribe(receiver.URL)
	receiver.Event(h.Admin.Emit("acme", "invoice.paid", `{}`))

	process.Signal(syscall.SIGTERM)
	harness.WaitUntil(t, func() bool { return probe(h.URL+"/healthz") == 0 }, "the API takes no more requests")
	close(release)
	require.NoError(t, process.Wait())
	require.NotRegexp(t, `"level":"(WARN|ERROR)"`, process.Logs())

	process.Start()
	require.Equal(t, []string{"delivered"}, team.Get("/v1/webhooks/deliveries").Strings("data", "status"))
	require.Len(t, receiver.Requests(), 1)
}
