package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/internal/localpg"
)

var root = sync.OnceValues(func() (string, error) {
	dir, err := os.Getwd()
	for ; err == nil && dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.work")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("the working directory is not in Hookwharf's repository")
})

// Root is the repository's directory.
func Root(t TB) string {
	t.Helper()
	dir, err := root()
	require.NoError(t, err)
	return dir
}

// The test packages take turns, and all but the first find the binary up to date.
var binary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("HOOKWHARF_TEST_BINARY"); path != "" {
		return filepath.Abs(path)
	}
	dir, err := root()
	if err != nil {
		return "", err
	}
	turn, err := os.Open(filepath.Join(dir, "go.work"))
	if err != nil {
		return "", err
	}
	defer turn.Close()
	if err := syscall.Flock(int(turn.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	build := exec.Command("go", "build", "-o", "bin/hookwharf", "./services/cmd/hookwharf")
	build.Dir = dir
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the binary: %w\n%s", err, out)
	}
	return filepath.Join(dir, "bin/hookwharf"), nil
})

// Binary is the path of the program, which is built on first use.
func Binary(t TB) string {
	t.Helper()
	path, err := binary()
	require.NoError(t, err)
	return path
}

// Command prepares a run of the program. It inherits no setting from the test's own environment.
func Command(t TB, env []string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(Binary(t), args...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return (strings.HasPrefix(pair, "HOOKWHARF_") || strings.HasPrefix(pair, "OTEL_")) && !strings.HasPrefix(pair, localpg.BinVariable+"=")
	}), env...)
	return cmd
}

// newCommand is Command with the Executable option applied.
func (h *Harness) newCommand(env []string, args ...string) *exec.Cmd {
	h.t.Helper()
	cmd := Command(h.t, env, args...)
	if h.options.executable != "" {
		cmd.Path = h.options.executable
	}
	return cmd
}

// Command prepares a run of the program as an operator of this installation, with its addresses and credentials.
func (h *Harness) Command(args ...string) *exec.Cmd {
	h.t.Helper()
	return h.newCommand(append(h.environment(All), "HOOKWHARF_URL="+h.URL,
		"HOOKWHARF_GRPC_TARGET="+h.Process(Registration).GRPC, "HOOKWHARF_EMIT_TARGET="+h.Process(Materializer).GRPC), args...)
}

// Run runs Command and returns standard output and standard error, together.
func (h *Harness) Run(args ...string) (string, error) {
	h.t.Helper()
	out, err := h.Command(args...).CombinedOutput()
	return string(out), err
}
