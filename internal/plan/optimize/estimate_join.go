package optimize

import (
	"math"
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
)

// leastUnmatched is the least share of its rows that an anti join is expected to keep.
const leastUnmatched = 0.1

// joinEstimate describes the result of a join.
type joinEstimate struct {
	rows float64
	// kept is the share of each side's rows that is in some row of the result, and padded the share
	// of the result that has NULLs for the side.
	kept, padded [2]float64
	keys         []plan.JoinKey
}

func (e *Estimator) join(join *plan.Join) joinEstimate {
	estimate, known := e.joins[join]
	if !known {
		keys, residual := splitKeys(join)
		left := plan.SetOf(join.Left.Columns())
		columns := func(id expr.ColumnID) columnEstimate {
			if left.Has(id) {
				return e.column(join.Left, id)
			}
			return e.column(join.Right, id)
		}
		estimate = estimateJoin(join.Kind, keys, residual, [2]float64{e.Rows(join.Left), e.Rows(join.Right)}, columns)
		e.joins[join] = estimate
	}
	return estimate
}

func estimateJoin(kind plan.JoinKind, keys []plan.JoinKey, residual []expr.Expr, rows [2]float64, columns columnLookup) joinEstimate {
	pairs := make([][2]columnEstimate, len(keys))
	var sides [2][]columnEstimate
	for i, key := range keys {
		pairs[i] = [2]columnEstimate{estimateExpr(key.Left, columns), estimateExpr(key.Right, columns)}
		for _, s := range plan.BothSides {
			sides[s] = append(sides[s], pairs[i][s])
		}
	}
	byKeys, byResidual := keyShare(pairs), selectivity(residual, columns)
	estimate := joinEstimate{keys: keys}
	if kind.Shows(plan.Left) && kind.Shows(plan.Right) {
		estimate.rows = rows[plan.Left] * rows[plan.Right] * byKeys * byResidual
	}
	for _, s := range plan.BothSides {
		// A row has a match if its key is among those of the other side, and one row of that key meets the residual.
		others := rows[s.Other()]
		values := min(combinations(sides[s.Other()]), others)
		matched := min(values*byKeys, 1) * -math.Expm1(others/values*math.Log1p(-byResidual))
		switch {
		case !kind.Shows(s):
		case kind == plan.MarkJoin || kind == plan.SingleJoin:
			return joinEstimate{rows: rows[plan.Left], kept: [2]float64{1, 1}}
		case kind.Shows(s.Other()) && kind.KeepsUnmatched(s):
			estimate.kept[s], estimate.rows = 1, max(estimate.rows+rows[s]*(1-matched), rows[s])
			estimate.padded[s.Other()] = max(rows[s]*(1-matched)/estimate.rows, leastUnmatched)
		case kind.Shows(s.Other()):
			estimate.kept[s] = matched
		case kind.KeepsUnmatched(s):
			estimate.kept[s] = max(1-matched, leastUnmatched)
			estimate.rows = rows[s] * estimate.kept[s]
		default:
			estimate.kept[s], estimate.rows = matched, rows[s]*matched
		}
	}
	return estimate
}

// joinColumn estimates a column of a join's result.
func (e *Estimator) joinColumn(join *plan.Join, id expr.ColumnID) columnEstimate {
	estimate, inputs := e.join(join), join.Children()
	for _, s := range plan.BothSides {
		input := *inputs[s]
		if plan.IndexOf(input.Columns(), id) < 0 {
			continue
		}
		before := e.column(input, id)
		after := before.sampled(e.Rows(input), estimate.kept[s])
		if len(estimate.keys) == 1 && isColumn(operandOf(estimate.keys[0], s), id) {
			// The rows of one value all match, or none does.
			after.distinct = clampRows(before.distinct * estimate.kept[s])
		}
		after.nulls = max(after.nulls, estimate.padded[s])
		return after
	}
	return opaque(join, 2) // the mark
}

func operandOf(key plan.JoinKey, s plan.Side) expr.Expr { return [2]expr.Expr{key.Left, key.Right}[s] }

func isColumn(e expr.Expr, id expr.ColumnID) bool {
	column, ok := e.(*expr.Column)
	return ok && column.ID == id
}

// commonValues is how many values the two sides of an equality draw from. The fewer values of one
// side are taken to be among those of the other, unless filters have thinned out both.
func commonValues(a, b columnEstimate) float64 {
	values := max(a.distinct, b.distinct, min(a.domain, b.domain), 1)
	if overlap := min(a.high, b.high) - max(a.low, b.low); overlap > 0 {
		// Where the ranges overlap, one side may have values between those of the other.
		values = max(values, a.domain*overlap/(a.high-a.low), b.domain*overlap/(b.high-b.low))
	}
	return values
}

// keyShare estimates the share of pairs of rows for which all the given equalities hold.
func keyShare(keys [][2]columnEstimate) float64 {
	share := 1.0
	for i, key := range keys {
		related := func(other [2]columnEstimate) bool {
			return other[0].source == key[0].source && other[1].source == key[1].source
		}
		if slices.ContainsFunc(keys[:i], related) {
			continue
		}
		independent, least, domains := 1.0, 1.0, [2]float64{1, 1}
		for _, part := range keys[i:] {
			if related(part) {
				values := commonValues(part[0], part[1])
				independent, least = independent*values, max(least, values)
				domains = [2]float64{domains[0] * part[0].domain, domains[1] * part[1].domain}
			}
		}
		share /= max(min(independent, referencedRows(key, domains)), least)
	}
	return share
}

// referencedRows bounds the values of a composite key by the rows of the source that the other refers
// to. That is the one with clearly more values in the key's columns, or else the smaller.
func referencedRows(key [2]columnEstimate, domains [2]float64) float64 {
	const clearly = 1.15
	for _, s := range plan.BothSides {
		if domains[s] > clearly*domains[s.Other()] {
			return key[s].sourceRows
		}
	}
	return min(key[0].sourceRows, key[1].sourceRows)
}
