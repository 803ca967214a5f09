package mysql

import (
	"encoding/binary"
	"math"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"tidemark/internal/engine"
	"tidemark/internal/types"
	"tidemark/internal/types/document"
	"tidemark/internal/types/itoa"
	"tidemark/internal/vector"
)

// nullValue stands for NULL in a text row.
const nullValue = 0xfb

// cellForm is how the values of a column are written.
type cellForm uint8

const (
	nullCell cellForm = iota
	stringCell
	nestedCell
	nestedJSONCell
	integerText
	documentCell
	integralText
	floatText
	// The forms of the binary protocol.
	int8Cell
	int16Cell
	int32Cell
	int64Cell
	float32Cell
	float64Cell
	momentCell
	timeCell
)

var binaryForms = map[uint8]cellForm{
	proto.MYSQL_TYPE_TINY: int8Cell, proto.MYSQL_TYPE_SHORT: int16Cell, proto.MYSQL_TYPE_LONG: int32Cell,
	proto.MYSQL_TYPE_LONGLONG: int64Cell, proto.MYSQL_TYPE_FLOAT: float32Cell, proto.MYSQL_TYPE_DOUBLE: float64Cell,
	proto.MYSQL_TYPE_DATE: momentCell, proto.MYSQL_TYPE_DATETIME: momentCell, proto.MYSQL_TYPE_TIME: timeCell,
}

// rowFormat writes the rows of one result. It is safe for concurrent use.
type rowFormat struct {
	binary  bool
	columns []columnFormat
}

type columnFormat struct {
	form cellForm
	typ  types.Type
}

func (f *rowFormat) reset(columns []engine.Column, binary bool) {
	f.binary, f.columns = binary, f.columns[:0]
	for _, column := range columns {
		f.columns = append(f.columns, columnFormat{form: formOf(column.Type, binary), typ: column.Type})
	}
}

func formOf(t types.Type, binary bool) cellForm {
	if form, fixed := binaryForms[wireTypes[t.Kind].code]; fixed && binary {
		return form
	}
	switch {
	case alwaysNull(t):
		return nullCell
	case t.Kind.IsDocument():
		return documentCell
	case t.Kind.IsNested():
		return nestedCell
	case t.Class() == types.Bytes:
		return stringCell
	case t.Class() == types.Floating:
		return floatText
	case t.Kind.IsInteger() && t.Kind != types.LargeInt:
		return integerText
	default:
		return integralText
	}
}

// appendRows appends a packet for each of rows, until dst holds sendSize bytes. It returns those left.
func (f *rowFormat) appendRows(dst []byte, columns []*vector.Vector, rows []uint32) (_ []byte, left []uint32) {
	for ; len(rows) > 0 && len(dst) < sendSize; rows = rows[1:] {
		dst = f.appendRow(dst, columns, int(rows[0]))
	}
	return dst, rows
}

func (f *rowFormat) appendRow(dst []byte, columns []*vector.Vector, row int) []byte {
	// A binary row starts with a zero byte and a bitmap of NULLs, whose first two bits are unused.
	const firstNullBit = 8 + 2
	start := len(dst)
	if dst = beginPacket(dst); f.binary {
		dst = append(dst, make([]byte, (firstNullBit+len(f.columns)+7)/8)...)
	}
	for i := range f.columns {
		switch column, v := &f.columns[i], columns[i]; {
		case column.form != nullCell && !v.IsNull(row):
			dst = column.appendCell(dst, v, row)
		case f.binary:
			dst[start+packetHeader+(firstNullBit+i)/8] |= 1 << ((firstNullBit + i) % 8)
		default:
			dst = append(dst, nullValue)
		}
	}
	return endPacket(dst, start)
}

func (c *columnFormat) appendCell(dst []byte, v *vector.Vector, row int) []byte {
	// No number or date is longer than the 250 bytes that a one-byte length can say.
	start := len(dst)
	switch c.form {
	case stringCell:
		return appendCounted(dst, v.Bytes(row))
	case documentCell:
		var room [512]byte
		return appendCounted(dst, document.Value(v.Bytes(row)).AppendText(room[:0]))
	case nestedCell:
		return appendCounted(dst, types.AppendNested(nil, c.typ, v.Bytes(row)))
	case nestedJSONCell:
		return appendCounted(dst, types.AppendNestedJSON(nil, c.typ, v.Bytes(row)))
	case int8Cell:
		return append(dst, byte(v.Wide(row).Lo))
	case int16Cell:
		return binary.LittleEndian.AppendUint16(dst, uint16(v.Wide(row).Lo))
	case int32Cell:
		return binary.LittleEndian.AppendUint32(dst, uint32(v.Wide(row).Lo))
	case int64Cell:
		return binary.LittleEndian.AppendUint64(dst, v.Wide(row).Lo)
	case float32Cell:
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(v.Float(row))))
	case float64Cell:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Float(row)))
	case momentCell:
		dst = appendMoment(append(dst, 0), c.typ, int64(v.Wide(row).Lo))
	case timeCell:
		dst = appendDuration(append(dst, 0), c.typ, int64(v.Wide(row).Lo))
	case integerText:
		dst = itoa.AppendInt(append(dst, 0), int64(v.Wide(row).Lo))
	case floatText:
		dst = types.AppendFloat(append(dst, 0), v.Float(row), c.typ.Kind)
	default:
		dst = types.AppendIntegral(append(dst, 0), c.typ, v.Wide(row))
	}
	dst[start] = byte(len(dst) - start - 1)
	return dst
}

// appendMoment appends a DATE or a DATETIME in binary form.
func appendMoment(dst []byte, t types.Type, ticks int64) []byte {
	date := ticks
	if t.Kind == types.DateTime {
		date, ticks = types.FloorDiv(ticks, t.TicksPerDay())
	}
	year, month, day := types.Civil(date)
	dst = append(binary.LittleEndian.AppendUint16(dst, uint16(year)), byte(month), byte(day))
	if t.Kind == types.Date {
		return dst
	}
	return appendTimeOfDay(dst, ticks, int(t.Scale))
}

// appendDuration appends a TIME in binary form.
func appendDuration(dst []byte, t types.Type, ticks int64) []byte {
	var negative byte
	if ticks < 0 {
		negative, ticks = 1, -ticks
	}
	day := t.TicksPerDay()
	return appendTimeOfDay(binary.LittleEndian.AppendUint32(append(dst, negative), uint32(ticks/day)), ticks%day, int(t.Scale))
}

func appendTimeOfDay(dst []byte, ticks int64, scale int) []byte {
	seconds, fraction := ticks, int64(0)
	if scale > 0 {
		seconds, fraction = types.FloorDiv(ticks, types.Pow10(scale))
	}
	dst = append(dst, byte(seconds/3600), byte(seconds/60%60), byte(seconds%60))
	if fraction == 0 {
		return dst
	}
	return binary.LittleEndian.AppendUint32(dst, uint32(fraction*types.Pow10(types.MaxTimeScale-scale)))
}
