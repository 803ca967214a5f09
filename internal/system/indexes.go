package system

import (
	"tidemark/internal/catalog"
	"tidemark/internal/ddl"
	"tidemark/internal/listing"
	"tidemark/internal/types"
)

func showIndexes(r *Request) (listing.Listing, error) {
	_, table, err := r.targetTable()
	if err != nil {
		return nil, err
	}
	column := func(index catalog.Index) *catalog.Column { return &table.Schema.Columns[table.Schema.Indexed(&index)] }
	return listing.Of([]listing.Column[catalog.Index]{
		listing.FixedText[catalog.Index]("Table", table.Name),
		listing.FixedInt[catalog.Index]("Non_unique", 1),
		listing.Text("Key_name", func(index catalog.Index) string { return index.Name }),
		listing.FixedInt[catalog.Index]("Seq_in_index", 1),
		listing.Text("Column_name", func(index catalog.Index) string { return column(index).Name }),
		listing.Null[catalog.Index]("Collation", types.Varchar),
		listing.Null[catalog.Index]("Cardinality", types.BigInt),
		listing.Null[catalog.Index]("Sub_part", types.BigInt),
		listing.Null[catalog.Index]("Packed", types.Varchar),
		listing.Flag("Null", "YES", "", func(index catalog.Index) bool { return column(index).Nullable }),
		listing.Text("Index_type", func(index catalog.Index) string { return index.Method }),
		listing.Text("Comment", func(index catalog.Index) string { return index.Comment }),
		listing.Text("Properties", func(index catalog.Index) string { return ddl.IndexPropertiesText(&index, r.Session.Mode()) }),
	}, ddl.DeclaredIndexes(table.Schema)...), nil
}
