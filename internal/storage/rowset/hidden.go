package rowset

import (
	"tidemark/internal/catalog"
	"tidemark/internal/vector"
)

// HiddenRows marks, in buf's memory, the merged rows that queries do not see: tombstones, and rows
// whose totals are all zero in a table that hides those. The mask is valid only if there are some.
func HiddenRows(
	schema *catalog.Schema, column func(position int) (*vector.Vector, error), buf vector.Mask,
) (_ vector.Mask, some bool, _ error) {
	if schema.HidesZeroTotals {
		return zeroTotals(schema, column, buf)
	}
	if schema.Model != catalog.Unique {
		return buf, false, nil
	}
	sign, err := column(schema.WithRole(catalog.DeleteSign))
	if err != nil || sign.Max == 0 {
		return buf, false, err
	}
	buf = buf.Within(sign, 1, 1)
	return buf, buf.Any(), nil
}

// zeroTotals takes NULL for zero. It reads columns only while some row may yet qualify.
func zeroTotals(
	schema *catalog.Schema, column func(position int) (*vector.Vector, error), zero vector.Mask,
) (_ vector.Mask, some bool, _ error) {
	for position := range schema.Columns {
		if schema.Columns[position].Merge != catalog.MergeSum {
			continue
		}
		totals, err := column(position)
		if err != nil {
			return zero, false, err
		}
		if !some && totals.Layout == vector.Ints {
			zero = zero.Within(totals, 0, 0)
			zero.Or(totals.Nulls)
		} else {
			if !some {
				zero = zero.Filled(totals.Len)
			}
			keepZeros(zero, totals)
		}
		if some = zero.Any(); !some {
			break
		}
	}
	return zero, some, nil
}

func keepZeros(rows vector.Mask, totals *vector.Vector) {
	for row := range rows.All() {
		switch {
		case totals.IsNull(row):
		case totals.Layout == vector.Floats && totals.Float(row) != 0, totals.Layout != vector.Floats && !totals.Wide(row).IsZero():
			rows.Unset(row)
		}
	}
}
