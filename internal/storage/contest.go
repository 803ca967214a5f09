package storage

import (
	"math"
	"slices"

	"tidemark/internal/storage/loose"
	"tidemark/internal/storage/merge"
	"tidemark/internal/storage/rowset"
	"tidemark/internal/vector"
)

// Found is what a Unique table holds for some keys, as a row for each.
type Found struct {
	// Live marks the keys that have a live row, and is never nil. The values of the others mean nothing.
	vector.Batch
	// Held also marks the keys that have a tombstone, whose sequence counts.
	Held vector.Mask
}

// contest collects the rows that each of some keys may have, newest first, and picks what remains.
type contest struct {
	loose.Columns
	shape *Shape
	// owners has the number of each row's key.
	owners []uint32

	// found has its columns by position in the schema.
	found     Found
	positions []int
	gathered  []vector.Vector
	winners   []uint32
	sequence  []*vector.Vector
}

const noRow = math.MaxUint32

// reset starts a contest whose result has the columns at positions, and those that decide it.
func (c *contest) reset(shape *Shape, positions []int) {
	schema := shape.Table.Schema
	c.found.Columns = vector.Resize(c.found.Columns, len(schema.Columns))
	clear(c.found.Columns)
	c.gathered = vector.Resize(c.gathered, len(schema.Columns))
	c.shape, c.owners, c.positions = shape, c.owners[:0], c.positions[:0]
	for _, list := range [][]int{positions, shape.sequences, {shape.sign}} {
		for _, position := range list {
			if position = rowset.StoredPosition(schema, position); c.found.Columns[position] == nil {
				c.found.Columns[position], c.positions = &c.gathered[position], append(c.positions, position)
			}
		}
	}
	c.Reset(schema, c.positions)
}

// enter adds the listed rows of columns, which are by position. Each belongs to the key of the same
// place in owners.
func (c *contest) enter(columns []*vector.Vector, rows, owners []uint32) {
	if len(rows) == 0 {
		return
	}
	for _, position := range c.positions {
		c.Builder(position).AppendRows(columns[position], rows)
	}
	c.owners = append(c.owners, owners...)
}

// decide returns a row for each of the listed keys, whose numbers are below keys.
func (c *contest) decide(wanted []uint32, keys int) *Found {
	schema, found := c.shape.Table.Schema, &c.found
	found.Len, found.Held = len(wanted), found.Held.Cleared(len(wanted))
	rows := c.pick(schema.Sequence, wanted, keys)
	for i, row := range rows {
		if row != noRow {
			found.Held.Set(i)
		}
	}
	if found.Held.Count() < len(wanted) { // keys that hold nothing show a row of NULLs
		for _, position := range c.positions {
			c.Builder(position).AppendNull()
		}
	}
	c.show(-1, rows)
	for group := range schema.Groups {
		c.show(group, c.pick([]int{schema.Groups[group].Sequence}, wanted, keys))
	}

	found.Live = found.Live.CopyOfLive(found.Held, len(wanted))
	if signs := found.Columns[c.shape.sign]; signs.Max != 0 {
		for i := range found.Held.All() {
			if signs.Int(i) != 0 {
				found.Live.Unset(i)
			}
		}
	}
	return found
}

// pick returns, for each of the listed keys, the row that wins by the sequence, or noRow.
func (c *contest) pick(sequence []int, wanted []uint32, keys int) []uint32 {
	c.sequence = c.sequence[:0]
	for _, position := range sequence {
		c.sequence = append(c.sequence, c.Builder(position).View())
	}
	for i, position := range c.shape.Table.Schema.Inherited {
		c.sequence[i] = merge.Effective(c.sequence[i], c.Builder(position).View())
	}
	c.winners = vector.Resize(c.winners, keys+len(wanted))
	winners, picked := c.winners[:keys], c.winners[keys:]
	for key := range winners {
		winners[key] = noRow
	}
	for row, key := range slices.Backward(c.owners) {
		if winners[key] == noRow || merge.Supersedes(c.sequence, row, c.sequence, int(winners[key])) {
			winners[key] = uint32(row)
		}
	}
	for i, key := range wanted {
		picked[i] = winners[key]
	}
	return picked
}

// show sets the found columns of a sequence group, or those of none, to the picked rows.
func (c *contest) show(group int, rows []uint32) {
	schema, inOrder := c.shape.Table.Schema, len(rows) == c.Builder(c.shape.sign).Len()
	for i, row := range rows {
		rows[i] = min(row, uint32(len(c.owners)))
		inOrder = inOrder && rows[i] == uint32(i)
	}
	for _, position := range c.positions {
		if len(schema.Groups) > 0 && merge.GroupOf(schema, position) != group {
			continue
		}
		v := c.Builder(position).View()
		if !inOrder {
			c.gathered[position].Gather(v, rows)
			v = &c.gathered[position]
		}
		c.found.Columns[position] = v
	}
}

// ranks is the sequence columns of some rows, as one list or as one for each sequence group.
type ranks [][]*vector.Vector

// ranksOf returns those of columns, which are by position, in r's memory if it has room.
func (shape *Shape) ranksOf(r ranks, columns []*vector.Vector) ranks {
	schema := shape.Table.Schema
	r = vector.Resize(r, max(1, len(schema.Groups)))
	r[0] = r[0][:0]
	for _, position := range schema.Sequence {
		r[0] = append(r[0], columns[position])
	}
	for i, position := range schema.Inherited {
		r[0][i] = merge.Effective(r[0][i], columns[position])
	}
	for i, group := range schema.Groups {
		r[i] = append(r[i][:0], columns[group.Sequence])
	}
	return r
}

// prevails reports whether a row that arrives would change the same row of what is stored.
func (r ranks) prevails(stored ranks, row int) bool {
	for i, sequence := range r {
		if merge.Supersedes(sequence, row, stored[i], row) {
			return true
		}
	}
	return false
}
