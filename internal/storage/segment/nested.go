package segment

import (
	"math"
	"slices"
	"sync"

	"tidemark/internal/storage/page"
	"tidemark/internal/storage/shred"
	"tidemark/internal/storage/wire"
	"tidemark/internal/vector"
)

// nestedColumn is what a file has for a shredded column besides its pages.
type nestedColumn struct {
	// directory has so many names in order, each followed by the extent of its index.
	directory [1]pageSlot
	names     int

	mu sync.Mutex
	// implicit has those that queries have asked for, by their rows of the directory.
	implicit map[int]*implicitColumn
}

// implicitColumn is the place in the cache of an index of parts, and of the parts in each form that is read.
type implicitColumn struct {
	index [1]pageSlot
	forms []decodedParts
}

type decodedParts struct {
	form  shred.Form
	pages []pageSlot
}

func newNestedColumn(directory extent, names int) *nestedColumn {
	return &nestedColumn{directory: [1]pageSlot{{extent: directory}}, names: names}
}

func (n *nestedColumn) forget(c *cache) {
	if n == nil {
		return
	}
	c.forget(n.directory[:])
	for _, column := range n.implicit {
		c.forget(column.index[:])
		for _, decoded := range column.forms {
			c.forget(decoded.pages)
		}
	}
}

func (n *nestedColumn) implicitAt(row int, index extent) *implicitColumn {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.implicit[row] == nil {
		if n.implicit == nil {
			n.implicit = make(map[int]*implicitColumn)
		}
		n.implicit[row] = &implicitColumn{index: [1]pageSlot{{extent: index}}}
	}
	return n.implicit[row]
}

func (n *nestedColumn) pagesOf(column *implicitColumn, form shred.Form, blocks int) []pageSlot {
	n.mu.Lock()
	defer n.mu.Unlock()
	at := slices.IndexFunc(column.forms, func(known decodedParts) bool { return known.form.Same(form) })
	if at < 0 {
		at, column.forms = len(column.forms), append(column.forms, decodedParts{form, make([]pageSlot, blocks)})
	}
	return column.forms[at].pages
}

// texts returns a page of so many strings, through the cache.
func (s *Segment) texts(slot *pageSlot, rows int) (*vector.Vector, error) {
	return s.dir.cache.get(slot, Lookup, func() (*vector.Vector, error) {
		v := new(vector.Vector)
		err := s.decode(slot.extent, func(r *wire.Reader) {
			if page.ReadUpTo(r, v, rows); v.Len != rows || v.Layout != vector.Strings {
				r.Fail(wrongRows)
			}
		})
		return v.Freeze(), err
	})
}

// nestedPage is Page for a nested column's page that is not cached.
func (s *Segment) nestedPage(slot *pageSlot, block int, use Use) (v *vector.Vector, err error) {
	rows := s.BlockRows(block)
	if err := s.decode(slot.extent, func(r *wire.Reader) { v = shred.Read(r, rows, 0, rows) }); err != nil {
		return nil, err
	}
	if v.Freeze(); use != Once && s.dir.cache.admitsScanned(slot, use, v.Size()) {
		s.dir.cache.add(slot, v, use)
	}
	return v, nil
}

// rowsPerPage is about how many single rows of a nested column cost as much to put together as their page.
const rowsPerPage = 24

// byRows reports whether so many rows of a page are to be put together one by one. The lives of a page that is
// not cached count such rows, until they have cost as much as caching it would.
func (s *Segment) byRows(column, block, rows int) bool {
	if s.Resident() || s.columns[column].nested == nil || rows > min(rowsPerPage, s.BlockRows(block)/2) {
		return false
	}
	slot := &s.columns[column].pages[block]
	return slot.decoded.Load() == nil && (slot.lives.Add(int32(rows)) <= rowsPerPage || !s.dir.cache.admits(Scan))
}

// SomeRows makes v the rows from..to of a page, of which all but the wanted are NULL, if that costs less than Page.
// It reports whether it has. A nil mask wants all.
func (s *Segment) SomeRows(v *vector.Vector, column, block, from, to int, wanted vector.Mask) (done bool, err error) {
	batch := vector.Batch{Len: to - from, Live: wanted}
	if !s.byRows(column, block, batch.Count()) {
		return false, nil
	}
	v.ResetStrings()
	var values []uint32 // the rows that are not NULL
	err = s.decode(s.columns[column].pages[block].extent, func(r *wire.Reader) {
		whole := *r
		for row := 0; row < batch.Len && r.Err() == nil; row++ {
			if batch.IsLive(row) {
				*r = whole
				if one := shred.Read(r, s.BlockRows(block), from+row, from+row+1); r.Err() == nil && !one.IsNull(0) {
					v.Data, values = append(v.Data, one.Bytes(0)...), append(values, uint32(row))
				}
			}
			v.EndString()
		}
	})
	if err == nil && len(values) < v.Len {
		v.OwnNulls().SetAll(values)
		v.Nulls.Invert(v.Len)
	}
	return true, err
}

// nestedRow is Row for a nested column. It gives the value encoded.
func (s *Segment) nestedRow(column, block, row int, scratch *vector.Vector) (_ *vector.Vector, at int, err error) {
	if done, err := s.SomeRows(scratch, column, block, row, row+1, nil); done {
		return scratch, 0, err
	}
	v, err := s.Page(column, block, Scan, nil)
	if err != nil || !v.IsColumnar() {
		return v, row, err
	}
	var one vector.Vector
	one.Slice(v, row, row+1)
	scratch.Encode(&one, nil, math.MaxInt)
	return scratch, 0, nil
}
