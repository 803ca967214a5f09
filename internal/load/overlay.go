package load

import (
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/txn"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// overlay is the rule that lays some columns of the staged rows over the stored ones.
type overlay struct {
	schema *catalog.Schema
	// kept lists the columns that a live row keeps.
	kept     []int
	blenders []*blender
	whole    vector.Batch
	// bitmap is the position of the skip bitmap if each row keeps only the columns marked there, and else -1.
	bitmap int
	// bits, unless it is nil, has the bit of each column in bitmaps that were made for another schema, or -1.
	bits      []int
	marks     vector.Mask
	noBitmaps vector.Vector
}

// Overlay returns the rule by which a live row takes only the assigned columns of a staged one. A key
// with no live row takes all of them.
func Overlay(schema *catalog.Schema, assigned []int) txn.Rule { return newOverlay(schema, assigned) }

func newOverlay(schema *catalog.Schema, assigned []int) *overlay {
	o := &overlay{schema: schema, bitmap: -1}
	for position := range schema.Columns {
		column := &schema.Columns[position]
		if column.Written() && column.Role != catalog.DeleteSign && column.Role != catalog.SkipBitmap &&
			!slices.Contains(assigned, schema.ShownFor(position)) && !slices.Contains(schema.Key, position) {
			o.kept = append(o.kept, position)
		}
	}
	return o
}

func (o *overlay) Reads() []int { return o.kept }

func (o *overlay) Reduces() bool { return o.bitmap < 0 }

func (o *overlay) Apply(staged *vector.Batch, stored *txn.Found) (*vector.Batch, error) {
	o.whole.Len, o.whole.Columns = staged.Len, append(o.whole.Columns[:0], staged.Columns...)
	for _, position := range o.kept {
		from := stored.Live
		if slices.Contains(o.schema.Sequence, o.schema.ShownFor(position)) {
			from = stored.Held // so that the row does not lose to a tombstone
		}
		o.whole.Columns[position] = blend(&o.blenders, position, o.lacking(staged, position, from), stored.Columns[position], staged.Columns[position])
	}
	if o.bitmap >= 0 {
		o.noBitmaps.SetConst(staged.Columns[o.bitmap].Class(), types.NullValue(), staged.Len)
		o.whole.Columns[o.bitmap] = &o.noBitmaps
	}
	return &o.whole, nil
}

func (o *overlay) bitOf(position int) int {
	if o.bits == nil {
		return position
	}
	return o.bits[position]
}

// lacking returns the rows, among some, that leave a kept column alone. It is valid until the next call.
func (o *overlay) lacking(staged *vector.Batch, position int, among vector.Mask) vector.Mask {
	if o.bitmap < 0 {
		return among
	}
	position, o.marks = o.bitOf(o.schema.ShownFor(position)), o.marks.Cleared(staged.Len)
	for row := range among.All() {
		if position < 0 || isSkipped(staged.Columns[o.bitmap], row, position) {
			o.marks.Set(row)
		}
	}
	return o.marks
}

// blender is the memory for one column of blend.
type blender struct {
	both    vector.Builder
	rows    []uint32
	blended vector.Vector
}

// blend returns the marked rows of one vector and the other rows of another. It makes the blender at
// position only if it needs one.
func blend(blenders *[]*blender, position int, marks vector.Mask, marked, other *vector.Vector) *vector.Vector {
	switch n := marks.Count(); {
	case n == marked.Len || marked == other:
		return marked
	case n == 0:
		return other
	}
	for len(*blenders) <= position {
		*blenders = append(*blenders, new(blender))
	}
	b := (*blenders)[position]
	b.both.Reset(marked.Class())
	b.both.Append(other)
	b.both.Append(marked)
	b.rows = vector.Sequence(b.rows, 0, marked.Len)
	for row := range marks.All() {
		b.rows[row] += uint32(marked.Len)
	}
	b.blended.Gather(b.both.View(), b.rows)
	return &b.blended
}
