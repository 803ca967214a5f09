package page

import (
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/wire"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/vectortest"
)

func randomPage(random *rand.Rand, rows int) ([]byte, []types.Value) {
	class := vectortest.Class(random)
	values := vectortest.Values(random, class, rows)
	var w wire.Writer
	style := Style{Compression: catalog.Compression(random.IntN(2)), Seekable: random.IntN(2) == 0, Hasty: random.IntN(2) == 0}
	AppendAs(&w, vectortest.Vector(random, class, values), style)
	return w, values
}

func TestPagesReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for round := range 2000 {
		encoded, values := randomPage(random, 1+random.IntN(1<<random.IntN(13)))
		r := wire.NewReader(encoded)
		if mismatch := vectortest.Mismatch(Read(r), values); r.Err() != nil || mismatch != "" {
			t.Fatalf("round %d: %v %s", round, r.Err(), mismatch)
		}
		for _, row := range []int{0, random.IntN(len(values)), len(values) - 1} {
			requireRow(t, encoded, values, row)
		}
	}
}

func requireRow(t *testing.T, encoded []byte, values []types.Value, row int) {
	t.Helper()
	var v vector.Vector
	r := wire.NewReader(encoded)
	ReadRow(r, &v, len(values), row)
	if mismatch := vectortest.Mismatch(&v, values[row:row+1]); r.Err() != nil || mismatch != "" {
		t.Fatalf("row %d of %d: %v %s", row, len(values), r.Err(), mismatch)
	}
}

func TestRowsAcrossPieces(t *testing.T) {
	var v vector.Vector
	var values []types.Value
	v.ResetStrings()
	for row, size := range []int{pieceBytes, 0, 5, 2 * pieceBytes, pieceBytes - 5, 0, 7, 0} {
		text := strings.Repeat(strconv.Itoa(row), size)
		v.AppendString([]byte(text))
		values = append(values, types.Value{Bytes: text})
	}
	var w wire.Writer
	if AppendAs(&w, &v, Style{Seekable: true}); len(w) > pieceBytes {
		t.Errorf("the page takes %d bytes", len(w))
	}
	if mismatch := vectortest.Mismatch(Read(wire.NewReader(w)), values); mismatch != "" {
		t.Error(mismatch)
	}
	for row := range values {
		requireRow(t, w, values, row)
	}
}

func TestEncodingsAreCompact(t *testing.T) {
	const rows = vector.BatchRows
	for name, c := range map[string]struct {
		value func(row int64) int64
		bits  int
	}{
		"frame of reference": {func(row int64) int64 { return 1e12 + row*7919%1000 }, 10},
		"delta":              {func(row int64) int64 { return row*1000 + row*7919%8 }, 4},
		"run length":         {func(row int64) int64 { return (row / 500) << 50 }, 1},
	} {
		var builder vector.Builder
		builder.Reset(types.Integral)
		for row := range int64(rows) {
			builder.AppendValue(types.IntValue(c.value(row)))
		}
		var w wire.Writer
		if Append(&w, builder.Pack(), catalog.LZ4); len(w) > rows*c.bits/8+32 {
			t.Errorf("%s takes %d bytes, want about %d bits a row", name, len(w), c.bits)
		}
	}
}

func FuzzRead(f *testing.F) {
	random := rand.New(rand.NewPCG(4, 4))
	for range 40 {
		encoded, _ := randomPage(random, 1+random.IntN(200))
		f.Add(encoded)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r := wire.NewReader(data)
		v := Read(r)
		if r.Err() != nil && !errors.Is(r.Err(), wire.ErrCorrupt) || v.Len > MaxRows {
			t.Errorf("got %d rows and %v", v.Len, r.Err())
		}
		row := wire.NewReader(data)
		if ReadRow(row, new(vector.Vector), max(v.Len, 1), v.Len/2); row.Err() != nil && !errors.Is(row.Err(), wire.ErrCorrupt) {
			t.Errorf("one row gave %v", row.Err())
		}
	})
}
