package function

import (
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// exactArithmetic is an operation on integers or DECIMALs. An integer has scale 0.
type exactArithmetic struct {
	op                  sql.Operator
	left, right, result types.Type
	// The powers of ten by which the operands are raised before the operation, and by which its
	// result is lowered.
	raiseLeft, raiseRight, drop int
	holds                       valueRange
}

// valueRange is the range of an Integral type, at hand.
type valueRange struct{ least, greatest types.Int128 }

func rangeOf(t types.Type) valueRange {
	least, greatest := t.Range()
	return valueRange{least, greatest}
}

func (r *valueRange) has(v types.Int128) bool { return !v.Less(r.least) && !r.greatest.Less(v) }

func newExactArithmetic(op sql.Operator, left, right, result types.Type) *exactArithmetic {
	a := &exactArithmetic{op: op, left: left, right: right, result: result, holds: rangeOf(result)}
	switch s1, s2, s := int(left.Scale), int(right.Scale), int(result.Scale); op {
	case sql.OpMultiply:
		a.drop = s1 + s2 - s
	case sql.OpDivide, sql.OpIntDivide:
		a.raiseLeft, a.drop = max(s+s2-s1, 0), max(s1-s2-s, 0)
	default:
		a.raiseLeft, a.raiseRight, a.drop = max(s2-s1, 0), max(s1-s2, 0), max(s1, s2)-s
	}
	return a
}

// kernel tries 64 bits, then 128 bits for all rows, and only then goes row by row.
func (a *exactArithmetic) kernel() kernel {
	return provenOr(a.result, a.narrow, func(f *frame) {
		if !a.wide(f) {
			toWide(a.checked)(f)
		}
	})
}

func (a *exactArithmetic) narrow(f *frame, c *calculator, x, y *vector.Vector) *vector.Vector {
	x, y = c.raised(x, a.raiseLeft), c.raised(y, a.raiseRight)
	switch a.op {
	case sql.OpAdd:
		return c.rescaled(c.plus(x, y), -a.drop, types.HalfAway)
	case sql.OpSubtract:
		return c.rescaled(c.minus(x, y), -a.drop, types.HalfAway)
	case sql.OpMultiply:
		return c.rescaled(c.times(x, y), -a.drop, types.HalfAway)
	case sql.OpModulo:
		return c.rescaled(c.remainder(x, f.divisors(y)), -a.drop, types.HalfAway)
	default:
		return c.quotient(c.rescaled(x, -a.drop, types.TowardZero), f.divisors(y))
	}
}

// divisors makes the result NULL where v is zero, and returns v with ones there.
func (f *frame) divisors(v *vector.Vector) *vector.Vector {
	c := &f.calc
	if v.Min > 0 || v.Max < 0 {
		return v
	}
	zeros := c.within(v, 0, 0)
	if zeros.Any() {
		f.ownNulls().Or(zeros)
	}
	if v.Min == 0 {
		return c.greatest(v, c.constant(1))
	}
	return c.choose(zeros, c.constant(1), v)
}

// wide computes all rows of a plain sum, difference or product, unless one overflows.
func (a *exactArithmetic) wide(f *frame) (done bool) {
	if a.raiseLeft|a.raiseRight|a.drop != 0 {
		return false
	}
	out := f.out.ResetWides(f.rows)
	switch {
	case a.op == sql.OpMultiply && f.args[0].Layout == vector.Ints && f.args[1].Layout == vector.Ints:
		done = true
		right := f.ints(1)
		for i, x := range f.ints(0) {
			out[i] = types.Product(x, right[i])
		}
	case a.op == sql.OpMultiply:
		done = mapWides(out, f.wides(0), f.wides(1), types.Int128.Mul)
	case a.op == sql.OpAdd:
		done = mapWides(out, f.wides(0), f.wides(1), types.Int128.Add)
	case a.op == sql.OpSubtract:
		done = mapWides(out, f.wides(0), f.wides(1), types.Int128.Sub)
	}
	// Most values are in range by their upper halves alone.
	above, count := a.holds.least.Hi+1, uint64(max(a.holds.greatest.Hi>>1-a.holds.least.Hi>>1-1, 0))<<1
	for i := 0; done && i < len(out); i++ {
		done = uint64(out[i].Hi-above) < count || a.holds.has(out[i])
	}
	if done && f.narrowWides() {
		f.giveAllInts()
	}
	return done
}

func mapWides(out, left, right []types.Int128, apply func(x, y types.Int128) (types.Int128, bool)) (fit bool) {
	for i, x := range left {
		if out[i], fit = apply(x, right[i]); !fit {
			return false
		}
	}
	return true
}

// checked computes the current row in 128 bits, or 256 on the way.
func (a *exactArithmetic) checked(f *frame) types.Int128 {
	x, y := f.wide(0), f.wide(1)
	var v types.Int128
	var ok bool
	switch {
	case a.op == sql.OpAdd || a.op == sql.OpSubtract:
		v, ok = types.AddDecimals(x, y, a.raiseLeft, a.raiseRight, a.drop, a.op == sql.OpSubtract)
	case a.op == sql.OpMultiply:
		v, ok = types.MulDecimals(x, y, a.drop)
	case y.IsZero():
		f.null()
		return v
	case a.op == sql.OpModulo:
		v, ok = types.Rescale(types.ModDecimals(x, y, a.raiseLeft, a.raiseRight), -a.drop, types.HalfAway)
	default:
		x, _ := types.Rescale(x, -a.drop, types.TowardZero)
		v, ok = types.DivDecimals(x, y, a.raiseLeft)
	}
	if !ok || !a.holds.has(v) {
		f.fail(sqlerr.New(sqlerr.Overflow, "overflow: %s %s %s is out of range for %s",
			types.AppendIntegral(nil, a.left, x), a.op, types.AppendIntegral(nil, a.right, y), a.result))
	}
	return v
}
