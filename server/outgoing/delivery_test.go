package outgoing_test

import (
	"net/http"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/tidwall/gjson"

	"example.com/bothy/server/outgoing/outgoingtest"
)

func TestEventsArriveSignedAndInOrder(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.post("before the subscription")
	s := w.subscribe(nil)
	want := numbered(30)
	w.post(want...)

	verifier, err := standardwebhooks.NewWebhook(s.secret)
	if err != nil {
		t.Fatal(err)
	}
	got := w.arrives(want...)
	for _, r := range got {
		if err := verifier.Verify(r.Body, r.Header); err != nil {
			t.Errorf("%s: %v", r.Text(), err)
		}
		if r.Header.Get("Webhook-Id") != r.ID || r.Subscription != s.id || r.Header.Get("Webhook-Replay") != "" ||
			r.Header.Get("Content-Type") != "application/json" || r.Path != "/events/EXAMPLE-path?key=EXAMPLE-query" {
			t.Errorf("got %s with %v: %s", r.Path, r.Header, r.Body)
		}
	}

	listed := w.Owner().Get("/events?limit=200").Want(http.StatusOK).Get(`items.#(id=="` + got[0].ID + `")`)
	listed.ForEach(func(member, value gjson.Result) bool {
		if sent := gjson.GetBytes(got[0].Body, member.Str); sent.Get("@ugly").Raw != value.Get("@ugly").Raw {
			t.Errorf("%s is %s in the delivery and %s in the list", member, sent.Raw, value.Raw)
		}
		return true
	})
	if !listed.Exists() {
		t.Error("the event is not listed")
	}
	s.deliveries("items.#", "30", "items.0.status", "succeeded").Has(
		"items.0.event_id", got[29].ID, "items.0.event_type", "message.created", "items.0.attempt", "1", "items.0.response_code", "204", "items.0.last_error", "")
	w.until(s.path+"/stats", "hours.#", "24", `hours.#(succeeded!="0").failed`, "0")
}

func TestARetryIsNeverOvertaken(t *testing.T) {
	t.Parallel()
	w := newWorld(t, noRetries)
	s := w.subscribe(nil)
	w.receiver.Answer(outgoingtest.Status(http.StatusInternalServerError))
	w.post("a", "b", "c")
	first := s.deliveries("items.#", "3", "items.2.attempt", "1").
		Has("items.2.status", "pending", "items.2.last_error", "http_status", "items.2.response_code", "500", "items.1.attempt", "0").Text("items.2.id")
	s.becomes("consecutive_failures", "1", "pending_count", "3")

	w.receiver.Answer(accept)
	w.Clock.Advance(w.Config.Webhook.RetryBackoffCap)
	if got := w.arrives("a", "a", "b", "c"); got[0].Header.Get("Webhook-Id") != got[1].Header.Get("Webhook-Id") {
		t.Error("the retry has another webhook-id")
	}
	s.becomes("consecutive_failures", "0", "pending_count", "0")
	w.Owner().Get("/webhook-deliveries/"+first+"/attempts").Want(http.StatusOK).
		Has("items.#", "2", "items.0.response_code", "204", "items.0.error", "", "items.1.response_code", "500", "items.1.error", "http_status")
}
