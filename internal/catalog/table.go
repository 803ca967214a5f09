package catalog

import (
	"time"

	"tidemark/internal/sql"
)

// Table describes a table. The catalog assigns the IDs in it.
type Table struct {
	ID      ID
	Name    string
	Comment string
	Schema  *Schema
	// Dialect is the one that the table was defined in, and is shown in. Most of its effects are in the other fields.
	Dialect sql.Dialect
	// Created is the time of the log entry that made it.
	Created time.Time
	// Revision counts the changes that could make an AlterTable wrong.
	Revision uint64
	// Rewrite is nil unless the rows are being converted for a change to the table.
	Rewrite *Rewrite
	// Truncations counts the times that the whole table was truncated.
	Truncations uint64

	Partitioning Partitioning
	// PartitionBy holds the positions of the partition columns.
	PartitionBy []int
	// Partitions holds the formal ones, in the order of PlaceOf, as do the other lists. An Unpartitioned table has one.
	Partitions []*Partition
	// Temporary holds those that are reached only by name. They may overlap the formal ones.
	Temporary []*Partition
	// Automatic says that a write adds the partitions that it lacks: a list of one value, or a range of one Period.
	Automatic bool
	Period    string
	// Reserved holds those that were made for writes which have not committed yet.
	Reserved []*Partition
	// Narrowings counts the times that new partitions took values from the default one.
	Narrowings uint64
	// MergeKey, if not 0, is the number of leading key columns by which a query may ask to merge rows
	// across partitions. They include HashBy, and the rest of the key is constant within a partition.
	MergeKey int

	// HashBy holds the positions of the columns that choose a row's bucket. If it is empty, which
	// only a Duplicate table allows, rows go to any bucket.
	HashBy []int
	// HashesKey says that no HASH columns were declared, so that HashBy may change with the key.
	HashesKey bool
	// Random records that the table was declared DISTRIBUTED BY RANDOM.
	Random bool
	// Buckets is how many a new partition gets. AutoBuckets records that the number was left to the server.
	Buckets     int
	AutoBuckets bool

	// History is set if the table's changes are kept, and HistoryOf in the table that has or had them.
	History   *History
	HistoryOf ID

	// Materialized is set if the table holds an asynchronous view.
	Materialized *Materialized
	// RollupJobs lists the latest, in the order that they began.
	RollupJobs []RollupJob
	// Derived is set only in what stands for the rows of a rollup in a scan, to the signature of their layout. Its
	// ID and partitions are those of the rollup's table, and the same key may occur in each of its tablets.
	Derived uint64

	// Properties holds them as they were given, for showing. Their effects are in the other fields.
	Properties map[string]string
}
