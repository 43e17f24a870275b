package format

import (
	"regexp"
	"strings"

	"example.com/bothy/server/base/markdown"
)

// hookToken matches a webhook's token, escaped or not, and any start of one that is long enough to
// help a guess.
var hookToken = regexp.MustCompile(`(bothy\\?_whi\\?_)[0-9A-Za-z]{12,}(?:\\?_[0-9A-Za-z]{6}\b)?`)

// redact hides webhook tokens, which senders repeat in their bodies. The result is never longer than s.
func redact(s string) string {
	if !strings.Contains(s, "_whi") {
		return s
	}
	return hookToken.ReplaceAllString(s, "${1}REDACTED")
}

func (m Message) redacted() Message {
	m.Content, m.Title = redact(m.Content), redact(m.Title)
	return m
}

// maxQuotedChars bounds what an error repeats of a request.
const maxQuotedChars = 200

// quotable makes a piece of a request fit to be repeated in an error.
func quotable(s string) string { return plainLine(s, maxQuotedChars) }

// plainLine makes one trimmed line of at most limit characters from foreign text.
func plainLine(s string, limit int) string {
	return redact(markdown.Clip(strings.TrimSpace(markdown.OneLine(s)), limit))
}
