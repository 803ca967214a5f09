// Package loose holds rows that are too few to be worth columns: encoded one after another, in
// arrival order, and found by a hash of their keys.
package loose

import (
	"encoding/binary"
	"math"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/wire"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// A value starts with a varint, its head. After null, the heads mean something for each class.
const (
	null = 0
	// full is followed by the 16 bytes of an integer or the 8 of a float.
	full = 1
	// smallBias is added to the zigzag form of any other integer. A string's head is its length plus one.
	smallBias = 2

	wideBytes, floatBytes = 16, 8
)

// Layout lists the columns of encoded rows, those of the key first. Equal keys encode to equal bytes.
type Layout struct {
	fields []field
	keys   int
	// schema and positions say where the fields came from. A layout that was read back has none.
	schema    *catalog.Schema
	positions []int
	// header is the stored form.
	header wire.Writer
}

type field struct {
	id    catalog.ColumnID
	class types.Class
}

// NewLayout returns the layout of the columns that writers supply.
func NewLayout(schema *catalog.Schema) *Layout {
	l := &Layout{schema: schema, keys: len(schema.Key), positions: slices.Clone(schema.Key)}
	for position := range schema.Columns {
		if schema.Columns[position].Written() && !slices.Contains(schema.Key, position) {
			l.positions = append(l.positions, position)
		}
	}
	l.header.Count(l.keys)
	l.header.Count(len(l.positions))
	for _, position := range l.positions {
		column := &schema.Columns[position]
		l.fields = append(l.fields, field{id: column.ID, class: column.Type.Class()})
		l.header.Uint(uint64(column.ID)<<classBits | uint64(column.Type.Class()))
	}
	return l
}

const classBits = 2

// Run is rows of one layout. Data only ever grows, so a copy of a Run stays valid.
type Run struct {
	Layout *Layout
	Data   []byte
	Rows   int
}

// Size returns about the bytes that the listed rows encode to. Columns are by position in the schema.
func (l *Layout) Size(columns []*vector.Vector, rows []uint32) int {
	const usualValue = 6
	size := usualValue * len(l.fields) * len(rows)
	for i, f := range l.fields {
		if f.class == types.Bytes {
			for _, row := range rows {
				size += len(columns[l.positions[i]].Bytes(int(row)))
			}
		}
	}
	return size
}

// Append adds the listed rows of columns, which are by position in the schema.
func (r *Run) Append(columns []*vector.Vector, rows []uint32) {
	data := r.Data
	for _, row := range rows {
		for _, position := range r.Layout.positions {
			data = appendValue(data, columns[position], int(row))
		}
	}
	r.Data, r.Rows = data, r.Rows+len(rows)
}

// AppendKey appends the form by which a List finds one row of key columns.
func AppendKey(dst []byte, key []*vector.Vector, row int) []byte {
	for _, column := range key {
		dst = appendValue(dst, column, row)
	}
	return dst
}

func appendValue(dst []byte, v *vector.Vector, row int) []byte {
	switch {
	case v.IsNull(row):
		return append(dst, null)
	case v.Layout >= vector.Strings:
		value := v.Bytes(row)
		return append(binary.AppendUvarint(dst, uint64(len(value))+1), value...)
	case v.Layout == vector.Floats:
		return binary.LittleEndian.AppendUint64(append(dst, full), math.Float64bits(v.Float(row)))
	}
	value := v.Wide(row)
	small, fits := value.Int64()
	if zigzag := uint64(small<<1 ^ small>>63); fits && zigzag <= math.MaxUint64-smallBias {
		return binary.AppendUvarint(dst, zigzag+smallBias)
	}
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(append(dst, full), value.Lo), uint64(value.Hi))
}

// bodySize returns the bytes that follow a head.
func bodySize(class types.Class, head uint64) uint64 {
	switch {
	case head == null:
		return 0
	case class == types.Bytes:
		return head - 1
	case class == types.Floating:
		return floatBytes
	case head == full:
		return wideBytes
	default:
		return 0
	}
}

// skip returns the bytes that a value of each field takes at the start of data, or -1 if it lacks some.
func skip(data []byte, fields []field) int {
	at := 0
	for _, f := range fields {
		head, size := binary.Uvarint(data[at:])
		body := bodySize(f.class, head)
		if size <= 0 || body > uint64(len(data)-at-size) {
			return -1
		}
		at += size + int(body)
	}
	return at
}

// AppendTo adds the run to a record.
func (r *Run) AppendTo(w *wire.Writer) {
	w.Bytes(r.Layout.header)
	w.Bytes(r.Data)
}

// Layouts gives the runs that are read back one copy of each layout.
type Layouts map[string]*Layout

// ReadRun is the inverse of AppendTo. On failure r has the error.
func (known Layouts) ReadRun(r *wire.Reader) Run {
	header := r.Bytes()
	run := Run{Layout: known[string(header)], Data: slices.Clone(r.Bytes())}
	if run.Layout == nil {
		if run.Layout = readLayout(header); run.Layout == nil {
			r.Fail("rows have no valid list of columns")
			return Run{}
		}
		known[string(header)] = run.Layout
	}
	for rest := run.Data; len(rest) > 0; run.Rows++ {
		size := skip(rest, run.Layout.fields)
		if size < 0 {
			r.Fail("a row ends early")
			return Run{}
		}
		rest = rest[size:]
	}
	return run
}

func readLayout(header []byte) *Layout {
	r := wire.NewReader(header)
	l := &Layout{keys: r.Items(), fields: make([]field, r.Items())}
	for i := range l.fields {
		word := r.Uint()
		l.fields[i] = field{id: catalog.ColumnID(word >> classBits), class: types.Class(word & (1<<classBits - 1))}
	}
	if r.Err() != nil || len(l.fields) == 0 || l.keys > len(l.fields) {
		return nil
	}
	l.header = slices.Clone(header)
	return l
}
