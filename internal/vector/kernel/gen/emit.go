package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// isa is an instruction set, for kernels that differ only in the size of their registers.
type isa struct {
	name   string
	bytes  int
	vector func() VecVirtual
}

var (
	avx2   = isa{name: "AVX2", bytes: 32, vector: YMM}
	avx512 = isa{name: "AVX512", bytes: 64, vector: ZMM}
)

// instruction is any of avo's emitters.
type instruction func(...Op)

// The forms of an instruction, by the bytes in a lane.
var (
	broadcasts = map[int]instruction{1: VPBROADCASTB, 2: VPBROADCASTW, 4: VPBROADCASTD, 8: VPBROADCASTQ}
	additions  = map[int]instruction{1: VPADDB, 2: VPADDW, 4: VPADDD, 8: VPADDQ}
)

// function starts a kernel that keeps no pointer it is given.
func function(name, signature string, doc ...string) {
	TEXT(name, NOSPLIT, signature)
	Pragma("noescape")
	Doc(doc...)
}

// argument loads an integer or pointer parameter.
func argument(name string) GPVirtual {
	register := GP64()
	Load(Param(name), register)
	return register
}

// broadcast fills a new vector with the low width bytes of value.
func (set isa) broadcast(value Register, width int) VecVirtual {
	vector := set.vector()
	VMOVQ(value, vector.AsX())
	broadcasts[width](vector.AsX(), vector)
	return vector
}

// constant fills a new vector with lanes of width bytes.
func (set isa) constant(value uint64, width int) VecVirtual {
	register := GP64()
	MOVQ(U64(value), register)
	return set.broadcast(register, width)
}

// move loads or stores a whole vector, at any alignment.
func (set isa) move(from, to Op) {
	if set.bytes == avx512.bytes {
		VMOVDQU64(from, to)
		return
	}
	VMOVDQU(from, to)
}

// at is the memory offset bytes past pointer.
func at(pointer Register, offset int) Mem { return Mem{Base: pointer, Disp: offset} }

func advance(pointer Register, bytes int) { ADDQ(U32(bytes), pointer) }

var labels int

// newLabel returns a label that no other place uses.
func newLabel(purpose string) string {
	labels++
	return fmt.Sprintf("%s%d", purpose, labels)
}

// repeat runs body once for each group of rows. The count must be a positive multiple of group.
func repeat(count Register, group int, body func()) {
	loop := newLabel("loop")
	Label(loop)
	body()
	SUBQ(U32(group), count)
	JG(LabelRef(loop))
}

// byWidth emits body for each width, chosen by the parameter "width", and then returns.
func byWidth(widths []int, body func(width int)) {
	given := argument("width")
	for _, width := range widths[:len(widths)-1] {
		next := newLabel("wider")
		CMPQ(given, U8(width))
		JNE(LabelRef(next))
		body(width)
		finish()
		Label(next)
	}
	body(widths[len(widths)-1])
	finish()
}

// finish returns, leaving the vector registers clean for the SSE code that Go compiles to.
func finish() {
	VZEROUPPER()
	RET()
}
