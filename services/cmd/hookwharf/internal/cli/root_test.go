package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/cli/remote"
)

func TestEveryUsageErrorHasTheSameExitStatus(t *testing.T) {
	t.Parallel()
	for _, line := range []string{
		"nope", "--nope", "serve", "serve nope", "serve all --log-level nope", "dev --nope", "import chorus", "listen --chorus --no-verify",
		"dev --log-level nope", "relay", "relay --source-url postgres://db:port", "migrate --database-url postgres://db:port",
	} {
		root := newRoot()
		root.SetArgs(strings.Fields(line))
		require.Equal(t, 2, remote.ExitCode(execute(t.Context(), root)), line)
	}
}
