package parse

import "tidemark/internal/sql"

var unsupportedTableClauses = map[string]string{
	"AS": "AS after the definitions of columns", "SELECT": "a query after the definitions of columns",
	"ON": "ON CLUSTER", "CLUSTER": "CLUSTER BY", "ORDER": "ORDER BY in a table definition",
}

func (p *parser) createTable() sql.Statement {
	create := &sql.CreateTable{IfNotExists: p.accept("IF", "NOT", "EXISTS"), Table: p.tableName()}
	if enclosed := p.acceptPair("(", "LIKE"); enclosed || p.accept("LIKE") {
		return p.createTableLike(create, enclosed)
	}
	if afterName := p.scan(p.peek().end); !p.token.is("(") || afterName.is(",") || afterName.is(")") {
		return p.createTableAs(create)
	}
	create.Dialect = p.tableDialect()
	switch create.Dialect {
	case sql.ClickHouse:
		p.clickHouseTable(create)
	case sql.MySQL:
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

func (p *parser) placement(create *sql.CreateTable) {
	create.Partitioning, create.Distribution = p.optionalPartitioning(), p.optionalDistribution()
	if p.accept("ROLLUP") {
		create.Rollups = parenthesizedList(p, p.rollupDefinition)
	}
	if p.accept("PROPERTIES") {
		create.Properties = p.properties()
	}
}

func (p *parser) createTableLike(create *sql.CreateTable, enclosed bool) sql.Statement {
	like := &sql.CreateTableLike{Table: create.Table, IfNotExists: create.IfNotExists, Original: p.tableName()}
	if enclosed {
		p.expect(")")
	}
	p.likeRollups(like)
	return like
}

func (p *parser) createTableAs(create *sql.CreateTable) sql.Statement {
	as := &sql.CreateTableAs{Definition: create, Names: p.optionalColumnNames()}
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
func (p *parser) generation() *sql.Generation {
	p.accept("GENERATED", "ALWAYS")
	p.expect("AS", "(")
	start := p.token.start
	generation := &sql.Generation{Expr: p.expr(), Mode: p.mode}
	generation.Text = p.source[start:p.previousEnd]
	if p.expect(")"); !p.accept("STORED") {
		p.accept("VIRTUAL")
	}
	return generation
}

func (p *parser) commentClause() sql.AlterClause {
	modify := &sql.ModifyComment{}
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
