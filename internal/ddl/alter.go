package ddl

import (
	"cmp"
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
	change := EditPartitions(table, catalog.EditBetween(table, e.table))
	if change.Force = e.force; e.redefined {
		definition := *e.table
		definition.Partitions, definition.Temporary, definition.Reserved = nil, nil, nil
		change.Table = &definition
	}
	return change, cmp.Or(checkPartitions(e.table, change.Partitions.Put), checkRules(e.table))
}

// EditPartitions returns the change that makes an edit to a table as it is.
func EditPartitions(table *catalog.Table, edit catalog.PartitionEdit) catalog.Change {
	return catalog.Change{Action: catalog.AlterTable, TableID: table.ID, Revision: table.Revision, Partitions: edit}
}

// editor applies clauses to a copy of a table. The copy has its own Schema, Schema.Columns and
// Properties. All else that it refers to is shared, and must be cloned before it is changed.
type editor struct {
	table   *catalog.Table
	schema  *catalog.Schema
	options types.ParseOptions

	// redefined is set once more than partitions may have changed, and force by a clause with FORCE.
	redefined, force bool
	// ownsLists is set once the lists of partitions are copies, and tablets counts those that were put in them.
	ownsLists bool
	tablets   int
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
	case *sql.AddPartition:
		return e.addPartition(clause)
	case *sql.DropPartition:
		return e.dropPartition(clause)
	case *sql.RenamePartition:
		return e.renamePartition(clause)
	case *sql.ModifyPartition:
		return e.modifyPartition(clause)
	case *sql.ReplacePartition:
		return e.replacePartition(clause)
	}
	return e.redefine(clause)
}

// redefine applies a clause that changes more than partitions.
func (e *editor) redefine(clause sql.AlterClause) error {
	e.redefined = true
	switch clause := clause.(type) {
	case *sql.ModifyDistribution:
		return e.modifyDistribution(clause)
	case *sql.ModifyComment:
		return e.modifyComment(clause)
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

func (e *editor) modifyComment(modify *sql.ModifyComment) error {
	if modify.Column == "" {
		e.table.Comment = modify.Comment
		return nil
	}
	positions, err := findColumns(e.schema, []string{modify.Column}, "MODIFY COLUMN")
	if err == nil {
		e.schema.Columns[positions[0]].Comment = modify.Comment
	}
	return err
}
