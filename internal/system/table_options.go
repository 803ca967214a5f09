package system

import (
	"tidemark/internal/catalog"
	"tidemark/internal/ddl"
	"tidemark/internal/listing"
)

var modelNames = [...]string{catalog.Duplicate: "DUP", catalog.Aggregate: "AGG", catalog.Unique: "UNI"}

// tableOptionsTable has a row for each stored table.
func tableOptionsTable(r *Request) listing.Listing {
	return perRelation(r, namingTable(
		listing.Text("TABLE_MODEL", func(of relation) string { return modelNames[of.table.Schema.Model] }),
		listing.Text("TABLE_MODEL_KEY", func(of relation) string { return namesOf(of.table, of.table.Schema.Key) }),
		listing.Text("DISTRIBUTE_KEY", func(of relation) string { return namesOf(of.table, ddl.HashColumns(of.table)) }),
		listing.Flag("DISTRIBUTE_TYPE", "RANDOM", "HASH", func(of relation) bool { return of.table.Random }),
		listing.Int("BUCKETS_NUM", func(of relation) int { return of.table.Buckets }),
		listing.Int("PARTITION_NUM", func(of relation) int { return len(of.table.Partitions) }),
	), func(of relation, add func(relation)) {
		if of.table != nil {
			add(of)
		}
	})
}
