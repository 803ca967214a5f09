// Package parse turns the text of statements into syntax trees.
package parse

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// Statements parses statements separated by semicolons. Text that holds only blanks and comments
// gives no statement.
func Statements(m sql.Mode, text string) ([]sql.Statement, error) { return Metered(m, text, nil) }

func (p *parser) statements() []sql.Statement {
	var statements []sql.Statement
	for p.token.kind != endToken {
		if p.accept(";") {
			continue
		}
		statements = append(statements, p.hintedStatement())
		if !p.atStatementEnd() {
			p.expected("the end of the statement")
		}
	}
	return statements
}

// Query parses one query.
func Query(m sql.Mode, text string) (*sql.Select, error) { return parseWhole(text, m, (*parser).query) }

// Expr parses one expression.
func Expr(m sql.Mode, text string) (sql.Expr, error) { return parseWhole(text, m, (*parser).expr) }

// Type parses the name of a type, such as `datetime(3)`.
func Type(text string) (types.Type, error) { return parseWhole(text, sql.Mode{}, (*parser).typeName) }

// ColumnMapping parses a load's column list, such as `a, raw, c = raw * 2`.
func ColumnMapping(text string) ([]sql.ColumnMapping, error) {
	return parseWhole(text, sql.Mode{}, (*parser).columnMappings)
}

// parseWhole requires all of text to be one instance of a rule.
func parseWhole[T any](text string, mode sql.Mode, rule func(*parser) T) (_ T, err error) {
	defer sqlerr.Recover(&err)
	p := newParser(text, mode)
	result := rule(p)
	if p.token.kind != endToken {
		p.expected("the end of the text")
	}
	return result, nil
}

// parser is a recursive-descent parser. It reports an error by panicking with a *sqlerr.Error,
// which the entry points recover.
type parser struct {
	lexer
	token       token // the next one to consume
	previousEnd int

	depth int // of the node being parsed
	reach int // depth of the deepest node under it so far

	literals []sql.Literal    // allocated in runs, since VALUES lists hold little else
	settings []sql.Assignment // from the hints of the statement so far
	ordered  bool             // whether one of them is ORDERED

	meter     Meter // may be nil
	unmetered int64
	inValues  bool

	onDuplicate bool // whether VALUES(c) is an expression here
	discreet    bool // whether errors must not quote the text from here on

	// literalsAreHoles is set while a Template may replace the literals that are met.
	literalsAreHoles bool
	// credentials counts the table functions so far that were given some.
	credentials int
	holes       []hole
	// While preparing, question marks are parameters. They take values, unless that is nil.
	preparing  bool
	values     []sql.Literal
	parameters []parameter
}

func newParser(text string, mode sql.Mode) *parser {
	p := &parser{lexer: lexer{source: text, mode: mode}}
	p.advance()
	return p
}

// advance consumes a token and returns its text.
func (p *parser) advance() string {
	text := p.token.text
	p.previousEnd = p.token.end
	p.token = p.scan(p.token.end)
	if p.meter != nil {
		p.meterToken()
	}
	return text
}

func (p *parser) peek() token { return p.scan(p.token.end) }

func (p *parser) atStatementEnd() bool { return p.token.kind == endToken || p.token.is(";") }

// accept consumes the first spelling if it is next, and then requires the rest.
func (p *parser) accept(first string, rest ...string) bool {
	if !p.token.is(first) {
		return false
	}
	p.advance()
	p.expect(rest...)
	return true
}

func (p *parser) expect(spellings ...string) {
	for _, spelling := range spellings {
		switch {
		case p.token.is(spelling):
			p.advance()
		case startsWord(spelling[0]):
			p.expected(spelling)
		default:
			p.expected(strconv.Quote(spelling))
		}
	}
}

func (p *parser) expected(what string) {
	found := "the end of the text"
	if p.token.kind != endToken && p.discreet {
		found = "something else"
	} else if p.token.kind != endToken {
		found = fmt.Sprintf("%.40q", p.source[p.token.start:p.token.end])
	}
	p.syntaxErrorAt(p.token.start, "found "+found+", expected "+what)
}

func (p *parser) unsupported(feature string) { p.unsupportedAt(p.token.start, feature) }

// refuse fails if the next token starts one of the given features.
func (p *parser) refuse(features map[string]string) {
	if feature, found := lookup(features, p.token); found {
		p.unsupported(feature)
	}
}

func (p *parser) checkLimit(count, limit int, what string) {
	if count > limit {
		p.failAt(p.token.start, sqlerr.General, "statement too complex", fmt.Sprintf("more than %d %s", limit, what))
	}
}

// descend starts a subtree. Its result goes to the matching ascend.
func (p *parser) descend() (outerReach int) {
	outerReach = p.reach
	p.reach = p.depth
	p.depth++
	p.deepen()
	return outerReach
}

// deepen records that a new node is put above all of the current subtree, as happens along a
// left-associative chain without any recursion.
func (p *parser) deepen() {
	p.reach++
	p.checkLimit(p.reach, sql.MaxDepth, "levels of nesting")
}

func (p *parser) ascend(outerReach int) {
	p.depth--
	p.reach = max(p.reach, outerReach)
}

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// reserved words are names only in backticks or after a dot.
var reserved = wordSet(`ALL AND AS ASC BETWEEN BY CASE CREATE CROSS DEFAULT DESC DISTINCT DIV ELSE
	EXCEPT EXISTS FALSE FOR FROM GROUP HAVING IN INNER INSERT INTERSECT INTO IS JOIN LATERAL LEFT LIKE
	LIMIT NATURAL NOT NULL ON OR ORDER OUTER OVER PARTITION REGEXP RIGHT RLIKE SELECT SET TABLE THEN
	TRUE UNION USING VALUES WHEN WHERE WITH XOR`)

// ReservedWords returns them in order.
func ReservedWords() []string { return slices.Sorted(maps.Keys(reserved)) }

// neverAlias words may be names, but an alias only after AS.
var neverAlias = wordSet(`ANTI ASOF COLLATE FINAL FULL GLOBAL INDEX INTERVAL MINUS OFFSET PARTITIONS
	QUALIFY SEMI TABLESAMPLE TABLET TEMPORARY WINDOW`)

func (p *parser) at(words map[string]bool) bool {
	found, _ := lookup(words, p.token)
	return found
}

func (p *parser) atName() bool {
	return p.token.kind == quotedNameToken || p.token.kind == wordToken && !p.at(reserved)
}

func (p *parser) name(what string) string {
	if !p.atName() {
		p.expected(what)
	}
	return p.anyName(what)
}

// anyName takes reserved words too.
func (p *parser) anyName(what string) string {
	if p.token.kind != wordToken && p.token.kind != quotedNameToken || p.token.text == "" {
		p.expected(what)
	}
	return p.advance()
}

func (p *parser) nameOrString(what string) string {
	if p.token.kind == stringToken {
		return p.advance()
	}
	return p.name(what)
}

func (p *parser) stringText(what string) string {
	if p.token.kind != stringToken {
		p.expected(what)
	}
	return p.advance()
}

// count parses a whole number, cutting it to the greatest int64.
func (p *parser) count(what string) int64 {
	var digits string
	switch {
	case p.atParameter():
		digits = p.countParameter(what)
	case p.token.kind == integerToken:
		digits = p.advance()
	default:
		p.expected(what)
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return math.MaxInt64
	}
	return n
}

func (p *parser) countBetween(least, greatest int, what string) int {
	n, err := strconv.Atoi(p.token.text)
	if p.token.kind != integerToken || err != nil || n < least || n > greatest {
		p.expected(fmt.Sprintf("%s from %d to %d", what, least, greatest))
	}
	p.advance()
	return n
}

func commaList[T any](p *parser, item func() T) []T {
	list := []T{item()}
	for p.accept(",") {
		list = append(list, item())
	}
	return list
}

// closeList consumes the parenthesis that ends a comma list.
func (p *parser) closeList() {
	if !p.accept(")") {
		p.expected(`"," or ")"`)
	}
}

func parenthesizedList[T any](p *parser, item func() T) []T {
	p.expect("(")
	list := commaList(p, item)
	p.closeList()
	return list
}

func (p *parser) columnNames() []string {
	return parenthesizedList(p, func() string { return p.name("a column name") })
}

// optionalColumnNames returns nil if no list is next.
func (p *parser) optionalColumnNames() []string {
	if !p.token.is("(") {
		return nil
	}
	return p.columnNames()
}

// qualifiedName parses up to the given number of dotted parts, after the catalog if it is named.
func (p *parser) qualifiedName(most int, what string) (catalog string, parts []string) {
	parts = []string{p.name(what)}
	for len(parts) <= most && p.accept(".") {
		parts = append(parts, p.anyName(what))
	}
	if len(parts) <= most {
		return "", parts
	}
	return parts[0], parts[1:]
}

func (p *parser) databaseName() string {
	catalog, parts := p.qualifiedName(1, "a database name")
	return p.mode.Qualify(catalog, parts[0])
}

func (p *parser) tableName() sql.TableName { return p.nameInDatabase("a table name") }

func (p *parser) nameInDatabase(what string) sql.TableName {
	catalog, parts := p.qualifiedName(2, what)
	if len(parts) == 1 {
		return sql.TableName{Name: parts[0]}
	}
	return sql.TableName{Database: p.mode.Qualify(catalog, parts[0]), Name: parts[1]}
}

func (p *parser) properties() []sql.Property {
	return parenthesizedList(p, func() sql.Property {
		key := p.nameOrString("a quoted property name")
		p.expect("=")
		if p.token.kind == integerToken || p.token.is("TRUE") || p.token.is("FALSE") {
			return sql.Property{Key: key, Value: p.advance()}
		}
		return sql.Property{Key: key, Value: p.stringText("a quoted property value")}
	})
}
