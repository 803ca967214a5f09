package expr

import (
	"tidemark/internal/function"
	"tidemark/internal/types"
	"tidemark/internal/types/nested"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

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
	// length, if not 0, is that of the only arrays which are encoded. The others come out empty.
	length int64
	chosen vector.Mask
}

// onlyAsLongAs spares the encoding of arrays that cannot equal the given one.
func (n *encodingNode) onlyAsLongAs(array types.Value) {
	for range nested.Elements([]byte(array.Bytes)) {
		n.length++
	}
}

func (n *encodingNode) eval(in *input, live vector.Mask) (*vector.Vector, error) {
	v, err := n.operand.eval(in, live)
	if err != nil {
		return nil, err
	}
	if n.length > 0 && v.Layout == vector.Lists {
		lanes := func(offsets []uint32) kernel.Lanes { return kernel.Lanes{Data: vector.Raw(offsets), Width: 4} }
		n.chosen = n.chosen.Cleared(v.Len)
		kernel.Equal(n.chosen, lanes(v.Nest.Starts).Plus(n.length), lanes(v.Nest.Ends), v.Len)
		n.chosen.And(live)
		live = n.chosen
	}
	return in.guard.Encoded(v, live, &n.out)
}

// CompileNestedProjection is CompileProjection for a reader that takes Lists and Structs.
func CompileNestedProjection(exprs []Expr, layout []ColumnID) *Projection {
	return compileProjection(exprs, layout, (*compiler).anyForm)
}

// nestedLiteral returns the ARRAY, MAP or STRUCT that a call makes of constants, or nil. VALUES lists are full of
// them, and this spares each a vector for every element.
func nestedLiteral(bound *function.Bound, args []Expr) *Constant {
	if bound.Name != "array" && bound.Name != "map" && bound.Name != "struct" {
		return nil
	}
	var encoded []byte
	for _, arg := range args {
		c, ok := arg.(*Constant)
		if !ok {
			return nil
		}
		if encoded = types.AppendElement(encoded, c.typ.Class(), c.Value); len(encoded) > types.MaxNestedBytes {
			return nil
		}
	}
	if bound.Name == "map" {
		encoded = nested.AppendMap(nil, encoded)
	}
	return NewConstant(bound.Result, types.Value{Bytes: string(encoded)})
}
