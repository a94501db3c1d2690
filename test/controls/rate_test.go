package controls_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

// The times are those at which attempts were handed to senders. A busy machine can bunch up their arrivals, but only
// spreads these further.
func TestNoSecondHoldsMoreThanTheRateLimit(t *testing.T) {
	t.Parallel()
	const rate, events, failures = 50, 60, 20
	h := harness.Start(t, harness.Replicas(2))
	acme, receiver := h.Team("acme", "open"), h.Receiver()
	receiver.Next(slices.Repeat([]http.HandlerFunc{harness.Status(http.StatusBadRequest)}, failures)...)
	endpoint := acme.Post("/v1/webhooks/endpoints", fields{"url": receiver.URL, "rate_limit": rate, "retry_schedule": []int{1}}).
		OK().String("data.endpoint.id")

	// First attempts, retries and replays share the limit.
	h.Admin.Post("/v1/events/batch", fields{"events": slices.Repeat([]fields{{"team_id": "acme", "type": "a.b", "data": 1}}, events)}).OK()
	acme.Post("/v1/webhooks/replays", fields{"endpoint_id": endpoint, "only": "all"}).OK()
	harness.WaitUntil(t, func() bool { return h.Count(t, "attempts WHERE status = 'delivered'") == 2*events }, "all are delivered")

	attempts := acme.All(attemptsPath + "?limit=100")
	require.Len(t, attempts, 2*events+failures, "waiting spends no attempt")
	starts := make([]time.Time, len(attempts))
	for i, attempt := range attempts {
		attempt.Decode("attempted_at", &starts[i])
	}
	slices.SortFunc(starts, time.Time.Compare)
	for i := range starts[rate:] {
		require.GreaterOrEqual(t, starts[i+rate].Sub(starts[i]), time.Second, "from attempt %d on", i)
	}
}
