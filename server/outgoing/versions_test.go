package outgoing_test

import (
	"net/http"
	"testing"

	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/outgoing/outgoingtest"
)

func (w *world) deleteMessage(id string) {
	w.t.Helper()
	w.Owner().Do(http.MethodDelete, "/messages/"+id, nil).Want(http.StatusNoContent)
}

func TestADeletionOrAGrantDoesNotReloadTheSubscriptions(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s, other := w.subscribe(nil), w.Channel("other", "text")
	first := w.post("a")
	s.deliveries("items.0.status", "succeeded")

	w.holdLocks("LOCK TABLE signing_keys") // A reload would wait for this for ever.
	w.deleteMessage(first)
	w.post("b")
	w.arrives("a", "b")
	w.Grant(w.app, other, "read")
	w.postIn(other, "c")
	w.arrives("a", "b", "c")
}

// In each case the workers have the text in memory when another node deletes it.
func TestDeletedTextIsSentByNoNode(t *testing.T) {
	t.Parallel()
	const password = "EXAMPLE-password"
	start := func(t *testing.T) (*world, subscription) {
		t.Parallel()
		w := newWorld(t, role(config.RoleAPI), noRetries)
		w.Join(role(config.RoleWorker))
		w.Join(role(config.RoleWorker))
		return w, w.subscribe(nil)
	}

	t.Run("queued behind an attempt", func(t *testing.T) {
		w, s := start(t)
		release := w.hold()
		doomed := w.post("a", password)
		w.arrives("a")
		s.becomes("pending_count", "2")
		w.deleteMessage(doomed)
		release(http.StatusOK)
		w.arrives("a", "")
	})
	t.Run("retried", func(t *testing.T) {
		w, s := start(t)
		w.receiver.Answer(outgoingtest.Status(http.StatusInternalServerError))
		doomed := w.post(password)
		s.becomes("consecutive_failures", "1")
		w.deleteMessage(doomed)
		w.Clock.Advance(w.Config.Webhook.RetryBackoffCap)
		w.arrives(password, "")
	})
	t.Run("redelivered and replayed", func(t *testing.T) {
		w, s := start(t)
		since := w.Clock.Now()
		doomed := w.post(password)
		delivery := s.deliveries("items.0.status", "succeeded").Text("items.0.id")
		w.deleteMessage(doomed)
		s.act(delivery, "redeliver").Want(http.StatusAccepted)
		s.deliveries("items.0.status", "succeeded", "items.0.attempt", "2")
		w.Owner().Post(s.path+"/replay", J{"since": since}).Want(http.StatusAccepted)
		w.arrives(password, "", "")
	})
}
