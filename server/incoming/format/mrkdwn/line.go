package mrkdwn

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"example.com/bothy/server/base/markdown"
)

// line converts the markup within one line. Each step reads at s[at], writes to out, and returns the
// number of bytes that it took.
type line struct {
	dialect Dialect
	s       string
	at      int
	out     []byte
	// bold and struck are one past the position in out of a mark that waits for its partner, or zero.
	bold, struck int
	// unclosed has the lengths of the runs of backticks that do not come again.
	unclosed []int
}

func (d Dialect) appendLine(out []byte, s string) []byte {
	l := line{dialect: d, s: s, out: out}
	for l.at < len(s) {
		l.at += l.step(s[l.at:])
	}
	return l.out
}

func (l *line) step(rest string) int {
	switch rest[0] {
	case '`':
		return l.code(rest)
	case '<':
		if inner, size := cutAngles(rest); size > 0 {
			if text, target, ok := l.dialect.reference(inner); ok {
				return l.write(size, markdown.Link(markdown.Escape(text), target))
			}
		}
		return l.lessThan(1)
	case '&':
		return l.entity(rest)
	case '*':
		return l.mark(rest, &l.bold)
	case '~':
		return l.mark(rest, &l.struck)
	case '_':
		// Slack has no __bold__, and tracebacks are full of __init__.py. A line of them stays a rule.
		size := runLength(rest)
		if l.dialect == Slack && size > 1 && size < len(l.s) {
			return l.write(size, strings.Repeat(`\_`, size))
		}
		return l.write(size, rest[:size])
	case '\\':
		return l.backslash(rest)
	case '!':
		if l.after(1) == '<' { // would make an image of the link
			return l.write(1, `\!`)
		}
	case ']':
		return l.closeBracket(rest)
	case ':':
		if symbol, size := cutEmoji(rest); size > 0 && !markdown.IsWord(l.before()) {
			return l.write(size, symbol)
		}
	case 'h':
		if strings.HasPrefix(rest, "https://") || strings.HasPrefix(rest, "http://") {
			return l.bareURL(rest)
		}
	}
	return l.write(1, rest[:1])
}

func (l *line) write(taken int, s string) int {
	l.out = append(l.out, s...)
	return taken
}

// before is the character that precedes the current one, or a space at the start of the line.
func (l *line) before() rune {
	if l.at == 0 {
		return ' '
	}
	r, _ := utf8.DecodeLastRuneInString(l.s[:l.at])
	return r
}

// after is the character that follows the next size bytes, or a space at the end of the line.
func (l *line) after(size int) rune {
	if l.at+size == len(l.s) {
		return ' '
	}
	r, _ := utf8.DecodeRuneInString(l.s[l.at+size:])
	return r
}

func runLength(s string) int { return len(s) - len(strings.TrimLeft(s, s[:1])) }

// code looks for a closing run of the same length. A search that has failed is not repeated, and runs are
// at most two long, as fences are gone.
func (l *line) code(rest string) int {
	size := runLength(rest)
	for end := size; !slices.Contains(l.unclosed, size); {
		next := strings.IndexByte(rest[end:], '`')
		if next < 0 {
			l.unclosed = append(l.unclosed, size)
			break
		}
		closing := runLength(rest[end+next:])
		if end += next + closing; closing == size {
			return l.write(end, l.dialect.Decode(rest[:end]))
		}
	}
	return l.write(size, strings.Repeat("\\`", size))
}

// mark handles Slack's *bold* and ~struck~. An opening mark is written escaped, which takes the same
// two bytes as the doubled mark that replaces it when its partner turns up.
func (l *line) mark(rest string, open *int) int {
	size := runLength(rest)
	before, after := l.before(), l.after(size)
	c := rest[:1]
	switch {
	case c == "~" && size > 2: // would open a fence
		return l.write(size, strings.Repeat(`\~`, size))
	case size > 1, unicode.IsSpace(before) && unicode.IsSpace(after), l.dialect == Discord && c == "*":
		return l.write(size, rest[:size])
	case *open > 0 && !unicode.IsSpace(before) && !markdown.IsWord(after):
		l.out[*open-1], *open = rest[0], 0
		return l.write(1, c+c)
	case l.dialect == Slack && !unicode.IsSpace(after) && !markdown.IsWord(before):
		*open = len(l.out) + 1
	}
	return l.write(1, `\`+c)
}

// backslash escapes in Discord. Slack has no escapes, so "\\host\_share\*.txt" keeps every character;
// only a row of a table needs one, for a "|" within a cell.
func (l *line) backslash(rest string) int {
	switch next := l.after(1); {
	case l.dialect == Discord && next != ' ', next == '|' && l.s[0] == '|':
		return l.write(2, rest[:2])
	case strings.ContainsRune("*_~`[]|", next):
		return l.write(2, `\\`+rest[:2])
	}
	return l.write(1, `\\`)
}

func (l *line) entity(rest string) int {
	if l.dialect == Slack {
		switch {
		case strings.HasPrefix(rest, "&lt;"):
			return l.lessThan(4)
		case strings.HasPrefix(rest, "&gt;"):
			return l.write(4, ">")
		case strings.HasPrefix(rest, "&amp;") && !markdown.IsEntityName(rest[5:]):
			return l.write(5, "&")
		}
	}
	return l.write(1, "&") // Markdown decodes what is left
}

func (l *line) lessThan(size int) int {
	if l.after(size) == ' ' {
		return l.write(size, "<")
	}
	return l.write(size, `\<`)
}

// closeBracket lets a Markdown link pass if it leads to the web or to a mail address. It also keeps
// "[prod]: down" from being read as the definition of a link, which shows nothing.
func (l *line) closeBracket(rest string) int {
	if strings.HasPrefix(rest, "]:") {
		return l.write(2, `]\:`)
	}
	target, isLink := strings.CutPrefix(rest, "](")
	if !isLink {
		return l.write(1, "]")
	}
	if inner, size := cutAngles(target); size > 0 && markdown.IsTarget(inner) {
		return l.write(2+size, rest[:2+size])
	}
	for _, scheme := range []string{"https://", "http://", "mailto:"} {
		if strings.HasPrefix(target, scheme) {
			return l.write(2, "](")
		}
	}
	return l.write(2, `]\(`)
}

// bareURL passes a URL untouched, since "*" and "~" in it are no marks.
func (l *line) bareURL(rest string) int {
	end, depth := 0, 0
	for ; end < len(rest) && strings.IndexByte(" \t<>`]", rest[end]) < 0; end++ {
		if rest[end] == '(' {
			depth++
		}
		if rest[end] == ')' {
			depth--
		}
		if depth < 0 || strings.HasPrefix(rest[end:], "&lt;") || strings.HasPrefix(rest[end:], "&gt;") {
			break
		}
	}
	url := strings.TrimRight(rest[:end], "*~_.,:!?")
	return l.write(len(url), l.dialect.Decode(url))
}
