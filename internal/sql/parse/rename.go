package parse

import "tidemark/internal/sql"

// renameTables parses what follows RENAME TABLE.
func (p *parser) renameTables() sql.Statement {
	rename := &sql.RenameTables{}
	for more := true; more; more = p.accept(",") {
		from := p.tableName()
		p.expect("TO")
		rename.Renames = append(rename.Renames, sql.TableRename{From: from, To: p.tableName()})
		p.checkLimit(len(rename.Renames), sql.MaxAlterClauses, "tables in RENAME TABLE")
	}
	return rename
}

var renamedParts = wordSet("COLUMN PARTITION ROLLUP INDEX KEY")

// renamingAlter parses the forms of ALTER TABLE that move names, if one is next. They go with no other clause.
func (p *parser) renamingAlter(table sql.TableName) sql.Statement {
	if p.acceptPair("REPLACE", "WITH") {
		p.expect("TABLE")
		replace := &sql.ReplaceTable{Table: table, With: p.tableNameBeside(table)}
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
	return &sql.RenameTables{Renames: []sql.TableRename{{From: table, To: p.tableNameBeside(table)}}}
}

// tableNameBeside parses a name that is in the database of another, unless it says otherwise.
func (p *parser) tableNameBeside(other sql.TableName) sql.TableName {
	name := p.tableName()
	if name.Database == "" {
		name.Database = other.Database
	}
	return name
}

// alterDatabase parses what follows ALTER DATABASE.
func (p *parser) alterDatabase() sql.Statement {
	from := p.databaseName()
	if !p.accept("RENAME") {
		p.unsupportedForm("ALTER DATABASE with", "RENAME")
	}
	p.accept("TO")
	return &sql.RenameDatabase{From: from, To: p.databaseName()}
}
