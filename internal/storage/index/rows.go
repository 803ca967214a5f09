package index

import "tidemark/internal/vector"

// Rows is a set of a segment's rows: a mask for each block, which is nil if the block has none.
type Rows []vector.Mask

// skips reports whether a block has no row of the set. A nil set stands for all rows.
func (rows Rows) skips(block int) bool { return rows != nil && rows[block] == nil }

// at returns a block's mask, to which the caller adds rows.
func (rows Rows) at(blocks Blocks, block int) vector.Mask {
	if rows[block] == nil {
		rows[block] = vector.NewMask(blocks.BlockRows(block))
	}
	return rows[block]
}

// keep intersects the set with another, which may be nil for all rows.
func (rows Rows) keep(other Rows) {
	for block, mask := range other {
		if rows[block].And(mask[:min(len(mask), len(rows[block]))]); mask == nil || !rows[block].Any() {
			rows[block] = nil
		}
	}
}

// add takes over the rows of another set.
func (rows Rows) add(other Rows) {
	for block, mask := range other {
		if rows[block] == nil {
			rows[block] = mask
		} else {
			rows[block].Or(mask)
		}
	}
}

// Size returns the bytes that the set occupies.
func (rows Rows) Size() int64 {
	const header = 24
	size := header * len(rows)
	for _, mask := range rows {
		size += 8 * len(mask)
	}
	return int64(size)
}

// scanned returns the number of rows that take as long to test together as the set's take apart.
func (rows Rows) scanned() (scanned int) {
	const apart = 16
	for _, mask := range rows {
		scanned += min(64*len(mask), apart*mask.Count())
	}
	return scanned
}
