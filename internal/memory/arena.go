package memory

import "sync"

const (
	slabWords     = 2 << 20 / 8
	minPieceWords = 32
)

// spareSlabs spares later statements the page faults of fresh memory, until the collector takes it.
var spareSlabs = sync.Pool{New: func() any { return (*[slabWords]uint64)(MakeTable[uint64](slabWords)) }}

// Arena hands out memory that is all given back at once. It starts small, and goes on in recycled
// slabs. The zero value is empty.
type Arena struct {
	free  []uint64
	slabs []*[slabWords]uint64
	words int
}

// Size returns the bytes that the arena occupies.
func (a *Arena) Size() int { return 8 * a.words }

// Words returns n words of unspecified contents.
func (a *Arena) Words(n int) []uint64 {
	switch {
	case n <= len(a.free):
	case n > slabWords/2:
		a.words += n
		return MakeTable[uint64](n)
	case a.words+n < slabWords/2:
		a.free = make([]uint64, max(n, a.words, minPieceWords))
		a.words += len(a.free)
	default:
		slab := spareSlabs.Get().(*[slabWords]uint64)
		a.slabs, a.free, a.words = append(a.slabs, slab), slab[:], a.words+slabWords
	}
	taken := a.free[:n:n]
	a.free = a.free[n:]
	return taken
}

// Release empties the arena. Nothing that it handed out may be used again.
func (a *Arena) Release() {
	for _, slab := range a.slabs {
		spareSlabs.Put(slab)
	}
	*a = Arena{}
}
