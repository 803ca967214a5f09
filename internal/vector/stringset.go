package vector

import (
	"github.com/zeebo/xxh3"
)

// StringSet numbers distinct strings from 0, in the order first seen. It holds no pointers to
// them. The zero value is empty.
type StringSet struct {
	// A slot holds the string's hash in its upper half and its number plus one in the lower.
	// At most half of the slots are used.
	slots   []uint64
	entries Vector
	// spare is the memory of the slots before they last grew, which a set that is reused needs again.
	spare []uint64
}

const minStringSlots, slotGrowth = 16, 4

// Reset empties the set and keeps its memory.
func (s *StringSet) Reset() {
	s.slots = Resize(s.slots, minStringSlots)
	clear(s.slots)
	s.entries.ResetStrings()
}

// Len returns the number of strings.
func (s *StringSet) Len() int { return s.entries.Len }

// Size returns the bytes that the set occupies.
func (s *StringSet) Size() int { return 8*(len(s.slots)+len(s.spare)) + s.entries.Size() }

// Growth returns about the most bytes that adding n strings like those in the set would allocate.
func (s *StringSet) Growth(n int) int {
	bytes, text := 0, len(s.entries.Data)
	if 2*(s.Len()+n) > len(s.slots) {
		bytes += 8 * slotGrowth * len(s.slots)
	}
	if text += n * (text / max(s.Len(), 1)); text > cap(s.entries.Data) {
		bytes += text + text/4 // as append does
	}
	return bytes
}

// Entries returns the strings by number. They change with the set.
func (s *StringSet) Entries() *Vector {
	if s.slots == nil {
		s.Reset()
	}
	return &s.entries
}

// Find returns the number of value, if the set has it.
func (s *StringSet) Find(value []byte) (number uint32, found bool) {
	if s.slots == nil {
		return 0, false
	}
	slot := *s.slotFor(value, hashString(value))
	return uint32(slot) - 1, slot != 0
}

// Add returns the number of value, adding it if it is new.
func (s *StringSet) Add(value []byte) uint32 {
	if 2*s.entries.Len >= len(s.slots) {
		s.grow()
	}
	hash := hashString(value)
	slot := s.slotFor(value, hash)
	if *slot == 0 {
		s.entries.AppendString(value)
		*slot = hash<<32 | uint64(s.entries.Len)
	}
	return uint32(*slot) - 1
}

func hashString(value []byte) uint64 { return xxh3.Hash(value) >> 32 }

// slotFor returns the slot that holds value, or the free one where it belongs.
func (s *StringSet) slotFor(value []byte, hash uint64) *uint64 {
	mask := uint64(len(s.slots) - 1)
	for i := hash & mask; ; i = (i + 1) & mask {
		slot := s.slots[i]
		if slot == 0 || slot>>32 == hash && string(s.entries.Flat(int(uint32(slot))-1)) == string(value) {
			return &s.slots[i]
		}
	}
}

func (s *StringSet) grow() {
	if s.slots == nil {
		s.Reset()
		return
	}
	s.rehash(slotGrowth * len(s.slots))
}

func (s *StringSet) rehash(slots int) {
	old := s.slots
	if cap(s.spare) < slots {
		s.slots = make([]uint64, slots)
	} else {
		s.slots = s.spare[:slots]
		clear(s.slots)
	}
	s.spare = old
	mask := uint64(len(s.slots) - 1)
	for _, slot := range old {
		if slot == 0 {
			continue
		}
		i := slot >> 32 & mask
		for s.slots[i] != 0 {
			i = (i + 1) & mask
		}
		s.slots[i] = slot
	}
}
