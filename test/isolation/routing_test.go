package isolation_test

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

// sumMetric returns the sum of a metric's samples.
func sumMetric(process *harness.Process, name string) (value int) {
	_, page := harness.Probe(process.MetricsURL + "/metrics")
	for _, match := range regexp.MustCompile(`(?m)^`+name+`(?:\{.*\})? (\d+)$`).FindAllStringSubmatch(page, -1) {
		sample, _ := strconv.Atoi(match[1])
		value += sample
	}
	return value
}

func TestGateway_RoutesEmitsToHolderOfTeam(t *testing.T) {
	t.Parallel()
	const emitted, attempts, roundSize = "hookwharf_events_emitted_total", "hookwharf_attempts_total", 10
	h := harness.Prepare(t, harness.Split())
	h.Plan(harness.Materializer)
	h.Launch()
	materializers, receiver := h.Processes(harness.Materializer), h.Receiver()
	harness.WaitUntil(t, func() bool {
		return sumMetric(materializers[0], "hookwharf_shards_held") == 32 && sumMetric(materializers[1], "hookwharf_shards_held") == 32
	}, "the shards are divided")
	h.Team("acme", "open").Subscribe(receiver.URL)

	// Only the holder makes attempts.
	receiver.Event(h.Admin.Emit("acme", "invoice.paid", `{}`))
	var holder *harness.Process
	harness.WaitUntil(t, func() bool {
		for _, process := range materializers {
			if sumMetric(process, attempts) > 0 {
				holder = process
			}
		}
		return holder != nil
	}, "the attempt is counted")

	eventCount := 1
	emitRound := func() {
		for i := range roundSize / 2 {
			h.Admin.Emit("acme", "invoice.paid", `{}`)
			h.Admin.Post("/v1/events/batch", fmt.Sprintf(`{"events":[{"team_id":"acme","type":"invoice.paid","data":%d}]}`, i)).OK()
		}
		eventCount += roundSize
	}
	harness.WaitUntil(t, func() bool {
		before := sumMetric(holder, emitted)
		emitRound()
		return sumMetric(holder, emitted) == before+roundSize
	}, "the holder gets all emits of a round")

	holder.Stop()
	emitRound()
	require.Equal(t, eventCount, h.Count(t, "events"), "no emit is lost or repeated")
}
