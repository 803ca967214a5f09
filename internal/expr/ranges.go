package expr

import (
	"tidemark/internal/sql"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// maxRangedValues is the longest list after IN that becomes ranges. A longer one is tested faster as it is.
const maxRangedValues = 32

// WithColumnRanges rewrites each comparison of a constant with a function that rises with a column,
// such as year(d) = 2031, as a range of that column. The value is the same for every row, but a
// range can skip partitions and blocks, and is cheaper to test.
func WithColumnRanges(e Expr) Expr {
	return Rewrite(e, func(e Expr) Expr {
		switch e := e.(type) {
		case *Compare:
			if _, plain := e.Left.(*Column); plain {
				return e
			}
			if c, ok := e.Right.(*Constant); ok && e.Op != sql.OpNullSafeEqual {
				if r := newRising(e.Left); r != nil {
					return r.compared(e.Op, c.Value)
				}
			}
		case *In:
			if r := newRising(e.Operand); r != nil && len(e.Values) <= maxRangedValues {
				ranges := make([]Expr, len(e.Values))
				for i, v := range e.Values {
					ranges[i] = r.compared(sql.OpEqual, v)
				}
				return negatedIf(e.Not, NewOr(ranges...))
			}
		}
		return nil
	})
}

// rising is a function of one DATE or DATETIME column that never falls, fails or makes NULL. It is
// inverted by binary search, so no function has to declare its inverse.
type rising struct {
	column    *Column
	class     types.Class
	evaluator *Evaluator
	batch     vector.Batch
}

func newRising(e Expr) *rising {
	inner := e
	for call, ok := inner.(*Call); ok; call, ok = inner.(*Call) {
		f := call.Function
		if !f.Rises || f.CanFail || f.MakesNulls {
			return nil
		}
		inner = call.Args[f.RisesWith]
		for i, arg := range call.Args {
			if i != f.RisesWith && !isConstant(arg) {
				return nil
			}
		}
	}
	column, ok := inner.(*Column)
	if !ok || inner == e || !column.typ.Kind.IsDate() {
		return nil
	}
	return &rising{
		column: column, class: e.Type().Class(), evaluator: Compile(e, []ColumnID{column.ID}),
		batch: vector.Batch{Len: 1, Columns: []*vector.Vector{new(vector.Vector)}},
	}
}

// above returns the range of the column in which the function is above target, or with orAt set
// not below it.
func (r *rising) above(target types.Value, orAt bool) Expr {
	least, greatest := r.column.typ.Range()
	low, high := int64(least.Lo), int64(greatest.Lo)+1
	for low < high {
		middle := low + (high-low)/2
		r.batch.Columns[0].ResetInts(1, middle, middle)
		result, _ := r.evaluator.Eval(&r.batch) // it cannot fail
		if order := types.Compare(r.class, result.Value(0), target); order > 0 || (orAt && order == 0) {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return compareWithPosition(sql.OpGreaterEqual, r.column, types.Position{Floor: types.Int128From(low), Exact: true})
}

func (r *rising) compared(op sql.Operator, target types.Value) Expr {
	switch op {
	case sql.OpGreater, sql.OpGreaterEqual:
		return r.above(target, op == sql.OpGreaterEqual)
	case sql.OpEqual:
		return NewAnd(r.compared(sql.OpGreaterEqual, target), r.compared(sql.OpLessEqual, target))
	default:
		return NewNot(r.compared(negated[op], target))
	}
}
