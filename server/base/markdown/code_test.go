package markdown_test

import (
	"strings"
	"testing"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
	"pgregory.net/rapid"

	"example.com/bothy/server/base/markdown"
)

// marksInCode gives the offset of each @ that goldmark's own parsers take for code.
func marksInCode(md string) map[int]bool {
	marks := map[int]bool{}
	note := func(s text.Segment) {
		for i := s.Start; i < s.Stop; i++ {
			marks[i] = md[i] == '@'
		}
	}
	reference := parser.NewParser(parser.WithBlockParsers(parser.DefaultBlockParsers()...),
		parser.WithInlineParsers(util.Prioritized(parser.NewCodeSpanParser(), 100)))
	_ = ast.Walk(reference.Parse(text.NewReader([]byte(md))), func(node ast.Node, _ bool) (ast.WalkStatus, error) {
		switch n := node.(type) {
		case *ast.CodeBlock, *ast.FencedCodeBlock:
			for i := range n.Lines().Len() {
				note(n.Lines().At(i))
			}
		case *ast.Text:
			if n.Parent().Kind() == ast.KindCodeSpan {
				note(n.Segment)
			}
		}
		return ast.WalkContinue, nil
	})
	return marks
}

func TestWithoutCodeAgreesWithAFullParser(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"@", "@", "a", "`", "`", "``", "```", "~~~", `\`, " ", "    ", "\t", "\n", "\n", "\r\n", "> ", "- ", "1. ", "# ", "=", "<div>"})
	rapid.Check(t, func(t *rapid.T) {
		for _, parts := range rapid.SliceOfN(rapid.SliceOfN(pieces, 4, 24), 20, 20).Draw(t, "messages") {
			md := strings.Join(parts, "")
			if strings.Count(md, "- ")+strings.Count(md, "1. ")+strings.Count(md, "> ") > 10 {
				continue // It could pass the limit on nesting.
			}
			got, inCode := markdown.WithoutCode(md), marksInCode(md)
			for i := range len(md) {
				if md[i] == '@' && (got[i] == ' ') != inCode[i] {
					t.Fatalf("%q gave %q, which is wrong at %d", md, got, i)
				}
			}
		}
	})
}

func TestWithoutCodeInDeepLists(t *testing.T) {
	for _, depth := range []int{10, 11, 100} {
		markers := strings.Repeat("- ", depth)
		if got, want := markdown.WithoutCode(markers+"a `b` c\n- ~~~\n  d"), markers+"a ` ` c\n- ~~~\n   "; got != want {
			t.Errorf("%d deep: got %q", depth, got)
		}
	}
}
