package markdown

import (
	"net/url"
	"strings"
	"unicode"
)

// Bold makes one line of Markdown bold. A blank one gives the empty string.
func Bold(md string) string {
	if md = strings.TrimSpace(md); md == "" {
		return ""
	}
	return "**" + md + "**"
}

// IsWebURL reports whether s is an absolute http or https URL with a host that can stand between
// angle brackets.
func IsWebURL(s string) bool {
	scheme, _, _ := strings.Cut(s, "://")
	if !strings.EqualFold(scheme, "https") && !strings.EqualFold(scheme, "http") {
		return false
	}
	u := parseURL(s)
	return u != nil && u.Hostname() != ""
}

// IsTarget reports whether a link may lead to s: a web URL or a mail address.
func IsTarget(s string) bool {
	return IsWebURL(s) || strings.HasPrefix(s, "mailto:") && parseURL(s) != nil
}

func parseURL(s string) *url.URL {
	if strings.ContainsFunc(s, func(r rune) bool { return r == '<' || r == '>' || unicode.IsSpace(r) || IsControl(r) }) {
		return nil
	}
	u, _ := url.Parse(s) // nil is all that callers need to know
	return u
}

// Autolink gives a link that shows its own target, or the empty string if that is no web URL.
func Autolink(target string) string {
	if !IsWebURL(target) {
		return ""
	}
	return "<" + target + ">"
}

var (
	// Senders paste queries into their links without encoding them.
	unencoded = strings.NewReplacer(" ", "%20", "<", "%3C", ">", "%3E", `"`, "%22", "|", "%7C", "`", "%60", `\`, "%5C")
	// These would end the link early.
	parentheses = strings.NewReplacer("(", `\(`, ")", `\)`)
)

func encoded(target string) string { return unencoded.Replace(strings.TrimSpace(target)) }

// Linkable reports whether [Link] links to target: whether it passes [IsTarget] once it is encoded.
func Linkable(target string) bool { return IsTarget(encoded(target)) }

// Link links one line of Markdown to target. With a target that is not [Linkable] it gives the label
// alone, and with a blank label it shows the target.
func Link(label, target string) string {
	if label = strings.TrimSpace(label); target == "" {
		return label
	}
	target = encoded(target)
	switch {
	case !IsTarget(target):
		return label
	case label == "":
		return "<" + target + ">"
	}
	target = backslash(target, func(s string, i int) bool { return s[i] == '&' && IsEntityName(s[i+1:]) })
	return "[" + label + "](" + parentheses.Replace(target) + ")"
}

// Code shows s as code within a line.
func Code(s string) string {
	if s = OneLine(s); IsBlank(s) {
		return s
	}
	ticks := ticksAround(s, 1)
	if len(ticks) > 1 {
		s = " " + s + " "
	}
	return ticks + s + ticks
}

// CodeBlock shows s as a fenced block. The language is a single word, or empty.
func CodeBlock(language, s string) string {
	if IsBlank(s) {
		return ""
	}
	fence := ticksAround(s, 3)
	return fence + language + "\n" + strings.Trim(Clean(s), "\n") + "\n" + fence
}

// ticksAround gives a run of backticks that is longer than any in s.
func ticksAround(s string, atLeast int) string {
	run := 0
	for i := range len(s) {
		if run++; s[i] != '`' {
			run = 0
		}
		atLeast = max(atLeast, run+1)
	}
	return strings.Repeat("`", atLeast)
}

// Quote makes a block quote of md.
func Quote(md string) string {
	if md == "" {
		return ""
	}
	return "> " + strings.ReplaceAll(md, "\n", "\n> ")
}
