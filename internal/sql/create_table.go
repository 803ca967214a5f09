package sql

// Generation is AS (expr) in the definition of a column.
type Generation struct {
	Expr Expr
	// Text is the expression as written, and Mode how it was read.
	Text string
	Mode Mode
}

// CreateTableLike is CREATE TABLE .. LIKE.
type CreateTableLike struct {
	Table, Original TableName
	IfNotExists     bool
	// Rollups names those to copy. AllRollups is WITH ROLLUP without a list.
	Rollups    []string
	AllRollups bool
}

// CreateTableAs is CREATE TABLE .. AS query. The definition has no columns.
type CreateTableAs struct {
	Definition *CreateTable
	Names      []string // nil if there is no list
	Query      *Select
}

// ModifyComment is MODIFY COMMENT or, if Column is not empty, MODIFY COLUMN .. COMMENT.
type ModifyComment struct {
	Column, Comment string
}

func (*CreateTableLike) statement() {}
func (*CreateTableAs) statement()   {}
func (*ModifyComment) alterClause() {}

var unsupportedTableClauses = map[string]string{
	"AS": "AS after the definitions of columns", "SELECT": "a query after the definitions of columns",
	"ON": "ON CLUSTER", "CLUSTER": "CLUSTER BY", "ORDER": "ORDER BY in a table definition",
}

func (p *parser) createTable() Statement {
	create := &CreateTable{IfNotExists: p.accept("IF", "NOT", "EXISTS"), Table: p.tableName()}
	if enclosed := p.acceptPair("(", "LIKE"); enclosed || p.accept("LIKE") {
		return p.createTableLike(create, enclosed)
	}
	if afterName := p.scan(p.peek().end); !p.token.is("(") || afterName.is(",") || afterName.is(")") {
		return p.createTableAs(create)
	}
	create.Dialect = p.tableDialect()
	switch create.Dialect {
	case ClickHouse:
		p.clickHouseTable(create)
	case MySQL:
		p.tableElements(create, func() { p.mysqlElement(create) })
		p.mysqlTableOptions(create)
		p.placement(create)
	default:
		p.tableElements(create, func() { create.Columns = append(create.Columns, p.columnDefinition()) })
		p.dorisTableOptions(create)
		p.placement(create)
	}
	p.refuse(unsupportedTableClauses)
	return create
}

func (p *parser) placement(create *CreateTable) {
	create.Partitioning, create.Distribution = p.optionalPartitioning(), p.optionalDistribution()
	if p.accept("ROLLUP") {
		create.Rollups = parenthesizedList(p, p.rollupDefinition)
	}
	if p.accept("PROPERTIES") {
		create.Properties = p.properties()
	}
}

func (p *parser) createTableLike(create *CreateTable, enclosed bool) Statement {
	like := &CreateTableLike{Table: create.Table, IfNotExists: create.IfNotExists, Original: p.tableName()}
	if enclosed {
		p.expect(")")
	}
	p.likeRollups(like)
	return like
}

func (p *parser) createTableAs(create *CreateTable) Statement {
	as := &CreateTableAs{Definition: create, Names: p.optionalColumnNames()}
	if p.accept("ENGINE") {
		if p.accept("="); !p.accept("OLAP") {
			p.unsupported("CREATE TABLE AS with an engine other than OLAP")
		}
	}
	p.dorisTableOptions(create)
	p.placement(create)
	if !p.accept("AS") && !p.token.is("SELECT") && !p.token.is("WITH") {
		p.refuse(unsupportedTableClauses)
		p.expected("the names and types of columns, or AS and a query")
	}
	as.Query = p.query()
	return as
}

// generation parses [GENERATED ALWAYS] AS (expr). Each such column is stored, which no query can tell.
func (p *parser) generation() *Generation {
	p.accept("GENERATED", "ALWAYS")
	p.expect("AS", "(")
	start := p.token.start
	generation := &Generation{Expr: p.expr(), Mode: p.mode}
	generation.Text = p.source[start:p.previousEnd]
	if p.expect(")"); !p.accept("STORED") {
		p.accept("VIRTUAL")
	}
	return generation
}

func (p *parser) commentClause() AlterClause {
	modify := &ModifyComment{}
	if p.token.is("MODIFY") && p.peek().is("COLUMN") && p.scan(p.scan(p.peek().end).end).is("COMMENT") {
		p.expect("MODIFY", "COLUMN")
		modify.Column = p.name("a column name")
		p.expect("COMMENT")
	} else if !p.acceptPair("MODIFY", "COMMENT") {
		return nil
	}
	modify.Comment = p.stringText("a quoted comment")
	return modify
}
