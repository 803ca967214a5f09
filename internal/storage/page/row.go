package page

import (
	"encoding/binary"

	"tidemark/internal/storage/wire"
	"tidemark/internal/vector"
)

// ReadRow makes v one row of a page that has the given number of rows, and decodes little else.
func ReadRow(r *wire.Reader, v *vector.Vector, rows, row int) {
	c := codecs.Get().(*codec)
	defer codecs.Put(c)

	layout := vector.Layout(r.Count(int(vector.Dict)))
	if r.Count(MaxRows) != rows {
		r.Fail("a page has the wrong number of rows")
	}
	switch layout {
	case vector.Ints:
		value := c.readInt(r, rows, row)
		v.ResetInts(1, value, value)
	case vector.Wides:
		c.readFixed(r, vector.Raw(v.ResetWides(1)), rows, row)
	case vector.Floats:
		c.readFixed(r, vector.Raw(v.ResetFloats(1)), rows, row)
	case vector.Strings:
		c.readString(r, v, rows, row)
	case vector.Dict:
		code, entries := c.readInt(r, rows, row), r.Count(MaxRows)
		if uint64(code) >= uint64(entries) {
			r.Fail("a code is outside its dictionary")
			return
		}
		c.readString(r, v, entries, int(code))
	}
	if r.Bool() {
		var flags [1]byte
		if c.readFixed(r, flags[:], 8*vector.MaskWords(rows), row/8); flags[0]>>(row%8)&1 != 0 {
			v.OwnNulls().Set(0)
		}
	}
}

// readFixed reads a blob of items as long as dst, and copies one of them.
func (c *codec) readFixed(r *wire.Reader, dst []byte, items, item int) {
	copy(dst, c.readPart(r, uint64(items*len(dst)), item*len(dst), (item+1)*len(dst)))
}

func (c *codec) readInt(r *wire.Reader, rows, row int) int64 {
	least, greatest := r.Int(), r.Int()
	if least == greatest {
		return least
	}
	switch r.Count(runLength) {
	case runLength:
		return c.readRuns(r, rows)[row]
	case delta:
		total := r.Int()
		c.values = vector.Resize(c.values, rows-1)
		c.readFramed(r, c.values)
		for _, difference := range c.values[:row] {
			total += difference
		}
		return total
	}
	width := r.Count(64)
	var word [8]byte
	copy(word[:], c.readPart(r, uint64(rows*width+7)/8, row*width/8, ((row+1)*width+7)/8))
	return least + int64(binary.LittleEndian.Uint64(word[:])>>(row*width%8)&(1<<width-1))
}

func (c *codec) readString(r *wire.Reader, v *vector.Vector, rows, row int) {
	c.readInts(r, &c.lengths, rows)
	lengths := c.lengths.Int64s(&c.values)
	from := totalLength(lengths[:row])
	to := from + totalLength(lengths[row:row+1])
	v.ResetStrings()
	v.AppendString(c.readPart(r, from+totalLength(lengths[row:]), int(from), int(to)))
}

func totalLength(lengths []int64) (total uint64) {
	for _, length := range lengths {
		total += uint64(uint32(length))
	}
	return total
}
