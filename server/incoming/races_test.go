package incoming_test

import (
	"net/http"
	"testing"

	"github.com/jackc/pgx/v5"

	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/servertest"
)

// line starts a call, and returns once it is the nth that waits for a lock.
func (w world) line(n int, call func() servertest.Answer) <-chan servertest.Answer {
	w.T.Helper()
	answer := make(chan servertest.Answer, 1)
	go func() { answer <- call() }()
	servertest.Eventually(w.T, "a write to wait", func() bool {
		return w.LockWaiters() == n
	})
	return answer
}

// noWorkers keeps background work from waiting for the lock too.
func noWorkers(c *config.Config) { c.Server.Role = config.RoleAPI }

// Each post here has passed every check when the change commits ahead of it.
func TestNoPostIsWrittenAfterItsRightsHaveEnded(t *testing.T) {
	w := start(t, noWorkers)
	other, elsewhere := w.join(), w.Channel("elsewhere", "text")
	for name, end := range map[string]func(servertest.Hook, servertest.Channel, string) servertest.Answer{
		"revoke": func(h servertest.Hook, _ servertest.Channel, _ string) servertest.Answer {
			return w.Owner().Do(http.MethodDelete, "/incoming-webhooks/"+h.ID, nil)
		},
		"rotate": func(h servertest.Hook, _ servertest.Channel, _ string) servertest.Answer {
			return w.Owner().Post("/incoming-webhooks/"+h.ID+"/rotate", nil)
		},
		"uninstall": func(h servertest.Hook, _ servertest.Channel, _ string) servertest.Answer {
			return w.Owner().Post("/apps/"+h.App+"/uninstall", nil)
		},
		"archive": func(_ servertest.Hook, c servertest.Channel, _ string) servertest.Answer {
			return w.Owner().Post("/channels/"+c.ID+"/archive", nil)
		},
		"move": func(_ servertest.Hook, _ servertest.Channel, thread string) servertest.Answer {
			return w.move(thread, elsewhere)
		},
	} {
		channel := w.Channel(name, "text")
		thread := w.thread(channel)
		hook := w.Hook(channel, J{"thread_id": thread})
		other.post(hook, "Before").Want(http.StatusCreated)

		release := w.HoldLock()
		ended := w.line(1, func() servertest.Answer { return end(hook, channel, thread) })
		posted := w.line(2, func() servertest.Answer { return other.post(hook, "After") })
		release()
		if a := <-ended; a.Status >= http.StatusMultipleChoices {
			t.Fatalf("%s: %s", name, a.Body)
		}
		(<-posted).Want(http.StatusNotFound)
		w.wantTexts(thread, "Before")
	}

	// A post that is ahead in line is kept, and one whose named thread has left stays in its channel.
	channel := w.Channel("named", "text")
	thread, hook := w.thread(channel), w.Hook(channel, nil)
	other.post(hook, J{"content_md": "Before", "thread_id": thread}).Want(http.StatusCreated)
	release := w.HoldLock()
	moved := w.line(1, func() servertest.Answer { return w.move(thread, elsewhere) })
	posted := w.line(2, func() servertest.Answer { return other.post(hook, J{"content_md": "After", "thread_id": thread}) })
	release()
	(<-moved).Want(http.StatusOK)
	(<-posted).Want(http.StatusCreated).Has("thread_id", channel.Thread)

	release = w.HoldLock()
	posted = w.line(1, func() servertest.Answer { return other.post(hook, "Ahead") })
	revoked := w.line(2, func() servertest.Answer { return w.Owner().Do(http.MethodDelete, "/incoming-webhooks/"+hook.ID, nil) })
	release()
	(<-posted).Want(http.StatusCreated)
	(<-revoked).Want(http.StatusNoContent)
	w.wantTexts(channel.Thread, "Start", "After", "Ahead")
}

func wantBusy(t *testing.T, a servertest.Answer) {
	t.Helper()
	if a.Want(http.StatusServiceUnavailable).Has("code", "unavailable").Header.Get("Retry-After") == "" {
		t.Error("Retry-After is missing")
	}
}

func TestFullQueueAsksForARetry(t *testing.T) {
	w := start(t, noWorkers, func(c *config.Config) { c.Message.QueueMaxItems = 1 })
	hook := w.Hook(w.Alerts(), nil)
	release := w.HoldLock()
	committing := w.line(1, func() servertest.Answer { return w.post(hook, "First") })
	answers := make(chan servertest.Answer, 2)
	for range 2 {
		go func() { answers <- w.post(hook, "Second") }()
	}
	wantBusy(t, <-answers)
	release()
	(<-committing).Want(http.StatusCreated)
	(<-answers).Want(http.StatusCreated)
	w.wantTexts(w.Alerts().Thread, "First", "Second")
}

func TestNoSuccessWhileTheDatabaseIsDown(t *testing.T) {
	w := start(t)
	channel := w.Alerts()
	known, unseen := w.Hook(channel, nil), w.Hook(channel, nil)
	w.post(known, "Before", "Idempotency-Key", "before").Want(http.StatusCreated)

	outside := w.DB.Config().ConnConfig
	database := outside.Database
	outside.Database = "postgres"
	conn, err := pgx.ConnectConfig(t.Context(), outside)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	exec := func(statement string) {
		if _, err := conn.Exec(t.Context(), statement); err != nil {
			t.Fatal(err)
		}
	}
	exec("ALTER DATABASE " + database + " ALLOW_CONNECTIONS false")
	exec("SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE datname = '" + database + "'")

	wantBusy(t, w.post(known, "During"))
	wantBusy(t, w.post(unseen, "During"))
	wantBusy(t, w.post(known, J{"text": "During"}))
	wantBusy(t, w.post(known, J{"content_md": "During", "key": "k"}))
	wantBusy(t, w.post(known, "Before", "Idempotency-Key", "before"))
	wantBusy(t, w.post(known, J{}, "X-GitHub-Event", "future_thing"))

	exec("ALTER DATABASE " + database + " ALLOW_CONNECTIONS true")
	servertest.Eventually(t, "a post to arrive", func() bool {
		return w.post(known, "After", "Idempotency-Key", "after").Status != http.StatusServiceUnavailable
	})
	servertest.Eventually(t, "the API", func() bool { return w.Owner().Get("/me").Status == http.StatusOK })
	w.wantTexts(channel.Thread, "Before", "After")
}
