package admission

import (
	"context"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"testing"
	"time"
)

const (
	alex  = "192.0.2.1"
	sam   = "192.0.2.2"
	robin = "192.0.2.3"
	proxy = "198.51.100.1"

	kib, mib = 1 << 10, 1 << 20
)

// testGate is a gate whose clock the test moves, with connections that seem to come from any address.
type testGate struct {
	*Gate
	t        *testing.T
	listener *listener

	mu    sync.Mutex
	drops map[Reason]int
}

func newTestGate(t *testing.T, connections int, budget int64) *testGate {
	g := &testGate{t: t, drops: map[Reason]int{}}
	g.Gate = New(Options{Connections: connections, Bytes: budget, Bodies: NewBodies(budget), Timeout: 10 * time.Second, Dropped: func(why Reason) {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.drops[why]++
	}})
	g.listener = g.listen()
	t.Cleanup(func() { // This runs after every connection has been closed.
		if len(g.conns) > 0 || len(g.sources) > 0 || g.unfinished.Load() != 0 || g.unsent.Load() != 0 {
			t.Errorf("left over: %d connections, %d addresses, %d bytes unfinished, %d unsent", len(g.conns), len(g.sources), g.unfinished.Load(), g.unsent.Load())
		}
	})
	return g
}

func (g *testGate) listen() *listener {
	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	check(g.t, err)
	g.t.Cleanup(func() { _ = tcp.Close() })
	return g.Listen(tcp, mib, []netip.Prefix{netip.MustParsePrefix(proxy + "/32")}).(*listener)
}

// testConn is both ends of a connection.
type testConn struct {
	*conn
	t      *testing.T
	remote net.Conn
}

func (g *testGate) connect(from string) testConn { return g.connectTo(g.listener, from) }

func (g *testGate) connectTo(l *listener, from string) testConn {
	remote, err := net.Dial("tcp", l.Addr().String())
	check(g.t, err)
	accepted, err := l.Listener.Accept()
	check(g.t, err)
	c := l.admit(accepted.(*net.TCPConn), netip.MustParseAddr(from))
	g.t.Cleanup(func() { _, _ = c.Close(), remote.Close() })
	return testConn{c, g.t, remote}
}

func (g *testGate) advance(d time.Duration) {
	for range d / tick {
		g.sweep(false)
	}
}

func (g *testGate) wantDrops(want map[Reason]int) {
	g.t.Helper()
	g.mu.Lock()
	defer g.mu.Unlock()
	if !maps.Equal(g.drops, want) {
		g.t.Errorf("dropped %v, want %v", g.drops, want)
	}
}

// upload sends bytes to the server, which may drop the connection for them.
func (c testConn) upload(bytes int) {
	go func() { _, _ = c.remote.Write(make([]byte, bytes)) }()
	_, _ = io.ReadFull(c, make([]byte, bytes))
}

// download sends bytes to the client, which reads them.
func (c testConn) download(bytes int) {
	go func() { _, _ = io.CopyN(io.Discard, c.remote, int64(bytes)) }()
	_, err := c.Write(make([]byte, bytes))
	check(c.t, err)
}

// await starts a call that waits for its request until finish is called.
func await(t *testing.T, client *Client, expected int64) (finish func()) {
	started, finished, ended := make(chan struct{}), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		client.Begin()
		defer client.End()
		client.Receive(expected, func() int64 { close(started); <-finished; return expected })
	}()
	<-started
	finish = sync.OnceFunc(func() { close(finished); <-ended })
	t.Cleanup(finish)
	return finish
}

// request opens a request that names a client in X-Forwarded-For.
func (c testConn) request(forwardedFor string) (client *Client, done func()) {
	ctx, done := c.forward(context.WithValue(c.t.Context(), http.LocalAddrContextKey, c.LocalAddr()), []string{forwardedFor})
	return From(ctx), done
}

func (c testConn) wantOpen(want bool) {
	c.t.Helper()
	if open := c.tcp.SetDeadline(time.Time{}) == nil; open != want {
		c.t.Errorf("the connection is open: %t, want %t", open, want)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestFullListenerDropsTheQuietestOfTheBusiestAddress(t *testing.T) {
	g := newTestGate(t, 4, mib)
	oldest := g.connect(alex)
	g.advance(time.Second)
	active, quiet, working := g.connect(sam), g.connect(sam), g.connect(sam)
	working.peer.Begin()
	g.advance(time.Second)
	active.upload(1)
	newcomer := g.connect(robin)

	for c, open := range map[testConn]bool{oldest: true, active: true, quiet: false, working: true, newcomer: true} {
		c.wantOpen(open)
	}
	g.wantDrops(map[Reason]int{TooManyConnections: 1})
	if _, err := quiet.remote.Read(make([]byte, 1)); err == nil || errors.Is(err, io.EOF) {
		t.Errorf("the client read %v, want a reset", err)
	}
}

func TestNewcomerIsDroppedIfAllOthersAreBusy(t *testing.T) {
	g := newTestGate(t, 1, mib)
	working := g.connect(alex)
	working.peer.Begin()
	g.connect(sam).wantOpen(false)
	working.peer.End()
	g.connect(sam).wantOpen(true)
	working.wantOpen(false)
}

func TestListenersAreCountedApart(t *testing.T) {
	g := newTestGate(t, 1, mib)
	internal := g.connectTo(g.listen(), alex)
	g.advance(time.Second)
	first := g.connect(alex)
	g.connect(alex).wantOpen(true)
	first.wantOpen(false)
	internal.wantOpen(true)
}

func TestAnIPv6NetworkIsOneAddress(t *testing.T) {
	g := newTestGate(t, 3, mib)
	oldest := g.connect(alex)
	g.advance(time.Second)
	for _, from := range []string{"2001:db8::1", "2001:db8::2", "2001:db8::3"} {
		g.connect(from)
	}
	oldest.wantOpen(true)
	g.wantDrops(map[Reason]int{TooManyConnections: 1})
}

func TestUnfinishedRequestsCostTheHeaviestAddress(t *testing.T) {
	g := newTestGate(t, 10, mib)
	largest, heavy, light := g.connect(alex), g.connect(sam), g.connect(sam)
	largest.upload(450 * kib)
	heavy.upload(400 * kib)
	g.wantDrops(nil)
	light.upload(200 * kib)

	for c, open := range map[testConn]bool{largest: true, heavy: false, light: true} {
		c.wantOpen(open)
	}
	g.wantDrops(map[Reason]int{OverBudget: 1})
}

func TestFinishedRequestsCostNothing(t *testing.T) {
	g := newTestGate(t, 10, mib)
	c := g.connect(alex)
	for name, finish := range map[string]func(){
		"received": func() { await(t, c.peer, 64*kib)() },
		"answered": func() { c.download(1) },
		"idle":     func() { ConnState(c, http.StateIdle) },
	} {
		c.upload(600 * kib)
		before := g.unfinished.Load()
		if finish(); before != 600*kib || g.unfinished.Load() != 0 {
			t.Errorf("%s: %d bytes are counted before and %d after", name, before, g.unfinished.Load())
		}
	}
}

func TestStalledClientsAreDropped(t *testing.T) {
	g := newTestGate(t, 10, mib)
	idle, sender, reader, slowReader, working := g.connect(alex), g.connect(alex), g.connect(alex), g.connect(alex), g.connect(alex)
	await(t, sender.peer, 0)
	working.peer.Begin()
	for _, c := range []testConn{reader, slowReader, working} {
		c.peer.AddUnsent(kib)
	}
	g.advance(g.Timeout)
	g.wantDrops(nil)

	sender.upload(1) // Trickling does not extend the time for a request.
	slowReader.download(1)
	g.advance(2 * time.Second)
	for c, open := range map[testConn]bool{idle: true, sender: false, reader: false, slowReader: true, working: true} {
		c.wantOpen(open)
	}
	g.wantDrops(map[Reason]int{Stalled: 2})
}

func TestReadersGetLittleTimeOverTheBudget(t *testing.T) {
	g := newTestGate(t, 10, mib)
	stopped, reading := g.connect(alex), g.connect(sam)
	stopped.peer.AddUnsent(600 * kib)
	reading.peer.AddUnsent(600 * kib)
	for range 8 {
		reading.download(1)
		g.advance(tick)
	}
	stopped.wantOpen(false)
	reading.wantOpen(true)
	g.wantDrops(map[Reason]int{OverBudget: 1})
}

func TestDrainingDropsInactiveClients(t *testing.T) {
	g := newTestGate(t, 10, mib)
	idle, working := g.connect(alex), g.connect(alex)
	working.peer.Begin()
	g.advance(drainTimeout + time.Second)
	fresh := g.connect(alex)
	g.sweep(true)
	for c, open := range map[testConn]bool{idle: false, working: true, fresh: true} {
		c.wantOpen(open)
	}
}

func TestBacklogIsCountedByAddress(t *testing.T) {
	g := newTestGate(t, 10, mib)
	first, second, other := g.connect(alex), g.connect(alex), g.connect(sam)
	first.peer.AddUnsent(300 * kib)
	second.peer.AddUnsent(300 * kib)
	if !first.peer.Backlogged() || other.peer.Backlogged() {
		t.Error("want only the address with unread responses to be backlogged")
	}
	if second.download(300 * kib); first.peer.Backlogged() || g.unsent.Load() != 300*kib {
		t.Errorf("%d bytes are unsent after one of two responses was read", g.unsent.Load())
	}
}

func TestSharedConnectionKeepsBacklogsApart(t *testing.T) {
	g := newTestGate(t, 10, mib)
	shared := g.connect(proxy)
	stopped, done := shared.request(alex)
	stopped.AddUnsent(600 * kib)
	done()
	for range 10 {
		reading, done := shared.request(sam)
		if reading.Backlogged() {
			t.Fatal("a client that reads is charged for one that does not")
		}
		reading.AddUnsent(200 * kib)
		done()
		shared.download(200 * kib)
		g.advance(tick)
	}
	if elsewhere, _ := g.connect(proxy).request(alex); !elsewhere.Backlogged() {
		t.Error("what others read was credited to the client that does not")
	}
}

func TestSharedConnectionIsNotEvicted(t *testing.T) {
	g := newTestGate(t, 2, mib)
	shared := g.connect(proxy)
	shared.request(alex)
	shared.request(sam)
	g.advance(time.Second)
	idle := g.connect(proxy)
	g.connect(proxy).wantOpen(true)
	shared.wantOpen(true)
	idle.wantOpen(false)
}

func TestReusedConnectionChangesOwner(t *testing.T) {
	g := newTestGate(t, 10, mib)
	c := g.connect(proxy)
	for _, addr := range []string{alex, sam} {
		_, done := c.request("203.0.113.9, " + addr) // The client made the first one up.
		if c.owner.source.key != addr {
			t.Errorf("the connection is charged to %s, want %s", c.owner.source.key, addr)
		}
		done()
	}
	if g.advance(tick); c.owner != c.peer || len(g.sources) != 1 {
		t.Errorf("the idle connection is charged to %s, and %d addresses are remembered", c.owner.source.key, len(g.sources))
	}
}

func TestTotalsStayConsistent(t *testing.T) {
	g, random := newTestGate(t, 6, mib), rand.New(rand.NewPCG(1, 2))
	conns, pending := []testConn{g.connect(proxy)}, []func(){}
	for step := range 2000 {
		c, addr := conns[max(0, len(conns)-1-random.IntN(6))], []string{alex, sam, robin, proxy}[random.IntN(4)]
		client, done := c.peer, func() {}
		if c.proxy.IsValid() {
			client, done = c.request(addr)
		}
		pending = append(pending, done)
		switch random.IntN(20) {
		case 0:
			conns = append(conns, g.connect([]string{addr, proxy}[random.IntN(2)]))
		case 1:
			_ = c.Close()
		case 2, 3, 4:
			pending = append(pending, await(t, client, random.Int64N(300*kib)))
		case 5, 6, 7:
			client.AddUnsent(random.IntN(100 * kib))
		case 8, 9, 10:
			c.update(func(s *state) { s.unsent /= 3 })
		case 11, 12:
			g.sweep(false)
		}
		for len(pending) > 8 {
			pending[0]()
			pending = pending[1:]
		}

		var byAddress, byConn [3]int64
		for _, s := range g.sources {
			byAddress = [3]int64{byAddress[0] + int64(s.conns), byAddress[1] + s.unfinished.Load(), byAddress[2] + s.unsent.Load()}
		}
		for c := range g.conns {
			byConn = [3]int64{byConn[0] + 1, byConn[1] + c.state.unfinished, byConn[2] + c.state.unsent}
		}
		if total := [3]int64{int64(g.listener.conns), g.unfinished.Load(), g.unsent.Load()}; byAddress != total || byConn != total || total[1] > g.Bytes {
			t.Fatalf("step %d: connections, unfinished and unsent are %v in all, %v by address and %v by connection", step, total, byAddress, byConn)
		}
	}
}
