package parse

import (
	"strings"

	"tidemark/internal/sql"
)

var (
	refreshMethods  = map[string]sql.RefreshMethod{"AUTO": sql.RefreshStale, "COMPLETE": sql.RefreshComplete}
	refreshTriggers = map[string]sql.RefreshTrigger{"MANUAL": sql.OnManual, "COMMIT": sql.OnCommit, "SCHEDULE": sql.OnSchedule}
	buildsLater     = map[string]bool{"IMMEDIATE": false, "DEFERRED": true}
	scheduleUnits   = map[string]string{"MINUTE": "MINUTE", "HOUR": "HOUR", "DAY": "DAY", "WEEK": "WEEK"}
)

// materializedViewStatement consumes nothing and returns nil unless the statement is about one.
func (p *parser) materializedViewStatement() sql.Statement {
	if !p.at(materializedViewVerbs) || !p.peek().is("MATERIALIZED") {
		return nil
	}
	verb := strings.ToUpper(p.advance())
	p.expect("MATERIALIZED", "VIEW")
	switch verb {
	case "CREATE":
		return p.createMaterializedView()
	case "DROP":
		drop := &sql.DropMaterializedView{IfExists: p.accept("IF", "EXISTS"), View: p.tableName()}
		if p.accept("ON") {
			drop.On = new(p.tableName())
		}
		return drop
	case "REFRESH":
		refresh := &sql.RefreshMaterializedView{View: p.tableName()}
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
	return &sql.AlterMaterializedView{View: p.tableName(), Pause: verb == "PAUSE", Resume: verb == "RESUME"}
}

var materializedViewVerbs = wordSet("CREATE DROP ALTER REFRESH PAUSE RESUME")

func (p *parser) createMaterializedView() sql.Statement {
	create := &sql.CreateMaterializedView{IfNotExists: p.accept("IF", "NOT", "EXISTS"), View: p.tableName(), Mode: p.mode}
	start := p.token.start
	if p.token.is("(") {
		var named sql.DefineView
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
		var by sql.Partitioning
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

func (p *parser) refreshClause() (clause sql.RefreshClause) {
	if !p.token.is("ON") {
		clause.Method = oneOf(p, refreshMethods, "COMPLETE, AUTO or ON")
	}
	if p.accept("ON") {
		clause.Trigger = oneOf(p, refreshTriggers, "MANUAL, COMMIT or SCHEDULE")
	}
	if clause.Trigger == sql.OnSchedule {
		const most = 10_000 // of weeks, which a time.Duration still holds
		p.expect("EVERY")
		clause.Count = p.countBetween(1, most, "a number")
		if clause.Unit = oneOf(p, scheduleUnits, "MINUTE, HOUR, DAY or WEEK"); p.accept("STARTS") {
			clause.Starts = p.stringText("a quoted time")
		}
	}
	return clause
}

func (p *parser) alterMaterializedView() sql.Statement {
	view := p.tableName()
	switch {
	case p.accept("SET"):
		return &sql.AlterMaterializedView{View: view, Properties: p.properties()}
	case p.accept("REFRESH"):
		return &sql.AlterMaterializedView{View: view, Refresh: p.refreshClause()}
	case !p.accept("REPLACE", "WITH", "MATERIALIZED", "VIEW"):
		p.unsupportedForm("ALTER MATERIALIZED VIEW with", "SET, REFRESH or REPLACE")
	}
	replace := &sql.ReplaceTable{Table: view, With: p.tableNameBeside(view), Materialized: true}
	if p.accept("PROPERTIES") {
		replace.Properties = p.properties()
	}
	return replace
}
