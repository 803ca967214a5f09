package bind

import (
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/plan/rewrite"
	"tidemark/internal/storage/derive"
)

// rollupsOf offers the rewriter those rollups and synchronous views of a table that have been built.
func (p *planner) rollupsOf(table *catalog.Table) (views []*rewrite.View) {
	if len(table.Schema.Rollups) == 0 || p.Env.Rollups == nil {
		return nil
	}
	for _, view := range p.Env.Rollups.Views(table.Schema) {
		if view.Rollup.Building {
			continue
		}
		scan, columns := p.scanOf(table)
		views = append(views, &rewrite.View{
			Definition: p.definitionOf(view, scan, columns), Zone: view.Zone, Followed: scan,
			Partial: view.Aggregates, Reorders: !view.Aggregates,
			TooLarge: func(partitions []*catalog.Partition, used []bool) bool {
				return p.Env.Rollups.Outweighs(table, view, partitions, used)
			},
			Read: func(partitions []*catalog.Partition, used []bool) (plan.Node, error) {
				return p.readRollup(table, view, partitions, used)
			},
		})
	}
	return views
}

// scanOf returns a scan of all columns of a table, and each of those by its position.
func (p *planner) scanOf(table *catalog.Table) (*plan.Scan, map[expr.ColumnID]expr.Expr) {
	scan, columns := &plan.Scan{Table: table, Produced: len(table.Schema.Columns)}, map[expr.ColumnID]expr.Expr{}
	for position := range table.Schema.Columns {
		stored := &table.Schema.Columns[position]
		column := p.NewColumn(stored.Type, stored.Nullable)
		scan.Positions, scan.Read = append(scan.Positions, position), append(scan.Read, column)
		columns[expr.ColumnID(position)] = named(column, stored.Name)
	}
	return scan, columns
}

func (p *planner) definitionOf(view *derive.View, scan *plan.Scan, columns map[expr.ColumnID]expr.Expr) plan.Node {
	rows, plain := plan.Filtered(scan, plan.SubstituteAll(view.Where, columns)), plan.SubstituteAll(view.Plain, columns)
	if !view.Aggregates {
		return p.Project(rows, plain)
	}
	grouped := &plan.Aggregate{Input: rows, Keys: plain}
	for _, key := range plain {
		grouped.Output = append(grouped.Output, p.ColumnFor(key))
	}
	for _, call := range view.Calls {
		grouped.Calls = append(grouped.Calls, plan.AggregateCall{Function: call.Function, Args: plan.SubstituteAll(call.Args, columns)})
		grouped.Output = append(grouped.Output, p.NewColumn(call.Function.Result, call.Function.Nullable))
	}
	return grouped
}

func (p *planner) readRollup(table *catalog.Table, view *derive.View, partitions []*catalog.Partition, used []bool) (plan.Node, error) {
	if err := p.Env.Rollups.Hold(table, view, partitions); err != nil {
		return nil, err
	}
	values, conditions, err := view.Read(used)
	if err != nil {
		return nil, err
	}
	scan, columns := p.scanOf(view.Table(table))
	// No partitions must not stand for all.
	scan.ViewOf, scan.Partitions = table, slices.Grow(slices.Clone(partitions), 1)
	return p.Project(plan.Filtered(scan, plan.SubstituteAll(conditions, columns)), plan.SubstituteAll(values, columns)), nil
}
