package incoming_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/servertest"
)

func TestSchema(t *testing.T) {
	w := start(t)
	contains(t, w.scan(`SELECT string_agg(pg_get_constraintdef(oid), '; ') FROM pg_constraint WHERE conrelid = 'incoming_webhooks'::regclass`),
		"PRIMARY KEY (id)", "UNIQUE (token_hash)",
		"(app_id) REFERENCES apps(id) ON DELETE RESTRICT", "(channel_id) REFERENCES channels(id) ON DELETE RESTRICT",
		"(thread_id) REFERENCES threads(id) ON DELETE RESTRICT", "(created_by) REFERENCES principals(id) ON DELETE RESTRICT")
	contains(t, w.scan(`SELECT string_agg(indexdef, '; ') FROM pg_indexes WHERE tablename = 'incoming_webhooks'`), "(channel_id) WHERE (revoked_at IS NULL)")
}

func TestCreate(t *testing.T) {
	w := start(t, func(c *config.Config) { c.Server.PublicURL = "https://bothy.example.com/chat" })
	channel, other := w.Channel("escalation", "text"), w.Channel("general", "text")
	path, app, thread := "/channels/"+channel.ID+"/incoming-webhooks", w.app("tracker", "messages:write"), w.thread(channel)
	w.Grant(app, channel, "write")
	request := J{"name": "Monitor", "app_id": app, "thread_id": thread}

	created := w.Owner().Post(path, request, "Idempotency-Key", "first").Want(http.StatusCreated).
		Has("webhook.name", "Monitor", "webhook.app_id", app, "webhook.channel_id", channel.ID, "webhook.thread_id", thread, "webhook.created_by", w.Owner().ID)
	id := created.Text("webhook.id")
	url := regexp.MustCompile(`^https://bothy\.example\.com/chat/api/v1/hooks/` + id + `/(bothy_whi_([0-9A-Za-z]{43})_[0-9A-Za-z]{6})$`).FindStringSubmatch(created.Text("url"))
	if url == nil {
		t.Fatal("the URL is not the public URL, the id and a token")
	}
	row := w.scan(`SELECT w FROM incoming_webhooks w WHERE id = $1`, id)
	if strings.Contains(row, url[2][:12]) || strings.Contains(row, hex.EncodeToString([]byte(url[2][:12]))) {
		t.Error("the row holds part of the token")
	}
	pepper, _ := hex.DecodeString(w.File("token-pepper"))
	mac := hmac.New(sha256.New, pepper)
	mac.Write([]byte(url[1]))
	contains(t, row, hex.EncodeToString(mac.Sum(nil)))
	audit := w.get("/audit/events?action=webhook_in.create&target_id="+channel.ID).Has("items.#", "1", "items.0.outcome", "allow")
	equal(t, "the audit entry", audit.Get("items.0.details").Value(), any(J{"webhook_id": id, "app_id": app, "thread_id": thread}))

	replay := w.Owner().Post(path, request, "Idempotency-Key", "first").Want(http.StatusConflict).Has("reason", "one_time_secret")
	equal(t, "Idempotent-Replay", replay.Header.Get("Idempotent-Replay"), "true")
	w.get(path).Has("items.#", "1")

	mute, suspended := w.app("reader", "messages:read"), w.app("paused", "messages:write")
	w.Grant(mute, channel, "write")
	w.Grant(suspended, channel, "write")
	w.act("/apps/" + suspended + "/suspend")
	for _, c := range []struct{ member, value, code string }{
		{"app_id", newID(), "app_not_installed"},
		{"app_id", w.Owner().ID, "app_not_installed"},
		{"app_id", suspended, "app_not_installed"},
		{"app_id", w.app("stranger", "messages:write"), "app_cannot_write"},
		{"app_id", mute, "app_cannot_write"},
		{"thread_id", other.Thread, "not_in_channel"},
		{"thread_id", newID(), "not_in_channel"},
		{"name", "Moni\u202etor", "invalid"},
		{"name", " ", "empty"},
		{"template", "body.", "invalid"},
		{"expect_every", "-1s", "invalid"},
	} {
		bad := maps.Clone(request)
		bad[c.member] = c.value
		wantField(w.Owner().Post(path, bad), "/"+c.member, c.code)
	}
	w.get(path).Has("items.#", "1")
}

func TestOnlyManagersSeeAndChangeWebhooks(t *testing.T) {
	w := start(t)
	channel := w.Channel("escalation", "text")
	hook := w.Hook(channel, nil)
	sam, alex, robin := w.User("sam"), w.User("alex"), w.User("robin")
	w.Grant(sam.ID, channel, "read", "manage")
	w.Grant(alex.ID, channel, "trigger")

	all, one := "/channels/"+channel.ID+"/incoming-webhooks", "/incoming-webhooks/"+hook.ID
	unknown := strings.NewReplacer(channel.ID, newID(), hook.ID, newID())
	calls := []struct {
		method, path string
		body         any
		status       int
		stepUp       bool
	}{
		{http.MethodPost, all, J{"name": "Monitor", "app_id": hook.App}, http.StatusCreated, true},
		{http.MethodGet, all, nil, http.StatusOK, false},
		{http.MethodGet, one, nil, http.StatusOK, false},
		{http.MethodGet, one + "/requests", nil, http.StatusOK, false},
		{http.MethodPost, one + "/preview", J{"body": "Hello"}, http.StatusOK, false},
		{http.MethodPatch, one, J{"name": "Pager"}, http.StatusOK, true},
		{http.MethodPost, one + "/rotate", nil, http.StatusOK, true},
		{http.MethodDelete, one, nil, http.StatusNoContent, true},
	}
	for _, c := range calls {
		alex.Do(c.method, c.path, c.body).Want(http.StatusForbidden).Has("reason", "capability_missing")
		hidden := robin.Do(c.method, c.path, c.body).Want(http.StatusNotFound)
		equal(t, c.method+" "+c.path, likeness(hidden), likeness(robin.Do(c.method, unknown.Replace(c.path), c.body)))
		sam.Do(c.method, c.path, c.body).Want(c.status)
	}
	sam.Post(all, J{"name": "With a new app"}).Want(http.StatusForbidden).Has("reason", "owner_only")

	w.Clock.Advance(w.Config.Auth.StepUpMaxAge)
	for _, c := range calls {
		if a := sam.Do(c.method, c.path, c.body); c.stepUp {
			a.Want(http.StatusUnauthorized).Has("code", "step_up_required")
		} else {
			a.Want(c.status)
		}
	}
}

func TestListAndRevoke(t *testing.T) {
	w := start(t)
	channel := w.Channel("escalation", "text")
	first, second, third := w.Hook(channel, nil), w.Hook(channel, nil), w.Hook(channel, nil)
	w.post(second, "Before").Want(http.StatusCreated)
	w.revoke(second)
	w.post(second, "After").Want(http.StatusNotFound)
	w.revoke(second)
	w.get("/audit/events?action=webhook_in.revoke").
		Has("items.#", "2", "items.0.details.no_change", "true", "items.1.details.no_change", "", "items.1.details.webhook_id", second.ID)
	w.patch(second, J{"name": "Pager"}).Want(http.StatusConflict).Has("reason", "webhook_revoked")
	w.Owner().Post("/incoming-webhooks/"+second.ID+"/rotate", nil).Want(http.StatusConflict)

	path := "/channels/" + channel.ID + "/incoming-webhooks"
	listed := w.get(path)
	equal(t, "the list", list(listed.Get("items.#.id")), []string{first.ID, third.ID})
	if strings.Contains(listed.Body, "bothy_whi_") || strings.Contains(listed.Body, "hash") {
		t.Error("the list holds a token or its hash")
	}
	w.get(path+"?limit=1&cursor="+w.get(path+"?limit=1").Text("next_cursor")).Has("items.0.id", third.ID, "next_cursor", "")
}

func TestAppAndChannelTakeTheirWebhooksAlong(t *testing.T) {
	w := start(t)
	a, b := w.Channel("a", "text"), w.Channel("b", "text")
	want := func(status int, revoked bool, hooks ...servertest.Hook) {
		t.Helper()
		for _, h := range hooks {
			w.post(h, "Hello").Want(status)
			equal(t, "revoked", w.get("/incoming-webhooks/"+h.ID).Get("revoked_at").Exists(), revoked)
		}
	}
	inA, _ := w.grantedHook("tracker", a)
	w.Grant(inA.App, b, "write")
	inB, otherInA, otherInB := w.Hook(b, J{"app_id": inA.App}), w.Hook(a, nil), w.Hook(b, nil)

	w.act("/apps/" + inA.App + "/suspend")
	want(http.StatusNotFound, false, inA, inB)
	w.act("/apps/" + inA.App + "/resume")
	want(http.StatusCreated, false, inA, inB)

	w.act("/apps/" + inA.App + "/uninstall")
	want(http.StatusNotFound, true, inA, inB)
	want(http.StatusCreated, false, otherInA)

	w.act("/channels/" + a.ID + "/archive")
	want(http.StatusNotFound, true, otherInA)
	want(http.StatusCreated, false, otherInB)
}

func TestSettingsBindEveryNodeAtOnce(t *testing.T) {
	w := start(t)
	other, channel := w.join(), w.Channel("escalation", "text")
	hook := w.Hook(channel, nil)
	const body, template = `{"service": "shop"}`, `escape(body.service) + " is down"`
	contains(t, other.post(hook, body).Want(http.StatusBadRequest).Text("detail"), "template")

	settings := []string{"name", "Pager", "template", template, "group_alerts", "true", "expect_every", "3600s"}
	w.patch(hook, J{"name": "Pager", "template": template, "group_alerts": true, "expect_every": "3600s"}).Want(http.StatusOK).Has(settings...)
	other.post(hook, body).Want(http.StatusCreated)

	wantField(w.patch(hook, J{"name": "Lost", "template": "body.service +"}), "/template", "invalid")
	w.patch(hook, J{}).Want(http.StatusOK)
	w.get("/audit/events?action=webhook_in.update").Has("items.#", "2", "items.0.details.no_change", "true")
	w.get("/incoming-webhooks/" + hook.ID).Has(settings...)

	w.patch(hook, J{"template": `"Changed"`}).Want(http.StatusOK)
	_, statuses := together(8, w, other, func(w world, _ int) servertest.Answer { return w.post(hook, body) })
	equal(t, "the answers", statuses, map[int]int{http.StatusCreated: 8})

	w.patch(hook, J{"template": "", "group_alerts": false, "expect_every": "0s"}).Want(http.StatusOK).
		Has("name", "Pager", "template", "", "group_alerts", "false", "expect_every", "")
	other.post(hook, body).Want(http.StatusBadRequest)
	w.wantTexts(channel.Thread, append([]string{"shop is down"}, slices.Repeat([]string{"Changed"}, 8)...)...)
}

func TestRotation(t *testing.T) {
	w := start(t)
	other := w.join()
	rotate := func(h servertest.Hook, request any) servertest.Hook {
		h.URL = w.Owner().Post("/incoming-webhooks/"+h.ID+"/rotate", request).Want(http.StatusOK).Text("url")
		return h
	}
	want := func(status int, hooks ...servertest.Hook) {
		t.Helper()
		for _, h := range hooks {
			_, statuses := together(4, w, other, func(w world, _ int) servertest.Answer { return w.post(h, "Hello") })
			equal(t, "the answers", statuses, map[int]int{status: 4})
		}
	}
	first := w.Hook(w.Alerts(), nil)
	want(http.StatusCreated, first)
	second := rotate(first, nil)
	want(http.StatusNotFound, first)

	third := rotate(second, J{"overlap": "3600s"})
	want(http.StatusCreated, second, third)
	w.post(third, "Once", "Idempotency-Key", "run-1").Want(http.StatusCreated)
	fourth := rotate(third, J{"overlap": "3600s"})
	want(http.StatusNotFound, second)
	want(http.StatusCreated, third, fourth)
	w.post(fourth, "Once", "Idempotency-Key", "run-1").Want(http.StatusOK)
	w.get("/audit/events?action=webhook_in.rotate").Has("items.#", "3")

	w.Clock.Advance(time.Hour)
	want(http.StatusNotFound, third)
	want(http.StatusCreated, fourth)
	contains(t, w.requests(fourth).Text("items.0.error"), "before the last rotation")
}

func TestLastUseIsNotedNowAndThen(t *testing.T) {
	w := start(t)
	hook := w.Hook(w.Alerts(), nil)
	use := func(w2 world) time.Time {
		w2.post(hook, "Hello").Want(http.StatusCreated)
		return w.get("/incoming-webhooks/" + hook.ID).Get("last_used_at").Time()
	}
	w.get("/incoming-webhooks/"+hook.ID).Has("last_used_at", "")
	first := use(w)
	if first.IsZero() || !use(w).Equal(first) || !use(w.join()).Equal(first) {
		t.Error("the use was not noted exactly once")
	}
	w.Clock.Advance(w.Config.Identity.LastActiveGranularity)
	if !use(w).After(first) {
		t.Error("the use was not noted again")
	}
}
