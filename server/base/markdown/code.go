package markdown

import (
	"strings"
	"sync"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
)

// maxNesting bounds the quotes, lists and list items around a block. The parser passes every line to each
// of them, which would take quadratic time. Deeper markers are read as text.
const maxNesting = 20

// blockParser finds blocks and reads nothing within them, as all of goldmark's inline parsers can take
// quadratic time.
var blockParser = sync.OnceValue(func() parser.Parser {
	blocks := parser.DefaultBlockParsers()
	for i, block := range blocks {
		if block.Value == parser.NewListParser() || block.Value == parser.NewBlockquoteParser() {
			blocks[i].Value = shallow{block.Value.(parser.BlockParser)}
		}
	}
	return parser.NewParser(parser.WithBlockParsers(blocks...))
})

// shallow opens no container past maxNesting.
type shallow struct{ parser.BlockParser }

// Open implements [parser.BlockParser].
func (s shallow) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	depth := 0
	for n := parent; n.Parent() != nil; n = n.Parent() {
		depth++
	}
	// Within a list the parser opens nothing, but must be told of each further item.
	if depth >= maxNesting && parent.Kind() != ast.KindList {
		return nil, parser.NoChildren
	}
	return s.BlockParser.Open(parent, reader, pc)
}

// WithoutCode gives md with spaces in place of the text of its code blocks and code spans, in linear time.
func WithoutCode(md string) string {
	out := []byte(md)
	_ = ast.Walk(blockParser().Parse(text.NewReader(out)), func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering || n.Type() != ast.TypeBlock || n.Lines().Len() == 0 {
			return ast.WalkContinue, nil
		}
		start, stop := n.Lines().At(0).Start, n.Lines().At(n.Lines().Len()-1).Stop
		switch n.Kind() {
		case ast.KindCodeBlock, ast.KindFencedCodeBlock:
			blank(out[start:stop])
		case ast.KindParagraph, ast.KindTextBlock, ast.KindHeading:
			blankSpans(out[start:stop], md[start:stop])
		}
		return ast.WalkContinue, nil
	})
	return string(out)
}

// blankSpans blanks the code spans of a paragraph in out, which is a copy of it.
func blankSpans(out []byte, paragraph string) {
	// Knowing where the last run of each length is spares the search for a closing run that is not there.
	lastRun := map[int]int{}
	for at, length := nextRun(paragraph, 0); length > 0; at, length = nextRun(paragraph, at+length) {
		lastRun[length] = at
	}
	for i := 0; i < len(paragraph); {
		switch paragraph[i] {
		case '\\':
			i += 2
		case '`':
			_, opening := nextRun(paragraph, i)
			if i += opening; lastRun[opening] < i {
				continue
			}
			end, length := nextRun(paragraph, i)
			for length != opening {
				end, length = nextRun(paragraph, end+length)
			}
			blank(out[i:end])
			i = end + length
		default:
			i++
		}
	}
}

// nextRun finds the first run of backticks in s[from:]. Its length is zero if there is none.
func nextRun(s string, from int) (at, length int) {
	at = from + max(strings.IndexByte(s[from:], '`'), 0)
	return at, len(s) - at - len(strings.TrimLeft(s[at:], "`"))
}

func blank(text []byte) {
	for i := range text {
		text[i] = ' '
	}
}
