package aggregate

import (
	"math"
	"math/bits"

	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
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

type exactSum struct{ low, count int64 }

// exactSums totals Integral values. Only the final total has to fit, so that whether a query fails
// does not depend on the order of its rows.
type exactSums struct {
	cells[exactSum]
	function *Function
	average  bool
	// highs holds the multiples of 2^64 to be added to each low. It is empty until one is not zero.
	highs   cells[types.Int128]
	scratch []int64
}

func (s *exactSums) Size() int { return s.cells.Size() + s.highs.Size() }

// carryOf returns what a wrapping addition has lost, in multiples of 2^64.
func carryOf(before, value, after int64) int64 {
	return (value>>63 | 1) & (((after ^ before) & (after ^ value)) >> 63)
}

func (s *exactSums) add(group uint32, amount types.Int128, count int64) {
	sum, low := &s.of[group], int64(amount.Lo)
	before := sum.low
	sum.low, sum.count = before+low, sum.count+count
	if carry := carryOf(before, low, sum.low); carry != 0 || amount.Hi != low>>63 {
		s.raise(group, types.Int128From(amount.Hi))
		s.raise(group, types.Int128From(carry-low>>63))
	}
}

func (s *exactSums) raise(group uint32, high types.Int128) {
	s.highs.Grow(len(s.of))
	s.highs.of[group], _ = s.highs.of[group].Add(high)
}

func (s *exactSums) highOf(group int) types.Int128 {
	if group < len(s.highs.of) {
		return s.highs.of[group]
	}
	return types.Int128{}
}

// totalOf returns a group's total, if it fits.
func (s *exactSums) totalOf(group int) (total types.Int128, fits bool) {
	low := s.of[group].low
	high, _ := s.highOf(group).Add(types.Int128From(low >> 63))
	total.Hi, fits = high.Int64()
	total.Lo = uint64(low)
	return total, fits
}

func (s *exactSums) Add(args []*vector.Vector, groups []uint32) error {
	switch v := args[0]; {
	case v.Layout == vector.Wides && isOneGroup(groups):
		s.addLoneWides(vector.As[types.Int128](v), groups[0])
	case v.Layout == vector.Wides:
		s.addWides(vector.As[types.Int128](v), groups)
	case v.Width == 1:
		addOffsets(s, vector.As[uint8](v), v.Min, groups)
	case v.Width == 2:
		addOffsets(s, vector.As[uint16](v), v.Min, groups)
	case v.Width == 4:
		addOffsets(s, vector.As[uint32](v), v.Min, groups)
	default:
		addOffsets(s, vector.Cast[uint64](vector.Raw(v.Int64s(&s.scratch))), 0, groups)
	}
	return nil
}

func (s *exactSums) addWides(values []types.Int128, groups []uint32) {
	s.highs.Grow(len(s.of))
	for i, group := range groups {
		sum, high, low := &s.of[group], &s.highs.of[group], int64(values[i].Lo)
		after := sum.low + low
		step, _ := types.Int128From(values[i].Hi).Add(types.Int128From(carryOf(sum.low, low, after) - low>>63))
		*high, _ = high.Add(step)
		sum.low, sum.count = after, sum.count+1
	}
}

// addLoneWides totals the values of one group in three words, which 2^64 values cannot overflow.
func (s *exactSums) addLoneWides(values []types.Int128, group uint32) {
	var low uint64
	var high types.Int128
	for _, value := range values {
		var carry uint64
		low, carry = bits.Add64(low, value.Lo, 0)
		high.Lo, carry = bits.Add64(high.Lo, uint64(value.Hi), carry)
		high.Hi += value.Hi>>63 + int64(carry)
	}
	s.add(group, types.Int128{Lo: low}, int64(len(values)))
	s.raise(group, high)
}

func addOffsets[T kernel.Unsigned](s *exactSums, offsets []T, base int64, groups []uint32) {
	s.inChunks(groups, func(from, to int) {
		for from < to {
			if from += addUntilCarry(s.of, offsets[from:to], base, groups[from:to]); from < to {
				s.add(groups[from], types.Int128From(base+int64(offsets[from])), 1)
				from++
			}
		}
	})
}

// addUntilCarry returns the number of rows that it has added. With no call in it, its loop keeps
// everything in registers.
func addUntilCarry[T kernel.Unsigned](of []exactSum, offsets []T, base int64, groups []uint32) int {
	offsets = offsets[:len(groups)]
	for i, group := range groups {
		sum, value := &of[group], base+int64(offsets[i])
		after := sum.low + value
		if (after^sum.low)&(after^value) < 0 {
			return i
		}
		sum.low = after
		sum.count++
	}
	return len(groups)
}

func (s *exactSums) AddSlots(args []*vector.Vector, slots *Slots) bool {
	v := args[0]
	if v.Layout == vector.Ints && uint64(v.Max-v.Min) >= summableSpan {
		s.addHalves(v, slots)
		return true
	}
	return s.addTotals(v, slots, 0, 1)
}

// addHalves totals the upper and the lower 32 bits apart, since neither can then overflow.
func (s *exactSums) addHalves(v *vector.Vector, slots *Slots) {
	upper, lower := slots.halves(v)
	s.addTotals(upper, slots, 32, 0)
	s.addTotals(lower, slots, 0, 1)
}

// addTotals adds the values shifted left, and weight times their number.
func (s *exactSums) addTotals(v *vector.Vector, slots *Slots, shift uint, weight int64) bool {
	counts, offsets, ok := slots.sum(v)
	if !ok {
		return false
	}
	for i, group := range slots.Groups {
		high, low := bits.Mul64(uint64(v.Min), counts[i])
		high -= counts[i] & uint64(v.Min>>63) // the product is signed
		amount, _ := types.Int128{Lo: low, Hi: int64(high)}.Add(types.Int128{Lo: offsets[i]})
		amount = types.Int128{Lo: amount.Lo << shift, Hi: amount.Hi<<shift | int64(amount.Lo>>(64-shift))}
		s.add(group, amount, weight*int64(counts[i]))
	}
	return true
}

func (s *exactSums) Merge(other State, from, into []uint32) {
	theirs := other.(*exactSums)
	for i, group := range from {
		sum, high := theirs.of[group], theirs.highOf(int(group))
		s.add(into[i], types.Int128From(sum.low), sum.count)
		if high != (types.Int128{}) {
			s.raise(into[i], high)
		}
	}
}

// allNarrow reports whether the groups from..to all have totals, which fit 64 bits.
func (s *exactSums) allNarrow(from, to int) bool {
	var empty int64
	for _, sum := range s.of[from:to] {
		empty |= sum.count - 1
	}
	return empty >= 0 && len(s.highs.of) == 0
}

func (s *exactSums) Finish(dst *vector.Builder, from, to int) error {
	result := s.function.Result
	switch {
	case !s.average && dst.Narrow() && s.allNarrow(from, to): // every type of a sum holds 64 bits
		totals := dst.ExtendInts(to - from)
		for i, sum := range s.of[from:to] {
			totals[i] = sum.low
		}
		return nil
	case result.Kind == types.Double && s.allNarrow(from, to):
		for _, sum := range s.of[from:to] {
			dst.AppendFloat(float64(sum.low) / float64(sum.count))
		}
		return nil
	}
	least, greatest := result.Range()
	for group := from; group < to; group++ {
		count := s.of[group].count
		value, fits := s.totalOf(group)
		switch {
		case count == 0 && s.function.Nullable:
			dst.AppendNull()
		case result.Kind == types.Double && fits:
			dst.AppendFloat(value.Float64() / float64(count))
		case result.Kind == types.Double:
			dst.AppendFloat(math.Ldexp(s.highOf(group).Float64(), 64) / float64(count))
		default:
			if fits && s.average {
				value, fits = types.DivDecimals(value, types.Int128From(count), int(result.Scale-s.function.Params[0].Scale))
			}
			if !fits || value.Less(least) || greatest.Less(value) {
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
	scratch           []uint64
}

func (s *floatSums) Add(args []*vector.Vector, groups []uint32) error {
	of, values := s.of, vector.As[float64](args[0])[:len(groups)]
	for i, group := range groups {
		of[group].total += values[i]
		of[group].count++
	}
	return nil
}

// AddSlots totals the batch of a lone group in four registers, since each addition waits for the last.
func (s *floatSums) AddSlots(args []*vector.Vector, slots *Slots) bool {
	if !slots.single() {
		return false
	}
	values := vector.As[float64](args[0])
	if valid, _, _ := slots.withoutNulls(args[0]); valid != nil {
		s.scratch = vector.Resize(s.scratch, len(values))
		kept := kernel.Compress(s.scratch, vector.As[uint64](args[0]), valid)
		values = vector.Cast[float64](vector.Raw(s.scratch[:kept]))
	}
	sum := &s.of[slots.Groups[0]]
	sum.count += int64(len(values))
	var a, b, c, d float64
	for ; len(values) >= 4; values = values[4:] {
		a, b, c, d = a+values[0], b+values[1], c+values[2], d+values[3]
	}
	for _, value := range values {
		a += value
	}
	sum.total += (a + b) + (c + d)
	return true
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
