package show

import (
	"os"
	"strings"

	"example.com/bothy/server/incoming/format/markdown"
)

// Message lays a message out under its head, which must be safe already. Every line of the text is
// indented, so that none can pass for the head of another message.
func (p *Printer) Message(head, content string) string {
	if p.Terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" {
		head = "\x1b[1m" + head + "\x1b[0m"
	}
	var b strings.Builder
	b.WriteString(head + "\n")
	for line := range strings.Lines(markdown.Clean(content)) {
		b.WriteString(strings.TrimRight("  "+line, " \n") + "\n")
	}
	return b.String()
}
