package vector_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/vectortest"
)

// The same vectors and builder are filled again and again, as operators do.
func TestCopyingKeepsValues(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var builder vector.Builder
	var reused, packed vector.Vector
	var extractor vector.Extractor
	for round := range 400 {
		check := func(what string, v *vector.Vector, want []types.Value) {
			t.Helper()
			if mismatch := vectortest.Mismatch(v, want); mismatch != "" {
				t.Fatalf("round %d, %s: %s", round, what, mismatch)
			}
		}
		class := vectortest.Class(random)
		builder.Reset(class)
		var all []types.Value
		for range 1 + random.IntN(3) {
			values := vectortest.Values(random, class, 1+random.IntN(1<<random.IntN(12)))
			source := vectortest.Vector(random, class, values)
			rows, picked := make([]uint32, random.IntN(len(values)+2)), []types.Value(nil)
			for i := range rows {
				rows[i] = uint32(random.IntN(len(values)))
				picked = append(picked, values[rows[i]])
			}
			reused.Gather(source, rows)
			check("Gather", &reused, picked)
			check("Extract", extractor.Extract(source, rows), picked)

			if source.Compressible() {
				live, kept := vector.NewMask(len(values)), []types.Value(nil)
				for _, row := range rows {
					live.Set(int(row))
				}
				for row := range live.All() {
					kept = append(kept, values[row])
				}
				reused.Compress(source, live, len(kept))
				check("Compress", &reused, kept)
			}

			from := random.IntN(len(values))
			to := from + random.IntN(len(values)-from+1)
			reused.Slice(source, from, to)
			check("Slice", &reused, values[from:to])
			builder.Append(&reused)
			builder.AppendRows(source, rows)
			all = slices.Concat(all, values[from:to], picked)
			check("the source", source, values)
		}
		check("View", builder.View(), all)
		builder.PackInto(&packed)
		check("PackInto", &packed, all)
	}
}

func TestPackIsNarrow(t *testing.T) {
	var builder vector.Builder
	builder.Reset(types.Integral)
	builder.AppendNull()
	builder.AppendWide(types.Int128From(1 << 40))
	builder.AppendWide(types.Int128From(1<<40 + 255))
	if v := builder.Pack(); v.Width != 1 {
		t.Errorf("a range of 256 with a NULL takes %d bytes a row", v.Width)
	}
	builder.Reset(types.Bytes)
	for i := range 1000 {
		builder.AppendBytes([]byte(strconv.Itoa(i % 3)))
	}
	if v := builder.Pack(); v.Layout != vector.Dict || v.Width != 1 || v.Dict.Len != 3 {
		t.Errorf("three strings pack to layout %d of width %d", v.Layout, v.Width)
	}
}

func TestALongRepeatedStringIsNotCopiedOut(t *testing.T) {
	var builder vector.Builder
	builder.Reset(types.Bytes)
	long := []byte(strings.Repeat("x", 100_000))
	for i := range 6000 {
		if i%3 == 0 {
			builder.AppendBytes(long)
		} else {
			builder.AppendBytes([]byte(strconv.Itoa(i)))
		}
	}
	if size := builder.Pack().Size(); size > 1<<20 {
		t.Errorf("the vector takes %d bytes", size)
	}

	builder.Reset(types.Bytes)
	for i := range 6000 { // so varied that the builder gives up its dictionary
		builder.AppendBytes([]byte(strconv.Itoa(i)))
	}
	builder.Append(vector.Const(types.Bytes, types.Value{Bytes: string(long)}, 2000))
	if v := builder.Pack(); v.Size() > 1<<20 || string(v.Bytes(5999)) != "5999" || len(v.Bytes(6000)) != len(long) {
		t.Errorf("after distinct strings the vector takes %d bytes, or has lost some", v.Size())
	}
}
