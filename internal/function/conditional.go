package function

import (
	"tidemark/internal/types"
	"tidemark/internal/vector"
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
		if len(b.args) == 0 || !common.Kind.IsComparable() {
			return errArguments
		}
		for i := range b.Params {
			b.Params[i] = common
		}
		switch common.Class() {
		case types.Integral:
			return b.returns(common, toWide(func(f *frame) types.Int128 { return f.wide(winner(f)) }))
		case types.Floating:
			return b.returns(common, toFloat(func(f *frame) float64 { return f.float(winner(f)) }))
		default:
			return b.returns(common, toSlice(func(f *frame) []byte { return f.text(winner(f)) }))
		}
	}
}
