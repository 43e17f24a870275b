package chat

import (
	"bytes"
	"context"
	"regexp"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"example.com/bothy/server/base/ids"
)

// mention is an @ that is not escaped and not part of an address, and the handle after it.
var mention = regexp.MustCompile(`(?:^|[^\pL\pN@/\\])@([A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?)`)

// markdown knows only what decides where code is. The parsers of links and emphasis take quadratic time.
var markdown = parser.NewParser(
	parser.WithBlockParsers(parser.DefaultBlockParsers()...),
	parser.WithInlineParsers(util.Prioritized(parser.NewCodeSpanParser(), 100)),
)

// mentions returns the principals that content mentions, in order.
func (s *Service) mentions(ctx context.Context, content string) ([]ids.ID, error) {
	handles := mentionedHandles(content)
	if len(handles) == 0 {
		return nil, nil
	}
	return s.log.DB.FindPrincipals(ctx, handles)
}

// mentionedHandles returns each handle that follows an @ outside code, once.
func mentionedHandles(content string) []string {
	if !mention.MatchString(content) {
		return nil
	}
	var handles []string
	seen := map[string]bool{}
	for _, match := range mention.FindAllSubmatch(withoutCode([]byte(content)), -1) {
		if handle := strings.ToLower(string(match[1])); !seen[handle] {
			seen[handle], handles = true, append(handles, handle)
		}
	}
	return handles
}

// withoutCode overwrites the code in source with spaces.
func withoutCode(source []byte) []byte {
	blank := func(s text.Segment) { copy(source[s.Start:s.Stop], bytes.Repeat([]byte{' '}, s.Stop-s.Start)) }
	_ = ast.Walk(markdown.Parse(text.NewReader(source)), func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		switch n := node.(type) {
		case *ast.CodeBlock, *ast.FencedCodeBlock:
			for i := 0; entering && i < n.Lines().Len(); i++ {
				blank(n.Lines().At(i))
			}
		case *ast.Text:
			if n.Parent().Kind() == ast.KindCodeSpan {
				blank(n.Segment)
			}
		}
		return ast.WalkContinue, nil
	})
	return source
}
