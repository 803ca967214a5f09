package parse

import (
	"strings"

	"tidemark/internal/sql"
)

type precedence uint8

// From loosest to tightest.
const (
	pipesLevel precedence = iota + 1
	orLevel
	xorLevel
	andLevel
	notLevel
	predicateLevel
	comparisonLevel
	bitOrLevel
	bitAndLevel
	sumLevel
	productLevel
	bitXorLevel
	unaryLevel
)

type infix struct {
	level precedence
	op    sql.Operator // empty for predicates
}

var infixes = map[string]infix{
	"||": {pipesLevel, sql.OpOr}, "OR": {orLevel, sql.OpOr}, "XOR": {xorLevel, sql.OpXor},
	"AND": {andLevel, sql.OpAnd}, "&&": {andLevel, sql.OpAnd},

	"IS": {level: predicateLevel}, "NOT": {level: predicateLevel}, "IN": {level: predicateLevel},
	"GLOBAL":  {level: predicateLevel},
	"BETWEEN": {level: predicateLevel}, "LIKE": {level: predicateLevel},
	"REGEXP": {level: predicateLevel}, "RLIKE": {level: predicateLevel},
	"MATCH": {level: predicateLevel}, "MATCH_ANY": {level: predicateLevel}, "MATCH_ALL": {level: predicateLevel},
	"MATCH_PHRASE": {level: predicateLevel}, "MATCH_PHRASE_PREFIX": {level: predicateLevel}, "MATCH_REGEXP": {level: predicateLevel},

	"=": {comparisonLevel, sql.OpEqual}, "==": {comparisonLevel, sql.OpEqual},
	"!=": {comparisonLevel, sql.OpNotEqual}, "<>": {comparisonLevel, sql.OpNotEqual},
	"<": {comparisonLevel, sql.OpLess}, "<=": {comparisonLevel, sql.OpLessEqual},
	">": {comparisonLevel, sql.OpGreater}, ">=": {comparisonLevel, sql.OpGreaterEqual},
	"<=>": {comparisonLevel, sql.OpNullSafeEqual},

	"|": {bitOrLevel, sql.OpBitOr}, "&": {bitAndLevel, sql.OpBitAnd}, "^": {bitXorLevel, sql.OpBitXor},
	"+": {sumLevel, sql.OpAdd}, "-": {sumLevel, sql.OpSubtract},
	"*": {productLevel, sql.OpMultiply}, "/": {productLevel, sql.OpDivide}, "DIV": {productLevel, sql.OpIntDivide},
	"%": {productLevel, sql.OpModulo}, "MOD": {productLevel, sql.OpModulo},
}

var unsupportedSuffixes = map[string]string{
	"COLLATE": "COLLATE",
}

func (p *parser) expr() sql.Expr { return p.exprFrom(pipesLevel) }

// exprFrom parses an expression whose operators bind at least as tightly as the given level.
func (p *parser) exprFrom(least precedence) sql.Expr {
	outer := p.descend()
	left := p.prefixed()
	for p.token.is("[") || p.token.is(".") {
		if p.deepen(); p.advance() == "." {
			left = &sql.Call{Name: "element_at", Args: []sql.Expr{left, p.literal(sql.StringLiteral, p.anyName("a field name"))}}
			continue
		}
		left = &sql.Call{Name: "element_at", Args: []sql.Expr{left, p.expr()}}
		p.expect("]")
	}
	left = p.arrows(left)
	for !p.token.is(",") && !p.token.is(")") {
		next, found := lookup(infixes, p.token)
		if !found {
			p.refuse(unsupportedSuffixes)
		}
		if !found || next.level < least || next.op == "" && p.atGlobalJoin() {
			break
		}
		p.deepen()
		switch next.op {
		case "":
			left = p.predicate(left)
		case sql.OpAnd, sql.OpOr:
			left = p.chain(left, next)
		default:
			p.advance()
			left = &sql.Binary{Op: next.op, Left: left, Right: p.exprFrom(next.level + 1)}
		}
	}
	p.ascend(outer)
	return left
}

// chain parses a run of one associative operator into a single node.
func (p *parser) chain(first sql.Expr, operator infix) sql.Expr {
	operands := []sql.Expr{first}
	for next := operator; next == operator; next, _ = lookup(infixes, p.token) {
		p.advance()
		operands = append(operands, p.exprFrom(operator.level+1))
	}
	if operator.level == pipesLevel && p.mode.PipesAsConcat {
		return &sql.Call{Name: "concat", Args: operands}
	}
	return &sql.Logical{Op: operator.op, Operands: operands}
}

var isTests = map[string]sql.IsTest{"NULL": sql.IsNull, "UNKNOWN": sql.IsNull, "TRUE": sql.IsTrue, "FALSE": sql.IsFalse}

func (p *parser) predicate(operand sql.Expr) sql.Expr {
	if p.accept("IS") {
		not := p.accept("NOT")
		return &sql.Is{Operand: operand, Not: not, Test: oneOf(p, isTests, "NULL, TRUE or FALSE")}
	}
	global := p.accept("GLOBAL") // where the subquery runs changes no result
	not := p.accept("NOT")
	switch {
	case global && !p.token.is("IN"):
		p.expected("IN")
	case p.accept("BETWEEN"):
		low := p.exprFrom(comparisonLevel)
		p.expect("AND")
		return &sql.Between{Operand: operand, Low: low, High: p.exprFrom(comparisonLevel), Not: not}
	case p.accept("IN"):
		return p.in(operand, not)
	case p.accept("LIKE"):
		like := &sql.Like{Operand: operand, Pattern: p.exprFrom(comparisonLevel), Not: not}
		if p.accept("ESCAPE") {
			like.Escape = p.exprFrom(unaryLevel)
		}
		return like
	case p.at(textSearches):
		return p.textSearch(operand, not)
	case p.accept("REGEXP"), p.accept("RLIKE"):
		return &sql.Like{Operand: operand, Pattern: p.exprFrom(comparisonLevel), Regexp: true, Not: not}
	}
	p.expected("BETWEEN, IN, LIKE or REGEXP")
	return nil
}

func (p *parser) in(operand sql.Expr, not bool) sql.Expr {
	p.expect("(")
	list := []sql.Expr{p.exprOrQuery()}
	subquery, isQuery := list[0].(*sql.Subquery)
	if !isQuery || subquery.Kind != sql.ScalarSubquery || !p.accept(")") {
		for p.accept(",") {
			list = append(list, p.expr())
		}
		p.closeList()
		return &sql.In{Operand: operand, List: list, Not: not}
	}
	subquery.Kind, subquery.Operand = sql.InSubquery, operand
	if !not {
		return subquery
	}
	p.deepen()
	return &sql.Unary{Op: sql.OpNot, Operand: subquery}
}

// exprOrQuery parses what follows "(" in an expression. That it is a query may show only after
// its first term, as in ((SELECT 1) UNION SELECT 2).
func (p *parser) exprOrQuery() sql.Expr {
	if p.atQuery() {
		return p.closedQuery(p.query())
	}
	inner := p.expr()
	if first, isQuery := inner.(*sql.Subquery); isQuery && first.Kind == sql.ScalarSubquery && !p.token.is(",") && !p.token.is(")") {
		p.deepen()
		return p.closedQuery(p.queryFrom(first.Query))
	}
	return inner
}

// closedQuery requires that a closing parenthesis is next, and leaves it there.
func (p *parser) closedQuery(query *sql.Select) *sql.Subquery {
	if !p.token.is(")") {
		p.expected(`")"`)
	}
	return &sql.Subquery{Query: query}
}

// oneOf consumes a keyword of the table and returns its meaning.
func oneOf[V any](p *parser, table map[string]V, what string) V {
	value, found := lookup(table, p.token)
	if !found {
		p.expected(what)
	}
	p.advance()
	return value
}

var literalKinds = [...]sql.LiteralKind{
	stringToken: sql.StringLiteral, integerToken: sql.IntegerLiteral, decimalToken: sql.DecimalLiteral, floatToken: sql.FloatLiteral,
}

func (t token) isNumber() bool {
	return t.kind == integerToken || t.kind == decimalToken || t.kind == floatToken
}

func (p *parser) literal(kind sql.LiteralKind, text string) *sql.Literal {
	if len(p.literals) == cap(p.literals) {
		p.literals = make([]sql.Literal, 0, min(max(4, 2*cap(p.literals)), 1024))
	}
	p.literals = append(p.literals, sql.Literal{Kind: kind, Text: text})
	return &p.literals[len(p.literals)-1]
}

// prefixed parses an operand with its prefix operators.
func (p *parser) prefixed() sql.Expr {
	if p.literalsAreHoles {
		if literal := p.literalHole(); literal != nil {
			return literal
		}
	}
	switch p.token.kind {
	case stringToken, integerToken, decimalToken, floatToken:
		kind := literalKinds[p.token.kind]
		return p.literal(kind, p.advance())
	case wordToken:
		return p.startedByWord()
	case quotedNameToken:
		return p.columnRef()
	default:
		return p.startedBySymbol()
	}
}

func (p *parser) startedBySymbol() sql.Expr {
	switch {
	case p.accept("("):
		inner := p.exprOrQuery()
		if p.token.is(",") {
			p.unsupported("a row constructor")
		}
		p.expect(")")
		return inner
	case p.atParameter():
		return p.parameter()
	case p.accept("-"):
		return p.negated()
	case p.accept("+"):
		return p.exprFrom(unaryLevel)
	case p.accept("~"):
		return &sql.Unary{Op: sql.OpBitNot, Operand: p.exprFrom(unaryLevel)}
	case p.accept("!"):
		return &sql.Unary{Op: sql.OpNot, Operand: p.exprFrom(notLevel)}
	case p.token.is("@"), p.token.is("@@"):
		variable := p.variable()
		return &variable
	case p.accept("["):
		return p.nestedLiteral("array", "]")
	case p.accept("{"):
		return p.nestedLiteral("map", "}")
	}
	p.expected("an expression")
	return nil
}

// nestedLiteral parses the rest of [x, ..] or {key: value, ..}, as a call of the function that makes it.
func (p *parser) nestedLiteral(function, closer string) sql.Expr {
	call := &sql.Call{Name: function}
	for more := !p.token.is(closer); more; more = p.accept(",") {
		call.Args = append(call.Args, p.expr())
		if function == "map" {
			p.expect(":")
			call.Args = append(call.Args, p.expr())
		}
	}
	p.expect(closer)
	return call
}

// negated parses what follows a minus sign.
func (p *parser) negated() sql.Expr {
	if !p.token.isNumber() {
		return &sql.Unary{Op: sql.OpNegate, Operand: p.exprFrom(unaryLevel)}
	}
	number, adjacent := p.token, p.token.start == p.previousEnd
	p.advance()
	if adjacent {
		return p.literal(literalKinds[number.kind], p.source[number.start-1:number.end])
	}
	return p.literal(literalKinds[number.kind], "-"+number.text)
}

var scopeWords = map[string]sql.VariableScope{"SESSION": sql.SessionScope, "LOCAL": sql.SessionScope, "GLOBAL": sql.GlobalScope}

func (p *parser) variable() sql.Variable {
	scope := sql.SessionScope
	if p.advance() == "@" {
		scope = sql.UserScope
	} else if p.peek().is(".") {
		scope = oneOf(p, scopeWords, "SESSION or GLOBAL")
		p.advance()
	}
	if p.token.kind == stringToken {
		return sql.Variable{Scope: scope, Name: strings.ToLower(p.advance())}
	}
	return sql.Variable{Scope: scope, Name: strings.ToLower(p.anyName("a variable name"))}
}

var (
	wordLiterals = map[string]sql.Literal{
		"NULL": {Kind: sql.NullLiteral, Text: ""}, "TRUE": {Kind: sql.BooleanLiteral, Text: "1"}, "FALSE": {Kind: sql.BooleanLiteral, Text: "0"},
	}
	typedLiterals = map[string]sql.LiteralKind{
		"DATE": sql.DateLiteral, "DATEV2": sql.DateLiteral, "TIMESTAMP": sql.TimestampLiteral,
		"_BINARY": sql.StringLiteral, "_UTF8": sql.StringLiteral, "_UTF8MB4": sql.StringLiteral, // as drivers quote arguments
	}
	bareFunctions     = wordSet("CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP CURRENT_USER LOCALTIME LOCALTIMESTAMP")
	reservedFunctions = wordSet("LEFT RIGHT LIKE REGEXP INSERT")
)

const quantifiedComparison = "a comparison with ANY, SOME or ALL"

func (p *parser) startedByWord() sql.Expr {
	if literal, found := lookup(wordLiterals, p.token); found {
		p.advance()
		return p.literal(literal.Kind, literal.Text)
	}
	switch {
	case p.accept("NOT"):
		return &sql.Unary{Op: sql.OpNot, Operand: p.exprFrom(notLevel)}
	case p.accept("CASE"):
		return p.caseExpr()
	case p.accept("INTERVAL"):
		return &sql.Interval{Value: p.exprFrom(bitOrLevel), Unit: p.timeUnit()}
	case p.accept("EXISTS", "("):
		exists := &sql.Subquery{Kind: sql.ExistsSubquery, Query: p.query()}
		p.expect(")")
		return exists
	case p.onDuplicate && p.accept("VALUES", "("):
		return p.incomingColumn()
	case p.token.is("ALL") && p.peek().is("("):
		p.unsupported(quantifiedComparison)
	}
	next := p.peek()
	if kind, found := lookup(typedLiterals, p.token); found && next.kind == stringToken {
		p.advance()
		return p.literal(kind, p.advance())
	}
	switch {
	case next.is("(") && (p.atName() || p.at(reservedFunctions)):
		return p.call()
	case p.at(bareFunctions):
		return &sql.Call{Name: strings.ToLower(p.advance())}
	case next.kind == stringToken && next.start == p.token.end && (p.token.is("X") || p.token.is("B")):
		p.unsupported("a hexadecimal or bit literal") // and not a column with an alias
	}
	return p.columnRef()
}

func (p *parser) columnRef() sql.Expr {
	ref := &sql.ColumnRef{Name: p.name("an expression")}
	for (ref.Database == "" || ref.Database == sql.InternalCatalog) && p.accept(".") {
		ref.Database, ref.Table, ref.Name = ref.Table, ref.Name, p.anyName("a column name")
	}
	return ref
}

func (p *parser) caseExpr() sql.Expr {
	result := &sql.Case{}
	if !p.token.is("WHEN") {
		result.Operand = p.expr()
	}
	p.expect("WHEN")
	for more := true; more; more = p.accept("WHEN") {
		condition := p.expr()
		p.expect("THEN")
		result.Whens = append(result.Whens, sql.When{Condition: condition, Result: p.expr()})
	}
	result.Else = p.optionalExpr("ELSE")
	p.expect("END")
	return result
}

// optionalExpr parses the expression after a keyword, or returns nil if the keyword is not next.
func (p *parser) optionalExpr(keyword string) sql.Expr {
	if p.accept(keyword) {
		return p.expr()
	}
	return nil
}

func (p *parser) exprOrDefault() sql.Expr {
	if p.accept("DEFAULT") {
		return &sql.Default{}
	}
	return p.expr()
}

var timeUnits = wordSet("YEAR QUARTER MONTH WEEK DAY HOUR MINUTE SECOND MILLISECOND MICROSECOND")

func (p *parser) timeUnit() string {
	if !p.at(timeUnits) {
		p.expected("a unit of time, such as DAY")
	}
	return strings.ToLower(p.advance())
}
