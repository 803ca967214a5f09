package exec

import (
	"slices"
	"sort"

	"tidemark/internal/exec/analytic"
	"tidemark/internal/exec/spill"
	"tidemark/internal/expr"
	"tidemark/internal/function/window"
	"tidemark/internal/plan"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

const (
	// taskRows is the fewest rows, in whole partitions, that a worker takes if there are more.
	taskRows = 2 * vector.BatchRows
	// blocksPerChunk keeps the blocks of wide rows small, since each call may decode its own.
	blocksPerChunk = 8
)

// windowing is the shared state of a window. The input is sorted by partition and order, and passes
// through a queue of blocks, which spill. Workers take whole partitions off the queue, and the calls
// read each by position, so that none has to fit in memory.
type windowing struct {
	*execution
	// inputs is how many of the leading columns are passed on. The others are arguments.
	inputs               int
	partitionBy, orderBy []int
	calls                []analytic.Call
	chunkBytes           int
	next                 *stage

	blocks *blockStore
	queue  []queuedBlock
	bounds analytic.Bounds
	// lastKeys holds the keys of the last row that was queued.
	lastKeys []*vector.Vector
	// cuts holds the position of the first row that is yet to be emitted, and the end of each task.
	cuts       []int
	evaluators []*windowWorker
}

// queuedBlock is a block and the position of its first row among all sorted rows.
type queuedBlock struct {
	*block
	start int
}

func (e *execution) window(node *plan.Window, next *stage) error {
	columns := node.Input.Columns()
	exprs := make([]expr.Expr, len(columns))
	for i, column := range columns {
		exprs[i] = expr.NewColumn(column.ID, "", column.Type)
	}
	v := &windowing{
		execution: e, inputs: len(columns), next: next, blocks: e.newBlockStore(),
		cuts: []int{0}, evaluators: make([]*windowWorker, len(e.workers)),
	}
	defer v.free()
	for _, c := range node.Calls {
		if c.Frame.Range && len(node.OrderBy) == 0 {
			c.Frame = window.WholePartition // all rows are peers
		}
		v.calls = append(v.calls, placeCall(c, &exprs))
	}
	var keys []plan.SortKey
	for _, id := range node.PartitionBy {
		keys = append(keys, plan.SortKey{Column: id, NullsFirst: true})
	}
	by, classes := newOrdering(append(keys, node.OrderBy...), columns), make([]types.Class, len(exprs))
	v.partitionBy, v.orderBy = by.positions[:len(keys)], by.positions[len(keys):]
	for i, value := range exprs {
		classes[i] = value.Type().Class()
	}

	s := e.newRowSorter(by, classes, plan.NoLimit)
	defer s.free()
	v.chunkBytes = s.chunkBytes
	input, free := e.keepLeaders(node, s.input())
	defer free()
	if err := e.evaluate(node.Input, exprs, input); err != nil {
		return err
	}
	if err := s.finish(v.take); err != nil {
		return err
	}
	s.free()
	if end := v.bounds.Len(); end > v.cuts[len(v.cuts)-1] {
		v.cuts = append(v.cuts, end)
	}
	return v.emit()
}

// placeCall finds the arguments that a call reads among exprs, or adds them.
func placeCall(c plan.WindowCall, exprs *[]expr.Expr) analytic.Call {
	placed := analytic.Call{Function: c.Function, Aggregate: c.Aggregate, Frame: c.Frame}
	for i, arg := range c.Args {
		if c.Function != nil && !slices.Contains(c.Function.Inputs, i) {
			continue
		}
		at := slices.IndexFunc(*exprs, func(known expr.Expr) bool { return expr.Equal(known, arg) })
		if at < 0 {
			at, *exprs = len(*exprs), append(*exprs, arg)
		}
		placed.Args = append(placed.Args, at)
	}
	return placed
}

func (v *windowing) free() {
	v.blocks.free()
	for _, evaluator := range v.evaluators {
		if evaluator != nil {
			evaluator.memory.free()
		}
	}
}

// markedBlock is a block, with the rows that start a partition and those that start a group of peers.
// Its first row is unmarked if it is the first of a chunk.
type markedBlock struct {
	*block
	partitions, peers vector.Mask
}

// take queues sorted chunks, and emits the partitions that have ended once each worker can have some.
func (v *windowing) take(chunks []*chunk) error {
	chunks = slices.DeleteFunc(slices.Clone(chunks), func(c *chunk) bool { return len(c.rows) == 0 })
	marked := make([][]markedBlock, len(chunks))
	err := v.inParallel(len(chunks), func(_ *worker, i int) (err error) {
		marked[i], err = v.mark(chunks[i])
		return err
	})
	if err != nil {
		return err
	}
	for i, c := range chunks {
		v.continueWith(c, marked[i][0])
		for _, b := range marked[i] {
			v.enqueue(b)
		}
	}
	if len(v.cuts) <= len(v.workers) {
		return nil
	}
	return v.emit()
}

// mark turns a chunk into blocks.
func (v *windowing) mark(c *chunk) ([]markedBlock, error) {
	var blocks []markedBlock
	var scratch []int64
	size := min(len(c.rows)*(v.chunkBytes/blocksPerChunk)/c.store.size()+1, vector.BatchRows)
	if v.SpillRows > 0 {
		size = min(size, len(c.rows)/blocksPerChunk+2)
	}
	for from := 0; from < len(c.rows); from += size {
		c.writer.rows = c.rows[from:min(from+size, len(c.rows))]
		columns, rows := c.writer.gather(c.columns), len(c.writer.rows)
		b := markedBlock{partitions: vector.NewMask(rows), peers: vector.NewMask(rows)}
		markAll := func(starts vector.Mask, positions []int) {
			for _, position := range positions {
				analytic.MarkChanges(starts, columns[position], &scratch)
				if all := c.columns[position]; from > 0 && vector.Compare(all, int(c.rows[from-1]), all, int(c.rows[from])) != 0 {
					starts.Set(0)
				}
			}
		}
		markAll(b.partitions, v.partitionBy)
		markAll(b.peers, v.orderBy)
		var err error
		// The masks live on in the bounds, which double as they grow.
		if b.block, err = v.blocks.put(&c.writer, columns, rows/2); err != nil {
			return nil, err
		}
		blocks = append(blocks, b)
	}
	return blocks, nil
}

// continueWith marks the first row of a chunk, by the last of the one before.
func (v *windowing) continueWith(c *chunk, first markedBlock) {
	before := v.lastKeys
	v.lastKeys = nil
	for i, position := range slices.Concat(v.partitionBy, v.orderBy) {
		column := c.columns[position]
		v.lastKeys = append(v.lastKeys, vector.Const(column.Class(), column.Value(int(c.rows[len(c.rows)-1])), 1))
		switch {
		case before == nil || vector.Compare(column, int(c.rows[0]), before[i], 0) == 0:
		case i < len(v.partitionBy):
			first.partitions.Set(0)
		default:
			first.peers.Set(0)
		}
	}
}

func (v *windowing) enqueue(b markedBlock) {
	start := v.bounds.Len()
	v.queue = append(v.queue, queuedBlock{b.block, start})
	v.bounds.Append(b.partitions, b.peers, b.rows)
	least := taskRows
	if v.SpillRows > 0 {
		least = v.SpillRows
	}
	if end := v.bounds.NextPartition(max(start, v.cuts[len(v.cuts)-1]+least)); end < v.bounds.Len() {
		v.cuts = append(v.cuts, end)
	}
}

// emit pushes the rows of all tasks on, and takes them off the queue.
func (v *windowing) emit() error {
	tasks := len(v.cuts) - 1
	err := v.inParallel(tasks, func(w *worker, task int) error {
		if v.evaluators[w.index] == nil {
			v.evaluators[w.index] = v.newWorker(w)
		}
		return v.evaluators[w.index].emit(v.cuts[task], v.cuts[task+1])
	})
	end := v.cuts[tasks]
	done := 0
	for ; done < len(v.queue) && v.queue[done].start+v.queue[done].rows <= end; done++ {
		v.blocks.drop(v.queue[done].block)
	}
	v.queue, v.cuts = slices.Delete(v.queue, 0, done), append(v.cuts[:0], end)
	v.bounds.Forget(end)
	return err
}

// windowWorker computes the calls for one worker, and is their analytic.Source.
type windowWorker struct {
	shared          *windowing
	worker          *worker
	evaluator       *analytic.Evaluator
	memory          reservation
	reader          spill.Reader
	slices, results []*vector.Vector
	out             vector.Batch
}

func (v *windowing) newWorker(w *worker) *windowWorker {
	o := &windowWorker{shared: v, worker: w, memory: reservation{account: v.Account}, slices: vector.NewVectors(v.inputs)}
	o.evaluator, o.results = analytic.NewEvaluator(v.calls, &v.bounds, o), vector.NewVectors(len(v.calls))
	return o
}

// Block implements analytic.Source.
func (o *windowWorker) Block(position int, reader *spill.Reader) (batch *vector.Batch, start int, err error) {
	queue := o.shared.queue
	b := queue[sort.Search(len(queue), func(i int) bool { return queue[i].start > position })-1]
	batch, err = o.shared.blocks.read(reader, b.block)
	return batch, b.start, err
}

// Continue implements analytic.Source.
func (o *windowWorker) Continue(bytes int) error {
	if err := o.memory.cover(bytes); err != nil {
		return err
	}
	return o.worker.step()
}

// emit pushes on the rows from..to, which are whole partitions.
func (o *windowWorker) emit(from, to int) error {
	for from < to {
		batch, start, err := o.Block(from, &o.reader)
		if err != nil {
			return err
		}
		end := min(to, start+batch.Len)
		for i, column := range o.slices {
			column.Slice(batch.Columns[i], from-start, end-start)
		}
		results, err := o.evaluator.Evaluate(from, end)
		if err != nil {
			return err
		}
		o.out.Columns, o.out.Len = append(o.out.Columns[:0], o.slices...), end-from
		for i, result := range results {
			if result.Rows != nil {
				o.results[i].Refer(result.Vector, result.Rows)
				result.Vector = o.results[i]
			}
			o.out.Columns = append(o.out.Columns, result.Vector)
		}
		if err := o.shared.next.on(o.worker)(&o.out); err != nil {
			return err
		}
		from = end
	}
	return nil
}
