package catalog

import (
	"fmt"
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
	// members lists the values of all list partitions, in ascending order.
	members []listMember
}

type listMember struct {
	value     Tuple
	partition int
}

// NewRouter returns a router to the given partitions of the table, or to all if they are nil.
func NewRouter(table *Table, partitions []*Partition) *Router {
	r := &Router{table: table, partitions: table.Among(partitions)}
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

	value, partition := make(Tuple, len(table.PartitionBy)), -1
	for row := range targets {
		if !batch.IsLive(row) {
			continue
		}
		changed := partition < 0
		for i, column := range table.PartitionBy {
			next := batch.Columns[column].Value(row)
			value[i], changed = next, changed || next != value[i]
		}
		if changed {
			if partition = r.find(value); partition < 0 {
				return nil, r.noPartition(row, value)
			}
		}
		targets[row] += uint64(partition * table.Buckets)
	}
	return targets, nil
}

func (r *Router) find(value Tuple) int {
	compare := r.table.CompareTuples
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
		terms[i] = column.Name + " = NULL"
		if !value[i].Null {
			terms[i] = fmt.Sprintf("%s = '%s'", column.Name, types.AppendText(nil, column.Type, value[i]))
		}
	}
	which := "no partition"
	if len(r.partitions) < len(r.table.Partitions) {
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
