package jointable

import (
	"math"

	"tidemark/internal/exec/hashtable"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// index is a way from a key to its entry: a number from 1, or 0 if the key can match nothing.
type index uint8

const (
	// byNothing serves a join without keys. Every row has entry 1.
	byNothing index = iota
	// byOffset serves integers of a dense range. A key's entry is its place in that range.
	byOffset
	// byRank serves integers that leave gaps. A key's entry is its rank in a bitmap of the range, so
	// probes that come in the order of their keys read the table in order too.
	byRank
	// byHash serves all other keys that make one integer.
	byHash
	// byKeySet serves the rest.
	byKeySet
)

// Table is the build side of a join. If the keys are unique, a row's position in the payload is
// its entry, so that a probe needs nothing but the entry. Otherwise the rows are sorted by entry.
type Table struct {
	rows, size int
	memory     stock

	index   index
	packing packing
	// marks holds the places that have rows under byOffset and byRank, and gapless tells that all do.
	marks   vector.Mask
	gapless bool
	// ranks counts the marks before each of their words.
	ranks  []uint32
	hashed hashIndex
	keys   hashtable.KeySet
	// occupied, unless nil, holds the entries that have rows, of those that byHash or byKeySet can give.
	occupied vector.Mask
	// nullSafe tells, for each key, whether a NULL can be found.
	nullSafe []bool

	entries int // how many there are, with entry 0
	unique  bool
	starts  []uint32
	payload []*vector.Vector
}

// Recycle ends the use of the table. The dictionaries of its payload stay valid.
func (t *Table) Recycle() { t.memory.release() }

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
func (t *Table) Payload(i int) *vector.Vector { return t.payload[i] }

// Invert turns a mask of the positions from..to into that of the other rows there. from is a
// multiple of 64, and the table one of AllRows.
func (t *Table) Invert(positions vector.Mask, from, to int) {
	positions.Invert(to - from)
	switch {
	case !t.unique:
	case t.index == byOffset:
		positions.And(t.marks[from/64:][:len(positions)])
	case from == 0:
		positions.Unset(0)
	}
}

// rank turns places into entries.
func (t *Table) rank(places []uint32) {
	if t.index == byRank {
		kernel.Rank(places, places, t.marks, t.ranks)
	}
}

// Lookup finds entries for one goroutine.
type Lookup struct {
	*Table
	// key is the last batch's packed key, while found is yet to be worked out from it.
	key      *vector.Vector
	found    []uint32
	selected vector.Vector
	finder   *hashtable.Finder
	scratch  scratch
}

// Find takes out of candidates the rows whose keys no row of the table has.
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
	l.found, l.key = vector.Resize(l.found, rows), nil
	s := &l.scratch
	switch l.index {
	case byNothing:
		fillWith(l.found, 1)
		return
	case byOffset, byRank:
		if l.key = l.packing.pack(candidates, keys, s); l.gapless {
			l.packing.keepWithin(candidates, l.key, s)
		} else {
			l.packing.keepMarked(candidates, l.key, l.marks, s)
		}
		return
	case byHash:
		l.hashed.find(l.found, tagAll(l.found, l.packing.keyRange, l.packing.pack(candidates, keys, s), s))
	case byKeySet:
		if l.finder == nil {
			l.finder = l.keys.NewFinder()
		}
		l.finder.Find(l.found, keys)
	}
	if l.occupied != nil {
		kernel.KeepMarked(candidates, l.found, 0, l.occupied)
		return
	}
	s.mask = vector.Resize(s.mask, len(candidates))
	kernel.Between(s.mask, l.found, 1, math.MaxUint32)
	candidates.And(s.mask)
}

// Entries returns the entry of each row of the last batch. That of a row without a match is valid,
// and otherwise unspecified.
func (l *Lookup) Entries() []uint32 {
	if l.key != nil {
		l.packing.find(l.found, l.key, &l.scratch)
		l.rank(l.found)
		l.key = nil
	}
	return l.found
}

// EntriesOf returns the entries of some rows of the last batch that have a match, in buf's memory if
// it has room. count is how many they are.
func (l *Lookup) EntriesOf(buf []uint32, rows *vector.Selector, count int) []uint32 {
	buf = vector.Resize(buf, count)
	if l.key == nil {
		kernel.Gather(buf, l.found, rows.Rows())
		return buf
	}
	rows.Select(&l.selected, l.key)
	l.packing.place(buf, &l.selected)
	l.rank(buf)
	return buf
}
