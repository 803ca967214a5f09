package ddl

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// Like returns an empty table that is defined as another now is.
func Like(original *catalog.Table, like *sql.CreateTableLike) (*catalog.Table, error) {
	if err := original.CheckOrdinary(); err != nil {
		return nil, err
	}
	table, name := *original.WithoutHistory(), like.Table.Name
	table.ID, table.Name, table.Revision, table.Truncations, table.Narrowings = 0, name, 0, 0, 0
	table.Partitions, table.Temporary, table.Reserved, table.Rewrite = nil, nil, nil, nil
	if err := copyRollups(&table, original, like); err != nil {
		return nil, err
	}
	if table.Automatic && table.Dialect == sql.ClickHouse {
		return &table, CheckName("table", name)
	}
	for _, partition := range original.Partitions {
		empty := *partition
		if empty.ID, empty.Tablets = 0, make([]catalog.ID, len(partition.Tablets)); table.Partitioning == catalog.Unpartitioned {
			empty.Name = name
		}
		table.Partitions = append(table.Partitions, &empty)
	}
	return &table, CheckName("table", name)
}

// NewTableFor is NewTable for CREATE TABLE AS, given the names, types and nullability of the query's columns.
func NewTableFor(definition *sql.CreateTable, columns []sql.ColumnDefinition, zone *time.Location) (*catalog.Table, error) {
	if slices.ContainsFunc(definition.Properties, func(p sql.Property) bool { return p.Key == catalog.HistoryProperty }) {
		return nil, fmt.Errorf("CREATE TABLE AS does not take the property '%s'; set it afterwards, by ALTER TABLE", catalog.HistoryProperty)
	}
	create := *definition
	create.Columns = columns
	bounded := slices.Clone(create.Keys)
	if create.Partitioning != nil {
		bounded = append(bounded, create.Partitioning.Columns...)
	}
	for i := range columns {
		column := &columns[i]
		isNamed := func(name string) bool { return strings.EqualFold(name, column.Name) }
		column.Type = storedType(column.Type, slices.ContainsFunc(bounded, isNamed))
		if by := create.Partitioning; by != nil && by.Period != "" && isNamed(by.Columns[0]) {
			column.NotNull = true
		}
	}
	return NewTable(&create, zone)
}

// storedType returns the type of a column for a query's values. A key or a partition column cannot be a STRING.
func storedType(t types.Type, bounded bool) types.Type {
	switch {
	case t.Kind == types.Null:
		return types.Of(types.TinyInt)
	case t.Kind == types.Time, t.Kind == types.String && bounded:
		return types.Of(types.Varchar)
	case t.Kind.IsNested():
		fields := t.Fields()
		for i := range fields {
			fields[i].Type = storedType(fields[i].Type, false)
		}
		return types.Composite(t.Kind, fields...)
	}
	return t
}
