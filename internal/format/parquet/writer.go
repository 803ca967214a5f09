package parquet

import (
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	library "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"tidemark/internal/format"
	"tidemark/internal/types"
	"tidemark/internal/types/document"
	"tidemark/internal/types/nested"
	"tidemark/internal/vector"
)

const (
	// GroupBytes of values, or groupRows, suit a row group, which is held in memory until it ends.
	GroupBytes = 64 << 20
	groupRows  = 16 * vector.BatchRows
	// dictionaryBytes is the size at which a column of a row group gives up its dictionary.
	dictionaryBytes = 512 << 10
	int32Digits     = 9
)

var writtenCodecs = map[string]compress.Codec{
	"plain": &library.Uncompressed, "snappy": &library.Snappy, "gzip": &library.Gzip, "zstd": &library.Zstd, "lz4": &library.Lz4Raw,
}

// Schema is how some columns are written, which parquet-go does. Every column and part may be NULL.
type Schema struct {
	root    *library.Schema
	codec   compress.Codec
	columns []shape
	leaves  int
}

// shape is a column or a part of one. Its leaves are numbered from first to before end.
type shape struct {
	types.Type
	parts      []shape
	first, end int
}

// NewSchema takes the name of a codec, in any case.
func NewSchema(fields []format.Field, codec string) (*Schema, error) {
	s := &Schema{codec: writtenCodecs[strings.ToLower(codec)]}
	if s.codec == nil {
		return nil, fmt.Errorf("compress_type %s is not supported; use %s", types.Quote(codec), strings.Join(slices.Sorted(maps.Keys(writtenCodecs)), " or "))
	}
	root := orderedGroup{Group: library.Group{}}
	for _, field := range fields {
		if root.Group[field.Name] != nil {
			return nil, fmt.Errorf("two columns are named '%s', which Parquet does not allow; give one an alias", field.Name)
		}
		column, node := s.add(field.Type)
		s.columns = append(s.columns, column)
		root.add(field.Name, node)
	}
	s.root = library.NewSchema("schema", root)
	return s, nil
}

// orderedGroup keeps its fields as they were added, where a Group sorts them.
type orderedGroup struct {
	library.Group
	fields []library.Field
}

func (g orderedGroup) Fields() []library.Field { return g.fields }

func (g *orderedGroup) add(name string, node library.Node) {
	g.Group[name] = library.Optional(node)
	g.fields = append(g.fields, library.Group{name: g.Group[name]}.Fields()...)
}

func (s *Schema) add(t types.Type) (shape, library.Node) {
	column, group := shape{Type: t, first: s.leaves}, orderedGroup{Group: library.Group{}}
	if !t.Kind.IsNested() {
		s.leaves++
		column.end = s.leaves
		return column, leafNode(t)
	}
	var nodes []library.Node
	for _, field := range t.Fields() {
		part, node := s.add(field.Type)
		column.parts, nodes = append(column.parts, part), append(nodes, node)
		group.add(field.Name, node)
	}
	switch column.end = s.leaves; t.Kind {
	case types.Array:
		return column, library.List(library.Optional(nodes[0]))
	case types.Map:
		return column, library.Map(nodes[0], library.Optional(nodes[1]))
	default:
		return column, group
	}
}

func leafNode(t types.Type) library.Node {
	switch t.Kind {
	case types.Boolean:
		return library.Leaf(library.BooleanType)
	case types.Float:
		return library.Leaf(library.FloatType)
	case types.Double:
		return library.Leaf(library.DoubleType)
	case types.JSON, types.Variant:
		return library.Encoded(library.JSON(), &library.Plain)
	}
	node := library.String() // also for LARGEINT and TIME, which no type of Parquet's holds
	switch {
	case t.Kind.IsInteger() && t.Kind != types.LargeInt:
		node = library.Int(8 << (t.Kind - types.TinyInt))
	case t.Kind == types.Decimal && t.IsWide():
		return library.Encoded(library.Decimal(int(t.Scale), int(t.Precision), library.FixedLenByteArrayType(16)), &library.Plain)
	case t.Kind == types.Decimal && t.Precision <= int32Digits:
		node = library.Decimal(int(t.Scale), int(t.Precision), library.Int32Type)
	case t.Kind == types.Decimal:
		node = library.Decimal(int(t.Scale), int(t.Precision), library.Int64Type)
	case t.Kind == types.Date:
		node = library.Date()
	case t.Kind == types.DateTime && t.Scale <= 3:
		node = library.TimestampAdjusted(library.Millisecond, false)
	case t.Kind == types.DateTime:
		node = library.TimestampAdjusted(library.Microsecond, false)
	}
	return library.Encoded(node, &library.RLEDictionary)
}

// Rows is a batch taken apart into the values of each leaf. It views the batch.
type Rows struct {
	leaves [][]library.Value
	text   []byte
	count  int
	bytes  int64
}

// levels are those of the next entry of a leaf, and depth is the number of lists around it.
type levels struct{ repetition, definition, depth int }

// Shred fills rows with the listed ones of some columns.
func (s *Schema) Shred(rows *Rows, columns []*vector.Vector, listed []uint32) error {
	rows.leaves = slices.Grow(rows.leaves[:0], s.leaves)[:s.leaves]
	for i := range rows.leaves {
		rows.leaves[i] = rows.leaves[i][:0]
	}
	rows.text, rows.count, rows.bytes = rows.text[:0], len(listed), 0
	for i, v := range columns {
		column := &s.columns[i]
		for _, row := range listed {
			var err error
			switch row, at := int(row), (levels{definition: 1}); {
			case v.IsNull(row):
				rows.addAbsent(column, levels{})
			case v.Class() == types.Bytes:
				err = rows.addBytes(column, v.Bytes(row), at)
			case v.Class() == types.Floating:
				rows.addFloat(column, v.Float(row), at)
			default:
				rows.addIntegral(column, v.Wide(row), at)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Rows) add(leaf int, value library.Value, at levels) {
	r.leaves[leaf] = append(r.leaves[leaf], value.Level(at.repetition, at.definition, leaf))
	r.bytes += 8
}

func (r *Rows) addAbsent(s *shape, at levels) {
	for leaf := s.first; leaf < s.end; leaf++ {
		r.add(leaf, library.NullValue(), at)
	}
}

func (r *Rows) addFloat(s *shape, value float64, at levels) {
	if s.Kind == types.Float {
		r.add(s.first, library.FloatValue(float32(value)), at)
	} else {
		r.add(s.first, library.DoubleValue(value), at)
	}
}

func (r *Rows) addIntegral(s *shape, value types.Int128, at levels) {
	written, start := library.Int64Value(int64(value.Lo)), len(r.text)
	switch s.Kind {
	case types.Boolean:
		written = library.BooleanValue(value.Lo != 0)
	case types.TinyInt, types.SmallInt, types.Int, types.Date:
		written = library.Int32Value(int32(value.Lo))
	case types.DateTime:
		written = library.Int64Value(int64(value.Lo) * types.Pow10(max(3, (int(s.Scale)+2)/3*3)-int(s.Scale)))
	case types.LargeInt, types.Time:
		r.text = types.AppendIntegral(r.text, s.Type, value)
		written = library.ByteArrayValue(r.text[start:])
	case types.Decimal:
		if s.Precision <= int32Digits {
			written = library.Int32Value(int32(value.Lo))
		} else if s.IsWide() {
			r.text = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(r.text, uint64(value.Hi)), value.Lo)
			written = library.FixedLenByteArrayValue(r.text[start:])
		}
	}
	r.add(s.first, written, at)
}

func (r *Rows) addBytes(s *shape, value []byte, at levels) error {
	switch {
	case s.Kind.IsNested():
		return r.addNested(s, value, at)
	case s.Kind.IsDocument():
		start := len(r.text)
		r.text = document.Value(value).AppendText(r.text)
		value = r.text[start:]
	}
	r.bytes += int64(len(value))
	r.add(s.first, library.ByteArrayValue(value), at)
	return nil
}

func (r *Rows) addNested(s *shape, value []byte, at levels) error {
	if len(value) == 0 {
		r.addAbsent(s, at)
		return nil
	}
	if s.Kind != types.Struct {
		at.definition, at.depth = at.definition+1, at.depth+1
	}
	for i, element := range nested.Elements(value) {
		part, inner := &s.parts[i%len(s.parts)], at
		if i >= len(s.parts) {
			inner.repetition = at.depth
		}
		isKey := s.Kind == types.Map && i%2 == 0
		if element.IsNull() {
			if isKey {
				return fmt.Errorf("a %s has the key NULL, which Parquet does not allow", s.Type)
			}
			r.addAbsent(part, inner)
			continue
		}
		if !isKey {
			inner.definition++
		}
		switch part.Class() {
		case types.Integral:
			r.addIntegral(part, types.IntegralElement(element), inner)
		case types.Floating:
			r.addFloat(part, types.FloatElement(element), inner)
		default:
			if err := r.addBytes(part, element.Text(), inner); err != nil {
				return err
			}
		}
	}
	return nil
}

// Writer writes one file.
type Writer struct {
	file *library.GenericWriter[any]
	// rows and bytes are those of the open row group, which ends at groupBytes.
	rows              int
	bytes, groupBytes int64
}

// NewWriter starts a file, whose row groups have about groupBytes of values at most.
func (s *Schema) NewWriter(out io.Writer, groupBytes int64) *Writer {
	const firstVersion = 1 // of pages, which every reader knows
	file := library.NewGenericWriter[any](out, s.root, library.Compression(s.codec), library.DataPageVersion(firstVersion),
		library.DictionaryMaxBytes(dictionaryBytes), library.WriteBufferSize(0))
	return &Writer{file: file, groupBytes: groupBytes}
}

// Write adds rows.
func (w *Writer) Write(rows *Rows) error {
	for i, column := range w.file.ColumnWriters() {
		if _, err := column.WriteRowValues(rows.leaves[i]); err != nil {
			return err
		}
	}
	if w.rows, w.bytes = w.rows+rows.count, w.bytes+rows.bytes; w.rows < groupRows && w.bytes < w.groupBytes {
		return nil
	}
	w.rows, w.bytes = 0, 0
	return w.file.Flush()
}

// Close writes the last row group and the footer.
func (w *Writer) Close() error { return w.file.Close() }
