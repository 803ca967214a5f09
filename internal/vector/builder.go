package vector

import (
	"slices"

	"tidemark/internal/types"
	"tidemark/internal/vector/kernel"
)

// Builder collects values of one class, from any layouts, into one vector. It keeps strings as
// dictionary codes for as long as they repeat. Call Reset before use; it keeps the memory.
type Builder struct {
	layout Layout // Ints may become Wides; Strings stands for Dict too
	rows   int
	nulls  Mask // only as long as the last NULL needs
	ints   []int64
	wides  []types.Int128
	floats []float64
	text   textBuilder

	gathered, view Vector
}

// Reset empties the builder and sets its class.
func (b *Builder) Reset(class types.Class) {
	b.rows, b.nulls = 0, b.nulls[:0]
	b.ints, b.wides, b.floats = b.ints[:0], b.wides[:0], b.floats[:0]
	switch class {
	case types.Integral:
		b.layout = Ints
	case types.Floating:
		b.layout = Floats
	default:
		b.layout = Strings
		b.text.reset()
	}
}

// FavourDictionary has strings kept as codes, until the next Reset, if even a fifth of them repeat.
func (b *Builder) FavourDictionary() { b.text.keen = true }

// ShunDictionary has an empty builder of strings look for no repeats among them, until the next Reset.
func (b *Builder) ShunDictionary() {
	b.text.plain = true
	b.text.flat.ResetStrings()
}

// Reserve makes room for so many bytes of strings, should they turn out not to repeat.
func (b *Builder) Reserve(bytes int) { b.text.expected = bytes }

// Len returns the number of rows.
func (b *Builder) Len() int { return b.rows }

// Size returns the bytes that the rows occupy.
func (b *Builder) Size() int {
	size := 8 * (len(b.ints) + 2*len(b.wides) + len(b.floats) + len(b.nulls))
	if b.layout == Strings {
		size += b.text.size()
	}
	return size
}

// Grow makes room for n more rows.
func (b *Builder) Grow(n int) {
	switch b.layout {
	case Ints:
		b.ints = slices.Grow(b.ints, n)
	case Floats:
		b.floats = slices.Grow(b.floats, n)
	case Strings:
		b.text.grow(n)
	default:
		b.wides = slices.Grow(b.wides, n)
	}
}

// AppendWide adds an integral value.
func (b *Builder) AppendWide(value types.Int128) {
	if small, fits := value.Int64(); fits && b.layout == Ints {
		b.ints = append(b.ints, small)
	} else {
		b.becomeWide()
		b.wides = append(b.wides, value)
	}
	b.rows++
}

// Narrow reports whether the values are integral, and so far all fit 64 bits.
func (b *Builder) Narrow() bool { return b.layout == Ints }

// ExtendInts adds n integral values for the caller to fill in. The builder must be Narrow.
func (b *Builder) ExtendInts(n int) []int64 {
	b.ints, b.rows = extend(b.ints, n), b.rows+n
	return b.ints[b.rows-n:]
}

// AppendFloat adds a floating value.
func (b *Builder) AppendFloat(value float64) {
	b.floats = append(b.floats, value)
	b.rows++
}

// AppendBytes adds a copy of a string.
func (b *Builder) AppendBytes(value []byte) {
	b.text.add(value)
	b.rows++
}

// AppendNull adds a NULL.
func (b *Builder) AppendNull() { b.AppendValue(types.Value{Null: true}) }

// AppendValue adds a value of the builder's class.
func (b *Builder) AppendValue(value types.Value) {
	if value.Null {
		b.markNull(b.rows)
	}
	switch b.layout {
	case Floats:
		b.AppendFloat(value.Float)
	case Strings:
		b.AppendBytes([]byte(value.Bytes))
	default:
		b.AppendWide(value.Int)
	}
}

// Append adds all rows of v.
func (b *Builder) Append(v *Vector) {
	for row := range v.Nulls.All() {
		b.markNull(b.rows + row)
	}
	switch {
	case b.layout == Floats:
		b.floats = append(b.floats, As[float64](v)...)
	case b.layout == Strings:
		b.text.addAll(v)
	case b.layout == Ints && v.Layout == Ints:
		b.ints = extend(b.ints, v.Len)
		v.widen(b.ints[b.rows:])
	default:
		for row := range v.Len {
			b.AppendWide(v.Wide(row))
		}
		return
	}
	b.rows += v.Len
}

// AppendRow adds one row of v.
func (b *Builder) AppendRow(v *Vector, row int) {
	switch {
	case v.IsNull(row):
		b.AppendNull()
	case b.layout == Floats:
		b.AppendFloat(v.Float(row))
	case b.layout == Strings:
		b.AppendBytes(v.Bytes(row))
	default:
		b.AppendWide(v.Wide(row))
	}
}

// AppendRows adds the listed rows of v.
func (b *Builder) AppendRows(v *Vector, rows []uint32) {
	switch {
	case v.Nulls == nil && v.Layout == Strings && b.text.plain:
		b.text.flat.appendStrings(v, rows)
		b.rows += len(rows)
	case v.Nulls == nil && v.Layout == Ints && v.Width == 8 && b.layout == Ints:
		b.ints = extend(b.ints, len(rows))
		kernel.Gather(Cast[uint64](Raw(b.ints[b.rows:])), As[uint64](v), rows)
		b.rows += len(rows)
	default:
		b.gathered.Gather(v, rows)
		b.Append(&b.gathered)
	}
}

func (b *Builder) markNull(row int) {
	b.coverNulls(row + 1)
	b.nulls.Set(row)
}

func (b *Builder) coverNulls(rows int) {
	for len(b.nulls) < MaskWords(rows) {
		b.nulls = append(b.nulls, 0)
	}
}

func (b *Builder) becomeWide() {
	for _, small := range b.ints {
		b.wides = append(b.wides, types.Int128From(small))
	}
	b.layout, b.ints = Wides, b.ints[:0]
}

// View returns the rows without copying or narrowing them. It is valid until the builder changes.
func (b *Builder) View() *Vector {
	v := &b.view
	v.reset(b.layout, 0, b.rows)
	switch b.layout {
	case Ints:
		b.disguiseNulls()
		v.Width, v.Data = 8, Raw(b.ints)
		v.FitBounds()
	case Wides:
		v.Width, v.Data = 16, Raw(b.wides)
	case Floats:
		v.Width, v.Data = 8, Raw(b.floats)
	default:
		b.text.show(v)
	}
	if len(b.nulls) > 0 {
		b.coverNulls(b.rows)
		v.Nulls = b.nulls
	}
	return v
}

// disguiseNulls gives the NULL rows another row's value, so that they do not widen the bounds.
func (b *Builder) disguiseNulls() {
	if len(b.nulls) == 0 {
		return
	}
	b.coverNulls(b.rows)
	var disguise int64
	for row := range b.rows {
		if !b.nulls.Has(row) {
			disguise = b.ints[row]
			break
		}
	}
	for row := range b.nulls.All() {
		b.ints[row] = disguise
	}
}

// Pack returns a frozen copy of the rows in their narrowest form, with bounds that are attained.
func (b *Builder) Pack() *Vector {
	packed := new(Vector)
	b.PackInto(packed)
	return packed.Freeze()
}

// Packed is PackInto, but returns flat strings where they are. The result is valid until either changes.
func (b *Builder) Packed(scratch *Vector) *Vector {
	if b.layout == Strings && b.text.plain {
		return b.View()
	}
	b.PackInto(scratch)
	return scratch
}

// PackInto is Pack into dst's own memory. It does not freeze dst.
func (b *Builder) PackInto(dst *Vector) {
	v := b.View()
	switch v.Layout {
	case Ints:
		dst.SetInts(b.ints, v.Min, v.Max)
	case Wides:
		copy(dst.ResetWides(b.rows), b.wides)
	case Floats:
		copy(dst.ResetFloats(b.rows), b.floats)
	default:
		b.text.pack(dst)
	}
	dst.copyNulls(v)
}
