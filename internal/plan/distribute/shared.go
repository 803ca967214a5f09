package distribute

import (
	"tidemark/internal/expr"
	"tidemark/internal/plan"
)

// keep returns a With that leaves the rows of its definition where they are made. It still lacks its body.
func (s *spreader) keep(id plan.SharedID, definition placed) *plan.With {
	exchange := s.exchange(definition, plan.Keep)
	exchange.Shared, s.kept[id] = id, definition
	return &plan.With{ID: id, Definition: exchange}
}

func (s *spreader) with(node *plan.With) placed {
	with := s.keep(node.ID, s.place(node.Definition))
	body := s.place(node.Body)
	with.Body = body.node
	return placed{with, body.placement}
}

func (s *spreader) sharedScan(node *plan.SharedScan) placed {
	definition := s.kept[node.ID]
	columns, read := definition.node.Columns(), make([]expr.Expr, len(node.Positions))
	for i, position := range node.Positions {
		read[i] = columns[position].Ref()
	}
	return placed{node, definition.renamed(read, node.Output)}
}

// recursive runs on the front end. An exchange can be read only once, so all that the step reads from the
// nodes is gathered and kept beforehand.
func (s *spreader) recursive(node *plan.Recursive) placed {
	var gathered []*plan.With
	result := withInputs(node, s.gather(s.place(node.Seed)).node, s.repeated(node.Step, &gathered))
	for _, with := range gathered {
		with.Body, result = result, with
	}
	return placed{node: result}
}

// repeated returns a part of a recursion's step that has no exchange, and adds to gathered what that reads.
func (s *spreader) repeated(node plan.Node, gathered *[]*plan.With) plan.Node {
	_, spread := node.(*plan.Scan)
	if shared, ok := node.(*plan.SharedScan); ok {
		spread = s.kept[shared.ID].spread
	}
	if spread {
		s.lastShared++
		reader := &plan.SharedScan{ID: s.lastShared, Output: node.Columns()}
		for position := range reader.Output {
			reader.Positions = append(reader.Positions, position)
		}
		*gathered = append(*gathered, s.keep(reader.ID, s.gather(s.place(node))))
		return reader
	}
	var inputs []plan.Node
	for _, input := range node.Children() {
		inputs = append(inputs, s.repeated(*input, gathered))
	}
	if join, ok := node.(*plan.Join); ok {
		m := &meeting{Join: join}
		return s.copyJoin(join, s.choose(m), inputs[0], inputs[1])
	}
	return withInputs(node, inputs...)
}
