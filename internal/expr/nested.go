package expr

import "tidemark/internal/vector"

// value compiles e for a reader that knows nothing of nesting.
func (c *compiler) value(e Expr) node {
	if e.Type().Kind.IsNested() {
		return &encodingNode{operand: c.anyForm(e)}
	}
	return c.anyForm(e)
}

// encodingNode turns Lists and Structs into bytes.
type encodingNode struct {
	operand node
	out     vector.Vector
}

func (n *encodingNode) eval(in *input, live vector.Mask) (*vector.Vector, error) {
	v, err := n.operand.eval(in, live)
	if err != nil {
		return nil, err
	}
	return in.guard.Encoded(v, live, &n.out)
}

// CompileNestedProjection is CompileProjection for a reader that takes Lists and Structs.
func CompileNestedProjection(exprs []Expr, layout []ColumnID) *Projection {
	return compileProjection(exprs, layout, (*compiler).anyForm)
}
