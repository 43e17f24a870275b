package format

import (
	"fmt"
	"slices"
	"sort"
	"strings"

	"example.com/bothy/server/base/markdown"
)

// itemBreak begins a further line of a list item.
const itemBreak = "\n  "

// When a message is too long, each of its texts is cut to one width in bytes, within these bounds.
const (
	// minDescription is the width below which descriptions are left out, as they would say nothing.
	minDescription = 80
	// minText is what summaries, values, labels and shared texts always keep, because they say what and where.
	minText = 1500
)

// render lays the notification out in at most limit bytes. What does not fit goes in this order: the ends
// of the longest texts, descriptions, resolved alerts from the end, firing alerts from the end, the footer,
// the end of the rest.
func (n *notification) render(limit int) string {
	total := len(n.alerts) + n.truncated
	name := "Alertmanager"
	if n.sender == Grafana {
		name = "Grafana"
	}
	shared := n.common()
	m := alertMessage{
		header: fmt.Sprintf("**%s** %s (%s)", n.state, markdown.EscapeAll(n.title), markdown.Count(total, "alert")),
		shared: details{description: markdown.EscapeAll(shared.description), labels: shared.labels.line()},
		more:   total,
		footer: markdown.Prefixed("\n\n"+name+": ", markdown.Autolink(n.url)),
	}

	// Only as many items are made as can fit at their shortest, however many alerts there are.
	var shown []int
	size := m.size(0) - len(moreAlerts(m.more))
	m.items = make([]*item, len(n.alerts))
	for _, status := range []string{firing, resolved} {
		for i := 0; i < len(n.alerts) && size <= limit; i++ {
			if n.alerts[i].status == status {
				m.items[i] = n.item(n.alerts[i], shared)
				shown, size, m.more = append(shown, i), size+m.items[i].size(0), m.more-1
			}
		}
	}
	for len(shown) > 0 && size+len(moreAlerts(m.more)) > limit {
		last := shown[len(shown)-1]
		shown, size, m.more = shown[:len(shown)-1], size-m.items[last].size(0), m.more+1
		m.items[last] = nil
	}
	m.items = slices.DeleteFunc(m.items, func(it *item) bool { return it == nil })
	if size+len(moreAlerts(m.more)) > limit {
		m.footer = ""
	}
	return markdown.Shorten(m.within(limit), limit)
}

// alertMessage is the message for a notification, before its texts are cut.
type alertMessage struct {
	header string
	shared details
	items  []*item
	// more counts the alerts that have no item.
	more   int
	footer string
}

// within gives the message at the greatest width that fits limit, or else at its shortest.
func (m *alertMessage) within(limit int) string {
	width := limit
	if m.size(width) > limit {
		width = sort.Search(limit, func(width int) bool { return m.size(width+1) > limit })
	}
	var b strings.Builder
	b.Grow(m.size(width))
	m.each(width, func(md string, room int) { b.WriteString(markdown.Shorten(md, room)) })
	return b.String()
}

// A visitor takes a piece of a message and the most bytes that it may fill. One walk thus serves both to
// measure a message and to write it.
type visitor func(md string, room int)

func (visit visitor) whole(md string) { visit(md, len(md)) }

func (m *alertMessage) each(width int, visit visitor) {
	visit.whole(m.header)
	m.shared.each("\n", max(width, minText), visit)
	visit.whole("\n")
	for _, it := range m.items {
		it.each(width, visit)
	}
	visit.whole(moreAlerts(m.more))
	visit.whole(m.footer)
}

func (it *item) each(width int, visit visitor) {
	visit.whole(it.opening)
	visit(it.summary, max(width, minText))
	it.details.each(itemBreak, width, visit)
	visit.whole(it.links)
}

func (d details) each(lineBreak string, width int, visit visitor) {
	line := func(name, md string, room int) {
		if md != "" {
			visit.whole(lineBreak)
			visit.whole(name)
			visit(md, room)
		}
	}
	if width >= minDescription {
		line("", d.description, width)
	}
	line("Values: ", d.values, max(width, minText))
	line("Labels: ", d.labels, max(width, minText))
}

func (m *alertMessage) size(width int) (size int) {
	m.each(width, func(md string, room int) { size += min(len(md), room) })
	return size
}

func (it *item) size(width int) (size int) {
	it.each(width, func(md string, room int) { size += min(len(md), room) })
	return size
}

func moreAlerts(n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("\n- and %d more alerts", n)
}
