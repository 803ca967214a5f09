package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

func init() { register("snappy", expandSnappy) }

func expandSnappy() {
	function("ExpandSnappyAVX2", "func(dst, src *byte, tags *uint16, written, read, dstEnd, srcEnd int) (nowWritten, nowRead int)",
		"ExpandSnappyAVX2 decodes elements until it reaches dstEnd or srcEnd, or one whose distance is less than its",
		"length or more than has been written. It moves 64 bytes for each.")
	dst, src, tags, written, read := argument("dst"), argument("src"), argument("tags"), argument("written"), argument("read")
	dstEnd, srcEnd := argument("dstEnd"), argument("srcEnd")
	loop, done := newLabel("element"), newLabel("done")
	Label(loop)
	tag, length, distance, from := GP64(), GP64(), GP64(), GP64()
	MOVBQZX(Mem{Base: src, Index: read, Scale: 1}, tag)
	MOVWQZX(Mem{Base: src, Index: read, Scale: 1, Disp: 1}, distance)
	MOVWQZX(Mem{Base: tags, Index: tag, Scale: 8}, length)
	ANDW(Mem{Base: tags, Index: tag, Scale: 8, Disp: 4}, distance.As16())
	ORW(Mem{Base: tags, Index: tag, Scale: 8, Disp: 2}, distance.As16())
	CMPQ(distance, length)
	JB(LabelRef(done))
	MOVQ(written, from)
	SUBQ(distance, from)
	JB(LabelRef(done))
	ADDQ(dst, from)

	// The next element's place is computed from the tag, which is sooner than looking it up.
	literal, afterLiteral := GP64(), GP64()
	LEAQ(Mem{Base: src, Index: read, Scale: 1, Disp: 1}, literal)
	MOVQ(tag, afterLiteral)
	SHRQ(U8(2), afterLiteral)
	ANDQ(U8(3), tag)
	LEAQ(Mem{Base: read, Index: afterLiteral, Scale: 1, Disp: 2}, afterLiteral)
	LEAQ(Mem{Base: read, Index: tag, Scale: 1, Disp: 1}, read)
	CMOVQEQ(afterLiteral, read)
	CMOVQEQ(literal, from)

	low, high := YMM(), YMM()
	avx2.move(at(from, 0), low)
	avx2.move(at(from, avx2.bytes), high)
	avx2.move(low, Mem{Base: dst, Index: written, Scale: 1})
	avx2.move(high, Mem{Base: dst, Index: written, Scale: 1, Disp: avx2.bytes})
	ADDQ(length, written)
	CMPQ(written, dstEnd)
	JGE(LabelRef(done))
	CMPQ(read, srcEnd)
	JL(LabelRef(loop))
	Label(done)
	Store(written, ReturnIndex(0))
	Store(read, ReturnIndex(1))
	finish()
}
