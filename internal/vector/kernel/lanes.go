package kernel

import (
	"math"
	"math/bits"
	"unsafe"

	"tidemark/internal/vector/kernel/simd"
)

//go:generate go run -C gen . lanes

// Lanes is a column of 64-bit integers, each Base plus an unsigned offset of Width bytes in Data, in
// wrapping arithmetic. Width 0 is a constant.
type Lanes struct {
	Data  []byte
	Width int
	Base  int64
}

// Constant returns lanes that all hold v.
func Constant(v int64) Lanes { return Lanes{Base: v} }

// Plus returns l's values with v added to each. As a destination, it stores v less.
func (l Lanes) Plus(v int64) Lanes {
	l.Base += v
	return l
}

// Operation is what Combine does to two values.
type Operation int

// The operations. They wrap, except that the three divisions take only values within MaxDivided of
// zero, and no divisor of zero.
const (
	Add Operation = iota
	Subtract
	Multiply
	Quotient
	Remainder
	Ratio // gives the bits of a float64
	Least
	Greatest
	And
	Or
	Xor
	choose
	less
	equal
)

// MaxDivided is the greatest size of a value in a division.
const MaxDivided = 1<<51 - 1

// Combine sets n rows of dst to a op b, which must fit it. dst may be a or b.
func Combine(op Operation, dst, a, b Lanes, n int) { combine(op, dst, a, b, nil, n) }

// Choose sets n rows of dst to a where mask is set, and elsewhere to b. dst may be a or b.
func Choose(dst, a, b Lanes, mask []uint64, n int) { combine(choose, dst, a, b, mask[:(n+63)/64], n) }

// Less sets bit i of dst to whether a < b. It overwrites ceil(n/64) words and leaves the bits past n clear.
func Less(dst []uint64, a, b Lanes, n int) { combine(less, Lanes{}, a, b, dst[:(n+63)/64], n) }

// Equal is as Less, for a == b.
func Equal(dst []uint64, a, b Lanes, n int) { combine(equal, Lanes{}, a, b, dst[:(n+63)/64], n) }

func combine(op Operation, dst, a, b Lanes, mask []uint64, n int) {
	done := wholeGroups(n, 64)
	if done > 0 {
		to, x, y := dst.start(n), a.start(n), b.start(n)
		toWidth, xWidth, yWidth := bits.Len(uint(dst.Width)), bits.Len(uint(a.Width)), bits.Len(uint(b.Width))
		if CurrentLevel() == AVX512 {
			simd.CombineAVX512(int(op), to, toWidth, dst.Base, x, xWidth, a.Base, y, yWidth, b.Base, unsafe.SliceData(mask), done)
		} else {
			simd.CombineAVX2(int(op), to, toWidth, dst.Base, x, xWidth, a.Base, y, yWidth, b.Base, unsafe.SliceData(mask), done)
		}
	}
	for ; done < n; done += 64 {
		var left, right [64]int64
		rows := min(64, n-done)
		x, y := a.load(left[:rows], done), b.load(right[:rows], done)
		if op < choose {
			op.apply(x, y)
		} else {
			mask[done/64] = op.applyWithMask(x, y, mask[done/64])
		}
		dst.store(x, done)
	}
}

// start returns where the offsets begin, once it is sure that there are n.
func (l Lanes) start(n int) *byte { return address(l.Data[: n*l.Width : len(l.Data)]) }

func offsets[T Unsigned](l Lanes, from, n int) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(l.start(from+n))), from+n)[from:]
}

func (l Lanes) load(dst []int64, from int) []int64 {
	switch l.Width {
	case 0:
		for i := range dst {
			dst[i] = l.Base
		}
	case 1:
		Widen(dst, offsets[uint8](l, from, len(dst)), l.Base)
	case 2:
		Widen(dst, offsets[uint16](l, from, len(dst)), l.Base)
	case 4:
		Widen(dst, offsets[uint32](l, from, len(dst)), l.Base)
	default:
		Widen(dst, offsets[uint64](l, from, len(dst)), l.Base)
	}
	return dst
}

func (l Lanes) store(src []int64, from int) {
	switch l.Width {
	case 1:
		Narrow(offsets[uint8](l, from, len(src)), src, l.Base)
	case 2:
		Narrow(offsets[uint16](l, from, len(src)), src, l.Base)
	case 4:
		Narrow(offsets[uint32](l, from, len(src)), src, l.Base)
	case 8:
		Narrow(offsets[uint64](l, from, len(src)), src, l.Base)
	}
}

// apply leaves its results in x.
func (op Operation) apply(x, y []int64) {
	each := func(result func(a, b int64) int64) {
		for i, b := range y[:len(x)] {
			x[i] = result(x[i], b)
		}
	}
	switch op {
	case Add:
		each(func(a, b int64) int64 { return a + b })
	case Subtract:
		each(func(a, b int64) int64 { return a - b })
	case Multiply:
		each(func(a, b int64) int64 { return a * b })
	case Quotient:
		each(func(a, b int64) int64 { return a / b })
	case Remainder:
		each(func(a, b int64) int64 { return a % b })
	case Ratio:
		each(func(a, b int64) int64 { return int64(math.Float64bits(float64(a) / float64(b))) })
	case Least:
		each(func(a, b int64) int64 { return min(a, b) })
	case Greatest:
		each(func(a, b int64) int64 { return max(a, b) })
	case And:
		each(func(a, b int64) int64 { return a & b })
	case Or:
		each(func(a, b int64) int64 { return a | b })
	default:
		each(func(a, b int64) int64 { return a ^ b })
	}
}

// applyWithMask returns the word of the mask as the operation leaves it.
func (op Operation) applyWithMask(x, y []int64, word uint64) uint64 {
	y = y[:len(x)]
	if op == choose {
		for i, b := range y {
			x[i] = b ^ (b^x[i])&-int64(word>>(i&63)&1)
		}
		return word
	}
	var below, same uint64
	for i := len(x) - 1; i >= 0; i-- {
		below, same = below<<1|Bit(x[i] < y[i]), same<<1|Bit(x[i] == y[i])
	}
	if op == less {
		return below
	}
	return same
}

// Bit returns 1 or 0. It compiles to a flag move, not a branch.
func Bit(holds bool) uint64 {
	if holds {
		return 1
	}
	return 0
}
