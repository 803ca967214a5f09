package types

import (
	"math"
	"math/bits"
	"strconv"
)

// Rounding says what becomes of digits that are dropped.
type Rounding uint8

// The roundings.
const (
	HalfAway   Rounding = iota // to the nearest, halves away from zero
	HalfEven                   // to the nearest, halves to the even neighbour
	TowardZero                 // cut
	Down                       // toward minus infinity
	Up                         // toward infinity
)

// Rescale returns v * 10^digits, rounded if digits is negative, and whether it fits.
func Rescale(v Int128, digits int, rounding Rounding) (Int128, bool) {
	switch {
	case digits == 0 || v.IsZero():
		return v, true
	case digits > MaxPrecision:
		return Int128{}, false
	case digits > 0:
		return v.Mul(Pow10Wide(digits))
	}
	// Past MaxPrecision digits the divisor is beyond twice any value, as the greatest uint128 is.
	divisor := uint128{math.MaxUint64, math.MaxUint64}
	if -digits <= MaxPrecision {
		divisor = Pow10Wide(-digits).magnitude()
	} else if v == MinInt128 {
		v.Lo++
	}
	quotient, remainder := v.magnitude().quoRem(divisor)
	if rounding.grows(v.Hi < 0, quotient, remainder, divisor) {
		quotient, _ = quotient.add(uint128{lo: 1})
	}
	return quotient.signed(v.Hi < 0)
}

// grows reports whether rounding adds one to the magnitude of a cut quotient.
func (r Rounding) grows(negative bool, quotient, remainder, divisor uint128) bool {
	rest := divisor.sub(remainder)
	switch r {
	case HalfAway:
		return !remainder.less(rest)
	case HalfEven:
		return rest.less(remainder) || (rest == remainder && quotient.lo&1 == 1)
	case Down, Up:
		return remainder != uint128{} && negative == (r == Down)
	default:
		return false
	}
}

// MulDecimals returns a * b / 10^drop, rounded half away from zero, and whether it fits.
func MulDecimals(a, b Int128, drop int) (Int128, bool) {
	if drop == 0 {
		return a.Mul(b)
	}
	product := multiplyWide(a.magnitude(), b.magnitude())
	// Only the last digit dropped decides the rounding.
	for rest := drop - 1; rest > 0; rest -= MaxPow10 {
		product.divideBy(uint64(Pow10(min(rest, MaxPow10))))
	}
	lastDigit := product.divideBy(10)
	rounded, ok := product.low().add(uint128{lo: lastDigit / 5})
	v, fits := rounded.signed(a.Hi^b.Hi < 0)
	return v, ok && fits && product.high() == uint128{}
}

// DivDecimals returns a * 10^raise / b, cut toward zero, and whether it fits. b must not be zero.
func DivDecimals(a, b Int128, raise int) (Int128, bool) {
	dividend, ok := raised(a, raise)
	divisor := b.magnitude()
	if !ok || !dividend.high().less(divisor) {
		return Int128{}, false
	}
	quotient, _ := dividend.quoRem(divisor)
	return quotient.signed(a.Hi^b.Hi < 0)
}

// AddDecimals returns (a * 10^raiseA + b * 10^raiseB) / 10^drop, rounded half away from zero,
// and whether it fits. With subtract it takes the difference. Each exponent is at most
// MaxPrecision.
func AddDecimals(a, b Int128, raiseA, raiseB, drop int, subtract bool) (Int128, bool) {
	x, _ := raised(a, raiseA)
	y, _ := raised(b, raiseB)
	negative := a.Hi < 0
	if sameSign := negative == (b.Hi < 0 != subtract); sameSign {
		x.add(y)
	} else if x.subtract(y) {
		negative = !negative
	}
	divisor := Pow10Wide(drop).magnitude()
	if !x.high().less(divisor) {
		return Int128{}, false
	}
	quotient, remainder := x.quoRem(divisor)
	ok := true
	if HalfAway.grows(negative, quotient, remainder, divisor) {
		quotient, ok = quotient.add(uint128{lo: 1})
	}
	v, fits := quotient.signed(negative)
	return v, ok && fits
}

// ModDecimals returns the remainder of a * 10^raiseA by b * 10^raiseB, with a's sign. At most
// one exponent is above zero, neither is above MaxPrecision, and b is not zero.
func ModDecimals(a, b Int128, raiseA, raiseB int) Int128 {
	divisor, ok := b.magnitude().mul(Pow10Wide(raiseB).magnitude())
	if !ok {
		return a
	}
	dividend, _ := raised(a, raiseA)
	_, high := dividend.high().quoRem(divisor)
	dividend[3], dividend[2] = high.hi, high.lo
	_, remainder := dividend.quoRem(divisor)
	v, _ := remainder.signed(a.Hi < 0)
	return v
}

// DecimalToFloat returns the float64 nearest to v / 10^scale.
func DecimalToFloat(v Int128, scale int) float64 {
	if scale == 0 {
		return v.Float64()
	}
	// One division of two exact floats is correctly rounded.
	if small, ok := v.Int64(); ok && small >= -1<<53 && small <= 1<<53 && scale <= MaxPow10 {
		return float64(small) / float64(Pow10(scale))
	}
	var buffer [48]byte
	f, _ := ParseFloat(AppendDecimal(buffer[:0], v, scale), Double)
	return f
}

// FloatToDecimal returns f * 10^scale rounded half away from zero, and whether it fits. It rounds
// the digits with which f of the given kind prints, so that 1.005 becomes 1.01.
func FloatToDecimal(f float64, kind Kind, scale int) (Int128, bool) {
	if kind == Double && scale <= MaxPow10 {
		if nearest, ok := ClearlyNearest(f * float64(Pow10(scale))); ok {
			return Int128From(nearest), true
		}
	}
	var buffer [32]byte
	return ParseDecimal(strconv.AppendFloat(buffer[:0], f, 'e', -1, floatBits(kind)), scale)
}

// ClearlyNearest returns the integer nearest to x, if a small error in x could not change it.
func ClearlyNearest(x float64) (int64, bool) {
	nearest := math.RoundToEven(x)
	return int64(nearest), math.Abs(x) < 1e13 && math.Abs(x-nearest) < 0.49
}

// uint256 holds its least significant word first.
type uint256 [4]uint64

func (u *uint256) low() uint128  { return uint128{hi: u[1], lo: u[0]} }
func (u *uint256) high() uint128 { return uint128{hi: u[3], lo: u[2]} }

func multiplyWide(a, b uint128) uint256 {
	low, high := uint256{a.lo, a.hi}, uint256{0, a.lo, a.hi}
	low.multiplyBy(b.lo)
	high.multiplyBy(b.hi)
	low.add(high)
	return low
}

// raised returns |v| * 10^digits and whether it fits.
func raised(v Int128, digits int) (uint256, bool) {
	m := v.magnitude()
	u, ok := uint256{m.lo, m.hi}, true
	for ; digits > 0 && ok; digits -= MaxPow10 {
		ok = u.multiplyBy(uint64(Pow10(min(digits, MaxPow10))))
	}
	return u, ok
}

func (u *uint256) multiplyBy(factor uint64) (fits bool) {
	var carry uint64
	for i, word := range u {
		hi, lo := bits.Mul64(word, factor)
		u[i], carry = bits.Add64(lo, carry, 0)
		carry += hi
	}
	return carry == 0
}

func (u *uint256) add(v uint256) {
	var carry uint64
	for i := range u {
		u[i], carry = bits.Add64(u[i], v[i], carry)
	}
}

// subtract sets u to |u - v| and reports whether v was greater.
func (u *uint256) subtract(v uint256) (negative bool) {
	negative = u.high().less(v.high()) || (u.high() == v.high() && u.low().less(v.low()))
	if negative {
		*u, v = v, *u
	}
	var borrow uint64
	for i := range u {
		u[i], borrow = bits.Sub64(u[i], v[i], borrow)
	}
	return negative
}

func (u *uint256) divideBy(divisor uint64) (remainder uint64) {
	for i := len(u) - 1; i >= 0; i-- {
		u[i], remainder = bits.Div64(remainder, u[i], divisor)
	}
	return remainder
}

// quoRem divides by a divisor that is greater than u.high().
func (u *uint256) quoRem(divisor uint128) (quotient, remainder uint128) {
	if u.high() == (uint128{}) {
		return u.low().quoRem(divisor)
	}
	if divisor.hi == 0 {
		wide := *u
		remainder.lo = wide.divideBy(divisor.lo)
		return wide.low(), remainder
	}
	// Both operands are huge, which is rare enough to go bit by bit.
	quotient, remainder = u.low(), u.high()
	for range 128 {
		overflow := remainder.hi>>63 == 1
		remainder = uint128{remainder.hi<<1 | remainder.lo>>63, remainder.lo<<1 | quotient.hi>>63}
		quotient = uint128{quotient.hi<<1 | quotient.lo>>63, quotient.lo << 1}
		if overflow || !remainder.less(divisor) {
			remainder = remainder.sub(divisor)
			quotient.lo |= 1
		}
	}
	return quotient, remainder
}
