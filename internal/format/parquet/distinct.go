package parquet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	meta "github.com/parquet-go/parquet-go/format"
	"github.com/zeebo/xxh3"

	"tidemark/internal/vector"
)

const (
	// A chunk has a dictionary unless that would pass dictionaryBytes, or its entries be used fewer than leastUses times
	// on average.
	dictionaryBytes = 1 << 20
	leastUses       = 4
	// boundBytes is the longest string that statistics state.
	boundBytes = 1 << 10
)

// dictionary is the distinct values of a chunk, and the number of each value among them.
type dictionary struct {
	entries leafValues
	codes   []int32
	// slots is a hash table of each code plus one. Keys has each entry itself if that fits, or else its hash.
	slots []int32
	keys  []uint64
}

// build reports whether the values are worth a dictionary.
func (d *dictionary) build(l *leafValues) bool {
	const spreader = 0x9e3779b97f4a7c15
	count := l.count()
	most, hashed := count/leastUses, l.width != 4 && l.width != 8
	slotBits := bits.Len(uint(2 * most))
	d.entries = leafValues{writtenLeaf: l.writtenLeaf, plain: d.entries.plain[:0], ends: d.entries.ends[:0]}
	d.codes, d.slots, d.keys = vector.Resize(d.codes, count), vector.Resize(d.slots, 1<<slotBits), d.keys[:0]
	clear(d.slots)
	for i := range d.codes {
		var key uint64
		value := l.value(i)
		switch {
		case hashed:
			key = xxh3.Hash(value)
		case l.width == 4:
			key = uint64(binary.LittleEndian.Uint32(value))
		default:
			key = binary.LittleEndian.Uint64(value)
		}
		at := key * spreader >> (64 - slotBits)
		code := d.slots[at] - 1
		for code >= 0 && (d.keys[code] != key || hashed && !bytes.Equal(value, d.entries.value(int(code)))) {
			at = (at + 1) & (1<<slotBits - 1)
			code = d.slots[at] - 1
		}
		if code < 0 {
			if len(d.keys) == most || len(d.entries.plain)+len(value) > dictionaryBytes {
				return false
			}
			code, d.slots[at] = int32(len(d.keys)), int32(len(d.keys))+1
			d.keys, d.entries.plain = append(d.keys, key), append(d.entries.plain, value...)
			d.entries.ends = append(d.entries.ends, len(d.entries.plain))
		}
		d.codes[i] = code
	}
	return count > 0
}

// bounds returns copies of the least and the greatest value as statistics have them, or nil.
func (l *leafValues) bounds() (least, greatest []byte) {
	if l.count() == 0 {
		return nil, nil
	}
	compare, skipped := bytes.Compare, 0
	switch l.physical {
	case meta.Int32, meta.Int64:
		return l.intBounds()
	case meta.Float, meta.Double:
		return l.floatBounds()
	case meta.ByteArray:
		skipped = lengthBytes
	case meta.FixedLenByteArray:
		compare = func(a, b []byte) int { return cmp.Or(cmp.Compare(int8(a[0]), int8(b[0])), bytes.Compare(a, b)) }
	}
	least, greatest = l.value(0)[skipped:], l.value(0)[skipped:]
	for i := range l.count() {
		if value := l.value(i)[skipped:]; compare(value, least) < 0 {
			least = value
		} else if compare(value, greatest) > 0 {
			greatest = value
		}
	}
	if max(len(least), len(greatest)) > boundBytes {
		return nil, nil
	}
	return bytes.Clone(least), bytes.Clone(greatest)
}

func (l *leafValues) intBounds() (least, greatest []byte) {
	low, high := int64(math.MaxInt64), int64(math.MinInt64)
	if l.width == 4 {
		for _, word := range vector.Cast[uint32](l.plain) {
			low, high = min(low, int64(int32(word))), max(high, int64(int32(word)))
		}
	} else {
		low, high = slices.Min(vector.Cast[int64](l.plain)), slices.Max(vector.Cast[int64](l.plain))
	}
	return l.stated(uint64(low), uint64(high))
}

// floatBounds states none beside a NaN, and gives a zero both signs, as the format asks.
func (l *leafValues) floatBounds() (least, greatest []byte) {
	low, high := math.Inf(1), math.Inf(-1)
	if l.width == 4 {
		for _, word := range vector.Cast[uint32](l.plain) {
			value := float64(math.Float32frombits(word))
			low, high = min(low, value), max(high, value)
		}
	} else {
		low, high = slices.Min(vector.Cast[float64](l.plain)), slices.Max(vector.Cast[float64](l.plain))
	}
	if low == 0 {
		low = math.Copysign(0, -1)
	}
	if high == 0 {
		high = 0
	}
	switch {
	case math.IsNaN(low):
		return nil, nil
	case l.width == 4:
		return l.stated(uint64(math.Float32bits(float32(low))), uint64(math.Float32bits(float32(high))))
	}
	return l.stated(math.Float64bits(low), math.Float64bits(high))
}

func (l *leafValues) stated(low, high uint64) (least, greatest []byte) {
	return binary.LittleEndian.AppendUint64(nil, low)[:l.width], binary.LittleEndian.AppendUint64(nil, high)[:l.width]
}
