// Package rowset holds a tablet's rows at one version, and works on them: it finds keys, marks rows as deleted and merges runs.
//
// Stored rows never change. A State is a list of rowsets, each a sorted run of segments with delete
// bitmaps. Every change makes a new state that shares the rest. Nothing here knows of commits, locks or upkeep.
package rowset

import (
	"sort"
	"sync/atomic"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/segment"
	"tidemark/internal/vector"
)

// State is a tablet's contents at a version. It keeps its files in existence while it is held.
type State struct {
	Version uint64
	// Rowsets is in arrival order.
	Rowsets []*Rowset
	refs    atomic.Int32
}

// NewState returns a state that is held once.
func NewState(version uint64, rowsets []*Rowset) *State {
	for _, rs := range rowsets {
		for _, p := range rs.Parts {
			p.Ref()
		}
	}
	return (&State{Version: version, Rowsets: rowsets}).Hold()
}

// Hold keeps a state that is held until one more Release.
func (st *State) Hold() *State {
	st.refs.Add(1)
	return st
}

// Release ends a hold. The last one gives up the files.
func (st *State) Release() {
	if st.refs.Add(-1) == 0 {
		Unref(st.Rowsets...)
	}
}

// Unref gives up a reference to each file of the rowsets.
func Unref(rowsets ...*Rowset) {
	for _, rs := range rowsets {
		for _, p := range rs.Parts {
			p.Unref()
		}
	}
}

// Rowset is the rows of a range of versions in key order: a list of segments that do not overlap,
// all resident or all on disk. Outside Duplicate tables it holds a key once, unless RepeatsKeys.
type Rowset struct {
	// ID stays the same when deletes make a new copy.
	ID    uint64
	Parts []*Part
	// Version is that of the last commit whose rows it may hold, once it is in a state.
	Version uint64
	// Erases is set if the rowset is staged to remove rows. It never joins a state.
	Erases *Erasure
	// RepeatsKeys is set if a SUM too large to store left the rows of some key unmerged.
	RepeatsKeys bool
	editor      Editor
	// Survivors is set in a staged rowset whose writer wants to know how many of its rows win.
	Survivors *Survivors
}

// Resident reports whether the segments are in memory.
func (rs *Rowset) Resident() bool { return len(rs.Parts) > 0 && rs.Parts[0].Resident() }

// LiveRows counts those that are not deleted.
func (rs *Rowset) LiveRows() int {
	rows := 0
	for _, p := range rs.Parts {
		rows += p.Rows - p.DeadRows
	}
	return rows
}

// Size returns the bytes of the segments.
func (rs *Rowset) Size() int64 {
	var size int64
	for _, p := range rs.Parts {
		size += p.Size
	}
	return size
}

// Open must succeed before any of the rows or keys are read.
func (rs *Rowset) Open() error {
	for _, p := range rs.Parts {
		if err := p.Open(); err != nil {
			return err
		}
	}
	return nil
}

// Place is a block of a rowset.
type Place struct {
	Part, Block int
}

// seek returns the first block whose last key is not below key, if there is one.
func (rs *Rowset) seek(key segment.Key) (at Place, ok bool) {
	at.Part = sort.Search(len(rs.Parts), func(i int) bool { return key.Compare(rs.Parts[i].GreatestKey()) <= 0 })
	if at.Part == len(rs.Parts) {
		return at, false
	}
	p := rs.Parts[at.Part]
	at.Block = sort.Search(p.Blocks()-1, func(block int) bool { return key.Compare(p.LastKey(block)) <= 0 })
	return at, true
}

// Stamped gives a rowset that is in no state yet the version of its commit.
func (rs *Rowset) Stamped(version uint64) *Rowset {
	rs.Version = version
	for _, p := range rs.Parts {
		p.Version = version
	}
	return rs
}

// Cold reports whether the segments are in a bucket.
func (rs *Rowset) Cold() bool { return len(rs.Parts) > 0 && rs.Parts[0].Cold() }

// EachBlock visits some columns of the blocks that have live rows, past the cache.
func (rs *Rowset) EachBlock(schema *catalog.Schema, positions []int, visit func(*vector.Batch) error) (err error) {
	batch, scratch := vector.Batch{Columns: make([]*vector.Vector, len(schema.Columns))}, make([]vector.Vector, len(schema.Columns))
	for _, p := range rs.Parts {
		for block := range p.Blocks() {
			batch.Len = p.BlockRows(block)
			batch.Live = batch.Live.Filled(batch.Len)
			if batch.Live.AndNot(p.DeadIn(block)); !batch.Live.Any() {
				continue
			}
			for _, position := range positions {
				if batch.Columns[position], err = p.Values(schema, position, block, segment.Once, &scratch[position]); err != nil {
					return err
				}
			}
			if err := visit(&batch); err != nil {
				return err
			}
		}
	}
	return nil
}
