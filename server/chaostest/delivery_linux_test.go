package chaostest

import (
	"net/http"
	"slices"
	"syscall"
	"testing"
	"time"

	"example.com/bothy/server/outgoing/outgoingtest"
	"example.com/bothy/server/servertest"
)

// lease follows from webhook.delivery_timeout in deliveringTo.
const lease = 2 * time.Second

// deliveringTo returns settings under which a node delivers to r, and retries soon and for ever.
func deliveringTo(r *outgoingtest.Receiver) []string {
	return append([]string{
		"BOTHY_WEBHOOK_ALLOWED_HOSTS=" + r.Host, "BOTHY_EGRESS_ALLOWED_CIDRS=127.0.0.1", "BOTHY_EGRESS_CA_FILE=" + r.CAFile,
		"BOTHY_WEBHOOK_DELIVERY_TIMEOUT=1s", "BOTHY_WEBHOOK_RETRY_BACKOFF_BASE=20ms", "BOTHY_WEBHOOK_RETRY_BACKOFF_CAP=200ms",
		"BOTHY_WEBHOOK_MAX_CONSECUTIVE_FAILURES=1000000",
	}, unlimited...)
}

// subscribe installs an app that reads the first channel, and has its new messages sent to url.
func (c *cluster) subscribe(slug, url string, headers J) (app string, subscription servertest.Answer) {
	c.t.Helper()
	scopes, events := []string{"messages:read", "events:subscribe"}, []string{"message.created"}
	app = c.owner.Post("/apps", J{
		"manifest":       J{"slug": slug, "name": slug, "scopes": J{"required": scopes}, "events": events},
		"granted_scopes": scopes, "event_subscriptions": events,
	}).Want(http.StatusCreated).Text("id")
	c.owner.Post("/grants", J{"subject_id": app, "target_kind": "channel", "target_id": c.channel, "level": "read"}).Want(http.StatusCreated)
	return app, c.owner.Post("/apps/"+app+"/webhooks", J{"url": url, "event_types": events, "headers": headers}).Want(http.StatusCreated)
}

func TestDeadWorkerIsReplaced(t *testing.T) {
	r := outgoingtest.Start(t)
	c := newCluster(t, "api", deliveringTo(r)...)
	c.subscribe("bot", r.URL, nil)
	doomed := c.add("worker")
	c.say(c.first, "one")
	r.Wait(1)

	// The worker dies as the receiver gets the second event, so it holds the lease and records nothing.
	r.Answer(func(http.ResponseWriter, *http.Request, outgoingtest.Request) {
		r.Answer(outgoingtest.Status(http.StatusNoContent))
		doomed.signal(syscall.SIGKILL)
		<-doomed.exited
	})
	c.say(c.first, "two")
	c.say(c.first, "three")
	<-doomed.exited
	if c.db.count("webhook_lanes WHERE leased_until > now() + $1", lease) > 0 {
		t.Fatalf("the dead worker keeps its subscription for more than %v", lease)
	}
	c.add("worker")

	got := r.Wait(4)
	var texts []string
	for _, request := range got {
		texts = append(texts, request.Text())
	}
	if !slices.Equal(texts, []string{"one", "two", "two", "three"}) || got[1].Header.Get("Webhook-Id") != got[2].Header.Get("Webhook-Id") {
		t.Errorf("got %q, want only the second again, with its id", texts)
	}
}
