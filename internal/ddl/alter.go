package ddl

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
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
		switch clause.(type) {
		case *sql.AddColumns, *sql.DropColumn, *sql.ModifyColumn, *sql.RenameColumn, *sql.OrderColumns, *sql.AddIndex, *sql.DropIndex:
		default:
			e.apart = true
		}
		if err := e.apply(clause); err != nil {
			return catalog.Change{}, err
		}
	}
	if e.reshaped {
		if err := e.settleColumns(table); err != nil {
			return catalog.Change{}, err
		}
	}
	if err := e.settleHistory(table); err != nil {
		return catalog.Change{}, err
	}
	change := EditPartitions(table, catalog.EditBetween(table, e.table))
	change.Listed = e.listed || !reflect.DeepEqual(table.Schema.Indexes, e.schema.Indexes) && len(table.Schema.Indexes)+len(e.schema.Indexes) > 0
	if change.Force, change.Recycled = e.force, e.recycled; e.redefined {
		change.Table = e.table.Definition()
	}
	if e.reshaped && table.Schema.NeedsRewrite(e.schema) {
		if change.Action = catalog.BeginRewrite; e.apart {
			return change, errors.New("a change of key or type rewrites the table, and goes only with clauses about columns and indexes")
		}
		if slices.ContainsFunc(table.Schema.Rollups, func(rollup *catalog.Rollup) bool { return rollup.Building }) {
			return change, fmt.Errorf("table '%s' is building a rollup or a view; wait for that, or cancel it", table.Name)
		}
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
	// reshaped is set by a clause about columns, and listed by one that SHOW ALTER TABLE COLUMN lists.
	reshaped, listed bool
	// apart is set by a clause that cannot be part of a rewrite.
	apart bool
	// recycled lists the dropped partitions that go to the recycle bin.
	recycled []catalog.ID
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
	case *sql.AddRollups:
		return e.addRollupsTo(clause)
	case *sql.DropRollups:
		return e.dropRollups(clause.Names, "rollup")
	case *sql.RenameRollup:
		return e.renameRollup(clause)
	case *sql.EnableFeature:
		return e.enableFeature(clause)
	}
	return e.reshape(clause)
}

// reshape applies a clause about columns.
func (e *editor) reshape(clause sql.AlterClause) error {
	e.reshaped = true
	if rename, renames := clause.(*sql.RenameColumn); renames {
		return e.renameColumn(rename.From, rename.To)
	}
	e.listed = true
	switch clause := clause.(type) {
	case *sql.AddColumns:
		return e.addColumns(clause)
	case *sql.DropColumn:
		return e.dropColumn(clause)
	case *sql.ModifyColumn:
		return e.modifyColumn(clause)
	case *sql.OrderColumns:
		return e.orderColumns(clause)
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

// Swaps reads the properties of REPLACE WITH TABLE, and reports whether the replaced table is kept.
func Swaps(list []sql.Property) (bool, error) {
	swaps := true
	for _, given := range list {
		if given.Key != "swap" {
			return false, fmt.Errorf("unknown property '%s'; REPLACE WITH TABLE takes swap", given.Key)
		}
		if err := setFlag(&swaps, given.Value); err != nil {
			return false, propertyError(given.Key, given.Value, err)
		}
	}
	return swaps, nil
}
