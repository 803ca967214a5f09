package vector

import (
	"tidemark/internal/types"
	"tidemark/internal/types/nested"
)

// AppendAsElement appends row i to an encoded ARRAY or MAP.
func (v *Vector) AppendAsElement(dst []byte, i int) []byte {
	switch {
	case v.IsNull(i):
		return nested.AppendNull(dst)
	case v.Layout == Floats:
		return types.AppendFloatElement(dst, v.Float(i))
	case v.Layout >= Strings:
		return nested.AppendString(dst, v.Bytes(i))
	default:
		return types.AppendIntegralElement(dst, v.Wide(i))
	}
}

// AppendElement adds an element of an ARRAY or a MAP, which is of the builder's class.
func (b *Builder) AppendElement(e nested.Element) {
	switch {
	case e.IsNull():
		b.AppendNull()
	case b.layout == Ints && len(e) <= 8: // a tag, and too few bytes to need a second word
		_, low := e.Integer()
		b.ints = append(b.ints, int64(low))
		b.rows++
	case b.layout == Floats:
		b.AppendFloat(types.FloatElement(e))
	case b.layout == Strings:
		b.AppendBytes(e.Text())
	default:
		b.AppendWide(types.IntegralElement(e))
	}
}
