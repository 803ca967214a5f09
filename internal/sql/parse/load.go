package parse

import "tidemark/internal/sql"

// loadData parses what follows LOAD.
func (p *parser) loadData() sql.Statement {
	if !p.token.is("DATA") {
		p.unsupported("LOAD other than LOAD DATA LOCAL INFILE")
	}
	if p.advance(); p.token.is("INFILE") {
		p.unsupported("LOAD DATA without LOCAL, of a file on the server,")
	}
	p.expect("LOCAL", "INFILE")
	load := &sql.LoadData{File: p.stringText("the quoted name of a file")}
	if p.token.is("REPLACE") || p.token.is("IGNORE") {
		p.unsupported("REPLACE or IGNORE in LOAD DATA, where the table's key model decides,")
	}
	p.expect("INTO", "TABLE")
	load.Table, load.Partitions = p.tableName(), p.partitionNames()
	if p.accept("COLUMNS") || p.accept("FIELDS") {
		p.fieldSyntax(load)
	}
	if p.accept("LINES") {
		p.expect("TERMINATED")
		load.LineEnd = p.delimiter()
	}
	if p.accept("IGNORE") {
		if load.IgnoredLines = p.countBetween(0, 1<<31-1, "a number of lines"); !p.accept("ROWS") {
			p.expect("LINES")
		}
	}
	if p.accept("(") {
		load.Columns = p.columnMappings()
		p.closeList()
	}
	if p.accept("SET") {
		load.Columns = append(load.Columns, p.loadAssignments()...)
	}
	if p.accept("PROPERTIES") {
		load.Properties = p.properties()
	}
	return load
}

func (p *parser) fieldSyntax(load *sql.LoadData) {
	if p.accept("TERMINATED") {
		load.Separator = p.delimiter()
	}
	if p.accept("OPTIONALLY", "ENCLOSED") || p.accept("ENCLOSED") {
		load.Enclose = p.delimiter()
	}
	if p.token.is("ESCAPED") {
		p.unsupported(`ESCAPED BY, as opposed to the property "escape",`)
	}
	if load.Separator+load.Enclose == "" {
		p.expected("TERMINATED BY")
	}
}

// delimiter parses BY and a string that is not empty.
func (p *parser) delimiter() string {
	const what = "a quoted delimiter of at least one byte"
	if p.expect("BY"); p.token.text == "" {
		p.expected(what)
	}
	return p.stringText(what)
}

// columnMappings parses a load's list of fields and computed values.
func (p *parser) columnMappings() []sql.ColumnMapping {
	return commaList(p, func() sql.ColumnMapping {
		return sql.ColumnMapping{Name: p.anyName("a column name"), Expr: p.optionalExpr("=")}
	})
}

func (p *parser) loadAssignments() []sql.ColumnMapping {
	assignment := func() sql.ColumnMapping {
		name := p.anyName("a column name")
		p.expect("=")
		return sql.ColumnMapping{Name: name, Expr: p.expr()}
	}
	if p.token.is("(") {
		return parenthesizedList(p, assignment)
	}
	return commaList(p, assignment)
}
