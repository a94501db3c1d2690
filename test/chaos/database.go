package main

import (
	"context"
	"io/fs"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/internal/localpg"
	"github.com/hookwharf/hookwharf/test/harness"
	"github.com/hookwharf/hookwharf/test/wire"
)

// database is a durable primary with a synchronous standby. Clients reach the primary over the wire.
type database struct {
	sync.Mutex // held for the length of a fault

	t                *harness.Scope
	dir              string
	made             int
	primary, standby *server
	wire             *wire.Wire
}

type server struct {
	*localpg.Server
	dir string
}

func startDatabase(t *harness.Scope) *database {
	d := &database{t: t, dir: t.TempDir()}
	d.primary = d.newServer()
	d.start(d.primary)
	d.wire = newWire(t, d.primary.address().Host)
	d.addStandby()
	return d
}

// url stays the same over a promotion.
func (d *database) url() string {
	address := d.primary.address()
	address.Host = d.wire.Addr()
	return address.String()
}

func (s *server) address() *url.URL {
	address, _ := url.Parse(s.URL)
	return address
}

// newServer makes a directory with a port that stays free while the server is down.
func (d *database) newServer() *server {
	d.made++
	s := &server{dir: filepath.Join(d.dir, strconv.Itoa(d.made))}
	_, port, _ := net.SplitHostPort(harness.FreeAddress(d.t))
	require.NoError(d.t, os.Mkdir(s.dir, 0o700))
	require.NoError(d.t, os.WriteFile(filepath.Join(s.dir, "port"), []byte(port), 0o600))
	return s
}

func (d *database) start(s *server) {
	started, err := localpg.Start(context.Background(), localpg.Config{
		Dir: s.dir, Settings: []string{"max_connections=200", "wal_keep_size=1GB", "wal_retrieve_retry_interval=100ms"},
	})
	require.NoError(d.t, err)
	d.t.Cleanup(started.Crash)
	s.Server = started
}

// addStandby returns once a copy of the primary has every commit, and each later one waits for it.
func (d *database) addStandby() {
	s := d.newServer()
	data := filepath.Join(s.dir, "data")
	out, err := exec.Command(filepath.Join(d.primary.Bin, "pg_basebackup"),
		"--dbname", d.primary.URL, "--pgdata", data, "--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest").CombinedOutput()
	require.NoError(d.t, err, "%s", out)
	password, _ := d.primary.address().User.Password()
	require.NoError(d.t, os.WriteFile(filepath.Join(s.dir, "password"), []byte(password), 0o600))
	if account := localpg.Account(); account != nil {
		require.NoError(d.t, filepath.WalkDir(data, func(path string, _ fs.DirEntry, _ error) error {
			return os.Chown(path, int(account.Uid), int(account.Gid))
		}))
	}
	d.start(s)
	d.standby = s
	d.exec(d.primary, "ALTER SYSTEM SET synchronous_standby_names = '*'")
	d.exec(d.primary, "SELECT pg_reload_conf()")
	d.awaitStandby()
}

// awaitStandby ends with a commit, which returns only when the standby has all that came before it.
func (d *database) awaitStandby() {
	harness.WaitUntil(d.t, func() bool {
		return d.exec(d.primary, "SELECT FROM pg_stat_replication WHERE sync_state = 'sync'") > 0
	}, "the standby is synchronous")
	d.exec(d.primary, "SELECT pg_logical_emit_message(true, 'chaos', '')")
}

func (d *database) exec(s *server, sql string) (rows int64) {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, s.URL)
	require.NoError(d.t, err)
	defer conn.Close(ctx)
	tag, err := conn.Exec(ctx, sql)
	require.NoError(d.t, err)
	return tag.RowsAffected()
}

// crash stops the primary without a checkpoint, and lets it recover.
func (d *database) crash() {
	d.primary.Crash()
	d.start(d.primary)
	d.awaitStandby()
}

// failOver loses the primary for good.
func (d *database) failOver() {
	lost := d.primary
	lost.Crash()
	d.primary = d.standby
	require.EqualValues(d.t, 1, d.exec(d.primary, "SELECT WHERE pg_promote()"), "the standby is promoted")
	d.wire.Redirect(d.primary.address().Host)
	require.NoError(d.t, os.RemoveAll(lost.dir))
	d.addStandby()
}
