package rewrite

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
)

// maxAround bounds the joins and filters between an aggregation and the part of its input that a view stands for.
const maxAround = 16

// step is a filter or a join, and the input of it that leads on.
type step struct {
	node plan.Node
	side plan.Side
}

// regroupPart is regroup for a view of only some of the tables under an aggregation, whose arguments are all from those.
// The joins and filters between treat rows alike that agree in the columns which they use, so they can take whole groups.
func (r *rewriter) regroupPart(c *candidate, node *plan.Aggregate, around []step, at plan.Node, required []expr.Expr) plan.Node {
	if len(around) > 0 {
		if replacement := r.regroupAt(c, node, around, at, required); replacement != nil {
			return replacement
		}
	}
	if len(around) == maxAround || len(c.grouped.keys) == 0 || slices.ContainsFunc(expressionsOf(at), expr.Volatile) {
		return nil
	}
	join, joins := at.(*plan.Join)
	if _, filters := at.(*plan.Filter); !joins && !filters {
		return nil
	}
	for i, input := range at.Children() {
		side := plan.Side(i)
		// A single join counts the rows of its right side, which it also pads.
		if joins && (!join.Kind.Shows(side) || join.Kind.Pads(side)) {
			continue
		}
		further := append(slices.Clip(around), step{at, side})
		if replacement := r.regroupPart(c, node, further, *input, requiredOf(at, side, required)); replacement != nil {
			return replacement
		}
	}
	return nil
}

// outside restates an expression that may also use columns of the other tables, or returns nil.
func (g *regrouping) outside(e expr.Expr) expr.Expr {
	if g.around == nil {
		return g.key(e)
	}
	ok := true
	restated := expr.Rewrite(e, func(e expr.Expr) expr.Expr {
		if len(expr.Columns(e)) > 0 && g.own.Covers(e) && !isFloat(e) && expr.Movable(e) {
			if key := g.key(e); key != nil {
				return key
			}
		}
		if column, bare := e.(*expr.Column); bare && g.own.Has(column.ID) {
			ok = false
		}
		return nil
	})
	if !ok {
		return nil
	}
	return restated
}

// restateAround returns copies of the steps, which still have their old inputs, over the new columns.
func (g *regrouping) restateAround() (steps []step, ok bool) {
	for _, s := range g.around {
		switch node := s.node.(type) {
		case *plan.Filter:
			filter := *node
			filter.Conditions, ok = each(node.Conditions, g.outside)
			s.node = &filter
		case *plan.Join:
			join := *node
			join.Keys = slices.Clone(node.Keys)
			join.Residual, ok = each(node.Residual, g.outside)
			for i, key := range node.Keys {
				join.Keys[i].Left, join.Keys[i].Right = g.outside(key.Left), g.outside(key.Right)
				ok = ok && join.Keys[i].Left != nil && join.Keys[i].Right != nil
			}
			s.node = &join
		}
		if steps = append(steps, s); !ok {
			return nil, false
		}
	}
	return steps, true
}

// placeAround puts rows under the steps, which then hand on their columns, and returns the uppermost.
func (g *regrouping) placeAround(steps []step, rows plan.Node) plan.Node {
	columns := rows.Columns()
	for _, s := range slices.Backward(steps) {
		if join, ok := s.node.(*plan.Join); ok {
			others := slices.DeleteFunc(slices.Clone(join.Output), func(column plan.Column) bool { return g.own.Has(column.ID) })
			join.Output = slices.Concat(others, columns)
			g.visit(join.Children()[s.side.Other()], nil)
		}
		*s.node.Children()[s.side], rows = rows, s.node
	}
	return rows
}
