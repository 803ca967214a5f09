package parquet

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	library "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	meta "github.com/parquet-go/parquet-go/format"

	"tidemark/internal/format"
	"tidemark/internal/types"
)

const int32Digits = 9

var writtenCodecs = map[string]compress.Codec{
	"plain": &library.Uncompressed, "snappy": &library.Snappy, "gzip": &library.Gzip, "zstd": &library.Zstd, "lz4": &library.Lz4Raw,
}

// Schema is how some columns are written. Every column and part may be NULL.
type Schema struct {
	// empty is the footer of a file without rows.
	empty   meta.FileMetaData
	codec   compress.Codec
	columns []shape
	leaves  []writtenLeaf
}

// shape is a column or a part of one. Its leaves are numbered from first to before end.
type shape struct {
	types.Type
	parts      []shape
	first, end int
}

type writtenLeaf struct {
	path     []string
	physical meta.Type
	// width is the bytes of a value, or 0 if they vary. A boolean has one until its page is packed.
	width   int
	deepest levels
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
	return s, s.describe(library.NewSchema("schema", root))
}

var writtenWidths = map[meta.Type]int{meta.Boolean: 1, meta.Int32: 4, meta.Float: 4, meta.Int64: 8, meta.Double: 8, meta.FixedLenByteArray: 16}

// describe has parquet-go spell out the types and the levels.
func (s *Schema) describe(root *library.Schema) error {
	for i, path := range root.Columns() {
		column, _ := root.Lookup(path...)
		physical := *column.Node.Type().PhysicalType()
		deepest := levels{repetition: column.MaxRepetitionLevel, definition: column.MaxDefinitionLevel}
		s.leaves[i] = writtenLeaf{path: path, physical: physical, width: writtenWidths[physical], deepest: deepest}
	}
	var written bytes.Buffer
	if err := library.NewGenericWriter[any](&written, root).Close(); err != nil {
		return err
	}
	empty, err := library.OpenFile(bytes.NewReader(written.Bytes()), int64(written.Len()))
	if err != nil {
		return err
	}
	s.empty = *empty.Metadata()
	s.empty.Version, s.empty.CreatedBy, s.empty.RowGroups = 1, "tidemark", nil
	return nil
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
	column, group := shape{Type: t, first: len(s.leaves)}, orderedGroup{Group: library.Group{}}
	if !t.Kind.IsNested() {
		s.leaves = append(s.leaves, writtenLeaf{})
		column.end = len(s.leaves)
		return column, leafNode(t)
	}
	var nodes []library.Node
	for _, field := range t.Fields() {
		part, node := s.add(field.Type)
		column.parts, nodes = append(column.parts, part), append(nodes, node)
		group.add(field.Name, node)
	}
	switch column.end = len(s.leaves); t.Kind {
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
		return library.JSON()
	}
	switch {
	case t.Kind.IsInteger() && t.Kind != types.LargeInt:
		return library.Int(8 << (t.Kind - types.TinyInt))
	case t.Kind == types.Decimal && t.IsWide():
		return library.Decimal(int(t.Scale), int(t.Precision), library.FixedLenByteArrayType(16))
	case t.Kind == types.Decimal && t.Precision <= int32Digits:
		return library.Decimal(int(t.Scale), int(t.Precision), library.Int32Type)
	case t.Kind == types.Decimal:
		return library.Decimal(int(t.Scale), int(t.Precision), library.Int64Type)
	case t.Kind == types.Date:
		return library.Date()
	case t.Kind == types.DateTime && t.Scale <= 3:
		return library.TimestampAdjusted(library.Millisecond, false)
	case t.Kind == types.DateTime:
		return library.TimestampAdjusted(library.Microsecond, false)
	}
	return library.String() // also for LARGEINT and TIME, which no type of Parquet's holds
}
