package http

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hookwharf/hookwharf/services/sender/internal/transport"
)

// The memory limits of one Client, and the estimates that they are enforced with.
const (
	maxIdleBytes   = 48 << 20
	plainConnBytes = 2 << 10
	tlsConnBytes   = 16 << 10
	http2ConnBytes = 48 << 10

	maxHostTableBytes = 48 << 20
	// hostBytes includes the stack of the goroutine in which fasthttp closes a host's idle connections.
	hostBytes = 4 << 10
)

// hostKey identifies the requests that may share a connection.
type hostKey struct {
	isTLS     bool
	authority string
	identity  transport.TLSIdentity
}

// hostTable has a host for each recently used hostKey, and bounds their memory and idle connections.
type hostTable struct {
	// lifetime ends when the Client stops, which closes every connection.
	lifetime context.Context
	dialer   *transport.Dialer
	http2    *http.Transport

	maxIdleBytes, maxTableBytes int64
	maxConnAge                  time.Duration
	// minConnBytes is charged for any idle connection, so that maxIdleBytes also bounds descriptors.
	minConnBytes int64

	connectionCount, idleBytes atomic.Int64

	mu         sync.RWMutex
	hosts      map[hostKey]*host
	tableBytes int64
}

func newHostTable(lifetime context.Context, dialer *transport.Dialer) *hostTable {
	var descriptors syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &descriptors) // fails only for an unknown resource
	// A sender has two Clients, so a third of its descriptors remains for requests in flight.
	maxIdleCount := int64(min(max(descriptors.Cur/3, 1), maxIdleBytes))
	return &hostTable{
		lifetime: lifetime, dialer: dialer, http2: newHTTP2Transport(), hosts: map[hostKey]*host{},
		maxIdleBytes: maxIdleBytes, maxTableBytes: maxHostTableBytes, minConnBytes: maxIdleBytes / maxIdleCount, maxConnAge: maxConnAge,
	}
}

// getHost returns key's host. If the table is full, it returns a temporary one that keeps no connection. Evicting a host
// would free nothing, since its fasthttp goroutine cannot be stopped.
func (t *hostTable) getHost(key hostKey) *host {
	t.mu.RLock()
	found := t.hosts[key]
	if found != nil {
		found.usedAt.Store(time.Now().UnixNano())
	}
	t.mu.RUnlock()
	if found != nil {
		return found
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	if found = t.hosts[key]; found != nil {
		return found
	}
	created := newHost(t, key)
	if t.tableBytes+key.estimateBytes() <= t.maxTableBytes {
		created.isPooled = true
		t.hosts[key] = created
		t.tableBytes += key.estimateBytes()
	}
	return created
}

func (k hostKey) estimateBytes() int64 { return int64(hostBytes + k.identity.EstimateBytes()) }

// removeUnused removes the hosts that have no connection and have had no request for maxIdleTime.
func (t *hostTable) removeUnused(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, host := range t.hosts {
		if now.Sub(time.Unix(0, host.usedAt.Load())) > maxIdleTime && host.pool.ConnsCount() == 0 {
			delete(t.hosts, key)
			t.tableBytes -= key.estimateBytes()
		}
	}
}

// reserveIdle charges size to the idle limit, and reports whether it fits. At the limit it first closes the idle
// connections of a random host: least-recently-used eviction would always miss when more hosts than fit are used in turn.
func (t *hostTable) reserveIdle(size int64) bool {
	for range 2 {
		if t.idleBytes.Add(size) <= t.maxIdleBytes {
			return true
		}
		t.idleBytes.Add(-size)
		if evicted := t.findHostWithIdleConns(); evicted != nil {
			evicted.pool.CloseIdleConnections()
		}
	}
	return false
}

func (t *hostTable) findHostWithIdleConns() *host {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, host := range t.hosts {
		if host.pool.IdleConnsCount() > 0 {
			return host
		}
	}
	return nil
}
