package function

import (
	"slices"

	"tidemark/internal/function/calc"
	"tidemark/internal/function/floats"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	kernels "tidemark/internal/vector/kernel"
)

// Operator binds a unary or binary arithmetic or bit operator.
func Operator(op sql.Operator, args []Arg) (*Bound, error) {
	return resolve(fromOperator, Env{}, string(op), args, func(b *binding) error {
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

// isZero finds the 0 of now() + 0, which is how MySQL's users ask for the digits.
func isZero(arg Arg) bool {
	return arg.Type.Kind.IsInteger() && arg.Constant != nil && *arg.Constant == types.Value{}
}

func bindArithmetic(b *binding, op sql.Operator) error {
	if len(b.args) != 2 {
		return errArguments
	}
	if (op == sql.OpAdd || op == sql.OpSubtract) && (isTemporal(b.Params[0].Kind) || isTemporal(b.Params[1].Kind)) && !isZero(b.args[1]) {
		// On its digits, as in MySQL, day - 7 would be right only until it crosses the start of a month.
		return sqlerr.New(sqlerr.General, "%s cannot be applied to (%s); use INTERVAL, datediff or timestampdiff, "+
			"or CAST to BIGINT for the digits", op, kindsText(b.Params))
	}
	b.has(cheap)
	if op == sql.OpDivide || op == sql.OpIntDivide || op == sql.OpModulo {
		b.has(makesNulls)
	}
	widest := b.numbers()
	if op == sql.OpDivide && widest <= types.BigInt {
		return b.returns(doubleType, divideIntegers)
	}
	if widest.IsFloat() || (op == sql.OpDivide && widest != types.Decimal) {
		b.doubles()
		if op == sql.OpIntDivide {
			b.has(canFail)
			return b.returns(bigintType, toInt(divideFloatsToInteger))
		}
		return b.returns(doubleType, floatArithmetic(op))
	}
	left, right := b.Params[0], b.Params[1]
	var result types.Type
	fits := false
	switch {
	case op == sql.OpIntDivide:
		result = bigintType
		if l := left.AsDecimal(); l.Precision-l.Scale+right.Scale > bigintType.AsDecimal().Precision {
			result = largeType
		}
	case widest == types.Decimal && (left == largeType || right == largeType):
		result = largeDecimalResult(op, left, right)
	case widest == types.Decimal:
		result, fits = decimalResult(op, left.AsDecimal(), right.AsDecimal())
	case op == sql.OpModulo:
		result, fits = types.Of(widest), true
	default:
		result, fits = wider(widest), widest < types.BigInt
	}
	b.CanFail = !fits
	return b.returns(result, newExactArithmetic(op, left, right, result).kernel())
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
	if remainder {
		for i := range out {
			out[i] = floats.Mod(left[i], right[i])
		}
	} else {
		for i := range out {
			out[i] = left[i] / right[i]
		}
	}
	for i := slices.Index(right, 0); i >= 0 && i < len(right); i++ {
		if right[i] == 0 {
			out[i] = 0
			f.ownNulls().Set(i)
		}
	}
}

func divideIntegers(f *frame) {
	c, out := &f.calc, f.out.ResetFloats(f.rows)
	c.Reset(f.rows)
	x, y := f.args[0], f.divisors(f.args[1])
	if calc.SpanOf(x).IsSmall() && calc.SpanOf(y).IsSmall() {
		kernels.Combine(kernels.Ratio, f.out.Lanes(), x.Lanes(), y.Lanes(), f.rows)
		return
	}
	divisors := y.Int64s(&f.results)
	for i, dividend := range f.ints(0) {
		out[i] = float64(dividend) / float64(divisors[i])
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

func bindNegate(b *binding) error {
	onFloats := func(f *frame) { f.floatColumns().each(func(x float64) float64 { return -x }) }
	return bindSignChange(b, onFloats, func(types.Int128) bool { return true },
		func(c *calc.Calculator, x *vector.Vector) *vector.Vector { return c.Scaled(x, -1) })
}

// bindSignChange binds a function that negates the numbers for which flips holds.
func bindSignChange(b *binding, onFloats kernel, flips func(types.Int128) bool,
	onInts func(*calc.Calculator, *vector.Vector) *vector.Vector,
) error {
	if len(b.args) != 1 {
		return errArguments
	}
	kind, result := b.numbers(), b.Params[0]
	if kind.IsFloat() {
		return b.returns(result, onFloats)
	}
	if kind.IsInteger() {
		result, b.CanFail = wider(kind), kind >= types.BigInt
	}
	b.has(cheap)
	proven := func(_ *frame, c *calc.Calculator, x, _ *vector.Vector) *vector.Vector { return onInts(c, x) }
	return b.returns(result, provenOr(result, proven, toWide(func(f *frame) types.Int128 {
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

var bitOperations = map[sql.Operator]kernels.Operation{
	sql.OpBitAnd: kernels.And, sql.OpBitOr: kernels.Or, sql.OpBitXor: kernels.Xor, sql.OpBitNot: kernels.Xor,
}

func bindBits(b *binding, op sql.Operator) error {
	result := types.Of(types.TinyInt)
	for i, t := range b.Params {
		if t.Kind > types.LargeInt {
			b.Params[i] = bigintType
		}
		result.Kind = max(result.Kind, b.Params[i].Kind)
	}
	b.has(cheap)
	operation := bitOperations[op]
	if result == largeType {
		return b.returns(result, func(f *frame) {
			halves := func(values []types.Int128) kernels.Lanes { return kernels.Lanes{Data: vector.Raw(values), Width: 8} }
			other := kernels.Constant(-1)
			if op != sql.OpBitNot {
				other = halves(f.wides(1))
			}
			kernels.Combine(operation, halves(f.out.ResetWides(f.rows)), halves(f.wides(0)), other, 2*f.rows)
			if f.narrowWides() {
				f.giveAllInts()
			}
		})
	}
	return b.returns(result, func(f *frame) {
		other := kernels.Constant(-1)
		if op != sql.OpBitNot {
			other = f.args[1].Lanes()
		}
		kernels.Combine(operation, vector.LanesOf(f.intResults()), f.args[0].Lanes(), other, f.rows)
		f.giveAllInts()
	})
}
