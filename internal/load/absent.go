package load

import (
	"errors"
	"slices"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/format"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

var (
	errKeyAbsent      = errors.New("the row lacks this key column")
	errSequenceAbsent = errors.New("the row lacks this field, which gives its sequence")
)

// absence says what becomes of a row that lacks the field of an input.
type absence struct {
	// position is that of the column that takes the input as it is, or -1.
	position int
	// fallback stands in for the value, unless it is NULL.
	fallback types.Value
	// refusal, unless it is nil, rejects the row.
	refusal error
}

// filler turns a decoder's batches into the inputs of a mapping.
type filler struct {
	binding  *binding
	columns  []*vector.Vector
	fallback []vector.Vector
	blenders []*blender
	skipped  vector.Vector
}

// fill returns the columns of batch with defaults for absent fields. For a flexible update, one more
// says which those were.
func (f *filler) fill(decoder format.Decoder, batch *format.Batch) []*vector.Vector {
	f.columns = append(f.columns[:0], batch.Columns...)
	for i, absent := range batch.Absent {
		switch a := &f.binding.absences[i]; {
		case a.refusal != nil:
			for row := range absent.All() {
				batch.Reject(decoder, row, i, a.refusal)
			}
		case !a.fallback.Null && absent.Any():
			f.fallback = vector.Resize(f.fallback, len(batch.Columns))
			fallback := &f.fallback[i]
			fallback.SetConst(f.binding.request.Columns[i].Type.Class(), a.fallback, batch.Len)
			f.columns[i] = blend(&f.blenders, i, absent, fallback, f.columns[i])
		}
	}
	if len(f.columns) < len(f.binding.inputs) {
		f.markSkipped(batch)
		f.columns = append(f.columns, &f.skipped)
	}
	return f.columns
}

// markSkipped gives each row a string with a bit for each column of the table, set unless the row has it.
func (f *filler) markSkipped(batch *format.Batch) {
	width := (len(f.binding.columns) + 7) / 8
	f.skipped.SizeStrings(batch.Len, batch.Len*width)
	bitmaps, usual := f.skipped.Data, slices.Repeat([]byte{0xff}, width)
	for _, a := range f.binding.absences {
		usual[a.position/8] &^= 1 << (a.position % 8)
	}
	f.skipped.Offsets[0] = 0
	for row := range batch.Len {
		copy(bitmaps[row*width:], usual)
		f.skipped.Offsets[row+1] = uint32((row + 1) * width)
	}
	for i, absent := range batch.Absent {
		position := f.binding.absences[i].position
		for row := range absent.All() {
			bitmaps[row*width+position/8] |= 1 << (position % 8)
		}
	}
}

// isSkipped reads what markSkipped wrote.
func isSkipped(bitmaps *vector.Vector, row, position int) bool {
	return bitmaps.Bytes(row)[position/8]&(1<<(position%8)) != 0
}

func (b *fieldBinder) absenceOf(in input, flexible bool) absence {
	a := absence{position: slices.Index(b.columns, in.slot), fallback: types.NullValue()}
	if !flexible && b.givesSequence(in) {
		a.refusal = errSequenceAbsent
	}
	if a.position < 0 {
		return a
	}
	column := &b.schema.Columns[a.position]
	if value, err := defaultValue(b.env, column); err == nil {
		a.fallback = value
	} else if flexible { // the rule refuses a new key that would keep this
		a.fallback = types.Value{}
	}
	if b.needsKey(a.position) || flexible && b.schema.DecidesKey(a.position) && column.Default != catalog.CounterDefault {
		a.refusal = errKeyAbsent
	}
	return a
}

// givesSequence reports whether an input is a sequence that every row must have, or it would lose unnoticed.
func (b *fieldBinder) givesSequence(in input) bool {
	return slices.ContainsFunc(b.schema.Sequence, func(position int) bool {
		return b.needsSequence(position) && (b.columns[position] == in.slot || strings.EqualFold(in.name, b.sequence))
	})
}

// needsKey reports whether a load must give a column. Rows without it would have one key, and replace each other.
func (b *fieldBinder) needsKey(position int) bool {
	column := &b.schema.Columns[position]
	return b.schema.Model == catalog.Unique && slices.Contains(b.schema.Key, position) &&
		column.Default == catalog.NoDefault && column.Generation == nil && !column.Hidden()
}
