package config

import (
	"regexp"
	"strings"
)

var pastName = regexp.MustCompile(`(?s)[^\w.-].*`)

// unknown describes a name that is none of known. With a space missing after the colon, a value
// becomes part of a YAML key, so only what looks like a name is repeated.
func unknown(what, name string, known []string) string {
	name = pastName.ReplaceAllString(name, "...")
	return "unknown " + what + " " + name + suggest(name, known)
}

// suggest returns a clause naming the candidate that text was probably meant to be, or nothing.
func suggest(text string, candidates []string) string {
	const longest = 100
	if len(text) > longest {
		return ""
	}
	text = strings.ToLower(text)
	best, least := "", len(text)/3+2
	for _, candidate := range candidates {
		lower := strings.ToLower(candidate)
		d := distance(text, lower)
		// The right name under the wrong section, or under none, is a matter of indentation.
		if strings.HasSuffix(lower, "."+text[strings.LastIndex(text, ".")+1:]) {
			d = min(d, 2)
		}
		if d < least {
			best, least = candidate, d
		}
	}
	if best == "" {
		return ""
	}
	return "; did you mean " + best + "?"
}

// distance counts the insertions, deletions and replacements that turn a into b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
