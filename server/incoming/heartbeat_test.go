package incoming_test

import (
	"net/http"
	"testing"
	"time"

	"example.com/bothy/server/servertest"
)

// awaitCheck returns once a check for silence has run that began after the call.
func (w world) awaitCheck() {
	w.T.Helper()
	now := w.Clock.Now()
	servertest.Eventually(w.T, "a check for silence", func() bool { return w.scan("SELECT checked_at > $1 FROM silence_watch", now) == "true" })
}

// overdue lets a webhook's time run out. Moving the clock would not do, since a jump is downtime.
func (w world) overdue(h servertest.Hook) {
	w.T.Helper()
	w.awaitCheck()
	if _, err := w.DB.Exec(w.T.Context(), "UPDATE incoming_webhooks SET due_at = due_at - 2 * expect_every WHERE id = $1", h.ID); err != nil {
		w.T.Fatal(err)
	}
	w.awaitSilent(h)
}

func (w world) awaitSilent(h servertest.Hook) {
	w.T.Helper()
	servertest.Eventually(w.T, "the alarm", func() bool { return w.scan("SELECT silent FROM incoming_webhooks WHERE id = $1", h.ID) == "true" })
}

func (w world) notices(thread string) []string {
	w.T.Helper()
	return list(w.get("/threads/" + thread + "/messages").Get(`items.@reverse.#(kind=="notice")#.content_md`))
}

func TestSilenceGetsOneNoticeAndOneWhenItEnds(t *testing.T) {
	w := start(t)
	other, channel := w.join(), w.Channel("jobs", "text")
	hook := w.Hook(channel, J{"name": "*Backup*", "expect_every": "86400s"})
	posted := w.message(w.post(hook, "Done").Want(http.StatusCreated)).Get("created_at").Time()
	equal(t, "the last use", w.get("/incoming-webhooks/"+hook.ID).Has("silent", "false").Get("last_used_at").Time(), posted)

	w.overdue(hook)
	w.post(hook, "{A refused post is no sign of life").Want(http.StatusBadRequest)
	w.awaitCheck()
	w.get("/incoming-webhooks/"+hook.ID).Has("silent", "true")

	_, statuses := together(12, w, other, func(w world, _ int) servertest.Answer { return w.post(hook, "Done") })
	equal(t, "the answers", statuses, map[int]int{http.StatusCreated: 12})
	w.awaitCheck()
	w.get("/incoming-webhooks/"+hook.ID).Has("silent", "false")
	equal(t, "the notices", w.notices(channel.Thread), []string{
		`**SILENT** The webhook \*Backup\* should post every 24h and is overdue. Its last post was at ` + posted.Format(time.DateTime) + " UTC.",
		`**BACK** The webhook \*Backup\* is posting again.`,
	})
	w.get("/threads/"+channel.Thread+"/messages").Has(`items.#(kind=="notice").origin`, "system")
}

func TestWhereSilenceIsReported(t *testing.T) {
	w := start(t)
	text, forum := w.Channel("jobs", "text"), w.Channel("reports", "forum")
	fixed := w.thread(text)
	off, revoked := w.Hook(text, J{"expect_every": "3600s"}), w.Hook(text, J{"expect_every": "3600s"})
	w.patch(off, J{"expect_every": "0s"}).Want(http.StatusOK)
	w.revoke(revoked)
	if _, err := w.DB.Exec(t.Context(), "UPDATE incoming_webhooks SET due_at = 'epoch'"); err != nil {
		t.Fatal(err)
	}

	inForum, inFixed := w.Hook(forum, J{"expect_every": "1s"}), w.Hook(text, J{"expect_every": "1s", "thread_id": fixed})
	w.awaitSilent(inForum)
	w.awaitSilent(inFixed)
	want := []string{"**SILENT** The webhook Monitor should post every 1s and is overdue. It has not posted yet."}
	equal(t, "in the fixed thread", w.notices(fixed), want)
	equal(t, "in the forum", w.notices(w.get("/channels/"+forum.ID+"/threads").Has("items.0.title", "SILENT Monitor").Text("items.0.id")), want)
	equal(t, "in the main thread", w.notices(text.Thread), nil)
}

func TestPostsThatShowNothingAreSignsOfLife(t *testing.T) {
	w := start(t)
	quiet := w.Hook(w.Alerts(), J{"expect_every": "3600s", "template": `body.ok ? ignore("fine") : "Failed"`})
	watchdog := w.Hook(w.Alerts(), J{"expect_every": "3600s", "group_alerts": true})
	w.post(watchdog, notification("Watchdog", "firing")).Want(http.StatusCreated)
	w.overdue(quiet)
	w.overdue(watchdog)
	w.post(quiet, J{"ok": true}).Want(http.StatusNoContent)
	w.post(watchdog, notification("Watchdog", "firing")).Want(http.StatusOK)
	w.get("/incoming-webhooks/"+quiet.ID).Has("silent", "false")
	w.get("/incoming-webhooks/"+watchdog.ID).Has("silent", "false")
	equal(t, "the notices", len(w.notices(w.Alerts().Thread)), 4)
}

func TestDowntimeAndMaintenanceAreNotSilence(t *testing.T) {
	w := start(t)
	channel := w.Channel("jobs", "text")
	hook := w.Hook(channel, J{"expect_every": "3600s"})
	w.awaitCheck()

	if err := w.Stop(); err != nil {
		t.Fatal(err)
	}
	w.Clock.Advance(2 * time.Hour)
	w = w.join()
	w.awaitCheck()
	equal(t, "the notices after downtime", w.notices(channel.Thread), nil)

	w.Owner().Do(http.MethodPut, "/instance/maintenance", J{"enabled": true}).Want(http.StatusOK)
	if a := w.post(hook, "Done").Want(http.StatusServiceUnavailable).Has("code", "maintenance"); a.Header.Get("Retry-After") == "" {
		t.Error("Retry-After is missing")
	}
	w.Clock.Advance(2 * time.Hour)
	w = w.join() // Its owner has a fresh step-up, and it checks for silence as it starts.
	w.Owner().Do(http.MethodPut, "/instance/maintenance", J{"enabled": false}).Want(http.StatusOK)
	w.awaitCheck()
	equal(t, "the notices after maintenance", w.notices(channel.Thread), nil)

	w.overdue(hook)
	equal(t, "the notices", len(w.notices(channel.Thread)), 1)
}
