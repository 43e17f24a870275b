package server_test

import (
	"crypto/sha256"
	"strconv"
	"sync"
	"testing"
	"time"

	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/servertest"
)

const leaked = "The password is EXAMPLE-hunter2"

// grow starts a thread from a message and returns its id.
func grow(c *client, in servertest.Channel, parent, title string) string {
	c.Node.T.Helper()
	return c.Post("/channels/"+in.ID+"/threads", J{"title": title, "parent_message_id": parent}).Want(201).Text("thread.id")
}

func TestATitleGoesWithTheTextThatItRepeats(t *testing.T) {
	n := start(t)
	other := n.Join()
	owner, alerts, forum := n.Owner(), n.Alerts(), n.Channel("forum", "forum")
	fromParent := func(title string) (message, thread string) {
		message = say(owner, alerts.Thread, "**"+leaked+"**\nSorry")
		return message, grow(owner, alerts, message, title)
	}
	rename := func(thread, title string) { patch(owner, "/threads/"+thread, J{"title": title}).Want(200) }
	posted := func(a answer) (string, string) { return a.Want(201).Text("message_id"), a.Text("thread_id") }

	for name, c := range map[string]struct {
		start func() (message, thread string)
		left  string
	}{
		"from its parent":    {start: func() (string, string) { return fromParent(leaked) }},
		"a title of its own": {func() (string, string) { return fromParent("Follow-up") }, "Follow-up"},
		"with a first reply": {start: func() (string, string) {
			message := say(owner, alerts.Thread, leaked)
			request := J{"title": leaked, "parent_message_id": message, "first_message": J{"content_md": "Oops"}}
			return message, owner.Post("/channels/"+alerts.ID+"/threads", request).Want(201).Text("thread.id")
		}},
		"from its first reply": {start: func() (string, string) {
			request := J{"title": leaked, "parent_message_id": say(owner, alerts.Thread, "Hello"), "first_message": J{"content_md": leaked}}
			started := owner.Post("/channels/"+alerts.ID+"/threads", request).Want(201)
			return started.Text("first_message.id"), started.Text("thread.id")
		}},
		"in a forum": {start: func() (string, string) {
			return posted(owner.Post(n.Hook(forum, nil).URL, J{"title": leaked, "content_md": leaked}))
		}},
		"from a webhook": {start: func() (string, string) {
			return posted(owner.Post(n.Hook(alerts, nil).URL, J{"title": leaked, "content_md": leaked + " now"}))
		}},
		"edited since": {start: func() (string, string) {
			message, thread := fromParent(leaked)
			patch(owner, "/messages/"+message, J{"content_md": "Nothing"}).Want(200)
			return message, thread
		}},
		"moved since": {start: func() (string, string) {
			message, thread := fromParent(leaked)
			owner.Post("/threads/"+thread+"/move", J{"target_channel_id": forum.ID}).Want(200)
			return message, thread
		}},
		"renamed to it": {start: func() (string, string) {
			message, thread := fromParent("Follow-up")
			rename(thread, leaked)
			return message, thread
		}},
		"renamed away, many times": {func() (string, string) {
			message, thread := fromParent(leaked)
			for i := range 20 {
				rename(thread, leaked+[]string{".", "!"}[i%2])
			}
			rename(thread, "Follow-up")
			return message, thread
		}, "Follow-up"},
	} {
		before := "after=" + strconv.Itoa(newestSeq(n))
		following := watchGRPC(on(other, owner), before)
		message, thread := c.start()
		following.until("thread.created") // The other node has the title in memory now.
		del(owner, "/messages/"+message).Want(204)

		if title := owner.Get("/threads/" + thread).Want(200).Text("title"); title != c.left {
			t.Errorf("%s: the title is %q, want %q", name, title, c.left)
		}
		if title := watchGRPC(on(other, owner), before).until("thread.created").GetPayload().GetThread().GetTitle(); title == leaked {
			t.Errorf("%s: a stream still gets the title", name)
		}
		titles := texts(owner.Get("/events?limit=200&"+before), "items.#.payload.thread.title")
		if last := titles[len(titles)-1]; last != c.left {
			t.Errorf("%s: the last event has the title %q", name, last)
		}
		wantNowhere(n, "hunter2")
	}
}

// The read is held up between its events and its versions, which is when the title is deleted.
func TestAReadThatOverlapsADeletionKeepsNoTitle(t *testing.T) {
	n := start(t)
	owner, alerts := n.Owner(), n.Alerts()
	message := say(owner, alerts.Thread, leaked)
	after := strconv.Itoa(newestSeq(n))
	grow(owner, alerts, message, leaked)

	pause, err := n.DB.Begin(t.Context())
	if err == nil {
		_, err = pause.Exec(t.Context(), "LOCK seq_gaps")
	}
	if err != nil {
		t.Fatal(err)
	}
	read := make(chan answer, 1)
	go func() { read <- owner.Get("/events?after=" + after) }()
	servertest.Eventually(t, "the read to wait", func() bool { return n.LockWaiters() == 1 })
	del(owner, "/messages/"+message).Has("code", "")
	_ = pause.Rollback(t.Context())
	(<-read).Want(200).Has("items.0.type", "thread.created", "items.0.payload.thread.title", "")
}

func TestNoThreadGrowsFromAMessageThatIsDeletedMeanwhile(t *testing.T) {
	n := start(t)
	owner, alerts := n.Owner(), n.Alerts()
	for _, first := range []J{nil, {"content_md": "Oops"}} {
		message := say(owner, alerts.Thread, leaked)
		var all sync.WaitGroup
		release := n.HoldLock()
		all.Go(func() { del(owner, "/messages/"+message) })
		servertest.Eventually(t, "the deletion to wait", func() bool { return n.LockWaiters() == 1 })
		all.Go(func() {
			owner.Post("/channels/"+alerts.ID+"/threads", J{"title": leaked, "parent_message_id": message, "first_message": first})
		})
		servertest.Eventually(t, "the thread to wait", func() bool { return n.LockWaiters() == 2 })
		release()
		all.Wait()
		wantNowhere(n, "hunter2")
	}
}

func TestDeletedRepliesAreNotCounted(t *testing.T) {
	n := start(t)
	owner, alerts := n.Owner(), n.Alerts()
	parent := say(owner, alerts.Thread, "Parent")
	thread := grow(owner, alerts, parent, "Topic")
	want := func(replies, lastSeq string) {
		t.Helper()
		owner.Get("/messages/"+parent).Has("replies.count", replies)
		owner.Get(messagesOf(alerts.Thread)).Has("items.0.replies.count", replies)
		owner.Get("/threads/"+thread).Has("message_count", replies, "last_seq", lastSeq)
		owner.Get("/channels/"+alerts.ID+"/threads").Has("items.0.message_count", replies)
	}
	only := say(owner, thread, "Only")
	for range 2 {
		del(owner, "/messages/"+only).Want(204)
		want("0", "1")
	}
	second := say(owner, thread, "Second")
	say(owner, thread, "Third")
	want("2", "3")
	del(owner, "/messages/"+second).Want(204)
	want("1", "3")
}

func TestRetentionLeavesNothingOfAForum(t *testing.T) {
	n := start(t)
	owner, forum, kept := n.Owner(), n.Channel("forum", "forum"), n.Channel("kept", "forum")
	script, hook := tokenFor(owner, owner.ID), n.Hook(forum, nil)
	operator(n, forum)
	open := func(in servertest.Channel, title string) string {
		request := J{"title": title, "first_message": J{"content_md": "@helper hello", "client_msg_id": ids.New().String()}}
		return script.Post("/channels/"+in.ID+"/threads", request).Want(201).Text("thread.id")
	}
	const body = `{"title": "Secret plans", "content_md": "Old news", "key": "deploy"}`
	gone := script.Post(hook.URL, body, "Idempotency-Key", "once").Want(201).Text("thread_id")
	for i := range 40 {
		open(forum, "Secret "+strconv.Itoa(i))
	}
	alive, pinned, elsewhere := open(forum, "Alive"), open(forum, "Pinned"), open(kept, "Elsewhere")
	fixed := n.Hook(forum, J{"thread_id": pinned})
	patch(owner, "/channels/"+forum.ID, J{"retention": "3600s"}).Want(200)

	n.Clock.Advance(2 * time.Hour)
	say(script, alive, "New")
	events := watchGRPC(script, "")
	n.Join(asWorker)
	servertest.Eventually(t, "retention", func() bool { return script.Get("/channels/"+forum.ID+"/threads").Text("items.#") == "2" })

	events.until("thread.deleted")
	wantList(t, "the thread with a new message", contents(script, alive), "New")
	wantList(t, "the other forum", contents(script, elsewhere), "@helper hello")
	script.Get("/threads/" + gone).Want(404)
	script.Post(messagesOf(gone), J{"content_md": "Late"}).Want(404)
	script.Get("/runs").Want(200).Has("items.#", "3")
	script.Get("/events?limit=200").Want(200)
	script.Post(fixed.URL, "Still here").Want(201).Has("thread_id", pinned)

	hash := sha256.Sum256([]byte(body))
	for _, trace := range []string{"Secret", "Old news", string(hash[:8])} {
		wantNowhere(n, trace)
	}
	if keys := count(n, "SELECT count(*) FROM message_slots"); keys != 0 {
		t.Errorf("%d keys are left", keys)
	}
	// A retry is still told from other content, and revives nothing.
	wantHeader(t, script.Post(hook.URL, body, "Idempotency-Key", "once").Want(200), "Idempotent-Replay", "true")
	script.Post(hook.URL, J{"title": "Other", "content_md": "Other"}, "Idempotency-Key", "once").Want(422)
}

func TestAWorkerReplacesThePlainHashesOfReceipts(t *testing.T) {
	n := start(t)
	hook, sender := n.Hook(n.Alerts(), nil), n.Anonymous()
	sender.Post(hook.URL, leaked, "Idempotency-Key", "once").Want(201)
	exec(n, "UPDATE post_receipts SET request_hash = sha256(convert_to($1, 'UTF8'))", leaked)
	retry := func() {
		sender.Post(hook.URL, leaked, "Idempotency-Key", "once").Want(200)
		sender.Post(hook.URL, "Other", "Idempotency-Key", "once").Want(422)
	}
	retry()
	n.Join(asWorker)
	servertest.Eventually(t, "the conversion", func() bool {
		return count(n, "SELECT count(*) FROM post_receipts WHERE request_hash = sha256(convert_to($1, 'UTF8'))", leaked) == 0
	})
	retry()
}
