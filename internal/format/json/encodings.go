package json

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"

	"tidemark/internal/format"
	"tidemark/internal/format/text"
	"tidemark/internal/types"
	"tidemark/internal/types/document"
)

// form is a way in which Debezium writes values that are not their text.
type form uint8

const (
	asWritten       form = iota
	days                 // since 1970
	moment               // in units of 10^-scale seconds since 1970
	clock                // in the same units, since midnight
	decimal              // base64 of the unscaled value: big-endian two's complement
	variableDecimal      // an object of a scale and such a value
	bitString            // base64, little-endian
	byteString           // base64
)

type encoding struct {
	form  form
	scale int
}

// namedEncodings has those of the names in a schema. Any other name is of a value that is its text.
var namedEncodings = map[string]encoding{
	"io.debezium.time.Date":                   {form: days},
	"org.apache.kafka.connect.data.Date":      {form: days},
	"io.debezium.time.Timestamp":              {moment, 3},
	"org.apache.kafka.connect.data.Timestamp": {moment, 3},
	"io.debezium.time.MicroTimestamp":         {moment, 6},
	"io.debezium.time.NanoTimestamp":          {moment, 9},
	"io.debezium.time.Time":                   {clock, 3},
	"org.apache.kafka.connect.data.Time":      {clock, 3},
	"io.debezium.time.MicroTime":              {clock, 6},
	"io.debezium.time.NanoTime":               {clock, 9},
	"org.apache.kafka.connect.data.Decimal":   {form: decimal},
	"io.debezium.data.VariableScaleDecimal":   {form: variableDecimal},
	"io.debezium.data.Bits":                   {form: bitString},
}

const (
	// maxNumberBytes bounds the time that writing a number out takes.
	maxNumberBytes = 512
	// maxSchemas is how many a decoder remembers.
	maxSchemas = 8
	// unavailable stands for a long value that PostgreSQL did not log, since it did not change.
	unavailable = "__debezium_unavailable_value"
)

var (
	unavailableBytes = base64.StdEncoding.EncodeToString([]byte(unavailable))
	errUnavailable   = errors.New("the source did not log this value; give its table REPLICA IDENTITY FULL")
)

// connectSchema is Kafka Connect's description of a value.
type connectSchema struct {
	Type       string `json:"type"`
	Name       string `json:"name"`
	Field      string `json:"field"`
	Parameters struct {
		Scale int `json:"scale,string"`
	} `json:"parameters"`
	Fields []connectSchema `json:"fields"`
	Items  *connectSchema  `json:"items"`
}

// encoding returns that of a value, or of the elements of an array.
func (s *connectSchema) encoding() encoding {
	if s.Items != nil {
		return s.Items.encoding()
	}
	e, named := namedEncodings[s.Name]
	if !named && s.Type == "bytes" {
		e.form = byteString
	} else if e.form == decimal {
		e.scale = s.Parameters.Scale
	}
	return e
}

// knownSchema has the encoding of each field.
type knownSchema struct {
	text      string
	encodings []encoding
}

// valueDecoder turns the values of change events into their text.
type valueDecoder struct {
	names []string
	// kinds has what each field is read as: STRING, unless it goes straight into a column of another kind.
	// For an ARRAY it is that of the elements.
	kinds []types.Kind
	// encodings is nil if the current event has no schema.
	encodings []encoding
	schemas   []knownSchema
	raw       []byte
	number    big.Int
	// These serve arrays.
	builder        document.Builder
	array, element []byte
}

func newValueDecoder(request *format.Request) valueDecoder {
	kinds := slices.Repeat([]types.Kind{types.String}, len(request.Fields))
	for _, column := range request.Columns {
		t := column.Type
		for t.Kind == types.Array {
			t = t.Element()
		}
		if !t.Kind.IsString() {
			kinds[column.Field] = t.Kind
		}
	}
	return valueDecoder{names: request.Fields, kinds: kinds}
}

func (d *valueDecoder) useSchema(written []byte, given bool) error {
	if d.encodings = nil; !given {
		return nil
	}
	for _, known := range d.schemas {
		if known.text == string(written) {
			d.encodings = known.encodings
			return nil
		}
	}
	var envelope connectSchema
	if err := jsonv2.Unmarshal(written, &envelope); err != nil {
		return fmt.Errorf("the event's schema is not one of Kafka Connect's: %w", err)
	}
	image := slices.IndexFunc(envelope.Fields, func(s connectSchema) bool { return s.Field == "after" || s.Field == "before" })
	if image < 0 {
		return nil
	}
	columns := envelope.Fields[image].Fields
	d.encodings = make([]encoding, len(d.names))
	for field, name := range d.names {
		at := slices.IndexFunc(columns, func(s connectSchema) bool { return s.Field == name })
		if at < 0 {
			at = slices.IndexFunc(columns, func(s connectSchema) bool { return strings.EqualFold(s.Field, name) })
		}
		if at >= 0 {
			d.encodings[field] = columns[at].encoding()
		}
	}
	d.schemas = slices.Insert(d.schemas[:min(len(d.schemas), maxSchemas-1)], 0, knownSchema{string(written), d.encodings})
	return nil
}

// decode returns the cell that has the text of a field's value.
func (d *valueDecoder) decode(e *extractor, field int, cell text.Span) (text.Span, error) {
	if !hasValue(cell) {
		return cell, nil
	}
	value, isString := e.bytesOf(cell), e.isString(cell)
	if string(value) == unavailable || string(value) == unavailableBytes {
		return cell, errUnavailable
	}
	var decoded bool
	var err error
	start := e.beginExtra('"')
	if !isString && value[0] == '[' {
		e.extra, decoded, err = d.appendArray(e.extra, field, value)
	} else {
		e.extra, decoded, err = d.appendText(e.extra, field, value, isString)
	}
	if !decoded {
		e.extra = e.extra[:start-len(e.text)-1]
		return cell, err
	}
	return e.endExtra(start), err
}

// appendText appends the text of a value, unless it is written as that.
func (d *valueDecoder) appendText(dst []byte, field int, value []byte, isString bool) (_ []byte, decoded bool, err error) {
	var how encoding
	if d.encodings != nil {
		how = d.encodings[field]
	} else if how, err = guessEncoding(d.kinds[field], value, isString); err != nil {
		return dst, false, err
	}
	switch isCount := how.form == days || how.form == moment || how.form == clock; {
	case how.form == asWritten, how.form == decimal && !isString, isCount && d.kinds[field].IsNumeric():
		return dst, false, nil
	case isCount:
		dst, err = appendTime(dst, value, how)
	default:
		dst, err = d.appendBinary(dst, value, how)
	}
	return dst, true, err
}

// appendArray is appendText for an array, whose elements become strings of their text.
func (d *valueDecoder) appendArray(dst []byte, field int, value []byte) (_ []byte, decoded bool, err error) {
	if kind := d.kinds[field]; d.encodings != nil && d.encodings[field].form == asWritten || d.encodings == nil && kind >= types.Char {
		return dst, false, nil
	}
	if d.array, err = d.builder.Parse(d.array[:0], value); err == nil {
		dst, err = d.appendElements(dst, field, d.array)
	}
	return dst, true, err
}

func (d *valueDecoder) appendElements(dst []byte, field int, v document.Value) (_ []byte, err error) {
	if v.Kind() == document.Null {
		return v.AppendText(dst), nil
	}
	if v.Kind() != document.Array {
		var decoded bool
		if d.element, decoded, err = d.appendText(d.element[:0], field, v.AppendUnquoted(nil), v.Kind() == document.String); decoded {
			return document.AppendQuoted(dst, d.element), err
		}
		return v.AppendText(dst), err
	}
	dst = append(dst, '[')
	for i, element := range v.Elements() {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = d.appendElements(dst, field, element); err != nil {
			return dst, fmt.Errorf("element %d: %w", i+1, err)
		}
	}
	return append(dst, ']'), nil
}

// guessEncoding returns the only encoding that a value without a schema can have, given its column's kind.
func guessEncoding(kind types.Kind, value []byte, isString bool) (encoding, error) {
	const advice = "; have the converter send schemas"
	switch {
	case kind == types.Date && !isString:
		return encoding{form: days}, nil
	case (kind == types.DateTime || kind == types.Time) && !isString:
		return encoding{}, fmt.Errorf("without a schema, the unit of the time %s is unknown%s, or compute the column in columns",
			types.Quote(string(value)), advice)
	case kind.IsNumeric() && !isString && value[0] == '{':
		return encoding{form: variableDecimal}, nil
	case kind.IsNumeric() && isString && isBase64(value):
		return encoding{}, fmt.Errorf("without a schema, %s may be a number in base64, of an unknown scale%s; "+
			"or set decimal.handling.mode to string and, if it has no decimals, cast the field in columns", types.Quote(string(value)), advice)
	}
	return encoding{}, nil
}

func isBase64(value []byte) bool {
	if len(value) == 0 || len(value)%4 != 0 || bytes.IndexByte(value, '.') >= 0 {
		return false
	}
	_, err := base64.StdEncoding.AppendDecode(nil, value)
	return err == nil
}

func appendTime(dst, value []byte, how encoding) ([]byte, error) {
	count, err := strconv.ParseInt(string(value), 10, 64)
	day := count
	if how.form != days {
		day, _ = types.FloorDiv(count, types.SecondsPerDay*types.Pow10(how.scale))
	}
	const mostClockDays = 40 // in three digits of hours
	switch {
	case err != nil, day < types.MinDate, day > types.MaxDate, how.form == clock && max(day, -day) > mostClockDays:
		return dst, fmt.Errorf("%s is not a count that gives a valid date or time", types.Quote(string(value)))
	case how.form == days:
		return types.AppendDate(dst, count), nil
	case how.form == moment:
		return types.AppendDateTime(dst, count, how.scale), nil
	default:
		return types.AppendTime(dst, count, how.scale), nil
	}
}

func (d *valueDecoder) appendBinary(dst, value []byte, how encoding) (_ []byte, err error) {
	if how.form == variableDecimal {
		var parts struct {
			Scale *int   `json:"scale"`
			Value string `json:"value"`
		}
		if jsonv2.Unmarshal(value, &parts) != nil || parts.Scale == nil {
			return dst, fmt.Errorf("%s is not a number", types.Quote(string(value)))
		}
		value, how.scale = []byte(parts.Value), *parts.Scale
	}
	d.raw, err = base64.StdEncoding.AppendDecode(d.raw[:0], value)
	switch {
	case err != nil:
		return dst, fmt.Errorf("%s is not base64", types.Quote(string(value)))
	case how.form == byteString && !utf8.Valid(d.raw):
		return dst, errors.New("its bytes are not UTF-8 text; set binary.handling.mode to hex or base64")
	case how.form == byteString:
		return append(dst, d.raw...), nil
	case len(d.raw) == 0 || len(d.raw) > maxNumberBytes || how.scale > maxNumberBytes || how.scale < -maxNumberBytes:
		return dst, fmt.Errorf("%s is no number, or has too many digits", types.Quote(string(value)))
	case how.form == bitString:
		slices.Reverse(d.raw)
		return d.number.SetBytes(d.raw).Append(dst, 10), nil
	default:
		return d.appendDecimal(dst, how.scale), nil
	}
}

// appendDecimal writes out the unscaled value in raw.
func (d *valueDecoder) appendDecimal(dst []byte, scale int) []byte {
	if d.number.SetBytes(d.raw); d.raw[0] >= 0x80 {
		d.number.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(d.raw))), &d.number)
		dst = append(dst, '-')
	}
	start := len(dst)
	if dst = d.number.Append(dst, 10); scale <= 0 {
		return append(dst, strings.Repeat("0", -scale)...)
	}
	for len(dst)-start <= scale {
		dst = slices.Insert(dst, start, '0')
	}
	return slices.Insert(dst, len(dst)-scale, '.')
}
