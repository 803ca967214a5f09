package sql

import "strings"

var unsupportedClauses = map[string]string{
	"INTERSECT": "INTERSECT", "EXCEPT": "EXCEPT", "MINUS": "MINUS", "QUALIFY": "QUALIFY",
	"WINDOW": "WINDOW", "INTO": "SELECT INTO", "FOR": "a locking read",
}

func (p *parser) atQuery() bool { return p.token.is("SELECT") || p.token.is("WITH") }

func (p *parser) query() *Select {
	outer := p.descend()
	query := p.queryFrom(p.queryTerm())
	p.ascend(outer)
	return query
}

// queryFrom parses the rest of a query whose first term has been read.
func (p *parser) queryFrom(query *Select) *Select {
	if p.token.is("UNION") {
		query = &Select{Union: []UnionBranch{{Query: query}}}
	}
	for p.accept("UNION") {
		all := p.accept("ALL")
		if !all {
			p.accept("DISTINCT")
		}
		query.Union = append(query.Union, UnionBranch{Query: p.queryTerm(), Distinct: !all})
		p.checkLimit(len(query.Union), MaxUnionBranches, "queries in a union")
	}
	sortsAgain := p.token.is("ORDER") && (query.OrderBy != nil || query.Limit != nil)
	if sortsAgain || p.token.is("LIMIT") && query.Limit != nil {
		query = &Select{Union: []UnionBranch{{Query: query}}}
	}
	if p.accept("ORDER", "BY") {
		query.OrderBy = commaList(p, p.orderItem)
	}
	if p.accept("LIMIT") {
		query.Limit = p.limit()
	}
	p.refuse(unsupportedClauses)
	return query
}

func (p *parser) queryTerm() *Select {
	if p.accept("(") {
		query := p.query()
		p.expect(")")
		return query
	}
	if p.token.is("WITH") {
		p.unsupported("WITH")
	}
	p.expect("SELECT")
	query := &Select{Distinct: p.accept("DISTINCT")}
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
		query.GroupBy = p.groupBy()
	}
	query.Having = p.optionalExpr("HAVING")
	return query
}

func (p *parser) groupBy() []Expr {
	rollsUp := (p.token.is("ROLLUP") || p.token.is("CUBE")) && p.peek().is("(")
	if rollsUp || p.token.is("GROUPING") && p.peek().is("SETS") {
		p.unsupported("grouping by sets")
	}
	keys := commaList(p, p.expr)
	if p.token.is("WITH") {
		p.unsupported("WITH ROLLUP")
	}
	return keys
}

func (p *parser) selectItem() SelectItem {
	if qualifier, found := p.star(); found {
		if p.token.is("REPLACE") {
			p.unsupported("REPLACE after a star")
		}
		return SelectItem{Star: qualifier}
	}
	start := p.token.start
	item := SelectItem{Expr: p.expr()}
	item.Text = p.source[start:p.previousEnd]
	item.Alias = p.alias()
	return item
}

// star consumes `*`, `t.*` or `db.t.*` if one is next.
func (p *parser) star() (qualifier TableName, found bool) {
	next := p.token
	for qualifier.Database == "" && (next.kind == wordToken || next.kind == quotedNameToken) {
		dot := p.scan(next.end)
		if !dot.is(".") || next.text == "" {
			return TableName{}, false
		}
		qualifier = TableName{Database: qualifier.Name, Name: next.text}
		next = p.scan(dot.end)
	}
	if !next.is("*") {
		return TableName{}, false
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

func (p *parser) orderItem() OrderItem {
	item := OrderItem{Expr: p.expr(), Descending: p.accept("DESC")}
	if !item.Descending {
		p.accept("ASC")
	}
	item.NullsFirst = !item.Descending
	if p.accept("NULLS") {
		item.NullsFirst = oneOf(p, nullsPositions, "FIRST or LAST")
	}
	return item
}

func (p *parser) limit() *Limit {
	limit := &Limit{Count: p.count("a number of rows")}
	switch {
	case p.accept(","):
		limit.Offset, limit.Count = limit.Count, p.count("a number of rows")
	case p.accept("OFFSET"):
		limit.Offset = p.count("a number of rows")
	}
	return limit
}

// relations parses a comma list of joins, counting the tables of the enclosing FROM.
func (p *parser) relations(tables *int) Relation {
	outer := p.descend()
	left := p.joins(tables)
	for p.token.is(",") {
		p.aliased(left)
		p.advance()
		p.deepen()
		left = &Join{Kind: InnerJoin, Left: left, Right: p.aliased(p.joins(tables))}
	}
	p.ascend(outer)
	return left
}

var unsupportedAfterTable = map[string]string{
	"NATURAL": "NATURAL JOIN", "LATERAL": "LATERAL VIEW", "ASOF": "ASOF JOIN", "GLOBAL": "GLOBAL JOIN",
	"FINAL": "FINAL", "TABLESAMPLE": "TABLESAMPLE", "TABLET": "TABLET",
}

func (p *parser) joins(tables *int) Relation {
	left := p.relation(tables)
	for {
		p.refuse(unsupportedAfterTable)
		kind, found := p.joinKind()
		if !found {
			return left
		}
		hint := NoHint
		if p.accept("[") {
			hint = oneOf(p, joinHints, "broadcast or shuffle")
			p.expect("]")
		}
		p.deepen()
		join := &Join{Kind: kind, Left: p.aliased(left), Right: p.aliased(p.relation(tables)), On: p.optionalExpr("ON"), Hint: hint}
		switch {
		case join.On != nil:
		case p.accept("USING"):
			join.Using = p.columnNames()
		case kind != InnerJoin:
			p.expected("ON or USING")
		}
		left = join
	}
}

var joinHints = map[string]JoinHint{"BROADCAST": BroadcastHint, "SHUFFLE": ShuffleHint}

func (p *parser) joinKind() (kind JoinKind, found bool) {
	switch {
	case p.token.is("JOIN"), p.accept("INNER"), p.accept("CROSS"):
		kind = InnerJoin
	case p.accept("LEFT"):
		kind = p.sidedJoin(LeftJoin, LeftSemiJoin, LeftAntiJoin)
	case p.accept("RIGHT"):
		kind = p.sidedJoin(RightJoin, RightSemiJoin, RightAntiJoin)
	case p.accept("FULL"):
		p.accept("OUTER")
		kind = FullJoin
	default:
		return kind, false
	}
	p.expect("JOIN")
	return kind, true
}

func (p *parser) sidedJoin(outer, semi, anti JoinKind) JoinKind {
	switch {
	case p.accept("SEMI"):
		return semi
	case p.accept("ANTI"):
		return anti
	}
	p.accept("OUTER")
	return outer
}

func (p *parser) relation(tables *int) Relation {
	if p.accept("(") {
		return p.parenthesizedRelation(tables)
	}
	p.countTable(tables)
	if p.token.kind == wordToken && p.peek().is("(") {
		return &TableFunction{Name: strings.ToLower(p.name("a table name")), Properties: p.properties(), Alias: p.alias()}
	}
	ref := p.tableRef()
	return &ref
}

func (p *parser) countTable(tables *int) {
	*tables++
	p.checkLimit(*tables, MaxJoinedTables, "tables in one FROM")
}

// parenthesizedRelation parses what follows "(" in FROM. Whether that opens a query or joins
// may show only much later, as in ((SELECT 1) UNION SELECT 2) t and ((SELECT 1) a JOIN b). So a
// query with no alias is passed up as a DerivedTable, for the enclosing parenthesis to continue.
func (p *parser) parenthesizedRelation(tables *int) Relation {
	var query *Select
	if p.token.is("SELECT") || p.token.is("WITH") {
		p.countTable(tables)
		query = p.query()
	} else {
		inner := p.relations(tables)
		derived, isQuery := inner.(*DerivedTable)
		if !isQuery || derived.Alias != "" {
			p.expect(")")
			return inner
		}
		p.deepen()
		query = p.queryFrom(derived.Query)
	}
	p.expect(")")
	return &DerivedTable{Query: query, Alias: p.alias()}
}

// aliased requires that r, if it is a query, has an alias.
func (p *parser) aliased(r Relation) Relation {
	if derived, isQuery := r.(*DerivedTable); isQuery && derived.Alias == "" {
		p.expected("an alias for the derived table")
	}
	return r
}

func (p *parser) tableRef() TableRef {
	ref := TableRef{Table: p.tableName(), Partitions: p.partitionNames()}
	ref.Alias = p.alias()
	if ref.Partitions == nil {
		ref.Partitions = p.partitionNames()
	}
	return ref
}

// partitionNames returns nil if no PARTITION clause is next.
func (p *parser) partitionNames() []string {
	if p.token.is("TEMPORARY") {
		p.unsupported("a temporary partition")
	}
	if !p.accept("PARTITION") && !p.accept("PARTITIONS") {
		return nil
	}
	name := func() string { return p.name("a partition name") }
	if p.token.is("(") {
		return parenthesizedList(p, name)
	}
	return []string{name()}
}
