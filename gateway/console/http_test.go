package console_test

import (
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"example.com/bothy/gen/openapi"
	"example.com/bothy/server/ops/config"
	"example.com/bothy/server/ops/instance"
	"example.com/bothy/server/servertest"
)

// plain is a client without a browser, which follows no redirect.
type plain struct {
	t      testing.TB
	node   *servertest.Node
	cookie *http.Cookie
}

type reply struct {
	status  int
	header  http.Header
	cookies []*http.Cookie
	body    string
}

func (p *plain) do(method, path, form string, header ...string) reply {
	p.t.Helper()
	request, err := http.NewRequestWithContext(p.t.Context(), method, "http://"+p.node.Addrs.HTTP+path, strings.NewReader(form))
	if err != nil {
		p.t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	if p.cookie != nil {
		request.AddCookie(p.cookie)
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		p.t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		p.t.Fatal(err)
	}
	return reply{response.StatusCode, response.Header, response.Cookies(), string(body)}
}

func signedIn(t testing.TB, n *servertest.Node) *plain {
	t.Helper()
	p := &plain{t: t, node: n}
	r := p.do(http.MethodPost, "/do/CreateSession", url.Values{"handle": {instance.OwnerHandle}, "password": {n.File(instance.OwnerPasswordFile)}}.Encode())
	if len(r.cookies) != 1 || strings.Contains(r.body, r.cookies[0].Value) {
		t.Fatalf("the token belongs in one cookie and nowhere else: %+v", r)
	}
	p.cookie = r.cookies[0]
	return p
}

func TestCookie(t *testing.T) {
	n := servertest.Start(t)
	p := signedIn(t, n)
	if c := p.cookie; !c.HttpOnly || c.SameSite != http.SameSiteLaxMode || c.Secure || c.Path != "/" || c.Domain != "" {
		t.Errorf("cookie: %+v", c)
	}
	behindTLS := n.Join(func(c *config.Config) { c.Server.PublicURL = "https://bothy.example.com" })
	if c := signedIn(t, behindTLS).cookie; !c.Secure || !c.HttpOnly || !strings.HasPrefix(c.Name, "__Host-") {
		t.Errorf("cookie behind TLS: %+v", c)
	}
	if r := p.do(http.MethodGet, "/api/v1/me", ""); r.status != http.StatusUnauthorized {
		t.Errorf("the API took the cookie: %+v", r)
	}

	p.do(http.MethodPost, "/do/DeleteSession", "")
	r := p.do(http.MethodGet, "/people", "")
	if r.header.Get("Location") != "/sign-in?next=%2Fpeople" || len(r.cookies) == 0 || r.cookies[0].MaxAge >= 0 {
		t.Errorf("a cookie that was signed out: %+v", r)
	}
}

func TestCrossOriginWritesAreRefused(t *testing.T) {
	n := servertest.Start(t)
	p := signedIn(t, n)
	for _, header := range [][]string{
		{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "https://evil.example.com"}, {"Origin", "null"},
	} {
		for _, action := range []string{"CreateSpace", "CreateSession", "DeleteSession"} {
			if r := p.do(http.MethodPost, "/do/"+action, "name=forged", header...); r.status != http.StatusForbidden {
				t.Errorf("%s with %v: %+v", action, header, r)
			}
		}
	}
	p.do(http.MethodGet, "/do/CreateSpace?name=forged", "")
	n.Owner().Get("/spaces").Has("items.#", "1")
	p.do(http.MethodPost, "/do/CreateSpace", "name=meant", "Sec-Fetch-Site", "same-origin")
	n.Owner().Get("/spaces").Has("items.1.name", "meant")
}

func TestHeaders(t *testing.T) {
	p := signedIn(t, servertest.Start(t))
	script := regexp.MustCompile(`/static/\w+/main.js`).FindString(p.do(http.MethodGet, "/account", "").body)
	for path, cache := range map[string]string{
		"/account": "no-store", "/sign-in": "no-store", "/nowhere": "no-store", "/static/other/main.js": "no-store", script: "immutable",
	} {
		h := p.do(http.MethodGet, path, "").header
		policy := h.Get("Content-Security-Policy")
		if !strings.HasPrefix(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") ||
			regexp.MustCompile(`unsafe-|\*|:`).MatchString(policy) ||
			h.Get("X-Content-Type-Options") != "nosniff" || !strings.Contains(h.Get("Cache-Control"), cache) {
			t.Errorf("%s: %v", path, h)
		}
	}
}

func TestUnknownPathsRepeatNoToken(t *testing.T) {
	n := servertest.Start(t)
	token := n.Hook(n.Alerts(), nil).Token()
	for _, p := range []*plain{{t: t, node: n}, signedIn(t, n)} {
		for _, path := range []string{"/", "/v1/hooks/x/", "//hooks/x/", "/a/../", "/channels/", "/webhooks/", "/static/x/", "/do/"} {
			for accept, kind := range map[string]string{"text/html": "text/html", "*/*": "application/problem+json"} {
				for _, method := range []string{http.MethodGet, http.MethodPost} {
					r := p.do(method, path+token, "", "Accept", accept)
					if r.status != http.StatusNotFound || !strings.HasPrefix(r.header.Get("Content-Type"), kind) ||
						strings.Contains(r.body+r.header.Get("Location"), token) {
						t.Errorf("%s %s as %s: %+v", method, path, accept, r)
					}
				}
			}
		}
	}
}

func TestSignInLeadsOnlyToTheConsole(t *testing.T) {
	p := signedIn(t, servertest.Start(t))
	for next, want := range map[string]string{
		"/people": "/people", "//evil.example.com": "/", `/\evil.example.com`: "/", "https://evil.example.com": "/", "/\t/evil": "/", "javascript:x": "/",
	} {
		if got := p.do(http.MethodGet, "/sign-in?next="+url.QueryEscape(next), "").header.Get("Location"); got != want {
			t.Errorf("next=%q leads to %q, want %q", next, got, want)
		}
	}
}

func TestBadRequestsAreExplained(t *testing.T) {
	n := servertest.Start(t)
	p, channel := signedIn(t, n), n.Alerts()
	for _, c := range []struct {
		method, path, form string
		status             int
		says               string
	}{
		{"POST", "/do/CreateSpace", "name=%ff", 400, "UTF-8"},
		{"POST", "/do/CreateSpace", "name=%zz", 400, "cannot be read"},
		{"POST", "/do/CreateSpace", "name=a%00b", 400, "/name"},
		{"POST", "/do/CreateSpace", "name=" + strings.Repeat("x", 1<<20), 413, "http.max_json_body_bytes"},
		{"POST", "/do/CreateSession", "handle=" + strings.Repeat("x", 1<<16), 413, "too long"},
		{"POST", "/do/UpdateChannel", "channel_id=" + channel.ID + "&retention=30", 400, "a unit"},
		{"POST", "/do/InstallApp", "manifest=" + strings.Repeat("[", 1<<16), 400, "/manifest"},
		{"GET", "/audit?cursor=x", "", 400, "cursor"},
		{"GET", "/audit?actor_id=x", "", 400, "actor_id"},
		{"GET", "/threads/" + channel.ID, "", 404, "Not found"},
		{"GET", "/channels/" + channel.ID + "?around=9223372036854775807&before=x", "", 200, "It is quiet"},
	} {
		if r := p.do(c.method, c.path, c.form); r.status != c.status || !strings.Contains(r.body, c.says) {
			t.Errorf("%s %s %.40s: got %d, want %d with %q: %.300s", c.method, c.path, c.form, r.status, c.status, c.says, r.body)
		}
	}
}

func TestTheReferenceHasEveryOperation(t *testing.T) {
	p := signedIn(t, servertest.Start(t))
	var pages strings.Builder
	for _, link := range regexp.MustCompile(`href="(\?topic=\w+)"`).FindAllStringSubmatch(p.do(http.MethodGet, "/reference", "").body, -1) {
		pages.WriteString(p.do(http.MethodGet, "/reference"+link[1], "").body)
	}
	wanted := regexp.MustCompile(`"operationId": "(\w+)"`).FindAllSubmatch(openapi.Document, -1)
	if len(wanted) == 0 || !strings.Contains(pages.String(), "<code>message.created</code>") {
		t.Error("the operations or the deliveries are missing")
	}
	for _, id := range wanted {
		if !strings.Contains(pages.String(), "<code>"+string(id[1])+"</code>") {
			t.Errorf("%s is missing", id[1])
		}
	}
}

// BenchmarkOpenChannel is the whole request for a channel that holds a million messages.
func BenchmarkOpenChannel(b *testing.B) {
	n := servertest.Start(b, func(c *config.Config) { c.RateLimit.RL.Read = config.Rate{PerMinute: 1e8, Burst: 1e6} })
	p, channel := signedIn(b, n), n.Alerts()
	hook := n.Hook(channel, nil)
	n.Anonymous().Post(hook.URL, alerts("firing", "DiskFull", "Disk is almost full", "db-1")).Want(http.StatusCreated)
	if _, err := n.DB.Exec(b.Context(), `
		INSERT INTO messages (id, thread_id, author_id, thread_seq, created_at, origin, content_md)
		SELECT lpad(to_hex(seq), 32, '0')::uuid, thread_id, author_id, seq, created_at, origin, content_md
		FROM messages, generate_series(2, 1000000) seq; ANALYZE messages`); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if r := p.do(http.MethodGet, "/channels/"+channel.ID, ""); !strings.Contains(r.body, `data-seq="1000000"`) {
			b.Fatalf("%+v", r)
		}
	}
}
