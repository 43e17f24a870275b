package outgoing_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/outgoing/outgoingtest"
	"example.com/bothy/server/servertest"
)

func TestTheQuotaPausesOnTheCrossing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, noRetries, func(c *config.Config) { c.Webhook.MaxPendingPerSubscription = 3 })
	s := w.subscribe(nil)
	w.receiver.Answer(outgoingtest.Status(http.StatusServiceUnavailable))
	w.post("a", "b")
	s.becomes("pending_count", "2").Has("state", "active")
	w.post("c")
	s.becomes("pending_count", "3").Has("state", "paused", "state_cause", "max_pending")
	w.post("d")
	s.becomes("pending_count", "4")

	s.enter("active")
	w.post("e")
	s.becomes("pending_count", "5").Has("state", "active")
	w.receiver.Answer(accept)
	servertest.Eventually(t, "the drain", func() bool {
		w.Clock.Advance(time.Minute)
		return w.Owner().Get(s.path).Text("pending_count") == "0"
	})

	w.receiver.Answer(outgoingtest.Status(http.StatusServiceUnavailable))
	w.post("f", "g", "h")
	s.becomes("state", "paused", "pending_count", "3")
	w.audited(2, "webhook_out.transition", J{"to": "paused", "cause": "max_pending"})
	if got := w.notices(w.Alerts()); len(got) != 2 || !strings.Contains(got[0], "**PAUSED**") {
		t.Errorf("notices: %q", got)
	}
}

func TestAGapAtTheHead(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s := w.subscribe(nil)
	s.enter("paused")
	w.postMany(2500) // More than one statement ends.
	s.becomes("pending_count", "2500")
	last := w.expireEvents()
	w.post("kept")
	expired := s.deliveries("items.0.event_seq", fmt.Sprint(last+1)).Has("items.1.event_type", "").Text("items.1.id")
	s.act(expired, "redeliver").Want(http.StatusConflict).Has("reason", "event_expired")

	s.enter("active")
	s.becomes("state", "disabled", "pending_count", "1").Has("state_cause", "gap")
	w.audited(1, "webhook_out.transition", J{"cause": "gap", "lost_from_seq": last - 2499, "lost_to_seq": last})
	w.until("/webhook-deliveries/"+expired, "status", "dead", "last_error", "event_expired", "attempt", "0")
	s.enter("active")
	w.post("new")
	w.arrives("kept", "new")
}

func TestAGapInTheConsumer(t *testing.T) {
	t.Parallel()
	w := newWorld(t, role(config.RoleAPI))
	s := w.subscribe(nil)
	s.enter("paused")
	worker := w.Join(role(config.RoleWorker))
	w.post("queued")
	s.becomes("pending_count", "1")
	stop(t, worker)
	w.post("never read", "never read")
	last := w.expireEvents()
	w.post("kept")
	later := w.subscribe(J{"event_types": []string{"thread.moved"}})

	w.Join(role(config.RoleWorker))
	s.becomes("state", "disabled", "pending_count", "0").Has("state_cause", "gap")
	w.audited(1, "webhook_out.transition", J{"cause": "gap", "lost_from_seq": last - 1, "lost_to_seq": last})
	s.deliveries().Has("items.#", "1", "items.0.last_error", "event_expired")
	s.enter("active")
	w.post("new")
	w.arrives("kept", "new")
	later.becomes("state", "active")
}

func TestASubscriptionStartsAtItsCreationHoweverFarTheConsumerLags(t *testing.T) {
	t.Parallel()
	w := newWorld(t, role(config.RoleAPI))
	early := w.subscribe(nil)
	w.post("a")
	late := w.subscribe(nil)
	w.post("b")
	w.sql("INSERT INTO seq_gaps SELECT max(seq), max(seq) + 1000000 FROM events; UPDATE log_head SET floor_seq = (SELECT resume_seq FROM seq_gaps)")
	w.post("after a jump of seq")
	w.Join(role(config.RoleWorker))
	early.deliveries("items.#.status", `["succeeded","succeeded","succeeded"]`)
	late.deliveries("items.#.status", `["succeeded","succeeded"]`)
}

func TestRightsAreCheckedBeforeEachAttempt(t *testing.T) {
	t.Parallel()
	for want, revoke := range map[string]func(*world){
		"not_authorized": func(w *world) { w.Owner().Do(http.MethodDelete, "/grants/"+w.grant, nil).Want(http.StatusNoContent) },
		"not_subscribed": func(w *world) {
			w.Owner().Do(http.MethodPut, "/apps/"+w.app+"/scopes", J{"granted_scopes": []string{"messages:write"}}).Want(http.StatusOK)
		},
	} {
		w := newWorld(t, role(config.RoleAPI))
		s := w.subscribe(nil)
		w.post("a", "b", "c")
		release := w.hold()
		w.Join(role(config.RoleWorker))
		w.arrives("a") // The worker has read all three ahead.
		revoke(w)
		release(http.StatusOK)
		s.deliveries("items.#.status", `["dead","dead","succeeded"]`).Has("items.0.last_error", want, "items.1.last_error", want, "items.1.attempt", "0")
		w.arrives("a")
	}
}

func TestWhatWasReadAheadIsDroppedByAChange(t *testing.T) {
	t.Parallel()
	w := newWorld(t, role(config.RoleAPI))
	s := w.subscribe(nil)
	doomed := w.post("a", "a password")
	w.post("c")
	release := w.hold()
	w.Join(role(config.RoleWorker))
	w.arrives("a")
	w.Owner().Do(http.MethodDelete, "/messages/"+doomed, nil).Want(http.StatusNoContent)
	release(http.StatusOK)
	w.arrives("a", "", "c")
	s.becomes("pending_count", "0")
}

func TestRedeliveryGoesAheadWithTheSameID(t *testing.T) {
	t.Parallel()
	w := newWorld(t, noRetries)
	s := w.subscribe(nil)
	w.post("a")
	old := s.deliveries("items.0.status", "succeeded")
	s.enter("paused")
	w.post("b")
	w.Clock.Advance(time.Minute)
	again := s.act(old.Text("items.0.id"), "redeliver").Want(http.StatusAccepted).
		Has("id", old.Text("items.0.id"), "status", "pending", "attempt", "1", "response_code", "", "finished_at", "")
	if again.Get("created_at").Time().Sub(old.Get("items.0.created_at").Time()) < time.Minute {
		t.Error("the retry window is the old one")
	}
	w.until(s.path+"/deliveries?status=succeeded", "items.#", "0")
	s.enter("active")
	got := w.arrives("a", "a", "b")
	if got[1].Header.Get("Webhook-Id") != got[0].ID || got[1].Header.Get("Webhook-Replay") != "true" || got[2].Header.Get("Webhook-Replay") != "" {
		t.Errorf("got %v, then %v", got[1].Header, got[2].Header)
	}

	w.receiver.Answer(outgoingtest.Status(http.StatusInternalServerError))
	w.post("c")
	waiting := s.deliveries("items.0.last_error", "http_status").Text("items.0.id")
	w.receiver.Answer(accept)
	s.act(waiting, "redeliver").Want(http.StatusAccepted)
	s.deliveries("items.#.attempt", "[2,1,2]", "items.0.status", "succeeded")
	s.act(nobody, "redeliver").Want(http.StatusNotFound)
	s.act("f"+waiting[1:], "redeliver").Want(http.StatusNotFound)
}

func TestSkipFreesTheLaneAndDiscardsAStaleResult(t *testing.T) {
	t.Parallel()
	for _, late := range []int{http.StatusOK, http.StatusGone} {
		w := newWorld(t)
		s := w.subscribe(nil)
		w.post("a")
		s.act(s.deliveries("items.0.status", "succeeded").Text("items.0.id"), "skip").Want(http.StatusConflict).Has("reason", "not_pending")
		release := w.hold()
		w.post("poison", "c")
		w.arrives("a", "poison")
		poison := s.deliveries("items.#", "3").Text("items.1.id")
		s.act(poison, "skip").Want(http.StatusNoContent)
		s.act(poison, "skip").Want(http.StatusNoContent)
		w.audited(1, "webhook_out.skip", J{"no_change": true})
		release(late)
		s.deliveries("items.#.status", `["succeeded","dead","succeeded"]`).Has("items.1.last_error", "skipped")
		w.until(s.path+"/deliveries?status=dead", "items.#.id", `["`+poison+`"]`)
		w.until("/webhook-deliveries/"+poison+"/attempts", "items.#", "0")
	}
}

func TestReplay(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(c *config.Config) { c.Webhook.MaxPendingPerSubscription = 2 })
	s := w.subscribe(nil)
	var want []string
	send := func(texts ...string) {
		for _, text := range texts {
			w.post(text)
			s.deliveries("items.0.status", "succeeded", "items.#", fmt.Sprint(len(want)+1))
			want = append(want, text)
		}
	}
	send("too old")
	w.Clock.Advance(time.Hour)
	send("just too old")
	since := w.Clock.Now()
	send("a", "b")
	w.receiver.Answer(outgoingtest.Status(http.StatusGone))
	w.post("gone")
	s.becomes("state", "disabled")
	w.post("missed")

	release := w.hold()
	s.enter("active")
	w.Owner().Post(s.path+"/replay", J{"since": since.Add(time.Hour)}).Want(http.StatusBadRequest).Has("errors.0.pointer", "/since")
	w.Owner().Post(s.path+"/replay", J{"since": since}).Want(http.StatusAccepted).Has("replaying", "true")
	w.receiver.Wait(6)
	w.post("later")
	s.becomes("pending_count", "5").Has("state", "active")
	release(http.StatusOK)
	for i, r := range w.arrives(append(want, "gone", "a", "b", "gone", "missed", "later")...) {
		if marked := r.Header.Get("Webhook-Replay") == "true"; marked != (i >= 5 && i < 9) {
			t.Errorf("request %d is marked: %t", i, marked)
		}
	}
	s.becomes("replaying", "false", "pending_count", "0")
}

func TestALongReplayIsQueuedAsItGoes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.postMany(1200)
	s := w.subscribe(nil)
	release := w.hold()
	w.Owner().Post(s.path+"/replay", J{"since": "2020-01-01T00:00:00Z"}).Want(http.StatusAccepted)
	w.receiver.Wait(1)
	w.post("later")
	if queued := w.count("webhook_queue"); queued > 501 {
		t.Errorf("%d rows at once", queued)
	}
	release(http.StatusOK)
	got := w.receiver.Wait(1201)
	for i, r := range got {
		if r.Seq != got[0].Seq+int64(i) {
			t.Fatalf("request %d has seq %d, and the first %d", i, r.Seq, got[0].Seq)
		}
	}
}

func TestTheTestEventGoesPastTheQueue(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(c *config.Config) { c.Server.RequestTimeout = 3 * time.Second })
	s := w.subscribe(nil)
	s.enter("paused")
	w.post("waits")
	w.receiver.Answer(func(rw http.ResponseWriter, _ *http.Request, _ outgoingtest.Request) {
		time.Sleep(w.Config.Server.RequestTimeout) // A receiver may take longer than a call.
		rw.WriteHeader(http.StatusGone)
	})
	w.Owner().Post(s.path+"/test", J{}).Want(http.StatusOK).Has("response_code", "410", "error", "gone")
	got := w.arrives("")[0]
	if s.verifies(got, s.secret); got.Type != "webhook.test" {
		t.Errorf("got %s", got.Body)
	}
	s.becomes("pending_count", "1").Has("state", "paused", "consecutive_failures", "0")
}

func TestDeliveriesArePagedNewestFirst(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s, other := w.subscribe(nil), w.subscribe(J{"event_types": []string{"thread.moved"}})
	w.post("a", "b", "c")
	s.deliveries(`items.#(status=="succeeded")#|#`, "3")
	s.enter("paused")
	w.post("d", "e")
	all := s.deliveries("items.#", "5")
	cursor := ""
	for i := 0; i < 5; i += 2 {
		page := w.Owner().Get(s.path+"/deliveries?limit=2&cursor="+cursor).Want(http.StatusOK).Has("items.0.id", all.Text(fmt.Sprintf("items.%d.id", i)))
		if cursor = page.Text("next_cursor"); (cursor == "") != (i == 4) {
			t.Fatalf("page from %d: %s", i, page.Body)
		}
		if cursor != "" {
			w.Owner().Get(s.path+"/deliveries?status=pending&cursor="+cursor).Want(http.StatusBadRequest).Has("code", "cursor_invalid")
			w.Owner().Get(other.path+"/deliveries?cursor="+cursor).Want(http.StatusBadRequest).Has("code", "cursor_invalid")
		}
	}
	w.until(s.path+"/deliveries?status=pending", "items.#", "2")
	w.until(s.path+"/deliveries?status=succeeded", "items.#", "3")
}

func TestRetentionSparesWhatIsPending(t *testing.T) {
	t.Parallel()
	w := newWorld(t, noRetries, role(config.RoleAPI), func(c *config.Config) { c.Retention.WebhookDeliveries = time.Minute })
	deleted, s := w.subscribe(nil), w.subscribe(nil)
	worker := w.Join(role(config.RoleWorker))
	w.post("a")
	w.receiver.Wait(2)
	w.receiver.Answer(outgoingtest.Status(http.StatusInternalServerError))
	w.post("b")
	deleted.becomes("consecutive_failures", "1")
	pending := s.deliveries("items.#.attempt", "[1,1]").Text("items.0.id")
	stop(t, worker)
	w.Owner().Do(http.MethodDelete, deleted.path, nil).Want(http.StatusNoContent)

	w.Clock.Advance(2 * time.Minute)
	w.Join(role(config.RoleWorker))
	s.deliveries("items.#.id", `["`+pending+`"]`)
	w.until("/webhook-deliveries/"+pending+"/attempts", "items.#", "1")
	for _, table := range []string{"webhook_queue", "webhook_history", "webhook_lanes"} {
		if got := w.count(table); got != 1 {
			t.Errorf("%d rows in %s", got, table)
		}
	}
}
