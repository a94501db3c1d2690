package outbox_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/pkg/webhook"
	"github.com/hookwharf/hookwharf/test/harness"
)

func TestTheExamplesEmitAndReceive(t *testing.T) {
	t.Parallel()
	h, dir, secret := harness.Start(t, harness.AllInOne()), t.TempDir(), webhook.NewSecret()
	build := exec.CommandContext(t.Context(), "go", "build", "-o", dir, "./docs/examples/emit", "./docs/examples/outbox", "./docs/examples/receive")
	build.Dir = harness.Root(t)
	out, err := build.CombinedOutput()
	require.NoError(t, err, string(out))
	example := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(dir, name), args...)
		cmd.Env = h.Command().Env
		cmd.Env = append(cmd.Env, "WEBHOOK_SECRET="+secret, "DATABASE_URL="+h.DatabaseURL)
		return cmd
	}

	receiver := harness.Background(t, example("receive", "-addr", "127.0.0.1:0"))
	receiver.Await(func() bool { return strings.HasSuffix(receiver.Logs(), "/\n") })
	team := h.Team("demo", "open")
	team.Post("/v1/webhooks/endpoints", map[string]any{"url": strings.TrimSpace(receiver.Logs()), "secret": secret}).OK()
	for _, name := range []string{"emit", "emit", "outbox"} {
		out, err := example(name).CombinedOutput()
		require.NoError(t, err, string(out))
		require.Regexp(t, `^(evt_\w+\n)+$`, string(out))
	}

	delivered := func(n int) (ids []string) {
		harness.WaitUntil(t, func() bool {
			ids = team.Get("/v1/webhooks/deliveries?status=delivered").OK().Strings("data", "id")
			return len(ids) == n
		}, "%d attempts are delivered", n)
		return ids
	}
	team.Post("/v1/webhooks/deliveries/"+delivered(6)[0]+"/replay", nil).OK()
	delivered(7)
	var jobs int
	require.NoError(t, h.DB.QueryRow(t.Context(), "SELECT count(*) FROM example_jobs").Scan(&jobs))
	require.Equal(t, 6, jobs)
}
