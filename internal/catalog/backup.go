package catalog

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"tidemark/internal/sql"
)

// keptBackupJobs is how many that have ended stay listed.
const keptBackupJobs = 100

// ErrBackupEnded refuses to end a job twice.
var ErrBackupEnded = errors.New("the job has already ended")

// BackupKind is what a BackupJob does.
type BackupKind string

// The kinds, as messages spell them.
const (
	BacksUp BackupKind = "backup"
	// Restores reads a snapshot, and Prunes removes one together with the files that no other needs.
	Restores BackupKind = "restore"
	Prunes   BackupKind = "DROP SNAPSHOT"
)

// BackupJob is work on a repository. The master carries it out.
type BackupJob struct {
	ID   ID
	Kind BackupKind
	// Database is 0 in one that prunes.
	Database                        ID
	Repository, Snapshot, Timestamp string
	Objects                         []sql.BackupObject
	Excludes                        bool
	Options                         BackupOptions
	// Version is that of the entry which began it. A backup holds the tables as they were then.
	Version uint64
	// Ended is zero while it runs. Failure says why it had no effect.
	Began, Ended time.Time
	Failure      string
}

// BackupOptions is the properties of a statement.
type BackupOptions struct {
	Timeout time.Duration
	// Verifies has a backup read the files that the repository already has, and replace those that are damaged.
	Verifies bool
	// Allocation is nil unless a restore states one.
	Allocation                                   Allocation
	KeepsReplicas, KeepsDynamic, LeavesColocated bool
	CleansTables, CleansPartitions               bool
}

// Running reports whether the job has yet to end.
func (j *BackupJob) Running() bool { return j.Ended.IsZero() }

// BackupJob returns nil if none of that ID is listed.
func (c *Catalog) BackupJob(id ID) *BackupJob {
	if at := slices.IndexFunc(c.Remote.Jobs, func(job *BackupJob) bool { return job.ID == id }); at >= 0 {
		return c.Remote.Jobs[at]
	}
	return nil
}

// BackupStep begins a job or, if Begun is nil, ends Change.Job for the reason Change.Failure.
type BackupStep struct {
	Begun *BackupJob
	// The rest is the effect of a restore.
	Tables []RestoredTable
	Views  []*View
	// Dropped names the tables and views that go.
	Dropped []string
	// LastID is that of the catalog against which the effect was checked.
	LastID ID
}

// RestoredTable gives a name to the unpublished table Staged. If Into is not 0, that table has the name, and takes the
// staged partitions in place of those in Removed instead. It must be at Revision. If Resumes is set, Staged is the history of one
// that was restored before it.
type RestoredTable struct {
	Staged, Into ID
	Name         string
	Revision     uint64
	Removed      []ID
	Resumes      bool
}

func (c *Catalog) stepBackup(change Change) (*Catalog, error) {
	if job := change.Backup.Begun; job != nil {
		return c.beginBackup(job, change)
	}
	job := c.BackupJob(change.Job)
	if job == nil || !job.Running() {
		return nil, ErrBackupEnded
	}
	next := new(*c)
	if job.Kind == Restores && change.Failure == "" {
		var err error
		if next, err = c.restore(job, change); err != nil {
			return nil, err
		}
	}
	ended := *job
	ended.Ended, ended.Failure = change.Time, change.Failure
	next.Remote.Jobs = slices.Clone(c.Remote.Jobs)
	next.Remote.Jobs[slices.Index(c.Remote.Jobs, job)] = &ended
	return next, nil
}

func (c *Catalog) beginBackup(job *BackupJob, change Change) (*Catalog, error) {
	if _, err := FindRemote(sql.Repository, c.Remote.Repositories, job.Repository); err != nil {
		return nil, err
	}
	next, surplus := *c, len(c.Remote.Jobs)+1-keptBackupJobs
	next.Remote.Jobs = nil
	for _, other := range c.Remote.Jobs {
		switch {
		case !other.Running() && surplus > 0:
			surplus--
			continue
		case !other.Running():
		case job.Kind == Prunes || other.Kind == Prunes: // two repositories may share a location
			return nil, fmt.Errorf("a snapshot is dropped only while no other job runs, and the %s of '%s' is running", other.Kind, other.Snapshot)
		case other.Database == job.Database:
			return nil, fmt.Errorf("a database runs one backup or restore at a time, and the %s of '%s' is running", other.Kind, other.Snapshot)
		case job.Kind == BacksUp && other.Repository == job.Repository && other.Snapshot == job.Snapshot:
			return nil, fmt.Errorf("the %s of a snapshot '%s' is running", other.Kind, other.Snapshot)
		}
		next.Remote.Jobs = append(next.Remote.Jobs, other)
	}
	job.ID, job.Version, job.Began = next.newID(), change.Version, change.Time
	next.Remote.Jobs = append(next.Remote.Jobs, job)
	return &next, nil
}

// restore sends all that it replaces to the recycle bin.
func (c *Catalog) restore(job *BackupJob, change Change) (*Catalog, error) {
	before, step := c.DatabaseByID(job.Database), change.Backup
	if before == nil {
		return nil, errors.New("the database was dropped")
	}
	next, database := c.withDatabase(before)
	database.Views, change.Recycle = editable(before.Views), true
	for _, name := range step.Dropped {
		if table := database.Tables[name]; table != nil {
			next.discardTable(database, table, change)
		}
		delete(database.Tables, name)
		delete(database.Views, name)
	}
	for _, restored := range step.Tables {
		staged, into := database.Unpublished[restored.Staged], database.Tables[restored.Name]
		if staged == nil {
			return nil, ErrTableGone
		}
		if delete(database.Unpublished, staged.ID); restored.Into == 0 {
			if err := database.CheckUnused(restored.Name); err != nil {
				return nil, err
			}
			if database.putTable(staged, restored.Name); restored.Resumes {
				database.resumeHistory(database.Tables[restored.Name])
			}
			continue
		}
		if into == nil || into.ID != restored.Into || into.Revision != restored.Revision || into.hasPartitionAfter(step.LastID) {
			return nil, ErrOvertaken
		}
		table := *into
		table.Partitions, table.Revision = table.joined(withoutIDs(table.Partitions, restored.Removed), staged.Partitions), table.Revision+1
		if change.Recycled = restored.Removed; table.Partitioning == Unpartitioned {
			replaced := *into.WithoutHistory()
			replaced.ID = staged.ID // such a partition cannot be recovered, but a table can
			next.discardTable(database, &replaced, change)
			database.putTable(&table, restored.Name)
			continue
		}
		next.discardPartitions(database, into, change)
		database.Tables[restored.Name] = &table
	}
	for _, view := range step.Views {
		if err := database.changeView(Change{Action: ReplaceView, View: view}); err != nil {
			return nil, err
		}
	}
	return next, nil
}

// hasPartitionAfter finds those that writers have added, which the revision does not count.
func (t *Table) hasPartitionAfter(id ID) bool {
	return slices.ContainsFunc(slices.Concat(t.Partitions, t.Reserved), func(p *Partition) bool { return p.ID > id })
}
