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
