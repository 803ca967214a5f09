package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

func init() {
	register("rows", func() {
		positions := bitPositions()
		setBits(avx2, positions)
		setBits(avx512, positions)
		compress()
		prefetch()
		prefetchStrings()
		countBits()
	})
}

// bitPositions emits a table of the positions of each byte's set bits, one byte each.
func bitPositions() Mem {
	table := GLOBL("bitPositions", RODATA|NOPTR)
	for pattern := range 256 {
		var packed uint64
		for bit := 7; bit >= 0; bit-- {
			if pattern>>bit&1 != 0 {
				packed = packed<<8 | uint64(bit)
			}
		}
		DATA(8*pattern, U64(packed))
	}
	return table
}

// sparseBits is the most bits in a word for which scalar code is faster.
const sparseBits = 4

func setBits(set isa, positions Mem) {
	name := "SetBits" + set.name
	function(name, "func(dst []uint32, mask []uint64) (words, count int)",
		name+" writes the positions of mask's set bits to dst, for as many words as find room for",
		"64 more. It may overwrite dst past count.")
	dst, room := Load(Param("dst").Base(), GP64()), Load(Param("dst").Len(), GP64())
	mask, length := Load(Param("mask").Base(), GP64()), Load(Param("mask").Len(), GP64())
	table, words, count := GP64(), GP64(), GP64()
	LEAQ(positions, table)
	XORQ(words, words)
	XORQ(count, count)
	SUBQ(U8(64), room)
	out := Mem{Base: dst, Index: count, Scale: 4}
	var dense func(word, first GPVirtual)
	if set.bytes == avx512.bytes {
		dense = compressing(out, table)
	} else {
		dense = lookingUp(out, table)
	}

	Label("word")
	CMPQ(words, length)
	JGE(LabelRef("done"))
	CMPQ(count, room)
	JG(LabelRef("done"))
	word, first, found := GP64(), GP64(), GP64()
	MOVQ(Mem{Base: mask, Index: words, Scale: 8}, word)
	MOVQ(words, first)
	INCQ(words)
	POPCNTQ(word, found)
	JZ(LabelRef("word"))
	SHLQ(U8(6), first)
	CMPQ(found, U8(sparseBits))
	JG(LabelRef("dense"))
	for i := range sparseBits {
		position := GP64()
		TZCNTQ(word, position)
		BLSRQ(word, word)
		ADDQ(first, position)
		MOVL(position.As32(), out.Offset(4*i))
	}
	ADDQ(found, count)
	JMP(LabelRef("word"))

	Label("dense")
	dense(word, first)
	JMP(LabelRef("word"))

	Label("done")
	Store(words, Return("words"))
	Store(count, Return("count"))
	finish()
}

// lookingUp returns the emitter of one word's positions for AVX2, a byte at a time.
func lookingUp(out Mem, table Register) func(word, first GPVirtual) {
	step := avx2.constant(8, 4)
	return func(word, first GPVirtual) {
		base := avx2.broadcast(first, 4)
		for range 8 {
			pattern, lanes := GP64(), YMM()
			MOVBQZX(word.As8(), pattern)
			SHRQ(U8(8), word)
			VPMOVZXBD(Mem{Base: table, Index: pattern, Scale: 8}, lanes)
			VPADDD(base, lanes, lanes)
			VMOVDQU(lanes, out)
			VPADDD(step, base, base)
			POPCNTQ(pattern, pattern)
			ADDQ(pattern, out.Index)
		}
	}
}

// compressing returns the emitter of one word's positions for AVX-512, 16 bits at a time.
func compressing(out Mem, table Register) func(word, first GPVirtual) {
	step, ascending, upper := avx512.constant(16, 4), ZMM(), YMM()
	VPMOVZXBD(at(table, 8*0xff), ascending.AsY())
	VPADDD(avx2.constant(8, 4), ascending.AsY(), upper)
	VINSERTI64X4(U8(1), upper, ascending, ascending)
	return func(word, first GPVirtual) {
		candidates := avx512.broadcast(first, 4)
		VPADDD(ascending, candidates, candidates)
		for range 4 {
			pattern, chosen, lanes := GP64(), K(), ZMM()
			MOVWQZX(word.As16(), pattern)
			SHRQ(U8(16), word)
			KMOVW(pattern.As32(), chosen)
			// Merging into a copy avoids a false dependency, and a slow store, on some processors.
			VMOVDQA64(candidates, lanes)
			VPCOMPRESSD(candidates, chosen, lanes)
			VMOVDQU64(lanes, out)
			VPADDD(step, candidates, candidates)
			POPCNTQ(pattern, pattern)
			ADDQ(pattern, out.Index)
		}
	}
}

func compress() {
	function("CompressAVX512", "func(dst, src *byte, mask *uint64, n, width int) (count int)",
		"CompressAVX512 copies the values whose bit is set to dst, which has room for all n. It takes",
		"groups of 64 rows.")
	dst, src, mask, n, count := argument("dst"), argument("src"), argument("mask"), argument("n"), GP64()
	XORQ(count, count)
	loads := map[int]instruction{1: VPMOVZXBD, 2: VPMOVZXWD, 4: VMOVDQU64, 8: VMOVDQU64}
	stores := map[int]instruction{1: VPMOVDB, 2: VPMOVDW, 4: VMOVDQU64, 8: VMOVDQU64}
	byWidth([]int{1, 2, 4, 8}, func(width int) {
		rows := avx512.bytes / max(width, 4)
		repeat(n, rows, func() {
			pattern, chosen, lanes := GP64(), K(), ZMM()
			// Pages stream past once. This keeps ahead of the loads, and spares the cache for lookup tables.
			PREFETCHNTA(at(src, 2048))
			loads[width](at(src, 0), lanes)
			if width == 8 {
				MOVBQZX(at(mask, 0), pattern)
				KMOVW(pattern.As32(), chosen)
				VPCOMPRESSQ(lanes, chosen, lanes)
			} else {
				MOVWQZX(at(mask, 0), pattern)
				KMOVW(pattern.As32(), chosen)
				VPCOMPRESSD(lanes, chosen, lanes)
			}
			stores[width](lanes, Mem{Base: dst, Index: count, Scale: uint8(width)})
			POPCNTQ(pattern, pattern)
			ADDQ(pattern, count)
			advance(src, rows*width)
			advance(mask, rows/8)
		})
		Store(count, Return("count"))
	})
}

func prefetch() {
	function("Prefetch", "func(table *byte, size int, rows *uint32, n int)",
		"Prefetch hints that n > 0 rows of a table, each of size bytes, will be read. It cannot fault.")
	table, size, rows, n := argument("table"), argument("size"), argument("rows"), argument("n")
	repeat(n, 1, func() {
		offset := GP64()
		MOVL(at(rows, 0), offset.As32())
		IMULQ(size, offset)
		PREFETCHT0(Mem{Base: table, Index: offset, Scale: 1})
		advance(rows, 4)
	})
	RET()
}

func prefetchStrings() {
	function("PrefetchStrings", "func(slices *byte, n int)",
		"PrefetchStrings hints that both ends of n > 0 byte slices will be read. It cannot fault.")
	const sliceHeader = 24
	slices, n := argument("slices"), argument("n")
	repeat(n, 1, func() {
		start, length := GP64(), GP64()
		MOVQ(at(slices, 0), start)
		MOVQ(at(slices, 8), length)
		PREFETCHT0(at(start, 0))
		PREFETCHT0(Mem{Base: start, Index: length, Scale: 1, Disp: -1})
		advance(slices, sliceHeader)
	})
	RET()
}

func countBits() {
	function("CountBits", "func(mask *uint64, n int) (count int)", "CountBits counts the set bits of n > 0 words. It takes groups of 4.")
	mask, n, count := argument("mask"), argument("n"), GP64()
	XORQ(count, count)
	repeat(n, 4, func() {
		for i := range 4 {
			found := GP64()
			MOVQ(at(mask, 8*i), found)
			POPCNTQ(found, found)
			ADDQ(found, count)
		}
		advance(mask, 32)
	})
	Store(count, Return("count"))
	RET()
}
