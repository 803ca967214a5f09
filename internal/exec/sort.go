package exec

import (
	"math"

	"tidemark/internal/plan"
	"tidemark/internal/types"
	"tidemark/internal/vector"
	"tidemark/internal/vector/order"
)

// minSurplus is the fewest rows beyond its limit that a top-N collects before it sorts again.
const minSurplus = 1024

// ordering is a sort's keys, with the position of each among the columns.
type ordering struct {
	keys      []plan.SortKey
	positions []int
}

// first returns the leading rows of columns in order, no more than limit of them.
func (o *ordering) first(sorter *order.Sorter, columns []*vector.Vector, rows int, limit int64) []uint32 {
	keys := make([]order.Key, len(o.keys))
	for i, key := range o.keys {
		keys[i] = order.Key{Column: columns[o.positions[i]], Descending: key.Descending, NullsLast: !key.NullsFirst}
	}
	sorter.Sort(keys, rows)
	return sorter.Rows[:min(int64(rows), limit)]
}

func (e *execution) sort(node *plan.Sort, next *stage) error {
	limit, columns := node.Limit, node.Input.Columns()
	switch limit {
	case 0:
		return nil
	case plan.NoLimit:
		limit = math.MaxInt64
	}
	by, classes := &ordering{keys: node.Keys}, make([]types.Class, len(columns))
	for _, key := range node.Keys {
		by.positions = append(by.positions, positionOf(columns, key.Column))
	}
	for i, column := range columns {
		classes[i] = column.Type.Class()
	}
	stores := e.newRowStores(classes, order.BytesPerRow)
	defer stores.free()
	err := e.produce(node.Input, e.newStage(func(w *worker) operator {
		return (&topRows{ordering: by, limit: limit, stores: stores, worker: w}).push
	}))
	if err != nil {
		return err
	}

	w := e.caller()
	store, err := stores.merge(w)
	if err != nil {
		return err
	}
	if err := e.occupy(store.rows); err != nil {
		return err
	}
	views, out := store.views(), gatherer{}
	rows := by.first(new(order.Sorter), views, store.rows, limit)
	return w.eachRange(len(rows), func(from, to int) error {
		out.rows = rows[from:to]
		return next.on(w)(&vector.Batch{Columns: out.gather(views), Len: to - from})
	})
}

// topRows collects one worker's rows for a sort. Whenever it has twice the limit it keeps the
// better half, and from then on admits only rows that come before the last of those.
type topRows struct {
	*ordering
	limit  int64
	stores *rowStores
	worker *worker
	sorter order.Sorter
	// bound holds one row, of the keys. It is nil until rows have been discarded.
	bound      []*vector.Vector
	candidates vector.Mask
}

func (t *topRows) push(batch *vector.Batch) error {
	store, live := t.stores.of(t.worker), batch.Live
	if t.bound != nil {
		if live = t.admit(batch); !live.Any() {
			return nil
		}
	}
	if err := store.add(batch.Columns, batch.Len, live); err != nil {
		return err
	}
	if int64(store.rows)-t.limit < max(t.limit, minSurplus) {
		return nil
	}
	defer store.free()
	views, kept := store.views(), t.stores.newStore()
	t.stores.byWorker[t.worker.index] = kept
	rows := t.first(&t.sorter, views, store.rows, t.limit)
	t.bound = t.bound[:0]
	for _, position := range t.positions {
		column := views[position]
		t.bound = append(t.bound, vector.Const(column.Class(), column.Value(int(rows[len(rows)-1])), 1))
	}
	return kept.addRows(views, rows)
}

// admit returns the live rows that come before the bound.
func (t *topRows) admit(batch *vector.Batch) vector.Mask {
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
		if !t.precedesBound(batch.Columns, row) {
			t.candidates.Unset(row)
		}
	}
	return t.candidates
}

func (t *topRows) precedesBound(columns []*vector.Vector, row int) bool {
	for i, key := range t.keys {
		column, bound := columns[t.positions[i]], t.bound[i]
		if null := column.IsNull(row); null != bound.IsNull(0) {
			return null == key.NullsFirst
		}
		if order := vector.Compare(column, row, bound, 0); order != 0 {
			return order > 0 == key.Descending
		}
	}
	return false
}
