package chaostest

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	bothyv1 "example.com/bothy/gen/bothy/v1"
)

// A client that has had no answer for this long has met a hang.
const hang = time.Minute

// sender is a client address. All of 127.0.0.0/8 is this machine.
type sender struct{ net.Dialer }

var (
	friend   = sender{}
	stranger = sender{net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}}}
)

// open connects and sends the start of something. The server may drop it at any time.
func (s sender) open(t *testing.T, addr, start string) net.Conn {
	conn, err := s.Dial("tcp", addr)
	if err != nil {
		t.Logf("dropped at once: %v", err)
		conn, _ = net.Pipe()
		return conn
	}
	t.Cleanup(func() { _ = conn.(*net.TCPConn).SetLinger(0); _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(hang))
	_, _ = io.WriteString(conn, start)
	return conn
}

func (s sender) http(t *testing.T) *http.Client {
	transport := &http.Transport{DialContext: s.DialContext, MaxIdleConnsPerHost: 200}
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: hang}
}

func (s sender) grpc(t *testing.T, addr string, options ...grpc.DialOption) *grpc.ClientConn {
	conn := must(grpc.NewClient(addr, append([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithStaticStreamWindowSize(64 << 10),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(64 << 20)),
		grpc.WithContextDialer(func(ctx context.Context, addr string) (net.Conn, error) { return s.DialContext(ctx, "tcp", addr) }),
	}, options...)...))
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// head is an answer without its body.
type head struct {
	StatusCode int
	Status     string
	Header     http.Header
}

// call sends one request and reads the whole answer, of which it keeps the start. header holds names and values in turn.
func call(client *http.Client, method, addr, path, body string, header ...string) (*head, string, error) {
	request := must(http.NewRequest(method, "http://"+addr+"/api/v1"+path, strings.NewReader(body)))
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, "", err
	}
	defer response.Body.Close()
	start, err := io.ReadAll(io.LimitReader(response.Body, 4096))
	if err == nil {
		_, err = io.Copy(io.Discard, response.Body)
	}
	return &head{response.StatusCode, response.Status, response.Header}, string(start), err
}

// statusOf is the status of a call as text, or "dropped".
func statusOf(response *head, _ string, err error) string {
	if err != nil {
		return "dropped"
	}
	return fmt.Sprint(response.StatusCode)
}

func (h hook) request(body []byte) *bothyv1.PostIncomingWebhookRequest {
	return &bothyv1.PostIncomingWebhookRequest{WebhookId: h.id, Token: h.token, Post: &bothyv1.PostIncomingWebhookRequest_Body{Body: body}}
}

// tally counts outcomes.
type tally struct {
	mu sync.Mutex
	of map[string]int
}

func (c *tally) add(outcome string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.of == nil {
		c.of = map[string]int{}
	}
	c.of[outcome]++
}

func (c *tally) get(outcome string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.of[outcome]
}

// atOnce runs do n times in parallel and counts what it returns.
func atOnce(n int, do func(i int) string) map[string]int {
	var outcomes tally
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { outcomes.add(do(i)) })
	}
	all.Wait()
	return outcomes.of
}

// repeat runs do on so many goroutines until the returned function is called, or for five minutes.
func repeat(t *testing.T, goroutines int, do func(goroutine int)) (stop func()) {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	var all sync.WaitGroup
	for i := range goroutines {
		all.Go(func() {
			for ctx.Err() == nil {
				do(i)
			}
		})
	}
	stop = func() { cancel(); all.Wait() }
	t.Cleanup(stop)
	return stop
}

func only(t *testing.T, outcomes map[string]int, allowed ...string) {
	t.Helper()
	t.Log(outcomes)
	if slices.ContainsFunc(slices.Collect(maps.Keys(outcomes)), func(o string) bool { return !slices.Contains(allowed, o) }) {
		t.Errorf("got %v, want only %v", outcomes, allowed)
	}
	if outcomes[allowed[0]] == 0 {
		t.Errorf("got %v, want some %s", outcomes, allowed[0])
	}
}
