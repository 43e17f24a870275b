package markdown

import (
	"strings"
	"unicode/utf8"
)

// Ellipsis marks the place where text was cut.
const Ellipsis = "..."

// longURL is the most that [Shorten] gives up to avoid cutting within a URL.
const longURL = 2 << 10

// Writer collects the blocks of a message and keeps no more of them than can be shown.
type Writer struct {
	limit int
	text  strings.Builder
}

// NewWriter returns a writer whose result has at most limit bytes.
func NewWriter(limit int) *Writer { return &Writer{limit: limit} }

// Block adds one block of Markdown, made of the lines that are not empty.
func (w *Writer) Block(lines ...string) {
	if w.Room() < 0 {
		return
	}
	block := strings.TrimSpace(Join("\n", lines...))
	if block != "" && w.Len() > 0 {
		w.text.WriteString("\n\n")
	}
	w.text.WriteString(block)
}

// Source cuts text that has yet to be converted, so that no work is spent on what cannot be shown.
// It leaves a wide margin, as converting can shrink text.
func (w *Writer) Source(s string) string {
	if w.Room() < 0 {
		return ""
	}
	return Shorten(s, w.maxSource())
}

// Overflows reports whether a block that has grown to size bytes is sure to be cut, so that the rest of it
// need not be made. It leaves the same margin as [Writer.Source].
func (w *Writer) Overflows(size int) bool { return w.Room() < 0 || size > w.maxSource() }

func (w *Writer) maxSource() int { return 8*w.limit + longURL }

// Len is the number of bytes written so far.
func (w *Writer) Len() int { return w.text.Len() }

// Room is the number of bytes that still fit. It is negative once the result will be cut.
func (w *Writer) Room() int { return w.limit - w.Len() }

// String gives the message, shortened to the limit.
func (w *Writer) String() string { return Shorten(w.text.String(), w.limit) }

// Shorten cuts md to at most limit bytes, between characters, and ends it with [Ellipsis].
func Shorten(md string, limit int) string {
	if len(md) <= limit {
		return md
	}
	end := limit - len(Ellipsis)
	if end <= 0 {
		return Ellipsis[:max(limit, 0)]
	}
	for end > 0 && !utf8.RuneStart(md[end]) {
		end--
	}
	kept := md[:end]
	// Half a URL would still become a link, to the wrong place.
	word := max(strings.LastIndexAny(kept, " \n")+1, len(kept)-longURL)
	if at := strings.Index(kept[word:], "://"); at >= 0 {
		kept = strings.TrimRight(kept[:word+at], "htps")
	}
	if escapes := len(kept) - len(strings.TrimRight(kept, `\`)); escapes%2 == 1 {
		kept = kept[:len(kept)-1]
	}
	return kept + Ellipsis
}

// Clip cuts plain text to at most limit characters, of which the last are [Ellipsis].
func Clip(s string, limit int) string {
	count, end := 0, 0
	for i := range s {
		if count <= limit-len(Ellipsis) {
			end = i
		}
		if count++; count > limit {
			return s[:end] + Ellipsis[:min(len(Ellipsis), max(limit, 0))]
		}
	}
	return s
}
