package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tidemark/internal/access"
	"tidemark/internal/catalog"
	"tidemark/internal/ddl"
	"tidemark/internal/listing"
	"tidemark/internal/load"
	"tidemark/internal/load/routine"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/txn"
)

func (e *Engine) setUpJobs(httpOrigin string) {
	e.jobs = routine.New(routine.Config{
		Node: e.node, Budget: e.budget, Logger: e.logger, Write: e.writeForJob, Authorize: e.authorizeJob,
		RecordBatch: e.recordBatch, ErrorLogURL: httpOrigin + ErrorLogPath,
		LogRejections: func(owner access.Principal, first []load.Rejection, rejected int64) string {
			return e.errorLogs.add(owner, first, rejected, time.Now())
		},
	})
}

func (e *Engine) writeForJob(ctx context.Context, part *routine.Load) (routine.Written, error) {
	partitions, err := bind.Partitions(part.Table, part.Options.Partitions)
	if err = cmp.Or(part.Table.CheckOrdinary(), err); err != nil {
		return routine.Written{}, err
	}
	s := e.sessionOf(part.Job.Owner, part.Job.Host)
	s.database = part.Job.Database
	stream := load.Stream{
		Table: part.Table, Options: part.Options, MaxRejected: &part.MaxRejected, Writer: part.Txn.Writer(ctx, part.Table, partitions),
	}
	var result LoadResult
	err = s.runStream(ctx, &stream, part.Source, &result)
	return routine.Written{Counts: result.Counts, FirstReject: result.FirstReject, ErrorLog: result.ErrorLog}, err
}

func (s *Session) jobCaller() routine.Caller {
	return routine.Caller{User: s.principal, Host: s.host, Zone: s.settings.zone, ReadsFiles: s.rights.Has(access.Admin, access.Global)}
}

func (s *Session) createJob(ctx context.Context, create *sql.CreateRoutineLoad) error {
	if err := ddl.CheckName("job", create.Job.Name); err != nil {
		return err
	}
	database, err := s.resolveDatabase(s.engine.node.Catalog(), cmp.Or(create.Job.Database, create.Table.Database))
	switch {
	case err != nil:
		return err
	case cmp.Or(create.Table.Database, database.Name) != database.Name:
		return fmt.Errorf("a job in database '%s' cannot load a table of '%s'", database.Name, create.Table.Database)
	}
	if err := checkChangeable(database.Name); err != nil {
		return err
	}
	var table *catalog.Table
	if create.Table.Name != "" {
		if _, table, err = s.resolveTarget(sql.TableName{Database: database.Name, Name: create.Table.Name}); err != nil {
			return err
		}
	}
	return s.engine.jobs.Create(ctx, s.jobCaller(), database, table, create)
}

// findJobs returns the jobs of a database that have a name, or any name if that is empty. It fails if no job
// that is remembered has the name.
func (s *Session) findJobs(name sql.TableName, withEnded bool) ([]*catalog.Job, error) {
	database, err := s.resolveDatabase(s.engine.node.Catalog(), name.Database)
	if err != nil {
		return nil, err
	}
	jobs := slices.DeleteFunc(s.engine.node.Jobs(), func(job *catalog.Job) bool {
		return job.DatabaseID != database.ID || cmp.Or(name.Name, job.Name) != job.Name ||
			!s.rights.Has(access.Load, access.Table(database.Name, job.Table))
	})
	if len(jobs) == 0 && name.Name != "" {
		return nil, fmt.Errorf("there is no routine load job '%s' in database '%s' on which the user has LOAD_PRIV", name.Name, database.Name)
	}
	return slices.DeleteFunc(jobs, func(job *catalog.Job) bool { return job.State.Ended() && !withEnded }), nil
}

// changeJobs calls change with each job of a name that has not ended.
func (s *Session) changeJobs(name sql.TableName, change func(id uint64) error) error {
	jobs, err := s.findJobs(name, false)
	if err == nil && len(jobs) == 0 && name.Name != "" {
		return fmt.Errorf("routine load job '%s' has ended; SHOW ALL ROUTINE LOAD says why", name.Name)
	}
	for _, job := range jobs {
		if failure := change(job.ID); name.Name != "" || !errors.Is(failure, txn.ErrStaleJob) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

func (s *Session) alterJob(ctx context.Context, alter *sql.AlterRoutineLoad) error {
	return s.changeJobs(alter.Job, func(id uint64) error { return s.engine.jobs.Alter(ctx, s.jobCaller(), id, alter) })
}

func (s *Session) controlJobs(ctx context.Context, control *sql.ControlRoutineLoad) error {
	return s.changeJobs(control.Job, func(id uint64) error { return s.engine.jobs.Control(ctx, s.jobCaller(), id, control.Command) })
}

func (s *Session) listJobs(show *sql.Show) (listing.Listing, error) {
	jobs, err := s.findJobs(show.Table, show.Full)
	if show.Subject == sql.ShowCreateRoutineLoad {
		return listing.Of([]listing.Column[*catalog.Job]{
			listing.Text("JobId", func(job *catalog.Job) string { return fmt.Sprint(job.ID) }),
			listing.Text("JobName", func(job *catalog.Job) string { return job.Name }),
			listing.Text("CreateStmt", func(job *catalog.Job) string { return routine.CreateText(job, s.settings.mode) }),
		}, jobs...), err
	}
	columns := make([]listing.Column[[]string], len(routine.Columns))
	for i, name := range routine.Columns {
		declare := listing.Text[[]string]
		if name == "PauseTime" || name == "EndTime" {
			declare = listing.TextOrNull[[]string]
		}
		columns[i] = declare(name, func(row []string) string { return row[i] })
	}
	return listing.New(columns, func(scan *listing.Scan, add func([]string)) error {
		live, err := s.engine.jobs.Survey(scan.Context(), jobs)
		if err != nil {
			return err
		}
		for _, job := range jobs {
			add(routine.Describe(job, live[job.ID], s.settings.zone))
		}
		return nil
	}), err
}
