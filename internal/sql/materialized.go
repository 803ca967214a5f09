package sql

// CreateMaterializedView is CREATE MATERIALIZED VIEW, of either kind.
type CreateMaterializedView struct {
	View        TableName
	IfNotExists bool
	// Text is Query as it was written under Mode.
	Query      *Select
	Text       string
	Mode       Mode
	Comment    string
	Properties []Property

	// Async is set by any of the clauses that the fields after it stand for.
	Async    bool
	Columns  []string
	Deferred bool
	Refresh  RefreshClause
	Keys     []string
	// PartitionBy is a column, of which PartitionUnit, if not empty, is the date_trunc.
	PartitionBy, PartitionUnit string
	Distribution               *Distribution // nil if absent
	ColumnComments             map[int]string
}

// RefreshMethod says which partitions a refresh computes.
type RefreshMethod string

// RefreshTrigger says when a view is refreshed unasked.
type RefreshTrigger string

// The methods and the triggers.
const (
	RefreshStale    RefreshMethod  = "AUTO"
	RefreshComplete RefreshMethod  = "COMPLETE"
	OnManual        RefreshTrigger = "MANUAL"
	OnCommit        RefreshTrigger = "COMMIT"
	OnSchedule      RefreshTrigger = "SCHEDULE"
)

// RefreshClause is REFRESH [method] [ON trigger]. What it leaves out is empty.
type RefreshClause struct {
	Method  RefreshMethod
	Trigger RefreshTrigger
	// A schedule is EVERY Count Unit [STARTS 'Starts'].
	Count        int
	Unit, Starts string
}

// DropMaterializedView is DROP MATERIALIZED VIEW. On is the table of a synchronous view, and else nil.
type DropMaterializedView struct {
	View     TableName
	IfExists bool
	On       *TableName
}

// RefreshMaterializedView is REFRESH MATERIALIZED VIEW. It has no Method if it names partitions.
type RefreshMaterializedView struct {
	View       TableName
	Method     RefreshMethod
	Partitions []string
}

// AlterMaterializedView is ALTER MATERIALIZED VIEW with SET or REFRESH, or PAUSE or RESUME of a view's job.
type AlterMaterializedView struct {
	View          TableName
	Properties    []Property
	Refresh       RefreshClause
	Pause, Resume bool
}

func (*CreateMaterializedView) statement()  {}
func (*DropMaterializedView) statement()    {}
func (*RefreshMaterializedView) statement() {}
func (*AlterMaterializedView) statement()   {}
