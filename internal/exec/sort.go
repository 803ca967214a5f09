package exec

import (
	"math"
	"sync"
	"sync/atomic"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
	"tidemark/internal/vector/order"
)

const (
	// minSurplus is the fewest rows beyond its limit that a top-N collects before it sorts again.
	minSurplus = 32
	// A chunk within this bound sorts mostly in the cache, and too soon to delay a cancellation.
	maxChunkRows = 1 << 17
	// A chunk is stored as up to maxFanIn blocks, if each then has minBlockBytes.
	minFanIn, maxFanIn = 4, 128
	minBlockBytes      = 32 << 10
	// fenceAllowances is the share of memory for the strings in fences.
	fenceAllowances = 4
)

// ordering is a sort's keys, with the position of each among the columns.
type ordering struct {
	keys      []plan.SortKey
	positions []int
}

func newOrdering(keys []plan.SortKey, columns []plan.Column) ordering {
	by := ordering{keys: keys}
	for _, key := range keys {
		by.positions = append(by.positions, plan.IndexOf(columns, key.Column))
	}
	return by
}

// keysOf returns the key columns.
func (o *ordering) keysOf(columns []*vector.Vector) []*vector.Vector {
	keys := make([]*vector.Vector, len(o.keys))
	for i, position := range o.positions {
		keys[i] = columns[position]
	}
	return keys
}

// arrange returns the rows of key columns in order. Equal ones keep theirs.
func (o *ordering) arrange(sorter *order.Sorter, columns []*vector.Vector, rows int) []uint32 {
	keys := make([]order.Key, len(o.keys))
	for i, key := range o.keys {
		keys[i] = order.Key{Column: columns[i], Descending: key.Descending, NullsLast: !key.NullsFirst}
	}
	sorter.Sort(keys, rows)
	return sorter.Rows
}

// compare orders a row of all the columns against a row of the keys alone.
func (o *ordering) compare(columns []*vector.Vector, row int, keys []*vector.Vector, keyRow int) int {
	for i, key := range o.keys {
		if sign := compareBy(key, columns[o.positions[i]], row, keys[i], keyRow); sign != 0 {
			return sign
		}
	}
	return 0
}

// compareBy orders row i of a against row j of b.
func compareBy(key plan.SortKey, a *vector.Vector, i int, b *vector.Vector, j int) int {
	reversed := key.Descending
	if a.IsNull(i) || b.IsNull(j) {
		reversed = !key.NullsFirst
	}
	if reversed {
		return vector.Compare(b, j, a, i)
	}
	return vector.Compare(a, i, b, j)
}

func (e *execution) sort(node *plan.Sort, next *stage) error {
	if node.Limit == 0 {
		return nil
	}
	columns := node.Input.Columns()
	classes := make([]types.Class, len(columns))
	for i, column := range columns {
		classes[i] = column.Type.Class()
	}
	s := e.newRowSorter(newOrdering(node.Keys, columns), classes, node.Limit)
	defer s.free()
	if node.Limit != plan.NoLimit {
		ids := make([]expr.ColumnID, len(node.Keys))
		for i, key := range node.Keys {
			ids[i] = key.Column
		}
		defer e.pushCutoff(&s.cutoff, node.Input, ids)()
	}
	if err := e.produce(node.Input, s.input()); err != nil {
		return err
	}
	w, out := e.caller(), gatherer{}
	return s.finish(func(chunks []*chunk) error {
		for _, c := range chunks {
			err := w.eachRange(len(c.rows), func(from, to int) error {
				out.rows = c.rows[from:to]
				return next.on(w)(&vector.Batch{Columns: out.gather(c.columns), Len: to - from})
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// rowSorter sorts any number of rows. Each worker sorts a chunk of them at a time and puts it aside
// as a run, in memory or on disk, and the runs are then merged. Few rows make one chunk and no run.
type rowSorter struct {
	*execution
	ordering
	classes []types.Class
	limit   int64
	cutoff  cutoff
	// A chunk is full once it passes chunkRows or chunkBytes. It is stored as about fanIn blocks.
	chunkRows, chunkBytes, fanIn int
	// chunks has one for each worker. They collect the input, and then serve the merge.
	chunks []*chunk

	// fenceText counts the bytes of strings in fences. Once it passes maxFenceText no more are kept.
	fenceText    atomic.Int64
	maxFenceText int64

	blocks *blockStore
	mu     sync.Mutex
	runs   []run
}

func (e *execution) newRowSorter(by ordering, classes []types.Class, limit int64) *rowSorter {
	s := &rowSorter{
		execution: e, ordering: by, classes: classes, limit: limit, chunkRows: maxChunkRows,
		chunks: make([]*chunk, len(e.workers)), blocks: e.newBlockStore(),
	}
	if s.cutoff.keys = by.keys; limit == plan.NoLimit {
		s.limit = math.MaxInt64
	}
	s.chunkBytes = e.Account.WorkingBytes(len(e.workers))
	s.maxFenceText = fenceAllowances * e.Account.Allowance()
	s.fanIn = min(max(s.chunkBytes/minBlockBytes, minFanIn), maxFanIn)
	if e.SpillRows > 0 {
		s.chunkRows, s.fanIn, s.maxFenceText = e.SpillRows, minFanIn, int64(e.SpillRows)
	}
	return s
}

func (s *rowSorter) free() {
	s.freeChunks()
	s.blocks.free()
}

func (s *rowSorter) freeChunks() {
	for i, c := range s.chunks {
		if c != nil {
			c.store.free()
			s.chunks[i] = nil
		}
	}
}

// chunk is rows that are sorted in one go.
type chunk struct {
	store  *rowStore
	sorter order.Sorter
	// Once it is sorted, rows lists the rows of columns in order.
	columns []*vector.Vector
	rows    []uint32
	writer  blockWriter
}

func (s *rowSorter) chunkAt(i int) *chunk {
	if s.chunks[i] == nil {
		s.chunks[i] = &chunk{store: s.newRowStore(s.classes)}
	}
	return s.chunks[i]
}

func (s *rowSorter) isFull(rows, bytes int) bool { return rows > s.chunkRows || bytes > s.chunkBytes }

// sortChunk leaves out the rows beyond the limit.
func (s *rowSorter) sortChunk(c *chunk) {
	c.columns = c.store.views()
	c.rows = s.arrange(&c.sorter, s.keysOf(c.columns), c.store.rows)[:min(int64(c.store.rows), s.limit)]
}

// input returns the stage that takes the rows.
func (s *rowSorter) input() *stage {
	return s.newStage(func(w *worker) operator {
		return (&collector{rowSorter: s, chunk: s.chunkAt(w.index), cutter: cutoffUse{&s.cutoff, s.positions}.newCutter()}).push
	})
}

// finish passes the rows in order to deliver, some chunks at a time, on the caller's goroutine.
func (s *rowSorter) finish(deliver func([]*chunk) error) error {
	var filled []*chunk
	rows, bytes := 0, 0
	for _, c := range s.chunks {
		if c != nil && c.store.rows > 0 {
			filled, rows, bytes = append(filled, c), rows+c.store.rows, bytes+c.store.size()
		}
	}
	if len(s.runs) > 0 || s.isFull(rows, bytes) {
		err := s.inParallel(len(filled), func(_ *worker, i int) error {
			s.sortChunk(filled[i])
			return s.seal(filled[i])
		})
		if err != nil {
			return err
		}
		return s.mergeAll(deliver)
	}
	if rows == 0 {
		return nil
	}
	if err := s.occupy(rows); err != nil {
		return err
	}
	for _, c := range filled[1:] {
		if err := filled[0].store.add(c.store.views(), c.store.rows, nil); err != nil {
			return err
		}
	}
	s.sortChunk(filled[0])
	return deliver(filled[:1])
}

// seal moves the rows of a sorted chunk into a run of their own.
func (s *rowSorter) seal(c *chunk) error {
	sorted, err := s.store(c)
	c.store.clear()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runs = append(s.runs, sorted)
	return err
}

// collector takes one worker's rows. Whenever it has twice a small limit it keeps the better half,
// and lowers the cutoff to the last of those.
type collector struct {
	*rowSorter
	chunk  *chunk
	cutter *cutter
	sorted gatherer
	best   []uint32
}

func (t *collector) push(batch *vector.Batch) error {
	c := t.chunk
	live, err := t.cutter.narrow(batch.Len, batch.Live, (*givenColumns)(batch))
	if err != nil || live != nil && !live.Any() {
		return err
	}
	admitted := vector.Batch{Columns: batch.Columns, Len: batch.Len, Live: live}
	if int64(admitted.Count()/sparseRatio) > t.limit {
		err = c.store.addRows(batch.Columns, t.bestOf(&admitted))
	} else {
		err = c.store.add(batch.Columns, batch.Len, live)
	}
	surplus := int64(c.store.rows) - t.limit
	due := surplus >= max(t.limit, minSurplus) || surplus >= 0 && t.cutoff.bound.Load() == nil
	if err != nil || !due && !t.isFull(c.store.rows, c.store.size()) {
		return err
	}
	if t.sortChunk(c); surplus >= 0 {
		t.cutoff.lower(t.keysOf(c.columns), int(c.rows[len(c.rows)-1]))
	}
	if !due {
		return t.seal(c)
	}
	defer c.store.free()
	c.store = t.newRowStore(t.classes)
	return c.store.addRows(c.columns, c.rows)
}

// bestOf returns the first rows of a batch that has many more than the limit, so that the other
// columns of the rest need not be copied.
func (t *collector) bestOf(batch *vector.Batch) []uint32 {
	t.sorted.rows = batch.LiveRows(t.sorted.rows)
	keys := t.sorted.gather(t.keysOf(batch.Columns))
	first := t.arrange(&t.chunk.sorter, keys, len(t.sorted.rows))[:t.limit]
	t.cutoff.lower(keys, int(first[len(first)-1]))
	t.best = vector.Resize(t.best, len(first))
	kernel.Gather(t.best, t.sorted.rows, first)
	return t.best
}
