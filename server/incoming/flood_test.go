package incoming_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/servertest"
)

// The look-ups of the old token are held up, so that more of its requests are under way than the bucket holds,
// and they have every connection of the pool.
func TestARotatedAwayTokenDoesNotHoldUpTheRealSender(t *testing.T) {
	const burst = 4
	w := start(t, noWorkers, func(c *config.Config) { c.RateLimit.RL.WebhookIn = config.Rate{PerMinute: 1, Burst: burst} })
	old := w.Hook(w.Alerts(), nil)
	w.post(old, "Before").Want(http.StatusCreated)
	current := old
	current.URL = w.Owner().Post("/incoming-webhooks/"+old.ID+"/rotate", J{}).Want(http.StatusOK).Text("url")
	w.post(current, "First").Want(http.StatusCreated)

	lookups, err := w.DB.Begin(t.Context())
	if err == nil {
		_, err = lookups.Exec(t.Context(), "LOCK incoming_webhooks")
	}
	if err != nil {
		t.Fatal(err)
	}
	var flood sync.WaitGroup
	defer flood.Wait()
	defer func() { _ = lookups.Rollback(t.Context()) }()
	for range 10 * burst {
		flood.Go(func() { w.post(old, "Stolen") })
	}
	servertest.Eventually(t, "the flood", func() bool { return w.LockWaiters() >= burst-2 })
	w.post(current, "Second").Want(http.StatusCreated)
	w.post(current, "Third").Want(http.StatusCreated)
	w.post(current, "Past the limit").Want(http.StatusTooManyRequests)
}

func TestASavedTemplateThatNoLongerCompilesIsAClearRefusal(t *testing.T) {
	w := start(t)
	hook := w.Hook(w.Alerts(), nil)
	if _, err := w.DB.Exec(t.Context(), "UPDATE incoming_webhooks SET template = 'body.' WHERE id = $1", hook.ID); err != nil {
		t.Fatal(err)
	}
	w.post(hook, J{}).Want(http.StatusBadRequest).Has("errors.0.code", "template_failed")
	if why := w.get("/incoming-webhooks/" + hook.ID + "/requests").Text("items.0.error"); !strings.Contains(why, "template is not valid") {
		t.Errorf("its managers are told %q", why)
	}
	w.patch(hook, J{"template": `"Mended"`}).Want(http.StatusOK)
	w.post(hook, J{}).Want(http.StatusCreated)
}

func TestOneManagersPreviewsRunOneAtATime(t *testing.T) {
	w := start(t, noWorkers)
	hook := w.Hook(w.Alerts(), J{"template": `string(size(body.filter(a, body.exists(b, a + b < 0))))`})
	request := J{"body": "[1" + strings.Repeat(",1", 199) + "]"}
	_, statuses := together(80, w, w, func(w world, _ int) servertest.Answer {
		return w.Owner().Post("/incoming-webhooks/"+hook.ID+"/preview", request)
	})
	if statuses[http.StatusOK] == 0 || statuses[http.StatusTooManyRequests] == 0 || len(statuses) > 2 {
		t.Errorf("got %v, want some previews and the rest refused", statuses)
	}
}
