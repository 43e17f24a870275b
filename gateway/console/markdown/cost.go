package markdown

import (
	"strings"
	"sync"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// The parser is quadratic in places. These bounds are far above what people and tools write.
const (
	// maxScan bounds the bytes scanned if every mark of a block looks through that whole block.
	maxScan = 8 << 20
	// maxCells bounds tables, whose short rows are filled up to the width of their head.
	maxCells = 20_000
	// maxNesting bounds how often a line is passed to an open quote or list.
	maxNesting = 200_000
	// maxDepth bounds the quotes and lists that one line opens.
	maxDepth = 32
)

// affordable estimates from above whether a message is quick to parse.
func affordable(message string) bool {
	// Most messages could be one paragraph and still be quick, so their blocks need not be found.
	return blocksAffordable(message) && (countMarks(message)*len(message) <= maxScan || inlineScan([]byte(message)) <= maxScan)
}

// blocksAffordable estimates, in one pass, whether the blocks of a message are quick to find.
func blocksAffordable(message string) bool {
	var scan, cells, nesting, deepest int
	var block struct{ linkLines, columns int }
	for line := range strings.Lines(message) {
		// A blank line or a new item ends whatever paragraph is open.
		if rest, item := strings.CutPrefix(line, "- "); item != (strings.Trim(rest, " \t\r\n") == "") {
			block.linkLines, block.columns = 0, 0
		}
		// Each line that may belong to the definition of a link goes through the later lines twice.
		if block.linkLines > 0 || strings.Count(line, "[") > strings.Count(line, `\[`) {
			block.linkLines++
		}
		scan += 2 * block.linkLines
		block.columns = max(block.columns, strings.Count(line, "|")-strings.Count(line, `\|`))
		cells += block.columns

		depth, indent := depthOf(line)
		deepest = max(deepest, depth+indent/2)
		nesting += deepest
		if scan > maxScan || cells > maxCells || nesting > maxNesting || depth > maxDepth {
			return false
		}
	}
	return true
}

// outline finds the same blocks as engine and reads nothing within them. Asking it, instead of judging
// by the look of a line, means that a false fence or table hides no cost.
var outline = sync.OnceValue(func() parser.Parser {
	return newParser(parser.WithParagraphTransformers(util.Prioritized(extension.NewTableParagraphTransformer(), 200)))
})

// inlineScan adds up the cost of each paragraph, heading and cell. Code blocks cost nothing.
func inlineScan(source []byte) (scan int) {
	var ticks, pipes int
	_ = ast.Walk(outline().Parse(text.NewReader(source)), func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if entering && n.Type() == ast.TypeBlock && !n.IsRaw() {
			block := string(n.Lines().Value(source))
			scan += countMarks(block) * len(block)
			ticks, pipes = ticks+strings.Count(block, "`"), pipes+strings.Count(block, `\|`)
		}
		return ast.WalkContinue, nil
	})
	// Code in a cell is compared with the escaped pipes of all cells.
	return scan + ticks*pipes
}

// countMarks counts the characters at which the parser may look far ahead or back.
func countMarks(s string) (marks int) {
	for i := 0; i < len(s); i++ {
		switch s[i] {
		case '\\':
			i++
		case '[', ']', '(', '*', '_', '~', '<', '`':
			marks++
		}
	}
	return marks
}

// depthOf counts the markers of quotes and lists at the start of a line, and the columns of white space
// among them, which may continue further lists.
func depthOf(line string) (depth, indent int) {
	start := line[:len(line)-len(strings.TrimLeft(line, " \t>-+*0123456789.)"))]
	depth = strings.Count(start, ">")
	for marker := range strings.FieldsSeq(start) {
		if strings.ContainsAny(marker[len(marker)-1:], "-+*.)") {
			depth++
		}
	}
	return depth, strings.Count(start, " ") + 4*strings.Count(start, "\t")
}
