package exec

import (
	"math"

	"tidemark/internal/exec/hashtable"
	"tidemark/internal/plan"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

const (
	// maxLeaders bounds the values that a worker keeps of all partitions.
	maxLeaders = 1 << 18
	// A worker stops looking for leaders once it has seen trialRows rows for each rank, and more than
	// trialBatches batches' worth, and dropped fewer than a quarter.
	trialRows, trialBatches = 8, 8
)

// leaders drops, for one worker and before the sort, the rows that cannot rank within a window's Limit.
// For each partition it keeps the best values of the first key in a heap, with the worst of them on top.
type leaders struct {
	limit       int
	order       plan.SortKey
	partitionBy []int
	orderBy     int

	partitions    hashtable.KeySet
	heaps         []int64
	memory        reservation
	seen, dropped int
	done          bool

	keys    []*vector.Vector
	numbers []uint32
	values  []int64
	kept    vector.Mask
	out     thinner
}

// keepLeaders returns a stage that passes to next all the rows of a window's input that it needs.
func (e *execution) keepLeaders(node *plan.Window, next *stage) (_ *stage, free func()) {
	if node.Limit == 0 || node.Limit > maxLeaders {
		return next, func() {}
	}
	all, columns := make([]leaders, len(e.workers)), node.Input.Columns()
	free = func() {
		for i := range all {
			all[i].memory.free()
		}
	}
	return e.newStage(func(w *worker) operator {
		l, push := &all[w.index], next.on(w)
		l.limit, l.order, l.memory = int(node.Limit), node.OrderBy[0], reservation{account: e.Account}
		l.orderBy = plan.IndexOf(columns, l.order.Column)
		var keyTypes []types.Type
		for _, id := range node.PartitionBy {
			position := plan.IndexOf(columns, id)
			l.partitionBy, keyTypes = append(l.partitionBy, position), append(keyTypes, columns[position].Type)
		}
		if len(keyTypes) > 0 {
			l.partitions.Reset(keyTypes)
		}
		return func(batch *vector.Batch) error {
			if layout := batch.Columns[l.orderBy].Layout; l.done || layout != vector.Ints && layout != vector.Floats || !l.number(e, batch) {
				return push(batch)
			}
			return l.out.push(push, batch.Columns, batch.Len, l.narrow(batch))
		}
	}), free
}

// number sets numbers to the partition of each row, unless it is time to give up.
func (l *leaders) number(e *execution, batch *vector.Batch) bool {
	l.numbers = vector.Resize(l.numbers, batch.Len)
	count, size := 1, 0
	if clear(l.numbers); len(l.partitionBy) > 0 {
		l.keys = l.keys[:0]
		for _, position := range l.partitionBy {
			l.keys = append(l.keys, batch.Columns[position])
		}
		l.partitions.Add(l.numbers, l.keys)
		count, size = l.partitions.Len(), l.partitions.Size()
	}
	values := count * l.limit
	futile := l.seen > max(trialRows*values, trialBatches*vector.BatchRows) && 4*l.dropped < l.seen
	if l.done = futile || values > maxLeaders || !e.fits(&l.memory, size+16*values, 0, 0); l.done {
		l.partitions, l.heaps = hashtable.KeySet{}, nil
		l.memory.free()
		return false
	}
	for len(l.heaps) < values {
		l.heaps = append(l.heaps, math.MaxInt64)
	}
	return true
}

// narrow returns the live rows that are NULL, or that fewer than limit rows so far are better than.
func (l *leaders) narrow(batch *vector.Batch) vector.Mask {
	key, flip := batch.Columns[l.orderBy], int64(0)
	if l.order.Descending {
		flip = -1
	}
	var values []int64
	if key.Layout == vector.Ints {
		values = key.Int64s(&l.values)
	} else {
		l.values = vector.Resize(l.values, key.Len)
		for row, value := range vector.As[float64](key) {
			l.values[row] = types.FloatKey(value)
		}
		values = l.values
	}
	l.kept = l.kept.CopyOfLive(batch.Live, batch.Len)
	for row := range l.kept.All() {
		heap, value := l.heaps[int(l.numbers[row])*l.limit:][:l.limit], values[row]^flip
		switch {
		case key.IsNull(row):
		case value > heap[0]:
			l.kept.Unset(row)
			l.dropped++
		default:
			replaceWorst(heap, value)
		}
	}
	l.seen += batch.Count()
	return l.kept
}

func replaceWorst(heap []int64, value int64) {
	at := 0
	for child := 1; child < len(heap); child = 2*at + 1 {
		if child+1 < len(heap) && heap[child+1] > heap[child] {
			child++
		}
		if heap[child] <= value {
			break
		}
		heap[at], at = heap[child], child
	}
	heap[at] = value
}
