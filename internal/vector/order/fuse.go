package order

import (
	"math/bits"

	"tidemark/internal/vector"
)

const (
	// fusedBits is the width of a digit that is sorted in one go.
	fusedBits = 32
	// rowsPerEntry is how many rows each entry of a dictionary must stand for, to be worth ranking.
	rowsPerEntry = 8
	// fusedAtOnce rows stay in the processor's cache from one key to the next.
	fusedAtOnce = 1024
)

// fusion makes one digit of the leading keys that have few possible values, strings of a small dictionary among
// them. The rows are then sorted once by all of those, and no string is read for each row.
type fusion struct {
	keys []fusedKey
	// entries sorts a dictionary.
	entries  *Sorter
	gathered vector.Vector
	scratch  []int64
}

type fusedKey struct {
	Key
	width int
	// ranks has the place of each entry of a dictionary, which equal ones share.
	ranks []uint32
}

// fusedWidth returns the bits that a key of so many rows takes, or more than fusedBits.
func fusedWidth(key Key, rows int) int {
	switch column := key.Column; {
	case column.Nulls != nil:
	case column.Layout == vector.Ints:
		return bits.Len64(uint64(column.Max - column.Min))
	case column.Layout == vector.Dict && column.Dict.Len*rowsPerEntry <= rows:
		return bits.Len(uint(column.Dict.Len))
	}
	return fusedBits + 1
}

// choose takes the leading keys that are worth fusing, which may be none.
func (f *fusion) choose(keys []Key, rows int) {
	n, width := 0, 0
	for ; rows >= minRadixRows && n < len(keys) && width+fusedWidth(keys[n], rows) <= fusedBits; n++ {
		width += fusedWidth(keys[n], rows)
	}
	if n == 1 && keys[0].Column.Layout == vector.Ints {
		n = 0
	}
	f.keys = vector.Resize(f.keys, n)
	for i, key := range keys[:n] {
		fused := &f.keys[i]
		if fused.Key, fused.width = key, fusedWidth(key, rows); key.Column.Layout == vector.Dict {
			fused.ranks = f.rank(fused.ranks, key.Column.Dict)
		}
	}
}

func (f *fusion) rank(buf []uint32, dict *vector.Vector) []uint32 {
	if f.entries == nil {
		f.entries = new(Sorter)
	}
	f.entries.Sort([]Key{{Column: dict}}, dict.Len)
	ranks := vector.Resize(buf, dict.Len)
	for rank, end := range f.entries.Starts[1:] {
		for _, entry := range f.entries.Rows[f.entries.Starts[rank]:end] {
			ranks[entry] = uint32(rank)
		}
	}
	return ranks
}

// load reads the digit of each listed row.
func (f *fusion) load(digits []uint64, rows []uint32) {
	clear(digits)
	for from := 0; from < len(rows); from += fusedAtOnce {
		to := min(from+fusedAtOnce, len(rows))
		for i := range f.keys {
			f.gathered.Gather(f.keys[i].Column, rows[from:to])
			f.keys[i].append(digits[from:to], f.gathered.Int64s(&f.scratch))
		}
	}
}

// append puts the bits of some values or codes below those that their rows have.
func (k *fusedKey) append(digits []uint64, values []int64) {
	width, inverse := k.width&63, uint64(0)
	if k.Descending {
		inverse = 1<<width - 1
	}
	if digits = digits[:len(values)]; k.Column.Layout == vector.Dict {
		ranks := k.ranks
		for i, code := range values {
			digits[i] = digits[i]<<width | (uint64(ranks[code]) ^ inverse)
		}
		return
	}
	least := k.Column.Min
	for i, value := range values {
		digits[i] = digits[i]<<width | (uint64(value-least) ^ inverse)
	}
}

// forget lets go of the columns.
func (f *fusion) forget() {
	for i := range f.keys {
		f.keys[i].Column = nil
	}
	if len(f.keys) > 0 {
		f.gathered.ResetInts(0, 0, 0)
	}
}
