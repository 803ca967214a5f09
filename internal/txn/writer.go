package txn

import (
	"sync"
	"sync/atomic"

	"tidemark/internal/catalog"
	"tidemark/internal/storage"
	"tidemark/internal/vector"
	"tidemark/internal/vector/order"
)

// Writer is the one way in for rows: it deals a transaction's batches out to a table's tablets.
type Writer struct {
	tx     *Txn
	schema *catalog.Schema
	router *catalog.Router
	turn   atomic.Uint64
}

// Routed is a copy of a batch, split by tablet.
type Routed struct {
	shares []share
}

type share struct {
	tablet catalog.ID
	rows   storage.Rows
}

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

	routed := new(Routed)
	for i, end := range r.sorter.Starts[1:] {
		r.rows = r.rows[:0]
		for _, at := range r.sorter.Rows[r.sorter.Starts[i]:end] {
			r.rows = append(r.rows, r.live[at])
		}
		rows := make(storage.Rows, len(batch.Columns))
		for position, column := range batch.Columns {
			if w.schema.Columns[position].Written() {
				rows[position] = r.extractor.Extract(column, r.rows)
			}
		}
		routed.shares = append(routed.shares, share{tablet: w.router.Tablet(int(r.targets[r.rows[0]])), rows: rows})
	}
	return routed, nil
}

// Add stages routed rows. They count as later than all that were added before.
func (w *Writer) Add(routed *Routed) error {
	for _, share := range routed.shares {
		if err := w.tx.stage.Add(share.tablet, w.schema, share.rows); err != nil {
			return err
		}
	}
	return nil
}
