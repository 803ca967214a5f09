package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

func init() { register("utf8", faultsInUTF8) }

func faultsInUTF8() {
	function("FaultsInUTF8AVX2", "func(src *byte, n int, tables *byte) int",
		"FaultsInUTF8AVX2 returns 0 if src is the start of some valid text, or would be without its last byte.",
		"It takes groups of 32 bytes.")
	src, n, tablesAt := argument("src"), argument("n"), argument("tables")
	var tables [3]VecVirtual
	for i := range tables {
		tables[i] = YMM()
		VBROADCASTI128(at(tablesAt, 16*i), tables[i])
	}
	lowBits, topBit := avx2.constant(0x0f, 1), avx2.constant(0x80, 1)
	belowThree, belowFour := avx2.constant(0xe0-0x80, 1), avx2.constant(0xf0-0x80, 1)
	previous, faults := avx2.constant(0, 1), avx2.constant(0, 1)
	lookUp := func(table, text VecVirtual, shift int) VecVirtual {
		found := YMM()
		VPSRLW(U8(shift), text, found)
		VPAND(lowBits, found, found)
		VPSHUFB(found, table, found)
		return found
	}
	repeat(n, avx2.bytes, func() {
		text, straddling := YMM(), YMM()
		avx2.move(at(src, 0), text)
		VPERM2I128(U8(0x21), text, previous, straddling)
		before := func(distance int) VecVirtual {
			shifted := YMM()
			VPALIGNR(U8(16-distance), straddling, text, shifted)
			return shifted
		}
		first := before(1)
		pairs := lookUp(tables[0], first, 4)
		VPAND(lookUp(tables[1], first, 0), pairs, pairs)
		VPAND(lookUp(tables[2], text, 4), pairs, pairs)
		third, fourth := before(2), before(3)
		VPSUBUSB(belowThree, third, third)
		VPSUBUSB(belowFour, fourth, fourth)
		VPOR(fourth, third, third)
		VPAND(topBit, third, third)
		VPXOR(third, pairs, pairs)
		VPOR(pairs, faults, faults)
		avx2.move(text, previous)
		advance(src, avx2.bytes)
	})
	result := GP64()
	XORQ(result, result)
	VPTEST(faults, faults)
	SETNE(result.As8())
	Store(result, ReturnIndex(0))
	finish()
}
