package sql

var writeStatements = wordSet("INSERT REPLACE UPDATE DELETE MERGE")

// statementWith parses a query or a write that begins with WITH.
func (p *parser) statementWith() Statement {
	defer p.ascend(p.descend())
	with := p.with()
	if p.at(writeStatements) {
		return p.write(with)
	}
	return under(with, p.queryFrom(p.queryTerm()))
}

// write parses one of writeStatements.
func (p *parser) write(with []CommonTable) Statement {
	switch {
	case p.accept("UPDATE"):
		return p.update(with)
	case p.accept("DELETE"):
		return p.delete(with)
	case p.accept("MERGE"):
		return p.merge(with)
	}
	return p.insert(with)
}

var unsupportedAfterWrite = map[string]string{
	"ORDER": "ORDER BY in UPDATE or DELETE", "LIMIT": "LIMIT in UPDATE or DELETE",
}

func (p *parser) update(with []CommonTable) Statement {
	p.hints()
	update := &Update{With: with, Table: p.tableRef()}
	if _, joined := p.joinKind(); joined || p.token.is(",") {
		p.unsupported("a join before SET, in place of UPDATE .. SET .. FROM,")
	}
	p.expect("SET")
	update.Assignments = p.columnAssignments()
	update.From = p.otherTables("FROM")
	update.Where = p.optionalExpr("WHERE")
	p.refuse(unsupportedAfterWrite)
	return update
}

func (p *parser) columnAssignments() []ColumnAssignment {
	return commaList(p, func() ColumnAssignment {
		column := ColumnRef{Name: p.name("a column name")}
		for column.Database == "" && p.accept(".") {
			column = ColumnRef{Database: column.Table, Table: column.Name, Name: p.anyName("a column name")}
		}
		p.expect("=")
		return ColumnAssignment{Column: column, Value: p.exprOrDefault()}
	})
}

// otherTables parses the tables that a write joins to its target. It returns nil if keyword is
// not next.
func (p *parser) otherTables(keyword string) Relation {
	if !p.accept(keyword) {
		return nil
	}
	tables := 1
	return p.aliased(p.relations(&tables))
}

func (p *parser) delete(with []CommonTable) Statement {
	p.hints()
	p.expect("FROM")
	statement := &Delete{With: with, From: p.tableRef(), Using: p.otherTables("USING")}
	p.expect("WHERE")
	statement.Where = p.expr()
	p.refuse(unsupportedAfterWrite)
	return statement
}

// MaxMergeClauses is the limit on WHEN clauses in one MERGE.
const MaxMergeClauses = 100

func (p *parser) merge(with []CommonTable) Statement {
	p.hints()
	p.expect("INTO")
	merge := &Merge{With: with, Target: p.tableRef()}
	p.expect("USING")
	tables := 1
	merge.Source = p.aliased(p.primaryRelation(&tables))
	p.expect("ON")
	merge.On = p.expr()
	closed := map[bool]bool{} // by whether rows are matched: whether a clause took all that were left
	for more := true; more; more = p.token.is("WHEN") {
		start := p.token.start
		clause := p.mergeClause()
		matched := clause.Action != MergeInsert
		if closed[matched] {
			p.syntaxErrorAt(start, "found a clause that can never run: only the last of its kind may have no AND condition")
		}
		closed[matched] = clause.Condition == nil
		merge.Clauses = append(merge.Clauses, clause)
		p.checkLimit(len(merge.Clauses), MaxMergeClauses, "clauses in one MERGE")
	}
	return merge
}

func (p *parser) mergeClause() MergeClause {
	p.expect("WHEN")
	unmatched := p.accept("NOT")
	p.expect("MATCHED")
	clause := MergeClause{Condition: p.optionalExpr("AND")}
	p.expect("THEN")
	switch {
	case unmatched:
		p.expect("INSERT")
		clause.Action, clause.Columns = MergeInsert, p.optionalColumnNames()
		p.expect("VALUES")
		clause.Values = parenthesizedList(p, p.exprOrDefault)
	case p.accept("DELETE"):
		clause.Action = MergeDelete
	case p.accept("UPDATE", "SET"):
		clause.Action, clause.Assignments = MergeUpdate, p.columnAssignments()
	default:
		p.expected("UPDATE or DELETE")
	}
	return clause
}

func (p *parser) truncate() Statement {
	p.accept("TABLE")
	truncate := &Truncate{Table: p.tableName(), Partitions: p.partitionNames()}
	p.accept("FORCE") // there is no recycle bin to pass by
	return truncate
}

func (p *parser) begin() Statement {
	p.accept("WORK")
	return &BeginTransaction{Label: p.label()}
}

func (p *parser) startTransaction() Statement {
	p.expect("TRANSACTION")
	begin := &BeginTransaction{Label: p.label()}
	if p.token.is("WITH") && p.peek().is("CONSISTENT") {
		p.unsupported("WITH CONSISTENT SNAPSHOT")
	}
	begin.ReadOnly = p.accept("READ") && oneOf(p, accessModes, "ONLY or WRITE") == "1"
	return begin
}

var unsupportedAfterEnd = map[string]string{"TO": "a savepoint", "AND": "AND CHAIN", "RELEASE": "RELEASE"}

func (p *parser) endTransaction() Statement {
	end := &EndTransaction{Rollback: p.token.is("ROLLBACK")}
	p.advance()
	p.accept("WORK")
	if p.token.is("AND") && p.peek().is("NO") {
		p.expect("AND", "NO", "CHAIN")
	}
	p.accept("NO", "RELEASE")
	p.refuse(unsupportedAfterEnd)
	return end
}
