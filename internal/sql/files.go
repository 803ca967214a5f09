package sql

import (
	"cmp"
	"strings"

	"tidemark/internal/access"
)

// Outfile is SELECT ... INTO OUTFILE.
type Outfile struct {
	Query *Select
	// Prefix is the URL with which the name of each file starts.
	Prefix     string
	Format     string // in lower case
	Properties []Property
}

// CreateCatalog is CREATE CATALOG.
type CreateCatalog struct {
	Name, Comment string
	IfNotExists   bool
	Properties    []Property
}

// DropCatalog is DROP CATALOG.
type DropCatalog struct {
	Name     string
	IfExists bool
}

// Switch makes a catalog the current one.
type Switch struct {
	Catalog string
}

// RefreshExternal is REFRESH CATALOG, DATABASE or TABLE.
type RefreshExternal struct {
	// Catalog is empty if Table names a database or a table.
	Catalog string
	Table   TableName
}

func (*Outfile) statement()         {}
func (*CreateCatalog) statement()   {}
func (*DropCatalog) statement()     {}
func (*Switch) statement()          {}
func (*RefreshExternal) statement() {}

// ReadsFiles reports whether the call is of local() or s3().
func (f *TableFunction) ReadsFiles() bool { return f.Name == "local" || f.Name == "s3" }

func (p *parser) atOutfile() bool { return p.token.is("INTO") && p.peek().is("OUTFILE") }

// intoOutfile parses the clause that may follow a statement which is a query.
func (p *parser) intoOutfile(statement Statement) Statement {
	query, isQuery := statement.(*Select)
	if !isQuery || !p.accept("INTO", "OUTFILE") {
		return statement
	}
	outfile := &Outfile{Query: query, Prefix: p.stringText("a quoted URL"), Format: "csv"}
	if p.accept("FORMAT", "AS") {
		outfile.Format = strings.ToLower(p.nameOrString("a format"))
	}
	if p.accept("PROPERTIES") {
		outfile.Properties = p.properties()
	}
	return outfile
}

// catalogStatement returns nil unless a statement about a catalog is next.
func (p *parser) catalogStatement() Statement {
	switch {
	case p.acceptPair("CREATE", "CATALOG"):
		create := &CreateCatalog{IfNotExists: p.accept("IF", "NOT", "EXISTS"), Name: p.name("a catalog name")}
		if p.accept("COMMENT") {
			create.Comment = p.stringText("a quoted comment")
		}
		p.expect("PROPERTIES")
		create.Properties = p.properties()
		return create
	case p.acceptPair("DROP", "CATALOG"):
		return &DropCatalog{IfExists: p.accept("IF", "EXISTS"), Name: p.name("a catalog name")}
	case p.accept("SWITCH"):
		name := p.name("a catalog name")
		p.mode.SetCatalog(name)
		return &Switch{Catalog: name}
	case p.accept("USE"):
		use := &Use{Database: p.databaseName()}
		catalog, _ := access.SplitDatabase(use.Database)
		p.mode.SetCatalog(catalog)
		return use
	case p.acceptPair("REFRESH", "CATALOG"):
		refresh := &RefreshExternal{Catalog: p.name("a catalog name")}
		if p.accept("PROPERTIES") {
			p.properties()
		}
		return refresh
	case p.acceptPair("REFRESH", "DATABASE"):
		return &RefreshExternal{Table: TableName{Database: p.databaseName()}}
	case p.acceptPair("REFRESH", "TABLE"):
		return &RefreshExternal{Table: p.tableName()}
	}
	return nil
}

// SetCatalog makes a catalog, which may be the internal one, that of the databases which name none.
func (m *Mode) SetCatalog(name string) {
	if m.Catalog = name; name == InternalCatalog {
		m.Catalog = ""
	}
}

// CurrentCatalog returns the catalog of the databases that name none.
func (m Mode) CurrentCatalog() string { return cmp.Or(m.Catalog, InternalCatalog) }

// Qualify returns the name by which a database is known, given its catalog or "" for the current one.
func (m Mode) Qualify(catalog, database string) string {
	if access.IsSystemDatabase(database) && catalog == "" {
		return FoldDatabase(database)
	}
	return FoldDatabase(access.JoinDatabase(cmp.Or(catalog, m.CurrentCatalog()), database))
}
