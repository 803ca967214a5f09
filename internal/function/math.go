package function

import (
	"math"

	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

var mathFunctions = []definition{
	define("abs", "(x)", "x without its sign.", "abs(-2.50)", "2.50", func(b *binding) error {
		return bindSignChange(b, math.Abs, func(x types.Int128) bool { return x.Hi < 0 })
	}),
	define("sign", "(x)", "-1, 0 or 1.", "sign(-0.3)", "-1",
		takes(doubleType).gives(types.Of(types.TinyInt), toInt(func(f *frame) int64 {
			return int64(types.CompareFloats(f.float(0), 0))
		}))),
	define("ceil ceiling", "(x [, decimals])", "x rounded up.", "ceil(-2.7)", "-2", bindRound(types.Up, math.Ceil)),
	define("floor", "(x [, decimals])", "x rounded down.", "floor(-2.3)", "-3", bindRound(types.Down, math.Floor)),
	define("round", "(x [, decimals])", "x rounded, halves away from zero. The decimals may be negative.",
		"round(2.345, 2)", "2.35", bindRound(types.HalfAway, math.Round)),
	define("round_bankers", "(x [, decimals])", "x rounded, halves to the even neighbour.",
		"round_bankers(2.345, 2)", "2.34", bindRound(types.HalfEven, math.RoundToEven)),
	define("truncate", "(x [, decimals])", "x cut toward zero.", "truncate(-2.389, 1)", "-2.3",
		bindRound(types.TowardZero, math.Trunc)),
	define("mod", "(x, y)", "The remainder of x by y, with the sign of x. NULL if y is 0.", "mod(-11, 4)", "-3",
		func(b *binding) error { return bindArithmetic(b, sql.OpModulo) }),
	define("pow power", "(x, y)", "x to the power of y.", "pow(2, 10)", "1024",
		takes(doubleType, doubleType).gives(doubleType, toFloat(func(f *frame) float64 {
			return math.Pow(f.float(0), f.float(1))
		}))),
	define("exp", "(x)", "e to the power of x.", "exp(0)", "1", takes(doubleType).gives(doubleType, mapFloats(math.Exp))),
	define("sqrt", "(x)", "The square root; NULL below 0.", "sqrt(6.25)", "2.5", bindFrom(0, math.Sqrt)),
	define("ln", "(x)", "The natural logarithm; NULL unless x is above 0.", "ln(1)", "0",
		bindFrom(math.SmallestNonzeroFloat64, math.Log)),
}

// bindFrom binds a function of a DOUBLE that is NULL below least.
func bindFrom(least float64, compute func(float64) float64) binder {
	return takes(doubleType).with(makesNulls).gives(doubleType, toFloat(func(f *frame) float64 {
		if f.float(0) < least {
			f.null()
			return 0
		}
		return compute(f.float(0))
	}))
}

// maxDecimals is beyond the exponent of any number, so that more decimals change no result.
const maxDecimals = 400

func clampDecimals(decimals int64) int { return int(min(max(decimals, -maxDecimals), maxDecimals)) }

func bindRound(rounding types.Rounding, roundFloat func(float64) float64) binder {
	return func(b *binding) error {
		if len(b.args) == 0 {
			return errArguments
		}
		b.numbers()
		from := b.Params[0]
		if from.Kind.IsFloat() {
			return takes(from, bigintType).orOneFewer().gives(doubleType, toFloat(func(f *frame) float64 {
				return roundToDecimals(f.float(0), clampDecimals(f.intOr(1, 0)), roundFloat)
			}))(b)
		}
		decimals, known := int64(0), true
		if len(b.args) > 1 {
			decimals, known = b.constantInt(1)
		}
		to := roundedType(from, clampDecimals(decimals), known)
		b.CanFail = !known || decimals < 0
		return takes(from, bigintType).orOneFewer().gives(to, toWide(func(f *frame) types.Int128 {
			kept := min(clampDecimals(f.intOr(1, 0)), int(from.Scale))
			v, _ := types.Rescale(f.wide(0), kept-int(from.Scale), rounding)
			v, ok := types.Rescale(v, int(to.Scale)-kept, rounding)
			if !ok || !to.Holds(v) {
				f.fail(sqlerr.New(sqlerr.Overflow, "overflow: %s rounds out of the range of %s",
					types.AppendIntegral(nil, from, f.wide(0)), to))
			}
			return v
		}))(b)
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

func roundToDecimals(x float64, decimals int, round func(float64) float64) float64 {
	const whole = 1 << 53 // from here up, floats have no fraction
	var rounded float64
	switch unit := math.Pow10(max(decimals, -decimals)); {
	case decimals < 0 && math.IsInf(unit, 0):
	case decimals < 0:
		rounded = round(x/unit) * unit
	case !(math.Abs(x*unit) < whole), math.Round(x*unit)/unit == x: // x has no more decimals
		rounded = x
	default:
		rounded = round(x*unit) / unit
	}
	if rounded == 0 {
		return 0 // never -0
	}
	return rounded
}
