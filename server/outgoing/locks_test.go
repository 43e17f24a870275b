package outgoing_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/outgoing/outgoingtest"
	"example.com/bothy/server/servertest"
)

// These tests check what happens under the log's lock, for which every post waits. They tell transactions
// apart by xmin.

// subscribeMany creates n subscriptions, all but the first as copies in the database.
func (w *world) subscribeMany(n int) {
	w.t.Helper()
	w.subscribe(J{"channel_ids": []string{w.channel.ID}})
	w.sql(fmt.Sprintf(`SELECT FROM log_head FOR UPDATE;
		INSERT INTO webhook_lanes (lane, signing_key_kid) SELECT i, signing_key_kid FROM webhook_lanes, generate_series(2, %d) i;
		INSERT INTO webhook_subscriptions (id, lane, app_id, url, event_types, channel_ids, start_seq, created_by, created_at)
		SELECT gen_random_uuid(), i, app_id, url, event_types, channel_ids, start_seq, created_by, created_at
		FROM webhook_subscriptions, generate_series(2, %[1]d) i`, n))
}

// allStop waits until n subscriptions have stopped for a cause, each with one notice and one audit entry.
// It returns how many of them each transaction stopped, in order.
func (w *world) allStop(n int, cause string) []int {
	w.t.Helper()
	servertest.Eventually(w.t, cause, func() bool { return w.count("webhook_subscriptions WHERE state_cause = $1", cause) == n })
	w.audited(n, "webhook_out.transition", J{"cause": cause})
	if notices := w.count("messages WHERE content_md LIKE '%The subscription of%'"); notices != n {
		w.t.Errorf("%d notices for %d subscriptions", notices, n)
	}
	rows, _ := w.DB.Query(w.t.Context(), "SELECT count(*) FROM webhook_subscriptions GROUP BY xmin::text::bigint ORDER BY xmin::text::bigint")
	sizes, err := pgx.CollectRows(rows, pgx.RowTo[int])
	if err != nil {
		w.t.Fatal(err)
	}
	return sizes
}

// holdLocks runs a statement in a transaction that stays open, as that of a frozen node does.
func (w *world) holdLocks(statement string) (release func()) {
	w.t.Helper()
	conn, err := pgx.Connect(w.t.Context(), w.Config.Database.URL.Reveal())
	if err == nil {
		_, err = conn.Exec(w.t.Context(), "BEGIN; "+statement)
	}
	if err != nil {
		w.t.Fatal(err)
	}
	release = func() { _ = conn.Close(context.Background()) }
	w.t.Cleanup(release)
	return release
}

// awaitWaiter waits until a statement with this text in it waits for a lock.
func (w *world) awaitWaiter(text string) {
	w.t.Helper()
	servertest.Eventually(w.t, "a wait in "+text, func() bool {
		return w.count("pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock' AND strpos(query, $1) > 0", text) > 0
	})
}

// logIsFree fails unless the log's lock can be had. Its deadline is generous, yet below a session's lock_timeout.
func (w *world) logIsFree() {
	w.t.Helper()
	w.sql("SET LOCAL lock_timeout = '4s'; SELECT FROM log_head FOR UPDATE")
}

// call sends a request of the owner in the background, and returns what waits for its answer.
func (w *world) call(method, path string, body J) func() servertest.Answer {
	owner, answer := w.Owner(), make(chan servertest.Answer, 1)
	go func() {
		defer close(answer)
		answer <- owner.Do(method, path, body)
	}()
	return func() servertest.Answer { return <-answer }
}

func TestSubscriptionsThatReachTheQuotaTogetherPauseInBatches(t *testing.T) {
	t.Parallel()
	const n = 200
	w := newWorld(t, role(config.RoleAPI), func(c *config.Config) { c.Webhook.MaxPendingPerSubscription = 1 })
	w.subscribeMany(n)
	w.Join(role(config.RoleWorker))
	w.Join(role(config.RoleWorker))
	w.post("a")
	if sizes := w.allStop(n, "max_pending"); sizes[0] > n/10 {
		t.Errorf("the transactions paused %v", sizes)
	}
	servertest.Eventually(t, "the deliveries", func() bool { return w.count("webhook_queue") == n })
	if locked := w.count("webhook_queue WHERE xmin::text IN (SELECT xmin::text FROM audit_events)"); locked > 0 {
		t.Errorf("%d deliveries were queued under the log's lock", locked)
	}
}

func TestLanesThatFailTogetherShareBatches(t *testing.T) {
	t.Parallel()
	const n = 80
	w := newWorld(t, func(c *config.Config) { c.Webhook.DeliveryTimeout = time.Hour })
	w.subscribeMany(n)
	answer := make(chan struct{})
	w.receiver.Answer(func(rw http.ResponseWriter, r *http.Request, _ outgoingtest.Request) {
		select {
		case <-answer:
			rw.WriteHeader(http.StatusGone)
		case <-r.Context().Done():
		}
	})
	w.post("a")
	w.receiver.Wait(n)
	release := w.HoldLock() // So that they pile up, however fast the database is.
	close(answer)
	servertest.Eventually(t, "the attempts", func() bool { return w.count("webhook_hours") == n })
	release()
	if sizes := w.allStop(n, "gone"); len(sizes) > n/2 {
		t.Errorf("the transactions disabled %v", sizes)
	}
	if attempts, recorded := len(w.receiver.Requests()), w.count("webhook_history WHERE error = 'gone'"); attempts != n || recorded != n {
		t.Errorf("%d attempts, of which %d are recorded", attempts, recorded)
	}
}

func TestSubscriptionsWithOneGapAreDisabledInBatches(t *testing.T) {
	t.Parallel()
	const n = 300
	w := newWorld(t, role(config.RoleAPI))
	w.subscribeMany(n)
	w.post("never read")
	w.expireEvents()
	w.Join(role(config.RoleWorker))
	if sizes := w.allStop(n, "gap"); sizes[0] > n/10 || len(sizes) > n/10 {
		t.Errorf("the transactions disabled %v", sizes)
	}
}

func TestExpiredDeliveriesEndOutsideTheLogsLock(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s := w.subscribe(nil)
	s.enter("paused")
	w.postMany(100)
	s.becomes("pending_count", "100")
	w.expireEvents()
	s.enter("active")
	s.becomes("state", "disabled").Has("pending_count", "0")
	if locked := w.count("webhook_history WHERE xmin = (SELECT xmin FROM webhook_subscriptions)"); locked > 1 {
		t.Errorf("%d deliveries ended under the log's lock", locked)
	}
}

func TestAnOwnerWaitsForALockedRowWithoutTheLogsLock(t *testing.T) {
	t.Parallel()
	w := newWorld(t, role(config.RoleAPI))
	s := w.subscribe(nil)
	s.enter("paused")
	worker := w.Join(role(config.RoleWorker))
	w.post("a")
	delivery := "/webhook-deliveries/" + s.deliveries("items.#", "1").Text("items.0.id")
	stop(t, worker)

	for _, c := range []struct {
		table, method, path string
		body                J
		status              int
	}{
		{"webhook_lanes", http.MethodPatch, s.path, J{"state": "active"}, http.StatusOK},
		{"webhook_cursor", http.MethodPost, s.path + "/replay", J{"since": w.Clock.Now()}, http.StatusAccepted},
		{"webhook_lanes", http.MethodPost, delivery + "/redeliver", J{}, http.StatusAccepted},
		{"webhook_queue", http.MethodPost, delivery + "/skip", J{}, http.StatusNoContent},
	} {
		release := w.holdLocks("SELECT FROM " + c.table + " FOR UPDATE")
		answer := w.call(c.method, c.path, c.body)
		w.awaitWaiter(c.table)
		w.logIsFree()
		release()
		answer().Want(c.status)
	}
	for _, action := range []string{"replay", "redeliver", "skip"} {
		w.audited(1, "webhook_out."+action, J{})
	}
}

func TestDisablingWaitsForTheCursorWithoutTheLogsLock(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s := w.subscribe(nil)
	answer := w.hold()
	w.post("a")
	w.arrives("a")
	release := w.holdLocks("SELECT FROM webhook_cursor FOR UPDATE")
	answer(http.StatusGone)
	w.awaitWaiter("SET version")
	w.logIsFree()
	release()
	w.allStop(1, "gone")
	s.deliveries().Has("items.0.attempt", "1")
	w.arrives("a")
}

func TestTheOutlivedDeliveryIsSearchedForWithoutTheLogsLock(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s := w.outlive("a")
	release := w.HoldLock()
	releaseHistory := w.holdLocks("LOCK TABLE webhook_history")
	answer := w.call(http.MethodPatch, s.path, J{"state": "active", "catch_up": true})
	w.awaitWaiter("GetLastOutlived")
	releaseHistory()
	release()
	answer().Want(http.StatusOK)
	w.arrives("a", "a")
}
