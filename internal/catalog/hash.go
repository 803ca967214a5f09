package catalog

import (
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"

	"tidemark/internal/vector"
)

func bucketOf(hash uint64, buckets int) uint64 {
	bucket, _ := bits.Mul64(hash, uint64(buckets))
	return bucket
}

// HashRows returns the hash of each row of the columns, in buf's memory if it has room. The rows of a
// tablet share its leading bits.
func HashRows(buf []uint64, columns []*vector.Vector) []uint64 {
	hashes := vector.Resize(buf, columns[0].Len)
	clear(hashes)
	for _, column := range columns {
		hashColumn(hashes, column)
	}
	return hashes
}

// BucketsOf returns the bucket of each row of a table that has hash columns, in buf's memory if it has room.
func (t *Table) BucketsOf(buf []uint64, batch *vector.Batch, buckets int) []uint64 {
	var columns []*vector.Vector
	for _, position := range t.HashBy {
		columns = append(columns, batch.Columns[position])
	}
	return BucketsOf(buf, columns, buckets)
}

// BucketsOf returns the bucket that a table would choose for each row, if these were its hash columns.
func BucketsOf(buf []uint64, columns []*vector.Vector, buckets int) []uint64 {
	buf = HashRows(buf, columns)
	for row, hash := range buf {
		buf[row] = bucketOf(hash, buckets)
	}
	return buf
}

// hashColumn folds a column into hashes. Stored rows were placed by it, so it must never change,
// nor depend on the layout of the vector.
func hashColumn(hashes []uint64, v *vector.Vector) {
	if v.Layout == vector.Ints && v.Nulls == nil {
		hashInts(hashes, v)
		return
	}
	for row, hash := range hashes {
		hashes[row] = mix(hash, wordOf(v, row))
	}
}

func hashInts(hashes []uint64, v *vector.Vector) {
	switch base := uint64(v.Base()); v.Width {
	case 0:
		for row, hash := range hashes {
			hashes[row] = mix(hash, base)
		}
	case 1:
		hashOffsets(hashes, vector.As[uint8](v), base)
	case 2:
		hashOffsets(hashes, vector.As[uint16](v), base)
	case 4:
		hashOffsets(hashes, vector.As[uint32](v), base)
	default:
		hashOffsets(hashes, vector.As[uint64](v), base)
	}
}

func hashOffsets[T uint8 | uint16 | uint32 | uint64](hashes []uint64, offsets []T, base uint64) {
	for row, offset := range offsets[:len(hashes)] {
		hashes[row] = mix(hashes[row], base+uint64(offset))
	}
}

func wordOf(v *vector.Vector, row int) uint64 {
	switch {
	case v.IsNull(row):
		return 0
	case v.Layout >= vector.Strings:
		return xxh3.Hash(v.Bytes(row))
	case v.Layout != vector.Floats:
		wide := v.Wide(row)
		if small, fits := wide.Int64(); fits {
			return uint64(small)
		}
		return mix(uint64(wide.Hi), wide.Lo)
	case v.Float(row) == 0 || math.IsNaN(v.Float(row)):
		return 0
	default:
		return math.Float64bits(v.Float(row))
	}
}

func mix(hash, word uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	hash = (hash ^ word) * odd
	return (hash ^ hash>>32) * odd
}
