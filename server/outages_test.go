package server_test

import (
	"bytes"
	"io"
	"net"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/servertest"
)

// wire is a proxy between a node and its database.
type wire struct {
	// down cuts every connection that is used.
	down atomic.Bool
	// frozen holds back all traffic while it is locked, as a node that has stopped running would.
	frozen sync.RWMutex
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
			w.frozen.RLock()
			_, _ = to.Write(buffer[:size])
			w.frozen.RUnlock()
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

func TestANodeIsBackSoonAfterItsDatabaseWasReadOnly(t *testing.T) {
	n := start(t)
	owner, alerts, ready := n.Owner(), n.Alerts(), "http://"+n.Addrs.InternalHTTP+"/readyz"
	hook := n.Hook(alerts, nil)
	admin, err := pgx.Connect(t.Context(), n.Config.Database.URL.Reveal())
	if err != nil {
		t.Fatal(err)
	}
	defer admin.Close(t.Context())
	exec := func(statement string) {
		if _, err := admin.Exec(t.Context(), statement); err != nil {
			t.Fatal(err)
		}
	}
	alter := "ALTER DATABASE " + admin.Config().Database

	for range 2 {
		// As in a failover, the old connections end and the new ones cannot write.
		exec(alter + " SET default_transaction_read_only = on")
		exec("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()")
		servertest.Eventually(t, "the probe to name the cause", func() bool { return owner.Get(ready).Body == "the database is read-only\n" })
		servertest.Eventually(t, "reads to go on", func() bool { return owner.Get("/channels").Status == 200 })
		n.Anonymous().Post(hook.URL, "During").Want(503)
		owner.Get(ready).Want(503)

		exec(alter + " RESET default_transaction_read_only")
		servertest.Eventually(t, "a post", func() bool { return n.Anonymous().Post(hook.URL, "After").Status == 201 })
		servertest.Eventually(t, "readiness", func() bool { return owner.Get(ready).Status == 200 })
	}
	servertest.Eventually(t, "the posts", func() bool { return owner.Get(messagesOf(alerts.Thread)).Status == 200 })
	wantList(t, "messages", contents(owner, alerts.Thread), "After", "After")
}

func TestANodeIsNotReadyWhileItsDatabaseGetsNoSpace(t *testing.T) {
	n := start(t)
	// This limit fails the same allocation as a full disk does. Package chaostest fills a real one.
	full := n.Join(func(c *config.Config) { c.Database.URL += "&temp_file_limit=0" })
	if got := n.Anonymous().Get("http://" + full.Addrs.InternalHTTP + "/readyz").Want(503); !strings.Contains(got.Body, "disk space") {
		t.Errorf("got %q", got.Body)
	}
}

func TestPostsGoOnSoonAfterANodeFreezesWithTheLock(t *testing.T) {
	n := start(t, func(c *config.Config) { c.Server.RequestTimeout = 5 * time.Second })
	wired, wire := joinByWire(t, n)
	owner, alerts := on(wired, n.Owner()), n.Alerts()
	hook, message := n.Hook(alerts, nil), say(owner, alerts.Thread, "Before")
	keyed := func() {
		owner.Post(messagesOf(alerts.Thread), J{"content_md": "Keyed", "client_msg_id": ids.New().String()})
	}
	keyed() // Statements are prepared by now.

	// Three sessions of the node wait for the lock, and each gets it only after the node has frozen.
	var stuck sync.WaitGroup
	defer stuck.Wait()
	release := n.HoldLock()
	stuck.Go(keyed)
	for i := range 4 {
		stuck.Go(func() { patch(owner, "/messages/"+message, J{"content_md": strconv.Itoa(i)}) })
	}
	servertest.Eventually(t, "the writes to wait", func() bool { return n.LockWaiters() >= 3 })
	wire.frozen.Lock()
	defer wire.frozen.Unlock()
	release()

	n.Anonymous().Post(hook.URL, "After").Want(201)
}
