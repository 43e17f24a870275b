package input_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"example.com/bothy/cmd/bothy/internal/input"
	"example.com/bothy/server/base/markdown"
)

func FuzzPlain(f *testing.F) {
	f.Add("\x1b[31mred\x1b]8;;https://example.com\x1b\\\r\n\xff\u009b")
	f.Fuzz(func(t *testing.T, output string) {
		text := input.Plain(output)
		if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return markdown.IsControl(r) && r != '\n' && r != '\t' }) {
			t.Errorf("%q gave %q", output, text)
		}
	})
}
