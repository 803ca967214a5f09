// Package jointable holds what a join makes of its build side: the table that probe rows look their
// keys up in, and the filters that let a scan drop rows before they reach it.
//
// The build side arrives as chunks: frozen batches whose rows are all live. Their sizes are known
// before a table is made, so each of its arrays is allocated once, and no step covers more than a chunk.
package jointable

import (
	"math"
	"slices"

	"tidemark/internal/exec/hashtable"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

const (
	// maxRows is the most rows in a table.
	maxRows = math.MaxInt32 - 1
	// A column of the payload holds up to 4 GiB of text. fullTextBytes leaves room for one more chunk.
	fullTextBytes = 3 << 30
	// Keys index the payload directly if their range is up to denseFactor times the rows, or, while that
	// stays in the cache, cachedFactor times plus denseSlack.
	denseFactor, cachedFactor = 2, 8
	denseSlack, cachedPlaces  = 1024, 1 << 18
	// A table without a filter expects most probes to match, and each would pay for its rank.
	unfilteredPlaces = 1 << 23
	// Keys are ranked in a bitmap of their range if that has up to rankFactor bits for each row.
	rankFactor = 256
)

// Key is a column of the chunks by which rows are found.
type Key struct {
	Position int
	// Type holds the values of both sides.
	Type types.Type
	// NullSafe makes NULL equal to NULL. Otherwise a row with a NULL here is never found.
	NullSafe bool
}

// Need says what a join wants to know of the rows.
type Need uint8

// The needs, from least to most.
const (
	// Existence is only whether a key occurs. Such a table has no positions and no payload.
	Existence Need = iota
	// Matches is the rows that have a key.
	Matches
	// AllRows gives a position to the rows that no key can find, too.
	AllRows
)

// Builder makes a table. It first observes every chunk, in order to tell the table's size.
type Builder struct {
	Keys []Key
	// Payload lists the columns of the chunks that the table keeps.
	Payload []int
	Need    Need
	// Filter, if set, has been filled from the same chunks by the only key. The table shares its bitmap.
	Filter *Filter

	rows    int
	columns []extent
}

// extent sums up one column of the chunks.
type extent struct {
	class types.Class
	// wide tells that least and greatest do not cover all values.
	wide, hasNulls  bool
	least, greatest int64
	// strings and textBytes count the entries of dictionaries, and the rows of flat chunks.
	strings, textBytes int
}

func (x *extent) observe(v *vector.Vector, first bool) {
	if first {
		*x = extent{class: v.Class(), least: v.Min, greatest: v.Max}
	}
	x.wide, x.hasNulls = x.wide || v.Layout == vector.Wides, x.hasNulls || v.Nulls.Any()
	x.least, x.greatest = min(x.least, v.Min), max(x.greatest, v.Max)
	if x.class == types.Bytes {
		entries := entriesOf(v)
		x.strings, x.textBytes = x.strings+entries.Len, x.textBytes+len(entries.Data)
	}
}

// width returns the bytes of a row's value or code.
func (x *extent) width() int {
	switch {
	case x.class == types.Bytes:
		return int(vector.WidthFor(0, int64(x.strings)))
	case x.class == types.Floating:
		return 8
	case x.wide:
		return 16
	default:
		return int(vector.WidthFor(x.least, x.greatest))
	}
}

// integers returns the range of the values, if they are integers of up to 64 bits.
func (x *extent) integers() (r keyRange, ok bool) {
	return keyRange{least: x.least, greatest: x.greatest}, x.class == types.Integral && !x.wide
}

// Observe takes note of a chunk.
func (b *Builder) Observe(chunk *vector.Batch) {
	b.columns = vector.Resize(b.columns, len(chunk.Columns))
	for i, column := range chunk.Columns {
		b.columns[i].observe(column, b.rows == 0)
	}
	b.rows += chunk.Len
}

// Full reports whether a table could not hold one more chunk, however much memory there is.
func (b *Builder) Full() bool {
	return b.rows > maxRows-vector.BatchRows ||
		slices.ContainsFunc(b.Payload, func(position int) bool { return b.rows > 0 && b.columns[position].textBytes > fullTextBytes })
}

// hasNulls reports whether a column of the observed chunks holds a NULL.
func (b *Builder) hasNulls(position int) bool { return b.columns[position].hasNulls }

// Size returns the bytes that Build needs for the observed chunks.
func (b *Builder) Size() int {
	if b.rows == 0 {
		return 0
	}
	kept, temporary := b.sizeWith(b.chooseIndex(false))
	return kept + temporary
}

// BestSize returns the bytes with which Build makes the fastest table soonest. It is no less than Size.
func (b *Builder) BestSize() int {
	if b.rows == 0 {
		return 0
	}
	splitBytes := 12 * b.rows // while workers share the making of the index
	by, keys := b.chooseIndex(true)
	if by == byKeySet {
		splitBytes = hashtable.KeySetSize(b.keyTypes(), b.rows, b.findsNulls())
	}
	kept, temporary := b.sizeWith(by, keys)
	return max(kept+temporary+splitBytes, b.Size())
}

// packKeys reports whether the keys make one integer.
func (b *Builder) packKeys() (p packing, ok bool) {
	for _, key := range b.Keys {
		column := &b.columns[key.Position]
		if values, ok := column.integers(); !ok || key.NullSafe && column.hasNulls || !p.add(values) {
			return p, false
		}
	}
	return p, true
}

func (b *Builder) chooseIndex(roomy bool) (index, packing) {
	keys, packed := b.packKeys()
	mostPlaces := cachedPlaces
	if b.Filter == nil {
		mostPlaces = unfilteredPlaces
	}
	switch {
	case len(b.Keys) == 0:
		return byNothing, keys
	case !packed:
		return byKeySet, keys
	case !keys.narrow():
		return byHash, keys
	case !roomy:
		return slices.MinFunc([]index{byOffset, byRank, byHash}, func(x, y index) int {
			xKept, _ := b.sizeWith(x, keys)
			yKept, _ := b.sizeWith(y, keys)
			return xKept - yKept
		}), keys
	case keys.places() <= max(denseFactor*b.rows, min(cachedFactor*b.rows+denseSlack, mostPlaces)):
		return byOffset, keys
	case keys.places() <= max(rankFactor*b.rows, cachedPlaces/4):
		return byRank, keys
	default:
		return byHash, keys
	}
}

// sizeWith returns the bytes of the table, and those that only building it needs.
func (b *Builder) sizeWith(by index, keys packing) (kept, temporary int) {
	entries, temporary := b.rows+1, 4*b.rows // each row's place
	switch by {
	case byNothing:
		entries = 2
	case byOffset:
		entries = keys.places()
	case byRank:
		kept = 12 * markWords(keys.places())
	case byHash:
		if kept = 8 * kernel.BucketSlots * hashtable.BucketsFor(b.rows); !keys.narrow() {
			kept, temporary = kept+8*entries, temporary+8*b.rows
		}
	case byKeySet:
		kept = hashtable.KeySetSize(b.keyTypes(), b.rows, b.findsNulls())
		for _, key := range b.Keys {
			if column := &b.columns[key.Position]; column.class == types.Bytes {
				kept += 4*column.strings + column.textBytes
			}
		}
	}
	if kept += entries / 8; b.Need == Existence {
		return kept, temporary
	}
	kept += 4 * entries // starts
	positions := max(entries, b.rows)
	for _, position := range b.Payload {
		column := &b.columns[position]
		kept += positions*column.width() + positions/8 + 4*column.strings + column.textBytes
	}
	return kept, temporary
}

func (b *Builder) keyTypes() []types.Type {
	all := make([]types.Type, len(b.Keys))
	for i, key := range b.Keys {
		all[i] = key.Type
	}
	return all
}

// findsNulls reports whether some row can be found by a key that holds a NULL.
func (b *Builder) findsNulls() bool {
	for _, key := range b.Keys {
		if key.NullSafe && b.hasNulls(key.Position) {
			return true
		}
	}
	return false
}
