package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

func init() {
	register("lanes", func() {
		combineLanes(avx2)
		combineLanes(avx512)
	})
}

// laneVectors is how many vectors of each operand one turn of the loop takes.
const laneVectors = 4

// laneOperand is a kernel.Lanes in registers.
type laneOperand struct {
	data, width Register
	base        VecVirtual
}

// laneLoop emits one loop for all widths and operations. It chooses among them in each turn, by
// branches that always go the same way, and so cost far less than a loop for each would in size.
type laneLoop struct {
	isa
	mask Register
	// magic is the float whose last bits are any small integer added to it.
	magic VecVirtual
}

func combineLanes(set isa) {
	name := "Combine" + set.name
	function(name, "func(op int, dst *byte, dstWidth int, dstBase int64, a *byte, aWidth int, aBase int64, "+
		"b *byte, bWidth int, bBase int64, mask *uint64, n int)",
		name+" applies a kernel.Operation to groups of 64 rows.")
	operand := func(name string) laneOperand {
		return laneOperand{argument(name), argument(name + "Width"), set.broadcast(argument(name+"Base"), 8)}
	}
	op, dst, a, b, n := argument("op"), operand("dst"), operand("a"), operand("b"), argument("n")
	l := laneLoop{isa: set, mask: argument("mask"), magic: set.constant(math.Float64bits(3<<51), 8)}
	repeat(n, l.rows(), func() {
		x, y := l.load(a), l.load(b)
		operations := l.operations()
		dispatch(op, 0, len(operations)-1, func(i int) {
			for v := range laneVectors {
				operations[i](x[v], y[v], v)
			}
		})
		l.store(dst, x)
		advance(l.mask, l.rows()/8)
	})
	finish()
}

func (l laneLoop) rows() int { return laneVectors * l.bytes / 8 }

// dispatch emits body for each number from first to last, and a binary search for the chosen one.
func dispatch(chosen Register, first, last int, body func(int)) {
	done := newLabel("done")
	var search func(first, last int)
	search = func(first, last int) {
		if first == last {
			body(first)
			JMP(LabelRef(done))
			return
		}
		middle, above := (first+last)/2, newLabel("above")
		CMPQ(chosen, U8(middle))
		JG(LabelRef(above))
		search(first, middle)
		Label(above)
		search(middle+1, last)
	}
	search(first, last)
	Label(done)
}

// eachWidth emits body for the widths 0 to 8, which an operand gives as their numbers of bits.
func (l laneLoop) eachWidth(operand laneOperand, body func(width, vector int, memory Mem)) {
	dispatch(operand.width, 0, 4, func(bits int) {
		width := 1 << bits >> 1
		for v := range laneVectors {
			body(width, v, at(operand.data, v*width*l.bytes/8))
		}
		if width > 0 {
			advance(operand.data, l.rows()*width)
		}
	})
}

func (l laneLoop) load(operand laneOperand) (lanes [laneVectors]VecVirtual) {
	extend := map[int]instruction{1: VPMOVZXBQ, 2: VPMOVZXWQ, 4: VPMOVZXDQ}
	for v := range lanes {
		lanes[v] = l.vector()
	}
	l.eachWidth(operand, func(width, v int, memory Mem) {
		switch width {
		case 0:
			l.move(operand.base, lanes[v])
		case 8:
			VPADDQ(memory, operand.base, lanes[v])
		default:
			extend[width](memory, lanes[v])
			VPADDQ(operand.base, lanes[v], lanes[v])
		}
	})
	return lanes
}

func (l laneLoop) store(dst laneOperand, lanes [laneVectors]VecVirtual) {
	for _, x := range lanes {
		VPSUBQ(dst.base, x, x)
	}
	l.eachWidth(dst, func(width, v int, memory Mem) {
		switch x := lanes[v]; {
		case width == 0:
		case width == 8:
			l.move(x, memory)
		case l.bytes == avx512.bytes:
			map[int]instruction{1: VPMOVQB, 2: VPMOVQW, 4: VPMOVQD}[width](x, memory)
		default:
			storeNarrowAVX2(x, width, memory)
		}
	})
}

// storeNarrowAVX2 takes lanes that fit the width.
func storeNarrowAVX2(lanes VecVirtual, width int, memory Mem) {
	const evenLanes = U8(0b10_00_10_00)
	VPSHUFD(evenLanes, lanes, lanes)
	VPERMQ(evenLanes, lanes, lanes)
	x := lanes.AsX()
	if width == 4 {
		VMOVDQU(x, memory)
		return
	}
	if VPACKUSDW(x, x, x); width == 2 {
		VMOVQ(x, memory)
		return
	}
	VPACKUSWB(x, x, x)
	VMOVD(x, memory)
}

// laneOperation leaves its result in x, the v-th vector of the turn, and may overwrite y.
type laneOperation func(x, y VecVirtual, v int)

// operations returns them in the order of kernel.Operation.
func (l laneLoop) operations() []laneOperation {
	plain := func(emit instruction) laneOperation { return func(x, y VecVirtual, _ int) { emit(y, x, x) } }
	return []laneOperation{
		plain(VPADDQ), plain(VPSUBQ), l.multiply, l.divide(false), l.divide(true), l.ratio,
		func(x, y VecVirtual, _ int) { l.keepExtreme(y, x, false) },
		func(x, y VecVirtual, _ int) { l.keepExtreme(y, x, true) },
		plain(VANDPD), plain(VORPD), plain(VXORPD),
		l.choose, l.compare(VPCMPGTQ), l.compare(VPCMPEQQ),
	}
}

func (l laneLoop) multiply(x, y VecVirtual, _ int) {
	if l.bytes == avx512.bytes {
		VPMULLQ(y, x, x)
		return
	}
	const swapHalves = U8(0b10_11_00_01)
	crossed := YMM()
	VPSHUFD(swapHalves, y, crossed)
	VPMULLD(x, crossed, crossed)
	VPMULUDQ(y, x, x)
	VPSRLQ(U8(32), crossed, y)
	VPADDQ(y, crossed, crossed)
	VPSLLQ(U8(32), crossed, crossed)
	VPADDQ(crossed, x, x)
}

func (l laneLoop) toFloats(vectors ...VecVirtual) {
	for _, x := range vectors {
		VPADDQ(l.magic, x, x)
		VSUBPD(l.magic, x, x)
	}
}

func (l laneLoop) ratio(x, y VecVirtual, _ int) {
	l.toFloats(x, y)
	VDIVPD(y, x, x)
}

// divide is exact: the quotient of integers this small never rounds up to a whole number.
func (l laneLoop) divide(remainder bool) laneOperation {
	const towardZero = U8(0b1011)
	return func(x, y VecVirtual, _ int) {
		quotient := x
		if remainder {
			quotient = l.vector()
		}
		l.toFloats(x, y)
		VDIVPD(y, x, quotient)
		if l.bytes == avx512.bytes {
			VRNDSCALEPD(towardZero, quotient, quotient)
		} else {
			VROUNDPD(towardZero, quotient, quotient)
		}
		if remainder {
			VMULPD(y, quotient, quotient)
			VSUBPD(quotient, x, x)
		}
		VADDPD(l.magic, x, x)
		VPSUBQ(l.magic, x, x)
	}
}

func (l laneLoop) choose(x, y VecVirtual, v int) {
	if l.bytes == avx512.bytes {
		chosen := K()
		KMOVB(at(l.mask, v), chosen)
		VPBLENDMQ(x, y, chosen, x)
		return
	}
	// Each of the four bits becomes the sign of a byte, and then of a lane.
	bits, signs, chosen := GP64(), GP64(), YMM()
	MOVWQZX(at(l.mask, 0), bits)
	SHRQ(U8(4*v), bits)
	MOVL(U32(0x80808080), signs.As32())
	PDEPQ(signs, bits, bits)
	VMOVQ(bits, chosen.AsX())
	VPMOVSXBQ(chosen.AsX(), chosen)
	VBLENDVPD(chosen, x, y, x)
}

func (l laneLoop) compare(test instruction) laneOperation {
	return func(x, y VecVirtual, v int) {
		if l.bytes == avx512.bytes {
			holds := K()
			test(x, y, holds)
			KMOVB(holds, at(l.mask, v))
			return
		}
		bits := GP32()
		test(x, y, x)
		VMOVMSKPD(x, bits)
		if v%2 == 0 {
			MOVB(bits.As8(), at(l.mask, v/2))
			return
		}
		SHLL(U8(4), bits)
		ORB(bits.As8(), at(l.mask, v/2))
	}
}
