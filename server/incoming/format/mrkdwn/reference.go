package mrkdwn

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"example.com/bothy/server/base/markdown"
)

// cutAngles gives what stands between the "<" that opens s and its ">", and the size of the whole, or
// zero. It stops at the next "<", so no byte is searched twice.
func cutAngles(s string) (inner string, size int) {
	if !strings.HasPrefix(s, "<") {
		return "", 0
	}
	end := strings.IndexAny(s[1:], "<>") + 1
	if end <= 1 || s[end] != '>' {
		return "", 0
	}
	return s[1:end], end + 1
}

// reference reads what stands between angle brackets: a link, a mention, a date or a custom emoji.
// A mention becomes plain text, which notifies nobody.
func (d Dialect) reference(inner string) (text, target string, ok bool) {
	id, label, labelled := strings.Cut(d.Decode(inner), "|")
	label = withEmoji(label)
	switch {
	case strings.HasPrefix(id, "!date^"):
		seconds, _, _ := strings.Cut(strings.TrimPrefix(id, "!date^"), "^")
		return cmp.Or(label, Time(seconds)), "", true
	case strings.HasPrefix(id, "!--"):
		return "", "", false
	case strings.HasPrefix(id, "!"), strings.HasPrefix(id, "@"):
		name := cmp.Or(label, strings.TrimPrefix(id[1:], "subteam^"))
		return "@" + strings.TrimLeft(name, "@!&"), "", true
	case strings.HasPrefix(id, "#"):
		return "#" + cmp.Or(label, id[1:]), "", true
	case markdown.Linkable(id):
		return label, id, true
	case labelled && label != "" && (id == "" || strings.ContainsAny(id, ":/")): // a target that is not allowed
		return label, "", true
	case d == Discord:
		return discordReference(inner)
	}
	return "", "", false
}

func discordReference(inner string) (text, target string, ok bool) {
	kind, rest, _ := strings.Cut(inner, ":")
	value, _, _ := strings.Cut(rest, ":")
	switch {
	case value == "":
	case kind == "t":
		return Time(value), "", true
	case kind == "", kind == "a":
		return ":" + value + ":", "", true
	}
	return "", "", false
}

// Time shows a Unix time in seconds. Anything else is shown as it is.
func Time(seconds string) string {
	n, err := strconv.ParseInt(seconds, 10, 64)
	if err != nil {
		return seconds
	}
	return time.Unix(n, 0).UTC().Format("2006-01-02 15:04 MST")
}

// Caption gives the plain text of a title, in which only references and emoji are read, and the
// target of its first link.
func (d Dialect) Caption(s string) (text, target string) {
	var b strings.Builder
	for {
		at := strings.IndexByte(s, '<')
		if at < 0 {
			return withEmoji(b.String() + d.Decode(s)), target
		}
		b.WriteString(d.Decode(s[:at]))
		inner, size := cutAngles(s[at:])
		label, link, ok := d.reference(inner)
		if !ok {
			label, size = "<", 1
		}
		b.WriteString(cmp.Or(label, link))
		s, target = s[at+size:], cmp.Or(target, link)
	}
}
