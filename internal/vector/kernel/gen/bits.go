package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

func init() { register("bits", unpack) }

func unpack() {
	function("UnpackAVX2", "func(dst, src *byte, n, width, bits int, base uint64, layout *uint64)",
		"UnpackAVX2 sets dst[i] to base plus the i-th value of bits bits in src. It takes groups of 8 rows.")
	dst, src, n, bits, layout := argument("dst"), argument("src"), argument("n"), argument("bits"), argument("layout")
	base, ones := argument("base"), GP64()
	pairs := []Mem{at(src, 0)}
	for pair := 1; pair < 4; pair++ {
		offset := GP64()
		IMUL3Q(U8(pair), bits, offset)
		SHRQ(U8(2), offset)
		pairs = append(pairs, Mem{Base: src, Index: offset, Scale: 1})
	}
	MOVQ(I32(-1), ones)
	BZHIQ(bits, ones, ones)
	mask, bases := avx2.broadcast(ones, 8), avx2.broadcast(base, 8)
	byWidth([]int{1, 2, 4, 8}, func(width int) {
		repeat(n, 8, func() {
			halves := [2]VecVirtual{YMM(), YMM()}
			for i, lanes := range halves {
				VMOVDQU(pairs[2*i], lanes.AsX())
				VINSERTI128(U8(1), pairs[2*i+1], lanes, lanes)
				VPSHUFB(at(layout, i*avx2.bytes), lanes, lanes)
				VPSRLVQ(at(layout, (2+i)*avx2.bytes), lanes, lanes)
				VPAND(mask, lanes, lanes)
			}
			storeUnpacked(dst, halves, bases, width)
			ADDQ(bits, src)
			advance(dst, 8*width)
		})
	})
}

// storeUnpacked narrows eight 64-bit lanes to width, adds base, and stores them.
func storeUnpacked(dst Register, halves [2]VecVirtual, bases VecVirtual, width int) {
	if width == 8 {
		for i, lanes := range halves {
			VPADDQ(bases, lanes, lanes)
			VMOVDQU(lanes, at(dst, i*avx2.bytes))
		}
		return
	}
	const evenLanes = U8(0x88)
	lanes, spare := halves[0], halves[1]
	VSHUFPS(evenLanes, spare, lanes, lanes)
	VPERMQ(orderHalves, lanes, lanes)
	if width < 4 {
		VEXTRACTI128(U8(1), lanes, spare.AsX())
		VPACKUSDW(spare.AsX(), lanes.AsX(), lanes.AsX())
	}
	if width == 1 {
		VPACKUSWB(lanes.AsX(), lanes.AsX(), lanes.AsX())
	}
	broadcasts[width](bases.AsX(), spare)
	additions[width](spare, lanes, lanes)
	switch width {
	case 1:
		VMOVQ(lanes.AsX(), at(dst, 0))
	case 2:
		VMOVDQU(lanes.AsX(), at(dst, 0))
	default:
		VMOVDQU(lanes, at(dst, 0))
	}
}
