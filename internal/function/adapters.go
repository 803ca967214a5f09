package function

import (
	"math"
	"slices"

	"tidemark/internal/function/calc"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	kernels "tidemark/internal/vector/kernel"
)

// intResults returns room for a result in each row, for giveInts.
func (f *frame) intResults() []int64 {
	f.results = vector.Resize(f.results, f.rows)
	return f.results
}

// giveInts narrows the results. Only those of the wanted rows that are still not NULL count.
func (f *frame) giveInts() {
	if f.wanted.AndNot(f.nulls); !f.toFirstWanted() {
		f.out.ResetInts(f.rows, 0, 0)
		return
	}
	if f.wanted.Count() < f.rows {
		results := vector.LanesOf(f.results)
		kernels.Choose(results, results, kernels.Constant(f.results[f.row]), f.wanted, f.rows)
	}
	f.giveAllInts()
}

// giveAllInts narrows the results of all rows.
func (f *frame) giveAllInts() {
	var least, greatest int64
	if f.rows > 0 {
		least, greatest = kernels.MinMax(f.results)
	}
	f.out.SetInts(f.results, least, greatest)
}

// A formula computes all rows from the first and the last argument, which are Ints.
type formula func(f *frame, c *calc.Calculator, a, b *vector.Vector) *vector.Vector

// provenOr returns a kernel that tries a formula with its arguments' bounds, then with their
// measured bounds, and runs checked if neither proves that all results are of type t.
func provenOr(t types.Type, compute formula, checked kernel) kernel {
	return func(f *frame) {
		a, b, c := f.args[0], f.args[len(f.args)-1], &f.calc
		for try := 0; try < 2 && a.Layout == vector.Ints && b.Layout == vector.Ints; try++ {
			if c.Reset(f.rows); try > 0 {
				a, b = c.Measured(a), c.Measured(b)
			}
			if result := compute(f, c, a, b); !c.Unproven && calc.SpanOf(result).Within(t) {
				f.out.View(result)
				return
			}
		}
		checked(f)
	}
}

// onTimes returns the kernel of a formula that no date or time can make overflow.
func onTimes(compute formula) kernel {
	return func(f *frame) {
		c := &f.calc
		c.Reset(f.rows)
		a := c.Measured(f.args[0])
		b := a
		if len(f.args) > 1 {
			b = c.Measured(f.args[len(f.args)-1])
		}
		f.out.View(compute(f, c, a, b))
	}
}

// toInt adapts a function of the current row that gives an Integral value of at most 64 bits.
func toInt(compute func(f *frame) int64) kernel {
	return func(f *frame) {
		results, watched := f.intResults(), f.guard.watches(f.args, f.rows)
		for _, row := range f.wantedRows() {
			f.row = int(row)
			if results[row] = compute(f); f.err != nil || watched && f.cancelled() {
				return
			}
		}
		f.giveInts()
	}
}

// mapInts adapts a function of one Integral argument that is safe and cheap on every row.
func mapInts(compute func(int64) int64) kernel {
	return func(f *frame) {
		results := f.intResults()
		for i, v := range f.ints(0) {
			results[i] = compute(v)
		}
		f.giveAllInts()
	}
}

// toWide adapts a function of the current row that gives any Integral value.
func toWide(compute func(f *frame) types.Int128) kernel {
	return func(f *frame) {
		wides, watched := f.out.ResetWides(f.rows), f.guard.watches(f.args, f.rows)
		clear(wides)
		for _, row := range f.wantedRows() {
			f.row = int(row)
			if wides[row] = compute(f); f.err != nil || watched && f.cancelled() {
				return
			}
		}
		for row := range f.nulls.All() {
			wides[row] = types.Int128{}
		}
		if f.narrowWides() {
			f.giveInts()
		}
	}
}

// narrowWides copies the result, which is Wides, to intResults, and reports whether all rows fit.
func (f *frame) narrowWides() (fit bool) {
	results := f.intResults()
	for i, v := range vector.As[types.Int128](&f.out) {
		if results[i], fit = v.Int64(); !fit {
			return false
		}
	}
	return true
}

// toBool adapts a test of the current row.
func toBool(test func(f *frame) bool) kernel {
	return func(f *frame) {
		f.out.ResetInts(f.rows, 0, 1)
		flags, watched := f.out.Data, f.guard.watches(f.args, f.rows)
		clear(flags)
		for _, row := range f.wantedRows() {
			f.row = int(row)
			if flags[row] = byte(kernels.Bit(test(f))); f.err != nil || watched && f.cancelled() {
				return
			}
		}
	}
}

// toFloat adapts a function of the current row that gives a float.
func toFloat(compute func(f *frame) float64) kernel {
	return func(f *frame) {
		values, watched := f.out.ResetFloats(f.rows), f.guard.watches(f.args, f.rows)
		clear(values)
		for _, row := range f.wantedRows() {
			f.row = int(row)
			if values[row] = compute(f); f.err != nil || watched && f.cancelled() {
				return
			}
		}
	}
}

// mapFloats adapts a function of one float that is safe on every row.
func mapFloats(compute func(float64) float64) kernel {
	return denseOr(func(f *frame) { f.floatColumns().each(compute) }, toFloat(func(f *frame) float64 { return compute(f.float(0)) }))
}

// denseOr runs a kernel that computes every row if most are live, and else one that skips the others.
func denseOr(dense, sparse kernel) kernel {
	return func(f *frame) {
		if f.live == nil || 2*f.live.Count() > f.rows {
			dense(f)
		} else {
			sparse(f)
		}
	}
}

// floatColumns is the result and the first argument.
type floatColumns struct{ out, in []float64 }

func (f *frame) floatColumns() floatColumns {
	return floatColumns{f.out.ResetFloats(f.rows), f.floats(0)}
}

// each is inlined, and with it a literal compute, which suits those that cost less than a call.
func (c floatColumns) each(compute func(float64) float64) {
	for i, x := range c.in {
		c.out[i] = compute(x)
	}
}

// toText adapts a function that appends the current row's result to dst.
func toText(appendResult func(dst []byte, f *frame) []byte) kernel {
	return func(f *frame) { f.buildText(math.MaxInt, appendResult, nil) }
}

// toLongerText is toText for a function whose result may be some times longer than its arguments.
func toLongerText(appendResult func(dst []byte, f *frame) []byte) kernel {
	return func(f *frame) { f.buildText(maxResultBytes, appendResult, nil) }
}

// toSlice adapts a function whose result is a part of one of its arguments.
func toSlice(slice func(f *frame) []byte) kernel {
	return func(f *frame) { f.buildText(math.MaxInt, nil, slice) }
}

// buildText gives the results of whichever of two functions is not nil.
func (f *frame) buildText(longest int, appendResult func(dst []byte, f *frame) []byte, slice func(f *frame) []byte) {
	out, room, watched := &f.out, f.guard.Room(), f.guard.watches(f.args, f.rows)
	out.ResetStrings()
	out.Offsets = slices.Grow(out.Offsets, f.rows)[:f.rows+1]
	data, ends, rows := out.Data, out.Offsets[1:], f.wantedRows()
	clear(ends)
	for _, row := range rows {
		start := len(data)
		if f.row = int(row); slice != nil {
			data = vector.AppendShort(data, slice(f))
		} else {
			data = appendResult(data, f)
		}
		ends[row] = uint32(len(data))
		if len(data)-start > longest {
			f.allows(int64(len(data) - start))
		}
		if len(data) > room {
			f.fail(f.guard.Exceeded())
		}
		if f.err != nil || watched && f.cancelled() {
			break
		}
	}
	if len(rows) < f.rows || f.err != nil {
		var end uint32
		for i := range ends {
			end = max(end, ends[i])
			ends[i] = end
		}
	}
	out.Data, out.Len = data, f.rows
	f.guard.Spend(len(data))
}

// unchanged is the kernel that returns its argument.
func unchanged(f *frame) { f.out.View(f.args[0]) }

// constant returns the kernel of a function without arguments.
func constant(class types.Class, v types.Value) kernel {
	return func(f *frame) { f.out.SetConst(class, v, f.rows) }
}
