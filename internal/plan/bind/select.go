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
	grouping grouping
	windows  windows
	names    []string
	values   []expr.Expr
	having   []expr.Expr
	qualify  []expr.Expr
	order    []expr.SortKey
}

// results returns what the block computes for each row that it produces.
func (b *block) results() []expr.Expr { return appendKeys(slices.Clip(b.values), b.order) }

func appendKeys(exprs []expr.Expr, keys []expr.SortKey) []expr.Expr {
	for _, key := range keys {
		exprs = append(exprs, key.Expr)
	}
	return exprs
}

func (p *planner) bindQuery(query *sql.Select) (result, error) {
	p.queries++
	if err := checkLimit(p.queries, MaxQueries, "queries, counting those of a view at each use"); err != nil {
		return result{}, err
	}
	defer p.restoreCommonTables(p.commonTables)
	if err := p.defineCommonTables(query.With); err != nil {
		return result{}, err
	}
	if len(query.Branches) > 0 {
		return p.bindSetOperation(query)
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
	if node, err = p.computeClauses(node, bound); err != nil {
		return result{}, err
	}
	if query.Distinct {
		if node, err = p.selectDistinct(node, bound); err != nil {
			return result{}, err
		}
	}
	return result{node: p.sortAndLimit(node, bound, query.Limit), names: bound.names}, nil
}

func (p *planner) bindBlock(query *sql.Select, visible scope) (*block, error) {
	items, err := expandItems(query.Items, &visible)
	if err != nil {
		return nil, err
	}
	bound := &block{names: make([]string, len(items)), values: make([]expr.Expr, len(items))}
	b := binder{planner: p, scope: visible, clause: groupClause, items: items}
	if err := b.bindGroupBy(query, &bound.grouping); err != nil {
		return nil, err
	}
	b.clause, b.grouping, b.windows = fieldList, &bound.grouping, &bound.windows
	for i := range items {
		value, err := b.bindItem(&items[i])
		if err != nil {
			return nil, err
		}
		items[i].value, bound.values[i], bound.names[i] = value, value, items[i].name
	}

	b.clause = havingClause
	if bound.having, err = b.conditions(query.Having); err != nil {
		return nil, err
	}
	if err := b.checkNoWindow(bound.having); err != nil {
		return nil, err
	}
	b.clause = qualifyClause
	if bound.qualify, err = b.conditions(query.Qualify); err != nil {
		return nil, err
	}
	b.clause = orderClause
	bound.order, err = bindSortKeys(query.OrderBy, b.bindKey)
	return bound, err
}

// bindSortKeys leaves out constants, which order nothing.
func bindSortKeys(orderBy []sql.OrderItem, bind func(sql.Expr) (expr.Expr, error)) ([]expr.SortKey, error) {
	if err := checkWidth(len(orderBy), "sort keys"); err != nil {
		return nil, err
	}
	var keys []expr.SortKey
	for _, written := range orderBy {
		value, err := bind(written.Expr)
		if err != nil {
			return nil, err
		}
		if err := checkComparable(value.Type(), "ORDER BY"); err != nil {
			return nil, err
		}
		if !isConstant(value) {
			keys = append(keys, expr.SortKey{Expr: value, Descending: written.Descending, NullsFirst: written.NullsFirst})
		}
	}
	return keys, nil
}

// computeClauses adds those that the block has of aggregation, HAVING, windows and QUALIFY, and then
// the deferred columns that its results use.
func (p *planner) computeClauses(node plan.Node, bound *block) (_ plan.Node, err error) {
	if bound.grouping.aggregates() {
		above := slices.Concat(bound.results(), bound.having, bound.qualify, bound.windows.inputs())
		if node, err = p.aggregateOver(node, &bound.grouping, above, bound.windows.columns); err != nil {
			return nil, err
		}
	}
	if node, err = p.filter(node, bound.having); err != nil {
		return nil, err
	}
	if node, err = p.computeWindows(node, &bound.windows); err != nil {
		return nil, err
	}
	if node, err = p.filter(node, bound.qualify); err != nil {
		return nil, err
	}
	return p.supply(node, bound.results())
}

// selectDistinct computes the distinct rows of the select list, and restates the block over them.
func (p *planner) selectDistinct(node plan.Node, bound *block) (plan.Node, error) {
	project := p.Project(node, bound.values)
	selected := listOf(bound.values)
	bound.values = plan.Refs(project.Output)
	for i := range bound.order {
		var missing *expr.Column
		bound.order[i].Expr = expr.Rewrite(bound.order[i].Expr, func(e expr.Expr) expr.Expr {
			if isConstant(e) {
				return e
			}
			if index := selected.find(e); index >= 0 {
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
	computed := listOf(bound.values)
	for _, key := range bound.order {
		computed.position(key.Expr)
	}
	project := p.Project(node, computed.exprs)
	node = project
	if len(bound.order) > 0 {
		node = &plan.Sort{Input: node, Keys: sortKeys(bound.order, &computed, project.Output), Limit: plan.NoLimit}
	}
	if limit != nil {
		node = &plan.Limit{Input: node, Count: limit.Count, Offset: limit.Offset}
	}
	return plan.Exactly(node, project.Output[:len(bound.values)])
}

// sortKeys restates keys over columns, which hold the values of computed.
func sortKeys(keys []expr.SortKey, computed *exprList, columns []plan.Column) []plan.SortKey {
	var restated []plan.SortKey
	for _, key := range keys {
		column := columns[computed.find(key.Expr)]
		restated = append(restated, plan.SortKey{Column: column.ID, Descending: key.Descending, NullsFirst: key.NullsFirst})
	}
	return restated
}
