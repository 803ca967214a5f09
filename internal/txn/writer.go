package txn

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"tidemark/internal/catalog"
	"tidemark/internal/storage"
	"tidemark/internal/txn/chronicle"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
	"tidemark/internal/vector/order"
)

// Writer is the one way in for rows: it deals a statement's batches out to a table's tablets.
type Writer struct {
	step
	tx     *Txn
	stage  storage.Stage
	router atomic.Pointer[catalog.Router]
	turn   atomic.Uint64
	// grows lets rows add partitions to the table.
	grows bool
	// toAllBuckets sends each row to every bucket of its partition.
	toAllBuckets bool
	clearing     *clearing
	// recorder is nil until rows go to the table's history.
	recorder *chronicle.Recorder
	// generated has the AUTO_INCREMENT values that the statement has made up.
	generated generatedValues
}

// Routed is a copy of a batch, with the rows of each tablet together.
type Routed struct {
	rows   storage.Rows
	shares []storage.Share
}

// Size returns the bytes that the rows occupy.
func (r *Routed) Size() int { return (&vector.Batch{Columns: r.rows}).Size() }

// Writer returns a writer to the given partitions of a table, or to all if they are nil. It works
// until ctx or the statement ends.
func (tx *Txn) Writer(ctx context.Context, table *catalog.Table, partitions []*catalog.Partition) *Writer {
	shape := tx.node.store.Shape(table)
	w := &Writer{step: step{shape: shape, partitions: partitions}, tx: tx, stage: tx.node.store.NewStage(ctx, shape)}
	w.router.Store(shape.Router)
	w.grows = table.Automatic && partitions == nil
	if partitions != nil {
		w.router.Store(catalog.NewRouter(table, partitions))
	}
	if w.stage.Counted = true; shape.History != nil {
		w.keepHistory(ctx)
	}
	w.turn.Store(tx.ID)
	tx.writers = append(tx.writers, w)
	return w
}

// ResolveBy has a rule decide, at the commit, what the rows of a Unique table come to. Call it before
// any are added.
func (w *Writer) ResolveBy(rule Rule) {
	if w.rule = rule; !rule.Reduces() {
		w.stage.KeepEveryRow()
	}
	if w.shape.History != nil {
		w.recordResolved()
	}
}

// ReadAt says that the rows are computed from the live ones that their keys have in a snapshot. If
// any of those has changed by the commit, the rows are dropped, and redo runs under the table's lock.
func (w *Writer) ReadAt(snapshot *Snapshot, redo Redo) { w.readAt, w.redo = snapshot.Version(), redo }

// routing is the live rows of a batch, with those of each tablet together.
type routing struct {
	rows   []uint32
	shares []storage.Share

	targets     []uint64
	live        []uint32
	all, chosen vector.Vector
	sorter      order.Sorter
}

var spareRoutings = sync.Pool{New: func() any { return new(routing) }}

func (w *Writer) route(r *routing, batch *vector.Batch) error {
	router, targets, err := w.place(batch, r.targets)
	if err != nil {
		return err
	}
	r.targets = targets
	r.rows, r.shares = batch.LiveRows(r.rows), r.shares[:0]
	starts := []uint32{0, 1}
	if len(r.rows) != 1 {
		copy(vector.Raw(r.all.ResetInt64s(batch.Len)), vector.Raw(r.targets))
		r.live = append(r.live[:0], r.rows...)
		r.chosen.Gather(&r.all, r.live)
		r.sorter.Sort([]order.Key{{Column: &r.chosen}}, len(r.live))
		kernel.Gather(r.rows, r.live, r.sorter.Rows)
		starts = r.sorter.Starts
	}
	for i, to := range starts[1:] {
		row := r.rows[starts[i]]
		tablets := []catalog.ID{catalog.ID(r.targets[row])}
		if w.toAllBuckets {
			tablets = router.PartitionOf(batch, int(row)).Tablets
		}
		for _, tablet := range tablets {
			r.shares = append(r.shares, storage.Share{Tablet: tablet, From: int(starts[i]), To: int(to)})
		}
	}
	return nil
}

// Write stages the live rows of a batch, which has a valid vector for each column that is Written.
// They count as later than all that were added before. A row that belongs nowhere gives a
// *catalog.NoPartitionError.
func (w *Writer) Write(batch *vector.Batch) error {
	r := spareRoutings.Get().(*routing)
	defer spareRoutings.Put(r)
	if err := w.route(r, batch); err != nil || len(r.rows) == 0 {
		return err
	}
	return w.stage.Put(batch.Columns, r.rows, r.shares)
}

// Route is the part of Write that is safe for concurrent use, and Add is the rest.
func (w *Writer) Route(batch *vector.Batch) (*Routed, error) {
	r := spareRoutings.Get().(*routing)
	defer spareRoutings.Put(r)
	if err := w.route(r, batch); err != nil {
		return nil, err
	}
	return &Routed{rows: w.shape.Extract(batch.Columns, r.rows), shares: slices.Clone(r.shares)}, nil
}

// Shed moves the rows that wait in memory to disk, if they are many.
func (w *Writer) Shed() error {
	if err := w.stage.Shed(); err != nil || w.recorder == nil {
		return err
	}
	return w.recorder.Shed()
}

// Add stages routed rows.
func (w *Writer) Add(routed *Routed) error {
	if len(routed.shares) == 0 {
		return nil
	}
	return w.stage.Add(routed.rows, routed.shares)
}
