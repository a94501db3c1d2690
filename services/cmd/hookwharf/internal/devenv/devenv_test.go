package devenv_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/devenv"
)

func TestAShellAndReadGetBackWhatWasWritten(t *testing.T) {
	t.Parallel()
	path := devenv.Path(t.TempDir())
	values := map[string]string{"PLAIN": "http://127.0.0.1:8080", "ODD": `postgres://u:it's $HOME@h/d?a=1&b="2"`}
	require.NoError(t, devenv.Write(path, values))

	sourced, err := exec.Command("sh", "-c", `. "$0"; printf %s "$ODD"`, path).Output()
	require.NoError(t, err)
	require.Equal(t, values["ODD"], string(sourced))

	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Contains(t, string(text), "PLAIN=http://127.0.0.1:8080\n")
	for _, variant := range []string{string(text), "\ufeff" + strings.ReplaceAll(string(text), "\n", "\r\n\r\n")} {
		require.NoError(t, os.WriteFile(path, []byte(variant), 0o600))
		read, err := devenv.Read(path)
		require.NoError(t, err)
		require.Equal(t, values, read)
	}
}
