package scan

import (
	"tidemark/internal/catalog"
	"tidemark/internal/storage/index"
	"tidemark/internal/storage/merge"
	"tidemark/internal/storage/rowset"
	"tidemark/internal/storage/segment"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// Reader is one worker's share of a scan.
type Reader struct {
	scan  *Scan
	block Block
	// The morsels morsel..end are taken and not yet begun.
	morsel, end int
	// unmerged is the morsel at hand while merging is set, and begun counts its final spans.
	unmerged *rowset.Unmerged
	merging  bool
	begun    int
	// cluster is what remains of the one at hand.
	cluster cluster
}

// Block is up to vector.BatchRows merged rows, whose columns are read only if they are asked for.
type Block struct {
	Len int
	// Live is nil if all rows are.
	Live vector.Mask
	// Wanted starts as Live. A caller may narrow it, and the columns that it then reads are right only at those rows.
	Wanted vector.Mask
	// Morsel is the number of the one that the rows belong to.
	Morsel int
	// Settled has a bit for each of the request's index conditions that all live rows are known to meet.
	Settled uint64

	scan *Scan
	// The rows are from..to of the stream's result if there is a stream, or else of a stored block.
	rowset.Span
	contested vector.Mask // rows of the stored block that a stream gives in merged form
	stream    *rowset.Stream
	merged    []vector.Selection

	// unsigned is what signless has found out about inspected.
	inspected *rowset.Part
	unsigned  bool
	// found is what the indexes of searched have.
	searched *rowset.Part
	found    index.Found

	columns               []*vector.Vector
	views                 []vector.Vector
	paths                 []pathColumn
	live, excluded, shown vector.Mask
	hidingView, exact     vector.Vector
}

// NewReader returns a reader, for use by one goroutine.
func (scan *Scan) NewReader() *Reader {
	r := &Reader{scan: scan}
	r.block.scan, r.block.paths = scan, scan.newPathColumns()
	r.block.columns, r.block.views = make([]*vector.Vector, len(scan.Columns)), make([]vector.Vector, len(scan.Columns))
	return r
}

// Next returns a block that has live rows, or nil at the end. It is valid until the next call.
func (r *Reader) Next() (*Block, error) {
	b := &r.block
	for {
		if more, err := r.advance(); !more || err != nil {
			return nil, err
		}
		if !b.pathsAdmit() {
			continue
		}
		clear(b.columns)
		for i := range b.paths {
			b.paths[i].values = nil
		}
		b.Len, b.Live, b.Settled = b.To-b.From, nil, 0
		if b.stream == nil {
			if r.scan.indexes != nil && !b.pick() {
				continue
			}
			b.exclude(b.Part.DeadIn(b.Block))
			b.exclude(b.contested)
			b.Part.DeadIn(b.Block + 1).Prefetch()
		}
		if !r.scan.Tombstones {
			if err := b.hide(); err != nil {
				return nil, err
			}
		}
		if b.Wanted = b.Live; b.Live == nil || b.Live.Any() {
			return b, nil
		}
	}
}

// exclude takes rows of the stored block, if any, out of Live.
func (b *Block) exclude(rows vector.Mask) {
	switch {
	case rows == nil:
	case b.Live == nil:
		b.live = b.live.Slice(rows, b.From, b.To)
		b.live.Invert(b.Len)
		b.Live = b.live
	default:
		b.excluded = b.excluded.Slice(rows, b.From, b.To)
		b.Live.AndNot(b.excluded)
	}
}

// advance moves the block to the next rows of the morsel at hand, or else to the next morsel.
func (r *Reader) advance() (more bool, err error) {
	b, scan := &r.block, r.scan
	for {
		if r.merging {
			if more, err = r.advanceUnmerged(); more || err != nil {
				return more, err
			}
			r.unmerged.Close()
			r.merging, b.stream, b.contested = false, nil, nil
		}
		if more, err = r.advanceCluster(); more || err != nil {
			return more, err
		}
		if r.morsel >= r.end {
			if r.morsel, r.end = scan.take(r.end); r.morsel >= r.end {
				return false, nil
			}
		}
		morsel := r.morsel
		b.Morsel, r.morsel = morsel, morsel+1
		if scan.clusters != nil {
			r.cluster = scan.clusters[morsel]
			continue
		}
		if morsel >= len(scan.merges) {
			if b.Span = scan.spans[morsel-len(scan.merges)]; !b.Unchecked || scan.selector.Admits(b.Part, b.Block) {
				return true, nil
			}
			continue
		}
		if r.unmerged == nil {
			r.unmerged, b.merged = new(rowset.Unmerged), make([]vector.Selection, len(scan.schema.Columns)+len(scan.Paths))
		}
		r.merging, r.begun = true, 0
		if err := r.unmerged.Open(&scan.merges[morsel]); err != nil {
			return false, err
		}
	}
}

// advanceUnmerged goes through the spans that are final, and then through the stream.
func (r *Reader) advanceUnmerged() (more bool, err error) {
	b, u := &r.block, r.unmerged
	for r.begun < len(u.Final) {
		b.Span, b.contested = u.Final[r.begun], u.Contested[r.begun]
		if r.begun++; !b.contested.Any() {
			b.contested = nil
		}
		if r.scan.selector.Admits(b.Part, b.Block) {
			return true, nil
		}
	}
	if b.stream == nil {
		b.Span, b.stream = rowset.Span{}, &u.Stream
	}
	return b.advanceStream()
}

func (b *Block) advanceStream() (more bool, err error) {
	if b.To == 0 || b.To == b.stream.Len() {
		if more, err = b.stream.Step(); !more || err != nil {
			return false, err
		}
		clear(b.merged)
		b.To = 0
	}
	b.From, b.To = b.To, min(b.To+vector.BatchRows, b.stream.Len())
	return true, nil
}

// hide takes the rows that queries do not see out of Live.
func (b *Block) hide() (err error) {
	if b.stream == nil && !b.scan.schema.HidesZeroTotals && b.signless() {
		return nil
	}
	var some bool
	b.shown, some, err = rowset.HiddenRows(b.scan.schema, func(position int) (*vector.Vector, error) {
		return b.read(position, &b.hidingView)
	}, b.shown)
	if !some || err != nil {
		return err
	}
	b.shown.Invert(b.Len)
	if b.Live == nil {
		b.Live = b.shown
	} else {
		b.Live.And(b.shown)
	}
	return nil
}

// signless reports whether the block's segment is known to hold no tombstone.
func (b *Block) signless() bool {
	if schema := b.scan.schema; b.Part != b.inspected {
		b.inspected, b.unsigned = b.Part, schema.Model != catalog.Unique
		if !b.unsigned {
			sign, known := b.Part.ZoneOf(schema, schema.WithRole(catalog.DeleteSign), segment.Whole)
			b.unsigned = known && !sign.High.Null && sign.High.Int.IsZero()
		}
	}
	return b.unsigned
}

// Column returns the column at index i of the request.
func (b *Block) Column(i int) (*vector.Vector, error) {
	if b.columns[i] != nil {
		return b.columns[i], nil
	}
	position := b.scan.Columns[i]
	if path := b.pathAt(position); path != nil {
		return b.readPath(path)
	}
	if done, err := b.readWanted(position, &b.views[i]); done {
		b.columns[i] = &b.views[i]
		return b.columns[i], err
	}
	v, err := b.read(position, &b.views[i])
	if column := &b.scan.schema.Columns[position]; err == nil && column.Merge == catalog.MergeSum {
		v, err = b.asDeclared(column, v, &b.views[i])
	}
	b.columns[i] = v
	return v, err
}

// Zone bounds the column at index i of the request without reading it, if that is possible. The totals
// of a SUM column have none, since reading them is what checks them.
func (b *Block) Zone(i int) (zone segment.Zone, known bool) {
	position := b.scan.Columns[i]
	if path := b.pathAt(position); path != nil {
		return b.pathZone(path)
	}
	if b.stream != nil || b.scan.schema.Columns[position].Merge == catalog.MergeSum {
		return zone, false
	}
	return b.Part.ZoneOf(b.scan.schema, position, b.Block)
}

// ZonesAreTight reports whether some row of the block, live or not, attains each end of a Zone of integers.
func (b *Block) ZonesAreTight() bool { return b.stream == nil && b.Whole() && !b.Part.Resident() }

// read returns the block's rows of a column: a whole page as it is, or anything else in view.
func (b *Block) read(position int, view *vector.Vector) (v *vector.Vector, err error) {
	if b.stream == nil {
		if b.Whole() {
			return b.Part.Values(b.scan.schema, position, b.Block, segment.Scan, view)
		}
		if v, err = b.Part.Values(b.scan.schema, position, b.Block, segment.Scan, nil); err != nil {
			return nil, err
		}
		view.Slice(v, b.From, b.To)
		return view, nil
	}
	if b.merged[position].Vector == nil {
		if b.merged[position], err = b.stream.Column(rowset.StoredPosition(b.scan.schema, position)); err != nil {
			return nil, err
		}
	}
	view.Gather(b.merged[position].Vector, b.merged[position].Rows[b.From:b.To])
	return view, nil
}

// asDeclared brings the totals of a SUM column, which are stored wide, into the column's type.
func (b *Block) asDeclared(column *catalog.Column, totals, view *vector.Vector) (*vector.Vector, error) {
	if column.Type.Kind != types.Float {
		return totals, merge.CheckTotals(column, totals, b.Live)
	}
	b.exact.View(totals)
	rounded := view.ResetFloats(b.Len)
	for row, total := range vector.As[float64](&b.exact) {
		rounded[row] = float64(float32(total))
	}
	view.Nulls = b.exact.Nulls
	return view, nil
}
