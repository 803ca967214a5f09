package txn

import (
	"sync"
	"sync/atomic"

	"tidemark/internal/catalog"
	"tidemark/internal/storage"
	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
	"tidemark/internal/vector/order"
)

// Writer is the one way in for rows: it deals a transaction's batches out to a table's tablets.
type Writer struct {
	tx     *Txn
	schema *catalog.Schema
	router *catalog.Router
	turn   atomic.Uint64
}

// Routed is a copy of a batch, with the rows of each tablet together.
type Routed struct {
	rows   storage.Rows
	shares []storage.Share
}

// Size returns the bytes that the rows occupy.
func (r *Routed) Size() int { return (&vector.Batch{Columns: r.rows}).Size() }

// Writer returns a writer to the given partitions of a table, or to all if they are nil.
func (tx *Txn) Writer(table *catalog.Table, partitions []*catalog.Partition) *Writer {
	if table.Schema.Model == catalog.Unique {
		tx.unique = append(tx.unique, table.ID)
	}
	w := &Writer{tx: tx, schema: table.Schema, router: catalog.NewRouter(table, partitions)}
	w.turn.Store(tx.ID)
	return w
}

type routing struct {
	targets     []uint64
	live, rows  []uint32
	all, chosen vector.Vector
	sorter      order.Sorter
	extractor   vector.Extractor
}

var spareRoutings = sync.Pool{New: func() any { return new(routing) }}

// Route splits the live rows of a batch, which has a valid vector for each column that is Written.
// It is safe for concurrent use. A row that belongs nowhere gives a *catalog.NoPartitionError.
func (w *Writer) Route(batch *vector.Batch) (*Routed, error) {
	r := spareRoutings.Get().(*routing)
	defer spareRoutings.Put(r)
	var err error
	if r.targets, err = w.router.Route(batch, w.turn.Add(1), r.targets); err != nil {
		return nil, err
	}
	copy(vector.Raw(r.all.ResetInt64s(batch.Len)), vector.Raw(r.targets))
	r.live = batch.LiveRows(r.live)
	r.chosen.Gather(&r.all, r.live)
	r.sorter.Sort([]order.Key{{Column: &r.chosen}}, len(r.live))
	r.rows = vector.Resize(r.rows, len(r.live))
	kernel.Gather(r.rows, r.live, r.sorter.Rows)

	routed := &Routed{rows: make(storage.Rows, len(batch.Columns))}
	for position, column := range batch.Columns {
		if w.schema.Columns[position].Written() {
			routed.rows[position] = r.extractor.Extract(column, r.rows)
		}
	}
	for i, to := range r.sorter.Starts[1:] {
		from := r.sorter.Starts[i]
		tablet := w.router.Tablet(int(r.targets[r.rows[from]]))
		routed.shares = append(routed.shares, storage.Share{Tablet: tablet, From: int(from), To: int(to)})
	}
	return routed, nil
}

// Add stages routed rows. They count as later than all that were added before.
func (w *Writer) Add(routed *Routed) error {
	if len(routed.shares) == 0 {
		return nil
	}
	return w.tx.stage.Add(w.schema, routed.rows, routed.shares)
}
