package bind

import (
	"fmt"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

// Match describes the rows that an UPDATE or a DELETE changes.
type Match struct {
	With   []sql.CommonTable
	Target sql.TableRef
	// Others is joined to the target, and may be nil. So may Where.
	Others sql.Relation
	Where  sql.Expr
}

// Value is what a write gives one column of its target.
type Value struct {
	Position int
	// Expr is nil for the value that the column has now.
	Expr sql.Expr
}

// target is the table that a statement changes.
type target struct {
	schema  *catalog.Schema
	node    plan.Node
	visible scope
	// mentioned has, by position, whether a name has been resolved to the column.
	mentioned []bool
}

func (p *planner) bindTarget(with []sql.CommonTable, ref *sql.TableRef) (*target, error) {
	if err := p.defineCommonTables(with); err != nil {
		return nil, err
	}
	database, table, err := p.Env.Table(ref.Table)
	if err != nil {
		return nil, err
	}
	scan, visible, err := p.bindTable(database, table, ref)
	if err != nil {
		return nil, err
	}
	scan.Tombstones = table.Schema.HidesZeroTotals // a DELETE must also take the rows that zero totals hide
	t := &target{schema: table.Schema, node: scan, visible: visible, mentioned: make([]bool, len(visible.fields))}
	for position := range t.mentioned {
		visible.fields[position].mentioned = &t.mentioned[position]
	}
	return t, nil
}

func (t *target) stored(position int) expr.Expr { return t.visible.fields[position].column.Ref() }

// beside returns the fields of the target and of another relation.
func (t *target) beside(other scope) (scope, error) {
	return scope{
		fields: slices.Concat(t.visible.fields, other.fields), relations: slices.Concat(t.visible.relations, other.relations),
	}, t.visible.checkDistinctFrom(&other)
}

func (b *binder) bindValues(t *target, values []Value) (_ []expr.Expr, err error) {
	bound := make([]expr.Expr, len(values))
	for i, value := range values {
		if value.Expr == nil {
			bound[i] = t.stored(value.Position)
		} else if bound[i], err = b.bind(value.Expr); err != nil {
			return nil, err
		}
	}
	return bound, nil
}

// finishWith plans the query for some expressions over the rows of node.
func (p *planner) finishWith(node plan.Node, exprs []expr.Expr) (*plan.Query, error) {
	node, err := p.supply(node, exprs)
	if err != nil {
		return nil, err
	}
	return p.finish(result{node: p.Project(node, exprs), names: make([]string, len(exprs))}), nil
}

// Changed plans a query for the values, over each row of a Unique table that matches. A row with
// several partners gets those of one: the one that gives it the greatest sequence.
func Changed(env *plan.Env, match Match, values []Value) (*plan.Query, error) {
	p := newPlanner(env)
	t, err := p.bindTarget(match.With, &match.Target)
	if err != nil {
		return nil, err
	}
	node, visible := t.node, t.visible
	if match.Others != nil {
		others, theirs, err := p.bindRelation(match.Others)
		if err != nil {
			return nil, err
		}
		if visible, err = t.beside(theirs); err != nil {
			return nil, err
		}
		node = plan.NewJoin(plan.InnerJoin, node, others, nil)
	}
	if node, err = p.bindWhere(node, visible, match.Where); err != nil {
		return nil, err
	}
	b := binder{planner: p, scope: visible, clause: fieldList, sharesValue: true}
	bound, err := b.bindValues(t, values)
	if err == nil && match.Others != nil {
		node, err = p.bestPartners(node, t, values, bound)
	}
	if err != nil {
		return nil, err
	}
	return p.finishWith(node, bound)
}

// bestPartners keeps one row of node for each key of the target.
func (p *planner) bestPartners(node plan.Node, t *target, values []Value, bound []expr.Expr) (plan.Node, error) {
	b := binder{planner: p, clause: qualifyClause, windows: new(windows)}
	first, err := b.conditions(&sql.Binary{
		Op:   sql.OpEqual,
		Left: &sql.Call{Name: "row_number", Over: &sql.Window{}}, Right: &sql.Literal{Kind: sql.IntegerLiteral, Text: "1"},
	})
	if err != nil {
		return nil, err
	}
	over := b.windows.groups[0]
	for _, position := range t.schema.Key {
		over.partitionBy = append(over.partitionBy, t.stored(position))
	}
	for _, position := range t.schema.Sequence {
		i := slices.IndexFunc(values, func(value Value) bool { return value.Position == position })
		if i < 0 || values[i].Expr == nil || isConstant(bound[i]) {
			continue
		}
		sequence, err := p.castTo(bound[i], t.schema.Columns[position].Type)
		if err != nil {
			return nil, err
		}
		over.orderBy = append(over.orderBy, expr.SortKey{Expr: sequence, Descending: true})
	}
	if node, err = p.computeWindows(node, b.windows); err != nil {
		return nil, err
	}
	return p.filter(node, first)
}

// Erased plans a query over the rows of a Duplicate or Aggregate table that match. Whether one does
// depends on its columns at the deciding positions alone. The query gives those, and then the columns
// at the further positions.
func Erased(env *plan.Env, match Match, further []int) (query *plan.Query, deciding []int, err error) {
	p := newPlanner(env)
	t, err := p.bindTarget(match.With, &match.Target)
	if err != nil {
		return nil, nil, err
	}
	node, err := p.havingPartners(t, match)
	if err != nil {
		return nil, nil, err
	}
	if p.volatileCall != "" {
		return nil, nil, sqlerr.New(sqlerr.Unsupported, "table '%s' is not a Unique table, so a DELETE picks its rows "+
			"by their values, and cannot use %s()", match.Target.Table.Name, p.volatileCall)
	}
	for position, mentioned := range t.mentioned {
		if !mentioned {
			continue
		}
		if t.schema.Model == catalog.Aggregate && !t.schema.DecidesKey(position) {
			return nil, nil, fmt.Errorf("a DELETE from the Aggregate table '%s' may test only key columns, and '%s' is a value column",
				match.Target.Table.Name, t.schema.Columns[position].Name)
		}
		deciding = append(deciding, position)
	}
	if t.schema.Model == catalog.Aggregate && slices.ContainsFunc(deciding, func(position int) bool { return !slices.Contains(t.schema.Key, position) }) {
		deciding = t.schema.Key // the source of a key column may differ among the unmerged rows of a key
	}
	var columns []expr.Expr
	for _, position := range slices.Concat(deciding, further) {
		columns = append(columns, t.stored(position))
	}
	query, err = p.finishWith(node, columns)
	return query, deciding, err
}

// havingPartners returns the rows of the target that match, once each.
func (p *planner) havingPartners(t *target, match Match) (plan.Node, error) {
	if match.Others == nil {
		return p.bindWhere(t.node, t.visible, match.Where)
	}
	others, theirs, err := p.bindRelation(match.Others)
	if err != nil {
		return nil, err
	}
	b := binder{planner: p, clause: whereClause}
	if b.scope, err = t.beside(theirs); err != nil {
		return nil, err
	}
	conditions, err := b.conditions(match.Where)
	if err != nil {
		return nil, err
	}
	return p.joinOn(plan.LeftSemiJoin, sql.NoHint, [2]plan.Node{t.node, others}, conditions)
}
