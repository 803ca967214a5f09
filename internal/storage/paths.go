package storage

import (
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/segment"
	"tidemark/internal/storage/shred"
	"tidemark/internal/vector"
)

// pathColumn is one reader's means to read a path of the request.
type pathColumn struct {
	*shred.Path
	reader *segment.PathReader
	// values is nil until they are read for the block at hand.
	values *vector.Vector
	view   vector.Vector
}

func (scan *Scan) newPathColumns() []pathColumn {
	columns := make([]pathColumn, len(scan.Paths))
	for i, path := range scan.Paths {
		columns[i].Path = path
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

// seek moves a path's reader to the block. It reports false if the block's values are not those of a stored page.
func (b *Block) seek(path *pathColumn) (stored bool, err error) {
	if b.stream != nil {
		return false, nil
	}
	number := b.part.ColumnNear(b.scan.schema.Columns[path.Column].ID, path.Column)
	if number < 0 {
		return false, nil
	}
	return true, path.reader.Seek(b.part.Segment, number, b.block)
}

func (b *Block) pathZone(path *pathColumn) (zone segment.Zone, known bool) {
	if stored, err := b.seek(path); !stored || err != nil {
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
func (b *Block) readPath(path *pathColumn) (*vector.Vector, error) {
	if path.values != nil {
		return path.values, nil
	}
	stored, err := b.seek(path)
	switch {
	case err != nil:
	case stored:
		path.values, err = path.reader.Values(b.from, b.to, &path.view)
	default:
		var whole *vector.Vector
		if whole, err = b.read(path.Column, &path.view); err == nil {
			path.values, err = path.reader.Extract(whole)
		}
	}
	return path.values, err
}

// readWanted makes view a nested column of which few rows are wanted, if that saves putting the others together.
func (b *Block) readWanted(position int, view *vector.Vector) (done bool, err error) {
	column := &b.scan.schema.Columns[position]
	if b.stream != nil || !shred.Splits(column.Type) {
		return false, nil
	}
	number := b.part.ColumnNear(column.ID, position)
	if number < 0 {
		return false, nil
	}
	return b.part.SomeRows(view, number, b.block, b.from, b.to, b.Wanted)
}
