package sql

import "tidemark/internal/sqlerr"

// DialectColumn is the definition of a column in ALTER TABLE. What its type means depends on the table,
// which the parser does not know, so it is read in every dialect.
type DialectColumn [ClickHouse + 1]struct {
	definition ColumnDefinition
	err        error
}

// In returns the definition as a dialect reads it.
func (c *DialectColumn) In(dialect Dialect) (ColumnDefinition, error) {
	return c[dialect].definition, c[dialect].err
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

// otherAlterObjects follow ADD, DROP or MODIFY, and do not name a column there.
var otherAlterObjects = wordSet("CHECK CONSTRAINT ENGINE FOREIGN FULLTEXT KEY ORDER PRIMARY PROJECTION ROLLUP SETTING SPATIAL TTL UNIQUE")

// columnClause comes after the other families, since the word COLUMN may be left out.
func (p *parser) columnClause() AlterClause {
	if other, _ := lookup(otherAlterObjects, p.peek()); other {
		return nil
	}
	switch {
	case p.accept("ADD"):
		return p.addColumns()
	case p.accept("DROP"):
		p.accept("COLUMN")
		drop := &DropColumn{IfExists: p.accept("IF", "EXISTS"), Name: p.name("a column name")}
		if p.accept("FROM") {
			drop.Rollup = p.name("a rollup name")
		}
		return drop
	case p.accept("MODIFY"):
		p.accept("COLUMN")
		return &ModifyColumn{Column: p.dialectColumn(), Place: p.columnPlace()}
	case p.accept("CHANGE"):
		p.accept("COLUMN")
		return &ModifyColumn{Former: p.name("a column name"), Column: p.dialectColumn(), Place: p.columnPlace()}
	case p.acceptPair("RENAME", "COLUMN"):
		from := p.name("a column name")
		p.accept("TO")
		return &RenameColumn{From: from, To: p.name("the new name of the column")}
	case p.accept("ORDER", "BY"):
		return &OrderColumns{Names: p.columnNames()}
	}
	return nil
}

func (p *parser) addColumns() AlterClause {
	p.accept("COLUMN")
	add := &AddColumns{IfNotExists: p.accept("IF", "NOT", "EXISTS")}
	if p.token.is("(") {
		add.Columns = parenthesizedList(p, p.dialectColumn)
	} else {
		add.Columns, add.Place = []DialectColumn{p.dialectColumn()}, p.columnPlace()
	}
	if p.accept("TO") {
		add.Rollup = p.name("a rollup name")
	}
	if p.accept("PROPERTIES") {
		add.Properties = p.properties()
	}
	return add
}

func (p *parser) columnPlace() ColumnPlace {
	if p.accept("AFTER") {
		return ColumnPlace{After: p.name("a column name")}
	}
	return ColumnPlace{First: p.accept("FIRST")}
}

// dialectColumn fails only if no dialect can read the definition, and then as the one that got furthest.
func (p *parser) dialectColumn() (column DialectColumn) {
	var furthest *parser
	var failure error
	for dialect := range column {
		trial, reading := *p, &column[dialect]
		reading.definition, reading.err = trial.columnIn(Dialect(dialect))
		if furthest == nil || failure != nil && (reading.err == nil || trial.token.start > furthest.token.start) {
			furthest, failure = &trial, reading.err
		}
	}
	if failure != nil {
		panic(failure)
	}
	*p = *furthest
	return column
}

var afterAlteredColumn = wordSet("FIRST AFTER TO PROPERTIES")

func (p *parser) columnIn(dialect Dialect) (column ColumnDefinition, err error) {
	defer sqlerr.Recover(&err)
	switch dialect {
	case ClickHouse:
		column = p.clickHouseColumn()
	case MySQL:
		var table CreateTable
		column = p.mysqlColumn(&table)
		column.Key = table.Keys != nil
	default:
		column = p.columnDefinition()
	}
	if p.token.kind != endToken && !p.token.is(",") && !p.token.is(")") && !p.token.is(";") && !p.at(afterAlteredColumn) {
		p.expected("the end of the column's definition")
	}
	return column, nil
}
