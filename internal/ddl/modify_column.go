package ddl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

func (e *editor) modifyColumn(modify *sql.ModifyColumn) error {
	definition, err := modify.Column.In(e.table.Dialect)
	if err != nil {
		return err
	}
	position, err := e.findColumn(cmp.Or(modify.Former, definition.Name), "MODIFY COLUMN")
	if err != nil {
		return err
	}
	if name := e.schema.Columns[position].Name; modify.Former != "" && definition.Name != name {
		if err := e.renameColumn(name, definition.Name); err != nil {
			return err
		}
	}
	if err = e.redefineColumn(position, definition); err == nil {
		err = e.place(position, modify.Place)
	}
	if err != nil {
		return fmt.Errorf("column '%s' cannot be modified: %w", definition.Name, err)
	}
	return nil
}

func (e *editor) redefineColumn(position int, definition sql.ColumnDefinition) error {
	old, isKey, dialect := &e.schema.Columns[position], e.isKey(position), e.table.Dialect
	if old.Generation != nil {
		return errors.New("it is generated")
	}
	definition.NotNull = definition.NotNull || dialect == sql.MySQL && (isKey || definition.AutoIncrement)
	column, key, err := e.restated(definition)
	if err = cmp.Or(e.checkNoRole(position), usedBy(e.schema.ViewUsing(old.ID)), err); err != nil {
		return err
	}
	if column.ID, column.Name = old.ID, old.Name; dialect == sql.ClickHouse {
		column.Merge = old.Merge
	}
	switch {
	case column.Merge != old.Merge && old.Merge != catalog.MergeNone:
		return fmt.Errorf("its aggregation cannot change; restate it as %s", mergeWords[old.Merge])
	case key && !isKey, column.Merge != old.Merge:
		return errors.New("a column cannot join or leave the key")
	case isKey && !key && dialect == sql.Doris:
		return errors.New("it is a key, so restate it with KEY")
	case old.Nullable && !column.Nullable:
		return errors.New("it may hold NULL, so it cannot become NOT NULL")
	}
	if err := cmp.Or(checkRetype(old, &column), e.checkRetyped(position, &column), e.keepDefault(old, &column, definition)); err != nil {
		return err
	}
	*old = column
	return nil
}

// checkRetyped refuses a type that does not suit what the column at a position is used for.
func (e *editor) checkRetyped(position int, column *catalog.Column) error {
	old := &e.schema.Columns[position]
	for i := range e.schema.Indexes {
		if index := &e.schema.Indexes[i]; index.Column == old.ID {
			if err := checkIndexed(column, index); err != nil {
				return fmt.Errorf("index '%s': %w", cmp.Or(index.Name, bloomColumnsProperty), err)
			}
		}
	}
	if !mergeTakes(column.Merge, column.Type.Kind) {
		return fmt.Errorf("it is summed, so it cannot be of type %s", column.Type)
	}
	stringKey := column.Type.Kind == types.String && e.table.Dialect != sql.Doris
	if e.isKey(position) && column.Type != old.Type && !canBeKey(column.Type) && !stringKey {
		return fmt.Errorf("it is a key, which the type %s cannot be", column.Type)
	}
	if catalog.StoresAlike(old.Type, column.Type) {
		return nil
	}
	switch {
	case e.isKey(position) && e.table.Dialect == sql.ClickHouse:
		return errors.New("it is in ORDER BY, so it can only be widened")
	case e.schema.Model == catalog.Unique && slices.Contains(e.table.HashBy, position) && !catalog.KeepsApart(old.Type, column.Type):
		return errors.New("keys could become equal that lie in different buckets, since the table has no DISTRIBUTED BY HASH that leaves it out")
	case e.isKey(position) && e.table.History != nil && !catalog.KeepsApart(old.Type, column.Type):
		return fmt.Errorf(`keys could become equal, and their changes would then not replay to the table; first set "%s" to ""`, catalog.HistoryProperty)
	}
	return e.checkNotGenerating(position)
}

// keepDefault refuses another default than the column has, and has the rows that lack the column read as they did.
func (e *editor) keepDefault(old, column *catalog.Column, definition sql.ColumnDefinition) error {
	if counted := old.Default == catalog.CounterDefault; counted || definition.AutoIncrement {
		if counted != definition.AutoIncrement || definition.Default != nil || !column.Type.Kind.IsInteger() || column.Nullable {
			return errors.New("AUTO_INCREMENT cannot be added or taken away, and needs an integer that is NOT NULL")
		}
		column.Default, column.DefaultValue = old.Default, old.DefaultValue
		return nil
	}
	unstated := e.table.Dialect == sql.ClickHouse && definition.Default == nil && old.DefaultValue == zeroValue(old.Type) && old.Default != catalog.ClockDefault
	if !unstated && !sameDefault(old, column) {
		if old.Default == catalog.NoDefault {
			return errors.New("it has no DEFAULT, and cannot gain one")
		}
		return fmt.Errorf("its DEFAULT cannot change; restate it as %s", types.Quote(old.DefaultText))
	}
	if !catalog.StoresAlike(old.Type, column.Type) {
		e.backfillClock(column)
	} else if old.Absent() != column.Absent() {
		column.Backfilled, column.Backfill = true, old.Absent()
	}
	return nil
}

func sameDefault(old, column *catalog.Column) bool {
	if old.Default != column.Default || old.ClockOnUpdate != column.ClockOnUpdate {
		return false
	}
	if old.Default != catalog.ConstantDefault || old.DefaultText == column.DefaultText {
		return true
	}
	converted, err := expr.Builder{}.Assign(expr.NewConstant(old.Type, old.DefaultValue), column.Type, types.ZeroFractions)
	if err != nil {
		return false
	}
	value, err := expr.Value(converted)
	return err == nil && value == column.DefaultValue
}

// checkRetype refuses a change of type that is not made at all.
func checkRetype(old, column *catalog.Column) error {
	from, to := old.Type, column.Type
	allowed := from == to && old.Domain == column.Domain
	switch f, t := from.Kind, to.Kind; {
	case allowed:
	case f.IsNested() && f == t:
		return fmt.Errorf("the parts of its %s cannot change their types", f)
	case f.IsInteger() && t.IsInteger():
		least, greatest := old.Domain.Range(from)
		low, high := column.Domain.Range(to)
		allowed = !least.Less(low) && !high.Less(greatest)
	case (f.IsInteger() || f == types.Decimal) && t == types.Decimal:
		digits := from.AsDecimal()
		allowed = f != types.LargeInt && to.Scale >= digits.Scale && to.Precision-to.Scale >= digits.Precision-digits.Scale &&
			(old.Domain.Unsigned || !column.Domain.Unsigned)
	case f.IsNumeric() && t == types.Varchar:
		if needed := from.TextLength(); characters(column) < needed {
			return fmt.Errorf("the type %s needs a VARCHAR of at least %d", from, needed)
		}
		allowed = true
	case f.IsNumeric():
		allowed = t == types.String || f.IsInteger() && t.IsFloat() || f == types.Float && t == types.Double || f == types.Int && t == types.Date
	case f.IsString() && t.IsString():
		allowed = t == types.String || t >= f && to.Length >= from.Length && characters(column) >= characters(old)
	case f.IsString():
		allowed = t == types.JSON || f != types.String && (t.IsInteger() || t.IsFloat() || t == types.Date)
	case f == types.JSON:
		allowed = t == types.Varchar || t == types.String
	case f.IsDate() && t.IsDate():
		allowed = t == types.Date || to.Scale >= from.Scale
	}
	if !allowed {
		return fmt.Errorf("the type %s cannot become %s", mysqlTypeText(old), mysqlTypeText(column))
	}
	return nil
}

func characters(column *catalog.Column) int {
	return int(cmp.Or(column.Domain.Characters, column.Type.Length))
}
