package exec

import (
	"math"
	"sync"
	"sync/atomic"

	"tidemark/internal/plan"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/order"
)

const (
	// minSurplus is the fewest rows beyond its limit that a top-N collects before it sorts again.
	minSurplus = 1024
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
		column := columns[o.positions[i]]
		sign, reversed := vector.Compare(column, row, keys[i], keyRow), key.Descending
		if sign == 0 {
			continue
		}
		if column.IsNull(row) || keys[i].IsNull(keyRow) {
			reversed = !key.NullsFirst
		}
		if reversed {
			return -sign
		}
		return sign
	}
	return 0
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
	if limit == plan.NoLimit {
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
		return (&collector{rowSorter: s, chunk: s.chunkAt(w.index)}).push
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
// and from then on admits only rows that come before the last of those.
type collector struct {
	*rowSorter
	chunk *chunk
	// bound holds one row, of the keys. It is nil until rows have been discarded.
	bound      []*vector.Vector
	candidates vector.Mask
}

func (t *collector) push(batch *vector.Batch) error {
	c, live := t.chunk, batch.Live
	if t.bound != nil {
		if live = t.admit(batch); !live.Any() {
			return nil
		}
	}
	if err := c.store.add(batch.Columns, batch.Len, live); err != nil {
		return err
	}
	surplus := int64(c.store.rows) - t.limit
	if surplus < max(t.limit, minSurplus) && !t.isFull(c.store.rows, c.store.size()) {
		return nil
	}
	t.sortChunk(c)
	if surplus >= 0 {
		t.bound = t.bound[:0]
		for _, column := range t.keysOf(c.columns) {
			t.bound = append(t.bound, vector.Const(column.Class(), column.Value(int(c.rows[len(c.rows)-1])), 1))
		}
	}
	if surplus < t.limit {
		return t.seal(c)
	}
	defer c.store.free()
	c.store = t.newRowStore(t.classes)
	return c.store.addRows(c.columns, c.rows)
}

// admit returns the live rows that come before the bound.
func (t *collector) admit(batch *vector.Batch) vector.Mask {
	lead, bound := batch.Columns[t.positions[0]], t.bound[0]
	switch {
	case lead.Layout != vector.Ints || bound.Layout != vector.Ints || bound.IsNull(0):
		t.candidates = t.candidates.Filled(batch.Len)
	case t.keys[0].Descending:
		t.candidates = t.candidates.Within(lead, bound.Int(0), math.MaxInt64)
	default:
		t.candidates = t.candidates.Within(lead, math.MinInt64, bound.Int(0))
	}
	if t.keys[0].NullsFirst {
		t.candidates.Or(lead.Nulls)
	}
	t.candidates.And(batch.Live)
	for row := range t.candidates.All() {
		if t.compare(batch.Columns, row, t.bound, 0) >= 0 {
			t.candidates.Unset(row)
		}
	}
	return t.candidates
}
