package incoming_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/google/uuid"

	"example.com/bothy/server/servertest"
)

func TestBothVariantsPostAsTheApp(t *testing.T) {
	w := start(t)
	channel := w.Channel("escalation", "text")
	hook, _ := w.grantedHook("tracker", channel)
	const content = "  Disk **full**\r\n\n<b>as it is</b> "
	id := newID()
	inPath := w.post(hook, J{"content_md": content, "client_msg_id": id}, "Authorization", "Bearer ignored")
	bearer := w.postBearer(hook, J{"content_md": content})
	for _, posted := range []servertest.Answer{inPath, bearer} {
		w.message(posted.Want(http.StatusCreated).Has("thread_id", channel.Thread)).
			Has("content_md", content, "origin", "app", "kind", "text", "author.id", hook.App, "author.kind", "app", "author.display_name", "Tracker")
	}
	equal(t, "the version of the server's client_msg_id", uuid.MustParse(w.message(bearer).Text("client_msg_id")).Version(), 7)
	equal(t, "the events", w.events(channel), []string{"message.created", "message.created"})
	w.get("/events?channel_id="+channel.ID).Has("items.1.actor.kind", "app", "items.1.actor.id", hook.App, "items.1.payload.message.client_msg_id", id)
	w.wantMetric("bothy_message_created_total", `bothy_message_origin="app"`, "2")
}

func TestPostMentionsNobodyAndStartsNoRun(t *testing.T) {
	w := start(t)
	channel, alex := w.Channel("escalation", "text"), w.User("alex")
	agent := w.Owner().Post("/agents", J{"handle": "pilot", "display_name": "Pilot"}).Want(http.StatusCreated).Text("id")
	w.Grant(alex.ID, channel, "trigger")
	w.Grant(agent, channel, "write")
	w.Owner().Do(http.MethodPut, "/spaces/"+channel.Space+"/operator", J{"agent_id": agent}).Want(http.StatusOK)
	w.Owner().Do(http.MethodPut, "/channels/"+channel.ID+"/behavior", J{"free_response": true}).Want(http.StatusOK)

	const content = "@alex @pilot please look"
	w.message(w.post(w.Hook(channel, nil), J{"content_md": content}).Want(http.StatusCreated)).
		Has("content_md", content, "origin", "app", "mention_ids.#", "0", "trigger_state", "")
	w.get("/runs").Has("items.#", "0")
	equal(t, "the events", w.events(channel), []string{"channel.updated", "message.created"})
	equal(t, "the events for agents", w.scan(`SELECT count(*) FROM events WHERE type::text ~ '^(agent|run)\.'`), "0")

	// A person does start one here.
	alex.Post("/threads/"+channel.Thread+"/messages", J{"content_md": "Anyone?"}).Want(http.StatusCreated).Has("trigger_state", "queued")
	w.get("/runs").Has("items.#", "1", "items.0.agent_id", agent)
}

func TestContentRules(t *testing.T) {
	w := start(t)
	channel := w.Alerts()
	hook, longest := w.Hook(channel, nil), strings.Repeat("é", int(w.Config.Message.MaxContentBytes)/2)
	w.post(hook, J{"content_md": longest}).Want(http.StatusCreated)
	contains(t, w.post(hook, J{"content_md": longest + "a"}).Want(http.StatusRequestEntityTooLarge).Text("detail"), "message.max_content_bytes")

	wantField(w.post(hook, J{}), "/content_md", "required")
	wantField(w.post(hook, J{"content_md": " \n"}), "/content_md", "empty")
	wantField(w.post(hook, J{"content_md": "a\x00b"}), "/content_md", "invalid")
	wantField(w.post(hook, J{"content_md": "a", "client_msg_id": uuid.NewString()}), "/client_msg_id", "not_uuid_v7")
	wantField(w.post(hook, J{"content_md": "a", "title": strings.Repeat("a", w.Config.Thread.TitleMaxChars+1)}), "/title", "too_long")
	wantField(w.post(hook, J{"content_md": "a", "status": "firing", "alerts": []J{{"status": "firing", "labels": J{}}}}), "/content_md", "format_mixed")
	wantField(w.post(hook, J{"content_md": "a", "x\x00y": 1}), "/x y", "unknown_member")
	w.post(hook, nil).Want(http.StatusBadRequest)
	w.post(hook, strings.Repeat(`{"a":`, 1000)).Want(http.StatusBadRequest)
	w.requests(hook).Has("items.#", "10")
	w.wantTexts(channel.Thread, longest)
}

func TestTargetThread(t *testing.T) {
	w := start(t)
	text, forum, other := w.Channel("escalation", "text"), w.Channel("reports", "forum"), w.Channel("general", "text")
	fixed, named, topic := w.thread(text), w.thread(text), w.thread(forum)
	inText, inForum, inFixed := w.Hook(text, nil), w.Hook(forum, nil), w.Hook(text, J{"thread_id": fixed})

	for name, c := range map[string]struct {
		hook                servertest.Hook
		thread, title, want string
	}{
		"nothing":                     {inText, "", "", text.Thread},
		"a fixed thread wins":         {inFixed, named, "Ignored", fixed},
		"a named thread":              {inText, named, "Ignored", named},
		"a thread of a forum":         {inForum, topic, "", topic},
		"a thread of another channel": {inText, other.Thread, "", text.Thread},
		"an unknown thread":           {inText, newID(), "", text.Thread},
	} {
		posted := w.post(c.hook, J{"content_md": name, "thread_id": c.thread, "title": c.title}).Want(http.StatusCreated)
		equal(t, name, []string{posted.Text("thread_id"), w.message(posted).Text("thread_id")}, []string{c.want, c.want})
	}

	before := len(w.events(text))
	posted := w.post(inText, J{"content_md": "Report", "title": "Nightly"}).Want(http.StatusCreated)
	w.message(posted).Has("thread_id", text.Thread)
	w.get("/threads/"+posted.Text("thread_id")).Has("title", "Nightly", "parent_message_id", posted.Text("message_id"), "channel_id", text.ID)
	equal(t, "the events", w.events(text)[before:], []string{"message.created", "thread.created"})

	before = len(w.events(forum))
	posted = w.post(inForum, J{"content_md": "Report", "title": "Nightly", "thread_id": other.Thread}).Want(http.StatusCreated)
	w.get("/threads/"+posted.Text("thread_id")).Has("title", "Nightly", "parent_message_id", "", "channel_id", forum.ID)
	w.wantTexts(posted.Text("thread_id"), "Report")
	equal(t, "the events", w.events(forum)[before:], []string{"thread.created", "message.created"})

	wantField(w.post(inForum, J{"content_md": "Report"}), "/title", "required_for_forum_post")
	wantField(w.post(inForum, notification("disk", "firing")), "", "required_for_forum_post")
	w.wantTexts(other.Thread)
}

func TestRequestList(t *testing.T) {
	w := start(t)
	other, hook := w.join(), w.Hook(w.Alerts(), nil)
	w.post(hook, "Fine").Want(http.StatusCreated)
	w.post(withToken(hook, wrongToken), "A stranger").Want(http.StatusNotFound)
	w.post(hook, J{"password": "EXAMPLE-secret"}).Want(http.StatusBadRequest)
	other.post(hook, J{"zen": "EXAMPLE-secret"}, "X-GitHub-Event", "future_thing").Want(http.StatusNoContent)

	listed := w.requests(hook).Has("items.#", "2",
		"items.0.status", "204", "items.0.format", "github", "items.0.code", "ignored", "items.1.status", "400", "items.1.code", "validation_failed")
	contains(t, listed.Text("items.0.error"), "future_thing")
	if strings.Contains(listed.Body, "EXAMPLE-secret") {
		t.Error("the list holds part of a body")
	}

	_, statuses := together(110, w, other, func(w world, _ int) servertest.Answer { return w.post(hook, "{broken") })
	equal(t, "the answers", statuses, map[int]int{http.StatusBadRequest: 110})
	w.post(hook, "--", "Content-Type", "multipart/form-data; boundary=x").Want(http.StatusUnsupportedMediaType)
	w.requests(hook).Has("items.#", "100", "items.0.status", "415", "items.99.code", "malformed_request")

	// Not even an event that is not shown is taken from a revoked sender.
	w.revoke(hook)
	other.post(hook, J{}, "X-GitHub-Event", "future_thing").Want(http.StatusNotFound)
}

func TestTemplateAndPreview(t *testing.T) {
	w := start(t)
	channel := w.Channel("deploys", "text")
	hook := w.Hook(channel, J{"template": `body.kind != "deploy" ? ignore("not a deployment") : {
		"key": body.id, "title": body.id, "content_md": escape(body.state) + " in " + escape(headers[?"x-stage"]) + escape(headers[?"authorization"])}`})
	preview := func(request J) servertest.Answer {
		return w.Owner().Post("/incoming-webhooks/"+hook.ID+"/preview", request)
	}
	const started = `{"kind": "deploy", "id": "d1", "state": "*started*"}`
	const why = "The template ignores this body: not a deployment"

	preview(J{"body": started, "headers": J{"x-stage": "test", "Authorization": "Bearer EXAMPLE"}}).Want(http.StatusOK).
		Has("format", "template", "content_md", `\*started\* in test`, "title", "d1", "key", "d1")
	preview(J{"body": `{"kind": "build"}`}).Want(http.StatusOK).Has("ignored", why, "content_md", "")
	preview(J{"body": started, "template": `"Try " + body.id`}).Want(http.StatusOK).Has("content_md", "Try d1")
	preview(J{"body": `{"text": "*hot*"}`, "template": ""}).Want(http.StatusOK).Has("format", "slack", "content_md", "**hot**")
	wantField(preview(J{"body": started, "template": "nonsense("}), "/template", "invalid")
	wantField(preview(J{"body": `{"kind": "deploy"}`}), "", "template_failed")
	w.wantTexts(channel.Thread)
	w.requests(hook).Has("items.#", "0")

	first := w.post(hook, started, "X-Stage", "test").Want(http.StatusCreated)
	w.Anonymous().Post(hook.BearerURL(), J{"kind": "deploy", "id": "d1", "state": "done"}, "X-Stage", "test", "Authorization", "Bearer "+hook.Token()).
		Want(http.StatusOK).Has("message_id", first.Text("message_id"), "thread_id", first.Text("thread_id"))
	w.post(hook, J{"kind": "build"}).Want(http.StatusNoContent)
	contains(t, w.post(hook, J{"kind": "deploy"}).Want(http.StatusBadRequest).Text("detail"), "line 2", "no such key: id")
	w.wantTexts(channel.Thread, "done in test")
	w.requests(hook).Has("items.#", "2", "items.0.format", "template", "items.1.error", why)
}
