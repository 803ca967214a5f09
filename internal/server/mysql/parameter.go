package mysql

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

var errMalformed = proto.NewDefaultError(proto.ER_MALFORMED_PACKET)

// input reads the fields of a command. Past the end they are all zero, and short is set.
type input struct {
	rest  string
	short bool
}

func (in *input) take(size uint64) string {
	if size > uint64(len(in.rest)) {
		in.rest, in.short = "", true
		return ""
	}
	taken := in.rest[:size]
	in.rest = in.rest[size:]
	return taken
}

// uint reads a little-endian number.
func (in *input) uint(size uint64) (n uint64) {
	for i, b := range []byte(in.take(size)) {
		n |= uint64(b) << (8 * i)
	}
	return n
}

// terminated reads up to a NUL, and that too.
func (in *input) terminated() string {
	text, rest, found := strings.Cut(in.rest, "\x00")
	in.rest, in.short = rest, in.short || !found
	return text
}

// counted reads a length and so many bytes.
func (in *input) counted() string {
	length := in.uint(1)
	switch length {
	case 0xfc:
		length = in.uint(2)
	case 0xfd:
		length = in.uint(3)
	case 0xfe:
		length = in.uint(8)
	case nullValue, 0xff:
		length = math.MaxUint64
	}
	return in.take(length)
}

// readValues appends the parameters of COM_STMT_EXECUTE to values.
func (s *statement) readValues(in *input, values []sql.Literal) ([]sql.Literal, error) {
	count := s.Parameters()
	nulls := in.take(uint64(count+7) / 8)
	if count > 0 && in.uint(1) != 0 {
		if given := in.take(2 * uint64(count)); given != s.parameterTypes {
			s.parameterTypes = strings.Clone(given)
		}
	}
	if s.longDataErr != nil {
		return values, s.longDataErr
	}
	for i := 0; i < count && !in.short; i++ {
		var value sql.Literal
		var err error
		switch data, sentAhead := s.longData[i]; {
		case sentAhead:
			value = sql.Literal{Kind: sql.StringLiteral, Text: string(data)}
		case nulls[i/8]>>(i%8)&1 != 0:
		case s.parameterTypes == "":
			err = errors.New("its type was never sent")
		default:
			value, err = in.value(s.parameterTypes[2*i], s.parameterTypes[2*i+1]&proto.PARAM_UNSIGNED != 0)
		}
		if err != nil && !in.short {
			return values, sqlerr.New(sqlerr.WrongArguments, "parameter %d: %w", i+1, err)
		}
		values = append(values, value)
	}
	if in.short {
		return values, errMalformed
	}
	return values, nil
}

// value reads a parameter as the literal that means the same.
func (in *input) value(code byte, unsigned bool) (sql.Literal, error) {
	switch code {
	case proto.MYSQL_TYPE_NULL:
		return sql.Literal{}, nil
	case proto.MYSQL_TYPE_TINY:
		return in.integer(1, unsigned), nil
	case proto.MYSQL_TYPE_SHORT, proto.MYSQL_TYPE_YEAR:
		return in.integer(2, unsigned), nil
	case proto.MYSQL_TYPE_LONG, proto.MYSQL_TYPE_INT24:
		return in.integer(4, unsigned), nil
	case proto.MYSQL_TYPE_LONGLONG:
		return in.integer(8, unsigned), nil
	case proto.MYSQL_TYPE_FLOAT:
		return floatLiteral(float64(math.Float32frombits(uint32(in.uint(4))))), nil
	case proto.MYSQL_TYPE_DOUBLE:
		return floatLiteral(math.Float64frombits(in.uint(8))), nil
	case proto.MYSQL_TYPE_DECIMAL, proto.MYSQL_TYPE_NEWDECIMAL:
		return decimalLiteral(in.counted())
	case proto.MYSQL_TYPE_DATE, proto.MYSQL_TYPE_NEWDATE:
		return momentLiteral(sql.DateLiteral, in.counted())
	case proto.MYSQL_TYPE_DATETIME, proto.MYSQL_TYPE_TIMESTAMP:
		return momentLiteral(sql.TimestampLiteral, in.counted())
	case proto.MYSQL_TYPE_TIME:
		return durationLiteral(in.counted())
	case proto.MYSQL_TYPE_VARCHAR, proto.MYSQL_TYPE_VAR_STRING, proto.MYSQL_TYPE_STRING, proto.MYSQL_TYPE_JSON,
		proto.MYSQL_TYPE_TINY_BLOB, proto.MYSQL_TYPE_BLOB, proto.MYSQL_TYPE_MEDIUM_BLOB, proto.MYSQL_TYPE_LONG_BLOB,
		proto.MYSQL_TYPE_ENUM, proto.MYSQL_TYPE_SET, proto.MYSQL_TYPE_BIT, proto.MYSQL_TYPE_GEOMETRY:
		return sql.Literal{Kind: sql.StringLiteral, Text: in.counted()}, nil
	}
	return sql.Literal{}, fmt.Errorf("there is no type %d", code)
}

func (in *input) integer(size uint64, unsigned bool) sql.Literal {
	n, spare := in.uint(size), 64-8*size
	if unsigned {
		return sql.Literal{Kind: sql.IntegerLiteral, Text: strconv.FormatUint(n, 10)}
	}
	return sql.Literal{Kind: sql.IntegerLiteral, Text: strconv.FormatInt(int64(n<<spare)>>spare, 10)}
}

func floatLiteral(f float64) sql.Literal {
	var buffer [32]byte
	return sql.Literal{Kind: sql.FloatLiteral, Text: string(types.AppendFloat(buffer[:0], f, types.Double))}
}

// decimalLiteral keeps a number exact, also if it has an exponent, as Java and Python may write it.
func decimalLiteral(text string) (sql.Literal, error) {
	mantissa, exponent, scaled := strings.Cut(strings.ToUpper(text), "E")
	_, fraction, _ := strings.Cut(mantissa, ".")
	scale := len(fraction)
	if shift, err := strconv.ParseInt(exponent, 10, 16); scaled && err == nil {
		scale -= int(shift)
	}
	scale = min(max(scale, 0), types.MaxPrecision)
	if unscaled, ok := types.ParseDecimal([]byte(text), scale); ok {
		return sql.Literal{Kind: sql.DecimalLiteral, Text: string(types.AppendDecimal(nil, unscaled, scale))}, nil
	}
	if f, ok := types.ParseFloat([]byte(text), types.Double); ok { // as with a literal of too many digits
		return floatLiteral(f), nil
	}
	return sql.Literal{}, fmt.Errorf("%s is not a number", types.Quote(text))
}

// momentLiteral leaves it to the statement to refuse a date that does not exist.
func momentLiteral(kind sql.LiteralKind, fields string) (sql.Literal, error) {
	if size := len(fields); size != 0 && size != 4 && size != 7 && size != 11 {
		return sql.Literal{}, fmt.Errorf("a date cannot have %d bytes", size)
	}
	in := input{rest: fields}
	text := fmt.Sprintf("%04d-%02d-%02d", in.uint(2), in.uint(1), in.uint(1))
	if kind == sql.TimestampLiteral {
		text += " " + in.timeOfDay(0)
	}
	return sql.Literal{Kind: kind, Text: text}, nil
}

// durationLiteral gives a string, which is how a TIME is written in a statement.
func durationLiteral(fields string) (sql.Literal, error) {
	if size := len(fields); size != 0 && size != 8 && size != 12 {
		return sql.Literal{}, fmt.Errorf("a time cannot have %d bytes", size)
	}
	in, sign := input{rest: fields}, ""
	if in.uint(1) != 0 {
		sign = "-"
	}
	return sql.Literal{Kind: sql.StringLiteral, Text: sign + in.timeOfDay(24*in.uint(4))}, nil
}

// timeOfDay reads hours, minutes, seconds and microseconds. Too many of the last give text that is no time.
func (in *input) timeOfDay(moreHours uint64) string {
	text := fmt.Sprintf("%02d:%02d:%02d", moreHours+in.uint(1), in.uint(1), in.uint(1))
	switch microseconds := in.uint(4); {
	case microseconds >= 1e6:
		return fmt.Sprintf("%s and %d microseconds", text, microseconds)
	case microseconds > 0:
		return fmt.Sprintf("%s.%06d", text, microseconds)
	}
	return text
}
