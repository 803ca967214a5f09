package parquet

import (
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/deprecated"
	meta "github.com/parquet-go/parquet-go/format"

	"tidemark/internal/format/columnar"
	"tidemark/internal/types"
)

// leaf is a column that has pages.
type leaf struct {
	columnar.Column
	// chunk is its position in each row group.
	chunk int
	// deepest has the greatest levels, which are those of a value.
	deepest  depth
	physical meta.Type
	// width is the bytes of a plain value, or 0 for a boolean or a byte array.
	width    int
	unsigned bool
	uuid     bool
}

// element is a part of the schema with those inside it.
type element struct {
	*meta.SchemaElement
	children []element
	chunk    int
	tooDeep  bool
}

// schemaWalk is a place in the list of a schema's elements.
type schemaWalk struct {
	rest   []meta.SchemaElement
	chunks int
}

var errSchemaTree = errors.New("its schema is not a tree")

// readSchema also returns the number of column chunks in a row group.
func readSchema(elements []meta.SchemaElement) (columns []node, chunks int, err error) {
	if len(elements)-1 > columnar.MaxColumns {
		return nil, 0, fmt.Errorf("it has %d columns, and the limit is %d", len(elements)-1, columnar.MaxColumns)
	}
	walk := schemaWalk{rest: elements}
	root, err := walk.read(0)
	if err != nil {
		return nil, 0, err
	}
	return fieldNodes(&root, depth{}), walk.chunks, nil
}

func (w *schemaWalk) read(level int) (element, error) {
	if len(w.rest) == 0 || w.rest[0].NumChildren.V < 0 {
		return element{}, errSchemaTree
	}
	e := element{SchemaElement: &w.rest[0], chunk: w.chunks, tooDeep: level > 2*columnar.MaxNesting} // a list takes two
	if w.rest = w.rest[1:]; e.NumChildren.V == 0 && e.Type.Valid && level > 0 {
		w.chunks++
	}
	for range e.NumChildren.V {
		child, err := w.read(level + 1)
		if err != nil {
			return e, err
		}
		e.children = append(e.children, child)
	}
	return e, nil
}

var plainWidths = map[meta.Type]int{meta.Int32: 4, meta.Int64: 8, meta.Int96: 12, meta.Float: 4, meta.Double: 8}

func newLeaf(e *meta.SchemaElement) leaf {
	l := leaf{physical: e.Type.V, width: plainWidths[e.Type.V]}
	if l.physical == meta.FixedLenByteArray {
		if l.width = int(e.TypeLength.V); l.width < 1 {
			return leaf{Column: columnar.Unsupported(fmt.Sprintf("an array of %d bytes", l.width))}
		}
	}
	logical := e.LogicalType.Value
	if logical == nil && e.ConvertedType.Valid {
		if e.ConvertedType.V == deprecated.Interval {
			return leaf{Column: columnar.Unsupported("an interval")}
		}
		logical = logicalOf(e)
	}
	var fits bool
	if l.Column, fits = l.annotated(logical); !fits {
		l.Column = columnar.Unsupported(fmt.Sprintf("%s stored as %s", logical, l.physical))
	}
	return l
}

// logicalOf reads the older way of annotating a column.
func logicalOf(e *meta.SchemaElement) meta.LogicalTypeValue {
	milli, micro := meta.TimeUnit{Value: &meta.MilliSeconds{}}, meta.TimeUnit{Value: &meta.MicroSeconds{}}
	switch converted := e.ConvertedType.V; converted {
	case deprecated.Json:
		return &meta.JsonType{}
	case deprecated.UTF8, deprecated.Enum:
		return &meta.StringType{}
	case deprecated.Decimal:
		return &meta.DecimalType{Precision: e.Precision.V, Scale: e.Scale.V}
	case deprecated.Date:
		return &meta.DateType{}
	case deprecated.TimeMillis:
		return &meta.TimeType{Unit: milli}
	case deprecated.TimeMicros:
		return &meta.TimeType{Unit: micro}
	case deprecated.TimestampMillis:
		return &meta.TimestampType{Unit: milli, IsAdjustedToUTC: true}
	case deprecated.TimestampMicros:
		return &meta.TimestampType{Unit: micro, IsAdjustedToUTC: true}
	case deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64:
		return &meta.IntType{BitWidth: 8 << (converted - deprecated.Uint8)}
	case deprecated.Int8, deprecated.Int16, deprecated.Int32, deprecated.Int64:
		return &meta.IntType{BitWidth: 8 << (converted - deprecated.Int8), IsSigned: true}
	}
	return nil
}

// annotated also reports whether the annotation suits the physical type.
func (l *leaf) annotated(logical meta.LogicalTypeValue) (columnar.Column, bool) {
	integer := l.physical == meta.Int32 || l.physical == meta.Int64
	fixed := l.physical == meta.FixedLenByteArray
	bytes := fixed || l.physical == meta.ByteArray
	switch t := logical.(type) {
	case *meta.JsonType:
		return columnar.Of(types.JSON), bytes
	case *meta.StringType, *meta.EnumType:
		return columnar.Bytes(true), bytes
	case *meta.UUIDType:
		l.uuid = true
		return columnar.Bytes(true), fixed && l.width == 16
	case *meta.Float16Type:
		return columnar.Of(types.Float), fixed && l.width == 2
	case *meta.DecimalType:
		return columnar.Decimal(int(t.Precision), int(t.Scale)), integer || bytes
	case *meta.DateType:
		return columnar.Of(types.Date), integer
	case *meta.TimeType:
		return columnar.Time(digitsOf(t.Unit)), integer && t.Unit.Value != nil
	case *meta.TimestampType:
		return columnar.Timestamp(digitsOf(t.Unit), t.IsAdjustedToUTC), integer && t.Unit.Value != nil
	case *meta.IntType:
		l.unsigned = !t.IsSigned
		return columnar.Integer(int(t.BitWidth), t.IsSigned), integer
	}
	return l.bare(), true
}

func (l *leaf) bare() columnar.Column {
	switch l.physical {
	case meta.Boolean:
		return columnar.Of(types.Boolean)
	case meta.Int32, meta.Int64:
		return columnar.Integer(8*l.width, true)
	case meta.Int96:
		return columnar.Timestamp(types.MaxTimeScale, true)
	case meta.Float:
		return columnar.Of(types.Float)
	case meta.Double:
		return columnar.Of(types.Double)
	case meta.ByteArray, meta.FixedLenByteArray:
		return columnar.Bytes(false)
	}
	return columnar.Unsupported(fmt.Sprintf("of the unknown type %d", int(l.physical)))
}

func digitsOf(unit meta.TimeUnit) int {
	switch unit.Value.(type) {
	case *meta.MilliSeconds:
		return 3
	case *meta.MicroSeconds:
		return 6
	}
	return 9
}
