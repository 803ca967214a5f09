package tidemark

import (
	"database/sql/driver"
	"encoding"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"strconv"
	"strings"
	"time"

	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// wideInteger is the digits of an integer that may not fit 64 bits.
type wideInteger string

// plainValue reduces an argument to nil, bool, int64, wideInteger, float64, string or time.Time.
func plainValue(value any) (any, error) {
	switch v := value.(type) {
	case nil, bool, int64, float64, string, time.Time:
		return value, nil
	case int:
		return int64(v), nil
	case float32: // by its digits, so that 0.1 stays 0.1
		return strconv.ParseFloat(strconv.FormatFloat(float64(v), 'g', -1, 32), 64)
	case big.Int:
		return wideInteger(v.String()), nil
	case *big.Int:
		if v != nil {
			return wideInteger(v.String()), nil
		}
	case driver.Valuer:
		if pointer := reflect.ValueOf(v); pointer.Kind() == reflect.Pointer && pointer.IsNil() {
			return nil, nil
		}
		converted, err := v.Value()
		if err != nil {
			return nil, err
		}
		return plainValue(converted)
	}
	return plainByKind(reflect.ValueOf(value))
}

func plainByKind(v reflect.Value) (any, error) {
	switch kind := v.Kind(); {
	case (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map) && v.IsNil():
		return nil, nil
	case kind == reflect.Pointer && (v.Elem().Kind() != reflect.Struct || v.Elem().Type() == reflect.TypeFor[time.Time]()):
		return plainValue(v.Elem().Interface())
	case v.CanUint():
		return wideInteger(strconv.FormatUint(v.Uint(), 10)), nil
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return string(v.Bytes()), nil
	case kind == reflect.Slice || kind == reflect.Array || kind == reflect.Map || kind == reflect.Struct || kind == reflect.Pointer:
		return compositeText(v.Interface())
	}
	return driver.DefaultParameterConverter.ConvertValue(v.Interface())
}

// compositeText returns a value's own text if it has one, and else JSON, which nested columns read too.
func compositeText(value any) (string, error) {
	if own, has := value.(encoding.TextMarshaler); has {
		text, err := own.MarshalText()
		return string(text), err
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n"), err
}

func (*conn) CheckNamedValue(arg *driver.NamedValue) (err error) {
	if arg.Name != "" {
		return fmt.Errorf("tidemark: parameters have no names such as %q; write ? and pass them in order", arg.Name)
	}
	arg.Value, err = plainValue(arg.Value)
	return err
}

// literalOf returns the literal that means the same as a plain value. An instant becomes what a clock in zone shows.
func literalOf(plain any, zone *time.Location) sql.Literal {
	switch v := plain.(type) {
	case bool:
		return sql.Literal{Kind: sql.BooleanLiteral, Text: digitOf(v)}
	case int64:
		return sql.Literal{Kind: sql.IntegerLiteral, Text: strconv.FormatInt(v, 10)}
	case wideInteger:
		return sql.Literal{Kind: sql.IntegerLiteral, Text: string(v)}
	case float64:
		return sql.Literal{Kind: sql.FloatLiteral, Text: string(types.AppendFloat(nil, v, types.Double))}
	case string:
		return sql.Literal{Kind: sql.StringLiteral, Text: v}
	case time.Time:
		return sql.Literal{Kind: sql.TimestampLiteral, Text: string(appendClock(nil, v.In(zone)))}
	}
	return sql.Literal{Kind: sql.NullLiteral}
}

func digitOf(flag bool) string {
	if flag {
		return "1"
	}
	return "0"
}

// appendClock appends what t's own zone shows, cut to microseconds. A year out of range gives text that is no DATETIME.
func appendClock(dst []byte, t time.Time) []byte {
	_, offset := t.Zone()
	seconds, microseconds := t.Unix()+int64(offset), int64(t.Nanosecond()/1000)
	switch {
	case seconds < types.MinDate*types.SecondsPerDay || seconds >= (types.MaxDate+1)*types.SecondsPerDay:
		return t.AppendFormat(dst, "year 2006")
	case microseconds == 0:
		return types.AppendDateTime(dst, seconds, 0)
	}
	return types.AppendDateTime(dst, seconds*1e6+microseconds, types.MaxTimeScale)
}
