package catalog

import (
	"sort"

	"tidemark/internal/types"
)

// Constraint is what a filter implies about one column. It lets a scan skip partitions, tablets and
// blocks, and may admit more values than the filter does. Its values are of the column's own type.
type Constraint struct {
	// Column is a position in the schema.
	Column int
	// Null admits NULL.
	Null bool
	// Ranges admits values that are not NULL. They ascend and do not overlap.
	Ranges []Range
}

// Range is the values from Low to High, both included. A NULL end is unbounded.
type Range struct {
	Low, High types.Value
}

// Overlaps reports whether the constraint admits a value, other than NULL, within r.
func (c *Constraint) Overlaps(class types.Class, r Range) bool {
	first := sort.Search(len(c.Ranges), func(i int) bool {
		high := c.Ranges[i].High
		return high.Null || types.Compare(class, high, r.Low) >= 0
	})
	return first < len(c.Ranges) && (r.High.Null || types.Compare(class, c.Ranges[first].Low, r.High) <= 0)
}

// Admits reports whether the constraint admits value, which may be NULL.
func (c *Constraint) Admits(class types.Class, value types.Value) bool {
	if value.Null {
		return c.Null
	}
	return c.Overlaps(class, Range{Low: value, High: value})
}

// Points lists the values that the constraint admits, if each of its ranges is a single value.
func (c *Constraint) Points() (points []types.Value, ok bool) {
	if c.Null {
		points = append(points, types.Value{Null: true})
	}
	for _, r := range c.Ranges {
		if r.Low.Null || r.Low != r.High {
			return nil, false
		}
		points = append(points, r.Low)
	}
	return points, true
}

// PointsOn lists the values that column may have, if one of the constraints confines it to a list.
func PointsOn(constraints []Constraint, column int) (points []types.Value, ok bool) {
	for i := range constraints {
		if constraints[i].Column != column {
			continue
		}
		if points, ok = constraints[i].Points(); ok {
			return points, true
		}
	}
	return nil, false
}
