package server_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	bothyv1 "example.com/bothy/gen/bothy/v1"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/servertest"
)

// startThread starts a thread with a first message, and returns the thread's id.
func startThread(c *client, in servertest.Channel, title string) string {
	c.Node.T.Helper()
	return c.Post("/channels/"+in.ID+"/threads", J{"title": title, "first_message": J{"content_md": "About " + title}}).Want(201).Text("thread.id")
}

func contents(c *client, thread string) []string {
	c.Node.T.Helper()
	return texts(c.Get(messagesOf(thread)+"?limit=200").Want(200), "items.#.content_md")
}

func TestSpacesAndChannels(t *testing.T) {
	n := start(t)
	owner := n.Owner()
	space := "/spaces/" + owner.Post("/spaces", J{"name": " Ops "}).Want(201).Has("name", "Ops").Text("id")
	patch(owner, space, J{"name": "Operations"}).Want(200).Has("name", "Operations")

	text := owner.Post(space+"/channels", J{"name": "alerts"}).Want(201).Has("kind", "text")
	owner.Get("/threads/"+text.Text("main_thread_id")).Want(200).Has("kind", "main", "channel_id", text.Text("id"))
	forum := owner.Post(space+"/channels", J{"name": "incidents", "kind": "forum"}).Want(201).Has("main_thread_id", "")
	owner.Post(space+"/channels", J{"name": "ALERTS"}).Want(409).Has("reason", "name_taken")
	patch(owner, "/channels/"+forum.Text("id"), J{"name": "Alerts"}).Want(409).Has("reason", "name_taken")

	channel := "/channels/" + text.Text("id")
	patch(owner, channel, J{"topic": "Pages", "read_only": true}).Want(200)
	patch(owner, channel, J{"read_only": false}).Want(200).Has("name", "alerts", "topic", "Pages", "read_only", "false")
	owner.Post(channel+"/archive", nil).Want(204)
	owner.Post(space+"/channels", J{"name": "alerts"}).Want(201) // An archived channel gives up its name.
	wantList(t, "events", texts(owner.Get("/events?channel_id="+text.Text("id")), "items.#.type"),
		"channel.created", "channel.updated", "channel.updated", "channel.archived")

	del(owner, space).Want(409).Has("reason", "space_not_empty")
	empty := owner.Post("/spaces", J{"name": "Empty"}).Want(201).Text("id")
	grant(owner, n.User("sam").ID, "space", empty, "read").Want(201)
	del(owner, "/spaces/"+empty).Want(204)
	owner.Get("/spaces/" + empty).Want(404)
}

func TestUnreadMarks(t *testing.T) {
	n := start(t)
	owner, alerts := n.Owner(), n.Alerts()
	sam, robin, channel := member(n, "sam", alerts, "read"), member(n, "robin", alerts, "read"), "/channels/"+alerts.ID
	sam.Get(channel).Has("view.unread", "false")
	say(owner, alerts.Thread, "News")
	sam.Get("/channels").Has("items.0.view.unread", "true")
	sam.Post(channel+"/read", nil).Want(204)
	say(owner, n.Channel("other", "text").Thread, "Elsewhere")
	patch(owner, channel, J{"topic": "No message"}).Want(200)
	sam.Get(channel).Has("view.unread", "false")
	robin.Get(channel).Has("view.unread", "true")
}

func TestThreads(t *testing.T) {
	n := start(t)
	owner, alerts, forum := n.Owner(), n.Alerts(), n.Channel("incidents", "forum")
	inText, inForum := "/channels/"+alerts.ID+"/threads", "/channels/"+forum.ID+"/threads"
	parent := say(owner, alerts.Thread, "Disk full")

	owner.Post(inText, J{"title": "Disk"}).Want(400).Has("errors.0.pointer", "/parent_message_id")
	owner.Post(inForum, J{"title": "Disk"}).Want(400).Has("errors.0.pointer", "/first_message")
	owner.Post(inForum, J{"title": "Disk", "parent_message_id": parent}).Want(400).Has("errors.0.code", "not_in_channel")
	owner.Post(inText, J{"title": strings.Repeat("é", 201), "parent_message_id": parent}).Want(400).Has("errors.0.code", "too_long")

	thread := owner.Post(inText, J{"title": strings.Repeat("é", 200), "parent_message_id": parent}).Want(201).
		Has("thread.parent_message_id", parent, "first_message", "").Text("thread.id")
	owner.Post(inText, J{"title": "Again", "parent_message_id": parent}).Want(409).Has("reason", "thread_exists")
	reply := say(owner, thread, "On it")
	owner.Post(inText, J{"title": "Deeper", "parent_message_id": reply}).Want(400)
	owner.Get("/messages/"+parent).Has("replies.thread_id", thread, "replies.count", "1")
	wantList(t, "threads", texts(owner.Get(inText).Want(200), "items.#.id"), thread)

	sam, robin := member(n, "sam", forum, "write"), member(n, "robin", forum, "write")
	topic := startThread(sam, forum, "Outage")
	wantList(t, "the forum's thread", contents(robin, topic), "About Outage")
	patch(robin, "/threads/"+topic, J{"title": "Mine"}).Want(403).Has("reason", "capability_missing")
	patch(sam, "/threads/"+topic, J{"title": "Outage, over"}).Want(200).Has("title", "Outage, over", "last_seq", "1")
	patch(owner, "/threads/"+alerts.Thread, J{"title": "Main"}).Want(409).Has("reason", "main_thread")
}

func TestAMovedThreadTakesTheRightsOfItsNewChannel(t *testing.T) {
	n := start(t)
	owner, from, to := n.Owner(), n.Alerts(), n.Channel("incidents", "forum")
	alex, sam, robin := member(n, "alex", from, "write", "manage"), member(n, "sam", from, "write"), member(n, "robin", to, "write")
	thread := startThread(sam, from, "Outage")
	message := "/messages/" + say(sam, thread, "Before")
	move := func(thread string) answer {
		return alex.Post("/threads/"+thread+"/move", J{"target_channel_id": to.ID})
	}

	move(thread).Want(404)
	n.Grant(alex.ID, to, "write")
	move(thread).Want(403).Has("reason", "capability_missing")
	n.Grant(alex.ID, to, "read", "manage")
	move(from.Thread).Want(409).Has("reason", "main_thread")
	move(thread).Want(200).Has("channel_id", to.ID, "parent_message_id", "")
	move(thread).Want(200)

	sam.Get(message).Want(404)
	sam.Post(messagesOf(thread), J{"content_md": "Too late"}).Want(404)
	robin.Get(message).Want(200).Has("channel_id", to.ID)
	robin.Post(messagesOf(thread), J{"content_md": "After"}).Want(201).Has("thread_seq", "2")
	owner.Get("/events").Has(`items.#(type=="thread.moved")#|#`, "1")
	sam.Get("/events").Has(`items.#(payload.message.content_md=="After")`, "")
}

func TestMessages(t *testing.T) {
	n := start(t, func(c *config.Config) { c.Message.MaxContentBytes = 1024 })
	alerts := n.Alerts()
	sam, messages := member(n, "sam", alerts, "write"), messagesOf(alerts.Thread)

	const text = "  <b>'; --\r\n\u00e9 \U0001F525 \\u0000 "
	first := sam.Post(messages, J{"content_md": text}).Want(201).Has("content_md", text, "thread_id", alerts.Thread, "channel_id", alerts.ID,
		"author.handle", "sam", "author.kind", "user", "origin", "human", "kind", "text", "version", "1", "edited_at", "", "mention_ids", "[]")
	if first.Get("thread_seq").Raw != `"1"` || !ids.Of(first.Text("id")).IsV7() || !strings.HasSuffix(first.Text("created_at"), "Z") {
		t.Errorf("the message breaks the conventions: %s", first.Body)
	}
	sam.Get("/messages/"+first.Text("id")).Want(200).Has("@ugly", first.Text("@ugly"))

	sam.Post(messages, J{}).Want(400).Has("errors.0.pointer", "/content_md", "errors.0.code", "required")
	sam.Post(messages, J{"content_md": " \n"}).Want(400).Has("errors.0.code", "empty")
	sam.Post(messages, J{"content_md": "a\x00"}).Want(400).Has("errors.0.pointer", "/content_md")
	sam.Post(messages, J{"content_md": strings.Repeat("é", 513)}).Want(413)
	longest := say(sam, alerts.Thread, strings.Repeat("é", 512))

	del(sam, "/messages/"+longest).Want(204)
	sam.Post(messages, J{"content_md": "Next"}).Want(201).Has("thread_seq", "3")
	wantList(t, "messages", contents(sam, alerts.Thread), "Next", text)
}

func TestClientMsgID(t *testing.T) {
	n := start(t)
	owner, alerts, other := n.Owner(), n.Alerts(), n.Channel("other", "text")
	messages, id := messagesOf(alerts.Thread), ids.New().String()
	request := J{"content_md": "Once", "client_msg_id": id}

	first := owner.Post(messages, request).Want(201).Has("client_msg_id", id).Text("id")
	wantHeader(t, owner.Post(messages, request).Want(200).Has("id", first), "Idempotent-Replay", "true")
	owner.Post(messages, J{"content_md": "Other", "client_msg_id": id}).Want(422)
	owner.Post(messagesOf(other.Thread), request).Want(422)
	owner.Post(messages, J{"content_md": "Once", "client_msg_id": "11111111-1111-4111-8111-111111111111"}).Want(400).Has("errors.0.code", "not_uuid_v7")
	member(n, "sam", alerts, "write").Post(messages, request).Want(201) // Each author has ids of their own.

	del(owner, "/messages/"+first).Want(204)
	owner.Post(messages, request).Want(200).Has("id", first, "content_md", "")
	wantList(t, "messages", contents(owner, alerts.Thread), "Once")

	thread := J{"title": "Once", "first_message": J{"content_md": "Once", "client_msg_id": ids.New().String()}}
	started := owner.Post("/channels/"+other.ID+"/threads", thread).Want(201)
	owner.Post("/channels/"+other.ID+"/threads", thread).Want(200).Has("thread.id", started.Text("thread.id"))
}

func TestEditsKeepTheirHistoryAndADeleteErasesIt(t *testing.T) {
	n := start(t)
	alerts := n.Alerts()
	sam := member(n, "sam", alerts, "write")
	live := watchGRPC(sam, "after=0")
	message := "/messages/" + sam.Post(messagesOf(alerts.Thread), J{"content_md": "regrettable one"}, "Idempotency-Key", "a").Want(201).Text("id")
	patch(sam, message, J{"content_md": "regrettable two"}).Want(200).Has("version", "2")
	patch(sam, message, J{"content_md": "regrettable two"}).Want(200).Has("version", "2")
	const inEvents = "items.#.payload.message.content_md"
	wantList(t, "events", texts(sam.Get("/events"), inEvents), "regrettable one", "regrettable two")
	wantList(t, "the stream", live.texts(2), "regrettable one", "regrettable two") // The node now has them in memory.

	del(sam, message).Want(204)
	sam.Get(message).Want(404)
	patch(sam, message, J{"content_md": "Back"}).Want(404)
	wantList(t, "messages", contents(sam, alerts.Thread))
	wantList(t, "events", texts(sam.Get("/events").Has("items.3.type", "message.deleted"), inEvents), "", "", "")
	for name, watch := range transports {
		wantList(t, name, watch(sam, "after=0").texts(3), "", "", "")
	}
	wantNowhere(n, "regrettable")
}

func TestMentions(t *testing.T) {
	n := start(t)
	owner, alerts, sam, robin := n.Owner(), n.Alerts(), n.User("sam"), n.User("robin")
	posted := owner.Post(messagesOf(alerts.Thread), J{"content_md": "@Robin, @sam and @robin. Not @nobody, `@admin` or me@admin"}).Want(201)
	wantList(t, "mentions", texts(posted, "mention_ids"), robin.ID, sam.ID)
	wantList(t, "after an edit", texts(patch(owner, "/messages/"+posted.Text("id"), J{"content_md": "Only @sam"}), "mention_ids"), sam.ID)
	wantList(t, "in the first event", texts(owner.Get("/events"), "items.1.payload.message.mention_ids"), robin.ID, sam.ID)
}

func TestChannelRetention(t *testing.T) {
	n := start(t)
	owner, kept, brief := n.Owner(), n.Alerts(), n.Channel("brief", "text")
	patch(owner, "/channels/"+brief.ID, J{"retention": "360s"}).Want(400).Has("errors.0.pointer", "/retention")
	patch(owner, "/channels/"+brief.ID, J{"retention": "3600s"}).Want(200).Has("retention", "3600s")
	say(owner, kept.Thread, "Old and kept")
	say(owner, brief.Thread, "fleeting")
	thread := startThread(owner, brief, "Topic")
	say(owner, thread, "fleeting too")
	n.Clock.Advance(2 * time.Hour)
	say(owner, brief.Thread, "New")

	n.Join(asWorker)
	servertest.Eventually(t, "retention", func() bool { return owner.Get("/threads/"+thread).Status == 404 })
	wantList(t, "with retention", contents(owner, brief.Thread), "New")
	wantList(t, "without", contents(owner, kept.Thread), "Old and kept")
	wantNowhere(n, "fleeting")
}

func TestPaging(t *testing.T) {
	n := start(t)
	owner, alerts, sam := n.Owner(), n.Alerts(), n.User("sam")
	var visible, newestFirst []string
	for i := range 7 {
		name := "c" + strconv.Itoa(i)
		if channel := n.Channel(name, "text"); i%3 == 0 {
			n.Grant(sam.ID, channel, "read")
			visible = append(visible, name)
		}
		say(owner, alerts.Thread, name)
		newestFirst = append([]string{name}, newestFirst...)
	}
	walk := func(c *client, list, path string) (all []string) {
		for cursor := ""; ; {
			page := c.Get(list + "&cursor=" + cursor).Want(200)
			all = append(all, texts(page, "items.#."+path)...)
			if cursor = page.Text("next_cursor"); cursor == "" {
				return all
			}
		}
	}
	messages := messagesOf(alerts.Thread)
	wantList(t, "messages", walk(owner, messages+"?limit=2", "content_md"), newestFirst...)
	wantList(t, "before a seq", walk(owner, messages+"?limit=1&before_seq=3", "content_md"), "c1", "c0")
	wantList(t, "channels", walk(sam, "/channels?limit=1", "name"), visible...)
	wantList(t, "events", walk(sam, "/events?limit=1", "payload.channel.name"), visible...)
	for _, list := range []string{"/audit/events", "/grants", "/principals", "/users", "/events"} {
		wantList(t, list, walk(owner, list+"?limit=1", "id"), walk(owner, list+"?limit=200", "id")...)
	}

	owner.Get(messages+"?limit=7").Has("items.#", "7", "next_cursor", "")
	cursor := "cursor=" + owner.Get("/channels?limit=1").Text("next_cursor")
	for _, other := range []string{"/spaces?", "/channels?name=c1&", messages + "?"} {
		owner.Get(other+cursor).Want(400).Has("code", "cursor_invalid")
	}
	for _, limit := range []string{"0", "201", "many", "1&limit=2"} {
		owner.Get(messages+"?limit="+limit).Want(400).Has("errors.0.pointer", "/limit")
	}
}

func TestPagesOfLargeMessagesFitADefaultGRPCClient(t *testing.T) {
	n := start(t)
	thread := n.Alerts().Thread
	const count = 80
	for range count {
		say(n.Owner(), thread, strings.Repeat("a", int(n.Config.Message.MaxContentBytes)))
	}
	messages, got := bothyv1.NewMessageServiceClient(n.Dial(n.Addrs.GRPC)), 0
	for cursor := new(""); cursor != nil; {
		page, err := messages.ListMessages(servertest.WithToken(t.Context(), n.Owner().Token),
			&bothyv1.ListMessagesRequest{ThreadId: thread, Limit: new(int32(200)), Cursor: *cursor})
		if err != nil {
			t.Fatal(err)
		}
		got, cursor = got+len(page.GetItems()), page.NextCursor
	}
	if got != count {
		t.Errorf("got %d messages, want %d", got, count)
	}
}
