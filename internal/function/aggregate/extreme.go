package aggregate

import (
	"bytes"
	"math"

	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// ordered resolves min, or max.
func ordered(greatest bool) resolver {
	return unary(func(arg types.Type, _ bool) *Function {
		if arg.Kind.IsSketch() {
			return nil
		}
		return extreme(arg, greatest)
	})
}

func extreme(arg types.Type, greatest bool) *Function {
	f := &Function{Params: []types.Type{arg}, Result: arg, Nullable: true}
	_, limit := arg.Range()
	_, narrow := limit.Int64()
	f.newState = func() State {
		switch {
		case arg.Class() == types.Bytes:
			return &textExtremes{greatest: greatest}
		case !narrow:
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

func (e *wordExtremes) words(v *vector.Vector) []int64 {
	if v.Layout == vector.Ints {
		return v.Int64s(&e.scratch)
	}
	e.scratch = vector.Resize(e.scratch, v.Len)
	for i := range e.scratch {
		if e.floating {
			e.scratch[i] = sortable(floatBits(v.Float(i)))
		} else {
			e.scratch[i] = int64(v.Wide(i).Lo)
		}
	}
	return e.scratch
}

func (e *wordExtremes) Add(args []*vector.Vector, groups []uint32) error {
	of, flip, words := e.of, e.flip, e.words(args[0])[:len(groups)]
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
			dst.AppendFloat(math.Float64frombits(uint64(sortable(word))))
		default:
			dst.AppendWide(types.Int128From(word))
		}
	}
	return nil
}

type wideExtreme struct {
	value types.Int128
	seen  bool
}

type wideExtremes struct {
	cells[wideExtreme]
	greatest bool
	scratch  []types.Int128
}

func (e *wideExtremes) offer(group uint32, value types.Int128) {
	if best := &e.of[group]; !best.seen || best.value.Less(value) == e.greatest {
		*best = wideExtreme{value: value, seen: true}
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
	for _, best := range e.of[from:to] {
		if best.seen {
			dst.AppendWide(best.value)
		} else {
			dst.AppendNull()
		}
	}
	return nil
}

// textExtreme is a place in an arena. It has no room until the group has a value.
type textExtreme struct {
	start        int
	length, room uint32
}

// textExtremes keeps the best strings in one arena. A group that outgrows its place gets one of at
// least twice the room, which bounds the waste.
type textExtremes struct {
	cells[textExtreme]
	greatest bool
	arena    cells[byte]
}

func (e *textExtremes) Size() int { return e.cells.Size() + e.arena.Size() }

func (e *textExtremes) text(place textExtreme) []byte {
	return e.arena.of[place.start:][:place.length]
}

func (e *textExtremes) offer(group uint32, value []byte) {
	best := &e.of[group]
	if best.room > 0 {
		if order := bytes.Compare(value, e.text(*best)); order == 0 || (order > 0) != e.greatest {
			return
		}
	}
	best.length = uint32(len(value))
	if best.length >= best.room {
		best.start, best.room = len(e.arena.of), max(best.length+1, 2*best.room)
		e.arena.Grow(best.start + int(best.room))
	}
	copy(e.text(*best), value)
}

func (e *textExtremes) Add(args []*vector.Vector, groups []uint32) error {
	for i, group := range groups {
		e.offer(group, args[0].Bytes(i))
	}
	return nil
}

func (e *textExtremes) Merge(other State, from, into []uint32) {
	theirs := other.(*textExtremes)
	for i, group := range from {
		if best := theirs.of[group]; best.room > 0 {
			e.offer(into[i], theirs.text(best))
		}
	}
}

func (e *textExtremes) Finish(dst *vector.Builder, from, to int) error {
	for _, best := range e.of[from:to] {
		if best.room > 0 {
			dst.AppendBytes(e.text(best))
		} else {
			dst.AppendNull()
		}
	}
	return nil
}
