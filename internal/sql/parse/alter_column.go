package parse

import (
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

// otherAlterObjects follow ADD, DROP or MODIFY, and do not name a column there.
var otherAlterObjects = wordSet("CHECK CONSTRAINT ENGINE FOREIGN FULLTEXT KEY ORDER PRIMARY PROJECTION ROLLUP SETTING SPATIAL TTL UNIQUE")

// columnClause comes after the other families, since the word COLUMN may be left out.
func (p *parser) columnClause() sql.AlterClause {
	if other, _ := lookup(otherAlterObjects, p.peek()); other {
		return nil
	}
	switch {
	case p.accept("ADD"):
		return p.addColumns()
	case p.accept("DROP"):
		p.accept("COLUMN")
		drop := &sql.DropColumn{IfExists: p.accept("IF", "EXISTS"), Name: p.name("a column name")}
		if p.accept("FROM") {
			drop.Rollup = p.name("a rollup name")
		}
		return drop
	case p.accept("MODIFY"):
		p.accept("COLUMN")
		return &sql.ModifyColumn{Column: p.dialectColumn(), Place: p.columnPlace()}
	case p.accept("CHANGE"):
		p.accept("COLUMN")
		return &sql.ModifyColumn{Former: p.name("a column name"), Column: p.dialectColumn(), Place: p.columnPlace()}
	case p.acceptPair("RENAME", "COLUMN"):
		from := p.name("a column name")
		p.accept("TO")
		return &sql.RenameColumn{From: from, To: p.name("the new name of the column")}
	case p.accept("ORDER", "BY"):
		return &sql.OrderColumns{Names: p.columnNames()}
	}
	return nil
}

func (p *parser) addColumns() sql.AlterClause {
	p.accept("COLUMN")
	add := &sql.AddColumns{IfNotExists: p.accept("IF", "NOT", "EXISTS")}
	if p.token.is("(") {
		add.Columns = parenthesizedList(p, p.dialectColumn)
	} else {
		add.Columns, add.Place = []sql.DialectColumn{p.dialectColumn()}, p.columnPlace()
	}
	if p.accept("TO") {
		add.Rollup = p.name("a rollup name")
	}
	if p.accept("PROPERTIES") {
		add.Properties = p.properties()
	}
	return add
}

func (p *parser) columnPlace() sql.ColumnPlace {
	if p.accept("AFTER") {
		return sql.ColumnPlace{After: p.name("a column name")}
	}
	return sql.ColumnPlace{First: p.accept("FIRST")}
}

// dialectColumn fails only if no dialect can read the definition, and then as the one that got furthest.
func (p *parser) dialectColumn() (column sql.DialectColumn) {
	var furthest *parser
	var failure error
	for dialect := range column {
		trial, reading := *p, &column[dialect]
		reading.Definition, reading.Err = trial.columnIn(sql.Dialect(dialect))
		if furthest == nil || failure != nil && (reading.Err == nil || trial.token.start > furthest.token.start) {
			furthest, failure = &trial, reading.Err
		}
	}
	if failure != nil {
		panic(failure)
	}
	*p = *furthest
	return column
}

var afterAlteredColumn = wordSet("FIRST AFTER TO PROPERTIES")

func (p *parser) columnIn(dialect sql.Dialect) (column sql.ColumnDefinition, err error) {
	defer sqlerr.Recover(&err)
	switch dialect {
	case sql.ClickHouse:
		column = p.clickHouseColumn()
	case sql.MySQL:
		var table sql.CreateTable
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
