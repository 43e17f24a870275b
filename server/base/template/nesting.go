package template

import (
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/decls"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/parser"
)

// maxNesting bounds how deep the lists and maps are that an expression builds. Those of the body do not count.
const maxNesting = 12

// typeBounder prepares a parsed expression for CEL's type checker, which cannot be interrupted and takes
// time and memory in the size of the types that it infers. A short expression can make those huge in three ways:
//
//   - It nests lists and maps, also through variables. Past maxNesting that is refused.
//   - It uses a type as both key and value of a map, which doubles it. So computed keys are wrapped in dyn().
//   - It leaves a type open, as in [], to be settled by later uses. So such expressions are wrapped in dyn() too.
//
// dyn() changes no value. It only leaves the check of a type to the run, as for everything in the body.
type typeBounder struct {
	factory   ast.ExprFactory
	source    *ast.SourceInfo
	functions map[string]*decls.FunctionDecl
	nextID    int64
	// scope lists the variables that macros have declared, the innermost last.
	scope []variable
	err   error
}

type variable struct {
	name  string
	depth int
}

// boundTypes rewrites parsed in place. It fails with an [*Error].
func boundTypes(env *cel.Env, parsed *ast.AST) error {
	b := typeBounder{factory: ast.NewExprFactory(), source: parsed.SourceInfo(), functions: env.Functions(), nextID: ast.MaxID(parsed)}
	b.depth(parsed.Expr())
	return b.err
}

// depth rewrites e and estimates how deeply its type is nested.
func (b *typeBounder) depth(e ast.Expr) (depth int) {
	switch e.Kind() {
	case ast.IdentKind:
		v, _ := b.lookup(e.AsIdent())
		depth = v.depth
	case ast.SelectKind:
		depth = max(b.depth(e.AsSelect().Operand())-1, 0)
	case ast.ListKind:
		depth = b.list(e)
	case ast.MapKind:
		depth = b.mapping(e)
	case ast.StructKind: // It would copy any value into a protobuf message, at no cost.
		b.refuse(e, `a template cannot build a message. Write a map, such as {"name": 1}`)
	case ast.CallKind:
		depth = b.call(e)
	case ast.ComprehensionKind:
		depth = b.comprehension(e.AsComprehension())
	}
	if depth > maxNesting {
		b.refuse(e, fmt.Sprintf("lists and maps are nested more than %d deep here. Build a flatter value", maxNesting))
	}
	return depth
}

func (b *typeBounder) refuse(e ast.Expr, why string) {
	if b.err == nil {
		b.err = errorAt(b.source, e.ID(), why)
	}
}

func (b *typeBounder) deepest(list []ast.Expr) (depth int) {
	for _, e := range list {
		depth = max(depth, b.depth(e))
	}
	return depth
}

func (b *typeBounder) list(e ast.Expr) int {
	elements := e.AsList().Elements()
	if len(elements) == 0 {
		b.makeDynamic(e)
	}
	return 1 + b.deepest(elements)
}

func (b *typeBounder) mapping(e ast.Expr) (depth int) {
	entries := e.AsMap().Entries()
	if len(entries) == 0 {
		b.makeDynamic(e)
	}
	for _, entry := range entries {
		pair := entry.AsMapEntry()
		depth = max(depth, b.depth(pair.Key()), b.depth(pair.Value()))
		b.key(pair.Key())
	}
	return 1 + depth
}

// key wraps a computed key. That also puts a price on hashing it, which CEL counts as one step.
func (b *typeBounder) key(e ast.Expr) {
	if e.Kind() != ast.LiteralKind {
		b.makeDynamic(e)
	}
}

func (b *typeBounder) call(e ast.Expr) int {
	call := e.AsCall()
	name, args := strings.TrimPrefix(call.FunctionName(), "."), call.Args() // Any global name can begin with a dot.
	depth := b.deepest(args)
	if call.IsMemberFunction() {
		depth = max(depth, b.depth(call.Target()))
		if qualified := strings.TrimPrefix(call.Target().AsIdent(), ".") + "." + name; b.functions[qualified] != nil {
			name = qualified // such as optional.none
		}
	}
	switch name {
	case operators.Add, operators.Conditional, operators.OptSelect: // These leave no type open.
		return depth
	case operators.Index, operators.OptIndex:
		b.key(args[1])
		if _, shadowed := b.lookup("headers"); args[0].AsIdent() == "headers" && !shadowed {
			return 0
		}
	}
	if slices.ContainsFunc(b.functions[name].OverloadDecls(), hasGenericResult) {
		b.makeDynamic(e)
	}
	return 0
}

func hasGenericResult(overload *decls.OverloadDecl) bool { return isGeneric(overload.ResultType()) }

func isGeneric(t *cel.Type) bool {
	return t.Kind() == cel.TypeParamKind || slices.ContainsFunc(t.Parameters(), isGeneric)
}

// comprehension handles what macros expand to. It leaves their own empty lists alone: the interpreter
// looks for those, and the expression cannot reach their types.
func (b *typeBounder) comprehension(c ast.ComprehensionExpr) int {
	accumulator, element := variable{name: c.AccuVar()}, variable{name: c.IterVar()}
	if c.AccuVar() == parser.HiddenAccumulatorName {
		element.depth = max(b.depth(c.IterRange())-1, 0)
	} else { // a binding, which loops over nothing
		accumulator.depth = b.depth(c.AccuInit())
	}
	outer := len(b.scope)
	b.scope = append(b.scope, accumulator, element)
	b.depth(c.LoopCondition())
	accumulator.depth = max(accumulator.depth, b.depth(c.LoopStep()))
	b.scope = append(b.scope[:outer], accumulator)
	depth := b.depth(c.Result())
	b.scope = b.scope[:outer]
	return depth
}

func (b *typeBounder) lookup(name string) (variable, bool) {
	for _, v := range slices.Backward(b.scope) {
		if v.name == name {
			return v, true
		}
	}
	return variable{}, false
}

// makeDynamic turns e into dyn(e), at the same place in the source.
func (b *typeBounder) makeDynamic(e ast.Expr) {
	inner := b.factory.NewUnspecifiedExpr(b.nextID)
	b.nextID++
	inner.SetKindCase(e)
	if place, ok := b.source.GetOffsetRange(e.ID()); ok {
		b.source.SetOffsetRange(inner.ID(), place)
	}
	e.SetKindCase(b.factory.NewCall(e.ID(), overloads.TypeConvertDyn, inner))
}
