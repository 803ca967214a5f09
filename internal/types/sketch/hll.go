package sketch

import (
	"encoding/binary"
	"math"

	"github.com/zeebo/xxh3"
)

const (
	indexBits       = 14 // a standard error of 0.8%
	registerCount   = 1 << indexBits
	maxRank         = 64 - indexBits + 1
	maxListedHashes = 256
	sparseEntrySize = 3
	// Deferred updates take up to as many bytes as the registers.
	minDeferred, maxDeferred = registerCount / 16, registerCount / 4
)

// HLL estimates a number of distinct values, and counts up to 256 exactly. The zero value is
// empty.
type HLL struct {
	hashes smallSet
	// deferred holds updates that the registers have yet to get. Both are empty while hashes lists every value.
	deferred  []update
	registers []uint8
}

// AppendHashed appends the serialized sketch of one value.
func AppendHashed(dst, value []byte) []byte {
	return binary.LittleEndian.AppendUint64(append(dst, formatHashes), xxh3.Hash(value))
}

// SoleHash returns the hash in a serialized sketch of one value.
func SoleHash(serialized []byte) (hash uint64, ok bool) { return soleWord(serialized, formatHashes) }

func soleWord(serialized []byte, format byte) (word uint64, ok bool) {
	if len(serialized) != 9 || serialized[0] != format {
		return 0, false
	}
	return binary.LittleEndian.Uint64(serialized[1:]), true
}

// Reset empties h.
func (h *HLL) Reset() { h.hashes, h.deferred, h.registers = h.hashes[:0], nil, h.registers[:0] }

// AddHash adds a value by its hash, whose bits must be evenly spread.
func (h *HLL) AddHash(hash uint64) {
	if !h.Raise(hash) && !h.hashes.add(hash, maxListedHashes) {
		h.enlarge()
		h.Raise(hash)
	}
}

// AddHashes is AddHash for each.
func (h *HLL) AddHashes(hashes []uint64) {
	for _, hash := range hashes {
		if !h.Raise(hash) {
			h.AddHash(hash)
		}
	}
}

// Raise is AddHash for a sketch that has its registers, and so grows no more. It reports whether h does.
func (h *HLL) Raise(hash uint64) bool {
	if len(h.registers) == 0 {
		return false
	}
	updateOf(hash).apply(h.registers)
	return true
}

// update is the index of a register, above a byte with the rank that it must have at least.
type update uint32

func updateOf(hash uint64) update {
	// A float's exponent counts the leading zeros. The instruction for that would make each cache miss
	// wait for the one before.
	rank := 1023 + maxRank - math.Float64bits(float64(int64(hash<<indexBits>>(indexBits-1)|1)))>>52
	return update(hash>>(64-indexBits)<<8 | rank)
}

func (u update) apply(registers []uint8) {
	register := &registers[u>>8]
	*register = uint8(max(uint32(*register), uint32(u&0xff)))
}

// TryDefer is Defer if that needs no more memory, and reports whether it did.
func (h *HLL) TryDefer(hash uint64) bool {
	n := len(h.deferred)
	if n == cap(h.deferred) {
		return false
	}
	h.deferred = h.deferred[:n+1]
	h.deferred[n] = updateOf(hash)
	return true
}

// Defer is AddHash for one of more sketches than the processor's cache holds. It writes to a list, and
// visits the registers only with many updates at once.
func (h *HLL) Defer(hash uint64) {
	switch room := cap(h.deferred); {
	case room == 0 && len(h.registers) == 0 && h.hashes.add(hash, maxListedHashes):
		return
	case room < maxDeferred:
		h.deferred = append(make([]update, 0, max(4*room, minDeferred)), h.deferred...)
	default:
		h.catchUp()
	}
	h.TryDefer(hash)
}

func (h *HLL) catchUp() {
	h.applyAll(h.deferred)
	h.deferred = h.deferred[:0]
}

func (h *HLL) applyAll(updates []update) {
	if len(updates) == 0 {
		return
	}
	h.enlarge()
	registers := h.registers
	for _, u := range updates {
		u.apply(registers)
	}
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
	if len(other.deferred) > 0 {
		h.enlarge() // which spares sorting the hashes in
	}
	for _, hash := range other.hashes {
		h.AddHash(hash)
	}
	if len(other.registers) > 0 {
		h.mergeRegisters(other.registers)
	}
	h.applyAll(other.deferred)
}

func (h *HLL) mergeRegisters(ranks []uint8) {
	h.enlarge()
	// No rank that a hash gives has the top bit, which is left free for comparing eight at once.
	const tops = 0x8080808080808080
	for at := 0; at < registerCount; at += 8 {
		ours, theirs := binary.LittleEndian.Uint64(h.registers[at:]), binary.LittleEndian.Uint64(ranks[at:])&^tops
		higher := ((theirs | tops) - ours&^tops) & tops >> 7 * 0xff
		binary.LittleEndian.PutUint64(h.registers[at:], ours^(ours^theirs)&higher)
	}
}

// Size returns the bytes that h holds on the heap.
func (h *HLL) Size() int { return 8*cap(h.hashes) + 4*cap(h.deferred) + cap(h.registers) }

// AppendTo appends the serialized sketch.
func (h *HLL) AppendTo(dst []byte) []byte {
	if h.catchUp(); len(h.registers) == 0 {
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
	var parts [4][256]uint16 // several, so that a count need not wait for the one before
	for at := 0; at < len(h.registers); at += len(parts) {
		r := (*[len(parts)]uint8)(h.registers[at:])
		parts[0][r[0]]++
		parts[1][r[1]]++
		parts[2][r[2]]++
		parts[3][r[3]]++
	}
	for part := range parts {
		for rank, count := range &parts[part] {
			counts[min(rank, maxRank)] += int(count)
		}
	}
	return counts
}

// Count returns the number of distinct values. It uses Ertl's estimator (arXiv:1702.01284),
// which needs no tables of bias, without its correction for counts near 2^64.
func (h *HLL) Count() int64 {
	if h.catchUp(); len(h.registers) == 0 {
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
