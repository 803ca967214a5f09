package mysql

import (
	"encoding/binary"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"tidemark/internal/engine"
	"tidemark/internal/types"
)

const (
	// greetingCharset is utf8_general_ci, which the oldest clients know.
	greetingCharset = 33
	// textCharset is utf8mb4_general_ci. Under plain utf8, mysql2 garbles characters of four bytes.
	textCharset   = 45
	binaryCharset = 63
	// textCharWidth is what clients divide a text column's length by, to get characters.
	textCharWidth = 4
	// floatingDecimals says that a number has no fixed scale.
	floatingDecimals = 31
)

// wireTypes gives each kind its type code, and the length of its text before any decimals.
var wireTypes = [...]struct {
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
	types.JSON:     {proto.MYSQL_TYPE_JSON, types.MaxStringLength},
	types.Variant:  {proto.MYSQL_TYPE_JSON, types.MaxStringLength},
	types.Array:    {proto.MYSQL_TYPE_STRING, types.MaxStringLength},
	types.Struct:   {proto.MYSQL_TYPE_STRING, types.MaxStringLength},
	types.Map:      {proto.MYSQL_TYPE_STRING, types.MaxStringLength},
	types.HLL:      {proto.MYSQL_TYPE_STRING, 0},
}

// appendHeader appends the packets that precede a result's rows.
func appendHeader(dst []byte, columns []engine.Column) []byte {
	return appendDefinitions(endPacket(appendCount(beginPacket(dst), len(columns)), len(dst)), columns)
}

// appendDefinitions appends a packet for each column.
func appendDefinitions(dst []byte, columns []engine.Column) []byte {
	for _, column := range columns {
		dst = endPacket(appendDefinition(beginPacket(dst), "", "", column), len(dst))
	}
	return dst
}

func appendDefinition(dst []byte, database, table string, column engine.Column) []byte {
	t := column.Type
	form := wireTypes[t.Kind]
	charset, length, decimals := uint16(binaryCharset), form.length+uint32(t.Length), t.Scale
	if t.Kind == types.Decimal {
		length += uint32(t.Precision - t.Scale)
	}
	if t.Scale > 0 {
		length += 1 + uint32(t.Scale)
	}
	switch {
	case form.code == proto.MYSQL_TYPE_STRING || form.code == proto.MYSQL_TYPE_BLOB || form.code == proto.MYSQL_TYPE_JSON:
		charset, length = textCharset, length*textCharWidth
	case t.Kind.IsFloat():
		decimals = floatingDecimals
	}
	var flags uint16
	if !column.Nullable && !alwaysNull(t) {
		flags = proto.NOT_NULL_FLAG
	}
	for _, name := range [...]string{"def", database, table, table, column.Name, column.Name} {
		dst = appendCounted(dst, name)
	}
	const fixedFields = 12 // their bytes
	dst = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint16(append(dst, fixedFields), charset), length)
	return append(binary.LittleEndian.AppendUint16(append(dst, form.code), flags), decimals, 0, 0)
}

// alwaysNull reports whether values of t are sent as NULL. Sketches have no text form.
func alwaysNull(t types.Type) bool { return t.Kind == types.Null || t.Kind.IsSketch() }
