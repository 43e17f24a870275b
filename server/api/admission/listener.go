package admission

import (
	"net"
	"net/netip"
	"slices"

	"example.com/bothy/server/base/ratelimit"
)

// Listen puts a TCP listener behind the gate. requestBytes is the most that its server holds of one request
// outside of [Bodies]. proxies are the peers whose X-Forwarded-For is believed.
func (g *Gate) Listen(tcp net.Listener, requestBytes int64, proxies []netip.Prefix) net.Listener {
	return &listener{Listener: tcp, gate: g, requestBytes: requestBytes, proxies: proxies}
}

type listener struct {
	net.Listener
	gate         *Gate
	requestBytes int64
	proxies      []netip.Prefix
	conns        int // guarded by the gate's lock
}

// Accept implements [net.Listener].
func (l *listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	peer, _ := netip.ParseAddrPort(accepted.RemoteAddr().String())
	return l.admit(accepted.(*net.TCPConn), peer.Addr().Unmap().WithZone("")), nil
}

// admit starts to track a connection, and makes room for it if the listener is full.
func (l *listener) admit(tcp *net.TCPConn, peer netip.Addr) *conn {
	g := l.gate
	c := &conn{Conn: tcp, tcp: tcp, listener: l, reading: make(chan struct{}, concurrentReads), state: state{activeAt: g.now.Load()}}
	if slices.ContainsFunc(l.proxies, func(p netip.Prefix) bool { return p.Contains(peer) }) {
		c.proxy, c.forwarded = peer, map[string]*Client{}
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	c.peer = &Client{conn: c, source: g.retain(ratelimit.IPKey(peer))}
	c.owner = c.peer
	c.owner.source.conns++
	g.conns[c] = struct{}{}
	if l.conns++; l.conns > g.Connections {
		l.evictFor(c)
	}
	return c
}

// evictFor drops the longest inactive connection of the address that has the most. It spares connections that
// the node is working for or that clients share, and drops the newcomer only if its address has no other to give.
func (l *listener) evictFor(newcomer *conn) {
	now := l.gate.now.Load()
	l.gate.dropWorst(TooManyConnections, func(c *conn, s state) (rank, bool) {
		conns := int64(c.owner.source.conns)
		if c == newcomer {
			return rank{conns, -1}, true
		}
		return rank{conns, now - s.activeAt}, c.listener == l && !s.busy() && len(c.forwarded) < 2
	})
}
