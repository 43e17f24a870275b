package server_test

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/servertest"
)

const queueItems = 5

func shortQueue(c *config.Config) { c.Message.QueueMaxItems = queueItems }

// inOneGroup holds a commit up and makes one request more than the queue takes. The 503 for that one
// shows that all the others are waiting together. It returns their answers.
func inOneGroup(t *testing.T, n *node, request func(i int) answer) (answers []answer) {
	t.Helper()
	owner, elsewhere := n.Owner(), n.Channel(ids.New().String(), "text")
	lock, err := n.DB.Begin(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var all sync.WaitGroup
	defer all.Wait()
	defer func() { _ = lock.Rollback(context.Background()) }()
	if _, err := lock.Exec(t.Context(), "SELECT FROM log_head FOR UPDATE"); err != nil {
		t.Fatal(err)
	}
	all.Go(func() {
		owner.Post(messagesOf(elsewhere.Thread), J{"content_md": "Held up"}).Has("content_md", "Held up")
	})
	servertest.Eventually(t, "the first post to wait", func() bool {
		return count(n, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'") > 0
	})

	arrived := make(chan answer, queueItems+1)
	for i := range queueItems + 1 {
		all.Go(func() { arrived <- request(i) })
	}
	wantHeader(t, (<-arrived).Want(503).Has("code", "unavailable"), "Retry-After", "1")
	if err := lock.Rollback(t.Context()); err != nil {
		t.Fatal(err)
	}
	for range queueItems {
		answers = append(answers, <-arrived)
	}
	return answers
}

func TestWaitingPostsShareACommitAndAFullQueueIsRefused(t *testing.T) {
	n := start(t, shortQueue)
	alerts := n.Alerts()
	for _, a := range inOneGroup(t, n, func(i int) answer {
		return n.Owner().Post(messagesOf(alerts.Thread), J{"content_md": strconv.Itoa(i)})
	}) {
		n.Owner().Get("/messages/"+a.Want(201).Text("id")).Has("content_md", a.Text("content_md"), "thread_seq", a.Text("thread_seq"))
	}
	n.Owner().Get("/threads/"+alerts.Thread).Has("last_seq", strconv.Itoa(queueItems))
	if commits := count(n, "SELECT count(DISTINCT xmin::text) FROM messages WHERE thread_id = $1", alerts.Thread); commits != 1 {
		t.Errorf("they took %d commits", commits)
	}
}

func TestABadPostDoesNotFailItsNeighbours(t *testing.T) {
	n := start(t, shortQueue)
	owner, alerts := n.Owner(), n.Alerts()
	// Only the database can tell that the message has a thread by now.
	second := J{"title": "Topic", "parent_message_id": say(owner, alerts.Thread, "Parent"), "first_message": J{"content_md": "Reply"}}
	owner.Post("/channels/"+alerts.ID+"/threads", second).Want(201)

	got := tally(inOneGroup(t, n, func(i int) answer {
		if i%2 == 0 {
			return owner.Post("/channels/"+alerts.ID+"/threads", second)
		}
		return owner.Post(messagesOf(alerts.Thread), J{"content_md": "Neighbour"})
	}))
	good, bad := got["201"], got["409 thread_exists"]
	if stored := len(contents(owner, alerts.Thread)) - 1; good < 2 || bad < 2 || good+bad != queueItems || stored != good {
		t.Errorf("got %v, and %d neighbours are stored", got, stored)
	}
}

func TestPostsWithOneKeyAreSettledInTurn(t *testing.T) {
	n := start(t, shortQueue)
	owner, alerts, id := n.Owner(), n.Alerts(), ids.New().String()
	for name, c := range map[string]struct {
		request func(int) answer
		want    map[string]int
	}{
		"client_msg_id": {func(int) answer {
			return owner.Post(messagesOf(alerts.Thread), J{"content_md": "Once", "client_msg_id": id})
		}, map[string]int{"201": 1, "200": queueItems - 1}},
		"Idempotency-Key": {func(int) answer {
			return owner.Post(messagesOf(alerts.Thread), J{"content_md": "Once"}, "Idempotency-Key", "same")
		}, map[string]int{"201": queueItems}},
		"Idempotency-Key for other texts": {func(i int) answer {
			return owner.Post(messagesOf(alerts.Thread), J{"content_md": strconv.Itoa(i)}, "Idempotency-Key", "other")
		}, map[string]int{"201": 1, "422": queueItems - 1}},
	} {
		before := len(contents(owner, alerts.Thread))
		got := tally(inOneGroup(t, n, c.request))
		if stored := len(contents(owner, alerts.Thread)) - before; !maps.Equal(got, c.want) || stored != 1 {
			t.Errorf("%s: got %v and %d messages, want %v and one", name, got, stored, c.want)
		}
	}
}

// wire is a proxy between a node and its database.
type wire struct {
	// down cuts every connection that is used.
	down atomic.Bool
	// lose cuts the connection that carries lostText next, just as the answer to its commit comes back.
	// It calls the function before it does.
	lose atomic.Pointer[func()]
}

const lostText = "The answer to this one gets lost"

// committed is how PostgreSQL says that it is ready and in no transaction.
var committed = []byte("Z\x00\x00\x00\x05I")

// joinByWire starts a second node that reaches the database through a wire.
func joinByWire(t *testing.T, n *node) (*node, *wire) {
	t.Helper()
	database, err := pgconn.ParseConfig(n.Config.Database.URL.Reveal())
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	w := &wire{}
	network, address := pgconn.NetworkAddress(database.Host, database.Port)
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			if far, err := net.Dial(network, address); err == nil {
				w.carry(near, far)
			}
		}
	}()
	through := url.URL{
		Scheme: "postgres", User: url.UserPassword(database.User, database.Password),
		Host: listener.Addr().String(), Path: database.Database, RawQuery: "sslmode=disable",
	}
	return n.Join(func(c *config.Config) { c.Database.URL = secret.Text(through.String()) }), w
}

func (w *wire) carry(near, far net.Conn) {
	var doomed atomic.Pointer[func()]
	pump := func(from io.Reader, to io.Writer, pass func([]byte) bool) {
		defer near.Close()
		defer far.Close()
		for buffer := make([]byte, 1<<16); ; {
			size, err := from.Read(buffer)
			if err != nil || w.down.Load() || !pass(buffer[:size]) {
				return
			}
			_, _ = to.Write(buffer[:size])
		}
	}
	go pump(near, far, func(sent []byte) bool {
		if bytes.Contains(sent, []byte(lostText)) {
			doomed.CompareAndSwap(nil, w.lose.Swap(nil))
		}
		return true
	})
	go pump(far, near, func(received []byte) bool {
		meanwhile := doomed.Load()
		if meanwhile == nil || !bytes.HasSuffix(received, committed) {
			return true
		}
		(*meanwhile)()
		return false
	})
}

func TestALostAnswerToACommitIsSettledByID(t *testing.T) {
	n := start(t)
	wired, wire := joinByWire(t, n)
	owner, alerts := on(wired, n.Owner()), n.Alerts()
	operator(n, alerts)

	for name, c := range map[string]struct {
		request J
		header  []string
	}{
		"plain":                {request: J{"content_md": lostText}},
		"with client_msg_id":   {request: J{"content_md": lostText, "client_msg_id": ids.New().String()}},
		"with Idempotency-Key": {J{"content_md": lostText}, []string{"Idempotency-Key", "a"}},
		"with a run":           {request: J{"content_md": "@helper " + lostText}},
	} {
		before := len(contents(owner, alerts.Thread))
		var cut atomic.Bool
		wire.lose.Store(new(func() { cut.Store(true) }))
		posted := owner.Post(messagesOf(alerts.Thread), c.request, c.header...).Want(201)
		list := owner.Get(messagesOf(alerts.Thread))
		if !cut.Load() || int(list.Get("items.#").Int()) != before+1 || list.Text("items.0.id") != posted.Text("id") {
			t.Errorf("%s: cut is %v, the answer %s and the list %s", name, cut.Load(), posted.Body, list.Body)
		}
	}
	owner.Get("/runs").Has("items.#", "1")

	// The rights change before the node can look, which must not make it decide and post again.
	other := n.Channel("other", "text")
	wire.lose.Store(new(func() { patch(n.Owner(), "/spaces/"+other.Space, J{"name": "Renamed"}) }))
	say(owner, other.Thread, lostText)
	owner.Get("/spaces/"+other.Space).Has("name", "Renamed")
	wantList(t, "after a change of rights", contents(owner, other.Thread), lostText)
}

func TestWithoutItsDatabaseANodeSaysSoAndRecovers(t *testing.T) {
	n := start(t)
	wired, wire := joinByWire(t, n)
	owner, alerts, probes := on(wired, n.Owner()), n.Alerts(), "http://"+wired.Addrs.InternalHTTP
	say(owner, alerts.Thread, "Before")

	wire.down.Store(true)
	wantHeader(t, owner.Post(messagesOf(alerts.Thread), J{"content_md": "During"}).Want(503).Has("code", "unavailable"), "Retry-After", "1")
	owner.Get("/channels").Want(503)
	signIn(wired, "sam", wrongPassword).Want(503)
	owner.Get(probes + "/readyz").Want(503)
	owner.Get(probes + "/healthz").Want(200)

	wire.down.Store(false)
	servertest.Eventually(t, "readiness", func() bool { return owner.Get(probes+"/readyz").Status == 200 })
	say(owner, alerts.Thread, "After")
	wantList(t, "messages", contents(owner, alerts.Thread), "After", "Before")
}
