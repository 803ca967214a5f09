package vector

import (
	"math"
	"sync/atomic"

	"tidemark/internal/memory"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector/kernel"
)

// padding follows each fixed-width buffer, so that a kernel may load a whole word at its last row.
const padding = 8

var lastID atomic.Uint64

// minBulkBytes is the size from which vectors can be what makes the heap grow fast.
const minBulkBytes = 4 << 10

// NewBulk returns an empty vector that is one of very many to be kept, and so belongs on huge pages.
func NewBulk() *Vector { return &Vector{own: buffers{bulk: true}} }

// NewDict returns an empty vector to become v's dictionary.
func (v *Vector) NewDict() *Vector { return &Vector{own: buffers{bulk: v.own.bulk}} }

// Freeze promises that neither v nor its dictionary will change again, and returns v.
func (v *Vector) Freeze() *Vector {
	v.ID = lastID.Add(1)
	if v.Layout == Dict && v.Dict.ID == 0 {
		v.Dict.Freeze()
	} else if v.IsColumnar() {
		v.Nest.freeze()
	}
	return v
}

// WidthFor returns the bytes that Ints need for values from least to greatest.
func WidthFor(least, greatest int64) uint8 {
	switch span := uint64(greatest - least); {
	case span == 0:
		return 0
	case span <= math.MaxUint8:
		return 1
	case span <= math.MaxUint16:
		return 2
	case span <= math.MaxUint32:
		return 4
	default:
		return 8
	}
}

// reset makes v n rows of unspecified contents and no NULLs, in its own memory.
func (v *Vector) reset(layout Layout, width uint8, n int) {
	v.keepGrownBuffers()
	size := n * int(width)
	if size > 0 && (cap(v.own.data) < size+padding || cap(v.own.data)%8 != 0) {
		v.own.data = memory.MakeTable[byte]((size + padding + 7) &^ 7)
		if v.own.bulk && size >= minBulkBytes {
			memory.AskHugePages(v.own.data)
		}
	}
	v.Layout, v.Width, v.Len, v.Data = layout, width, n, v.own.data[:size]
	v.Min, v.Max, v.Nulls, v.Offsets, v.Dict, v.Nest, v.ID = 0, 0, nil, nil, nil, nil, 0
}

// keepGrownBuffers takes back the memory that appending strings has moved Data and Offsets to.
func (v *Vector) keepGrownBuffers() {
	if v.own.growing {
		v.own.data, v.own.offsets, v.own.growing = v.Data, v.Offsets, false
	}
}

// ResetInts makes v n Ints of the width that the bounds need. The caller fills As[T](v) with
// offsets from v.Base().
func (v *Vector) ResetInts(n int, least, greatest int64) {
	v.reset(Ints, WidthFor(least, greatest), n)
	v.Min, v.Max = least, greatest
}

// ResetInt64s makes v n unbounded Ints and returns them for the caller to fill. The caller then
// sets Min and Max if it knows them, or calls FitBounds.
func (v *Vector) ResetInt64s(n int) []int64 {
	v.ResetInts(n, math.MinInt64, math.MaxInt64)
	return As[int64](v)
}

// FitBounds measures Min and Max after ResetInt64s.
func (v *Vector) FitBounds() {
	v.Min, v.Max = 0, 0
	if v.Len > 0 {
		v.Min, v.Max = kernel.MinMax(As[int64](v))
	}
}

// SetInts makes v the narrowest Ints that hold values, all of which lie within the bounds.
func (v *Vector) SetInts(values []int64, least, greatest int64) {
	v.ResetInts(len(values), least, greatest)
	switch v.Width {
	case 1:
		kernel.Narrow(As[uint8](v), values, least)
	case 2:
		kernel.Narrow(As[uint16](v), values, least)
	case 4:
		kernel.Narrow(As[uint32](v), values, least)
	case 8:
		copy(As[int64](v), values)
	}
}

// ResetWides makes v n Wides and returns them for the caller to fill.
func (v *Vector) ResetWides(n int) []types.Int128 {
	v.reset(Wides, 16, n)
	return As[types.Int128](v)
}

// ResetFloats makes v n Floats and returns them for the caller to fill.
func (v *Vector) ResetFloats(n int) []float64 {
	v.reset(Floats, 8, n)
	return As[float64](v)
}

// SetPositions makes v show numbers, none above greatest, as Ints.
func (v *Vector) SetPositions(numbers []uint32, greatest int) {
	v.reset(Ints, 0, len(numbers))
	v.Width, v.Data, v.Max = 4, Raw(numbers), int64(greatest)
}

// UseDict turns Ints with Min 0 into codes of dict.
func (v *Vector) UseDict(dict *Vector) {
	v.Layout, v.Dict = Dict, dict
}

// ResetStrings makes v Strings with no rows. Add rows with AppendString, or by appending to Data
// and calling EndString.
func (v *Vector) ResetStrings() {
	v.reset(Strings, 0, 0)
	v.own.offsets = append(v.own.offsets[:0], 0)
	v.Offsets, v.own.growing = v.own.offsets, true
}

// SizeStrings makes v n Strings of size bytes in all. The caller fills Data and Offsets.
func (v *Vector) SizeStrings(n, size int) {
	checkStringBytes(size)
	v.reset(Strings, 1, size)
	v.own.offsets = Resize(v.own.offsets, n+1)
	v.Width, v.Len, v.Offsets = 0, n, v.own.offsets
}

// AppendString adds a row to Strings.
func (v *Vector) AppendString(value []byte) {
	v.Data = append(v.Data, value...)
	v.EndString()
}

// EndString makes what was appended to Data since the last row a new row.
func (v *Vector) EndString() {
	checkStringBytes(len(v.Data))
	v.Offsets = append(v.Offsets, uint32(len(v.Data)))
	v.Len++
}

func checkStringBytes(size int) {
	if size > math.MaxUint32 {
		panic(errTooManyBytes)
	}
}

var errTooManyBytes = sqlerr.New(sqlerr.OutOfMemory, "one column held in memory exceeds the limit of 4 GiB of text")

// OwnNulls gives v a clear NULL mask of its own, and returns it. Call it once Len is final.
func (v *Vector) OwnNulls() Mask {
	v.own.nulls = v.own.nulls.Cleared(v.Len)
	v.Nulls = v.own.nulls
	return v.Nulls
}

// SetConst makes v n copies of value.
func (v *Vector) SetConst(class types.Class, value types.Value, n int) {
	small, fits := value.Int.Int64()
	switch {
	case class == types.Floating:
		fill(v.ResetFloats(n), value.Float)
	case class == types.Bytes:
		dict := new(Vector)
		dict.ResetStrings()
		dict.AppendString([]byte(value.Bytes))
		v.ResetInts(n, 0, 0)
		v.UseDict(dict.Freeze())
	case fits:
		v.ResetInts(n, small, small)
	default:
		fill(v.ResetWides(n), value.Int)
	}
	if value.Null {
		v.OwnNulls().Invert(n)
	}
}

// Const returns a new vector of n copies of value.
func Const(class types.Class, value types.Value, n int) *Vector {
	v := new(Vector)
	v.SetConst(class, value, n)
	return v
}

// View makes v show src's rows without copying them.
func (v *Vector) View(src *Vector) {
	v.keepGrownBuffers()
	v.Layout, v.Width, v.Len, v.Min, v.Max = src.Layout, src.Width, src.Len, src.Min, src.Max
	v.Nulls, v.Data, v.Offsets, v.Dict, v.Nest, v.ID = src.Nulls, src.Data, src.Offsets, src.Dict, src.Nest, 0
}

// Slice makes v show src's rows from..to without copying their values. v must not be src.
func (v *Vector) Slice(src *Vector, from, to int) {
	v.View(src)
	v.Len = to - from
	switch src.Layout {
	case Strings:
		v.Offsets = src.Offsets[from : to+1]
	case Lists, Structs:
		v.sliceNest(src, from, to)
	default:
		v.Data = src.Data[from*int(src.Width) : to*int(src.Width)]
	}
	if src.Nulls != nil {
		v.own.nulls = v.own.nulls.Slice(src.Nulls, from, to)
		v.Nulls = v.own.nulls
	}
}

// Gather makes v a copy of the listed rows of src, in src's layout. A dictionary is shared, not
// copied, and so are the elements of Lists. v must not be src.
func (v *Vector) Gather(src *Vector, rows []uint32) {
	switch src.Layout {
	case Strings:
		v.ResetStrings()
		v.appendStrings(src, rows)
	case Lists, Structs:
		v.gatherNest(src, rows)
	default:
		v.reset(src.Layout, src.Width, len(rows))
		v.Min, v.Max, v.Dict = src.Min, src.Max, src.Dict
		v.gatherFixed(src, rows)
	}
	if src.Nulls != nil {
		kernel.GatherBits(v.OwnNulls(), src.Nulls, rows)
	}
}

// Refer is Gather for rows that may repeat. It turns flat strings into the dictionary of v and
// copies none, so that a long one cannot be multiplied.
func (v *Vector) Refer(src *Vector, rows []uint32) {
	if src.Layout != Strings {
		v.Gather(src, rows)
		return
	}
	dict := new(Vector)
	dict.View(src)
	dict.Nulls = nil
	v.ResetInts(len(rows), 0, math.MaxUint32)
	copy(As[uint32](v), rows)
	v.Max = int64(src.Len - 1)
	v.UseDict(dict)
	if src.Nulls != nil {
		kernel.GatherBits(v.OwnNulls(), src.Nulls, rows)
	}
}

// Compressible reports whether Compress takes v.
func (v *Vector) Compressible() bool {
	return v.Layout == Ints || v.Layout == Floats || v.Layout == Dict
}

// Compress is Gather of the count rows that live marks, without the need to list them.
func (v *Vector) Compress(src *Vector, live Mask, count int) {
	v.reset(src.Layout, src.Width, src.Len)
	v.Min, v.Max, v.Dict = src.Min, src.Max, src.Dict
	switch src.Width {
	case 1:
		kernel.Compress(As[uint8](v), As[uint8](src), live)
	case 2:
		kernel.Compress(As[uint16](v), As[uint16](src), live)
	case 4:
		kernel.Compress(As[uint32](v), As[uint32](src), live)
	case 8:
		kernel.Compress(As[uint64](v), As[uint64](src), live)
	}
	v.Len, v.Data = count, v.Data[:count*int(src.Width)]
	if src.Nulls != nil {
		v.own.nulls = Resize(v.own.nulls, MaskWords(count)+kernel.SpareMaskWords)
		kernel.Extract(v.own.nulls, src.Nulls, live)
		v.Nulls = v.own.nulls[:MaskWords(count)]
	}
}

func (v *Vector) gatherFixed(src *Vector, rows []uint32) {
	switch src.Width {
	case 1:
		kernel.Gather(As[uint8](v), As[uint8](src), rows)
	case 2:
		kernel.Gather(As[uint16](v), As[uint16](src), rows)
	case 4:
		kernel.Gather(As[uint32](v), As[uint32](src), rows)
	case 8:
		kernel.Gather(As[uint64](v), As[uint64](src), rows)
	case 16:
		dst, values := As[types.Int128](v), As[types.Int128](src)
		for i, row := range rows {
			dst[i] = values[row]
		}
	}
}

// appendStrings adds the listed rows of src to v. Both are Strings.
func (v *Vector) appendStrings(src *Vector, rows []uint32) {
	start := len(v.Data)
	size := start
	for _, row := range rows {
		size += int(src.Offsets[row+1] - src.Offsets[row])
	}
	checkStringBytes(size)
	data := extend(v.Data, size+kernel.StringSlack-start)
	v.Offsets = extend(v.Offsets, len(rows))
	kernel.GatherStrings(data, v.Offsets[v.Len+1:], start, src.Data, src.Offsets, rows)
	v.Data = data[:size]
	v.Len += len(rows)
}

// extend lengthens buf by n elements of unspecified contents, doubling its memory when it is full.
func extend[T any](buf []T, n int) []T {
	if need := len(buf) + n; need > cap(buf) {
		grown := memory.MakeTable[T](max(need, 2*cap(buf)))[:need]
		copy(grown, buf)
		return grown
	}
	return buf[:len(buf)+n]
}
