package jointable

import (
	"math"
	"sync"

	"tidemark/internal/exec/hashtable"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// index is a way from a key to its entry: a number from 1, or 0 if the key can match nothing.
type index uint8

const (
	// byNothing serves a join without keys. Every row has entry 1.
	byNothing index = iota
	// byOffset serves one integer key of a dense range. Its entry is its place in that range.
	byOffset
	// byHashedOffset serves one integer key whose place in its range fits 32 bits.
	byHashedOffset
	// byKeySet serves all other keys.
	byKeySet
)

// Table is the build side of a join. If the keys are unique, a row's position in the payload is
// its entry, so that a probe needs nothing but the entry. Otherwise the rows are sorted by entry.
type Table struct {
	rows, size int

	index    index
	keyRange keyRange // under byOffset and byHashedOffset
	offsets  hashtable.Table
	keys     hashtable.KeySet
	// nullSafe tells, for each key, whether a NULL can be found.
	nullSafe []bool

	entries int // how many there are, with entry 0
	// occupied marks the entries that have rows, and full tells that all do. Entry 0 is left out.
	occupied     vector.Mask
	full, unique bool
	starts       []uint32
	payload      []vector.Vector

	// These serve only to build the table.
	places []uint32 // by row: its entry, and later its position
	ints   []int64
}

// maxRecycledBytes bounds a table that is kept for later queries, which no budget counts.
const maxRecycledBytes = 32 << 20

// spareTables holds tables that had more than a batch of rows. Reusing their memory spares a join
// most of its page faults.
var spareTables = sync.Pool{New: func() any { return new(Table) }}

func newTable(rows int) *Table {
	if rows <= vector.BatchRows {
		return &Table{rows: rows}
	}
	t := spareTables.Get().(*Table)
	t.rows = rows
	return t
}

// Recycle ends the use of the table. The dictionaries of its payload stay valid.
func (t *Table) Recycle() {
	if t.rows <= vector.BatchRows || t.size > maxRecycledBytes {
		return
	}
	for i := range t.payload {
		t.payload[i].Dict = nil
	}
	spareTables.Put(t)
}

// Size returns about the bytes that the table occupies.
func (t *Table) Size() int { return t.size }

// Unique reports whether each entry is the position of its only row.
func (t *Table) Unique() bool { return t.unique }

// FindsNull reports whether some row can be found by a NULL as its i-th key.
func (t *Table) FindsNull(i int) bool { return t.rows > 0 && t.nullSafe[i] }

// Starts serves a table that is not Unique: the rows of entry e are at the positions from
// Starts()[e] to Starts()[e+1].
func (t *Table) Starts() []uint32 { return t.starts }

// Positions returns the length of the payload.
func (t *Table) Positions() int {
	if t.unique {
		return t.entries
	}
	return t.rows
}

// Payload returns the column that Builder.Payload[i] named, by position.
func (t *Table) Payload(i int) *vector.Vector { return &t.payload[i] }

// Invert turns a mask of positions into that of all other rows.
func (t *Table) Invert(positions vector.Mask) {
	positions.Invert(t.Positions())
	if t.unique {
		positions.And(t.occupied)
	}
}

// Lookup finds entries for one goroutine.
type Lookup struct {
	*Table
	// Found holds the entry of each row of the last batch. That of a row without a match is valid,
	// and otherwise unspecified.
	Found  []uint32
	finder *hashtable.Finder
	mask   vector.Mask
}

// Find fills Found, and takes out of candidates the rows whose keys no row of the table has.
func (l *Lookup) Find(candidates vector.Mask, keys []*vector.Vector, rows int) {
	if l.rows == 0 {
		clear(candidates)
		return
	}
	for i, key := range keys {
		if !l.nullSafe[i] {
			candidates.AndNot(key.Nulls)
		}
	}
	l.Found = vector.Resize(l.Found, rows)
	switch l.index {
	case byNothing:
		fillWith(l.Found, 1)
		return
	case byKeySet:
		if l.finder == nil {
			l.finder = l.keys.NewFinder()
		}
		l.finder.Find(l.Found, keys)
	case byHashedOffset:
		l.keyRange.find(l.Found, keys[0], &l.mask)
		l.offsets.FindNarrow(l.Found)
	case byOffset:
		if l.keyRange.find(l.Found, keys[0], &l.mask) && l.full {
			return
		}
	}
	l.mask = vector.Resize(l.mask, vector.MaskWords(rows))
	if l.full {
		kernel.Between(l.mask, l.Found, 1, math.MaxUint32)
	} else {
		kernel.GatherBits(l.mask, l.occupied, l.Found)
	}
	candidates.And(l.mask)
}
