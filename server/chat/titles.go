package chat

import (
	"strings"
	"unicode"

	"example.com/bothy/server/base/ids"
)

// titleSource is the message that a thread's title may have been taken from: the one that the thread grew from,
// or else its first. Deleting it clears a title that repeats it.
type titleSource struct {
	id   ids.ID
	text string
}

// isRepeatedBy reports whether title is an excerpt of the text, or quotes all of it. Clients make excerpts of the
// text as it is shown, and cut them anywhere. So only letters and digits count, and the text may have more of them
// between the title's words, such as the address of a link.
func (s titleSource) isRepeatedBy(title string) bool {
	titleWords, textWords := wordsOf(title), wordsOf(s.text)
	if len(titleWords) == 0 || len(textWords) == 0 {
		return strings.Contains(s.text, title)
	}
	if len(textWords) < len(titleWords) && strings.Contains(spaced(titleWords), spaced(textWords)) {
		return true
	}
	rest, found := strings.Join(textWords, ""), true
	for i := 0; i < len(titleWords) && found; i++ {
		_, rest, found = strings.Cut(rest, titleWords[i])
	}
	return found
}

func wordsOf(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func spaced(words []string) string { return " " + strings.Join(words, " ") + " " }
