package system

import (
	"cmp"
	"fmt"
	"time"

	"tidemark/internal/access"
	"tidemark/internal/catalog"
	"tidemark/internal/ddl/upkeep"
	"tidemark/internal/listing"
	"tidemark/internal/types"
)

// visibleTables returns, by ID, the tables of the target database that the user may see.
func (r *Request) visibleTables() (map[catalog.ID]*catalog.Table, error) {
	database, err := r.targetDatabase()
	if err != nil {
		return nil, err
	}
	visible := map[catalog.ID]*catalog.Table{}
	for name, table := range database.Tables {
		if r.Rights.SeesTable(database.Name, name) {
			visible[table.ID] = table
		}
	}
	return visible, nil
}

// FailureFor returns why an alteration was cancelled, as far as a user may know: the reason may quote a stored value.
func FailureFor(rights *access.Rights, database, table string, alteration *catalog.Alteration) string {
	if alteration.Failure == "" || alteration.Failure == catalog.CancelledByUser || rights.Has(access.Select, access.Table(database, table)) {
		return alteration.Failure
	}
	return "its rows could not be converted; a user with SELECT_PRIV sees why in SHOW ALTER TABLE COLUMN"
}

type alterationRow struct {
	*catalog.Alteration
	table, failure string
	upkeep.Status
	running bool
}

func (row alterationRow) state() string {
	switch {
	case row.Failure != "":
		return "CANCELLED"
	case !row.Ended.IsZero():
		return "FINISHED"
	case row.Waiting:
		return "WAITING_TXN"
	case row.running:
		return "RUNNING"
	}
	return "PENDING"
}

func showAlterations(r *Request) (listing.Listing, error) {
	visible, err := r.visibleTables()
	if err != nil {
		return nil, err
	}
	running, err := r.Session.RunningRewrites()
	if err != nil {
		return nil, err
	}
	var rows []alterationRow
	for _, alteration := range r.Catalog.Alterations {
		if table := visible[alteration.Table]; table != nil {
			row := alterationRow{Alteration: alteration, table: table.Name}
			row.failure = FailureFor(r.Rights, cmp.Or(r.Target.Database, r.Database), table.Name, alteration)
			row.Status, row.running = running[alteration.ID]
			rows = append(rows, row)
		}
	}
	moment := func(name string, at func(alterationRow) time.Time) listing.Column[alterationRow] {
		const milliseconds = 3
		return listing.Typed(name, types.DateTimeOf(milliseconds), func(row alterationRow) types.Value {
			return types.IntValue(types.DateTimeAt(at(row).In(r.Zone).Truncate(time.Millisecond), milliseconds))
		}).NullIf(func(row alterationRow) bool { return at(row).IsZero() })
	}
	name, id := func(row alterationRow) string { return row.table }, func(row alterationRow) catalog.ID { return row.Table }
	return listing.Of([]listing.Column[alterationRow]{
		listing.Int("JobId", func(row alterationRow) catalog.ID { return row.ID }),
		listing.Text("TableName", name),
		moment("CreateTime", func(row alterationRow) time.Time { return row.Began }),
		moment("FinishTime", func(row alterationRow) time.Time { return row.Ended }),
		listing.Text("IndexName", name),
		listing.Int("IndexId", id),
		listing.Int("OriginIndexId", id),
		listing.Null[alterationRow]("SchemaVersion", types.Varchar),
		listing.FixedInt[alterationRow]("TransactionId", -1),
		listing.Text("State", alterationRow.state),
		listing.Text("Msg", func(row alterationRow) string { return row.failure }),
		listing.Text("Progress", func(row alterationRow) string { return fmt.Sprintf("%.0f%%", 100*min(row.Progress, 1)) }).
			NullIf(func(row alterationRow) bool { return !row.Ended.IsZero() }),
		listing.Null[alterationRow]("Timeout", types.BigInt),
	}, rows...), nil
}
