package parse

import (
	"slices"
	"strings"

	"tidemark/internal/sql"
)

// showForm is the grammar of SHOW [FULL] [scope] words [operand] [LIKE | WHERE] [ORDER BY] [LIMIT].
type showForm struct {
	words sql.ShowSubject
	// sameAs is set if the words are another spelling.
	sameAs       sql.ShowSubject
	operand      func(*parser, *sql.Show)
	full, scoped bool
}

var showForms = []showForm{
	{words: "ALL GRANTS"},
	{words: "ALTER TABLE COLUMN", operand: (*parser).optionalFromDatabase},
	{words: "ALTER TABLE MATERIALIZED VIEW", sameAs: "ALTER TABLE ROLLUP", operand: (*parser).optionalFromDatabase},
	{words: "ALTER TABLE ROLLUP", operand: (*parser).optionalFromDatabase},
	{words: "BACKENDS"},
	{words: "BACKUP", operand: (*parser).optionalFromDatabase},
	{words: "BUILD INDEX", operand: (*parser).optionalFromDatabase},
	{words: "CATALOGS"},
	{words: "CHARACTER SET", sameAs: "CHARSET"},
	{words: "CHARSET"},
	{words: "COLLATION"},
	{words: "COLUMNS", operand: (*parser).fromTable, full: true},
	{words: "CREATE CATALOG", operand: (*parser).namedCatalog},
	{words: "CREATE DATABASE", operand: (*parser).namedDatabase},
	{words: "CREATE MATERIALIZED VIEW", operand: (*parser).namedView},
	{words: "CREATE SCHEMA", sameAs: "CREATE DATABASE", operand: (*parser).namedDatabase},
	{words: "CREATE TABLE", operand: (*parser).namedTable},
	{words: "CREATE VIEW", operand: (*parser).namedTable},
	{words: "DATA", operand: (*parser).optionalFromTable},
	{words: "DATABASES", operand: (*parser).optionalFromCatalog},
	{words: "DYNAMIC PARTITION TABLES", operand: (*parser).optionalFromDatabase},
	{words: "ENGINES"},
	{words: "EVENTS", operand: (*parser).optionalFromDatabase},
	{words: "FIELDS", sameAs: "COLUMNS", operand: (*parser).fromTable, full: true},
	{words: "FRONTEND CONFIG"},
	{words: "CATALOG RECYCLE BIN"},
	{words: "FRONTENDS"},
	{words: "FUNCTION STATUS", sameAs: "PROCEDURE STATUS"},
	{words: "GRANTS", operand: (*parser).forUser},
	{words: "INDEX", operand: (*parser).fromTable},
	{words: "INDEXES", sameAs: "INDEX", operand: (*parser).fromTable},
	{words: "KEY", sameAs: "INDEX", operand: (*parser).fromTable},
	{words: "KEYS", sameAs: "INDEX", operand: (*parser).fromTable},
	{words: "PARTITIONS", operand: (*parser).fromTable},
	{words: "PLUGINS"},
	{words: "PROC", operand: (*parser).procPath},
	{words: "PROCEDURE STATUS"},
	{words: "PROCESSLIST", full: true},
	{words: "REPLICA CHECKSUMS", operand: (*parser).fromPartitions},
	{words: "REPLICA STATUS", operand: (*parser).fromPartitions},
	{words: "REPOSITORIES"},
	{words: "RESOURCES"},
	{words: "RESTORE", operand: (*parser).optionalFromDatabase},
	{words: "ROLES"},
	{words: "SCHEMAS", sameAs: "DATABASES", operand: (*parser).optionalFromCatalog},
	{words: "SNAPSHOT", operand: (*parser).onRepository},
	{words: "STATUS", scoped: true},
	{words: "STORAGE ENGINES", sameAs: "ENGINES"},
	{words: "STORAGE POLICY"},
	{words: "TABLE STATUS", operand: (*parser).optionalFromDatabase},
	{words: "TABLES", operand: (*parser).optionalFromDatabase, full: true},
	{words: "TABLETS", operand: (*parser).fromPartitions},
	{words: "TEMPORARY PARTITIONS", operand: (*parser).fromTable},
	{words: "TRANSACTION", operand: (*parser).optionalFromDatabase},
	{words: "TRIGGERS", operand: (*parser).optionalFromDatabase, full: true},
	{words: "VARIABLES", scoped: true},
	{words: "WARNINGS"},
}

func (p *parser) namedTable(show *sql.Show) { show.Table = p.tableName() }

func (p *parser) procPath(show *sql.Show) { show.Table.Name = p.stringText("a quoted path") }

func (p *parser) namedDatabase(show *sql.Show) { show.Table.Database = p.databaseName() }

func (p *parser) namedCatalog(show *sql.Show) { show.Catalog = p.name("a catalog name") }

// optionalFromCatalog leaves Catalog empty for the internal one.
func (p *parser) optionalFromCatalog(show *sql.Show) {
	mode := p.mode
	if p.accept("FROM") || p.accept("IN") {
		mode.SetCatalog(p.name("a catalog name"))
	}
	show.Catalog = mode.Catalog
}

// fromTable parses FROM [d.]t [FROM d].
func (p *parser) fromTable(show *sql.Show) {
	if !p.accept("IN") {
		p.expect("FROM")
	}
	show.Table = p.tableName()
	p.optionalFromDatabase(show)
}

func (p *parser) optionalFromTable(show *sql.Show) {
	if p.token.is("FROM") {
		p.fromTable(show)
	}
}

func (p *parser) fromPartitions(show *sql.Show) {
	p.fromTable(show)
	show.Partitions = p.partitionNames()
}

func (p *parser) optionalFromDatabase(show *sql.Show) {
	if p.accept("FROM") || p.accept("IN") {
		show.Table.Database = p.databaseName()
	}
}

func (p *parser) show() sql.Statement {
	if show := p.showRoutineLoad(); show != nil {
		return show
	}
	show := &sql.Show{Full: p.accept("FULL")}
	_, scoped := lookup(scopeWords, p.token)
	show.Global = p.optionalScope() == sql.GlobalScope
	form := p.showForm()
	switch {
	case show.Full && !form.full:
		p.unsupported("SHOW FULL " + string(form.words))
	case scoped && !form.scoped:
		p.unsupported("a scope in SHOW " + string(form.words))
	}
	if show.Subject = form.words; form.sameAs != "" {
		show.Subject = form.sameAs
	}
	if form.operand != nil {
		form.operand(p, show)
	}
	p.showClauses(show)
	return show
}

// showForm consumes as many words as begin some form.
func (p *parser) showForm() showForm {
	read := ""
	for p.token.kind == wordToken {
		longer := read + strings.ToUpper(p.token.text) + " "
		if !slices.ContainsFunc(showForms, func(form showForm) bool { return strings.HasPrefix(string(form.words)+" ", longer) }) {
			break
		}
		read = longer
		p.advance()
	}
	read = strings.TrimSpace(read)
	i := slices.IndexFunc(showForms, func(form showForm) bool { return string(form.words) == read })
	if i < 0 {
		p.unsupportedForm(strings.TrimSpace("SHOW "+read), "something to show, such as DATABASES, TABLES, COLUMNS or CREATE TABLE")
	}
	return showForms[i]
}

func (p *parser) showClauses(show *sql.Show) {
	switch {
	case !p.accept("LIKE"):
		show.Where = p.optionalExpr("WHERE")
	case p.atParameter():
		show.Like = p.parameter()
	default:
		show.Like = p.literal(sql.StringLiteral, p.stringText("a quoted pattern"))
	}
	if p.token.is("ORDER") {
		show.OrderBy = p.orderBy()
	}
	if p.accept("LIMIT") {
		show.Limit = p.limit()
	}
}
