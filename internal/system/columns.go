package system

import (
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/ddl"
	"tidemark/internal/listing"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
)

func showColumns(r *Request) (listing.Listing, error) {
	dialect, schema := sql.Doris, &catalog.Schema{}
	if database, view := r.View(r.Target); view != nil {
		outputs, err := bind.ViewColumns(r.Env, database.Name, view)
		if err != nil {
			return nil, err
		}
		for i, output := range outputs {
			schema.Columns = append(schema.Columns, catalog.Column{
				Name: output.Name, Type: output.Type, Nullable: output.Nullable, Comment: view.ColumnComments[i],
			})
		}
	} else {
		_, table, err := r.targetTable()
		if err != nil {
			return nil, err
		}
		dialect, schema = table.Dialect, table.Schema
	}
	var positions []int
	for i := range schema.Columns {
		if schema.Columns[i].Listed(r.ShowHidden) {
			positions = append(positions, i)
		}
	}
	columns := []listing.Column[int]{
		listing.Text("Field", func(i int) string { return schema.Columns[i].Name }),
		listing.Text("Type", func(i int) string { return ddl.ColumnTypeText(dialect, &schema.Columns[i]) }),
		listing.Flag("Null", "Yes", "No", func(i int) bool { return schema.Columns[i].Nullable }),
		listing.Flag("Key", "true", "false", func(i int) bool { return slices.Contains(schema.Key, i) }),
		listing.Text("Default", func(i int) string { text, _ := ddl.DefaultText(&schema.Columns[i]); return text }).
			NullIf(func(i int) bool { _, has := ddl.DefaultText(&schema.Columns[i]); return !has }),
		listing.Text("Extra", func(i int) string { return ddl.MergeText(schema, i) }),
	}
	if r.Full {
		collation := listing.FixedText[int]("Collation", Collation).NullIf(func(i int) bool { return !schema.Columns[i].Type.Kind.IsString() })
		columns = append(slices.Insert(columns, 2, collation),
			listing.FixedText[int]("Privileges", ""), listing.Text("Comment", func(i int) string { return schema.Columns[i].Comment }))
	}
	return listing.Of(columns, positions...), nil
}
