package sql

import "strings"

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

var (
	refreshMethods  = map[string]RefreshMethod{"AUTO": RefreshStale, "COMPLETE": RefreshComplete}
	refreshTriggers = map[string]RefreshTrigger{"MANUAL": OnManual, "COMMIT": OnCommit, "SCHEDULE": OnSchedule}
	buildsLater     = map[string]bool{"IMMEDIATE": false, "DEFERRED": true}
	scheduleUnits   = map[string]string{"MINUTE": "MINUTE", "HOUR": "HOUR", "DAY": "DAY", "WEEK": "WEEK"}
)

// materializedViewStatement consumes nothing and returns nil unless the statement is about one.
func (p *parser) materializedViewStatement() Statement {
	if !p.at(materializedViewVerbs) || !p.peek().is("MATERIALIZED") {
		return nil
	}
	verb := strings.ToUpper(p.advance())
	p.expect("MATERIALIZED", "VIEW")
	switch verb {
	case "CREATE":
		return p.createMaterializedView()
	case "DROP":
		drop := &DropMaterializedView{IfExists: p.accept("IF", "EXISTS"), View: p.tableName()}
		if p.accept("ON") {
			drop.On = new(p.tableName())
		}
		return drop
	case "REFRESH":
		refresh := &RefreshMaterializedView{View: p.tableName()}
		if p.accept("PARTITIONS") || p.accept("PARTITION") {
			refresh.Partitions = parenthesizedList(p, func() string { return p.name("a partition name") })
		} else {
			refresh.Method = oneOf(p, refreshMethods, "AUTO, COMPLETE or PARTITIONS")
		}
		return refresh
	case "ALTER":
		return p.alterMaterializedView()
	}
	p.expect("JOB", "ON")
	return &AlterMaterializedView{View: p.tableName(), Pause: verb == "PAUSE", Resume: verb == "RESUME"}
}

var materializedViewVerbs = wordSet("CREATE DROP ALTER REFRESH PAUSE RESUME")

func (p *parser) createMaterializedView() Statement {
	create := &CreateMaterializedView{IfNotExists: p.accept("IF", "NOT", "EXISTS"), View: p.tableName(), Mode: p.mode}
	start := p.token.start
	if p.token.is("(") {
		var named DefineView
		p.viewColumns(&named)
		create.Columns, create.ColumnComments = named.Columns, named.ColumnComments
	}
	if p.accept("BUILD") {
		create.Deferred = oneOf(p, buildsLater, "IMMEDIATE or DEFERRED")
	}
	if p.accept("REFRESH") {
		create.Refresh = p.refreshClause()
	}
	if p.accept("DUPLICATE", "KEY") || p.accept("KEY") {
		create.Keys = p.columnNames()
	}
	if create.Async = p.token.start != start; p.accept("COMMENT") {
		create.Comment = p.stringText("a quoted comment")
	}
	if p.accept("PARTITION", "BY") {
		var by Partitioning
		p.expect("(")
		create.PartitionBy = p.partitionColumn(&by)
		create.PartitionUnit = by.Period
		p.expect(")")
	}
	create.Distribution = p.optionalDistribution()
	if create.Async = create.Async || create.PartitionBy != "" || create.Distribution != nil; p.accept("PROPERTIES") {
		create.Properties = p.properties()
	}
	p.expect("AS")
	create.Query, create.Text = p.viewQuery()
	return create
}

func (p *parser) refreshClause() (clause RefreshClause) {
	if !p.token.is("ON") {
		clause.Method = oneOf(p, refreshMethods, "COMPLETE, AUTO or ON")
	}
	if p.accept("ON") {
		clause.Trigger = oneOf(p, refreshTriggers, "MANUAL, COMMIT or SCHEDULE")
	}
	if clause.Trigger == OnSchedule {
		const most = 10_000 // of weeks, which a time.Duration still holds
		p.expect("EVERY")
		clause.Count = p.countBetween(1, most, "a number")
		if clause.Unit = oneOf(p, scheduleUnits, "MINUTE, HOUR, DAY or WEEK"); p.accept("STARTS") {
			clause.Starts = p.stringText("a quoted time")
		}
	}
	return clause
}

func (p *parser) alterMaterializedView() Statement {
	view := p.tableName()
	switch {
	case p.accept("SET"):
		return &AlterMaterializedView{View: view, Properties: p.properties()}
	case p.accept("REFRESH"):
		return &AlterMaterializedView{View: view, Refresh: p.refreshClause()}
	case !p.accept("REPLACE", "WITH", "MATERIALIZED", "VIEW"):
		p.unsupportedForm("ALTER MATERIALIZED VIEW with", "SET, REFRESH or REPLACE")
	}
	replace := &ReplaceTable{Table: view, With: p.tableNameBeside(view), Materialized: true}
	if p.accept("PROPERTIES") {
		replace.Properties = p.properties()
	}
	return replace
}
