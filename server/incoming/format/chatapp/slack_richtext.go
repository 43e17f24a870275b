package chatapp

import (
	"cmp"
	"strconv"
	"strings"

	"example.com/bothy/server/base/markdown"
	"example.com/bothy/server/incoming/format/loose"
	"example.com/bothy/server/incoming/format/mrkdwn"
)

// maxListIndent is the deepest level of Slack's lists.
const maxListIndent = 8

func (p page) richText(block loose.Value) {
	// Slack sends each level of a list as a list of its own.
	var list []string
	level, size := -1, 0
	for part := range block.Get("elements").Items() {
		if p.Overflows(size) {
			break
		}
		if part.Get("type").Is("rich_text_list") {
			indent := max(0, min(part.Int("indent"), level+1, maxListIndent))
			if items := p.richList(part, indent); items != "" {
				list, level, size = append(list, items), indent, size+len(items)
			}
			continue
		}
		p.Block(list...)
		list, level, size = nil, -1, 0
		switch part.Text("type") {
		case "rich_text_preformatted":
			p.Block(markdown.CodeBlock("", p.each(part.Get("elements"), "", p.spanText)))
		case "rich_text_quote":
			p.Block(markdown.Quote(p.spans(part, anywhere)))
		default:
			p.Block(p.spans(part, anywhere))
		}
	}
	p.Block(list...)
}

func (p page) richList(list loose.Value, level int) string {
	indent, ordered := strings.Repeat("    ", level), list.Get("style").Is("ordered")
	number := max(0, list.Int("offset"))
	return p.each(list.Get("elements"), "\n", func(item loose.Value) string {
		marker := "- "
		if number++; ordered {
			marker = strconv.Itoa(number) + ". "
		}
		text := p.spans(item, anywhere)
		if text == "" {
			return ""
		}
		return indent + marker + strings.ReplaceAll(text, "\n", "\n"+indent+strings.Repeat(" ", len(marker)))
	})
}

func (p page) table(rows loose.Value) {
	columns := 0
	for row := range rows.Items() {
		columns = max(columns, row.Len())
	}
	var lines []string
	size := 0
	for row := range rows.Items() {
		if p.Overflows(size) {
			break
		}
		if row.Len() == 0 {
			continue
		}
		line := "|" + p.each(row, "", func(cell loose.Value) string { return " " + p.cell(cell) + " |" })
		if lines == nil { // Markdown drops cells that have no head
			line += strings.Repeat(" |", columns-row.Len()) + "\n|" + strings.Repeat("---|", columns)
		}
		lines, size = append(lines, line), size+len(line)
	}
	p.Block(lines...)
}

func (p page) cell(cell loose.Value) string {
	if !cell.Get("elements").Present() {
		return markdown.Escape(p.dialect.Decode(cmp.Or(plainText(cell), cell.Text("value"))))
	}
	return markdown.OneLine(p.each(cell.Get("elements"), " ", func(part loose.Value) string {
		if part.Get("type").Is("rich_text_list") {
			return p.each(part.Get("elements"), ", ", func(item loose.Value) string { return p.spans(item, inCell) })
		}
		return p.spans(part, inCell)
	}))
}

// place says where spans will stand.
type place bool

const (
	anywhere place = false
	// inCell has no code, because a "|" in code would still end the cell.
	inCell place = true
)

type style struct {
	bold, italic, strike, code bool
	target                     string
}

// spans renders the styled pieces of a section. Neighbours of one style are joined first, so that
// they cannot add up to markup that neither holds.
func (p page) spans(section loose.Value, where place) string {
	var (
		out, run strings.Builder
		current  style
	)
	for e := range section.Get("elements").Items() {
		if p.Overflows(out.Len() + run.Len()) {
			break
		}
		text, s := p.Source(p.spanText(e)), e.Get("style")
		if text == "" {
			continue
		}
		next := style{bold: s.True("bold"), italic: s.True("italic"), strike: s.True("strike"), code: s.True("code") && where != inCell}
		if markdown.Linkable(e.Text("url")) {
			next.target, text = e.Text("url"), markdown.OneLine(text)
		}
		if next != current {
			current.write(&out, run.String())
			run.Reset()
		}
		run.WriteString(text)
		current = next
	}
	current.write(&out, run.String())

	var lines strings.Builder
	for line := range strings.Lines(out.String()) {
		lines.WriteString(strings.TrimLeft(line, " \t")) // indentation could open a code block
	}
	return strings.TrimSpace(lines.String())
}

// write styles each line by itself and leaves its outer spaces outside, as Markdown demands.
func (s style) write(out *strings.Builder, text string) {
	for line := range strings.Lines(markdown.Clean(text)) {
		words := strings.TrimSpace(line)
		if words == "" {
			out.WriteString(line)
			continue
		}
		before, after, _ := strings.Cut(line, words)
		md := markdown.Escape(words)
		if s.code {
			md = markdown.Code(words)
		}
		md = markdown.Link(md, s.target)
		if s.italic {
			md = "*" + md + "*"
		}
		if s.bold {
			md = markdown.Bold(md)
		}
		if s.strike {
			md = "~~" + md + "~~"
		}
		out.WriteString(before + md + after)
	}
}

func (p page) spanText(e loose.Value) string {
	switch e.Text("type") {
	case "emoji":
		return mrkdwn.Emoji(e.Text("name"))
	case "user", "usergroup", "broadcast":
		return "@" + cmp.Or(e.Text("user_id"), e.Text("usergroup_id"), e.Text("range"))
	case "channel":
		return "#" + e.Text("channel_id")
	case "date":
		return cmp.Or(e.Text("fallback"), mrkdwn.Time(e.Text("timestamp")))
	}
	return cmp.Or(p.dialect.Decode(e.Text("text")), e.Text("url"), e.Text("value"))
}
