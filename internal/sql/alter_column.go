package sql

// DialectColumn is the definition of a column in ALTER TABLE. What its type means depends on the table,
// which the parser does not know, so it is read in every dialect.
type DialectColumn [ClickHouse + 1]struct {
	Definition ColumnDefinition
	Err        error
}

// In returns the definition as a dialect reads it.
func (c *DialectColumn) In(dialect Dialect) (ColumnDefinition, error) {
	return c[dialect].Definition, c[dialect].Err
}

// ColumnPlace is FIRST or AFTER c. The zero value is neither.
type ColumnPlace struct {
	First bool
	After string
}

// AddColumns is ADD COLUMN, of one column or of a list.
type AddColumns struct {
	Columns     []DialectColumn
	IfNotExists bool
	Place       ColumnPlace
	Rollup      string // after TO
	Properties  []Property
}

// DropColumn is DROP COLUMN.
type DropColumn struct {
	Name     string
	IfExists bool
	Rollup   string // after FROM
}

// ModifyColumn is MODIFY COLUMN or, if Former is not empty, CHANGE COLUMN.
type ModifyColumn struct {
	Former string
	Column DialectColumn
	Place  ColumnPlace
}

// RenameColumn is RENAME COLUMN.
type RenameColumn struct {
	From, To string
}

// OrderColumns is ORDER BY.
type OrderColumns struct {
	Names []string
}

// CancelAlter is CANCEL ALTER TABLE COLUMN.
type CancelAlter struct {
	Table TableName
}

func (*CancelAlter) statement()    {}
func (*AddColumns) alterClause()   {}
func (*DropColumn) alterClause()   {}
func (*ModifyColumn) alterClause() {}
func (*RenameColumn) alterClause() {}
func (*OrderColumns) alterClause() {}
