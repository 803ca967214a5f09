package function

import (
	"math/bits"

	"tidemark/internal/types"
	"tidemark/internal/vector"
	kernels "tidemark/internal/vector/kernel"
)

// span bounds some integers. Arithmetic on spans proves when 64 bits cannot overflow.
type span struct {
	least, greatest int64
	known           bool // false if some value may need more than 64 bits
}

func exactly(v int64) span { return span{v, v, true} }

// spanOf returns the bounds of an Integral vector.
func spanOf(v *vector.Vector) span { return span{v.Min, v.Max, v.Layout == vector.Ints} }

// measuredSpanOf is spanOf, but looks at the values of a vector whose bounds may be loose.
func measuredSpanOf(v *vector.Vector) span {
	s := spanOf(v)
	if s.known && v.Width == 8 && v.Len > 0 {
		s.least, s.greatest = kernels.MinMax(vector.As[int64](v))
	}
	return s
}

// powerOfTen returns the span of 10^n.
func powerOfTen(n int) span {
	if n > types.MaxPow10 {
		return span{}
	}
	return exactly(types.Pow10(n))
}

// combine bounds an operation whose extremes lie at the corners.
func (s span) combine(t span, operation func(a, b types.Int128) (types.Int128, bool)) span {
	result := span{known: s.known && t.known}
	for i, corner := range [...][2]int64{
		{s.least, t.least}, {s.least, t.greatest}, {s.greatest, t.least}, {s.greatest, t.greatest},
	} {
		wide, _ := operation(types.Int128From(corner[0]), types.Int128From(corner[1]))
		v, fits := wide.Int64()
		if i == 0 {
			result.least, result.greatest = v, v
		}
		result = span{min(result.least, v), max(result.greatest, v), result.known && fits}
	}
	return result
}

func (s span) plus(t span) span  { return s.combine(t, types.Int128.Add) }
func (s span) times(t span) span { return s.combine(t, types.Int128.Mul) }

// withNegations also covers zero and the negation of each value.
func (s span) withNegations() span {
	negated := s.times(exactly(-1))
	size := max(s.greatest, negated.greatest)
	return span{-size, size, negated.known}
}

// within reports whether every value is known to be one of type t.
func (s span) within(t types.Type) bool {
	return s.known && t.Holds(types.Int128From(s.least)) && t.Holds(types.Int128From(s.greatest))
}

// provenOr returns a kernel that tries unchecked with its arguments' bounds, then with their
// measured bounds, and runs checked if neither proves it safe. With one argument, b is a.
func provenOr(unchecked func(f *frame, a, b span) bool, checked kernel) kernel {
	return func(f *frame) {
		a, b := f.args[0], f.args[len(f.args)-1]
		if !unchecked(f, spanOf(a), spanOf(b)) && !unchecked(f, measuredSpanOf(a), measuredSpanOf(b)) {
			checked(f)
		}
	}
}

// affine makes the result argument * factor + offset, which is within bounds.
func (f *frame) affine(arg int, factor, offset int64, bounds span) {
	v := f.args[arg]
	if v.Width == 0 || (factor == 1 && v.Width < 8) { // only the base moves
		f.out.View(v)
		f.out.Min, f.out.Max = bounds.least, bounds.greatest
		return
	}
	out := f.boundedInts(bounds.least, bounds.greatest)
	offset += v.Base() * factor // may wrap, as the sum then does back
	switch v.Width {
	case 1:
		scaleInto(out, vector.As[uint8](v), factor, offset)
	case 2:
		scaleInto(out, vector.As[uint16](v), factor, offset)
	case 4:
		scaleInto(out, vector.As[uint32](v), factor, offset)
	default:
		scaleInto(out, vector.As[uint64](v), factor, offset)
	}
}

func scaleInto[T kernels.Unsigned](dst []int64, src []T, factor, offset int64) {
	dst = dst[:len(src)]
	for i, v := range src {
		dst[i] = int64(v)*factor + offset
	}
}

// floorDivide makes the result argument / divisor rounded down, times factor, as narrow
// as it can be. The argument is a date or a time, so nothing overflows.
func (f *frame) floorDivide(arg int, divisor, factor int64) {
	s := measuredSpanOf(f.args[arg])
	least, _ := types.FloorDiv(s.least, divisor)
	greatest, _ := types.FloorDiv(s.greatest, divisor)
	if least == greatest {
		f.out.ResetInts(f.rows, least*factor, least*factor)
		return
	}
	f.results = vector.Resize(f.results, f.rows)
	results, origin, by := f.results, least*divisor, reciprocalOf(divisor)
	for i, v := range f.ints(arg) {
		results[i] = (least + by.divide(v-origin)) * factor
	}
	f.out.SetInts(f.results, least*factor, greatest*factor)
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
