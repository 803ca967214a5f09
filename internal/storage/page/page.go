// Package page turns a vector into bytes and back. docs/file-format.md describes the bytes.
//
// A page decodes to the layout that it was encoded from, so narrow integers and dictionary codes
// reach the kernels as the writer packed them.
package page

import (
	"sync"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/wire"
	"tidemark/internal/vector"
)

// MaxRows is the most rows in a page, other than one that is read by ReadUpTo.
const MaxRows = 1 << 16

// Style says how a page is compressed. Reading needs to know none of it.
type Style struct {
	Compression catalog.Compression
	// Seekable is a little larger, and much cheaper for ReadRow.
	Seekable bool
	// Hasty has S2 in place of LZ4: it is quicker to write, and slower to read.
	Hasty bool
}

// codec holds the scratch memory of encoding and decoding.
type codec struct {
	Style
	values     []int64
	derived    []int64
	lengths    vector.Vector
	packed     []byte
	compressed []byte
	pieces     wire.Writer
	expanded   []byte
	lz4        lz4Compressor
}

var codecs = sync.Pool{New: func() any { return new(codec) }}

// Append adds v to w as one page.
func Append(w *wire.Writer, v *vector.Vector, compression catalog.Compression) {
	AppendAs(w, v, Style{Compression: compression})
}

// AppendAs is Append in any style.
func AppendAs(w *wire.Writer, v *vector.Vector, style Style) {
	c := codecs.Get().(*codec)
	defer codecs.Put(c)
	c.Style = style

	w.Count(int(v.Layout))
	w.Count(v.Len)
	switch v.Layout {
	case vector.Ints:
		c.appendInts(w, v)
	case vector.Strings:
		c.appendStrings(w, v)
	case vector.Dict:
		c.appendInts(w, v)
		w.Count(v.Dict.Len)
		c.appendStrings(w, v.Dict)
	default:
		c.appendBlob(w, v.Data, true)
	}
	w.Bool(v.Nulls != nil)
	if v.Nulls != nil {
		c.appendBlob(w, vector.Raw(v.Nulls), true)
	}
}

// Read decodes one page into a new frozen vector. On failure r has the error.
func Read(r *wire.Reader) *vector.Vector {
	v := new(vector.Vector)
	ReadInto(r, v)
	return v.Freeze()
}

// ReadInto decodes one page into v's own memory.
func ReadInto(r *wire.Reader, v *vector.Vector) { ReadUpTo(r, v, MaxRows) }

// ReadUpTo is ReadInto for a page that may have any number of rows up to most.
func ReadUpTo(r *wire.Reader, v *vector.Vector, most int) {
	c := codecs.Get().(*codec)
	defer codecs.Put(c)

	layout, rows := vector.Layout(r.Count(int(vector.Dict))), r.Count(most)
	switch layout {
	case vector.Ints:
		c.readInts(r, v, rows)
	case vector.Wides:
		readBlob(r, vector.Raw(v.ResetWides(rows)))
	case vector.Floats:
		readBlob(r, vector.Raw(v.ResetFloats(rows)))
	case vector.Strings:
		c.readStrings(r, v, rows)
	case vector.Dict:
		c.readInts(r, v, rows)
		dict := v.NewDict()
		c.readStrings(r, dict, r.Count(max(most, MaxRows)))
		if v.Min != 0 || v.Max >= int64(dict.Len) {
			r.Fail("a code is outside its dictionary")
		}
		v.UseDict(dict.Freeze())
	}
	if r.Bool() {
		readBlob(r, vector.Raw(v.OwnNulls()))
	}
}

func (c *codec) appendStrings(w *wire.Writer, v *vector.Vector) {
	lengths := c.lengths.ResetInt64s(v.Len)
	for i := range lengths {
		lengths[i] = int64(v.Offsets[i+1] - v.Offsets[i])
	}
	c.lengths.FitBounds()
	c.appendInts(w, &c.lengths)
	c.appendBlob(w, v.Data[v.Offsets[0]:v.Offsets[v.Len]], true)
}

func (c *codec) readStrings(r *wire.Reader, v *vector.Vector, rows int) {
	c.readInts(r, &c.lengths, rows)
	lengths := c.lengths.Int64s(&c.values)
	size, blob := totalLength(lengths), nextBlob(r)
	if !blob.canHold(size) {
		r.Fail("string lengths exceed their bytes")
		v.ResetStrings()
		return
	}
	v.SizeStrings(rows, int(size))
	var end uint32
	v.Offsets[0] = 0
	for i, length := range lengths {
		end += uint32(length)
		v.Offsets[i+1] = end
	}
	blob.expand(r, v.Data)
}
