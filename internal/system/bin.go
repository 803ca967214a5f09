package system

import (
	"cmp"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/listing"
	"tidemark/internal/storage"
)

// seesBinned goes by the names that RECOVER would be given: the present ones of what the entry belongs to.
func (r *Request) seesBinned(entry *catalog.Binned) bool {
	if entry.Table == nil {
		return r.Rights.SeesDatabase(entry.Name)
	}
	database, table := r.Catalog.TableByID(entry.Table.ID)
	if table == nil {
		database, table = cmp.Or(r.Catalog.DatabaseByID(entry.Database.ID), entry.Database), entry.Table
	}
	return r.Rights.SeesTable(database.Name, table.Name)
}

func showRecycleBin(r *Request) (listing.Listing, error) {
	type row = *catalog.Binned
	var rows []row
	for _, entry := range r.Catalog.Binned() {
		if r.seesBinned(entry) {
			rows = append(rows, entry)
		}
	}
	return listing.Of([]listing.Column[row]{
		listing.Text("Type", func(entry row) string {
			switch {
			case entry.Partition != nil:
				return "Partition"
			case entry.Table != nil:
				return "Table"
			}
			return "Database"
		}),
		listing.Text("Name", func(entry row) string { return entry.Name }),
		listing.Int("DbId", func(entry row) catalog.ID { return entry.Database.ID }),
		listing.Int("TableId", func(entry row) catalog.ID { return cmp.Or(entry.Table, &catalog.Table{}).ID }).
			NullIf(func(entry row) bool { return entry.Table == nil }),
		listing.Int("PartitionId", func(entry row) catalog.ID { return entry.ID }).NullIf(func(entry row) bool { return entry.Partition == nil }),
		listing.Time("DropTime", r.Zone, func(entry row) time.Time { return entry.Dropped }),
		listing.Text("DataSize", func(entry row) string { return sizeText(r.binnedUsage(entry).Bytes) }),
		listing.Text("RemoteDataSize", func(entry row) string { return sizeText(r.binnedUsage(entry).ColdBytes) }),
	}, rows...), nil
}

func (r *Request) binnedUsage(entry *catalog.Binned) (usage storage.Usage) {
	for table := range entry.Tables() {
		usage.Add(r.Snapshot.UsageOf(table.AllTablets()...))
	}
	return usage
}
