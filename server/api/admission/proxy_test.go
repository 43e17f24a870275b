package admission_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/ops/instance"
	"example.com/bothy/server/servertest"
)

// These tests play a trusted proxy in front of the assembled server. One of its clients misbehaves.
const (
	good = "192.0.2.1"
	bad  = "192.0.2.2"
)

func TestMain(m *testing.M) { servertest.Main(m) }

type proxy struct {
	*servertest.Node
	t *testing.T
	// credentials holds the owner's headers for both the API and the console.
	credentials string
}

func newProxy(t *testing.T, options ...servertest.Option) proxy {
	t.Parallel()
	n := servertest.Start(t, append(options, func(c *config.Config) {
		c.Server.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
		c.HTTP.MaxBufferedBodyBytes = 32 << 20
	})...)
	p := proxy{Node: n, t: t}
	form := url.Values{"handle": {instance.OwnerHandle}, "password": {n.File(instance.OwnerPasswordFile)}}.Encode()
	conn := p.send(good, "POST /do/CreateSession", fmt.Sprintf("Content-Type: application/x-www-form-urlencoded\r\nContent-Length: %d\r\n\r\n%s", len(form), form))
	cookie := p.answer(conn).cookies[0]
	p.credentials = fmt.Sprintf("Authorization: Bearer %s\r\nCookie: %s=%s\r\n", n.Owner().Token, cookie.Name, cookie.Value)
	return p
}

func (p proxy) check(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

// send starts an HTTP request for a client, on a new connection. rest is all that follows the proxy's headers.
func (p proxy) send(client, request, rest string) net.Conn {
	p.t.Helper()
	conn, err := net.Dial("tcp", p.Addrs.HTTP)
	p.check(err)
	p.t.Cleanup(func() { _ = conn.Close() })
	p.check(conn.SetDeadline(time.Now().Add(time.Minute)))
	// The server may drop the connection at once. That shows when the answer is read.
	_, _ = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: bothy.example.com\r\nX-Forwarded-For: %s\r\n%s%s", request, client, p.credentials, rest)
	return conn
}

// answer is a response whose body has not been read.
type answer struct {
	status  int
	cookies []*http.Cookie
	body    io.Reader
}

func (p proxy) answer(conn net.Conn) answer {
	p.t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // That would read it. The connection is closed instead.
	p.check(err)
	return answer{response.StatusCode, response.Cookies(), response.Body}
}

func (p proxy) get(client, path string) answer {
	p.t.Helper()
	return p.answer(p.send(client, "GET "+path, "\r\n"))
}

// dial opens a gRPC connection that buffers little of what its clients do not read.
func (p proxy) dial() *grpc.ClientConn {
	conn, err := grpc.NewClient(p.Addrs.GRPC, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithStaticStreamWindowSize(64<<10))
	p.check(err)
	p.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (p proxy) as(client string) context.Context {
	ctx, cancel := context.WithTimeout(servertest.WithToken(p.t.Context(), p.Owner().Token), time.Minute)
	p.t.Cleanup(cancel)
	return metadata.AppendToOutgoingContext(ctx, "x-forwarded-for", client)
}

// badCall starts a gRPC call for the bad client, and sends no request yet.
func (p proxy) badCall(conn *grpc.ClientConn, method string) grpc.ClientStream {
	p.t.Helper()
	stream, err := conn.NewStream(p.as(bad), &grpc.StreamDesc{ClientStreams: true}, method)
	p.check(err)
	return stream
}

// watch follows the events over gRPC. The returned function waits for one that holds a text.
func (p proxy) watch(conn *grpc.ClientConn, client string) (await func(text string)) {
	p.t.Helper()
	stream, err := bothyv1.NewEventServiceClient(conn).WatchEvents(p.as(client), &bothyv1.WatchEventsRequest{})
	p.check(err)
	_, err = stream.Recv()
	p.check(err)
	return func(text string) {
		p.t.Helper()
		for found := false; !found; {
			batch, err := stream.Recv()
			p.check(err)
			found = strings.Contains(batch.String(), text)
		}
	}
}

func (p proxy) say(thread, text string) {
	p.t.Helper()
	p.Owner().Post("/threads/"+thread+"/messages", servertest.J{"content_md": text}).Want(http.StatusCreated)
}

func (p proxy) hasDropped(reason string) bool {
	response, err := http.Get("http://" + p.Addrs.InternalHTTP + "/metrics")
	p.check(err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	p.check(err)
	return regexp.MustCompile(`bothy_connection_dropped_total\{.*"` + reason + `".*\} [1-9]`).Match(metrics)
}

func TestSlowReaderBehindAProxyIsRefusedAlone(t *testing.T) {
	for name, leaveUnread := range map[string]func(p proxy, shared *grpc.ClientConn, thread string){
		"HTTP": func(p proxy, _ *grpc.ClientConn, thread string) { p.get(bad, "/api/v1/threads/"+thread+"/messages") },
		"gRPC": func(p proxy, shared *grpc.ClientConn, thread string) {
			stream := p.badCall(shared, bothyv1.MessageService_ListMessages_FullMethodName)
			p.check(stream.SendMsg(&bothyv1.ListMessagesRequest{ThreadId: thread}))
			p.check(stream.CloseSend())
			_, _ = stream.Header() // This waits until the call has been served.
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProxy(t)
			large, small, shared := p.Channel("large", "text"), p.Alerts(), p.dial()
			p.say(small.Thread, "Disk is full")
			for range 50 { // JSON doubles a quote, which makes a page too large for the kernel's buffers.
				p.say(large.Thread, strings.Repeat(`"`, 64<<10))
			}
			smallPage := "/api/v1/threads/" + small.Thread + "/messages"

			for range 40 {
				leaveUnread(p, shared, large.Thread)
				for _, path := range []string{smallPage, "/channels/" + small.ID} {
					got := p.get(good, path)
					if body, _ := io.ReadAll(got.body); got.status != http.StatusOK || !strings.Contains(string(body), "Disk is full") {
						t.Fatalf("another client got %d for %s", got.status, path)
					}
				}
				_, err := bothyv1.NewMessageServiceClient(shared).ListMessages(p.as(good), &bothyv1.ListMessagesRequest{ThreadId: small.Thread})
				if p.check(err); p.get(bad, smallPage).status == http.StatusServiceUnavailable {
					return
				}
			}
			t.Error("a client that reads nothing is never refused")
		})
	}
}

func TestFloodOfStreamsBehindAProxyEvictsOnlyItsOwn(t *testing.T) {
	p := newProxy(t, func(c *config.Config) { c.Server.MaxConnections = 10 })
	thread := p.Alerts().Thread
	api, console, await := p.get(good, "/api/v1/events/stream"), p.get(good, "/live"), p.watch(p.dial(), good)
	for range 60 {
		p.get(bad, "/api/v1/events/stream")
		p.watch(p.dial(), bad)
	}
	if !p.hasDropped("connections") {
		t.Error("the flood was not limited")
	}

	p.say(thread, "Disk is full")
	for name, stream := range map[string]answer{"the API": api, "the console": console} {
		if found, _ := regexp.MatchReader(thread, bufio.NewReader(stream.body)); !found {
			t.Errorf("another client lost its stream from %s", name)
		}
	}
	await("Disk is full")
}

func TestUnfinishedBodiesBehindAProxyCostOnlyTheirSender(t *testing.T) {
	p := newProxy(t)
	hook, _ := url.Parse(p.Hook(p.Alerts(), nil).URL)
	p.credentials = ""
	// The good request is the largest, so it would be dropped first if the proxy counted as one client.
	slow := p.send(good, "POST "+hook.Path, "Content-Length: 64000\r\n\r\n")
	for range 500 {
		p.send(bad, "POST "+hook.Path, "Content-Length: 60000\r\n\r\n")
	}
	servertest.Eventually(t, "a connection to be dropped", func() bool { return p.hasDropped("memory") })

	_, err := io.WriteString(slow, strings.Repeat("a", 64000))
	p.check(err)
	if got := p.answer(slow).status; got != http.StatusCreated {
		t.Errorf("another client got %d", got)
	}
}

func TestUnfinishedCallsDoNotBlockASharedConnection(t *testing.T) {
	p := newProxy(t, func(c *config.Config) { c.HTTP.ReadTimeout = time.Hour })
	shared := p.dial()
	await := p.watch(shared, good)
	for range 3000 { // Together they would be over the budget.
		p.badCall(shared, bothyv1.SessionService_CreateSession_FullMethodName)
	}
	err := p.badCall(shared, bothyv1.SessionService_CreateSession_FullMethodName).RecvMsg(&bothyv1.CreateSessionResponse{})
	if status.Code(err) != codes.ResourceExhausted {
		t.Errorf("one more unfinished call got %v", err)
	}

	var calls errgroup.Group
	request, ctx := &bothyv1.ListMessagesRequest{ThreadId: p.Alerts().Thread}, p.as(good)
	for range 100 {
		calls.Go(func() error { _, err := bothyv1.NewMessageServiceClient(shared).ListMessages(ctx, request); return err })
	}
	p.check(calls.Wait())
	p.say(p.Alerts().Thread, "Disk is full")
	await("Disk is full")
}

func TestStalledCallOnASharedConnectionFailsAlone(t *testing.T) {
	p := newProxy(t, func(c *config.Config) { c.HTTP.ReadTimeout = 3 * time.Second })
	shared := p.dial()
	await := p.watch(shared, good)
	err := p.badCall(shared, bothyv1.SessionService_CreateSession_FullMethodName).RecvMsg(&bothyv1.CreateSessionResponse{})
	if status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), "http.read_timeout") {
		t.Errorf("the stalled call got %v", err)
	}
	p.say(p.Alerts().Thread, "Disk is full")
	await("Disk is full")
}
