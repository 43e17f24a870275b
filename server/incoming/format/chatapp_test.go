package format_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/slack-go/slack"
)

// Most cases state the HTML that a reader gets, which is what matters about the Markdown.

func wantHTML(t *testing.T, body, want string) {
	t.Helper()
	md := parse(t, body).Content
	if got := strings.ReplaceAll(toHTML(t, md), "\n", ""); got != want {
		t.Errorf("%s\nMarkdown %q\n got %s\nwant %s", body, md, got, want)
	}
}

func TestSlackText(t *testing.T) {
	for text, want := range map[string]string{
		"*hot* _mild_ ~old~ max_open_files":                         "<p><strong>hot</strong> <em>mild</em> <del>old</del> max_open_files</p>",
		"**bold** ~~old~~ [a](https://a.example)":                   `<p><strong>bold</strong> <del>old</del> <a href="https://a.example">a</a></p>`,
		"*Alert:* 2*3*4, ~5 min, *.log":                             "<p><strong>Alert:</strong> 2*3*4, ~5 min, *.log</p>",
		"*one\ntwo*":                                                "<p>*one<br>two*</p>",
		"db ok\r\nweb ok":                                           "<p>db ok<br>web ok</p>",
		"`n < 1 || n > 9` `*a* &amp;lt; <@U1>`":                     "<p><code>n &lt; 1 || n &gt; 9</code> <code>*a* &amp;lt; &lt;@U1&gt;</code></p>",
		"see ```error\n*a* &lt; b``` after":                         "<p>see</p><pre><code>error*a* &lt; b</code></pre><p>after</p>",
		"```go\nx := 1\n```":                                        `<pre><code class="language-go">x := 1</code></pre>`,
		"```cut *short*":                                            "<pre><code>cut *short*</code></pre>",
		"<!channel> <@U1> <@U2|sam> @alex <!subteam^S1|@ops> <#C1>": "<p>@channel @U1 @sam @alex @ops #C1</p>",
		"<!date^1798880400^{date}>":                                 "<p>2027-01-02 09:00 UTC</p>",
		"&lt;b&gt; &amp;amp; <i>x</i> <nil>":                        "<p>&lt;b&gt; &amp;amp; &lt;i&gt;x&lt;/i&gt; &lt;nil&gt;</p>",
		"&lt;https://a.example|a&gt;":                               "<p>&lt;https://a.example|a&gt;</p>",
		"<javascript:alert(1)|a> [b](javascript:alert(1))":          "<p>a [b](javascript:alert(1))</p>",
		"Look!<https://a.example/(x) y|[a]>":                        `<p>Look!<a href="https://a.example/(x)%20y">[a]</a></p>`,
		"*https://a.example/~b/~c?d=1&amp;e=2*":                     `<p><strong><a href="https://a.example/~b/~c?d=1&amp;e=2">https://a.example/~b/~c?d=1&amp;e=2</a></strong></p>`,
		"[prod]: down":                                              "<p>[prod]: down</p>",
		`\\host\share\.git`:                                         `<p>\\host\share\.git</p>`,
		`\\host\_share\*.txt C:\_a\_ a\|b \[0\]`:                    `<p>\\host\_share\*.txt C:\_a\_ a\|b \[0\]</p>`,
		"pkg/__init__.py in __main__":                               "<p>pkg/__init__.py in __main__</p>",
		"[a](https://a.example/__b__)":                              `<p><a href="https://a.example/__b__">a</a></p>`,
		"|a\\|b|\n|-|":                                              "<table><thead><tr><th>a|b</th></tr></thead></table>",
		"&gt; said\nreply":                                          "<blockquote><p>said</p></blockquote><p>reply</p>",
		">>> all\nof it":                                            "<blockquote><p>all<br>of it</p></blockquote>",
		"Report\n-----\nok":                                         "<p>Report</p><hr><p>ok</p>",
		"* a\n  * b\ndone":                                          "<ul><li>a<ul><li>b</li></ul></li></ul><p>done</p>",
		"a\n\n    *b*":                                              "<p>a</p><p><strong>b</strong></p>",
		"|a|\n|-|\nafter":                                           "<table><thead><tr><th>a</th></tr></thead></table><p>after</p>",
		":fire: 10:x:30 :own_emoji:":                                "<p>🔥 10:x:30 :own_emoji:</p>",
		"a\x00b":                                                    "<p>a b</p>",
	} {
		wantHTML(t, `{"text":`+quoted(t, text)+`}`, want)
	}
}

func TestSlackStructure(t *testing.T) {
	const link, anchor = `"<https://example.com/l|open>"`, `<a href="https://example.com/l">open</a>`
	rich := func(parts string) string { return `{"blocks":[{"type":"rich_text","elements":[` + parts + `]}]}` }
	item := func(text string) string {
		return `{"type":"rich_text_section","elements":[{"type":"text","text":"` + text + `"}]}`
	}
	for body, want := range map[string]string{
		`{"text":42,"attachments":null,"blocks":null}`:         "<p>42</p>",
		`{"text":"cut \ud83d"}`:                                "<p>cut \ufffd</p>",
		`{"text":"*a* &amp; b","mrkdwn":false}`:                "<p>*a* &amp; b</p>",
		`{"attachments":{"text":"a"}}`:                         "<p>a</p>",
		`{"text":"a","attachments":[{"fallback":"a"},null,7]}`: "<p>a</p>",
		`{"attachments":[{"pretext":` + link + `,"fields":[{"title":"n","value":0},{"value":` + link + `}],"footer":` + link + `}]}`: "<p>" +
			anchor + "</p><p><strong>n</strong>: 0<br>" + anchor + "</p><p>" + anchor + "</p>",
		`{"attachments":[{"title":` + link + `,"image_url":"https://example.com/g.png"}]}`: "<p><strong>" + anchor +
			`</strong></p><p><a href="https://example.com/g.png">Image</a></p>`,
		`{"attachments":[{"fallback":"a","blocks":[{"type":"section","text":{"type":"mrkdwn","text":"a"}}]}]}`:                                          "<p>a</p>",
		`{"text":"a","blocks":[{"type":"future"},{"type":"section","fields":[{"type":"plain_text","text":"*a*"}]}]}`:                                    "<p>*a*</p>",
		`{"text":"fallback","blocks":[{"type":"divider"},{"type":"future","payload":{}}]}`:                                                              "<p>fallback</p>",
		`{"blocks":[{"type":"section","text":"*bare*"},{"type":"context","elements":[{"type":"mrkdwn","text":"a"},{"type":"plain_text","text":"b"}]}]}`: "<p><strong>bare</strong></p><p>a · b</p>",
		`{"blocks":"[{\"type\":\"section\",\"text\":{\"type\":\"mrkdwn\",\"text\":\"a\"}}]","text":"a"}`:                                                "<p>a</p>",
		`{"blocks":[{"type":"table","rows":[[{"type":"raw_text","text":"a|b"}],[{"type":"raw_text","text":""},{"type":"rich_text","elements":[` + item("c") + `]}]]}]}`: "<table>" +
			"<thead><tr><th>a|b</th><th></th></tr></thead><tbody><tr><td></td><td>c</td></tr></tbody></table>",
		rich(`{"type":"rich_text_list","style":"ordered","elements":[` + item("a") + `]},{"type":"rich_text_list","indent":3,"elements":[` + item("b") + `]},` +
			`{"type":"rich_text_quote","elements":[{"type":"user","user_id":"U1"},{"type":"text","text":" x ","style":{"bold":true,"code":true}}]}`): "<ol><li>a" +
			"<ul><li>b</li></ul></li></ol><blockquote><p>@U1 <strong><code>x</code></strong></p></blockquote>",
	} {
		wantHTML(t, body, want)
	}
}

func TestMarkdownPassesAsInANativePost(t *testing.T) {
	const image = "![graph](https://example.com/g.png)"
	for body, want := range map[string]string{
		`{"blocks":[{"type":"markdown","text":"` + image + ` __a__ [b](ftp://example.com)"}]}`: image + " __a__ [b](ftp://example.com)",
		`{"text":"` + image + `"}`: image,
	} {
		if got := parse(t, body).Content; got != want {
			t.Errorf("%s: got %q", body, got)
		}
	}
}

func TestSlackClientLibrary(t *testing.T) {
	arrived := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		m, err := parser.Parse(request(string(body)), nil)
		if err != nil {
			t.Error(err)
		}
		arrived <- m.Content
		w.WriteHeader(m.Success(false).Status)
	}))
	defer server.Close()

	err := slack.PostWebhookContext(t.Context(), server.URL, &slack.WebhookMessage{
		Text: "Deploy failed",
		Blocks: &slack.Blocks{BlockSet: []slack.Block{
			slack.NewHeaderBlock(slack.NewTextBlockObject(slack.PlainTextType, "Deploy failed", true, false)),
			slack.NewRichTextBlock("", slack.NewRichTextSection(
				slack.NewRichTextSectionTextElement("shop", &slack.RichTextSectionTextStyle{Code: true}))),
		}},
		Attachments: []slack.Attachment{{Fields: []slack.AttachmentField{{Title: "Stage", Value: "*migrate*"}}}},
	})
	if got, want := <-arrived, "**Deploy failed**\n\n`shop`\n\n**Stage**: **migrate**"; err != nil || got != want {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}

func TestDiscord(t *testing.T) {
	for body, want := range map[string]string{
		`{"content":"*a* **b** ~c~ \\<d> <@!1> <@&2> <#3> <:party:4> <t:1798880400:R>\n-# small"}`: "<p><em>a</em> <strong>b</strong> ~c~ &lt;d&gt; " +
			"@1 @2 #3 :party: 2027-01-02 09:00 UTC<br>small</p>",
		`{"content":"\\_a\\_ __b__"}`:                                "<p>_a_ <strong>b</strong></p>",
		`{"content":"[a](<https://a.example>) <https://b.example>"}`: `<p><a href="https://a.example">a</a> <a href="https://b.example">https://b.example</a></p>`,
		`{"embeds":[{"fields":[{"name":"**n**","value":3},{"name":"\u200b","value":"\u200b"},{"name":"Log","value":"` + "```a```" + `"}]}]}`: "<p>" +
			"<strong>n</strong>: 3</p><p><strong>Log</strong></p><pre><code>a</code></pre>",
	} {
		wantHTML(t, body, want)
	}
}
