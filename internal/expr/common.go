package expr

import (
	"slices"

	"tidemark/internal/vector"
)

// maxCommon bounds the search for common subexpressions, which compares each with all before it.
const maxCommon = 128

// commonValue is what the places that hold one expression know of its value in the current batch.
type commonValue struct {
	source  Expr
	repeats bool
	// everywhere is the node of the places that get the batch's own live mask.
	everywhere node

	serial uint64
	rows   vector.Mask // at which result is right
	result *vector.Vector
}

// sharedNode is one place. It computes the value unless some place has done so for all the rows that
// it wants. A branch has a node of its own, since the result of another may still be in use.
type sharedNode struct {
	*commonValue
	inner node
}

func (c *compiler) shared(e Expr) node {
	var value *commonValue
	if at := slices.IndexFunc(c.common, func(v *commonValue) bool { return Equal(v.source, e) }); at >= 0 {
		value = c.common[at]
		value.repeats = true
	} else if value = (&commonValue{source: e}); len(c.common) < maxCommon {
		c.common = append(c.common, value)
	}
	if !c.sharing {
		return &sharedNode{value, c.computed(e)}
	}
	if value.everywhere == nil {
		value.everywhere = &sharedNode{value, c.computed(e)}
	}
	return value.everywhere
}

func (n *sharedNode) eval(in *input, live vector.Mask) (*vector.Vector, error) {
	if n.serial == in.serial && n.covers(live, in.rows) {
		return n.result, nil
	}
	result, err := n.inner.eval(in, live)
	if err == nil && n.repeats {
		n.serial, n.rows, n.result = in.serial, n.rows.CopyOfLive(live, in.rows), result
	}
	return result, err
}

func (v *commonValue) covers(live vector.Mask, rows int) bool {
	if live == nil {
		return v.rows.Count() == rows
	}
	var missing uint64
	for i, word := range live {
		missing |= word &^ v.rows[i]
	}
	return missing == 0
}
