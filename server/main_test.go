package server_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/ops/instance"
	"example.com/bothy/server/servertest"
)

// The tests of this package use the core as its clients do, through the assembled server. They share one
// test binary, and so one PostgreSQL.
func TestMain(m *testing.M) { servertest.Main(m) }

type (
	J      = servertest.J
	node   = servertest.Node
	client = servertest.Client
	answer = servertest.Answer
)

const (
	// nothing is a well-formed id that names nothing.
	nothing = "01900000-0000-7000-8000-00000000dead"
	// strangersToken is well-formed and was never issued.
	strangersToken = "bothy_pat_EXAMPLE000000000000000000000000000000000000_2WwD3e"
)

var allScopes = []string{"messages:read", "messages:write", "events:subscribe"}

// start runs a parallel test on a node without workers, whose rate limits stay out of the way.
func start(t *testing.T, options ...servertest.Option) *node {
	t.Helper()
	t.Parallel()
	roomy := func(c *config.Config) {
		plenty := config.Rate{PerMinute: 1_000_000, Burst: 100_000}
		c.RateLimit.RL = config.RateClasses{WebhookIn: plenty, PublicAuth: plenty, Admin: plenty, Write: plenty, Read: plenty}
		c.Server.Role = config.RoleAPI
	}
	return servertest.Start(t, append([]servertest.Option{roomy}, options...)...)
}

// asWorker makes a joining node a worker, which begins by doing every chore once.
func asWorker(c *config.Config) { c.Server.Role = config.RoleWorker }

// on returns c as a client of another node.
func on(n *node, c *client) *client { return &client{Node: n, ID: c.ID, Token: c.Token} }

func stepUpOwner(n *node) {
	n.T.Helper()
	n.Owner().Post("/sessions/current/step-up", J{"password": n.File(instance.OwnerPasswordFile)}).Want(204)
}

func put(c *client, path string, body any) answer {
	c.Node.T.Helper()
	return c.Do(http.MethodPut, path, body)
}

func patch(c *client, path string, body any) answer {
	c.Node.T.Helper()
	return c.Do(http.MethodPatch, path, body)
}

func del(c *client, path string) answer {
	c.Node.T.Helper()
	return c.Do(http.MethodDelete, path, nil)
}

func messagesOf(thread string) string { return "/threads/" + thread + "/messages" }

// say posts a message and returns its id.
func say(c *client, thread, text string) string {
	c.Node.T.Helper()
	return c.Post(messagesOf(thread), J{"content_md": text}).Want(201).Text("id")
}

// member is a new user with a grant on one channel.
func member(n *node, handle string, of servertest.Channel, level string, capabilities ...string) *client {
	n.T.Helper()
	user := n.User(handle)
	n.Grant(user.ID, of, level, capabilities...)
	return user
}

// tokenFor has by create an API token for a principal.
func tokenFor(by *client, principal string, scopes ...string) *client {
	by.Node.T.Helper()
	created := by.Post("/principals/"+principal+"/tokens", J{"name": "Script", "scopes": scopes}).Want(201)
	return &client{Node: by.Node, ID: principal, Token: created.Text("secret")}
}

// newApp installs an app that asks for every scope and is granted the given ones.
func newApp(n *node, granted ...string) *client {
	const slug = "pager"
	n.T.Helper()
	manifest := J{"slug": slug, "name": slug, "scopes": J{"optional": allScopes}}
	return tokenFor(n.Owner(), n.Owner().Post("/apps", J{"manifest": manifest, "granted_scopes": granted}).Want(201).Text("id"))
}

func newAgent(n *node) *client {
	const handle = "helper"
	n.T.Helper()
	return tokenFor(n.Owner(), n.Owner().Post("/agents", J{"handle": handle, "display_name": handle}).Want(201).Text("id"))
}

// texts returns the values at a gjson path that gives an array.
func texts(a answer, path string) []string {
	var list []string
	for _, value := range a.Get(path).Array() {
		list = append(list, value.String())
	}
	return list
}

func wantList(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func wantHeader(t *testing.T, a answer, name, want string) {
	t.Helper()
	if got := a.Header.Get(name); got != want {
		t.Errorf("%s is %q, want %q", name, got, want)
	}
}

// outcome is the status of an answer with the most precise word that its problem has.
func outcome(a answer) string {
	switch a.Status {
	case 403, 409:
		return fmt.Sprint(a.Status, " ", a.Text("reason"))
	case 401:
		return fmt.Sprint(a.Status, " ", a.Text("code"))
	}
	return fmt.Sprint(a.Status)
}

// atOnce makes count requests at the same time, and returns the answers in the order of their numbers.
func atOnce(count int, request func(i int) answer) []answer {
	answers := make([]answer, count)
	var all sync.WaitGroup
	for i := range answers {
		all.Go(func() { answers[i] = request(i) })
	}
	all.Wait()
	return answers
}

func tally(answers []answer) map[string]int {
	counts := map[string]int{}
	for _, a := range answers {
		counts[outcome(a)]++
	}
	return counts
}

func count(n *node, query string, args ...any) (number int) {
	n.T.Helper()
	if err := n.DB.QueryRow(n.T.Context(), query, args...).Scan(&number); err != nil {
		n.T.Fatal(err)
	}
	return number
}

func exec(n *node, statement string, args ...any) {
	n.T.Helper()
	if _, err := n.DB.Exec(n.T.Context(), statement, args...); err != nil {
		n.T.Fatal(err)
	}
}

// wantNowhere fails if any row of any table holds text, as text or as bytes.
func wantNowhere(n *node, text string) {
	n.T.Helper()
	var tables []string
	err := n.DB.QueryRow(n.T.Context(), "SELECT array_agg(tablename::text) FROM pg_tables WHERE schemaname = 'public'").Scan(&tables)
	if err != nil {
		n.T.Fatal(err)
	}
	asText, asBytes := strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "?"), "?"), fmt.Sprintf("%x", text)
	for _, table := range tables {
		if count(n, "SELECT count(*) FROM "+table+" r WHERE strpos(r::text, $1) > 0 OR strpos(r::text, $2) > 0", asText, asBytes) > 0 {
			n.T.Errorf("the table %s holds %q", table, text)
		}
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one that says %q", err, part)
		}
	}
}
