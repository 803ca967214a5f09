package system

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"tidemark/internal/access"
	"tidemark/internal/catalog"
	"tidemark/internal/ddl"
	"tidemark/internal/listing"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
)

func showCreateMaterializedView(r *Request) (listing.Listing, error) {
	if r.Rollup != "" {
		return showCreateSyncView(r)
	}
	database, err := r.targetDatabase()
	if err != nil {
		return nil, err
	}
	table, err := database.MaterializedView(r.Target.Name)
	if err != nil {
		return nil, err
	}
	return listing.Texts([]string{"Materialized View", "Create Materialized View"}, []string{table.Name, ddl.CreateMaterializedText(table)}), nil
}

// standing is how the rows of an asynchronous view compare with its tables.
type standing struct {
	// obstacle says why the query cannot be computed, or not into the columns that the view has.
	obstacle string
	// unsynced has an entry for each partition that needs a refresh, with the tables that have changed.
	unsynced map[*catalog.Partition][]sql.TableName
	// lacks is set if a refresh would add a partition.
	lacks bool
}

// standingOf takes an ordinary table too.
func (r *Request) standingOf(database *catalog.Database, table *catalog.Table) (s standing) {
	view := table.Materialized
	if view == nil {
		return s
	}
	s.unsynced = map[*catalog.Partition][]sql.TableName{}
	for _, partition := range table.Partitions {
		s.unsynced[partition] = nil
	}
	d, err := bind.Define(r.Env, sql.TableName{Database: database.Name, Name: table.Name}, view, nil)
	switch {
	case err != nil:
		s.obstacle = err.Error()
		return s
	case !d.Fits(table):
		s.obstacle = "the types or the partitioning of the query's columns have changed; the next refresh takes the new ones"
		return s
	}
	for _, slot := range d.Slots(table, d.Now) {
		switch changed := d.Unsynced(view, slot.Reflection(), slot.Bases); {
		case slot.Held == nil:
			s.lacks = true
		case len(changed) > 0 || slot.Reflection() == nil:
			s.unsynced[slot.Held] = changed
		default:
			delete(s.unsynced, slot.Held)
		}
	}
	return s
}

// syncColumns returns SyncWithBaseTables and UnsyncTables of SHOW PARTITIONS.
func (r *Request) syncColumns(database *catalog.Database, table *catalog.Table) (synced, tables listing.Column[*catalog.Partition]) {
	standing := sync.OnceValue(func() standing { return r.standingOf(database, table) })
	synced = listing.Flag("SyncWithBaseTables", "true", "false", func(p *catalog.Partition) bool {
		_, stale := standing().unsynced[p]
		return !stale
	})
	return synced, listing.Text("UnsyncTables", func(p *catalog.Partition) string {
		var names []string
		for _, name := range standing().unsynced[p] {
			if r.Rights.SeesTable(name.Database, name.Name) {
				names = append(names, name.Name)
			}
		}
		return "[" + strings.Join(names, ", ") + "]"
	}).NullIf(func(*catalog.Partition) bool { return table.Materialized == nil })
}

// asynchronousView is a row of mv_infos, and part of one of tasks.
type asynchronousView struct {
	database *catalog.Database
	table    *catalog.Table
	// open is set if the user may know what it is made of.
	open     bool
	standing func() standing
}

func (r *Request) asynchronousViews(scan *listing.Scan, database *catalog.Database, column string) (views []asynchronousView) {
	for _, table := range r.storedTables(scan, database, column) {
		if table.Materialized != nil {
			views = append(views, asynchronousView{
				database: database, table: table, open: r.Rights.Has(access.ShowView, access.Table(database.Name, table.Name)) || r.owns(table),
				standing: sync.OnceValue(func() standing { return r.standingOf(database, table) }),
			})
		}
	}
	return views
}

func (r *Request) owns(view *catalog.Table) bool { return r.Rights.SeesWorkOf(view.Materialized.Owner) }

func (v asynchronousView) jobName() string { return fmt.Sprint("inner_mtmv_", v.table.ID) }

// revealing returns a text that tells of the view's query, if the user may know that.
func (v asynchronousView) revealing(text string) string {
	if v.open || text == "" {
		return text
	}
	return "(needs SHOW_VIEW_PRIV)"
}

func (v asynchronousView) state() string {
	switch {
	case v.standing().obstacle != "":
		return "SCHEMA_CHANGE"
	case !slices.ContainsFunc(v.table.Materialized.History, func(task *catalog.RefreshTask) bool { return task.Failure == "" }):
		return "INIT"
	}
	return "NORMAL"
}

func (v asynchronousView) refreshState() string {
	switch history := v.table.Materialized.History; {
	case len(history) == 0:
		return "INIT"
	case history[len(history)-1].Failure != "":
		return "FAIL"
	}
	return "SUCCESS"
}

func jsonText[T []string | map[string]string](value T) string {
	text, _ := json.Marshal(value) // strings always encode
	return string(text)
}

func materializedViewInfos(r *Request) (listing.Listing, error) {
	database, err := r.targetDatabase()
	if err != nil {
		return nil, err
	}
	type row = asynchronousView
	return listing.New([]listing.Column[row]{
		listing.Int("Id", func(v row) catalog.ID { return v.table.ID }),
		listing.Text("Name", func(v row) string { return v.table.Name }),
		listing.Text("JobName", row.jobName),
		listing.Text("State", row.state),
		listing.Text("SchemaChangeDetail", func(v row) string { return v.revealing(v.standing().obstacle) }),
		listing.Text("RefreshState", row.refreshState),
		listing.Text("RefreshInfo", func(v row) string {
			text := ddl.RefreshText(v.table.Materialized, r.Session.Mode())
			if v.table.Materialized.Paused {
				text += " (PAUSED)"
			}
			return text
		}),
		listing.Text("QuerySql", func(v row) string { return v.revealing(v.table.Materialized.Query.Query) }),
		listing.Text("MvProperties", func(v row) string { return jsonText(ddl.MaterializedProperties(v.table)) }),
		listing.Text("MvPartitionInfo", func(v row) string { return cmp.Or(ddl.PartitionByText(v.table.Materialized), "SELF_MANAGE") }),
		listing.Bit("SyncWithBaseTables", func(v row) bool {
			s := v.standing()
			return s.obstacle == "" && len(s.unsynced) == 0 && !s.lacks
		}),
	}, func(scan *listing.Scan, add func(row)) error {
		for _, view := range r.asynchronousViews(scan, database, "Name") {
			add(view)
		}
		return nil
	}), nil
}

// refreshTask is a row of tasks.
type refreshTask struct {
	asynchronousView
	*catalog.RefreshTask
}

func (t refreshTask) status() string {
	switch {
	case t.Failure != "":
		return "FAILED"
	case !t.Finished.IsZero():
		return "SUCCESS"
	case !t.Started.IsZero():
		return "RUNNING"
	}
	return "PENDING"
}

// mode is empty until the refresh has chosen its partitions.
func (t refreshTask) mode() string {
	switch {
	case t.Needed == 0 && t.status() == "SUCCESS":
		return "NOT_REFRESH"
	case t.Needed == 0:
		return ""
	case t.Needed == t.All:
		return "COMPLETE"
	}
	return "PARTIAL"
}

func (t refreshTask) progress() string {
	if t.Needed == 0 {
		return ""
	}
	return fmt.Sprintf("%.2f%% (%d/%d)", 100*float64(t.Done)/float64(t.Needed), t.Done, t.Needed)
}

func refreshTasks(r *Request) (listing.Listing, error) {
	type row = refreshTask
	at := func(name string, when func(row) time.Time) listing.Column[row] {
		return listing.Time(name, r.Zone, when).NullIf(func(t row) bool { return when(t).IsZero() })
	}
	names := func(column string, count func(row) int) listing.Column[row] {
		return listing.Text(column, func(t row) string { return jsonText(append([]string{}, t.Names[:min(count(t), len(t.Names))]...)) })
	}
	view := listing.Int("JobId", func(t row) catalog.ID { return t.table.ID })
	return listing.New([]listing.Column[row]{
		listing.Int("TaskId", func(t row) catalog.ID { return t.ID }),
		view,
		listing.Text("JobName", row.jobName),
		view.As("MvId"),
		listing.Text("MvName", func(t row) string { return t.table.Name }),
		listing.Int("MvDatabaseId", func(t row) catalog.ID { return t.database.ID }),
		listing.Text("MvDatabaseName", func(t row) string { return t.database.Name }),
		listing.Text("Status", row.status),
		listing.Text("ErrorMsg", func(t row) string { return t.revealing(t.Failure) }),
		at("CreateTime", func(t row) time.Time { return t.Created }),
		at("StartTime", func(t row) time.Time { return t.Started }),
		at("FinishTime", func(t row) time.Time { return t.Finished }),
		listing.Int("DurationMs", func(t row) int64 { return t.Finished.Sub(t.Started).Milliseconds() }).NullIf(func(t row) bool { return t.Finished.IsZero() }),
		listing.TextOrNull("RefreshMode", row.mode),
		names("NeedRefreshPartitions", func(t row) int { return t.Needed }),
		names("CompletedPartitions", func(t row) int { return t.Done }),
		listing.TextOrNull("Progress", row.progress),
	}, func(scan *listing.Scan, add func(row)) error {
		running, err := r.Refresher.Running(scan.Context())
		if err != nil {
			return err
		}
		for _, database := range r.databases(scan, "MvDatabaseName") {
			for _, view := range r.asynchronousViews(scan, database, "MvName") {
				for _, task := range running.Tasks(view.table) {
					add(row{view, task})
				}
			}
		}
		return nil
	}), nil
}
