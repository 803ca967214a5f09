package function

import (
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
func (s span) minus(t span) span { return s.combine(t, types.Int128.Sub) }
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

// isSmall reports whether the kernels can divide the values.
func (s span) isSmall() bool {
	return s.known && s.least >= -kernels.MaxDivided && s.greatest <= kernels.MaxDivided
}

// A formula computes all rows from the first and the last argument, which are Ints.
type formula func(f *frame, c *calculator, a, b *vector.Vector) *vector.Vector

// provenOr returns a kernel that tries a formula with its arguments' bounds, then with their
// measured bounds, and runs checked if neither proves that all results are of type t.
func provenOr(t types.Type, compute formula, checked kernel) kernel {
	return func(f *frame) {
		a, b, c := f.args[0], f.args[len(f.args)-1], &f.calc
		for try := 0; try < 2 && a.Layout == vector.Ints && b.Layout == vector.Ints; try++ {
			if c.reset(f.rows); try > 0 {
				a, b = c.measured(a), c.measured(b)
			}
			if result := compute(f, c, a, b); !c.unproven && spanOf(result).within(t) {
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
		c.reset(f.rows)
		a := c.measured(f.args[0])
		b := a
		if len(f.args) > 1 {
			b = c.measured(f.args[len(f.args)-1])
		}
		f.out.View(compute(f, c, a, b))
	}
}
