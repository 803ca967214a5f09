package catalog

import (
	"math"

	"tidemark/internal/sql"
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

// GreatestFollowed bounds the given values that an AUTO_INCREMENT column's counter moves past. Doris's tables mix
// generated values with hashes and sentinels, which lie further off than a counter gets, and must not use it up.
func (t *Table) GreatestFollowed(c *Column) int64 {
	const reach = 1 << 40
	first, _ := c.CounterRange()
	if t.Dialect == sql.MySQL || first > math.MaxInt64-reach {
		return math.MaxInt64
	}
	return first + reach
}
