package transport

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"time"
)

const (
	// attemptDelay is the Connection Attempt Delay of RFC 8305.
	attemptDelay = 250 * time.Millisecond
	// maxPendingDials bounds the descriptors that one request uses for a name with many unresponsive addresses.
	maxPendingDials = 3
	// blockingDialTimeout ends a dial that keeps further addresses from being tried.
	blockingDialTimeout = 2 * time.Second
)

type dialFunc func(ctx context.Context, addr netip.Addr) (net.Conn, error)

type dialResult struct {
	index int
	conn  net.Conn
	err   error
}

// raceAddresses dials addrs in the manner of RFC 8305 and returns the first connection. If all fail, it returns a local
// fault if there was one, and otherwise the first address's error.
func raceAddresses(ctx context.Context, addrs []netip.Addr, dial dialFunc) (net.Conn, error) {
	if len(addrs) == 1 {
		return dial(ctx, addrs[0])
	}
	addrs = interleaveFamilies(addrs)
	raceCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	results, finished := make(chan dialResult), make(chan struct{})
	defer close(finished)
	runDial := func(index int) {
		dialCtx := raceCtx
		if index+maxPendingDials < len(addrs) {
			var cancelDial context.CancelFunc
			dialCtx, cancelDial = context.WithTimeout(raceCtx, blockingDialTimeout)
			defer cancelDial()
		}
		conn, err := dial(dialCtx, addrs[index])
		select {
		case results <- dialResult{index, conn, err}:
		case <-finished:
			if err == nil {
				CloseSocket(conn)
			}
		}
	}

	var firstErr, fault error
	for nextIndex, pendingCount := 0, 0; ; {
		var nextDial <-chan time.Time
		if nextIndex < len(addrs) && pendingCount < maxPendingDials && fault == nil && (nextIndex == 0 || ctx.Err() == nil) {
			go runDial(nextIndex)
			nextIndex++
			pendingCount++
			nextDial = time.After(attemptDelay)
		}
		if pendingCount == 0 && fault != nil {
			return nil, fault
		}
		if pendingCount == 0 {
			return nil, firstErr
		}
		select {
		case <-nextDial:
		case result := <-results:
			pendingCount--
			if result.err == nil {
				return result.conn, nil
			}
			if classified, ok := errors.AsType[*Error](result.err); ok && classified.LocalFault != "" {
				fault = result.err
			} else if result.index == 0 {
				firstErr = result.err
			}
		}
	}
}

// interleaveFamilies alternates IPv4 and IPv6. IPv4 is first: without a route it fails at once, while IPv6 often hangs.
func interleaveFamilies(addrs []netip.Addr) []netip.Addr {
	var ipv4, ipv6 []netip.Addr
	for _, addr := range addrs {
		if addr.Is4() {
			ipv4 = append(ipv4, addr)
		} else {
			ipv6 = append(ipv6, addr)
		}
	}
	interleaved := make([]netip.Addr, 0, len(addrs))
	for index := range max(len(ipv4), len(ipv6)) {
		if index < len(ipv4) {
			interleaved = append(interleaved, ipv4[index])
		}
		if index < len(ipv6) {
			interleaved = append(interleaved, ipv6[index])
		}
	}
	return interleaved
}
