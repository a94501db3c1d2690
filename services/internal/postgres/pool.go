package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const connectTimeout = 5 * time.Second

var (
	sqlDescribeBackend    = statement("DescribeBackend")
	sqlDisableTranscoding = statement("DisableTranscoding")
	sqlConfigureSession   = statement("ConfigureSession")
)

// ErrBadURL stands in for the parser's error, which may quote the password.
var ErrBadURL = errors.New("the database URL is not valid; it looks like postgres://user:password@host:5432/database")

// Pool is the services' connection pool. Whatever the database's defaults are, its statements run at read committed,
// with synchronous_commit at least on, and without statement_timeout or JIT compilation.
//
// A direct connection gets those settings once, for its session. Behind a pooler, where consecutive transactions may
// run in different sessions, each transaction sets them in its first round trip; see transaction.go. A connection
// taken with Acquire bypasses that.
type Pool struct {
	*pgxpool.Pool

	watchdog *watchdog
	// The caller guarantees that a connection keeps its session, even through a pooler.
	hasStableSessions bool
}

// backend identifies the server process that was behind a connection when it was opened.
type backend struct {
	PID                   uint32
	ClientPort            int32
	ServerStartedAt       time.Time
	HasSingleByteEncoding bool
	// The connection leads through a pooler, so the other fields may not describe its later transactions.
	IsPooled bool `db:"-"`
}

// Open creates a pool of at most size connections. It connects on first use.
func Open(ctx context.Context, url string, size int) (*Pool, error) {
	return open(ctx, url, size, &Pool{})
}

// OpenSessions is Open for a caller that needs session state, such as a session-level lock. url must not lead through
// a pooler in transaction mode.
func OpenSessions(ctx context.Context, url string, size int) (*Pool, error) {
	return open(ctx, url, size, &Pool{hasStableSessions: true})
}

func open(ctx context.Context, url string, size int, pool *Pool) (*Pool, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, ErrBadURL
	}
	config.MaxConns = int32(size)
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	// After a failover, the old primary may come back as a standby.
	if config.ConnConfig.ValidateConnect == nil {
		config.ConnConfig.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	config.ConnConfig.RuntimeParams["client_encoding"] = "UTF8"
	config.ConnConfig.OnPgError = func(_ *pgconn.PgConn, err *pgconn.PgError) (keep bool) {
		return err.Code != readOnlyTransaction && !strings.EqualFold(err.Severity, "FATAL")
	}
	pool.watchdog = newWatchdog(config.ConnConfig.Copy())
	config.ConnConfig.DialFunc = pool.watchdog.dial
	config.AfterConnect = pool.configureConnection
	if pool.Pool, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		return nil, fmt.Errorf("open the database: %w", err)
	}
	pool.watchdog.start(context.WithoutCancel(ctx), pool.Reset)
	return pool, nil
}

// Close closes all connections, and blocks until those in use are released.
func (p *Pool) Close() {
	p.Pool.Close()
	p.watchdog.stop()
}

func (p *Pool) configureConnection(ctx context.Context, conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, conn.Config().ConnectTimeout)
	defer cancel()
	sizePayloads(conn)
	server, err := One[backend](ctx, conn, sqlDescribeBackend, pgx.QueryExecModeExec)
	if err != nil {
		return fmt.Errorf("identify the database backend: %w", err)
	}
	// A pooler invents the PID that it reports in the handshake.
	server.IsPooled = server.PID != conn.PgConn().PID() && !p.hasStableSessions
	// A single-byte encoding such as LATIN1 cannot represent most of Unicode, but accepts any bytes. Text is stored
	// there as untranscoded UTF-8, so that no character can fail a statement.
	if server.HasSingleByteEncoding {
		if _, err := conn.Exec(ctx, sqlDisableTranscoding); err != nil {
			return fmt.Errorf("set client_encoding: %w", err)
		}
	}
	if !server.IsPooled {
		if _, err := conn.Exec(ctx, sqlConfigureSession); err != nil {
			return fmt.Errorf("configure the database session: %w", err)
		}
	}
	conn.PgConn().CustomData()[isPooledKey] = server.IsPooled
	p.watchdog.watch(conn.PgConn().Conn(), server)
	return nil
}

const isPooledKey = "isPooled"

func isPooled(conn *pgxpool.Conn) bool {
	return conn.Conn().PgConn().CustomData()[isPooledKey] == true
}
