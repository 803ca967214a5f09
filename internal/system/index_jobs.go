package system

import (
	"sync"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/listing"
	"tidemark/internal/types"
)

// maxIndexJobs is how many of the latest are listed.
const maxIndexJobs = 1000

// IndexJobs remembers the statements that have built indexes since the start. The zero value is empty.
type IndexJobs struct {
	mu     sync.Mutex
	jobs   []*IndexJob
	lastID int64
}

// IndexJob is one such statement.
type IndexJob struct {
	Table catalog.ID
	// Built names the index of BUILD INDEX, which covers Partitions.
	Built      string
	Partitions []string

	// These are set by IndexJobs.
	ID           int64
	Began, Ended time.Time
	Failure      string
}

// Begin lists a job as running, until end is called with its outcome.
func (l *IndexJobs) Begin(job IndexJob) (end func(error)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastID++
	job.ID, job.Began = l.lastID, time.Now()
	l.jobs = append(l.jobs[max(len(l.jobs)+1-maxIndexJobs, 0):], &job)
	return func(err error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if job.Ended = time.Now(); err != nil {
			job.Failure = err.Error()
		}
	}
}

// List returns them, the earliest first.
func (l *IndexJobs) List() (jobs []IndexJob) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, job := range l.jobs {
		jobs = append(jobs, *job)
	}
	return jobs
}

// indexJobRow is a job on a table that the user may see, and one of its partitions.
type indexJobRow struct {
	*IndexJob
	table     *catalog.Table
	partition string
}

func (row indexJobRow) state() string {
	switch {
	case row.Ended.IsZero():
		return "RUNNING"
	case row.Failure != "":
		return "CANCELLED"
	}
	return "FINISHED"
}

func showIndexBuilds(r *Request) (listing.Listing, error) {
	visible, err := r.visibleTables()
	if err != nil {
		return nil, err
	}
	jobs, err := r.Session.IndexJobs()
	if err != nil {
		return nil, err
	}
	var rows []indexJobRow
	for _, job := range jobs {
		for i := 0; i < len(job.Partitions) && visible[job.Table] != nil; i++ {
			rows = append(rows, indexJobRow{IndexJob: &job, table: visible[job.Table], partition: job.Partitions[i]})
		}
	}
	return listing.Of([]listing.Column[indexJobRow]{
		listing.Int("JobId", func(row indexJobRow) int64 { return row.ID }),
		listing.Text("TableName", func(row indexJobRow) string { return row.table.Name }),
		listing.Text("PartitionName", func(row indexJobRow) string { return row.partition }),
		listing.Text("AlterInvertedIndexes", func(row indexJobRow) string { return row.Built }),
		listing.Time("CreateTime", r.Zone, func(row indexJobRow) time.Time { return row.Began }),
		listing.Time("FinishTime", r.Zone, func(row indexJobRow) time.Time { return row.Ended }),
		listing.FixedInt[indexJobRow]("TransactionId", -1),
		listing.Text("State", indexJobRow.state),
		listing.Text("Msg", func(row indexJobRow) string { return row.Failure }),
		listing.Null[indexJobRow]("Progress", types.Varchar),
	}, rows...), nil
}
