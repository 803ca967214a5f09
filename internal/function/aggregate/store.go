package aggregate

import (
	"bytes"

	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// A store holds one value, or none yet, for each group.
type store[T any] interface {
	Grow(n int)
	Size() int
	has(group uint32) bool
	get(group uint32) T
	put(group uint32, value T)
	read(v *vector.Vector, row int) T
	less(a, b T) bool
	// contenders lists at least the rows that are less, or greater, than their groups' values.
	contenders(v *vector.Vector, groups []uint32, greater bool, rows []uint32) []uint32
	appendTo(dst *vector.Builder, value T)
}

func finishStored[T any](dst *vector.Builder, s store[T], from, to int) {
	for group := uint32(from); group < uint32(to); group++ {
		if s.has(group) {
			s.appendTo(dst, s.get(group))
		} else {
			dst.AppendNull()
		}
	}
}

type number struct {
	value types.Int128
	seen  bool
}

// numbers stores Integral values, or the ranks of floats.
type numbers struct {
	cells[number]
	floating bool
	words    []int64
}

func (n *numbers) has(group uint32) bool                { return n.of[group].seen }
func (n *numbers) get(group uint32) types.Int128        { return n.of[group].value }
func (n *numbers) put(group uint32, value types.Int128) { n.of[group] = number{value, true} }
func (*numbers) less(a, b types.Int128) bool            { return a.Less(b) }

func (n *numbers) read(v *vector.Vector, row int) types.Int128 {
	if n.floating {
		return types.Int128From(rankOf(v.Float(row)))
	}
	return v.Wide(row)
}

func (n *numbers) contenders(v *vector.Vector, groups []uint32, greater bool, rows []uint32) []uint32 {
	var words []int64
	switch v.Layout {
	case vector.Wides:
		return vector.Sequence(rows, 0, v.Len)
	case vector.Floats:
		n.words = vector.Resize(n.words, v.Len)
		for i, x := range vector.As[float64](v) {
			n.words[i] = rankOf(x)
		}
		words = n.words
	default:
		words = v.Int64s(&n.words)
	}
	rows = vector.Resize(rows, v.Len)
	of, flip, count := n.of, -int64(kernel.Bit(greater)), uint64(0)
	for i, word := range words {
		cell := &of[groups[i]]
		best, narrow := cell.value.Int64()
		rows[count] = uint32(i)
		count += kernel.Bit(word^flip < best^flip) | kernel.Bit(!cell.seen) | kernel.Bit(!narrow)
	}
	return rows[:count]
}

func (n *numbers) appendTo(dst *vector.Builder, value types.Int128) {
	if n.floating {
		dst.AppendFloat(floatOf(int64(value.Lo)))
	} else {
		dst.AppendWide(value)
	}
}

// place is a part of an arena. It has no room until its group has a value.
type place struct {
	start        int
	length, room uint32
}

// texts stores strings in one arena. A group that outgrows its place gets one of at least twice the
// room, which bounds the waste.
type texts struct {
	cells[place]
	arena cells[byte]
}

func (t *texts) Size() int                                { return t.cells.Size() + t.arena.Size() }
func (t *texts) has(group uint32) bool                    { return t.of[group].room > 0 }
func (t *texts) get(group uint32) []byte                  { return t.arena.of[t.of[group].start:][:t.of[group].length] }
func (*texts) read(v *vector.Vector, row int) []byte      { return v.Bytes(row) }
func (*texts) less(a, b []byte) bool                      { return bytes.Compare(a, b) < 0 }
func (*texts) appendTo(dst *vector.Builder, value []byte) { dst.AppendBytes(value) }

func (*texts) contenders(v *vector.Vector, _ []uint32, _ bool, rows []uint32) []uint32 {
	return vector.Sequence(rows, 0, v.Len)
}

func (t *texts) put(group uint32, value []byte) {
	p := &t.of[group]
	p.length = uint32(len(value))
	if p.length >= p.room {
		p.start, p.room = len(t.arena.of), max(p.length+1, 2*p.room)
		t.arena.Grow(p.start + int(p.room))
	}
	copy(t.get(group), value)
}
