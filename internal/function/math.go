package function

import (
	"math"

	"tidemark/internal/function/calc"
	"tidemark/internal/function/floats"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	kernels "tidemark/internal/vector/kernel"
)

var mathFunctions = []definition{
	define("abs", "(x)", "x without its sign.", "abs(-2.50)", "2.50", func(b *binding) error {
		return bindSignChange(b, func(f *frame) { f.floatColumns().each(math.Abs) },
			func(x types.Int128) bool { return x.Hi < 0 }, (*calc.Calculator).Size)
	}),
	define("sign", "(x)", "-1, 0 or 1.", "sign(-0.3)", "-1", bindSign),
	define("ceil ceiling", "(x [, decimals])", "x rounded up.", "ceil(-2.7)", "-2", bindRound(types.Up)),
	define("floor", "(x [, decimals])", "x rounded down.", "floor(-2.3)", "-3", bindRound(types.Down)),
	define("round", "(x [, decimals])", "x rounded, halves away from zero. The decimals may be negative.",
		"round(2.345, 2)", "2.35", bindRound(types.HalfAway)),
	define("round_bankers", "(x [, decimals])", "x rounded, halves to the even neighbour.",
		"round_bankers(2.345, 2)", "2.34", bindRound(types.HalfEven)),
	define("truncate", "(x [, decimals])", "x cut toward zero.", "truncate(-2.389, 1)", "-2.3",
		bindRound(types.TowardZero)),
	define("mod", "(x, y)", "The remainder of x by y, with the sign of x. NULL if y is 0.", "mod(-11, 4)", "-3",
		func(b *binding) error { return bindArithmetic(b, sql.OpModulo) }),
	define("pmod", "(x, y)", "The remainder of x by y, with the sign of y. NULL if y is 0.", "pmod(-11, 4)", "1", bindPositiveModulo),
	define("fmod", "(x, y)", "As mod, for DOUBLEs.", "fmod(-7.5, 2)", "-1.5",
		takes(doubleType, doubleType).with(makesNulls).gives(doubleType, floatArithmetic(sql.OpModulo))),
	define("pow power", "(x, y)", "x to the power of y.", "pow(2, 10)", "1024", bindOfTwo(floats.Pow)),
	define("exp", "(x)", "e to the power of x.", "exp(0)", "1", bindOfOne(floats.Exp)),
	define("sqrt", "(x)", "The square root; NULL below 0.", "sqrt(6.25)", "2.5",
		bindWithin(0, math.Inf(1), func(f *frame) { f.floatColumns().each(math.Sqrt) })),
	define("cbrt", "(x)", "The cube root.", "cbrt(-27)", "-3", bindOfOne(math.Cbrt)),
	define("ln", "(x)", "The natural logarithm; NULL unless x is above 0.", "ln(1)", "0", bindLogarithm(floats.Log)),
	define("log", "([base,] x)", "The logarithm, by default the natural one; NULL unless both are above 0 and the base is not 1.",
		"log(5, 125)", "3", bindLog),
	define("log2", "(x)", "The logarithm to base 2.", "log2(0.125)", "-3", bindLogarithm(floats.Log2)),
	define("log10", "(x)", "The logarithm to base 10.", "log10(1000)", "3", bindLogarithm(floats.Log10)),
	define("sin", "(radians)", "The sine.", "sin(pi() / 2)", "1", bindOfOne(math.Sin)),
	define("cos", "(radians)", "The cosine.", "cos(pi())", "-1", bindOfOne(math.Cos)),
	define("tan", "(radians)", "The tangent.", "round(tan(1), 4)", "1.5574", bindOfOne(math.Tan)),
	define("asin", "(x)", "The angle with this sine; NULL outside -1 to 1.", "degrees(asin(1))", "90", bindWithin(-1, 1, mapFloats(math.Asin))),
	define("acos", "(x)", "The angle with this cosine; NULL outside -1 to 1.", "degrees(acos(-1))", "180", bindWithin(-1, 1, mapFloats(math.Acos))),
	define("atan", "(x)", "The angle with this tangent.", "degrees(atan(1))", "45", bindOfOne(math.Atan)),
	define("atan2", "(y, x)", "The angle of the point (x, y).", "degrees(atan2(1, -1))", "135", bindOfTwo(math.Atan2)),
	define("degrees", "(radians)", "The angle in degrees.", "degrees(pi())", "180", bindFactor(180/math.Pi)),
	define("radians", "(degrees)", "The angle in radians.", "radians(180) = pi()", "1", bindFactor(math.Pi/180)),
	define("pi", "()", "The ratio of a circle to its diameter.", "pi()", "3.141592653589793",
		takes().gives(doubleType, constant(types.Floating, types.Value{Float: math.Pi}))),
	define("e", "()", "The base of natural logarithms.", "e()", "2.718281828459045",
		takes().gives(doubleType, constant(types.Floating, types.Value{Float: math.E}))),
}

func bindOfOne(compute func(x float64) float64) binder {
	return takes(doubleType).gives(doubleType, mapFloats(compute))
}

func bindFactor(factor float64) binder {
	return takes(doubleType).gives(doubleType, func(f *frame) { f.floatColumns().each(func(x float64) float64 { return x * factor }) })
}

func bindOfTwo(compute func(x, y float64) float64) binder {
	return takes(doubleType, doubleType).gives(doubleType, denseOr(func(f *frame) {
		out, right := f.out.ResetFloats(f.rows), f.floats(1)
		for i, x := range f.floats(0) {
			out[i] = compute(x, right[i])
		}
	}, toFloat(func(f *frame) float64 { return compute(f.float(0), f.float(1)) })))
}

// bindWithin binds a function of a DOUBLE that is NULL outside a range.
func bindWithin(least, greatest float64, compute kernel) binder {
	return takes(doubleType).with(makesNulls).gives(doubleType, func(f *frame) {
		compute(f)
		out := vector.As[float64](&f.out)
		for i, x := range f.floats(0) {
			if x < least || x > greatest {
				out[i] = 0
				f.ownNulls().Set(i)
			}
		}
	})
}

func bindLogarithm(compute func(float64) float64) binder {
	return bindWithin(math.SmallestNonzeroFloat64, math.Inf(1), mapFloats(compute))
}

func bindSign(b *binding) error {
	result := types.Of(types.TinyInt)
	if b.has(cheap); len(b.args) == 1 && isExact(b.args[0].Type.Kind) {
		return b.returns(result, provenOr(result, func(_ *frame, c *calc.Calculator, x, _ *vector.Vector) *vector.Vector {
			return c.Least(c.Greatest(x, c.Constant(-1)), c.Constant(1))
		}, toInt(func(f *frame) int64 { return int64(f.wide(0).Sign()) })))
	}
	return takes(doubleType).gives(result, func(f *frame) {
		f.out.ResetInts(f.rows, -1, 1)
		out := f.out.Data
		for i, x := range f.floats(0) { // NaN is above all numbers
			out[i] = byte(2 - kernels.Bit(x <= 0) - kernels.Bit(x < 0))
		}
	})(b)
}

func bindLog(b *binding) error {
	if len(b.args) == 1 {
		return bindLogarithm(floats.Log)(b)
	}
	return takes(doubleType, doubleType).with(makesNulls).givesWithState(doubleType, func() kernel {
		lastBase, logOfBase := 1.0, 0.0
		return toFloat(func(f *frame) float64 {
			base, x := f.float(0), f.float(1)
			if base <= 0 || base == 1 || x <= 0 {
				f.null()
				return 0
			}
			if base != lastBase {
				lastBase, logOfBase = base, floats.Log(base)
			}
			return exactIfWhole(floats.Log(x)/logOfBase, base, x)
		})
	})(b)
}

// exactIfWhole corrects the logarithm of a power of the base, which may be off in its last digit.
func exactIfWhole(logarithm, base, x float64) float64 {
	const near = 1e-12
	whole := floats.Round(logarithm)
	if math.Abs(logarithm-whole) < near && (floats.Pow(base, whole) == x || (base == 10 && math.Pow10(int(whole)) == x)) {
		return whole + 0 // never -0
	}
	return logarithm
}

func bindPositiveModulo(b *binding) error {
	if err := bindArithmetic(b, sql.OpModulo); err != nil {
		return err
	}
	if b.Result.Kind.IsFloat() {
		return b.returns(doubleType, toFloat(func(f *frame) float64 {
			y := f.float(1)
			remainder := floats.Mod(f.float(0), y)
			if y == 0 {
				f.null()
			} else if remainder != 0 && (remainder < 0) != (y < 0) {
				remainder += y
			}
			return remainder + 0
		}))
	}
	modulo := newExactArithmetic(sql.OpModulo, b.Params[0], b.Params[1], b.Result)
	positive := func(f *frame, c *calc.Calculator, x, y *vector.Vector) *vector.Vector {
		if modulo.drop > 0 {
			return c.GiveUp()
		}
		y = f.divisors(c.Raised(y, modulo.raiseRight))
		return c.Remainder(c.Plus(c.Remainder(c.Raised(x, modulo.raiseLeft), y), y), y)
	}
	return b.returns(b.Result, provenOr(b.Result, positive, toWide(func(f *frame) types.Int128 {
		remainder := modulo.checked(f)
		if remainder.Sign()*f.wide(1).Sign() < 0 {
			y, _ := types.Rescale(f.wide(1), int(modulo.result.Scale)-int(modulo.right.Scale), types.HalfAway)
			remainder, _ = remainder.Add(y)
		}
		return remainder
	})))
}

// maxDecimals is beyond the exponent of any number, so that more decimals change no result.
const maxDecimals = 400

func clampDecimals(decimals int64) int { return int(min(max(decimals, -maxDecimals), maxDecimals)) }

func bindRound(rounding types.Rounding) binder {
	return func(b *binding) error {
		if len(b.args) == 0 {
			return errArguments
		}
		b.numbers()
		from := b.Params[0]
		if from.Kind.IsFloat() {
			return takes(from, bigintType).orOneFewer().gives(doubleType, roundingFloats(rounding))(b)
		}
		decimals, known := int64(0), true
		if len(b.args) > 1 {
			decimals, known = b.constantInt(1)
		}
		to := roundedType(from, clampDecimals(decimals), known)
		b.CanFail = !known || decimals < 0
		k := toWide(func(f *frame) types.Int128 {
			kept := min(clampDecimals(f.intOr(1, 0)), int(from.Scale))
			v, _ := types.Rescale(f.wide(0), kept-int(from.Scale), rounding)
			v, ok := types.Rescale(v, int(to.Scale)-kept, rounding)
			if !ok || !to.Holds(v) {
				f.fail(sqlerr.New(sqlerr.Overflow, "overflow: %s rounds out of the range of %s",
					types.AppendIntegral(nil, from, f.wide(0)), to))
			}
			return v
		})
		if known {
			b.has(cheap)
			kept := min(clampDecimals(decimals), int(from.Scale))
			k = provenOr(to, func(_ *frame, c *calc.Calculator, x, _ *vector.Vector) *vector.Vector {
				return c.Raised(c.Rescaled(x, kept-int(from.Scale), rounding), int(to.Scale)-kept)
			}, k)
		}
		return takes(from, bigintType).orOneFewer().gives(to, k)(b)
	}
}

// roundedType has room for the digit that rounding may add.
func roundedType(t types.Type, decimals int, known bool) types.Type {
	if t.Kind != types.Decimal {
		return wider(max(t.Kind, types.TinyInt))
	}
	scale := int(t.Scale)
	if known {
		scale = min(scale, max(decimals, 0))
	}
	return types.DecimalOf(min(int(t.Precision-t.Scale)+1+scale, types.MaxPrecision), scale)
}

var floatRoundings = [...]func(float64) float64{
	types.HalfAway: floats.Round, types.HalfEven: math.RoundToEven, types.TowardZero: math.Trunc, types.Down: math.Floor, types.Up: math.Ceil,
}

func roundingFloats(rounding types.Rounding) kernel {
	byRow := toFloat(func(f *frame) float64 {
		return roundToDecimals(f.float(0), clampDecimals(f.intOr(1, 0)), floatRoundings[rounding])
	})
	return func(f *frame) {
		if len(f.args) > 1 && (f.args[1].Min != 0 || f.args[1].Max != 0) {
			byRow(f)
			return
		}
		switch c := f.floatColumns(); rounding { // adding zero turns -0 into 0
		case types.HalfAway:
			c.each(func(x float64) float64 { return floats.Round(x) + 0 })
		case types.HalfEven:
			c.each(func(x float64) float64 { return math.RoundToEven(x) + 0 })
		case types.TowardZero:
			c.each(func(x float64) float64 { return math.Trunc(x) + 0 })
		case types.Down:
			c.each(func(x float64) float64 { return math.Floor(x) + 0 })
		default:
			c.each(func(x float64) float64 { return math.Ceil(x) + 0 })
		}
	}
}

func roundToDecimals(x float64, decimals int, round func(float64) float64) float64 {
	const whole = 1 << 53 // from here up, floats have no fraction
	var rounded float64
	switch unit := math.Pow10(max(decimals, -decimals)); {
	case decimals < 0 && math.IsInf(unit, 0):
	case decimals < 0:
		rounded = round(x/unit) * unit
	case !(math.Abs(x*unit) < whole), floats.Round(x*unit)/unit == x: // x has no more decimals
		rounded = x
	default:
		rounded = round(x*unit) / unit
	}
	if rounded == 0 {
		return 0 // never -0
	}
	return rounded
}
