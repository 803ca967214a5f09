// Package chronicle stages the rows that a statement writes to a Unique table a second time, for the table's history.
package chronicle

import (
	"context"
	"sync/atomic"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/storage"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// Clock gives the times of statements, in microseconds. No two are equal, so they order the changes that share a version.
type Clock struct{ last atomic.Int64 }

// Next returns the present, or as soon after it as it takes to be later than all before.
func (c *Clock) Next() int64 { return c.After(time.Time{}) }

// After is Next, and also later than a given time.
func (c *Clock) After(earlier time.Time) int64 {
	for {
		last := c.last.Load()
		if next := max(last+1, time.Now().UnixMicro(), earlier.UnixMicro()+1); c.last.CompareAndSwap(last, next) {
			return next
		}
	}
}

// Origin is what all the changes of a statement have in common.
type Origin struct {
	Time      int64
	Label     string
	Operation catalog.Operation
}

// Recorder collects one statement's rows of a history. One goroutine at a time may use it.
type Recorder struct {
	// Shape is that of the table, whose History the rows have.
	Shape *storage.Shape

	origin      Origin
	partitionOf func(tablet catalog.ID) catalog.ID
	stage       storage.Stage
	// rows counts the changes so far.
	rows int64
}

// New returns a recorder that works until ctx ends. partitionOf gives 0 for a tablet that is gone. The caller must close it.
func New(ctx context.Context, store *storage.Store, shape *storage.Shape, origin Origin, partitionOf func(tablet catalog.ID) catalog.ID) *Recorder {
	return &Recorder{Shape: shape, origin: origin, partitionOf: partitionOf, stage: store.NewStage(ctx, shape.History)}
}

// Add records changes, as a Stage takes them. It shares their columns.
func (r *Recorder) Add(rows storage.Rows, shares []storage.Share) error {
	n, tablets := rows[r.Shape.Table.Schema.Key[0]].Len, r.Shape.Table.History.Tablets
	var numbers, partitions vector.Builder
	numbers.Reset(types.Integral)
	partitions.Reset(types.Integral)
	for i, numbered := 0, numbers.ExtendInts(n); i < n; i++ {
		numbered[i] = r.rows + int64(i) + 1
	}
	r.rows += int64(n)
	owners, ours := partitions.ExtendInts(n), make([]storage.Share, len(shares))
	for i, share := range shares {
		partition := int64(r.partitionOf(share.Tablet))
		if partition == 0 {
			return storage.ErrTabletGone
		}
		for row := share.From; row < share.To; row++ {
			owners[row] = partition
		}
		ours[i] = storage.Share{Tablet: tablets[uint64(share.Tablet)%uint64(len(tablets))], From: share.From, To: share.To}
	}
	return r.stage.Add(r.columns(rows, r.origin.Operation, numbers.Pack(), partitions.Pack()), ours)
}

// Put is Add for the live rows of a borrowed batch, which belong to one tablet.
func (r *Recorder) Put(tablet catalog.ID, batch *vector.Batch) error {
	rows := batch.LiveRows(nil)
	if len(rows) == 0 {
		return nil
	}
	return r.Add(r.Shape.Extract(batch.Columns, rows), []storage.Share{{Tablet: tablet, To: len(rows)}})
}

// Copy records rows that have been staged. Only loose ones still have every change of a key.
func (r *Recorder) Copy(w storage.Write) error {
	for i := range w {
		piece := w[i : i+1]
		if piece.Erases() {
			continue
		}
		if err := piece.EachBatch(r.Shape, func(batch *vector.Batch) error { return r.Put(w.TabletAt(i), batch) }); err != nil {
			return err
		}
	}
	return nil
}

// Emptied records that partitions lose all that was written before the statement.
func (r *Recorder) Emptied(partitions []*catalog.Partition) error {
	if len(partitions) == 0 {
		return nil
	}
	var ids vector.Builder
	ids.Reset(types.Integral)
	for _, partition := range partitions {
		ids.AppendValue(types.IntValue(int64(partition.ID)))
	}
	rows := r.columns(nil, catalog.Truncation, vector.Const(types.Integral, types.IntValue(0), ids.Len()), ids.Pack())
	return r.stage.Add(rows, []storage.Share{{Tablet: r.Shape.Table.History.Tablets[0], To: len(partitions)}})
}

// columns lays out rows of the history. Without changes, the table's columns are NULL.
func (r *Recorder) columns(changes storage.Rows, operation catalog.Operation, numbers, partitions *vector.Vector) storage.Rows {
	schema := r.Shape.History.Table.Schema
	rows := make(storage.Rows, len(schema.Columns))
	for position := range schema.Columns {
		column, value := &schema.Columns[position], types.NullValue()
		switch column.Name {
		case catalog.VersionName:
			continue
		case catalog.HistoryRestored:
		case catalog.HistoryRow:
			rows[position] = numbers
		case catalog.HistoryPartition:
			rows[position] = partitions
		case catalog.HistoryTime:
			value = types.IntValue(types.DateTimeAt(time.UnixMicro(r.origin.Time).UTC(), int(column.Type.Scale)))
		case catalog.HistoryLabel:
			value = types.Value{Bytes: r.origin.Label, Null: r.origin.Label == ""}
		case catalog.HistoryOperation:
			value = types.Value{Bytes: string(operation)}
		default:
			if changes != nil {
				rows[position] = changes[r.Shape.Table.Schema.Position(column.ID-catalog.HistoryIDOffset)]
			}
		}
		if rows[position] == nil {
			rows[position] = vector.Const(column.Type.Class(), value, numbers.Len)
		}
	}
	return rows
}

// Shed is that of storage.Stage.
func (r *Recorder) Shed() error { return r.stage.Shed() }

// Finish hands over the rows.
func (r *Recorder) Finish() (storage.Write, error) { return r.stage.Finish() }

// Close deletes the rows that Finish has not handed over.
func (r *Recorder) Close() { r.stage.Close() }
