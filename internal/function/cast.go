package function

import (
	"math"

	"tidemark/internal/function/calc"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/types/itoa"
	"tidemark/internal/vector"
)

// CastMode says what a cast does with values that do not convert.
type CastMode struct {
	Fractions      types.Fractions
	NullIfInvalid  bool // text or digits that spell no value give NULL, not an error
	NullIfOverflow bool // and so does a value beyond the range of the target
	ChecksLength   bool // a string longer than the target is an error
}

// CastMode returns the mode of CAST and of implicit casts.
func (env Env) CastMode() CastMode {
	if env.StrictCast {
		return CastMode{}
	}
	return CastMode{Fractions: types.DropFractions, NullIfInvalid: true}
}

// isExact reports whether a kind holds a whole number or a DECIMAL.
func isExact(kind types.Kind) bool { return kind >= types.Boolean && kind <= types.Decimal }

func isTemporal(kind types.Kind) bool { return kind.IsDate() || kind == types.Time }

func castable(from, to types.Type) bool {
	switch f, t := from.Kind, to.Kind; {
	case f == t && f.IsNested():
		return partsCastable(from, to)
	case f == t || f == types.Null:
		return true
	case f.IsDocument() || t.IsDocument():
		return documentCastable(from) && documentCastable(to)
	case f.IsNested():
		return t.IsString()
	case t.IsNested():
		return f.IsString()
	case f.IsSketch() || !t.IsScalar() || t == types.Null:
		return false
	case f.IsString() || t.IsString():
		return true
	case f == types.Boolean:
		return !isTemporal(t)
	case isTemporal(f) && isTemporal(t):
		return f != types.Time
	case isTemporal(f):
		return t.IsFloat() || (t.IsInteger() && (t >= types.BigInt || (t == types.Int && f != types.DateTime)))
	default:
		return true
	}
}

// CastLiteral converts v without the cost of a Runner, in the plain cases that fill VALUES lists:
// text that reads as the target, and numbers that it holds unrounded. It leaves the rest, and
// every failure, to Cast.
func CastLiteral(env Env, from, to types.Type, mode CastMode, v types.Value) (types.Value, bool) {
	switch {
	case v.Null:
		return v, castable(from, to)
	case from.Kind.IsString() && to.Kind.IsString():
		return v, len(v.Bytes) <= int(to.Length)
	case from.Kind.IsString() && to.Kind != types.Null && !to.Kind.IsNested():
		parsed, err := types.Parse(to, []byte(v.Bytes), env.parseOptions(mode))
		return parsed, err == nil
	case isExact(from.Kind) && to.Kind == types.Double:
		return types.Value{Float: types.DecimalToFloat(v.Int, int(from.Scale))}, true
	case isExact(from.Kind) && isExact(to.Kind) && from.Scale <= to.Scale:
		raised, ok := v.Int.Mul(types.Pow10Wide(int(to.Scale - from.Scale)))
		return types.Value{Int: raised}, ok && to.Holds(raised)
	default:
		return v, false
	}
}

func (env Env) parseOptions(mode CastMode) types.ParseOptions {
	return types.ParseOptions{Fractions: mode.Fractions, Zone: env.Now.Location()}
}

// Cast binds the conversion of one type to another.
func Cast(env Env, from, to types.Type, mode CastMode) (*Bound, error) {
	if !castable(from, to) {
		return nil, sqlerr.New(sqlerr.General, "cannot convert %s to %s", from, to)
	}
	c := &cast{from: from, to: to, mode: mode, options: env.parseOptions(mode)}
	bound := c.bind()
	bound.origin = Origin{Kind: fromCast, Env: env, Args: argsOfTypes(from, to), Mode: mode}
	return bound, nil
}

func (c *cast) bind() *Bound {
	b := binding{Bound: &Bound{Name: "cast", Params: []types.Type{c.from}, Result: c.to, Strict: true, castMode: c.mode}}
	// Text may give a time with an offset, which is converted.
	b.Zoned = !isTemporal(c.from.Kind) && !c.from.Kind.IsNumeric() && (c.to.Contains(types.Date) || c.to.Contains(types.DateTime) || c.to.Kind == types.Time)
	switch {
	case c.from.Kind.IsNested() && c.to.Kind.IsNested():
		b.newKernel = c.betweenNested(&b)
	case c.from.Kind.IsDocument() || (c.to.Kind.IsDocument() && c.from.Kind != types.Null):
		b.newKernel = c.withDocuments(&b)
	case c.from.Kind.IsString() && c.to.Kind.IsNested():
		b.newKernel = c.textToNested(&b)
	default:
		k := c.choose(&b)
		b.newKernel = func() kernel { return k }
	}
	return b.Bound
}

type cast struct {
	from, to types.Type
	mode     CastMode
	options  types.ParseOptions
}

func (c *cast) choose(b *binding) kernel {
	from, to := c.from.Kind, c.to.Kind
	switch {
	case from == types.Null:
		return constant(c.to.Class(), types.Value{})
	case to.IsString():
		return c.toString(b)
	case c.from == c.to || (from == types.Float && to == types.Double):
		b.has(cheap)
		return unchanged
	case from.IsString() || (isTemporal(to) && !isTemporal(from)):
		b.has(outcome(c.mode.NullIfInvalid))
		return c.fromText()
	case isTemporal(to):
		return c.betweenTimes(b)
	case isTemporal(from) && to.IsFloat():
		return toFloat(func(f *frame) float64 { return c.rounded(float64(c.digits(f))) })
	case isTemporal(from):
		return toInt(c.digits)
	case to == types.Boolean && from.IsFloat():
		return toBool(func(f *frame) bool { return f.float(0) != 0 })
	case to == types.Boolean:
		b.has(cheap)
		return provenOr(c.to, func(_ *frame, with *calc.Calculator, x, _ *vector.Vector) *vector.Vector {
			return with.Choose(with.Within(x, 0, 0), with.Constant(0), with.Constant(1))
		}, toBool(func(f *frame) bool { return !f.wide(0).IsZero() }))
	case from.IsFloat():
		b.has(outcome(c.mode.NullIfOverflow))
		return c.fromFloat()
	case to.IsFloat():
		b.has(cheap)
		return c.exactToFloat
	default:
		return c.rescale(b)
	}
}

// outcome returns the trait of a cast for which some values do not convert.
func outcome(givesNull bool) trait {
	if givesNull {
		return makesNulls
	}
	return canFail
}

func (c *cast) appendSource(dst []byte, f *frame) []byte {
	switch c.from.Class() {
	case types.Integral:
		return types.AppendIntegral(dst, c.from, f.wide(0))
	case types.Floating:
		return types.AppendFloat(dst, f.float(0), c.from.Kind)
	}
	if c.from.Kind.IsNested() {
		return types.AppendNested(dst, c.from, f.text(0))
	}
	return append(dst, f.text(0)...)
}

// reject gives up on the current row, whose text is no value of the target.
func (c *cast) reject(f *frame, givesNull bool) {
	if givesNull {
		f.null()
		return
	}
	f.fail(sqlerr.New(sqlerr.BadValue, "%w", types.InvalidText(c.to, c.appendSource(nil, f))))
}

func (c *cast) overflow(f *frame) {
	if c.mode.NullIfOverflow {
		f.null()
		return
	}
	f.fail(sqlerr.New(sqlerr.Overflow, "overflow: %s is out of range for %s", c.appendSource(nil, f), c.to))
}

func (c *cast) toString(b *binding) kernel {
	limit := math.MaxInt
	if c.mode.ChecksLength {
		limit = int(c.to.Length)
		b.has(canFail)
	}
	if c.from.Kind.IsInteger() && !c.from.IsWide() && !c.mode.ChecksLength {
		return toText(func(dst []byte, f *frame) []byte { return itoa.AppendInt(dst, f.int(0)) })
	}
	adapt := toText
	if c.from.Kind.IsNested() {
		adapt = toLongerText
		b.has(canFail)
	}
	if !c.from.Kind.IsString() {
		return adapt(func(dst []byte, f *frame) []byte {
			longer := c.appendSource(dst, f)
			if len(longer)-len(dst) > limit {
				c.reject(f, false)
			}
			return longer
		})
	}
	b.has(cheap)
	return func(f *frame) {
		unchanged(f)
		if c.mode.ChecksLength && MayExceed(f.args[0], limit) {
			f.each(func() {
				if len(f.text(0)) > limit {
					c.reject(f, false)
				}
			})
		}
	}
}

// MayExceed is false only if no string of v is longer than limit.
func MayExceed(v *vector.Vector, limit int) bool {
	if v.Layout == vector.Dict {
		return v.Dict.Len > v.Len || MayExceed(v.Dict, limit)
	}
	longest := uint32(0)
	for i := range v.Len {
		longest = max(longest, v.Offsets[i+1]-v.Offsets[i])
	}
	return int(longest) > limit
}

// fromText parses a string, or the digits of a number that is to be a date or a time.
func (c *cast) fromText() kernel {
	if c.to.Kind.IsFloat() {
		return toFloat(func(f *frame) float64 {
			v, ok := types.ParseFloat(f.text(0), c.to.Kind)
			if !ok {
				c.reject(f, c.mode.NullIfInvalid)
			}
			return v
		})
	}
	parser := types.NewParser(c.to, c.options)
	parse := func(f *frame) (v types.Int128) {
		var ok bool
		if c.from.Kind.IsString() {
			v, ok = parser.Int128(f.text(0))
		} else {
			v, ok = parser.Int128(c.appendSource(nil, f))
		}
		if !ok {
			c.reject(f, c.mode.NullIfInvalid)
		}
		return v
	}
	if c.to.IsWide() {
		return toWide(parse)
	}
	return toInt(func(f *frame) int64 { return int64(parse(f).Lo) })
}

func (c *cast) betweenTimes(b *binding) kernel {
	b.Rises = c.to.Kind.IsDate()
	switch {
	case c.from.Kind == c.to.Kind:
		return c.rescale(b)
	case c.to.Kind == types.Date:
		b.has(cheap)
		return onTimes(func(_ *frame, with *calc.Calculator, x, _ *vector.Vector) *vector.Vector {
			return with.Floor(x, c.from.TicksPerDay())
		})
	case c.to.Kind == types.DateTime:
		b.has(cheap)
		return onTimes(func(_ *frame, with *calc.Calculator, x, _ *vector.Vector) *vector.Vector {
			return with.Scaled(x, c.to.TicksPerDay())
		})
	default:
		return onTimes(func(_ *frame, with *calc.Calculator, x, _ *vector.Vector) *vector.Vector {
			return with.Rescaled(with.Cycle(x, c.from.TicksPerDay()), int(c.to.Scale)-int(c.from.Scale), types.HalfAway)
		})
	}
}

// digits reads a date or a time as a number: 20260304, 20260304050607 or 50607.
func (c *cast) digits(f *frame) int64 {
	clock := func(seconds int64) int64 { return seconds/3600*10000 + seconds/60%60*100 + seconds%60 }
	unit := types.Pow10(int(c.from.Scale))
	if c.from.Kind == types.Time {
		return clock(f.int(0) / unit)
	}
	date, ticks := types.FloorDiv(f.int(0), c.from.TicksPerDay())
	year, month, day := types.Civil(date)
	digits := int64(year*10000 + month*100 + day)
	if c.from.Kind == types.Date {
		return digits
	}
	return digits*1000000 + clock(ticks/unit)
}
