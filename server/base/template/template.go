// Package template compiles and runs the CEL expressions that templates are written in, within bounds
// that hold whoever wrote the expression and whatever body it meets.
package template

import (
	"errors"
	"fmt"
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// MaxSourceBytes bounds the text of an expression.
const MaxSourceBytes = 16 << 10

// Program is a checked expression. It is safe for concurrent use.
type Program struct {
	source  *ast.SourceInfo
	program cel.Program
}

// Error says what is wrong with an expression, and where. Message can quote the body.
type Error struct {
	// Line and Column count from one. They are zero if no one place is at fault.
	Line, Column int
	Message      string
}

// Error gives the place and the message.
func (e *Error) Error() string {
	if e.Line <= 0 {
		return e.Message
	}
	return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Message)
}

// Result is what an expression gave.
type Result struct {
	// Members are those of a native post. A lone string is given as content_md.
	Members map[string]string
	// Ignored is the argument of ignore(), if that was the result.
	Ignored string
}

const wantedResult = `give a string or a map such as {"content_md": "..."}`

// Compile checks source. It fails with an [*Error].
func Compile(source string) (*Program, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	parsed, issues := env.Parse(source)
	if issues.Err() != nil {
		return nil, firstOf(issues)
	}
	if err := boundTypes(env, parsed.NativeRep()); err != nil {
		return nil, err
	}
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return nil, firstOf(issues)
	}
	if kind := checked.OutputType().Kind(); !slices.Contains([]types.Kind{types.StringKind, types.MapKind, types.DynKind}, kind) {
		return nil, &Error{1, 1, fmt.Sprintf("the result is %s; %s", checked.OutputType(), wantedResult)}
	}
	literals, err := compilePatterns(checked.NativeRep())
	if err != nil {
		return nil, err
	}
	program, err := env.Program(checked, limits(literals)...)
	if err != nil {
		return nil, &Error{Message: err.Error()}
	}
	return &Program{checked.NativeRep().SourceInfo(), program}, nil
}

func firstOf(issues *cel.Issues) *Error {
	first := issues.Errors()[0]
	return &Error{first.Location.Line(), first.Location.Column() + 1, first.Message}
}

func errorAt(source *ast.SourceInfo, node int64, message string) *Error {
	at := source.GetStartLocation(node)
	return &Error{at.Line(), at.Column() + 1, message}
}

// Run evaluates the expression. It fails with an [*Error].
func (p *Program) Run(body ref.Val, headers map[string]string) (Result, error) {
	value, _, err := p.program.Eval(map[string]any{"body": body, "headers": headers})
	if err != nil {
		return Result{}, p.locate(err)
	}
	switch v := value.(type) {
	case types.String:
		return Result{Members: map[string]string{"content_md": string(v)}}, nil
	case ignored:
		return Result{Ignored: string(v.String)}, nil
	case traits.Mapper:
		return members(v)
	}
	return Result{}, &Error{Message: fmt.Sprintf("the result is %s; %s", value.Type().TypeName(), wantedResult)}
}

func members(object traits.Mapper) (Result, error) {
	result := Result{Members: map[string]string{}}
	for keys := object.Iterator(); keys.HasNext() == types.True; {
		key := keys.Next()
		text, ok := textOf(object.Get(key))
		if !ok {
			return Result{}, &Error{Message: fmt.Sprintf("the member %v of the result is not a string", key.Value())}
		}
		result.Members[fmt.Sprint(key.Value())] = text
	}
	return result, nil
}

func (p *Program) locate(err error) error {
	if _, ok := errors.AsType[interpreter.EvalCancelledError](err); ok {
		return &Error{Message: errTooCostly.Error()}
	}
	if failure, ok := errors.AsType[*types.Err](err); ok {
		return errorAt(p.source, failure.NodeID(), err.Error())
	}
	return &Error{Message: err.Error()}
}
