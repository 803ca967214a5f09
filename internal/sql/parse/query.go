package parse

import "tidemark/internal/sql"

var unsupportedClauses = map[string]string{"WINDOW": "a named window", "INTO": "SELECT INTO", "FOR": "a locking read"}

func (p *parser) atQuery() bool { return p.token.is("SELECT") || p.token.is("WITH") }

func (p *parser) query() *sql.Select {
	outer := p.descend()
	with := p.with()
	query := under(with, p.queryFrom(p.queryTerm()))
	p.ascend(outer)
	return query
}

// under puts query in the scope of a WITH clause, which may be nil.
func under(with []sql.CommonTable, query *sql.Select) *sql.Select {
	if with == nil {
		return query
	}
	if query.With != nil {
		query = enclosed(query)
	}
	query.With = with
	return query
}

// enclosed returns a set operation whose only branch so far is query.
func enclosed(query *sql.Select) *sql.Select {
	return &sql.Select{Branches: []sql.Branch{{Query: query}}}
}

// with returns nil if no WITH is next.
func (p *parser) with() []sql.CommonTable {
	if !p.accept("WITH") {
		return nil
	}
	next := p.peek()
	recursive := !next.is("AS") && !next.is("(") && p.accept("RECURSIVE")
	count := 0
	return commaList(p, func() sql.CommonTable {
		count++
		p.checkLimit(count, sql.MaxCommonTables, "entries in one WITH")
		table := sql.CommonTable{Name: p.name("a name for the query"), Columns: p.optionalColumnNames(), Recursive: recursive}
		p.expect("AS", "(")
		table.Query = p.query()
		p.expect(")")
		return table
	})
}

// queryFrom parses the rest of a query whose first term has been read.
func (p *parser) queryFrom(first *sql.Select) *sql.Select {
	query := p.intersection(first)
	if op := p.looseOperator(); op != "" {
		query = enclosed(query)
		for ; op != ""; op = p.looseOperator() {
			p.addBranch(query, op, p.intersection(p.queryTerm()))
		}
	}
	sortsAgain := p.token.is("ORDER") && (query.OrderBy != nil || query.Limit != nil)
	if sortsAgain || p.token.is("LIMIT") && query.Limit != nil {
		query = enclosed(query)
	}
	if p.token.is("ORDER") {
		query.OrderBy = p.orderBy()
	}
	if p.accept("LIMIT") {
		query.Limit = p.limit()
	}
	if !p.atOutfile() {
		p.refuse(unsupportedClauses)
	}
	return query
}

// looseOperator consumes a set operator that binds less tightly than INTERSECT, or returns "".
func (p *parser) looseOperator() sql.SetOperator {
	switch {
	case p.accept("UNION"):
		if p.accept("ALL") {
			return sql.UnionAll
		}
		p.accept("DISTINCT")
		return sql.UnionDistinct
	case p.accept("EXCEPT"), p.accept("MINUS"):
		return p.onlyDistinct(sql.Except)
	}
	return ""
}

func (p *parser) onlyDistinct(op sql.SetOperator) sql.SetOperator {
	if p.token.is("ALL") {
		p.unsupported(string(op) + " ALL")
	}
	p.accept("DISTINCT")
	return op
}

// intersection parses any INTERSECTs after a term.
func (p *parser) intersection(query *sql.Select) *sql.Select {
	if p.token.is("INTERSECT") {
		query = enclosed(query)
	}
	for p.accept("INTERSECT") {
		p.addBranch(query, p.onlyDistinct(sql.Intersect), p.queryTerm())
	}
	return query
}

func (p *parser) addBranch(query *sql.Select, op sql.SetOperator, branch *sql.Select) {
	query.Branches = append(query.Branches, sql.Branch{Op: op, Query: branch})
	p.checkLimit(len(query.Branches), sql.MaxBranches, "queries in a set operation")
}

func (p *parser) queryTerm() *sql.Select {
	if p.accept("(") {
		query := p.query()
		p.expect(")")
		return query
	}
	p.expect("SELECT")
	p.hints()
	query := &sql.Select{Distinct: p.accept("DISTINCT")}
	if !query.Distinct {
		p.accept("ALL")
	}
	query.Items = commaList(p, p.selectItem)
	if p.accept("FROM") && !p.accept("DUAL") {
		tables := 0
		query.From = p.aliased(p.relations(&tables))
	}
	query.Where = p.optionalExpr("WHERE")
	if p.accept("GROUP", "BY") {
		p.groupBy(query)
	}
	query.Having = p.optionalExpr("HAVING")
	query.Qualify = p.optionalExpr("QUALIFY")
	return query
}

func (p *parser) selectItem() sql.SelectItem {
	qualifier, isStar := p.star()
	if !isStar {
		return p.exprItem()
	}
	item := sql.SelectItem{Star: qualifier}
	for p.peek().is("(") {
		switch {
		case item.Except == nil && p.accept("EXCEPT"):
			item.Except = p.columnNames()
		case item.Replace == nil && p.accept("REPLACE"):
			item.Replace = parenthesizedList(p, p.replacement)
		default:
			return item
		}
	}
	return item
}

func (p *parser) exprItem() sql.SelectItem {
	start, literalsAreHoles, credentials := p.token.start, p.literalsAreHoles, p.credentials
	p.literalsAreHoles = false // the text names the column
	item := sql.SelectItem{Expr: p.expr()}
	p.literalsAreHoles = literalsAreHoles
	if item.Text = p.source[start:p.previousEnd]; p.credentials != credentials {
		item.Text = sql.WithoutSecrets(item.Text)
	}
	item.Alias = p.alias()
	return item
}

func (p *parser) replacement() sql.SelectItem {
	item := p.exprItem()
	if item.Alias == "" {
		p.expected("AS and the column to replace")
	}
	return item
}

// star consumes `*`, `t.*` or `db.t.*` if one is next.
func (p *parser) star() (qualifier sql.TableName, found bool) {
	next := p.token
	for qualifier.Database == "" && (next.kind == wordToken || next.kind == quotedNameToken) {
		dot := p.scan(next.end)
		if !dot.is(".") || next.text == "" {
			return sql.TableName{}, false
		}
		qualifier = sql.TableName{Database: qualifier.Name, Name: next.text}
		next = p.scan(dot.end)
	}
	if !next.is("*") {
		return sql.TableName{}, false
	}
	p.token = next
	p.advance()
	return qualifier, true
}

// alias returns "" if there is none.
func (p *parser) alias() string {
	if p.accept("AS") || p.token.kind == stringToken || p.atName() && !p.at(neverAlias) {
		return p.nameOrString("an alias")
	}
	return ""
}

var nullsPositions = map[string]bool{"FIRST": true, "LAST": false}

// orderBy returns nil if no ORDER BY is next.
func (p *parser) orderBy() []sql.OrderItem {
	if !p.accept("ORDER", "BY") {
		return nil
	}
	return commaList(p, p.orderItem)
}

func (p *parser) orderItem() sql.OrderItem {
	item := sql.OrderItem{Expr: p.expr(), Descending: p.accept("DESC")}
	if !item.Descending {
		p.accept("ASC")
	}
	item.NullsFirst = !item.Descending
	if p.accept("NULLS") {
		item.NullsFirst = oneOf(p, nullsPositions, "FIRST or LAST")
	}
	return item
}

func (p *parser) limit() *sql.Limit {
	limit := &sql.Limit{Count: p.count("a number of rows")}
	switch {
	case p.accept(","):
		limit.Offset, limit.Count = limit.Count, p.count("a number of rows")
	case p.accept("OFFSET"):
		limit.Offset = p.count("a number of rows")
	}
	return limit
}
