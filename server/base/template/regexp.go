package template

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
)

const (
	// maxPatternBytes is checked first, as the size of a pattern's program is known only once it is built.
	maxPatternBytes = 1 << 10
	maxRegexpSize   = 256
	// matchWorkPerStep is how many pairs of a byte and an instruction count as one step.
	matchWorkPerStep = 128
)

var errPatternTooLarge = errors.New("the regular expression is too large. Use a shorter one, with fewer repeats and narrower ranges")

// pattern is a regular expression within the limits.
type pattern struct {
	*regexp.Regexp
	// size counts the instructions of its program.
	size uint64
}

func compilePattern(source string) (pattern, error) {
	if len(source) > maxPatternBytes || compileCost(source) > maxCost/4 {
		return pattern{}, errPatternTooLarge
	}
	size, err := types.RegexProgramSize(source)
	if err != nil {
		return pattern{}, fmt.Errorf("the regular expression is not valid: %w", err)
	}
	if size > maxRegexpSize {
		return pattern{}, errPatternTooLarge
	}
	re, err := regexp.Compile(source)
	return pattern{re, uint64(size)}, err
}

var ignoresCase = regexp.MustCompile(`\(\?[msU]*i`)

// compileCost estimates from above the steps that it takes to parse a pattern. Go copies the table of each
// Unicode class, and to ignore case it visits every character of each range.
func compileCost(source string) uint64 {
	const perClass, foldsPerStep, lastFolded = 500, 4, 0x1e943
	cost := maxRegexpSize/4 + len(source) + perClass*(strings.Count(source, `\p`)+strings.Count(source, `\P`))
	if ignoresCase.MatchString(source) {
		for _, rest := range strings.Split(source, "-")[1:] {
			cost += min(endOfRange(rest), lastFolded) / foldsPerStep
		}
	}
	return uint64(cost)
}

// endOfRange gives the character that s begins with, or the most that an escape without braces can name.
func endOfRange(s string) int {
	if hex, escaped := strings.CutPrefix(s, `\x{`); escaped {
		hex, _, _ = strings.Cut(hex, "}")
		end, _ := strconv.ParseUint(hex, 16, 24) // The parser refuses what is no number.
		return int(end)
	}
	end, _ := utf8.DecodeRuneInString(s)
	return max(int(end), 0o777)
}

// patterns holds the regular expressions that an expression gives as literals, compiled once.
type patterns map[string]pattern

// compilePatterns fails with an [*Error].
func compilePatterns(checked *ast.AST) (patterns, error) {
	literals, cost := patterns{}, uint64(0)
	for _, call := range ast.MatchDescendants(ast.NavigateAST(checked), ast.FunctionMatcher(overloads.Matches)) {
		args := call.AsCall().Args()
		arg := args[len(args)-1]
		source, isLiteral := arg.AsLiteral().(types.String)
		if _, done := literals[string(source)]; done || !isLiteral {
			continue
		}
		compiled, err := compilePattern(string(source))
		if cost += compileCost(string(source)); err == nil && cost > maxCost {
			err = errors.New("the regular expressions are too large in all. Use fewer or simpler ones")
		}
		if err != nil {
			return nil, errorAt(checked.SourceInfo(), arg.ID(), err.Error())
		}
		literals[string(source)] = compiled
	}
	return literals, nil
}

// decorate replaces CEL's matches(), which compiles its pattern at each call and at no cost.
func (p patterns) decorate(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	if call, ok := step.(interpreter.InterpretableCall); ok && call.Function() == overloads.Matches {
		return interpreter.NewCall(call.ID(), call.Function(), call.OverloadID(), call.Args(), p.matches), nil
	}
	return step, nil
}

func (p patterns) matches(args ...ref.Val) ref.Val {
	text, isText := args[0].(types.String)
	source, isSource := args[1].(types.String)
	if !isText || !isSource {
		return types.NewErr("matches takes strings, not %s and %s", args[0].Type().TypeName(), args[1].Type().TypeName())
	}
	re, isLiteral := p[string(source)]
	if !isLiteral {
		var err error
		if re, err = compilePattern(string(source)); err != nil {
			return types.WrapErr(err)
		}
	}
	if uint64(len(text))*re.size/matchWorkPerStep > maxCost {
		return types.WrapErr(errTooCostly)
	}
	return types.Bool(re.MatchString(string(text)))
}

// cost is what a call of matches() takes beyond reading its arguments.
func (p patterns) cost(args []ref.Val, result ref.Val) uint64 {
	source, _ := args[1].(types.String)
	if re, isLiteral := p[string(source)]; isLiteral {
		return weight(args[0]) * re.size / matchWorkPerStep
	}
	if failedWith(result, errPatternTooLarge) {
		return maxCost / 4 // Its program may have been built, and a loop goes on after an error.
	}
	return compileCost(string(source)) + weight(args[0])*maxRegexpSize/matchWorkPerStep
}
