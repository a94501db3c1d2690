package rpc

import (
	"context"
	"net"
	"net/netip"
	"time"

	"google.golang.org/grpc/resolver"

	"github.com/hookwharf/hookwharf/services/internal/wait"
)

const (
	scheme = "replicas"
	// gRPC's own resolver looks again only after a connection fails, so a new replica would get no work.
	resolveInterval = 5 * time.Second
)

// Resolver looks names up. *net.Resolver is one.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// replicas is a gRPC resolver that keeps looking its targets up.
type replicas struct {
	targets []string
	names   Resolver
	router  *router
}

func (replicas) Scheme() string { return scheme }

func (r replicas) Build(_ resolver.Target, conn resolver.ClientConn, _ resolver.BuildOptions) (resolver.Resolver, error) {
	ctx, cancel := context.WithCancel(context.Background())
	w := &watcher{replicas: r, conn: conn, known: map[string][]netip.Addr{}, cancel: cancel, done: make(chan struct{})}
	go w.run(ctx)
	return w, nil
}

type watcher struct {
	replicas
	conn resolver.ClientConn
	// A failed lookup keeps the target's last addresses.
	known  map[string][]netip.Addr
	cancel context.CancelFunc
	done   chan struct{}
}

func (w *watcher) run(ctx context.Context) {
	defer close(w.done)
	for {
		w.update(ctx)
		if !wait.Sleep(ctx, resolveInterval) {
			return
		}
	}
}

func (w *watcher) update(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, resolveInterval)
	defer cancel()
	var state resolver.State
	var failure error
	for _, target := range w.targets {
		host, port, _ := net.SplitHostPort(target) // validated with the configuration
		if found, err := w.names.LookupNetIP(ctx, "ip", host); err != nil {
			failure = err
		} else {
			w.known[target] = found
		}
		for _, ip := range w.known[target] {
			address := resolver.Address{Addr: net.JoinHostPort(ip.Unmap().String(), port)}
			state.Addresses = append(state.Addresses, address)
		}
	}
	w.router.isEnabled.Store(len(state.Addresses) > 1)
	if len(state.Addresses) == 0 {
		w.conn.ReportError(failure)
		return
	}
	_ = w.conn.UpdateState(state) // a refusal asks for another lookup, which is coming
}

func (*watcher) ResolveNow(resolver.ResolveNowOptions) {}

func (w *watcher) Close() {
	w.cancel()
	<-w.done
}
