package calc

import (
	"math"
	"math/rand/v2"
	"testing"

	"tidemark/internal/types"
	"tidemark/internal/vector"
)

func randomInts(r *rand.Rand, rows int) *vector.Vector {
	var b vector.Builder
	b.Reset(types.Integral)
	base, shift := int64(r.Uint64())>>r.IntN(64)*r.Int64N(2), r.IntN(65)
	for range rows {
		b.AppendWide(types.Int128From(base + int64(r.Uint64())>>shift/5*5))
	}
	return b.Pack()
}

func TestTheCalculatorIsRightOrUnproven(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	var c Calculator
	proven := 0
	for range 4000 {
		rows, digits, rounding := 1+r.IntN(130), r.IntN(24)-20, types.Rounding(r.IntN(5))
		x, divisor := randomInts(r, rows), 1+r.Int64N(1<<r.IntN(62))
		check := func(name string, compute func() *vector.Vector, want func(v int64) types.Int128) {
			c.Reset(rows)
			got := compute()
			for row := 0; row < rows && !c.Unproven; row++ {
				if v := got.Int(row); got.Wide(row) != want(x.Int(row)) || v < got.Min || v > got.Max {
					t.Fatalf("%s of %d with %d, %d digits and rounding %d is %d", name, x.Int(row), divisor, digits, rounding, v)
				}
				proven++
			}
		}
		check("rescaled", func() *vector.Vector { return c.Rescaled(x, digits, rounding) }, func(v int64) types.Int128 {
			rescaled, _ := types.Rescale(types.Int128From(v), digits, rounding)
			return rescaled
		})
		check("cycle", func() *vector.Vector { return c.Cycle(x, divisor) }, func(v int64) types.Int128 {
			_, rest := types.FloorDiv(v, divisor)
			return types.Int128From(rest)
		})
		check("remainder", func() *vector.Vector { return c.Remainder(x, c.Constant(-divisor)) },
			func(v int64) types.Int128 { return types.Int128From(v % -divisor) })
		check("size", func() *vector.Vector { return c.Size(x) }, func(v int64) types.Int128 { return types.Int128From(max(v, -v)) })
	}
	if proven < 500_000 {
		t.Errorf("only %d rows were proven", proven)
	}
}

func TestReciprocalsDivideExactly(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 100000 {
		divisor := max(r.Int64()>>r.IntN(63), 1)
		multiple := r.Int64() / divisor * divisor
		for _, dividend := range []int64{0, math.MaxInt64, multiple, max(multiple-1, 0)} {
			if got := reciprocalOf(divisor).divide(dividend); got != dividend/divisor {
				t.Fatalf("%d / %d gives %d", dividend, divisor, got)
			}
		}
	}
}
