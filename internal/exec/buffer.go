package exec

import (
	"slices"
	"sync"

	"tidemark/internal/exec/jointable"
	"tidemark/internal/exec/spill"
	"tidemark/internal/vector"
)

const (
	// A worker gathers its batches of fewer than smallBatch rows, after the first directBatches, into
	// chunks of up to gatheredBytes.
	smallBatch, directBatches = vector.BatchRows / 4, 2
	gatheredBytes             = 512 << 10
)

// copier makes chunks: frozen, narrow batches whose rows are all live.
type copier struct {
	builders []*vector.Builder
	rows     int
	selector vector.Selector
	selected vector.Vector
}

var copiers = sync.Pool{New: func() any { return new(copier) }}

func (c *copier) reset(columns []*vector.Vector) {
	c.builders, c.rows = slices.Grow(c.builders[:0], len(columns))[:len(columns)], 0
	for i, column := range columns {
		if c.builders[i] == nil {
			c.builders[i] = new(vector.Builder)
		}
		c.builders[i].Reset(column.Class())
	}
}

// choose starts on the live rows of a batch, and reports whether those are all.
func (c *copier) choose(batch *vector.Batch) (whole bool) {
	return batch.Live == nil || c.selector.Choose(batch.Live) == batch.Len
}

func (c *copier) append(to *vector.Builder, column *vector.Vector, whole bool) {
	if !whole {
		c.selector.Select(&c.selected, column)
		column = &c.selected
	}
	to.Append(column)
}

// gather adds the live rows of a batch, and returns the bytes of all that it holds.
func (c *copier) gather(batch *vector.Batch) (bytes int) {
	whole := c.choose(batch)
	for i, column := range batch.Columns {
		c.append(c.builders[i], column, whole)
		bytes += c.builders[i].Size()
	}
	c.rows += batch.Count()
	return bytes
}

// pack returns the rows that were gathered, and ends the use of the copier.
func (c *copier) pack() *vector.Batch {
	chunk := &vector.Batch{Columns: make([]*vector.Vector, len(c.builders)), Len: c.rows}
	for i, builder := range c.builders {
		chunk.Columns[i] = builder.Pack()
	}
	copiers.Put(c)
	return chunk
}

// chunkOf returns the live rows of batch as a chunk. Whole frozen columns are shared, not copied.
func chunkOf(batch *vector.Batch) *vector.Batch {
	c := copiers.Get().(*copier)
	defer copiers.Put(c)
	chunk := &vector.Batch{Columns: make([]*vector.Vector, len(batch.Columns)), Len: batch.Count()}
	whole := c.choose(batch)
	for i, column := range batch.Columns {
		if whole && column.ID != 0 {
			chunk.Columns[i] = column
			continue
		}
		c.reset(batch.Columns[i : i+1])
		c.append(c.builders[0], column, whole)
		chunk.Columns[i] = c.builders[0].Pack()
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
	for i := range l.tables {
		if l.tables[i].Full() {
			return false
		}
	}
	return e.fits(&l.memory, l.size(), l.rows, level)
}

// rowBuffer collects rows from all workers: in memory while they fit, and from then on in files.
type rowBuffer struct {
	*execution
	// keys, if there are any, are the columns by which to partition the files, for the level-th time.
	keys  []int
	level int
	// intakes is by worker.
	intakes []intake

	mu sync.Mutex
	chunkList
	overflow *overflow // nil while the rows are in memory
}

// intake is one worker's way into a rowBuffer.
type intake struct {
	smallBatches int
	gathered     *copier // nil while no rows wait
	// spills is the buffer's overflow, once the worker has seen it.
	spills *overflow
}

func (e *execution) newRowBuffer(keys []int, level int) *rowBuffer {
	return &rowBuffer{
		execution: e, keys: keys, level: level, intakes: make([]intake, len(e.workers)),
		chunkList: chunkList{memory: reservation{account: e.Account}},
	}
}

func (b *rowBuffer) stage() *stage {
	return b.newStage(func(w *worker) operator {
		return func(batch *vector.Batch) error { return b.push(w, batch) }
	})
}

func (b *rowBuffer) push(w *worker, batch *vector.Batch) error {
	in, count := &b.intakes[w.index], batch.Count()
	if in.spills != nil {
		return in.spills.add(batch)
	}
	if count >= smallBatch || b.SpillRows > 0 {
		return b.store(w, in, chunkOf(batch))
	}
	if in.smallBatches < directBatches {
		in.smallBatches++
		return b.store(w, in, chunkOf(batch))
	}
	if in.gathered == nil {
		in.gathered = copiers.Get().(*copier)
		in.gathered.reset(batch.Columns)
	}
	if in.gathered.gather(batch) < gatheredBytes && in.gathered.rows+smallBatch <= vector.BatchRows {
		return nil
	}
	return b.flush(w, in)
}

func (b *rowBuffer) flush(w *worker, in *intake) error {
	gathered := in.gathered
	in.gathered = nil
	return b.store(w, in, gathered.pack())
}

func (b *rowBuffer) store(w *worker, in *intake, chunk *vector.Batch) error {
	out, evicted, err := b.keep(chunk)
	in.spills = out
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
	var waiting []*intake
	for i := range b.intakes {
		if b.intakes[i].gathered != nil {
			waiting = append(waiting, &b.intakes[i])
		}
	}
	if len(waiting) > 0 {
		err := b.runPipeline(len(waiting), numbered(len(waiting), func(w *worker) func(int) error {
			return func(i int) error { return b.flush(w, waiting[i]) }
		}))
		if err != nil {
			return err
		}
	}
	if b.overflow == nil {
		return nil
	}
	return b.overflow.finish()
}

// count returns the number of rows, wherever they are. Before finish it only tells whether there are any.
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

// visit passes all rows to see, on the caller's goroutine.
func (b *rowBuffer) visit(see func(chunks []*vector.Batch) error) error {
	if b.overflow == nil {
		return see(b.chunks)
	}
	for _, file := range b.files() {
		if err := b.caller().replay(file, func(batch *vector.Batch) error { return see([]*vector.Batch{batch}) }); err != nil {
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
