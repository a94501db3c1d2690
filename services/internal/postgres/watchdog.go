package postgres

import (
	"context"
	"crypto/tls"
	"log/slog"
	"maps"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

// With these values an unresponsive connection is closed after 2 to 2.5 seconds, once new connections work.
const (
	checkInterval     = 500 * time.Millisecond
	checksBeforeProbe = 2
	// A single probe could fall between the end of a statement and the arrival of its response.
	probesBeforeClose = 3
	probeTimeout      = 3 * time.Second
)

var (
	sqlIsBackendWorking    = statement("IsBackendWorking")
	sqlIsAnyBackendWorking = statement("IsAnyBackendWorking")
	sqlTerminateBackend    = statement("TerminateBackend")
)

// watchdog closes connections whose peer disappeared without a TCP reset, as in a failover. A timeout cannot tell those
// from a long lock wait, and a proxy may keep acknowledging TCP keepalives. So when a request has had no response for
// a second, the watchdog asks the server, on a separate connection, whether it is executing that request. While the
// server cannot be reached, nothing is closed.
type watchdog struct {
	config *pgx.ConnConfig
	stop   func()

	mutex    sync.Mutex
	backends map[*socket]backend

	// Owned by the goroutine, and open only while a connection is stalled.
	probeConn *pgx.Conn
}

func newWatchdog(config *pgx.ConnConfig) *watchdog {
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	return &watchdog{config: config, backends: map[*socket]backend{}}
}

func (w *watchdog) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := w.config.DialFunc(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &socket{Conn: conn, onClose: w.unwatch}, nil
}

// watch starts monitoring conn, which came from dial.
func (w *watchdog) watch(conn net.Conn, server backend) {
	if encrypted, ok := conn.(*tls.Conn); ok {
		conn = encrypted.NetConn()
	}
	if watched, ok := conn.(*socket); ok {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		w.backends[watched] = server
	}
}

func (w *watchdog) unwatch(watched *socket) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	delete(w.backends, watched)
}

// start runs the watchdog until w.stop is called. resetPool must discard the pool's idle connections.
func (w *watchdog) start(ctx context.Context, resetPool func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	w.stop = func() {
		cancel()
		running.Wait()
	}
	running.Go(func() {
		defer w.closeProbeConn(ctx)
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(checkInterval):
				w.checkSockets(ctx, resetPool)
			}
		}
	})
}

func (w *watchdog) checkSockets(ctx context.Context, resetPool func()) {
	w.mutex.Lock()
	backends := maps.Clone(w.backends)
	w.mutex.Unlock()

	var stalled, unresponsive []*socket
	for watched := range backends {
		watched.updateProgress()
		if watched.stalledChecks >= checksBeforeProbe {
			stalled = append(stalled, watched)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if len(stalled) == 0 {
		w.closeProbeConn(ctx)
		return
	}
	for _, watched := range stalled {
		isWorking, err := w.probeBackend(ctx, backends[watched])
		if err != nil {
			w.closeProbeConn(ctx)
			return
		}
		if isWorking {
			watched.failedProbes = 0
		} else if watched.failedProbes++; watched.failedProbes >= probesBeforeClose && watched.isStalled() {
			unresponsive = append(unresponsive, watched)
		}
	}
	if len(unresponsive) == 0 {
		return
	}

	slog.WarnContext(ctx, "closing database connections that stopped responding; the server is not executing their statements",
		"connections", len(unresponsive))
	// The other connections have probably been lost too. Discard the idle ones before any caller retries, and probe
	// those that stalled in the middle of a response.
	resetPool()
	for watched := range backends {
		watched.isAwaitingResponse.Store(true)
	}
	for _, watched := range unresponsive {
		_ = watched.Close()
		// If only the network path failed, the backend still holds its transaction's locks.
		if server := backends[watched]; !server.IsPooled {
			_, _ = w.probeConn.Exec(ctx, sqlTerminateBackend, server.PID, server.ClientPort, server.ServerStartedAt)
		}
	}
}

func (w *watchdog) probeBackend(ctx context.Context, server backend) (isWorking bool, err error) {
	if w.probeConn == nil {
		if w.probeConn, err = pgx.ConnectConfig(ctx, w.config); err != nil {
			return false, err
		}
	}
	if server.IsPooled {
		err = w.probeConn.QueryRow(ctx, sqlIsAnyBackendWorking).Scan(&isWorking)
	} else {
		err = w.probeConn.QueryRow(ctx, sqlIsBackendWorking, server.PID, server.ClientPort, server.ServerStartedAt).Scan(&isWorking)
	}
	return isWorking, err
}

func (w *watchdog) closeProbeConn(ctx context.Context) {
	if w.probeConn != nil {
		_ = w.probeConn.Close(ctx)
		w.probeConn = nil
	}
}
