package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

func init() {
	register("convert", func() {
		widen("WidenAVX2", "int64", 8, map[int]instruction{1: VPMOVZXBQ, 2: VPMOVZXWQ, 4: VPMOVZXDQ})
		widen("Widen32AVX2", "uint32", 4, map[int]instruction{1: VPMOVZXBD, 2: VPMOVZXWD})
		narrow()
	})
}

const convertGroup = 16

// orderHalves undoes, as VPERMQ's control, the interleaving that AVX2's packing leaves.
const orderHalves = U8(0b11_01_10_00)

func widen(name, element string, size int, extend map[int]instruction) {
	function(name, fmt.Sprintf("func(dst *%s, src *byte, n, width int, base uint64)", element),
		fmt.Sprintf("%s sets dst[i] to base + src[i]. It takes groups of 16 rows of at most %d bytes.", name, size))
	dst, src, n := argument("dst"), argument("src"), argument("n")
	base := avx2.broadcast(argument("base"), size)
	byWidth([]int{1, 2, 4, 8}[:len(extend)+1], func(width int) {
		repeat(n, convertGroup, func() {
			for row := 0; row < convertGroup; row += avx2.bytes / size {
				lanes := YMM()
				if width == size {
					VMOVDQU(at(src, row*width), lanes)
				} else {
					extend[width](at(src, row*width), lanes)
				}
				additions[size](base, lanes, lanes)
				VMOVDQU(lanes, at(dst, row*size))
			}
			advance(src, convertGroup*width)
			advance(dst, convertGroup*size)
		})
	})
}

func narrow() {
	const name = "NarrowAVX2"
	function(name, "func(dst *byte, src *int64, n, width int, base int64)",
		name+" sets dst[i] to src[i] - base, cut to 1, 2 or 4 bytes. It takes groups of 16 rows.")
	dst, src, n, base := argument("dst"), argument("src"), argument("n"), argument("base")
	NEGQ(base)
	byWidth([]int{1, 2, 4}, func(width int) {
		group := packing(dst, src, base, width)
		repeat(n, convertGroup, func() {
			group()
			advance(src, convertGroup*8)
			advance(dst, convertGroup*width)
		})
	})
}

// packing returns the emitter of one group, which halves the width step by step.
func packing(dst, src, shift Register, width int) func() {
	shifts, kept := avx2.broadcast(shift, 4), avx2.constant(1<<(8*width)-1, 4)
	eightRows := func(row int) VecVirtual {
		const evenLanes = U8(0b10_00_10_00)
		lanes := YMM()
		VMOVDQU(at(src, 8*row), lanes)
		VSHUFPS(evenLanes, at(src, 8*row+32), lanes, lanes)
		VPERMQ(orderHalves, lanes, lanes)
		VPADDD(shifts, lanes, lanes)
		VPAND(kept, lanes, lanes) // so that packing never saturates
		return lanes
	}
	return func() {
		first, second := eightRows(0), eightRows(8)
		if width == 4 {
			VMOVDQU(first, at(dst, 0))
			VMOVDQU(second, at(dst, 32))
			return
		}
		VPACKUSDW(second, first, first)
		VPERMQ(orderHalves, first, first)
		if width == 2 {
			VMOVDQU(first, at(dst, 0))
			return
		}
		VEXTRACTI128(U8(1), first, second.AsX())
		VPACKUSWB(second.AsX(), first.AsX(), first.AsX())
		VMOVDQU(first.AsX(), at(dst, 0))
	}
}
