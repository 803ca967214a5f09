package bind

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

// block is the bound clauses of one SELECT that follow WHERE.
type block struct {
	grouping *grouping
	names    []string
	values   []expr.Expr
	having   []expr.Expr
	order    []orderKey
}

type orderKey struct {
	value                  expr.Expr
	descending, nullsFirst bool
}

func (p *planner) bindQuery(query *sql.Select) (result, error) {
	if len(query.Union) > 0 {
		return p.bindUnion(query)
	}
	node, visible, err := p.bindRelation(query.From)
	if err != nil {
		return result{}, err
	}
	if node, err = p.bindWhere(node, visible, query.Where); err != nil {
		return result{}, err
	}
	return p.bindSelect(query, node, visible)
}

// bindSelect binds the select list and the clauses after WHERE, over the rows of node.
func (p *planner) bindSelect(query *sql.Select, node plan.Node, visible scope) (result, error) {
	bound, err := p.bindBlock(query, visible)
	if err != nil {
		return result{}, err
	}
	if node, err = p.groupAndFilter(node, &bound); err != nil {
		return result{}, err
	}
	if query.Distinct {
		if node, err = p.selectDistinct(node, &bound); err != nil {
			return result{}, err
		}
	}
	return result{node: p.sortAndLimit(node, &bound, query.Limit), names: bound.names}, nil
}

func (p *planner) bindBlock(query *sql.Select, visible scope) (block, error) {
	items, err := expandItems(query.Items, &visible)
	if err != nil {
		return block{}, err
	}
	bound := block{names: make([]string, len(items)), values: make([]expr.Expr, len(items))}
	if bound.grouping, err = p.bindGroupBy(query.GroupBy, visible, items); err != nil {
		return block{}, err
	}
	b := binder{planner: p, scope: visible, clause: fieldList, grouping: bound.grouping}
	for i := range items {
		value, err := b.bindItem(&items[i])
		if err != nil {
			return block{}, err
		}
		items[i].value, bound.values[i], bound.names[i] = value, value, items[i].name
	}

	b.items, b.clause = items, havingClause
	if bound.having, err = b.conditions(query.Having); err != nil {
		return block{}, err
	}
	b.clause = orderClause
	bound.order, err = b.bindOrderBy(query.OrderBy)
	return bound, err
}

func (b *binder) bindOrderBy(orderBy []sql.OrderItem) ([]orderKey, error) {
	if err := checkWidth(len(orderBy), "sort keys"); err != nil {
		return nil, err
	}
	var keys []orderKey
	for _, written := range orderBy {
		value, err := b.bindKey(written.Expr)
		if err != nil {
			return nil, err
		}
		if err := checkComparable(value.Type(), "ORDER BY"); err != nil {
			return nil, err
		}
		if _, constant := value.(*expr.Constant); !constant {
			keys = append(keys, orderKey{value, written.Descending, written.NullsFirst})
		}
	}
	return keys, nil
}

// groupAndFilter adds the aggregation and HAVING, if the block has them.
func (p *planner) groupAndFilter(node plan.Node, bound *block) (plan.Node, error) {
	if bound.grouping.aggregates() {
		above := slices.Concat(bound.values, bound.having)
		for _, key := range bound.order {
			above = append(above, key.value)
		}
		var err error
		if node, err = p.aggregateOver(node, bound.grouping, above); err != nil {
			return nil, err
		}
	}
	return plan.Filtered(node, bound.having), nil
}

// selectDistinct computes the distinct rows of the select list, and restates the block over them.
func (p *planner) selectDistinct(node plan.Node, bound *block) (plan.Node, error) {
	project := p.Project(node, bound.values)
	bound.values = plan.Refs(project.Output)
	for i := range bound.order {
		var missing *expr.Column
		bound.order[i].value = expr.Rewrite(bound.order[i].value, func(e expr.Expr) expr.Expr {
			if _, constant := e.(*expr.Constant); constant {
				return e
			}
			if index := plan.IndexOfEqual(project.Exprs, e); index >= 0 {
				return bound.values[index]
			}
			if column, ok := e.(*expr.Column); ok {
				missing = column
			}
			return nil
		})
		if missing != nil {
			return nil, sqlerr.New(sqlerr.OrderNotSelected, "Expression #%d of ORDER BY clause is not in SELECT list, "+
				"references column '%s' which is not in SELECT list; this is incompatible with DISTINCT", i+1, missing.Name)
		}
	}
	return distinctRows(project, "DISTINCT")
}

// sortAndLimit computes the select list, with any further values to sort by, and cuts those off last.
func (p *planner) sortAndLimit(node plan.Node, bound *block, limit *sql.Limit) plan.Node {
	exprs := slices.Clip(bound.values)
	positions := make([]int, len(bound.order))
	for i, key := range bound.order {
		if positions[i] = plan.IndexOfEqual(exprs, key.value); positions[i] < 0 {
			positions[i], exprs = len(exprs), append(exprs, key.value)
		}
	}
	project := p.Project(node, exprs)
	node = project
	if len(bound.order) > 0 {
		sort := &plan.Sort{Input: node, Limit: plan.NoLimit}
		for i, key := range bound.order {
			sort.Keys = append(sort.Keys, plan.SortKey{Column: project.Output[positions[i]].ID, Descending: key.descending, NullsFirst: key.nullsFirst})
		}
		node = sort
	}
	if limit != nil {
		node = &plan.Limit{Input: node, Count: limit.Count, Offset: limit.Offset}
	}
	return plan.Exactly(node, project.Output[:len(bound.values)])
}
