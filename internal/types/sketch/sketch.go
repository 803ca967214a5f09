// Package sketch holds the values of BITMAP and HLL columns: accumulators, and the serialized
// forms that vectors and segments carry. No bytes is the empty set, and any other form starts
// with a byte that names its format. Small and scattered sets are plain lists, so that merging the one-member
// sets that loads write costs no decoding and no allocation.
package sketch

import (
	"encoding/binary"
	"errors"
	"math/bits"
)

// The formats. They are stored, so their numbers never change.
const (
	formatMembers = 1 // BITMAP: ascending 64-bit members
	formatRoaring = 2 // BITMAP: the portable 64-bit Roaring format
	formatHashes  = 3 // HLL: ascending 64-bit hashes
	formatSparse  = 4 // HLL: a 16-bit index and a rank for each register in use
	formatDense   = 5 // HLL: every register
)

var (
	errDamagedBitmap = errors.New("a BITMAP value is damaged")
	errDamagedHLL    = errors.New("an HLL value is damaged")
)

// smallSet is a short ascending list without repeats.
type smallSet []uint64

// add inserts v, unless that would take the set past limit.
func (s *smallSet) add(v uint64, limit int) bool {
	at, list := 0, *s
	for step := 1 << bits.Len(uint(len(list))) >> 1; step > 0; step >>= 1 { // no branch depends on the values
		next := min(at+step, len(list))
		_, less := bits.Sub64(list[next-1], v, 0)
		at += (next - at) & -int(less)
	}
	found := at < len(list) && list[at] == v
	if !found && len(*s) < limit {
		*s = append(*s, v)
		if at < len(list) {
			copy((*s)[at+1:], (*s)[at:])
			(*s)[at] = v
		}
		return true
	}
	return found
}

func (s *smallSet) appendTo(dst []byte, format byte) []byte {
	if len(*s) > 0 {
		dst = append(dst, format)
	}
	for _, v := range *s {
		dst = binary.LittleEndian.AppendUint64(dst, v)
	}
	return dst
}

func isList(serialized []byte, format byte) bool {
	return len(serialized) == 0 || (serialized[0] == format && len(serialized)%8 == 1)
}
