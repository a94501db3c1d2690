package harness

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/internal/localpg"
)

// A small pool, and a reset after every transaction, expose any reliance on a session.
const pgBouncerConfig = `[databases]
* = host=%s port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s
pool_mode = transaction
default_pool_size = 10
max_client_conn = 500
server_reset_query = DISCARD ALL
server_reset_query_always = 1
`

// startPgBouncer returns the URL of the same database through a pooler.
func startPgBouncer(t TB, direct string) string {
	t.Helper()
	address, err := url.Parse(direct)
	require.NoError(t, err)
	listen := FreeAddress(t)
	_, port, _ := net.SplitHostPort(listen)
	dir, err := os.MkdirTemp("", "hookwharf-pgbouncer-")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	password, _ := address.User.Password()
	users, config := filepath.Join(dir, "users"), filepath.Join(dir, "pgbouncer.ini")
	require.NoError(t, os.WriteFile(users, fmt.Appendf(nil, "%q %q\n", address.User.Username(), password), 0o644))
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, pgBouncerConfig, address.Hostname(), address.Port(), port, users), 0o644))
	account := localpg.Account()
	if account != nil {
		require.NoError(t, os.Chown(dir, int(account.Uid), int(account.Gid)))
	}

	cmd := exec.Command(Tool(t, "pgbouncer"), config)
	cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: account}
	Background(t, cmd).Await(func() bool { return Listening(listen) }, "PgBouncer listens")

	address.Host = listen
	query := address.Query()
	query.Set("default_query_exec_mode", "cache_describe")
	address.RawQuery = query.Encode()
	return address.String()
}

// Tool finds a program that the tests need: on PATH, or where scripts/install puts it.
func Tool(t TB, name string) string {
	t.Helper()
	home, _ := os.UserHomeDir()
	for _, candidate := range []string{
		name, "/usr/sbin/" + name, filepath.Join(Root(t), ".tools", name),
		"/opt/hookwharf/tools/bin/" + name, filepath.Join(home, ".local/share/hookwharf/tools/bin", name),
	} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	require.FailNow(t, name+" is not installed; run scripts/install "+name)
	return ""
}
