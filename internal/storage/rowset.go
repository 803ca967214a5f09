package storage

import (
	"slices"
	"sort"
	"sync/atomic"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/merge"
	"tidemark/internal/storage/segment"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// state is a tablet's contents at a version. It keeps its files in existence while it is held.
type state struct {
	version uint64
	// rowsets is in arrival order.
	rowsets []*rowset
	refs    atomic.Int32
}

// newState returns a state that is held once.
func newState(version uint64, rowsets []*rowset) *state {
	for _, rs := range rowsets {
		for _, p := range rs.parts {
			p.Ref()
		}
	}
	return (&state{version: version, rowsets: rowsets}).hold()
}

func (st *state) hold() *state {
	st.refs.Add(1)
	return st
}

func (st *state) release() {
	if st.refs.Add(-1) == 0 {
		unref(st.rowsets...)
	}
}

func unref(rowsets ...*rowset) {
	for _, rs := range rowsets {
		for _, p := range rs.parts {
			p.Unref()
		}
	}
}

// rowset is the rows of a range of versions in key order: a list of segments that do not overlap,
// all resident or all on disk. Outside Duplicate tables it holds a key once, unless repeatsKeys.
type rowset struct {
	// id stays the same when deletes make a new copy.
	id    uint64
	parts []*part
	// version is that of the last commit whose rows it may hold, once it is in a state.
	version uint64
	// erases is set if the rowset is staged to remove rows. It never joins a state.
	erases *Erasure
	// repeatsKeys is set if a SUM too large to store left the rows of some key unmerged.
	repeatsKeys bool
	editor      editor
	// survivors is set in a staged rowset whose writer wants to know how many of its rows win.
	survivors *Survivors
}

// part is a segment and its delete bitmap.
type part struct {
	*segment.Segment
	// version is the commit that wrote the rows, for a segment that was staged before it was known.
	version uint64
	// provisional marks a segment that was not compressed, since it would soon be merged.
	provisional bool
	// dead has a mask for each block, or nil, and may stop short of the last.
	dead     []*blockMask
	deadRows int
	editor   editor
}

type blockMask struct {
	words  [vector.BatchRows / 64]uint64
	editor editor
}

func (rs *rowset) resident() bool { return len(rs.parts) > 0 && rs.parts[0].Resident() }

func (rs *rowset) liveRows() int {
	rows := 0
	for _, p := range rs.parts {
		rows += p.Rows - p.deadRows
	}
	return rows
}

func (rs *rowset) size() int64 {
	var size int64
	for _, p := range rs.parts {
		size += p.Size
	}
	return size
}

func (rs *rowset) open() error {
	for _, p := range rs.parts {
		if err := p.Open(); err != nil {
			return err
		}
	}
	return nil
}

// place is a block of a rowset.
type place struct {
	part, block int
}

// seek returns the first block whose last key is not below key, if there is one.
func (rs *rowset) seek(key segment.Key) (at place, ok bool) {
	at.part = sort.Search(len(rs.parts), func(i int) bool { return key.Compare(rs.parts[i].lastKey()) <= 0 })
	if at.part == len(rs.parts) {
		return at, false
	}
	p := rs.parts[at.part]
	at.block = sort.Search(p.Blocks()-1, func(block int) bool { return key.Compare(p.LastKey(block)) <= 0 })
	return at, true
}

func (p *part) firstKey() segment.Key { return p.FirstKey(0) }

func (p *part) lastKey() segment.Key { return p.LastKey(p.Blocks() - 1) }

// deadIn returns the deleted rows of a block, or nil if there are none.
func (p *part) deadIn(block int) vector.Mask {
	if block >= len(p.dead) || p.dead[block] == nil {
		return nil
	}
	return p.dead[block].words[:vector.MaskWords(p.BlockRows(block))]
}

// storedPosition returns the column that holds the values of the one at position.
func storedPosition(schema *catalog.Schema, position int) int {
	if schema.Columns[position].Role == catalog.SequenceMirror {
		return schema.Sequence[0]
	}
	return position
}

// inherits reports whether some rows may have an inherited sequence.
func (p *part) inherits(schema *catalog.Schema) bool {
	return len(schema.Inherited) > 0 && p.Column(schema.Columns[schema.Inherited[0]].ID) >= 0
}

// rank is page for the values by which rows rank in a sequence column.
func (p *part) rank(schema *catalog.Schema, position, block int, use segment.Use, scratch *vector.Vector) (*vector.Vector, error) {
	if !p.inherits(schema) {
		return p.page(schema, position, block, use, scratch)
	}
	both, err := p.pages(nil, schema, []int{position, schema.InheritedFor(position)}, block, use)
	if err != nil {
		return nil, err
	}
	return merge.Effective(both[0], both[1]), nil
}

// page returns one column of a block, also if the segment was written without it. It may be in
// scratch, unless that is nil.
func (p *part) page(schema *catalog.Schema, position, block int, use segment.Use, scratch *vector.Vector) (*vector.Vector, error) {
	if schema.Columns[position].Role == catalog.SequenceMirror && p.inherits(schema) {
		return p.rank(schema, schema.Sequence[0], block, use, scratch)
	}
	column := &schema.Columns[storedPosition(schema, position)]
	if number := p.Column(column.ID); number >= 0 {
		return p.Page(number, block, use, scratch)
	}
	return vector.Const(column.Type.Class(), p.absent(column), p.BlockRows(block)), nil
}

// pages appends several columns of a block to dst.
func (p *part) pages(dst []*vector.Vector, schema *catalog.Schema, positions []int, block int, use segment.Use) ([]*vector.Vector, error) {
	for _, position := range positions {
		v, err := p.page(schema, position, block, use, nil)
		if err != nil {
			return nil, err
		}
		dst = append(dst, v)
	}
	return dst, nil
}

// zone bounds one column of a block, or of the segment.Whole, if the segment stores the column.
func (p *part) zone(schema *catalog.Schema, position, block int) (zone segment.Zone, ok bool) {
	number := p.Column(schema.Columns[storedPosition(schema, position)].ID)
	if number < 0 || schema.Columns[position].Role == catalog.SequenceMirror && p.inherits(schema) {
		return zone, false
	}
	zone = p.Zone(number, block)
	if schema.Columns[position].Type.Kind == types.Float { // its totals are rounded as they are read
		zone.Low.Float, zone.High.Float = float64(float32(zone.Low.Float)), float64(float32(zone.High.Float))
	}
	return zone, true
}

// editor makes the rowsets of the next state from those of the last. It copies a rowset, a part or
// a mask when it first changes it, and marks the copy as its own.
type editor uint64

var lastEditor atomic.Uint64

func newEditor() editor { return editor(lastEditor.Add(1)) }

// kill marks live rows of one block of rowsets[at] as deleted.
func (e editor) kill(rowsets []*rowset, at int, where place, rows []uint32) {
	if len(rows) == 0 {
		return
	}
	if rs := rowsets[at]; rs.editor != e {
		rowsets[at] = &rowset{id: rs.id, version: rs.version, parts: slices.Clone(rs.parts), repeatsKeys: rs.repeatsKeys, editor: e}
	}
	parts := rowsets[at].parts
	if p := parts[where.part]; p.editor != e {
		edited := *p
		edited.dead, edited.editor = make([]*blockMask, p.Blocks()), e
		copy(edited.dead, p.dead)
		parts[where.part] = &edited
	}
	p := parts[where.part]
	if old := p.dead[where.block]; old == nil {
		p.dead[where.block] = &blockMask{editor: e}
	} else if old.editor != e {
		p.dead[where.block] = &blockMask{words: old.words, editor: e}
	}
	dead := p.deadIn(where.block)
	for _, row := range rows {
		dead.Set(int(row))
	}
	p.deadRows += len(rows)
}
