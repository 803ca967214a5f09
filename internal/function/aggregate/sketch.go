package aggregate

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"tidemark/internal/types"
	"tidemark/internal/types/sketch"
	"tidemark/internal/vector"
)

// accumulator is what bitmaps and HLL sketches have in common.
type accumulator[T any] interface {
	*T
	Merge(serialized []byte) error
	Union(other *T)
	Count() int64
	Size() int
	AppendTo(dst []byte) []byte
}

// union resolves a function that unites sets of one kind, and gives the set or a BIGINT count.
func union[T any, A accumulator[T]](kind, result types.Kind) resolver {
	return unary(func(arg types.Type, _ bool) *Function {
		if arg.Kind != kind && arg.Kind != types.Null {
			return nil
		}
		mergeRow := func(set A, v *vector.Vector, row int) error { return set.Merge(v.Bytes(row)) }
		return &Function{
			Params: []types.Type{types.Of(kind)}, Result: types.Of(result),
			newState: func() State { return &sets[T, A]{addRow: mergeRow, counted: result != kind} },
		}
	})
}

func resolveEstimate(arg types.Type, _ bool) *Function {
	if arg.Kind.IsSketch() {
		return nil
	}
	return &Function{
		Params: []types.Type{arg}, Result: types.Of(types.BigInt),
		newState: func() State { return &sets[sketch.HLL, *sketch.HLL]{addRow: addHashed, counted: true} },
	}
}

// addHashed hashes a value in a way that does not depend on its layout.
func addHashed(set *sketch.HLL, v *vector.Vector, row int) error {
	var number types.Int128
	switch v.Class() {
	case types.Bytes:
		set.AddHash(xxh3.Hash(v.Bytes(row)))
		return nil
	case types.Floating:
		number.Hi = floatBits(v.Float(row) + 0) // adding zero turns -0 into 0
	default:
		number = v.Wide(row)
	}
	var encoded [16]byte
	binary.LittleEndian.PutUint64(encoded[:], number.Lo)
	binary.LittleEndian.PutUint64(encoded[8:], uint64(number.Hi))
	set.AddHash(xxh3.Hash(encoded[:]))
	return nil
}

type measuredSet[T any] struct {
	set   T
	size  int
	stale bool // the set has changed since size was measured
}

// sets holds a bitmap or a sketch for each group.
type sets[T any, A accumulator[T]] struct {
	cells[measuredSet[T]]
	addRow  func(set A, v *vector.Vector, row int) error
	counted bool
	heap    int
}

func (s *sets[T, A]) Size() int { return s.cells.Size() + s.heap }

func (s *sets[T, A]) changing(group uint32) A {
	s.of[group].stale = true
	return &s.of[group].set
}

// measure updates heap, walking each changed set once.
func (s *sets[T, A]) measure(groups []uint32) {
	for _, group := range groups {
		if cell := &s.of[group]; cell.stale {
			size := A(&cell.set).Size()
			s.heap += size - cell.size
			cell.size, cell.stale = size, false
		}
	}
}

func (s *sets[T, A]) Add(args []*vector.Vector, groups []uint32) error {
	for row, group := range groups {
		if err := s.addRow(s.changing(group), args[0], row); err != nil {
			return err
		}
	}
	s.measure(groups)
	return nil
}

func (s *sets[T, A]) Merge(other State, from, into []uint32) {
	theirs := other.(*sets[T, A]).of
	for i, group := range from {
		s.changing(into[i]).Union(&theirs[group].set)
	}
	s.measure(into)
}

func (s *sets[T, A]) Finish(dst *vector.Builder, from, to int) error {
	var serialized []byte
	for group := from; group < to; group++ {
		if set := A(&s.of[group].set); s.counted {
			dst.AppendWide(types.Int128From(set.Count()))
		} else {
			serialized = set.AppendTo(serialized[:0])
			dst.AppendBytes(serialized)
		}
	}
	return nil
}
