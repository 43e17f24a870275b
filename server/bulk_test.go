package server_test

import (
	"strconv"
	"sync"
	"testing"
	"time"

	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/servertest"
)

// The tests of bulk changes make their rows in SQL, and count how many of them each transaction has changed.
const (
	bulkRows = 3000
	// largestBatch is that of [eventlog.Log.InBatches].
	largestBatch = 1000
)

func wantBatches(n *node, what, rows string, total int) {
	n.T.Helper()
	got := count(n, "SELECT count(*) FROM "+rows)
	largest := count(n, "SELECT coalesce(max(count), 0) FROM (SELECT count(*) FROM "+rows+" GROUP BY xmin::text) batches")
	if got < total || largest > largestBatch {
		n.T.Errorf("%s: %d of %d rows were changed, up to %d in one transaction", what, got, total, largest)
	}
}

func addTokens(n *node, principal, kind string) {
	n.T.Helper()
	exec(n, `INSERT INTO tokens (id, principal_id, kind, name, hash, scopes, created_at)
		SELECT gen_random_uuid(), $1, $2, 'Bulk', uuid_send(gen_random_uuid()), '{}', now() FROM generate_series(1, $3)`, principal, kind, bulkRows)
}

// copyHook adds webhooks like h.
func copyHook(n *node, h servertest.Hook, copies int) {
	n.T.Helper()
	exec(n, `INSERT INTO incoming_webhooks (id, app_id, channel_id, name, token_hash, template, group_alerts, expect_every, due_at, created_by, created_at)
		SELECT gen_random_uuid(), app_id, channel_id, 'Job ' || i, uuid_send(gen_random_uuid()), '', false, expect_every, due_at, created_by, created_at
		FROM incoming_webhooks, generate_series(1, $2) i WHERE id = $1`, h.ID, copies)
}

func TestTakingAccessAwayIsDoneInBatches(t *testing.T) {
	n := start(t)
	owner := n.Owner()
	revokedOf := func(principal string) string {
		return "tokens WHERE revoked_at IS NOT NULL AND principal_id = '" + principal + "'"
	}

	sam, robin, alex := n.User("sam"), n.User("robin"), n.User("alex")
	for _, user := range []*client{sam, robin, alex} {
		addTokens(n, user.ID, "ses")
	}
	owner.Post("/users/"+sam.ID+"/disable", nil).Want(204)
	wantBatches(n, "disabling a user", revokedOf(sam.ID), bulkRows+1)
	put(owner, "/users/"+robin.ID+"/password", J{"password": servertest.Password}).Want(204)
	wantBatches(n, "resetting a password", revokedOf(robin.ID), bulkRows+1)
	put(alex, "/me/password", J{"password": servertest.Password}).Want(204)
	wantBatches(n, "changing a password", revokedOf(alex.ID), bulkRows)
	alex.Get("/me").Want(200)

	channel := n.Channel("jobs", "text")
	copyHook(n, n.Hook(channel, nil), bulkRows)
	owner.Post("/channels/"+channel.ID+"/archive", nil).Want(204)
	wantBatches(n, "archiving", "incoming_webhooks WHERE revoked_at IS NOT NULL", bulkRows+1)

	hook := n.Hook(n.Alerts(), nil)
	copyHook(n, hook, bulkRows)
	addTokens(n, hook.App, "app")
	exec(n, `WITH added AS (INSERT INTO spaces SELECT gen_random_uuid(), 'Bulk', NULL, now() FROM generate_series(1, $2) RETURNING id)
		INSERT INTO grants SELECT gen_random_uuid(), $1, id, NULL, 'read', false, $1, now() FROM added`, hook.App, bulkRows)
	owner.Post("/apps/"+hook.App+"/uninstall", nil).Want(204)
	wantBatches(n, "uninstalling: tokens", revokedOf(hook.App), bulkRows)
	wantBatches(n, "uninstalling: grants", "grants WHERE revoked_at IS NOT NULL", bulkRows+1)
	wantBatches(n, "uninstalling: webhooks", "incoming_webhooks WHERE revoked_at IS NOT NULL AND app_id = '"+hook.App+"'", bulkRows+1)

	// Neither a refusal nor the id of something else may revoke a batch first.
	addTokens(n, owner.ID, "pat")
	owner.Post("/users/"+owner.ID+"/disable", nil).Want(409)
	owner.Post("/apps/"+owner.ID+"/uninstall", nil).Want(404)
	del(owner, "/agents/"+owner.ID).Want(404)
	if revoked := count(n, "SELECT count(*) FROM "+revokedOf(owner.ID)); revoked > 0 {
		t.Errorf("%d tokens of the last owner are revoked", revoked)
	}
}

func TestTheRunsOfARetiredAgentFailInBatches(t *testing.T) {
	n := start(t)
	alerts, agent := n.Alerts(), newAgent(n)
	addRuns := func(runs int) {
		exec(n, `INSERT INTO runs SELECT gen_random_uuid(), $1, gen_random_uuid(), $2, 'queued', now(), now() FROM generate_series(1, $3)`,
			agent.ID, alerts.Thread, runs)
	}
	finished := func() bool { return n.Owner().Get("/runs?state=queued").Want(200).Text("items.#") == "0" }
	const runs = 5000
	addRuns(runs)
	del(n.Owner(), "/agents/"+agent.ID).Want(204)
	if !finished() {
		t.Error("runs are still open")
	}
	wantBatches(n, "runs", "runs WHERE state = 'failed'", runs)
	wantBatches(n, "events", "events WHERE type = 'run.state_changed'", runs)
	n.Owner().Get("/events?after="+strconv.Itoa(newestSeq(n)-1)).Has("items.0.payload.run.state", "failed", "items.0.scope.space_id", alerts.Space)

	addRuns(100) // As if the node had stopped halfway.
	n.Join(asWorker)
	servertest.Eventually(t, "a worker to fail the rest", finished)
}

func TestManyOverdueWebhooksGetANoticeEachInBatches(t *testing.T) {
	n := start(t)
	channel := n.Channel("jobs", "text")
	copyHook(n, n.Hook(channel, J{"expect_every": "3600s"}), bulkRows-1)
	checked := func() {
		since := n.Clock.Now()
		servertest.Eventually(t, "a whole check", func() bool {
			return count(n, "SELECT count(*) FROM silence_watch WHERE checked_at > $1 AND downtime = '0'", since) == 1
		})
	}
	notices := "messages WHERE thread_id = '" + channel.Thread + "'"

	// All are past their time, but only because no worker has run.
	n.Clock.Advance(2 * time.Hour)
	n.Join(asWorker)
	n.Join(asWorker)
	checked()
	checked()
	wantBatches(n, "postponing", "incoming_webhooks WHERE due_at > now() + '2h' AND channel_id = '"+channel.ID+"'", bulkRows)
	if early := count(n, "SELECT count(*) FROM "+notices); early > 0 {
		t.Fatalf("downtime gave %d notices", early)
	}

	exec(n, "SELECT FROM log_head FOR UPDATE; UPDATE incoming_webhooks SET due_at = due_at - interval '2h'")
	servertest.Eventually(t, "the notices", func() bool { return count(n, "SELECT count(*) FROM "+notices) >= bulkRows })
	checked()
	wantBatches(n, "notices", notices, bulkRows)
	if all, distinct := count(n, "SELECT count(*) FROM "+notices), count(n, "SELECT count(DISTINCT content_md) FROM "+notices); all != distinct {
		t.Errorf("%d notices for %d webhooks", all, distinct)
	}
}

func TestAMessageWithManyVersionsIsDeletedInBatches(t *testing.T) {
	n := start(t)
	message := say(n.Owner(), n.Alerts().Thread, "Now")
	exec(n, `INSERT INTO message_revisions SELECT $1, -i, NULL, now(), NULL, $2 FROM generate_series(1, $3) i`, message, leaked, bulkRows)
	exec(n, `CREATE TABLE deleted AS SELECT 1 AS one LIMIT 0;
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO deleted VALUES (1); RETURN NULL; END';
		CREATE TRIGGER note AFTER DELETE ON message_revisions FOR EACH ROW EXECUTE FUNCTION note()`)
	del(n.Owner(), "/messages/"+message).Want(204)
	wantBatches(n, "versions", "deleted", bulkRows)
	wantNowhere(n, leaked)
}

// Parts of every kind share one transaction, which takes a round trip for each kind that reads and one to write.
func TestEveryKindOfPostSharesACommit(t *testing.T) {
	n := start(t, shortQueue)
	owner, alerts := n.Owner(), n.Alerts()
	operator(n, alerts)
	beating := n.Hook(alerts, J{"expect_every": "3600s"})
	quiet := n.Hook(alerts, J{"expect_every": "3600s", "template": `ignore("fine")`})
	exec(n, "UPDATE incoming_webhooks SET silent = true WHERE expect_every > '0'")
	before := strconv.Itoa(newestSeq(n))

	got := tally(inOneGroup(t, n, func(i int) answer {
		switch i % 3 {
		case 0:
			request := J{"content_md": "@helper look", "client_msg_id": ids.New().String()}
			return owner.Post(messagesOf(alerts.Thread), request, "Idempotency-Key", strconv.Itoa(i))
		case 1:
			return owner.Post(beating.URL, J{"content_md": "Done", "key": strconv.Itoa(i)})
		}
		return owner.Post(quiet.URL, J{})
	}))
	if got["201"]+got["204"] != queueItems {
		t.Errorf("got %v", got)
	}
	if commits := count(n, "SELECT count(DISTINCT xmin::text) FROM events WHERE channel_id = $1 AND seq > "+before, alerts.ID); commits != 1 {
		t.Errorf("they took %d commits", commits)
	}
	if back := count(n, "SELECT count(*) FROM messages WHERE content_md LIKE '**BACK**%'"); back != 2 {
		t.Errorf("%d notices for two webhooks that are back", back)
	}
	if runs, asked := count(n, "SELECT count(*) FROM runs"), count(n, "SELECT count(*) FROM messages WHERE content_md = '@helper look'"); runs != asked {
		t.Errorf("%d runs for %d mentions", runs, asked)
	}
}

// The change of password needs a second batch, and the reset commits before that.
func TestABulkChangeEndsWithTheRightsOfItsActor(t *testing.T) {
	n := start(t)
	owner, sam := n.Owner(), n.User("sam")
	addTokens(n, sam.ID, "ses")
	var changing sync.WaitGroup
	var changed answer
	release := n.HoldLock()
	changing.Go(func() { changed = put(sam, "/me/password", J{"password": servertest.Password + "-own"}) })
	servertest.Eventually(t, "the change to wait", func() bool { return n.LockWaiters() == 1 })
	changing.Go(func() { owner.Post("/users/"+sam.ID+"/disable", nil) })
	servertest.Eventually(t, "the owner to wait", func() bool { return n.LockWaiters() == 2 })
	release()
	changing.Wait()

	changed.Want(401)
	owner.Post("/users/"+sam.ID+"/enable", nil).Want(204)
	n.SignIn("sam", servertest.Password)
}

func TestNoTokenComesBackWithAUserWhoseRevocationWasCutShort(t *testing.T) {
	n := start(t)
	sam := n.User("sam")
	exec(n, "UPDATE principals SET disabled_at = now() WHERE id = $1", sam.ID)
	sam.Get("/me").Want(401)
	n.Owner().Post("/users/"+sam.ID+"/enable", nil).Want(204)
	sam.Get("/me").Want(401)

	again := n.SignIn("sam", servertest.Password)
	n.Owner().Post("/users/"+sam.ID+"/enable", nil).Want(204)
	again.Get("/me").Want(200)
}

// Deleting text changes old events under the lock. If retention held some of them first, the two would deadlock.
func TestRetentionTakesTheLockBeforeAnyEvent(t *testing.T) {
	n := start(t)
	worker := n.Join(asWorker)
	n.Clock.Advance(n.Config.Sync.EventRetention + time.Hour)
	servertest.Eventually(t, "the first chores", func() bool { return count(n, "SELECT count(*) FROM river_job WHERE state = 'completed'") >= 5 })
	exec(n, `INSERT INTO events (seq, occurred_at, id, actor_id, space_id, channel_id, message_version, message_bytes, type)
		SELECT (SELECT seq FROM log_end) + 1, now(), id, id, id, id, 0, 0, 'channel.updated' FROM principals LIMIT 1`)
	release := worker.HoldLock()
	exec(n, `INSERT INTO river_job (kind, args, max_attempts) VALUES ('chore', '{"name": "event retention"}', 1)`)
	servertest.Eventually(t, "retention to wait", func() bool { return n.LockWaiters() > 0 })
	exec(n, "SELECT FROM events FOR UPDATE NOWAIT")
	release()
	servertest.Eventually(t, "retention", func() bool { return count(n, "SELECT count(*) FROM events") == 0 })
}
