package optimize

import (
	"math"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// These are the guesses for what the statistics do not tell.
const (
	rangeShare   = 1.0 / 3
	patternShare = 0.1
	otherShare   = 0.5
	// computedShare is the least share of rows in which a function is taken to give a stated value.
	computedShare = 0.02
	daysInYear    = 365.25
)

// selectivity estimates the share of rows that meet all the conditions. Those that confine one column
// to ranges are taken together, and the rest as independent.
func selectivity(conditions []expr.Expr, columns columnLookup) float64 {
	share := 1.0
	var confining []expr.Expr
	for _, condition := range conditions {
		if confinedColumn(condition) != nil {
			confining = append(confining, condition)
		} else {
			share *= conditionShare(condition, columns)
		}
	}
	for _, known := range impliedByAll(confining) {
		share *= known.share(columns(known.column.ID))
	}
	return min(max(share, 0), 1)
}

// confinedColumn returns the column of a condition that says just what its constraint does, or nil.
func confinedColumn(condition expr.Expr) *expr.Column {
	var operand expr.Expr
	switch e := condition.(type) {
	case *expr.Compare:
		if _, constant := e.Right.(*expr.Constant); constant && e.Op != sql.OpNotEqual {
			operand = e.Left
		}
	case *expr.In:
		if !e.Not {
			operand = e.Operand
		}
	case *expr.IsNull:
		operand = e.Operand
	case *expr.And, *expr.Or:
		first := confinedColumn(e.Children()[0])
		differs := func(other expr.Expr) bool {
			column := confinedColumn(other)
			return column == nil || column.ID != first.ID
		}
		if first != nil && !slices.ContainsFunc(e.Children()[1:], differs) {
			return first
		}
	}
	column, _ := operand.(*expr.Column)
	return column
}

func conditionShare(condition expr.Expr, columns columnLookup) float64 {
	switch e := condition.(type) {
	case *expr.And:
		return selectivity(e.Operands, columns)
	case *expr.Or:
		missed := 1.0
		for i := range e.Operands {
			missed *= 1 - selectivity(e.Operands[i:i+1], columns)
		}
		return 1 - missed
	case *expr.Not:
		return 1 - selectivity(e.Children(), columns)
	case *expr.IsNull:
		return unless(e.Not, max(estimateExpr(e.Operand, columns).nulls, nullShare))
	case *expr.In:
		return unless(e.Not, min(float64(len(e.Values))*valueShare(e.Operand, columns), 1))
	case *expr.Compare:
		if e.Op == sql.OpNullSafeEqual && e.Left == e.Right {
			return 1
		}
		if e.Op != sql.OpEqual && e.Op != sql.OpNullSafeEqual && e.Op != sql.OpNotEqual {
			return rangeShare
		}
		if _, constant := e.Right.(*expr.Constant); constant {
			return unless(e.Op == sql.OpNotEqual, min(valueShare(e.Left, columns), otherShare))
		}
		values := commonValues(estimateExpr(e.Left, columns), estimateExpr(e.Right, columns))
		return unless(e.Op == sql.OpNotEqual, min(1/values, otherShare))
	case *expr.Call:
		if e.Function.Name == "LIKE" {
			return max(patternShare, valueShare(e.Args[0], columns))
		}
	}
	return otherShare
}

func unless(negated bool, share float64) float64 {
	if negated {
		return 1 - share
	}
	return share
}

// valueShare estimates the share of rows in which e has one stated value.
func valueShare(e expr.Expr, columns columnLookup) float64 {
	share := 1 / estimateExpr(e, columns).distinct
	if _, bare := e.(*expr.Column); !bare {
		return max(share, computedShare)
	}
	return share
}

// share estimates the share of rows that the constraint admits.
func (c *constraint) share(column columnEstimate) float64 {
	share := c.valueShare(column) * (1 - column.nulls)
	if c.null {
		share += column.nulls
	}
	return share
}

// valueShare estimates the share of a column's values that the constraint admits, taking them to be
// spread evenly. Statistics may lag, so a range beyond the known ones still counts for a value.
func (c *constraint) valueShare(column columnEstimate) float64 {
	share := 0.0
	for _, r := range c.ranges {
		covered := rangeShare
		switch {
		case r.Low.Null && r.High.Null:
			covered = 1
		case r.Low == r.High:
			covered = 0
		case column.low < column.high:
			step := 0.0
			if c.class() == types.Integral {
				step = 1
			}
			low, high := c.clip(r, column)
			covered = (high - low + step) / (column.high - column.low + step)
		}
		share += max(covered, 1/column.distinct)
	}
	return min(share, 1)
}

// clip returns the part of a column's known range that lies within r. Its ends cross if there is none.
func (c *constraint) clip(r catalog.Range, column columnEstimate) (low, high float64) {
	low, high = column.low, column.high
	if end := numberOf(c.class(), r.Low); !r.Low.Null && end > low {
		low = min(end, math.MaxFloat64)
	}
	if end := numberOf(c.class(), r.High); !r.High.Null && end < high {
		high = max(end, -math.MaxFloat64)
	}
	return low, high
}

// numberOf places a value on a line. All strings are at zero.
func numberOf(class types.Class, value types.Value) float64 {
	if class == types.Integral {
		return value.Int.Float64()
	}
	return value.Float
}

// filteredColumn estimates a column after conditions have left some of the rows.
func filteredColumn(id expr.ColumnID, conditions []expr.Expr, columns columnLookup, before, after float64) columnEstimate {
	column := columns(id)
	if known := constraintOn(impliedByAll(conditions), id); known != nil && len(known.ranges) > 0 {
		values, rows := known.valueShare(column), known.share(column)
		if column.low < column.high {
			ends := catalog.Range{Low: known.ranges[0].Low, High: known.ranges[len(known.ranges)-1].High}
			column.low, column.high = known.clip(ends, column)
		}
		column.distinct, column.domain = clampRows(column.distinct*values), clampRows(column.domain*values)
		column.liveRows, before = clampRows(column.liveRows*rows), clampRows(before*rows)
		if !known.null {
			column.nulls = 0
		}
	}
	return column.sampled(before, after/before)
}

// estimateExpr estimates the values of an expression from those of its columns.
func estimateExpr(e expr.Expr, columns columnLookup) columnEstimate {
	switch e := e.(type) {
	case *expr.Column:
		return columns(e.ID)
	case *expr.Constant:
		constant := opaque(nil, 1)
		if e.Value.Null {
			constant.nulls = 1
		}
		return constant
	}
	var operands []columnEstimate
	estimate := opaque(nil, 1)
	for _, id := range expr.Columns(e) {
		operand := columns(id)
		if operands = append(operands, operand); operand.distinct >= estimate.distinct {
			estimate = operand
		}
	}
	limit := resultCount(e, estimate)
	estimate.distinct = min(combinations(operands), limit)
	estimate.domain = min(max(estimate.domain, estimate.distinct), limit)
	estimate.low, estimate.high = 0, 0
	return estimate
}

// partCounts holds the functions that give one of a few parts of a date or time.
var partCounts = map[string]float64{
	"quarter": 4, "month": 12, "week": 53, "day": 31, "dayofmonth": 31, "dayofweek": 7, "weekday": 7, "hour": 24, "minute": 60,
}

// resultCount bounds the values of e by its form. operand is its column with the most values.
func resultCount(e expr.Expr, operand columnEstimate) float64 {
	if e.Type().Kind == types.Boolean {
		return 2
	}
	switch e := e.(type) {
	case *expr.Case:
		computed := func(when expr.When) bool { return len(expr.Columns(when.Result, e.Else)) > 0 }
		if !slices.ContainsFunc(e.Whens, computed) {
			return float64(len(e.Whens) + 1)
		}
	case *expr.Call:
		if count, known := partCounts[e.Function.Name]; known {
			return count
		}
		if e.Function.Name == "year" && operand.low < operand.high {
			return math.Ceil((operand.high - operand.low + 1) / float64(e.Args[0].Type().TicksPerDay()) / daysInYear)
		}
	}
	return maxRows
}
