package optimize

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
)

const (
	// maxInlinedSize bounds the nodes, of the plan and of its expressions, that the copies of one shared
	// result add up to.
	maxInlinedSize = 2000
	// leastInlinedShare is the least share of the rows that it reads which a shared result must keep for
	// storing it to cost more than making it again.
	leastInlinedShare = 0.25
)

// inlineShared gives each reader its own copy of a shared result that only filters, joins or unites
// tables, and keeps much of them. Each copy then gets its reader's conditions and runtime filters.
func (p *planner) inlineShared(root plan.Node) plan.Node {
	with, ok := root.(*plan.With)
	if !ok {
		return root
	}
	if size := copySize(with.Definition); size <= maxInlinedSize {
		readers, repeated := readersOf(&with.Body, with.ID)
		if !repeated && size*len(readers) <= maxInlinedSize && p.keepsMuch(with.Definition) {
			for _, place := range readers {
				reader, copied := (*place).(*plan.SharedScan), p.Copy(with.Definition, map[expr.ColumnID]expr.Expr{})
				project := &plan.Project{Input: copied, Output: reader.Output}
				for _, position := range reader.Positions {
					project.Exprs = append(project.Exprs, copied.Columns()[position].Ref())
				}
				*place = project
			}
			return p.inlineShared(with.Body)
		}
	}
	with.Body = p.inlineShared(with.Body)
	return with
}

// readersOf returns the places of the scans of a shared result, and whether a recursion repeats one.
func readersOf(place *plan.Node, id plan.SharedID) (readers []*plan.Node, repeated bool) {
	if scan, ok := (*place).(*plan.SharedScan); ok && scan.ID == id {
		return []*plan.Node{place}, false
	}
	for _, input := range (*place).Children() {
		more, again := readersOf(input, id)
		readers, repeated = append(readers, more...), repeated || again
	}
	_, recursive := (*place).(*plan.Recursive)
	return readers, repeated || recursive && len(readers) > 0
}

func (p *planner) keepsMuch(definition plan.Node) bool {
	estimator, read := NewEstimator(p.Env, definition), 0.0
	plan.Walk(definition, func(node plan.Node) {
		if scan, ok := node.(*plan.Scan); ok {
			read += estimator.tableRows(scan)
		}
	})
	return estimator.Rows(definition) >= leastInlinedShare*read
}

// copySize counts the nodes of a plan that only filters, joins and unites, and calls no costly function. It is above
// maxInlinedSize for any other.
func copySize(node plan.Node) int {
	var exprs []expr.Expr
	switch node := node.(type) {
	case *plan.Scan, *plan.UnionAll:
	case *plan.Filter:
		exprs = node.Conditions
	case *plan.Project:
		exprs = node.Exprs
	case *plan.Join:
		if exprs = node.Residual; node.Kind != plan.InnerJoin || len(node.Keys) > 0 {
			return maxInlinedSize + 1
		}
	default:
		return maxInlinedSize + 1
	}
	size := 1 + len(node.Columns())
	for _, e := range exprs {
		if size += plan.Size(e); isCostly(e) {
			return maxInlinedSize + 1
		}
	}
	for _, input := range node.Children() {
		size += copySize(*input)
	}
	return size
}

// isCostly reports whether e calls a function other than arithmetic. Those that are volatile are among them.
func isCostly(e expr.Expr) bool {
	call, ok := e.(*expr.Call)
	return ok && arithmetic[call.Function.Name] == "" || slices.ContainsFunc(e.Children(), isCostly)
}
