package scan

import (
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/merge"
	"tidemark/internal/storage/rowset"
	"tidemark/internal/storage/segment"
	"tidemark/internal/storage/shred"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// pathColumn is one reader's means to read a path of the request.
type pathColumn struct {
	*shred.Path
	position int
	reader   *segment.PathReader
	// values is nil until they are read for the block at hand.
	values *vector.Vector
	view   vector.Vector
	joined vector.Builder
}

func (scan *Scan) newPathColumns() []pathColumn {
	columns := make([]pathColumn, len(scan.Paths))
	for i, path := range scan.Paths {
		columns[i].Path, columns[i].position = path, len(scan.schema.Columns)+i
	}
	return columns
}

// setPathConstraintsAside leaves the request only those on the schema's columns. The readers test the others.
func (scan *Scan) setPathConstraintsAside() {
	onPath := func(c catalog.Constraint) bool { return c.Column >= len(scan.schema.Columns) }
	for _, constraint := range scan.Constraints {
		if onPath(constraint) {
			scan.pathConstraints = append(scan.pathConstraints, constraint)
		}
	}
	if scan.pathConstraints != nil {
		scan.Constraints = slices.DeleteFunc(slices.Clone(scan.Constraints), onPath)
	}
}

// pathAt returns the path that a position stands for, or nil if it is a column's.
func (b *Block) pathAt(position int) *pathColumn {
	at := position - len(b.scan.schema.Columns)
	if at < 0 {
		return nil
	}
	column := &b.paths[at]
	if column.reader == nil {
		column.reader = segment.NewPathReader(column.Path)
	}
	return column
}

// seek moves the path's reader to a block. It reports false if the segment lacks the column.
func (path *pathColumn) seek(schema *catalog.Schema, p *rowset.Part, block int) (stored bool, err error) {
	number := p.ColumnNear(schema.Columns[path.Column].ID, path.Column)
	if number < 0 {
		return false, nil
	}
	return true, path.reader.Seek(p.Segment, number, block)
}

// read returns the values in a span. They are valid until the next call.
func (path *pathColumn) read(schema *catalog.Schema, sp rowset.Span) (*vector.Vector, error) {
	stored, err := path.seek(schema, sp.Part, sp.Block)
	if err != nil {
		return nil, err
	}
	if stored {
		return path.reader.Values(sp.From, sp.To, &path.view)
	}
	return path.reader.Extract(vector.Const(types.Bytes, sp.Part.Absent(&schema.Columns[path.Column]), sp.To-sp.From))
}

func (b *Block) pathZone(path *pathColumn) (zone segment.Zone, known bool) {
	if b.stream != nil {
		return zone, false
	}
	if stored, err := path.seek(b.scan.schema, b.Part, b.Block); !stored || err != nil {
		return zone, false // reading the values reports the error
	}
	return path.reader.Zone()
}

// pathsAdmit asks the zone maps whether the block may hold a row that meets the constraints on paths.
func (b *Block) pathsAdmit() bool {
	for i := range b.scan.pathConstraints {
		constraint := &b.scan.pathConstraints[i]
		path := b.pathAt(constraint.Column)
		if zone, known := b.pathZone(path); known && !zone.Admits(path.Type().Class(), constraint) {
			return false
		}
	}
	return true
}

// readPath reads once, though the request may name a path several times.
func (b *Block) readPath(path *pathColumn) (_ *vector.Vector, err error) {
	switch {
	case path.values != nil:
	case b.stream == nil:
		path.values, err = path.read(b.scan.schema, b.Span)
	default:
		path.values, err = b.readMergedPath(path)
	}
	return path.values, err
}

// readMergedPath merges the path's own values if it can, and else takes them from the merged column.
func (b *Block) readMergedPath(path *pathColumn) (_ *vector.Vector, err error) {
	merged := &b.merged[path.position]
	if merged.Vector == nil {
		if *merged, err = path.merge(b.stream); err != nil {
			return nil, err
		}
	}
	if merged.Vector != nil {
		path.view.Gather(merged.Vector, merged.Rows[b.From:b.To])
		return &path.view, nil
	}
	whole, err := b.read(path.Column, &path.view)
	if err != nil {
		return nil, err
	}
	return path.reader.Extract(whole)
}

// merge returns the path's values in a stream's result, or none if that takes whole values.
func (path *pathColumn) merge(s *rowset.Stream) (merged vector.Selection, err error) {
	isComputed := func(piece merge.Piece) bool {
		_, stored := piece.Source.(*rowset.BlockSource)
		return !stored
	}
	pieces, rows, err := s.Picks(path.Column)
	if pieces == nil || err != nil || slices.ContainsFunc(pieces, isComputed) {
		return merged, err
	}
	path.joined.Reset(path.Type().Class())
	for _, piece := range pieces {
		source := piece.Source.(*rowset.BlockSource)
		sp := rowset.Span{Part: source.Part, Block: source.Block, From: piece.From, To: piece.From + piece.Len}
		if piece.Rows != nil {
			sp.From, sp.To = 0, source.Part.BlockRows(source.Block)
		}
		v, err := path.read(s.Schema, sp)
		switch {
		case err != nil:
			return merged, err
		case piece.Rows == nil:
			path.joined.Append(v)
		default:
			path.joined.AppendRows(v, piece.Rows)
		}
	}
	return vector.Selection{Vector: path.joined.View(), Rows: rows}, nil
}

// readWanted makes view a nested column of which few rows are wanted, if that saves putting the others together.
func (b *Block) readWanted(position int, view *vector.Vector) (done bool, err error) {
	column := &b.scan.schema.Columns[position]
	if b.stream != nil || !shred.Splits(column.Type) {
		return false, nil
	}
	number := b.Part.ColumnNear(column.ID, position)
	if number < 0 {
		return false, nil
	}
	return b.Part.SomeRows(view, number, b.Block, b.From, b.To, b.Wanted)
}
