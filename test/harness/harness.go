// Package harness runs the built binary, as real processes on a database of their own, for system tests.
//
// Go's test cache cannot see that the binary changed, so run these tests with -count=1, as `make test` does.
//
// Variables change what every test runs on: HOOKWHARF_POSTGRES_BIN (another PostgreSQL), HOOKWHARF_TEST_DATABASE_URL (a
// running server), HOOKWHARF_TEST_PGBOUNCER=1, HOOKWHARF_TEST_SPLIT=1, HOOKWHARF_TEST_UNUSUAL_DEFAULTS=1 and
// HOOKWHARF_TEST_BINARY. The services never connect as a superuser, unless a test brings its own database.
package harness

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/hookwharf/hookwharf/internal/testdb"
)

// TB is the part of testing.TB that the harness uses, so that a program can stand in for a test.
type TB interface {
	testdb.TB
	Failed() bool
	Logf(format string, args ...any)
}

// The roles of `hookwharf serve`.
const (
	All          = "all"
	Registration = "registration"
	Materializer = "materializer"
	Sender       = "sender"
	Gateway      = "gateway"
)

// Harness is one installation. Its cleanup kills the processes, and prints their logs if the test failed.
type Harness struct {
	// URL is the first gateway's.
	URL string
	// Admin calls REST with the admin key.
	Admin *Client
	// Conn reaches every gRPC service, also when they are split. It adds no credential: see Context.
	Conn grpc.ClientConnInterface
	// DB is the superuser's pool.
	DB *pgxpool.Pool
	// DatabaseURL is what the services are given.
	DatabaseURL                           string
	AdminKey, ServiceToken, EncryptionKey string

	t       TB
	options options

	mutex     sync.Mutex
	processes []*Process
}

type options struct {
	replicas  int // of each service; 0 is one process for all
	pgBouncer bool
	database  string
	env       []string
	// executable is the path of the program; empty means Binary.
	executable string
}

// Option changes an installation.
type Option func(*options)

// Split runs the four services as four processes.
func Split() Option { return Replicas(1) }

// Replicas runs n processes of each of the four services.
func Replicas(n int) Option { return func(o *options) { o.replicas = n } }

// AllInOne runs one process, whatever HOOKWHARF_TEST_SPLIT says.
func AllInOne() Option { return Replicas(0) }

// Env adds NAME=value pairs to every process. They replace the harness's own, and an empty value unsets.
func Env(pairs ...string) Option { return func(o *options) { o.env = append(o.env, pairs...) } }

// Database uses, and migrates, a database that the test made.
func Database(url string) Option { return func(o *options) { o.database = url } }

// Executable runs the program at path instead of Binary. Combine it with Database, since the shared template database
// has the schema of Binary.
func Executable(path string) Option { return func(o *options) { o.executable = path } }

// WithoutPgBouncer connects the services directly, whatever HOOKWHARF_TEST_PGBOUNCER says.
func WithoutPgBouncer() Option { return func(o *options) { o.pgBouncer = false } }

// Start returns once every process is ready. Loopback is on both egress lists.
func Start(t TB, opts ...Option) *Harness {
	t.Helper()
	h := Prepare(t, opts...)
	h.Launch()
	return h
}

// Prepare is Start without Launch: the database is there, and the processes have their addresses, but none runs.
func Prepare(t TB, opts ...Option) *Harness {
	t.Helper()
	key := make([]byte, 32)
	rand.Read(key)
	h := &Harness{t: t, AdminKey: "hwk_" + rand.Text(), ServiceToken: rand.Text(), EncryptionKey: base64.StdEncoding.EncodeToString(key)}
	h.options.pgBouncer = os.Getenv("HOOKWHARF_TEST_PGBOUNCER") != ""
	if os.Getenv("HOOKWHARF_TEST_SPLIT") != "" {
		h.options.replicas = 1
	}
	for _, option := range opts {
		option(&h.options)
	}
	h.openDatabase()
	t.Cleanup(h.end)

	if h.options.replicas == 0 {
		h.Plan(All)
	}
	for range h.options.replicas {
		for _, role := range []string{Registration, Materializer, Sender, Gateway} {
			h.Plan(role)
		}
	}
	h.URL = h.Process(Gateway).URL
	h.Admin = h.As(h.AdminKey)
	h.Conn = routed{registration: h.Process(Registration).Dial(), materializer: h.Process(Materializer).Dial()}
	return h
}

// Launch starts every process that is not running, and waits until all are ready.
func (h *Harness) Launch() {
	h.t.Helper()
	// Servers first, so that their clients find them at the first try.
	for _, servers := range []bool{true, false} {
		wave := slices.DeleteFunc(h.Processes(""), func(p *Process) bool { return (p.GRPC != "") != servers })
		for _, p := range wave {
			if !p.Running() {
				p.Spawn()
			}
		}
		for _, p := range wave {
			p.AwaitReady()
		}
	}
}

func (h *Harness) openDatabase() {
	h.t.Helper()
	migrate := func(url string) error {
		if out, err := h.newCommand([]string{"HOOKWHARF_DATABASE_URL=" + url}, "migrate").CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		return nil
	}
	database := testdb.Database{URL: h.options.database, AdminURL: h.options.database}
	if database.URL == "" {
		database = testdb.Migrated(h.t, os.DirFS(filepath.Join(Root(h.t), "services/internal/schema/migrations")), migrate)
	} else {
		require.NoError(h.t, migrate(database.URL))
	}
	h.DatabaseURL = database.URL
	if h.options.pgBouncer {
		h.DatabaseURL = startPgBouncer(h.t, database.URL)
	}
	config, err := pgxpool.ParseConfig(database.AdminURL)
	require.NoError(h.t, err)
	config.MaxConns = 16
	h.DB, err = pgxpool.NewWithConfig(context.Background(), config)
	require.NoError(h.t, err)
	h.t.Cleanup(h.DB.Close)
}

// environment is what a process of the role is given: its own secrets and no others.
func (h *Harness) environment(role string) []string {
	const loopback = "127.0.0.0/8,::1/128"
	env := []string{"HOOKWHARF_EGRESS_ALLOW=" + loopback, "HOOKWHARF_TEAM_EGRESS_ALLOW=" + loopback}
	if role != Sender && role != Gateway {
		env = append(env, "HOOKWHARF_DATABASE_URL="+h.DatabaseURL, "HOOKWHARF_ENCRYPTION_KEYS="+h.EncryptionKey, "HOOKWHARF_ADMIN_KEY="+h.AdminKey)
	}
	if role != Gateway && role != Registration {
		env = append(env, "HOOKWHARF_SERVICE_TOKEN="+h.ServiceToken)
	}
	for _, service := range []string{Registration, Materializer} {
		var targets []string
		for _, p := range h.Processes(service) {
			targets = append(targets, p.GRPC)
		}
		env = append(env, "HOOKWHARF_"+strings.ToUpper(service)+"_TARGETS="+strings.Join(targets, ","))
	}
	return append(env, h.options.env...)
}

// Processes lists those that run a service, an all-in-one process included, or every process if service is "".
func (h *Harness) Processes(service string) []*Process {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(h.processes), func(p *Process) bool {
		return service != "" && p.Role != service && p.Role != All
	})
}

// Process is the first of Processes.
func (h *Harness) Process(service string) *Process { return h.Processes(service)[0] }

// MoveTime adds d to the database's clock, which decides every expiry and due time. Moves add up.
func (h *Harness) MoveTime(d time.Duration) {
	h.t.Helper()
	testdb.MoveTime(h.t, h.DB, d)
}

// Logs is all that the processes have written so far.
func (h *Harness) Logs() string {
	var all strings.Builder
	for _, p := range h.Processes("") {
		fmt.Fprintf(&all, "--- %s at %s\n%s", p.Role, p.URL, p.Logs())
	}
	return all.String()
}

func (h *Harness) end() {
	for _, p := range h.Processes("") {
		p.Kill()
	}
	if h.t.Failed() {
		const shown = 12 << 10
		logs := h.Logs()
		h.t.Logf("the end of the services' logs:\n%s", logs[max(0, len(logs)-shown):])
	}
}

// WaitTimeout is how long the harness waits for anything. It is long because machines that test are busy.
const WaitTimeout = 60 * time.Second

// WaitUntil polls, on the caller's goroutine, until the condition holds. The rest describes it, as for Printf.
func WaitUntil(t TB, condition func() bool, description ...any) {
	t.Helper()
	deadline := time.Now().Add(WaitTimeout)
	for pause := 5 * time.Millisecond; !condition(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			require.FailNow(t, "the condition did not come to hold", description...)
		}
		time.Sleep(pause)
	}
}
