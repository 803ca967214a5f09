package mysql

import (
	"slices"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"tidemark/internal/engine"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

const (
	textCharset   = 33 // utf8_general_ci
	binaryCharset = 63
	// textCharWidth is what clients divide a text column's length by, to get characters.
	textCharWidth = 3
	// floatingDecimals says that a number has no fixed scale.
	floatingDecimals = 31
)

// wireTypes gives each kind its type code, and the length of its text before any decimals.
var wireTypes = map[types.Kind]struct {
	code   uint8
	length uint32
}{
	types.Null:     {proto.MYSQL_TYPE_NULL, 0},
	types.Boolean:  {proto.MYSQL_TYPE_TINY, 1},
	types.TinyInt:  {proto.MYSQL_TYPE_TINY, 4},
	types.SmallInt: {proto.MYSQL_TYPE_SHORT, 6},
	types.Int:      {proto.MYSQL_TYPE_LONG, 11},
	types.BigInt:   {proto.MYSQL_TYPE_LONGLONG, 20},
	types.LargeInt: {proto.MYSQL_TYPE_STRING, 40},
	types.Decimal:  {proto.MYSQL_TYPE_NEWDECIMAL, 1}, // the sign
	types.Date:     {proto.MYSQL_TYPE_DATE, 10},
	types.DateTime: {proto.MYSQL_TYPE_DATETIME, 19},
	types.Time:     {proto.MYSQL_TYPE_TIME, 10},
	types.Float:    {proto.MYSQL_TYPE_FLOAT, 12},
	types.Double:   {proto.MYSQL_TYPE_DOUBLE, 22},
	types.Char:     {proto.MYSQL_TYPE_STRING, 0},
	types.Varchar:  {proto.MYSQL_TYPE_STRING, 0},
	types.String:   {proto.MYSQL_TYPE_BLOB, 0},
	types.Bitmap:   {proto.MYSQL_TYPE_STRING, 0},
	types.Array:    {proto.MYSQL_TYPE_STRING, 0},
	types.Map:      {proto.MYSQL_TYPE_STRING, 0},
	types.HLL:      {proto.MYSQL_TYPE_STRING, 0},
}

// describe returns the definition of a result column.
func describe(column engine.Column) *proto.Field {
	t, name := column.Type, []byte(column.Name)
	form := wireTypes[t.Kind]
	field := &proto.Field{
		Name:         name,
		OrgName:      name,
		Type:         form.code,
		Charset:      binaryCharset,
		ColumnLength: form.length + uint32(t.Length),
		Decimal:      t.Scale,
	}
	if t.Kind == types.Decimal {
		field.ColumnLength += uint32(t.Precision - t.Scale)
	}
	if t.Scale > 0 {
		field.ColumnLength += 1 + uint32(t.Scale)
	}
	switch {
	case form.code == proto.MYSQL_TYPE_STRING || form.code == proto.MYSQL_TYPE_BLOB:
		field.Charset = textCharset
		field.ColumnLength *= textCharWidth
	case t.Kind.IsFloat():
		field.Decimal = floatingDecimals
	}
	if !column.Nullable && !alwaysNull(t) {
		field.Flag |= proto.NOT_NULL_FLAG
	}
	return field
}

// alwaysNull reports whether values of t are sent as NULL. Sketches have no text form.
func alwaysNull(t types.Type) bool { return t.Kind == types.Null || t.Kind.IsSketch() }

// fieldList is a sink that keeps only a result's columns.
type fieldList []engine.Column

func (l *fieldList) Columns(columns []engine.Column) error {
	*l = slices.Clone(columns)
	return nil
}

func (*fieldList) Rows(*vector.Batch) error { return nil }

// fields returns the columns as COM_FIELD_LIST defines them, each followed by a default.
func (l *fieldList) fields(database, table string) []*proto.Field {
	fields := make([]*proto.Field, len(*l))
	for i, column := range *l {
		field := describe(column)
		field.Schema, field.Table, field.OrgTable = []byte(database), []byte(table), []byte(table)
		field.Data = append(field.Dump(), nullValue)
		fields[i] = field
	}
	return fields
}
