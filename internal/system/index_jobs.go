package system

import (
	"slices"
	"sync"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/listing"
	"tidemark/internal/types"
)

// maxIndexJobs is how many of the latest are listed.
const maxIndexJobs = 1000

// IndexJobs remembers the statements that have changed or built indexes since the start. The zero value is empty.
type IndexJobs struct {
	mu     sync.Mutex
	jobs   []*IndexJob
	lastID int64
}

// IndexJob is one such statement.
type IndexJob struct {
	Table catalog.ID
	// Built names the index of BUILD INDEX, which covers Partitions. It is empty for a change.
	Built      string
	Partitions []string

	id           int64
	began, ended time.Time
	failure      string
}

// Begin lists a job as running, until end is called with its outcome.
func (l *IndexJobs) Begin(job IndexJob) (end func(error)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastID++
	job.id, job.began = l.lastID, time.Now()
	l.jobs = append(l.jobs[max(len(l.jobs)+1-maxIndexJobs, 0):], &job)
	return func(err error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if job.ended = time.Now(); err != nil {
			job.failure = err.Error()
		}
	}
}

func (l *IndexJobs) list(builds bool) (jobs []IndexJob) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, job := range l.jobs {
		if (job.Built != "") == builds {
			jobs = append(jobs, *job)
		}
	}
	return jobs
}

// indexJobRow is a job on a table that the user may see and, for a build, one of its partitions.
type indexJobRow struct {
	*IndexJob
	table     *catalog.Table
	partition string
}

func (row indexJobRow) state() string {
	switch {
	case row.ended.IsZero():
		return "RUNNING"
	case row.failure != "":
		return "CANCELLED"
	}
	return "FINISHED"
}

// listIndexJobs puts the columns that only builds or only changes have among those of both.
func listIndexJobs(r *Request, builds bool, first, middle, last []listing.Column[indexJobRow]) (listing.Listing, error) {
	database, err := r.targetDatabase()
	if err != nil {
		return nil, err
	}
	columns := slices.Concat([]listing.Column[indexJobRow]{
		listing.Int("JobId", func(row indexJobRow) int64 { return row.id }),
		listing.Text("TableName", func(row indexJobRow) string { return row.table.Name }),
	}, first, []listing.Column[indexJobRow]{
		listing.Time("CreateTime", r.Zone, func(row indexJobRow) time.Time { return row.began }),
		listing.Time("FinishTime", r.Zone, func(row indexJobRow) time.Time { return row.ended }),
	}, middle, []listing.Column[indexJobRow]{
		listing.FixedInt[indexJobRow]("TransactionId", -1),
		listing.Text("State", indexJobRow.state),
		listing.Text("Msg", func(row indexJobRow) string { return row.failure }),
		listing.Null[indexJobRow]("Progress", types.Varchar),
	}, last)
	visible := map[catalog.ID]*catalog.Table{}
	for name, table := range database.Tables {
		if r.Rights.SeesTable(database.Name, name) {
			visible[table.ID] = table
		}
	}
	var rows []indexJobRow
	for _, job := range r.Session.IndexJobs().list(builds) {
		if !builds {
			job.Partitions = []string{""}
		}
		for i := 0; i < len(job.Partitions) && visible[job.Table] != nil; i++ {
			rows = append(rows, indexJobRow{IndexJob: &job, table: visible[job.Table], partition: job.Partitions[i]})
		}
	}
	return listing.Of(columns, rows...), nil
}

func showIndexBuilds(r *Request) (listing.Listing, error) {
	return listIndexJobs(r, true, []listing.Column[indexJobRow]{
		listing.Text("PartitionName", func(row indexJobRow) string { return row.partition }),
		listing.Text("AlterInvertedIndexes", func(row indexJobRow) string { return row.Built }),
	}, nil, nil)
}

func showIndexChanges(r *Request) (listing.Listing, error) {
	tableID := func(row indexJobRow) catalog.ID { return row.Table }
	return listIndexJobs(r, false, nil, []listing.Column[indexJobRow]{
		listing.Text("IndexName", func(row indexJobRow) string { return row.table.Name }),
		listing.Int("IndexId", tableID),
		listing.Int("OriginIndexId", tableID),
		listing.Null[indexJobRow]("SchemaVersion", types.Varchar),
	}, []listing.Column[indexJobRow]{listing.Null[indexJobRow]("Timeout", types.BigInt)})
}
