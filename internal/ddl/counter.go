package ddl

import (
	"errors"
	"fmt"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// setCounter applies AUTO_INCREMENT to the column that has it, if one does.
func (b *builder) setCounter() error {
	for position, definition := range b.create.Columns {
		if !definition.AutoIncrement {
			continue
		}
		if err := b.count(&b.schema.Columns[position], definition); err != nil {
			return fmt.Errorf("column '%s' cannot be AUTO_INCREMENT: %w", definition.Name, err)
		}
	}
	return nil
}

func (b *builder) count(column *catalog.Column, definition sql.ColumnDefinition) error {
	mysql := b.create.Dialect == sql.MySQL
	switch {
	case b.schema.Counted() >= 0:
		return fmt.Errorf("column '%s' already is", b.schema.Columns[b.schema.Counted()].Name)
	case b.schema.Model == catalog.Aggregate:
		return errors.New("the table is an Aggregate table")
	case definition.Default != nil:
		return errors.New("it has a DEFAULT")
	case mysql && !column.Type.Kind.IsInteger():
		return errors.New("it is not of an integer type")
	case !mysql && (column.Type.Kind != types.BigInt || !definition.NotNull):
		return errors.New("it is not BIGINT NOT NULL")
	}
	start := definition.AutoStart
	if start < 0 {
		start = max(1, b.create.FirstAutoValue)
	}
	column.Default, column.DefaultValue = catalog.CounterDefault, types.IntValue(start)
	column.Nullable = false
	if _, greatest := column.CounterRange(); start > greatest {
		return fmt.Errorf("the first value, %d, is out of its range", start)
	}
	return nil
}

func counterText(dialect sql.Dialect, column *catalog.Column) string {
	if first, _ := column.CounterRange(); first != 1 && (dialect != sql.MySQL || first == 0) {
		return fmt.Sprintf("AUTO_INCREMENT(%d)", first)
	}
	return "AUTO_INCREMENT"
}

// counterOption returns the table option in which MySQL gives the first value, if one is needed.
func counterOption(schema *catalog.Schema) string {
	if position := schema.Counted(); position >= 0 {
		if first, _ := schema.Columns[position].CounterRange(); first > 1 {
			return fmt.Sprintf(" AUTO_INCREMENT=%d", first)
		}
	}
	return ""
}
