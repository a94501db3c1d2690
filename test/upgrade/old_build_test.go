//go:build upgrade

package upgrade_test

import (
	"encoding/base64"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/internal/testdb"
	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/test/harness"
)

// oldInstallation is the old build on the restored dumps.
type oldInstallation struct {
	*harness.Harness
	recording

	receiver  *harness.Receiver
	sourceURL string
}

func restoreOldInstallation(t *testing.T) *oldInstallation {
	t.Helper()
	old := &oldInstallation{recording: loadRecording(t), receiver: harness.NewReceiver(t), sourceURL: testdb.Empty(t).URL}
	databaseURL := testdb.Empty(t).URL
	restoreDump(t, databaseURL, databaseDumpPath, old.ReceiverURL, old.receiver.URL)
	restoreDump(t, old.sourceURL, sourceDumpPath)
	old.Harness = prepareInstallation(t, databaseURL, useOldBinary(t), harness.AllInOne())
	return old
}

func (old *oldInstallation) runNewBuild(t *testing.T, args ...string) {
	t.Helper()
	output, err := harness.Command(t, []string{"HOOKWHARF_DATABASE_URL=" + old.DatabaseURL}, args...).CombinedOutput()
	require.NoError(t, err, "%s", output)
}

// dumpBothDatabases omits sequences, which also advance in a transaction that fails.
func (old *oldInstallation) dumpBothDatabases(t *testing.T) string {
	t.Helper()
	const omitSequences = "--exclude-table-data=hookwharf.*_(seq|series)"
	return string(dumpDatabase(t, old.DatabaseURL, omitSequences)) + string(dumpDatabase(t, old.sourceURL, omitSequences))
}

func TestOldBuild_CommandsFailOnNewSchema(t *testing.T) {
	t.Parallel()
	old := restoreOldInstallation(t)
	old.runNewBuild(t, "migrate")
	old.runNewBuild(t, "relay", "--source-url", old.sourceURL, "--install-only")
	old.EncryptionKey = base64.StdEncoding.EncodeToString(make([]byte, 32)) + "," + encryptionKey // reseal has work to do
	before := old.dumpBothDatabases(t)

	listen := " --http=" + harness.FreeAddress(t) + " --grpc=" + harness.FreeAddress(t)
	for _, command := range []string{
		"migrate", "reseal", "relay --once --source-url=" + old.sourceURL,
		"serve all" + listen, "serve registration" + listen, "serve materializer" + listen,
	} {
		process := harness.Background(t, old.Command(strings.Fields(command)...))
		require.Error(t, process.Wait(), command)
		require.Contains(t, process.Logs(), "this build of hookwharf is too old", command)
	}
	output, err := old.Run("relay", "--source-url", old.sourceURL, "--install-only")
	require.Error(t, err, output)

	require.Equal(t, before, old.dumpBothDatabases(t))
	require.Empty(t, old.receiver.Requests())
}

func TestOldBuild_RunningProcessesFailOnNewSchema(t *testing.T) {
	t.Parallel()
	old := restoreOldInstallation(t)
	deliverBacklog(t, old.Harness, &old.recording, old.sourceURL)
	// Retries that are not due, and an admission that the old build would reopen.
	old.receiver.Always(harness.Status(http.StatusServiceUnavailable, "Retry-After", "3000"))
	old.Admin.With("Hookwharf-Team", "acme").Attempts(old.Admin.Emit("acme", "invoice.paid", "1"), "failed", 2)
	relay := harness.Background(t, old.Command("relay", "--source-url", old.sourceURL))
	relay.Await(func() bool { return strings.Contains(relay.Logs(), "forwarding") }, "the relay has started")

	old.runNewBuild(t, "migrate")
	process := old.Process(harness.All)
	harness.WaitUntil(t, func() bool { return !process.Ready() }, "the old process is not ready")
	harness.WaitUntil(t, func() bool { return old.Admin.Get("/admin/teams").Status != http.StatusOK }, "the cached key has expired")

	// Give every stage work: fan-out, due retries, expired history, the admission review and the relay.
	process.Signal(syscall.SIGSTOP)
	relay.Signal(syscall.SIGSTOP)
	const emit = `SELECT hookwharf.emit('{"team_id":"acme","type":"invoice.paid","data":2}');`
	executeScript(t, old.DatabaseURL, emit+"UPDATE hookwharf.installation SET chorus_closed_by = 'webhook:repaired'")
	executeScript(t, old.sourceURL, emit)
	old.MoveTime(400 * 24 * time.Hour)
	before, requestCount := old.dumpBothDatabases(t), len(old.receiver.Requests())
	old.MoveTime(-400 * 24 * time.Hour) // keys and sessions have not expired
	process.Signal(syscall.SIGCONT)
	relay.Signal(syscall.SIGCONT)

	for _, call := range old.Calls {
		require.GreaterOrEqual(t, call.send(t, old.Harness).Status, http.StatusInternalServerError, "%s %s", call.Method, call.Path)
	}
	require.GreaterOrEqual(t, old.Admin.Post("/v1/events", keyedEvent).Status, http.StatusInternalServerError)
	_, err := hookwharfv1.NewSessionServiceClient(old.Conn).
		SignIn(t.Context(), &hookwharfv1.SignInRequest{Email: userEmail, Password: userPassword, TeamId: "acme"})
	require.Error(t, err)
	require.Error(t, relay.Wait())

	old.MoveTime(400 * 24 * time.Hour)
	// A stage that does nothing gives no signal. This covers the interval of each.
	time.Sleep(20 * time.Second)
	process.Kill()
	require.Equal(t, before, old.dumpBothDatabases(t))
	require.Len(t, old.receiver.Requests(), requestCount)
}
