package exec

import (
	"math"
	"sync"

	"tidemark/internal/exec/hashtable"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// joinIndex is a way from a key to its entry: a number from 1, or 0 if the key can match nothing.
type joinIndex uint8

const (
	// byNothing serves a join without keys. Every row has entry 1.
	byNothing joinIndex = iota
	// byOffset serves one integer key of a dense range. Its entry is its place in that range.
	byOffset
	// byHashedOffset serves one integer key whose place in its range fits 32 bits.
	byHashedOffset
	// byKeySet serves all other keys.
	byKeySet
)

const (
	// A range of keys is dense up to denseFactor times the rows, plus denseSlack.
	denseFactor = 8
	denseSlack  = 1024
)

// joinTable is the build side of a join. If the keys are unique, a row's position in the payload is
// its entry, so that a probe needs nothing but the entry. Otherwise the rows are sorted by entry.
type joinTable struct {
	rows int

	index           joinIndex
	least, greatest int64 // of the key, under byOffset and byHashedOffset
	offsets         hashtable.Table
	keys            hashtable.KeySet

	entries int // how many there are, with entry 0
	// occupied marks the entries that have rows, and full tells that all do. Entry 0 is left out.
	occupied     vector.Mask
	full, unique bool
	// Unless the keys are unique, the rows of entry e are at the positions from starts[e] to starts[e+1].
	starts  []uint32
	payload []*vector.Vector

	entryOf []uint32 // by row
	rowAt   []uint32 // by position
}

// spareJoinTables holds tables that had more than a batch of rows, for their memory.
var spareJoinTables = sync.Pool{New: func() any { return new(joinTable) }}

func newJoinTable(rows int) *joinTable {
	if rows <= vector.BatchRows {
		return &joinTable{rows: rows}
	}
	t := spareJoinTables.Get().(*joinTable)
	t.rows = rows
	return t
}

// recycle ends the use of a table that occupies the given bytes.
func (t *joinTable) recycle(bytes int) {
	if t.rows > vector.BatchRows && bytes <= maxRecycledBytes {
		t.payload = nil
		spareJoinTables.Put(t)
	}
}

// positions returns the length of the payload.
func (t *joinTable) positions() int {
	if t.unique {
		return t.entries
	}
	return t.rows
}

// build fills the table from a store of keys and then payload.
func (t *joinTable) build(j *hashJoin, keyTypes []types.Type, store *rowStore) error {
	if t.rows == 0 {
		return nil
	}
	keys := make([]*vector.Vector, len(keyTypes))
	for i := range keys {
		keys[i] = store.columns[i].View()
	}
	t.chooseIndex(j, keys)
	t.entryOf = vector.Resize(t.entryOf, t.rows)
	if err := t.fillIndex(j, keyTypes, keys); err != nil {
		return err
	}
	unmatchable := 0
	for i, key := range keys {
		if j.node.Keys[i].NullSafe {
			continue
		}
		for row := range key.Nulls.All() {
			unmatchable += int(min(t.entryOf[row], 1))
			t.entryOf[row] = 0
		}
	}
	// This is rowAt, and a byte for the masks over it.
	if err := j.memory.add(5 * max(t.entries, t.rows)); err != nil {
		return err
	}
	t.placeByEntry()
	distinct := t.occupied.Count()
	t.full = distinct == t.entries-1
	if t.unique = distinct == t.rows || distinct == t.rows-unmatchable && !j.unmatchedBuild; !t.unique {
		if err := j.memory.add(4 * t.entries); err != nil {
			return err
		}
		t.sortByEntry()
	}
	return t.placePayload(&j.memory, store.columns[len(keys):])
}

func (t *joinTable) placePayload(memory *reservation, columns []*vector.Builder) error {
	for _, column := range columns {
		packed, placed := column.Pack(), new(vector.Vector)
		width := int(packed.Width)
		if packed.Layout == vector.Strings {
			width = 4
		}
		if err := memory.add(packed.Size() + len(t.rowAt)*width); err != nil {
			return err
		}
		refer(placed, packed, t.rowAt)
		t.payload = append(t.payload, placed.Freeze())
	}
	return nil
}

func (t *joinTable) chooseIndex(j *hashJoin, keys []*vector.Vector) {
	t.index = byKeySet
	switch {
	case len(keys) == 0:
		t.index = byNothing
	case len(keys) == 1 && keys[0].Layout == vector.Ints && !j.node.Keys[0].NullSafe:
		t.least, t.greatest = keys[0].Min, keys[0].Max
		switch span := uint64(t.greatest - t.least); {
		case span >= math.MaxUint32:
		case span < uint64(t.rows)*denseFactor+denseSlack:
			t.index = byOffset
		default:
			t.index = byHashedOffset
		}
	}
}

// fillIndex sets entries and entryOf.
func (t *joinTable) fillIndex(j *hashJoin, keyTypes []types.Type, keys []*vector.Vector) error {
	switch t.index {
	case byNothing:
		t.entries = 2
		fillWith(t.entryOf, 1)
		return nil
	case byOffset:
		t.entries = int(t.greatest-t.least) + 2
		t.placeInRange(t.entryOf, keys[0])
		return nil
	case byHashedOffset:
		if err := j.memory.cover(hashtable.SizeFor(t.rows, 0)); err != nil {
			return err
		}
		t.placeInRange(t.entryOf, keys[0])
		t.offsets.Reset(0)
		t.offsets.AddNarrow(t.entryOf)
		t.entries = t.offsets.Len() + 1
	case byKeySet:
		if err := t.fillKeySet(j, keyTypes, keys); err != nil {
			return err
		}
		t.entries = t.keys.Len() + 1
	}
	kernel.Widen32(t.entryOf, t.entryOf, 1)
	return nil
}

func (t *joinTable) fillKeySet(j *hashJoin, keyTypes []types.Type, keys []*vector.Vector) error {
	t.keys.Reset(keyTypes)
	if err := j.memory.cover(t.keys.SizeFor(t.rows)); err != nil {
		return err
	}
	t.keys.Reserve(t.rows)
	slices := newVectors(len(keys))
	return j.caller().eachRange(t.rows, func(from, to int) error {
		for i, key := range keys {
			slices[i].Slice(key, from, to)
		}
		t.keys.Add(t.entryOf[from:to], slices)
		return j.memory.cover(t.keys.Size())
	})
}

// placeInRange sets dst to the place of each of Ints in the range of the keys, counted from 1. That
// of a value outside the range is unspecified.
func (t *joinTable) placeInRange(dst []uint32, key *vector.Vector) {
	switch shift := uint32(key.Min - t.least + 1); key.Width {
	case 0:
		fillWith(dst, shift)
	case 1:
		kernel.Widen32(dst, vector.As[uint8](key), shift)
	case 2:
		kernel.Widen32(dst, vector.As[uint16](key), shift)
	case 4:
		kernel.Widen32(dst, vector.As[uint32](key), shift)
	default:
		kernel.Narrow(dst, vector.As[int64](key), t.least-1)
	}
}

func fillWith(dst []uint32, value uint32) {
	for i := range dst {
		dst[i] = value
	}
}

// placeByEntry fills occupied, and puts one row of each entry at that position. Row 0 fills the gaps.
func (t *joinTable) placeByEntry() {
	t.rowAt = vector.Resize(t.rowAt, t.entries)
	rowAt := t.rowAt
	clear(rowAt)
	for row, entry := range t.entryOf {
		rowAt[entry] = uint32(row) + 1
	}
	rowAt[0] = 0
	t.occupied = vector.Resize(t.occupied, vector.MaskWords(t.entries))
	kernel.Between(t.occupied, rowAt, 1, math.MaxUint32)
	kernel.Widen32(rowAt, rowAt, math.MaxUint32)
	kernel.Keep(rowAt, t.occupied)
}

// sortByEntry is a counting sort.
func (t *joinTable) sortByEntry() {
	t.starts, t.rowAt = vector.Resize(t.starts, t.entries+2), vector.Resize(t.rowAt, t.rows)
	clear(t.starts)
	// Kept one place ahead, the cursor of each entry ends as the start of the next.
	cursors := t.starts[1:]
	for _, entry := range t.entryOf {
		cursors[entry+1]++
	}
	for entry := 1; entry < len(cursors); entry++ {
		cursors[entry] += cursors[entry-1]
	}
	for row, entry := range t.entryOf {
		t.rowAt[cursors[entry]] = uint32(row)
		cursors[entry]++
	}
}

// joinLookup finds entries for one worker.
type joinLookup struct {
	*joinTable
	finder *hashtable.Finder
	// found holds the entry of each row of the last batch.
	found []uint32
	mask  vector.Mask
}

// find fills found and returns the rows whose entry has rows, or nil if that is proved of all. It
// looks up NULL rows as it does others.
func (l *joinLookup) find(keys []*vector.Vector, rows int) vector.Mask {
	l.found = vector.Resize(l.found, rows)
	switch l.index {
	case byNothing:
		fillWith(l.found, 1)
		return nil
	case byKeySet:
		if l.finder == nil {
			l.finder = l.keys.NewFinder()
		}
		l.finder.Find(l.found, keys)
	case byHashedOffset:
		l.findPlaces(keys[0])
		l.offsets.FindNarrow(l.found)
	case byOffset:
		if l.findPlaces(keys[0]) && l.full {
			return nil
		}
	}
	l.mask = vector.Resize(l.mask, vector.MaskWords(rows))
	if l.full {
		kernel.Between(l.mask, l.found, 1, math.MaxUint32)
	} else {
		kernel.GatherBits(l.mask, l.occupied, l.found)
	}
	return l.mask
}

// findPlaces fills found with places in the range of the keys, or 0, and reports whether the bounds
// prove that all are in it.
func (l *joinLookup) findPlaces(key *vector.Vector) (allInRange bool) {
	if key.Layout == vector.Wides {
		for row, wide := range vector.As[types.Int128](key) {
			l.found[row] = 0
			if value, fits := wide.Int64(); fits && value >= l.least && value <= l.greatest {
				l.found[row] = uint32(value-l.least) + 1
			}
		}
		return false
	}
	l.placeInRange(l.found, key)
	if key.Min >= l.least && key.Max <= l.greatest {
		return true
	}
	l.mask = within(l.mask, key, l.least, l.greatest)
	kernel.Keep(l.found, l.mask)
	return false
}
