package sender

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/hookwharf/hookwharf/services/internal/wait"
)

const (
	resolveInterval = 3 * time.Second
	// A restarted materializer has nothing to deliver with until its senders are back, so they try often.
	minReconnectDelay = 50 * time.Millisecond
	maxReconnectDelay = time.Second
)

// replicas tracks the addresses of one name, and which of them have a stream.
type replicas struct {
	mu        sync.Mutex
	listed    []netip.Addr
	hasStream map[netip.Addr]bool
}

// setAddresses replaces the addresses, and returns those that need a stream.
func (r *replicas) setAddresses(addrs []netip.Addr) (added []netip.Addr) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listed = addrs
	for _, addr := range addrs {
		if !r.hasStream[addr] {
			r.hasStream[addr] = true
			added = append(added, addr)
		}
	}
	return added
}

// retainIfListed reports whether addr is still listed, and removes it if not.
func (r *replicas) retainIfListed(addr netip.Addr) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.listed, addr) {
		delete(r.hasStream, addr)
	}
	return r.hasStream[addr]
}

// discoverMaterializers maintains a stream to each address of name. An address that is removed from DNS keeps its open
// stream, because a draining materializer still accepts results.
func (s *Sender) discoverMaterializers(ctx context.Context, name string) error {
	host, port, err := net.SplitHostPort(name)
	if err != nil {
		return fmt.Errorf("a materializer's address is host:port: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	var streams sync.WaitGroup
	defer streams.Wait()
	defer cancel()

	known := &replicas{hasStream: map[netip.Addr]bool{}}
	for failing := false; ; {
		addrs, err := s.config.Resolver.LookupNetIP(ctx, "ip", host)
		if err == nil {
			addrs = known.setAddresses(addrs)
		} else if !failing && ctx.Err() == nil {
			s.config.Logger.Warn("cannot resolve the materializers; keeping those that are known", "name", host, "error", err)
		}
		failing = err != nil
		for _, addr := range addrs {
			address := net.JoinHostPort(addr.Unmap().String(), port)
			conn, err := s.dialMaterializer(address, name)
			if err != nil {
				return err
			}
			streams.Go(func() {
				defer conn.Close()
				s.maintainStream(ctx, conn, s.config.Logger.With("materializer", address), func() bool { return known.retainIfListed(addr) })
			})
		}
		if !wait.Sleep(ctx, resolveInterval) {
			return nil
		}
	}
}

// dialMaterializer connects to one address, and expects a certificate for the name.
func (s *Sender) dialMaterializer(address, name string) (*grpc.ClientConn, error) {
	conn, err := grpc.NewClient("passthrough:///"+address, append([]grpc.DialOption{grpc.WithAuthority(name)}, s.config.DialOptions...)...)
	if err != nil {
		return nil, fmt.Errorf("prepare a connection to the materializer at %s: %w", address, err)
	}
	return conn, nil
}
