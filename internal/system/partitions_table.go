package system

import (
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/ddl"
	"tidemark/internal/listing"
	"tidemark/internal/storage"
	"tidemark/internal/types"
)

// tablePart is a partition, or the whole of a table that is not partitioned.
type tablePart struct {
	relation
	partition *catalog.Partition
	ordinal   int
}

func (p tablePart) isWhole() bool { return p.table.Partitioning == catalog.Unpartitioned }

func partitionsTable(r *Request) listing.Listing {
	used := func(p tablePart) storage.Usage { return r.usageOf(p.partition) }
	return perRelation(r, namingTable(
		listing.Text("PARTITION_NAME", func(p tablePart) string { return p.partition.Name }).NullIf(tablePart.isWhole),
		listing.Null[tablePart]("SUBPARTITION_NAME", types.Varchar),
		listing.Int("PARTITION_ORDINAL_POSITION", func(p tablePart) int { return p.ordinal }).NullIf(tablePart.isWhole),
		listing.Null[tablePart]("SUBPARTITION_ORDINAL_POSITION", types.BigInt),
		listing.Flag("PARTITION_METHOD", "RANGE", "LIST", func(p tablePart) bool { return p.table.Partitioning == catalog.ByRange }).
			NullIf(tablePart.isWhole),
		listing.Null[tablePart]("SUBPARTITION_METHOD", types.Varchar),
		listing.TextOrNull("PARTITION_EXPRESSION", func(p tablePart) string { return namesOf(p.table, p.table.PartitionBy) }),
		listing.Null[tablePart]("SUBPARTITION_EXPRESSION", types.Varchar),
		listing.Text("PARTITION_DESCRIPTION", func(p tablePart) string { return ddl.ValuesText(p.table, p.partition, r.Session.Mode()) }).
			NullIf(func(p tablePart) bool { return p.isWhole() || p.partition.Default }),
		listing.Int("TABLE_ROWS", func(p tablePart) int64 { return used(p).Rows }),
		listing.Int("AVG_ROW_LENGTH", func(p tablePart) int64 { return bytesPerRow(used(p)) }),
		listing.Int("DATA_LENGTH", func(p tablePart) int64 { return used(p).Bytes }),
		listing.Null[tablePart]("MAX_DATA_LENGTH", types.BigInt),
		listing.FixedInt[tablePart]("INDEX_LENGTH", 0),
		listing.FixedInt[tablePart]("DATA_FREE", 0),
		listing.Time("CREATE_TIME", r.Zone, func(p tablePart) time.Time { return p.table.Created }),
		listing.Time("UPDATE_TIME", r.Zone, func(p tablePart) time.Time { return r.lastWrite(p.partition) }),
		listing.Null[tablePart]("CHECK_TIME", types.DateTime),
		listing.Null[tablePart]("CHECKSUM", types.BigInt),
		listing.FixedText[tablePart]("PARTITION_COMMENT", ""),
		listing.FixedText[tablePart]("NODEGROUP", ""),
		listing.Null[tablePart]("TABLESPACE_NAME", types.Varchar),
	), func(of relation, add func(tablePart)) {
		if of.table == nil {
			return
		}
		for i, partition := range of.table.Partitions {
			add(tablePart{relation: of, partition: partition, ordinal: i + 1})
		}
	})
}

func (r *Request) usageOf(partitions ...*catalog.Partition) (usage storage.Usage) {
	for _, partition := range partitions {
		usage.Add(r.Snapshot.UsageOf(partition.Tablets...))
	}
	return usage
}

func bytesPerRow(usage storage.Usage) int64 {
	if usage.Rows == 0 {
		return 0
	}
	return usage.Bytes / usage.Rows
}

func (r *Request) lastWrite(partitions ...*catalog.Partition) (last time.Time) {
	for _, partition := range partitions {
		if at := r.Node.WritesTo(partition).Time; at.After(last) {
			last = at
		}
	}
	return last
}
