package aggregate

import (
	"bytes"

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

// bitRule makes one formula of three operations. Or keeps a bit that both sides have, and xor does
// not. And is the or of the flipped values, flipped again.
type bitRule struct{ flip, keeps uint64 }

const allBits = ^uint64(0)

func (r bitRule) apply(a, b uint64) uint64 { return a ^ b | a&b&r.keeps }

func bitwise(rule bitRule) resolver {
	return unary(func(arg types.Type, distinct bool) *Function {
		switch {
		case !isNumber(arg):
			return nil
		case !arg.Kind.IsInteger():
			arg = bigintType
		}
		return &Function{
			Params: []types.Type{arg}, Result: arg, Nullable: true, Distinct: distinct,
			newState: func() State { return &bitFolds{bitRule: rule} },
		}
	})
}

type bitFold struct {
	lo, hi uint64
	seen   bool
}

type bitFolds struct {
	cells[bitFold]
	bitRule
	scratch []int64
}

func (b *bitFolds) fold(group uint32, lo, hi uint64) {
	cell := &b.of[group]
	cell.lo, cell.hi, cell.seen = b.apply(cell.lo, lo), b.apply(cell.hi, hi), true
}

func (b *bitFolds) Add(args []*vector.Vector, groups []uint32) error {
	if args[0].Layout == vector.Wides {
		for i, v := range vector.As[types.Int128](args[0]) {
			b.fold(groups[i], v.Lo^b.flip, uint64(v.Hi)^b.flip)
		}
		return nil
	}
	values, flip := args[0].Int64s(&b.scratch), int64(b.flip)
	if isOneGroup(groups) {
		var set, odd int64
		for _, v := range values {
			set, odd = set|(v^flip), odd^v
		}
		folded := odd
		if b.keeps != 0 {
			folded = set
		}
		b.fold(groups[0], uint64(folded), uint64(folded>>63))
		return nil
	}
	for i, v := range values {
		b.fold(groups[i], uint64(v^flip), uint64((v^flip)>>63))
	}
	return nil
}

func isOneGroup(groups []uint32) bool {
	return len(groups) > 0 && bytes.Equal(vector.Raw(groups[1:]), vector.Raw(groups[:len(groups)-1]))
}

func (b *bitFolds) Merge(other State, from, into []uint32) {
	theirs := other.(*bitFolds).of
	for i, group := range from {
		if cell := theirs[group]; cell.seen {
			b.fold(into[i], cell.lo, cell.hi)
		}
	}
}

func (b *bitFolds) Finish(dst *vector.Builder, from, to int) error {
	for _, cell := range b.of[from:to] {
		if cell.seen {
			dst.AppendWide(types.Int128{Lo: cell.lo ^ b.flip, Hi: int64(cell.hi ^ b.flip)})
		} else {
			dst.AppendNull()
		}
	}
	return nil
}
