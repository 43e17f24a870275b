package admission

import (
	"context"
	"net/http"

	"example.com/bothy/server/api/call"
	"example.com/bothy/server/base/ratelimit"
)

// A trusted proxy is not one client, and must not be penalized as one. Each of its requests names a client, and
// a connection is charged to that client for as long as it serves no other. That is exact for HTTP/1. A
// connection that is idle, or that HTTP/2 multiplexes between clients, is charged to the proxy, and only its
// unsent bytes are still counted by client.

// Handler charges each request that a trusted proxy forwards to its client. It goes outside of any handler
// that calls [From].
func Handler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c := connOf(r.Context()); c.proxy.IsValid() {
			ctx, done := c.forward(r.Context(), r.Header["X-Forwarded-For"])
			defer done()
			r = r.WithContext(ctx)
		}
		next.ServeHTTP(w, r)
	})
}

// forward opens a request on a proxy's connection, and returns a context in which [From] finds its client.
func (c *conn) forward(ctx context.Context, forwardedFor []string) (_ context.Context, done func()) {
	addr := call.ClientIP(c.proxy.String(), http.Header{"X-Forwarded-For": forwardedFor}, c.listener.proxies)
	if addr == c.proxy { // The proxy's own request, such as a health check.
		return ctx, func() {}
	}
	g, key := c.listener.gate, ratelimit.IPKey(addr)
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(c.forwarded) == 1 { // The proxy may be reusing the connection before a sweep has seen its last client leave.
		c.pruneForwarded()
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state.closed {
		return ctx, func() {}
	}
	client := c.forwarded[key]
	if client == nil {
		client = &Client{conn: c, source: g.retain(key)}
		c.forwarded[key] = client
		c.chooseOwner()
	}
	client.requests++
	return context.WithValue(ctx, clientKey{}, client), func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		client.requests--
	}
}

// pruneForwarded removes the clients with no open request and nothing unsent. It needs the gate's lock.
func (c *conn) pruneForwarded() {
	if len(c.forwarded) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state.closed {
		return
	}
	for key, client := range c.forwarded {
		if client.requests == 0 && client.unsent == 0 {
			delete(c.forwarded, key)
			c.listener.gate.release(client.source)
		}
	}
	c.chooseOwner()
}

// chooseOwner moves the connection's charges to its only client, or else to the proxy. It needs both locks.
func (c *conn) chooseOwner() {
	c.owner.source.conns--
	c.owner.source.unfinished.Add(-c.state.unfinished)
	c.owner = c.peer
	if len(c.forwarded) == 1 {
		for _, only := range c.forwarded {
			c.owner = only
		}
	}
	c.owner.source.conns++
	c.owner.source.unfinished.Add(c.state.unfinished)
}
