package chaostest

import (
	"net/http"
	"syscall"
	"testing"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/servertest"
)

func TestRevokeBindsEveryNode(t *testing.T) {
	c := newCluster(t, "api", unlimited...)
	other, web := c.add("api"), friend.http(t)
	for range 10 {
		h := c.newHook("Doomed")
		var outcomes tally
		stop := repeat(t, 4, func(int) { outcomes.add(statusOf(call(web, http.MethodPost, other.addrs().HTTP, h.path(), "a"))) })
		servertest.Eventually(t, "posts", func() bool { return outcomes.get("201") > 10 })

		c.owner.Do(http.MethodDelete, "/incoming-webhooks/"+h.id, nil).Want(http.StatusNoContent)
		stored := c.db.count("messages")
		other.client(t, "").Post(h.path(), "too late").Want(http.StatusNotFound)
		stop()
		if late := c.db.count("messages") - stored; late > 0 {
			t.Fatalf("%d posts were stored after the revoke", late)
		}
	}

	elsewhere := other.client(t, c.owner.Token)
	elsewhere.Get("/me").Want(http.StatusOK)
	c.owner.Do(http.MethodDelete, "/sessions/current", nil).Want(http.StatusNoContent)
	elsewhere.Get("/me").Want(http.StatusUnauthorized)
}

func TestStreamsSeeEveryNode(t *testing.T) {
	c := newCluster(t, "api")
	nodes := []*node{c.first, c.add("api"), c.add("worker")}
	var streams []bothyv1.EventService_WatchEventsClient
	for _, n := range nodes[:2] {
		events := bothyv1.NewEventServiceClient(friend.grpc(t, n.addrs().GRPC))
		stream := must(events.WatchEvents(servertest.WithToken(t.Context(), c.owner.Token), &bothyv1.WatchEventsRequest{}))
		must(stream.Recv())
		streams = append(streams, stream)
	}
	const posts = 90
	web := friend.http(t)
	only(t, atOnce(posts, func(i int) string {
		return statusOf(call(web, http.MethodPost, nodes[i%3].addrs().InternalHTTP, c.hook.path(), "a"))
	}), "201")

	want := must(rows[string](c.db, "SELECT id::text FROM events WHERE type = 'message.created' ORDER BY seq"))
	for i, stream := range streams {
		for seen := 0; seen < posts; {
			for _, event := range must(stream.Recv()).GetItems() {
				if event.GetId() != want[seen] {
					t.Fatalf("event %d on node %d is %s, want %s", seen, i, event.GetId(), want[seen])
				}
				seen++
			}
		}
	}
}

// A node that stops in the middle of what it sends is not idle in its transaction, as PostgreSQL sees it.
func TestStalledNodeLosesTheLogLock(t *testing.T) {
	c := newCluster(t, "api")
	frozen, web := c.add("api"), friend.http(t)
	c.say(frozen, "Its statements are prepared now.")
	stalled := make(chan struct{})
	frozen.link.stallWith(func() {
		frozen.signal(syscall.SIGSTOP)
		close(stalled)
		<-t.Context().Done()
	})
	go func() { _, _, _ = call(web, http.MethodPost, frozen.addrs().HTTP, c.hook.path(), stallMark) }()
	<-stalled
	servertest.Eventually(t, "the frozen node to hold the lock", func() bool {
		return c.db.count("pg_stat_activity WHERE backend_xid = (SELECT xmax FROM log_head) AND wait_event = 'ClientRead'") == 1
	})

	servertest.Eventually(t, "the other node to store a post", func() bool {
		return statusOf(call(web, http.MethodPost, c.first.addrs().HTTP, c.hook.path(), "a")) == "201"
	})
	if c.db.count("messages WHERE content_md LIKE $1", "STALL%") > 0 {
		t.Error("half a post was stored")
	}
}

// A node that has lost the answer to its commit must look for the post before it decides anew.
func TestLostCommitIsStoredOnce(t *testing.T) {
	c := newCluster(t, "api")
	n, web := c.add("api"), friend.http(t)
	for text, meanwhile := range map[string]func(){stallMark + " alone": func() {}, stallMark + " as rights change": func() { c.newHook("Other") }} {
		c.say(n, "Its statements are prepared now.")
		n.link.stallWith(func() { n.link.deaf.Store(true); n.link.stallWith(nil) })
		outcome := make(chan string)
		go func() {
			outcome <- statusOf(call(web, http.MethodPost, n.addrs().HTTP, c.hook.path(), `{"content_md": "`+text+`"}`))
		}()
		servertest.Eventually(t, "the commit", func() bool { return c.db.count("messages WHERE content_md = $1", text) > 0 })
		meanwhile()
		n.link.deaf.Store(false)
		n.link.cut()

		if got, stored := <-outcome, c.db.count("messages WHERE content_md = $1", text); got != "201" && got != "503" || stored != 1 {
			t.Errorf("%s: answered %s and stored %d times", text, got, stored)
		}
	}
}
