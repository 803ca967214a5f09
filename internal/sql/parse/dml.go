package parse

import "tidemark/internal/sql"

var writeStatements = wordSet("INSERT REPLACE UPDATE DELETE MERGE")

// statementWith parses a query or a write that begins with WITH.
func (p *parser) statementWith() sql.Statement {
	defer p.ascend(p.descend())
	with := p.with()
	if p.at(writeStatements) {
		return p.write(with)
	}
	return under(with, p.queryFrom(p.queryTerm()))
}

// write parses one of writeStatements.
func (p *parser) write(with []sql.CommonTable) sql.Statement {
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

func (p *parser) update(with []sql.CommonTable) sql.Statement {
	p.hints()
	update := &sql.Update{With: with, Table: p.tableRef()}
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

func (p *parser) columnAssignments() []sql.ColumnAssignment {
	return commaList(p, func() sql.ColumnAssignment {
		column := sql.ColumnRef{Name: p.name("a column name")}
		for column.Database == "" && p.accept(".") {
			column = sql.ColumnRef{Database: column.Table, Table: column.Name, Name: p.anyName("a column name")}
		}
		p.expect("=")
		return sql.ColumnAssignment{Column: column, Value: p.exprOrDefault()}
	})
}

// otherTables parses the tables that a write joins to its target. It returns nil if keyword is
// not next.
func (p *parser) otherTables(keyword string) sql.Relation {
	if !p.accept(keyword) {
		return nil
	}
	tables := 1
	return p.aliased(p.relations(&tables))
}

func (p *parser) delete(with []sql.CommonTable) sql.Statement {
	p.hints()
	p.expect("FROM")
	statement := &sql.Delete{With: with, From: p.tableRef(), Using: p.otherTables("USING")}
	p.expect("WHERE")
	statement.Where = p.expr()
	p.refuse(unsupportedAfterWrite)
	return statement
}

func (p *parser) merge(with []sql.CommonTable) sql.Statement {
	p.hints()
	p.expect("INTO")
	merge := &sql.Merge{With: with, Target: p.tableRef()}
	p.expect("USING")
	tables := 1
	merge.Source = p.aliased(p.primaryRelation(&tables))
	p.expect("ON")
	merge.On = p.expr()
	closed := map[bool]bool{} // by whether rows are matched: whether a clause took all that were left
	for more := true; more; more = p.token.is("WHEN") {
		start := p.token.start
		clause := p.mergeClause()
		matched := clause.Action != sql.MergeInsert
		if closed[matched] {
			p.syntaxErrorAt(start, "found a clause that can never run: only the last of its kind may have no AND condition")
		}
		closed[matched] = clause.Condition == nil
		merge.Clauses = append(merge.Clauses, clause)
		p.checkLimit(len(merge.Clauses), sql.MaxMergeClauses, "clauses in one MERGE")
	}
	return merge
}

func (p *parser) mergeClause() sql.MergeClause {
	p.expect("WHEN")
	unmatched := p.accept("NOT")
	p.expect("MATCHED")
	clause := sql.MergeClause{Condition: p.optionalExpr("AND")}
	p.expect("THEN")
	switch {
	case unmatched:
		p.expect("INSERT")
		clause.Action, clause.Columns = sql.MergeInsert, p.optionalColumnNames()
		p.expect("VALUES")
		clause.Values = parenthesizedList(p, p.exprOrDefault)
	case p.accept("DELETE"):
		clause.Action = sql.MergeDelete
	case p.accept("UPDATE", "SET"):
		clause.Action, clause.Assignments = sql.MergeUpdate, p.columnAssignments()
	default:
		p.expected("UPDATE or DELETE")
	}
	return clause
}

func (p *parser) truncate() sql.Statement {
	p.accept("TABLE")
	truncate := &sql.Truncate{Table: p.tableName(), Partitions: p.partitionNames()}
	p.accept("FORCE") // there is no recycle bin to pass by
	return truncate
}

func (p *parser) begin() sql.Statement {
	p.accept("WORK")
	return &sql.BeginTransaction{Label: p.label()}
}

func (p *parser) startTransaction() sql.Statement {
	p.expect("TRANSACTION")
	begin := &sql.BeginTransaction{Label: p.label()}
	if p.token.is("WITH") && p.peek().is("CONSISTENT") {
		p.unsupported("WITH CONSISTENT SNAPSHOT")
	}
	begin.ReadOnly = p.accept("READ") && oneOf(p, accessModes, "ONLY or WRITE") == "1"
	return begin
}

var unsupportedAfterEnd = map[string]string{"TO": "a savepoint", "AND": "AND CHAIN", "RELEASE": "RELEASE"}

func (p *parser) endTransaction() sql.Statement {
	end := &sql.EndTransaction{Rollback: p.token.is("ROLLBACK")}
	p.advance()
	p.accept("WORK")
	if p.token.is("AND") && p.peek().is("NO") {
		p.expect("AND", "NO", "CHAIN")
	}
	p.accept("NO", "RELEASE")
	p.refuse(unsupportedAfterEnd)
	return end
}
