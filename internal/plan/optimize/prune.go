package optimize

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
)

// pruneColumns removes the columns that nothing uses, and projections that then do nothing.
func (*planner) pruneColumns(root plan.Node) plan.Node {
	var pruner pruner
	return pruner.pruneTo(root, slices.Clone(root.Columns()))
}

// pruner works from the root down. One set serves the whole plan, since two subtrees never share
// a column.
type pruner struct {
	used plan.ColumnSet
}

// pruneTo returns a node that produces exactly the given columns of node.
func (p *pruner) pruneTo(node plan.Node, columns []plan.Column) plan.Node {
	for _, column := range columns {
		p.used.Add(column.ID)
	}
	return plan.Exactly(p.prune(node), columns)
}

func (p *pruner) prune(node plan.Node) plan.Node {
	switch node := node.(type) {
	case *plan.Scan:
		p.pruneScan(node)
	case *plan.Values:
		for i, row := range node.Rows {
			node.Rows[i] = keepUsed(p, row, node.Output)
		}
		node.Output = keepUsed(p, node.Output, node.Output)
	case *plan.Numbers:
		node.Output = keepUsed(p, node.Output, node.Output)
	case *plan.Filter:
		p.used.AddUsedBy(node.Conditions...)
	case *plan.Project:
		return p.pruneProject(node)
	case *plan.Aggregate:
		if p.pruneAggregate(node); len(node.Output) == 0 {
			return plan.OneRow()
		}
	case *plan.Join:
		node.Output = keepUsed(p, node.Output, node.Output)
		p.used.AddUsedBy(node.Residual...)
		for _, key := range node.Keys {
			p.used.AddUsedBy(key.Left, key.Right)
		}
	case *plan.Sort:
		for _, key := range node.Keys {
			p.used.Add(key.Column)
		}
	case *plan.UnionAll:
		for i, input := range node.Inputs {
			node.Inputs[i] = p.pruneTo(input, keepUsed(p, input.Columns(), node.Output))
		}
		node.Output = keepUsed(p, node.Output, node.Output)
		return node
	}
	for _, input := range node.Children() {
		*input = p.prune(*input)
	}
	return node
}

// keepUsed returns a new list of each items[i] for which columns[i] is used.
func keepUsed[T any](p *pruner, items []T, columns []plan.Column) []T {
	kept := make([]T, 0, len(items))
	for i, column := range columns {
		if p.used.Has(column.ID) {
			kept = append(kept, items[i])
		}
	}
	return kept
}

func (p *pruner) pruneScan(scan *plan.Scan) {
	read, positions := keepUsed(p, scan.Read, scan.Read), keepUsed(p, scan.Positions, scan.Read)
	scan.Produced = len(read)
	var tested plan.ColumnSet
	tested.AddUsedBy(scan.Filters...)
	for i, column := range scan.Read {
		if tested.Has(column.ID) && !p.used.Has(column.ID) {
			read, positions = append(read, column), append(positions, scan.Positions[i])
		}
	}
	scan.Read, scan.Positions = read, positions
}

func (p *pruner) pruneProject(project *plan.Project) plan.Node {
	project.Exprs, project.Output = keepUsed(p, project.Exprs, project.Output), keepUsed(p, project.Output, project.Output)
	p.used.AddUsedBy(project.Exprs...)
	project.Input = p.prune(project.Input)
	if passesThrough(project) && slices.Equal(project.Output, project.Input.Columns()) {
		return project.Input
	}
	return project
}

func (p *pruner) pruneAggregate(aggregate *plan.Aggregate) {
	keys, results := aggregate.Output[:len(aggregate.Keys)], aggregate.Output[len(aggregate.Keys):]
	aggregate.Calls = keepUsed(p, aggregate.Calls, results)
	aggregate.Output = slices.Concat(keys, keepUsed(p, results, results))
	p.used.AddUsedBy(aggregate.Keys...)
	for _, call := range aggregate.Calls {
		p.used.AddUsedBy(call.Args...)
	}
}

// passesThrough reports whether the projection does no more than choose among its input's columns.
func passesThrough(n *plan.Project) bool {
	for i, e := range n.Exprs {
		if column, ok := e.(*expr.Column); !ok || column.ID != n.Output[i].ID {
			return false
		}
	}
	return true
}
