package bind

import (
	"cmp"
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

var joinKinds = [...]plan.JoinKind{
	sql.InnerJoin: plan.InnerJoin, sql.FullJoin: plan.FullJoin,
	sql.LeftJoin: plan.LeftJoin, sql.RightJoin: plan.RightJoin,
	sql.LeftSemiJoin: plan.LeftSemiJoin, sql.RightSemiJoin: plan.RightSemiJoin,
	sql.LeftAntiJoin: plan.LeftAntiJoin, sql.RightAntiJoin: plan.RightAntiJoin,
}

// bindJoin leaves the whole condition in Residual, for the optimizer to find keys in.
func (p *planner) bindJoin(join *sql.Join) (plan.Node, scope, error) {
	kind := joinKinds[join.Kind]
	var nodes [2]plan.Node
	var scopes [2]scope
	var err error
	for s, relation := range [...]sql.Relation{join.Left, join.Right} {
		if nodes[s], scopes[s], err = p.bindRelation(relation); err != nil {
			return nil, scope{}, err
		}
	}
	if err := scopes[plan.Left].checkDistinctFrom(&scopes[plan.Right]); err != nil {
		return nil, scope{}, err
	}

	visible := scope{relations: slices.Concat(scopes[plan.Left].relations, scopes[plan.Right].relations)}
	var conditions []expr.Expr
	if len(join.Using) > 0 {
		conditions, visible.fields, err = p.bindUsing(kind, join.Using, scopes)
	} else {
		visible.fields = slices.Concat(scopes[plan.Left].fields, scopes[plan.Right].fields)
		b := binder{planner: p, scope: visible, clause: onClause}
		conditions, err = b.conditions(join.On)
	}
	if err != nil {
		return nil, scope{}, err
	}

	for _, s := range plan.BothSides {
		if !kind.Shows(s.Other()) {
			visible = scopes[s]
		}
	}
	node, err := p.joinOn(kind, join.Hint, nodes, conditions)
	return node, visible, err
}

// joinOn places the subqueries of ON: above an inner join, and else on the side whose columns they use.
func (p *planner) joinOn(kind plan.JoinKind, hint sql.JoinHint, nodes [2]plan.Node, conditions []expr.Expr) (_ plan.Node, err error) {
	late, plain := split(conditions, p.usesDeferred)
	joined := func(conditions []expr.Expr) plan.Node {
		join := plan.NewJoin(kind, nodes[plan.Left], nodes[plan.Right], conditions)
		join.Hint = hint
		return join
	}
	if kind == plan.InnerJoin {
		return p.filter(joined(plain), late)
	}
	var used []expr.Expr
	for _, condition := range late {
		plan.EachColumn(condition, func(column *expr.Column) { used = append(used, column) })
	}
	for _, column := range used {
		if !p.usesDeferred(column) {
			continue
		}
		side := slices.IndexFunc(nodes[:], func(node plan.Node) bool { return p.canSupply(node, column) })
		if side < 0 {
			return nil, unsupported("a subquery that uses both sides of an outer, semi or anti join in its ON")
		}
		if nodes[side], err = p.supply(nodes[side], []expr.Expr{column}); err != nil {
			return nil, err
		}
	}
	for _, s := range plan.BothSides {
		if kind.Pads(s) {
			p.padded(nodes[s])
		}
	}
	return joined(conditions), nil
}

// canSupply reports whether node has all that the deferred columns of e need.
func (p *planner) canSupply(node plan.Node, e expr.Expr) bool {
	present, can := plan.SetOf(node.Columns()), true
	p.eachSource([]expr.Expr{e}, nil, func(column *expr.Column) {
		can = can && (present.Has(column.ID) || p.enclosing.owns(column.ID))
	})
	return can
}

// bindUsing returns the equalities of USING and the fields above the join. As in MySQL, these are
// the merged columns, then the rest of the leading side, which only in a right join is the right
// one, and then the rest of the other.
func (p *planner) bindUsing(kind plan.JoinKind, names []string, scopes [2]scope) (conditions []expr.Expr, fields []field, err error) {
	leading := plan.Left
	if kind == plan.RightJoin {
		leading = plan.Right
	}
	pairs, err := usingPairs(names, scopes)
	if err != nil {
		return nil, nil, err
	}
	slices.SortFunc(pairs, func(a, b [2]int) int { return cmp.Compare(a[leading], b[leading]) })

	sides := [2][]field{slices.Clone(scopes[plan.Left].fields), slices.Clone(scopes[plan.Right].fields)}
	for _, pair := range pairs {
		operands := [2]*field{&sides[plan.Left][pair[plan.Left]], &sides[plan.Right][pair[plan.Right]]}
		equality, err := p.Build.Binary(sql.OpEqual, operands[plan.Left].value(), operands[plan.Right].value())
		if err != nil {
			return nil, nil, err
		}
		conditions = append(conditions, equality)
		merged := field{name: operands[leading].name, merged: operands[leading].value()}
		if kind == plan.FullJoin {
			if merged.merged, err = p.Build.Call("coalesce", operands[plan.Left].value(), operands[plan.Right].value()); err != nil {
				return nil, nil, err
			}
		}
		fields = append(fields, merged)
		operands[plan.Left].replaced, operands[plan.Right].replaced = true, true
	}
	return conditions, slices.Concat(fields, sides[leading], sides[leading.Other()]), nil
}

// usingPairs returns, for each name, the index of its field on each side.
func usingPairs(names []string, scopes [2]scope) ([][2]int, error) {
	var pairs [][2]int
	for _, name := range names {
		var pair [2]int
		for _, s := range plan.BothSides {
			index, err := scopes[s].resolve(&sql.ColumnRef{Name: name}, fromClause)
			if err != nil {
				return nil, err
			}
			pair[s] = index
		}
		if slices.Contains(pairs, pair) {
			return nil, sqlerr.New(sqlerr.DuplicateColumn, "Duplicate column name '%s' in USING", name)
		}
		pairs = append(pairs, pair)
	}
	return pairs, nil
}
