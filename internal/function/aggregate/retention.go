package aggregate

import (
	"slices"

	"tidemark/internal/types"
	"tidemark/internal/vector"
)

const maxRetentionConditions = 63

func resolveRetention(args []types.Type, _ bool) *Function {
	if len(args) < 1 || len(args) > maxRetentionConditions {
		return nil
	}
	return &Function{
		Params: slices.Repeat([]types.Type{booleanType}, len(args)), Result: types.ArrayOf(booleanType), Nullable: true,
		newState: func() State { return &retentions{conditions: len(args)} },
	}
}

// retentions keeps a bit for each condition that a group has met, and above those one for having rows.
type retentions struct {
	cells[uint64]
	conditions int
	scratch    []int64
}

func (r *retentions) Add(args []*vector.Vector, groups []uint32) error {
	for i, condition := range args {
		for row, holds := range condition.Int64s(&r.scratch) {
			r.of[groups[row]] |= uint64(holds)<<i | 1<<maxRetentionConditions
		}
	}
	return nil
}

func (r *retentions) Merge(other State, from, into []uint32) {
	theirs := other.(*retentions)
	for i, group := range from {
		r.of[into[i]] |= theirs.of[group]
	}
}

func (r *retentions) Finish(dst *vector.Builder, from, to int) error {
	var array []byte
	for _, met := range r.of[from:to] {
		if met == 0 {
			dst.AppendNull()
			continue
		}
		array = array[:0]
		for i := range r.conditions {
			array = types.AppendIntegralElement(array, types.Int128{Lo: met >> i & met & 1})
		}
		dst.AppendBytes(array)
	}
	return nil
}
