package catalog

import (
	"unicode/utf8"

	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// CheckValue refuses a value of the column's type that is outside its Domain.
func (c *Column) CheckValue(value types.Value) error {
	if err := c.Domain.Check(c.Type, value); err != nil {
		return sqlerr.New(sqlerr.BadValue, "column '%s': %w", c.Name, err)
	}
	return nil
}

// CheckValues is CheckValue for the live rows of a vector. A nil mask is all of them.
func (c *Column) CheckValues(values *vector.Vector, live vector.Mask) error {
	if c.Domain == (types.Domain{}) {
		return nil
	}
	if row := c.FirstOutside(values, live); row >= 0 {
		return c.CheckValue(values.Value(row))
	}
	return nil
}

// FirstOutside returns the first live row whose value is outside the column's Domain or, if that is
// Integral, the range of its type. It returns -1 if there is none.
func (c *Column) FirstOutside(values *vector.Vector, live vector.Mask) int {
	counts := func(row int) bool { return !values.IsNull(row) && (live == nil || live.Has(row)) }
	if most := int(c.Domain.Characters); most != 0 {
		for row := range values.Len {
			if text := values.Bytes(row); len(text) > most && utf8.RuneCount(text) > most && counts(row) {
				return row
			}
		}
		return -1
	}
	if c.Domain.Parts != "" {
		check := c.Domain.PartChecker(c.Type)
		for row := range values.Len {
			if counts(row) && check(values.Bytes(row)) != nil {
				return row
			}
		}
		return -1
	}
	least, greatest := c.Domain.Range(c.Type)
	within := func(v types.Int128) bool { return !v.Less(least) && !greatest.Less(v) }
	if values.Layout == vector.Ints && within(types.Int128From(values.Min)) && within(types.Int128From(values.Max)) {
		return -1
	}
	for row := range values.Len {
		if !within(values.Wide(row)) && counts(row) {
			return row
		}
	}
	return -1
}
