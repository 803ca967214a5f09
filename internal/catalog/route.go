package catalog

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"sync"

	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// NoPartitionError says that no partition takes a row of a batch.
type NoPartitionError struct {
	// Immutable is set if the row has a partition, which takes no rows.
	Immutable bool
	reason    string
}

func (e *NoPartitionError) Error() string { return e.reason }

// Router finds the tablet of each row. Making one costs nothing for each partition. It is safe for concurrent use.
type Router struct {
	table *Table
	// partitions is the table's formal or temporary ones, and reserved those that a writer holds.
	partitions, reserved []*Partition
	// named, if not nil, has the only ones that take rows.
	named map[ID]bool
	// mutable tells of the partitions that have no properties of their own.
	mutable bool
	// members returns in ascending order the values of list partitions that are not the least of theirs.
	members func() []listMember
}

type listMember struct {
	value     Tuple
	partition *Partition
}

// NewRouter returns a router to the given partitions of the table, or to all formal ones if they are nil.
func NewRouter(table *Table, named []*Partition) *Router {
	r := &Router{table: table, partitions: *table.list(len(named) > 0 && named[0].Temporary), mutable: table.Mutable(&Partition{})}
	if named != nil {
		r.named = make(map[ID]bool, len(named))
		for _, partition := range named {
			r.named[partition.ID] = true
		}
	}
	r.members = sync.OnceValue(r.listMembers)
	return r
}

// ReservingRouter returns a router to the formal partitions and all reserved ones.
func (t *Table) ReservingRouter() *Router {
	r := NewRouter(t, nil)
	r.reserved = t.Reserved
	return r
}

// Holding returns a router to the partitions that its table has by now, to the reserved ones that it
// had, and to more.
func (r *Router) Holding(now *Table, more []*Partition) *Router {
	id := func(p *Partition) ID { return p.ID }
	// One that has been published since may have been dropped, too.
	kept := without(r.reserved, without(r.reserved, now.Reserved, id), id)
	next := NewRouter(r.table, nil)
	next.partitions, next.reserved = now.Partitions, now.joined(kept, without(more, kept, id))
	return next
}

func (r *Router) listMembers() (members []listMember) {
	for _, partition := range r.partitions {
		for _, value := range partition.Values[min(1, len(partition.Values)):] {
			members = append(members, listMember{value: value, partition: partition})
		}
	}
	slices.SortFunc(members, func(a, b listMember) int { return r.table.CompareTuples(a.value, b.value) })
	return members
}

// Find returns the partition that a value belongs to, or nil.
func (r *Router) Find(value Tuple) *Partition {
	table := r.table
	if partition := table.holder(r.partitions, value); partition != nil {
		return partition
	}
	if partition := table.holder(r.reserved, value); partition != nil || table.Partitioning == ByRange {
		return partition
	}
	members := r.members()
	if at, found := slices.BinarySearchFunc(members, value, func(m listMember, v Tuple) int { return table.CompareTuples(m.value, v) }); found {
		return members[at].partition
	}
	if n := len(r.partitions); n > 0 && r.partitions[n-1].Default {
		return r.partitions[n-1]
	}
	return nil
}

// PartitionOf returns the partition that one row of a batch belongs to, or nil.
func (r *Router) PartitionOf(batch *vector.Batch, row int) *Partition {
	if r.table.Partitioning == Unpartitioned {
		return r.partitions[0]
	}
	return r.Find(r.table.valueAt(batch, row, nil))
}

// NewBatch returns a batch with room for the table's columns, as a Router takes it.
func (t *Table) NewBatch() *vector.Batch {
	return &vector.Batch{Columns: make([]*vector.Vector, len(t.Schema.Columns))}
}

// FirstOutside returns the first live row that does not belong to a partition, or -1.
func (r *Router) FirstOutside(batch *vector.Batch, partition *Partition) int {
	for run, found := range r.runsOf(batch) {
		if found != partition {
			return run.from
		}
	}
	return -1
}

// Route returns the ID of the tablet to which each live row of the batch is written, in buf's memory if it
// has room. Where the table has no hash columns, turn chooses the bucket.
func (r *Router) Route(batch *vector.Batch, turn uint64, buf []uint64) ([]uint64, error) {
	targets, refused := r.locate(batch, turn, buf, true)
	if refused >= 0 {
		return nil, r.refusal(batch, refused)
	}
	return targets, nil
}

// Locate is Route for a reader. A row that belongs to no partition gets 0.
func (r *Router) Locate(batch *vector.Batch, buf []uint64) []uint64 {
	targets, _ := r.locate(batch, 0, buf, false)
	return targets
}

// locate also returns the row at which a write has stopped, or -1.
func (r *Router) locate(batch *vector.Batch, turn uint64, buf []uint64, writes bool) (targets []uint64, refused int) {
	table, targets := r.table, vector.Resize(buf, batch.Len)
	clear(targets)
	if table.Partitioning != Unpartitioned || len(r.partitions[0].Tablets) > 1 {
		for _, column := range table.HashBy {
			hashColumn(targets, batch.Columns[column])
		}
	}
	for run, partition := range r.runsOf(batch) {
		targets := targets[run.from:run.to]
		switch {
		case writes && !r.takesRows(partition):
			if row := firstLive(batch, run); row >= 0 {
				return nil, row
			}
		case partition == nil:
			clear(targets)
		case len(table.HashBy) == 0:
			tablet := uint64(partition.Tablets[turn%uint64(len(partition.Tablets))])
			for row := range targets {
				targets[row] = tablet
			}
		default:
			for row, hash := range targets {
				targets[row] = uint64(partition.Tablets[bucketOf(hash, len(partition.Tablets))])
			}
		}
	}
	return targets, -1
}

func (r *Router) takesRows(partition *Partition) bool {
	return partition != nil && (r.named == nil || r.named[partition.ID]) &&
		(partition.Properties == nil && r.mutable || r.table.Mutable(partition))
}

// valueAt returns a row's values of the partition columns, in buf's memory if it has room.
func (t *Table) valueAt(batch *vector.Batch, row int, buf Tuple) Tuple {
	buf = buf[:0]
	for _, column := range t.PartitionBy {
		buf = append(buf, batch.Columns[column].Value(row))
	}
	return buf
}

// rowRun is the rows from..to of a batch.
type rowRun struct{ from, to int }

func firstLive(batch *vector.Batch, run rowRun) int {
	for row := run.from; row < run.to; row++ {
		if batch.IsLive(row) {
			return row
		}
	}
	return -1
}

// runsOf yields runs of a batch that cover its live rows, each with the partition of those in it, or nil.
func (r *Router) runsOf(batch *vector.Batch) iter.Seq2[rowRun, *Partition] {
	return func(yield func(rowRun, *Partition) bool) {
		if r.table.Partitioning == Unpartitioned {
			yield(rowRun{to: batch.Len}, r.partitions[0])
			return
		}
		finder := partitionFinder{router: r, batch: batch, columns: make([]*vector.Vector, len(r.table.PartitionBy))}
		for i, position := range r.table.PartitionBy {
			finder.columns[i] = batch.Columns[position]
		}
		for row := 0; row < batch.Len; {
			if !batch.IsLive(row) {
				row++
				continue
			}
			partition := finder.find(row)
			run := rowRun{from: row, to: finder.runEnd(row+1, partition)}
			if row = run.to; !yield(run, partition) {
				return
			}
		}
	}
}

// partitionFinder finds the partitions of one batch's rows.
type partitionFinder struct {
	router  *Router
	batch   *vector.Batch
	columns []*vector.Vector
	value   Tuple
	// A batch spans few partitions, so a row is first compared with the last of the same hash.
	recent [256]struct {
		rowAfter  int
		partition *Partition
	}
}

func (f *partitionFinder) find(row int) *Partition {
	var hash uint64
	for _, column := range f.columns {
		hash = mix(hash, wordOf(column, row))
	}
	known := &f.recent[hash>>56]
	if known.rowAfter == 0 || vector.CompareRows(f.columns, row, f.columns, known.rowAfter-1) != 0 {
		f.value = f.router.table.valueAt(f.batch, row, f.value)
		known.rowAfter, known.partition = row+1, f.router.Find(f.value)
	}
	return known.partition
}

// runEnd passes the rows from a given one on that are quickly seen to be in a partition's range.
func (f *partitionFinder) runEnd(row int, partition *Partition) int {
	column := f.columns[0]
	if partition == nil || len(partition.Low) != 1 || column.Layout != vector.Ints || column.Nulls != nil {
		return row
	}
	low, high, fits := int64(math.MinInt64), int64(math.MaxInt64), true
	if !partition.Low[0].Null {
		low, fits = partition.Low[0].Int.Int64()
	}
	if partition.High != nil && fits {
		high, fits = partition.High[0].Int.Int64()
	}
	for fits && row < f.batch.Len && low <= column.Int(row) && column.Int(row) < high {
		row++
	}
	return row
}

// Unplaced returns a value for each partition that an Automatic table lacks for the rows of a batch.
// A row with a value that none can take gives a *NoPartitionError.
func (r *Router) Unplaced(batch *vector.Batch) (values []Tuple, err error) {
	var wanted []*Partition
	var value Tuple
	table := r.table
	for run, partition := range r.runsOf(batch) {
		if partition != nil {
			continue
		}
		if value = table.valueAt(batch, run.from, value); table.holder(wanted, value) != nil {
			continue
		}
		if long := slices.IndexFunc(value, func(v types.Value) bool { return len(v.Bytes) > MaxPartitionValue }); long >= 0 {
			return nil, &NoPartitionError{reason: fmt.Sprintf("column '%s': %s is longer than the %d bytes that can name a partition",
				table.Schema.Columns[table.PartitionBy[long]].Name, types.Quote(value[long].Bytes), MaxPartitionValue)}
		}
		partition = table.partitionFor(value, r.partitions, r.reserved)
		wanted, values = slices.Insert(wanted, table.PlaceOf(wanted, partition), partition), append(values, slices.Clone(value))
	}
	return values, nil
}

// ValueText spells a row's values of the partition columns, for a message.
func (t *Table) ValueText(batch *vector.Batch, row int) string {
	terms := make([]string, len(t.PartitionBy))
	for i, value := range t.valueAt(batch, row, nil) {
		column := &t.Schema.Columns[t.PartitionBy[i]]
		name := strings.TrimPrefix(column.Name, HiddenPrefix)
		if terms[i] = name + " = NULL"; !value.Null {
			terms[i] = name + " = " + types.Quote(string(types.AppendText(nil, column.Type, value)))
		}
	}
	return strings.Join(terms, ", ")
}

func (r *Router) refusal(batch *vector.Batch, row int) error {
	table, partition, which := r.table, r.PartitionOf(batch, row), "no partition"
	if partition != nil && (r.named == nil || r.named[partition.ID]) {
		return table.Immutable(partition)
	}
	if r.named != nil {
		which = "no partition among those named"
	}
	return &NoPartitionError{reason: fmt.Sprintf("%s of table '%s' takes %s", which, table.Name, table.ValueText(batch, row))}
}

// Immutable returns the error for a write to a partition that is not Mutable.
func (t *Table) Immutable(partition *Partition) error {
	return &NoPartitionError{Immutable: true, reason: fmt.Sprintf(`partition '%s' of table '%s' has "%s" = "false", so its rows cannot change`,
		partition.Name, t.Name, MutableProperty)}
}
