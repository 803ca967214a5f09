package sql

// RenameTables is RENAME TABLE a TO b, ..., or ALTER TABLE a RENAME b. The renames apply in order, and all or none.
type RenameTables struct {
	Renames []TableRename
}

// TableRename is one entry of RenameTables.
type TableRename struct {
	From, To TableName
}

// ReplaceTable is ALTER TABLE .. REPLACE WITH TABLE.
type ReplaceTable struct {
	Table, With TableName
	Properties  []Property
	// Materialized says that both are asynchronous views.
	Materialized bool
}

// RenameDatabase is ALTER DATABASE .. RENAME.
type RenameDatabase struct {
	From, To string
}

func (*RenameTables) statement()   {}
func (*ReplaceTable) statement()   {}
func (*RenameDatabase) statement() {}

// renameTables parses what follows RENAME TABLE.
func (p *parser) renameTables() Statement {
	rename := &RenameTables{}
	for more := true; more; more = p.accept(",") {
		from := p.tableName()
		p.expect("TO")
		rename.Renames = append(rename.Renames, TableRename{From: from, To: p.tableName()})
		p.checkLimit(len(rename.Renames), MaxAlterClauses, "tables in RENAME TABLE")
	}
	return rename
}

var renamedParts = wordSet("COLUMN PARTITION ROLLUP INDEX KEY")

// renamingAlter parses the forms of ALTER TABLE that move names, if one is next. They go with no other clause.
func (p *parser) renamingAlter(table TableName) Statement {
	if p.acceptPair("REPLACE", "WITH") {
		p.expect("TABLE")
		replace := &ReplaceTable{Table: table, With: p.tableNameBeside(table)}
		if p.accept("PROPERTIES") {
			replace.Properties = p.properties()
		}
		return replace
	}
	if part, _ := lookup(renamedParts, p.peek()); part || !p.accept("RENAME") {
		return nil
	}
	if !p.accept("TO") {
		p.accept("AS")
	}
	return &RenameTables{Renames: []TableRename{{From: table, To: p.tableNameBeside(table)}}}
}

// tableNameBeside parses a name that is in the database of another, unless it says otherwise.
func (p *parser) tableNameBeside(other TableName) TableName {
	name := p.tableName()
	if name.Database == "" {
		name.Database = other.Database
	}
	return name
}

// alterDatabase parses what follows ALTER DATABASE.
func (p *parser) alterDatabase() Statement {
	from := p.databaseName()
	if !p.accept("RENAME") {
		p.unsupportedForm("ALTER DATABASE with", "RENAME")
	}
	p.accept("TO")
	return &RenameDatabase{From: from, To: p.databaseName()}
}
