package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

func init() {
	register("slots", func() {
		addScaled()
		keep()
		sumMasked()
		gatherBits()
	})
}

func addScaled() {
	function("AddScaledAVX2", "func(slots *uint16, digits *byte, n, width int, scale uint64)",
		"AddScaledAVX2 adds digits[i] * scale to slots[i]. It takes groups of 16 rows of at most 4 bytes.")
	slots, digits, n := argument("slots"), argument("digits"), argument("n")
	scale, lowHalf := avx2.broadcast(argument("scale"), 2), avx2.constant(0xffff, 4)
	byWidth([]int{1, 2, 4}, func(width int) {
		repeat(n, 16, func() {
			lanes := YMM()
			switch width {
			case 1:
				VPMOVZXBW(at(digits, 0), lanes)
			case 2:
				VMOVDQU(at(digits, 0), lanes)
			default:
				upper := YMM()
				VPAND(at(digits, 0), lowHalf, lanes)
				VPAND(at(digits, 32), lowHalf, upper)
				VPACKUSDW(upper, lanes, lanes)
				VPERMQ(orderHalves, lanes, lanes)
			}
			VPMULLW(scale, lanes, lanes)
			VPADDW(at(slots, 0), lanes, lanes)
			VMOVDQU(lanes, at(slots, 0))
			advance(digits, 16*width)
			advance(slots, 32)
		})
	})
}

// laneBits emits a vector whose lane i, of width bytes, holds only bit i.
func laneBits(name string, width int) Mem {
	table := GLOBL(name, RODATA|NOPTR)
	perWord := 8 / width
	for word := range avx2.bytes / 8 {
		var packed uint64
		for lane := range perWord {
			packed |= 1 << (word*perWord + lane) << (8 * width * lane)
		}
		DATA(8*word, U64(packed))
	}
	return table
}

func keep() {
	tables := map[int]Mem{2: laneBits("wordBits", 2), 4: laneBits("doubleWordBits", 4)}
	function("KeepAVX2", "func(values *byte, mask *uint64, n, width int)",
		"KeepAVX2 clears the values whose bit is clear. It takes groups of 64 rows of 2 or 4 bytes.")
	values, mask, n := argument("values"), argument("mask"), argument("n")
	equal := map[int]instruction{2: VPCMPEQW, 4: VPCMPEQD}
	byWidth([]int{2, 4}, func(width int) {
		bits, rows := YMM(), avx2.bytes/width
		VMOVDQU(tables[width], bits)
		repeat(n, rows, func() {
			lanes := YMM()
			broadcasts[rows/8](at(mask, 0), lanes)
			VPAND(bits, lanes, lanes)
			equal[width](bits, lanes, lanes)
			VPAND(at(values, 0), lanes, lanes)
			VMOVDQU(lanes, at(values, 0))
			advance(values, avx2.bytes)
			advance(mask, rows/8)
		})
	})
}

func sumMasked() {
	table := laneBits("quadWordBits", 8)
	function("SumMaskedAVX2", "func(values *byte, mask *uint64, n, width int) (sum uint64)",
		"SumMaskedAVX2 adds up the values whose bit is set. It takes groups of 64 rows.")
	values, mask, n := argument("values"), argument("mask"), argument("n")
	extend := map[int]instruction{1: VPMOVZXBQ, 2: VPMOVZXWQ, 4: VPMOVZXDQ}
	bits, sums := [2]VecVirtual{YMM(), YMM()}, [2]VecVirtual{avx2.constant(0, 8), avx2.constant(0, 8)}
	VMOVDQU(table, bits[0])
	VPSLLQ(U8(4), bits[0], bits[1])
	byWidth([]int{1, 2, 4, 8}, func(width int) {
		repeat(n, 8, func() {
			pattern := YMM()
			VPBROADCASTB(at(mask, 0), pattern)
			for half, sum := range sums {
				lanes, chosen := YMM(), YMM()
				if width == 8 {
					VMOVDQU(at(values, 4*half*width), lanes)
				} else {
					extend[width](at(values, 4*half*width), lanes)
				}
				VPAND(bits[half], pattern, chosen)
				VPCMPEQQ(bits[half], chosen, chosen)
				VPAND(chosen, lanes, lanes)
				VPADDQ(lanes, sum, sum)
			}
			advance(values, 8*width)
			advance(mask, 1)
		})
		total, other, result := YMM(), XMM(), GP64()
		VPADDQ(sums[0], sums[1], total)
		VEXTRACTI128(U8(1), total, other)
		VPADDQ(total.AsX(), other, other)
		VPUNPCKHQDQ(other, other, total.AsX())
		VPADDQ(total.AsX(), other, other)
		VMOVQ(other, result)
		Store(result, Return("sum"))
	})
}

func gatherBits() {
	function("GatherBitsAVX2", "func(dst, src *uint64, rows *uint32, n int, last uint64)",
		"GatherBitsAVX2 sets bit i of dst to bit rows[i] of src. It takes groups of 64 rows, and reads",
		"src no further than its 32-bit word number last.")
	dst, src, rows, n := argument("dst"), argument("src"), argument("rows"), argument("n")
	last, lowBits := avx2.broadcast(argument("last"), 4), avx2.constant(31, 4)
	repeat(n, 8, func() {
		shifts, indexes, words, all, bits := YMM(), YMM(), YMM(), YMM(), GP32()
		VMOVDQU(at(rows, 0), shifts)
		VPSRLD(U8(5), shifts, indexes)
		VPMINUD(last, indexes, indexes)
		VPCMPEQD(last, last, all)
		VPXOR(last, last, words)
		VPGATHERDD(all, Mem{Base: src, Index: indexes, Scale: 4}, words)
		VPANDN(lowBits, shifts, shifts) // what moves the wanted bit into the sign
		VPSLLVD(shifts, words, words)
		VMOVMSKPS(words, bits)
		MOVB(bits.As8(), at(dst, 0))
		advance(rows, avx2.bytes)
		advance(dst, 1)
	})
	finish()
}
