package aggregate

import (
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// logical resolves bool_and as the least truth value, or bool_or as the greatest.
func logical(greatest bool) resolver {
	return unary(func(arg types.Type, _ bool) *Function {
		if !isNumber(arg) {
			return nil
		}
		return extreme(booleanType, greatest)
	})
}

func bitwise(apply func(a, b uint64) uint64) resolver {
	return unary(func(arg types.Type, distinct bool) *Function {
		switch {
		case !isNumber(arg):
			return nil
		case !arg.Kind.IsInteger():
			arg = bigintType
		}
		return &Function{
			Params: []types.Type{arg}, Result: arg, Nullable: true, Distinct: distinct,
			newState: func() State { return &bitFolds{apply: apply} },
		}
	})
}

type bitFolds struct {
	numbers
	apply   func(a, b uint64) uint64
	scratch []types.Int128
}

func (b *bitFolds) fold(group uint32, value types.Int128) {
	if old := b.get(group); b.has(group) {
		value = types.Int128{Lo: b.apply(old.Lo, value.Lo), Hi: int64(b.apply(uint64(old.Hi), uint64(value.Hi)))}
	}
	b.put(group, value)
}

func (b *bitFolds) Add(args []*vector.Vector, groups []uint32) error {
	for i, value := range args[0].Int128s(&b.scratch) {
		b.fold(groups[i], value)
	}
	return nil
}

func (b *bitFolds) Merge(other State, from, into []uint32) {
	theirs := other.(*bitFolds)
	for i, group := range from {
		if theirs.has(group) {
			b.fold(into[i], theirs.get(group))
		}
	}
}

func (b *bitFolds) Finish(dst *vector.Builder, from, to int) error {
	finishStored(dst, &b.numbers, from, to)
	return nil
}
