package markdown

import (
	"bufio"
	"html"
	"strings"

	"github.com/yuin/goldmark/ast"
	markup "github.com/yuin/goldmark/renderer/html"
)

// Excerpt returns the start of a message's first line as plain text, fit to be a title.
func Excerpt(message string) string {
	const maxRunes = 80
	line, _, _ := strings.Cut(strings.TrimSpace(message), "\n")
	if document, source := parse(line); document != nil {
		line = plainText(document, source)
	}
	runes := []rune(strings.Join(strings.Fields(line), " "))
	return string(runes[:min(len(runes), maxRunes)])
}

func plainText(document ast.Node, source []byte) string {
	// Only goldmark's HTML writer resolves backslashes and entities in one pass, as a page shows them.
	var escaped strings.Builder
	out := bufio.NewWriter(&escaped)
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		write := markup.DefaultWriter.Write
		if node.IsRaw() {
			write = markup.DefaultWriter.RawWrite
		}
		switch n := node.(type) {
		case *ast.Text:
			write(out, n.Value(source))
		case *ast.String:
			write(out, n.Value)
		}
		return ast.WalkContinue, nil
	})
	_ = out.Flush() // a strings.Builder takes everything
	return html.UnescapeString(escaped.String())
}
