package aggregate

import (
	"math"

	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// ofDoubles resolves a function of so many numbers that gives a DOUBLE, or NULL.
func ofDoubles(count int, newState func() State) resolver {
	return func(args []types.Type, distinct bool) *Function {
		f := &Function{Result: doubleType, Nullable: true, Distinct: distinct, newState: newState}
		for _, arg := range args {
			if !isNumber(arg) {
				return nil
			}
			f.Params = append(f.Params, doubleType)
		}
		if len(args) != count {
			return nil
		}
		return f
	}
}

// What is taken from the count of values before dividing by it.
const (
	population = 0
	sample     = 1
)

// spread sums the distances of values from an origin among them, and their squares. Such sums lose
// little to cancellation, need no division for each row, and are exactly 0 when all values are equal.
type spread struct{ origin, sum, squares float64 }

// recentreEvery is after how many values the origin moves to their mean. It starts at the first
// value, which may be far from the others.
const recentreEvery = 1 << 10

func (s *spread) add(value float64) (distance float64) {
	distance = value - s.origin
	s.sum += distance
	s.squares += distance * distance
	return distance
}

// moveTo changes the origin of count values, and returns what that adds to each distance.
func (s *spread) moveTo(origin, count float64) (shift float64) {
	shift = s.origin - origin
	*s = spread{origin, s.sum + count*shift, s.squares + shift*(2*s.sum+count*shift)}
	return shift
}

// absorb adds values that have the same origin.
func (s *spread) absorb(other spread) {
	s.sum += other.sum
	s.squares += other.squares
}

func (s spread) mean(count float64) float64 { return s.origin + s.sum/count }

// aboutMean returns the sum of the squared distances from the mean.
func (s spread) aboutMean(count float64) float64 { return max(s.squares-s.sum*(s.sum/count), 0) }

type variance struct {
	count int64
	spread
}

type variances struct {
	cells[variance]
	lost float64
	root bool
}

// resolveVariance resolves a variance, or with root set a standard deviation.
func resolveVariance(lost float64, root bool) resolver {
	return ofDoubles(1, func() State { return &variances{lost: lost, root: root} })
}

func (v *variances) Add(args []*vector.Vector, groups []uint32) error {
	of, values := v.of, vector.As[float64](args[0])[:len(groups)]
	for i, group := range groups {
		cell := &of[group]
		if cell.count == 0 {
			cell.origin = values[i]
		}
		cell.add(values[i])
		if cell.count++; cell.count%recentreEvery == 0 {
			cell.moveTo(cell.mean(float64(cell.count)), float64(cell.count))
		}
	}
	return nil
}

func (v *variances) Merge(other State, from, into []uint32) {
	theirs := other.(*variances).of
	for i, group := range from {
		cell, fewer := &v.of[into[i]], theirs[group]
		if cell.count < fewer.count {
			*cell, fewer = fewer, *cell
		}
		if fewer.count > 0 {
			fewer.moveTo(cell.origin, float64(fewer.count))
			cell.absorb(fewer.spread)
			cell.count += fewer.count
		}
	}
}

func (v *variances) Finish(dst *vector.Builder, from, to int) error {
	for _, cell := range v.of[from:to] {
		count := float64(cell.count)
		switch result := cell.aboutMean(count) / (count - v.lost); {
		case count <= v.lost:
			dst.AppendNull()
		case v.root:
			dst.AppendFloat(math.Sqrt(result))
		default:
			dst.AppendFloat(result)
		}
	}
	return nil
}

type covariance struct {
	count    float64
	x, y     spread
	products float64 // of the distances from the two origins
}

func (c *covariance) moveTo(originX, originY float64) {
	sumX, sumY := c.x.sum, c.y.sum
	shiftX, shiftY := c.x.moveTo(originX, c.count), c.y.moveTo(originY, c.count)
	c.products += shiftX*sumY + shiftY*sumX + c.count*shiftX*shiftY
}

func (c *covariance) aboutMeans() float64 { return c.products - c.x.sum*(c.y.sum/c.count) }

type covariances struct {
	cells[covariance]
	result func(c *covariance) (value float64, defined bool)
}

func resolveCovariance(lost float64) resolver {
	result := func(c *covariance) (float64, bool) { return c.aboutMeans() / (c.count - lost), c.count > lost }
	return ofDoubles(2, func() State { return &covariances{result: result} })
}

func newCorrelations() State {
	return &covariances{result: func(c *covariance) (float64, bool) {
		x, y := c.x.aboutMean(c.count), c.y.aboutMean(c.count)
		if x == 0 || y == 0 {
			return 0, c.count > 0
		}
		scale := math.Sqrt(x * y)
		if scale == 0 || math.IsInf(scale, 0) {
			scale = math.Sqrt(x) * math.Sqrt(y)
		}
		return min(max(c.aboutMeans()/scale, -1), 1), c.count > 0
	}}
}

func (c *covariances) Add(args []*vector.Vector, groups []uint32) error {
	of, xs, ys := c.of, vector.As[float64](args[0])[:len(groups)], vector.As[float64](args[1])[:len(groups)]
	for i, group := range groups {
		cell := &of[group]
		if cell.count == 0 {
			cell.x.origin, cell.y.origin = xs[i], ys[i]
		}
		cell.products += cell.x.add(xs[i]) * cell.y.add(ys[i])
		if cell.count++; int64(cell.count)%recentreEvery == 0 {
			cell.moveTo(cell.x.mean(cell.count), cell.y.mean(cell.count))
		}
	}
	return nil
}

func (c *covariances) Merge(other State, from, into []uint32) {
	theirs := other.(*covariances).of
	for i, group := range from {
		cell, fewer := &c.of[into[i]], theirs[group]
		if cell.count < fewer.count {
			*cell, fewer = fewer, *cell
		}
		if fewer.count > 0 {
			fewer.moveTo(cell.x.origin, cell.y.origin)
			cell.x.absorb(fewer.x)
			cell.y.absorb(fewer.y)
			cell.count, cell.products = cell.count+fewer.count, cell.products+fewer.products
		}
	}
}

func (c *covariances) Finish(dst *vector.Builder, from, to int) error {
	for group := from; group < to; group++ {
		if value, defined := c.result(&c.of[group]); defined {
			dst.AppendFloat(value)
		} else {
			dst.AppendNull()
		}
	}
	return nil
}

type weightedSum struct{ total, weight float64 }

type weightedAverages struct{ cells[weightedSum] }

func (w *weightedAverages) Add(args []*vector.Vector, groups []uint32) error {
	of, values, weights := w.of, vector.As[float64](args[0])[:len(groups)], vector.As[float64](args[1])[:len(groups)]
	if isOneGroup(groups) { // registers, unlike a cell, make no addition wait for a store
		sum := of[groups[0]]
		for i, value := range values {
			sum.total, sum.weight = sum.total+value*weights[i], sum.weight+weights[i]
		}
		of[groups[0]] = sum
		return nil
	}
	for i, group := range groups {
		of[group].total += values[i] * weights[i]
		of[group].weight += weights[i]
	}
	return nil
}

func (w *weightedAverages) Merge(other State, from, into []uint32) {
	theirs := other.(*weightedAverages).of
	for i, group := range from {
		w.of[into[i]].total += theirs[group].total
		w.of[into[i]].weight += theirs[group].weight
	}
}

func (w *weightedAverages) Finish(dst *vector.Builder, from, to int) error {
	for _, sum := range w.of[from:to] {
		if sum.weight == 0 {
			dst.AppendNull()
		} else {
			dst.AppendFloat(sum.total / sum.weight)
		}
	}
	return nil
}
