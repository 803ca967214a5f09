package sketch

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"
)

const (
	indexBits       = 14 // a standard error of 0.8%
	registerCount   = 1 << indexBits
	maxRank         = 64 - indexBits + 1
	maxListedHashes = 256
	sparseEntrySize = 3
)

// HLL estimates a number of distinct values, and counts up to 256 exactly. The zero value is
// empty.
type HLL struct {
	hashes    smallSet
	registers []uint8 // empty while hashes lists every value
}

// AppendHashed appends the serialized sketch of one value.
func AppendHashed(dst, value []byte) []byte {
	return binary.LittleEndian.AppendUint64(append(dst, formatHashes), xxh3.Hash(value))
}

// Reset empties h.
func (h *HLL) Reset() { h.hashes, h.registers = h.hashes[:0], h.registers[:0] }

// AddHash adds a value by its hash, whose bits must be evenly spread.
func (h *HLL) AddHash(hash uint64) {
	if len(h.registers) == 0 {
		if h.hashes.add(hash, maxListedHashes) {
			return
		}
		h.enlarge()
	}
	rank := uint8(bits.LeadingZeros64(hash<<indexBits|1<<(indexBits-1))) + 1
	index := hash >> (64 - indexBits)
	h.registers[index] = max(h.registers[index], rank)
}

func (h *HLL) enlarge() {
	if len(h.registers) > 0 {
		return
	}
	h.registers = append(h.registers, make([]uint8, registerCount)...)
	for _, hash := range h.hashes {
		h.AddHash(hash)
	}
	h.hashes = h.hashes[:0]
}

// Merge adds the values of a serialized sketch, which it does not keep.
func (h *HLL) Merge(serialized []byte) error {
	switch {
	case isList(serialized, formatHashes):
		for at := 1; at < len(serialized); at += 8 {
			h.AddHash(binary.LittleEndian.Uint64(serialized[at:]))
		}
	case serialized[0] == formatSparse && len(serialized)%sparseEntrySize == 1:
		h.enlarge()
		for at := 1; at < len(serialized); at += sparseEntrySize {
			index := binary.LittleEndian.Uint16(serialized[at:]) % registerCount
			h.registers[index] = max(h.registers[index], serialized[at+2])
		}
	case serialized[0] == formatDense && len(serialized) == 1+registerCount:
		h.mergeRegisters(serialized[1:])
	default:
		return errDamagedHLL
	}
	return nil
}

// Union adds the values of other.
func (h *HLL) Union(other *HLL) {
	for _, hash := range other.hashes {
		h.AddHash(hash)
	}
	if len(other.registers) > 0 {
		h.mergeRegisters(other.registers)
	}
}

func (h *HLL) mergeRegisters(ranks []uint8) {
	h.enlarge()
	for i, rank := range ranks {
		h.registers[i] = max(h.registers[i], rank)
	}
}

// Size returns the bytes that h holds on the heap.
func (h *HLL) Size() int { return 8*cap(h.hashes) + cap(h.registers) }

// AppendTo appends the serialized sketch.
func (h *HLL) AppendTo(dst []byte) []byte {
	if len(h.registers) == 0 {
		return h.hashes.appendTo(dst, formatHashes)
	}
	if used := registerCount - h.histogram()[0]; used*sparseEntrySize >= registerCount {
		return append(append(dst, formatDense), h.registers...)
	}
	dst = append(dst, formatSparse)
	for index, rank := range h.registers {
		if rank > 0 {
			dst = append(binary.LittleEndian.AppendUint16(dst, uint16(index)), rank)
		}
	}
	return dst
}

// histogram counts the registers of each rank.
func (h *HLL) histogram() (counts [maxRank + 1]int) {
	for _, rank := range h.registers {
		counts[min(rank, maxRank)]++
	}
	return counts
}

// Count returns the number of distinct values. It uses Ertl's estimator (arXiv:1702.01284),
// which needs no tables of bias, without its correction for counts near 2^64.
func (h *HLL) Count() int64 {
	if len(h.registers) == 0 {
		return int64(len(h.hashes))
	}
	counts := h.histogram()
	sum := 0.0
	for rank := maxRank; rank > 0; rank-- {
		sum = (sum + float64(counts[rank])) / 2
	}
	unused := float64(counts[0]) / registerCount
	series := unused
	for weight := 1.0; unused > 0 && !math.IsInf(series, 0); weight *= 2 {
		unused *= unused
		series += unused * weight
	}
	sum += registerCount * series
	return int64(math.Round(registerCount * registerCount / (2 * math.Ln2) / sum))
}
