package egress

import (
	"context"
	"errors"
	"net"
	"net/netip"
)

// Resolver looks names up. *net.Resolver is one.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// NewResolver queries the DNS server at host:port, or the system's when server is empty.
func NewResolver(server string) Resolver {
	if server == "" {
		return net.DefaultResolver
	}
	dial := func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server)
	}
	return &serverResolver{server: server, resolver: &net.Resolver{PreferGo: true, Dial: dial}}
}

// serverResolver queries one DNS server, and names it in errors. net.Resolver names the server in resolv.conf, even if
// its Dial connects to another.
type serverResolver struct {
	server   string
	resolver *net.Resolver
}

func (r *serverResolver) LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error) {
	addrs, err := r.resolver.LookupNetIP(ctx, network, host)
	return addrs, r.replaceServer(err)
}

// LookupNS is for Guard.CheckResolver.
func (r *serverResolver) LookupNS(ctx context.Context, name string) ([]*net.NS, error) {
	records, err := r.resolver.LookupNS(ctx, name)
	return records, r.replaceServer(err)
}

func (r *serverResolver) replaceServer(err error) error {
	dnsError, ok := errors.AsType[*net.DNSError](err)
	if !ok {
		return err
	}
	replaced := *dnsError // concurrent lookups of one name share the error
	replaced.Server = r.server
	return &replaced
}
