package catalog

import (
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// Table describes a table. The catalog assigns the IDs in it.
type Table struct {
	ID      ID
	Name    string
	Comment string
	Schema  *Schema
	// Dialect is the one that the table was defined in, and is shown in. Its effects are in the other fields.
	Dialect sql.Dialect
	// Revision counts the times that the table was altered.
	Revision uint64
	// Truncations counts the times that the whole table was truncated, which changes no Revision.
	Truncations uint64

	Partitioning Partitioning
	// PartitionBy holds the positions of the partition columns.
	PartitionBy []int
	// Partitions is in ascending order under ByRange. An Unpartitioned table has one.
	Partitions []*Partition
	// Automatic says that a write adds the partitions that it lacks, which changes no Revision. They are
	// list partitions of one value each, in ascending order.
	Automatic bool
	// Reserved holds, in the same order, those that were made for writes which have not committed yet.
	Reserved []*Partition
	// MergeKey, if not 0, is the number of leading key columns by which a query may ask to merge rows
	// across partitions. They include HashBy, and the rest of the key is constant within a partition.
	MergeKey int

	// HashBy holds the positions of the columns that choose a row's bucket. If it is empty, which
	// only a Duplicate table allows, rows go to any bucket.
	HashBy []int
	// Random records that the table was declared DISTRIBUTED BY RANDOM.
	Random  bool
	Buckets int

	// Properties holds them as they were given, for showing. Their effects are in the other fields.
	Properties map[string]string
}

// Partitioning is how a row finds its partition.
type Partitioning uint8

// The kinds of partitioning.
const (
	Unpartitioned Partitioning = iota
	ByRange
	ByList
)

// Tuple is a value for each partition column.
type Tuple []types.Value

// Partition is the rows of a table within one range or list.
type Partition struct {
	ID   ID
	Name string
	// Low and High bound a range, [Low, High). NULL is the least value, so a Low of all NULLs is
	// the minimum. A nil High is MAXVALUE.
	Low, High Tuple
	// Values lists the members of a list partition.
	Values []Tuple
	// Tablets has one tablet for each bucket.
	Tablets []ID
}

// Partition returns the named partition.
func (t *Table) Partition(name string) (*Partition, error) {
	for _, partition := range t.Partitions {
		if partition.Name == name {
			return partition, nil
		}
	}
	return nil, sqlerr.New(sqlerr.UnknownPartition, "Unknown partition '%s' in table '%s'", name, t.Name)
}

// CompareTuples orders two values of the partition columns.
func (t *Table) CompareTuples(a, b Tuple) int {
	for i, column := range t.PartitionBy {
		if order := types.Compare(t.Schema.Columns[column].Type.Class(), a[i], b[i]); order != 0 {
			return order
		}
	}
	return 0
}
