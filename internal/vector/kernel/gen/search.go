package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

func init() {
	register("search", func() {
		probeText()
		flipCase()
	})
}

func probeText() {
	const name, ahead = "ProbeAVX2", 2048
	function(name, "func(text *byte, n int, needle *byte, second, third, last int) (position int)",
		name+" returns the first position at which text has needle's first byte and those at three more",
		"offsets, or at least n. It tries groups of 64 positions.")
	text, n, needle := argument("text"), argument("n"), argument("needle")
	offsets := []Register{nil, argument("second"), argument("third"), argument("last")}
	probe := func(pointer Register, i, offset int) Mem {
		if i == 0 {
			return at(pointer, offset)
		}
		return at(pointer, offset).Idx(offsets[i], 1)
	}
	wanted := make([]VecVirtual, len(offsets))
	for i := range wanted {
		wanted[i] = YMM()
		VPBROADCASTB(probe(needle, i, 0), wanted[i])
	}
	position, found := GP64(), newLabel("found")
	MOVQ(text, position)
	var halves [2]GPVirtual
	repeat(n, 64, func() {
		PREFETCHT0(at(position, ahead))
		for half := range halves {
			all, one := YMM(), YMM()
			VPCMPEQB(probe(position, 0, half*avx2.bytes), wanted[0], all)
			for i := 1; i < len(wanted); i++ {
				VPCMPEQB(probe(position, i, half*avx2.bytes), wanted[i], one)
				VPAND(one, all, all)
			}
			halves[half] = GP64()
			VPMOVMSKB(all, halves[half].As32())
		}
		SHLQ(U8(32), halves[1])
		ORQ(halves[1], halves[0])
		JNZ(LabelRef(found))
		advance(position, 64)
	})
	Label(found)
	TZCNTQ(halves[0], halves[0])
	ADDQ(halves[0], position)
	SUBQ(text, position)
	Store(position, Return("position"))
	finish()
}

// flipCase moves the letters to the least of the signed bytes, so that one comparison finds them.
func flipCase() {
	const name, sign, letters = "FlipCaseAVX2", 0x80, 26
	function(name, "func(text *byte, n int, first uint64)",
		name+" changes the case of the 26 letters from first on. It takes groups of 32 bytes.")
	text, n, first := argument("text"), argument("n"), argument("first")
	NEGQ(first)
	ADDQ(U32(sign), first)
	shift, end, flip := avx2.broadcast(first, 1), avx2.constant(sign+letters, 1), avx2.constant('a'-'A', 1)
	repeat(n, avx2.bytes, func() {
		changes := YMM()
		VPADDB(at(text, 0), shift, changes)
		VPCMPGTB(changes, end, changes)
		VPAND(flip, changes, changes)
		VPXOR(at(text, 0), changes, changes)
		avx2.move(changes, at(text, 0))
		advance(text, avx2.bytes)
	})
	finish()
}
