package admission

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync"

	"google.golang.org/grpc/peer"
)

const (
	// callBytes stands for the stack and the bookkeeping of a call whose request is awaited.
	callBytes = 16 << 10
	// writeBytes is the most that is written at once, so that a slow reader is not taken for a stalled one.
	writeBytes = 256 << 10
	// readAtOnce is how many gRPC requests of one connection are received side by side.
	readAtOnce = 4
)

// Conn is a connection behind a [Gate]. Its server tells it of its calls, because the gate cannot see
// where a request ends.
type Conn struct {
	net.Conn
	tcp      *net.TCPConn
	listener *listener
	source   *source
	reading  chan struct{}

	mu    sync.Mutex
	state state
}

// state is what a connection holds. Its times are in the gate's ticks.
type state struct {
	// calls is how many are under way, and arriving how many of those still wait for their request.
	calls, arriving int64

	// read is the bytes that came in and belong to no finished request yet.
	read int64
	// expected is the buffer space that was set aside for the rest of those requests.
	expected int64
	// unfinished is the memory of requests that have not wholly arrived. It follows from the fields above.
	unfinished int64
	// unsent is the bytes of answers that the client has not taken.
	unsent int64

	// activeAt is when anything was last read or written.
	activeAt int64
	// wroteAt is when the unsent answers last moved.
	wroteAt int64
	// arrivedAt is when the wait for the arriving requests began, or one of them was last complete.
	arrivedAt int64

	closed bool
}

// busy reports whether the node is working on a call, so that silence is not the client's fault.
func (s state) busy() bool { return s.calls > s.arriving }

// address leads back to the connection: it is all that both kinds of server pass on to a handler.
type address struct {
	net.Addr
	conn *Conn
}

// LocalAddr implements [net.Conn].
func (c *Conn) LocalAddr() net.Addr { return address{c.Conn.LocalAddr(), c} }

// From returns the connection of an HTTP request or a gRPC call.
func From(ctx context.Context) *Conn {
	if a, ok := ctx.Value(http.LocalAddrContextKey).(address); ok {
		return a.conn
	}
	p, _ := peer.FromContext(ctx)
	return p.LocalAddr.(address).conn
}

// Idle is for [http.Server.ConnState]: between requests, a connection holds nothing.
func Idle(conn net.Conn, now http.ConnState) {
	if now == http.StateIdle {
		conn.LocalAddr().(address).conn.change(func(s *state) { s.read, s.unsent = 0, 0 })
	}
}

func (c *Conn) snapshot() state {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state
}

// change applies fn, and passes the difference on to the sums of the address and of the gate.
func (c *Conn) change(fn func(*state)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := &c.state
	unfinished, unsent := s.unfinished, s.unsent
	fn(s)
	s.read = min(s.read, max(s.arriving, 1)*c.listener.requestBytes)
	s.unfinished = max(s.read, s.expected) + s.arriving*callBytes
	if s.closed {
		s.unfinished, s.unsent = 0, 0
	}
	for _, sum := range [...]*load{&c.source.load, &c.listener.gate.load} {
		if s.unfinished != unfinished {
			sum.unfinished.Add(s.unfinished - unfinished)
		}
		if s.unsent != unsent {
			sum.unsent.Add(s.unsent - unsent)
		}
	}
}

// grow is change for what may take the gate past its limit.
func (c *Conn) grow(fn func(*state)) {
	c.change(fn)
	if g := c.listener.gate; g.unfinished.Load() > g.Bytes {
		g.shed()
	}
}

func (c *Conn) now() int64 { return c.listener.gate.now.Load() }

// Read implements [net.Conn].
func (c *Conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.grow(func(s *state) { s.read, s.activeAt = s.read+int64(n), c.now() })
	}
	return n, err
}

// Write implements [net.Conn].
func (c *Conn) Write(p []byte) (written int, err error) {
	for part := range slices.Chunk(p, writeBytes) {
		c.change(func(s *state) { s.owe(max(int64(len(p)-written)-s.unsent, 0), c.now()) })
		n, err := c.Conn.Write(part)
		written += n
		c.change(func(s *state) {
			s.unsent, s.wroteAt, s.activeAt = max(s.unsent-int64(n), 0), c.now(), c.now()
			if s.arriving == 0 { // What has been answered is not held any more.
				s.read = 0
			}
		})
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

func (s *state) owe(bytes, now int64) {
	if s.unsent == 0 {
		s.wroteAt = now
	}
	s.unsent += bytes
}

// CloseWrite lets an HTTP server end an early answer so that the client can still read it.
func (c *Conn) CloseWrite() error { return c.tcp.CloseWrite() }

// Close implements [net.Conn].
func (c *Conn) Close() error {
	g := c.listener.gate
	g.mu.Lock()
	g.forget(c)
	g.mu.Unlock()
	return c.Conn.Close()
}

// Begin notes a call until [Conn.End]. While the node works on one, its connection does not give way to another.
func (c *Conn) Begin() { c.change(func(s *state) { s.calls++ }) }

// End ends what [Conn.Begin] began.
func (c *Conn) End() { c.change(func(s *state) { s.calls-- }) }

// Receive runs read, which waits for a request and returns its size. expected is the memory that read takes
// up front.
func (c *Conn) Receive(expected int64, read func() int64) {
	c.grow(func(s *state) {
		if s.arriving == 0 {
			s.arrivedAt = c.now()
		}
		s.arriving, s.expected = s.arriving+1, s.expected+expected
	})
	var size int64
	defer func() {
		c.change(func(s *state) {
			s.arriving, s.expected, s.read, s.arrivedAt = s.arriving-1, s.expected-expected, max(s.read-size, 0), c.now()
			if s.arriving == 0 {
				s.read = 0
			}
		})
	}()
	size = read()
}

// AddUnsent notes an answer that is about to be written.
func (c *Conn) AddUnsent(bytes int) { c.change(func(s *state) { s.owe(int64(bytes), c.now()) }) }

// Backlogged reports whether the client's address has left so much untaken that it should be given no more.
func (c *Conn) Backlogged() bool { return c.source.unsent.Load() > c.listener.gate.Bytes/2 }
