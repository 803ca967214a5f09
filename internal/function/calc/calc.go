// Package calc does arithmetic on whole columns of narrow integers, and proves from their bounds that
// none of it overflows.
package calc

import (
	"math"
	"math/bits"

	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// Calculator does arithmetic on all rows of Ints at once. Each result is as narrow as the bounds of
// its operands allow. Once those fail to prove that 64 bits are enough, results mean nothing.
type Calculator struct {
	Unproven bool
	rows     int

	vectors []*vector.Vector
	used    int
	mask    vector.Mask
	widened [2][]int64
}

// Reset reclaims all results so far.
func (c *Calculator) Reset(rows int) { c.rows, c.Unproven, c.used = rows, false, 0 }

func (c *Calculator) next() *vector.Vector {
	if c.used == len(c.vectors) {
		c.vectors = append(c.vectors, new(vector.Vector))
	}
	c.used++
	return c.vectors[c.used-1]
}

// bounded returns a vector to fill.
func (c *Calculator) bounded(s Span) *vector.Vector {
	if !s.Known || c.Unproven {
		c.Unproven, s = true, Exactly(1)
	}
	v := c.next()
	v.ResetInts(c.rows, s.Least, s.Greatest)
	return v
}

// Constant returns n in every row.
func (c *Calculator) Constant(n int64) *vector.Vector { return c.bounded(Exactly(n)) }

// Measured returns v with bounds that are attained, if its own may be loose.
func (c *Calculator) Measured(v *vector.Vector) *vector.Vector {
	if v.Layout != vector.Ints || v.Width < 8 {
		return v
	}
	view := c.next()
	view.View(v)
	view.FitBounds()
	return view
}

func (c *Calculator) combine(op kernel.Operation, a, b *vector.Vector, bounds Span) *vector.Vector {
	v := c.bounded(bounds)
	if v.Width > 0 {
		kernel.Combine(op, v.Lanes(), a.Lanes(), b.Lanes(), c.rows)
	}
	return v
}

// Plus returns a + b.
func (c *Calculator) Plus(a, b *vector.Vector) *vector.Vector {
	if a.IsConst() {
		a, b = b, a
	}
	return c.shift(kernel.Add, a, b, SpanOf(a).Plus(SpanOf(b)))
}

// Minus returns a - b.
func (c *Calculator) Minus(a, b *vector.Vector) *vector.Vector {
	return c.shift(kernel.Subtract, a, b, SpanOf(a).minus(SpanOf(b)))
}

// shift is combine, but a constant moves only the base of narrow values.
func (c *Calculator) shift(op kernel.Operation, a, b *vector.Vector, bounds Span) *vector.Vector {
	if !b.IsConst() || !bounds.Known || a.Width == 8 && b.Min != 0 {
		return c.combine(op, a, b, bounds)
	}
	v := c.next()
	v.View(a)
	v.Min, v.Max = bounds.Least, bounds.Greatest
	return v
}

// Times returns a * b.
func (c *Calculator) Times(a, b *vector.Vector) *vector.Vector {
	return c.combine(kernel.Multiply, a, b, SpanOf(a).Times(SpanOf(b)))
}

// Scaled returns a * factor.
func (c *Calculator) Scaled(a *vector.Vector, factor int64) *vector.Vector {
	if factor == 1 {
		return a
	}
	return c.Times(a, c.Constant(factor))
}

// Raised multiplies by a power of ten.
func (c *Calculator) Raised(a *vector.Vector, digits int) *vector.Vector {
	if digits > types.MaxPow10 {
		return c.GiveUp()
	}
	return c.Scaled(a, types.Pow10(digits))
}

// Least returns the lesser in each row.
func (c *Calculator) Least(a, b *vector.Vector) *vector.Vector {
	return c.combine(kernel.Least, a, b, Span{min(a.Min, b.Min), min(a.Max, b.Max), true})
}

// Greatest returns the greater in each row.
func (c *Calculator) Greatest(a, b *vector.Vector) *vector.Vector {
	return c.combine(kernel.Greatest, a, b, Span{max(a.Min, b.Min), max(a.Max, b.Max), true})
}

// Size returns absolute values.
func (c *Calculator) Size(a *vector.Vector) *vector.Vector {
	if a.Min >= 0 {
		return a
	}
	negated := c.Scaled(a, -1)
	return c.combine(kernel.Greatest, a, negated, Span{max(negated.Min, 0), max(a.Max, negated.Max), true})
}

// Within marks the rows in a range, until the next call.
func (c *Calculator) Within(a *vector.Vector, least, greatest int64) vector.Mask {
	c.mask = c.mask.Within(a, least, greatest)
	return c.mask
}

// Choose gives a at the rows of mask, and b at the others.
func (c *Calculator) Choose(mask vector.Mask, a, b *vector.Vector) *vector.Vector {
	v := c.bounded(Span{min(a.Min, b.Min), max(a.Max, b.Max), true})
	kernel.Choose(v.Lanes(), a.Lanes(), b.Lanes(), mask, c.rows)
	return v
}

// Quotient cuts toward zero. No row of b may be zero.
func (c *Calculator) Quotient(a, b *vector.Vector) *vector.Vector {
	bounds := SpanOf(a).withNegations()
	if b.Min > 0 {
		bounds = Span{min(a.Min/b.Min, a.Min/b.Max), max(a.Max/b.Min, a.Max/b.Max), true}
	}
	return c.divide(kernel.Quotient, a, b, bounds)
}

// Remainder has the sign of a. No row of b may be zero.
func (c *Calculator) Remainder(a, b *vector.Vector) *vector.Vector {
	divisors := SpanOf(b).withNegations()
	largest := divisors.Greatest - 1
	return c.divide(kernel.Remainder, a, b, Span{max(min(a.Min, 0), -largest), min(max(a.Max, 0), largest), divisors.Known})
}

func (c *Calculator) divide(op kernel.Operation, a, b *vector.Vector, bounds Span) *vector.Vector {
	if !bounds.Known || c.Unproven || SpanOf(a).IsSmall() && SpanOf(b).IsSmall() {
		return c.combine(op, a, b, bounds)
	}
	v := c.next()
	out, dividends := v.ResetInt64s(c.rows), a.Int64s(&c.widened[0])
	v.Min, v.Max = bounds.Least, bounds.Greatest
	if b.IsConst() && b.Min > 0 && a.Min > math.MinInt64 {
		by := reciprocalOf(b.Min)
		for i, x := range dividends {
			sign := x >> 63
			out[i] = by.divide(x^sign-sign) ^ sign - sign
		}
	} else {
		for i, divisor := range b.Int64s(&c.widened[1]) {
			out[i] = dividends[i] / divisor
		}
	}
	if op == kernel.Remainder {
		kernel.Combine(kernel.Multiply, v.Lanes(), v.Lanes(), b.Lanes(), c.rows)
		kernel.Combine(kernel.Subtract, v.Lanes(), a.Lanes(), v.Lanes(), c.rows)
	}
	return v
}

// Floor divides by a positive number, and rounds down. It counts from a multiple below all rows.
func (c *Calculator) Floor(a *vector.Vector, divisor int64) *vector.Vector {
	if divisor == 1 {
		return a
	}
	first, _ := types.FloorDiv(a.Min, divisor)
	base, by := c.Constant(first), c.Constant(divisor)
	return c.Plus(c.Quotient(c.Minus(a, c.Times(base, by)), by), base)
}

// Cycle gives what floor leaves over, which is never negative.
func (c *Calculator) Cycle(a *vector.Vector, divisor int64) *vector.Vector {
	first, _ := types.FloorDiv(a.Min, divisor)
	by := c.Constant(divisor)
	return c.Remainder(c.Minus(a, c.Times(c.Constant(first), by)), by)
}

// Rescaled is types.Rescale.
func (c *Calculator) Rescaled(a *vector.Vector, digits int, rounding types.Rounding) *vector.Vector {
	switch {
	case digits >= 0:
		return c.Raised(a, digits)
	case -digits > types.MaxPow10:
		return c.GiveUp()
	}
	unit := types.Pow10(-digits)
	switch rounding {
	case types.Down:
		return c.Floor(a, unit)
	case types.Up:
		return c.Floor(c.Plus(a, c.Constant(unit-1)), unit)
	case types.TowardZero:
		return c.Quotient(a, c.Constant(unit))
	}
	half := c.Constant(unit / 2)
	if rounding == types.HalfEven { // a little less, if cutting gives an even number
		odd := c.combine(kernel.And, c.Quotient(a, c.Constant(unit)), c.Constant(1), Span{0, 1, true})
		half = c.Plus(odd, c.Constant(unit/2-1))
	}
	pushed := c.Plus(a, half)
	if a.Min < 0 {
		pushed = c.Choose(c.Within(a, a.Min, -1), c.Minus(a, half), pushed)
	}
	return c.Quotient(pushed, c.Constant(unit))
}

// GiveUp leaves the results unproven, and returns a vector to go on with.
func (c *Calculator) GiveUp() *vector.Vector { return c.bounded(Span{}) }

// Codes returns Ints, or the codes of a Dict as Ints, of which none is above greatest.
func (c *Calculator) Codes(a *vector.Vector, greatest int64) *vector.Vector {
	v := c.next()
	v.View(a)
	v.Layout, v.Max = vector.Ints, min(a.Max, greatest)
	return v
}

// FromZero returns small values that are not negative as offsets from 0, as codes are.
func (c *Calculator) FromZero(a *vector.Vector) *vector.Vector {
	if a.Min == 0 && a.Width < 8 {
		return a
	}
	return c.combine(kernel.Add, a, c.Constant(0), Span{0, a.Max, true})
}

// reciprocal divides by one positive number with a multiplication, which is several times faster
// (Granlund and Montgomery, 1994).
type reciprocal struct {
	factor uint64
	shift  uint
}

func reciprocalOf(divisor int64) reciprocal {
	shift := uint(bits.Len64(uint64(divisor - 1)))
	factor, rest := bits.Div64(1<<shift>>1, 1<<63<<shift, uint64(divisor))
	return reciprocal{factor + min(rest, 1), shift}
}

// divide takes a dividend that is not negative.
func (r reciprocal) divide(dividend int64) int64 {
	high, _ := bits.Mul64(r.factor, uint64(dividend)<<1)
	return int64(high >> (r.shift & 63))
}
