package storage

import (
	"tidemark/internal/catalog"
	"tidemark/internal/storage/merge"
	"tidemark/internal/storage/segment"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// Reader is one worker's share of a scan.
type Reader struct {
	scan  *Scan
	block Block
}

// Block is up to vector.BatchRows merged rows, whose columns are read only if they are asked for.
type Block struct {
	Len int
	// Live is nil if all rows are.
	Live vector.Mask

	scan *Scan
	// The rows are from..to of the stream's result if there is a stream, or else of a stored block.
	span
	stream *stream
	merged []vector.Selection

	columns           []*vector.Vector
	views             []vector.Vector
	live, shown       vector.Mask
	hidingView, exact vector.Vector
}

// NewReader returns a reader, for use by one goroutine.
func (scan *Scan) NewReader() *Reader {
	r := &Reader{scan: scan}
	r.block.scan = scan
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
		clear(b.columns)
		b.Len, b.Live = b.to-b.from, nil
		if b.stream == nil && b.part.deadIn(b.block) != nil {
			b.live = b.live.Slice(b.part.deadIn(b.block), b.from, b.to)
			b.live.Invert(b.Len)
			b.Live = b.live
		}
		if !r.scan.Tombstones {
			if err := b.hide(); err != nil {
				return nil, err
			}
		}
		if b.Live == nil || b.Live.Any() {
			return b, nil
		}
	}
}

// advance moves the block to the next rows of its stream, or else to the next morsel.
func (r *Reader) advance() (more bool, err error) {
	b, scan := &r.block, r.scan
	for {
		if b.stream != nil {
			if more, err = b.advanceStream(); more || err != nil {
				return more, err
			}
			b.stream.close()
			b.stream = nil
		}
		morsel := int(scan.next.Add(1) - 1)
		switch {
		case morsel >= scan.Morsels():
			return false, nil
		case morsel >= len(scan.merges):
			b.span = scan.spans[morsel-len(scan.merges)]
			return true, nil
		}
		if err := b.openStream(&scan.merges[morsel]); err != nil {
			return false, err
		}
	}
}

func (b *Block) openStream(morsel *mergeMorsel) error {
	b.stream = &stream{Merger: merge.New(morsel.schema), schema: morsel.schema, use: segment.Scan}
	b.span, b.merged = span{}, vector.Resize(b.merged, len(morsel.schema.Columns))
	for i, rs := range morsel.rowsets {
		spans, err := morsel.appendSpans(nil, rs)
		if err != nil {
			return err
		}
		b.stream.add(spans, rs.repeatsKeys)
		if morsel.partitions != nil {
			b.stream.cursors[i].partition = morsel.partitions[i]
		}
	}
	if morsel.partitions != nil {
		b.stream.views = newPartitionViews(morsel.schema)
	}
	return nil
}

func (b *Block) advanceStream() (more bool, err error) {
	if b.to == 0 || b.to == b.stream.Len() {
		if more, err = b.stream.step(); !more || err != nil {
			return false, err
		}
		clear(b.merged)
		b.to = 0
	}
	b.from, b.to = b.to, min(b.to+vector.BatchRows, b.stream.Len())
	return true, nil
}

// hide takes the rows that queries do not see out of Live.
func (b *Block) hide() (err error) {
	var some bool
	b.shown, some, err = hiddenRows(b.scan.schema, func(position int) (*vector.Vector, error) {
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

// Column returns the column at index i of the request.
func (b *Block) Column(i int) (*vector.Vector, error) {
	if b.columns[i] != nil {
		return b.columns[i], nil
	}
	position := b.scan.Columns[i]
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
	if b.stream != nil || b.scan.schema.Columns[position].Merge == catalog.MergeSum {
		return zone, false
	}
	return b.part.zone(b.scan.schema, position, b.block)
}

// ZonesAreTight reports whether some row of the block, live or not, attains each end of a Zone of integers.
func (b *Block) ZonesAreTight() bool { return b.stream == nil && b.whole() && !b.part.Resident() }

// read returns the block's rows of a column: a whole page as it is, or anything else in view.
func (b *Block) read(position int, view *vector.Vector) (v *vector.Vector, err error) {
	if b.stream == nil {
		if b.whole() {
			return b.part.page(b.scan.schema, position, b.block, segment.Scan, view)
		}
		if v, err = b.part.page(b.scan.schema, position, b.block, segment.Scan, nil); err != nil {
			return nil, err
		}
		view.Slice(v, b.from, b.to)
		return view, nil
	}
	if b.merged[position].Vector == nil {
		if b.merged[position], err = b.stream.Column(storedPosition(b.scan.schema, position)); err != nil {
			return nil, err
		}
	}
	view.Gather(b.merged[position].Vector, b.merged[position].Rows[b.from:b.to])
	return view, nil
}

// asDeclared brings the totals of a SUM column, which are stored wide, into the column's type.
func (b *Block) asDeclared(column *catalog.Column, totals, view *vector.Vector) (*vector.Vector, error) {
	if column.Type.Kind != types.Float {
		return totals, checkTotals(column, totals, b.Live)
	}
	b.exact.View(totals)
	rounded := view.ResetFloats(b.Len)
	for row, total := range vector.As[float64](&b.exact) {
		rounded[row] = float64(float32(total))
	}
	view.Nulls = b.exact.Nulls
	return view, nil
}

func checkTotals(column *catalog.Column, totals *vector.Vector, live vector.Mask) error {
	if totals.Layout != vector.Floats && column.FirstOutside(totals, live) >= 0 {
		return merge.Overflow(column)
	}
	return nil
}
