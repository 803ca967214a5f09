package segment

import (
	"math"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/page"
	"tidemark/internal/storage/wire"
	"tidemark/internal/vector"
)

// maxBlocks keeps the short-key index, at two rows a block, within one page.
const maxBlocks = page.MaxRows / 2

// shortKeyIndex holds the first and the last key of each block, in turn.
type shortKeyIndex []*vector.Vector

func (index shortKeyIndex) key(row int) Key { return Key{Columns: index, Row: row} }

// columnIndex locates and bounds the pages of one column.
type columnIndex struct {
	// pages has one for each block, and then that of the sketch of distinct values, which may be empty.
	pages []pageSlot
	zones zoneMap
	// nested is nil unless the pages are shredded.
	nested *nestedColumn
}

func (c *columnIndex) add(at extent) { c.pages = append(c.pages, pageSlot{extent: at}) }

func (c *columnIndex) distinct() *pageSlot { return &c.pages[len(c.pages)-1] }

func (s *Segment) appendIndex(w *wire.Writer) {
	w.Count(s.Blocks())
	for block := range s.Blocks() {
		w.Count(s.BlockRows(block))
	}
	w.Count(len(s.shortKey))
	for _, column := range s.shortKey {
		page.Append(w, column, catalog.LZ4)
	}
	w.Count(len(s.columns))
	for i, column := range s.columns {
		w.Uint(uint64(s.columnIDs[i]))
		for block := range column.pages {
			appendExtent(w, column.pages[block].extent)
		}
		for _, v := range []*vector.Vector{column.zones.least, column.zones.greatest, column.zones.contents} {
			page.Append(w, v, catalog.LZ4)
		}
	}
	for i, column := range s.columns {
		if column.nested != nil {
			w.Count(i)
			appendExtent(w, column.nested.directory[0].extent)
			w.Count(column.nested.names)
		}
	}
}

func (s *Segment) readIndex(r *wire.Reader) {
	blocks := r.Count(maxBlocks)
	s.starts, s.keyFilters = make([]uint32, blocks+1), make([]pageSlot, blocks)
	for block := range blocks {
		s.starts[block+1] = s.starts[block] + uint32(readBlockRows(r))
	}
	if blocks == 0 || int(s.starts[blocks]) != s.Rows {
		r.Fail("the blocks do not add up to the segment")
	}
	s.shortKey = make(shortKeyIndex, r.Items())
	for i := range s.shortKey {
		s.shortKey[i] = readRows(r, 2*blocks)
	}
	s.columnIDs, s.columns = nil, nil
	for columns := r.Items(); columns > 0 && r.Err() == nil; columns-- {
		s.columnIDs = append(s.columnIDs, catalog.ColumnID(r.Uint()))
		column := columnIndex{pages: make([]pageSlot, blocks+1)}
		for block := range column.pages {
			column.pages[block].extent = s.readExtent(r)
		}
		column.zones = zoneMap{least: readRows(r, blocks+1), greatest: readRows(r, blocks+1), contents: readRows(r, blocks+1)}
		s.columns = append(s.columns, column)
	}
	for r.More() && len(s.columns) > 0 {
		column := &s.columns[r.Count(len(s.columns)-1)]
		column.nested = newNestedColumn(s.readExtent(r), r.Count(int(s.Size)))
	}
}

func readBlockRows(r *wire.Reader) int {
	rows := r.Count(vector.BatchRows)
	if rows == 0 {
		r.Fail("a block has no rows")
	}
	return rows
}

func appendExtent(w *wire.Writer, at extent) {
	w.Int(at.offset)
	w.Uint(uint64(at.size))
	w.Uint(uint64(at.checksum))
}

func (s *Segment) readExtent(r *wire.Reader) extent {
	at := extent{r.Int(), uint32(r.Count(math.MaxInt32)), uint32(r.Uint())}
	if at.offset < 0 || at.offset > s.Size-int64(at.size) {
		r.Fail("a page lies outside the file")
	}
	return at
}

const wrongRows = "a page has the wrong number of rows"

// readRows reads a page that must have the given number of rows.
func readRows(r *wire.Reader, rows int) *vector.Vector {
	v := page.Read(r)
	if v.Len != rows {
		r.Fail(wrongRows)
	}
	return v
}

// AppendResident adds a resident segment's rows to w.
func (s *Segment) AppendResident(w *wire.Writer) {
	w.Count(len(s.columnIDs))
	for _, id := range s.columnIDs {
		w.Uint(uint64(id))
	}
	w.Count(len(s.resident[0].key))
	for _, key := range s.resident[0].key {
		for column, v := range s.resident[0].pages {
			if v == key {
				w.Count(column)
			}
		}
	}
	w.Count(s.Blocks())
	for block, pages := range s.resident {
		w.Count(s.BlockRows(block))
		for _, v := range pages.pages {
			page.Append(w, v, catalog.LZ4)
		}
	}
}

// ReadResident is the inverse of AppendResident. On failure r has the error.
func ReadResident(r *wire.Reader) *Segment {
	s := &Segment{columnIDs: make([]catalog.ColumnID, r.Items()), starts: []uint32{0}}
	for i := range s.columnIDs {
		s.columnIDs[i] = catalog.ColumnID(r.Uint())
	}
	if len(s.columnIDs) == 0 {
		r.Fail("a segment has no columns")
		return s
	}
	key := make([]int, r.Items())
	for i := range key {
		key[i] = r.Count(len(s.columnIDs) - 1)
	}
	for blocks := r.Items(); blocks > 0 && r.Err() == nil; blocks-- {
		rows, pages := readBlockRows(r), make([]*vector.Vector, len(s.columnIDs))
		for i := range pages {
			pages[i] = readRows(r, rows)
		}
		s.addResidentBlock(pages, key)
	}
	if s.Blocks() == 0 {
		r.Fail("a segment has no blocks")
	}
	return s
}

func (s *Segment) addResidentBlock(pages []*vector.Vector, key []int) {
	block := residentBlock{pages: pages, key: make([]*vector.Vector, len(key))}
	for i, column := range key {
		block.key[i] = pages[column]
	}
	for _, v := range pages {
		s.Size += int64(v.Size())
	}
	s.Rows += pages[0].Len
	s.resident, s.starts = append(s.resident, block), append(s.starts, uint32(s.Rows))
}
