package template

import (
	"errors"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

const (
	// maxCost counts steps, and bytesPerStep bytes of text as one.
	maxCost      = 500_000
	bytesPerStep = 16
	// maxValueSize bounds the bytes and items of any one value.
	maxValueSize = 2 << 20
	// maxValueDepth is far beyond the nesting of real bodies.
	maxValueDepth = 256
	// maxProduct bounds the work of one call that multiplies the sizes of its operands.
	maxProduct    = 16 << 20
	maxRegexpSize = 256
)

var errTooCostly = errors.New("it passes the cost limit. Use fewer loops and smaller parts of the body")

func limits() []cel.ProgramOption {
	sizes := types.NewSizeCalculator(types.SizeCalculatorStringUnitLength(1),
		types.SizeCalculatorMaxDepth(maxValueDepth), types.SizeCalculatorMaxTraversal(maxValueSize))
	return []cel.ProgramOption{
		cel.CostTracking(bySize{}), cel.CostLimit(maxCost),
		cel.MemoryTracking(types.MemoryTrackerSizeCalculator(sizes)), cel.MemoryLimit(maxValueSize),
	}
}

// bySize prices calls that the checker could not resolve. The body has no static type, so that is
// most of them, and CEL would count each as one step however much text it copies.
type bySize struct{}

func (bySize) CallCost(_, _ string, args []ref.Val, result ref.Val) *uint64 {
	size := weight(result)
	for _, arg := range args {
		size += weight(arg)
	}
	cost := 1 + size/bytesPerStep
	return &cost
}

func weight(value ref.Val) uint64 {
	switch v := value.(type) {
	case types.String:
		return uint64(len(v))
	case traits.MutableLister: // what map() and filter() append to
		return 0
	case traits.Sizer:
		size, _ := v.Size().(types.Int)
		return uint64(size)
	}
	return 0
}

// multipliers gives, per function, the argument whose size multiplies that of the receiver.
var multipliers = map[string]int{"replace": 2, "join": 1, "indexOf": 1, "lastIndexOf": 1}

// guardProducts makes those functions refuse beforehand. CEL charges for a call when it has
// returned, which is too late for one that takes all memory.
func guardProducts(env *cel.Env) (*cel.Env, error) {
	var guarded []cel.EnvOption
	for name, operand := range multipliers {
		function := env.Functions()[name]
		bindings, err := function.Bindings()
		if err != nil {
			return nil, err
		}
		for _, overload := range function.OverloadDecls() {
			for _, binding := range bindings {
				if binding.Operator == overload.ID() && operand < len(overload.ArgTypes()) {
					guarded = append(guarded, cel.Function(name,
						cel.MemberOverload(overload.ID(), overload.ArgTypes(), overload.ResultType(), guard(binding, operand))))
				}
			}
		}
	}
	return env.Extend(guarded...)
}

func guard(original *functions.Overload, operand int) cel.OverloadOpt {
	return cel.FunctionBinding(func(args ...ref.Val) ref.Val {
		switch {
		case weight(args[0])*weight(args[operand]) > maxProduct:
			return types.WrapErr(errTooCostly)
		case original.Binary != nil:
			return original.Binary(args[0], args[1])
		}
		return original.Function(args...)
	})
}
