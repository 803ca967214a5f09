package function

import (
	"math"
	"math/bits"

	"tidemark/internal/types"
	"tidemark/internal/vector"
	kernels "tidemark/internal/vector/kernel"
)

// calculator does arithmetic on all rows of Ints at once. Each result is as narrow as the bounds of
// its operands allow. Once those fail to prove that 64 bits are enough, results mean nothing.
type calculator struct {
	rows     int
	unproven bool

	vectors []*vector.Vector
	used    int
	mask    vector.Mask
	widened [2][]int64
}

// reset reclaims all results so far.
func (c *calculator) reset(rows int) { c.rows, c.unproven, c.used = rows, false, 0 }

func (c *calculator) next() *vector.Vector {
	if c.used == len(c.vectors) {
		c.vectors = append(c.vectors, new(vector.Vector))
	}
	c.used++
	return c.vectors[c.used-1]
}

// bounded returns a vector to fill.
func (c *calculator) bounded(s span) *vector.Vector {
	if !s.known || c.unproven {
		c.unproven, s = true, exactly(1)
	}
	v := c.next()
	v.ResetInts(c.rows, s.least, s.greatest)
	return v
}

func (c *calculator) constant(n int64) *vector.Vector { return c.bounded(exactly(n)) }

// measured returns v with bounds that are attained, if its own may be loose.
func (c *calculator) measured(v *vector.Vector) *vector.Vector {
	if v.Layout != vector.Ints || v.Width < 8 {
		return v
	}
	view := c.next()
	view.View(v)
	view.FitBounds()
	return view
}

func (c *calculator) combine(op kernels.Operation, a, b *vector.Vector, bounds span) *vector.Vector {
	v := c.bounded(bounds)
	if v.Width > 0 {
		kernels.Combine(op, v.Lanes(), a.Lanes(), b.Lanes(), c.rows)
	}
	return v
}

func (c *calculator) plus(a, b *vector.Vector) *vector.Vector {
	if a.IsConst() {
		a, b = b, a
	}
	return c.shift(kernels.Add, a, b, spanOf(a).plus(spanOf(b)))
}

func (c *calculator) minus(a, b *vector.Vector) *vector.Vector {
	return c.shift(kernels.Subtract, a, b, spanOf(a).minus(spanOf(b)))
}

// shift is combine, but a constant moves only the base of narrow values.
func (c *calculator) shift(op kernels.Operation, a, b *vector.Vector, bounds span) *vector.Vector {
	if !b.IsConst() || !bounds.known || a.Width == 8 && b.Min != 0 {
		return c.combine(op, a, b, bounds)
	}
	v := c.next()
	v.View(a)
	v.Min, v.Max = bounds.least, bounds.greatest
	return v
}

func (c *calculator) times(a, b *vector.Vector) *vector.Vector {
	return c.combine(kernels.Multiply, a, b, spanOf(a).times(spanOf(b)))
}

func (c *calculator) scaled(a *vector.Vector, factor int64) *vector.Vector {
	if factor == 1 {
		return a
	}
	return c.times(a, c.constant(factor))
}

// raised multiplies by a power of ten.
func (c *calculator) raised(a *vector.Vector, digits int) *vector.Vector {
	if digits > types.MaxPow10 {
		return c.bounded(span{})
	}
	return c.scaled(a, types.Pow10(digits))
}

func (c *calculator) least(a, b *vector.Vector) *vector.Vector {
	return c.combine(kernels.Least, a, b, span{min(a.Min, b.Min), min(a.Max, b.Max), true})
}

func (c *calculator) greatest(a, b *vector.Vector) *vector.Vector {
	return c.combine(kernels.Greatest, a, b, span{max(a.Min, b.Min), max(a.Max, b.Max), true})
}

// size returns absolute values.
func (c *calculator) size(a *vector.Vector) *vector.Vector {
	if a.Min >= 0 {
		return a
	}
	negated := c.scaled(a, -1)
	return c.combine(kernels.Greatest, a, negated, span{max(negated.Min, 0), max(a.Max, negated.Max), true})
}

// within marks the rows in a range, until the next call.
func (c *calculator) within(a *vector.Vector, least, greatest int64) vector.Mask {
	c.mask = c.mask.Within(a, least, greatest)
	return c.mask
}

// choose gives a at the rows of mask, and b at the others.
func (c *calculator) choose(mask vector.Mask, a, b *vector.Vector) *vector.Vector {
	v := c.bounded(span{min(a.Min, b.Min), max(a.Max, b.Max), true})
	kernels.Choose(v.Lanes(), a.Lanes(), b.Lanes(), mask, c.rows)
	return v
}

// quotient cuts toward zero. No row of b may be zero.
func (c *calculator) quotient(a, b *vector.Vector) *vector.Vector {
	bounds := spanOf(a).withNegations()
	if b.Min > 0 {
		bounds = span{min(a.Min/b.Min, a.Min/b.Max), max(a.Max/b.Min, a.Max/b.Max), true}
	}
	return c.divide(kernels.Quotient, a, b, bounds)
}

// remainder has the sign of a. No row of b may be zero.
func (c *calculator) remainder(a, b *vector.Vector) *vector.Vector {
	divisors := spanOf(b).withNegations()
	largest := divisors.greatest - 1
	return c.divide(kernels.Remainder, a, b, span{max(min(a.Min, 0), -largest), min(max(a.Max, 0), largest), divisors.known})
}

func (c *calculator) divide(op kernels.Operation, a, b *vector.Vector, bounds span) *vector.Vector {
	if !bounds.known || c.unproven || spanOf(a).isSmall() && spanOf(b).isSmall() {
		return c.combine(op, a, b, bounds)
	}
	v := c.next()
	out, dividends := v.ResetInt64s(c.rows), a.Int64s(&c.widened[0])
	v.Min, v.Max = bounds.least, bounds.greatest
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
	if op == kernels.Remainder {
		kernels.Combine(kernels.Multiply, v.Lanes(), v.Lanes(), b.Lanes(), c.rows)
		kernels.Combine(kernels.Subtract, v.Lanes(), a.Lanes(), v.Lanes(), c.rows)
	}
	return v
}

// floor divides by a positive number, and rounds down. It counts from a multiple below all rows.
func (c *calculator) floor(a *vector.Vector, divisor int64) *vector.Vector {
	if divisor == 1 {
		return a
	}
	first, _ := types.FloorDiv(a.Min, divisor)
	base, by := c.constant(first), c.constant(divisor)
	return c.plus(c.quotient(c.minus(a, c.times(base, by)), by), base)
}

// cycle gives what floor leaves over, which is never negative.
func (c *calculator) cycle(a *vector.Vector, divisor int64) *vector.Vector {
	first, _ := types.FloorDiv(a.Min, divisor)
	by := c.constant(divisor)
	return c.remainder(c.minus(a, c.times(c.constant(first), by)), by)
}

// rescaled is types.Rescale.
func (c *calculator) rescaled(a *vector.Vector, digits int, rounding types.Rounding) *vector.Vector {
	switch {
	case digits >= 0:
		return c.raised(a, digits)
	case -digits > types.MaxPow10:
		return c.bounded(span{})
	}
	unit := types.Pow10(-digits)
	switch rounding {
	case types.Down:
		return c.floor(a, unit)
	case types.Up:
		return c.floor(c.plus(a, c.constant(unit-1)), unit)
	case types.TowardZero:
		return c.quotient(a, c.constant(unit))
	}
	half := c.constant(unit / 2)
	if rounding == types.HalfEven { // a little less, if cutting gives an even number
		odd := c.combine(kernels.And, c.quotient(a, c.constant(unit)), c.constant(1), span{0, 1, true})
		half = c.plus(odd, c.constant(unit/2-1))
	}
	pushed := c.plus(a, half)
	if a.Min < 0 {
		pushed = c.choose(c.within(a, a.Min, -1), c.minus(a, half), pushed)
	}
	return c.quotient(pushed, c.constant(unit))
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
