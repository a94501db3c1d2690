package clients_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

const htmlPage = "<html><body><h1>Error</h1></body></html>"

// startProxy serves the gateway under /hooks by HTTP/1.1 and TLS, with nginx's default limit on the bodies of emits. It
// returns the environment of a command that knows only this URL and the admin key.
func startProxy(t *testing.T, h *harness.Harness) []string {
	t.Helper()
	gatewayURL, err := url.Parse(h.URL)
	require.NoError(t, err)
	forward := http.StripPrefix("/hooks", httputil.NewSingleHostReverseProxy(gatewayURL))
	proxy := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength > 1<<20 {
			http.Error(w, htmlPage, http.StatusRequestEntityTooLarge)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	return []string{
		"HOOKWHARF_URL=" + proxy.URL + "/hooks/", "HOOKWHARF_KEY=" + h.AdminKey, "HOOKWHARF_TLS_CA_FILE=" + writeAuthority(t, proxy),
	}
}

func writeAuthority(t *testing.T, server *httptest.Server) string {
	t.Helper()
	return writeTempFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
}

func writeTempFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func runFailing(t *testing.T, command *exec.Cmd, expectedExitCode int) string {
	t.Helper()
	printed, err := command.CombinedOutput()
	require.Error(t, err, "%s", printed)
	require.Equal(t, expectedExitCode, command.ProcessState.ExitCode(), "%s", printed)
	require.NotContains(t, string(printed), "<html")
	require.NotContains(t, string(printed), "hookwharf: hookwharf:")
	return string(printed)
}

func TestCommandLine_WorksThroughProxy(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.Split())
	env := append(startProxy(t, h), "HOOKWHARF_TEAM=acme")
	newCommand := func(line string, more ...string) *exec.Cmd {
		return harness.Command(t, env, append(strings.Fields(line), more...)...)
	}
	run := func(line string, more ...string) string { return string(output(t, newCommand(line, more...))) }

	run("teams put acme")
	require.Contains(t, run("admin event-types put https://example.com/orders:create"), "https://example.com/orders:create")
	require.Contains(t, run("teams keys create acme --connections", `[{"id":12,"capabilities":["read"]}]`), "hwk_")
	require.Contains(t, run("demo"), "listen")
	require.Contains(t, runFailing(t, newCommand("teams get .."), 2), "team_id")

	// Both files are larger than the proxy's limit on one emit, and than a chunk of the import.
	var events, webhooks strings.Builder
	webhooks.WriteString(`{"webhook":{"id":"webhook:1","url":"https://receiver.example/","secret":"s","active":false,"revision":2.0,"secret_version":"3","created_at":"2026-03-04 10:00:00Z"}}` + "\n")
	for i := range 30 {
		padding := strings.Repeat(" ", 100_000)
		fmt.Fprintf(&events, `{"type":"a/b","data":[%s%d]}`+"\n", padding, i)
		fmt.Fprintf(&webhooks, `{"delivery":{"id":"d%d","event_id":"e%d","webhook_id":"webhook:1",%s"status":"delivered"}}`+"\n", i, i, padding)
	}
	require.Contains(t, run("emit --file", writeTempFile(t, events.String())), "Emitted 30 events")
	require.Equal(t, 5, strings.Count(run("events list --type a/b --limit 7 --all --json --created-after", "2026-01-01 02:00+02"), "\n"))

	require.Contains(t, runFailing(t, newCommand("import chorus", writeTempFile(t, "{\n"+webhooks.String())), 2), "line 1")
	importPath := writeTempFile(t, webhooks.String())
	require.Contains(t, run("import chorus --dry-run", importPath), "Dry run")
	runFailing(t, newCommand("admin webhooks get webhook:1"), 4)
	require.Contains(t, run("import chorus", importPath), "30 delivered")
	imported := h.Admin.Get("/admin/webhooks/webhook:1").OK()
	require.Equal(t, "2026-03-04T10:00:00Z", imported.String("data.created_at"))
	require.Equal(t, []int{2, 3}, []int{imported.Int("data.revision"), imported.Int("data.secret_version")})

	for _, line := range []string{"endpoints list --include-deleted", "teams keys list acme", "admin audit", "admin plans list", "admin webhooks deliveries webhook:1"} {
		overGRPC := string(output(t, h.Command(strings.Fields(line+" --team acme --limit 1 --json")...)))
		require.Equal(t, overGRPC, run(line+" --limit 1 --json"), line)
	}

	_, hostKeyID := h.Key("host")
	run("keys revoke " + hostKeyID)
	env = append(env, "HOOKWHARF_KEY=hwk_wrong")
	runFailing(t, newCommand("import chorus", importPath), 3)
}

func TestImportRoute_RollsBackTruncatedUpload(t *testing.T) {
	t.Parallel()
	h := harness.Start(t)
	const line = `{"webhook":{"id":"webhook:1","url":"https://receiver.example/","secret":"s"}}` + "\n"
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, h.URL+"/admin/webhooks/import",
		io.MultiReader(strings.NewReader(line+strings.Repeat("\n", 1<<20)), iotest.ErrReader(io.ErrUnexpectedEOF)))
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+h.AdminKey)
	_, err = http.DefaultClient.Do(request) //nolint:bodyclose // there is no response
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	// This import waits for the first one's lock, and would find the webhook known if the first had committed.
	require.Contains(t, string(output(t, h.Command("import", "chorus", writeTempFile(t, line)))), "Already here: 0")
}

func TestCommandLine_ExplainsForeignResponses(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		statusCode := http.StatusNotFound
		_, _ = fmt.Sscanf(r.URL.Path, "/%d/", &statusCode)
		w.Header().Set("Content-Type", "text/html")
		w.Header().Set("Location", "/sign-in")
		w.WriteHeader(statusCode)
		_, _ = io.WriteString(w, htmlPage)
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)
	env := []string{"HOOKWHARF_KEY=hwk_any", "HOOKWHARF_TLS_CA_FILE=" + writeAuthority(t, server)}
	for target, expected := range map[string]struct {
		exitCode int
		message  string
	}{
		server.URL + "/200":             {1, "not a response of the API"},
		server.URL + "/302":             {1, "is not followed"},
		server.URL + "/404":             {1, "404 Not Found"},
		server.URL + "/413":             {2, "limit on request bodies"},
		server.URL + "/502":             {6, "502 Bad Gateway"},
		server.Listener.Addr().String(): {2, "answers HTTP but not gRPC"},
	} {
		for _, args := range [][]string{{"teams", "list"}, {"import", "chorus", writeTempFile(t, "{}")}} {
			command := harness.Command(t, env, append(args, "--tries", "1", "--grpc-target", target)...)
			require.Contains(t, runFailing(t, command, expected.exitCode), expected.message)
		}
	}
	require.Contains(t, runFailing(t, harness.Command(t, env[:1], "teams", "list", "--grpc-target", server.URL), 1), "--tls-ca-file")
	runFailing(t, harness.Command(t, env, "teams", "list", "--grpc-target", server.URL, "--tries", "-1"), 2)
}
