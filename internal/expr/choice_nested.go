package expr

import (
	"slices"

	"tidemark/internal/function"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// nestedChoice is the part of a choiceNode whose results are nested, and may come in either form.
type nestedChoice struct {
	typ      types.Type
	results  []nestedResult
	builders [2]vector.Builder // by part
	wanted   vector.Mask
	encoded  vector.Vector
}

type nestedResult struct {
	decoder vector.Decoder
	packer  vector.Packer
	encoded vector.Vector
}

func newChoice(t types.Type, conditions []predicate, results []node) node {
	n := &choiceNode{conditions: conditions, results: results}
	if t.Kind.IsNested() {
		n.nested = &nestedChoice{typ: t, results: make([]nestedResult, len(results))}
	}
	return n
}

// merge makes out the Lists of the branches, if some are Lists. Otherwise it leaves the branches encoded.
func (c *nestedChoice) merge(out *vector.Vector, branches []branch, guard *function.Guard) (merged bool, err error) {
	if slices.ContainsFunc(branches, func(b branch) bool { return b.values.Layout == vector.Lists }) {
		return true, c.mergeLists(out, branches, guard)
	}
	for i, b := range branches {
		if branches[i].values, err = guard.Encoded(b.values, b.rows, &c.results[i].encoded); err != nil {
			break
		}
	}
	return false, err
}

func (c *nestedChoice) mergeLists(out *vector.Vector, branches []branch, guard *function.Guard) (err error) {
	var sources [len(c.builders)][]*vector.Vector
	rows := branches[0].values.Len
	for i, b := range branches {
		r := &c.results[i]
		c.wanted = c.wanted.CopyOfLive(b.rows, rows)
		c.wanted.AndNot(b.values.Nulls)
		if !r.packer.Pack(r.decoder.Decode(c.typ, b.values, c.wanted), c.wanted, guard.AffordsElements) {
			return guard.Exceeded()
		}
		for part, v := range r.packer.Parts {
			sources[part] = append(sources[part], v)
		}
	}
	parts := make([]*vector.Vector, len(c.results[0].packer.Parts))
	for part := range parts {
		if parts[part], err = guard.Concatenated(sources[part], &c.builders[part], &c.encoded); err != nil {
			return err
		}
	}
	starts, ends := out.ResetLists(rows, parts...)
	clear(starts)
	clear(ends)
	first := uint32(0)
	for i, b := range branches {
		offsets := c.results[i].packer.Offsets
		for row := range b.rows.All() {
			starts[row], ends[row] = first+offsets[row], first+offsets[row+1]
		}
		first += offsets[rows]
	}
	return nil
}
