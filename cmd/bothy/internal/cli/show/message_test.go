package show_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/bothy/cmd/bothy/internal/cli/show"
	"example.com/bothy/server/base/markdown"
)

func TestATerminalGetsProseWithoutItsMarksAndCodeAsItIs(t *testing.T) {
	t.Setenv("NO_COLOR", "")
	t.Setenv("TERM", "xterm")
	got := (&show.Printer{Terminal: true}).Message("head", "**\\[FIRING\\]** `a\\.b` 2 ** 3\n````\n```\n**a\\.b**\n````\nc\\.d")
	if want := "\x1b[1mhead\x1b[0m\n  \x1b[1m[FIRING]\x1b[0m `a\\.b` 2 ** 3\n  ````\n  ```\n  **a\\.b**\n  ````\n  c.d\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEscapedTextReadsAsItself(t *testing.T) {
	t.Setenv("NO_COLOR", "1")
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching("[[:punct:]a][[:punct:]a ]*a").Draw(t, "text")
		got := (&show.Printer{Terminal: true}).Message("", markdown.Bold(markdown.Escape(text)))
		if strings.TrimSpace(got) != text {
			t.Fatalf("%q gave %q", text, got)
		}
	})
}
