package function

import (
	"math"

	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// Operator binds a unary or binary arithmetic or bit operator.
func Operator(op sql.Operator, args []Arg) (*Bound, error) {
	return resolve(Env{}, string(op), args, func(b *binding) error {
		b.Infix = true
		switch op {
		case sql.OpNegate:
			return bindNegate(b)
		case sql.OpBitNot, sql.OpBitAnd, sql.OpBitOr, sql.OpBitXor:
			return bindBits(b, op)
		default:
			return bindArithmetic(b, op)
		}
	})
}

// numbers makes every parameter a number: BOOLEAN stands for an integer, text is a DOUBLE, and a
// date is its digits. It returns the greatest kind among them.
func (b *binding) numbers() (widest types.Kind) {
	widest = types.TinyInt
	for i, t := range b.Params {
		switch {
		case t.Kind.IsDate() || t.Kind == types.Time:
			b.Params[i] = bigintType
		case t.Class() == types.Bytes:
			b.Params[i] = doubleType
		}
		widest = max(widest, b.Params[i].Kind)
	}
	return widest
}

// doubles makes every parameter that is not yet a float a DOUBLE.
func (b *binding) doubles() {
	for i, t := range b.Params {
		if !t.Kind.IsFloat() {
			b.Params[i] = doubleType
		}
	}
}

// wider returns the integer type in which + - and * on a kind are computed.
func wider(kind types.Kind) types.Type {
	if kind < types.BigInt {
		kind++
	}
	return types.Of(kind)
}

func bindArithmetic(b *binding, op sql.Operator) error {
	if len(b.args) != 2 {
		return errArguments
	}
	b.has(cheap)
	if op == sql.OpDivide || op == sql.OpIntDivide || op == sql.OpModulo {
		b.has(makesNulls)
	}
	widest := b.numbers()
	if widest.IsFloat() || (op == sql.OpDivide && widest != types.Decimal) {
		b.doubles()
		if op == sql.OpIntDivide {
			b.has(canFail)
			return b.returns(bigintType, toInt(divideFloatsToInteger))
		}
		return b.returns(doubleType, floatArithmetic(op))
	}
	a := exactArithmetic{op: op, left: b.Params[0], right: b.Params[1]}
	fits := false
	switch {
	case op == sql.OpIntDivide:
		a.result = bigintType
		if l := a.left.AsDecimal(); l.Precision-l.Scale+a.right.Scale > bigintType.AsDecimal().Precision {
			a.result = largeType
		}
	case widest == types.Decimal && (a.left == largeType || a.right == largeType):
		a.result = largeDecimalResult(op, a.left, a.right)
	case widest == types.Decimal:
		a.result, fits = decimalResult(op, a.left.AsDecimal(), a.right.AsDecimal())
	case op == sql.OpModulo:
		a.result, fits = types.Of(widest), true
	default:
		a.result, fits = wider(widest), widest < types.BigInt
	}
	b.CanFail = !fits
	return b.returns(a.result, provenOr(a.unchecked, toWide(a.checked)))
}

// decimalResult returns the type of an operation on DECIMALs, and whether every result fits it.
func decimalResult(op sql.Operator, left, right types.Type) (types.Type, bool) {
	const (
		limit         = types.MaxPrecision
		quotientScale = 4 // the decimals that a division adds
		keptScale     = 6 // the decimals that a product or quotient keeps at any size
	)
	p1, s1, p2, s2 := int(left.Precision), int(left.Scale), int(right.Precision), int(right.Scale)
	whole := max(p1-s1, p2-s2)
	precision, scale, reduced := whole+max(s1, s2), max(s1, s2), limit-whole
	switch op {
	case sql.OpAdd, sql.OpSubtract:
		precision++
	case sql.OpMultiply:
		precision, scale = p1+p2, s1+s2
		reduced = min(scale, max(limit-(precision-scale), keptScale))
	case sql.OpDivide:
		precision, scale = p1+s2+quotientScale, s1+quotientScale
		reduced = min(s1, keptScale) + quotientScale
		if precision-s1 < limit-keptScale {
			reduced = limit - (precision - s1) + quotientScale
		}
	}
	if precision > limit {
		return types.DecimalOf(limit, reduced), false
	}
	return types.DecimalOf(precision, scale), true
}

// largeDecimalResult is decimalResult where one operand is a LARGEINT, as the sum of BIGINTs is. Room
// for all its digits would leave none for decimals, so the result keeps the scale that a BIGINT would
// give, and overflows if a value really is that large.
func largeDecimalResult(op sql.Operator, left, right types.Type) types.Type {
	if left == largeType {
		left = bigintType
	} else {
		right = bigintType
	}
	result, _ := decimalResult(op, left.AsDecimal(), right.AsDecimal())
	return types.DecimalOf(types.MaxPrecision, int(result.Scale))
}

// exactArithmetic is an operation on integers or DECIMALs. An integer has scale 0.
type exactArithmetic struct {
	op                  sql.Operator
	left, right, result types.Type
}

// exponents returns the powers of ten by which the operands are raised before the operation, and
// by which its result is lowered.
func (a exactArithmetic) exponents() (left, right, drop int) {
	s1, s2, s := int(a.left.Scale), int(a.right.Scale), int(a.result.Scale)
	switch a.op {
	case sql.OpMultiply:
		return 0, 0, s1 + s2 - s
	case sql.OpDivide, sql.OpIntDivide:
		return max(s+s2-s1, 0), 0, max(s1-s2-s, 0)
	default:
		return max(s2-s1, 0), max(s1-s2, 0), max(s1, s2) - s
	}
}

// checked computes the current row in 128 bits, or 256 on the way.
func (a exactArithmetic) checked(f *frame) types.Int128 {
	x, y := f.wide(0), f.wide(1)
	raiseX, raiseY, drop := a.exponents()
	var v types.Int128
	var ok bool
	switch {
	case a.op == sql.OpAdd && raiseX|raiseY|drop == 0:
		v, ok = x.Add(y)
	case a.op == sql.OpAdd || a.op == sql.OpSubtract:
		v, ok = types.AddDecimals(x, y, raiseX, raiseY, drop, a.op == sql.OpSubtract)
	case a.op == sql.OpMultiply:
		v, ok = types.MulDecimals(x, y, drop)
	case y.IsZero():
		f.null()
		return v
	case a.op == sql.OpModulo:
		v, ok = types.Rescale(types.ModDecimals(x, y, raiseX, raiseY), -drop, types.HalfAway)
	default:
		x, _ := types.Rescale(x, -drop, types.TowardZero)
		v, ok = types.DivDecimals(x, y, raiseX)
	}
	if !ok || !a.result.Holds(v) {
		f.fail(sqlerr.New(sqlerr.Overflow, "overflow: %s %s %s is out of range for %s",
			types.AppendIntegral(nil, a.left, x), a.op, types.AppendIntegral(nil, a.right, y), a.result))
	}
	return v
}

// unchecked computes all rows in 64 bits, if the operands' bounds prove that nothing overflows.
func (a exactArithmetic) unchecked(f *frame, x, y span) bool {
	raiseX, raiseY, drop := a.exponents()
	factorX, factorY := powerOfTen(raiseX), powerOfTen(raiseY)
	if a.op == sql.OpSubtract {
		factorY = factorY.times(exactly(-1))
	}
	x, y = x.times(factorX), y.times(factorY)
	bounds := a.bounds(x, y)
	if drop > 0 || !bounds.within(a.result) {
		return false
	}
	switch {
	case a.op == sql.OpAdd || a.op == sql.OpSubtract:
		addScaled(f, x, y, factorX.least, factorY.least, bounds)
	case a.op == sql.OpMultiply:
		multiply(f, x, y, bounds)
	case x.least >= 0 && y.least > 0 && y.least == y.greatest:
		divideByConstant(f, factorX.least, y.least, a.op == sql.OpModulo, bounds)
	default:
		divide(f, factorX.least, factorY.least, a.op == sql.OpModulo, bounds)
	}
	return true
}

func (a exactArithmetic) bounds(x, y span) span {
	switch a.op {
	case sql.OpAdd, sql.OpSubtract:
		return x.plus(y)
	case sql.OpMultiply:
		return x.times(y)
	case sql.OpModulo:
		divisor := y.withNegations()
		largest := max(divisor.greatest-1, 0)
		return span{max(min(x.least, 0), -largest), min(max(x.greatest, 0), largest), x.known && divisor.known}
	}
	if y.least > 0 {
		return span{
			min(x.least/y.least, x.least/y.greatest), max(x.greatest/y.least, x.greatest/y.greatest),
			x.known && y.known,
		}
	}
	bounds := x.withNegations()
	bounds.known = bounds.known && y.known
	return bounds
}

func addScaled(f *frame, x, y span, factorX, factorY int64, bounds span) {
	switch {
	case f.args[1].IsConst():
		f.affine(0, factorX, y.least, bounds)
	case f.args[0].IsConst():
		f.affine(1, factorY, x.least, bounds)
	default:
		out := f.boundedInts(bounds.least, bounds.greatest)
		left, right := f.ints(0)[:len(out)], f.ints(1)[:len(out)]
		for i := range out {
			out[i] = left[i]*factorX + right[i]*factorY
		}
	}
}

func multiply(f *frame, x, y, bounds span) {
	switch {
	case f.args[1].IsConst():
		f.affine(0, y.least, 0, bounds)
	case f.args[0].IsConst():
		f.affine(1, x.least, 0, bounds)
	default:
		out := f.boundedInts(bounds.least, bounds.greatest)
		left, right := f.ints(0)[:len(out)], f.ints(1)[:len(out)]
		for i := range out {
			out[i] = left[i] * right[i]
		}
	}
}

func divideByConstant(f *frame, factor, divisor int64, remainder bool, bounds span) {
	out, by := f.boundedInts(bounds.least, bounds.greatest), reciprocalOf(divisor)
	for i, v := range f.ints(0)[:len(out)] {
		v *= factor
		if out[i] = by.divide(v); remainder {
			out[i] = v - out[i]*divisor
		}
	}
}

// divide gives quotients or remainders. If a divisor can be zero, so can the result.
func divide(f *frame, factorX, factorY int64, remainder bool, bounds span) {
	out := f.boundedInts(bounds.least, bounds.greatest)
	left, right := f.ints(0)[:len(out)], f.ints(1)[:len(out)]
	for i := range out {
		switch x, y := left[i]*factorX, right[i]*factorY; {
		case y == 0:
			out[i] = 0
			f.ownNulls().Set(i)
		case remainder:
			out[i] = x % y
		default:
			out[i] = x / y
		}
	}
}

func floatArithmetic(op sql.Operator) kernel {
	return func(f *frame) {
		out := f.out.ResetFloats(f.rows)
		left, right := f.floats(0)[:len(out)], f.floats(1)[:len(out)]
		switch op {
		case sql.OpAdd:
			for i := range out {
				out[i] = left[i] + right[i]
			}
		case sql.OpSubtract:
			for i := range out {
				out[i] = left[i] - right[i]
			}
		case sql.OpMultiply:
			for i := range out {
				out[i] = left[i] * right[i]
			}
		default:
			divideFloats(f, out, left, right, op == sql.OpModulo)
		}
	}
}

func divideFloats(f *frame, out, left, right []float64, remainder bool) {
	for i := range out {
		switch {
		case right[i] == 0:
			out[i] = 0
			f.ownNulls().Set(i)
		case remainder:
			out[i] = math.Mod(left[i], right[i])
		default:
			out[i] = left[i] / right[i]
		}
	}
}

func divideFloatsToInteger(f *frame) int64 {
	x, y := f.float(0), f.float(1)
	if y == 0 {
		f.null()
		return 0
	}
	wide, ok := types.Int128FromFloat(x / y)
	v, fits := wide.Int64()
	if !ok || !fits {
		f.fail(sqlerr.New(sqlerr.Overflow, "overflow: %g DIV %g is out of range for BIGINT", x, y))
	}
	return v
}

// mapFloats adapts a function of one float that is cheap enough to apply to every row.
func mapFloats(compute func(float64) float64) kernel {
	return func(f *frame) {
		out := f.out.ResetFloats(f.rows)
		for i, x := range f.floats(0) {
			out[i] = compute(x)
		}
	}
}

func bindNegate(b *binding) error {
	return bindSignChange(b, func(x float64) float64 { return -x }, func(types.Int128) bool { return true })
}

// bindSignChange binds a function that negates the numbers for which flips holds.
func bindSignChange(b *binding, onFloat func(float64) float64, flips func(types.Int128) bool) error {
	if len(b.args) != 1 {
		return errArguments
	}
	kind, result := b.numbers(), b.Params[0]
	if kind.IsFloat() {
		return b.returns(result, mapFloats(onFloat))
	}
	if kind.IsInteger() {
		result, b.CanFail = wider(kind), kind >= types.BigInt
	}
	unchecked := func(f *frame, x, _ span) bool {
		flipsLeast := flips(types.Int128From(x.least))
		factor := int64(1)
		if flipsLeast {
			factor = -1
		}
		bounds := x.times(exactly(factor))
		if flipsLeast != flips(types.Int128From(x.greatest)) || !bounds.within(result) {
			return false
		}
		f.affine(0, factor, 0, bounds)
		return true
	}
	b.has(cheap)
	return b.returns(result, provenOr(unchecked, toWide(func(f *frame) types.Int128 {
		x := f.wide(0)
		if !flips(x) {
			return x
		}
		negated, ok := x.Neg()
		if !ok || !result.Holds(negated) {
			f.fail(sqlerr.New(sqlerr.Overflow, "overflow: -(%s) is out of range for %s", x, result))
		}
		return negated
	})))
}

func bindBits(b *binding, op sql.Operator) error {
	result := types.Of(types.TinyInt)
	for i, t := range b.Params {
		if t.Kind > types.LargeInt {
			b.Params[i] = bigintType
		}
		result.Kind = max(result.Kind, b.Params[i].Kind)
	}
	var apply func(x, y uint64) uint64
	switch op {
	case sql.OpBitAnd:
		apply = func(x, y uint64) uint64 { return x & y }
	case sql.OpBitOr:
		apply = func(x, y uint64) uint64 { return x | y }
	case sql.OpBitXor:
		apply = func(x, y uint64) uint64 { return x ^ y }
	default:
		apply = func(x, _ uint64) uint64 { return ^x }
	}
	last := len(b.args) - 1
	if result == largeType {
		return b.returns(result, toWide(func(f *frame) types.Int128 {
			x, y := f.wide(0), f.wide(last)
			return types.Int128{Lo: apply(x.Lo, y.Lo), Hi: int64(apply(uint64(x.Hi), uint64(y.Hi)))}
		}))
	}
	return b.returns(result, func(f *frame) {
		out, left, right := f.out.ResetInt64s(f.rows), f.ints(0), f.ints(last)
		for i := range out {
			out[i] = int64(apply(uint64(left[i]), uint64(right[i])))
		}
		f.out.FitBounds()
	})
}
