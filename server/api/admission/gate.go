// Package admission bounds what clients can make a node hold: connections, requests that have not wholly
// arrived, and answers that have not been taken.
//
// Most of that is held before anyone knows who is calling, so a limit that refused newcomers would let
// strangers lock the real senders out. A full [Gate] makes room instead, at the cost of the address that
// holds the most.
//
// The gate wraps each listener and so sees every byte of a [Conn]. [Bodies] is the memory for large
// requests, and [CallerLimiter] queues the costly calls of one caller.
package admission

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"example.com/bothy/server/base/ratelimit"
)

const (
	// tick is the gate's clock. Counting ticks spares each read and write a look at the real one.
	tick = 250 * time.Millisecond
	// drainPatience is how long a node that is stopping waits for a client that does nothing.
	drainPatience = 2 * time.Second
	// heavyPatience is how long a reader may take nothing while unsent answers are past their limit.
	heavyPatience = 750 * time.Millisecond
)

// Reason says why a connection was dropped.
type Reason string

// The reasons.
const (
	Crowded Reason = "connections"
	Heavy   Reason = "memory"
	Stalled Reason = "stalled"
)

// Options configures a [Gate].
type Options struct {
	// Connections bounds the connections of each listener.
	Connections int
	// Bytes bounds the unfinished requests of all listeners, and apart from that their unsent answers.
	Bytes int64
	// Bodies holds the large requests that have arrived.
	Bodies *Bodies
	// Patience is how long a request may take to arrive, and how long a reader may take nothing.
	Patience time.Duration
	// Dropped is told of each connection that the gate closes.
	Dropped func(Reason)
}

// Gate watches the connections of a node.
type Gate struct {
	Options
	load
	now         atomic.Int64 // in ticks
	openStreams *semaphore.Weighted

	mu      sync.Mutex
	conns   map[*Conn]struct{}
	sources map[string]*source
}

// load is memory that is held for clients.
type load struct{ unfinished, unsent atomic.Int64 }

// source is a client address. Its count is guarded by the gate's lock.
type source struct {
	load
	key   string
	count int
}

// New returns a gate, which needs [Gate.Run].
func New(opts Options) *Gate {
	return &Gate{Options: opts, openStreams: semaphore.NewWeighted(openStreams), conns: map[*Conn]struct{}{}, sources: map[string]*source{}}
}

// Run drops the clients that have stalled, until ctx ends. It has little patience once draining has ended.
func (g *Gate) Run(ctx, draining context.Context) {
	for ticks := time.Tick(tick); ; {
		select {
		case <-ticks:
			g.sweep(draining.Err() != nil)
		case <-ctx.Done():
			return
		}
	}
}

func (g *Gate) sweep(draining bool) {
	now := g.now.Add(1)
	since := func(then int64) time.Duration { return time.Duration(now-then-1) * tick }
	g.mu.Lock()
	defer g.mu.Unlock()
	for c := range g.conns {
		s := c.snapshot()
		switch {
		case s.unsent > 0 && since(s.wroteAt) >= heavyPatience && g.unsent.Load() > g.Bytes:
			g.drop(c, Heavy)
		case s.busy():
		case s.unsent > 0 && since(s.wroteAt) > g.Patience,
			s.arriving > 0 && since(s.arrivedAt) > g.Patience+time.Second, // HTTP gets to say why first.
			draining && since(s.activeAt) > drainPatience:
			g.drop(c, Stalled)
		}
	}
}

// shed drops connections until the unfinished requests fit.
func (g *Gate) shed() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.unfinished.Load() > g.Bytes {
		if !g.dropWorst(Heavy, func(c *Conn, s state) (rank, bool) {
			return rank{c.source.unfinished.Load(), s.unfinished}, s.unfinished > 0
		}) {
			return
		}
	}
}

// rank orders connections by their address, and then among those of one address.
type rank [2]int64

func (g *Gate) dropWorst(why Reason, judge func(*Conn, state) (r rank, eligible bool)) bool {
	var worst *Conn
	var highest rank
	for c := range g.conns {
		if r, eligible := judge(c, c.snapshot()); eligible && (worst == nil || slices.Compare(r[:], highest[:]) > 0) {
			worst, highest = c, r
		}
	}
	if worst != nil {
		g.drop(worst, why)
	}
	return worst != nil
}

func (g *Gate) drop(c *Conn, why Reason) {
	g.forget(c)
	_ = c.tcp.SetLinger(0) // Or the kernel would go on holding what the client does not take.
	_ = c.tcp.Close()
	g.Dropped(why)
}

func (g *Gate) forget(c *Conn) {
	if _, known := g.conns[c]; !known {
		return
	}
	delete(g.conns, c)
	c.change(func(s *state) { s.closed = true })
	c.listener.count--
	if c.source.count--; c.source.count == 0 {
		delete(g.sources, c.source.key)
	}
}

// Listen puts a TCP listener behind the gate. requestBytes is the most that its server holds of one request
// without having made room for it elsewhere.
func (g *Gate) Listen(tcp net.Listener, requestBytes int64) net.Listener {
	return &listener{Listener: tcp, gate: g, requestBytes: requestBytes}
}

type listener struct {
	net.Listener
	gate         *Gate
	requestBytes int64
	count        int // guarded by the gate's lock
}

// Accept implements [net.Listener]. The newcomer is the last choice for making room.
func (l *listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	g := l.gate
	peer, _ := netip.ParseAddrPort(accepted.RemoteAddr().String())
	key, now := ratelimit.IPKey(peer.Addr()), g.now.Load()

	g.mu.Lock()
	defer g.mu.Unlock()
	if g.sources[key] == nil {
		g.sources[key] = &source{key: key}
	}
	c := &Conn{
		Conn: accepted, tcp: accepted.(*net.TCPConn), listener: l, source: g.sources[key],
		reading: make(chan struct{}, readAtOnce), state: state{activeAt: now},
	}
	g.conns[c] = struct{}{}
	c.source.count++
	if l.count++; l.count > g.Connections {
		g.dropWorst(Crowded, func(other *Conn, s state) (rank, bool) {
			if other == c {
				return rank{int64(c.source.count), -1}, true
			}
			return rank{int64(other.source.count), now - s.activeAt}, other.listener == l && !s.busy()
		})
	}
	return c, nil
}
