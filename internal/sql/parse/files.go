package parse

import (
	"strings"

	"tidemark/internal/access"
	"tidemark/internal/sql"
)

func (p *parser) atOutfile() bool { return p.token.is("INTO") && p.peek().is("OUTFILE") }

// intoOutfile parses the clause that may follow a statement which is a query.
func (p *parser) intoOutfile(statement sql.Statement) sql.Statement {
	query, isQuery := statement.(*sql.Select)
	if !isQuery || !p.accept("INTO", "OUTFILE") {
		return statement
	}
	outfile := &sql.Outfile{Query: query, Prefix: p.stringText("a quoted URL"), Format: "csv"}
	if p.accept("FORMAT", "AS") {
		outfile.Format = strings.ToLower(p.nameOrString("a format"))
	}
	if p.accept("PROPERTIES") {
		outfile.Properties = p.properties()
	}
	return outfile
}

// catalogStatement returns nil unless a statement about a catalog is next.
func (p *parser) catalogStatement() sql.Statement {
	switch {
	case p.acceptPair("CREATE", "CATALOG"):
		create := &sql.CreateCatalog{IfNotExists: p.accept("IF", "NOT", "EXISTS"), Name: p.name("a catalog name")}
		if p.accept("COMMENT") {
			create.Comment = p.stringText("a quoted comment")
		}
		p.expect("PROPERTIES")
		create.Properties = p.properties()
		return create
	case p.acceptPair("DROP", "CATALOG"):
		return &sql.DropCatalog{IfExists: p.accept("IF", "EXISTS"), Name: p.name("a catalog name")}
	case p.accept("SWITCH"):
		name := p.name("a catalog name")
		p.mode.SetCatalog(name)
		return &sql.Switch{Catalog: name}
	case p.accept("USE"):
		use := &sql.Use{Database: p.databaseName()}
		catalog, _ := access.SplitDatabase(use.Database)
		p.mode.SetCatalog(catalog)
		return use
	case p.acceptPair("REFRESH", "CATALOG"):
		refresh := &sql.RefreshExternal{Catalog: p.name("a catalog name")}
		if p.accept("PROPERTIES") {
			p.properties()
		}
		return refresh
	case p.acceptPair("REFRESH", "DATABASE"):
		return &sql.RefreshExternal{Table: sql.TableName{Database: p.databaseName()}}
	case p.acceptPair("REFRESH", "TABLE"):
		return &sql.RefreshExternal{Table: p.tableName()}
	}
	return nil
}
