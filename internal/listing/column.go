package listing

import (
	"slices"
	"time"

	"tidemark/internal/plan"
	"tidemark/internal/types"
)

// Column is one column of a listing whose rows are made from values of type R.
type Column[R any] struct {
	plan.Output
	value func(R) types.Value
}

// Typed declares a column of any type, which may be NULL.
func Typed[R any](name string, t types.Type, value func(R) types.Value) Column[R] {
	return Column[R]{Output: plan.Output{Name: name, Type: t, Nullable: true}, value: value}
}

func notNull[R any](name string, kind types.Kind, value func(R) types.Value) Column[R] {
	return Column[R]{Output: plan.Output{Name: name, Type: types.Of(kind)}, value: value}
}

// Text declares a VARCHAR.
func Text[R any](name string, text func(R) string) Column[R] {
	return notNull(name, types.Varchar, func(row R) types.Value { return types.Value{Bytes: text(row)} })
}

// TextOrNull declares a VARCHAR that is NULL where it would be empty.
func TextOrNull[R any](name string, text func(R) string) Column[R] {
	return Text(name, text).NullIf(func(row R) bool { return text(row) == "" })
}

// Int declares a BIGINT.
func Int[R any, N ~int | ~int32 | ~int64 | ~uint16 | ~uint32 | ~uint64](name string, number func(R) N) Column[R] {
	return notNull(name, types.BigInt, func(row R) types.Value { return types.IntValue(int64(number(row))) })
}

// Bit declares a BIGINT that is 1 or 0.
func Bit[R any](name string, holds func(R) bool) Column[R] {
	return notNull(name, types.BigInt, func(row R) types.Value { return types.BoolValue(holds(row)) })
}

// Flag declares a VARCHAR that holds one of two words, such as "true" and "false".
func Flag[R any](name, yes, no string, holds func(R) bool) Column[R] {
	return Text(name, func(row R) string {
		if holds(row) {
			return yes
		}
		return no
	})
}

// Time declares a DATETIME in a zone. It is NULL for the zero time.
func Time[R any](name string, zone *time.Location, at func(R) time.Time) Column[R] {
	return Typed(name, types.DateTimeOf(0), func(row R) types.Value {
		if moment := at(row); !moment.IsZero() {
			return types.IntValue(types.DateTimeAt(moment.In(zone).Truncate(time.Second), 0))
		}
		return types.NullValue()
	})
}

// FixedText declares a VARCHAR that is the same in every row.
func FixedText[R any](name, text string) Column[R] { return Text(name, func(R) string { return text }) }

// FixedInt declares a BIGINT that is the same in every row.
func FixedInt[R any](name string, n int64) Column[R] { return Int(name, func(R) int64 { return n }) }

// Null declares a column that is always NULL.
func Null[R any](name string, kind types.Kind) Column[R] {
	return Typed(name, types.Of(kind), func(R) types.Value { return types.NullValue() })
}

// NullIf returns the column with NULL in the rows that are absent, which its own function is then not given.
func (c Column[R]) NullIf(absent func(R) bool) Column[R] {
	return Typed(c.Name, c.Type, func(row R) types.Value {
		if absent(row) {
			return types.NullValue()
		}
		return c.value(row)
	})
}

// As returns the column under another name.
func (c Column[R]) As(name string) Column[R] {
	c.Name = name
	return c
}

// Renamed returns a copy of some columns, in which the leading ones have other names.
func Renamed[R any](columns []Column[R], names ...string) []Column[R] {
	columns = slices.Clone(columns)
	for i, name := range names {
		columns[i].Name = name
	}
	return columns
}
