// Package upgrade_test migrates databases that the first release wrote.
//
// The tests without a build tag need no old binary: they restore the dumps in testdata, and compare this build's
// behaviour with a recording of the old build's. `make test-upgrade` builds the old binary and runs the others.
package upgrade_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

type object = map[string]any

const (
	databaseDumpPath = "testdata/database.sql"
	sourceDumpPath   = "testdata/relay_source.sql"
	recordingPath    = "testdata/recording.json"

	adminKey     = "hwk_admin_key_of_the_upgrade_fixture"
	userEmail    = "anna@example.com"
	userPassword = "the password of the upgrade fixture"
)

var encryptionKey = base64.StdEncoding.EncodeToString([]byte("the upgrade fixture's 32B secret"))

// recording is what the old build did with the dumped databases.
type recording struct {
	// The database's clock when the dump was taken.
	DumpedAt time.Time `json:"dumped_at"`
	// The origin of every endpoint's URL in the dump.
	ReceiverURL string `json:"receiver_url"`
	// The live signing secrets of each path of the receiver.
	Secrets map[string][]string `json:"secrets"`
	// The path of a paused endpoint of the team acme.
	PausedEndpoint string `json:"paused_endpoint"`

	Calls    []apiCall        `json:"calls"`
	Webhooks []webhookRequest `json:"webhooks"`
}

// apiCall is a read, or the retry of a command that has a receipt.
type apiCall struct {
	Method   string            `json:"method"`
	Path     string            `json:"path"`
	Token    string            `json:"token"`
	Header   map[string]string `json:"header,omitempty"`
	Body     object            `json:"body,omitzero"`
	Status   int               `json:"status"`
	Response json.RawMessage   `json:"response"`
}

func (c *apiCall) send(t *testing.T, h *harness.Harness) *harness.Response {
	t.Helper()
	client := h.As(c.Token).For(t)
	for name, value := range c.Header {
		client = client.With(name, value)
	}
	if c.Method == http.MethodGet {
		return client.Get(c.Path)
	}
	return client.Do(c.Method, c.Path, c.Body)
}

// prepareInstallation migrates the database at url, and plans processes that have the fixture's keys.
func prepareInstallation(t *testing.T, url string, options ...harness.Option) *harness.Harness {
	t.Helper()
	h := harness.Prepare(t, append(options, harness.Database(url))...)
	h.AdminKey, h.EncryptionKey, h.Admin = adminKey, encryptionKey, h.As(adminKey)
	return h
}

// startControlPlane starts the API of a split installation without a materializer, so that no delivery changes state.
func startControlPlane(t *testing.T, h *harness.Harness) {
	t.Helper()
	h.Process(harness.Registration).Start()
	gateway := h.Process(harness.Gateway)
	gateway.Spawn()
	gateway.Await(func() bool {
		response, err := h.Admin.Try(http.MethodGet, "/admin/installation", nil)
		return err == nil && response.Status == http.StatusOK
	}, "the gateway reaches registration")
}

// executeScript runs any number of statements on a connection of its own.
func executeScript(t *testing.T, url, script string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), "SET client_encoding = 'UTF8'; SET statement_timeout = 0; "+script)
	require.NoError(t, err)
}

// freezeClock makes hookwharf.now() a constant, until the next call of MoveTime.
func freezeClock(t *testing.T, url string, at time.Time) {
	t.Helper()
	executeScript(t, url, fmt.Sprintf(`CREATE OR REPLACE FUNCTION hookwharf.now() RETURNS timestamptz
		LANGUAGE sql STABLE PARALLEL SAFE AS $$ SELECT timestamptz '%s' $$`, at.Format(time.RFC3339Nano)))
}

// restoreDump loads a dump, with each pair of replacements applied to its text.
func restoreDump(t *testing.T, url, path string, replacements ...string) {
	t.Helper()
	dump, err := os.ReadFile(path)
	require.NoError(t, err)
	executeScript(t, url, strings.NewReplacer(replacements...).Replace(string(dump)))
}

func loadRecording(t *testing.T) (r recording) {
	t.Helper()
	content, err := os.ReadFile(recordingPath)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(content, &r))
	return r
}

// deliverBacklog forwards the relay's source, resumes the paused endpoint, and runs the installation until no delivery
// is live. The clock skips every delay.
func deliverBacklog(t *testing.T, h *harness.Harness, r *recording, sourceURL string) {
	t.Helper()
	h.MoveTime(5 * time.Minute) // past every lease, and within the overlap of every secret
	output, err := h.Run("relay", "--source-url", sourceURL, "--once")
	require.NoError(t, err, output)
	h.Launch()
	h.Admin.With("Hookwharf-Team", "acme").Patch(r.PausedEndpoint, object{"paused": false}).OK()
	harness.WaitUntil(t, func() bool {
		var liveCount int
		var delay time.Duration
		require.NoError(t, h.DB.QueryRow(t.Context(), `
			SELECT count(*) + (SELECT count(*) FROM hookwharf.outbox),
			       coalesce(CASE WHEN bool_and(status = 'pending') THEN min(next_attempt_at) - hookwharf.now() END, '0')
			FROM hookwharf.deliveries WHERE status IN ('pending', 'delivering')`).Scan(&liveCount, &delay))
		if delay > time.Second {
			h.MoveTime(delay)
		}
		return liveCount == 0
	}, "no delivery is live")
}
