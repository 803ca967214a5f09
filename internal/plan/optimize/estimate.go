package optimize

import (
	"math"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
)

// Estimates rest on row counts and declared keys. These are the guesses for what those do not tell.
const (
	equalSelectivity = 0.1
	otherSelectivity = 0.5
	groupsPerRow     = 0.1
	// maxRows keeps the product of two estimates finite.
	maxRows = 1e100
)

func clampRows(rows float64) float64 { return min(max(rows, 1), maxRows) }

// estimateRows guesses the rows of any node but an inner join from those of its inputs.
func (p *planner) estimateRows(node plan.Node, inputs []float64) float64 {
	var rows float64
	switch node := node.(type) {
	case *plan.Scan:
		rows = p.estimateScan(node)
	case *plan.Values:
		rows = float64(len(node.Rows))
	case *plan.Numbers:
		rows = float64(node.Count)
	case *plan.Filter:
		rows = inputs[0] * selectivity(node.Conditions...)
	case *plan.Aggregate:
		if len(node.Keys) > 0 {
			rows = inputs[0] * groupsPerRow
		}
	case *plan.Limit:
		rows = min(inputs[0], float64(node.Count))
	case *plan.Join:
		for _, s := range plan.BothSides {
			if node.Kind.KeepsUnmatched(s) || !node.Kind.Shows(s.Other()) {
				rows += inputs[s]
			}
		}
	default:
		for _, input := range inputs {
			rows += input
		}
	}
	return clampRows(rows)
}

func (p *planner) estimateScan(scan *plan.Scan) float64 {
	rows := float64(p.Env.RowCount(scan.Table)) * selectivity(scan.Filters...)
	if scan.Table.Schema.Model == catalog.Duplicate {
		return rows
	}
	constraints, keys := deriveConstraints(scan), 1.0
	for _, position := range scan.Table.Schema.Key {
		points, listed := catalog.PointsOn(constraints, position)
		if !listed {
			return rows
		}
		keys *= float64(len(points))
	}
	return min(rows, keys)
}

// selectivity guesses the share of rows that meet all the conditions.
func selectivity(conditions ...expr.Expr) float64 {
	share := 1.0
	for _, condition := range conditions {
		share *= conditionSelectivity(condition)
	}
	return share
}

func conditionSelectivity(condition expr.Expr) float64 {
	oneOf := func(values int, not bool) float64 {
		if not {
			return 1 - equalSelectivity
		}
		return min(float64(values)*equalSelectivity, otherSelectivity)
	}
	switch condition := condition.(type) {
	case *expr.Compare:
		if op := condition.Op; op == sql.OpEqual || op == sql.OpNullSafeEqual || op == sql.OpNotEqual {
			return oneOf(1, op == sql.OpNotEqual)
		}
	case *expr.In:
		return oneOf(len(condition.Values), condition.Not)
	case *expr.IsNull:
		return oneOf(1, condition.Not)
	}
	return otherSelectivity
}

// keyProfile is what is known of one side of a join key.
type keyProfile struct {
	// rows counts the rows of the key's source before any filter.
	rows float64
	// leading marks a value that its source is sorted or grouped by, and unique one that it never repeats.
	leading, unique bool
}

func (p *planner) profile(key expr.Expr, leaf subtree) keyProfile {
	profile := keyProfile{rows: leaf.rows, leading: true}
	column, bare := key.(*expr.Column)
	if !bare {
		return profile
	}
	if scan, position := sourceOf(leaf.node, column.ID); scan != nil {
		schema := scan.Table.Schema
		profile.rows = clampRows(float64(p.Env.RowCount(scan.Table)))
		profile.leading = len(schema.Key) > 0 && schema.Key[0] == position
		profile.unique = profile.leading && len(schema.Key) == 1 && schema.Model != catalog.Duplicate
	}
	return profile
}

// sourceOf finds the scan under node that produces a column, and its position in the schema. It
// does not look under an aggregation.
func sourceOf(node plan.Node, id expr.ColumnID) (*plan.Scan, int) {
	switch node := node.(type) {
	case *plan.Aggregate:
		return nil, 0
	case *plan.Scan:
		if position := positionOf(node, id); position >= 0 {
			return node, position
		}
	}
	for _, input := range node.Children() {
		if scan, position := sourceOf(*input, id); scan != nil {
			return scan, position
		}
	}
	return nil, 0
}

// keySelectivity is one over the number of distinct values that the two sides share. Where neither
// is known to be unique, the smaller table is taken for the one that the other refers to.
func keySelectivity(a, b keyProfile) float64 {
	switch {
	case a.unique && b.unique:
		return 1 / max(a.rows, b.rows)
	case a.unique:
		return 1 / a.rows
	case b.unique:
		return 1 / b.rows
	case a.leading || b.leading:
		return 1 / min(a.rows, b.rows)
	default:
		return 1 / math.Sqrt(min(a.rows, b.rows))
	}
}
