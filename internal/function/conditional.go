package function

import (
	"math"
	"slices"

	"tidemark/internal/types"
	"tidemark/internal/vector"
	kernels "tidemark/internal/vector/kernel"
)

var conditionalFunctions = []definition{
	define("if", "(condition, a, b)", "a if the condition is true; b if it is false or NULL.",
		"if(2 > 1, 'yes', 'no')", "yes", nil),
	define("coalesce", "(x, ...)", "The first argument that is not NULL.", "coalesce(NULL, 7, 8)", "7", nil),
	define("ifnull nvl", "(x, otherwise)", "x, unless it is NULL.", "ifnull(NULL, 'none')", "none", nil),
	define("nullif", "(x, y)", "NULL if x equals y, else x.", "nullif(5, 5)", "NULL", nil),
	define("isnull", "(x)", "Whether x is NULL.", "isnull(1 / 0)", "1", nil),
	define("field", "(x, value, ...)", "The position of the first value that equals x, or 0.", "field('neap', 'ebb', 'neap')", "2", nil),
	define("elt", "(n, text, ...)", "The n-th text, or NULL if there is none.", "elt(2, 'ebb', 'neap')", "neap", nil),
	define("greatest", "(x, ...)", "The largest argument, or NULL if any is NULL.",
		"greatest(2, 4.5, 3)", "4.5", bindExtreme(1)),
	define("least", "(x, ...)", "The smallest argument, or NULL if any is NULL.",
		"least('neap', 'ebb')", "ebb", bindExtreme(-1)),
}

func bindExtreme(direction int) binder {
	winner := func(f *frame) int {
		best := 0
		for i := 1; i < len(f.args); i++ {
			if vector.Compare(f.args[i], f.row, f.args[best], f.row)*direction > 0 {
				best = i
			}
		}
		return best
	}
	return func(b *binding) error {
		var common types.Type
		for _, t := range b.Params {
			var err error
			if common, err = CommonType(common, t); err != nil {
				return err
			}
		}
		if len(b.args) == 0 || !common.IsComparable() {
			return errArguments
		}
		for i := range b.Params {
			b.Params[i] = common
		}
		switch common.Class() {
		case types.Integral:
			b.has(cheap)
			return b.returns(common, extremeInts(direction, toWide(func(f *frame) types.Int128 { return f.wide(winner(f)) })))
		case types.Floating:
			return b.returns(common, extremeFloats(direction))
		default:
			return b.returns(common, toSlice(func(f *frame) []byte { return f.text(winner(f)) }))
		}
	}
}

func extremeInts(direction int, byRow kernel) kernel {
	op := kernels.Least
	if direction > 0 {
		op = kernels.Greatest
	}
	return func(f *frame) {
		if slices.ContainsFunc(f.args, func(v *vector.Vector) bool { return v.Layout == vector.Wides }) {
			byRow(f)
			return
		}
		results, best := vector.LanesOf(f.intResults()), f.args[0].Lanes()
		for _, arg := range f.args[min(1, len(f.args)-1):] {
			kernels.Combine(op, results, best, arg.Lanes(), f.rows)
			best = results
		}
		f.giveAllInts()
	}
}

func extremeFloats(direction int) kernel {
	flip := int64(min(direction, 0)) // reverses the order of keys
	return func(f *frame) {
		out := f.out.ResetFloats(f.rows)
		copy(out, f.floats(0))
		for arg := 1; arg < len(f.args); arg++ {
			for i, x := range f.floats(arg) {
				best, better := math.Float64bits(out[i]), -kernels.Bit(types.FloatKey(x)^flip > types.FloatKey(out[i])^flip)
				out[i] = math.Float64frombits(best ^ (best^math.Float64bits(x))&better)
			}
		}
	}
}
