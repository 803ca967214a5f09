package catalog

import (
	"fmt"
	"iter"
	"math"
	"math/bits"
	"slices"
	"sort"
	"strings"

	"github.com/zeebo/xxh3"

	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// NoPartitionError says that no partition takes a row of a batch.
type NoPartitionError struct {
	Row    int
	reason string
}

func (e *NoPartitionError) Error() string { return e.reason }

// Router finds the tablet of each row. It is safe for concurrent use.
type Router struct {
	table      *Table
	partitions []*Partition
	// members lists the values of all list partitions in ascending order, unless they are automatic.
	members []listMember
}

type listMember struct {
	value     Tuple
	partition int
}

// NewRouter returns a router to the given partitions of the table, or to all if they are nil.
func NewRouter(table *Table, partitions []*Partition) *Router {
	r := &Router{table: table, partitions: table.Among(partitions)}
	if table.Automatic {
		return r
	}
	for i, partition := range r.partitions {
		for _, value := range partition.Values {
			r.members = append(r.members, listMember{value: value, partition: i})
		}
	}
	slices.SortFunc(r.members, func(a, b listMember) int { return table.CompareTuples(a.value, b.value) })
	return r
}

// Among returns the chosen partitions once each and in the table's order, or all if chosen is nil.
func (t *Table) Among(chosen []*Partition) []*Partition {
	if chosen == nil {
		return t.Partitions
	}
	return slices.DeleteFunc(slices.Clone(t.Partitions), func(p *Partition) bool { return !slices.Contains(chosen, p) })
}

// Tablet returns the tablet that Route calls target.
func (r *Router) Tablet(target int) ID {
	return r.partitions[target/r.table.Buckets].Tablets[target%r.table.Buckets]
}

// Route returns a target for each row of the batch, in buf's memory if it has room. Where the table
// has no hash columns, turn chooses the bucket.
func (r *Router) Route(batch *vector.Batch, turn uint64, buf []uint64) ([]uint64, error) {
	table, targets := r.table, vector.Resize(buf, batch.Len)
	clear(targets)
	if len(table.HashBy) == 0 {
		for row := range targets {
			targets[row] = turn % uint64(table.Buckets)
		}
	} else if table.Buckets > 1 {
		for _, column := range table.HashBy {
			hashColumn(targets, batch.Columns[column])
		}
		for row, hash := range targets {
			targets[row] = bucketOf(hash, table.Buckets)
		}
	}
	if table.Partitioning == Unpartitioned {
		return targets, nil
	}

	for row, partition := range r.partitionsOf(batch) {
		if partition < 0 {
			return nil, r.noPartition(row, r.table.valueAt(batch, row, nil))
		}
		targets[row] += uint64(partition * table.Buckets)
	}
	return targets, nil
}

// valueAt returns a row's values of the partition columns, in buf's memory if it has room.
func (t *Table) valueAt(batch *vector.Batch, row int, buf Tuple) Tuple {
	buf = buf[:0]
	for _, column := range t.PartitionBy {
		buf = append(buf, batch.Columns[column].Value(row))
	}
	return buf
}

// partitionsOf yields each live row and the place of its partition, or -1.
func (r *Router) partitionsOf(batch *vector.Batch) iter.Seq2[int, int] {
	return func(yield func(row, partition int) bool) {
		columns := make([]*vector.Vector, len(r.table.PartitionBy))
		for i, position := range r.table.PartitionBy {
			columns[i] = batch.Columns[position]
		}
		// A batch spans few partitions, so a row is first compared with the last of the same hash.
		var recent [256]struct{ rowAfter, partition int32 }
		var value Tuple
		for row := range batch.Len {
			if !batch.IsLive(row) {
				continue
			}
			var hash uint64
			for _, column := range columns {
				hash = mix(hash, wordOf(column, row))
			}
			known := &recent[hash>>56]
			if known.rowAfter == 0 || vector.CompareRows(columns, row, columns, int(known.rowAfter-1)) != 0 {
				value = r.table.valueAt(batch, row, value)
				known.rowAfter, known.partition = int32(row+1), int32(r.find(value))
			}
			if !yield(row, int(known.partition)) {
				return
			}
		}
	}
}

// Unplaced returns the distinct values in a batch that no partition of an Automatic table takes yet.
// A row with a value that none can take gives a *NoPartitionError.
func (r *Router) Unplaced(batch *vector.Batch) (values []Tuple, err error) {
	var value Tuple
	for row, partition := range r.partitionsOf(batch) {
		if partition >= 0 {
			continue
		}
		value = r.table.valueAt(batch, row, value)
		if long := slices.IndexFunc(value, func(v types.Value) bool { return len(v.Bytes) > MaxPartitionValue }); long >= 0 {
			return nil, &NoPartitionError{Row: row, reason: fmt.Sprintf("column '%s': %s is longer than the %d bytes that can name a partition",
				r.table.Schema.Columns[r.table.PartitionBy[long]].Name, types.Quote(value[long].Bytes), MaxPartitionValue)}
		}
		if at, found := slices.BinarySearchFunc(values, value, r.table.CompareTuples); !found {
			values = slices.Insert(values, at, slices.Clone(value))
		}
	}
	return values, nil
}

// With returns a router to more partitions of an Automatic table. Its targets are other numbers.
func (r *Router) With(more []*Partition) *Router {
	return &Router{table: r.table, partitions: r.table.joined(r.partitions, more)}
}

func (r *Router) find(value Tuple) int {
	compare := r.table.CompareTuples
	if r.table.Automatic {
		if at, found := r.table.search(r.partitions, value); found {
			return at
		}
		return -1
	}
	if r.table.Partitioning == ByList {
		i, found := slices.BinarySearchFunc(r.members, value, func(m listMember, v Tuple) int { return compare(m.value, v) })
		if !found {
			return -1
		}
		return r.members[i].partition
	}
	i := sort.Search(len(r.partitions), func(i int) bool { return compare(r.partitions[i].Low, value) > 0 }) - 1
	if i < 0 || r.partitions[i].High != nil && compare(value, r.partitions[i].High) >= 0 {
		return -1
	}
	return i
}

func (r *Router) noPartition(row int, value Tuple) error {
	terms := make([]string, len(value))
	for i, position := range r.table.PartitionBy {
		column := &r.table.Schema.Columns[position]
		name := strings.TrimPrefix(column.Name, HiddenPrefix)
		terms[i] = name + " = NULL"
		if !value[i].Null {
			terms[i] = fmt.Sprintf("%s = '%s'", name, types.AppendText(nil, column.Type, value[i]))
		}
	}
	which := "no partition"
	if r.table.Automatic || len(r.partitions) < len(r.table.Partitions) {
		which = "no partition among those named"
	}
	reason := fmt.Sprintf("%s of table '%s' takes %s", which, r.table.Name, strings.Join(terms, ", "))
	return &NoPartitionError{Row: row, reason: reason}
}

func bucketOf(hash uint64, buckets int) uint64 {
	bucket, _ := bits.Mul64(hash, uint64(buckets))
	return bucket
}

// HashRows returns the hash of each row of the columns, in buf's memory if it has room. The rows of a
// tablet share its leading bits.
func HashRows(buf []uint64, columns []*vector.Vector) []uint64 {
	hashes := vector.Resize(buf, columns[0].Len)
	clear(hashes)
	for _, column := range columns {
		hashColumn(hashes, column)
	}
	return hashes
}

// hashColumn folds a column into hashes. Stored rows were placed by it, so it must never change,
// nor depend on the layout of the vector.
func hashColumn(hashes []uint64, v *vector.Vector) {
	if v.Layout == vector.Ints && v.Nulls == nil {
		for row, hash := range hashes {
			hashes[row] = mix(hash, uint64(v.Int(row)))
		}
		return
	}
	for row, hash := range hashes {
		hashes[row] = mix(hash, wordOf(v, row))
	}
}

func wordOf(v *vector.Vector, row int) uint64 {
	switch {
	case v.IsNull(row):
		return 0
	case v.Layout >= vector.Strings:
		return xxh3.Hash(v.Bytes(row))
	case v.Layout != vector.Floats:
		wide := v.Wide(row)
		if small, fits := wide.Int64(); fits {
			return uint64(small)
		}
		return mix(uint64(wide.Hi), wide.Lo)
	case v.Float(row) == 0 || math.IsNaN(v.Float(row)):
		return 0
	default:
		return math.Float64bits(v.Float(row))
	}
}

func mix(hash, word uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	hash = (hash ^ word) * odd
	return (hash ^ hash>>32) * odd
}
