package parse

import (
	"strings"

	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// The engines of ClickHouse that Tidemark has, by the key model of each.
var clickHouseEngines = map[string]sql.KeyModel{
	"MERGETREE": sql.DuplicateKey, "REPLACINGMERGETREE": sql.UniqueKey, "SUMMINGMERGETREE": sql.AggregateKey,
}

// keyFunctions may stand in PARTITION BY and ORDER BY. Each never falls as its argument grows.
var keyFunctions = map[string]string{
	"TOYYYYMM": "toYYYYMM", "TOYYYYMMDD": "toYYYYMMDD", "TOYEAR": "toYear", "TODATE": "toDate", "TOSTARTOFMONTH": "toStartOfMonth",
}

var (
	unsupportedClickHouseElements = map[string]string{"PROJECTION": "PROJECTION", "CONSTRAINT": "CONSTRAINT"}
	unsupportedClickHouseOptions  = map[string]string{
		"MATERIALIZED": "a MATERIALIZED column", "ALIAS": "an ALIAS column", "EPHEMERAL": "an EPHEMERAL column",
		"TTL": "TTL", "SAMPLE": "SAMPLE BY", "AUTO_INCREMENT": "AUTO_INCREMENT in a MergeTree table",
		"ON": "ON UPDATE in a MergeTree table", "PRIMARY": "PRIMARY KEY as a column's option in a MergeTree table",
	}
)

// clickHouseTable parses a table's definition from its column list on.
func (p *parser) clickHouseTable(create *sql.CreateTable) {
	tree := &sql.MergeTree{}
	create.MergeTree = tree
	p.tableElements(create, func() {
		if tree.PrimaryKey == nil && p.token.is("PRIMARY") && p.peek().is("KEY") {
			p.expect("PRIMARY", "KEY")
			tree.PrimaryKey = p.keyTerms()
		} else {
			create.Columns = append(create.Columns, p.clickHouseColumn())
		}
	})
	p.expect("ENGINE")
	p.accept("=")
	create.Model = oneOf(p, clickHouseEngines, "an engine")
	if p.accept("(") {
		p.engineArguments(create.Model, tree)
		p.expect(")")
	}
	for p.clickHouseClause(create) {
	}
	p.refuse(unsupportedClickHouseOptions)
	if tree.OrderBy == nil {
		if tree.OrderBy = tree.PrimaryKey; tree.OrderBy == nil {
			p.expected("ORDER BY")
		}
	}
}

func (p *parser) engineArguments(model sql.KeyModel, tree *sql.MergeTree) {
	switch {
	case p.token.is(")"):
	case model == sql.UniqueKey:
		tree.Version = p.name("the version column")
		if p.accept(",") {
			tree.Deleted = p.name("the column that marks deletes")
		}
	case model == sql.AggregateKey && p.token.is("("):
		tree.Summed = p.columnNames()
	case model == sql.AggregateKey:
		tree.Summed = []string{p.name("a column to sum")}
	}
}

// clickHouseClause parses one of the clauses after ENGINE, if one is next that was not given before.
func (p *parser) clickHouseClause(create *sql.CreateTable) bool {
	switch tree := create.MergeTree; {
	case tree.PartitionBy == nil && p.accept("PARTITION", "BY"):
		tree.PartitionBy = p.keyTerms()
	case tree.OrderBy == nil && p.accept("ORDER", "BY"):
		tree.OrderBy = p.keyTerms()
	case tree.PrimaryKey == nil && p.accept("PRIMARY", "KEY"):
		tree.PrimaryKey = p.keyTerms()
	case create.Comment == "" && p.accept("COMMENT"):
		create.Comment = p.stringText("a quoted comment")
	case create.Properties == nil && p.accept("PROPERTIES"):
		create.Properties = p.properties()
	case p.accept("SETTINGS"): // they tune how ClickHouse stores the table
		for more := true; more; more = p.accept(",") {
			p.name("the name of a setting")
			p.expect("=")
			p.defaultValue()
		}
	default:
		return false
	}
	return true
}

// keyTerms parses one term or a tuple of them. It never returns nil.
func (p *parser) keyTerms() []sql.KeyTerm {
	if p.token.is("TUPLE") && p.peek().is("(") {
		p.advance()
	}
	switch {
	case !p.token.is("("):
		return []sql.KeyTerm{p.keyTerm()}
	case p.peek().is(")"):
		p.expect("(", ")")
		return []sql.KeyTerm{}
	}
	return parenthesizedList(p, p.keyTerm)
}

func (p *parser) keyTerm() (term sql.KeyTerm) {
	const allowed = "a key other than a column, or toYYYYMM, toYYYYMMDD, toYear, toDate or toStartOfMonth of one,"
	if p.peek().is("(") {
		if term.Function, _ = lookup(keyFunctions, p.token); term.Function == "" {
			p.unsupported(p.token.text + ", as " + allowed)
		}
		p.advance()
		p.advance()
	}
	term.Column = p.name("a column name")
	if _, operator := lookup(infixes, p.token); operator || p.token.is("(") || p.token.is("DESC") {
		p.unsupported(allowed)
	}
	if term.Function != "" {
		p.expect(")")
	}
	return term
}

func (p *parser) clickHouseColumn() sql.ColumnDefinition {
	if !namesClickHouseType(p.peek()) {
		p.refuse(unsupportedClickHouseElements)
	}
	column := sql.ColumnDefinition{Name: p.name("a column name")}
	p.clickHouseType(&column)
	p.columnOptions(&column, func() bool {
		p.refuse(unsupportedClickHouseOptions)
		if !p.accept("CODEC") {
			return false
		}
		parenthesizedList(p, p.defaultValue) // pages choose their own encodings
		return true
	})
	column.NotNull = !column.Null
	return column
}

// clickHouseType is a type that takes no parameters, or the form of one that does.
type clickHouseType struct {
	kind     types.Kind
	bits     int // of an integer
	unsigned bool
	// precision is set for a decimal that takes only a scale.
	precision int
}

var clickHouseTypes = map[string]clickHouseType{
	"INT8": {bits: 8}, "INT16": {bits: 16}, "INT32": {bits: 32}, "INT64": {bits: 64}, "INT128": {bits: 128},
	"UINT8": {bits: 8, unsigned: true}, "UINT16": {bits: 16, unsigned: true},
	"UINT32": {bits: 32, unsigned: true}, "UINT64": {bits: 64, unsigned: true},
	"FLOAT32": {kind: types.Float}, "FLOAT64": {kind: types.Double}, "DATE32": {kind: types.Date},
	"DECIMAL32": {precision: 9}, "DECIMAL64": {precision: 18}, "DECIMAL128": {precision: types.MaxPrecision},
	"DATETIME": {kind: types.DateTime}, "DATETIME64": {kind: types.DateTime},
}

var unsupportedClickHouseTypes = wordSet(`UINT128 UINT256 INT256 DECIMAL256 BFLOAT16 FIXEDSTRING UUID ENUM ENUM8 ENUM16
	NESTED DYNAMIC AGGREGATEFUNCTION SIMPLEAGGREGATEFUNCTION`)

func namesClickHouseType(t token) bool {
	_, found := lookup(clickHouseTypes, t)
	_, shared := lookup(typeKinds, t)
	return found || shared || t.is("NULLABLE") || t.is("LOWCARDINALITY") || t.is("TUPLE")
}

func (p *parser) clickHouseType(column *sql.ColumnDefinition) {
	// Strings are kept as dictionary codes wherever they repeat, so LowCardinality asks for nothing.
	wrappers := 0
	if p.accept("LOWCARDINALITY", "(") {
		wrappers++
	}
	if column.Null = p.accept("NULLABLE", "("); column.Null {
		wrappers++
	}
	column.Type, column.Domain = p.clickHouseScalar()
	for range wrappers {
		p.expect(")")
	}
}

func (p *parser) clickHouseScalar() (types.Type, types.Domain) {
	if p.at(unsupportedClickHouseTypes) {
		p.unsupported("the type " + p.token.text)
	}
	if p.accept("JSON") { // which ClickHouse stores path by path
		return types.Of(types.Variant), types.Domain{}
	}
	if kind, found := lookup(clickHouseNestedKinds, p.token); found && p.peek().is("(") {
		return p.clickHouseNested(kind)
	}
	named, found := lookup(clickHouseTypes, p.token)
	if !found {
		// ClickHouse takes the names of MySQL's types too, and ignores the lengths of strings.
		t, domain := p.mysqlType()
		if t.Kind.IsString() {
			return stringType, types.Domain{}
		}
		return t, domain
	}
	fractional := strings.HasSuffix(p.advance(), "64")
	switch {
	case named.bits != 0:
		return types.IntegerOf(named.bits, named.unsigned)
	case named.precision != 0:
		p.expect("(")
		scale := p.countBetween(0, named.precision, "a scale")
		p.expect(")")
		return types.DecimalOf(named.precision, scale), types.Domain{}
	case named.kind == types.DateTime:
		return p.clickHouseDateTime(fractional), types.Domain{}
	}
	return types.Of(named.kind), types.Domain{}
}

func (p *parser) clickHouseDateTime(fractional bool) types.Type {
	scale := 0
	if fractional {
		scale = 3
	}
	if !p.accept("(") {
		return types.DateTimeOf(scale)
	}
	zoned := p.token.kind == stringToken
	if !zoned {
		scale = p.countBetween(0, types.MaxTimeScale, "a precision")
		zoned = p.accept(",")
	}
	if start := p.token.start; zoned && p.stringText("a quoted time zone") != "UTC" {
		p.unsupportedAt(start, "a column with a time zone other than UTC")
	}
	p.expect(")")
	return types.DateTimeOf(scale)
}

// optimize parses what follows OPTIMIZE. Every compaction is a full one, with or without FINAL.
func (p *parser) optimize() sql.Statement {
	p.expect("TABLE")
	compact := &sql.CompactTable{Table: p.tableName()}
	p.accept("FINAL")
	p.refuse(unsupportedOptimizeClauses)
	return compact
}

var unsupportedOptimizeClauses = map[string]string{
	"PARTITION": "OPTIMIZE of one partition", "DEDUPLICATE": "DEDUPLICATE", "CLEANUP": "CLEANUP", "ON": "ON CLUSTER",
}
