package server_test

import (
	"maps"
	"slices"
	"strconv"
	"sync"
	"testing"

	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/servertest"
)

const queueItems = 5

func shortQueue(c *config.Config) { c.Message.QueueMaxItems = queueItems }

// inOneGroup holds a commit up and makes one request more than the queue takes. The 503 for that one
// shows that all the others are waiting together. It returns their answers.
func inOneGroup(t *testing.T, n *node, request func(i int) answer) (answers []answer) {
	t.Helper()
	owner, elsewhere := n.Owner(), n.Channel(ids.New().String(), "text")
	var all sync.WaitGroup
	defer all.Wait()
	release := n.HoldLock()
	defer release()
	all.Go(func() {
		owner.Post(messagesOf(elsewhere.Thread), J{"content_md": "Held up"}).Has("content_md", "Held up")
	})
	servertest.Eventually(t, "the first post to wait", func() bool { return n.LockWaiters() > 0 })

	arrived := make(chan answer, queueItems+1)
	for i := range queueItems + 1 {
		all.Go(func() { arrived <- request(i) })
	}
	wantHeader(t, (<-arrived).Want(503).Has("code", "unavailable"), "Retry-After", "1")
	release()
	for range queueItems {
		answers = append(answers, <-arrived)
	}
	return answers
}

func TestWaitingPostsShareACommitAndAFullQueueIsRefused(t *testing.T) {
	n := start(t, shortQueue)
	alerts := n.Alerts()
	for _, a := range inOneGroup(t, n, func(i int) answer {
		return n.Owner().Post(messagesOf(alerts.Thread), J{"content_md": strconv.Itoa(i)})
	}) {
		n.Owner().Get("/messages/"+a.Want(201).Text("id")).Has("content_md", a.Text("content_md"), "thread_seq", a.Text("thread_seq"))
	}
	n.Owner().Get("/threads/"+alerts.Thread).Has("last_seq", strconv.Itoa(queueItems))
	if commits := count(n, "SELECT count(DISTINCT xmin::text) FROM messages WHERE thread_id = $1", alerts.Thread); commits != 1 {
		t.Errorf("they took %d commits", commits)
	}
}

func TestABadPostDoesNotFailItsNeighbours(t *testing.T) {
	n := start(t, shortQueue)
	owner, alerts := n.Owner(), n.Alerts()
	// Only the database can tell that the message has a thread by now.
	second := J{"title": "Topic", "parent_message_id": say(owner, alerts.Thread, "Parent"), "first_message": J{"content_md": "Reply"}}
	owner.Post("/channels/"+alerts.ID+"/threads", second).Want(201)

	got := tally(inOneGroup(t, n, func(i int) answer {
		if i%2 == 0 {
			return owner.Post("/channels/"+alerts.ID+"/threads", second)
		}
		return owner.Post(messagesOf(alerts.Thread), J{"content_md": "Neighbour"})
	}))
	good, bad := got["201"], got["409 thread_exists"]
	if stored := len(contents(owner, alerts.Thread)) - 1; good < 2 || bad < 2 || good+bad != queueItems || stored != good {
		t.Errorf("got %v, and %d neighbours are stored", got, stored)
	}
}

func TestPostsWithOneKeyAreSettledInTurn(t *testing.T) {
	n := start(t, shortQueue)
	owner, alerts, id := n.Owner(), n.Alerts(), ids.New().String()
	for name, c := range map[string]struct {
		request func(int) answer
		want    map[string]int
	}{
		"client_msg_id": {func(int) answer {
			return owner.Post(messagesOf(alerts.Thread), J{"content_md": "Once", "client_msg_id": id})
		}, map[string]int{"201": 1, "200": queueItems - 1}},
		"Idempotency-Key": {func(int) answer {
			return owner.Post(messagesOf(alerts.Thread), J{"content_md": "Once"}, "Idempotency-Key", "same")
		}, map[string]int{"201": queueItems}},
		"Idempotency-Key for other texts": {func(i int) answer {
			return owner.Post(messagesOf(alerts.Thread), J{"content_md": strconv.Itoa(i)}, "Idempotency-Key", "other")
		}, map[string]int{"201": 1, "422": queueItems - 1}},
	} {
		before := len(contents(owner, alerts.Thread))
		got := tally(inOneGroup(t, n, c.request))
		if stored := len(contents(owner, alerts.Thread)) - before; !maps.Equal(got, c.want) || stored != 1 {
			t.Errorf("%s: got %v and %d messages, want %v and one", name, got, stored, c.want)
		}
	}
}

func TestOneUsersWritesNeitherFillThePoolNorGetAheadOfAPost(t *testing.T) {
	n := start(t)
	owner, alerts := n.Owner(), n.Alerts()
	hook, message := n.Hook(alerts, nil), say(owner, alerts.Thread, "First")
	n.Anonymous().Post(hook.URL, "Before").Want(201)
	const edits = 40

	var all sync.WaitGroup
	release := n.HoldLock()
	for i := range edits {
		all.Go(func() { patch(owner, "/messages/"+message, J{"content_md": strconv.Itoa(i)}).Has("id", message) })
	}
	servertest.Eventually(t, "the edits to wait", func() bool { return n.LockWaiters() >= 2 })
	owner.Get("/channels").Want(200)
	all.Go(func() { n.Anonymous().Post(hook.URL, "Urgent") })
	servertest.Eventually(t, "the post to wait", func() bool { return n.LockWaiters() >= 3 })
	release()
	all.Wait()

	types := texts(owner.Get("/events?limit=200"), "items.#.type")
	if ahead := slices.Index(types[len(types)-edits-1:], "message.created"); ahead < 0 || ahead > edits/4 {
		t.Errorf("%d of %d edits got ahead of the post", ahead, edits)
	}
}
