package vector_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/vectortest"
)

func TestBothFormsHoldTheSameValues(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 1))
	var decoder vector.Decoder
	var packer vector.Packer
	var builder vector.Builder
	var extractor vector.Extractor
	var copied, encoded vector.Vector
	for range 600 {
		typ := vectortest.TypeOfDepth(random, 3)
		values := vectortest.ValuesOf(random, typ, 1+random.IntN(70))
		v := vectortest.AnyForm(random, typ, values)
		check := func(what string, got *vector.Vector, want []types.Value) {
			t.Helper()
			if fault := vectortest.Mismatch(got, want); fault != "" {
				t.Fatalf("%s of %s: %s", what, typ, fault)
			}
		}
		v = decoder.Decode(typ, v, nil)
		check("decoding", v, values)
		encoded.Encode(v, nil, math.MaxInt)
		check("encoding", &encoded, values)

		from := random.IntN(len(values))
		copied.Slice(v, from, len(values))
		check("a slice", &copied, values[from:])
		rows, chosen := make([]uint32, random.IntN(100)), []types.Value{}
		for i := range rows {
			rows[i] = uint32(random.IntN(len(values)))
			chosen = append(chosen, values[rows[i]])
		}
		copied.Gather(v, rows)
		check("gathering", &copied, chosen)
		check("extracting", extractor.Extract(v, rows), chosen)
		builder.Reset(types.Bytes)
		builder.Append(v)
		builder.AppendRows(v, rows)
		check("building", builder.Pack(), slices.Concat(values, chosen))

		if v.Layout == vector.Lists {
			wanted := vector.Mask(nil).Filled(v.Len)
			wanted.AndNot(v.Nulls)
			packer.Pack(v, wanted, func(int) bool { return true })
			copied.SetLists(packer.Offsets, packer.Parts...)
			copied.Nulls = v.Nulls
			check("packing", &copied, values)
			if packer.Parts[0].Len != packer.Total() || packer.Offsets[0] != 0 {
				t.Fatalf("packing %s leaves unused elements", typ)
			}
		}
	}
}

func TestEncodingStopsWhereRoomEnds(t *testing.T) {
	var elements, lists, encoded vector.Vector
	elements.SetInts([]int64{1, 1, 1}, 1, 1)
	lists.SetExtents([]uint32{0, 0, 0, 0}, []uint32{3, 3, 3, 3}, &elements)
	if next := encoded.Encode(&lists, vector.Mask{0b1101}, 7); next != 3 || len(encoded.Data) != 12 || encoded.Len != 4 {
		t.Errorf("stopped at row %d of %d, with %d bytes", next, encoded.Len, len(encoded.Data))
	}
}

// compareArrays orders two arrays by their elements, and so without their own bytes.
func compareArrays(t types.Type, a, b types.Value) int {
	if t.Kind != types.Array || a.Null || b.Null {
		return types.Compare(t.Class(), a, b)
	}
	elements := func(array types.Value) (all []types.Value) {
		part := new(vector.Decoder).Decode(t, vector.Const(types.Bytes, array, 1), nil).Nest.Parts[0]
		for i := range part.Len {
			all = append(all, part.Value(i))
		}
		return all
	}
	return slices.CompareFunc(elements(a), elements(b), func(x, y types.Value) int { return compareArrays(t.Element(), x, y) })
}

func TestNestedArraysSortAsTheirBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 2))
	for range 3000 {
		typ := types.ArrayOf(types.ArrayOf(vectortest.TypeOfDepth(random, 0)))
		pair := vectortest.ValuesOf(random, typ, 2)
		if got, want := types.Compare(types.Bytes, pair[0], pair[1]), compareArrays(typ, pair[0], pair[1]); got != want {
			t.Fatalf("%scompare as %d, want %d", vectortest.Describe(typ, pair...), got, want)
		}
	}
}

func TestNestedTextReadsBack(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 3))
	for range 3000 {
		typ := vectortest.TypeOfDepth(random, 4)
		value := vectortest.ValuesOf(random, typ, 1)[0]
		text := types.AppendText(nil, typ, value)
		if got, err := types.Parse(typ, text, types.ParseOptions{}); !value.Null && (err != nil || got != value) {
			t.Fatalf("%s %q reads as %s and %v", typ, text, vectortest.Describe(typ, got), err)
		}
	}
}
