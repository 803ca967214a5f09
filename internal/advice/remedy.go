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

func (a adviser) qualified(table string) string {
	return sql.QuoteName(a.database.Name) + "." + sql.QuoteName(table)
}

// unused returns a name, with a number if the database has it. An earlier remedy leaves its old table behind.
func (a adviser) unused(name string) string {
	free := name
	for n := 2; a.database.CheckUnused(free) != nil; n++ {
		free = fmt.Sprint(name, n)
	}
	return free
}

func (a adviser) set(property, value string) string {
	return fmt.Sprintf("ALTER TABLE %s SET (%s = %s);", a.qualified(a.table.Name), a.mode.QuoteString(property), a.mode.QuoteString(value))
}

// draft is a copy of a table that is edited only to be written out. No ALTER changes a model or a sequence.
type draft struct {
	adviser
	original *catalog.Table
}

const mendedSuffix = "_mended"

// draft has a history of its own if the table has one. It leaves out the rollups, which depend on the model.
func (a adviser) draft() draft {
	table, schema := *a.table, *a.schema
	table.Name, table.Schema, table.Properties = a.unused(table.Name+mendedSuffix), &schema, map[string]string{}
	schema.Columns, schema.Rollups = slices.Clone(schema.Columns), nil
	maps.Copy(table.Properties, a.table.Properties)
	if history := table.Properties[catalog.HistoryProperty]; history != "" {
		table.Properties[catalog.HistoryProperty] = a.unused(history + mendedSuffix)
	}
	return draft{adviser: adviser{database: a.database, table: &table, schema: &schema, mode: a.mode}, original: a.table}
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
	if column.Default == catalog.ClockDefault || column.ClockOnUpdate {
		column.ClockScale = microseconds
	}
	if column.Default == catalog.ClockDefault {
		column.DefaultText = fmt.Sprintf("CURRENT_TIMESTAMP(%d)", microseconds)
	}
}

func (d draft) replaceExtremes() {
	for i := range d.schema.Columns {
		if column := &d.schema.Columns[i]; column.Merge == catalog.MergeMax || column.Merge == catalog.MergeMin {
			column.Merge = catalog.MergeReplace
		}
	}
}

// cautions returns comments on what the draft does otherwise that its reader may not want. No name has a line break.
func (d draft) cautions() (comments []string) {
	for position := range d.schema.Columns {
		column, before := &d.schema.Columns[position], d.original.Schema.Columns[position].Merge
		becomesSequence := slices.Contains(d.schema.Sequence, position) && len(d.original.Schema.Sequence) == 0
		switch {
		case becomesSequence && !isVersion(column) && !isTimeOfChange(column):
			comments = append(comments, fmt.Sprintf("-- '%s' is a guess. Unless it grows with every change of a row, add a column that does, as the sequence.", column.Name))
		case becomesSequence || column.Merge == before:
		case before == catalog.MergeMax || before == catalog.MergeMin:
			comments = append(comments, fmt.Sprintf("-- '%s' will have the value of the row that wins, and no longer the greatest or least.", column.Name))
		case before == catalog.MergeReplaceIfNotNull:
			comments = append(comments, fmt.Sprintf("-- NULL will replace a value of '%s'. To keep that, leave the column out of a partial update.", column.Name))
		}
	}
	return comments
}

// rebuild returns the statements that create the draft, fill it and swap it with the original. Tombstones that have a
// sequence are copied too, or a late row would bring its key back.
func (d draft) rebuild() string {
	unique := d.schema.Model == catalog.Unique
	keepsDeletes, hint := unique && len(d.original.Schema.Sequence) > 0, ""
	if keepsDeletes {
		hint = "/*+ SET_VAR(show_hidden_columns = true) */ "
	}
	var names []string
	for i := range d.schema.Columns {
		column := &d.schema.Columns[i]
		if !column.Hidden() && column.Generation == nil || column.Role == catalog.HiddenSequence && unique || column.Role == catalog.DeleteSign && keepsDeletes {
			names = append(names, sql.QuoteName(column.Name))
		}
	}
	mended, original, columns := d.qualified(d.table.Name), d.qualified(d.original.Name), strings.Join(names, ", ")
	return strings.Join(append(d.cautions(),
		strings.Replace(ddl.CreateTableText(d.table, d.mode), sql.QuoteName(d.table.Name), mended, 1)+";",
		"-- Pause the table's writers until the swap, or what they write meanwhile stays in the old table.",
		fmt.Sprintf("INSERT INTO %s (%s) SELECT %s%[2]s FROM %[4]s;", mended, columns, hint, original),
		"-- Kafka jobs, rollups and the history so far stay with the old table, which takes the other name.",
		fmt.Sprintf("ALTER TABLE %s REPLACE WITH TABLE %s;", original, sql.QuoteName(d.table.Name)),
	), "\n")
}
