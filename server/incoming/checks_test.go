package incoming_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/sjson"

	"example.com/bothy/server/incoming/format"
	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/servertest"
)

// likeness is an answer without what differs between any two requests.
func likeness(a servertest.Answer) string {
	header, body := a.Header.Clone(), a.Body
	for _, name := range []string{"Correlation-Id", "RateLimit", "RateLimit-Policy", "Date", "Content-Length"} {
		header.Del(name)
	}
	for _, member := range []string{"correlation_id", "instance"} {
		body, _ = sjson.Delete(body, member)
	}
	return fmt.Sprint(a.Status, header, body)
}

func TestEveryRefusalLooksLikeAnUnknownWebhook(t *testing.T) {
	w := start(t)
	channel, archived, readOnly := w.Channel("escalation", "text"), w.Channel("old", "text"), w.Channel("news", "text")
	good, revoked, thread := w.Hook(channel, nil), w.Hook(channel, nil), w.thread(channel)
	ungranted, grant := w.grantedHook("ungranted", channel)
	reader, writeGrant := w.grantedHook("reader", channel)
	hooks := map[string]servertest.Hook{
		"revoked": revoked, "without a grant": ungranted, "only reading": reader, "uninstalled": w.Hook(channel, nil), "suspended": w.Hook(channel, nil),
		"archived": w.Hook(archived, nil), "read-only": w.Hook(readOnly, nil), "thread moved": w.Hook(channel, J{"thread_id": thread}),
	}
	for _, h := range hooks {
		w.post(h, "Still fine").Want(http.StatusCreated)
	}
	w.revoke(revoked)
	w.Owner().Do(http.MethodDelete, "/grants/"+grant, nil).Want(http.StatusNoContent)
	w.Owner().Do(http.MethodDelete, "/grants/"+writeGrant, nil).Want(http.StatusNoContent)
	w.Grant(reader.App, channel, "read")
	w.act("/apps/" + hooks["uninstalled"].App + "/uninstall")
	w.act("/apps/" + hooks["suspended"].App + "/suspend")
	w.act("/channels/" + archived.ID + "/archive")
	w.Owner().Do(http.MethodPatch, "/channels/"+readOnly.ID, J{"read_only": true}).Want(http.StatusOK)
	w.move(thread, w.Channel("elsewhere", "text")).Want(http.StatusOK)
	messages := w.scan("SELECT count(*) FROM messages")

	appToken := w.Owner().Post("/principals/"+good.App+"/tokens", J{"name": "CI", "scopes": []string{"messages:write"}}).Want(http.StatusCreated).Text("secret")
	for name, token := range map[string]string{
		"wrong token": wrongToken, "malformed token": "nonsense", "cut token": good.Token()[:59], "token of another webhook": reader.Token(),
		"token of its app": appToken, "session": w.Owner().Token, "other kind": strings.Replace(good.Token(), "_whi_", "_app_", 1),
	} {
		hooks[name] = withToken(good, token)
	}
	hooks["id that is none"] = servertest.Hook{ID: "nonsense", URL: good.URL}

	want := likeness(w.post(servertest.Hook{ID: newID(), URL: good.URL}, "Hello").Want(http.StatusNotFound))
	for name, h := range hooks {
		equal(t, name+" in the path", likeness(w.post(h, "Hello")), want)
		equal(t, name+" as Bearer", likeness(w.postBearer(h, "Hello")), want)
	}
	equal(t, "Basic", likeness(w.Anonymous().Post(good.BearerURL(), "Hello", "Authorization", "Basic "+good.Token())), want)
	equal(t, "no token", likeness(w.Anonymous().Post(good.BearerURL(), "Hello")), want)
	equal(t, "token in the query", likeness(w.Anonymous().Post(good.BearerURL()+"?token="+good.Token(), "Hello")), want)
	equal(t, "Bearer beside a wrong path", likeness(w.post(withToken(good, wrongToken), "Hello", "Authorization", "Bearer "+good.Token())), want)
	equal(t, "the messages", w.scan("SELECT count(*) FROM messages"), messages)

	// Only the managers learn why.
	for name, why := range map[string]string{
		"revoked": "revoked", "without a grant": "no grant", "only reading": "level_insufficient",
		"suspended": "suspended", "read-only": "channel_read_only", "thread moved": "moved",
	} {
		contains(t, w.requests(hooks[name]).Has("items.0.status", "404").Text("items.0.error"), why)
	}
	w.requests(good).Has("items.#", "0")
	w.get("/audit/events?action=webhook_in.post&actor_id="+reader.App).Has("items.0.outcome", "deny", "items.0.reason", "level_insufficient")
	w.get("/audit/events?action=webhook_in.post&actor_id="+revoked.App).Has("items.#", "0")
}

func TestOrderOfChecks(t *testing.T) {
	const limit, burst = 1 << 10, 8
	w := start(t, func(c *config.Config) {
		c.WebhookIn.MaxBodyBytes, c.WebhookIn.FormatsEnabled = limit, []format.Name{format.Native, format.Text}
		c.RateLimit.RL.WebhookIn = config.Rate{PerMinute: 1, Burst: burst}
	})
	channel := w.Alerts()
	hook, grant := w.grantedHook("tracker", channel)
	sized := func(size int) string { return `{"content_md":"` + strings.Repeat("a", size-17) + `"}` }
	w.post(hook, sized(limit)).Want(http.StatusCreated)
	w.Owner().Do(http.MethodDelete, "/grants/"+grant, nil).Want(http.StatusNoContent)

	w.post(withToken(hook, wrongToken), sized(limit+1)).Want(http.StatusNotFound)
	contains(t, w.post(hook, sized(limit+1)).Want(http.StatusRequestEntityTooLarge).Text("detail"), "webhook_in.max_body_bytes")
	wantField(w.post(hook, J{"content_md": "Hello", "colour": "red"}), "/colour", "unknown_member")
	wantField(w.post(hook, J{"text": "Not passed on to the text format"}), "", "format_disabled")
	w.post(hook, "Hello").Want(http.StatusNotFound)
	w.Grant(hook.App, channel, "write")
	w.post(hook, "Hello").Want(http.StatusCreated)

	exhaust(w, hook)
	w.post(withToken(hook, wrongToken), sized(limit+1)).Want(http.StatusTooManyRequests)

	// The limit of a post is not that of other calls.
	w.Owner().Post("/threads/"+channel.Thread+"/messages", sized(limit+1)).Want(http.StatusCreated)
}

// exhaust posts until a webhook is throttled, and returns that answer.
func exhaust(w world, h servertest.Hook) servertest.Answer {
	w.T.Helper()
	for range w.Config.RateLimit.RL.WebhookIn.Burst + 1 {
		if a := w.post(h, "Hello"); a.Status != http.StatusCreated {
			return a.Want(http.StatusTooManyRequests)
		}
	}
	return w.post(h, "Hello").Want(http.StatusTooManyRequests)
}

func TestEachWebhookHasItsOwnAllowance(t *testing.T) {
	w := start(t, func(c *config.Config) { c.RateLimit.RL.WebhookIn = config.Rate{PerMinute: 1, Burst: 3} })
	noisy, leaked := w.Hook(w.Alerts(), nil), w.Hook(w.Alerts(), nil)
	quiet := leaked
	quiet.URL = w.Owner().Post("/incoming-webhooks/"+leaked.ID+"/rotate", J{"overlap": "1s"}).Want(http.StatusOK).Text("url")
	w.Clock.Advance(time.Second)

	refused := exhaust(w, noisy).Has("code", "rate_limited")
	contains(t, refused.Header.Get("RateLimit-Policy"), `"rl.webhook_in"`)
	alertmanager := w.post(noisy, "Hello", "User-Agent", "Alertmanager/0.25.0").Want(http.StatusServiceUnavailable).Has("code", "rate_limited", "status", "503")
	if refused.Header.Get("Retry-After") == "" || alertmanager.Header.Get("Retry-After") == "" {
		t.Error("Retry-After is missing")
	}
	w.wantMetric("bothy_ratelimit_rejected_total", `bothy_ratelimit_class="rl.webhook_in"`, "2")
	w.requests(noisy).Has("items.0.status", "429", "items.0.code", "rate_limited")

	for range 5 {
		w.post(withToken(quiet, wrongToken), "Hello").Want(http.StatusNotFound)
		w.post(leaked, "Hello").Want(http.StatusNotFound)
	}
	for range 3 {
		w.post(quiet, "Hello").Want(http.StatusCreated)
	}
	w.Clock.Advance(time.Minute)
	w.post(noisy, "Hello").Want(http.StatusCreated)
}

func TestWrongTokensAreThrottledByAddress(t *testing.T) {
	const burst = 3
	w := start(t, func(c *config.Config) {
		c.RateLimit.RL.PublicAuth = config.Rate{PerMinute: 1, Burst: burst}
		c.Server.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
	})
	hook := w.Hook(w.Alerts(), nil)
	wrong := withToken(hook, wrongToken)
	for range burst {
		w.post(wrong, "Hello", "X-Forwarded-For", "192.0.2.1").Want(http.StatusNotFound)
	}
	contains(t, w.post(wrong, "Hello", "X-Forwarded-For", "192.0.2.1").Want(http.StatusTooManyRequests).Header.Get("RateLimit-Policy"), `"rl.public_auth"`)
	w.post(hook, "A right token is never held up", "X-Forwarded-For", "192.0.2.1").Want(http.StatusCreated)
	w.post(wrong, "Hello", "X-Forwarded-For", "192.0.2.2").Want(http.StatusNotFound)

	// The internal listener believes no proxy.
	var last servertest.Answer
	for i := range burst + 1 {
		last = w.Anonymous().Post(urlOn(w.Addrs.InternalHTTP, wrong), "Hello", "X-Forwarded-For", fmt.Sprint("198.51.100.", i))
	}
	last.Want(http.StatusTooManyRequests)
}

func TestTokenCanOnlyPostAndIsNeverShown(t *testing.T) {
	w := start(t, func(c *config.Config) { c.WebhookIn.MaxBodyBytes = 1 << 10 })
	channel, app := w.Alerts(), w.app("tracker", "messages:read", "messages:write")
	w.Grant(app, channel, "write")
	hook := w.Hook(channel, J{"app_id": app})
	const text = "A text that belongs in no log"

	thief := &servertest.Client{Node: w.Node, Token: hook.Token()}
	thief.Get("/threads/" + channel.Thread + "/messages").Want(http.StatusUnauthorized)
	thief.Post("/threads/"+channel.Thread+"/messages", J{"content_md": text}).Want(http.StatusUnauthorized)

	var shown []string
	w.post(hook, text).Want(http.StatusCreated)
	w.postBearer(hook, J{"content_md": "My URL is " + hook.URL}).Want(http.StatusCreated)
	w.Anonymous().Post("http://"+w.Addrs.HTTP+"/hooks/"+hook.ID+"/"+hook.Token(), text).Want(http.StatusCreated)
	for status, a := range map[int]servertest.Answer{
		http.StatusBadRequest:            w.post(hook, J{"content_md": text, "colour": hook.URL}),
		http.StatusRequestEntityTooLarge: w.post(hook, strings.Repeat(text, 100)),
		http.StatusNotFound:              w.Anonymous().Post(hook.URL+"/slack/more", text),
		http.StatusMethodNotAllowed:      w.Anonymous().Get(hook.URL),
	} {
		shown = append(shown, a.Want(status).Has("instance", "/api/v1/hooks/"+hook.ID+"/{token}").Body)
	}
	w.post(hook, J{"content_md": text, hook.Token(): 1}).Want(http.StatusBadRequest)
	w.revoke(hook)
	w.post(hook, text).Want(http.StatusNotFound).Has("instance", "/api/v1/hooks/"+hook.ID+"/{token}")
	shown = append(shown, w.get("/audit/events").Body, w.requests(hook).Body, w.Anonymous().Get("http://"+w.Addrs.InternalHTTP+"/metrics").Body)
	events := w.get("/events").Body

	if err := w.Stop(); err != nil {
		t.Fatal(err)
	}
	spans := fmt.Sprintf("%+v", w.Spans.GetSpans())
	contains(t, w.Log(), "/api/v1/hooks/{webhook_id}/{token}")
	contains(t, spans, "/api/v1/hooks/{webhook_id}/{token}")
	for i, output := range append(shown, w.Log(), spans) {
		if strings.Contains(output+events, hook.Token()[10:30]) || strings.Contains(output, text) || strings.Contains(strings.ToLower(output), "authorization") {
			t.Errorf("output %d holds the token or the text", i)
		}
	}
}
