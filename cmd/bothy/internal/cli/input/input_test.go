package input_test

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"example.com/bothy/cmd/bothy/internal/cli/input"
	"example.com/bothy/cmd/bothy/internal/cli/show"
	"example.com/bothy/server/incoming/format/markdown"
)

func TestADurationReadsAsItIsShown(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		unit := rapid.SampledFrom([]time.Duration{time.Millisecond, time.Second, time.Minute, time.Hour, 24 * time.Hour}).Draw(t, "unit")
		want := unit * time.Duration(rapid.IntRange(0, 36500).Draw(t, "count"))
		if got, err := input.Duration(show.Duration(want)); err != nil || got != want {
			t.Fatalf("%s gave %v, %v", show.Duration(want), got, err)
		}
	})
	for _, text := range []string{"", "30", "-1h", "1.5d", "d"} {
		if d, err := input.Duration(text); err == nil {
			t.Errorf("%q gave %v", text, d)
		}
	}
}

func FuzzPlain(f *testing.F) {
	f.Add("\x1b[31mred\x1b]8;;https://example.com\x1b\\\r\n\xff\u009b")
	f.Fuzz(func(t *testing.T, output string) {
		text := input.Plain(output)
		if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return markdown.IsControl(r) && r != '\n' && r != '\t' }) {
			t.Errorf("%q gave %q", output, text)
		}
	})
}
