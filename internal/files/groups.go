package files

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/format"
	"tidemark/internal/format/columnar"
	"tidemark/internal/storage/segment"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// groupFile is a Parquet or ORC file, whose parts are its row groups or stripes.
type groupFile struct {
	columnar.File
	randomAccess
	fields []format.Field
	// fieldOf has the field of each column of the table, or -1.
	fieldOf []int
	// order lists the groups as they are dealt.
	order []int
	taken atomic.Int64
}

func (r *reading) openGroups(f *openFile, kind columnar.FileFormat) (parts, error) {
	data, err := openRandom(r.ctx, &f.File)
	if err != nil {
		return nil, err
	}
	g := &groupFile{File: r.sample, randomAccess: data}
	if g.File == nil || f.Name != r.sampled {
		if g.File, err = kind.OpenFile(io.NewSectionReader(data, 0, f.Size), f.account); err != nil {
			return nil, errors.Join(err, data.Close())
		}
	}
	g.fields = g.Fields()
	if g.fieldOf, err = r.match(g.fields, f.Layout.Tolerant); err != nil {
		return nil, errors.Join(err, data.Close())
	}
	g.order = g.orderFor(r.preferred)
	return g, nil
}

func (g *groupFile) orderFor(preferred *preference) []int {
	order := make([]int, g.Groups())
	for group := range order {
		order[group] = group
	}
	if preferred == nil || preferred.position >= len(g.fieldOf) || g.fieldOf[preferred.position] < 0 {
		return order
	}
	ends, sign := make([]types.Int128, len(order)), 1
	for group := range ends {
		bounds := g.Bounds(group, g.fieldOf[preferred.position], nil)
		if ends[group] = bounds.Low.Int; preferred.greatest {
			ends[group], sign = bounds.High.Int, -1
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return sign * ends[a].Cmp(ends[b]) })
	return order
}

// match finds the table's columns among a file's by name, in any case. Old versions of Hive wrote only their numbers.
func (t *Table) match(fields []format.Field, tolerant bool) ([]int, error) {
	byName, numbered := map[string]int{}, tolerant
	for i, field := range slices.Backward(fields) {
		byName[strings.ToLower(field.Name)] = i
		numbered = numbered && field.Name == "_col"+strconv.Itoa(i)
	}
	fieldOf := make([]int, len(t.Columns))
	for position, column := range t.Columns {
		field, found := byName[strings.ToLower(column.Name)]
		if numbered || position < len(fields) && fields[position].Name == column.Name {
			field, found = position, position < len(fields)
		}
		if fieldOf[position] = field; !found {
			fieldOf[position] = -1
		}
	}
	if len(fieldOf) > 0 && slices.Max(fieldOf) < 0 {
		return nil, fmt.Errorf("it has none of the table's columns, such as '%s'", t.Columns[0].Name)
	}
	return fieldOf, nil
}

type groupBlocks struct {
	*groupFile
	reader  *reader
	scanner columnar.Scanner
	windows *windows // nil for a local file
	// columns is by position in the table, and nil for those that are not read.
	columns []*groupColumn
	started bool
	rows    int
	tight   bool
}

type groupColumn struct {
	field int
	// track is its number in the scanner.
	track int
	// convert is nil if the file has the table's type, and only then is the zone known.
	convert *expr.Evaluator
	zone    segment.Zone
}

func (g *groupFile) join(r *reader) (blocks, error) {
	b := &groupBlocks{groupFile: g, reader: r, columns: make([]*groupColumn, len(r.Columns))}
	var read []int
	for _, position := range r.filePositions() {
		field := g.fieldOf[position]
		if field < 0 {
			continue
		}
		convert, err := r.conversion(g.fields[field], r.Columns[position].Type)
		if err != nil {
			return nil, fmt.Errorf("column '%s': %w", g.fields[field].Name, err)
		}
		b.columns[position], read = &groupColumn{field: field, track: len(read), convert: convert}, append(read, field)
	}
	var data io.ReaderAt = g.randomAccess
	if remote, isRemote := data.(*remoteFile); isRemote {
		b.windows = &windows{file: remote, account: r.account, wait: r.aside}
		data = b.windows
	}
	request := &format.Request{Options: types.ParseOptions{Zone: r.Now.Location()}}
	b.scanner = g.NewScanner(io.NewSectionReader(data, 0, r.file.Size), r.account, read, request)
	return b, nil
}

// conversion returns nil if the field's values are those of the type. Unless the layout is tolerant, it loses nothing.
func (r *reader) conversion(field format.Field, to types.Type) (*expr.Evaluator, error) {
	from := field.Type
	switch {
	case field.Unreadable != nil:
		return nil, field.Unreadable
	case from == to, from.Kind.IsString() && to.Kind.IsString(), from.Kind.IsInteger() && to.Kind.IsInteger() && from.Kind <= to.Kind:
		return nil, nil
	case !r.file.Layout.Tolerant && !convertsExactly(from, to):
		return nil, fmt.Errorf("it is %s here, and %s in the first file, which cannot hold all such values", from, to)
	}
	cast, err := expr.Builder{Now: r.Now, StrictCast: true}.Cast(expr.NewColumn(0, field.Name, from), to, r.file.Layout.Tolerant)
	if err != nil {
		return nil, err
	}
	return expr.Compile(cast, []expr.ColumnID{0}), nil
}

// convertsExactly reports whether a strict cast either keeps a value or fails.
func convertsExactly(from, to types.Type) bool {
	switch {
	case to.Kind.IsString():
		return true
	case from.Kind.IsInteger():
		return to.Kind.IsInteger() || to.Kind == types.Decimal || to.Kind == types.Double && from.Kind < types.BigInt
	case from.Kind == types.Float:
		return to.Kind == types.Double
	case from.Kind == types.Date:
		return to.Kind == types.DateTime
	}
	return from.Kind == to.Kind && !from.Kind.IsNested() && from.Scale <= to.Scale
}

func zoneOf(b columnar.Bounds) segment.Zone {
	return segment.Zone{HasNull: b.HasNull, HasValue: b.HasValue, Range: catalog.Range{Low: b.Low, High: b.High}}
}

func (b *groupBlocks) next() (int, error) {
	for {
		if b.started {
			if b.rows = b.scanner.Next(); b.rows > 0 {
				return b.rows, nil
			}
		}
		turn := int(b.taken.Add(1)) - 1
		if turn >= len(b.order) {
			return 0, nil
		}
		group := b.order[turn]
		if b.started = b.admits(group); !b.started {
			continue
		}
		extents, err := b.scanner.Start(group)
		if err == nil && b.windows != nil {
			err = b.windows.expect(extents)
		}
		if err != nil {
			return 0, err
		}
	}
}

// admits sets the zones of a group, and reports whether they leave room for a row that meets the constraints.
func (b *groupBlocks) admits(group int) bool {
	b.tight = true
	for _, column := range b.columns {
		if column != nil && column.convert == nil {
			bounds := b.Bounds(group, column.field, b.reader.Now.Location())
			column.zone, b.tight = zoneOf(bounds), b.tight && !bounds.Loose
		}
	}
	return !slices.ContainsFunc(b.reader.constraints, func(c catalog.Constraint) bool {
		if c.Column >= len(b.columns) {
			return false
		}
		zone, known := b.zone(c.Column)
		return known && !zone.Admits(b.reader.Columns[c.Column].Type.Class(), &c)
	})
}

func (b *groupBlocks) column(position int, wanted vector.Mask) (*vector.Vector, error) {
	column := b.columns[position]
	if column == nil {
		return nil, nil
	}
	v, err := b.scanner.Column(column.track, wanted)
	if err != nil || column.convert == nil {
		return v, err
	}
	if v, err = column.convert.Eval(&vector.Batch{Columns: []*vector.Vector{v}, Len: b.rows, Live: wanted}); err != nil {
		return nil, fmt.Errorf("column '%s': %w", b.fields[column.field].Name, err)
	}
	return v, nil
}

func (b *groupBlocks) zone(position int) (segment.Zone, bool) {
	if column := b.columns[position]; column != nil && column.convert == nil {
		return column.zone, true
	}
	return segment.Zone{}, false
}

func (b *groupBlocks) zonesAreTight() bool { return b.tight }

func (*groupBlocks) close() {}
