package calc

import (
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// Span bounds some integers. Arithmetic on spans proves when 64 bits cannot overflow.
type Span struct {
	Least, Greatest int64
	Known           bool // false if some value may need more than 64 bits
}

// Exactly returns the span of one value.
func Exactly(v int64) Span { return Span{v, v, true} }

// SpanOf returns the bounds of an Integral vector.
func SpanOf(v *vector.Vector) Span { return Span{v.Min, v.Max, v.Layout == vector.Ints} }

// combine bounds an operation whose extremes lie at the corners.
func (s Span) combine(t Span, operation func(a, b types.Int128) (types.Int128, bool)) Span {
	result := Span{Known: s.Known && t.Known}
	for i, corner := range [...][2]int64{
		{s.Least, t.Least}, {s.Least, t.Greatest}, {s.Greatest, t.Least}, {s.Greatest, t.Greatest},
	} {
		wide, _ := operation(types.Int128From(corner[0]), types.Int128From(corner[1]))
		v, fits := wide.Int64()
		if i == 0 {
			result.Least, result.Greatest = v, v
		}
		result = Span{min(result.Least, v), max(result.Greatest, v), result.Known && fits}
	}
	return result
}

// Plus bounds sums.
func (s Span) Plus(t Span) Span { return s.combine(t, types.Int128.Add) }

func (s Span) minus(t Span) Span { return s.combine(t, types.Int128.Sub) }

// Times bounds products.
func (s Span) Times(t Span) Span { return s.combine(t, types.Int128.Mul) }

// withNegations also covers zero and the negation of each value.
func (s Span) withNegations() Span {
	negated := s.Times(Exactly(-1))
	size := max(s.Greatest, negated.Greatest)
	return Span{-size, size, negated.Known}
}

// Within reports whether every value is known to be one of type t.
func (s Span) Within(t types.Type) bool {
	return s.Known && t.Holds(types.Int128From(s.Least)) && t.Holds(types.Int128From(s.Greatest))
}

// IsSmall reports whether the kernels can divide the values.
func (s Span) IsSmall() bool {
	return s.Known && s.Least >= -kernel.MaxDivided && s.Greatest <= kernel.MaxDivided
}
