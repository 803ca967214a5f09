package aggregate

import (
	"math"
	"math/rand/v2"
	"slices"

	"tidemark/internal/function"
	"tidemark/internal/types"
	"tidemark/internal/types/nested"
	"tidemark/internal/vector"
)

// The compression of a t-digest is about the number of centroids that it keeps.
const (
	leastCompression, defaultCompression, greatestCompression = 100, 1000, 10000
	// valuesPerCompression times the compression is how many values are collected before digesting them.
	valuesPerCompression = 7
)

// percentile resolves a function of a number and a constant fraction, and of a constant
// compression too if it estimates.
func percentile(estimates bool) resolver {
	return func(args []types.Type, distinct bool) *Function {
		count := 2
		if estimates && len(args) == 3 {
			count++
		}
		var fraction float64
		compression := float64(defaultCompression)
		f := ofDoubles(count, func() State {
			if estimates {
				return &digests{percentiles: percentiles{fraction: fraction}, compression: compression}
			}
			return &percentiles{fraction: fraction}
		})(args, distinct)
		if f == nil {
			return nil
		}
		f.configure = func(constants []*types.Value) error {
			if !isBetween(constants[1], 0, 1) {
				return f.needsConstant("fraction from 0 to 1")
			}
			fraction = constants[1].Float
			if count == 3 {
				if !isBetween(constants[2], leastCompression, greatestCompression) {
					return f.needsConstant("compression from 100 to 10000")
				}
				compression = constants[2].Float
			}
			return nil
		}
		return f
	}
}

// isBetween also passes NULL, with which a function is given no rows.
func isBetween(constant *types.Value, least, greatest float64) bool {
	return constant != nil && (constant.Null || (constant.Float >= least && constant.Float <= greatest))
}

// percentiles keeps the rank of every value.
type percentiles struct {
	lists[int64]
	fraction float64
}

func (p *percentiles) Add(args []*vector.Vector, groups []uint32) error {
	values := vector.As[float64](args[0])[:len(groups)]
	for i, group := range groups {
		p.push(group, rankOf(values[i]))
	}
	return nil
}

func (p *percentiles) Merge(other State, from, into []uint32) {
	p.merge(&other.(*percentiles).lists, from, into)
}

func (p *percentiles) Finish(dst *vector.Builder, from, to int) error {
	var scratch []int64
	for _, ranks := range p.of[from:to] {
		p.appendExact(dst, ranks, &scratch)
	}
	return nil
}

func (p *percentiles) appendExact(dst *vector.Builder, ranks []int64, scratch *[]int64) {
	if len(ranks) == 0 {
		dst.AppendNull()
		return
	}
	*scratch = append((*scratch)[:0], ranks...)
	dst.AppendFloat((&selection{ranks: *scratch}).percentile(p.fraction))
}

// selection finds percentiles among ranks, which it reorders. Those before settled are no greater
// than the rest, so that rising fractions have ever fewer to look at.
type selection struct {
	ranks   []int64
	settled int
	sorted  bool
}

func (s *selection) percentile(fraction float64) float64 {
	at, beyond := placeOf(fraction, len(s.ranks))
	if !s.sorted {
		if at < s.settled {
			s.settled = 0
		}
		selectNth(s.ranks[s.settled:], at-s.settled)
		s.settled = at
	}
	value, above := floatOf(s.ranks[at]), s.ranks[at+1:]
	switch {
	case beyond == 0:
		return value
	case s.sorted:
		return interpolate(value, floatOf(above[0]), beyond)
	default:
		return interpolate(value, floatOf(slices.Min(above)), beyond)
	}
}

// placeOf returns the position of a percentile among so many values in order, and how far beyond it lies.
func placeOf(fraction float64, values int) (at int, beyond float64) {
	whole, beyond := math.Modf(fraction * float64(values-1))
	return int(whole), beyond
}

func resolvePercentileArray(args []types.Type, distinct bool) *Function {
	if len(args) != 2 || !isNumber(args[0]) || args[1].Kind != types.Array {
		return nil
	}
	var fractions []float64
	doubles := types.ArrayOf(doubleType)
	f := &Function{Params: []types.Type{doubleType, doubles}, Result: doubles, Nullable: true, Distinct: distinct}
	f.newState = func() State { return &percentileArrays{fractions: fractions} }
	f.configure = func(constants []*types.Value) error {
		refusal := f.needsConstant("array of fractions from 0 to 1")
		if constants[1] == nil {
			return refusal
		}
		for _, e := range nested.Elements([]byte(constants[1].Bytes)) {
			if e.IsNull() || !isBetween(&types.Value{Float: types.FloatElement(e)}, 0, 1) {
				return refusal
			}
			fractions = append(fractions, types.FloatElement(e))
		}
		return nil
	}
	return f
}

type percentileArrays struct {
	values    percentiles
	fractions []float64
}

func (p *percentileArrays) Grow(n int)                           { p.values.Grow(n) }
func (p *percentileArrays) Size() int                            { return p.values.Size() }
func (*percentileArrays) AddSlots([]*vector.Vector, *Slots) bool { return false }

func (p *percentileArrays) Add(args []*vector.Vector, groups []uint32) error {
	return p.values.Add(args, groups)
}

func (p *percentileArrays) Merge(other State, from, into []uint32) {
	p.values.Merge(&other.(*percentileArrays).values, from, into)
}

func (p *percentileArrays) Finish(dst *vector.Builder, from, to int) error {
	var scratch []int64
	var array []byte
	growth := 0
	for _, ranks := range p.values.of[from:to] {
		if len(ranks) == 0 {
			dst.AppendNull()
			continue
		}
		const maxSelected = 16
		scratch, array = append(scratch[:0], ranks...), array[:0]
		s := selection{ranks: scratch, sorted: len(p.fractions) > maxSelected}
		if s.sorted {
			slices.Sort(scratch)
		}
		for _, fraction := range p.fractions {
			array = types.AppendFloatElement(array, s.percentile(fraction))
		}
		growth += len(array)
		if err := function.CheckGrowth(growth); err != nil {
			return err
		}
		dst.AppendBytes(array)
	}
	return nil
}

// interpolate returns what lies a share of the way from value to next.
func interpolate(value, next, share float64) float64 {
	if gap := next - value; !math.IsInf(gap, 0) && !math.IsNaN(gap) {
		return value + gap*share
	}
	return value*(1-share) + next*share
}

// selectNth puts at position n what sorting would, and nothing less after it. Its pivots are
// random, so that no input makes it slow.
func selectNth(values []int64, n int) {
	const sortedLength = 16
	for len(values) > sortedLength {
		pivot := values[rand.IntN(len(values))]
		less := partition(values, pivot)
		if n < less {
			values = values[:less]
			continue
		}
		if values, n = values[less:], n-less; less > 0 {
			continue
		}
		// The pivot is the least, and perhaps most of the values.
		if pivot == math.MaxInt64 {
			return
		}
		equal := partition(values, pivot+1)
		if n < equal {
			return
		}
		values, n = values[equal:], n-equal
	}
	slices.Sort(values)
}

// partition moves the values below bound to the front, without branching, and counts them.
func partition(values []int64, bound int64) (count int) {
	for i, value := range values {
		values[i], values[count] = values[count], value
		if value < bound {
			count++
		}
	}
	return count
}
