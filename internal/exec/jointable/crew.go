package jointable

import (
	"math/bits"
	"sync"
	"unsafe"

	"tidemark/internal/memory"
	"tidemark/internal/vector"
)

// Crew lends a query's workers to the making of a table or a filter.
type Crew struct {
	Workers int
	// TaskRows is the fewest rows that are worth a worker.
	TaskRows int
	// Step comes between pieces of work on the caller's goroutine. An error stops the work.
	Step func() error
	// Run does several tasks at once, and gives each its worker's Step.
	Run func(tasks int, work func(task int, step func() error) error) error
	// Allocate calls a function that takes about the given bytes of fresh memory. After an error that
	// function may still be running.
	Allocate func(bytes int, allocate func()) error
}

const (
	// tasksPerWorker evens out the workers' shares.
	tasksPerWorker = 4
	// stepItems is the most items of an array that are handled between two steps.
	stepItems = 1 << 16
)

// tasksFor returns into how many tasks to divide work on the given rows.
func (c *Crew) tasksFor(rows int) int {
	if c.Workers == 1 {
		return 1
	}
	return max(min(rows/c.TaskRows, tasksPerWorker*c.Workers), 1)
}

func (c *Crew) run(tasks int, work func(task int, step func() error) error) error {
	if tasks == 1 {
		return work(0, c.Step)
	}
	return c.Run(tasks, work)
}

// share returns the part of n items that one of several tasks handles.
func share(n, task, tasks int) (from, to int) { return n * task / tasks, n * (task + 1) / tasks }

// inPieces visits the items from..to in pieces of the given size, with a step between each two.
func inPieces(from, to, size int, step func() error, visit func(from, to int)) error {
	for start := from; start < to; start += size {
		if start > from {
			if err := step(); err != nil {
				return err
			}
		}
		visit(start, min(start+size, to))
	}
	return nil
}

// eachRange visits n items. Each task has one share of them, in order.
func (c *Crew) eachRange(n, tasks int, visit func(task, from, to int)) error {
	return c.run(tasks, func(task int, step func() error) error {
		from, to := share(n, task, tasks)
		return inPieces(from, to, stepItems, step, func(from, to int) { visit(task, from, to) })
	})
}

// eachChunk visits the numbers of n chunks. Each task has one share of them, in order.
func (c *Crew) eachChunk(n, tasks int, visit func(task, chunk int, s *scratch)) error {
	return c.run(tasks, func(task int, step func() error) error {
		s := scratches.Get().(*scratch)
		defer scratches.Put(s)
		from, to := share(n, task, tasks)
		return inPieces(from, to, 1, step, func(chunk, _ int) { visit(task, chunk, s) })
	})
}

// scratch is the buffers of work on one batch.
type scratch struct {
	packed  vector.Vector
	ints    []int64
	numbers []uint32
	hashes  []uint64
	mask    vector.Mask
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// Arrays of these sizes are kept for later queries, which spares those most of their page faults. No
// budget counts them meanwhile, and the collector takes what lies idle.
const minRecycledBytes, maxRecycledBytes = 1 << 14, 1 << 26

// spareArrays holds arrays of words by sizeClass.
var spareArrays [4 * 24]sync.Pool

// sizeClass rounds a number of words up to three significant bits, and numbers the result.
func sizeClass(words int) (class, rounded int) {
	shift := bits.Len(uint(words-1)) - 3
	top := (words - 1) >> shift
	return 4*shift + top - 4, (top + 1) << shift
}

// stock is arrays that are given back together.
type stock struct{ arrays []*[]uint64 }

// take returns n items of unspecified contents, which hold no pointers.
func take[T any](c *Crew, s *stock, n int) ([]T, error) {
	bytes := n * int(unsafe.Sizeof(*new(T)))
	if bytes < minRecycledBytes {
		return make([]T, n), nil
	}
	words, array := (bytes+7)/8, (*[]uint64)(nil)
	if bytes <= maxRecycledBytes {
		var class int
		class, words = sizeClass(words)
		array, _ = spareArrays[class].Get().(*[]uint64)
	}
	if array == nil {
		array = new([]uint64)
		if err := c.Allocate(bytes, func() { *array = memory.MakeTable[uint64](words) }); err != nil {
			return nil, err
		}
	}
	s.arrays = append(s.arrays, array)
	return unsafe.Slice((*T)(unsafe.Pointer(&(*array)[0])), n), nil
}

// takeZeros is take for an array that starts clear.
func takeZeros[T any](c *Crew, s *stock, n int) ([]T, error) {
	array, err := take[T](c, s, n)
	if err != nil {
		return nil, err
	}
	const bytesPerRow = 32 // clearing so many takes about as long as building a row
	tasks := c.tasksFor(n * int(unsafe.Sizeof(*new(T))) / bytesPerRow)
	return array, c.eachRange(n, tasks, func(_, from, to int) { clear(array[from:to]) })
}

func (s *stock) release() {
	for _, array := range s.arrays {
		if 8*len(*array) <= maxRecycledBytes {
			class, _ := sizeClass(len(*array))
			spareArrays[class].Put(array)
		}
	}
	s.arrays = nil
}
