package aggregate

import (
	"math"
	"strings"
	"testing"

	"tidemark/internal/types"
	"tidemark/internal/types/sketch"
	"tidemark/internal/vector"
)

func TestResultTypes(t *testing.T) {
	of := types.Of
	for _, c := range []struct {
		name      string
		arg, want types.Type
	}{
		{"SUM", of(types.Boolean), of(types.BigInt)},
		{"sum", of(types.Int), of(types.BigInt)},
		{"sum", of(types.BigInt), of(types.LargeInt)},
		{"sum", types.DecimalOf(12, 2), types.DecimalOf(38, 2)},
		{"sum", of(types.String), of(types.Double)},
		{"avg", of(types.Int), of(types.Double)},
		{"avg", types.DecimalOf(12, 2), types.DecimalOf(38, 4)},
		{"avg", types.DecimalOf(12, 6), types.DecimalOf(38, 6)},
		{"max", types.DateTimeOf(3), types.DateTimeOf(3)},
		{"any_value", of(types.Bitmap), of(types.Bitmap)},
		{"ndv", of(types.Date), of(types.BigInt)},
	} {
		if f, err := Resolve(c.name, []types.Type{c.arg}, false); err != nil || f.Result != c.want {
			t.Errorf("%s(%s) gives %v and %v, want %s", c.name, c.arg, f, err, c.want)
		}
	}
}

func TestWrongArgumentsAreRefused(t *testing.T) {
	for name, kinds := range map[string][]types.Kind{
		"sum": {types.Date}, "avg": {}, "min": {types.HLL}, "count": {types.Int, types.Int},
		"bitmap_union": {types.Int}, "hll_union_agg": {types.Bitmap}, "ndv": {types.Bitmap}, "no_such": {},
	} {
		var args []types.Type
		for _, kind := range kinds {
			args = append(args, types.Of(kind))
		}
		if _, err := Resolve(name, args, false); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s%v gives %v", name, args, err)
		}
	}
}

// Two states get the overlapping ranges 0..60 and 40..100 in group 1, and nothing in group 0.
func TestSetsMerge(t *testing.T) {
	member := func(n int) types.Value { return types.Value{Bytes: string(sketch.AppendMember(nil, uint64(n)))} }
	hashed := func(n int) types.Value { return types.Value{Bytes: string(sketch.AppendHashed(nil, []byte{byte(n)}))} }
	for _, c := range []struct {
		name  string
		kind  types.Kind
		value func(n int) types.Value
		want  int64
	}{
		{"count", types.Bitmap, member, 100},
		{"count", types.HLL, hashed, 100},
		{"ndv", types.Int, func(n int) types.Value { return types.IntValue(int64(n / 2)) }, 50},
		{"ndv", types.String, member, 100},
		{"ndv", types.Double, func(n int) types.Value { return types.Value{Float: math.Copysign(0, float64(n-50))} }, 1},
	} {
		f, err := Resolve(c.name, []types.Type{types.Of(c.kind)}, true)
		if err != nil {
			t.Fatal(err)
		}
		var b vector.Builder
		states := []State{f.NewState(), f.NewState()}
		for i, state := range states {
			b.Reset(f.Params[0].Class())
			groups := make([]uint32, 60)
			for row := range groups {
				b.AppendValue(c.value(40*i + row))
				groups[row] = 1
			}
			state.Grow(2)
			if err := state.Add([]*vector.Vector{b.View()}, groups); err != nil {
				t.Fatal(err)
			}
		}
		states[0].Merge(states[1], []uint32{0, 1}, []uint32{0, 1})
		b.Reset(types.Integral)
		if err := states[0].Finish(&b, 0, 2); err != nil {
			t.Fatal(err)
		}
		if got := b.View(); got.Int(0) != 0 || got.Int(1) != c.want {
			t.Errorf("%s of %s gives %d and %d, want 0 and %d", c.name, c.kind, got.Int(0), got.Int(1), c.want)
		}
	}
}
