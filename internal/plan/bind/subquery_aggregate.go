package bind

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// singleRowAggregation finds an aggregation without keys under node, if each node above it computes
// columns from its one row, adds another single row's, or tests it. It returns those nodes too, from the top down.
func singleRowAggregation(node plan.Node) (*plan.Aggregate, []plan.Node) {
	var above []plan.Node
	for {
		switch n := node.(type) {
		case *plan.Project, *plan.Filter, *plan.Sort:
		case *plan.Join:
			if n.Kind != plan.InnerJoin || len(n.Residual) > 0 || !hasOneRow(n.Right) {
				return nil, nil
			}
		case *plan.Limit:
			if n.Count == 0 || n.Offset > 0 {
				return nil, nil
			}
		case *plan.Aggregate:
			if len(n.Keys) == 0 {
				return n, above
			}
			if len(n.Calls) > 0 {
				return nil, nil
			}
		default:
			return nil, nil
		}
		above, node = append(above, node), *node.Children()[0]
	}
}

// correlatedAggregation aggregates once for all outer rows, grouped by the correlation. An outer row
// that finds no group must see the aggregates of no rows, so all that is above the aggregation moves
// above the join.
func (s *subquery) correlatedAggregation(aggregation *plan.Aggregate, above []plan.Node, selected plan.Column) (expr.Expr, error) {
	values := map[expr.ColumnID]expr.Expr{}
	for i, column := range aggregation.Output {
		var err error
		if values[column.ID], err = s.paddedAggregate(aggregation.Calls[i], column); err != nil {
			return nil, err
		}
	}
	groups, err := s.liftAggregate(aggregation, true)
	if err != nil {
		return nil, err
	}
	s.padded(groups.node)
	if err := s.postponeJoin(plan.LeftJoin, groups); err != nil {
		return nil, err
	}

	if err := s.postponeSingleRows(above); err != nil {
		return nil, err
	}
	values, conditions, err := inlineSingleRow(above, values)
	if err != nil {
		return nil, err
	}
	found, err := s.Build.Is(expr.NewAnd(conditions...), sql.IsTrue, false)
	switch {
	case err != nil || s.kind == sql.ExistsSubquery:
		return found, err
	case s.kind == sql.ScalarSubquery:
		return s.onlyIf(found, values[selected.ID])
	}
	equality, err := s.Build.Binary(sql.OpEqual, s.operand, values[selected.ID])
	if err != nil {
		return nil, err
	}
	return s.Build.Case(nil, []expr.When{{Condition: found, Result: equality}}, expr.NewBool(false))
}

// postponeSingleRows joins to the enclosing query the single rows that any of nodes adds.
func (s *subquery) postponeSingleRows(nodes []plan.Node) error {
	for _, node := range nodes {
		join, ok := node.(*plan.Join)
		if !ok {
			continue
		}
		row, err := s.lift(join.Right)
		if err != nil {
			return err
		}
		if !row.independent() {
			return unsupportedCorrelation("in two single rows that it joins")
		}
		if err := s.postponeJoin(plan.InnerJoin, row); err != nil {
			return err
		}
	}
	return nil
}

// paddedAggregate returns the value of a call's column, which is NULL where there were no rows.
func (p *planner) paddedAggregate(call plan.AggregateCall, column plan.Column) (_ expr.Expr, err error) {
	var empty expr.Expr
	switch {
	case call.Function.Nullable:
		return subqueryValue(column), nil
	case column.Type.Kind == types.Bitmap:
		empty, err = p.Build.Call("bitmap_empty")
	case column.Type.Kind == types.HLL:
		empty, err = p.Build.Call("hll_empty")
	default:
		empty = expr.NewConstant(column.Type, types.Value{})
	}
	if err != nil {
		return nil, err
	}
	return p.Build.Call("coalesce", subqueryValue(column), empty)
}

// inlineSingleRow applies nodes, listed from the top down, to one row whose columns have the given
// values. It returns those of the resulting row, and the conditions on which there is one.
func inlineSingleRow(nodes []plan.Node, values map[expr.ColumnID]expr.Expr) (map[expr.ColumnID]expr.Expr, []expr.Expr, error) {
	var conditions []expr.Expr
	for _, node := range slices.Backward(nodes) {
		var exprs []expr.Expr
		switch node := node.(type) {
		case *plan.Filter:
			exprs = node.Conditions
		case *plan.Project:
			exprs = node.Exprs
		case *plan.Aggregate:
			exprs = node.Keys
		default:
			continue
		}
		exprs, err := substitutedAll(exprs, values)
		if err != nil {
			return nil, nil, err
		}
		if _, filters := node.(*plan.Filter); filters {
			conditions = append(conditions, exprs...)
			continue
		}
		values = make(map[expr.ColumnID]expr.Expr, len(exprs))
		for i, column := range node.Columns() {
			values[column.ID] = exprs[i]
		}
	}
	return values, conditions, nil
}
