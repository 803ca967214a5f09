package function

import (
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// Mean binds the division of a DECIMAL total by a count, rounded once to the result's scale, as avg is.
func Mean(total, result types.Type) (*Bound, error) {
	b := binding{Bound: &Bound{Name: "mean", Params: []types.Type{total, largeType}, Strict: true, MakesNulls: true, CanFail: true}}
	b.origin = Origin{Kind: fromMean, Args: argsOfTypes(total, result)}
	return b.Bound, b.returns(result, toWide(func(f *frame) types.Int128 {
		if f.wide(1).IsZero() {
			f.null()
			return types.Int128{}
		}
		mean, fits := types.DivDecimals(f.wide(0), f.wide(1), int(result.Scale-total.Scale))
		if !fits || !result.Holds(mean) {
			f.fail(sqlerr.New(sqlerr.Overflow, "overflow in avg: the result is out of range for %s", result))
		}
		return mean
	}))
}
