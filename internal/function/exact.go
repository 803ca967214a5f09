package function

import (
	"tidemark/internal/function/calc"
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

func (a *exactArithmetic) narrow(f *frame, c *calc.Calculator, x, y *vector.Vector) *vector.Vector {
	x, y = c.Raised(x, a.raiseLeft), c.Raised(y, a.raiseRight)
	switch a.op {
	case sql.OpAdd:
		return c.Rescaled(c.Plus(x, y), -a.drop, types.HalfAway)
	case sql.OpSubtract:
		return c.Rescaled(c.Minus(x, y), -a.drop, types.HalfAway)
	case sql.OpMultiply:
		return c.Rescaled(c.Times(x, y), -a.drop, types.HalfAway)
	case sql.OpModulo:
		return c.Rescaled(c.Remainder(x, f.divisors(y)), -a.drop, types.HalfAway)
	default:
		return c.Quotient(c.Rescaled(x, -a.drop, types.TowardZero), f.divisors(y))
	}
}

// divisors makes the result NULL where v is zero, and returns v with ones there.
func (f *frame) divisors(v *vector.Vector) *vector.Vector {
	c := &f.calc
	if v.Min > 0 || v.Max < 0 {
		return v
	}
	zeros := c.Within(v, 0, 0)
	if zeros.Any() {
		f.ownNulls().Or(zeros)
	}
	if v.Min == 0 {
		return c.Greatest(v, c.Constant(1))
	}
	return c.Choose(zeros, c.Constant(1), v)
}

// wide computes all rows of a sum, a difference or a product that drops no digits, unless one overflows.
func (a *exactArithmetic) wide(f *frame) (done bool) {
	adds := a.op == sql.OpAdd || a.op == sql.OpSubtract
	if a.drop > 0 || !adds && a.op != sql.OpMultiply {
		return false
	}
	out := f.out.ResetWides(f.rows)
	if !adds {
		return f.multiplyWides(out) && f.giveWides(a.holds)
	}
	// At most one side is raised, into the memory of the result.
	left, right := out, out
	if a.raiseLeft > 0 {
		done, right = f.raiseWides(out, 0, a.raiseLeft), f.wides(1)
	} else {
		done, left = f.raiseWides(out, 1, a.raiseRight), f.wides(0)
	}
	if a.op == sql.OpAdd {
		for i := 0; done && i < len(out); i++ {
			out[i], done = left[i].Add(right[i])
		}
	} else {
		for i := 0; done && i < len(out); i++ {
			out[i], done = left[i].Sub(right[i])
		}
	}
	return done && f.giveWides(a.holds)
}

func (f *frame) multiplyWides(out []types.Int128) (fit bool) {
	large, small := 0, 1
	if f.args[small].Layout != vector.Ints {
		large, small = small, large
	}
	switch {
	case f.args[large].Layout == vector.Ints:
		right := f.ints(1)
		for i, x := range f.ints(0) {
			out[i] = types.Product(x, right[i])
		}
	case f.args[small].Layout == vector.Ints:
		factors := f.ints(small)
		for i, x := range f.wides(large) {
			if out[i], fit = x.Times(factors[i]); !fit {
				return false
			}
		}
	default:
		right := f.wides(1)
		for i, x := range f.wides(0) {
			if out[i], fit = x.Mul(right[i]); !fit {
				return false
			}
		}
	}
	return true
}

// raiseWides multiplies an argument by a power of ten, unless some row overflows.
func (f *frame) raiseWides(out []types.Int128, arg, digits int) (fit bool) {
	factor := types.Pow10(min(digits, types.MaxPow10))
	switch {
	case digits > types.MaxPow10:
		return false
	case f.args[arg].Layout == vector.Ints:
		for i, x := range f.ints(arg) {
			out[i] = types.Product(x, factor)
		}
	case digits == 0:
		copy(out, f.wides(arg))
	default:
		for i, x := range f.wides(arg) {
			if out[i], fit = x.Times(factor); !fit {
				return false
			}
		}
	}
	return true
}

// giveWides reports whether the result, which is Wides, is in range, and then narrows it if it can.
func (f *frame) giveWides(holds valueRange) bool {
	// Most values are in range by their upper halves alone.
	above, count := holds.least.Hi+1, uint64(max(holds.greatest.Hi>>1-holds.least.Hi>>1-1, 0))<<1
	for _, v := range vector.As[types.Int128](&f.out) {
		if uint64(v.Hi-above) >= count && !holds.has(v) {
			return false
		}
	}
	if f.narrowWides() {
		f.giveAllInts()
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
