package aggregate

import (
	"github.com/zeebo/xxh3"

	"tidemark/internal/types"
	"tidemark/internal/types/sketch"
	"tidemark/internal/vector"
)

// accumulator is the running value of a group that lives on the heap.
type accumulator[T any] interface {
	*T
	Union(other *T)
	Size() int
}

// serializable is what bitmaps and HLL sketches have in common.
type serializable[T any] interface {
	accumulator[T]
	Merge(serialized []byte) error
	Count() int64
	AppendTo(dst []byte) []byte
}

// union resolves a function that unites sets of one kind, and gives the set or a BIGINT count.
func union[T any, A serializable[T]](kind, result types.Kind) resolver {
	mergeRow := func(set A, args []*vector.Vector, row int) error { return set.Merge(args[0].Bytes(row)) }
	finish := appendSet[T, A]
	if result != kind {
		finish = appendCount[T, A]
	}
	return unary(func(arg types.Type, _ bool) *Function {
		if arg.Kind != kind && arg.Kind != types.Null {
			return nil
		}
		return &Function{Params: []types.Type{types.Of(kind)}, Result: types.Of(result), newState: newSets(mergeRow, finish)}
	})
}

func appendSet[T any, A serializable[T]](dst *vector.Builder, set A, scratch *[]byte) {
	*scratch = set.AppendTo((*scratch)[:0])
	dst.AppendBytes(*scratch)
}

func appendCount[T any, A serializable[T]](dst *vector.Builder, set A, _ *[]byte) {
	dst.AppendWide(types.Int128From(set.Count()))
}

func resolveEstimate(arg types.Type, _ bool) *Function {
	if !arg.IsComparable() {
		return nil
	}
	return &Function{
		Params: []types.Type{arg}, Result: bigintType,
		newState: func() State { return &estimates{sets: sets[sketch.HLL, *sketch.HLL]{finish: appendCount[sketch.HLL]}} },
	}
}

// hllUnion is union for sketches, most of which hold one value.
func hllUnion(result types.Kind) resolver {
	return unionBy(types.HLL, result, func(empty *sets[sketch.HLL, *sketch.HLL]) State { return &estimates{sets: *empty} })
}

// unionBy is union with a state that wrap builds around the plain one.
func unionBy[T any, A serializable[T]](kind, result types.Kind, wrap func(empty *sets[T, A]) State) resolver {
	return func(args []types.Type, distinct bool) *Function {
		f := union[T, A](kind, result)(args, distinct)
		if f != nil {
			newSets := f.newState
			f.newState = func() State { return wrap(newSets().(*sets[T, A])) }
		}
		return f
	}
}

// estimates adds the hashes of values to sketches. If it has an addRow, the values are sketches too.
type estimates struct {
	sets[sketch.HLL, *sketch.HLL]
	hashes []uint64
	ints   []int64
}

// mix is the finalizer of SplitMix64. It maps no two words to one.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// hash does not depend on the layout of the values.
func (e *estimates) hash(v *vector.Vector) []uint64 {
	e.hashes = vector.Resize(e.hashes, v.Len)
	hashes := e.hashes
	switch v.Layout {
	case vector.Ints:
		for i, n := range v.Int64s(&e.ints) {
			hashes[i] = mix(uint64(n))
		}
	case vector.Wides:
		for i, n := range vector.As[types.Int128](v) {
			hashes[i] = mix(n.Lo ^ mix(uint64(n.Hi^int64(n.Lo)>>63)))
		}
	case vector.Floats:
		for i, x := range vector.As[float64](v) {
			hashes[i] = mix(uint64(types.FloatKey(x)))
		}
	default:
		for i := range hashes {
			hashes[i] = xxh3.Hash(v.Bytes(i))
		}
	}
	return hashes
}

func (e *estimates) Add(args []*vector.Vector, groups []uint32) error {
	if e.addRow == nil {
		e.addHashes(e.hash(args[0]), groups)
		return nil
	}
	e.hashes = vector.Resize(e.hashes, len(groups))
	for i := range e.hashes {
		var sole bool
		if e.hashes[i], sole = sketch.SoleHash(args[0].Bytes(i)); !sole {
			return e.sets.Add(args, groups)
		}
	}
	e.addHashes(e.hashes, groups)
	return nil
}

func (e *estimates) addHashes(hashes []uint64, groups []uint32) {
	if isOneGroup(groups) {
		e.changing(groups[0]).AddHashes(hashes)
		e.measure(groups[:1])
		return
	}
	const cacheBytes = 1 << 20
	cells, grown := e.of, false
	if e.heap > cacheBytes {
		for i, group := range groups {
			if cell := &cells[group]; !cell.set.TryDefer(hashes[i]) {
				cell.set.Defer(hashes[i])
				cell.stale, grown = true, true
			}
		}
	} else {
		for i, group := range groups {
			if cell := &cells[group]; !cell.set.Raise(hashes[i]) {
				cell.set.AddHash(hashes[i])
				cell.stale, grown = true, true
			}
		}
	}
	if grown {
		e.measure(groups)
	}
}

func (e *estimates) Merge(other State, from, into []uint32) {
	e.sets.Merge(&other.(*estimates).sets, from, into)
}

type measuredSet[T any] struct {
	set   T
	size  int
	stale bool // the set has changed since size was measured
}

// sets holds an accumulator for each group.
type sets[T any, A accumulator[T]] struct {
	cells[measuredSet[T]]
	addRow func(set A, args []*vector.Vector, row int) error
	finish func(dst *vector.Builder, set A, scratch *[]byte)
	heap   int
}

func newSets[T any, A accumulator[T]](
	addRow func(A, []*vector.Vector, int) error, finish func(*vector.Builder, A, *[]byte),
) func() State {
	return func() State { return &sets[T, A]{addRow: addRow, finish: finish} }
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
		if err := s.addRow(s.changing(group), args, row); err != nil {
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
	var scratch []byte
	for group := from; group < to; group++ {
		s.finish(dst, &s.of[group].set, &scratch)
	}
	return nil
}
