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
	// readers holds the scans of each shared result that have been pruned so far.
	readers map[plan.SharedID][]*plan.SharedScan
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
	case *plan.FileScan:
		p.pruneScan(&node.Scan)
	case *plan.Values:
		for i, row := range node.Rows {
			node.Rows[i] = keepUsed(p.used, row, node.Output)
		}
		node.Output = keepUsed(p.used, node.Output, node.Output)
	case *plan.Listing:
		p.used.AddUsedBy(node.Hints...)
		node.Positions, node.Output = keepUsed(p.used, node.Positions, node.Output), keepUsed(p.used, node.Output, node.Output)
	case *plan.Numbers:
		node.Output = keepUsed(p.used, node.Output, node.Output)
	case *plan.Filter:
		p.used.AddUsedBy(node.Conditions...)
	case *plan.Project:
		return p.pruneProject(node)
	case *plan.Aggregate:
		if p.pruneAggregate(node); len(node.Output) == 0 {
			return plan.OneRow()
		}
	case *plan.Join:
		if node.Kind == plan.MarkJoin && !p.used.Has(node.Mark.ID) {
			return p.pruneTo(node.Left, keepUsed(p.used, node.Output, node.Output))
		}
		node.Output = keepUsed(p.used, node.Output, node.Output)
		p.used.AddUsedBy(node.Residual...)
		for _, key := range node.Keys {
			p.used.AddUsedBy(key.Left, key.Right)
		}
	case *plan.Sort:
		for _, key := range node.Keys {
			p.used.Add(key.Column)
		}
	case *plan.Window:
		if p.pruneWindow(node); len(node.Calls) == 0 {
			return p.prune(node.Input)
		}
	case *plan.Expand:
		for i, set := range node.Sets {
			node.Sets[i] = keepUsed(p.used, set, node.Output)
		}
		node.Output = keepUsed(p.used, node.Output, node.Output)
		p.used.AddUsedBy(slices.Concat(node.Sets...)...)
	case *plan.Generate:
		node.Passed = keepUsed(p.used, node.Passed, node.Passed)
		p.used.AddUsedBy(node.Args...)
	case *plan.With:
		return p.pruneWith(node)
	case *plan.SharedScan:
		node.Positions, node.Output = keepUsed(p.used, node.Positions, node.Output), keepUsed(p.used, node.Output, node.Output)
		if p.readers == nil {
			p.readers = map[plan.SharedID][]*plan.SharedScan{}
		}
		p.readers[node.ID] = append(p.readers[node.ID], node)
	case *plan.Recursive:
		node.Seed = p.pruneTo(node.Seed, slices.Clone(node.Seed.Columns()))
		node.Step = p.pruneTo(node.Step, slices.Clone(node.Step.Columns()))
		return node
	case *plan.UnionAll:
		for i, input := range node.Inputs {
			node.Inputs[i] = p.pruneTo(input, keepUsed(p.used, input.Columns(), node.Output))
		}
		node.Output = keepUsed(p.used, node.Output, node.Output)
		return node
	}
	for _, input := range node.Children() {
		*input = p.prune(*input)
	}
	return node
}

// keepUsed returns a new list of each items[i] for which columns[i] is used.
func keepUsed[T any](used plan.ColumnSet, items []T, columns []plan.Column) []T {
	kept := make([]T, 0, len(items))
	for i, column := range columns {
		if used.Has(column.ID) {
			kept = append(kept, items[i])
		}
	}
	return kept
}

func (p *pruner) pruneScan(scan *plan.Scan) {
	read, positions := keepUsed(p.used, scan.Read, scan.Read), keepUsed(p.used, scan.Positions, scan.Read)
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
	project.Exprs, project.Output = keepUsed(p.used, project.Exprs, project.Output), keepUsed(p.used, project.Output, project.Output)
	p.used.AddUsedBy(project.Exprs...)
	project.Input = p.prune(project.Input)
	if slices.Equal(project.Output, project.Input.Columns()) && len(computedBy(project).columns) == 0 {
		return project.Input
	}
	return project
}

func (p *pruner) pruneAggregate(aggregate *plan.Aggregate) {
	keys, results := aggregate.Output[:len(aggregate.Keys)], aggregate.Output[len(aggregate.Keys):]
	aggregate.Calls = keepUsed(p.used, aggregate.Calls, results)
	aggregate.Output = slices.Concat(keys, keepUsed(p.used, results, results))
	p.used.AddUsedBy(aggregate.Keys...)
	for _, call := range aggregate.Calls {
		p.used.AddUsedBy(call.Args...)
	}
}

// computedBy returns the columns of a projection that do not simply pass through it.
func computedBy(project *plan.Project) definition {
	computed := definition{input: &project.Input}
	for i, e := range project.Exprs {
		if column, ok := e.(*expr.Column); !ok || column.ID != project.Output[i].ID {
			computed.columns, computed.exprs = append(computed.columns, project.Output[i]), append(computed.exprs, e)
		}
	}
	return computed
}

func (p *pruner) pruneWindow(window *plan.Window) {
	window.Calls, window.Output = keepUsed(p.used, window.Calls, window.Output), keepUsed(p.used, window.Output, window.Output)
	if len(window.Calls) == 0 {
		return
	}
	for _, id := range window.PartitionBy {
		p.used.Add(id)
	}
	for _, key := range window.OrderBy {
		p.used.Add(key.Column)
	}
	for _, call := range window.Calls {
		p.used.AddUsedBy(call.Args...)
	}
}

// pruneWith keeps the columns of a shared result that some reader uses.
func (p *pruner) pruneWith(with *plan.With) plan.Node {
	with.Body = p.prune(with.Body)
	readers, columns := p.readers[with.ID], with.Definition.Columns()
	if len(readers) == 0 {
		return with.Body
	}
	var read []int
	for _, reader := range readers {
		read = append(read, reader.Positions...)
	}
	slices.Sort(read)
	read = slices.Compact(read)
	kept := make([]plan.Column, len(read))
	for i, position := range read {
		kept[i] = columns[position]
	}
	for _, reader := range readers {
		for i, position := range reader.Positions {
			reader.Positions[i], _ = slices.BinarySearch(read, position)
		}
	}
	with.Definition = p.pruneTo(with.Definition, kept)
	return with
}
