package main

import (
	. "github.com/mmcloughlin/avo/build"
)

func init() { register("text", matchBytes) }

func matchBytes() {
	function("MatchBytesAVX2", "func(dst *uint64, src *byte, n int, a, b uint64)",
		"MatchBytesAVX2 sets bit i of dst to whether src[i] is a or b. It takes groups of 64 bytes.")
	dst, src, n := argument("dst"), argument("src"), argument("n")
	a, b := avx2.broadcast(argument("a"), 1), avx2.broadcast(argument("b"), 1)
	repeat(n, 64, func() {
		for offset := 0; offset < 64; offset += avx2.bytes {
			text, found, bits := YMM(), YMM(), GP32()
			avx2.move(at(src, offset), text)
			VPCMPEQB(a, text, found)
			VPCMPEQB(b, text, text)
			VPOR(text, found, found)
			VPMOVMSKB(found, bits)
			MOVL(bits, at(dst, offset/8))
		}
		advance(src, 64)
		advance(dst, 8)
	})
	finish()
}
