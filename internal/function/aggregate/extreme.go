package aggregate

import (
	"bytes"
	"math"
	"slices"

	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// ordered resolves min, or max.
func ordered(greatest bool) resolver {
	return unary(func(arg types.Type, _ bool) *Function {
		if !arg.IsComparable() {
			return nil
		}
		return extreme(arg, greatest)
	})
}

func extreme(arg types.Type, greatest bool) *Function {
	f := &Function{Params: []types.Type{arg}, Result: arg, Nullable: true}
	f.newState = func() State {
		switch {
		case arg.Class() == types.Bytes:
			return &textExtremes{greatest: greatest}
		case arg.IsWide():
			return &wideExtremes{greatest: greatest}
		case greatest:
			return &wordExtremes{floating: arg.Kind.IsFloat(), flip: signBit}
		default:
			return &wordExtremes{floating: arg.Kind.IsFloat(), flip: signBit - 1}
		}
	}
	return f
}

const signBit = 1 << 63

type wordExtreme struct {
	rank uint64
	seen bool
}

// wordExtremes keeps the best of values that fit 64 bits. A value xor flip is its rank, which is
// greater the better the value is.
type wordExtremes struct {
	cells[wordExtreme]
	floating bool
	flip     uint64
	scratch  []int64
}

// sortable turns the bits of a float into an integer of the same order, and back.
func sortable(word int64) int64 { return word ^ int64(uint64(word>>63)>>1) }

// floatBits gives all NaNs the same bits, which sort above infinity.
func floatBits(value float64) int64 {
	if math.IsNaN(value) {
		return math.MaxInt64
	}
	return int64(math.Float64bits(value))
}

// rankOf gives floats integers of the same order, and floatOf is its inverse.
func rankOf(value float64) int64 { return sortable(floatBits(value)) }
func floatOf(rank int64) float64 { return math.Float64frombits(uint64(sortable(rank))) }

func (e *wordExtremes) words(v *vector.Vector) []int64 {
	if v.Layout == vector.Ints {
		return v.Int64s(&e.scratch)
	}
	e.scratch = vector.Resize(e.scratch, v.Len)
	words := e.scratch
	if e.floating {
		for i, x := range vector.As[float64](v) {
			words[i] = rankOf(x)
		}
	} else {
		for i, x := range vector.As[types.Int128](v) {
			words[i] = int64(x.Lo)
		}
	}
	return e.scratch
}

func (e *wordExtremes) Add(args []*vector.Vector, groups []uint32) error {
	of, flip, words := e.of, e.flip, e.words(args[0])[:len(groups)]
	if isOneGroup(groups) {
		least, greatest := kernel.MinMax(words)
		best := &of[groups[0]]
		*best = wordExtreme{rank: max(best.rank, uint64(least)^flip, uint64(greatest)^flip), seen: true}
		return nil
	}
	for i, group := range groups {
		if best, rank := &of[group], uint64(words[i])^flip; rank > best.rank || !best.seen {
			*best = wordExtreme{rank: rank, seen: true}
		}
	}
	return nil
}

// AddSlots passes over a batch whose bounds show that it improves on no group.
func (e *wordExtremes) AddSlots(args []*vector.Vector, slots *Slots) bool {
	if args[0].Layout != vector.Ints {
		return false
	}
	bound := max(uint64(args[0].Min)^e.flip, uint64(args[0].Max)^e.flip)
	for _, group := range slots.Groups {
		if best := e.of[group]; !best.seen || best.rank < bound {
			return false
		}
	}
	return true
}

func (e *wordExtremes) Merge(other State, from, into []uint32) {
	theirs := other.(*wordExtremes).of
	for i, group := range from {
		best := &e.of[into[i]]
		best.rank, best.seen = max(best.rank, theirs[group].rank), best.seen || theirs[group].seen
	}
}

func (e *wordExtremes) Finish(dst *vector.Builder, from, to int) error {
	for _, best := range e.of[from:to] {
		switch word := int64(best.rank ^ e.flip); {
		case !best.seen:
			dst.AppendNull()
		case e.floating:
			dst.AppendFloat(floatOf(word))
		default:
			dst.AppendWide(types.Int128From(word))
		}
	}
	return nil
}

type wideExtremes struct {
	numbers
	greatest bool
	scratch  []types.Int128
}

func (e *wideExtremes) offer(group uint32, value types.Int128) {
	if !e.has(group) || e.get(group).Less(value) == e.greatest {
		e.put(group, value)
	}
}

func (e *wideExtremes) Add(args []*vector.Vector, groups []uint32) error {
	for i, value := range args[0].Int128s(&e.scratch) {
		e.offer(groups[i], value)
	}
	return nil
}

func (e *wideExtremes) Merge(other State, from, into []uint32) {
	theirs := other.(*wideExtremes).of
	for i, group := range from {
		if theirs[group].seen {
			e.offer(into[i], theirs[group].value)
		}
	}
}

func (e *wideExtremes) Finish(dst *vector.Builder, from, to int) error {
	finishStored(dst, &e.numbers, from, to)
	return nil
}

type textExtremes struct {
	texts
	greatest bool
}

func (e *textExtremes) offer(group uint32, value []byte) {
	if e.has(group) {
		if order := bytes.Compare(value, e.get(group)); order == 0 || (order > 0) != e.greatest {
			return
		}
	}
	e.put(group, value)
}

func (e *textExtremes) Add(args []*vector.Vector, groups []uint32) error {
	for i, group := range groups {
		e.offer(group, args[0].Bytes(i))
	}
	return nil
}

// AddSlots passes over a batch whose small dictionary has nothing that improves on any group.
func (e *textExtremes) AddSlots(args []*vector.Vector, slots *Slots) bool {
	v := args[0]
	if v.Layout != vector.Dict || 4*(v.Dict.Len+len(slots.Groups)) > v.Len {
		return false
	}
	best := v.Bytes(0)
	for code := range v.Dict.Len {
		if e.less(best, v.Dict.Flat(code)) == e.greatest {
			best = v.Dict.Flat(code)
		}
	}
	return !slices.ContainsFunc(slots.Groups, func(group uint32) bool {
		return !e.has(group) || !bytes.Equal(e.get(group), best) && e.less(e.get(group), best) == e.greatest
	})
}

func (e *textExtremes) Merge(other State, from, into []uint32) {
	theirs := other.(*textExtremes)
	for i, group := range from {
		if theirs.has(group) {
			e.offer(into[i], theirs.get(group))
		}
	}
}

func (e *textExtremes) Finish(dst *vector.Builder, from, to int) error {
	finishStored(dst, &e.texts, from, to)
	return nil
}
