package aggregate

import (
	"math"

	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// ofDoubles resolves a function of so many numbers that gives a DOUBLE, or NULL.
func ofDoubles(count int, newState func() State) resolver {
	return func(args []types.Type, distinct bool) *Function {
		f := &Function{Result: doubleType, Nullable: true, Distinct: distinct, Compact: true, newState: newState}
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

// spread sums the distances of values from the first of them, and their squares. Sums taken about
// one of the values lose little to cancellation, need no division for each row, and are exactly 0
// when all values are equal.
type spread struct{ origin, sum, squares float64 }

func (s *spread) add(value float64) (distance float64) {
	distance = value - s.origin
	s.sum += distance
	s.squares += distance * distance
	return distance
}

// merge adds the spread of count other values, and returns how far their origin moved.
func (s *spread) merge(other spread, count float64) (shift float64) {
	shift = other.origin - s.origin
	s.sum += other.sum + count*shift
	s.squares += other.squares + shift*(2*other.sum+count*shift)
	return shift
}

// aboutMean returns the sum of the squared distances from the mean.
func (s spread) aboutMean(count float64) float64 { return max(s.squares-s.sum*(s.sum/count), 0) }

type variance struct {
	count float64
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
		cell.count++
		cell.add(values[i])
	}
	return nil
}

func (v *variances) Merge(other State, from, into []uint32) {
	theirs := other.(*variances).of
	for i, group := range from {
		if cell, more := &v.of[into[i]], theirs[group]; cell.count == 0 {
			*cell = more
		} else if more.count > 0 {
			cell.count += more.count
			cell.merge(more.spread, more.count)
		}
	}
}

func (v *variances) Finish(dst *vector.Builder, from, to int) error {
	for _, cell := range v.of[from:to] {
		switch result := cell.aboutMean(cell.count) / (cell.count - v.lost); {
		case cell.count <= v.lost:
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
		cell.count++
		cell.products += cell.x.add(xs[i]) * cell.y.add(ys[i])
	}
	return nil
}

func (c *covariances) Merge(other State, from, into []uint32) {
	theirs := other.(*covariances).of
	for i, group := range from {
		if cell, more := &c.of[into[i]], &theirs[group]; cell.count == 0 {
			*cell = *more
		} else if more.count > 0 {
			shiftX, shiftY := cell.x.merge(more.x, more.count), cell.y.merge(more.y, more.count)
			cell.count += more.count
			cell.products += more.products + shiftX*more.y.sum + shiftY*more.x.sum + more.count*shiftX*shiftY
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
