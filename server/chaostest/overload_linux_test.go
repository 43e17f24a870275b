//go:build extended

package chaostest

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/status"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/identity/token"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/ops/instance"
	"example.com/bothy/server/servertest"
)

const (
	capMB = 512
	// asInContainer is what a node sets for itself under a limit of capMB.
	asInContainer = "GOMEMLIMIT=460000000"
	largestBody   = 8 << 20
	dropped       = "bothy_connection_dropped_total"
)

// TestOverload gives each kind of bad client a fresh node, with default limits but for the number of connections.
func TestOverload(t *testing.T) {
	c := newCluster(t, "api", asInContainer, "BOTHY_SERVER_MAX_CONNECTIONS=3000")
	c.fillWithLargestMessages(200)
	for _, test := range []struct {
		name string
		run  func(*testing.T, *cluster, *node)
	}{
		{"idle connections", idleConnections},
		{"unfinished headers", unfinishedHeaders},
		{"unfinished bodies", unfinishedBodies},
		{"unfinished gRPC requests", unfinishedRPCs},
		{"wrong credentials", wrongCredentials},
		{"largest bodies", largestBodies},
		{"largest gRPC requests", largestRPCs},
		{"largest pages", largestPages},
		{"readers that stop", stoppedReaders},
	} {
		n := c.add("api")
		t.Run(test.name, func(t *testing.T) {
			test.run(t, c, n)
			peak := n.peakMB()
			t.Logf("peak memory %d MB, %v connections dropped", peak, n.metric(dropped))
			if peak > capMB {
				t.Errorf("the node took %d MB, want at most %d", peak, capMB)
			}
		})
		n.kill()
	}
}

func (c *cluster) fillWithLargestMessages(n int) {
	for range n {
		c.say(c.first, strings.Repeat("a", 64<<10))
	}
}

// goodSendersGetThrough posts and signs in on new connections, and allows no second try.
func (c *cluster) goodSendersGetThrough(t *testing.T, n *node) {
	t.Helper()
	web, addrs := friend.http(t), n.addrs()
	for _, r := range []struct{ what, path, body string }{
		{"post", c.hook.path(), "still here"},
		{"large post", c.hook.path(), `{"text": "still here"}` + strings.Repeat(" ", 1<<20)},
		{"sign-in", "/sessions", fmt.Sprintf(`{"handle": %q, "password": %q}`, instance.OwnerHandle, c.password)},
	} {
		if response, body, err := call(web, http.MethodPost, addrs.HTTP, r.path, r.body); err != nil || response.StatusCode >= 300 {
			t.Errorf("a good %s: %v %s", r.what, err, body)
		}
	}
	if _, err := bothyv1.NewHookServiceClient(friend.grpc(t, addrs.GRPC)).PostIncomingWebhook(t.Context(), c.hook.request([]byte("still here"))); err != nil {
		t.Errorf("a good post over gRPC: %v", err)
	}
}

func (n *node) awaitDrops(t *testing.T, reason string) {
	t.Helper()
	servertest.Eventually(t, "a connection to be dropped for "+reason, func() bool { return n.metric(dropped, reason) > 0 })
}

func idleConnections(t *testing.T, c *cluster, n *node) {
	const preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\x00\x00\x00\x04\x00\x00\x00\x00\x00"
	kept := friend.open(t, n.addrs().HTTP, "GET /api/v1/none HTTP/1.1\r\nHost: a\r\n\r\n")
	for range 3300 {
		stranger.open(t, n.addrs().HTTP, "GET /api/v1/none HTTP/1.1\r\nHost: a\r\n\r\n")
		stranger.open(t, n.addrs().GRPC, preface)
	}
	c.goodSendersGetThrough(t, n)
	n.awaitDrops(t, "connections")
	_, _ = io.WriteString(kept, "GET /api/v1/me HTTP/1.0\r\n\r\n")
	if answers, err := io.ReadAll(kept); !bytes.Contains(answers, []byte("401 Unauthorized")) {
		t.Errorf("the oldest connection, which is from another address, had to give way: %v", err)
	}
}

func unfinishedHeaders(t *testing.T, c *cluster, n *node) {
	start := "POST /api/v1/sessions HTTP/1.1\r\nHost: a\r\nCookie: " + strings.Repeat("a", 60<<10)
	for range 2900 {
		stranger.open(t, n.addrs().HTTP, start)
	}
	c.goodSendersGetThrough(t, n)
	n.awaitDrops(t, "memory")
}

func unfinishedBodies(t *testing.T, c *cluster, n *node) {
	for i := range 1000 {
		size := []int{1 << 20, 64 << 10}[min(i%10, 1)]
		stranger.open(t, n.addrs().HTTP, fmt.Sprintf("POST /api/v1/sessions HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n%s", size, make([]byte, 63<<10)))
	}
	c.goodSendersGetThrough(t, n)
	n.awaitDrops(t, "memory")
}

// shortWire is a connection that sends only so much.
type shortWire struct {
	net.Conn
	left int
	full func()
}

func (w *shortWire) Write(p []byte) (int, error) {
	if w.left -= len(p); w.left < 0 {
		w.full()
		return len(p), nil
	}
	return w.Conn.Write(p)
}

func unfinishedRPCs(t *testing.T, c *cluster, n *node) {
	request := hook{ids.New().String(), "wrong"}.request(make([]byte, largestBody))
	for range 80 {
		sent, done := context.WithCancel(t.Context())
		conn := stranger.grpc(t, n.addrs().GRPC, grpc.WithContextDialer(func(ctx context.Context, addr string) (net.Conn, error) {
			conn, err := stranger.DialContext(ctx, "tcp", addr)
			return &shortWire{conn, largestBody - 100<<10, done}, err
		}))
		go func() {
			defer done()
			_, _ = bothyv1.NewHookServiceClient(conn).PostIncomingWebhook(t.Context(), request)
		}()
		<-sent.Done()
	}
	c.goodSendersGetThrough(t, n)
	n.awaitDrops(t, "memory")
}

func wrongCredentials(t *testing.T, c *cluster, n *node) {
	// These have a right checksum, so each costs a look-up.
	forged := func(kind db.TokenKind) string { text, _ := token.New(secret.Key{}, kind); return text.Reveal() }
	web, addr := stranger.http(t), n.addrs().HTTP
	hooks := bothyv1.NewHookServiceClient(stranger.grpc(t, n.addrs().GRPC))
	var outcomes, signIns tally
	stop := repeat(t, 320, func(i int) {
		switch i {
		case 0, 1, 2, 3:
			outcomes.add(statusOf(call(web, http.MethodPost, addr, hook{c.hook.id, forged(db.TokenKindWhi)}.path(), "a")))
		case 4, 5, 6, 7:
			outcomes.add(statusOf(call(web, http.MethodPost, addr, hook{ids.New().String(), forged(db.TokenKindWhi)}.path(), "a")))
		case 8, 9, 10, 11:
			outcomes.add(statusOf(call(web, http.MethodGet, addr, "/me", "", "Authorization", "Bearer "+forged(db.TokenKindPat))))
		case 12, 13, 14, 15:
			_, err := hooks.PostIncomingWebhook(context.Background(), hook{c.hook.id, forged(db.TokenKindWhi)}.request([]byte("a")))
			outcomes.add(status.Code(err).String())
		default: // Each handle has an allowance of its own.
			outcome := statusOf(call(web, http.MethodPost, addr, "/sessions", fmt.Sprintf(`{"handle": "a%s", "password": "EXAMPLE"}`, strings.ToLower(rand.Text()))))
			outcomes.add(outcome)
			signIns.add(outcome)
			time.Sleep(time.Second)
		}
	})
	servertest.Eventually(t, "the flood to rise", func() bool { return outcomes.get("429") > 2000 && signIns.get("401") > 5 })
	c.goodSendersGetThrough(t, n)
	stop()
	only(t, outcomes.of, "429", "401", "404", "NotFound", "ResourceExhausted")
}

func largestBodies(t *testing.T, c *cluster, n *node) {
	// JSON of many small values is what costs the parser most.
	item := `{"status":"firing","labels":{"alertname":"a"}},`
	body := `{"status":"firing","alerts":[` + strings.Repeat(item, largestBody/len(item)-2) + item[:len(item)-1] + `]}`
	web, h := stranger.http(t), c.newHook("Large")
	only(t, atOnce(24, func(i int) string {
		if i == 0 {
			return statusOf(call(friend.http(t), http.MethodPost, n.addrs().HTTP, c.hook.path(), "small ones do not wait"))
		}
		return statusOf(call(web, http.MethodPost, n.addrs().HTTP, h.path(), body))
	}), "201", "503")
	c.goodSendersGetThrough(t, n)
}

func largestRPCs(t *testing.T, c *cluster, n *node) {
	body := append([]byte(`{"text": "large"}`), bytes.Repeat([]byte(" "), largestBody-100)...)
	post := func(conn *grpc.ClientConn, h hook, options ...grpc.CallOption) string {
		_, err := bothyv1.NewHookServiceClient(conn).PostIncomingWebhook(t.Context(), h.request(body), options...)
		return status.Code(err).String()
	}
	one := friend.grpc(t, n.addrs().GRPC)
	only(t, atOnce(24, func(int) string { return post(one, c.hook) }), "OK", "Unavailable")
	if drops := n.metric(dropped); drops > 0 {
		t.Error("a single connection was dropped, and not slowed down")
	}
	only(t, atOnce(80, func(int) string { return post(stranger.grpc(t, n.addrs().GRPC), hook{c.hook.id, "wrong"}) }),
		"NotFound", "ResourceExhausted", "Unavailable")

	if got := post(one, c.hook, grpc.UseCompressor(gzip.Name)); got != codes.InvalidArgument.String() {
		t.Errorf("a compressed request: got %s", got)
	}
	swollen := &bothyv1.CreateTokenRequest{Scopes: make([]string, largestBody/2)}
	only(t, atOnce(8, func(int) string {
		_, err := bothyv1.NewTokenServiceClient(one).CreateToken(t.Context(), swollen)
		return status.Code(err).String()
	}), "Unauthenticated", "Unavailable")
	c.goodSendersGetThrough(t, n)
}

func largestPages(t *testing.T, c *cluster, n *node) {
	web := stranger.http(t)
	messages := bothyv1.NewMessageServiceClient(stranger.grpc(t, n.addrs().GRPC))
	paths := []string{"/threads/" + c.thread + "/messages?limit=200", "/events?limit=200"}
	only(t, atOnce(90, func(i int) string {
		if i%3 < 2 {
			return statusOf(call(web, http.MethodGet, n.addrs().HTTP, paths[i%3], "", "Authorization", "Bearer "+c.owner.Token))
		}
		_, err := messages.ListMessages(servertest.WithToken(t.Context(), c.owner.Token), &bothyv1.ListMessagesRequest{ThreadId: c.thread, Limit: new(int32(200))})
		return status.Code(err).String()
	}), "200", "OK", "503", "Unavailable", "429", "ResourceExhausted")
	c.goodSendersGetThrough(t, n)
}

// stopReading opens streams over the whole log, and asks for large pages, and takes nothing of either.
func (c *cluster) stopReading(t *testing.T, n *node, each int) {
	for range each {
		for _, path := range []string{"/events/stream?after=0", "/threads/" + c.thread + "/messages?limit=200"} {
			conn := stranger.open(t, n.addrs().HTTP, "GET /api/v1"+path+" HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer "+c.owner.Token+"\r\n\r\n")
			_, _ = conn.Read(make([]byte, 1))
		}
		events := bothyv1.NewEventServiceClient(stranger.grpc(t, n.addrs().GRPC))
		must(must(events.WatchEvents(servertest.WithToken(t.Context(), c.owner.Token), &bothyv1.WatchEventsRequest{After: new(int64)})).Recv())
	}
}

func stoppedReaders(t *testing.T, c *cluster, n *node) {
	c.stopReading(t, n, 120)
	c.goodSendersGetThrough(t, n)
	n.awaitDrops(t, "memory")
}
