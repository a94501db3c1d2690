package operations_test

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/internal/localpg"
	"github.com/hookwharf/hookwharf/test/harness"
)

func TestADumpRestoredIntoANewClusterGoesOnDelivering(t *testing.T) {
	t.Parallel()
	old := harness.Start(t)
	receiver := old.Receiver()
	team := old.Team("acme", "open")
	_, secret := team.Subscribe(receiver.URL)

	// The dump holds a delivery that waits for its retry, one that is leased, and an event that is not fanned out.
	receiver.Next(harness.Status(http.StatusServiceUnavailable, "Retry-After", "600"), harness.Hold(nil, 0))
	failed := old.Admin.Emit("acme", "invoice.paid", `1`)
	harness.WaitUntil(t, func() bool { return len(team.Get("/v1/webhooks/deliveries?status=failed").List("data")) == 1 })
	leased := old.Admin.Emit("acme", "invoice.paid", `2`)
	receiver.Event(leased)
	for _, process := range old.Processes("") {
		process.Kill()
	}
	// The new cluster's transaction ids start far below those in the dump.
	_, err := old.DB.Exec(t.Context(), `DO $$ BEGIN FOR i IN 1..3000 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$`, pgx.QueryExecModeSimpleProtocol)
	require.NoError(t, err)
	var waiting string
	require.NoError(t, old.DB.QueryRow(t.Context(), "SELECT hookwharf.emit($1::text)", anEvent).Scan(&waiting))

	cluster, err := localpg.Start(t.Context(), localpg.Config{Dir: t.TempDir(), Settings: []string{"fsync=off"}})
	require.NoError(t, err)
	t.Cleanup(cluster.Crash)
	dump := filepath.Join(t.TempDir(), "hookwharf.dump")
	for _, command := range [][]string{
		{"pg_dump", "--format=custom", "--schema=hookwharf", "--file=" + dump, old.DB.Config().ConnString()},
		{"pg_restore", "--no-owner", "--exit-on-error", "--dbname=" + cluster.URL, dump},
	} {
		out, err := exec.Command(filepath.Join(cluster.Bin, command[0]), command[1:]...).CombinedOutput()
		require.NoError(t, err, "%s", out)
	}

	before := len(receiver.Requests())
	restored := harness.Prepare(t, harness.Database(cluster.URL), harness.Env("HOOKWHARF_ENCRYPTION_KEYS="+old.EncryptionKey))
	restored.MoveTime(time.Hour)
	restored.Launch()
	fresh := restored.As(old.AdminKey).Emit("acme", "invoice.paid", `4`)

	verifier, err := standardwebhooks.NewWebhook(secret)
	require.NoError(t, err)
	var arrived []string
	for _, request := range receiver.Wait(before + 4)[before:] {
		require.NoError(t, verifier.VerifyIgnoringTimestamp(request.Body, request.Header))
		arrived = append(arrived, request.Header.Get("Webhook-Id"))
	}
	require.ElementsMatch(t, []string{failed, leased, waiting, fresh}, arrived)
}
