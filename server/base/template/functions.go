package template

import (
	"cmp"
	"strconv"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"

	"example.com/bothy/server/base/markdown"
)

// environment is built at its first use, as most servers have no template.
var environment = sync.OnceValues(func() (*cel.Env, error) {
	env, err := cel.NewEnv(
		cel.Variable("body", cel.DynType),
		cel.Variable("headers", cel.MapType(cel.StringType, cel.StringType)),
		cel.OptionalTypes(),
		cel.CrossTypeNumericComparisons(true),
		ext.Strings(),
		ext.Bindings(),
		textFunction("escape", 1, func(s []string) string { return escapeLines(s[0]) }),
		textFunction("code", 1, func(s []string) string { return markdown.Code(s[0]) }),
		textFunction("codeBlock", 1, func(s []string) string { return "\n" + markdown.CodeBlock("", s[0]) + "\n" }),
		textFunction("link", 2, func(s []string) string { return markdown.Link(markdown.Escape(s[0]), s[1]) }),
		cel.Function("ignore", cel.Overload("ignore", []*cel.Type{cel.StringType}, cel.DynType,
			cel.UnaryBinding(func(reason ref.Val) ref.Val {
				return ignored{cmp.Or(reason.(types.String), "no reason given")}
			}))),
	)
	if err != nil {
		return nil, err
	}
	return guardCalls(env)
})

// ignored is the result of ignore(). Its Go type alone tells it from a string.
type ignored struct{ types.String }

// textFunction declares a function of values that are read as text.
func textFunction(name string, arity int, apply func([]string) string) cel.EnvOption {
	parameters := []*cel.Type{cel.DynType, cel.DynType}[:arity]
	return cel.Function(name, cel.Overload(name, parameters, cel.StringType, cel.FunctionBinding(func(args ...ref.Val) ref.Val {
		texts := make([]string, len(args))
		for i, arg := range args {
			var ok bool
			if texts[i], ok = textOf(arg); !ok {
				return types.NewErr("%s takes a string, a number, a boolean or null, not a %s", name, arg.Type().TypeName())
			}
		}
		return types.String(apply(texts))
	})))
}

// textOf shows a scalar. Null and an absent optional give the empty string.
func textOf(value ref.Val) (text string, ok bool) {
	switch v := value.(type) {
	case types.Null:
		return "", true
	case types.Double:
		return strconv.FormatFloat(float64(v), 'f', -1, 64), true
	case *types.Optional:
		if !v.HasValue() {
			return "", true
		}
		return textOf(v.GetValue())
	}
	s, ok := value.ConvertToType(types.StringType).(types.String)
	return string(s), ok
}

// escapeLines keeps the lines of a value. It trims them, so that it can stand between asterisks.
func escapeLines(s string) string {
	var b strings.Builder
	for line := range strings.Lines(strings.TrimSpace(markdown.Clean(s))) {
		b.WriteString(markdown.Escape(strings.TrimSpace(line)))
		b.WriteByte('\n')
	}
	return strings.TrimSuffix(b.String(), "\n")
}
