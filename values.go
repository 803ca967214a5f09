package tidemark

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"tidemark/internal/engine"
	"tidemark/internal/types"
	"tidemark/internal/types/document"
	"tidemark/internal/vector"
)

// JSON returns a destination for Scan that decodes an ARRAY, MAP, STRUCT, JSON or VARIANT value into what
// target points to, as encoding/json does. It first clears that, so NULL gives the zero value.
func JSON[T any](target *T) sql.Scanner { return jsonScanner[T]{target} }

type jsonScanner[T any] struct{ target *T }

func (s jsonScanner[T]) Scan(value any) error {
	*s.target = *new(T)
	switch text := value.(type) {
	case nil:
		return nil
	case []byte:
		return json.Unmarshal(text, s.target)
	case string:
		return json.Unmarshal([]byte(text), s.target)
	}
	return fmt.Errorf("a %T is not JSON", value)
}

// form is how the values of a column reach Go.
type form uint8

const (
	nullForm form = iota
	boolForm
	integerForm
	float32Form
	float64Form
	momentForm
	// digitsForm is the text of an exact value that Go has no type for.
	digitsForm
	stringForm
	documentForm
	nestedForm
)

var scanTypes = [...]struct{ plain, nullable reflect.Type }{
	nullForm:     {reflect.TypeFor[any](), reflect.TypeFor[any]()},
	boolForm:     {reflect.TypeFor[bool](), reflect.TypeFor[sql.NullBool]()},
	integerForm:  {reflect.TypeFor[int64](), reflect.TypeFor[sql.NullInt64]()},
	float32Form:  {reflect.TypeFor[float32](), reflect.TypeFor[sql.NullFloat64]()},
	float64Form:  {reflect.TypeFor[float64](), reflect.TypeFor[sql.NullFloat64]()},
	momentForm:   {reflect.TypeFor[time.Time](), reflect.TypeFor[sql.NullTime]()},
	digitsForm:   {reflect.TypeFor[string](), reflect.TypeFor[sql.NullString]()},
	stringForm:   {reflect.TypeFor[string](), reflect.TypeFor[sql.NullString]()},
	documentForm: {reflect.TypeFor[[]byte](), reflect.TypeFor[[]byte]()},
	nestedForm:   {reflect.TypeFor[[]byte](), reflect.TypeFor[[]byte]()},
}

func formOf(t types.Type) form {
	switch kind := t.Kind; {
	case kind == types.Null || kind.IsSketch():
		return nullForm
	case kind == types.Boolean:
		return boolForm
	case kind.IsInteger() && kind != types.LargeInt:
		return integerForm
	case kind == types.Float:
		return float32Form
	case kind == types.Double:
		return float64Form
	case kind.IsDate():
		return momentForm
	case kind.IsString():
		return stringForm
	case kind.IsDocument():
		return documentForm
	case kind.IsNested():
		return nestedForm
	}
	return digitsForm
}

// A piece has about so many values at most, and so many bytes of strings.
const (
	pieceValues = 4096
	pieceBytes  = 256 << 10
)

// columnReader makes Go values of one result's vectors. It is safe for concurrent use.
type columnReader struct {
	columns []engine.Column
	zone    *time.Location
}

// read returns the values of a piece of the rows, in dst's memory if it has room, and the rows that are left.
func (r *columnReader) read(dst []driver.Value, vectors []*vector.Vector, rows []uint32) (_ []driver.Value, left []uint32) {
	width := len(r.columns)
	count := rowsInPiece(vectors[:width], rows)
	dst = vector.Resize(dst, count*width)
	for i := range r.columns {
		r.readColumn(dst[i:], &r.columns[i].Type, vectors[i], rows[:count])
	}
	return dst, rows[count:]
}

func rowsInPiece(vectors []*vector.Vector, rows []uint32) int {
	rows = rows[:min(len(rows), max(pieceValues/len(vectors), 1))]
	for _, v := range vectors {
		if v.Class() != types.Bytes {
			continue
		}
		size := 0
		for i, row := range rows {
			if size += len(v.Bytes(int(row))); size > pieceBytes {
				rows = rows[:i+1]
				break
			}
		}
	}
	return len(rows)
}

// readColumn sets one value of each row of dst.
func (r *columnReader) readColumn(dst []driver.Value, t *types.Type, v *vector.Vector, rows []uint32) {
	form, width := formOf(*t), len(r.columns)
	var room [64]byte
	for i, number := range rows {
		row, value := int(number), &dst[i*width]
		if form == nullForm || v.IsNull(row) {
			*value = nil
			continue
		}
		switch form {
		case boolForm:
			*value = v.Wide(row).Lo != 0
		case integerForm:
			*value = int64(v.Wide(row).Lo)
		case float32Form:
			*value = float32(v.Float(row))
		case float64Form:
			*value = v.Float(row)
		case momentForm:
			*value = instantOf(t, int64(v.Wide(row).Lo), r.zone)
		case digitsForm:
			*value = string(types.AppendIntegral(room[:0], *t, v.Wide(row)))
		case stringForm:
			*value = string(v.Bytes(row))
		case documentForm:
			*value = document.Value(v.Bytes(row)).AppendText(nil)
		default:
			*value = types.AppendNestedJSON(nil, *t, v.Bytes(row))
		}
	}
}

// instantOf returns when a clock in zone shows a DATETIME, or the start of a DATE.
func instantOf(t *types.Type, ticks int64, zone *time.Location) time.Time {
	shown, nanoseconds := ticks, int64(0)
	if t.Kind == types.Date {
		shown *= types.SecondsPerDay
	} else if t.Scale > 0 {
		shown, nanoseconds = types.FloorDiv(ticks, types.Pow10(int(t.Scale)))
		nanoseconds *= types.Pow10(9 - int(t.Scale))
	}
	if zone == time.UTC {
		return time.Unix(shown, nanoseconds).UTC()
	}
	unix := types.UnixSeconds(shown, zone)
	if types.LocalSeconds(unix, zone) != shown { // the zone's clocks skipped it, but the value must read as it is stored
		zone = time.FixedZone("", int(shown-unix))
	}
	return time.Unix(unix, nanoseconds).In(zone)
}
