package types

import (
	"math"
	"math/bits"
)

// Int128 is a signed 128-bit integer in two's complement.
type Int128 struct {
	Lo uint64
	Hi int64
}

// The bounds of Int128.
var (
	MinInt128 = Int128{Hi: math.MinInt64}
	MaxInt128 = Int128{Lo: math.MaxUint64, Hi: math.MaxInt64}
)

// Int128From widens v.
func Int128From(v int64) Int128 { return Int128{Lo: uint64(v), Hi: v >> 63} }

// Int64 returns a as an int64, and whether it fits.
func (a Int128) Int64() (int64, bool) { return int64(a.Lo), a.Hi == int64(a.Lo)>>63 }

// IsZero reports whether a is 0.
func (a Int128) IsZero() bool { return a.Lo|uint64(a.Hi) == 0 }

// Sign returns -1, 0 or 1.
func (a Int128) Sign() int { return a.Cmp(Int128{}) }

// Less reports whether a < b.
func (a Int128) Less(b Int128) bool { return a.Hi < b.Hi || (a.Hi == b.Hi && a.Lo < b.Lo) }

// Cmp returns -1, 0 or 1 as a is less than, equal to or greater than b.
func (a Int128) Cmp(b Int128) int {
	switch {
	case a == b:
		return 0
	case a.Less(b):
		return -1
	default:
		return 1
	}
}

// Add returns a + b, wrapped, and whether it fits.
func (a Int128) Add(b Int128) (Int128, bool) {
	lo, carry := bits.Add64(a.Lo, b.Lo, 0)
	hi := a.Hi + b.Hi + int64(carry)
	return Int128{lo, hi}, (hi^a.Hi)&(hi^b.Hi) >= 0
}

// Sub returns a - b, wrapped, and whether it fits.
func (a Int128) Sub(b Int128) (Int128, bool) {
	lo, borrow := bits.Sub64(a.Lo, b.Lo, 0)
	hi := a.Hi - b.Hi - int64(borrow)
	return Int128{lo, hi}, (a.Hi^b.Hi)&(hi^a.Hi) >= 0
}

// Neg returns -a and whether it fits.
func (a Int128) Neg() (Int128, bool) { return Int128{}.Sub(a) }

func (a Int128) negated() Int128 {
	n, _ := a.Neg()
	return n
}

// Product returns a * b.
func Product(a, b int64) Int128 {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	return Int128{Lo: lo, Hi: int64(hi) - a&(b>>63) - b&(a>>63)}
}

// Times returns a * b, wrapped, and whether it fits.
func (a Int128) Times(b int64) (Int128, bool) {
	low := Product(int64(a.Lo), b) // as if Lo were signed, for which Hi makes up
	high := Product(a.Hi, b)
	high, _ = high.Add(Int128From(b & (int64(a.Lo) >> 63)))
	high, _ = high.Add(Int128From(low.Hi))
	upper, fits := high.Int64()
	return Int128{low.Lo, upper}, fits
}

// Mul returns a * b and whether it fits.
func (a Int128) Mul(b Int128) (Int128, bool) {
	if x, y := int64(a.Lo), int64(b.Lo); a.Hi == x>>63 && b.Hi == y>>63 {
		return Product(x, y), true
	}
	product, ok := a.magnitude().mul(b.magnitude())
	v, fits := product.signed(a.Hi^b.Hi < 0)
	return v, ok && fits
}

// Float64 returns the float64 nearest to a.
func (a Int128) Float64() float64 {
	if v, ok := a.Int64(); ok {
		return float64(v)
	}
	m := a.magnitude()
	// Keep the top 64 bits, and fold the rest into the last so that ties round correctly.
	dropped := bits.Len64(m.hi)
	top := m.hi<<(64-dropped) | m.lo>>dropped
	if m.lo<<(64-dropped) != 0 {
		top |= 1
	}
	return math.Copysign(math.Ldexp(float64(top), dropped), float64(a.Hi))
}

// Int128FromFloat cuts f toward zero, and reports whether the result fits.
func Int128FromFloat(f float64) (Int128, bool) {
	size := math.Abs(f)
	if size < 1<<63 {
		return Int128From(int64(f)), true
	}
	if !(size <= 1<<127) {
		return Int128{}, false
	}
	return uint128{hi: uint64(size / (1 << 64)), lo: uint64(math.Mod(size, 1<<64))}.signed(f < 0)
}

// uint128 is the magnitude of an Int128.
type uint128 struct{ hi, lo uint64 }

func (a Int128) magnitude() uint128 {
	if a.Hi < 0 {
		a = a.negated()
	}
	return uint128{hi: uint64(a.Hi), lo: a.Lo}
}

func (u uint128) signed(negative bool) (Int128, bool) {
	v := Int128{Lo: u.lo, Hi: int64(u.hi)}
	if negative {
		return v.negated(), v.Hi >= 0 || v == MinInt128
	}
	return v, v.Hi >= 0
}

func (u uint128) less(v uint128) bool { return u.hi < v.hi || (u.hi == v.hi && u.lo < v.lo) }

func (u uint128) add(v uint128) (uint128, bool) {
	lo, carry := bits.Add64(u.lo, v.lo, 0)
	hi, carry := bits.Add64(u.hi, v.hi, carry)
	return uint128{hi, lo}, carry == 0
}

func (u uint128) sub(v uint128) uint128 {
	lo, borrow := bits.Sub64(u.lo, v.lo, 0)
	return uint128{u.hi - v.hi - borrow, lo}
}

func (u uint128) mul(v uint128) (uint128, bool) {
	hi, lo := bits.Mul64(u.lo, v.lo)
	if u.hi|v.hi == 0 {
		return uint128{hi, lo}, true
	}
	if v.hi != 0 {
		u, v = v, u
	}
	over, cross := bits.Mul64(u.hi, v.lo)
	hi, carry := bits.Add64(hi, cross, 0)
	return uint128{hi, lo}, v.hi|over|carry == 0
}

func (u uint128) quoRem(v uint128) (quotient, remainder uint128) {
	if v.hi == 0 {
		if u.hi >= v.lo {
			quotient.hi, u.hi = u.hi/v.lo, u.hi%v.lo
		}
		quotient.lo, remainder.lo = bits.Div64(u.hi, u.lo, v.lo)
		return quotient, remainder
	}
	// Estimate from the divisor's top 64 bits; after the decrement the estimate is at most one short.
	shift := bits.LeadingZeros64(v.hi)
	estimate, _ := bits.Div64(u.hi>>1, u.hi<<63|u.lo>>1, v.hi<<shift|v.lo>>(64-shift))
	quotient.lo = max(estimate>>(63-shift), 1) - 1
	product, _ := v.mul(quotient)
	remainder = u.sub(product)
	if !remainder.less(v) {
		quotient.lo++
		remainder = remainder.sub(v)
	}
	return quotient, remainder
}

var powersOfTen = func() (powers [MaxPrecision + 1]Int128) {
	powers[0] = Int128From(1)
	for i := 1; i < len(powers); i++ {
		powers[i], _ = powers[i-1].Mul(Int128From(10))
	}
	return powers
}()

// MaxPow10 is the greatest exponent that Pow10 takes.
const MaxPow10 = 18

// Pow10 returns 10^n for n from 0 to MaxPow10.
func Pow10(n int) int64 { return int64(powersOfTen[:MaxPow10+1][n].Lo) }

// Pow10Wide returns 10^n for n from 0 to MaxPrecision.
func Pow10Wide(n int) Int128 { return powersOfTen[n] }
