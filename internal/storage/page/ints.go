package page

import (
	"math/bits"

	"tidemark/internal/storage/wire"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// The encodings of integers that are not all equal.
const (
	// frameOfReference packs each value's offset from the least.
	frameOfReference = iota
	// delta packs the differences between neighbours.
	delta
	// runLength packs the value and the length of each run of equal neighbours.
	runLength
)

// sampleRows is how many leading values must look promising for delta or runLength to be tried.
const sampleRows = 64

func bitsFor(least, greatest int64) int { return bits.Len64(uint64(greatest - least)) }

func (c *codec) appendInts(w *wire.Writer, v *vector.Vector) {
	w.Int(v.Min)
	w.Int(v.Max)
	if v.Min == v.Max {
		return
	}
	width := bitsFor(v.Min, v.Max)
	if v.Len > sampleRows && (c.appendRuns(w, v, width) || c.appendDeltas(w, v, width)) {
		return
	}
	w.Count(frameOfReference)
	switch v.Width {
	case 1:
		appendPacked(c, w, vector.As[uint8](v), 0, width)
	case 2:
		appendPacked(c, w, vector.As[uint16](v), 0, width)
	case 4:
		appendPacked(c, w, vector.As[uint32](v), 0, width)
	default:
		appendPacked(c, w, vector.As[uint64](v), uint64(v.Min), width)
	}
}

// appendRuns uses runLength if runs are long enough to halve the size.
func (c *codec) appendRuns(w *wire.Writer, v *vector.Vector, width int) bool {
	changes := 0
	for i := range sampleRows {
		if v.Int(i) != v.Int(i+1) {
			changes++
		}
	}
	if changes > sampleRows/4 {
		return false
	}
	values := v.Int64s(&c.values)
	most := v.Len * width / (2 * (width + bits.Len(uint(v.Len))))
	c.derived = vector.Resize(c.derived, 2*v.Len)
	heads, lengths := c.derived[:0:v.Len], c.derived[v.Len:v.Len]
	for start, end := 0, 0; start < len(values); start = end {
		for end < len(values) && values[end] == values[start] {
			end++
		}
		heads, lengths = append(heads, values[start]), append(lengths, int64(end-start))
		if len(heads) > most {
			return false
		}
	}
	w.Count(runLength)
	w.Count(len(heads))
	c.appendFramed(w, heads)
	c.appendFramed(w, lengths)
	return true
}

// appendDeltas uses delta if the differences need at most three quarters of the bits.
func (c *codec) appendDeltas(w *wire.Writer, v *vector.Vector, width int) bool {
	c.derived = vector.Resize(c.derived, v.Len-1)
	for i := range sampleRows {
		c.derived[i] = v.Int(i+1) - v.Int(i)
	}
	if 4*bitsFor(kernel.MinMax(c.derived[:sampleRows])) > 3*width {
		return false
	}
	values := v.Int64s(&c.values)
	for i, value := range values[1:] {
		c.derived[i] = value - values[i]
	}
	if 4*bitsFor(kernel.MinMax(c.derived)) > 3*width {
		return false
	}
	w.Count(delta)
	w.Int(values[0])
	c.appendFramed(w, c.derived)
	return true
}

// appendFramed packs values with a frame of their own.
func (c *codec) appendFramed(w *wire.Writer, values []int64) {
	least, greatest := kernel.MinMax(values)
	w.Int(least)
	appendPacked(c, w, unsigned(values), uint64(least), bitsFor(least, greatest))
}

func (c *codec) readFramed(r *wire.Reader, values []int64) {
	least := r.Int()
	readPacked(c, r, unsigned(values), uint64(least))
}

func unsigned(values []int64) []uint64 { return vector.Cast[uint64](vector.Raw(values)) }

func (c *codec) readInts(r *wire.Reader, v *vector.Vector, rows int) {
	least, greatest := r.Int(), r.Int()
	if least > greatest {
		r.Fail("a page's bounds are reversed")
		greatest = least
	}
	v.ResetInts(rows, least, greatest)
	if least == greatest {
		return
	}
	switch encoding := r.Count(runLength); {
	case encoding == runLength:
		v.SetInts(c.readRuns(r, rows), least, greatest)
	case encoding == delta && rows > 0:
		c.values = vector.Resize(c.values, rows)
		c.values[0] = r.Int()
		c.readFramed(r, c.values[1:])
		v.SetInts(accumulate(c.values), least, greatest)
	case v.Width == 1:
		readPacked(c, r, vector.As[uint8](v), 0)
	case v.Width == 2:
		readPacked(c, r, vector.As[uint16](v), 0)
	case v.Width == 4:
		readPacked(c, r, vector.As[uint32](v), 0)
	default:
		readPacked(c, r, vector.As[uint64](v), uint64(least))
	}
}

func (c *codec) readRuns(r *wire.Reader, rows int) []int64 {
	runs := r.Count(rows)
	c.derived = vector.Resize(c.derived, 2*runs)
	heads, lengths := c.derived[:runs], c.derived[runs:]
	c.readFramed(r, heads)
	c.readFramed(r, lengths)
	c.values = vector.Resize(c.values, rows)
	// Each run adds its step at its first row, so that no branch depends on a length.
	steps := c.values
	clear(steps)
	var at, previous int64
	for i, length := range lengths {
		if length <= 0 || length > int64(rows)-at {
			break
		}
		steps[at], previous = heads[i]-previous, heads[i]
		at += length
	}
	if at != int64(rows) {
		r.Fail("runs do not add up to the page")
	}
	return accumulate(steps)
}

// accumulate replaces each value by the sum of those up to it.
func accumulate(values []int64) []int64 {
	var total int64
	for i, step := range values {
		total += step
		values[i] = total
	}
	return values
}

// appendPacked writes each value less base in width bits, least significant bit first.
func appendPacked[T kernel.Unsigned](c *codec, w *wire.Writer, values []T, base T, width int) {
	if width > kernel.MaxPackedBits {
		width = 64
	}
	w.Count(width)
	size := (len(values)*width + 7) / 8
	if base == 0 && size == len(vector.Raw(values)) && width%8 == 0 {
		c.appendBlob(w, vector.Raw(values), false)
		return
	}
	c.packed = vector.Resize(c.packed, size+kernel.PackedPadding)
	kernel.Pack(c.packed, values, base, width)
	c.appendBlob(w, c.packed[:size], false)
}

func readPacked[T kernel.Unsigned](c *codec, r *wire.Reader, values []T, base T) {
	width := r.Count(64)
	size := (len(values)*width + 7) / 8
	if raw := vector.Raw(values); base == 0 && size == len(raw) && width%8 == 0 {
		readBlob(r, raw)
		return
	}
	b := nextBlob(r)
	packed := b.stored
	if b.kind != blobPlain || len(packed) != size || cap(packed) < size+kernel.PackedPadding {
		c.packed = vector.Resize(c.packed, size+kernel.PackedPadding)
		packed = c.packed[:size]
		b.expand(r, packed)
	}
	kernel.Unpack(values, packed, base, width)
}
