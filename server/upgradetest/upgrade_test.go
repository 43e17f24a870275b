package upgradetest_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pquerna/otp/totp"
	"github.com/tidwall/gjson"

	"example.com/bothy/server/outgoing/outgoingtest"
	"example.com/bothy/server/outgoing/verify"
	"example.com/bothy/server/servertest"
)

// The checks share one instance and run in order: first those that need it unchanged, and last the one
// that moves the clock.
func TestFormat1OpensWhole(t *testing.T) {
	t.Parallel()
	inBothWays(t, func(t *testing.T, u upgraded) {
		u.run(t, "answers", checkAnswers)
		u.run(t, "receipts", checkReceipts)
		u.startWorker()
		u.run(t, "deliveries", checkDeliveries)
		u.run(t, "sign-in", checkSignIn)
		u.run(t, "tokens", checkTokens)
		u.run(t, "chat", checkChat)
		u.run(t, "events", checkEvents)
		u.run(t, "webhooks", checkWebhooks)
		u.run(t, "alerts", checkAlerts)
		u.run(t, "runs", checkRuns)
		u.run(t, "heartbeats", checkHeartbeats)
		u.run(t, "overlaps", checkOverlapsEnd)
	})
}

func checkReceipts(t *testing.T, u upgraded) {
	head := u.get("/events?limit=200").Text("seq")
	for _, r := range u.Receipts {
		repeat := u.as(r.As).Post(r.Path, r.Body, r.Header...)
		if repeat.Status != r.Status || repeat.Header.Get("Idempotent-Replay") != "true" {
			t.Errorf("%s: got %d, want a replay with %d: %s", r.Name, repeat.Status, r.Status, repeat.Body)
		}
		u.compare(t, r.Name, gjson.ParseBytes(r.Answer), gjson.Parse(repeat.Body))
		if r.OtherBody != "" {
			u.as(r.As).Post(r.Path, r.OtherBody, r.Header...).Want(http.StatusUnprocessableEntity)
		}
	}
	u.owner().Post("/principals/"+u.id("admin")+"/tokens", J{"name": "Shown once"}, "Idempotency-Key", "token-1").
		Want(http.StatusConflict).Has("reason", "one_time_secret")
	u.get("/events?after="+head).Has("items.#", "0")
}

// received waits for count deliveries to a subscription.
func (u upgraded) received(subscription string, count int) (got []outgoingtest.Request) {
	servertest.Eventually(u.node.T, "the deliveries of "+subscription, func() bool {
		got = slices.DeleteFunc(slices.Clone(u.receiver.Requests()), func(r outgoingtest.Request) bool { return r.Subscription != u.id(subscription) })
		return len(got) >= count
	})
	return got
}

// signedBy reports whether a receiver that holds only the named key accepts a delivery.
func (u upgraded) signedBy(key string, r outgoingtest.Request) bool {
	verifier := must(verify.New(r.Subscription, u.SigningKeys[key]))
	verifier.Now = u.node.Clock.Now
	return verifier.Verify(r.Header, r.Body) == nil
}

func checkDeliveries(t *testing.T, u upgraded) {
	events := u.answers[slices.IndexFunc(u.answers, func(r recorded) bool { return r.As == "relay" && strings.HasPrefix(r.Path, "/events") })]
	for subscription, owed := range u.Owed {
		for i, r := range u.received(subscription, len(owed))[:len(owed)] {
			where := fmt.Sprintf("delivery %d of %s", i, subscription)
			u.compare(t, where, gjson.GetBytes(events.Answer, `items.#(id=="`+owed[i]+`")`), gjson.ParseBytes(r.Body))
			if !u.signedBy("old key", r) {
				t.Errorf("%s lacks the signature of the active key", where)
			}
			if subscription != "backlog" {
				continue
			}
			if !u.signedBy("old secret", r) || !u.signedBy("new secret", r) {
				t.Errorf("%s is not signed with both secrets", where)
			}
			if r.Header.Get("Authorization") != "Bearer EXAMPLE-receiver" || r.Header.Get("X-Team") != "platform" {
				t.Errorf("%s lacks its fixed headers: %v", where, r.Header)
			}
		}
	}

	backlog := "/webhooks/" + u.id("backlog")
	servertest.Eventually(t, "an empty backlog", func() bool { return u.get(backlog).Text("pending_count") == "0" })
	skipped := u.get(backlog + "/deliveries").Get(`items.#(status!="succeeded")`)
	u.owner().Post("/webhook-deliveries/"+skipped.Get("id").Str+"/redeliver", J{}).Want(http.StatusAccepted)
	owed := len(u.Owed["backlog"])
	if again := u.received("backlog", owed+1)[owed]; again.Text() != "Skipped" {
		t.Errorf("the redelivery is %s", again.Body)
	}
	u.get("/webhooks/"+u.id("gone")).Has("state", "disabled", "state_cause", "gone")
}

func checkSignIn(_ *testing.T, u upgraded) {
	signIn := func(handle, code string) servertest.Answer {
		return u.as("").Post("/sessions", J{"handle": handle, "password": u.Password, "totp_code": code})
	}
	code := func(handle string) string { return must(totp.GenerateCode(u.TOTP[handle], u.node.Clock.Now())) }
	signIn("admin", "").Want(http.StatusCreated).Has("user.id", u.id("admin"), "user.owner", "true")
	signIn("alex", "").Want(http.StatusUnauthorized)
	signIn("alex", code("alex")).Want(http.StatusCreated)
	u.as("sam").Post("/me/totp/confirm", J{"totp_code": code("sam")}).Want(http.StatusNoContent)
	signIn("robin", "").Want(http.StatusUnauthorized)
	u.owner().Post("/users/"+u.id("robin")+"/enable", J{}).Want(http.StatusNoContent)
	signIn("robin", "").Want(http.StatusCreated)
}

func checkTokens(_ *testing.T, u upgraded) {
	for _, ended := range []string{"signed out", "revoked", "robin"} {
		u.as(ended).Get("/me").Want(http.StatusUnauthorized)
	}
	u.say("script", "#builds main", "From a script").Has("author.id", u.id("admin"))
	u.say("relay", "#deploys main", "From an app").Has("origin", "app")
	u.as("reader").Get(u.messages("#ops main")).Want(http.StatusOK)
	u.as("reader").Post(u.messages("#ops main"), J{"content_md": "No"}).Want(http.StatusForbidden).Has("reason", "scope_missing")
}

func checkChat(_ *testing.T, u upgraded) {
	// The last message of "pruned" is deleted, and its thread_seq must not be used again.
	for _, thread := range []string{"#ops main", "grown", "moved", "forum post", "pruned", "emptied"} {
		last := u.get("/threads/" + u.id(thread)).Get("last_seq").Int()
		u.say("alex", thread, "After the upgrade, @sam").Has("thread_seq", fmt.Sprint(last+1), "mention_ids.0", u.id("sam"))
	}
	u.get("/messages/"+u.id("grown parent")).Has("replies.count", "3")
	u.as("sam").Do(http.MethodPatch, "/messages/"+u.id("edited"), J{"content_md": "Failover is off"}).Want(http.StatusOK).Has("version", "4")
	u.as("alex").Post("/channels/"+u.id("#ops")+"/threads", J{"title": "Another", "parent_message_id": u.id("grown parent")}).Want(http.StatusConflict)

	for thread, reason := range map[string]string{"#news main": "channel_read_only", "forum post": "level_insufficient"} {
		u.as("sam").Post(u.messages(thread), J{"content_md": "No"}).Want(http.StatusForbidden).Has("reason", reason)
	}
	u.as("alex").Post(u.messages("#old main"), J{"content_md": "No"}).Want(http.StatusForbidden).Has("reason", "channel_archived")
	u.as("sam").Get("/channels/" + u.id("#deploys")).Want(http.StatusNotFound) // The grant was revoked.

	ops := "/channels/" + u.id("#ops")
	u.as("sam").Get(ops).Has("view.unread", "true")
	u.as("sam").Post(ops+"/read", J{}).Want(http.StatusNoContent)
	u.as("sam").Get(ops).Has("view.unread", "false")
}

func checkEvents(t *testing.T, u upgraded) {
	u.owner().Get(fmt.Sprint("/events?after=", u.LostSeq)).Want(http.StatusGone)

	// A reader that had read all at the backup goes on from there.
	old := gjson.ParseBytes(u.answers[slices.IndexFunc(u.answers, func(r recorded) bool { return strings.HasPrefix(r.Path, "/events") })].Answer)
	message := u.say("admin", "#builds main", "A new event").Text("id")
	if page := u.get("/events?limit=200&after=" + old.Get("seq").Str); !page.Get(`items.#(payload.message.id=="` + message + `")`).Exists() {
		t.Errorf("the new event does not follow the old ones: %s", page.Body)
	}

	// Old events show each old version of a message, until it is deleted.
	u.owner().Do(http.MethodDelete, "/messages/"+u.id("edited"), nil).Want(http.StatusNoContent)
	if events := u.get("/events?limit=200&channel_id=" + u.id("#ops")).Body; strings.Contains(events, "Failover") {
		t.Errorf("old events keep the text of a deleted message: %s", events)
	}
}

// message returns the message that a webhook's answer names.
func (u upgraded) message(posted servertest.Answer) servertest.Answer {
	u.node.T.Helper()
	return u.get("/messages/" + posted.Text("message_id"))
}

func checkWebhooks(_ *testing.T, u upgraded) {
	for _, name := range []string{"CI", "Rotated", "Rotated anew"} {
		u.message(u.hook(name, "Hello").Want(http.StatusCreated)).Has("content_md", "Hello", "channel_id", u.id("#builds"))
	}
	for _, name := range []string{"Revoked", "App to suspend", "App to uninstall"} {
		u.hook(name, "Hello").Want(http.StatusNotFound)
	}
	u.owner().Post("/apps/"+u.id("App to suspend")+"/resume", J{}).Want(http.StatusNoContent)
	u.hook("App to suspend", "Hello").Want(http.StatusCreated)

	u.hook("Pinned", "Hello").Want(http.StatusCreated).Has("thread_id", u.id("forum post"))
	u.message(u.hook("Template", `{"service": "shop", "state": "up"}`).Want(http.StatusCreated)).Has("content_md", "**shop** is up")
	u.message(u.hook("CI", `{"key": "deploy-42", "content_md": "Deploy 42 is done"}`).Want(http.StatusOK)).
		Has("id", u.id("keyed"), "content_md", "Deploy 42 is done", "version", "3")
}

// How an alert is worded may change, and with it whether a repeat edits the message.
func checkAlerts(t *testing.T, u upgraded) {
	topLevel := u.get(u.messages("#alerts main")).Text("items.#.id")
	send := func(body string) servertest.Answer { return u.hook("Alertmanager", u.Bodies[body]) }
	wantState := func(message servertest.Answer, state string) {
		t.Helper()
		if heading, _, _ := strings.Cut(message.Text("content_md"), "\n"); !strings.Contains(heading, state) {
			t.Errorf("the alert is not %s: %s", state, message.Body)
		}
	}

	firing := u.message(send("firing alert").Want(http.StatusOK)).Has("id", u.id("firing alert"))
	wantState(firing, "FIRING")
	resolved := u.message(send("firing alert resolves").Want(http.StatusOK)).Has("id", u.id("firing alert"),
		"replies.thread_id", u.id("firing alert thread"), "replies.count", fmt.Sprint(firing.Get("replies.count").Int()+1))
	wantState(resolved, "RESOLVED")
	wantState(u.message(send("resolved alert").Want(http.StatusOK)).Has("id", u.id("resolved alert")), "RESOLVED")
	u.get(u.messages("#alerts main")).Has("items.#.id", topLevel)

	wantState(u.message(send("resolved alert fires again").Want(http.StatusCreated)), "FIRING")
	wantState(u.get("/messages/"+u.id("resolved alert")), "RESOLVED")
}

func checkRuns(_ *testing.T, u upgraded) {
	helper := u.as("helper")
	helper.Post("/runs/"+u.id("queued run")+"/start", J{}).Want(http.StatusOK)
	for _, state := range []string{"queued", "running"} {
		helper.Post("/runs/"+u.id(state+" run")+"/finish", J{"state": "completed"}).Want(http.StatusOK)
		u.get("/messages/"+u.id(state+" question")).Has("trigger_state", "completed")
	}
	helper.Post("/runs/"+u.id("failed run")+"/finish", J{"state": "completed"}).Want(http.StatusConflict)
	question := u.say("alex", "#questions main", "And now?")
	helper.Get("/runs?state=queued").Has("items.#", "1", "items.0.message_id", question.Text("id"))
}

func checkHeartbeats(t *testing.T, u upgraded) {
	silent := func(name string) bool { return u.get("/incoming-webhooks/" + u.id(name)).Get("silent").Bool() }
	servertest.Eventually(t, "a timer of the release to run out", func() bool { return silent("Due") })
	u.hook("Silent", "Here again").Want(http.StatusCreated)
	u.hook("Punctual", "Backup done").Want(http.StatusCreated)
	if silent("Silent") || silent("Punctual") {
		t.Error("a webhook that has just posted is silent")
	}

	var notices []string
	for _, text := range u.get(u.messages("#heartbeats main")).Get(`items.#(kind=="notice")#.content_md`).Array() {
		notices = append(notices, text.Str)
	}
	want := [][2]string{{"BACK", "Silent"}, {"SILENT", "Due"}, {"SILENT", "Silent"}}
	if !slices.EqualFunc(notices, want, func(text string, w [2]string) bool {
		return strings.Contains(text, w[0]) && strings.Contains(text, w[1])
	}) {
		t.Errorf("the notices are %q, want %q", notices, want)
	}
}

// checkOverlapsEnd checks the times at which the release meant old credentials to end.
func checkOverlapsEnd(t *testing.T, u upgraded) {
	u.node.Clock.Advance(25 * time.Hour)
	u.hook("Rotated", "Too late").Want(http.StatusNotFound)
	u.hook("Rotated anew", "Hello").Want(http.StatusCreated)
	u.as("reader").Get("/me").Want(http.StatusUnauthorized)

	u.say("admin", "#deploys main", "A day later")
	var last outgoingtest.Request
	servertest.Eventually(t, "the delivery", func() bool {
		all := u.received("backlog", 1)
		last = all[len(all)-1]
		return last.Text() == "A day later"
	})
	for key, want := range map[string]bool{"old key": false, "old secret": false, "new key": true, "new secret": true} {
		if u.signedBy(key, last) != want {
			t.Errorf("signed by the %s: got %t, want %t", key, !want, want)
		}
	}
}
