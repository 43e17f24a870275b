package chat

import (
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var mentionCases = map[string]string{
	"@sam":                            "sam",
	"@Sam, @robin and @SAM.":          "sam robin",
	"(@sam) **@robin** _@alex_":       "sam robin alex",
	"@sam.b-c_d...":                   "sam.b-c_d",
	"> @sam\r\n- @robin":              "sam robin",
	"`unclosed @sam":                  "sam",
	"`@sam` ``a ` @alex`` @robin":     "robin",
	"```\n@sam\n```\n@robin":          "robin",
	"> ~~~\n> @sam":                   "",
	"Text\n\n    @sam\n\n\t@robin":    "",
	"sam@example.com é@sam @@sam":     "",
	`\@sam https://example.com/@alex`: "",
	"@ @- @é":                         "",
}

func TestMentionedHandles(t *testing.T) {
	for content, want := range mentionCases {
		if got := strings.Join(mentionedHandles(content), " "); got != want {
			t.Errorf("%q: got %q, want %q", content, got, want)
		}
	}
}

func TestAnyHandleIsFoundInProseAndNotInCode(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		handle := rapid.StringMatching(`[a-z0-9]([a-z0-9._-]{0,62}[a-z0-9])?`).Draw(t, "handle")
		prose := rapid.StringMatching(`([\pL,.!]+ )*`).Draw(t, "before") + "@" + handle + rapid.StringMatching(`[,.!?:]?( \pL+)*`).Draw(t, "after")
		if got := mentionedHandles(prose); !slices.Equal(got, []string{handle}) {
			t.Fatalf("got %q", got)
		}
		if got := mentionedHandles("`" + prose + "`\n\n```\n" + prose); got != nil {
			t.Fatalf("got %q in code", got)
		}
	})
}

// The size is ten times the default limit, where a quadratic parser would take many minutes.
func TestMentionsAreFoundInLinearTime(t *testing.T) {
	const size = 640 << 10
	var runs strings.Builder
	for length := 1; runs.Len() < size/2; length++ {
		runs.WriteString(strings.Repeat("`", length) + " a")
	}
	for name, content := range map[string]string{
		"nested lists":      strings.Repeat("- ", size/4) + "x" + strings.Repeat("\n", size/2),
		"nested quotes":     strings.Repeat(">", size/2) + strings.Repeat("x\n", size/4),
		"escaped backticks": strings.Repeat("\\``\n", size/4),
		"unclosed spans":    "a" + runs.String() + strings.Repeat("\na", size/4),
	} {
		found := make(chan []string, 1)
		go func() { found <- mentionedHandles("@sam\n\n" + content + "\n\n@robin") }()
		select {
		case got := <-found:
			if !slices.Equal(got, []string{"sam", "robin"}) {
				t.Errorf("%s: got %q", name, got)
			}
		case <-time.After(30 * time.Second):
			t.Fatalf("%s: still running after 30 seconds", name)
		}
	}
}

func FuzzMentionedHandles(f *testing.F) {
	for content := range mentionCases {
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content string) {
		handles := mentionedHandles(content)
		for i, handle := range handles {
			if !strings.Contains(strings.ToLower(content), "@"+handle) || slices.Contains(handles[:i], handle) {
				t.Errorf("%q is not in the text, or is given twice", handle)
			}
		}
	})
}
