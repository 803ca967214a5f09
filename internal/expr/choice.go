package expr

import (
	"slices"

	"tidemark/internal/function"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// choiceNode evaluates CASE, or with no conditions coalesce. Each result sees only the rows that
// take it.
type choiceNode struct {
	conditions []predicate // one fewer than results
	results    []node

	remaining vector.Mask
	masks     []vector.Mask
	branches  []branch
	nulls     vector.Mask
	widened   []int64
	sources   []uint32
	out       vector.Vector
}

// branch is a result and the rows that take it.
type branch struct {
	values *vector.Vector
	rows   vector.Mask
}

func (c *compiler) caseNode(e *Case) node {
	n := new(choiceNode)
	var results []Expr
	for _, when := range e.Whens {
		n.conditions = append(n.conditions, c.predicate(when.Condition))
		results = append(results, when.Result)
	}
	results = append(results, e.Else)
	if e.Type().Class() != types.Bytes || slices.ContainsFunc(results, func(e Expr) bool { return !isConstant(e) }) {
		n.results = c.values(results)
		return n
	}
	labels := &labelNode{codes: n}
	labels.entries.ResetStrings()
	for code, result := range results {
		v := result.(*Constant).Value
		labels.entries.AppendString([]byte(v.Bytes))
		n.results = append(n.results, &constantNode{value: types.Value{Null: v.Null, Int: types.Int128From(int64(code))}})
	}
	labels.entries.Freeze()
	return labels
}

func (n *choiceNode) eval(in *input, live vector.Mask) (*vector.Vector, error) {
	n.remaining = n.remaining.CopyOfLive(live, in.rows)
	n.masks, n.branches = vector.Resize(n.masks, len(n.results)), n.branches[:0]
	for i, result := range n.results {
		rows, last := n.masks[i].CopyOfLive(n.remaining, in.rows), i == len(n.results)-1
		n.masks[i] = rows
		if i < len(n.conditions) {
			if err := n.conditions[i].narrow(in, rows, nil); err != nil {
				return nil, err
			}
		}
		if !rows.Any() && !last {
			continue
		}
		values, err := result.eval(in, rows)
		if err != nil {
			return nil, err
		}
		if n.conditions == nil && !last {
			rows.AndNot(values.Nulls)
		}
		n.branches = append(n.branches, branch{values, rows})
		if n.remaining.AndNot(rows); !n.remaining.Any() {
			break
		}
	}
	if len(n.branches) == 1 {
		return n.branches[0].values, nil
	}
	return &n.out, n.merge(in.rows, in.guard)
}

func (n *choiceNode) merge(rows int, guard *function.Guard) error {
	// The branch with the most rows is copied whole, and the others over it.
	for i := range n.branches {
		if n.branches[i].rows.Count() > n.branches[0].rows.Count() {
			n.branches[0], n.branches[i] = n.branches[i], n.branches[0]
		}
	}
	switch class := n.branches[0].values.Class(); {
	case class == types.Bytes:
		if err := n.mergeStrings(rows, guard); err != nil {
			return err
		}
	case class == types.Floating:
		overlay(n.out.ResetFloats(rows), n.branches, vector.As[float64])
	case slices.ContainsFunc(n.branches, func(b branch) bool { return b.values.Layout == vector.Wides }):
		var scratch []types.Int128
		overlay(n.out.ResetWides(rows), n.branches, func(v *vector.Vector) []types.Int128 { return v.Int128s(&scratch) })
	default:
		overlay(n.out.ResetInt64s(rows), n.branches, func(v *vector.Vector) []int64 { return v.Int64s(&n.widened) })
		n.out.Min, n.out.Max = n.out.Max, n.out.Min
		for _, b := range n.branches {
			n.out.Min, n.out.Max = min(n.out.Min, b.values.Min), max(n.out.Max, b.values.Max)
		}
	}
	n.nulls = n.nulls.Cleared(rows)
	for _, b := range n.branches {
		for i, word := range b.values.Nulls {
			n.nulls[i] |= word & b.rows[i]
		}
	}
	if n.nulls.Any() {
		n.out.Nulls = n.nulls
	}
	return nil
}

func overlay[T vector.Element](dst []T, branches []branch, read func(*vector.Vector) []T) {
	copy(dst, read(branches[0].values))
	for _, b := range branches[1:] {
		values := read(b.values)
		for row := range b.rows.All() {
			dst[row] = values[row]
		}
	}
}

func (n *choiceNode) mergeStrings(rows int, guard *function.Guard) error {
	n.sources = vector.Resize(n.sources, rows)
	clear(n.sources)
	for i, b := range n.branches {
		for row := range b.rows.All() {
			n.sources[row] = uint32(i + 1)
		}
	}
	n.out.ResetStrings()
	room := guard.Room()
	for row, source := range n.sources {
		if source > 0 {
			n.out.Data = append(n.out.Data, n.branches[source-1].values.Bytes(row)...)
		}
		if n.out.EndString(); len(n.out.Data) > room {
			return guard.Exceeded()
		}
	}
	guard.Spend(len(n.out.Data))
	return nil
}

// labelNode is a CASE whose results are all constant strings. It chooses dictionary codes.
type labelNode struct {
	codes   node
	entries vector.Vector
	widened []int64
	out     vector.Vector
}

func (n *labelNode) eval(in *input, live vector.Mask) (*vector.Vector, error) {
	codes, err := n.codes.eval(in, live)
	if err != nil {
		return nil, err
	}
	n.out.SetInts(codes.Int64s(&n.widened), 0, int64(n.entries.Len-1))
	n.out.UseDict(&n.entries)
	n.out.Nulls = codes.Nulls
	return &n.out, nil
}
