// Package markdown is the one writer behind every incoming format. It escapes values that are not
// Markdown in their source, checks links, and shortens what is too long.
//
// Its reader is CommonMark with tables, strikethrough, linkified URLs and hard line breaks.
package markdown

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// IsControl reports whether r steers a terminal, breaks a line or reorders the text around it.
func IsControl(r rune) bool {
	return unicode.IsControl(r) || r >= '\u061c' && (r == '\u2028' || r == '\u2029' || unicode.Is(unicode.Bidi_Control, r))
}

// IsWord reports whether r is a letter or a digit.
func IsWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// IsBlank reports whether s holds nothing that can be seen.
func IsBlank(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsSpace(r) && !IsControl(r) })
}

// OneLine turns each line break and each other control character of s into one space. It drops
// the colour codes of piped logs.
func OneLine(s string) string { return blankControls(s, false) }

// Clean is [OneLine] for text of several lines: it keeps tabs, and line breaks as "\n".
func Clean(s string) string { return blankControls(s, true) }

var colourCode = regexp.MustCompile(`\x1b\[[0-9;]*[mK]`)

func uncoloured(s string) string {
	if !strings.Contains(s, "\x1b") {
		return s
	}
	return colourCode.ReplaceAllString(s, "")
}

func blankControls(s string, keepLayout bool) string {
	return strings.Map(func(r rune) rune {
		switch {
		case !IsControl(r), keepLayout && r == '\t':
			return r
		case keepLayout && (r == '\n' || r == '\r'):
			return '\n'
		}
		return ' '
	}, strings.ReplaceAll(uncoloured(s), "\r\n", "\n"))
}

// EscapeAll puts s on one line with a backslash before every ASCII punctuation character.
func EscapeAll(s string) string {
	return backslash(OneLine(s), func(s string, i int) bool {
		return '!' <= s[i] && s[i] <= '~' && !IsWord(rune(s[i]))
	})
}

// Escape puts s on one line that reads as the same text wherever it is placed. It escapes only what
// could be markup, because people also read messages as source, in a terminal.
func Escape(s string) string {
	return backslash(OneLine(s), func(s string, i int) bool {
		// A final "!" would make an image of a link that follows.
		return isMarkup(s, i) || s[i] == '!' && i == len(s)-1
	})
}

// Text escapes s as whole paragraphs, keeping its lines.
func Text(s string) string {
	var b strings.Builder
	inParagraph := false
	for line := range strings.SplitSeq(strings.TrimSpace(Clean(s)), "\n") {
		words := strings.TrimLeft(line, " \t")
		if inParagraph { // elsewhere indentation would open a code block
			b.WriteString(line[:len(line)-len(words)])
		}
		b.WriteString(backslash(words, isMarkup))
		b.WriteByte('\n')
		inParagraph = words != ""
	}
	return strings.TrimSuffix(b.String(), "\n")
}

func backslash(s string, needed func(s string, i int) bool) string {
	var b strings.Builder
	done := 0
	for i := range len(s) {
		if needed(s, i) {
			b.WriteString(s[done:i])
			b.WriteByte('\\')
			done = i
		}
	}
	if b.Len() == 0 {
		return s
	}
	b.WriteString(s[done:])
	return b.String()
}

// isMarkup reports whether the byte at i could be read as markup, given that s may begin a line.
func isMarkup(s string, i int) bool {
	before, after := s[:i], s[i+1:]
	switch s[i] {
	case '\\', '`', '*', '[', ']', '~', '|':
		return true
	case '_':
		left, _ := utf8.DecodeLastRuneInString(before)
		return !IsWord(left) || !IsWord(first(after))
	case '<':
		return !strings.HasPrefix(after, " ")
	case '&':
		return IsEntityName(after)
	case '@': // an e-mail address
		return i > 0 && s[i-1] != ' ' || i == 0 && strings.Contains(after, ".")
	case ':': // a URL, or the rule under the head of a table
		return strings.HasPrefix(after, "//") || isIndent(before)
	case '.', ')': // a host name, or a numbered list
		return s[i] == '.' && strings.HasSuffix(before, "www") ||
			unicode.IsSpace(first(after)) && i > 0 && s[i-1] != ' ' && isIndent(strings.TrimRight(before, "0123456789"))
	case '#':
		return isIndent(before) && !IsWord(first(after))
	case '>', '-', '+', '=':
		return isIndent(before)
	}
	return false
}

// isIndent looks from the right, so that asking at every position of a line stays linear.
func isIndent(s string) bool { return strings.TrimRightFunc(s, unicode.IsSpace) == "" }

// first gives the first character of s, and a space for its end.
func first(s string) rune {
	for _, r := range s {
		return r
	}
	return ' '
}

// IsEntityName reports whether an ampersand before s could be read as a character reference.
func IsEntityName(s string) bool {
	end := strings.IndexFunc(s, func(r rune) bool { return r != '#' && !IsWord(r) })
	return end > 0 && s[end] == ';'
}
