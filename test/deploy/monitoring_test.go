//go:build deploy

package deploy_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

const (
	alertsFile    = chart + "/files/alerts.yaml"
	dashboardFile = "../../deploy/grafana/hookwharf.json"
	manualFile    = "../../docs/monitoring.md"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func promtool(t *testing.T, args ...string) {
	t.Helper()
	output(t, exec.Command(harness.Tool(t, "promtool"), args...))
}

func TestTheAlertsFireOnTheirFaultsAlone(t *testing.T) {
	t.Parallel()
	promtool(t, "check", "rules", alertsFile)
	promtool(t, "test", "rules", "testdata/alerts_test.yaml")
}

func TestTheDashboardsQueriesParse(t *testing.T) {
	t.Parallel()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal([]byte(read(t, dashboardFile)), &dashboard))
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, panel := range dashboard.Panels {
		require.NotEmpty(t, panel.Targets)
		for k, target := range panel.Targets {
			rules += fmt.Sprintf("  - {record: panel_%d_%d, expr: %q}\n", i, k, strings.ReplaceAll(target.Expr, "$__rate_interval", "5m"))
		}
	}
	path := filepath.Join(t.TempDir(), "rules.yaml")
	require.NoError(t, os.WriteFile(path, []byte(rules), 0o600))
	promtool(t, "check", "rules", path)
}

func TestEveryMetricThatIsNamedExistsAndEveryOneIsDocumented(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.Split())
	receiver := h.Receiver()
	h.Team("acme", "open").Subscribe(receiver.URL)
	receiver.Event(h.Admin.Emit("acme", "invoice.paid", `{}`))
	_, err := h.DB.Exec(t.Context(), `SELECT hookwharf.emit('{"team_id": "nobody", "type": "invoice.paid", "data": {}}')`)
	require.NoError(t, err)

	var scraped string
	harness.WaitUntil(t, func() bool {
		scraped = ""
		for _, process := range h.Processes("") {
			_, page := harness.Probe(process.MetricsURL + "/metrics")
			scraped += page
		}
		return strings.Contains(scraped, `hookwharf_attempts_total{profile="standard",status="delivered"} 1`) &&
			strings.Contains(scraped, `hookwharf_events_rejected_total{code="unknown_team"} 1`)
	}, "the delivery and the rejection are counted")

	names := regexp.MustCompile(`\b(hookwharf|process|go)_[a-z_]+`)
	existing, manual := names.FindAllString(scraped, -1), read(t, manualFile)
	for _, file := range []string{alertsFile, dashboardFile, manualFile} {
		named := names.FindAllString(read(t, file), -1)
		require.NotEmpty(t, named)
		for _, name := range named {
			require.True(t, slices.Contains(existing, name), "%s names %s", file, name)
		}
	}
	for _, match := range regexp.MustCompile(`# TYPE (hookwharf_\w+)`).FindAllStringSubmatch(scraped, -1) {
		require.True(t, strings.Contains(manual, "`"+match[1]+"`"), "%s lacks %s", manualFile, match[1])
	}
}
