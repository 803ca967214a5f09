// Package vectortest makes random vectors, of every layout and shape, for property tests.
package vectortest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// Class returns a random class.
func Class(random *rand.Rand) types.Class {
	return []types.Class{types.Integral, types.Integral, types.Floating, types.Bytes}[random.IntN(4)]
}

// Values returns n values that are random, ascending or in runs, with or without NULLs.
func Values(random *rand.Rand, class types.Class, n int) []types.Value {
	bits, shape, nullEvery := random.IntN(65), random.IntN(3), []int{math.MaxInt, math.MaxInt, 7, 1}[random.IntN(4)]
	base, wide, prefix := int64(random.Uint64())>>random.IntN(64), random.IntN(8) == 0, strings.Repeat("\xff", random.IntN(70))
	values := make([]types.Value, n)
	var number int64
	for i := range values {
		switch drawn := int64(random.Uint64() >> (64 - bits)); {
		case shape == 0:
			number = drawn
		case shape == 1:
			number += drawn >> 8
		case random.IntN(40) == 0:
			number = drawn
		}
		switch {
		case random.IntN(nullEvery) == 0:
			values[i].Null = true
		case class == types.Floating:
			values[i].Float = []float64{float64(number), -1 / float64(number), math.Inf(1), 0}[number&3]
		case class == types.Bytes && number&7 != 7:
			values[i].Bytes = fmt.Sprint(prefix, number) + "\x00\x00"[:number&1]
		case class == types.Integral && wide:
			values[i].Int = types.Int128{Hi: number%3 - 1, Lo: uint64(number)}
		case class == types.Integral:
			values[i].Int = types.Int128From(base + number)
		}
	}
	return values
}

// Vector returns the values in one of the layouts that can hold them.
func Vector(random *rand.Rand, class types.Class, values []types.Value) *vector.Vector {
	builder := new(vector.Builder)
	builder.Reset(class)
	for _, value := range values {
		builder.AppendValue(value)
	}
	if random.IntN(3) == 0 {
		return builder.View()
	}
	return builder.Pack()
}

// Mismatch describes how v differs from the values or breaks its bounds, or returns "".
func Mismatch(v *vector.Vector, values []types.Value) string {
	if v.Len != len(values) || v.Nulls != nil && len(v.Nulls) != vector.MaskWords(v.Len) {
		return fmt.Sprintf("%d rows and %d words of NULLs, want %d rows", v.Len, len(v.Nulls), len(values))
	}
	for row, want := range values {
		if got := v.Value(row); got != want {
			return fmt.Sprintf("row %d is %v, want %v", row, got, want)
		}
		if (v.Layout == vector.Ints || v.Layout == vector.Dict) && (v.Int(row) < v.Min || v.Int(row) > v.Max) {
			return fmt.Sprintf("row %d is outside %d..%d", row, v.Min, v.Max)
		}
	}
	return ""
}
