package ddl

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
	"tidemark/internal/storage/derive"
)

const (
	// MaxRollups is the most rollups and synchronous views of one table, each of which every write pays for.
	MaxRollups = 64
	// maxRollupJobs is how many of a table's latest are remembered.
	maxRollupJobs = 2 * MaxRollups
)

func (b *builder) addRollups() error {
	for _, definition := range b.create.Rollups {
		if err := b.addRollup(definition, false); err != nil {
			return err
		}
	}
	return nil
}

func (e *editor) addRollupsTo(add *sql.AddRollups) error {
	for _, definition := range add.Rollups {
		if err := e.addRollup(definition, true); err != nil {
			return err
		}
	}
	return nil
}

func (e *editor) addRollup(definition sql.RollupDefinition, building bool) error {
	positions, err := findColumns(e.schema, definition.Columns, "rollup '"+definition.Name+"'")
	if err != nil {
		return err
	}
	rollup := &catalog.Rollup{Name: definition.Name, Building: building}
	for _, position := range positions {
		rollup.Columns = append(rollup.Columns, e.schema.Columns[position].ID)
	}
	if definition.From != "" && definition.From != e.table.Name {
		source, err := e.plainRollup(definition.From)
		if err != nil {
			return err
		}
		if at := slices.IndexFunc(rollup.Columns, func(id catalog.ColumnID) bool { return !slices.Contains(source.Columns, id) }); at >= 0 {
			return fmt.Errorf("rollup '%s' has no column '%s'", source.Name, definition.Columns[at])
		}
	}
	if err := e.checkRollup(rollup); err != nil {
		return err
	}
	return e.putRollup(rollup)
}

// checkRollup refuses a list of columns whose rows the table's model could not merge.
func (e *editor) checkRollup(rollup *catalog.Rollup) error {
	schema, positions := e.schema, rollup.Positions(e.schema)
	if schema.Model == catalog.Duplicate {
		return nil
	}
	needsAllKeys := ""
	if schema.Model == catalog.Unique {
		needsAllKeys = "the table is Unique"
	}
	for i, position := range positions {
		column, isKey := &schema.Columns[position], slices.Contains(schema.Key, position)
		switch {
		case i == 0 && !isKey:
			return fmt.Errorf("rollup '%s' must begin with a key column, which '%s' is not", rollup.Name, column.Name)
		case i > 0 && isKey && !slices.Contains(schema.Key, positions[i-1]):
			return fmt.Errorf("rollup '%s' must list its key column '%s' before its value columns", rollup.Name, column.Name)
		case !isKey && schema.Model == catalog.Aggregate && derive.AggregateOf(column.Merge) == "":
			needsAllKeys = fmt.Sprintf("its column '%s' is %s", column.Name, mergeWords[column.Merge])
		}
	}
	for _, key := range schema.Key {
		if column := &schema.Columns[key]; needsAllKeys != "" && !column.Hidden() && !slices.Contains(positions, key) {
			return fmt.Errorf("rollup '%s' lacks the key column '%s', and needs all since %s", rollup.Name, column.Name, needsAllKeys)
		}
	}
	return nil
}

func (e *editor) checkRollupName(kind, name string) error {
	if other := e.schema.FindRollup(name); other != nil {
		return fmt.Errorf("table '%s' already has a %s '%s'", e.table.Name, other.Kind(), other.Name)
	}
	if strings.EqualFold(name, e.table.Name) {
		return fmt.Errorf("%s '%s' cannot have the name of its table", kind, name)
	}
	return CheckName(kind, name)
}

func (e *editor) putRollup(rollup *catalog.Rollup) error {
	switch err := e.checkRollupName(rollup.Kind(), rollup.Name); {
	case err != nil:
		return err
	case len(e.schema.Rollups) >= MaxRollups:
		return fmt.Errorf("table '%s' already has %d rollups and synchronous views, which is the most", e.table.Name, MaxRollups)
	case e.schema.HidesZeroTotals:
		return fmt.Errorf("table '%s' hides the rows whose sums are zero, which a %s could not follow", e.table.Name, rollup.Kind())
	}
	e.schema.LastRollup++
	rollup.ID, e.schema.Rollups = e.schema.LastRollup, append(slices.Clip(e.schema.Rollups), rollup)
	if jobs := e.table.RollupJobs; rollup.Building {
		job := catalog.RollupJob{Rollup: rollup.ID, Name: rollup.Name, Began: time.Now()}
		e.table.RollupJobs = append(slices.Clone(jobs[max(len(jobs)+1-maxRollupJobs, 0):]), job)
	}
	return nil
}

func (e *editor) plainRollup(name string) (*catalog.Rollup, error) {
	rollup := e.schema.FindRollup(name)
	switch {
	case rollup == nil:
		return nil, fmt.Errorf("table '%s' has no rollup '%s'", e.table.Name, name)
	case rollup.IsView():
		return nil, fmt.Errorf("'%s' is a materialized view of table '%s', not a rollup", name, e.table.Name)
	}
	return rollup, nil
}

// editRollup puts a copy in a rollup's place, and returns that.
func (e *editor) editRollup(rollup *catalog.Rollup) *catalog.Rollup {
	edited := *rollup
	edited.Columns, e.schema.Rollups = slices.Clone(rollup.Columns), slices.Clone(e.schema.Rollups)
	e.schema.Rollups[slices.Index(e.schema.Rollups, rollup)] = &edited
	return &edited
}

// usedBy refuses a change to a column that a rollup uses, unless that is nil.
func usedBy(rollup *catalog.Rollup) error {
	if rollup == nil {
		return nil
	}
	return fmt.Errorf("the %s '%s' uses it", rollup.Kind(), rollup.Name)
}

// addToRollup gives a rollup the column at a position of the table, too. Without a place a key follows the last key.
func (e *editor) addToRollup(name string, position int, place sql.ColumnPlace) error {
	rollup, err := e.plainRollup(name)
	if err != nil {
		return err
	}
	positions := rollup.Positions(e.schema)
	at := len(positions)
	switch {
	case place.First:
		at = 0
	case place.After != "":
		if at = 1 + slices.Index(positions, e.schema.Find(place.After)); at == 0 {
			return fmt.Errorf("rollup '%s' has no column '%s'", name, place.After)
		}
	case e.isKey(position) && e.schema.Model != catalog.Duplicate:
		at = len(slices.DeleteFunc(positions, func(other int) bool { return !e.isKey(other) }))
	}
	rollup = e.editRollup(rollup)
	rollup.Columns = slices.Insert(rollup.Columns, at, e.schema.Columns[position].ID)
	return e.checkRollup(rollup)
}

func (e *editor) dropFromRollup(name string, position int) error {
	rollup, err := e.plainRollup(name)
	if err != nil {
		return err
	}
	column := &e.schema.Columns[position]
	at := slices.Index(rollup.Columns, column.ID)
	switch {
	case at < 0:
		return fmt.Errorf("rollup '%s' has no column '%s'", name, column.Name)
	case len(rollup.Columns) == 1:
		return fmt.Errorf("'%s' is the only column of rollup '%s'", column.Name, name)
	}
	rollup = e.editRollup(rollup)
	rollup.Columns = slices.Delete(rollup.Columns, at, at+1)
	return e.checkRollup(rollup)
}

// extendRollups gives a new key column to each rollup that needs all keys, and lacks it.
func (e *editor) extendRollups(position int) error {
	for _, rollup := range e.schema.Rollups {
		if !rollup.IsView() && e.checkRollup(rollup) != nil {
			if err := e.addToRollup(rollup.Name, position, sql.ColumnPlace{}); err != nil {
				return err
			}
		}
	}
	return nil
}

// dropRollups takes views too, which users call rollups as well.
func (e *editor) dropRollups(names []string, kind string) error {
	for _, name := range names {
		rollup := e.schema.FindRollup(name)
		if rollup == nil {
			return fmt.Errorf("table '%s' has no %s '%s'", e.table.Name, kind, name)
		}
		e.table.EndRollup(rollup, "it was dropped", time.Now())
	}
	return nil
}

func (e *editor) renameRollup(rename *sql.RenameRollup) error {
	rollup := e.schema.FindRollup(rename.Name)
	if rollup == nil {
		return fmt.Errorf("table '%s' has no rollup '%s'", e.table.Name, rename.Name)
	}
	if err := e.checkRollupName(rollup.Kind(), rename.To); err != nil {
		return err
	}
	e.editRollup(rollup).Name = rename.To
	return nil
}

// changeRollups returns the change that an edit of a table's rollups makes.
func changeRollups(table *catalog.Table, edit func(*editor) error) (catalog.Change, error) {
	e := newEditor(table, time.UTC)
	err := edit(e)
	return table.Redefinition(e.table), err
}

// AddSyncView returns the change that has a table begin to build a view.
func AddSyncView(table *catalog.Table, view catalog.Rollup, properties []sql.Property) (catalog.Change, error) {
	if len(properties) > 0 {
		return catalog.Change{}, fmt.Errorf("a synchronous materialized view is stored as its table is, and has no property '%s'", properties[0].Key)
	}
	view.Building = true
	return changeRollups(table, func(e *editor) error { return e.putRollup(&view) })
}

// DropSyncView returns the change that drops a view.
func DropSyncView(table *catalog.Table, name string) (catalog.Change, error) {
	return changeRollups(table, func(e *editor) error { return e.dropRollups([]string{name}, "materialized view") })
}

// ErrRollupCancelled is the failure of a job that CANCEL has stopped.
var ErrRollupCancelled = errors.New("it was cancelled")

// CancelRollups returns the change that stops the building of a table's rollups and views.
func CancelRollups(table *catalog.Table) (catalog.Change, error) {
	return changeRollups(table, func(e *editor) error {
		for _, rollup := range table.Schema.Rollups {
			if rollup.Building {
				e.table.EndRollup(rollup, ErrRollupCancelled.Error(), time.Now())
			}
		}
		if len(e.schema.Rollups) == len(table.Schema.Rollups) {
			return fmt.Errorf("table '%s' is building no rollup or materialized view", table.Name)
		}
		return nil
	})
}

// copyRollups leaves a table that is made like another only the rollups that the statement asks for.
func copyRollups(table, original *catalog.Table, like *sql.CreateTableLike) error {
	schema, source := *original.Schema, editor{table: original, schema: original.Schema}
	schema.Rollups, table.Schema, table.RollupJobs = nil, &schema, nil
	names := like.Rollups
	for _, rollup := range original.Schema.Rollups {
		if like.AllRollups && !rollup.IsView() && !rollup.Building {
			names = append(names, rollup.Name)
		}
	}
	for _, name := range names {
		rollup, err := source.plainRollup(name)
		if err == nil {
			err = (&editor{table: table, schema: &schema}).putRollup(&catalog.Rollup{Name: rollup.Name, Columns: rollup.Columns})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// CreateSyncViewText returns the statement that defined a view. Its strings are quoted as they were then.
func CreateSyncViewText(view *catalog.Rollup) string {
	text := "CREATE MATERIALIZED VIEW " + sql.QuoteName(view.Name)
	if view.Comment != "" {
		text += " COMMENT " + view.Mode.QuoteString(view.Comment)
	}
	return text + " AS " + view.Query
}

// rollupClauses returns the ROLLUP clause of a table's definition, if it has one.
func rollupClauses(schema *catalog.Schema) []string {
	var rollups []string
	for _, rollup := range schema.Rollups {
		if !rollup.IsView() && !rollup.Building {
			rollups = append(rollups, sql.QuoteName(rollup.Name)+" "+columnList(schema, rollup.Positions(schema)))
		}
	}
	if rollups == nil {
		return nil
	}
	return []string{"ROLLUP " + block(rollups)}
}
