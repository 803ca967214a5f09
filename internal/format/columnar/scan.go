package columnar

import (
	"fmt"
	"io"
	"time"

	"tidemark/internal/format"
	"tidemark/internal/memory"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// Indexed is a Source whose groups can be read in any order.
type Indexed[L any] interface {
	Source[L]
	Groups() int
	Rows(group int) int64
	// Group estimates the Bytes of at least the given columns.
	Group(number int, columns []int) (*Group[L], error)
	// Extents adds the places of a column's bytes to a list.
	Extents(list []Extent, group *Group[L], column int) []Extent
	// Statistics adds to values the least and the greatest of a column in a group, if the file says what they are.
	// It returns the number of NULLs, or -1.
	Statistics(group, column int, values *Values) (nulls int64)
	// Over returns the same source, reading through other means, for another goroutine.
	Over(data *io.SectionReader, account *memory.Account) Indexed[L]
}

// Skipper is a Cursor that can pass over rows for less than it costs to read them.
type Skipper interface {
	// Skip passes over whole pages within the next rows, and returns how many rows they had.
	Skip(rows int64) (int64, error)
}

// Extent is the bytes of a file from Start to before End.
type Extent struct{ Start, End int64 }

// FileFormat is a format that can be scanned.
type FileFormat interface {
	OpenFile(data *io.SectionReader, account *memory.Account) (File, error)
}

// File is the metadata of a file, for queries that read only parts of it. It is safe for concurrent use.
type File interface {
	Fields() []format.Field
	Groups() int
	Rows(group int) int64
	// Bounds shows instants as a clock in the zone does.
	Bounds(group, column int, zone *time.Location) Bounds
	// NewScanner reads some columns, each listed once.
	NewScanner(data *io.SectionReader, account *memory.Account, columns []int, request *format.Request) Scanner
}

// Bounds is what a file says of a column in one group. It may claim more than is there.
type Bounds struct {
	HasNull, HasValue bool
	// A NULL end is unbounded.
	Low, High types.Value
	// Loose says that integers may not attain their ends.
	Loose bool
}

// Scanner reads groups a block of rows at a time, on one goroutine. It decodes a column only where it is asked to.
type Scanner interface {
	// Start returns the places of the group's bytes that the scanner may read.
	Start(group int) ([]Extent, error)
	// Next moves to the next block of the group and returns its rows, or 0.
	Next() int
	// Column returns one of the scanner's columns, which is valid until Next. Unless wanted is nil, only its rows
	// need be right, in this call and later ones for the block.
	Column(i int, wanted vector.Mask) (*vector.Vector, error)
}

type file[L any] struct {
	Indexed[L]
	columns []Column
}

// NewFile returns the file of a source that has these columns.
func NewFile[L any](source Indexed[L], columns []Column) File { return &file[L]{source, columns} }

func (f *file[L]) Fields() []format.Field {
	fields := make([]format.Field, len(f.columns))
	for i := range f.columns {
		fields[i] = f.columns[i].Field
	}
	return fields
}

func (f *file[L]) Bounds(group, position int, zone *time.Location) Bounds {
	column, values := &f.columns[position], Values{Offsets: []uint32{0}}
	nulls := f.Statistics(group, position, &values)
	b := Bounds{HasNull: nulls != 0, HasValue: nulls != f.Rows(group), Low: types.NullValue(), High: types.NullValue()}
	switch {
	case len(values.Offsets) == 3:
		b.Low, b.High = types.Value{Bytes: string(values.Text[:values.Offsets[1]])}, types.Value{Bytes: string(values.Text[values.Offsets[1]:])}
	case len(values.Wides) == 2:
		b.Low, b.High = types.Value{Int: values.Wides[0]}, types.Value{Int: values.Wides[1]}
	case len(values.Ints) == 2 && (!column.Unsigned || min(values.Ints[0], values.Ints[1]) >= 0):
		low, high := values.Ints[0], values.Ints[1]
		if column.Nanoseconds {
			low, high = roundNanoseconds(low), roundNanoseconds(high)
		}
		// Clocks go back at times, so the ends of the instants are not those of what they show.
		if b.Loose = column.Instant && zone != nil && zone != time.UTC; b.Loose {
			low, high = low-column.Type.TicksPerDay(), high+column.Type.TicksPerDay()
		}
		b.Low, b.High = types.Value{Int: types.Int128From(low)}, types.Value{Int: types.Int128From(high)}
	default:
		return b
	}
	class := column.Type.Class()
	if types.Compare(class, b.Low, b.High) > 0 || class == types.Integral && (!column.Type.Holds(b.Low.Int) || !column.Type.Holds(b.High.Int)) {
		b.Low, b.High = types.NullValue(), types.NullValue()
	}
	return b
}

type scanner[L any] struct {
	source  Indexed[L]
	columns []int
	tracks  []track[L]
	values  Values
	nothing vector.Mask

	group *Group[L]
	// The current block is rows rows of the group, from first.
	first, rows, blockRows int64
}

// track is a lane that may lag behind the scanner.
type track[L any] struct {
	lane[L]
	slot slot
	// The cursor is before this row of this group.
	group *Group[L]
	row   int64
}

func (f *file[L]) NewScanner(data *io.SectionReader, account *memory.Account, columns []int, request *format.Request) Scanner {
	s := &scanner[L]{source: f.Over(data, account), columns: columns, tracks: make([]track[L], len(columns)), values: Values{Account: account}}
	for i, column := range columns {
		s.tracks[i].cursor, s.tracks[i].finisher = s.source.NewCursor(column), newFinisher(&f.columns[column], request, account)
	}
	s.nothing = vector.NewMask(vector.BatchRows)
	return s
}

func (s *scanner[L]) Start(number int) (extents []Extent, err error) {
	if s.group, err = s.source.Group(number, s.columns); err != nil {
		return nil, err
	}
	if err := s.group.checkRows(); err != nil {
		return nil, err
	}
	s.first, s.rows = 0, 0
	s.blockRows, _ = s.group.chunkRows(len(s.columns))
	for _, column := range s.columns {
		extents = s.source.Extents(extents, s.group, column)
	}
	return extents, nil
}

func (s *scanner[L]) Next() int {
	s.first += s.rows
	s.rows = min(s.blockRows, s.group.Rows-s.first)
	return int(s.rows)
}

func (s *scanner[L]) Column(i int, wanted vector.Mask) (*vector.Vector, error) {
	t := &s.tracks[i]
	if t.group != s.group || t.row <= s.first {
		if err := s.read(t, wanted); err != nil {
			return nil, fmt.Errorf("column '%s' in %s: %w", t.finisher.Name, s.group.Place, err)
		}
	}
	return &t.slot.vector, nil
}

func (s *scanner[L]) read(t *track[L], wanted vector.Mask) (err error) {
	defer sqlerr.Recover(&err)
	if t.group != s.group {
		if err := t.cursor.Start(s.group); err != nil {
			return err
		}
		t.group, t.row = s.group, 0
	}
	if err := s.catchUp(t); err != nil {
		return err
	}
	s.values.Wanted = wanted
	if err := t.fill(&t.slot, &s.values, int(s.rows)); err != nil {
		return err
	}
	t.row += s.rows
	for _, fault := range t.slot.faults {
		if wanted == nil || wanted.Has(fault.row) {
			return fmt.Errorf("row %d: %w", s.first+int64(fault.row)+1, fault.reason)
		}
	}
	return nil
}

// catchUp brings a cursor to the current block.
func (s *scanner[L]) catchUp(t *track[L]) error {
	s.values.Wanted = s.nothing
	for t.row < s.first {
		if skipper, skips := t.cursor.(Skipper); skips {
			skipped, err := skipper.Skip(s.first - t.row)
			if t.row += skipped; err != nil || t.row == s.first {
				return err
			}
		}
		rows := min(s.first-t.row, s.blockRows)
		if err := t.take(&t.slot, &s.values, int(rows)); err != nil {
			return err
		}
		t.row += rows
	}
	return nil
}
