package incoming_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/servertest"
)

func TestMain(m *testing.M) { servertest.Main(m) }

type J = servertest.J

// wrongToken is well-formed and belongs to no webhook.
const wrongToken = "bothy_whi_EXAMPLE000000000000000000000000000000000000_2WwD3e"

func newID() string { return ids.New().String() }

// world is a node with shorthands.
type world struct{ *servertest.Node }

// start starts a node for a parallel test. Unless an option says otherwise, wrong tokens are not throttled.
func start(t *testing.T, options ...servertest.Option) world {
	t.Parallel()
	patient := func(c *config.Config) { c.RateLimit.RL.PublicAuth.Burst = 1000 }
	return world{servertest.Start(t, append([]servertest.Option{patient}, options...)...)}
}

func (w world) join(options ...servertest.Option) world { return world{w.Join(options...)} }

func urlOn(addr string, h servertest.Hook) string {
	return "http://" + addr + "/api/v1/hooks/" + h.ID + "/" + h.Token()
}

// post sends a body to this node, with the token in the path.
func (w world) post(h servertest.Hook, body any, header ...string) servertest.Answer {
	w.T.Helper()
	return w.Anonymous().Post(urlOn(w.Addrs.HTTP, h), body, header...)
}

func (w world) postBearer(h servertest.Hook, body any) servertest.Answer {
	w.T.Helper()
	return w.Anonymous().Post("/hooks/"+h.ID, body, "Authorization", "Bearer "+h.Token())
}

func withToken(h servertest.Hook, token string) servertest.Hook {
	h.URL = h.BearerURL() + "/" + token
	return h
}

func (w world) get(path string) servertest.Answer {
	w.T.Helper()
	return w.Owner().Get(path).Want(http.StatusOK)
}

// message returns the message that a post has made.
func (w world) message(posted servertest.Answer) servertest.Answer {
	w.T.Helper()
	return w.get("/messages/" + posted.Text("message_id"))
}

// texts returns the content of a thread's messages, oldest first.
func (w world) texts(thread string) []string {
	w.T.Helper()
	texts := list(w.get("/threads/" + thread + "/messages?limit=200").Get("items.#.content_md"))
	slices.Reverse(texts)
	return texts
}

func (w world) wantTexts(thread string, want ...string) {
	w.T.Helper()
	equal(w.T, "the messages", w.texts(thread), want)
}

// events returns the types of a channel's events after its creation.
func (w world) events(c servertest.Channel) []string {
	w.T.Helper()
	return list(w.get("/events?limit=200&channel_id=" + c.ID).Get("items.#.type"))[1:]
}

func (w world) requests(h servertest.Hook) servertest.Answer {
	w.T.Helper()
	return w.get("/incoming-webhooks/" + h.ID + "/requests?limit=200")
}

func (w world) patch(h servertest.Hook, settings J) servertest.Answer {
	w.T.Helper()
	return w.Owner().Do(http.MethodPatch, "/incoming-webhooks/"+h.ID, settings)
}

func (w world) revoke(h servertest.Hook) {
	w.T.Helper()
	w.Owner().Do(http.MethodDelete, "/incoming-webhooks/"+h.ID, nil).Want(http.StatusNoContent)
}

// act does something that needs no body and answers nothing, such as archiving.
func (w world) act(path string) {
	w.T.Helper()
	if a := w.Owner().Post(path, nil); a.Status != http.StatusOK {
		a.Want(http.StatusNoContent)
	}
}

// app installs an app with the given scopes and no grant.
func (w world) app(slug string, scopes ...string) string {
	w.T.Helper()
	return w.Owner().Post("/apps", J{
		"manifest": J{"slug": slug, "name": "Tracker", "scopes": J{"required": scopes}}, "granted_scopes": scopes,
	}).Want(http.StatusCreated).Text("id")
}

// grantedHook returns a webhook of an app of its own, and the grant that lets the app write.
func (w world) grantedHook(slug string, c servertest.Channel) (servertest.Hook, string) {
	w.T.Helper()
	app := w.app(slug, "messages:write")
	grant := w.Grant(app, c, "write")
	return w.Hook(c, J{"app_id": app}), grant
}

// thread starts a thread as the owner.
func (w world) thread(c servertest.Channel) string {
	w.T.Helper()
	request := J{"title": "Topic", "first_message": J{"content_md": "Start"}}
	if c.Thread != "" {
		parent := w.Owner().Post("/threads/"+c.Thread+"/messages", J{"content_md": "Start"}).Want(http.StatusCreated)
		request = J{"title": "Topic", "parent_message_id": parent.Text("id")}
	}
	return w.Owner().Post("/channels/"+c.ID+"/threads", request).Want(http.StatusCreated).Text("thread.id")
}

func (w world) move(thread string, to servertest.Channel) servertest.Answer {
	w.T.Helper()
	return w.Owner().Post("/threads/"+thread+"/move", J{"target_channel_id": to.ID})
}

// scan returns the one value of a query, as text.
func (w world) scan(query string, args ...any) string {
	w.T.Helper()
	var text string
	if err := w.DB.QueryRow(w.T.Context(), "SELECT coalesce(("+query+")::text, '')", args...).Scan(&text); err != nil {
		w.T.Fatal(err)
	}
	return text
}

func (w world) wantMetric(name, label, value string) {
	w.T.Helper()
	for line := range strings.Lines(w.Anonymous().Get("http://" + w.Addrs.InternalHTTP + "/metrics").Body) {
		if strings.HasPrefix(line, name+"{") && strings.Contains(line, label) {
			equal(w.T, name, line[strings.LastIndex(line, " ")+1:], value+"\n")
			return
		}
	}
	w.T.Errorf("there is no %s with %s", name, label)
}

// together makes n posts at once, alternating between two nodes, and counts the answers by status.
func together(n int, a, b world, post func(w world, i int) servertest.Answer) ([]servertest.Answer, map[int]int) {
	answers := make([]servertest.Answer, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { answers[i] = post([]world{a, b}[i%2], i) })
	}
	wg.Wait()
	statuses := map[int]int{}
	for _, answer := range answers {
		statuses[answer.Status]++
	}
	return answers, statuses
}

func wantField(a servertest.Answer, pointer, code string) {
	a.Want(http.StatusBadRequest).Has("code", "validation_failed", "errors.0.pointer", pointer, "errors.0.code", code)
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if got, want := fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want); got != want {
		t.Errorf("%s:\n got %s\nwant %s", what, got, want)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %.2000q", part, text)
		}
	}
}

func list(r gjson.Result) (texts []string) {
	for _, item := range r.Array() {
		texts = append(texts, item.String())
	}
	return texts
}

func read(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func jsonOf(t testing.TB, value any) string {
	t.Helper()
	content, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
