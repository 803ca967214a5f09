package expr

import (
	"slices"

	"tidemark/internal/function"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// choiceNode evaluates CASE, or with no conditions coalesce. Each result sees only the rows that
// take it.
type choiceNode struct {
	conditions []predicate // one fewer than results
	results    []node
	nested     *nestedChoice // nil for other types

	remaining vector.Mask
	masks     []vector.Mask
	branches  []branch
	nulls     vector.Mask
	wides     []types.Int128
	sources   []uint32
	entries   jointDictionary
	out       vector.Vector
}

// branch is a result and the rows that take it.
type branch struct {
	values *vector.Vector
	rows   vector.Mask
	result int
	lanes  kernel.Lanes
}

func (c *compiler) caseNode(e *Case) node {
	var conditions []predicate
	var results []node
	for _, when := range e.Whens {
		conditions, results = append(conditions, c.predicate(when.Condition)), append(results, c.anyForm(when.Result))
	}
	return newChoice(e.Type(), conditions, append(results, c.anyForm(e.Else)))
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
		n.branches = append(n.branches, branch{values, rows, i, values.Lanes()})
		if n.remaining.AndNot(rows); !n.remaining.Any() {
			break
		}
	}
	if len(n.branches) == 1 {
		return n.branches[0].values, nil
	}
	return &n.out, n.merge(in.rows, in.guard)
}

func (n *choiceNode) merge(rows int, guard *function.Guard) (err error) {
	merged := false
	if n.nested != nil {
		if merged, err = n.nested.merge(&n.out, n.branches, guard); err != nil {
			return err
		}
	}
	switch class := n.branches[0].values.Class(); {
	case merged:
	case class == types.Bytes && n.entries.join(n.branches, len(n.results), rows):
		n.out.ResetInts(rows, 0, int64(n.entries.all.Len-1))
		n.out.UseDict(n.entries.all)
		n.blend()
	case class == types.Bytes:
		if err := n.mergeStrings(rows, guard); err != nil {
			return err
		}
	case class == types.Floating:
		n.out.ResetFloats(rows)
		n.blend()
	case slices.ContainsFunc(n.branches, func(b branch) bool { return b.values.Layout == vector.Wides }):
		out := n.out.ResetWides(rows)
		clear(out)
		for _, b := range n.branches {
			values := b.values.Int128s(&n.wides)
			for row := range b.rows.All() {
				out[row] = values[row]
			}
		}
	default:
		least, greatest := n.branches[0].values.Min, n.branches[0].values.Max
		for _, b := range n.branches {
			least, greatest = min(least, b.values.Min), max(greatest, b.values.Max)
		}
		n.out.ResetInts(rows, least, greatest)
		n.blend()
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

// blend fills the result from the branches' lanes.
func (n *choiceNode) blend() {
	others := n.branches[0].lanes
	for _, b := range n.branches[1:] {
		kernel.Choose(n.out.Lanes(), b.lanes, others, b.rows, n.out.Len)
		others = n.out.Lanes()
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
			n.out.Data = vector.AppendShort(n.out.Data, n.branches[source-1].values.Bytes(row))
		}
		if n.out.EndString(); len(n.out.Data) > room {
			return guard.Exceeded()
		}
	}
	guard.Spend(len(n.out.Data))
	return nil
}

// jointDictionary is the dictionaries of a choice's results, one after another. Over constants it
// stops changing once every result has been taken.
type jointDictionary struct {
	all   *vector.Vector
	parts []dictionaryPart // by result
}

type dictionaryPart struct {
	id    uint64
	first int64
}

// join turns the branches' lanes into codes of j.all, unless copying the rows would cost less.
func (j *jointDictionary) join(branches []branch, results, rows int) bool {
	const bytesForEachRow = 4
	j.parts = vector.Resize(j.parts, results)
	size, known, stale := 0, true, false
	for _, b := range branches {
		if b.values.Layout != vector.Dict {
			return false
		}
		dict, id := b.values.Dict, j.parts[b.result].id
		size += dict.Len + len(dict.Data)
		known, stale = known && dict.ID != 0 && id == dict.ID, stale || dict.ID == 0 || id != 0 && id != dict.ID
	}
	if !known {
		if size > bytesForEachRow*rows {
			return false
		}
		j.extend(branches, stale)
	}
	for i, b := range branches {
		branches[i].lanes.Base = j.parts[b.result].first
	}
	return true
}

func (j *jointDictionary) extend(branches []branch, afresh bool) {
	all := new(vector.Vector)
	all.ResetStrings()
	add := func(dict *vector.Vector) {
		for code := range dict.Len {
			all.AppendString(dict.Flat(code))
		}
	}
	if afresh || j.all == nil {
		clear(j.parts)
	} else {
		add(j.all)
	}
	for _, b := range branches {
		if j.parts[b.result].id == 0 {
			j.parts[b.result] = dictionaryPart{b.values.Dict.ID, int64(all.Len)}
			add(b.values.Dict)
		}
	}
	j.all = all.Freeze()
}
