package markdown

import "strings"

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

// affordable estimates from above, in one pass, whether a message is quick to parse.
func affordable(message string) bool {
	var scan, cells, nesting, deepest int
	var block struct{ bytes, marks, columns int }
	for line := range strings.Lines(message) {
		// A blank line or a new item ends whatever paragraph is open.
		if text, item := strings.CutPrefix(line, "- "); item != (strings.Trim(text, " \t\r\n") == "") {
			block.bytes, block.marks, block.columns = 0, 0, 0
		}
		marks := countMarks(line)
		scan += block.marks*len(line) + marks*(block.bytes+len(line))
		block.bytes, block.marks = block.bytes+len(line), block.marks+marks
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

// countMarks counts the characters at which the parser may look far ahead or back.
func countMarks(line string) (marks int) {
	for i := 0; i < len(line); i++ {
		switch line[i] {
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
