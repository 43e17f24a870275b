package markdown

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"
)

func TestRender(t *testing.T) {
	const out = `rel="noopener noreferrer nofollow" target="_blank"`
	for source, want := range map[string]string{
		"**a**\n~~b~~":                                 "<p><strong>a</strong><br>\n<del>b</del></p>",
		"<b onclick=x>a</b>":                           "<p>&lt;b onclick=x&gt;a&lt;/b&gt;</p>",
		"<script>\nx\n</script>":                       "<p>&lt;script&gt;<br>\nx<br>\n&lt;/script&gt;</p>",
		"[a](javascript:x) [b](/do/x) <data:x>":        "<p>a b data:x</p>",
		"![a](https://example.com/a.png)":              `<p><a href="https://example.com/a.png" class="image" ` + out + `>a</a></p>`,
		"[![a](https://a.example)](https://b.example)": `<p><a href="https://b.example" ` + out + `>a</a></p>`,
		"see https://example.com/?a=1&b=2":             `<p>see <a href="https://example.com/?a=1&amp;b=2" ` + out + `>https://example.com/?a=1&amp;b=2</a></p>`,
		"<https://example.com/?a&copy;>":               `<p><a href="https://example.com/?a&amp;copy;" ` + out + `>https://example.com/?a&amp;copy;</a></p>`,
		"sam@example.com":                              `<p><a href="mailto:sam@example.com" ` + out + `>sam@example.com</a></p>`,
		`https\:\/\/example\.com`:                      "<p>https://example.com</p>",
		"|a|\n|-:|":                                    "<table>\n<thead>\n<tr>\n<th align=\"right\">a</th>\n</tr>\n</thead>\n</table>",
	} {
		if got := strings.TrimSpace(string(Render(source))); got != want {
			t.Errorf("%q\n got %s\nwant %s", source, got, want)
		}
	}
}

func TestExcerpt(t *testing.T) {
	for message, want := range map[string]string{
		"\n**FIRING** a\\-b <i> & [c](https://example.com)\nmore": "FIRING a-b <i> & c",
		"# `a\\-b &lt;` &lt; \\&lt; <https://example.com>":        `a\-b &lt; < &lt; https://example.com`,
		strings.Repeat("[", 8<<10):                                strings.Repeat("[", 80),
	} {
		if got := Excerpt(message); got != want {
			t.Errorf("%.80q: got %q", message, got)
		}
	}
}

func asWritten(message string) bool {
	out := string(Render(message))
	return strings.HasPrefix(out, "<pre>") && !strings.HasPrefix(out, "<pre><code")
}

func TestWhatToolsSendIsFormatted(t *testing.T) {
	names, _ := filepath.Glob("../../../server/incoming/format/testdata/golden/*.md")
	if len(names) == 0 {
		t.Fatal("no messages found")
	}
	messages := []string{
		"|a|b|c|\n|-|-|-|\n" + strings.Repeat("| `shop` | **up** | [run](https://ci.example.com/42) |\n", 100),
		"```\n" + strings.Repeat("2027-01-01 12:00:00 [info] request_id=1 done (3 ms)\n", 150) + "```",
		"**Failed** [run](https://ci.example.com/42)\n```\n" +
			strings.Repeat("  File \"/app/my_shop/__init__.py\", line 7, in __call__: self._run_all(*args, **kwargs)[0]\n", 600) + "```",
		"|a|b|c|\n|-|-|-|\n" + strings.Repeat("| `shop_api` | **up** (3 ms) | [run_42](https://ci.example.com/runs/42) |\n", 800),
		"```\n" + strings.Repeat("Jan  2 09:00:00 web sshd[42]: session opened\n", 1400) + "```",
		strings.Repeat("-", 120) + "\n" + strings.Repeat(">", 8) + " quoted",
	}
	for _, name := range names {
		content, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		messages = append(messages, string(content))
	}
	for _, message := range messages {
		if asWritten(message) {
			t.Errorf("not formatted: %.80q", message)
		}
	}
}

// costly makes messages of about n bytes on which Markdown parsers are known to be slow.
var costly = map[string]func(n int) string{
	"brackets":   func(n int) string { return strings.Repeat("[", n/2) + strings.Repeat("]", n/2) },
	"open links": func(n int) string { return strings.Repeat("[a](", n/4) },
	"labels":     func(n int) string { return strings.Repeat("[a]\n", n/4) },
	"images":     func(n int) string { return strings.Repeat("![", n/6) + strings.Repeat("](a)", n/6) },
	"emphasis":   func(n int) string { return strings.Repeat("*a_ ", n/4) },
	"addresses":  func(n int) string { return strings.Repeat("a_", n/2) },
	"quotes":     func(n int) string { return strings.Repeat(">", n) },
	"lists":      func(n int) string { return strings.Repeat("- ", n/4) + "a" + strings.Repeat("\n", n/2) },
	"cells": func(n int) string {
		return strings.Repeat("|a", n/6) + "\n" + strings.Repeat("|-", n/6) + strings.Repeat("\na", n/6)
	},
	"references": func(n int) string {
		return "[a]: https://example.com/" + strings.Repeat("x", n/2) + strings.Repeat("\n\n[a]", n/10)
	},
	"titles": func(n int) string {
		return "[a]: https://example.com '" + strings.Repeat("x", n/2) + "'" + strings.Repeat("\n\n[a]", n/10)
	},
	"indents": func(n int) string {
		var out strings.Builder
		for i := 0; out.Len() < n/2; i++ {
			out.WriteString(strings.Repeat(" ", 2*i) + "- a\n")
		}
		return out.String() + strings.Repeat("\n", n/2)
	},
	"definitions": func(n int) string { return strings.Repeat("[a]: b\n", n/7) },
	"pipes":       func(n int) string { return "|a|\n|-|\n" + strings.Repeat("`\\|`\n", n/5) },
	"long label":  func(n int) string { return "[" + strings.Repeat("a\n", n/2) + "]" },
	"words":       func(n int) string { return strings.Repeat("www.a ", n/6) },
	"lines":       func(n int) string { return strings.Repeat("a\n", n/2) },
	"items":       func(n int) string { return strings.Repeat("- a\n", n/4) },
}

func TestCostlyMessagesAreShownAsWritten(t *testing.T) {
	for _, name := range []string{"brackets", "open links", "labels", "images", "emphasis", "addresses", "quotes", "lists", "cells", "references", "indents", "definitions", "long label", "pipes"} {
		if !asWritten(costly[name](64 << 10)) {
			t.Errorf("%s was parsed", name)
		}
	}
}

func TestFalseFencesAndTablesHideNoCost(t *testing.T) {
	rows := strings.Repeat("|*a_ [b](|\n", 4<<10)
	for _, start := range []string{
		"", "``` `\n", "    ```\n", "> ```\n", "- a\n  ```\n", "~~~\n```\n~~~\n", "````\n```\n````\n",
		"|a|b|\n|-|\n", "|-|\n", "[a]: b\n|-|\n", "|a|\n|-|\n> ", "|a|\n|-|\n# b\n",
	} {
		if !asWritten(start + rows) {
			t.Errorf("parsed after %q", start)
		}
	}
	if !asWritten("|a|\n|-|\n|" + costly["open links"](32<<10)) {
		t.Error("a costly cell was parsed")
	}
}

// BenchmarkCostly fills a message with the largest pieces of each kind that are still parsed.
func BenchmarkCostly(b *testing.B) {
	const size = 64 << 10
	for name, build := range costly {
		for piece := size; piece >= 64; piece /= 2 {
			if message := strings.Repeat(build(piece)+"\n\n", size/piece); affordable(message) {
				b.Run(fmt.Sprint(name, "/", piece), func(b *testing.B) {
					for b.Loop() {
						Render(message)
					}
				})
				break
			}
		}
	}
}

var (
	allowedTags = strings.Fields("a blockquote br code del em h1 h2 h3 h4 h5 h6 hr li ol p pre strong table tbody td th thead tr ul")
	allowedAttr = regexp.MustCompile(`(?is)^(href=(https?://|mailto:).*|class=(image|language-.*)|rel=.*|target=_blank|align=\w+|start=\d+)$`)
)

func FuzzRender(f *testing.F) {
	for _, seed := range []string{
		"<img src=x onerror=y>", "[a](java&#115;cript:x)", "![a][b]\n\n[b]: https://example.com 't\"'", "```\"><b>\nx", "<a@b.c> www.example.com",
		"|a|\n|:-:|\n|`|`|", "[![](https://a.b)](https://c.d)", "3. a\n   > b",
	} {
		f.Add(seed)
	}
	for _, build := range costly {
		f.Add(build(256))
	}
	f.Fuzz(func(t *testing.T, message string) {
		out := string(Render(message))
		if len(out) > 100*len(message)+16*maxCells {
			t.Fatalf("%d bytes became %d", len(message), len(out))
		}
		for tokens := html.NewTokenizer(strings.NewReader(out)); tokens.Next() != html.ErrorToken; {
			token := tokens.Token()
			if token.Type != html.TextToken && !slices.Contains(allowedTags, token.Data) {
				t.Fatalf("%s in %s", token, out)
			}
			for _, a := range token.Attr {
				if !allowedAttr.MatchString(a.Key + "=" + a.Val) {
					t.Fatalf("%s in %s", token, out)
				}
			}
		}
	})
}
