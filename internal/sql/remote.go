package sql

// RemoteKind is a kind of named thing that leads outside the data folder.
type RemoteKind string

// The kinds, as messages spell them.
const (
	Resource      RemoteKind = "resource"
	StoragePolicy RemoteKind = "storage policy"
	Repository    RemoteKind = "repository"
)

// Verb is what a DefineRemote does.
type Verb uint8

// The verbs.
const (
	Create Verb = iota
	Alter
	Drop
)

// DefineRemote is CREATE, ALTER or DROP of a resource, a storage policy or a repository.
type DefineRemote struct {
	Verb Verb
	Kind RemoteKind
	Name string
	// Lenient is IF EXISTS or IF NOT EXISTS.
	Lenient    bool
	Properties []Property
	// The rest is for CREATE REPOSITORY.
	ReadOnly, Local bool
	Location        string
}

// Backup is BACKUP SNAPSHOT or RESTORE SNAPSHOT.
type Backup struct {
	Restores   bool
	Snapshot   TableName
	Repository string
	// Objects is the list after ON or, with Excludes, after EXCLUDE.
	Objects    []BackupObject
	Excludes   bool
	Properties []Property
}

// BackupObject is a table or a view, or some partitions of a table.
type BackupObject struct {
	Name, As   string
	Partitions []string
}

// CancelBackup is CANCEL BACKUP or CANCEL RESTORE.
type CancelBackup struct {
	Restores bool
	Database string
}

// DropSnapshot removes a backup from its repository.
type DropSnapshot struct {
	Name, Repository string
}

func (*DefineRemote) statement() {}
func (*Backup) statement()       {}
func (*CancelBackup) statement() {}
func (*DropSnapshot) statement() {}

var verbs = map[string]Verb{"CREATE": Create, "ALTER": Alter, "DROP": Drop}

var remoteWords = wordSet("RESOURCE STORAGE REPOSITORY READ")

// remoteStatement parses a statement about cold data or backups, or returns nil if none is next.
func (p *parser) remoteStatement() Statement {
	if verb, defines := lookup(verbs, p.token); defines {
		if remote, _ := lookup(remoteWords, p.peek()); remote {
			p.advance()
			return p.defineRemote(verb)
		}
	}
	switch {
	case p.accept("BACKUP", "SNAPSHOT"):
		return p.backup(&Backup{}, "TO")
	case p.accept("RESTORE", "SNAPSHOT"):
		return p.backup(&Backup{Restores: true}, "FROM")
	case p.acceptPair("CANCEL", "BACKUP"):
		return p.cancelBackup(&CancelBackup{})
	case p.acceptPair("CANCEL", "RESTORE"):
		return p.cancelBackup(&CancelBackup{Restores: true})
	case p.acceptPair("DROP", "SNAPSHOT"):
		drop := &DropSnapshot{Name: p.nameOrString("a snapshot name")}
		p.expect("ON")
		drop.Repository = p.repositoryName()
		return drop
	}
	return nil
}

func (p *parser) repositoryName() string { return p.nameOrString("a repository name") }

func (p *parser) defineRemote(verb Verb) Statement {
	define := &DefineRemote{Verb: verb, Kind: Repository, ReadOnly: verb == Create && p.accept("READ", "ONLY")}
	switch {
	case !define.ReadOnly && p.accept("RESOURCE"):
		define.Kind = Resource
	case !define.ReadOnly && p.accept("STORAGE", "POLICY"):
		define.Kind = StoragePolicy
	default:
		p.expect("REPOSITORY")
	}
	define.Lenient = verb == Create && p.accept("IF", "NOT", "EXISTS") || verb == Drop && p.accept("IF", "EXISTS")
	define.Name = p.nameOrString("the name of a " + string(define.Kind))
	if verb == Create && define.Kind == Repository {
		p.expect("WITH")
		p.refuse(otherRepositories)
		if define.Local = p.accept("LOCAL"); !define.Local && !p.accept("S3") {
			p.expected("S3 or LOCAL")
		}
		p.expect("ON", "LOCATION")
		define.Location = p.stringText("a quoted location")
	}
	if verb != Drop && !define.Local {
		p.expect("PROPERTIES")
		define.Properties = p.properties()
	}
	return define
}

var otherRepositories = map[string]string{"HDFS": "a repository on HDFS", "BROKER": "a repository behind a broker"}

func (p *parser) backup(backup *Backup, preposition string) Statement {
	backup.Snapshot = p.nameInDatabase("a snapshot name")
	p.expect(preposition)
	backup.Repository = p.repositoryName()
	if backup.Excludes = p.accept("EXCLUDE"); backup.Excludes || p.accept("ON") {
		backup.Objects = parenthesizedList(p, func() BackupObject {
			object := BackupObject{Name: p.name("a table name")}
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

func (p *parser) cancelBackup(cancel *CancelBackup) Statement {
	if p.accept("FROM") || p.accept("IN") {
		cancel.Database = p.databaseName()
	}
	return cancel
}

func (p *parser) onRepository(show *Show) {
	p.expect("ON")
	show.Table.Name = p.repositoryName()
}
