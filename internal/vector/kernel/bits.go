package kernel

import (
	"encoding/binary"

	"tidemark/internal/vector/kernel/simd"
)

//go:generate go run -C gen . bits

const (
	// MaxPackedBits is the widest value short of 64 bits that one unaligned load always holds.
	MaxPackedBits = 56
	// PackedPadding is how many bytes must follow packed values, for whole loads and stores.
	PackedPadding = 32
)

// Pack writes each of src less base in the given bits, least significant bit first.
func Pack[T Unsigned](dst []byte, src []T, base T, bits int) {
	var pending uint64
	var used, at int
	for _, value := range src {
		offset := uint64(value - base)
		pending |= offset << (used & 63)
		if used += bits; used >= 64 {
			binary.LittleEndian.PutUint64(dst[at:], pending)
			at, used = at+8, used-64
			pending = offset >> 1 >> ((bits - used - 1) & 63)
		}
	}
	binary.LittleEndian.PutUint64(dst[at:], pending)
}

// Unpack is the inverse of Pack.
func Unpack[T Unsigned](dst []T, src []byte, base T, bits int) {
	src = src[:(len(dst)*bits+7)/8+PackedPadding]
	done := 0
	if bits <= min(MaxPackedBits, 8*widthOf[T]()) {
		done = wholeGroups(len(dst), 8)
	}
	if done > 0 {
		simd.UnpackAVX2(address(dst), &src[0], done, widthOf[T](), bits, uint64(base), &laneLayouts[bits][0])
	}
	mask := uint64(1)<<bits - 1
	for i := done; i < len(dst); i++ {
		bit := i * bits
		dst[i] = base + T(binary.LittleEndian.Uint64(src[bit>>3:])>>(bit&7)&mask)
	}
}

// laneLayouts says, for each number of bits, how eight packed values reach 64-bit lanes: eight words
// of a byte shuffle, and then eight shifts. Each pair of values is loaded from the byte where it starts.
var laneLayouts = func() (layouts [MaxPackedBits + 1][16]uint64) {
	for bits := range layouts {
		for lane := range 8 {
			bit := lane*bits - lane/2*bits/4*8
			layouts[bits][lane] = uint64(bit/8)*0x0101010101010101 + 0x0706050403020100
			layouts[bits][8+lane] = uint64(bit % 8)
		}
	}
	return layouts
}()
