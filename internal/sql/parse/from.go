package parse

import (
	"slices"
	"strings"

	"tidemark/internal/sql"
)

// relations parses a comma list of joins, counting the tables of the enclosing FROM.
func (p *parser) relations(tables *int) sql.Relation {
	outer := p.descend()
	left := p.joins(tables)
	for p.token.is(",") {
		p.aliased(left)
		p.advance()
		p.deepen()
		left = &sql.Join{Kind: sql.InnerJoin, Left: left, Right: p.aliased(p.joins(tables))}
	}
	p.ascend(outer)
	return left
}

var unsupportedAfterTable = map[string]string{
	"NATURAL": "NATURAL JOIN", "ASOF": "ASOF JOIN", "FINAL": "FINAL other than after a table's name and alias",
	"TABLESAMPLE": "TABLESAMPLE", "TABLET": "TABLET",
}

func (p *parser) joins(tables *int) sql.Relation {
	left := p.relation(tables)
	for {
		p.refuse(unsupportedAfterTable)
		hint := sql.NoHint
		if p.accept("GLOBAL") {
			hint = sql.BroadcastHint
		}
		kind, found := p.joinKind()
		if !found {
			if hint != sql.NoHint {
				p.expected("JOIN")
			}
			return left
		}
		if p.accept("[") {
			hint = oneOf(p, joinHints, "broadcast or shuffle")
			p.expect("]")
		}
		p.deepen()
		join := &sql.Join{Kind: kind, Left: p.aliased(left), Right: p.aliased(p.relation(tables)), Hint: hint}
		switch {
		case !p.atOnDuplicate() && p.accept("ON"):
			join.On = p.expr()
		case p.accept("USING"):
			join.Using = p.columnNames()
		case kind != sql.InnerJoin:
			p.expected("ON or USING")
		}
		left = join
	}
}

// atGlobalJoin tells GLOBAL before a join from GLOBAL [NOT] IN.
func (p *parser) atGlobalJoin() bool {
	return p.token.is("GLOBAL") && !p.peek().is("IN") && !p.peek().is("NOT")
}

var joinHints = map[string]sql.JoinHint{"BROADCAST": sql.BroadcastHint, "SHUFFLE": sql.ShuffleHint}

func (p *parser) joinKind() (kind sql.JoinKind, found bool) {
	switch {
	case p.token.is("JOIN"), p.accept("INNER"), p.accept("CROSS"):
		kind = sql.InnerJoin
	case p.accept("LEFT"):
		kind = p.sidedJoin(sql.LeftJoin, sql.LeftSemiJoin, sql.LeftAntiJoin)
	case p.accept("RIGHT"):
		kind = p.sidedJoin(sql.RightJoin, sql.RightSemiJoin, sql.RightAntiJoin)
	case p.accept("FULL"):
		p.accept("OUTER")
		kind = sql.FullJoin
	default:
		return kind, false
	}
	p.expect("JOIN")
	return kind, true
}

func (p *parser) sidedJoin(outer, semi, anti sql.JoinKind) sql.JoinKind {
	switch {
	case p.accept("SEMI"):
		return semi
	case p.accept("ANTI"):
		return anti
	}
	p.accept("OUTER")
	return outer
}

// relation parses an operand of a join, with its lateral views.
func (p *parser) relation(tables *int) sql.Relation {
	input := p.primaryRelation(tables)
	for p.token.is("LATERAL") {
		view := &sql.LateralView{Input: p.aliased(input)}
		p.expect("LATERAL", "VIEW")
		p.countTable(tables)
		p.deepen()
		if p.token.is("OUTER") {
			p.unsupported("LATERAL VIEW OUTER, in place of a function such as explode_outer,")
		}
		view.Function = strings.ToLower(p.name("a function name"))
		view.Args = parenthesizedList(p, p.expr)
		view.Alias = p.name("an alias for the lateral view")
		p.expect("AS")
		view.Columns = commaList(p, func() string { return p.name("a column name") })
		input = view
	}
	return input
}

func (p *parser) primaryRelation(tables *int) sql.Relation {
	if p.accept("(") {
		return p.parenthesizedRelation(tables)
	}
	p.countTable(tables)
	if p.token.kind == wordToken && p.peek().is("(") {
		call := p.tableFunction()
		call.Alias = p.alias()
		return call
	}
	ref := p.tableRef()
	p.asOf(&ref)
	ref.Final = p.accept("FINAL")
	return &ref
}

func (p *parser) tableFunction() *sql.TableFunction {
	call := &sql.TableFunction{Name: strings.ToLower(p.name("a table name"))}
	if p.peek().is(")") {
		p.expect("(", ")")
	} else {
		call.Properties = p.properties()
	}
	if slices.ContainsFunc(call.Properties, sql.Property.IsSecret) {
		p.credentials++
	}
	return call
}

func (p *parser) countTable(tables *int) {
	*tables++
	p.checkLimit(*tables, sql.MaxJoinedTables, "tables in one FROM")
}

// parenthesizedRelation parses what follows "(" in FROM. Whether that opens a query or joins
// may show only much later, as in ((SELECT 1) UNION SELECT 2) t and ((SELECT 1) a JOIN b). So a
// query with no alias is passed up as a DerivedTable, for the enclosing parenthesis to continue.
func (p *parser) parenthesizedRelation(tables *int) sql.Relation {
	var query *sql.Select
	if p.atQuery() {
		p.countTable(tables)
		query = p.query()
	} else {
		inner := p.relations(tables)
		derived, isQuery := inner.(*sql.DerivedTable)
		if !isQuery || derived.Alias != "" {
			p.expect(")")
			return inner
		}
		p.deepen()
		query = p.queryFrom(derived.Query)
	}
	p.expect(")")
	derived := &sql.DerivedTable{Query: query, Alias: p.alias()}
	if derived.Alias != "" {
		derived.Columns = p.optionalColumnNames()
	}
	return derived
}

// aliased requires that r, if it is a query, has an alias.
func (p *parser) aliased(r sql.Relation) sql.Relation {
	if derived, isQuery := r.(*sql.DerivedTable); isQuery && derived.Alias == "" {
		p.expected("an alias for the derived table")
	}
	return r
}

func (p *parser) tableRef() sql.TableRef {
	ref := sql.TableRef{Table: p.tableName(), Partitions: p.partitionNames()}
	ref.Alias = p.alias()
	if ref.Partitions == nil {
		ref.Partitions = p.partitionNames()
	}
	return ref
}
