package catalog

import (
	"fmt"
	"time"

	"tidemark/internal/access"
	"tidemark/internal/sql"
)

// JobState is where a job is in its life.
type JobState string

// The states.
const (
	JobNeedsSchedule JobState = "NEED_SCHEDULE"
	JobRunning       JobState = "RUNNING"
	JobPaused        JobState = "PAUSED"
	JobStopped       JobState = "STOPPED"
	JobCancelled     JobState = "CANCELLED"
)

// Ended reports whether the state is final.
func (s JobState) Ended() bool { return s == JobStopped || s == JobCancelled }

// Job is a Routine Load job at one moment, and is immutable. The log keeps jobs beside the Catalog and not
// in it, since each batch makes a new one.
type Job struct {
	ID uint64
	// Epoch counts the changes other than batches, and Revision all of them.
	Epoch, Revision uint64

	Name, Comment string
	// Owner is whom the job loads as, and Host where it was created from.
	Owner access.Principal
	Host  string
	// Table is empty for a job whose messages name their tables.
	Database, Table     string
	DatabaseID, TableID ID
	// Clauses is the text between the table and PROPERTIES, which was written under Mode.
	Clauses string
	Mode    sql.Mode
	// Properties and Source have names in lower case. Source holds secrets.
	Properties, Source map[string]string

	State  JobState
	Reason string
	// Retrying says that a paused job goes on trying, and runs again when it succeeds.
	Retrying bool
	// Since is when the job was paused or ended.
	Created, Since time.Time

	// Starts has, as they were written, the places from which partitions are to be read. They override
	// the progress until the job next runs.
	Starts   map[int32]string
	Progress Progress
}

// Progress is what a job's committed batches come to.
type Progress struct {
	// Offsets has the next offset to read in each partition of the topic with TopicID, if that is known.
	Offsets map[int32]int64
	TopicID string

	Loaded, Rejected, Unselected int64
	Bytes                        int64
	Batches, FailedBatches       int64
	// RecentRows are those against which the limits on bad rows are measured. RecentRejected is among them.
	RecentRows, RecentRejected int64
}

// Active reports whether the job is to be run.
func (j *Job) Active() bool {
	return j.State == JobNeedsSchedule || j.State == JobRunning || j.Retrying
}

// SetState changes a copy of a job, which is then not retrying.
func (j *Job) SetState(state JobState, reason string, now time.Time) {
	if state != j.State {
		j.Since = now
	}
	j.State, j.Reason, j.Retrying = state, reason, false
}

// Target returns the job's database, and its table if it has one. Later ones of the same names do not count.
func (j *Job) Target(c *Catalog) (*Database, *Table, error) {
	database := c.Databases[j.Database]
	if database == nil || database.ID != j.DatabaseID {
		return nil, nil, fmt.Errorf("database '%s' was dropped", j.Database)
	}
	table := database.Tables[j.Table]
	if j.Table != "" && (table == nil || table.ID != j.TableID) {
		return nil, nil, fmt.Errorf("table '%s' was dropped", j.Table)
	}
	return database, table, nil
}

// Renamed returns a copy of the job that knows its database and its table by their present names, or else the job itself.
func (j *Job) Renamed(c *Catalog) *Job {
	renamed := *j
	if database := c.DatabaseByID(j.DatabaseID); database != nil {
		renamed.Database = database.Name
	}
	if _, table := c.TableByID(j.TableID); table != nil {
		renamed.Table = table.Name
	}
	if renamed.Database == j.Database && renamed.Table == j.Table {
		return j
	}
	return &renamed
}
