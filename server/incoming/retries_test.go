package incoming_test

import (
	"fmt"
	"maps"
	"net/http"
	"testing"
	"time"

	"example.com/bothy/server/servertest"
)

func wantReplay(t *testing.T, again, first servertest.Answer, status int) {
	t.Helper()
	equal(t, "the replay", []string{again.Want(status).Body, again.Header.Get("Idempotent-Replay")}, []string{first.Body, "true"})
}

func TestCronJobPostsOncePerRun(t *testing.T) {
	w := start(t)
	channel := w.Channel("reports", "text")
	hook := w.Hook(channel, nil)
	run := J{"content_md": "Backup done", "title": "Run 1", "client_msg_id": newID()}

	first := w.post(hook, run).Want(http.StatusCreated)
	equal(t, "Idempotent-Replay", first.Header.Get("Idempotent-Replay"), "")
	wantReplay(t, w.post(hook, run), first, http.StatusOK)
	wantReplay(t, w.postBearer(hook, run), first, http.StatusOK)
	wantReplay(t, w.post(hook, run, "Idempotency-Key", "client_msg_id comes first"), first, http.StatusOK)

	for member, value := range map[string]string{"content_md": "Backup failed", "title": "Run 2", "thread_id": channel.Thread, "key": "backup"} {
		changed := maps.Clone(run)
		changed[member] = value
		w.post(hook, changed).Want(http.StatusUnprocessableEntity).Has("code", "idempotency_key_reuse")
	}
	w.post(w.Hook(channel, J{"app_id": hook.App}), run).Want(http.StatusUnprocessableEntity).Has("code", "idempotency_key_reuse")
	equal(t, "the events", w.events(channel), []string{"message.created", "thread.created"})

	w.post(hook, J{"content_md": "Backup done", "title": "Run 2", "client_msg_id": newID()}).Want(http.StatusCreated)
	w.wantTexts(channel.Thread, "Backup done", "Backup done")

	// A replay needs the rights of a post.
	w.act("/apps/" + hook.App + "/suspend")
	w.post(hook, run).Want(http.StatusNotFound)
}

func TestRetryByHeader(t *testing.T) {
	w := start(t)
	channel := w.Channel("reports", "text")
	hook := w.Hook(channel, nil)
	push := read(t, samples+"written/github-push.json")
	for i, c := range []struct {
		body, header string
		more         []string
		first, again int
	}{
		{"Plain text", "Idempotency-Key", nil, http.StatusCreated, http.StatusOK},
		{`{"text": "Slack"}`, "Idempotency-Key", nil, http.StatusOK, http.StatusOK},
		{`{"content": "Discord"}`, "Idempotency-Key", nil, http.StatusNoContent, http.StatusNoContent},
		{push, "X-GitHub-Delivery", []string{"X-GitHub-Event", "push"}, http.StatusCreated, http.StatusOK},
		{push, "X-Gitea-Delivery", []string{"X-Gitea-Event", "push"}, http.StatusCreated, http.StatusOK},
		{read(t, samples+"written/gitlab-push.json"), "X-Gitlab-Event-UUID", []string{"X-Gitlab-Event", "Push Hook"}, http.StatusCreated, http.StatusOK},
	} {
		header := append([]string{c.header, newID()}, c.more...)
		first := w.post(hook, c.body, header...).Want(c.first)
		wantReplay(t, w.post(hook, c.body, header...), first, c.again)
		w.post(hook, c.body+" ", header...).Want(http.StatusUnprocessableEntity)
		equal(t, "the messages", len(w.texts(channel.Thread)), i+1)
	}

	key := []string{"Idempotency-Key", "backup"}
	first := w.post(hook, "Done", key...).Want(http.StatusCreated)
	wantReplay(t, w.post(hook, "Done", append(key, "X-GitHub-Delivery", "the key comes first")...), first, http.StatusOK)
	w.post(w.Hook(channel, J{"app_id": hook.App}), "A key counts per webhook", key...).Want(http.StatusCreated)

	// A refused post does not use its key up.
	w.post(hook, "{broken", "Idempotency-Key", "mended").Want(http.StatusBadRequest)
	w.post(hook, "Mended", "Idempotency-Key", "mended").Want(http.StatusCreated)

	w.Owner().Do(http.MethodDelete, "/messages/"+first.Text("message_id"), nil).Want(http.StatusNoContent)
	w.Clock.Advance(w.Config.Sync.IdempotencyKeyTTL + time.Hour)
	wantReplay(t, w.join().post(hook, "Done", key...), first, http.StatusOK)
	w.Owner().Get("/messages/" + first.Text("message_id")).Want(http.StatusNotFound)
}

func TestRetriesThatRaceMakeOneMessage(t *testing.T) {
	w := start(t)
	other := w.join()
	id := newID()
	for name, post := range map[string]func(world, servertest.Hook) servertest.Answer{
		"client-msg-id": func(w world, h servertest.Hook) servertest.Answer {
			return w.post(h, J{"content_md": "Done", "title": "Run", "client_msg_id": id})
		},
		"header": func(w world, h servertest.Hook) servertest.Answer {
			return w.post(h, J{"content_md": "Done", "title": "Run"}, "Idempotency-Key", id)
		},
	} {
		channel := w.Channel(name, "text")
		hook := w.Hook(channel, nil)
		answers, statuses := together(16, w, other, func(w world, _ int) servertest.Answer { return post(w, hook) })
		equal(t, name, statuses, map[int]int{http.StatusCreated: 1, http.StatusOK: 15})
		for _, a := range answers {
			equal(t, name, a.Body, answers[0].Body)
		}
		equal(t, name, w.events(channel), []string{"message.created", "thread.created"})
	}

	hook := w.Hook(w.Alerts(), nil)
	_, statuses := together(16, w, other, func(w world, i int) servertest.Answer {
		return w.post(hook, fmt.Sprint("Text ", i), "Idempotency-Key", id)
	})
	equal(t, "one key for different bodies", statuses, map[int]int{http.StatusCreated: 1, http.StatusUnprocessableEntity: 15})
}

func TestKeyUpdatesInPlace(t *testing.T) {
	w := start(t)
	channel, forum := w.Channel("deploys", "text"), w.Channel("reports", "forum")
	hook := w.Hook(channel, nil)
	state := func(text string) J { return J{"key": "deploy", "content_md": text} }

	first := w.post(hook, state("Started"), "Idempotency-Key", "step-1").Want(http.StatusCreated)
	second := w.post(hook, state("Done")).Want(http.StatusOK).Has("message_id", first.Text("message_id"))
	equal(t, "Idempotent-Replay", second.Header.Get("Idempotent-Replay"), "")
	w.post(hook, state("Done")).Want(http.StatusOK)
	wantReplay(t, w.post(hook, state("Started"), "Idempotency-Key", "step-1"), first, http.StatusOK)
	w.message(first).Has("content_md", "Done", "version", "2")
	equal(t, "the events", w.events(channel), []string{"message.created", "message.updated"})

	w.post(w.Hook(channel, J{"app_id": hook.App}), state("Of another webhook")).Want(http.StatusCreated)
	w.Owner().Do(http.MethodDelete, "/messages/"+first.Text("message_id"), nil).Want(http.StatusNoContent)
	w.post(hook, state("Anew")).Want(http.StatusCreated)
	w.wantTexts(channel.Thread, "Of another webhook", "Anew")

	// A message that has left the channel is out of reach.
	inForum := w.Hook(forum, nil)
	moved := w.post(inForum, J{"key": "k", "title": "Report", "content_md": "Before"}).Want(http.StatusCreated)
	w.move(moved.Text("thread_id"), w.Channel("private", "forum")).Want(http.StatusOK)
	w.post(inForum, J{"key": "k", "title": "Report", "content_md": "After"}).Want(http.StatusCreated)
	w.wantTexts(moved.Text("thread_id"), "Before")

	answers, statuses := together(16, w, w.join(), func(w world, i int) servertest.Answer {
		return w.post(hook, J{"key": "race", "content_md": fmt.Sprint("Step ", i)})
	})
	equal(t, "the answers", statuses, map[int]int{http.StatusCreated: 1, http.StatusOK: 15})
	w.message(answers[0]).Has("version", "16")
	equal(t, "the messages", len(w.texts(channel.Thread)), 3)
}
