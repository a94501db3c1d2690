package clients_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

// forEachTransport runs a scenario with commands that use gRPC, and again with ones that use REST through a proxy.
func forEachTransport(t *testing.T, scenario func(t *testing.T, h *harness.Harness, newCommand func(args ...string) *exec.Cmd)) {
	t.Parallel()
	t.Run("grpc", func(t *testing.T) {
		t.Parallel()
		h := harness.Start(t)
		scenario(t, h, h.Command)
	})
	t.Run("rest", func(t *testing.T) {
		t.Parallel()
		h := harness.Start(t)
		env := startProxy(t, h)
		scenario(t, h, func(args ...string) *exec.Cmd { return harness.Command(t, env, args...) })
	})
}

func TestAnOutageIsHandledFromTheCommandLine(t *testing.T) { forEachTransport(t, handleOutage) }

func handleOutage(t *testing.T, h *harness.Harness, newCommand func(args ...string) *exec.Cmd) {
	receiver := h.Receiver()
	run := func(line string) string { return string(output(t, newCommand(strings.Fields(line)...))) }
	data := func(line string) any { return decode[object](t, []byte(run(line+" --json")))["data"] }
	const team = " --team acme"

	run("teams put acme --name Acme")
	require.Regexp(t, `token +hwk_`, run("teams keys create acme --scopes api:webhooks:read"))
	endpoint := data("endpoints create --event-types invoice.* --enabled=false --url " + receiver.URL + team).(object)["endpoint"].(object)["id"].(string)
	missed := data("emit invoice.paid 1 --tags order:17" + team).(object)["event"].(object)["id"].(string)
	harness.WaitUntil(t, func() bool { return strings.Contains(run("events list --tag order:17 --status unmatched"), missed) })
	require.Contains(t, run("events explain "+missed), "endpoint_disabled")

	run("endpoints update " + endpoint + " --enabled --rate-limit 100" + team)
	require.Equal(t, "Would replay 1 event.\n", run("replay "+endpoint+" --created-after 1h --dry-run"+team))
	require.Equal(t, "Replaying 1 event.\n", run("replay "+endpoint+" --created-after 1h"+team))
	require.Equal(t, missed, receiver.Wait(1)[0].Header.Get("Webhook-Id"))

	scopes := []string{"all", "team acme", "endpoint " + endpoint + team}
	for _, scope := range scopes {
		require.Regexp(t, `paused +true`, run("pause "+scope))
	}
	run("emit invoice.voided 2" + team)
	require.Regexp(t, `count +1\n`, run("cancellations create --created-after 1h --event-types invoice.voided"+team))
	for _, scope := range scopes {
		require.Regexp(t, `paused +false`, run("resume "+scope))
	}
	harness.WaitUntil(t, func() bool { return strings.Contains(run("deliveries list --status blocked"+team), "event_cancelled") })
	require.Len(t, receiver.Requests(), 1)

	require.Nil(t, data("endpoints update " + endpoint + " --clear rate-limit" + team).(object)["endpoint"].(object)["rate_limit"])
	run("endpoints delete " + endpoint + team)
	gone := newCommand(strings.Fields("endpoints get " + endpoint + team)...)
	require.Error(t, gone.Run())
	require.Equal(t, 4, gone.ProcessState.ExitCode())
}

func TestAFilterIsReplacedByItsPartsAndCleared(t *testing.T) { forEachTransport(t, replaceFilter) }

func replaceFilter(t *testing.T, h *harness.Harness, newCommand func(args ...string) *exec.Cmd) {
	id := h.Admin.Post("/admin/webhooks", object{"url": h.Receiver().URL, "idempotency_key": "filters-1"}).OK().String("data.id")
	for _, step := range [][2]string{
		{"--rings ops,dev --min-urgency 0.5", `{"rings":["ops","dev"],"types":null,"min_urgency":0.5}`},
		{`--filters {"types":["alert"]}`, `{"rings":null,"types":["alert"],"min_urgency":null}`},
		{"--clear filters", "null"},
	} {
		output(t, newCommand(strings.Fields("admin webhooks update "+id+" "+step[0])...))
		require.JSONEq(t, step[1], h.Admin.Get("/admin/webhooks/"+id).OK().Raw("data.filters"))
	}
}
