package parse

import "tidemark/internal/sql"

// insert parses INSERT or REPLACE.
func (p *parser) insert(with []sql.CommonTable) sql.Statement {
	insert := &sql.Insert{Mode: p.insertMode(), Table: p.tableName()}
	if insert.Mode == sql.OverwriteInsert && p.token.is("PARTITION") && p.scan(p.peek().end).is("*") {
		p.expect("PARTITION", "(", "*", ")")
		insert.WrittenPartitions = true
	} else {
		insert.Partitions = p.partitionNames()
	}
	insert.Label = p.label()
	if p.token.is("(") {
		switch next := p.peek(); {
		case next.is(")"): // as good as no list
			p.expect("(", ")")
		case !next.is("SELECT") && !next.is("WITH") && !next.is("("):
			insert.Columns = p.columnNames()
		}
	}
	switch {
	case p.atQuery(), p.token.is("("):
		insert.Query = under(with, p.query())
	case with != nil:
		p.expected("SELECT")
	case p.accept("VALUES"), p.accept("VALUE"):
		if insert.Rows = p.valueRows(); insert.Columns == nil && len(insert.Rows[0]) == 0 {
			insert.Columns = []string{} // VALUES () gives every column its default
		}
	case insert.Columns == nil && p.accept("SET"):
		p.assignedRow(insert)
	default:
		p.expected("VALUES or SELECT")
	}
	if insert.Query == nil && p.accept("AS") {
		insert.RowAlias, insert.RowAliasColumns = p.name("an alias for the new row"), p.optionalColumnNames()
	}
	if p.token.is("ON") {
		p.onDuplicateKey(insert)
	}
	return insert
}

func (p *parser) insertMode() sql.InsertMode {
	mode := sql.PlainInsert
	if p.token.is("REPLACE") {
		mode = sql.ReplaceInsert
	}
	p.advance()
	p.hints()
	switch {
	case mode == sql.ReplaceInsert:
	case p.accept("OVERWRITE"):
		p.expect("TABLE")
		return sql.OverwriteInsert
	case p.accept("IGNORE"):
		mode = sql.IgnoreInsert
	}
	p.accept("INTO")
	return mode
}

// label returns "" if no WITH LABEL is next.
func (p *parser) label() string {
	if !p.token.is("WITH") || !p.peek().is("LABEL") {
		return ""
	}
	p.expect("WITH", "LABEL")
	if p.token.text == "" {
		p.expected("a label")
	}
	return p.nameOrString("a label")
}

// valueRows keeps all values in one array, of which each row is a slice.
func (p *parser) valueRows() [][]sql.Expr {
	p.inValues = true
	defer func() { p.inValues = false }()
	var rows [][]sql.Expr
	values := make([]sql.Expr, 0, 8)
	for more := true; more; more = p.accept(",") {
		p.expect("(")
		for next := !p.token.is(")"); next; next = p.accept(",") {
			if len(values) == cap(values) {
				// Earlier rows keep the array they are in; only this row moves.
				values = append(make([]sql.Expr, 0, 2*len(values)+min(8*len(rows), 4096)+8), values...)
			}
			values = append(values, p.exprOrDefault())
		}
		p.closeList()
		rows = append(rows, values[:len(values):len(values)])
		values = values[len(values):]
	}
	return rows
}

// assignedRow parses the list of INSERT .. SET.
func (p *parser) assignedRow(insert *sql.Insert) {
	row := commaList(p, func() sql.Expr {
		insert.Columns = append(insert.Columns, p.name("a column name"))
		p.expect("=")
		return p.exprOrDefault()
	})
	insert.Rows = [][]sql.Expr{row}
}

func (p *parser) atOnDuplicate() bool {
	if !p.token.is("ON") {
		return false
	}
	next := p.peek()
	return next.is("DUPLICATE") && p.scan(next.end).is("KEY")
}

func (p *parser) onDuplicateKey(insert *sql.Insert) {
	if insert.Mode != sql.PlainInsert {
		p.unsupported("ON DUPLICATE KEY UPDATE with IGNORE, REPLACE or OVERWRITE")
	}
	p.expect("ON", "DUPLICATE", "KEY", "UPDATE")
	p.onDuplicate = true
	insert.OnDuplicate = p.columnAssignments()
	p.onDuplicate = false
}

// incomingColumn parses the rest of VALUES(c).
func (p *parser) incomingColumn() sql.Expr {
	ref := &sql.ColumnRef{Table: sql.IncomingRow, Name: p.name("a column name")}
	p.expect(")")
	return ref
}
