package exec

import (
	"sync"

	"tidemark/internal/exec/spill"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/order"
)

// maxRecycledBytes bounds a buffer that is kept for later queries, which no budget counts.
const maxRecycledBytes = 32 << 20

// spareBuilders holds builders by class. Reusing their memory spares a sort most of its page faults.
var spareBuilders [types.Bytes + 1]sync.Pool

// rowStore collects rows for a sort.
type rowStore struct {
	classes []types.Class
	columns []*vector.Builder
	rows    int
	memory  reservation
	live    []uint32
}

func (e *execution) newRowStore(classes []types.Class) *rowStore {
	store := &rowStore{classes: classes, memory: reservation{account: e.Account}}
	for _, class := range classes {
		builder, ok := spareBuilders[class].Get().(*vector.Builder)
		if !ok {
			builder = new(vector.Builder)
		}
		builder.Reset(class)
		store.columns = append(store.columns, builder)
	}
	return store
}

// add copies the live ones of the given rows.
func (s *rowStore) add(columns []*vector.Vector, rows int, live vector.Mask) error {
	if live != nil {
		s.live = live.Rows(s.live)
		return s.addRows(columns, s.live)
	}
	for i, column := range columns {
		s.columns[i].Append(column)
	}
	return s.grew(rows)
}

// addRows copies the listed rows.
func (s *rowStore) addRows(columns []*vector.Vector, rows []uint32) error {
	for i, column := range columns {
		s.columns[i].AppendRows(column, rows)
	}
	return s.grew(len(rows))
}

func (s *rowStore) grew(rows int) error {
	s.rows += rows
	return s.memory.cover(s.size())
}

// size returns the bytes that the store and its sorting need.
func (s *rowStore) size() int {
	values := 0
	for _, column := range s.columns {
		values += column.Size()
	}
	return storeSize(values, s.rows)
}

func storeSize(values, rows int) int {
	// Builders double, so on average they hold half as much again as they use.
	return values + values/2 + rows*order.BytesPerRow
}

// clear empties the store, which keeps its memory.
func (s *rowStore) clear() {
	for i, column := range s.columns {
		column.Reset(s.classes[i])
	}
	s.rows = 0
}

// views returns the rows, which are valid until the store changes.
func (s *rowStore) views() []*vector.Vector {
	views := make([]*vector.Vector, len(s.columns))
	for i, column := range s.columns {
		views[i] = column.View()
	}
	return views
}

// free ends the use of the store and of its views.
func (s *rowStore) free() {
	for i, column := range s.columns {
		if column.Size() <= maxRecycledBytes {
			spareBuilders[s.classes[i]].Put(column)
		}
	}
	s.columns = nil
	s.memory.free()
}

// blockOverhead is about the bytes that a block occupies besides its rows, wherever they are.
const blockOverhead = 256

// block is some rows that a sort or a window has put aside, in memory or else on disk.
type block struct {
	batch  *vector.Batch // nil on disk
	record int           // of the store's file
	rows   int
	// footprint is the bytes that the rows would occupy in a rowStore.
	footprint int
	charged   int
	dropped   bool
}

// blockStore keeps blocks in memory while they fit. Any number of workers may put, or else read.
type blockStore struct {
	*execution
	file *spill.File

	mu     sync.Mutex
	memory reservation
	// held and heldRows are the bytes that are charged to blocks, and the rows in memory.
	held, heldRows int
}

func (e *execution) newBlockStore() *blockStore {
	return &blockStore{execution: e, file: e.space.NewFile(), memory: reservation{account: e.Account}}
}

func (s *blockStore) free() {
	s.file.Remove()
	s.memory.free()
}

// blockWriter holds the scratch memory of making blocks.
type blockWriter struct {
	gatherer
	builder   vector.Builder
	codes     []uint32
	extractor vector.Extractor
}

// put makes a block of the columns that scratch has gathered. It also reserves extra bytes, for what
// the caller keeps about the block.
func (s *blockStore) put(scratch *blockWriter, columns []*vector.Vector, extra int) (*block, error) {
	extra += blockOverhead
	b := &block{rows: len(scratch.rows)}
	for _, column := range columns {
		b.footprint += scratch.footprint(column)
	}
	inMemory, err := s.admit(b, extra)
	if err != nil {
		return nil, err
	}
	if !inMemory {
		b.record, err = s.file.Put(&vector.Batch{Columns: columns, Len: b.rows})
		return b, err
	}
	b.batch = &vector.Batch{Columns: make([]*vector.Vector, len(columns)), Len: b.rows}
	scratch.codes = vector.Sequence(scratch.codes, 0, b.rows)
	for i, column := range columns {
		b.batch.Columns[i] = scratch.keep(column, scratch.codes)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.charge(b, min(b.charged, extra+b.batch.Size()))
	return b, nil
}

// admit reserves the most that b can need, and reports whether its rows may stay in memory.
func (s *blockStore) admit(b *block, extra int) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if size := extra + b.footprint; s.fits(&s.memory, s.held+size, s.heldRows+b.rows, 0) {
		s.heldRows += b.rows
		s.charge(b, size)
		return true, nil
	}
	if err := s.memory.cover(s.held + extra); err != nil {
		return false, err
	}
	s.charge(b, extra)
	return false, nil
}

// charge sets the part of the reservation that is b's, which is already covered.
func (s *blockStore) charge(b *block, bytes int) {
	s.held += bytes - b.charged
	b.charged = bytes
	s.memory.trim(s.held)
}

// drop ends the use of a block, unless it has ended.
func (s *blockStore) drop(b *block) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if b.batch != nil {
		s.heldRows -= b.rows
	}
	s.charge(b, 0)
	b.batch, b.dropped = nil, true
}

// read returns the rows of a block, which are valid until reader is used again.
func (s *blockStore) read(reader *spill.Reader, b *block) (*vector.Batch, error) {
	if b.batch != nil {
		return b.batch, nil
	}
	return reader.Read(s.file, b.record)
}

// footprint returns the bytes that a column would occupy in a builder.
func (o *blockWriter) footprint(column *vector.Vector) int {
	if column.Layout != vector.Dict {
		return max(column.Size(), 8*column.Len)
	}
	text, offsets := 0, column.Dict.Offsets
	for _, code := range column.Codes(&o.codes) {
		text += int(offsets[code+1] - offsets[code])
	}
	return 8*column.Len + min(text, column.Dict.Size())
}

// keep returns a narrow copy of all rows of a column, which shares nothing with it.
func (o *blockWriter) keep(column *vector.Vector, all []uint32) *vector.Vector {
	if column.Layout != vector.Dict {
		return o.extractor.Extract(column, all)
	}
	o.builder.Reset(column.Class())
	o.builder.Append(column)
	return o.builder.Pack()
}
