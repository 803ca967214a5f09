package aggregate

import (
	"math"
	"slices"
	"sort"

	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// Slider is the value of a function over one moving frame of a window. No argument is NULL.
type Slider interface {
	Enter(args []*vector.Vector, rows int)
	// Leave takes out rows that have entered.
	Leave(args []*vector.Vector, rows int)
	// Finish appends the result.
	Finish(dst *vector.Builder) error
	Size() int
}

// NewSlider returns a slider with no rows, or nil if the function has none.
func (f *Function) NewSlider() Slider {
	if state, ok := f.NewState().(interface{ slider() Slider }); ok {
		return state.slider()
	}
	return nil
}

type slidingCount struct{ count int }

func (*counts) slider() Slider { return new(slidingCount) }

func (c *slidingCount) Enter(_ []*vector.Vector, rows int) { c.count += rows }
func (c *slidingCount) Leave(_ []*vector.Vector, rows int) { c.count -= rows }
func (*slidingCount) Size() int                            { return 0 }

func (c *slidingCount) Finish(dst *vector.Builder) error {
	dst.AppendWide(types.Int128From(int64(c.count)))
	return nil
}

type slidingSum struct{ *exactSums }

func (s *exactSums) slider() Slider {
	s.Grow(1)
	return slidingSum{s}
}

func (s slidingSum) Enter(args []*vector.Vector, rows int) {
	for row := range rows {
		s.add(0, args[0].Wide(row), 1)
	}
}

func (s slidingSum) Leave(args []*vector.Vector, rows int) {
	for row := range rows {
		// The least value has no negation, so this adds the complement and then one.
		value := args[0].Wide(row)
		s.add(0, types.Int128{Lo: ^value.Lo, Hi: ^value.Hi}, -1)
		s.add(0, types.Int128{Lo: 1}, 0)
	}
}

func (s slidingSum) Finish(dst *vector.Builder) error { return s.exactSums.Finish(dst, 0, 1) }

// maxBucket is the length at which a bucket of ranks splits.
const maxBucket = 512

// slidingPercentile keeps the ranks of the values in order, in buckets that are never empty.
type slidingPercentile struct {
	fraction float64
	buckets  [][]int64
	count    int
	// The buckets before the one numbered finger hold before ranks. The percentile is never far from it.
	finger, before int
}

// slider serves estimates too, exactly.
func (p *percentiles) slider() Slider { return &slidingPercentile{fraction: p.fraction} }

func (p *slidingPercentile) Size() int {
	if len(p.buckets) == 1 {
		return 8 * cap(p.buckets[0])
	}
	return 8 * maxBucket * len(p.buckets)
}

// locate returns the first place where a rank is, or belongs.
func (p *slidingPercentile) locate(rank int64) (bucket, at int) {
	bucket = sort.Search(len(p.buckets)-1, func(i int) bool { return p.buckets[i][len(p.buckets[i])-1] >= rank })
	at, _ = slices.BinarySearch(p.buckets[bucket], rank)
	return bucket, at
}

func (p *slidingPercentile) Enter(args []*vector.Vector, rows int) {
	for _, value := range vector.As[float64](args[0])[:rows] {
		if p.count++; p.count == 1 {
			p.buckets = append(p.buckets, []int64{rankOf(value)})
			continue
		}
		bucket, at := p.locate(rankOf(value))
		ranks := slices.Insert(p.buckets[bucket], at, rankOf(value))
		p.buckets[bucket] = ranks
		if bucket < p.finger {
			p.before++
		}
		if len(ranks) == maxBucket {
			p.buckets[bucket] = ranks[:maxBucket/2]
			p.buckets = slices.Insert(p.buckets, bucket+1, slices.Clone(ranks[maxBucket/2:]))
			if bucket < p.finger {
				p.finger++
			}
		}
	}
}

func (p *slidingPercentile) Leave(args []*vector.Vector, rows int) {
	for _, value := range vector.As[float64](args[0])[:rows] {
		bucket, at := p.locate(rankOf(value))
		p.buckets[bucket], p.count = slices.Delete(p.buckets[bucket], at, at+1), p.count-1
		if bucket < p.finger {
			p.before--
		}
		if len(p.buckets[bucket]) == 0 {
			p.buckets = slices.Delete(p.buckets, bucket, bucket+1)
			if bucket < p.finger {
				p.finger--
			}
		}
	}
}

// nth returns the rank that has n before it.
func (p *slidingPercentile) nth(n int) int64 {
	for n < p.before {
		p.finger--
		p.before -= len(p.buckets[p.finger])
	}
	for n >= p.before+len(p.buckets[p.finger]) {
		p.before += len(p.buckets[p.finger])
		p.finger++
	}
	return p.buckets[p.finger][n-p.before]
}

func (p *slidingPercentile) Finish(dst *vector.Builder) error {
	if p.count == 0 {
		dst.AppendNull()
		return nil
	}
	whole, beyond := math.Modf(p.fraction * float64(p.count-1))
	value := floatOf(p.nth(int(whole)))
	if beyond > 0 {
		value = interpolate(value, floatOf(p.nth(int(whole)+1)), beyond)
	}
	dst.AppendFloat(value)
	return nil
}
