package catalog

import (
	"math"
)

// Counted returns the position of the AUTO_INCREMENT column, or -1.
func (s *Schema) Counted() int {
	for i := range s.Columns {
		if s.Columns[i].Default == CounterDefault {
			return i
		}
	}
	return -1
}

// CounterRange bounds the values that may be generated for an AUTO_INCREMENT column.
func (c *Column) CounterRange() (first, last int64) {
	first, _ = c.DefaultValue.Int.Int64()
	_, greatest := c.Domain.Range(c.Type)
	if last, fits := greatest.Int64(); fits {
		return first, last
	}
	return first, math.MaxInt64
}
