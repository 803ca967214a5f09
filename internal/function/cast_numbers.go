package function

import (
	"math"

	"tidemark/internal/function/calc"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	kernels "tidemark/internal/vector/kernel"
)

// rounded returns x in the precision of the target, which is a float.
func (c *cast) rounded(x float64) float64 {
	if c.to.Kind == types.Float {
		return float64(float32(x))
	}
	return x
}

func (c *cast) fromFloat() kernel {
	if c.to.Kind == types.Float {
		return c.narrowFloats
	}
	holds := rangeOf(c.to)
	checked := toWide(func(f *frame) (v types.Int128) {
		var ok bool
		if c.to.Kind == types.Decimal {
			v, ok = types.FloatToDecimal(f.float(0), c.from.Kind, int(c.to.Scale))
		} else {
			v, ok = types.Int128FromFloat(f.float(0))
		}
		if !ok || !holds.has(v) {
			c.overflow(f)
		}
		return v
	})
	return func(f *frame) {
		if !c.allFromFloat(f) || !calc.SpanOf(&f.out).Within(c.to) {
			checked(f)
		}
	}
}

// allFromFloat gives all rows, unless one needs more than 64 bits.
func (c *cast) allFromFloat(f *frame) (done bool) {
	if c.to.Kind != types.Decimal {
		return cutFloats(f)
	}
	results, scale := f.intResults(), int(c.to.Scale)
	if c.from.Kind != types.Double || scale > types.MaxPow10 {
		return false
	}
	unit := float64(types.Pow10(scale))
	for i, x := range f.floats(0) {
		if results[i], done = types.ClearlyNearest(x * unit); done {
			continue
		}
		wide, ok := types.FloatToDecimal(x, types.Double, scale)
		if results[i], done = wide.Int64(); !ok || !done {
			return false
		}
	}
	f.giveAllInts()
	return true
}

func cutFloats(f *frame) (done bool) {
	results := f.intResults()
	for i, x := range f.floats(0) {
		if !(x < 1<<63 && x > -1<<63) {
			return false
		}
		results[i] = int64(x)
	}
	f.giveAllInts()
	return true
}

func (c *cast) narrowFloats(f *frame) {
	columns := f.floatColumns()
	columns.each(func(x float64) float64 { return float64(float32(x)) })
	for row, v := range columns.out {
		if math.IsInf(v, 0) && v != columns.in[row] && (f.live == nil || f.live.Has(row)) && !f.args[0].IsNull(row) {
			f.row = row
			c.overflow(f)
		}
	}
}

func (c *cast) exactToFloat(f *frame) {
	const exactFloats = 1 << 53
	out, scale := f.out.ResetFloats(f.rows), int(c.from.Scale)
	s := calc.SpanOf(f.args[0])
	switch {
	case scale <= types.MaxPow10 && s.IsSmall() && calc.Exactly(types.Pow10(scale)).IsSmall():
		kernels.Combine(kernels.Ratio, f.out.Lanes(), f.args[0].Lanes(), kernels.Constant(types.Pow10(scale)), f.rows)
	case s.Known && scale == 0:
		for i, v := range f.ints(0) {
			out[i] = float64(v)
		}
	case s.Known && scale <= types.MaxPow10 && s.Least >= -exactFloats && s.Greatest <= exactFloats:
		unit := float64(types.Pow10(scale))
		for i, v := range f.ints(0) {
			out[i] = float64(v) / unit
		}
	default:
		for i := range out {
			out[i] = types.DecimalToFloat(f.args[0].Wide(i), scale)
		}
	}
	if c.to.Kind == types.Float {
		for i, v := range out {
			out[i] = c.rounded(v)
		}
	}
}

// rescale converts between integers and DECIMALs, or between two precisions of a time.
func (c *cast) rescale(b *binding) kernel {
	digits := int(c.to.Scale) - int(c.from.Scale)
	rounding, half, holds := types.HalfAway, int64(0), rangeOf(c.to)
	switch {
	case c.to.Kind.IsInteger():
		rounding = types.TowardZero
	case c.to.Kind == types.DateTime && digits < 0: // a half goes up, before 1970 too
		rounding, half = types.Down, types.Pow10(-digits)/2
	}
	convert := func(v types.Int128) (types.Int128, bool) {
		v, _ = v.Add(types.Int128From(half))
		v, ok := types.Rescale(v, digits, rounding)
		return v, ok && holds.has(v)
	}
	least, greatest := c.from.Range()
	_, leastFits := convert(least)
	if _, greatestFits := convert(greatest); !leastFits || !greatestFits {
		b.has(outcome(c.mode.NullIfOverflow))
	} else if digits == 0 {
		b.has(cheap)
		return unchanged
	}
	checked := toWide(func(f *frame) types.Int128 {
		v, ok := convert(f.wide(0))
		if !ok {
			c.overflow(f)
		}
		return v
	})
	if digits >= 0 {
		checked = widening(digits, holds, checked)
	}
	b.has(cheap)
	return provenOr(c.to, func(_ *frame, with *calc.Calculator, x, _ *vector.Vector) *vector.Vector {
		if half != 0 {
			x = with.Plus(x, with.Constant(half))
		}
		return with.Rescaled(x, digits, rounding)
	}, checked)
}

// widening returns the kernel that raises all rows in 128 bits, and runs checked if one overflows.
func widening(digits int, holds valueRange, checked kernel) kernel {
	return func(f *frame) {
		if !f.raiseWides(f.out.ResetWides(f.rows), 0, digits) || !f.giveWides(holds) {
			checked(f)
		}
	}
}
