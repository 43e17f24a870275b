package format_test

import (
	"path/filepath"
	"strings"
	"testing"

	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/incoming/format"
)

func TestTemplateIsCheckedWhenSaved(t *testing.T) {
	for source, words := range map[string][]string{
		"'a' +\n  bdy.text":            {"line 2, column 3", "bdy"},
		"escape(body.a":                {"line 1, column 14"},
		"headers['a'] + 1":             {"no matching overload"},
		"shout(body)":                  {"undeclared reference"},
		"1 + 2":                        {"the result is int"},
		"body.a.matches('(') ? 'a':''": {"line 1"},
		" \n":                          {"Send a CEL expression"},
		"'\x00'":                       {"NUL"},
		strings.Repeat("(", 1000):      {"recursion"},
		strings.Repeat("'a'+", 1<<13):  {"at most"},
	} {
		_, err := format.Compile(source)
		if wantFault(t, err, fault.ValidationFailed, words...); err != nil && fault.From(err).Fields[0].Pointer != "/template" {
			t.Errorf("got %v, want it at /template", err)
		}
	}
}

func TestTemplateResults(t *testing.T) {
	const body = `{"n":3,"big":12000000.5,"none":null,"s":" *a*\n# b\u0000c ","list":["x","y"],"id":"` + idV7 + `"}`
	for source, want := range map[string]format.Message{
		`escape(body.s)`: {Content: "\\*a\\*\n\\# b c"},
		`escape(body.n + 1) + escape(body.none) + escape(body.?no.?such) + " " + escape(body.big)`: {Content: "4 12000000.5"},
		`body.n < 3.5 ? body.list.map(x, code(x)).join(", ").replace("y", "z") : "no"`:             {Content: "`x`, `z`"},
		`link("[a]", "https://example.com/") + " " + link("b", "javascript:x")`:                    {Content: `[\[a\]](https://example.com/) b`},
		`"log:" + codeBlock("` + "```" + `")`:                                                      {Content: "log:\n````\n```\n````"},
		`{"content_md": "a", "title": body.s, "key": body.n, "thread_id": body.none}`:              {Content: "a", Title: "*a* # b c", Key: "3"},
		`body.n == 3 ? ignore("routine") : "a"`:                                                    {Ignored: "The template ignores this body: routine"},
	} {
		want.Format = format.Template
		if got, err := parser.Parse(request(body), compile(t, source)); err != nil || got != want {
			t.Errorf("%s: got %+v and %v, want %+v", source, got, err, want)
		}
	}
	long := strings.Repeat("ü", parser.MaxContentBytes)
	m, err := parser.Parse(request(long), compile(t, `{"content_md": "**" + escape(body) + "**", "title": body}`))
	if err != nil || len(m.Content) > parser.MaxContentBytes || !strings.HasSuffix(m.Content, "...") || len([]rune(m.Title)) != parser.MaxTitleChars {
		t.Errorf("a long text gave %d bytes, the title %q and %v", len(m.Content), m.Title, err)
	}
}

func TestTemplateFailureSaysWhere(t *testing.T) {
	for source, words := range map[string][]string{
		"'a' +\n  body.missing":                     {"line 2", "no such key: missing"},
		`"**" + escape(body.service)`:               {"line 1, column 19: no such key: service"},
		"'a' + body.n":                              {"line 1, column 5"},
		"escape(body)":                              {"line 1", "not a map"},
		"body.n":                                    {"the result is int"},
		"escape(body.?missing)":                     {"no text"},
		`{"content_md": "a", "colour": "red"}`:      {"colour"},
		`{"content_md": "a", "client_msg_id": "1"}`: {"/client_msg_id"},
	} {
		m, err := parser.Parse(request(`{"n":3}`), compile(t, source))
		wantField(t, err, "", format.TemplateFailed)
		if wantFault(t, err, fault.ValidationFailed, words...); m.Format != format.Template {
			t.Errorf("got format %q", m.Format)
		}
	}
}

func TestTemplateCostIsBounded(t *testing.T) {
	body := `{"s":"` + strings.Repeat("a", 60000) + `","list":[` + strings.Repeat(`"a",`, 5000) + `"a"]}`
	doubling := func(start, step, end string) string { return rebound(start, step, 40, end) }
	for _, source := range []string{
		`escape(body.list.map(a, body.list.map(b, body.list.map(c, 1))).size())`,
		`body.s.replace("", body.s)`,
		`body.list.join(body.s)`,
		`escape(body.s.indexOf(body.s + "b"))`,
		`body.list.map(a, body.s).join()`,
		`body.list.exists(a, escape(body.s) == "") ? "a" : "b"`,
		`body.list.exists(a, body.s.matches("b+c")) ? "a" : "b"`,
		doubling("body.s", "dyn(a) + dyn(a)", "a"),
		doubling("body.list", "dyn(a) + dyn(a)", `"b" in a ? "a" : "b"`),
		doubling("dyn(1)", "dyn([a, a])", `a == a ? "a" : "b"`),
	} {
		t.Run(source[:min(len(source), 40)], func(t *testing.T) {
			_, err := parser.Parse(request(body), compile(t, source))
			wantFault(t, err, fault.ValidationFailed, "cost limit")
		})
	}
	if _, err := parser.Parse(request(body), compile(t, `body.list.map(a, "- " + escape(a)).join("\n")`)); err != nil {
		t.Errorf("one pass over a long list: %v", err)
	}
}

func TestTemplateSeesNoCredentials(t *testing.T) {
	r := request(`{"object_attributes":{"variables":[{"value":"EXAMPLE"}]}}`,
		"X-Gitlab-Event", "Pipeline Hook", "X-Own", "Bearer EXAMPLE")
	for _, name := range []string{
		"Authorization", "Proxy-Authorization", "Cookie", "X-Gitlab-Token", "X-Hub-Signature-256", "X-Api-Key", "Apikey",
		"X-Webhook-Secret", "X-Shopify-Hmac-Sha256", "Cf-Access-Jwt-Assertion", "X-Original-Uri", "X-Envoy-Original-Path",
	} {
		r.Header.Set(name, "EXAMPLE")
	}
	m, err := parser.Parse(r, compile(t, `"%s %s".format([headers, body])`))
	if err != nil || strings.Contains(m.Content, "EXAMPLE") || !strings.Contains(m.Content, "x-gitlab-event") {
		t.Errorf("got %q and %v", m.Content, err)
	}
}

func TestManualShowsTheTestedTemplates(t *testing.T) {
	manual := read(t, "../../../docs/templates.md")
	files, err := filepath.Glob("testdata/templates/*.cel")
	if err != nil || len(files) == 0 {
		t.Fatalf("found %v and %v", files, err)
	}
	for _, file := range files {
		if !strings.Contains(manual, "```cel\n"+read(t, file)+"```\n") {
			t.Errorf("the manual does not show %s", file)
		}
	}
	for _, block := range strings.Split(manual, "```cel\n")[1:] {
		source, _, _ := strings.Cut(block, "```")
		compile(t, source)
	}
}
