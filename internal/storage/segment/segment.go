// Package segment stores sorted rows by column, in one immutable file or in memory.
//
// Rows are cut into blocks, and each column of a block is one page. docs/file-format.md describes
// the file.
package segment

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/page"
	"tidemark/internal/storage/wire"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// Segment is a run of rows in key order. Open must succeed before any method that reads it.
type Segment struct {
	// ID names the file. It is zero for a segment that is resident in memory.
	ID   uint64
	Rows int
	// Size is the bytes of the file, or those occupied in memory.
	Size int64

	columnIDs []catalog.ColumnID
	// starts is the ordinal index: the first row of each block, and then Rows.
	starts []uint32

	// A resident segment has only its blocks: the pages of each, and those of the key among them.
	resident []residentBlock

	// A file has indexes, read at the first Open.
	dir     *Directory
	refs    atomic.Int32
	opened  atomic.Bool
	damaged atomic.Bool
	digest  uint64
	opening sync.Mutex
	// file is nil until the first read, and while the directory has too many open.
	file     atomic.Pointer[vfs.File]
	shortKey shortKeyIndex
	columns  []columnIndex
	// keyFilters is like a column that is only ever in the cache.
	keyFilters []pageSlot
	annexes    annexes
	// cold is nil unless the file is only a stub.
	cold *cold
}

type residentBlock struct {
	pages, key []*vector.Vector
}

// Key is one row of key columns.
type Key struct {
	Columns []*vector.Vector
	Row     int
}

// Compare orders k against the same number of leading columns of other.
func (k Key) Compare(other Key) int {
	return vector.CompareRows(k.Columns, k.Row, other.Columns, other.Row)
}

// Resident reports whether the segment lives in memory and has no file.
func (s *Segment) Resident() bool { return s.ID == 0 }

// Blocks returns the number of blocks, which is at least one.
func (s *Segment) Blocks() int { return len(s.starts) - 1 }

// BlockRows returns the number of rows in a block.
func (s *Segment) BlockRows(block int) int { return int(s.starts[block+1] - s.starts[block]) }

// FirstKey returns the least key of a block, without reading a page.
func (s *Segment) FirstKey(block int) Key {
	if s.Resident() {
		return Key{Columns: s.resident[block].key}
	}
	return s.shortKey.key(2 * block)
}

// LastKey returns the greatest key of a block, without reading a page.
func (s *Segment) LastKey(block int) Key {
	if s.Resident() {
		return Key{Columns: s.resident[block].key, Row: s.BlockRows(block) - 1}
	}
	return s.shortKey.key(2*block + 1)
}

// Column returns the number by which Page and Zone know a column, or -1 if the segment lacks it.
func (s *Segment) Column(id catalog.ColumnID) int { return slices.Index(s.columnIDs, id) }

// ColumnNear is Column for a caller that can guess the answer.
func (s *Segment) ColumnNear(id catalog.ColumnID, guess int) int {
	if guess < len(s.columnIDs) && s.columnIDs[guess] == id {
		return guess
	}
	return s.Column(id)
}

// Page returns one column of one block, frozen and valid for good. But given a scratch vector it may
// decode into that, when the cache is full: a table larger than the cache is then read without
// leaving garbage. An ARRAY, a MAP or a STRUCT may come as Lists or Structs.
func (s *Segment) Page(column, block int, use Use, scratch *vector.Vector) (*vector.Vector, error) {
	if s.Resident() {
		return s.resident[block].pages[column], nil
	}
	slot := &s.columns[column].pages[block]
	if v := s.dir.cache.find(slot, use); v != nil {
		if use == Scan && scratch != nil {
			prefetchAfter(s.columns[column].pages[block+1:])
		}
		return v, nil
	}
	if s.columns[column].nested != nil {
		return s.nestedPage(slot, block, use)
	}
	const expansion = 3 // of a page as it is decoded, roughly
	if scratch != nil && !s.dir.cache.admitsScanned(slot, use, expansion*int(slot.size)) {
		return scratch, s.readPage(scratch, slot, s.BlockRows(block))
	}
	v := vector.NewBulk()
	if err := s.readPage(v, slot, s.BlockRows(block)); err != nil {
		return nil, err
	}
	if v.Freeze(); use != Once {
		s.dir.cache.add(slot, v, use)
	}
	return v, nil
}

// Row returns a vector that holds one row of a page, and its place there. A page that the cache neither
// has nor takes is not decoded: the row alone is, into scratch.
func (s *Segment) Row(column, block, row int, scratch *vector.Vector) (_ *vector.Vector, at int, err error) {
	if !s.Resident() {
		if s.columns[column].nested != nil {
			return s.nestedRow(column, block, row, scratch)
		}
		if slot := &s.columns[column].pages[block]; slot.decoded.Load() == nil && !s.dir.cache.admits(Scan) {
			s.dir.cache.count(nil)
			return scratch, 0, s.decode(slot.extent, func(r *wire.Reader) { page.ReadRow(r, scratch, s.BlockRows(block), row) })
		}
	}
	v, err := s.Page(column, block, Scan, nil)
	return v, row, err
}

// prefetchAfter readies the pages that a scan comes to next. Each lies anywhere in memory, behind a
// pointer that does too, so the pointer is followed one block earlier.
func prefetchAfter(pages []pageSlot) {
	if len(pages) < 2 {
		return
	}
	if next := pages[0].decoded.Load(); next != nil {
		next.PrefetchStart()
	}
	if later := pages[1].decoded.Load(); later != nil {
		later.PrefetchFields()
	}
}

// KeyFilter returns what create has made of a block's keys. It calls create only if the cache has no
// such page, and serves segments that have a file.
func (s *Segment) KeyFilter(block int, create func() (*vector.Vector, error)) (*vector.Vector, error) {
	return s.dir.cache.get(&s.keyFilters[block], Lookup, create)
}

// Whole stands for all blocks in a call of Zone.
const Whole = -1

// Zone bounds the values of a column in one block or in the Whole segment.
func (s *Segment) Zone(column, block int) Zone {
	switch {
	case s.Resident() && block == Whole:
		return unknownZone
	case s.Resident():
		return cheapZone(s.resident[block].pages[column])
	case block == Whole:
		return s.columns[column].zones.at(s.Blocks())
	default:
		return s.columns[column].zones.at(block)
	}
}

// Bounds is the Zone of the Whole segment, which it measures if the segment is resident.
func (s *Segment) Bounds(column int, class types.Class) Zone {
	if !s.Resident() {
		return s.Zone(column, Whole)
	}
	var whole Zone
	for _, block := range s.resident {
		whole = whole.Union(class, measureZone(block.pages[column]))
	}
	return whole
}

// Ref keeps the segment's file in existence until a matching Unref.
func (s *Segment) Ref() {
	if !s.Resident() {
		s.refs.Add(1)
	}
}

// Unref gives up a reference. The last one deletes the file.
func (s *Segment) Unref() {
	if !s.Resident() && s.refs.Add(-1) == 0 {
		s.dir.remove(s)
	}
}
