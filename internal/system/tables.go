package system

import (
	"slices"
	"time"

	"tidemark/internal/access"
	"tidemark/internal/ddl"
	"tidemark/internal/listing"
	"tidemark/internal/storage"
	"tidemark/internal/types"
)

// EngineName is that of every stored table.
const EngineName = "OLAP"

// ofTargetDatabase lists the relations of the request's database, whose names are in the first column.
func (r *Request) ofTargetDatabase(columns func(database string) []listing.Column[relation]) (listing.Listing, error) {
	database, err := r.targetDatabase()
	if err != nil {
		return nil, err
	}
	declared := columns(database.Name)
	return listing.From(declared, func(scan *listing.Scan) []relation { return r.relations(scan, database, declared[0].Name) }), nil
}

func showTables(r *Request) (listing.Listing, error) {
	return r.ofTargetDatabase(func(database string) []listing.Column[relation] {
		columns := []listing.Column[relation]{nameOf[relation]("Tables_in_" + database)}
		if r.Full {
			columns = append(columns, listing.Text("Table_type", relation.kind))
		}
		return columns
	})
}

// statusNames are those that SHOW TABLE STATUS gives to the statusColumns.
var statusNames = []string{
	"Engine", "Version", "Row_format", "Rows", "Avg_row_length", "Data_length", "Max_data_length", "Index_length", "Data_free",
	"Auto_increment", "Create_time", "Update_time", "Check_time", "Collation", "Checksum", "Create_options", "Comment",
}

func (r *Request) statusColumns() []listing.Column[relation] {
	unstored := func(of relation) bool { return of.table == nil }
	used := func(of relation) storage.Usage { return r.usageOf(of.table.Partitions...) }
	return []listing.Column[relation]{
		listing.FixedText[relation]("ENGINE", EngineName).NullIf(unstored),
		listing.Null[relation]("VERSION", types.BigInt),
		listing.Null[relation]("ROW_FORMAT", types.Varchar),
		listing.Int("TABLE_ROWS", func(of relation) int64 { return used(of).Rows }).NullIf(unstored),
		listing.Int("AVG_ROW_LENGTH", func(of relation) int64 { return bytesPerRow(used(of)) }).NullIf(unstored),
		listing.Int("DATA_LENGTH", func(of relation) int64 { return used(of).Bytes }).NullIf(unstored),
		listing.Null[relation]("MAX_DATA_LENGTH", types.BigInt),
		listing.FixedInt[relation]("INDEX_LENGTH", 0).NullIf(unstored),
		listing.FixedInt[relation]("DATA_FREE", 0).NullIf(unstored),
		listing.Null[relation]("AUTO_INCREMENT", types.BigInt),
		listing.Time("CREATE_TIME", r.Zone, func(of relation) time.Time { return of.table.Created }).NullIf(unstored),
		listing.Time("UPDATE_TIME", r.Zone, func(of relation) time.Time { return r.lastWrite(of.table.Partitions...) }).NullIf(unstored),
		listing.Null[relation]("CHECK_TIME", types.DateTime),
		listing.FixedText[relation]("TABLE_COLLATION", Collation).NullIf(unstored),
		listing.Null[relation]("CHECKSUM", types.BigInt),
		listing.FixedText[relation]("CREATE_OPTIONS", ""),
		listing.Text("TABLE_COMMENT", relation.comment),
	}
}

func (r relation) comment() string {
	switch {
	case r.table != nil:
		return r.table.Comment
	case r.view != nil:
		return r.view.Comment
	}
	return ""
}

func showTableStatus(r *Request) (listing.Listing, error) {
	return r.ofTargetDatabase(func(string) []listing.Column[relation] {
		return slices.Insert(listing.Renamed(r.statusColumns(), statusNames...), 0, nameOf[relation]("Name"))
	})
}

func tablesTable(r *Request) listing.Listing {
	columns := append(namingTable(listing.Text("TABLE_TYPE", relation.kind)), r.statusColumns()...)
	return perRelation(r, columns, func(of relation, add func(relation)) { add(of) })
}

func viewsTable(r *Request) listing.Listing {
	return perRelation(r, namingTable(
		listing.Text("VIEW_DEFINITION", func(of relation) string {
			if r.Rights.Has(access.ShowView, of.object()) {
				return of.view.Query
			}
			return ""
		}),
		listing.FixedText[relation]("CHECK_OPTION", "NONE"),
		listing.FixedText[relation]("IS_UPDATABLE", "NO"),
		listing.FixedText[relation]("DEFINER", ""),
		listing.FixedText[relation]("SECURITY_TYPE", "DEFINER"),
		listing.FixedText[relation]("CHARACTER_SET_CLIENT", CharacterSet),
		listing.FixedText[relation]("COLLATION_CONNECTION", Collation),
	), func(of relation, add func(relation)) {
		if of.view != nil {
			add(of)
		}
	})
}

func showCreateTable(r *Request) (listing.Listing, error) {
	if _, view := r.View(r.Target); view != nil {
		return showCreateView(r)
	}
	_, table, err := r.targetTable()
	if err != nil {
		return nil, err
	}
	if table.Materialized != nil {
		return listing.Texts([]string{"Table", "Create Table"}, []string{table.Name, ddl.CreateMaterializedText(table)}), nil
	}
	return listing.Texts([]string{"Table", "Create Table"}, []string{table.Name, ddl.CreateTableText(table, r.Session.Mode())}), nil
}

func showCreateView(r *Request) (listing.Listing, error) {
	database, err := r.targetDatabase()
	if err != nil {
		return nil, err
	}
	view, err := database.View(r.Target.Name)
	if err != nil {
		return nil, err
	}
	return listing.Texts([]string{"View", "Create View", "character_set_client", "collation_connection"},
		[]string{view.Name, ddl.CreateViewText(view), CharacterSet, Collation}), nil
}
