package operations_test

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/internal/testdb"
	"github.com/hookwharf/hookwharf/test/harness"
)

// devUser runs `hookwharf dev` from a private home directory, outside the checkout.
type devUser struct {
	t            *testing.T
	home, binary string
	account      *syscall.Credential
}

type devRun struct {
	*harness.Child
	env   map[string]string
	admin *harness.Client
}

func newDevUser(t *testing.T, account *syscall.Credential) *devUser {
	t.Helper()
	home, err := os.MkdirTemp("", "hookwharf home ")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	user := &devUser{t: t, home: home, binary: harness.Binary(t), account: account}
	if account != nil {
		program, err := os.ReadFile(user.binary)
		require.NoError(t, err)
		user.binary = filepath.Join(home, "hookwharf")
		// A child that another test forks meanwhile would keep the file open for writing, and so not executable.
		syscall.ForkLock.RLock()
		err = os.WriteFile(user.binary, program, 0o755)
		syscall.ForkLock.RUnlock()
		require.NoError(t, err)
		require.NoError(t, os.Chown(home, int(account.Uid), int(account.Gid)))
	}
	return user
}

func (u *devUser) spawn(env []string, args ...string) *harness.Child {
	u.t.Helper()
	cmd := harness.Command(u.t, env, append([]string{"dev", "--http", "127.0.0.1:0", "--grpc", "127.0.0.1:0"}, args...)...)
	cmd.Path, cmd.Dir, cmd.SysProcAttr = u.binary, u.home, &syscall.SysProcAttr{Credential: u.account}
	return harness.Background(u.t, cmd)
}

func (u *devUser) start(env []string, args ...string) devRun {
	u.t.Helper()
	run := devRun{Child: u.spawn(env, args...), env: map[string]string{}}
	run.Await(func() bool { return strings.Contains(run.Logs(), "Hookwharf is running") })
	path := filepath.Join(u.home, ".hookwharf", "env")
	info, err := os.Stat(path)
	require.NoError(u.t, err)
	require.Equal(u.t, os.FileMode(0o600), info.Mode())
	text, err := os.ReadFile(path)
	require.NoError(u.t, err)
	for line := range strings.FieldsSeq(string(text)) {
		name, value, _ := strings.Cut(line, "=")
		run.env[name] = value
	}
	require.Len(u.t, run.env, 4)
	require.NotContains(u.t, run.Logs(), run.env["HOOKWHARF_ADMIN_KEY"])
	require.True(u.t, harness.Listening(run.env["HOOKWHARF_GRPC_TARGET"]))
	run.admin = harness.NewClient(u.t, run.env["HOOKWHARF_URL"], run.env["HOOKWHARF_ADMIN_KEY"]).With("Hookwharf-Team", "demo")
	return run
}

func (r devRun) database(t *testing.T) *url.URL {
	t.Helper()
	address, err := url.Parse(r.env["HOOKWHARF_DATABASE_URL"])
	require.NoError(t, err)
	return address
}

func TestDevDeliversAndKeepsItsData(t *testing.T) {
	t.Parallel()
	accounts := map[string]*syscall.Credential{"as this user": nil}
	if os.Geteuid() == 0 {
		accounts["as an ordinary user"] = &syscall.Credential{Uid: 65534, Gid: 65534}
	}
	for name, account := range accounts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			user, receiver := newDevUser(t, account), harness.NewReceiver(t)
			first := user.start(nil)
			_, secret := first.admin.Subscribe(receiver.URL)
			verifier, err := standardwebhooks.NewWebhook(secret)
			require.NoError(t, err)
			deliver := func(run devRun) {
				got := receiver.Event(run.admin.Emit("demo", "invoice.paid", `{"total":42}`))
				require.NoError(t, verifier.Verify(got.Body, got.Header))
			}
			deliver(first)

			withoutPassword := first.database(t)
			withoutPassword.User = url.User("postgres")
			_, err = pgx.Connect(t.Context(), withoutPassword.String())
			require.ErrorContains(t, err, "password authentication failed")

			rival := user.spawn(nil)
			require.Error(t, rival.Wait())
			require.Contains(t, rival.Logs(), "another `hookwharf dev` is using")

			first.Stop()
			require.False(t, harness.Listening(first.database(t).Host), "PostgreSQL stops with dev")

			var exported []string
			for name, value := range first.env {
				exported = append(exported, name+"="+value)
			}
			second := user.start(exported)
			require.Equal(t, first.env["HOOKWHARF_ADMIN_KEY"], second.env["HOOKWHARF_ADMIN_KEY"])
			deliver(second)

			second.Kill()
			third := user.start(nil)
			deliver(third)
			require.Len(t, third.admin.Get("/v1/webhooks/deliveries?latest=true").List("data"), 3)
			third.Kill()
			harness.WaitUntil(t, func() bool { return !harness.Listening(third.database(t).Host) }, "PostgreSQL does not outlive dev")
		})
	}
}

func TestDevOnAGivenDatabaseStartsNoOther(t *testing.T) {
	t.Parallel()
	user, database := newDevUser(t, nil), testdb.Empty(t)
	run := user.start([]string{"HOOKWHARF_POSTGRES_BIN=/nowhere"}, "--database-url", database.URL)
	require.Equal(t, database.URL, run.env["HOOKWHARF_DATABASE_URL"])
	run.admin.Get("/admin/teams/demo").OK()
	run.Stop()

	without := user.spawn([]string{"HOOKWHARF_POSTGRES_BIN=/nowhere"})
	require.Error(t, without.Wait())
	require.Contains(t, without.Logs(), "PostgreSQL 15 or newer is not installed")
}
