package optimize

import (
	"tidemark/internal/expr"
	"tidemark/internal/plan"
)

// rewriteUp replaces each node, from the leaves up, by what rewrite returns for it.
func rewriteUp(node plan.Node, rewrite func(plan.Node) plan.Node) plan.Node {
	for _, input := range node.Children() {
		*input = rewriteUp(*input, rewrite)
	}
	return rewrite(node)
}

// share returns a With of the rows of definition, which still lacks its body.
func (p *planner) share(definition plan.Node) *plan.With {
	p.lastSharedID++
	return &plan.With{ID: p.lastSharedID, Definition: definition}
}

// read returns a new reader of a shared result, and its column for each of the definition's.
func (p *planner) read(with *plan.With) (*plan.SharedScan, map[expr.ColumnID]expr.Expr) {
	reader, copies := &plan.SharedScan{ID: with.ID}, map[expr.ColumnID]expr.Expr{}
	for position, column := range with.Definition.Columns() {
		copied := p.ColumnFor(column.Ref())
		reader.Positions, reader.Output, copies[column.ID] = append(reader.Positions, position), append(reader.Output, copied), copied.Ref()
	}
	return reader, copies
}
