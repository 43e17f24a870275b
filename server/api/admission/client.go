package admission

import (
	"context"
	"net/http"
	"slices"

	"google.golang.org/grpc/peer"
)

// Client is one client address on one connection. A server reports its calls here, because the gate sees
// only bytes and cannot tell where a request ends.
type Client struct {
	conn   *conn
	source *source

	// The connection's lock guards the rest.
	// unsent is this client's share of the connection's unsent bytes.
	unsent int64
	// requests counts the open requests that a proxy has forwarded for this client.
	requests int
}

type clientKey struct{}

// From returns the client of an HTTP request or a gRPC call that came in through the gate.
func From(ctx context.Context) *Client {
	if client, ok := ctx.Value(clientKey{}).(*Client); ok {
		return client
	}
	return connOf(ctx).peer
}

func connOf(ctx context.Context) *conn {
	if a, ok := ctx.Value(http.LocalAddrContextKey).(localAddr); ok {
		return a.conn
	}
	p, _ := peer.FromContext(ctx)
	return p.LocalAddr.(localAddr).conn
}

// Begin marks a call as in progress until [Client.End]. While the node works on it, the connection is neither
// evicted for a new one nor dropped as stalled.
func (c *Client) Begin() { c.conn.update(func(s *state) { s.calls++ }) }

// End marks the end of a call.
func (c *Client) End() { c.conn.update(func(s *state) { s.calls-- }) }

// Receive counts a request as unfinished while read runs, which returns the request's size. expected is the
// memory that read allocates in advance.
func (c *Client) Receive(expected int64, read func() int64) {
	c.conn.grow(func(s *state) {
		if s.arriving == 0 {
			s.arrivedAt = c.conn.now()
		}
		s.arriving, s.expected = s.arriving+1, s.expected+expected
	})
	var size int64
	defer func() {
		c.conn.update(func(s *state) {
			s.arriving, s.expected, s.read, s.arrivedAt = s.arriving-1, s.expected-expected, max(s.read-size, 0), c.conn.now()
			if s.arriving == 0 {
				s.read = 0
			}
		})
	}()
	size = read()
}

// AddUnsent counts a response that is about to be written, until that many bytes have been.
func (c *Client) AddUnsent(bytes int) {
	c.conn.update(func(s *state) {
		s.addUnsent(int64(bytes), c.conn.now())
		c.charge(int64(bytes))
	})
}

// Backlogged reports whether the client's address has left so much unread that it should get no more.
func (c *Client) Backlogged() bool { return c.source.unsent.Load() > c.conn.listener.gate.Bytes/2 }

// charge changes the client's unsent bytes. It needs the connection's lock.
func (c *Client) charge(bytes int64) {
	had := c.unsent > 0
	c.unsent += bytes
	c.source.unsent.Add(bytes)
	switch has := c.unsent > 0; {
	case has && !had:
		c.conn.backlogged = append(c.conn.backlogged, c)
	case had && !has:
		c.conn.backlogged = slices.DeleteFunc(c.conn.backlogged, func(other *Client) bool { return other == c })
	}
}
