package vector

import (
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/types/nested"
)

// The rows of Lists share elements, so a value can be far larger than its vector.
var errLongRow = sqlerr.New(sqlerr.General, "an ARRAY, MAP or STRUCT would exceed the limit of %d MiB", types.MaxNestedBytes>>20)

// AppendAsElement appends row i to an encoded nested value.
func (v *Vector) AppendAsElement(dst []byte, i int) []byte {
	if v.IsColumnar() && !v.IsNull(i) {
		return nested.AppendString(dst, v.encoded(i))
	}
	return v.appendElement(dst, i, 0)
}

// appendElement gives up once dst has grown past end, as does appendParts.
func (v *Vector) appendElement(dst []byte, i, end int) []byte {
	switch {
	case v.IsNull(i):
		return nested.AppendNull(dst)
	case v.Layout == Floats:
		return types.AppendFloatElement(dst, v.Float(i))
	case v.IsColumnar():
		start := len(dst)
		return nested.Enclose(v.appendParts(dst, i, end), start)
	case v.Layout >= Strings:
		return nested.AppendString(dst, v.Bytes(i))
	default:
		return types.AppendIntegralElement(dst, v.Wide(i))
	}
}

// appendParts appends the encoding of row i of Lists or Structs.
func (v *Vector) appendParts(dst []byte, i, end int) []byte {
	from, to := i, i+1
	if v.Layout == Lists {
		from, to = int(v.Nest.Starts[i]), int(v.Nest.Ends[i])
		if part := v.Nest.Parts[0]; len(v.Nest.Parts) == 1 && part.Layout == Ints && part.Width > 0 {
			return part.appendInts(dst, from, to)
		}
	}
	for at := from; at < to; at++ {
		for _, part := range v.Nest.Parts {
			if part.Layout == Ints && part.Nulls == nil {
				dst = nested.AppendInt64(dst, part.Int(at))
			} else {
				dst = part.appendElement(dst, at, end)
			}
			if len(dst) > end {
				return dst
			}
		}
	}
	return dst
}

// appendInts appends the rows from..to of Ints as elements.
func (v *Vector) appendInts(dst []byte, from, to int) []byte {
	switch v.Width {
	case 1:
		return nested.AppendInt64s(dst, v.Data[from:to], v.Min, v.Nulls, from)
	case 2:
		return nested.AppendInt64s(dst, As[uint16](v)[from:to], v.Min, v.Nulls, from)
	case 4:
		return nested.AppendInt64s(dst, As[uint32](v)[from:to], v.Min, v.Nulls, from)
	default:
		return nested.AppendInt64s(dst, As[uint64](v)[from:to], 0, v.Nulls, from)
	}
}

// encoded returns row i in new memory, or fails the statement if it is too long.
func (v *Vector) encoded(i int) []byte {
	value := v.appendParts(nil, i, types.MaxNestedBytes)
	if len(value) > types.MaxNestedBytes {
		panic(errLongRow)
	}
	return value
}

// Encode makes v the Strings that src's Lists or Structs stand for. It encodes the live rows, where nil
// stands for all, until their bytes exceed room, and at least one. It returns the first live row that
// it left out, or Len. Other rows are empty.
func (v *Vector) Encode(src *Vector, live Mask, room int) (next int) {
	next, err := v.TryEncode(src, live, room)
	if err != nil {
		panic(err)
	}
	return next
}

// TryEncode is Encode, but where that fails the statement for a row that is too long, it returns the row and the error.
func (v *Vector) TryEncode(src *Vector, live Mask, room int) (next int, err error) {
	v.ResetStrings()
	data, offsets := v.Data, extend(v.Offsets, src.Len)
	next, room = src.Len, max(room, 0)
	for row := range src.Len {
		switch {
		case live != nil && !live.Has(row):
		case len(data) > room:
			next = min(next, row)
		case !src.IsNull(row):
			end := len(data) + types.MaxNestedBytes
			if data = src.appendParts(data, row, end); len(data) > end {
				return row, errLongRow
			}
			checkStringBytes(len(data))
		}
		offsets[row+1] = uint32(len(data))
	}
	v.Data, v.Offsets, v.Len = data, offsets, src.Len
	v.copyNulls(src)
	return next, nil
}

// AppendElement adds an element of a nested value, which is of the builder's class.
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
	case b.layout == Strings && b.text.plain:
		b.text.flat.Data = e.AppendText(b.text.flat.Data)
		b.text.flat.EndString()
		b.rows++
	case b.layout == Strings:
		b.AppendBytes(e.Text())
	default:
		b.AppendWide(types.IntegralElement(e))
	}
}
