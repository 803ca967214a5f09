package system

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"tidemark/internal/access"
	"tidemark/internal/catalog"
	"tidemark/internal/ddl"
	"tidemark/internal/expr"
	"tidemark/internal/listing"
	"tidemark/internal/plan/bind"
	"tidemark/internal/storage/derive"
	"tidemark/internal/types"
)

// rollupJob is a row of SHOW ALTER TABLE ROLLUP.
type rollupJob struct {
	catalog.RollupJob
	table          *catalog.Table
	state, message string
	// progress is empty unless some tablets are building.
	progress string
}

// rollupJobsOf lists a table's jobs. A rollup that has turned invalid is listed even if it had none.
func (r *Request) rollupJobsOf(table *catalog.Table) (jobs []rollupJob) {
	for _, job := range table.RollupJobs {
		row := rollupJob{RollupJob: job, table: table, state: "FINISHED", message: job.Failure}
		if job.Ended.IsZero() {
			row.state = "RUNNING"
		} else if job.Failure != "" {
			row.state = "CANCELLED"
		}
		jobs = append(jobs, row)
	}
	for _, rollup := range table.Schema.Rollups {
		health := r.Snapshot.RollupHealth(table, rollup)
		at := slices.IndexFunc(jobs, func(job rollupJob) bool { return job.Rollup == rollup.ID })
		if at < 0 && health.Invalid == "" {
			continue
		} else if at < 0 {
			job := catalog.RollupJob{Rollup: rollup.ID, Began: table.Created, Ended: table.Created}
			at, jobs = len(jobs), append(jobs, rollupJob{RollupJob: job, table: table})
		}
		row := &jobs[at]
		if row.Name = rollup.Name; health.Invalid != "" && !rollup.Building {
			row.state, row.message = "INVALID", health.Invalid
		} else if rollup.Building || health.Ready < health.Tablets {
			row.progress = fmt.Sprintf("%d/%d", health.Ready, health.Tablets)
		}
	}
	return jobs
}

func showRollupJobs(r *Request) (listing.Listing, error) {
	database, err := r.targetDatabase()
	if err != nil {
		return nil, err
	}
	return listing.New([]listing.Column[rollupJob]{
		listing.Int("JobId", func(job rollupJob) int64 { return job.Began.UnixMicro() + int64(job.Rollup) }),
		listing.Text("TableName", func(job rollupJob) string { return job.table.Name }),
		listing.Time("CreateTime", r.Zone, func(job rollupJob) time.Time { return job.Began }),
		listing.Time("FinishTime", r.Zone, func(job rollupJob) time.Time { return job.Ended }),
		listing.Text("BaseIndexName", func(job rollupJob) string { return job.table.Name }),
		listing.Text("RollupIndexName", func(job rollupJob) string { return job.Name }),
		listing.Int("RollupId", func(job rollupJob) int64 { return int64(job.Rollup) }),
		listing.FixedInt[rollupJob]("TransactionId", -1),
		listing.Text("State", func(job rollupJob) string { return job.state }),
		listing.Text("Msg", func(job rollupJob) string { return job.message }),
		listing.TextOrNull("Progress", func(job rollupJob) string { return job.progress }),
		listing.Null[rollupJob]("Timeout", types.BigInt),
	}, func(scan *listing.Scan, add func(rollupJob)) error {
		var jobs []rollupJob
		for _, table := range r.storedTables(scan, database, "TableName") {
			for _, job := range r.rollupJobsOf(table) {
				if job.message != "" && !r.Rights.Has(access.Select, access.Table(database.Name, table.Name)) {
					job.message = "a user with SELECT_PRIV is told why"
				}
				jobs = append(jobs, job)
			}
		}
		slices.SortStableFunc(jobs, func(a, b rollupJob) int { return a.Began.Compare(b.Began) })
		for _, job := range jobs {
			add(job)
		}
		return nil
	}), nil
}

func showCreateSyncView(r *Request) (listing.Listing, error) {
	_, table, err := r.targetTable()
	if err != nil {
		return nil, err
	}
	view := table.Schema.FindRollup(r.Rollup)
	if view == nil || !view.IsView() {
		return nil, fmt.Errorf("table '%s' has no materialized view '%s'", table.Name, r.Rollup)
	}
	return listing.Texts([]string{"TableName", "ViewName", "CreateStmt"}, []string{table.Name, view.Name, ddl.CreateSyncViewText(view)}), nil
}

// rollupLayouts describes the rollups and views of a relation that have been built.
func rollupLayouts(of *layout) (layouts []*layout) {
	for _, rollup := range of.schema.Rollups {
		view, err := derive.New(of.schema, rollup, bind.DefineSyncView)
		if err != nil || rollup.Building {
			continue
		}
		l := &layout{relation: of.relation, dialect: of.dialect, rollup: view}
		l.name, l.schema = rollup.Name, &catalog.Schema{Model: view.Schema.Model, MergeOnWrite: of.schema.MergeOnWrite && !view.Aggregates}
		for position, field := range view.Fields {
			if l.schema.Columns = append(l.schema.Columns, field.Column); field.Key {
				l.schema.Key = append(l.schema.Key, position)
			}
		}
		layouts = append(layouts, l)
	}
	return layouts
}

// declared returns what the definition of a rollup or a view says of a field, or nothing.
func (f field) declared() derive.Field {
	if f.of.rollup == nil {
		return derive.Field{}
	}
	return f.of.rollup.Fields[f.position]
}

func (f field) aggregate() string { return cmp.Or(strings.ToUpper(f.declared().Aggregate), f.merge()) }

func (l *layout) whereClause() string {
	if l.rollup == nil || len(l.rollup.Where) == 0 {
		return ""
	}
	return expr.String(expr.NewAnd(l.rollup.Where...))
}
