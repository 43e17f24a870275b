package show

import (
	"os"
	"regexp"
	"strings"

	"example.com/bothy/server/base/markdown"
)

// Message formats a message under its heading, which must already be free of control characters. Every line
// of the text is indented, so that it cannot imitate another message's heading. A pipe gets the raw Markdown.
func (p *Printer) Message(head, content string) string {
	var b strings.Builder
	b.WriteString(p.bold(head) + "\n")
	fence := ""
	for line := range strings.Lines(markdown.Clean(content)) {
		line = strings.TrimRight(line, " \n")
		switch mark := fenceMark.FindString(line); {
		case fence == "" && mark != "":
			fence = strings.TrimSpace(mark)
		case fence != "" && mark == line && strings.Contains(mark, fence):
			fence = ""
		case fence == "" && p.Terminal && !strings.HasPrefix(line, "    ") && !strings.HasPrefix(line, "\t"):
			line = p.prose(line)
		}
		b.WriteString(markdown.Prefixed("  ", line) + "\n")
	}
	return b.String()
}

var (
	fenceMark = regexp.MustCompile("^[ >]*(```+|~~~+)")
	// inline matches an escape, a code span or strong text.
	inline = regexp.MustCompile(`\\[[:punct:]]|` + "``.+?``|`[^`]+`" + `|\*\*(\\.|[^\\\s*])(\\.|[^\\])*?\*\*`)
)

// prose renders backslash escapes and bold text, which make an alert hard to read. Links are left as they
// are, so that their targets stay visible.
func (p *Printer) prose(line string) string {
	return inline.ReplaceAllStringFunc(line, func(match string) string {
		switch match[0] {
		case '\\':
			return match[1:]
		case '*':
			return p.bold(p.prose(match[2 : len(match)-2]))
		}
		return match
	})
}

func (p *Printer) bold(text string) string {
	if !p.Terminal || os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb" {
		return text
	}
	return "\x1b[1m" + text + "\x1b[0m"
}
