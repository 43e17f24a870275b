// Package admission bounds what clients can make a node hold: connections, requests that have not fully
// arrived, and responses that have not been read.
//
// Most of that is held before the caller is authenticated, so a limit that refused new connections would let
// anyone lock the real senders out. A full [Gate] instead drops a connection of the address that holds the
// most. Behind a trusted proxy, that is the address in X-Forwarded-For.
//
// The gate wraps each listener and so counts every byte. Servers tell it where requests begin and end through
// a [Client]. [Bodies] is the memory budget for large requests, and [CallerLimiter] queues the costly calls
// of one caller.
package admission

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// tick is the resolution of the gate's clock. Reads and writes load a counter, which is cheaper than time.Now.
	tick = 250 * time.Millisecond
	// drainTimeout is how long a stopping node waits for an inactive client.
	drainTimeout = 2 * time.Second
	// overBudgetTimeout is how long a client may read nothing while unsent responses exceed their budget.
	overBudgetTimeout = 750 * time.Millisecond
)

// Reason says why a connection was dropped.
type Reason string

// The reasons, which are also the values of a metric label.
const (
	TooManyConnections Reason = "connections"
	OverBudget         Reason = "memory"
	Stalled            Reason = "stalled"
)

// Options configures a [Gate].
type Options struct {
	// Connections bounds the connections of each listener.
	Connections int
	// Bytes is the budget for the unfinished requests of all listeners. Unsent responses get as much again.
	Bytes int64
	// Bodies holds the large requests that have arrived.
	Bodies *Bodies
	// Timeout is how long a request may take to arrive, and how long a client may leave a response unread.
	Timeout time.Duration
	// Dropped is called for each connection that the gate closes.
	Dropped func(Reason)
}

// Gate tracks the connections of a node, and drops those that it cannot afford.
type Gate struct {
	Options
	usage
	now atomic.Int64 // in ticks

	anonymousStreams *semaphore.Weighted
	// forwardedReads limits the gRPC requests that each client behind a proxy may have unfinished.
	forwardedReads CallerLimiter

	// mu is taken before the lock of any connection.
	mu      sync.Mutex
	conns   map[*conn]struct{}
	sources map[string]*source
}

// usage is the memory held for clients, in bytes.
type usage struct{ unfinished, unsent atomic.Int64 }

// source is what one client address holds, over all connections. The gate's lock guards its counts.
type source struct {
	usage
	key string
	// conns is how many connections are charged to the address.
	conns int
	// refs is how many [Client] values point here. The gate forgets the address at zero.
	refs int
}

// New returns a gate, which needs [Gate.Run].
func New(opts Options) *Gate {
	return &Gate{
		Options:          opts,
		anonymousStreams: semaphore.NewWeighted(maxAnonymousStreams),
		forwardedReads:   CallerLimiter{Concurrency: concurrentReads, Capacity: maxForwardedReads},
		conns:            map[*conn]struct{}{},
		sources:          map[string]*source{},
	}
}

// Run drops stalled connections until ctx ends. Once draining has ended, it drops inactive ones too.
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

// sweep advances the clock by one tick and applies the timeouts.
func (g *Gate) sweep(draining bool) {
	now := g.now.Add(1)
	since := func(then int64) time.Duration { return time.Duration(now-then-1) * tick }
	g.mu.Lock()
	defer g.mu.Unlock()
	for c := range g.conns {
		c.pruneForwarded()
		s := c.snapshot()
		switch {
		case s.unsent > 0 && since(s.wroteAt) >= overBudgetTimeout && g.unsent.Load() > g.Bytes:
			g.drop(c, OverBudget)
		case s.busy():
		case s.unsent > 0 && since(s.wroteAt) > g.Timeout,
			// The extra second lets the request's own timeout fire first, which answers with an error.
			s.arriving > 0 && since(s.arrivedAt) > g.Timeout+time.Second,
			draining && since(s.activeAt) > drainTimeout:
			g.drop(c, Stalled)
		}
	}
}

// shed drops connections until the unfinished requests fit their budget.
func (g *Gate) shed() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.unfinished.Load() > g.Bytes {
		if !g.dropWorst(OverBudget, func(c *conn, s state) (rank, bool) {
			return rank{c.owner.source.unfinished.Load(), s.unfinished}, s.unfinished > 0
		}) {
			return
		}
	}
}

// rank orders connections first by their address, and then among those of one address.
type rank [2]int64

// dropWorst drops the eligible connection with the highest rank, and reports whether there was one.
func (g *Gate) dropWorst(why Reason, rankOf func(*conn, state) (r rank, eligible bool)) bool {
	var worst *conn
	var highest rank
	for c := range g.conns {
		if r, eligible := rankOf(c, c.snapshot()); eligible && (worst == nil || slices.Compare(r[:], highest[:]) > 0) {
			worst, highest = c, r
		}
	}
	if worst != nil {
		g.drop(worst, why)
	}
	return worst != nil
}

func (g *Gate) drop(c *conn, why Reason) {
	g.forget(c)
	_ = c.tcp.SetLinger(0) // Otherwise the kernel would keep the unsent bytes after the close.
	_ = c.tcp.Close()
	g.Dropped(why)
}

// forget releases all that is counted for c. A second call does nothing.
func (g *Gate) forget(c *conn) {
	if _, known := g.conns[c]; !known {
		return
	}
	delete(g.conns, c)
	c.update(func(s *state) { s.closed = true })
	c.listener.conns--
	c.owner.source.conns--
	g.release(c.peer.source)
	for _, client := range c.forwarded {
		g.release(client.source)
	}
}

// retain returns the source with the given key, which the caller must release. Both need the gate's lock.
func (g *Gate) retain(key string) *source {
	s := g.sources[key]
	if s == nil {
		s = &source{key: key}
		g.sources[key] = s
	}
	s.refs++
	return s
}

func (g *Gate) release(s *source) {
	if s.refs--; s.refs == 0 {
		delete(g.sources, s.key)
	}
}
