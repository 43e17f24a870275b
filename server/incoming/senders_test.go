package incoming_test

import (
	"net/http"
	"path"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

const samples, golden, templates = "format/testdata/senders/", "format/testdata/golden/", "format/testdata/templates/"

func (w world) newest(thread string) string {
	w.T.Helper()
	return w.get("/threads/" + thread + "/messages?limit=1").Text("items.0.content_md")
}

func TestEverySampleArrivesAndGetsTheAnswerItsSenderWants(t *testing.T) {
	w := start(t)
	channel, arrived := w.Alerts(), 0
	for _, sample := range gjson.Parse(read(t, samples+"index.json")).Array() {
		file, kind := sample.Get("file").Str, sample.Get("format").Str
		name := strings.TrimSuffix(path.Base(file), path.Ext(file))
		var header []string
		for name, value := range sample.Get("headers").Map() {
			header = append(header, name, value.Str)
		}
		hook, body := w.Hook(channel, nil), read(t, samples+file)
		a := w.post(hook, body, header...)

		if status, refused := strings.CutPrefix(kind, "refused: "); refused {
			equal(t, name, strconv.Itoa(a.Status), status)
			continue
		}
		switch kind {
		case "slack":
			equal(t, name, []any{a.Status, a.Header.Get("Content-Type"), a.Body}, []any{http.StatusOK, "text/plain", "ok"})
		case "discord":
			equal(t, name, a.Status, http.StatusNoContent)
		case "template":
			contains(t, a.Want(http.StatusBadRequest).Text("detail"), "template")
			w.patch(hook, J{"template": read(t, templates+name+".cel")}).Want(http.StatusOK)
			a = w.post(hook, body, header...)
			fallthrough
		default:
			equal(t, name, a.Status, http.StatusCreated)
		}
		arrived++
		w.get("/threads/"+channel.Thread+"/messages?limit=1").
			Has("items.0.thread_seq", strconv.Itoa(arrived), "items.0.content_md", read(t, golden+name+".md"), "items.0.mention_ids.#", "0")
	}
	if arrived == 0 {
		t.Error("there are no samples")
	}
}

func TestAwkwardRequests(t *testing.T) {
	w := start(t)
	hook, thread := w.Hook(w.Alerts(), nil), w.Alerts().Thread
	arrives := func(status int, body any, header ...string) string {
		t.Helper()
		w.post(hook, body, header...).Want(status)
		return w.newest(thread)
	}

	for _, label := range []string{"application/json", "application/x-www-form-urlencoded", "text/plain; charset=utf-8", "application/xml", "json", ";", "application/json; charset", ""} {
		const text = "a+b; 5% https://example.com/?x=1&y=2"
		contains(t, strings.ReplaceAll(arrives(http.StatusOK, J{"text": text}, "Content-Type", label), `\`, ""), "a+b; 5% ", "https://example.com/?x=1&y=2")
	}
	equal(t, "the messages", len(w.texts(thread)), 8)
	equal(t, "a byte order mark", arrives(http.StatusCreated, "\ufeff"+`{"content_md": "Marked"}`), "Marked")
	equal(t, "NUL", arrives(http.StatusOK, J{"text": "a\x00b"}), "a b")
	contains(t, w.post(hook, "{\"text\": \"a\nb\"}").Want(http.StatusBadRequest).Text("detail"), "offset 11", "line break")

	long := arrives(http.StatusOK, J{"text": strings.Repeat("日本", int(w.Config.Message.MaxContentBytes))})
	if !utf8.ValidString(long) || !strings.HasSuffix(long, "...") || len(long) > int(w.Config.Message.MaxContentBytes) {
		t.Errorf("a long text arrived as %d bytes that end in %q", len(long), long[len(long)-9:])
	}
	contains(t, arrives(http.StatusCreated, notification("disk", strings.Fields(strings.Repeat("firing ", 5000))...)), "(5000 alerts)", "more alerts")

	largest := `{"text":"` + strings.Repeat("a", int(w.Config.WebhookIn.MaxBodyBytes)-11) + `"}`
	w.post(hook, largest).Want(http.StatusOK)
	contains(t, w.post(hook, largest+" ").Want(http.StatusRequestEntityTooLarge).Text("detail"), "webhook_in.max_body_bytes")

	w.message(w.Anonymous().Post(hook.URL+"?wait=true", J{"content": "Discord"}).Want(http.StatusOK)).Has("content_md", "Discord")
	w.Anonymous().Post(hook.URL+"/?source=cron;job=5%&webhook_id="+newID(), "Slash and query").Want(http.StatusCreated)
	equal(t, "a slash and a query", w.newest(thread), "Slash and query")
}
