package orc

import (
	"math"

	"tidemark/internal/format/columnar"
)

// readNested reads the parts of n rows that are not NULL. The others have no rows in the parts.
func (c *cursor) readNested(rows, n int, values *columnar.Values) (err error) {
	var lengths []int64
	if c.kind != structKind {
		if lengths, err = c.readExtra(n); err != nil {
			return err
		}
	}
	starts, ends := values.Extents(rows)
	var total int64
	for row := range starts {
		switch starts[row] = uint32(total); {
		case values.Nulls.Has(row):
		case c.kind == structKind:
			total++
		default:
			total, lengths = total+int64(min(uint64(lengths[0]), math.MaxUint32)), lengths[1:]
		}
		ends[row] = uint32(total)
	}
	for i, part := range c.parts {
		if err := values.Parts[i].Expect(total); err != nil {
			return err
		}
		if err := part.Read(int(total), values.Parts[i]); err != nil {
			return err
		}
	}
	return nil
}
