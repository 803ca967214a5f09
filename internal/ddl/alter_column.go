package ddl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// declared returns the number of columns before the hidden ones.
func (e *editor) declared() int {
	n := 0
	for n < len(e.schema.Columns) && !e.schema.Columns[n].Hidden() {
		n++
	}
	return n
}

func (e *editor) isKey(position int) bool { return slices.Contains(e.schema.Key, position) }

func (e *editor) findColumn(name, clause string) (int, error) {
	positions, err := findColumns(e.schema, []string{name}, clause)
	if err != nil {
		return 0, err
	}
	return positions[0], nil
}

// checkColumnName refuses a name for the column at a position, or at none, if it is bad or another has it.
func (e *editor) checkColumnName(name string, position int) error {
	if strings.HasPrefix(strings.ToUpper(name), catalog.HiddenPrefix) {
		return fmt.Errorf("column '%s': names that start with %s are kept for hidden columns", name, catalog.HiddenPrefix)
	}
	if other := e.schema.Find(name); other >= 0 && other != position {
		return sqlerr.New(sqlerr.DuplicateColumn, "Duplicate column name '%s'", name)
	}
	return CheckName("column", name)
}

// restated returns the column that a definition gives in this table, and whether it asks to be a key.
func (e *editor) restated(definition sql.ColumnDefinition) (column catalog.Column, key bool, err error) {
	b := builder{editor: *e, create: &sql.CreateTable{Dialect: e.table.Dialect}}
	if column, err = b.newColumn(definition); err != nil {
		return column, false, err
	}
	aggregates := e.schema.Model == catalog.Aggregate
	switch {
	case definition.Generation != nil:
		err = errors.New("only CREATE TABLE can define a generated column")
	case e.table.Dialect == sql.ClickHouse:
		err = setZeroDefault(&column)
	case column.Merge != catalog.MergeNone && !aggregates:
		err = fmt.Errorf("it cannot have %s in a %s KEY table", definition.Aggregation, modelWords[e.schema.Model])
	case column.Merge != catalog.MergeNone && definition.Key:
		err = fmt.Errorf("a key column cannot have %s", definition.Aggregation)
	default:
		key = definition.Key || aggregates && column.Merge == catalog.MergeNone
	}
	return column, key, err
}

func (e *editor) addColumns(add *sql.AddColumns) error {
	for i := range add.Columns {
		definition, err := add.Columns[i].In(e.table.Dialect)
		if err != nil {
			return err
		}
		if add.IfNotExists && e.schema.Find(definition.Name) >= 0 {
			continue
		}
		if err := e.checkColumnName(definition.Name, -1); err != nil {
			return err
		}
		if err := e.addColumn(definition, add); err != nil {
			return fmt.Errorf("column '%s' cannot be added: %w", definition.Name, err)
		}
	}
	return nil
}

func (e *editor) addColumn(definition sql.ColumnDefinition, add *sql.AddColumns) error {
	column, key, err := e.restated(definition)
	switch {
	case err != nil:
		return err
	case e.declared() == MaxColumns:
		return fmt.Errorf("the table has the limit of %d columns", MaxColumns)
	case definition.AutoIncrement:
		return errors.New("only CREATE TABLE can define an AUTO_INCREMENT column")
	case !column.Nullable && column.Default == catalog.NoDefault:
		return errors.New("it is NOT NULL, so it needs a DEFAULT for the rows that the table has")
	case column.Merge == catalog.MergeSum && column.DefaultValue != types.Value{}:
		return errors.New("the DEFAULT of an added SUM column must be 0")
	case key && e.table.Dialect == sql.MySQL:
		return errors.New("the PRIMARY KEY of a table cannot change")
	case key && !canBeKey(column.Type):
		return fmt.Errorf("the type %s cannot be a key", column.Type)
	case e.table.Dialect == sql.ClickHouse && e.schema.Model == catalog.Aggregate:
		column.Merge = e.addedMerge(&column)
	}
	e.backfillClock(&column)
	to := e.declared()
	if key {
		to = len(e.schema.Key)
	}
	position := addColumn(e.schema, column)
	if key {
		e.schema.Key = append(slices.Clip(e.schema.Key), position)
	}
	if err := e.joinGroup(position, key, add.Properties); err != nil {
		return err
	}
	e.move(position, to)
	if add.Rollup == "" || add.Rollup == e.table.Name {
		return cmp.Or(e.extendRollups(to), e.place(to, add.Place))
	}
	return cmp.Or(e.addToRollup(add.Rollup, to, add.Place), e.extendRollups(to))
}

// addedMerge has a SummingMergeTree sum a new number, unless its engine lists only some of those that it has.
func (e *editor) addedMerge(column *catalog.Column) catalog.Merge {
	unsummed := func(c catalog.Column) bool { return c.Merge == catalog.MergeFirst && c.Type.Kind.IsNumeric() }
	if !column.Type.Kind.IsNumeric() || column.DefaultValue != (types.Value{}) || slices.ContainsFunc(e.schema.Columns, unsummed) {
		return catalog.MergeFirst
	}
	return catalog.MergeSum
}

// backfillClock gives the rows that lack a column the present time, if its default is the clock.
func (e *editor) backfillClock(column *catalog.Column) {
	if column.Default != catalog.ClockDefault {
		return
	}
	now := time.Now().In(e.options.Zone)
	ticks := localTicks(column.Type, now)
	if column.Type.Kind == types.DateTime {
		shown := time.Second
		for range column.ClockScale {
			shown /= 10
		}
		ticks = types.DateTimeAt(now.Truncate(shown), int(column.Type.Scale))
	}
	column.Backfilled, column.Backfill = true, types.IntValue(ticks)
}

// joinGroup puts a new value column in the sequence mapping that the properties name.
func (e *editor) joinGroup(position int, key bool, properties []sql.Property) error {
	if len(e.schema.Groups) == 0 || key {
		if len(properties) > 0 {
			return fmt.Errorf("property '%s' does not apply to it", properties[0].Key)
		}
		return nil
	}
	for i, group := range e.schema.Groups {
		if len(properties) == 1 && strings.EqualFold(properties[0].Key, sequenceMappingProperty+e.schema.Columns[group.Sequence].Name) {
			e.schema.Groups = slices.Clone(e.schema.Groups)
			e.schema.Groups[i].Members = append(slices.Clip(group.Members), position)
			return nil
		}
	}
	return fmt.Errorf(`it must name one of the table's sequence mappings, as in PROPERTIES ("%s%s" = "%s")`,
		sequenceMappingProperty, e.schema.Columns[e.schema.Groups[0].Sequence].Name, e.schema.Columns[position].Name)
}

// positionsFrom lists the positions of the columns from one on.
func (e *editor) positionsFrom(first int) (positions []int) {
	for position := first; position < len(e.schema.Columns); position++ {
		positions = append(positions, position)
	}
	return positions
}

func (e *editor) move(from, to int) {
	if from != to {
		e.table.Arrange(slices.Insert(slices.Delete(e.positionsFrom(0), from, from+1), to, from))
	}
}

func (e *editor) place(position int, place sql.ColumnPlace) error {
	if place.First {
		e.move(position, 0)
	}
	if place.After == "" {
		return nil
	}
	after, err := e.findColumn(place.After, "AFTER")
	switch {
	case err != nil:
		return err
	case after == position:
		return errors.New("it cannot come after itself")
	case after < position:
		after++
	}
	e.move(position, after)
	return nil
}

// generatedFrom returns a generated column that uses the one at a position, or nil.
func (e *editor) generatedFrom(position int) *catalog.Column {
	for i := range e.schema.Columns {
		if column := &e.schema.Columns[i]; column.Generation != nil && slices.Contains(column.Generation.Sources, position) {
			return column
		}
	}
	return nil
}

// checkNotGenerating refuses a column that a generated one uses.
func (e *editor) checkNotGenerating(position int) error {
	if generated := e.generatedFrom(position); generated != nil {
		return fmt.Errorf("the generated column '%s' uses it", generated.Name)
	}
	return nil
}

// checkNoRole refuses a column that places or ranks rows.
func (e *editor) checkNoRole(position int) error {
	leads := func(group catalog.SequenceGroup) bool { return group.Sequence == position }
	follows := func(column catalog.Column) bool { return column.Follows(position) }
	switch {
	case slices.Contains(e.table.PartitionBy, position):
		return errors.New("it is a partition column")
	case slices.Contains(e.table.HashBy, position) && !e.table.HashesKey:
		return errors.New("it is a bucket column")
	case slices.Contains(e.schema.Sequence, position), slices.ContainsFunc(e.schema.Groups, leads):
		return errors.New("it is a sequence column")
	case e.schema.Columns[position].Role == catalog.DeleteSign:
		return errors.New("it marks deletes")
	case slices.ContainsFunc(e.schema.Columns, follows):
		return errors.New("ORDER BY or PARTITION BY has a function of it")
	}
	return nil
}

func (e *editor) dropColumn(drop *sql.DropColumn) error {
	position, err := e.findColumn(drop.Name, "DROP COLUMN")
	if err != nil && drop.IfExists {
		return nil
	} else if err != nil {
		return err
	}
	if drop.Rollup != "" && drop.Rollup != e.table.Name {
		return e.dropFromRollup(drop.Rollup, position)
	}
	inRollup := usedBy(e.schema.RollupUsing(e.schema.Columns[position].ID))
	if err := cmp.Or(e.checkNoRole(position), e.checkNotGenerating(position), inRollup, e.checkDroppable(position)); err != nil {
		return fmt.Errorf("column '%s' cannot be dropped: %w", drop.Name, err)
	}
	e.table.Arrange(slices.Delete(e.positionsFrom(0), position, position+1))
	return nil
}

func (e *editor) checkDroppable(position int) error {
	replaces := slices.IndexFunc(e.schema.Columns, func(c catalog.Column) bool {
		return c.Merge == catalog.MergeReplace || c.Merge == catalog.MergeReplaceIfNotNull
	})
	alone := func(group catalog.SequenceGroup) bool { return slices.Equal(group.Members, []int{position}) }
	switch {
	case e.declared() == 1:
		return errors.New("it is the only column")
	case slices.ContainsFunc(e.schema.Groups, alone):
		return errors.New("it is the only column of its sequence mapping")
	case !e.isKey(position):
		return nil
	case e.schema.Model == catalog.Unique:
		return errors.New("it is a key of a Unique table")
	case e.table.Dialect == sql.ClickHouse:
		return errors.New("it is in ORDER BY")
	case replaces >= 0:
		return fmt.Errorf("it is a key, and without it the rows could not be merged in the order that the %s column '%s' needs",
			mergeWords[e.schema.Columns[replaces].Merge], e.schema.Columns[replaces].Name)
	case e.schema.Model == catalog.Aggregate && len(e.schema.Key) == 1:
		return errors.New("it is the only key of an Aggregate table")
	}
	return nil
}

func (e *editor) renameColumn(from, to string) error {
	position, err := e.findColumn(from, "RENAME COLUMN")
	if err != nil {
		return err
	}
	column := &e.schema.Columns[position]
	if to == column.Name {
		return sqlerr.New(sqlerr.DuplicateColumn, "column '%s' has that name already", to)
	}
	if err := cmp.Or(e.checkNotGenerating(position), usedBy(e.schema.ViewUsing(column.ID))); err != nil {
		return fmt.Errorf("column '%s' cannot be renamed: %w", from, err)
	}
	if err := e.checkColumnName(to, position); err != nil {
		return err
	}
	column.Name = to
	for i := range e.schema.Columns {
		if derived := &e.schema.Columns[i]; derived.Follows(position) {
			derived.Name = derivedName(derived.Derivation.Function, to)
		}
	}
	return nil
}

func (e *editor) orderColumns(order *sql.OrderColumns) error {
	if e.table.Dialect != sql.Doris {
		return fmt.Errorf("the key of table '%s' cannot be reordered; MODIFY COLUMN with FIRST or AFTER moves a column", e.table.Name)
	}
	positions, err := findColumns(e.schema, order.Names, "ORDER BY")
	if err != nil {
		return err
	}
	for position := range e.declared() {
		if !slices.Contains(positions, position) {
			return fmt.Errorf("ORDER BY must list every column, and lacks '%s'", e.schema.Columns[position].Name)
		}
	}
	e.table.Arrange(append(positions, e.positionsFrom(len(positions))...))
	return nil
}

// settleColumns checks what the clauses about columns have made of a table, and brings the rest of it into line.
func (e *editor) settleColumns(before *catalog.Table) error {
	schema := e.schema
	if e.table.Dialect == sql.Doris {
		schema.Key = slices.Sorted(slices.Values(schema.Key))
		for i, position := range schema.Key {
			if position != i {
				return fmt.Errorf("the key column '%s' must come before the value column '%s'", schema.Columns[position].Name, schema.Columns[i].Name)
			}
		}
		if len(schema.Key) == 0 && len(before.Schema.Key) > 0 {
			e.table.Properties[withoutKeysProperty] = "true"
		} else if len(schema.Key) > 0 && len(before.Schema.Key) == 0 {
			delete(e.table.Properties, withoutKeysProperty)
		}
	}
	for position := range schema.Columns {
		for later := position + 1; later < len(schema.Columns) && schema.Columns[position].Generation != nil; later++ {
			if schema.Columns[later].Generation != nil && slices.Contains(schema.Columns[position].Generation.Sources, later) {
				return fmt.Errorf("the generated column '%s' must come after '%s', which it uses", schema.Columns[position].Name, schema.Columns[later].Name)
			}
		}
	}
	if e.table.Dialect == sql.ClickHouse {
		schema.HidesZeroTotals = len(schema.Sums()) > 0
	} else if e.table.HashesKey {
		e.table.HashBy = impliedHash(schema)
	}
	e.restateProperties()
	if e.table.Random {
		return checkOrderFree(schema)
	}
	return nil
}

// restateProperties writes anew those that list columns.
func (e *editor) restateProperties() {
	properties := e.table.Properties
	names := func(positions []int) string {
		var listed []string
		for _, position := range positions {
			listed = append(listed, e.schema.Columns[position].Name)
		}
		return strings.Join(listed, ",")
	}
	var filtered []int
	for i := range e.schema.Indexes {
		if index := &e.schema.Indexes[i]; index.Name == "" {
			filtered = append(filtered, e.schema.Indexed(index))
		}
	}
	for key := range properties {
		switch {
		case strings.HasPrefix(key, sequenceMappingProperty), key == bloomColumnsProperty && filtered == nil:
			delete(properties, key)
		case key == bloomColumnsProperty:
			properties[key] = names(filtered)
		case key == SequenceColumnProperty:
			properties[key] = names(e.schema.Sequence)
		}
	}
	for _, group := range e.schema.Groups {
		properties[sequenceMappingProperty+e.schema.Columns[group.Sequence].Name] = names(group.Members)
	}
}
