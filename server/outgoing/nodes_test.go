package outgoing_test

import (
	"net/http"
	"testing"
	"time"

	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/outgoing/outgoingtest"
)

func TestTwoWorkersSendEachEventOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, role(config.RoleAPI))
	w.Join(role(config.RoleWorker))
	w.Join(role(config.RoleWorker))
	s := w.subscribe(nil)
	w.post(numbered(60)...)
	w.arrives(numbered(60)...)
	s.becomes("pending_count", "0")
	w.arrives(numbered(60)...)
}

func TestAStopGivesTheLeaseBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, role(config.RoleAPI), func(c *config.Config) { c.Webhook.DeliveryTimeout = time.Hour })
	s := w.subscribe(nil)
	w.receiver.Answer(outgoingtest.Hang)
	first := w.Join(role(config.RoleWorker))
	w.post("a", "b")
	w.arrives("a")
	stop(t, first)
	w.receiver.Answer(accept)
	w.Join(role(config.RoleWorker))
	w.arrives("a", "a", "b")
	s.deliveries("items.#.attempt", "[1,1]")
}

func TestAWorkerThatLostItsLeaseRecordsNothing(t *testing.T) {
	t.Parallel()
	for _, late := range []int{http.StatusOK, http.StatusGone} {
		w := newWorld(t, role(config.RoleAPI), noRetries)
		s := w.subscribe(nil)
		w.post("a", "b")
		release := w.hold()
		frozen := w.Join(role(config.RoleWorker))
		w.arrives("a")

		w.receiver.Answer(outgoingtest.Status(http.StatusInternalServerError))
		w.sql("UPDATE webhook_lanes SET leased_until = now()")
		w.Join(role(config.RoleWorker))
		s.becomes("consecutive_failures", "1")
		release(late)
		stop(t, frozen)
		s.deliveries().Has("items.#.status", `["pending","pending"]`, "items.#.attempt", "[0,1]")
		s.becomes("state", "active")
		w.arrives("a", "a")
	}
}

func TestACrashOfTheDatabaseLosesNoDelivery(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s := w.subscribe(nil)
	s.enter("paused")
	w.post("a", "b", "c")
	s.becomes("pending_count", "3")
	// The commits that did not wait for the disk are gone, and the worker has not noticed.
	w.sql("SELECT FROM webhook_cursor FOR UPDATE; UPDATE webhook_cursor SET seq = seq - 2; DELETE FROM webhook_queue WHERE seq > (SELECT seq FROM webhook_cursor)")
	w.post("d")
	s.enter("active")
	w.arrives("a", "b", "c", "d")
}
