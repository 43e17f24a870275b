// Package mrkdwn turns the markup of Slack and Discord into Markdown, in time linear in the text.
//
// Tools that post to a Slack URL write Slack's mrkdwn, or real Markdown if they were made for
// Mattermost or Rocket.Chat, and nothing in a body says which. So only what mrkdwn reads differently
// is rewritten: headings, lists, tables, images, **bold** and [links](https://example.com) pass as they are.
package mrkdwn

import (
	"slices"
	"strings"

	"example.com/bothy/server/base/markdown"
)

// Dialect is the markup of one chat service.
type Dialect uint8

// The dialects.
const (
	Slack Dialect = iota
	Discord
)

// entities are the only three that Slack decodes.
var entities = strings.NewReplacer("&amp;", "&", "&lt;", "<", "&gt;", ">")

// Decode gives the text that s stands for, without reading any markup.
func (d Dialect) Decode(s string) string {
	if d != Slack {
		return s
	}
	return entities.Replace(s)
}

// Convert gives s as blocks of Markdown.
func (d Dialect) Convert(s string) string {
	var out strings.Builder
	write := func(block string) {
		if block != "" {
			out.WriteString(block)
			out.WriteByte('\n')
		}
	}
	// Unlike in Markdown, a fence can open and close anywhere in a line.
	for rest := markdown.Clean(s); rest != ""; {
		var prose, code string
		prose, rest, _ = strings.Cut(rest, "```")
		code, rest, _ = strings.Cut(strings.TrimLeft(rest, "`"), "```")
		rest = strings.TrimLeft(rest, "`")
		write(d.prose(prose))
		write(markdown.CodeBlock(splitLanguage(d.Decode(code))))
	}
	return strings.TrimSuffix(out.String(), "\n")
}

// languages may follow an opening fence. Any other text there is the first line of the code.
var languages = strings.Fields(`bash c console cpp csharp css diff dockerfile go hcl html ini java javascript js json
	kotlin markdown md php plaintext powershell py python ruby rust sh shell sql text toml ts txt typescript xml yaml yml`)

func splitLanguage(code string) (language, rest string) {
	if first, rest, _ := strings.Cut(code, "\n"); slices.Contains(languages, first) && !markdown.IsBlank(rest) {
		return first, rest
	}
	return "", code
}

// lineKind is the part that a line plays in Markdown's block structure.
type lineKind uint8

const (
	blank lineKind = iota
	paragraph
	quote
	listItem
	tableRow
	rule
)

// prose converts text outside of fences. In chat every line stands for itself, while Markdown lets a
// quote, list or table swallow the next line and a rule make a heading of the last: those are set apart.
func (d Dialect) prose(s string) string {
	var (
		out       []byte
		previous  lineKind
		quoteRest bool
	)
	for line := range strings.SplitSeq(strings.TrimSpace(s), "\n") {
		text := strings.TrimSpace(line)
		indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
		text, depth := d.cutQuote(text)
		quoteRest = quoteRest || depth == 3
		if d == Discord {
			text = strings.TrimPrefix(text, "-# ") // small print
		}
		kind := kindOf(text)
		switch {
		case depth > 0 || quoteRest:
			kind, indent = quote, ""
		case kind == paragraph && previous == listItem && indent != "":
			kind = listItem
		case kind == paragraph && previous == tableRow && strings.Contains(text, "|"):
			kind = tableRow
		case kind != previous && (kind != listItem || previous != paragraph) || kind == rule:
			indent = "" // would open a code block
		}
		if kind == blank && previous == blank {
			continue
		}
		if kind != blank && previous != blank && kind != previous && (previous != paragraph || kind == rule) {
			out = append(out, '\n')
		}
		if out = append(out, indent...); kind == quote {
			out = append(out, "> "...)
		}
		if kindOf(text) == rule {
			out = append(out, text...)
		} else {
			out = d.appendLine(out, text)
		}
		out, previous = append(out, '\n'), kind
	}
	return strings.TrimSuffix(string(out), "\n")
}

// cutQuote removes up to three quote marks. Three quote the rest of the text.
func (d Dialect) cutQuote(line string) (text string, depth int) {
	for ; depth < 3; depth++ {
		rest, ok := strings.CutPrefix(line, ">")
		if !ok && d == Slack {
			rest, ok = strings.CutPrefix(line, "&gt;")
		}
		if !ok {
			break
		}
		line = rest
	}
	return strings.TrimLeft(line, " "), depth
}

func kindOf(line string) lineKind {
	marker, _, spaced := strings.Cut(line, " ")
	number := strings.TrimLeft(marker, "0123456789")
	switch {
	case line == "":
		return blank
	case strings.Trim(line, "-") == "", strings.Trim(line, "=") == "", len(line) >= 3 && strings.Trim(line, "*") == "":
		return rule
	case spaced && (marker == "-" || marker == "*" || marker == "+" || number != marker && (number == "." || number == ")")):
		return listItem
	case line[0] == '|':
		return tableRow
	}
	return paragraph
}
