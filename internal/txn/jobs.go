package txn

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"tidemark/internal/catalog"
)

const (
	maxLiveJobs = 1000
	// So many jobs that have ended are remembered, for so long.
	maxEndedJobs      = 1000
	endedJobRetention = 72 * time.Hour
)

// ErrStaleJob refuses work that was begun for a job as it no longer is.
var ErrStaleJob = errors.New("the job has changed meanwhile")

// Jobs returns all jobs, the oldest first. They must not be changed.
func (n *Node) Jobs() []*catalog.Job {
	m := n.machine
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state.sortedJobs()
}

// Job returns nil if there is no such job. It must not be changed.
func (n *Node) Job(id uint64) *catalog.Job { return n.machine.job(id) }

// JobsChanged tells one receiver that a job is new or has a new epoch.
func (n *Node) JobsChanged() <-chan struct{} { return n.machine.jobsChanged }

// CreateJob adds a job durably, and returns its ID.
func (n *Node) CreateJob(job *catalog.Job) (uint64, error) {
	result, err := n.propose(&entry{kind: jobEntry, job: job})
	if err != nil {
		return 0, err
	}
	return result.version, result.refusals[0]
}

// ChangeJob replaces a job that has not ended by an edited copy, in a new epoch. Every batch of the job
// commits before the last call of edit, or never. edit must replace the maps that it wants changed.
func (n *Node) ChangeJob(id uint64, edit func(*catalog.Job) error) error {
	if n.front == nil {
		n.committer.catalog.Lock()
		defer n.committer.catalog.Unlock()
	}
	for {
		current := n.Job(id)
		if current == nil || current.State.Ended() {
			return ErrStaleJob
		}
		edited := *current
		if err := edit(&edited); err != nil {
			return err
		}
		result, err := n.propose(&entry{kind: jobEntry, job: &edited})
		if err != nil {
			return err
		}
		if !errors.Is(result.refusals[0], ErrStaleJob) {
			return result.refusals[0]
		}
	}
}

// Advance makes a job's new progress part of the transaction. Commit then fails with ErrStaleJob if the
// job has changed or advanced since it was read. Otherwise the job is running from then on.
func (tx *Txn) Advance(job *catalog.Job, progress catalog.Progress) {
	tx.advance = &advance{job: job.ID, revision: job.Revision, progress: progress}
}

// admits reports whether an advance is the next of its job. The caller holds both of the committer's
// locks, so no job can change, and all other advances are in the machine or in the two newest groups.
func (c *committer) admits(next *advance) bool {
	for _, group := range [...]*commitGroup{c.forming, c.last} {
		if group != nil && slices.ContainsFunc(group.advances, func(a advance) bool { return a.job == next.job && a.revision == next.revision }) {
			return false
		}
	}
	return next.follows(c.node.Job(next.job))
}

func (m *machine) job(id uint64) *catalog.Job {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state.Jobs[id]
}

func (s *machineState) sortedJobs() []*catalog.Job {
	return slices.SortedFunc(maps.Values(s.Jobs), func(a, b *catalog.Job) int { return cmp.Compare(a.ID, b.ID) })
}

func (m *machine) advanceJobs(advances []advance) error {
	for _, a := range advances {
		current := m.state.Jobs[a.job]
		if current == nil || current.Revision != a.revision {
			return fmt.Errorf("a batch of job %d is out of turn", a.job)
		}
		job := *current
		job.Revision++
		job.SetState(catalog.JobRunning, "", time.Time{})
		job.Progress, job.Starts = a.progress, nil
		m.state.Jobs[a.job] = &job
	}
	return nil
}

// putJob returns the reason that it has no effect, or nil. A new job's ID is the entry's version.
func (m *machine) putJob(job *catalog.Job, version uint64, now time.Time) error {
	if job.ID == 0 {
		if err := m.state.checkNewJob(job); err != nil {
			return err
		}
		job.ID = version
	} else if current := m.state.Jobs[job.ID]; current == nil || current.Revision != job.Revision {
		return ErrStaleJob
	}
	m.beginEpoch(job)
	m.state.forgetEndedJobs(now)
	return nil
}

func (m *machine) beginEpoch(job *catalog.Job) {
	if m.state.Jobs == nil {
		m.state.Jobs = make(map[uint64]*catalog.Job)
	}
	job.Epoch, job.Revision = job.Epoch+1, job.Revision+1
	m.state.Jobs[job.ID] = job
	select {
	case m.jobsChanged <- struct{}{}:
	default:
	}
}

func (s *machineState) checkNewJob(job *catalog.Job) error {
	live := 0
	for _, other := range s.Jobs {
		if other.State.Ended() {
			continue
		}
		if live++; other.DatabaseID == job.DatabaseID && other.Name == job.Name {
			return fmt.Errorf("routine load job '%s' already exists in database '%s'", job.Name, job.Database)
		}
	}
	if live >= maxLiveJobs {
		return fmt.Errorf("there are %d routine load jobs already, which is the limit; stop one first", live)
	}
	_, _, err := job.Target(s.Catalog)
	return err
}

func (s *machineState) forgetEndedJobs(now time.Time) {
	ended := slices.DeleteFunc(s.sortedJobs(), func(job *catalog.Job) bool { return !job.State.Ended() })
	slices.SortStableFunc(ended, func(a, b *catalog.Job) int { return b.Since.Compare(a.Since) })
	for i, job := range ended {
		if i >= maxEndedJobs || now.Sub(job.Since) > endedJobRetention {
			delete(s.Jobs, job.ID)
		}
	}
}

// followTargets ends the jobs whose database or table a change has dropped, and tells the others of new names.
func (m *machine) followTargets(change catalog.Change, now time.Time) {
	if !change.DropsTables() && !change.MovesNames() {
		return
	}
	for _, job := range m.state.Jobs {
		if renamed := job.Renamed(m.state.Catalog); renamed != job && !job.State.Ended() {
			job = renamed
			m.beginEpoch(job)
		}
		if _, _, err := job.Target(m.state.Catalog); err != nil && !job.State.Ended() {
			cancelled := *job
			cancelled.SetState(catalog.JobCancelled, err.Error(), now)
			m.beginEpoch(&cancelled)
		}
	}
}
