//go:build upgrade

package upgrade_test

import (
	"encoding/json"
	"flag"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/internal/localpg"
	"github.com/hookwharf/hookwharf/internal/testdb"
	"github.com/hookwharf/hookwharf/test/harness"
)

var (
	oldBinary     = flag.String("old", "", "the absolute path of the first release's binary")
	updateFixture = flag.Bool("update", false, "replace the files in testdata")
)

func init() { harness.DisableInspectors() } // the two builds have different OpenAPI documents

func useOldBinary(t *testing.T) harness.Option {
	t.Helper()
	require.FileExists(t, *oldBinary, "pass -old, or run `make test-upgrade`")
	return harness.Executable(*oldBinary)
}

// dumpDatabase returns a script that any client can run: it has no psql command and no top-level comment.
func dumpDatabase(t *testing.T, url string, options ...string) []byte {
	t.Helper()
	bin, err := localpg.Find(0)
	require.NoError(t, err)
	options = append(options, "--schema=hookwharf", "--no-owner", "--no-toast-compression", "--rows-per-insert=100", url)
	dump, err := exec.Command(filepath.Join(bin, "pg_dump"), options...).Output()
	require.NoError(t, err)
	return regexp.MustCompile(`(?m)^(--.*|\\.*|SET transaction_timeout.*)?\n`).ReplaceAll(dump, nil)
}

// TestFixture_RecordsOldBuild generates the files in testdata, and writes them if -update is set.
func TestFixture_RecordsOldBuild(t *testing.T) {
	databaseURL, sourceURL := testdb.Empty(t).URL, testdb.Empty(t).URL
	h := prepareInstallation(t, databaseURL, useOldBinary(t), harness.Split())
	s := newScenario(t, h)
	s.run(sourceURL)

	s.DumpedAt = h.Now(t)
	freezeClock(t, databaseURL, s.DumpedAt)
	files := map[string][]byte{databaseDumpPath: dumpDatabase(t, databaseURL), sourceDumpPath: dumpDatabase(t, sourceURL)}

	startControlPlane(t, h)
	s.addReads()
	for i := range s.Calls {
		response := s.Calls[i].send(t, h).OK()
		s.Calls[i].Status, s.Calls[i].Response = response.Status, response.Body
	}

	sentBeforeDump := len(s.receiver.Requests())
	s.receiver.Always(harness.Status(http.StatusOK))
	deliverBacklog(t, h, &s.recording, sourceURL)
	requests := s.receiver.Requests()[sentBeforeDump:]
	for _, request := range requests {
		requireValidSignature(t, request, s.Secrets[request.Path])
	}
	s.Webhooks = normalizeRequests(requests)

	encoded, err := json.Marshal(s.recording)
	require.NoError(t, err)
	// One call or request on each line.
	files[recordingPath] = regexp.MustCompile(`\{"method":|\{"path":"/(standard|chab|chorus)/|$`).ReplaceAll(encoded, []byte("\n$0"))
	if *updateFixture {
		for path, content := range files {
			require.NoError(t, os.WriteFile(path, content, 0o644))
		}
	}
	require.Len(t, s.Webhooks, len(loadRecording(t).Webhooks), "the scenario has changed; run with -update")
}
