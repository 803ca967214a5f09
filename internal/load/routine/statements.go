package routine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"tidemark/internal/access"
	"tidemark/internal/catalog"
	"tidemark/internal/cluster/rpc"
	"tidemark/internal/format"
	"tidemark/internal/load"
	"tidemark/internal/load/kafka"
	"tidemark/internal/sql"
	"tidemark/internal/txn"
)

// startPatience is how long a statement waits for a job's first try at its brokers.
const startPatience = 5 * time.Second

// Caller is who runs a statement about a job.
type Caller struct {
	User access.Principal
	Host string
	Zone *time.Location
	// ReadsFiles is for an administrator, who may name files on the server and keep the secrets of a source that changes.
	ReadsFiles bool
}

// Create adds a job for a table, or for a whole database if that is nil.
func (s *Scheduler) Create(
	ctx context.Context, caller Caller, database *catalog.Database, table *catalog.Table, create *sql.CreateRoutineLoad,
) (err error) {
	job := &catalog.Job{
		Name: create.Job.Name, Comment: create.Comment, Owner: caller.User, Host: caller.Host,
		Database: database.Name, DatabaseID: database.ID, Clauses: create.Clauses, Mode: create.Mode,
		State: catalog.JobNeedsSchedule, Created: time.Now(),
	}
	if table != nil {
		job.Table, job.TableID = table.Name, table.ID
	}
	if err := caller.setProperties(job, create.Properties, create.Source); err != nil {
		return err
	}
	if job.Starts, err = kafka.PairStarts(job.Source[kafka.PartitionsProperty], job.Source[kafka.OffsetsProperty]); err != nil {
		return err
	}
	delete(job.Source, kafka.OffsetsProperty)
	if err := s.check(ctx, job); err != nil {
		return err
	}
	id, err := s.Node.CreateJob(job)
	if err == nil {
		s.awaitStart(ctx, id)
	}
	return err
}

func (c Caller) setProperties(job *catalog.Job, properties, source []sql.Property) (err error) {
	if job.Properties, err = merged(job.Properties, properties); err != nil {
		return err
	}
	job.Properties[zoneProperty] = cmp.Or(job.Properties[zoneProperty], c.Zone.String())
	if job.Source, err = merged(job.Source, source); err != nil {
		return err
	}
	for name := range job.Source {
		if kafka.NamesFile(name) && !c.ReadsFiles {
			return fmt.Errorf("%s names a file on the server, which only an administrator may (ADMIN_PRIV)", name)
		}
	}
	return nil
}

// check finds all that is wrong with a job's definition, without its brokers.
func (s *Scheduler) check(ctx context.Context, job *catalog.Job) error {
	settings, err := parseSettings(job)
	if err != nil {
		return err
	}
	if _, err := kafka.NewConfig(job.Source); err != nil {
		return err
	}
	database, table, err := job.Target(s.Node.Catalog())
	if err != nil || table == nil {
		return err
	}
	tx, err := s.Node.Begin(database, "")
	if err != nil {
		return err
	}
	defer tx.Abort()
	nothing := load.Source{Messages: func() (format.Messages, error) { return nil, io.EOF }}
	_, err = s.Write(ctx, &Load{Job: job, Txn: tx, Table: table, Options: &settings.options, Source: nothing})
	return err
}

// awaitStart waits until a job has found its offsets, if it can at once. So what is produced after the
// statement comes after OFFSET_END.
func (s *Scheduler) awaitStart(ctx context.Context, id uint64) {
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	_, _ = s.await(ctx, id) // the job starts either way
}

func (s *Scheduler) awaitOwn(ctx context.Context, id uint64) (rpc.Nothing, error) {
	for kafka.Sleep(ctx, 2*time.Millisecond) {
		if job := s.Node.Job(id); job == nil || job.State != catalog.JobNeedsSchedule || s.statusOf(id).view().failures > 0 {
			break
		}
	}
	return rpc.Nothing{}, nil
}

// Alter changes a paused job, which then waits to be resumed.
func (s *Scheduler) Alter(ctx context.Context, caller Caller, id uint64, alter *sql.AlterRoutineLoad) error {
	// Checking may write to the log, so it comes before the change, which holds up all commits.
	before := s.Node.Job(id)
	if before == nil || before.State != catalog.JobPaused {
		return errors.New("only a paused job can be altered; run PAUSE ROUTINE LOAD first")
	}
	after := *before
	after.Retrying = false
	if err := caller.setProperties(&after, alter.Properties, alter.Source); err != nil {
		return err
	}
	if err := reposition(&after, before, alter.Source); err != nil {
		return err
	}
	if err := caller.checkSecrets(&after, before, alter.Source); err != nil {
		return err
	}
	if err := s.check(ctx, &after); err != nil {
		return err
	}
	return s.Node.ChangeJob(id, func(job *catalog.Job) error {
		if job.Revision != before.Revision {
			return fmt.Errorf("%w; try again", txn.ErrStaleJob)
		}
		*job = after
		return nil
	})
}

// checkSecrets keeps a caller who may not know a job's secrets from sending them elsewhere, or using them for another topic.
func (c Caller) checkSecrets(job, before *catalog.Job, source []sql.Property) error {
	given, err := merged(nil, source)
	if err != nil || c.ReadsFiles {
		return err
	}
	redirects := slices.ContainsFunc(source, func(property sql.Property) bool {
		name := strings.ToLower(property.Key)
		return job.Source[name] != before.Source[name] && name != kafka.PartitionsProperty && name != kafka.DefaultStartProperty
	})
	for _, name := range slices.Sorted(maps.Keys(job.Source)) {
		if redirects && kafka.IsSecret(name) && given[name] == "" {
			return fmt.Errorf("to change more of the source than its offsets, give %s again", name)
		}
	}
	return nil
}

// reposition applies what ALTER says of partitions and offsets. With a new topic they mean what they do in
// CREATE. Otherwise they move some partitions, and the others are read as before.
func reposition(job, before *catalog.Job, source []sql.Property) error {
	given, err := merged(nil, source)
	if err != nil {
		return err
	}
	delete(job.Source, kafka.OffsetsProperty)
	starts, err := kafka.PairStarts(given[kafka.PartitionsProperty], given[kafka.OffsetsProperty])
	switch list := before.Source[kafka.PartitionsProperty]; {
	case err != nil:
		return err
	case job.Source[kafka.TopicProperty] != before.Source[kafka.TopicProperty]:
		job.Starts, job.Progress.Offsets, job.Progress.TopicID = starts, nil, ""
		return nil
	case starts == nil && job.Source[kafka.PartitionsProperty] != list:
		return fmt.Errorf("here %s needs %s: it says which partitions to move", kafka.PartitionsProperty, kafka.OffsetsProperty)
	case starts == nil:
		return nil
	case list == "":
		delete(job.Source, kafka.PartitionsProperty)
	default:
		job.Source[kafka.PartitionsProperty] = list
	}
	fixed, err := kafka.ParsePartitions(job.Source[kafka.PartitionsProperty])
	for partition := range starts {
		if _, read := job.Progress.Offsets[partition]; !read && !slices.Contains(fixed, partition) {
			return fmt.Errorf("the job does not read partition %d", partition)
		}
	}
	job.Starts = make(map[int32]string)
	maps.Copy(job.Starts, before.Starts)
	maps.Copy(job.Starts, starts)
	return err
}

// Control pauses, resumes or stops a job. No batch that was under way commits after it returns.
// Whoever resumes a job that its owner may no longer run becomes the owner.
func (s *Scheduler) Control(ctx context.Context, caller Caller, id uint64, command sql.JobCommand) error {
	if job := s.Node.Job(id); command == sql.ResumeJob && job != nil && job.State == catalog.JobPaused {
		if _, err := s.forgive(ctx, id); err != nil {
			return err
		}
	}
	errNoChange := errors.New("the job is in that state")
	err := s.Node.ChangeJob(id, func(job *catalog.Job) error {
		switch {
		case command == sql.StopJob:
			job.SetState(catalog.JobStopped, fmt.Sprintf("stopped by user '%s'", caller.User.Name), time.Now())
		case command == sql.PauseJob && job.Active():
			job.SetState(catalog.JobPaused, fmt.Sprintf("paused by user '%s'", caller.User.Name), time.Now())
		case command == sql.ResumeJob && job.State == catalog.JobPaused:
			if s.Authorize(job) != nil {
				job.Owner = caller.User
			}
			job.SetState(catalog.JobNeedsSchedule, "", time.Now())
			job.Progress.RecentRows, job.Progress.RecentRejected = 0, 0
		default:
			return errNoChange
		}
		return nil
	})
	if errors.Is(err, errNoChange) {
		return nil
	}
	if err == nil {
		s.awaitStart(ctx, id)
	}
	return err
}
