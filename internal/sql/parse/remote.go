package parse

import "tidemark/internal/sql"

var verbs = map[string]sql.Verb{"CREATE": sql.Create, "ALTER": sql.Alter, "DROP": sql.Drop}

var remoteWords = wordSet("RESOURCE STORAGE REPOSITORY READ")

// remoteStatement parses a statement about cold data or backups, or returns nil if none is next.
func (p *parser) remoteStatement() sql.Statement {
	if verb, defines := lookup(verbs, p.token); defines {
		if remote, _ := lookup(remoteWords, p.peek()); remote {
			p.advance()
			return p.defineRemote(verb)
		}
	}
	switch {
	case p.accept("BACKUP", "SNAPSHOT"):
		return p.backup(&sql.Backup{}, "TO")
	case p.accept("RESTORE", "SNAPSHOT"):
		return p.backup(&sql.Backup{Restores: true}, "FROM")
	case p.acceptPair("CANCEL", "BACKUP"):
		return p.cancelBackup(&sql.CancelBackup{})
	case p.acceptPair("CANCEL", "RESTORE"):
		return p.cancelBackup(&sql.CancelBackup{Restores: true})
	case p.acceptPair("DROP", "SNAPSHOT"):
		drop := &sql.DropSnapshot{Name: p.nameOrString("a snapshot name")}
		p.expect("ON")
		drop.Repository = p.repositoryName()
		return drop
	}
	return nil
}

func (p *parser) repositoryName() string { return p.nameOrString("a repository name") }

func (p *parser) defineRemote(verb sql.Verb) sql.Statement {
	define := &sql.DefineRemote{Verb: verb, Kind: sql.Repository, ReadOnly: verb == sql.Create && p.accept("READ", "ONLY")}
	switch {
	case !define.ReadOnly && p.accept("RESOURCE"):
		define.Kind = sql.Resource
	case !define.ReadOnly && p.accept("STORAGE", "POLICY"):
		define.Kind = sql.StoragePolicy
	default:
		p.expect("REPOSITORY")
	}
	define.Lenient = verb == sql.Create && p.accept("IF", "NOT", "EXISTS") || verb == sql.Drop && p.accept("IF", "EXISTS")
	define.Name = p.nameOrString("the name of a " + string(define.Kind))
	if verb == sql.Create && define.Kind == sql.Repository {
		p.expect("WITH")
		p.refuse(otherRepositories)
		if define.Local = p.accept("LOCAL"); !define.Local && !p.accept("S3") {
			p.expected("S3 or LOCAL")
		}
		p.expect("ON", "LOCATION")
		define.Location = p.stringText("a quoted location")
	}
	if verb != sql.Drop && !define.Local {
		p.expect("PROPERTIES")
		define.Properties = p.properties()
	}
	return define
}

var otherRepositories = map[string]string{"HDFS": "a repository on HDFS", "BROKER": "a repository behind a broker"}

func (p *parser) backup(backup *sql.Backup, preposition string) sql.Statement {
	backup.Snapshot = p.nameInDatabase("a snapshot name")
	p.expect(preposition)
	backup.Repository = p.repositoryName()
	if backup.Excludes = p.accept("EXCLUDE"); backup.Excludes || p.accept("ON") {
		backup.Objects = parenthesizedList(p, func() sql.BackupObject {
			object := sql.BackupObject{Name: p.name("a table name")}
			if p.accept("PARTITION") || p.accept("PARTITIONS") {
				object.Partitions = parenthesizedList(p, p.partitionName)
			}
			if backup.Restores && !backup.Excludes && p.accept("AS") {
				object.As = p.name("a new name")
			}
			return object
		})
	}
	if p.accept("PROPERTIES") {
		backup.Properties = p.properties()
	}
	return backup
}

func (p *parser) cancelBackup(cancel *sql.CancelBackup) sql.Statement {
	if p.accept("FROM") || p.accept("IN") {
		cancel.Database = p.databaseName()
	}
	return cancel
}

func (p *parser) onRepository(show *sql.Show) {
	p.expect("ON")
	show.Table.Name = p.repositoryName()
}
