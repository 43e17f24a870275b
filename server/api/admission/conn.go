package admission

import (
	"cmp"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
)

const (
	// callBytes estimates the stack and bookkeeping of a call that is waiting for its request.
	callBytes = 16 << 10
	// writeBytes is the most that is written at once, so that a slow reader shows progress and is not dropped.
	writeBytes = 256 << 10
)

// conn is a connection behind a [Gate].
type conn struct {
	net.Conn
	tcp      *net.TCPConn
	listener *listener
	// peer is the other end, and the only client unless that is a trusted proxy.
	peer *Client
	// proxy is the peer's address if it is a trusted proxy.
	proxy netip.Addr
	// reading holds a slot for each gRPC request of the peer that is being received.
	reading chan struct{}

	// Changing these two takes both the gate's lock and mu, so either is enough to read them.
	// forwarded is the clients that a proxy is using the connection for, by source key.
	forwarded map[string]*Client
	// owner is charged for the connection and its unfinished requests.
	owner *Client

	mu    sync.Mutex
	state state
	// backlogged is the clients with unsent bytes, which add up to those of state.
	backlogged []*Client
}

// state is what a connection holds. Its times are in the gate's ticks.
type state struct {
	// calls counts the calls in progress, arriving those of them that wait for their request, and queued those
	// of the arriving that flow control keeps from sending more than [SmallBody].
	calls, arriving, queued int64

	// read is the bytes received for requests that are not complete yet.
	read int64
	// expected is the buffer space allocated in advance for those requests.
	expected int64
	// unfinished is the memory that those requests take. It is derived from the fields above.
	unfinished int64
	// unsent is the bytes of responses that the client has not read.
	unsent int64

	// activeAt is when anything was last read or written.
	activeAt int64
	// wroteAt is when the unsent responses last made progress.
	wroteAt int64
	// arrivedAt is when the wait for the arriving requests began, or one of them last completed.
	arrivedAt int64

	closed bool
}

// busy reports whether the node is working on a call, in which case the client has reason to be silent.
func (s state) busy() bool { return s.calls > s.arriving }

func (s *state) addUnsent(bytes, now int64) {
	if s.unsent == 0 {
		s.wroteAt = now
	}
	s.unsent += bytes
}

// localAddr carries the connection to handlers, since both kinds of server put the local address in the context.
type localAddr struct {
	net.Addr
	conn *conn
}

// LocalAddr implements [net.Conn].
func (c *conn) LocalAddr() net.Addr { return localAddr{c.Conn.LocalAddr(), c} }

// ConnState is for [http.Server.ConnState]. It notes that a connection holds nothing between requests.
func ConnState(conn net.Conn, now http.ConnState) {
	if now == http.StateIdle {
		conn.LocalAddr().(localAddr).conn.update(func(s *state) { s.read, s.unsent = 0, 0 })
	}
}

func (c *conn) now() int64 { return c.listener.gate.now.Load() }

func (c *conn) snapshot() state {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state
}

// update applies fn, and adds the difference to the totals of the clients' addresses and of the gate.
func (c *conn) update(fn func(*state)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s, g := &c.state, c.listener.gate
	unfinished, unsent := s.unfinished, s.unsent
	fn(s)
	// read also collects framing and the bytes of abandoned requests, so cap it at what can really be held.
	s.read = min(s.read, max(s.arriving-s.queued, 1)*c.listener.requestBytes+s.queued*SmallBody)
	s.unfinished = max(s.read, s.expected) + s.arriving*callBytes
	if s.closed {
		s.unfinished, s.unsent = 0, 0
	}
	if delta := s.unfinished - unfinished; delta != 0 {
		c.owner.source.unfinished.Add(delta)
		g.unfinished.Add(delta)
	}
	if delta := s.unsent - unsent; delta != 0 {
		g.unsent.Add(delta)
	}
	c.apportionUnsent()
}

// apportionUnsent makes the clients' unsent bytes add up to the connection's again.
//
// The gate cannot see which stream of a shared connection a write belongs to. It credits the smallest backlog
// first: HTTP/2 serves in rotation all streams that are being read, so what remains belongs to those that are not.
func (c *conn) apportionUnsent() {
	written := -c.state.unsent
	for _, client := range c.backlogged {
		written += client.unsent
	}
	if written < 0 {
		c.owner.charge(-written)
	}
	for written > 0 {
		client := slices.MinFunc(c.backlogged, func(a, b *Client) int { return cmp.Compare(a.unsent, b.unsent) })
		credit := min(written, client.unsent)
		client.charge(-credit)
		written -= credit
	}
}

// grow is update for a change that may take the unfinished requests over their budget.
func (c *conn) grow(fn func(*state)) {
	c.update(fn)
	if g := c.listener.gate; g.unfinished.Load() > g.Bytes {
		g.shed()
	}
}

// Read implements [net.Conn].
func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.grow(func(s *state) { s.read, s.activeAt = s.read+int64(n), c.now() })
	}
	return n, err
}

// Write implements [net.Conn].
func (c *conn) Write(p []byte) (written int, err error) {
	for part := range slices.Chunk(p, writeBytes) {
		// Count only what [Client.AddUnsent] has not announced already.
		c.update(func(s *state) { s.addUnsent(max(int64(len(p)-written)-s.unsent, 0), c.now()) })
		n, err := c.Conn.Write(part)
		written += n
		c.update(func(s *state) {
			s.unsent, s.wroteAt, s.activeAt = max(s.unsent-int64(n), 0), c.now(), c.now()
			if s.arriving == 0 { // A request that is being answered is no longer held.
				s.read = 0
			}
		})
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// CloseWrite lets an HTTP server half-close after an early response, so that the client can still read it.
func (c *conn) CloseWrite() error { return c.tcp.CloseWrite() }

// Close implements [net.Conn].
func (c *conn) Close() error {
	g := c.listener.gate
	g.mu.Lock()
	g.forget(c)
	g.mu.Unlock()
	return c.Conn.Close()
}
