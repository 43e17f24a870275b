package template

import (
	"math"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// maxCallWork bounds the bytes that one call writes or compares.
const maxCallWork = 16 << 20

// callWork estimates the work of the functions that can do far more than read their arguments.
var callWork = map[string]func(args []ref.Val) uint64{
	"contains":    searchWork,
	"split":       searchWork,
	"replace":     func(args []ref.Val) uint64 { return searchWork(args) + receiverTimes(2)(args) },
	"join":        receiverTimes(1),
	"indexOf":     receiverTimes(1),
	"lastIndexOf": receiverTimes(1),
	"format":      func(args []ref.Val) uint64 { return digits(args[1]) },
}

func receiverTimes(operand int) func([]ref.Val) uint64 {
	return func(args []ref.Val) uint64 {
		if operand >= len(args) {
			return 0
		}
		return weight(args[0]) * weight(args[operand])
	}
}

// searchWork is the worst that Go's search for a text can do: to compare all of it at every position,
// which goes quickly but is quadratic.
func searchWork(args []ref.Val) uint64 {
	const bytesAtOnce = 256
	text, part := weight(args[0]), weight(args[1])
	return (max(text, part) - part) * (part / bytesAtOnce)
}

// digits counts the places that the doubles in a value take without an exponent: 1e308 has over 300.
func digits(value ref.Val) (count uint64) {
	switch v := value.(type) {
	case types.Double:
		_, bits := math.Frexp(float64(v))
		return uint64(max(bits, -bits) / 3)
	case traits.Iterable:
		object, isMap := v.(traits.Mapper)
		for items := v.Iterator(); items.HasNext() == types.True; {
			item := items.Next()
			if count += digits(item); isMap {
				count += digits(object.Get(item))
			}
		}
	}
	return count
}

// guardCalls makes the functions of callWork refuse beforehand. CEL charges for a call when it has
// returned, which is too late for one that takes all memory.
func guardCalls(env *cel.Env) (*cel.Env, error) {
	var guarded []cel.EnvOption
	for name, work := range callWork {
		function := env.Functions()[name]
		bindings, err := function.Bindings()
		if err != nil {
			return nil, err
		}
		for _, overload := range function.OverloadDecls() {
			for _, binding := range bindings {
				if binding.Operator == overload.ID() && binding.Unary == nil {
					guarded = append(guarded, cel.Function(name,
						cel.MemberOverload(overload.ID(), overload.ArgTypes(), overload.ResultType(), guard(binding, work))))
				}
			}
		}
	}
	return env.Extend(guarded...)
}

func guard(original *functions.Overload, work func([]ref.Val) uint64) cel.OverloadOpt {
	return cel.FunctionBinding(func(args ...ref.Val) ref.Val {
		switch {
		case work(args) > maxCallWork:
			return types.WrapErr(errTooCostly)
		case original.Binary != nil:
			return original.Binary(args[0], args[1])
		}
		return original.Function(args...)
	})
}
