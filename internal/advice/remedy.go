package advice

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/ddl"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

func (a adviser) set(property, value string) string {
	return fmt.Sprintf("ALTER TABLE %s SET (%s = %s);", sql.QuoteName(a.table.Name), a.mode.QuoteString(property), a.mode.QuoteString(value))
}

// draft is a copy of a table that is edited only to be written out. No ALTER changes a model or a sequence.
type draft struct {
	adviser
	original string
}

// draft leaves out the history, whose name is taken, and the rollups, which depend on the model.
func (a adviser) draft() draft {
	table, schema := *a.table, *a.schema
	table.Name, table.Schema, table.Properties = table.Name+"_mended", &schema, map[string]string{}
	schema.Columns, schema.Rollups = slices.Clone(schema.Columns), nil
	maps.Copy(table.Properties, a.table.Properties)
	delete(table.Properties, catalog.HistoryProperty)
	delete(table.Properties, catalog.ReconcileProperty)
	return draft{adviser: adviser{table: &table, schema: &schema, mode: a.mode}, original: a.table.Name}
}

func (d draft) setModel(model catalog.Model) {
	d.schema.Model = model
	for i := range d.schema.Columns {
		d.schema.Columns[i].Merge = catalog.MergeNone
	}
	if model != catalog.Unique {
		maps.DeleteFunc(d.table.Properties, func(name, _ string) bool { return ddl.IsUniqueProperty(name) })
	}
}

func (d draft) setSequence(position int) {
	if d.schema.Sequence = []int{position}; d.table.Dialect != sql.ClickHouse {
		d.table.Properties[ddl.SequenceColumnProperty] = d.schema.Columns[position].Name
	}
	if isCoarse(d.schema, position) {
		d.refine(position)
	}
}

// refine gives a time microseconds.
func (d draft) refine(position int) {
	const microseconds = 6
	column := &d.schema.Columns[position]
	if column.Type = types.DateTimeOf(microseconds); column.Role == catalog.HiddenSequence {
		d.table.Properties[ddl.SequenceTypeProperty] = ddl.TypeText(column.Type)
	}
	if column.Default == catalog.ClockDefault {
		column.ClockScale, column.DefaultText = microseconds, fmt.Sprintf("CURRENT_TIMESTAMP(%d)", microseconds)
	}
}

func (d draft) replaceExtremes() {
	for i := range d.schema.Columns {
		if column := &d.schema.Columns[i]; column.Merge == catalog.MergeMax || column.Merge == catalog.MergeMin {
			column.Merge = catalog.MergeReplace
		}
	}
}

// rebuild returns the statements that create the draft, fill it and swap it with the original.
func (d draft) rebuild() string {
	var names []string
	for i := range d.schema.Columns {
		column := &d.schema.Columns[i]
		if !column.Hidden() && column.Generation == nil || column.Role == catalog.HiddenSequence && d.schema.Model == catalog.Unique {
			names = append(names, sql.QuoteName(column.Name))
		}
	}
	return fmt.Sprintf("%s;\nINSERT INTO %s (%s) SELECT %[3]s FROM %s;\nALTER TABLE %[4]s REPLACE WITH TABLE %[2]s;",
		ddl.CreateTableText(d.table, d.mode), sql.QuoteName(d.table.Name), strings.Join(names, ", "), sql.QuoteName(d.original))
}
