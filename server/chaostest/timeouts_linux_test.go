//go:build extended

package chaostest

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/servertest"
)

func TestSIGTERMDrains(t *testing.T) {
	// A node that waited for this timeout would fail the test.
	c := newCluster(t, "all", append([]string{"BOTHY_SERVER_SHUTDOWN_TIMEOUT=10m", "BOTHY_HTTP_READ_TIMEOUT=10m"}, unlimited...)...)
	n := c.first
	c.fillWithLargestMessages(150)
	c.stopReading(t, n, 1)
	stranger.open(t, n.addrs().HTTP, "POST /api/v1/sessions HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{")
	stranger.open(t, n.addrs().GRPC, "")
	must(must(grpc_health_v1.NewHealthClient(stranger.grpc(t, n.addrs().GRPC)).Watch(t.Context(), &grpc_health_v1.HealthCheckRequest{})).Recv())

	var outcomes tally
	web, hooks := friend.http(t), bothyv1.NewHookServiceClient(friend.grpc(t, n.addrs().GRPC))
	stop := repeat(t, 16, func(i int) {
		outcome := "dropped"
		if i%2 == 0 {
			outcome = statusOf(call(web, http.MethodPost, n.addrs().HTTP, c.hook.path(), "drained"))
		} else if _, err := hooks.PostIncomingWebhook(context.Background(), c.hook.request([]byte("drained"))); err == nil {
			outcome = "201"
		}
		if outcomes.add(outcome); outcome != "201" {
			time.Sleep(50 * time.Millisecond)
		}
	})
	servertest.Eventually(t, "posts", func() bool { return outcomes.get("201") > 300 })
	n.stop()
	stop()
	only(t, outcomes.of, "201", "dropped")
	// Nor was anything stored whose sender had no answer.
	if stored := c.db.count("messages WHERE content_md = 'drained'"); stored != outcomes.get("201") {
		t.Errorf("%d posts were acknowledged and %d stored", outcomes.get("201"), stored)
	}
}

func TestSlowClientsTimeOut(t *testing.T) {
	c := newCluster(t, "api", "BOTHY_HTTP_READ_TIMEOUT=2s")
	n := c.first
	for _, start := range []string{"", "POST /api/v1/sessions HTTP/1.1\r\nHo", "POST /api/v1" + c.hook.path() + " HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nha"} {
		if answer, err := io.ReadAll(stranger.open(t, n.addrs().HTTP, start)); err != nil || strings.Contains(string(answer), "201 Created") {
			t.Errorf("%.30q: got %q and %v, want the connection closed", start, answer, err)
		}
	}
	// The call is opened and its request never sent.
	stream := must(stranger.grpc(t, n.addrs().GRPC).NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true}, bothyv1.HookService_PostIncomingWebhook_FullMethodName))
	if err := stream.RecvMsg(&bothyv1.PostResult{}); status.Code(err) != codes.Unavailable {
		t.Errorf("got %v, want the connection closed", err)
	}

	c.fillWithLargestMessages(150)
	before := n.metric(dropped, "stalled")
	events := bothyv1.NewEventServiceClient(stranger.grpc(t, n.addrs().GRPC))
	must(events.WatchEvents(servertest.WithToken(t.Context(), c.owner.Token), &bothyv1.WatchEventsRequest{After: new(int64)}))
	servertest.Eventually(t, "a reader that stopped to be dropped", func() bool { return n.metric(dropped, "stalled") > before })
}
