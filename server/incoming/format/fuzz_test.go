package format_test

import (
	"bytes"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"pgregory.net/rapid"

	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/incoming/format"
)

// reader reads Markdown as the console does.
var reader = goldmark.New(
	goldmark.WithExtensions(extension.Table, extension.Strikethrough, extension.Linkify),
	goldmark.WithRendererOptions(html.WithHardWraps()),
)

func toHTML(t *testing.T, md string) string {
	var out bytes.Buffer
	if err := reader.Convert([]byte(md), &out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func quoted(t rapid.TB, s string) string {
	q, err := jsontext.AppendQuote(nil, strings.ToValidUTF8(s, "?"))
	if err != nil {
		t.Fatal(err)
	}
	return string(q)
}

// checkResult holds what is true of every answer, whatever the request.
func checkResult(t rapid.TB, p format.Parser, m format.Message, err error) {
	switch {
	case err != nil:
		if f := fault.From(err); f.Code.Status() >= 500 || !utf8.ValidString(f.Detail) || strings.ContainsRune(f.Detail, 0) {
			t.Fatalf("got the error %q", err)
		}
	case m.Ignored != "":
		if m.Content != "" {
			t.Fatalf("an ignored event has the content %q", m.Content)
		}
	case strings.TrimSpace(m.Content) == "", len(m.Content) > p.MaxContentBytes, !utf8.ValidString(m.Content), strings.ContainsRune(m.Content, 0):
		t.Fatalf("within %d bytes, got %q", p.MaxContentBytes, m.Content)
	case m.Group != nil:
		if _, err := parser.Native(format.NativePost{ContentMD: "a", Title: m.Group.Title}); err != nil || m.Group.Title == "" {
			t.Fatalf("got the group title %q: %v", m.Group.Title, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, s := range samples(f) {
		if r := s.request(f); len(r.Body) < 4<<10 {
			f.Add(r.Body, r.Header.Get("X-Gitea-Event"), r.Header.Get("X-GitHub-Event"), r.Header.Get("X-Gitlab-Event"), uint16(300))
		}
	}
	program := compile(f, `{"content_md": "%s".format([body]), "title": escape(body.?title)}`)
	f.Fuzz(func(t *testing.T, body []byte, gitea, github, gitlab string, limit uint16) {
		p := parser
		p.MaxContentBytes = 1 + int(limit)
		r := request(string(body), "X-Gitea-Event", gitea, "X-GitHub-Event", github, "X-Gitlab-Event", gitlab)
		for _, program := range []*format.Program{nil, program} {
			m, err := p.Parse(r, program)
			checkResult(t, p, m, err)
		}
	})
}

// ownURL is the only link that the bodies of plainPlaces ask for.
const ownURL = "https://own.example.com/"

// plainPlaces has bodies in which each V is a value that is plain text in its source.
var plainPlaces = []struct{ header, event, template, body string }{
	{body: `{"status":"firing","commonLabels":{"alertname":V},"externalURL":U,"alerts":[{"status":"firing","labels":{"severity":V,V:V},"generatorURL":U},` +
		`{"status":"firing","labels":{"a":V},"annotations":{"summary":V}},{"status":"firing","labels":{},"annotations":{"summary":V}}]}`},
	{body: `{"orgId":1,"status":"resolved","alerts":[{"status":"resolved","labels":{"alertname":V},"annotations":{"description":V},"panelURL":U}]}`},
	{body: `{"orgId":1,"status":"firing","alerts":[{"status":"firing","labels":{"a":V,"b":"1"},"annotations":{"summary":"a","description":V},"values":{"A":V}},` +
		`{"status":"firing","labels":{"a":V,V:V},"annotations":{"summary":"a","message":V},"valueString":V}]}`},
	{body: `{"orgId":1,"status":"firing","alerts":[{"status":"firing","labels":{"alertname":"DatasourceError","rulename":V},"annotations":{"Error":V}},` +
		`{"status":"firing","labels":{},"annotations":{"message":V}}]}`},
	{body: `{"mrkdwn":false,"text":V}`},
	{body: `{"blocks":[{"type":"section","text":{"type":"plain_text","text":V}},{"type":"context","elements":[{"type":"plain_text","text":V},{"type":"plain_text","text":V},` +
		`{"type":"button","text":{"text":V},"url":U}]},{"type":"image","alt_text":V,"image_url":U},{"type":"header","text":{"type":"plain_text","text":V}}]}`},
	{body: `{"blocks":[{"type":"rich_text","elements":[{"type":"rich_text_section","elements":[{"type":"text","text":V},{"type":"link","text":V,"url":U},` +
		`{"type":"text","text":V,"style":{"bold":true}},{"type":"text","text":V},{"type":"emoji","name":V}]},` +
		`{"type":"rich_text_list","elements":[{"elements":[{"type":"text","text":V}]}]},{"type":"rich_text_preformatted","elements":[{"type":"text","text":V}]}]},` +
		`{"type":"table","rows":[[{"text":V}],[{"elements":[{"elements":[{"text":V,"style":{"code":true}}]}]}]]}]}`},
	{body: `{"embeds":[{"title":V,"url":U,"author":{"name":V},"fields":[{"name":V,"value":"a"}],"footer":{"text":V}}]}`},
	{"X-GitHub-Event", "push", "", `{"ref":V,"compare":U,"repository":{"full_name":V},"sender":{"login":V},"commits":[{"id":V,"message":V},{"message":V}]}`},
	{"X-Gitea-Event", "issue_comment", "", `{"action":"created","sender":{"login":V},"issue":{"number":V,"title":V},"comment":{"body":V,"html_url":U}}`},
	{"X-Gitlab-Event", "Pipeline Hook", "", `{"object_kind":"pipeline","user":{"name":V},"object_attributes":{"status":"failed","name":V,"ref":V,"url":U},` +
		`"commit":{"title":V},"builds":[{"status":"failed","name":V}]}`},
	{"", "", `escape(body.v) + link(body.v, body.u) + " **" + escape(body.v) + "**" + codeBlock(body.v)`, `{"v":V,"u":U}`},
}

type plainChecker map[string]*format.Program

func newPlainChecker(t testing.TB) plainChecker {
	programs := plainChecker{}
	for _, place := range plainPlaces {
		if place.template != "" {
			programs[place.template] = compile(t, place.template)
		}
	}
	return programs
}

func (programs plainChecker) check(t rapid.TB, value string, limit int) {
	p := parser
	p.MaxContentBytes = limit
	m, err := p.Parse(request("a "+strings.ReplaceAll(value, "payload=", "")), nil)
	checkResult(t, p, m, err)
	checkInert(t, m.Content)

	fill := strings.NewReplacer(":V", ":"+quoted(t, value), ",V", ","+quoted(t, value), ":U", `:"`+ownURL+`"`)
	for _, place := range plainPlaces {
		m, err := p.Parse(request(fill.Replace(place.body), place.header, place.event), programs[place.template])
		if fault.Is(err, fault.MalformedRequest) {
			t.Fatal(err)
		}
		checkResult(t, p, m, err)
		checkInert(t, m.Content)
	}
}

// checkInert fails on any image, any HTML, and any link but the body's own.
func checkInert(t rapid.TB, md string) {
	source := []byte(md)
	_ = ast.Walk(reader.Parser().Parse(text.NewReader(source)), func(node ast.Node, _ bool) (ast.WalkStatus, error) {
		target := ownURL
		switch n := node.(type) {
		case *ast.Link:
			target = string(n.Destination)
		case *ast.AutoLink:
			target = string(n.URL(source))
		case *ast.Image, *ast.RawHTML, *ast.HTMLBlock, *ast.Heading:
			target = ""
		}
		if target != ownURL {
			t.Fatalf("found %s %q in %q", node.Kind(), target, md)
		}
		return ast.WalkContinue, nil
	})
}

// markupPieces add up to most of what Markdown, mrkdwn and HTML can say.
var markupPieces = append(strings.Fields("a 1 ü _ * ~ ` ``` ~~~ \\ ! [ ] ( ) < > | # - = : . @ & ; // www www. b.com @b.com https: "+
	"https://a.example.com [a](https://a.example.com) <https://a.example.com|a> <b> <!-- &lt; &gt; &amp; <@U1> :fire:"),
	" ", "    ", "\n", "\n\n", "\r", "\t", "\x00", "\u00a0", "\u202e")

var markup = rapid.Map(rapid.SliceOfN(rapid.SampledFrom(markupPieces), 1, 10), func(pieces []string) string { return strings.Join(pieces, "") })

func TestPlainValuesStayText(t *testing.T) {
	programs := newPlainChecker(t)
	rapid.Check(t, func(t *rapid.T) {
		value := markup.Draw(t, "value")
		programs.check(t, value, parser.MaxContentBytes)
		programs.check(t, value, rapid.IntRange(1, 300).Draw(t, "limit"))
	})
}

func FuzzPlainValuesStayText(f *testing.F) {
	for _, piece := range markupPieces {
		f.Add(piece, uint16(4000))
	}
	programs := newPlainChecker(f)
	f.Fuzz(func(t *testing.T, value string, limit uint16) { programs.check(t, value, 1+int(limit)) })
}

func FuzzMarkup(f *testing.F) {
	f.Add(strings.Join(markupPieces, ""))
	f.Add(strings.Join(markupPieces, " "))
	f.Fuzz(func(t *testing.T, s string) {
		for _, member := range []string{"text", "content"} {
			m, err := parser.Parse(request(`{"`+member+`":`+quoted(t, s)+`}`), nil)
			checkResult(t, parser, m, err)
		}
	})
}
