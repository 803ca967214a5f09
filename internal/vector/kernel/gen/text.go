package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

func init() {
	register("text", func() {
		matchBytes()
		gatherStrings()
	})
}

func matchBytes() {
	function("MatchBytesAVX2", "func(dst *uint64, src *byte, n int, a, b, below uint64)",
		"MatchBytesAVX2 sets bit i of dst to whether src[i] is a or b, or is less than below. It takes groups of 64 bytes.")
	dst, src, n := argument("dst"), argument("src"), argument("n")
	a, b, below := avx2.broadcast(argument("a"), 1), avx2.broadcast(argument("b"), 1), avx2.broadcast(argument("below"), 1)
	repeat(n, 64, func() {
		for offset := 0; offset < 64; offset += avx2.bytes {
			text, found, high, bits := YMM(), YMM(), YMM(), GP32()
			avx2.move(at(src, offset), text)
			VPMAXUB(below, text, high)
			VPCMPEQB(high, text, high)
			VPCMPEQB(a, text, found)
			VPCMPEQB(b, text, text)
			VPOR(text, found, found)
			VPANDN(high, found, found)
			VPMOVMSKB(found, bits)
			NOTL(bits)
			MOVL(bits, at(dst, offset/8))
		}
		advance(src, 64)
		advance(dst, 8)
	})
	finish()
}

func gatherStrings() {
	const block, ahead = 128, 12
	function("GatherStringsAVX2", "func(dst *byte, ends *uint32, position int, src *byte, limit int, offsets, rows *uint32, n int) (done int)",
		"GatherStringsAVX2 copies strings in blocks of 128 bytes, up to the first that ends past limit. It prefetches",
		"12 rows ahead, so rows must have that many more than n.")
	dst, ends, position, src := argument("dst"), argument("ends"), argument("position"), argument("src")
	limit, offsets, rows, n := argument("limit"), argument("offsets"), argument("rows"), argument("n")
	i, from, to, out := GP64(), GP64(), GP64(), GP64()
	next, more, stop := newLabel("next"), newLabel("more"), newLabel("stop")
	XORL(i.As32(), i.As32())
	Label(next)
	MOVL(at(rows, 4*ahead).Idx(i, 4), from.As32())
	MOVL(at(offsets, 0).Idx(from, 4), from.As32())
	PREFETCHT0(at(src, 0).Idx(from, 1))
	PREFETCHT0(at(src, 64).Idx(from, 1))
	PREFETCHT0(at(src, block-1).Idx(from, 1))
	MOVL(at(rows, 0).Idx(i, 4), from.As32())
	MOVL(at(offsets, 4).Idx(from, 4), to.As32())
	MOVL(at(offsets, 0).Idx(from, 4), from.As32())
	CMPQ(to, limit)
	JG(LabelRef(stop))
	LEAQ(at(dst, 0).Idx(position, 1), out)
	ADDQ(to, position)
	SUBQ(from, position)
	MOVL(position.As32(), at(ends, 0).Idx(i, 4))
	Label(more)
	for offset := 0; offset < block; offset += avx2.bytes {
		moved := YMM()
		avx2.move(at(src, offset).Idx(from, 1), moved)
		avx2.move(moved, at(out, offset))
	}
	advance(from, block)
	advance(out, block)
	CMPQ(from, to)
	JL(LabelRef(more))
	INCQ(i)
	CMPQ(i, n)
	JL(LabelRef(next))
	Label(stop)
	Store(i, Return("done"))
	finish()
}
