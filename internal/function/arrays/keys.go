package arrays

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"

	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

const nullKey = math.MinInt64

// keyed stands an integer in for each value of a vector, of any type, so that comparing them is one
// piece of code. Equal values have equal keys.
type keyed struct {
	values *vector.Vector // never Lists or Structs
	keys   []int64
	exact  bool // equal keys have equal values

	encoded vector.Vector
	entries []int64
	codes   []uint32
}

// A keying gives the keys of the values that are no 64-bit numbers.
type keying struct {
	ofText func([]byte) int64
	ofWide func(types.Int128) int64
}

// byHash tells most values apart, and byOrder never gives the greater of two values the lesser key.
var (
	byHash = keying{
		func(text []byte) int64 { return int64(xxh3.Hash(text)) },
		func(v types.Int128) int64 { return int64(v.Lo) + 31*(v.Hi-int64(v.Lo)>>63) },
	}
	byOrder = keying{
		func(text []byte) int64 {
			var prefix [8]byte
			copy(prefix[:], text)
			return int64(binary.BigEndian.Uint64(prefix[:]) ^ 1<<63)
		},
		func(v types.Int128) int64 {
			if small, fits := v.Int64(); fits {
				return small
			}
			return math.MaxInt64 ^ v.Hi>>63
		},
	}
)

// setKeys makes k the keys of v.
func (c *call) setKeys(k *keyed, v *vector.Vector, by keying) (ok bool) {
	if v, ok = c.comparable(v, &k.encoded); !ok || !c.HandlesElements(v.Len) {
		return false
	}
	k.values, k.keys = v, vector.Resize(k.keys, v.Len)
	k.exact = v.Layout == vector.Floats || v.Layout == vector.Ints && v.Min > nullKey
	switch {
	case v.Layout == vector.Ints:
		copy(k.keys, v.Int64s(&k.keys))
	case v.Layout == vector.Floats:
		for i, f := range vector.As[float64](v) {
			k.keys[i] = types.FloatKey(f)
		}
	case v.Layout == vector.Wides:
		for i, wide := range vector.As[types.Int128](v) {
			k.keys[i] = by.ofWide(wide)
		}
	case v.Layout == vector.Dict && v.Dict.Len < v.Len:
		k.entries = vector.Resize(k.entries, v.Dict.Len)
		for code := range k.entries {
			k.entries[code] = by.ofText(v.Dict.Flat(code))
		}
		for i, code := range v.Codes(&k.codes) {
			k.keys[i] = k.entries[code]
		}
	default:
		for i := range k.keys {
			k.keys[i] = by.ofText(v.Bytes(i))
		}
	}
	for i := range v.Nulls.All() {
		k.keys[i] = nullKey
	}
	return true
}

// equal reports whether value i of k equals value j of other. NULL equals NULL.
func (k *keyed) equal(i uint32, other *keyed, j uint32) bool {
	return k.keys[i] == other.keys[j] && (k.exact && other.exact || k.sameValue(i, other, j))
}

func (k *keyed) sameValue(i uint32, other *keyed, j uint32) bool {
	return k == other && i == j || vector.Compare(k.values, int(i), other.values, int(j)) == 0
}

// mostScanned is the length of a row up to which reading it through beats hashing it.
const mostScanned = 12

// match returns, in dst's memory, for each element of a the position of the first equal one in the same
// row of b, or none. Both have keys byHash.
func (c *call) match(dst []uint32, a *keyed, aOffsets []uint32, b *keyed, bOffsets []uint32) []uint32 {
	dst = vector.Resize(dst, len(a.keys))
	for row := range c.Rows() {
		from, to := bOffsets[row], bOffsets[row+1]
		first, end := aOffsets[row], aOffsets[row+1]
		if to-from <= mostScanned {
			matchKeys(dst[first:end], a.keys[first:end], b.keys[from:to], from)
			if a.exact && b.exact || a.confirms(dst[first:end], first, b) {
				continue
			}
		}
		c.hashRow(b, from, to)
		for i := first; i < end; i++ {
			dst[i] = *c.slotFor(a, i, b)
		}
	}
	return dst
}

// matchKeys finds the first of others, which start at position from, that each key equals. It does not branch on the keys.
func matchKeys(dst []uint32, keys, others []int64, from uint32) {
	for i, key := range keys {
		found := none
		for j := len(others) - 1; j >= 0; j-- {
			if at := from + uint32(j); others[j] == key {
				found = at
			}
		}
		dst[i] = found
	}
}

// confirms reports whether the values of k from first on equal those of other that their keys have matched.
func (k *keyed) confirms(matches []uint32, first uint32, other *keyed) bool {
	for i, j := range matches {
		if j != none && !k.sameValue(first+uint32(i), other, j) {
			return false
		}
	}
	return true
}

func (c *call) hashRow(k *keyed, from, to uint32) {
	c.slots = vector.Resize(c.slots, 2<<bits.Len32(to-from))
	for i := range c.slots {
		c.slots[i] = none
	}
	for j := from; j < to; j++ {
		slot := c.slotFor(k, j, k)
		*slot = min(*slot, j)
	}
}

// slotFor returns the slot that has the position in hashed of value i of k, or else a free one.
func (c *call) slotFor(k *keyed, i uint32, hashed *keyed) *uint32 {
	const golden = 0x9e3779b97f4a7c15
	high, low := bits.Mul64(uint64(k.keys[i]), golden)
	for at := (high ^ low) * golden >> 32; ; at++ {
		slot := &c.slots[at&uint64(len(c.slots)-1)]
		if *slot == none || k.equal(i, hashed, *slot) {
			return slot
		}
	}
}

// markEqual sets c.marks to those of elements, a part of l, that equal the second argument of their row.
// NULL equals NULL.
func (c *call) markEqual(l *list, elements *vector.Vector) (ok bool) {
	if elements, ok = c.comparable(elements, &l.encoded); !ok {
		return false
	}
	sought, err := c.Guard().Encoded(c.Args()[1], c.wanted, &c.lists[1].encoded)
	if c.FailWithin(err, func(row int) int { return row }); err != nil {
		return false
	}
	if !sought.IsConst() || sought.Nulls != nil {
		c.origins = l.Origins(c.origins)
		c.scratch.Refer(sought, c.origins)
		sought = &c.scratch
	}
	c.markEqualValues(elements, sought)
	if c.marks.AndNot(elements.Nulls); sought.Nulls != nil {
		c.marks.AndNot(sought.Nulls)
		for i, word := range elements.Nulls {
			c.marks[i] |= word & sought.Nulls[i]
		}
	}
	return true
}

// markEqualValues compares two vectors row by row, or one with a constant of any length. Its marks at NULLs mean nothing.
func (c *call) markEqualValues(v, sought *vector.Vector) {
	c.marks = c.marks.Cleared(v.Len)
	switch {
	case v.Len == 0:
	case v.Layout == vector.Ints && sought.Layout == vector.Ints && sought.IsConst():
		c.marks = c.marks.Within(v, sought.Min, sought.Min)
	case v.Layout == vector.Ints && sought.Layout == vector.Ints:
		kernel.Equal(c.marks, v.Lanes(), sought.Lanes(), v.Len)
	case v.Layout == vector.Dict && sought.IsConst() && v.Dict.Len < v.Len:
		c.spare = c.spare.Cleared(v.Dict.Len)
		markText(c.spare, v.Dict, sought.Bytes(0))
		c.marks = c.marks.Filled(v.Len)
		c.marks.KeepMarked(v, 0, c.spare)
	case v.Layout == vector.Floats:
		others := vector.As[float64](sought)
		for i, f := range vector.As[float64](v) {
			c.marks[i>>6] |= (kernel.Bit(f == others[i]) | kernel.Bit(math.IsNaN(f) && math.IsNaN(others[i]))) << (i & 63)
		}
	case v.Layout == vector.Strings && sought.IsConst():
		markText(c.marks, v, sought.Bytes(0))
	default:
		step := int(kernel.Bit(!sought.IsConst() || sought.Nulls != nil))
		for i := range v.Len {
			c.marks[i>>6] |= kernel.Bit(vector.Compare(v, i, sought, i*step) == 0) << (i & 63)
		}
	}
}

// markText sets the marks, which are clear, of the Strings that equal text. Lengths are compared first, all at once.
func markText(marks vector.Mask, v *vector.Vector, text []byte) {
	starts, ends := v.Extents()
	kernel.Equal(marks, starts.Plus(int64(len(text))), ends, v.Len)
	for i := range marks.All() {
		if value := v.Flat(i); len(text) > 0 && value[0] != text[0] || !bytes.Equal(value, text) {
			marks.Unset(i)
		}
	}
}
