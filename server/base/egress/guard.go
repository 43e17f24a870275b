package egress

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"
)

var (
	// private can be allowed by egress.allowed_cidrs.
	private = prefixes("10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "::1/128", "fc00::/7")
	// never cannot be allowed: unspecified, link-local, multicast and reserved addresses, and the
	// tunnels of 6to4 and Teredo. Nor can any of IPv6 that is neither private nor globalIPv6.
	never = prefixes("0.0.0.0/8", "169.254.0.0/16", "192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "198.18.0.0/15",
		"198.51.100.0/24", "203.0.113.0/24", "224.0.0.0/3", "2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20")
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
)

func prefixes(texts ...string) (list []netip.Prefix) {
	for _, text := range texts {
		list = append(list, netip.MustParsePrefix(text))
	}
	return list
}

func within(list []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(list, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// BlockedError refuses the address that a host has resolved to.
type BlockedError struct {
	Addr netip.Addr
	// Private says that egress.allowed_cidrs could allow it.
	Private bool
}

func (e *BlockedError) Error() string {
	if e.Private {
		return fmt.Sprintf("%s is a private address; add %q to egress.allowed_cidrs", e.Addr, netip.PrefixFrom(e.Addr, e.Addr.BitLen()))
	}
	return fmt.Sprintf("%s is a reserved address, which no setting allows", e.Addr)
}

// Guard opens connections only to addresses that deliveries may reach.
type Guard struct {
	// Allowed is egress.allowed_cidrs.
	Allowed []netip.Prefix
	// Resolve and Dial are those of a [net.Resolver] and a [net.Dialer].
	Resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
}

// Check returns a [BlockedError] unless addr may be dialled.
func (g Guard) Check(addr netip.Addr) error {
	addr = addr.WithZone("").Unmap()
	if nat64.Contains(addr) {
		// A network without IPv4 reaches public hosts this way. The private ones behind its translator
		// are not those that egress.allowed_cidrs means.
		if inner := addr.As16(); (Guard{}).Check(netip.AddrFrom4([4]byte(inner[12:]))) == nil {
			return nil
		}
	}
	switch {
	case within(private, addr):
		if !within(g.Allowed, addr) {
			return &BlockedError{Addr: addr, Private: true}
		}
	case within(never, addr), !addr.Is4() && !globalIPv6.Contains(addr):
		return &BlockedError{Addr: addr}
	}
	return nil
}

// Connect resolves a host once and dials the very addresses that it has checked, in turn, so a second
// answer from DNS cannot change the target.
func (g Guard) Connect(ctx context.Context, host string, port uint16) (net.Conn, error) {
	resolved, err := g.Resolve(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	var open []netip.Addr
	for _, addr := range resolved {
		if refusal := g.Check(addr); refusal == nil {
			open = append(open, addr.Unmap())
		} else {
			err = cmp.Or(err, refusal)
		}
	}
	for i, addr := range open {
		var conn net.Conn
		if conn, err = g.dial(ctx, net.JoinHostPort(addr.String(), strconv.Itoa(int(port))), len(open)-i); err == nil {
			return conn, nil
		}
	}
	return nil, cmp.Or[error](err, &net.DNSError{Err: "no address", Name: host, IsNotFound: true})
}

// dial gives one address its share of the time, so that one that does not answer leaves some for the rest.
func (g Guard) dial(ctx context.Context, address string, left int) (net.Conn, error) {
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/time.Duration(min(left, 3)))
		defer cancel()
	}
	return g.Dial(ctx, "tcp", address)
}
