package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

func init() {
	register("compare", func() {
		betweenAVX2()
		betweenAVX512()
		minMax(avx2)
		minMax(avx512)
	})
}

const (
	betweenSignature = "func(dst *uint64, src *byte, n, width int, lo, span uint64)"
	betweenDoc       = " sets bit i of dst to src[i]-lo <= span. It takes groups of 64 rows of width bytes."
)

// AVX2 compares only signed lanes, so both sides are moved by half the range.
func betweenAVX2() {
	function("BetweenAVX2", betweenSignature, "BetweenAVX2"+betweenDoc)
	dst, src, n, lo, span := argument("dst"), argument("src"), argument("n"), argument("lo"), argument("span")
	greater := map[int]instruction{1: VPCMPGTB, 2: VPCMPGTW, 4: VPCMPGTD, 8: VPCMPGTQ}
	byWidth([]int{1, 2, 4, 8}, func(width int) {
		NEGQ(lo)
		BTCQ(U8(8*width-1), lo)
		BTCQ(U8(8*width-1), span)
		shift, limit := avx2.broadcast(lo, width), avx2.broadcast(span, width)
		outside := func(row int) VecVirtual {
			lanes := YMM()
			additions[width](at(src, row*width), shift, lanes)
			greater[width](limit, lanes, lanes)
			return lanes
		}
		repeat(n, 64, func() {
			word := GP64()
			for row := 0; row < 64; {
				bits := GP64()
				rows := signBits(bits, outside, row, width)
				if row == 0 {
					word = bits
				} else {
					SHLQ(U8(row), bits)
					ORQ(bits, word)
				}
				row += rows
			}
			NOTQ(word)
			MOVQ(word, at(dst, 0))
			advance(src, 64*width)
			advance(dst, 8)
		})
	})
}

// signBits sets bits to one bit for each lane from row on, and returns how many it took.
func signBits(bits GPVirtual, lanesAt func(row int) VecVirtual, row, width int) int {
	lanes := lanesAt(row)
	switch width {
	case 1:
		VPMOVMSKB(lanes, bits.As32())
		return 32
	case 2:
		VPACKSSWB(lanesAt(row+16), lanes, lanes)
		VPERMQ(orderHalves, lanes, lanes)
		VPMOVMSKB(lanes, bits.As32())
		return 32
	case 4:
		VMOVMSKPS(lanes, bits.As32())
		return 8
	default:
		VMOVMSKPD(lanes, bits.As32())
		return 4
	}
}

func betweenAVX512() {
	function("BetweenAVX512", betweenSignature, "BetweenAVX512"+betweenDoc)
	dst, src, n, lo, span := argument("dst"), argument("src"), argument("n"), argument("lo"), argument("span")
	const lessOrEqual = U8(2)
	compare := map[int]instruction{1: VPCMPUB, 2: VPCMPUW, 4: VPCMPUD, 8: VPCMPUQ}
	store := map[int]func(Op, Op){1: KMOVQ, 2: KMOVD, 4: KMOVW, 8: KMOVB}
	NEGQ(lo)
	byWidth([]int{1, 2, 4, 8}, func(width int) {
		shift, limit := avx512.broadcast(lo, width), avx512.broadcast(span, width)
		repeat(n, 64, func() {
			for row := 0; row < 64; row += 64 / width {
				lanes, inside := ZMM(), K()
				additions[width](at(src, row*width), shift, lanes)
				compare[width](lessOrEqual, limit, lanes, inside)
				store[width](inside, at(dst, row/8))
			}
			advance(src, 64*width)
			advance(dst, 8)
		})
	})
}

func minMax(set isa) {
	name := "MinMax" + set.name
	function(name, "func(src *int64, n int) (least, greatest int64)",
		name+" returns the least and greatest of src. It takes groups of 32 rows.")
	src, n := argument("src"), argument("n")
	const chains = 4 // independent, to hide the latency of each
	var least, greatest [chains]VecVirtual
	for i := range chains {
		least[i], greatest[i] = set.vector(), set.vector()
		set.move(at(src, 0), least[i])
		set.move(least[i], greatest[i])
	}
	repeat(n, chains*set.bytes/8, func() {
		for i := range chains {
			lanes := set.vector()
			set.move(at(src, i*set.bytes), lanes)
			set.keepExtreme(lanes, least[i], false)
			set.keepExtreme(lanes, greatest[i], true)
		}
		advance(src, chains*set.bytes)
	})
	Store(set.reduceExtreme(least[:], false), Return("least"))
	Store(set.reduceExtreme(greatest[:], true), Return("greatest"))
	finish()
}

// keepExtreme leaves in each lane of kept the greater, or else the lesser, of it and lanes.
func (set isa) keepExtreme(lanes, kept VecVirtual, greater bool) {
	switch {
	case set.bytes == avx512.bytes && greater:
		VPMAXSQ(lanes, kept, kept)
	case set.bytes == avx512.bytes:
		VPMINSQ(lanes, kept, kept)
	default:
		better := YMM()
		if greater {
			VPCMPGTQ(kept, lanes, better)
		} else {
			VPCMPGTQ(lanes, kept, better)
		}
		VBLENDVPD(better, lanes, kept, kept)
	}
}

func (set isa) reduceExtreme(chains []VecVirtual, greater bool) Register {
	kept, swapped := chains[0], set.vector()
	for _, chain := range chains[1:] {
		set.keepExtreme(chain, kept, greater)
	}
	const swapHalves = U8(0b01_00_11_10)
	if set.bytes == avx512.bytes {
		VSHUFI64X2(swapHalves, kept, kept, swapped)
		set.keepExtreme(swapped, kept, greater)
	}
	VPERMQ(swapHalves, kept, swapped)
	set.keepExtreme(swapped, kept, greater)
	VPSHUFD(swapHalves, kept, swapped)
	set.keepExtreme(swapped, kept, greater)
	result := GP64()
	VMOVQ(kept.AsX(), result)
	return result
}
