package rowset

import (
	"tidemark/internal/catalog"
	"tidemark/internal/storage/merge"
	"tidemark/internal/storage/segment"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// Part is a segment and its delete bitmap.
type Part struct {
	*segment.Segment
	// Version is the commit that wrote the rows, for a segment that was staged before it was known.
	Version uint64
	// Provisional marks a segment that was not compressed, since it would soon be merged.
	Provisional bool
	// dead has a mask for each block, or nil, and may stop short of the last.
	dead     []*blockMask
	DeadRows int
	editor   Editor
}

// MovedTo returns the part with a settled copy of its segment.
func (p *Part) MovedTo(s *segment.Segment) *Part {
	return &Part{Segment: s, Version: p.Version, dead: p.dead, DeadRows: p.DeadRows}
}

// LeastKey returns that of the first row, live or not.
func (p *Part) LeastKey() segment.Key { return p.FirstKey(0) }

// GreatestKey returns that of the last row, live or not.
func (p *Part) GreatestKey() segment.Key { return p.LastKey(p.Blocks() - 1) }

// StoredPosition returns the column that holds the values of the one at position.
func StoredPosition(schema *catalog.Schema, position int) int {
	if schema.Columns[position].Role == catalog.SequenceMirror {
		return schema.Sequence[0]
	}
	return position
}

// Inherits reports whether some rows may have an inherited sequence.
func (p *Part) Inherits(schema *catalog.Schema) bool {
	return len(schema.Inherited) > 0 && p.Column(schema.Columns[schema.Inherited[0]].ID) >= 0
}

// rank is page for the values by which rows rank in a sequence column.
func (p *Part) rank(schema *catalog.Schema, position, block int, use segment.Use, scratch *vector.Vector) (*vector.Vector, error) {
	if !p.Inherits(schema) {
		return p.Values(schema, position, block, use, scratch)
	}
	both, err := p.AppendValues(nil, schema, []int{position, schema.InheritedFor(position)}, block, use)
	if err != nil {
		return nil, err
	}
	return merge.Effective(both[0], both[1]), nil
}

// Values returns one column of a block, also if the segment was written without it. It may be in
// scratch, unless that is nil.
func (p *Part) Values(schema *catalog.Schema, position, block int, use segment.Use, scratch *vector.Vector) (*vector.Vector, error) {
	if schema.Columns[position].Role == catalog.SequenceMirror && p.Inherits(schema) {
		return p.rank(schema, schema.Sequence[0], block, use, scratch)
	}
	column := &schema.Columns[StoredPosition(schema, position)]
	if number := p.Column(column.ID); number >= 0 {
		return p.Page(number, block, use, scratch)
	}
	return vector.Const(column.Type.Class(), p.Absent(column), p.BlockRows(block)), nil
}

// AppendValues appends several columns of a block to dst.
func (p *Part) AppendValues(dst []*vector.Vector, schema *catalog.Schema, positions []int, block int, use segment.Use) ([]*vector.Vector, error) {
	for _, position := range positions {
		v, err := p.Values(schema, position, block, use, nil)
		if err != nil {
			return nil, err
		}
		dst = append(dst, v)
	}
	return dst, nil
}

// ZoneOf bounds one column of a block, or of the segment.Whole, if the segment stores the column.
func (p *Part) ZoneOf(schema *catalog.Schema, position, block int) (zone segment.Zone, ok bool) {
	number := p.Column(schema.Columns[StoredPosition(schema, position)].ID)
	if number < 0 || schema.Columns[position].Role == catalog.SequenceMirror && p.Inherits(schema) {
		return zone, false
	}
	zone = p.Zone(number, block)
	if schema.Columns[position].Type.Kind == types.Float { // its totals are rounded as they are read
		zone.Low.Float, zone.High.Float = float64(float32(zone.Low.Float)), float64(float32(zone.High.Float))
	}
	return zone, true
}

// Absent returns the value of a column that the segment was written without.
func (p *Part) Absent(column *catalog.Column) types.Value {
	if column.Role == catalog.CommitVersion {
		return types.IntValue(int64(p.Version))
	}
	return column.Absent()
}

// ValueAt returns a vector that holds one value of a column, which may be scratch, and its place there.
func (p *Part) ValueAt(schema *catalog.Schema, position, block, row int, scratch *vector.Vector) (*vector.Vector, int, error) {
	position = StoredPosition(schema, position)
	column := &schema.Columns[position]
	if number := p.ColumnNear(column.ID, position); number >= 0 {
		return p.Row(number, block, row, scratch)
	}
	scratch.SetConst(column.Type.Class(), p.Absent(column), 1)
	return scratch, 0, nil
}
