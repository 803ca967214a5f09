package vector_test

import (
	"bytes"
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"tidemark/internal/types"
	"tidemark/internal/types/nested"
	"tidemark/internal/vector"
)

// randomElement favours the values at which an encoding changes its length or needs an escape.
func randomElement(random *rand.Rand, class types.Class) (v types.Value) {
	switch {
	case random.IntN(8) == 0:
		v.Null = true
	case class == types.Integral:
		v.Int = types.Int128From(int64(random.Uint64()) >> random.IntN(64))
		if random.IntN(3) == 0 {
			v.Int = types.Int128{Hi: int64(v.Int.Lo), Lo: random.Uint64()}
		}
	case class == types.Floating:
		floats := []float64{0, math.Copysign(0, -1), math.NaN(), math.Inf(1), math.Inf(-1), -5e-324, random.NormFloat64()}
		v.Float = floats[random.IntN(len(floats))]
	default:
		for range random.IntN(4) {
			v.Bytes += string([]byte{"\x00\x01\x02\xff"[random.IntN(4)]})
		}
	}
	return v
}

func TestEncodedArraysKeepTheirElementsAndTheirOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 20000 {
		class := types.Class(round % 3)
		order := func(a, b types.Value) int { return types.Compare(class, a, b) }
		var arrays [2][]types.Value
		var encoded [2][]byte
		for side := range arrays {
			for range random.IntN(4) {
				v := randomElement(random, class)
				arrays[side] = append(arrays[side], v)
				encoded[side] = vector.Const(class, v, 1).AppendAsElement(encoded[side], 0)
			}
		}
		var builder vector.Builder
		var decoded []types.Value
		builder.Reset(class)
		for i, e := range nested.Elements(encoded[0]) {
			builder.AppendElement(e)
			decoded = append(decoded, builder.View().Value(i))
		}
		if slices.CompareFunc(decoded, arrays[0], order) != 0 {
			t.Fatalf("%v came back as %v", arrays[0], decoded)
		}
		want := cmp.Compare(slices.CompareFunc(arrays[0], arrays[1], order), 0)
		if got := bytes.Compare(encoded[0], encoded[1]); got != want {
			t.Fatalf("the bytes of %v and %v compare as %d, want %d", arrays[0], arrays[1], got, want)
		}
	}
}
