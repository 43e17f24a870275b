package markdown_test

import (
	"html"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"pgregory.net/rapid"

	"example.com/bothy/server/base/markdown"
)

func TestEscapedTextReadsAsItself(t *testing.T) {
	reader := goldmark.New(goldmark.WithExtensions(extension.Table, extension.Strikethrough, extension.Linkify))
	piece := rapid.SampledFrom(append(strings.Fields("a 1 ü _ * ~ ` \\ ! [ ] ( ) < > | # - + = : . @ & ; amp // www b.com https"), " ", "    ", "\t", "\n"))
	rapid.Check(t, func(t *rapid.T) {
		s := strings.Join(rapid.SliceOfN(piece, 1, 12).Draw(t, "pieces"), "")
		line := strings.TrimSpace(s)
		for _, md := range []string{markdown.Text(s), markdown.Escape(line), markdown.EscapeAll(line)} {
			var out strings.Builder
			if err := reader.Convert([]byte(md), &out); err != nil {
				t.Fatal(err)
			}
			got := strings.NewReplacer("<p>", "", "</p>", "", "<br>", "").Replace(out.String())
			if strings.Contains(got, "<") || words(html.UnescapeString(got)) != words(s) {
				t.Fatalf("%q became %q, which reads as %q", s, md, got)
			}
		}
	})
}

func words(s string) string { return strings.Join(strings.Fields(s), " ") }

func TestWriting(t *testing.T) {
	for _, c := range [][2]string{
		{markdown.Text("Done! 100% of max_open_files, a+b & c < d; @alex #1 1.5"), "Done! 100% of max_open_files, a+b & c < d; @alex #1 1.5"},
		{markdown.Link("a", "https://example.com/(x)?a=1&copy;"), `[a](https://example.com/\(x\)?a=1\&copy;)`},
		{markdown.Text("\x1b[1;32mok\x1b[0m\r\n\x1b]x"), "ok\n \\]x"},
		{markdown.Link("a", "//example.com"), "a"},
		{markdown.Link("a", "https:///path"), "a"},
		{markdown.Link("", "https://example.com"), "<https://example.com>"},
		{markdown.Autolink("mailto:sam@example.com"), ""},
		{markdown.Code("a`b"), "`` a`b ``"},
		{markdown.Shorten("aüü", 5), "aüü"},
		{markdown.Shorten("aüüü", 5), "a..."},
		{markdown.Shorten(`a\*bcd`, 5), "a..."},
		{markdown.Shorten("see https://example.com/long", 25), "see ..."},
		{markdown.Shorten("abc", 2), ".."},
		{markdown.Clip("üüüüü", 5), "üüüüü"},
		{markdown.Clip("üüüüüü", 5), "üü..."},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
