package kernel

import (
	"math"

	"tidemark/internal/vector/kernel/simd"
)

//go:generate go run -C gen . slots

// AddScaled adds digits[i] * scale to slots[i], wrapping.
func AddScaled[T Unsigned](slots []uint16, digits []T, scale uint16) {
	slots = slots[:len(digits)]
	if n := wholeGroups(len(digits), 16); n > 0 && widthOf[T]() <= 4 {
		simd.AddScaledAVX2(&slots[0], address(digits), n, widthOf[T](), uint64(scale))
		slots, digits = slots[n:], digits[n:]
	}
	for i, digit := range digits {
		slots[i] += uint16(digit) * scale
	}
}

// Keep sets to zero the values whose bit in mask is clear.
func Keep[T uint16 | uint32](values []T, mask []uint64) {
	if n := wholeGroups(len(values), 64); n > 0 {
		_ = mask[n/64-1]
		simd.KeepAVX2(address(values), &mask[0], n, widthOf[T]())
		values, mask = values[n:], mask[n/64:]
	}
	for i := range values {
		values[i] &= -T(mask[i>>6] >> (i & 63) & 1)
	}
}

// SumMasked returns the sum, wrapping, of the values whose bit in mask is set.
func SumMasked[T Unsigned](values []T, mask []uint64) uint64 {
	var sum uint64
	if n := wholeGroups(len(values), 64); n > 0 {
		_ = mask[n/64-1]
		sum = simd.SumMaskedAVX2(address(values), &mask[0], n, widthOf[T]())
		values, mask = values[n:], mask[n/64:]
	}
	for i, value := range values {
		sum += uint64(value) & -(mask[i>>6] >> (i & 63) & 1)
	}
	return sum
}

// GatherBits sets bit i of dst to bit rows[i] of src. It leaves the bits past len(rows) clear.
// The rows must be in range.
func GatherBits(dst, src []uint64, rows []uint32) {
	if n := wholeGroups(len(rows), 64); n > 0 {
		_ = dst[n/64-1]
		simd.GatherBitsAVX2(&dst[0], &src[0], &rows[0], n, uint64(min(2*len(src)-1, math.MaxInt32)))
		dst, rows = dst[n/64:], rows[n:]
	}
	for word := 0; len(rows) > 0; word++ {
		chunk := rows[:min(64, len(rows))]
		var found uint64
		for i := len(chunk) - 1; i >= 0; i-- {
			found = 2*found + src[chunk[i]>>6]>>(chunk[i]&63)&1
		}
		dst[word], rows = found, rows[len(chunk):]
	}
}

const (
	// MaxSlots is the most slots that Tally and Count take.
	MaxSlots = 1 << 12
	// Up to bankedSlots slots, consecutive rows add to different copies of the totals, since an
	// add must wait for the one before it to the same place.
	bankedSlots = 256
	bankCount   = 4
)

// Banks is the scratch space of Tally and Count.
type Banks [MaxSlots + (bankCount-1)*bankedSlots]uint64

type bank = *[MaxSlots]uint64

// open clears and returns the banks, which are one and the same if there are many slots.
func (b *Banks) open(slots int) (b0, b1, b2, b3 bank) {
	stride := 0
	if slots <= bankedSlots {
		stride = slots
	}
	clear(b[:slots+(bankCount-1)*stride])
	return bank(b[:]), bank(b[stride:]), bank(b[2*stride:]), bank(b[3*stride:])
}

// totals adds the banks up.
func (b *Banks) totals(slots int) []uint64 {
	if slots <= bankedSlots {
		for slot := range slots {
			b[slot] += b[slots+slot] + b[2*slots+slot] + b[3*slots+slot]
		}
	}
	return b[:slots]
}

// Tally returns, for each of the slots, the sum of values[i] + bias over the rows in it, wrapping.
// The result lies in banks.
func Tally[T Unsigned](banks *Banks, slots int, slotOf []uint16, values []T, bias uint64) []uint64 {
	b0, b1, b2, b3 := banks.open(slots)
	values = values[:len(slotOf)]
	i := 0
	for ; i < len(slotOf)-7; i += 8 {
		s, v := slotOf[i:i+8:i+8], values[i:i+8:i+8]
		b0[s[0]%MaxSlots] += uint64(v[0]) + bias
		b1[s[1]%MaxSlots] += uint64(v[1]) + bias
		b2[s[2]%MaxSlots] += uint64(v[2]) + bias
		b3[s[3]%MaxSlots] += uint64(v[3]) + bias
		b0[s[4]%MaxSlots] += uint64(v[4]) + bias
		b1[s[5]%MaxSlots] += uint64(v[5]) + bias
		b2[s[6]%MaxSlots] += uint64(v[6]) + bias
		b3[s[7]%MaxSlots] += uint64(v[7]) + bias
	}
	for ; i < len(slotOf); i++ {
		b0[slotOf[i]] += uint64(values[i]) + bias
	}
	return banks.totals(slots)
}

// Count is Tally with values that are all zero.
func Count(banks *Banks, slots int, slotOf []uint16, bias uint64) []uint64 {
	b0, b1, b2, b3 := banks.open(slots)
	for ; len(slotOf) >= bankCount; slotOf = slotOf[bankCount:] {
		b0[slotOf[0]%MaxSlots] += bias
		b1[slotOf[1]%MaxSlots] += bias
		b2[slotOf[2]%MaxSlots] += bias
		b3[slotOf[3]%MaxSlots] += bias
	}
	for _, slot := range slotOf {
		b0[slot] += bias
	}
	return banks.totals(slots)
}
