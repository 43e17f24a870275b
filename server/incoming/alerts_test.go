package incoming_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/bothy/server/servertest"
)

// notification returns what Alertmanager sends for a group with one alert in each of the given states.
func notification(group string, states ...string) J {
	var alerts []J
	for i, state := range states {
		alerts = append(alerts, J{"status": state, "labels": J{"alertname": group, "host": fmt.Sprint("db", i)}})
	}
	status := "resolved"
	if slices.Contains(states, "firing") {
		status = "firing"
	}
	return J{"version": "4", "status": status, "receiver": "bothy", "groupKey": group, "groupLabels": J{"alertname": group}, "alerts": alerts}
}

// wantHeadings compares the first line of each message.
func (w world) wantHeadings(thread string, want ...string) {
	w.T.Helper()
	headings := w.texts(thread)
	for i := range headings {
		headings[i], _, _ = strings.Cut(headings[i], "\n")
	}
	equal(w.T, "the headings", headings, want)
}

const firing1, firing2, resolved2 = "**FIRING** disk (1 alert)", "**FIRING** disk (2 alerts)", "**RESOLVED** disk (2 alerts)"

// playGroup sends a group that fires, grows, resolves and fires anew, each notification twice, as two
// Alertmanagers would. It returns the answers that began the two stories.
func playGroup(a, b world, h servertest.Hook) (first, anew servertest.Answer) {
	a.T.Helper()
	first = a.post(h, notification("disk", "firing")).Want(http.StatusCreated)
	same := []string{"message_id", first.Text("message_id"), "thread_id", first.Text("thread_id")}
	b.post(h, notification("disk", "firing")).Want(http.StatusOK).Has(same...)
	for _, state := range []string{"firing", "resolved"} {
		b.post(h, notification("disk", state, state)).Want(http.StatusOK).Has(same...)
		a.post(h, notification("disk", state, state)).Want(http.StatusOK).Has(same...)
	}
	anew = a.post(h, notification("disk", "firing")).Want(http.StatusCreated)
	b.post(h, notification("disk", "firing")).Want(http.StatusOK).Has("message_id", anew.Text("message_id"))
	return first, anew
}

func TestAlertGroupIsOneMessage(t *testing.T) {
	w := start(t)
	other, grouped := w.join(), J{"group_alerts": true}

	text := w.Channel("text", "text")
	hook := w.Hook(text, grouped)
	first, anew := playGroup(w, other, hook)
	w.wantHeadings(text.Thread, resolved2, firing1)
	w.wantHeadings(w.message(first).Has("version", "3").Text("replies.thread_id"), firing2, resolved2)
	w.message(anew).Has("replies", "")

	// Groups and webhooks do not share messages, and the end of a group that was never seen is shown once.
	w.post(hook, notification("load", "resolved")).Want(http.StatusCreated)
	w.post(hook, notification("load", "resolved")).Want(http.StatusOK)
	w.post(w.Hook(text, grouped), notification("disk", "firing")).Want(http.StatusCreated)
	w.post(hook, J{"content_md": "A key is no group", "key": "disk"}).Want(http.StatusCreated)

	// A change goes into the thread that a person has started, and a deleted message is not revived.
	thread := w.Owner().Post("/channels/"+text.ID+"/threads", J{"title": "Looking", "parent_message_id": anew.Text("message_id")}).Want(http.StatusCreated)
	w.post(hook, notification("disk", "firing", "firing")).Want(http.StatusOK)
	w.wantHeadings(thread.Text("thread.id"), firing2)
	w.Owner().Do(http.MethodDelete, "/messages/"+anew.Text("message_id"), nil).Want(http.StatusNoContent)
	w.post(hook, notification("disk", "resolved", "resolved")).Want(http.StatusCreated)

	forum := w.Channel("forum", "forum")
	first, anew = playGroup(w, other, w.Hook(forum, grouped))
	w.wantHeadings(first.Text("thread_id"), resolved2, firing2, resolved2)
	w.wantHeadings(anew.Text("thread_id"), firing1)
	w.get("/channels/"+forum.ID+"/threads").Has("items.#", "2", "items.0.title", "disk")

	fixed := w.thread(text)
	playGroup(w, other, w.Hook(text, J{"group_alerts": true, "thread_id": fixed}))
	w.wantHeadings(fixed, resolved2, firing2, resolved2, firing1)
}

func TestAlertGroupUnderRaces(t *testing.T) {
	w := start(t)
	other, channel := w.join(), w.Channel("text", "text")
	hook := w.Hook(channel, J{"group_alerts": true})
	race := func(body J, want map[int]int) servertest.Answer {
		answers, statuses := together(12, w, other, func(w world, _ int) servertest.Answer { return w.post(hook, body) })
		equal(t, "the answers", statuses, want)
		return answers[0]
	}
	first := race(notification("disk", "firing"), map[int]int{http.StatusCreated: 1, http.StatusOK: 11})
	race(notification("disk", "resolved", "resolved"), map[int]int{http.StatusOK: 12})
	race(notification("disk", "firing"), map[int]int{http.StatusCreated: 1, http.StatusOK: 11})
	w.wantHeadings(channel.Thread, resolved2, firing1)
	w.wantHeadings(w.message(first).Text("replies.thread_id"), resolved2)

	// A list that max_alerts has cut says resolved while the group still fires, so its story goes on.
	cut := notification("disk", "resolved")
	cut["truncatedAlerts"] = 1
	w.post(hook, cut).Want(http.StatusOK)
	w.post(hook, notification("disk", "firing", "firing")).Want(http.StatusOK)
	w.wantHeadings(channel.Thread, resolved2, firing2)
}

func TestEachNotificationIsAMessageByDefault(t *testing.T) {
	w := start(t)
	var bodies, want []string
	for _, state := range []string{"firing", "firing", "resolved"} {
		bodies = append(bodies, read(t, samples+"captured/alertmanager-0.34.0-webhook-"+state+".json"))
		want = append(want, read(t, golden+"alertmanager-0.34.0-webhook-"+state+".md"))
	}
	for i, addr := range []string{w.Addrs.HTTP, w.Addrs.InternalHTTP} {
		channel := w.Channel(fmt.Sprint("alerts", i), "text")
		fixed := w.thread(channel)
		for _, hook := range []servertest.Hook{w.Hook(channel, nil), w.Hook(channel, J{"thread_id": fixed})} {
			for _, body := range bodies {
				w.message(w.Anonymous().Post(urlOn(addr, hook), body).Want(http.StatusCreated)).Has("origin", "app")
			}
		}
		w.wantTexts(channel.Thread, append([]string{"Start"}, want...)...)
		w.wantTexts(fixed, want...)
	}
}

func TestANewIncidentIsShownAlthoughTheLastNeverResolved(t *testing.T) {
	w := start(t)
	channel := w.Channel("text", "text")
	hook := w.Hook(channel, J{"group_alerts": true})
	since := func(start time.Time) J {
		n := notification("disk", "firing")
		n["alerts"].([]J)[0]["startsAt"] = start
		return n
	}
	first := since(w.Clock.Now())
	w.post(hook, first).Want(http.StatusCreated)
	w.Clock.Advance(4 * time.Hour)
	w.post(hook, first).Want(http.StatusOK)
	w.post(hook, since(w.Clock.Now().Add(-30*time.Second))).Want(http.StatusCreated)
	w.wantHeadings(channel.Thread, firing1, firing1)
}

func TestNewValuesEditAGroupWithoutAReply(t *testing.T) {
	w := start(t)
	channel := w.Channel("text", "text")
	hook := w.Hook(channel, J{"group_alerts": true})
	at := func(description string, states ...string) J {
		n := notification("disk", states...)
		n["alerts"].([]J)[0]["annotations"] = J{"summary": "Disk is filling up.", "description": description}
		return n
	}
	first := w.post(hook, at("91 percent", "firing")).Want(http.StatusCreated)
	w.post(hook, at("97 percent", "firing")).Want(http.StatusOK)
	if text := w.message(first).Has("replies", "").Text("content_md"); !strings.Contains(text, "97 percent") {
		t.Errorf("the message says %q", text)
	}
	w.post(hook, at("97 percent", "firing", "firing")).Want(http.StatusOK)
	w.post(hook, at("99 percent", "firing", "firing")).Want(http.StatusOK)
	w.message(first).Has("replies.count", "1", "version", "4")
}
