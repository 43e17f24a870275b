package upgradetest_test

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"example.com/bothy/server/servertest"
)

func TestMain(m *testing.M) { servertest.Main(m) }

type J = servertest.J

// The files of a fixture.
const (
	format1     = "testdata/format1"
	archiveFile = "backup.tar.gz"
	factsFile   = "facts.json"
	answersFile = "answers.json"
)

// facts is what the users and senders of the released instance knew when it was backed up.
type facts struct {
	// At is the time of the backup.
	At time.Time `json:"at"`
	// RiverSchema is the version of the job queue's tables, which no backup holds.
	RiverSchema int    `json:"river_schema"`
	Password    string `json:"password"`
	// TOTP holds secrets by handle.
	TOTP map[string]string `json:"totp"`
	// IDs, Tokens and Hooks are by name. A hook is a webhook's URL from /hooks on.
	IDs    map[string]string `json:"ids"`
	Tokens map[string]string `json:"tokens"`
	Hooks  map[string]string `json:"hooks"`
	// Bodies holds what senders send again later, or send next.
	Bodies   map[string]string `json:"bodies"`
	Receipts []receipt         `json:"receipts"`
	// LostSeq lies in the range that an earlier restore skipped.
	LostSeq int64 `json:"lost_seq"`
	// SigningKeys holds the HMAC secrets and public keys that receivers were given.
	SigningKeys map[string]string `json:"signing_keys"`
	// Owed holds, by subscription, the ids of the events that it has yet to get, in order.
	Owed map[string][]string `json:"owed"`
}

// receipt is a request that succeeded under an idempotency key of some kind.
type receipt struct {
	Name string `json:"name"`
	// As names a token, unless Path holds one.
	As     string   `json:"as,omitempty"`
	Path   string   `json:"path"`
	Header []string `json:"header,omitempty"`
	Body   string   `json:"body"`
	// OtherBody is other content under the same key.
	OtherBody string `json:"other_body,omitempty"`
	// Status and Answer are what the release answered to a repeat.
	Status int             `json:"status"`
	Answer json.RawMessage `json:"answer"`
}

// recorded is the release's answer to a GET with the token that As names.
type recorded struct {
	As     string          `json:"as"`
	Path   string          `json:"path"`
	Answer json.RawMessage `json:"answer"`
}

// world is a running instance, with the facts about it.
type world struct {
	facts
	node *servertest.Node
}

// as returns a client with the named token, or with none for the empty name.
func (w world) as(name string) *servertest.Client {
	w.node.T.Helper()
	token, known := w.Tokens[name]
	if !known && name != "" {
		w.node.T.Fatalf("there is no token %q", name)
	}
	return &servertest.Client{Node: w.node, Token: token}
}

func (w world) owner() *servertest.Client { return w.as("admin") }

func (w world) id(name string) string {
	w.node.T.Helper()
	if w.IDs[name] == "" {
		w.node.T.Fatalf("there is no id %q", name)
	}
	return w.IDs[name]
}

// messages returns the path of the named thread's messages. A main thread has the name "#channel main".
func (w world) messages(thread string) string { return "/threads/" + w.id(thread) + "/messages" }

func (w world) say(who, thread, text string) servertest.Answer {
	w.node.T.Helper()
	return w.as(who).Post(w.messages(thread), J{"content_md": text}).Want(http.StatusCreated)
}

func (w world) hook(name, body string, header ...string) servertest.Answer {
	w.node.T.Helper()
	return w.as("").Post(w.Hooks[name], body, header...)
}

// get returns the owner's answer at a path that must exist.
func (w world) get(path string) servertest.Answer {
	w.node.T.Helper()
	return w.owner().Get(path).Want(http.StatusOK)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
