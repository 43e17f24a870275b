// Package excerpt recognises a title that was taken from a text.
package excerpt

import (
	"strings"
	"unicode"
)

// maxPieces bounds how often emphasis may split a word, which keeps the search linear.
const maxPieces = 8

// Repeats reports whether title is an excerpt of text, or quotes all of it.
//
// Clients make excerpts of Markdown as it is shown, and cut them anywhere. So only letters and digits count, the text
// may have other words between the title's, such as the address of a link, and the last word may be cut short.
func Repeats(title, text string) bool {
	titleWords, textWords := wordsOf(title), wordsOf(text)
	if len(titleWords) == 0 || len(textWords) == 0 {
		return strings.Contains(text, title)
	}
	if len(textWords) < len(titleWords) && strings.Contains(spaced(titleWords), spaced(textWords)) {
		return true
	}
	for len(titleWords) > 0 && len(textWords) > 0 {
		used := spell(titleWords[0], textWords, len(titleWords) == 1)
		if used > 0 {
			titleWords = titleWords[1:]
		}
		textWords = textWords[max(used, 1):]
	}
	return len(titleWords) == 0
}

// spell returns how many of the first words make up word, or 0. It can take several, because emphasis may split one.
func spell(word string, words []string, mayBeCut bool) int {
	for i, next := range words[:min(len(words), maxPieces)] {
		if word == next || mayBeCut && strings.HasPrefix(next, word) {
			return i + 1
		}
		var found bool
		if word, found = strings.CutPrefix(word, next); !found {
			break
		}
	}
	return 0
}

func wordsOf(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func spaced(words []string) string { return " " + strings.Join(words, " ") + " " }
