// Package chatapp renders bodies that were made for another chat service: Slack, with its relatives
// Mattermost and Rocket.Chat, and Discord.
//
// What only decorates (colours, icons, user names) or needs the other service (buttons without a URL,
// the choice of channel) is left out. Image blocks and members become links. An image that is written
// in Markdown, and all of Slack's markdown block, is passed on as in a native post.
package chatapp

import (
	"strings"

	"example.com/bothy/server/base/markdown"
	"example.com/bothy/server/incoming/format/loose"
	"example.com/bothy/server/incoming/format/mrkdwn"
)

// page is a message in the making.
type page struct {
	*markdown.Writer
	dialect mrkdwn.Dialect
}

// markup converts text that is written in the service's markup.
func (p page) markup(s string) string { return p.dialect.Convert(p.Source(s)) }

// label gives one line of plain text, linked to target if that is allowed.
func (p page) label(s, target string) string {
	// A zero-width space is how senders leave a required name empty.
	return markdown.Link(markdown.Escape(p.dialect.Plain(strings.Trim(p.Source(s), "\u200b"))), target)
}

// title is a bold label, also where the sender made it bold already.
func (p page) title(s, target string) string {
	if inner, ok := strings.CutPrefix(s, "**"); ok && strings.HasSuffix(inner, "**") {
		s = strings.TrimSuffix(inner, "**")
	}
	return markdown.Bold(p.label(s, target))
}

// link is a label that is worth nothing without its target.
func (p page) link(s, target string) string {
	if !markdown.Linkable(target) {
		return ""
	}
	return p.label(s, target)
}

// fields writes pairs of name and value, a line each where the value allows.
func (p page) fields(list loose.Value, nameMember string) {
	var lines []string
	for field := range list.Items() {
		name, value := p.title(field.Text(nameMember), ""), p.markup(strings.Trim(field.Text("value"), "\u200b"))
		if strings.Contains(value, "\n") {
			p.Block(lines...)
			p.Block(name, value)
			lines = nil
		} else if line := markdown.Join(": ", name, value); line != "" {
			lines = append(lines, line)
		}
	}
	p.Block(lines...)
}

// each renders the items of a list and joins those that give something, as far as they can be shown.
func (p page) each(list loose.Value, separator string, render func(loose.Value) string) string {
	var parts []string
	size := 0
	for item := range list.Items() {
		if p.Overflows(size) {
			break
		}
		if part := render(item); part != "" {
			parts, size = append(parts, part), size+len(part)
		}
	}
	return strings.Join(parts, separator)
}

// beside separates things that the other service shows side by side.
const beside = " · "
