package egress

import (
	"net/netip"
	"slices"
)

// The blocks that IANA's special-purpose registries do not mark as globally reachable, and multicast.
var (
	reservedV4 = prefixes(
		"0.0.0.0/8",       // this network
		"10.0.0.0/8",      // private
		"100.64.0.0/10",   // carrier-grade NAT
		"127.0.0.0/8",     // loopback
		"169.254.0.0/16",  // link-local
		"172.16.0.0/12",   // private
		"192.0.0.0/24",    // protocol assignments
		"192.0.2.0/24",    // documentation
		"192.88.99.0/24",  // 6to4 relays
		"192.168.0.0/16",  // private
		"198.18.0.0/15",   // benchmarking
		"198.51.100.0/24", // documentation
		"203.0.113.0/24",  // documentation
		"224.0.0.0/3",     // multicast, reserved and broadcast
		// Not IANA's: Azure answers at this address from inside every virtual machine's host.
		"168.63.129.16/32",
	)
	reservedV6 = prefixes(
		"2001::/23",     // protocol assignments, Teredo among them
		"2001:db8::/32", // documentation
		"3fff::/20",     // documentation
	)
	globalV6  = netip.MustParsePrefix("2000::/3")
	nat64     = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour = netip.MustParsePrefix("2002::/16")
)

// Public reports whether addr belongs to the public internet. An IPv6 address that stands for an IPv4 one is judged
// as that.
func Public(addr netip.Addr) bool {
	addr = unwrap(addr)
	if addr.Is4() {
		return !contains(reservedV4, addr)
	}
	return globalV6.Contains(addr) && !contains(reservedV6, addr)
}

// unwrap returns the IPv4 address at which a mapped, NAT64 or 6to4 address ends up, and any other without its zone.
func unwrap(addr netip.Addr) netip.Addr {
	addr = addr.WithZone("").Unmap()
	raw := addr.As16()
	switch {
	case nat64.Contains(addr):
		return netip.AddrFrom4([4]byte(raw[12:]))
	case sixToFour.Contains(addr):
		return netip.AddrFrom4([4]byte(raw[2:]))
	}
	return addr
}

func contains(blocks []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(blocks, func(block netip.Prefix) bool { return block.Contains(addr) })
}

func prefixes(texts ...string) []netip.Prefix {
	blocks := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		blocks[i] = netip.MustParsePrefix(text)
	}
	return blocks
}
