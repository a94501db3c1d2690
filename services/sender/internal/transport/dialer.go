package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"net/url"

	"github.com/hookwharf/hookwharf/services/internal/egress"
)

// Dialer opens connections to the addresses that one egress guard admits. Set its fields before the first use.
type Dialer struct {
	Guard *egress.Guard
	// RequireTLS restricts unencrypted connections to the guard's allow list.
	RequireTLS bool
	// DialTCP connects to a checked address or to the proxy.
	DialTCP func(ctx context.Context, network, address string) (net.Conn, error)
	// Proxy, if set, is an http or https proxy that is asked to CONNECT to the checked address.
	Proxy *url.URL
	// GetTLSConfig returns the installation's trusted roots and client certificate. It returns the same pointer until
	// they change. Callers must not modify the result.
	GetTLSConfig func() *tls.Config

	resolverProbe, proxyProbe probe
}

// Dial resolves and checks the host of address, which is host:port, and connects to it. willEncrypt states that the
// caller will use TLS on the connection. ctx bounds only the connecting; Dial may outlast it by probeTimeout while it
// determines whether a failure is a local fault. Every error is an *Error.
func (d *Dialer) Dial(ctx context.Context, address string, willEncrypt bool) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, &Error{Code: CodeInvalidRequest, Detail: "the destination's address is not host:port"}
	}
	addrs, err := d.resolveHost(ctx, host, d.RequireTLS && !willEncrypt)
	if err != nil {
		return nil, err
	}
	return raceAddresses(ctx, addrs, func(ctx context.Context, addr netip.Addr) (net.Conn, error) {
		return d.dialAddress(ctx, net.JoinHostPort(addr.String(), port))
	})
}

// resolveHost returns the checked addresses of host. A timeout or SERVFAIL is attributed to host only if it happens
// twice with a successful probe after each, since the resolver may fail or recover between a lookup and its probe.
func (d *Dialer) resolveHost(ctx context.Context, host string, allowListOnly bool) ([]netip.Addr, error) {
	for isRetry := false; ; isRetry = true {
		lookupCtx, stop := d.resolverProbe.cancelOnFault(ctx, d.checkResolver)
		addrs, err := d.Guard.Resolve(lookupCtx, host, allowListOnly)
		fault := stop()
		denied, isDenied := errors.AsType[*egress.DeniedError](err)
		dnsError, isDNSError := errors.AsType[*net.DNSError](err)
		switch {
		case err == nil && len(addrs) > 0:
			return addrs, nil
		case isDenied && denied.Public:
			return nil, &Error{Code: CodeDestinationDenied, Detail: "connections to this host must use TLS", Cause: err}
		case isDenied:
			return nil, &Error{Code: CodeDestinationDenied, Detail: "the host has an address that this installation may not reach", Cause: err}
		case err == nil, isDNSError && dnsError.IsNotFound:
			return nil, &Error{Code: CodeDNSFailure, Detail: "the host name has no address in DNS", Cause: err}
		case isOutOfDescriptors(err):
			fault = newLocalFaultError(FaultFileDescriptors, err)
		case fault == nil:
			fault = d.resolverProbe.run(d.checkResolver)
		}
		if fault != nil {
			return nil, fault
		}
		if !isRetry && ctx.Err() == nil {
			continue
		}
		if isTimeout(err) {
			return nil, &Error{Code: CodeDNSFailure, Detail: "the DNS lookup of the host name timed out", Cause: err}
		}
		return nil, &Error{Code: CodeDNSFailure, Detail: "the name servers of the host name returned an error", Cause: err}
	}
}

func (d *Dialer) checkResolver(ctx context.Context) error {
	if err := d.Guard.CheckResolver(ctx); err != nil {
		return newLocalFaultError(FaultResolver, err)
	}
	return nil
}

// DialTLS is Dial followed by a TLS handshake with a copy of config whose ServerName is the host of address.
func (d *Dialer) DialTLS(ctx context.Context, address string, config *tls.Config) (*tls.Conn, error) {
	conn, err := d.Dial(ctx, address, true)
	if err != nil {
		return nil, err
	}
	config = config.Clone()
	config.ServerName, _, _ = net.SplitHostPort(address) // validated by Dial
	tlsConn := tls.Client(conn, config)
	if err := tlsConn.HandshakeContext(ctx); err != nil {
		CloseSocket(conn)
		return nil, classifyHandshakeError(err)
	}
	return tlsConn, nil
}

func (d *Dialer) dialAddress(ctx context.Context, address string) (net.Conn, error) {
	if d.Proxy != nil {
		return d.dialThroughProxy(ctx, address)
	}
	conn, err := d.DialTCP(ctx, "tcp", address)
	if err != nil {
		return nil, classifyDialError(err)
	}
	return conn, nil
}

// GetSocket returns the connection beneath all the TLS layers of conn.
func GetSocket(conn net.Conn) net.Conn {
	for {
		tlsConn, ok := conn.(*tls.Conn)
		if !ok {
			return conn
		}
		conn = tlsConn.NetConn()
	}
}

// CloseSocket closes conn without blocking, which tls.Conn.Close may do while it sends close_notify.
func CloseSocket(conn net.Conn) { _ = GetSocket(conn).Close() }
