package template

import (
	"errors"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// A run is bounded by counting its work and not by a clock, so that a busy server refuses no body that an
// idle one takes.
const (
	// maxCost counts steps, and bytesPerStep bytes of text as one.
	maxCost      = 750_000
	bytesPerStep = 16
	// timeZoneCost pays for reading the rules of a zone from disk, which CEL does at each use.
	timeZoneCost = 50
	// maxValueSize bounds the bytes and items of any one value.
	maxValueSize = 2 << 20
	// maxValueDepth is far beyond the nesting of real bodies.
	maxValueDepth = 256
)

var errTooCostly = errors.New("it passes the cost limit. Use fewer loops and smaller parts of the body")

// sizes counts the bytes and items of a value at all depths. Lists and maps remember their count.
var sizes = types.NewSizeCalculator(types.SizeCalculatorStringUnitLength(1),
	types.SizeCalculatorMaxDepth(maxValueDepth), types.SizeCalculatorMaxTraversal(maxValueSize))

func limits(literals patterns) []cel.ProgramOption {
	return []cel.ProgramOption{
		cel.CustomDecoratorV2(literals.decorate), cel.CustomDecoratorV2(chargeConstants),
		cel.CostTracking(bySize{literals}), cel.CostLimit(maxCost),
		cel.MemoryTracking(types.MemoryTrackerSizeCalculator(sizes)), cel.MemoryLimit(maxValueSize),
	}
}

// chargeConstants makes a constant cost one step. CEL gives them away, even thousands in each turn of a loop.
func chargeConstants(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	if _, ok := step.(interpreter.InterpretableConst); ok {
		return chargedConstant{step}, nil
	}
	return step, nil
}

type chargedConstant struct{ interpreter.InterpretableV2 }

// Exec gives the constant.
func (c chargedConstant) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	frame.CostTracker().Qualify(c.ID())
	return c.InterpretableV2.Exec(frame)
}

// bySize prices calls by what they read and write. The body has no static type, so CEL would count most
// of them as one step however much text they copy.
type bySize struct{ literals patterns }

// CallCost gives the steps of a call that has returned.
func (b bySize) CallCost(function, _ string, args []ref.Val, result ref.Val) *uint64 {
	if failedWith(result, errTooCostly) { // A loop would go on after the error.
		return new(uint64(maxCost + 1))
	}
	cost, size := uint64(1), weight(result)
	for _, arg := range args {
		size += weight(arg)
	}
	switch function {
	case overloads.TypeConvertDyn: // Most of these are the typeBounder's.
		text, _ := result.(types.String)
		cost, size = 0, uint64(len(text))
	case operators.Equals, operators.NotEquals:
		size = max(size, min(deepWeight(args[0]), deepWeight(args[1])))
	case operators.In:
		size = max(size, min(deepWeight(args[0])*weight(args[1]), deepWeight(args[1])))
	case overloads.Contains, "split", "replace":
		size += searchWork(args)
	case "join": // This and format() can fail at their last item, and then have no result to charge for.
		size = max(size, deepWeight(args[0]))
	case "format":
		size = max(size, deepWeight(args[1])+digits(args[1]))
	case overloads.Matches:
		cost += b.literals.cost(args, result)
	default:
		if strings.HasPrefix(function, "get") && len(args) == 2 { // getHours("Europe/Berlin") and the like
			cost += timeZoneCost
		}
	}
	cost += size / bytesPerStep
	return &cost
}

func failedWith(result ref.Val, cause error) bool {
	failure, ok := result.(*types.Err)
	return ok && errors.Is(failure.Unwrap(), cause)
}

// weight counts the bytes of a text, or the items at the top of a list or map.
func weight(value ref.Val) uint64 {
	switch v := value.(type) {
	case types.String:
		return uint64(len(v))
	case *types.Optional:
		if v.HasValue() {
			return weight(v.GetValue())
		}
	case traits.Sizer:
		size, _ := v.Size().(types.Int)
		if _, growing := v.(traits.MutableLister); growing {
			// map() and filter() append without copying, but the memory limit measures their list again each time.
			return uint64(size) / 32
		}
		return uint64(size)
	}
	return 0
}

func deepWeight(value ref.Val) uint64 { return uint64(sizes.AggregateSize(value)) }
