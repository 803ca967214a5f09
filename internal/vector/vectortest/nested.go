package vectortest

import (
	"fmt"
	"math"
	"math/rand/v2"

	"tidemark/internal/types"
	"tidemark/internal/types/nested"
	"tidemark/internal/vector"
)

// TypeOfDepth returns a random type with at most so many levels of ARRAY, MAP and STRUCT.
func TypeOfDepth(random *rand.Rand, depth int) types.Type {
	if depth == 0 {
		return types.Of([]types.Kind{types.Int, types.BigInt, types.LargeInt, types.Double, types.String, types.String}[random.IntN(6)])
	}
	switch inner := TypeOfDepth(random, random.IntN(depth)); random.IntN(4) {
	case 0:
		return types.MapOf(TypeOfDepth(random, 0), inner)
	case 1:
		return types.StructOf(types.Field{Name: "p", Type: inner}, types.Field{Name: "q", Type: TypeOfDepth(random, depth-1)})
	default:
		return types.ArrayOf(inner)
	}
}

var (
	texts    = []string{"", "\x00", "\x01\x00", "a", "null", `"\,]`, "a long shared start 1", "a long shared start 2", "\xff"}
	floats   = []float64{0, 1, -1.5, 1e300, math.Inf(-1), math.NaN()}
	integers = []types.Int128{{}, {Lo: 1}, {Lo: 256}, {Hi: -1, Lo: math.MaxUint64}, {Lo: math.MaxInt64}, {Hi: -1, Lo: 1 << 63}, {Hi: 1}, {Hi: 2}, {Hi: -9}}
)

// ValuesOf returns n values of a type from TypeOfDepth, which often repeat. Most lists are short.
func ValuesOf(random *rand.Rand, t types.Type, n int) []types.Value {
	values, nullEvery := make([]types.Value, n), []int{math.MaxInt, 5}[random.IntN(2)]
	for i := range values {
		switch {
		case random.IntN(nullEvery) == 0:
			values[i].Null = true
		case t.Kind.IsNested():
			values[i].Bytes = string(randomNested(random, t))
		case t.Kind == types.Double:
			values[i].Float = floats[random.IntN(len(floats))]
		case t.Kind == types.String:
			values[i].Bytes = texts[random.IntN(len(texts))]
		default:
			values[i].Int = integers[random.IntN(map[types.Kind]int{types.Int: 4, types.BigInt: 6, types.LargeInt: len(integers)}[t.Kind])]
		}
	}
	return values
}

func randomNested(random *rand.Rand, t types.Type) (encoded []byte) {
	length := random.IntN(5)
	if t.Kind == types.Struct {
		length = 1
	} else if t.Depth() == 1 && random.IntN(30) == 0 {
		length = random.IntN(150)
	}
	var parts []*vector.Vector
	for _, field := range t.Fields() {
		parts = append(parts, Vector(random, field.Type.Class(), ValuesOf(random, field.Type, length)))
	}
	for i := range length {
		for _, part := range parts {
			encoded = part.AppendAsElement(encoded, i)
		}
	}
	if t.Kind == types.Map {
		return nested.AppendMap(nil, encoded)
	}
	return encoded
}

// AnyForm returns values of type t in any form that can hold them: at each level encoded or columnar, and
// packed, or with elements that rows share or skip, or that lie under a NULL.
func AnyForm(random *rand.Rand, t types.Type, values []types.Value) *vector.Vector {
	if !t.Kind.IsNested() || random.IntN(4) == 0 {
		return Vector(random, t.Class(), values)
	}
	v := new(vector.Vector)
	switch form := random.IntN(4); {
	case form == 0 && len(values) > 0:
		rows, shuffled := make([]uint32, len(values)), ValuesOf(random, t, len(values)+2)
		for row, place := range random.Perm(len(shuffled))[:len(values)] {
			rows[row], shuffled[place] = uint32(place), values[row]
			if row > 0 && values[row] == values[row-1] {
				rows[row] = rows[row-1]
			}
		}
		v.Gather(columnar(random, t, shuffled), rows)
	case form == 1:
		v.Slice(columnar(random, t, append(append(ValuesOf(random, t, 2), values...), ValuesOf(random, t, 1)...)), 2, 2+len(values))
	default:
		return columnar(random, t, values)
	}
	return v
}

func columnar(random *rand.Rand, t types.Type, values []types.Value) *vector.Vector {
	var flat, v vector.Vector
	flat.ResetStrings()
	for _, value := range values {
		if value.Null && random.IntN(2) == 0 {
			value.Bytes = string(randomNested(random, t))
		}
		flat.AppendString([]byte(value.Bytes))
	}
	v.View(new(vector.Decoder).Decode(t, &flat, nil))
	for i, field := range t.Fields() {
		inner := make([]types.Value, v.Nest.Parts[i].Len)
		for row := range inner {
			inner[row] = v.Nest.Parts[i].Value(row)
		}
		v.Nest.Parts[i] = AnyForm(random, field.Type, inner)
	}
	for row, value := range values {
		if value.Null && v.Nulls == nil {
			v.OwnNulls()
		}
		if value.Null {
			v.Nulls.Set(row)
		}
	}
	return &v
}

// Describe returns the text of values of type t.
func Describe(t types.Type, values ...types.Value) (text string) {
	for _, value := range values {
		text += fmt.Sprintf("%q ", types.AppendText(nil, t, value))
	}
	return text
}
