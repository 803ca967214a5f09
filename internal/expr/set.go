package expr

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// newSetTest returns the test for ascending, distinct values.
func newSetTest(class types.Class, values []types.Value) test {
	if class == types.Bytes {
		s := new(stringSet)
		for _, v := range values {
			s.all.Add([]byte(v.Bytes))
			s.long = s.long || len(v.Bytes) >= 8
		}
		return &stringTest{matcher: stringMatcher{s.has, s.findAll}}
	}
	t := &numberSetTest{members: make([]types.Int128, len(values))}
	for i, v := range values {
		t.members[i] = orderedValue(class, v)
		if narrow, fits := t.members[i].Int64(); fits {
			t.runs.add(narrow)
			t.words.members = append(t.words.members, narrow)
		}
	}
	return t
}

// maxTableBits keeps the bit table of a set within the processor's second-level cache.
const maxTableBits = 1 << 20

type numberSetTest struct {
	members []types.Int128
	runs    runs
	words   wordSet
	table   vector.Mask // made on first use
	widened []int64
}

func (t *numberSetTest) find(v *vector.Vector, mask, found vector.Mask) {
	if v.Layout == vector.Ints && t.runs.find(v, found) {
		return
	}
	// A few rows do not repay an index.
	if v.Layout == vector.Wides || len(mask) == 1 {
		findRows(mask, found, func(row int) bool {
			_, present := slices.BinarySearchFunc(t.members, v.Wide(row), types.Int128.Cmp)
			return present
		})
		return
	}
	members := t.words.members
	least, span := members[0], uint64(members[len(members)-1]-members[0])
	// Offsets wrap at 32 bits, and must not wrap into the table.
	if span >= maxTableBits || uint64(v.Max-v.Min) >= 1<<31 || v.Width == 8 {
		t.words.find(v.Int64s(&t.widened), mask, found)
		return
	}
	if t.table == nil {
		t.table = vector.NewMask(int(span) + 1)
		for _, member := range members {
			t.table.Set(int(member - least))
		}
	}
	copy(found, mask)
	found.KeepMarked(v, uint32(v.Min-least), t.table)
}

// wordSet tests most words with one comparison: a member has a slot of its own, unless that is crowded.
type wordSet struct {
	members []int64 // at least one

	// These are made on first use.
	slots   []int64
	crowded vector.Mask
	others  map[int64]struct{}
}

func slotOf(word int64, shift int) uint64 { return uint64(word) * 0x9e3779b97f4a7c15 >> (shift & 63) }

func (s *wordSet) shift() int { return bits.LeadingZeros64(uint64(len(s.slots) - 1)) }

func (s *wordSet) index() {
	const roomy = 1 << 14
	n := len(s.members)
	s.slots = slices.Repeat(s.members[:1], 1<<bits.Len(uint(max(min(32*n, roomy), 2*n))))
	s.crowded, s.others = vector.NewMask(len(s.slots)), make(map[int64]struct{})
	taken := vector.NewMask(len(s.slots))
	for _, member := range s.members {
		if slot := int(slotOf(member, s.shift())); !taken.Has(slot) {
			taken.Set(slot)
			s.slots[slot] = member
		} else if s.slots[slot] != member {
			s.crowded.Set(slot)
			s.others[member] = struct{}{}
		}
	}
}

func (s *wordSet) find(words []int64, mask, found vector.Mask) {
	if s.slots == nil {
		s.index()
	}
	slots, shift := s.slots, s.shift()
	for i, rows := range mask {
		if found[i] = 0; rows == 0 {
			continue
		}
		group := words[i*64 : min(i*64+64, len(words))]
		var present uint64
		for at := len(group) - 1; at >= 0; at-- {
			present = present<<1 | kernel.Bit(slots[slotOf(group[at], shift)] == group[at])
		}
		for rest := rows &^ present; rest != 0 && len(s.others) > 0; rest &= rest - 1 {
			if word := group[bits.TrailingZeros64(rest)]; s.crowded.Has(int(slotOf(word, shift))) {
				_, has := s.others[word]
				present |= rest & -rest * kernel.Bit(has)
			}
		}
		found[i] = present & rows
	}
}

// stringSet compares a word of each string first, which is all of a short one.
type stringSet struct {
	all   vector.StringSet
	long  bool // some member is more than its word
	words wordSet
	keys  []int64
}

func (s *stringSet) has(text []byte) bool {
	_, found := s.all.Find(text)
	return found
}

// wordOf tells apart all strings of fewer than eight bytes, and those from the longer ones.
func wordOf(text []byte) int64 {
	size := uint64(len(text))
	if size >= 8 {
		return int64(binary.LittleEndian.Uint64(text[size-8:]) + size<<32 | 1<<63)
	}
	if cap(text) < 8 {
		text = append(make([]byte, 0, 8), text...)
	}
	return int64(binary.LittleEndian.Uint64(text[:8])&(1<<(8*size&63)-1) | size<<56)
}

func (s *stringSet) findAll(v *vector.Vector, rows, found vector.Mask) {
	if len(rows) > 1 { // a few rows do not repay an index
		for member := len(s.words.members); member < s.all.Len(); member++ {
			s.words.members = append(s.words.members, wordOf(s.all.Entries().Flat(member)))
		}
		s.keys = vector.Resize(s.keys, v.Len)
		for row := range rows.All() {
			s.keys[row] = wordOf(v.Flat(row))
		}
		if s.words.find(s.keys, rows, found); !s.long {
			return
		}
		rows = found
	}
	findRows(rows, found, func(row int) bool { return s.has(v.Flat(row)) })
}
