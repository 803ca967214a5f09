package plan

import "slices"

// pruneColumns removes the columns that nothing uses, and projections that then do nothing.
func (*planner) pruneColumns(root Node) Node {
	var pruner pruner
	return pruner.pruneTo(root, slices.Clone(root.Columns()))
}

// pruner works from the root down. One set serves the whole plan, since two subtrees never share
// a column.
type pruner struct {
	used columnSet
}

// pruneTo returns a node that produces exactly the given columns of node.
func (p *pruner) pruneTo(node Node, columns []Column) Node {
	for _, column := range columns {
		p.used.add(column.ID)
	}
	return exactly(p.prune(node), columns)
}

func (p *pruner) prune(node Node) Node {
	switch node := node.(type) {
	case *Scan:
		p.pruneScan(node)
	case *Values:
		for i, row := range node.Rows {
			node.Rows[i] = keepUsed(p, row, node.Output)
		}
		node.Output = keepUsed(p, node.Output, node.Output)
	case *Numbers:
		node.Output = keepUsed(p, node.Output, node.Output)
	case *Filter:
		p.used.addUsedBy(node.Conditions...)
	case *Project:
		return p.pruneProject(node)
	case *Aggregate:
		if p.pruneAggregate(node); len(node.Output) == 0 {
			return oneRow()
		}
	case *Join:
		node.Output = keepUsed(p, node.Output, node.Output)
		p.used.addUsedBy(node.Residual...)
		for _, key := range node.Keys {
			p.used.addUsedBy(key.Left, key.Right)
		}
	case *Sort:
		for _, key := range node.Keys {
			p.used.add(key.Column)
		}
	case *UnionAll:
		for i, input := range node.Inputs {
			node.Inputs[i] = p.pruneTo(input, keepUsed(p, input.Columns(), node.Output))
		}
		node.Output = keepUsed(p, node.Output, node.Output)
		return node
	}
	for _, input := range node.inputs() {
		*input = p.prune(*input)
	}
	return node
}

// keepUsed returns a new list of each items[i] for which columns[i] is used.
func keepUsed[T any](p *pruner, items []T, columns []Column) []T {
	kept := make([]T, 0, len(items))
	for i, column := range columns {
		if p.used.has(column.ID) {
			kept = append(kept, items[i])
		}
	}
	return kept
}

func (p *pruner) pruneScan(scan *Scan) {
	read, positions := keepUsed(p, scan.Read, scan.Read), keepUsed(p, scan.Positions, scan.Read)
	scan.Produced = len(read)
	var tested columnSet
	tested.addUsedBy(scan.Filters...)
	for i, column := range scan.Read {
		if tested.has(column.ID) && !p.used.has(column.ID) {
			read, positions = append(read, column), append(positions, scan.Positions[i])
		}
	}
	scan.Read, scan.Positions = read, positions
}

func (p *pruner) pruneProject(project *Project) Node {
	project.Exprs, project.Output = keepUsed(p, project.Exprs, project.Output), keepUsed(p, project.Output, project.Output)
	p.used.addUsedBy(project.Exprs...)
	project.Input = p.prune(project.Input)
	if project.passesThrough() && slices.Equal(project.Output, project.Input.Columns()) {
		return project.Input
	}
	return project
}

func (p *pruner) pruneAggregate(aggregate *Aggregate) {
	keys, results := aggregate.Output[:len(aggregate.Keys)], aggregate.Output[len(aggregate.Keys):]
	aggregate.Calls = keepUsed(p, aggregate.Calls, results)
	aggregate.Output = slices.Concat(keys, keepUsed(p, results, results))
	p.used.addUsedBy(aggregate.Keys...)
	for _, call := range aggregate.Calls {
		p.used.addUsedBy(call.Args...)
	}
}
