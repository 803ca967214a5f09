package exec

import (
	"sync"

	"tidemark/internal/exec/jointable"
	"tidemark/internal/exec/spill"
	"tidemark/internal/vector"
)

// copier makes chunks: frozen, narrow batches whose rows are all live.
type copier struct {
	builder vector.Builder
	rows    []uint32
}

var copiers = sync.Pool{New: func() any { return new(copier) }}

// chunkOf returns the live rows of batch as a chunk. Whole frozen columns are shared, not copied.
func chunkOf(batch *vector.Batch) *vector.Batch {
	c := copiers.Get().(*copier)
	defer copiers.Put(c)
	chunk := &vector.Batch{Columns: make([]*vector.Vector, len(batch.Columns)), Len: batch.Count()}
	whole := chunk.Len == batch.Len
	if !whole {
		c.rows = batch.Live.Rows(c.rows)
	}
	for i, column := range batch.Columns {
		if whole && column.ID != 0 {
			chunk.Columns[i] = column
			continue
		}
		if c.builder.Reset(column.Class()); whole {
			c.builder.Append(column)
		} else {
			c.builder.AppendRows(column, c.rows)
		}
		chunk.Columns[i] = c.builder.Pack()
	}
	return chunk
}

// chunkList is rows in memory.
type chunkList struct {
	chunks      []*vector.Batch
	rows, bytes int
	// tables are to be built from the chunks. Their memory is reserved along with the chunks'.
	tables []jointable.Builder
	memory reservation
}

func (l *chunkList) add(chunk *vector.Batch) {
	const overhead = 64 // the batch itself, which may have no columns
	l.chunks, l.rows, l.bytes = append(l.chunks, chunk), l.rows+chunk.Len, l.bytes+overhead+chunk.Size()
	for i := range l.tables {
		l.tables[i].Observe(chunk)
	}
}

// size returns the bytes of the chunks and of their tables.
func (l *chunkList) size() int {
	size := l.bytes
	for i := range l.tables {
		size += l.tables[i].Size()
	}
	return size
}

// holds reserves the memory of l, or reports that there is no room for it and one more chunk.
func (e *execution) holds(l *chunkList, level int) bool {
	return l.rows <= jointable.MaxRows-vector.BatchRows && e.fits(&l.memory, l.size(), l.rows, level)
}

// rowBuffer collects rows from all workers: in memory while they fit, and from then on in files.
type rowBuffer struct {
	*execution
	// keys, if there are any, are the columns by which to partition the files, for the level-th time.
	keys  []int
	level int

	mu sync.Mutex
	chunkList
	overflow *overflow // nil while the rows are in memory
}

func (e *execution) newRowBuffer(keys []int, level int) *rowBuffer {
	return &rowBuffer{execution: e, keys: keys, level: level, chunkList: chunkList{memory: reservation{account: e.Account}}}
}

func (b *rowBuffer) stage() *stage {
	return b.newStage(func(w *worker) operator {
		return func(batch *vector.Batch) error { return b.push(w, batch) }
	})
}

func (b *rowBuffer) push(w *worker, batch *vector.Batch) error {
	b.mu.Lock()
	out := b.overflow
	b.mu.Unlock()
	if out != nil {
		return out.add(batch)
	}
	out, evicted, err := b.keep(chunkOf(batch))
	defer evicted.memory.free()
	for i := 0; i < len(evicted.chunks) && err == nil; i++ {
		if err = w.step(); err == nil {
			err = out.add(evicted.chunks[i])
		}
		evicted.chunks[i] = nil
	}
	return err
}

// keep takes a chunk. If the rows do not fit, it returns those that the caller has to move to out.
func (b *rowBuffer) keep(chunk *vector.Batch) (out *overflow, evicted chunkList, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	none := chunkList{memory: reservation{account: b.Account}}
	if b.add(chunk); b.overflow == nil && b.holds(&b.chunkList, b.level) {
		return nil, none, nil
	}
	evicted, b.chunkList = b.chunkList, none
	evicted.memory.trim(evicted.bytes)
	if b.overflow == nil {
		b.overflow, err = b.newOverflow(b.keys, b.level)
	}
	return b.overflow, evicted, err
}

// finish follows the last push.
func (b *rowBuffer) finish() error {
	if b.overflow == nil {
		return nil
	}
	return b.overflow.finish()
}

// count returns the number of rows, wherever they are.
func (b *rowBuffer) count() int {
	rows := b.rows
	for _, file := range b.files() {
		rows += file.Rows()
	}
	return rows
}

func (b *rowBuffer) files() []*spill.File {
	if b.overflow == nil {
		return nil
	}
	return b.overflow.files
}

// visit passes all rows to see, on one worker.
func (b *rowBuffer) visit(w *worker, see func(*vector.Batch)) error {
	for i, chunk := range b.chunks {
		if i > 0 {
			if err := w.step(); err != nil {
				return err
			}
		}
		see(chunk)
	}
	for _, file := range b.files() {
		if err := w.replay(file, func(batch *vector.Batch) error { see(batch); return nil }); err != nil {
			return err
		}
	}
	return nil
}

func (b *rowBuffer) free() {
	b.chunks = nil
	b.memory.free()
	if b.overflow != nil {
		b.overflow.free()
	}
}

// overflow writes rows to one file, or to a file for each partition of some keys.
type overflow struct {
	partitioner *spill.Partitioner // nil if there are no keys
	// files is complete after finish.
	files []*spill.File
}

func (e *execution) newOverflow(keys []int, level int) (*overflow, error) {
	if len(keys) == 0 {
		return &overflow{files: []*spill.File{e.space.NewFile()}}, nil
	}
	partitioner, err := e.space.NewPartitioner(e.Account, keys, level)
	if err != nil {
		return nil, err
	}
	return &overflow{partitioner: partitioner}, nil
}

func (o *overflow) add(batch *vector.Batch) error {
	if o.partitioner == nil {
		return o.files[0].Append(batch)
	}
	return o.partitioner.Add(batch)
}

func (o *overflow) finish() (err error) {
	if o.partitioner != nil {
		o.files, err = o.partitioner.Finish()
	}
	return err
}

func (o *overflow) free() {
	if o.partitioner != nil {
		o.partitioner.Close()
	}
	for _, file := range o.files {
		file.Remove()
	}
}
