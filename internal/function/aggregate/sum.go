package aggregate

import (
	"math"
	"math/bits"

	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// minAverageScale is the fewest decimals in the average of a DECIMAL.
const minAverageScale = 4

// total resolves sum, or avg.
func total(average bool) resolver {
	return unary(func(arg types.Type, distinct bool) *Function {
		f := &Function{Params: []types.Type{arg}, Result: doubleType, Nullable: true, Distinct: distinct}
		switch kind := arg.Kind; {
		case kind.IsFloat() || kind.IsString():
			f.Params[0] = f.Result
			f.newState = func() State { return &floatSums{average: average, nullable: f.Nullable} }
			return f
		case kind > types.Decimal:
			return nil
		case kind == types.Decimal && average:
			f.Result = types.DecimalOf(types.MaxPrecision, int(max(arg.Scale, minAverageScale)))
		case kind == types.Decimal:
			f.Result = types.DecimalOf(types.MaxPrecision, int(arg.Scale))
		case average:
		case kind >= types.BigInt:
			f.Result = types.Of(types.LargeInt)
		default:
			f.Result = bigintType
		}
		f.Sums = true
		f.newState = func() State { return &exactSums{function: f, average: average} }
		return f
	})
}

// resolveSum0 resolves the sum that is 0 over no values.
func resolveSum0(args []types.Type, distinct bool) *Function {
	f := total(false)(args, distinct)
	if f != nil {
		f.Nullable = false
	}
	return f
}

type exactSum struct {
	total types.Int128
	count int64
}

// exactSums totals Integral values. Only the final total has to fit, so that whether a query fails
// does not depend on the order of its rows.
type exactSums struct {
	cells[exactSum]
	function *Function
	average  bool
	// wraps holds the multiples of 2^128 that each total has lost. It is empty until one does.
	wraps   cells[int64]
	scratch []int64
}

func (s *exactSums) Size() int { return s.cells.Size() + s.wraps.Size() }

func (s *exactSums) add(group uint32, amount types.Int128, count int64) {
	sum := &s.of[group]
	total, fits := sum.total.Add(amount)
	sum.total, sum.count = total, sum.count+count
	if !fits {
		s.wrap(group, int64(amount.Sign()))
	}
}

func (s *exactSums) wrap(group uint32, times int64) {
	s.wraps.Grow(len(s.of))
	s.wraps.of[group] += times
}

func (s *exactSums) wrapsOf(group int) int64 {
	if group < len(s.wraps.of) {
		return s.wraps.of[group]
	}
	return 0
}

func (s *exactSums) Add(args []*vector.Vector, groups []uint32) error {
	if args[0].Layout == vector.Wides {
		for i, value := range vector.As[types.Int128](args[0]) {
			s.add(groups[i], value, 1)
		}
		return nil
	}
	values := args[0].Int64s(&s.scratch)
	s.inChunks(groups, func(from, to int) { s.addInts(values[from:to], groups[from:to]) })
	return nil
}

func (s *exactSums) addInts(values []int64, groups []uint32) {
	of := s.of
	values = values[:len(groups)]
	for i, group := range groups {
		sum, value := &of[group], values[i]
		low, carry := bits.Add64(sum.total.Lo, uint64(value), 0)
		before, step := sum.total.Hi, value>>63+int64(carry)
		after := before + step
		sum.total = types.Int128{Lo: low, Hi: after}
		sum.count++
		if (after^before)&(after^step) < 0 {
			s.wrap(group, step)
		}
	}
}

func (s *exactSums) AddSlots(args []*vector.Vector, slots *Slots) bool {
	counts, offsets, ok := slots.sum(args[0])
	if !ok {
		return false
	}
	least := args[0].Min
	for i, group := range slots.Groups {
		high, low := bits.Mul64(uint64(least), counts[i])
		high -= counts[i] & uint64(least>>63) // the product is signed
		amount, _ := types.Int128{Lo: low, Hi: int64(high)}.Add(types.Int128{Lo: offsets[i]})
		s.add(group, amount, int64(counts[i]))
	}
	return true
}

func (s *exactSums) Merge(other State, from, into []uint32) {
	theirs := other.(*exactSums)
	for i, group := range from {
		s.add(into[i], theirs.of[group].total, theirs.of[group].count)
		if times := theirs.wrapsOf(int(group)); times != 0 {
			s.wrap(into[i], times)
		}
	}
}

func (s *exactSums) Finish(dst *vector.Builder, from, to int) error {
	result := s.function.Result
	least, greatest := result.Range()
	for group := from; group < to; group++ {
		sum, wraps := s.of[group], s.wrapsOf(group)
		switch {
		case sum.count == 0 && s.function.Nullable:
			dst.AppendNull()
		case result.Kind == types.Double:
			dst.AppendFloat((sum.total.Float64() + math.Ldexp(float64(wraps), 128)) / float64(sum.count))
		default:
			value, fits := sum.total, true
			if s.average {
				raise := int(result.Scale - s.function.Params[0].Scale)
				value, fits = types.DivDecimals(value, types.Int128From(sum.count), raise)
			}
			if !fits || wraps != 0 || value.Less(least) || greatest.Less(value) {
				return sqlerr.New(sqlerr.Overflow, "overflow in %s: the result is out of range for %s", s.function.Name, result)
			}
			dst.AppendWide(value)
		}
	}
	return nil
}

type floatSum struct {
	total float64
	count int64
}

type floatSums struct {
	cells[floatSum]
	average, nullable bool
}

func (s *floatSums) Add(args []*vector.Vector, groups []uint32) error {
	of, values := s.of, vector.As[float64](args[0])[:len(groups)]
	for i, group := range groups {
		of[group].total += values[i]
		of[group].count++
	}
	return nil
}

func (s *floatSums) Merge(other State, from, into []uint32) {
	theirs := other.(*floatSums).of
	for i, group := range from {
		s.of[into[i]].total += theirs[group].total
		s.of[into[i]].count += theirs[group].count
	}
}

func (s *floatSums) Finish(dst *vector.Builder, from, to int) error {
	for _, sum := range s.of[from:to] {
		switch {
		case sum.count == 0 && s.nullable:
			dst.AppendNull()
		case s.average:
			dst.AppendFloat(sum.total / float64(sum.count))
		default:
			dst.AppendFloat(sum.total)
		}
	}
	return nil
}
