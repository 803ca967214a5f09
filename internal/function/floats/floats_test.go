package floats

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
)

var edges = []float64{0, math.Copysign(0, -1), 1, -1, 0.5, -2.5, 3, 0.5 - 0x1p-54, 1<<52 + 1, 1e300, -1e-300, math.Inf(1), math.Inf(-1), math.NaN()}

func randomFloat(r *rand.Rand) float64 {
	switch r.IntN(4) {
	case 0:
		return edges[r.IntN(len(edges))]
	case 1:
		return 1 + math.Ldexp(r.Float64()-0.5, -r.IntN(50))
	case 2:
		return float64(r.IntN(2000)-500) / 10
	default:
		return math.Ldexp(r.Float64()-0.2, r.IntN(120)-60)
	}
}

func TestResultsAreNearTheStandardLibrarys(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 200_000 {
		x, y := randomFloat(r), randomFloat(r)
		check := func(name string, got, want, tolerance float64) {
			same := math.Float64bits(got) == math.Float64bits(want) || math.IsNaN(got) && math.IsNaN(want)
			if !same && !(tolerance > 0 && math.Abs(got-want) <= tolerance*math.Abs(want)) {
				t.Fatalf("%s of %v and %v is %v, not %v", name, x, y, got, want)
			}
		}
		check("Log", Log(x), math.Log(x), 3e-16)
		check("Log2", Log2(x), math.Log(x)/math.Ln2, 6e-16)
		check("Log10", Log10(x), math.Log(x)/math.Ln10, 6e-16)
		check("Exp", Exp(x), math.Exp(x), 5e-16)
		// The error of math.Pow grows with y, and with the logarithm of x.
		check("Pow", Pow(x, y), math.Pow(x, y), 1e-15*(2+min(math.Abs(y), 1e14)+math.Abs(math.Log(math.Abs(x)))))
		check("Mod", Mod(x, y), math.Mod(x, y), 0)
		check("Round", Round(x), math.Round(x), 0)
	}
}

func TestExactResultsAreExact(t *testing.T) {
	for n := -300; n <= 300; n++ {
		if Log10(math.Pow10(n)) != float64(n) || Log2(math.Ldexp(1, n)) != float64(n) || Pow(2, float64(n)) != math.Ldexp(1, n) {
			t.Fatalf("a power or a logarithm is not exact for %d", n)
		}
	}
	for base := int64(-300); base <= 300; base++ {
		for n := range int64(40) {
			power := new(big.Int).Exp(big.NewInt(base), big.NewInt(n), nil)
			want, accuracy := power.Float64()
			if got := Pow(float64(base), float64(n)); got != want && (accuracy == big.Exact || math.Nextafter(got, want) != want) {
				t.Fatalf("%d to the power of %d is %v, not %v", base, n, got, want)
			}
		}
	}
}
