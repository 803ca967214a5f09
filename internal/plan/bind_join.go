package plan

import (
	"cmp"
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

var joinKinds = [...]JoinKind{
	sql.InnerJoin: InnerJoin, sql.FullJoin: FullJoin,
	sql.LeftJoin: LeftJoin, sql.RightJoin: RightJoin,
	sql.LeftSemiJoin: LeftSemiJoin, sql.RightSemiJoin: RightSemiJoin,
	sql.LeftAntiJoin: LeftAntiJoin, sql.RightAntiJoin: RightAntiJoin,
}

// bindJoin leaves the whole condition in Residual, for the optimizer to find keys in.
func (p *planner) bindJoin(join *sql.Join) (Node, scope, error) {
	p.hasJoins = true
	kind := joinKinds[join.Kind]
	var nodes [2]Node
	var scopes [2]scope
	var err error
	for s, relation := range [...]sql.Relation{join.Left, join.Right} {
		if nodes[s], scopes[s], err = p.bindRelation(relation); err != nil {
			return nil, scope{}, err
		}
	}
	if err := scopes[left].checkDistinctFrom(&scopes[right]); err != nil {
		return nil, scope{}, err
	}

	visible := scope{relations: slices.Concat(scopes[left].relations, scopes[right].relations)}
	var conditions []expr.Expr
	if len(join.Using) > 0 {
		conditions, visible.fields, err = p.bindUsing(kind, join.Using, scopes)
	} else {
		visible.fields = slices.Concat(scopes[left].fields, scopes[right].fields)
		b := binder{planner: p, scope: visible, clause: onClause}
		conditions, err = b.conditions(join.On)
	}
	if err != nil {
		return nil, scope{}, err
	}

	for _, s := range bothSides {
		if !kind.shows(s.other()) {
			visible = scopes[s]
		}
		if kind.pads(s) {
			for _, column := range nodes[s].Columns() {
				p.nullable[column.ID] = true
			}
		}
	}
	return newJoin(kind, nodes[left], nodes[right], conditions), visible, nil
}

// bindUsing returns the equalities of USING and the fields above the join. As in MySQL, these are
// the merged columns, then the rest of the leading side, which only in a right join is the right
// one, and then the rest of the other.
func (p *planner) bindUsing(kind JoinKind, names []string, scopes [2]scope) (conditions []expr.Expr, fields []field, err error) {
	leading := left
	if kind == RightJoin {
		leading = right
	}
	pairs, err := usingPairs(names, scopes)
	if err != nil {
		return nil, nil, err
	}
	slices.SortFunc(pairs, func(a, b [2]int) int { return cmp.Compare(a[leading], b[leading]) })

	sides := [2][]field{slices.Clone(scopes[left].fields), slices.Clone(scopes[right].fields)}
	for _, pair := range pairs {
		operands := [2]*field{&sides[left][pair[left]], &sides[right][pair[right]]}
		equality, err := p.build.Binary(sql.OpEqual, operands[left].value(), operands[right].value())
		if err != nil {
			return nil, nil, err
		}
		conditions = append(conditions, equality)
		merged := field{name: operands[leading].name, merged: operands[leading].value()}
		if kind == FullJoin {
			if merged.merged, err = p.build.Call("coalesce", operands[left].value(), operands[right].value()); err != nil {
				return nil, nil, err
			}
		}
		fields = append(fields, merged)
		operands[left].replaced, operands[right].replaced = true, true
	}
	return conditions, slices.Concat(fields, sides[leading], sides[leading.other()]), nil
}

// usingPairs returns, for each name, the index of its field on each side.
func usingPairs(names []string, scopes [2]scope) ([][2]int, error) {
	var pairs [][2]int
	for _, name := range names {
		var pair [2]int
		for _, s := range bothSides {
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
