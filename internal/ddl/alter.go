package ddl

import (
	"maps"
	"slices"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// Alter returns the change that the clauses of ALTER TABLE make to a table. Times in them that name
// a zone are converted to the given one.
func Alter(table *catalog.Table, clauses []sql.AlterClause, zone *time.Location) (catalog.Change, error) {
	e := newEditor(table, zone)
	for _, clause := range clauses {
		if err := e.apply(clause); err != nil {
			return catalog.Change{}, err
		}
	}
	return catalog.Change{Action: catalog.AlterTable, Table: e.table}, nil
}

// editor applies clauses to a copy of a table. The copy has its own Schema, Schema.Columns and
// Properties. All else that it refers to is shared, and must be cloned before it is changed.
type editor struct {
	table   *catalog.Table
	schema  *catalog.Schema
	options types.ParseOptions
}

func newEditor(original *catalog.Table, zone *time.Location) *editor {
	table, schema := *original, *original.Schema
	schema.Columns = slices.Clone(schema.Columns)
	table.Schema, table.Properties = &schema, map[string]string{}
	maps.Copy(table.Properties, original.Properties)
	return &editor{table: &table, schema: &schema, options: types.ParseOptions{Zone: zone}}
}

func (e *editor) apply(clause sql.AlterClause) error {
	switch clause := clause.(type) {
	case *sql.SetProperties:
		return e.setProperties(clause.Properties)
	case *sql.AddIndex:
		return e.addIndex(clause)
	case *sql.DropIndex:
		return e.dropIndex(clause)
	case *sql.EnableFeature:
		return e.enableFeature(clause)
	}
	return sqlerr.New(sqlerr.Unsupported, "the clause %T is not supported", clause)
}
