package types

import (
	"math/big"
	"math/rand/v2"
	"testing"
)

func toBig(v Int128) *big.Int {
	high := new(big.Int).Lsh(big.NewInt(v.Hi), 64)
	return high.Add(high, new(big.Int).SetUint64(v.Lo))
}

func bigPow10(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

// scaled returns v * 10^digits.
func scaled(v Int128, digits int) *big.Rat {
	if digits < 0 {
		return new(big.Rat).SetFrac(toBig(v), bigPow10(-digits))
	}
	return new(big.Rat).SetInt(new(big.Int).Mul(toBig(v), bigPow10(digits)))
}

func roundRat(x *big.Rat, rounding Rounding) *big.Int {
	floor, rest := new(big.Int).DivMod(x.Num(), x.Denom(), new(big.Int))
	half := rest.Lsh(rest, 1).Cmp(x.Denom())
	up := map[Rounding]bool{
		HalfAway:   half > 0 || (half == 0 && x.Sign() > 0),
		HalfEven:   half > 0 || (half == 0 && floor.Bit(0) == 1),
		TowardZero: x.Sign() < 0,
		Up:         true,
	}[rounding]
	if up && !x.IsInt() {
		floor.Add(floor, big.NewInt(1))
	}
	return floor
}

// randomInt128 favours the edges: powers of ten and two, and their neighbours.
func randomInt128(r *rand.Rand) Int128 {
	var v Int128
	switch r.IntN(6) {
	case 0:
		v, _ = Pow10Wide(r.IntN(39)).Mul(Int128From(r.Int64N(6)))
	case 1:
		v = []Int128{MinInt128, {Lo: 1 << 63}, {Hi: 1}, {}}[r.IntN(4)]
	case 2:
		v.Lo = r.Uint64() >> r.IntN(64)
	default:
		v = Int128{Lo: r.Uint64(), Hi: r.Int64() >> r.IntN(64)}
	}
	if r.IntN(2) == 0 {
		v = v.negated()
	}
	v, _ = v.Add(Int128From(r.Int64N(3) - 1))
	return v
}

func TestArithmeticMatchesBigNumbers(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 20000 {
		a, b, m, n := randomInt128(r), randomInt128(r), r.IntN(39), r.IntN(39)
		check := func(name string, exact *big.Rat, rounding Rounding) func(Int128, bool) {
			return func(got Int128, ok bool) {
				want := roundRat(exact, rounding)
				fits := want.Cmp(toBig(MinInt128)) >= 0 && want.Cmp(toBig(MaxInt128)) <= 0
				if ok != fits || (ok && toBig(got).Cmp(want) != 0) {
					t.Fatalf("%s of %s, %s with %d, %d (rounding %d): got %s, %t; want %s", name, a, b, m, n, rounding, got, ok, want)
				}
			}
		}
		rat := func() *big.Rat { return new(big.Rat) }
		x, y := scaled(a, 0), scaled(b, 0)
		check("Add", rat().Add(x, y), Down)(a.Add(b))
		check("Sub", rat().Sub(x, y), Down)(a.Sub(b))
		check("Mul", rat().Mul(x, y), Down)(a.Mul(b))
		check("MulDecimals", rat().Mul(scaled(a, -m-n), y), HalfAway)(MulDecimals(a, b, m+n))
		check("AddDecimals", rat().Add(scaled(a, m-n), scaled(b, -n)), HalfAway)(AddDecimals(a, b, m, 0, n, false))
		check("AddDecimals subtracting", rat().Sub(scaled(a, -n), scaled(b, m-n)), HalfAway)(AddDecimals(a, b, 0, m, n, true))
		rounding := Rounding(r.IntN(5))
		check("Rescale", scaled(a, m-2*n), rounding)(Rescale(a, m-2*n, rounding))
		if want, _ := scaled(a, -m).Float64(); DecimalToFloat(a, m) != want {
			t.Fatalf("DecimalToFloat(%s, %d) = %g, want %g", a, m, DecimalToFloat(a, m), want)
		}
		check("Int128FromFloat", rat().SetFloat64(a.Float64()), TowardZero)(Int128FromFloat(a.Float64()))
		if b.IsZero() {
			continue
		}
		check("DivDecimals", rat().Quo(scaled(a, m+n), y), TowardZero)(DivDecimals(a, b, m+n))
		remainder := func(x, y *big.Rat) *big.Rat { return rat().SetInt(new(big.Int).Rem(x.Num(), y.Num())) }
		check("ModDecimals", remainder(scaled(a, m), y), Down)(ModDecimals(a, b, m, 0), true)
		check("ModDecimals of a raised divisor", remainder(x, scaled(b, m)), Down)(ModDecimals(a, b, 0, m), true)
	}
}

func TestFloatToDecimalRoundsThePrintedDigits(t *testing.T) {
	for _, c := range []struct {
		f     float64
		kind  Kind
		scale int
		want  string
	}{
		{1.005, Double, 2, "101"},
		{-0.125, Double, 2, "-13"},
		{float64(float32(0.1)), Float, 12, "100000000000"},
		{3e25, Double, 1, "300000000000000000000000000"},
	} {
		if got, ok := FloatToDecimal(c.f, c.kind, c.scale); !ok || got.String() != c.want {
			t.Errorf("FloatToDecimal(%g, %d) = %s, %t; want %s", c.f, c.scale, got, ok, c.want)
		}
	}
}

func TestWideProductsMatchBigOnes(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for range 20000 {
		a, b := Int128{Lo: r.Uint64(), Hi: int64(r.Uint64()) >> r.IntN(65)}, int64(r.Uint64())>>r.IntN(64)
		want, _ := new(big.Int).SetString(a.String(), 10)
		want.Mul(want, big.NewInt(b))
		if got, fits := a.Times(b); fits != (want.BitLen() < 128) || fits && got.String() != want.String() {
			t.Fatalf("%s * %d is %s, %t", a, b, got, fits)
		}
	}
}
