// Package egress decides where a webhook may go: to public addresses, and to the private ones that the operator
// lists. Registration asks it about a URL, and the sender about the addresses that it is about to dial.
package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
)

// The settings that hold the two allow lists and the deny list.
const (
	OperatorSetting = "HOOKWHARF_EGRESS_ALLOW"
	TeamSetting     = "HOOKWHARF_TEAM_EGRESS_ALLOW"
	DenySetting     = "HOOKWHARF_EGRESS_DENY"
)

// Guard applies one list.
type Guard struct {
	allow, deny []netip.Prefix
	setting     string
	resolver    Resolver
}

// New makes a guard that also admits the networks in allow. Its refusals name setting as the way to admit more.
func New(allow []netip.Prefix, setting string, resolver Resolver) *Guard {
	return &Guard{allow: allow, setting: setting, resolver: resolver}
}

// WithDenyList returns a copy of g that refuses the networks in deny, even if they are public or on its allow list.
func (g *Guard) WithDenyList(deny []netip.Prefix) *Guard {
	restricted := *g
	restricted.deny = deny
	return &restricted
}

// DeniedError says why a host may not be reached. It does not give away what a name resolves to.
type DeniedError struct {
	Host    string
	Setting string
	// Public: the address is refused only because the request would not be encrypted.
	Public bool
}

func (e *DeniedError) Error() string {
	if e.Setting == DenySetting {
		return fmt.Sprintf("%q is in a network that the operator denies with %s", e.Host, e.Setting)
	}
	if e.Public {
		return fmt.Sprintf("plain HTTP goes only to the networks in %s, and %q is not in one", e.Setting, e.Host)
	}
	return fmt.Sprintf("%q is not a public address; the operator can admit its network with %s", e.Host, e.Setting)
}

// Resolve returns host's addresses if every one of them may be reached, and else a *DeniedError or the resolver's
// error. With listedOnly, public addresses are refused too. Dial what it returns, never the name: a second lookup
// could answer differently.
func (g *Guard) Resolve(ctx context.Context, host string, listedOnly bool) ([]netip.Addr, error) {
	addrs, err := g.lookup(ctx, host)
	if err != nil {
		return nil, err
	}
	for _, addr := range addrs {
		if isListed(g.deny, addr) {
			return nil, &DeniedError{Host: host, Setting: DenySetting}
		}
		if isListed(g.allow, addr) {
			continue
		}
		if public := Public(addr); !public || listedOnly {
			return nil, &DeniedError{Host: host, Setting: g.setting, Public: public}
		}
	}
	return addrs, nil
}

// isListed reports whether networks contain addr, or the IPv4 address that it embeds.
func isListed(networks []netip.Prefix, addr netip.Addr) bool {
	return contains(networks, addr.WithZone("")) || contains(networks, unwrap(addr))
}

// CheckResolver queries the NS records of the root zone, which no receiver controls. It returns an error if the query
// times out, cannot be sent or gets SERVFAIL. Any other answer, including NXDOMAIN and REFUSED, shows a working resolver.
func (g *Guard) CheckResolver(ctx context.Context) error {
	resolver, ok := g.resolver.(interface {
		LookupNS(ctx context.Context, name string) ([]*net.NS, error)
	})
	if !ok {
		return nil
	}
	_, err := resolver.LookupNS(ctx, ".")
	if dnsError, ok := errors.AsType[*net.DNSError](err); ok && dnsError.Temporary() {
		return fmt.Errorf("query the NS records of the root zone: %w", err)
	}
	return nil
}

func (g *Guard) lookup(ctx context.Context, host string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr.Unmap()}, nil
	}
	found, err := g.resolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return nil, fmt.Errorf("resolve the destination: %w", err)
	}
	addrs := make([]netip.Addr, len(found))
	for i, addr := range found {
		addrs[i] = addr.Unmap()
	}
	return addrs, nil
}
