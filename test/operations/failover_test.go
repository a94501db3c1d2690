package operations_test

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/internal/localpg"
	"github.com/hookwharf/hookwharf/internal/testdb"
	"github.com/hookwharf/hookwharf/test/harness"
	"github.com/hookwharf/hookwharf/test/wire"
)

func TestFailover_RecoversFromSilentConnections(t *testing.T) {
	t.Parallel()
	address, err := url.Parse(testdb.Empty(t).URL)
	require.NoError(t, err)
	proxy, err := wire.New(address.Host)
	require.NoError(t, err)
	t.Cleanup(proxy.Close)
	address.Host = proxy.Addr()
	h := harness.Start(t, harness.Database(address.String()), harness.WithoutPgBouncer())
	receiver, team := h.Receiver(), h.Team("acme", "open")
	team.Subscribe(receiver.URL)
	receiver.Event(h.Admin.Emit("acme", "invoice.paid", `{}`))

	proxy.Silence()
	silencedAt := time.Now()
	eventID := emitOnceBack(t, h.Admin)
	t.Logf("an emit was accepted after %s", time.Since(silencedAt))
	receiver.Event(eventID)
	t.Logf("it was delivered after %s", time.Since(silencedAt))
	harness.WaitUntil(t, func() bool { return team.Get("/v1/webhooks/endpoints").Status == http.StatusOK })
	t.Logf("registration answered after %s", time.Since(silencedAt))
	require.Contains(t, h.Logs(), "closing database connections that stopped responding")
}

func TestReadiness_FailsWhileSynchronousStandbyIsDown(t *testing.T) {
	t.Parallel()
	cluster, err := localpg.Start(t.Context(), localpg.Config{Dir: t.TempDir(), Settings: []string{"fsync=off", "synchronous_commit=off"}})
	require.NoError(t, err)
	t.Cleanup(cluster.Crash)
	h := harness.Start(t, harness.Database(cluster.URL))
	setStandbyNames := func(names string) {
		for _, sql := range []string{"ALTER SYSTEM SET synchronous_standby_names = '" + names + "'", "SELECT pg_reload_conf()"} {
			_, err := h.DB.Exec(t.Context(), sql)
			require.NoError(t, err)
		}
	}

	setStandbyNames("absent")
	harness.WaitUntil(t, func() bool { return probe(h.URL+"/readyz") == http.StatusServiceUnavailable }, "/readyz fails")
	require.Equal(t, http.StatusOK, probe(h.URL+"/healthz"))
	setStandbyNames("")
	h.Process(harness.Gateway).AwaitReady()
}

func TestServe_ExitsWhenSchemaExcludesBuild(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.AllInOne())
	_, err := h.DB.Exec(t.Context(), "UPDATE hookwharf.installation SET minimum_build = 1000")
	require.NoError(t, err)
	process := h.Process(harness.All)
	require.Error(t, process.Wait())
	require.Contains(t, process.Logs(), "minimum_build is 1000")

	for _, command := range []string{"migrate", "reseal"} {
		output, err := h.Run(command)
		require.Error(t, err)
		require.Contains(t, output, "this build of hookwharf is too old")
	}
}
