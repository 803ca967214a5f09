package hashtable

import (
	"math"

	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

const (
	// MaxIndexed is the widest range of values that are looked up in an array.
	MaxIndexed = 1 << 19
	// slotsPerRow is how many slots a row pays for the clearing of.
	slotsPerRow = 8
	// freeSlots may be used even with no memory to spare.
	freeSlots = 2 * vector.BatchRows
	// minIndexedRows keeps small statements from the trouble.
	minIndexedRows = 16
)

// shortcut remembers the results for a lone column of integers in a narrow range, or of the codes of
// one dictionary, in an array. It is only a cache: a value that it lacks is hashed once.
type shortcut struct {
	// known holds the result for each value from base on, plus one, or 0. Its last slot is NULL's.
	known []uint32
	base  int64
	// spare is how many slots there is memory for.
	spare int
	// dictID names the dictionary of the last batch, and rows counts those that came with it.
	dictID uint64
	rows   int
	// used tells that the last batch was covered, and missed that it had a new value.
	used, missed bool

	slots, chosenSlots, firsts, found []uint32
	codes                             []uint32
}

func (c *shortcut) forget() { c.known, c.dictID, c.rows, c.used = c.known[:0], 0, 0, false }

func (c *shortcut) size() int { return 4 * cap(c.known) }

func (c *shortcut) maxSlots() int { return min(max(c.spare, freeSlots), MaxIndexed) }

// covers prepares for n rows of a column, or reports that the array would not pay.
func (c *shortcut) covers(v *vector.Vector, n int) bool {
	switch {
	case n < minIndexedRows:
		c.used = false
	case v.Layout == vector.Dict:
		c.used = c.coversCodes(v.Dict, n)
	default:
		c.used = v.Layout == vector.Ints && c.coversRange(v.Min, v.Max, n)
	}
	return c.used
}

func (c *shortcut) coversCodes(dict *vector.Vector, n int) bool {
	if dict.ID == 0 || dict.ID != c.dictID {
		c.forget()
		c.dictID = dict.ID
	}
	if c.rows += n; len(c.known) == 0 && 2*dict.Len <= c.rows && dict.Len <= c.maxSlots() {
		c.restart(0, dict.Len)
	}
	return len(c.known) > 0
}

func (c *shortcut) coversRange(least, greatest int64, n int) bool {
	c.rows += n
	last := c.base + int64(len(c.known)-2)
	if len(c.known) > 0 && least >= c.base && greatest <= last {
		return true
	}
	if least < math.MinInt64+MaxIndexed || greatest > math.MaxInt64-MaxIndexed {
		return false
	}
	low, high := least, greatest
	if len(c.known) > 0 {
		low, high = min(low, c.base), max(high, last)
	}
	switch both, own := uint64(high-low), uint64(greatest-least); {
	case both+both/2 < uint64(min(c.maxSlots(), slotsPerRow*c.rows)):
		// The margins keep a range that creeps from being started over often.
		c.restart(low-int64(both/4), int(both+both/2)+1)
	case own < uint64(2*n):
		c.restart(least, int(own)+1)
		c.rows = n
	default:
		return false
	}
	return true
}

func (c *shortcut) restart(base int64, values int) {
	c.base, c.known, c.missed = base, vector.Resize(c.known, values+1), true
	clear(c.known)
}

// resolve sets the results of the chosen rows of a column that it covers. hashed gives those that it lacks.
func (c *shortcut) resolve(results []uint32, v *vector.Vector, chosen []uint32, hashed func(results, chosen []uint32)) {
	slots, known := c.slotsOf(v, chosen)[:len(results)], c.known
	if !c.missed && c.recall(results, slots) {
		return
	}
	c.firsts = vector.Resize(c.firsts, len(slots)+1)
	firsts, n := c.firsts, uint32(0)
	for i, slot := range slots {
		result := known[slot]
		firsts[n] = uint32(i)
		unknown := one(result == 0)
		known[slot], n = result+unknown, n+unknown
	}
	if c.missed = n > 0; c.missed {
		firsts, c.found = firsts[:n], vector.Resize(c.found, int(n))
		rows := firsts
		if chosen != nil {
			rows = results[:n]
			kernel.Gather(rows, chosen, firsts)
		}
		hashed(c.found, rows)
		for i, first := range firsts {
			known[slots[first]] = c.found[i] + 1
		}
	}
	c.recall(results, slots)
}

// recall sets the results, and reports whether it knew them all.
func (c *shortcut) recall(results, slots []uint32) bool {
	known, all := c.known, uint32(0)
	results = results[:len(slots)]
	for i, slot := range slots {
		result := known[slot] - 1
		results[i] = result
		all |= result
	}
	return all <= math.MaxInt32
}

func (c *shortcut) slotsOf(v *vector.Vector, chosen []uint32) []uint32 {
	c.slots = vector.Resize(c.slots, v.Len)
	slots, shift := c.slots, uint32(v.Base()-c.base)
	switch v.Width {
	case 1:
		kernel.Widen32(slots, vector.As[uint8](v), shift)
	case 2:
		kernel.Widen32(slots, vector.As[uint16](v), shift)
	case 8:
		kernel.Narrow(slots, vector.As[int64](v), c.base)
	default:
		for i, offset := range v.Codes(&c.codes)[:len(slots)] {
			slots[i] = offset + shift
		}
	}
	for row := range v.Nulls.All() {
		slots[row] = uint32(len(c.known) - 1)
	}
	if chosen == nil {
		return slots
	}
	c.chosenSlots = vector.Resize(c.chosenSlots, len(chosen))
	kernel.Gather(c.chosenSlots, slots, chosen)
	return c.chosenSlots
}
