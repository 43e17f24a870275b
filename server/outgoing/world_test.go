package outgoing_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/outgoing/outgoingtest"
	"example.com/bothy/server/servertest"
)

func TestMain(m *testing.M) { servertest.Main(m) }

type J = servertest.J

var (
	eventScopes = []string{"events:subscribe", "messages:read", "messages:write"}
	allTypes    = []string{"message.created", "message.updated", "message.deleted", "thread.created", "thread.moved", "channel.created", "channel.updated", "channel.archived"}
	accept      = outgoingtest.Status(http.StatusNoContent)
)

// world is a node, a receiver, a channel, and an app that may write there.
type world struct {
	*servertest.Node
	t        testing.TB
	receiver *outgoingtest.Receiver
	channel  servertest.Channel
	app      string
	grant    string
}

func newWorld(t testing.TB, options ...servertest.Option) *world {
	t.Helper()
	w := &world{t: t, receiver: outgoingtest.Start(t)}
	w.Node = servertest.Start(t, append([]servertest.Option{w.receiver.Allow, func(c *config.Config) {
		c.Auth.StepUpMaxAge, c.Auth.SessionTTL = 9000*time.Hour, 9000*time.Hour
		unlimited := config.Rate{PerMinute: 1e8, Burst: 1e6}
		c.RateLimit.RL.Admin, c.RateLimit.RL.Read, c.RateLimit.RL.Write, c.RateLimit.RL.WebhookIn = unlimited, unlimited, unlimited, unlimited
	}}, options...)...)
	w.channel = w.Channel("ops", "text")
	w.app = w.install("relay", nil).Want(http.StatusCreated).Text("id")
	w.grant = w.Grant(w.app, w.channel, "write")
	return w
}

func quickRetries(c *config.Config) {
	c.Webhook.RetryBackoffBase, c.Webhook.RetryBackoffCap = time.Millisecond, 5*time.Millisecond
}

// noRetries leaves a second attempt to the test, which moves the clock or redelivers.
func noRetries(c *config.Config) {
	c.Webhook.RetryBackoffBase, c.Webhook.RetryBackoffCap = time.Hour, time.Hour
}

func role(r config.Role) servertest.Option { return func(c *config.Config) { c.Server.Role = r } }

func (w *world) install(slug string, delivery J) servertest.Answer {
	w.t.Helper()
	manifest := J{"slug": slug, "name": "Relay", "scopes": J{"required": eventScopes}, "events": allTypes[:7]}
	if delivery != nil {
		manifest["delivery"] = delivery
	}
	return w.Owner().Post("/apps", J{"manifest": manifest, "granted_scopes": eventScopes})
}

// subscription is one of the world's app.
type subscription struct {
	*world
	id, path, secret string
}

func (w *world) trySubscribe(settings J) servertest.Answer {
	w.t.Helper()
	request := J{"url": w.receiver.URL + "/events/EXAMPLE-path?key=EXAMPLE-query", "event_types": []string{"message.created"}}
	maps.Copy(request, settings)
	return w.Owner().Post("/apps/"+w.app+"/webhooks", request)
}

func (w *world) subscribe(settings J) subscription {
	w.t.Helper()
	made := w.trySubscribe(settings).Want(http.StatusCreated)
	id := made.Text("subscription.id")
	return subscription{w, id, "/webhooks/" + id, made.Text("hmac_secret")}
}

// post returns the id of the last message.
func (w *world) post(texts ...string) (id string) {
	w.t.Helper()
	for _, text := range texts {
		id = w.postIn(w.channel, text)
	}
	return id
}

func (w *world) postIn(in servertest.Channel, text string) string {
	w.t.Helper()
	return w.Owner().Post("/threads/"+in.Thread+"/messages", J{"content_md": text}).Want(http.StatusCreated).Text("id")
}

// arrives waits for as many requests as there are texts, and holds all that have come to them.
func (w *world) arrives(want ...string) []outgoingtest.Request {
	w.t.Helper()
	got := w.receiver.Wait(len(want))
	if !slices.Equal(texts(got), want) {
		w.t.Fatalf("the receiver got %q, want %q", texts(got), want)
	}
	return got
}

func texts(requests []outgoingtest.Request) (list []string) {
	for _, r := range requests {
		list = append(list, r.Text())
	}
	return list
}

func numbered(n int) (list []string) {
	for i := range n {
		list = append(list, fmt.Sprint("m", i))
	}
	return list
}

// until waits for an answer with these values. pairs holds gjson paths and values in turn.
func (w *world) until(path string, pairs ...string) (a servertest.Answer) {
	w.t.Helper()
	defer func() {
		if w.t.Failed() {
			w.t.Log(a.Body, w.Log())
		}
	}()
	servertest.Eventually(w.t, fmt.Sprint(path, pairs), func() bool {
		a = w.Owner().Get(path).Want(http.StatusOK)
		for pair := range slices.Chunk(pairs, 2) {
			if a.Text(pair[0]) != pair[1] {
				return false
			}
		}
		return true
	})
	return a
}

func (w *world) sql(query string) {
	w.t.Helper()
	if _, err := w.DB.Exec(w.t.Context(), query); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) count(query string, args ...any) (n int) {
	w.t.Helper()
	if err := w.DB.QueryRow(w.t.Context(), "SELECT count(*) FROM "+query, args...).Scan(&n); err != nil {
		w.t.Fatal(err)
	}
	return n
}

// audited holds the audit log to n entries of an action whose details contain these.
func (w *world) audited(n int, action string, details J) {
	w.t.Helper()
	if got := w.count("audit_events WHERE action = $1 AND details @> $2", action, details); got != n {
		w.t.Errorf("%d audit entries of %s have %v, want %d", got, action, details, n)
	}
}

func (s subscription) patch(change J) servertest.Answer {
	s.t.Helper()
	return s.Owner().Do(http.MethodPatch, s.path, change)
}

func (s subscription) enter(state string) {
	s.t.Helper()
	s.patch(J{"state": state}).Want(http.StatusOK).Has("subscription.state", state)
}

// becomes waits for the subscription to have these values.
func (s subscription) becomes(pairs ...string) servertest.Answer {
	s.t.Helper()
	return s.until(s.path, pairs...)
}

// deliveries waits for the list of deliveries, newest first, to have these values.
func (s subscription) deliveries(pairs ...string) servertest.Answer {
	s.t.Helper()
	return s.until(s.path+"/deliveries", pairs...)
}

func (s subscription) act(delivery, action string) servertest.Answer {
	s.t.Helper()
	return s.Owner().Post("/webhook-deliveries/"+delivery+"/"+action, J{})
}

// postMany adds n events to the log at the price of one post: all are about the same message.
func (w *world) postMany(n int) {
	w.t.Helper()
	w.post("one of many")
	w.sql(`SELECT FROM log_head FOR UPDATE;
		INSERT INTO events (seq, id, occurred_at, actor_id, space_id, channel_id, thread_id, message_id, message_version, message_bytes, type)
		SELECT seq + i, gen_random_uuid(), occurred_at, actor_id, space_id, channel_id, thread_id, message_id, message_version, message_bytes, type
		FROM (SELECT * FROM events ORDER BY seq DESC LIMIT 1) last, generate_series(1, ` + fmt.Sprint(n-1) + `) i`)
}

// notices returns what Bothy itself has posted in a channel, oldest first.
func (w *world) notices(in servertest.Channel) (list []string) {
	w.t.Helper()
	for _, text := range w.Owner().Get("/threads/" + in.Thread + "/messages").Want(http.StatusOK).Get(`items.#(origin=="system")#.content_md`).Array() {
		list = slices.Insert(list, 0, text.Str)
	}
	return list
}

// expireEvents does what retention does to every event so far.
func (w *world) expireEvents() (last int64) {
	w.t.Helper()
	err := w.DB.QueryRow(w.t.Context(), `WITH gone AS (DELETE FROM events RETURNING seq)
		UPDATE log_head SET (expired_seq, floor_seq) = (SELECT max(seq), max(seq) FROM gone) RETURNING expired_seq`).Scan(&last)
	if err != nil {
		w.t.Fatal(err)
	}
	return last
}

// hold makes the receiver keep the next request waiting, and returns what lets it answer with a status.
func (w *world) hold() (release func(status int)) {
	statuses := make(chan int, 1)
	w.receiver.Answer(func(rw http.ResponseWriter, r *http.Request, _ outgoingtest.Request) {
		select {
		case status := <-statuses:
			rw.WriteHeader(status)
		case <-r.Context().Done():
		}
	})
	return func(status int) {
		w.receiver.Answer(accept)
		statuses <- status
	}
}

func stop(t testing.TB, n *servertest.Node) {
	t.Helper()
	if err := n.Stop(); err != nil {
		t.Fatal(err)
	}
}
