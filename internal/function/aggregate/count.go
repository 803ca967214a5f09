package aggregate

import (
	"slices"

	"tidemark/internal/types"
	"tidemark/internal/vector"
)

func resolveCount(args []types.Type, distinct bool) *Function {
	switch {
	case distinct && slices.ContainsFunc(args, isSketch):
		// It goes by the name of the function that it is, so that no plan takes it for a count of rows.
		name, resolve := "bitmap_union_count", countBitmaps
		if args[0].Kind == types.HLL {
			name, resolve = "hll_union_agg", countHLLs
		}
		f := resolve(args, distinct)
		if f != nil {
			f.Name = name
		}
		return f
	case distinct && (len(args) == 0 || slices.ContainsFunc(args, isUnordered)), !distinct && len(args) > 1:
		return nil
	}
	return &Function{
		Params: slices.Clone(args), Result: bigintType, Distinct: distinct, Counts: true,
		newState: func() State { return new(counts) },
	}
}

type counts struct{ cells[int64] }

func (c *counts) Add(_ []*vector.Vector, groups []uint32) error {
	of := c.of
	for _, group := range groups {
		of[group]++
	}
	return nil
}

func (c *counts) AddSlots(args []*vector.Vector, slots *Slots) bool {
	for i, count := range slots.count(args) {
		c.of[slots.Groups[i]] += int64(count)
	}
	return true
}

func (c *counts) Merge(other State, from, into []uint32) {
	theirs := other.(*counts).of
	for i, group := range from {
		c.of[into[i]] += theirs[group]
	}
}

func (c *counts) Finish(dst *vector.Builder, from, to int) error {
	copy(dst.ExtendInts(to-from), c.of[from:to])
	return nil
}
