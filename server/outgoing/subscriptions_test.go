package outgoing_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"example.com/bothy/gen/openapi"
	"example.com/bothy/server/base/eventtype"
	"example.com/bothy/server/base/words"
	"example.com/bothy/server/outgoing/outgoingtest"
	"example.com/bothy/server/servertest"
)

const nobody = "0192f0c1-0000-7000-8000-00000000dead"

func TestTheAPIDescribesADeliveryOfEachSubscribableType(t *testing.T) {
	var described []string
	for name := range gjson.GetBytes(openapi.Document, "webhooks").Map() {
		described = append(described, name)
	}
	want := words.As[string](append([]eventtype.Type{eventtype.WebhookTest}, eventtype.Subscribable...))
	if slices.Sort(described); !slices.Equal(described, slices.Sorted(slices.Values(want))) {
		t.Errorf("the API describes %v, and apps can be sent %v", described, want)
	}
}

func TestTheLifeOfASubscription(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s, other := w.subscribe(nil), w.subscribe(J{"enable_hmac": false, "event_types": []string{"thread.moved"}})
	kid := w.Anonymous().Get("/instance/webhook-keys").Text("keys.0.kid")
	got := w.Owner().Get(s.path).Want(http.StatusOK).Has("app_id", w.app, "state", "active", "hmac_enabled", "true", "signing_key_kid", kid, "created_by", w.Owner().ID)
	if !strings.HasPrefix(s.secret, "whsec_") || other.secret != "" || strings.Contains(got.Body, "whsec_") {
		t.Errorf("secrets %q and %q, then %s", s.secret, other.secret, got.Body)
	}
	list := "/apps/" + w.app + "/webhooks?limit=1"
	cursor := w.Owner().Get(list).Want(http.StatusOK).Has("items.#.id", `["`+s.id+`"]`).Text("next_cursor")
	w.Owner().Get(list+"&cursor="+cursor).Has("items.0.id", other.id, "next_cursor", "")

	s.enter("paused")
	s.enter("paused")
	w.audited(1, "webhook_out.transition", J{"from": "active", "to": "paused", "cause": "owner"})
	w.audited(1, "webhook_out.update", J{"no_change": true})
	w.post("a", "b")
	delivery := s.deliveries("items.#", "2").Has("items.1.status", "pending", "items.1.attempt", "0", "items.1.next_attempt_at", "").Text("items.0.id")
	s.patch(J{"state": "active", "url": w.receiver.URL + "/new"}).Want(http.StatusOK).Has("subscription.state_cause", "", "hmac_secret", "")
	if got := w.arrives("a", "b"); got[0].Path != "/new" {
		t.Errorf("it went to %s", got[0].Path)
	}

	w.Owner().Do(http.MethodDelete, s.path, nil).Want(http.StatusNoContent)
	for _, path := range []string{s.path, s.path + "/deliveries", s.path + "/stats", "/webhook-deliveries/" + delivery, "/apps/" + nobody + "/webhooks"} {
		w.Owner().Get(path).Want(http.StatusNotFound)
	}
	w.post("for nobody")
	w.subscribe(nil)
	w.post("c")
	w.arrives("a", "b", "c")
	w.audited(1, "webhook_out.delete", J{"host": "127.0.0.1"})
}

func TestBadSettingsAreRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s := w.subscribe(J{"enable_hmac": false})
	for _, c := range []struct {
		settings      J
		pointer, code string
	}{
		{J{"url": "http://" + w.receiver.Host}, "/url", "invalid"},
		{J{"url": "https://sam:EXAMPLE@" + w.receiver.Host}, "/url", "invalid"},
		{J{"url": w.receiver.URL + "/#a"}, "/url", "invalid"},
		{J{"url": w.receiver.URL + "/\x00"}, "/url", "invalid"},
		{J{"event_types": []string{"message.created", "agent.invocation"}}, "/event_types/1", "not_subscribable"},
		{J{"event_types": []string{"channel.archived"}}, "/event_types/0", "not_granted"},
		{J{"event_types": []string{"thread.moved", "thread.moved"}}, "/event_types", "invalid"},
		{J{"channel_ids": []string{w.channel.ID, nobody}}, "/channel_ids/1", "invalid"},
		{J{"channel_ids": []string{"00000000-0000-0000-0000-000000000000"}}, "/channel_ids/0", "invalid"},
		{J{"notify_channel_id": nobody}, "/notify_channel_id", "invalid"},
		{J{"headers": J{"webhook-id": "EXAMPLE"}}, "/headers", "invalid"},
		{J{"headers": J{"Host": "EXAMPLE"}}, "/headers", "invalid"},
		{J{"headers": J{"X-Key:": "EXAMPLE"}}, "/headers", "invalid"},
		{J{"headers": J{"X-Key": "EXAMPLE\r\nHost: example.org"}}, "/headers", "invalid"},
		{J{"headers": J{"X-Key": "EXAMPLE", "x-key": "EXAMPLE"}}, "/headers", "invalid"},
		{J{"headers": J{"X-Key": strings.Repeat("EXAMPLE", 1000)}}, "/headers", "too_long"},
	} {
		for _, refusal := range []servertest.Answer{w.trySubscribe(c.settings), s.patch(c.settings)} {
			refusal.Want(http.StatusBadRequest).Has("code", "validation_failed", "errors.0.pointer", c.pointer, "errors.0.code", c.code)
			if strings.Contains(refusal.Body, "EXAMPLE") {
				t.Errorf("a secret is quoted: %s", refusal.Body)
			}
		}
	}
	w.trySubscribe(J{"event_types": []string{}}).Want(http.StatusBadRequest).Has("errors.0.code", "too_few_items")
	s.patch(J{"rotate_hmac_secret": true}).Want(http.StatusBadRequest).Has("errors.0.code", "hmac_not_enabled")
	s.patch(J{"state": "disabled"}).Want(http.StatusBadRequest)
	s.patch(J{"clear_headers": true, "headers": J{"X-Key": "EXAMPLE"}}).Want(http.StatusBadRequest)
	refusal := w.trySubscribe(J{"url": "https://hooks.example.com:8443/a"}).Want(http.StatusBadRequest).Has("code", "webhook_host_not_allowed")
	if !strings.Contains(refusal.Text("detail"), `add "hooks.example.com:8443" to webhook.allowed_hosts`) {
		t.Error(refusal.Body)
	}
	w.Owner().Get("/apps/"+w.app+"/webhooks").Has("items.#", "1")

	w.User("sam").Get(s.path).Want(http.StatusForbidden).Has("reason", "owner_only")
	request := J{"url": w.receiver.URL, "event_types": []string{"message.created"}}
	w.Owner().Post("/apps/"+w.app+"/webhooks", request, "Idempotency-Key", "k").Want(http.StatusCreated)
	w.Owner().Post("/apps/"+w.app+"/webhooks", request, "Idempotency-Key", "k").Want(http.StatusConflict).Has("reason", "one_time_secret")
	agent := w.Owner().Post("/agents", J{"handle": "robin", "display_name": "Robin"}).Want(http.StatusCreated).Text("id")
	w.Owner().Post("/apps/"+agent+"/webhooks", request).Want(http.StatusNotFound)
}

func TestASubscriptionFollowsItsApp(t *testing.T) {
	t.Parallel()
	w := newWorld(t, noRetries)
	w.install("far", J{"mode": "webhook", "events_url": "https://hooks.example.com/"}).Want(http.StatusBadRequest).Has("code", "webhook_host_not_allowed")
	w.install("far", J{"mode": "webhook", "events_url": "https://sam@" + w.receiver.Host}).Want(http.StatusBadRequest).Has("errors.0.pointer", "/manifest/delivery/events_url")
	w.app = w.install("far", J{"mode": "webhook", "events_url": w.receiver.URL}).Want(http.StatusCreated).Text("id")
	w.Grant(w.app, w.channel, "read")
	id := w.Owner().Get("/apps/"+w.app+"/webhooks").
		Has("items.#", "1", "items.0.hmac_enabled", "false", "items.0.event_types.#", "7", "items.0.created_by", w.Owner().ID).Text("items.0.id")
	s := subscription{w, id, "/webhooks/" + id, ""}
	w.audited(1, "webhook_out.create", J{"app_id": w.app})

	w.receiver.Answer(outgoingtest.Status(http.StatusInternalServerError))
	w.post("a")
	s.becomes("consecutive_failures", "1")
	w.receiver.Answer(accept)
	w.Owner().Post("/apps/"+w.app+"/suspend", J{}).Want(http.StatusNoContent)
	w.post("b")
	s.becomes("pending_count", "2", "state", "active")
	w.Owner().Post(s.path+"/test", J{}).Want(http.StatusConflict).Has("reason", "app_suspended")
	s.secret = s.patch(J{"enable_hmac": true}).Want(http.StatusOK).Text("hmac_secret")
	w.arrives("a")
	w.Owner().Post("/apps/"+w.app+"/resume", J{}).Want(http.StatusNoContent)
	s.verifies(w.arrives("a", "a", "b")[1], s.secret)

	w.Owner().Post("/apps/"+w.app+"/uninstall", J{}).Want(http.StatusNoContent)
	w.Owner().Get(s.path).Has("state", "disabled", "state_cause", "uninstalled")
	w.audited(1, "webhook_out.transition", J{"to": "disabled", "cause": "uninstalled"})
	s.patch(J{"state": "active"}).Want(http.StatusConflict).Has("reason", "app_not_installed")
	w.trySubscribe(nil).Want(http.StatusConflict).Has("reason", "app_not_installed")
}

func TestOnlyWhatIsWantedAndAllowedGetsARow(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	hidden, other := w.Channel("hidden", "text"), w.Channel("other", "text")
	w.Grant(w.app, other, "read")
	own := w.Hook(w.channel, J{"app_id": w.app})
	s := w.subscribe(J{"channel_ids": []string{w.channel.ID, hidden.ID, hidden.ID}})
	round := func(last string) {
		w.postIn(hidden, "hidden")
		w.postIn(other, "other")
		w.Anonymous().Post(own.URL, J{"content_md": "own"}).Want(http.StatusCreated)
		w.Owner().Do(http.MethodPatch, "/channels/"+w.channel.ID, J{"topic": last}).Want(http.StatusOK)
		w.post(last)
	}
	round("first")
	w.arrives("first")
	s.deliveries("items.#", "1")
	s.becomes("channel_ids.#", "2")

	s.patch(J{"clear_channel_ids": true, "include_own": true, "event_types": []string{"message.created", "channel.updated"}}).Want(http.StatusOK)
	round("second")
	if got := w.arrives("first", "other", "own", "", "second"); got[3].Type != "channel.updated" {
		t.Errorf("got %s", got[3].Body)
	}
	s.deliveries("items.#", "5")
}

func TestFixedHeadersAreSentAndNeverShown(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s := w.subscribe(J{"headers": J{"authorization": " Bearer EXAMPLE-header\n"}})
	w.post("a")
	if got := w.arrives("a")[0].Header.Get("Authorization"); got != "Bearer EXAMPLE-header" {
		t.Errorf("got %q", got)
	}
	if shown := w.Owner().Get(s.path).Has("header_names.0", "Authorization").Body; strings.Contains(shown, "EXAMPLE-header") ||
		w.count("webhook_subscriptions WHERE position('EXAMPLE-header' IN headers) = 0") != 1 {
		t.Errorf("the value is shown or stored in the clear: %s", shown)
	}
	s.patch(J{"clear_headers": true}).Want(http.StatusOK).Has("subscription.header_names.#", "0")
	w.post("b")
	if got := w.arrives("a", "b")[1].Header; got.Get("Authorization") != "" {
		t.Errorf("got %v", got)
	}
}
