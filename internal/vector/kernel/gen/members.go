package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

func init() {
	register("members", func() {
		keepMarked(avx2, markedByGather)
		keepMarked(avx512, markedByWindow)
		keepInBloom()
		deposit()
		extract()
	})
}

// keyLoads widens keys to 32-bit lanes.
func (set isa) keyLoads() map[int]func(from, to Op) {
	return map[int]func(from, to Op){
		1: func(from, to Op) { VPMOVZXBD(from, to) },
		2: func(from, to Op) { VPMOVZXWD(from, to) },
		4: set.move,
	}
}

// markTest holds the operands of the test of 64 keys.
type markTest struct {
	keys, bitmap, shift, last GPVirtual
	shifts, lasts             VecVirtual
}

// keepMarked emits the loop over the words of the mask. prepare sets up, and returns the emitter of one word.
func keepMarked(set isa, prepare func(*markTest) func(width int, found GPVirtual)) {
	name := "KeepMarked" + set.name
	function(name, "func(mask *uint64, keys *byte, n, width int, shift uint64, bitmap *uint64, last uint64)",
		name+" clears bit i of mask unless bit keys[i]+shift of bitmap is at most last and is set. It takes",
		"groups of 64 rows, and a bitmap of at least 16 words.")
	mask, n := argument("mask"), argument("n")
	t := &markTest{keys: argument("keys"), bitmap: argument("bitmap"), shift: argument("shift"), last: argument("last")}
	t.shifts, t.lasts = set.broadcast(t.shift, 4), set.broadcast(t.last, 4)
	testWord := prepare(t)
	byWidth([]int{1, 2, 4}, func(width int) {
		repeat(n, 64, func() {
			next, found := newLabel("next"), GP64()
			for line := range width {
				PREFETCHT0(at(t.keys, 2048+64*line))
			}
			CMPQ(at(mask, 0), U8(0))
			JE(LabelRef(next))
			testWord(width, found)
			ANDQ(found, at(mask, 0))
			Label(next)
			advance(t.keys, 64*width)
			advance(mask, 8)
		})
	})
}

func markedByGather(t *markTest) func(width int, found GPVirtual) {
	lowBits := avx2.constant(31, 4)
	return func(width int, found GPVirtual) {
		XORQ(found, found)
		for group := 7; group >= 0; group-- {
			places, inRange, indexes, words, bits := YMM(), YMM(), YMM(), YMM(), GP64()
			avx2.keyLoads()[width](at(t.keys, 8*group*width), places)
			VPADDD(t.shifts, places, places)
			VPMINUD(t.lasts, places, inRange)
			VPCMPEQD(places, inRange, inRange)
			VPSRLD(U8(5), places, indexes)
			VPXOR(lowBits, lowBits, words)
			VPGATHERDD(inRange, Mem{Base: t.bitmap, Index: indexes, Scale: 4}, words)
			VPANDN(lowBits, places, places) // what moves the wanted bit into the sign
			VPSLLVD(places, words, words)
			VMOVMSKPS(words, bits.As32())
			SHLQ(U8(8), found)
			ORQ(bits, found)
		}
	}
}

// markedByWindow holds 1024 bits from the first key's in two registers, and gathers only if some key lies
// outside them. None does if the bitmap is no larger, and few do if the keys ascend.
func markedByWindow(t *markTest) func(width int, found GPVirtual) {
	const windowWords = 32
	ones, beyond, lastStart := avx512.constant(1, 4), avx512.constant(1<<32-windowWords, 4), GP64()
	MOVQ(t.last, lastStart)
	SHRQ(U8(5), lastStart)
	SUBQ(U8(windowWords-1), lastStart)
	return func(width int, found GPVirtual) {
		start, scattered, test := GP64(), newLabel("scattered"), newLabel("test")
		map[int]func(from, to Op){1: MOVBLZX, 2: MOVWLZX, 4: MOVL}[width](at(t.keys, 0), start.As32())
		ADDL(t.shift.As32(), start.As32())
		SHRL(U8(5), start.As32())
		CMPQ(start, lastStart)
		CMOVQGT(lastStart, start)
		starts, all, outside := ZMM(), ZMM(), K()
		VPBROADCASTD(start.As32(), starts)
		var places, words [4]VecVirtual
		var inRange [4]OpmaskVirtual
		for i := range places {
			places[i], words[i], inRange[i] = ZMM(), ZMM(), K()
			avx512.keyLoads()[width](at(t.keys, 16*i*width), places[i])
			VPADDD(t.shifts, places[i], places[i])
			VPCMPUD(U8(2), t.lasts, places[i], inRange[i])
			VPSRLD(U8(5), places[i], words[i])
			VPSUBD_Z(starts, words[i], inRange[i], words[i])
		}
		VPORD(words[0], words[1], all)
		VPTERNLOGD(U8(0xfe), words[2], words[3], all)
		VPTESTMD(beyond, all, outside)
		KORTESTW(outside, outside)
		JNZ(LabelRef(scattered))
		low, high, window := ZMM(), ZMM(), Mem{Base: t.bitmap, Index: start, Scale: 4}
		VMOVDQU64(window, low)
		VMOVDQU64(window.Offset(avx512.bytes), high)
		for _, lanes := range words {
			VPERMI2D(high, low, lanes)
		}
		JMP(LabelRef(test))

		Label(scattered)
		for i, lanes := range words {
			indexes, pending := ZMM(), K()
			VPSRLD(U8(5), places[i], indexes)
			KMOVW(inRange[i], pending)
			VPGATHERDD(Mem{Base: t.bitmap, Index: indexes, Scale: 4}, pending, lanes)
		}

		Label(test)
		for i, lanes := range words {
			VPRORVD(places[i], lanes, lanes)
			VPTESTMD(ones, lanes, inRange[i], inRange[i])
		}
		KUNPCKWD(inRange[0], inRange[1], inRange[0])
		KUNPCKWD(inRange[2], inRange[3], inRange[2])
		KUNPCKDQ(inRange[0], inRange[2], inRange[0])
		KMOVQ(inRange[0], found)
	}
}

func keepInBloom() {
	function("KeepInBloomAVX512", "func(mask, keys *uint64, n int, bloom *uint64, words int, factor uint64)",
		"KeepInBloomAVX512 clears bit i of mask unless the Bloom filter may hold keys[i]. It takes groups of 8 rows.")
	mask, keys, n, bloom := argument("mask"), argument("keys"), argument("n"), argument("bloom")
	words, factor, ones := avx512.broadcast(argument("words"), 8), avx512.broadcast(argument("factor"), 8), avx512.constant(1, 8)
	repeat(n, 8, func() {
		hashes, spare, patterns, stored, pending, found := ZMM(), ZMM(), ZMM(), ZMM(), K(), GP32()
		PREFETCHT0(at(keys, 2048))
		VPMULLQ(at(keys, 0), factor, hashes)
		VPSRLQ(U8(32), hashes, spare)
		VPXORQ(spare, hashes, hashes)
		VPMULLQ(factor, hashes, hashes)
		VPXORQ(ones, ones, patterns)
		for _, shift := range []uint8{14, 20, 26} {
			VPSRLQ(U8(shift), hashes, spare)
			VPROLVQ(spare, ones, spare)
			VPORQ(spare, patterns, patterns)
		}
		VPSRLQ(U8(32), hashes, hashes)
		VPMULUDQ(words, hashes, hashes)
		VPSRLQ(U8(32), hashes, hashes)
		VPTESTMQ(ones, ones, pending)
		VPXORQ(ones, ones, stored)
		VPGATHERQQ(Mem{Base: bloom, Index: hashes, Scale: 8}, pending, stored)
		VPANDQ(patterns, stored, stored)
		VPCMPEQQ(patterns, stored, pending)
		KMOVW(pending, found)
		ANDB(found.As8(), at(mask, 0))
		advance(keys, avx512.bytes)
		advance(mask, 1)
	})
	finish()
}

func deposit() {
	function("Deposit", "func(mask *uint64, n int, bits *uint64)",
		"Deposit keeps the i-th set bit among n > 0 words of mask if bit i of bits is set. It may read a",
		"word past the last that it needs.")
	mask, n, bits, taken := argument("mask"), argument("n"), argument("bits"), GP64()
	XORQ(taken, taken)
	repeat(n, 1, func() {
		index, low, high, word := GP64(), GP64(), GP64(), GP64()
		MOVQ(taken, index)
		SHRQ(U8(6), index)
		SHRXQ(taken, Mem{Base: bits, Index: index, Scale: 8}, low)
		MOVQ(Mem{Base: bits, Index: index, Scale: 8, Disp: 8}, high)
		MOVQ(taken, index)
		NOTQ(index)
		ADDQ(high, high)
		SHLXQ(index, high, high)
		ORQ(high, low)
		MOVQ(at(mask, 0), word)
		PDEPQ(word, low, low)
		MOVQ(low, at(mask, 0))
		POPCNTQ(word, word)
		ADDQ(word, taken)
		advance(mask, 8)
	})
	RET()
}

func extract() {
	function("Extract", "func(dst, src, mask *uint64, n int)",
		"Extract packs into dst, which is clear, those bits of n > 0 words of src that are set in mask. It may",
		"touch a word past the last that it needs.")
	dst, src, mask, n, filled := argument("dst"), argument("src"), argument("mask"), argument("n"), GP64()
	XORQ(filled, filled)
	repeat(n, 1, func() {
		index, chosen, part, word := GP64(), GP64(), GP64(), GP64()
		MOVQ(at(mask, 0), word)
		MOVQ(at(src, 0), chosen)
		PEXTQ(word, chosen, chosen)
		MOVQ(filled, index)
		SHRQ(U8(6), index)
		SHLXQ(filled, chosen, part)
		ORQ(part, Mem{Base: dst, Index: index, Scale: 8})
		MOVQ(filled, part)
		NOTQ(part)
		SHRQ(U8(1), chosen)
		SHRXQ(part, chosen, chosen)
		MOVQ(chosen, Mem{Base: dst, Index: index, Scale: 8, Disp: 8})
		POPCNTQ(word, word)
		ADDQ(word, filled)
		advance(src, 8)
		advance(mask, 8)
	})
	RET()
}
