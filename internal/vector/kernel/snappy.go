package kernel

import (
	"encoding/binary"

	"tidemark/internal/vector/kernel/simd"
)

//go:generate go run -C gen . snappy

// The kinds of Snappy's elements, which are the low two bits of their first byte.
const (
	snappyLiteral = iota
	snappyNearCopy
	snappyCopy
	snappyFarCopy
)

const (
	// maxShortLiteral is the longest whose length is in its first byte.
	maxShortLiteral = 60
	// snappyMargin is more than the assembly reads or writes for one element.
	snappyMargin = 72
)

// snappyTag is what an element's first byte says. The next two bytes, under mask, add to the distance.
type snappyTag struct{ length, distance, mask, _ uint16 }

// snappyTags gives a short literal a distance that passes the assembly's checks, and a rare element one that fails them.
var snappyTags = func() (tags [256]snappyTag) {
	for i := range tags {
		tag := uint16(i)
		tags[i].length = tag>>2 + 1
		switch kind := tag & 3; {
		case kind == snappyLiteral && tags[i].length <= maxShortLiteral:
			tags[i].distance = maxShortLiteral
		case kind == snappyNearCopy:
			tags[i] = snappyTag{length: tag>>2&7 + 4, distance: tag >> 5 << 8, mask: 0xff}
		case kind == snappyCopy:
			tags[i].mask = 0xffff
		}
	}
	return tags
}()

// ExpandSnappy decodes the elements of a Snappy block, and reports whether they are valid and just fill dst.
// Text is mostly short elements of unpredictable kinds, on which the assembly does not branch.
func ExpandSnappy(dst, src []byte) bool {
	accelerated := CurrentLevel() != Portable
	written, read := 0, 0
	for read < len(src) {
		if dstEnd, srcEnd := len(dst)-snappyMargin, len(src)-snappyMargin; accelerated && written < dstEnd && read < srcEnd {
			written, read = simd.ExpandSnappyAVX2(&dst[0], &src[0], &snappyTags[0].length, written, read, dstEnd, srcEnd)
		}
		length, size := expandElement(dst, src[read:], written)
		if size == 0 {
			return false
		}
		written, read = written+length, read+size
	}
	return written == len(dst)
}

// expandElement returns the bytes that it wrote and read, or zeros if the element is not valid.
func expandElement(dst, src []byte, written int) (length, size int) {
	tag, kind := snappyTags[src[0]], src[0]&3
	length = int(tag.length)
	operandBytes := [...]int{snappyLiteral: max(length-maxShortLiteral, 0), snappyNearCopy: 1, snappyCopy: 2, snappyFarCopy: 4}[kind]
	if size = 1 + operandBytes; size > len(src) {
		return 0, 0
	}
	var word [4]byte
	copy(word[:], src[1:size])
	operand, room := int(binary.LittleEndian.Uint32(word[:])), dst[written:]
	if kind == snappyLiteral {
		if operandBytes > 0 {
			length = operand + 1
		}
		if length > len(room) || length > len(src)-size {
			return 0, 0
		}
		return length, size + copy(room, src[size:size+length])
	}
	distance := int(tag.distance) + operand
	if distance == 0 || distance > written || length > len(room) {
		return 0, 0
	}
	for done := 0; done < length; { // a copy may repeat its own output
		done += copy(room[done:length], dst[written-distance:written+done])
	}
	return length, size
}
