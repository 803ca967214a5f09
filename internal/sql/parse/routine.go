package parse

import (
	"strings"

	"tidemark/internal/sql"
)

var jobCommands = map[string]sql.JobCommand{"PAUSE": sql.PauseJob, "RESUME": sql.ResumeJob, "STOP": sql.StopJob}

// LoadClauses parses the clauses of a Routine Load job.
func LoadClauses(m sql.Mode, text string) (*sql.LoadClauses, error) {
	return parseWhole(text, m, (*parser).loadClauses)
}

func (p *parser) jobName() sql.TableName { return p.nameInDatabase("a job name") }

// createRoutineLoad parses what follows CREATE ROUTINE LOAD.
func (p *parser) createRoutineLoad() sql.Statement {
	create := &sql.CreateRoutineLoad{Job: p.jobName(), Mode: p.mode}
	if p.accept("ON") {
		create.Table = p.tableName()
	}
	start := p.token.start
	p.loadClauses()
	create.Clauses = p.source[start:max(start, p.previousEnd)]
	if p.accept("PROPERTIES") {
		create.Properties = p.properties()
	}
	if !p.accept("FROM") {
		p.expected("a clause such as COLUMNS or WHERE, PROPERTIES or FROM KAFKA")
	}
	create.Source = p.kafkaSource()
	if p.accept("COMMENT") {
		create.Comment = p.stringText("a quoted comment")
	}
	return create
}

// kafkaSource parses what follows FROM. A slip in it may put a secret anywhere in the rest of the text.
func (p *parser) kafkaSource() []sql.Property {
	p.expect("KAFKA")
	p.discreet = true
	return p.properties()
}

var mergeTypes = map[string]string{"APPEND": "APPEND", "MERGE": "MERGE", "DELETE": "DELETE"}

func (p *parser) loadClauses() *sql.LoadClauses {
	clauses := &sql.LoadClauses{Texts: map[string]string{}}
	for p.loadClause(clauses) {
		p.accept(",")
	}
	return clauses
}

// loadClause reports whether there was one.
func (p *parser) loadClause(c *sql.LoadClauses) bool {
	clause := func(keywords string, parse func()) {
		if _, given := c.Texts[keywords]; given {
			p.syntaxErrorAt(p.token.start, "found a second "+keywords+" clause")
		}
		p.expect(strings.Fields(keywords)...)
		start := p.token.start
		parse()
		c.Texts[keywords] = p.source[start:p.previousEnd]
	}
	switch {
	case p.token.is("WITH"):
		clause("WITH", func() { c.MergeType = oneOf(p, mergeTypes, "APPEND, MERGE or DELETE") })
	case p.token.is("COLUMNS") && p.peek().is("TERMINATED"):
		clause("COLUMNS TERMINATED", func() { c.Separator = p.delimiter() })
	case p.token.is("COLUMNS"):
		clause("COLUMNS", func() {
			p.expect("(")
			c.Columns = p.columnMappings()
			p.closeList()
		})
	case p.token.is("PRECEDING"):
		clause("PRECEDING FILTER", func() { c.Preceding = p.expr() })
	case p.token.is("WHERE"):
		clause("WHERE", func() { c.Where = p.expr() })
	case p.token.is("DELETE"):
		clause("DELETE ON", func() { c.DeleteOn = p.expr() })
	case p.token.is("ORDER"):
		clause("ORDER BY", func() { c.Sequence = p.name("the name of a field") })
	case c.Partitions == nil && (p.token.is("PARTITION") || p.token.is("PARTITIONS") || p.token.is("TEMPORARY")):
		c.Partitions = p.partitionNames()
	default:
		return false
	}
	return true
}

// alterRoutineLoad parses what follows ALTER ROUTINE LOAD.
func (p *parser) alterRoutineLoad() sql.Statement {
	p.expect("FOR")
	alter := &sql.AlterRoutineLoad{Job: p.jobName()}
	if p.accept("PROPERTIES") {
		alter.Properties = p.properties()
	}
	if p.accept("FROM") {
		alter.Source = p.kafkaSource()
	} else if alter.Properties == nil {
		p.expected("PROPERTIES or FROM KAFKA")
	}
	return alter
}

func (p *parser) controlRoutineLoad() sql.Statement {
	control := &sql.ControlRoutineLoad{Command: oneOf(p, jobCommands, "PAUSE, RESUME or STOP")}
	if control.Command != sql.StopJob && p.accept("ALL", "ROUTINE", "LOAD") {
		return control
	}
	if !p.accept("ROUTINE", "LOAD", "FOR") {
		p.unsupportedForm(string(control.Command), "ROUTINE LOAD")
	}
	control.Job = p.jobName()
	return control
}

// showRoutineLoad parses what follows SHOW, or returns nil if that is about something else.
func (p *parser) showRoutineLoad() *sql.Show {
	next := p.peek()
	all := p.token.is("ALL") && (next.is("ROUTINE") || next.is("CREATE"))
	if !all && !p.token.is("ROUTINE") && (!p.token.is("CREATE") || !next.is("ROUTINE")) {
		return nil
	}
	show := &sql.Show{Subject: sql.ShowRoutineLoad, Full: p.accept("ALL")}
	if p.accept("CREATE", "ROUTINE", "LOAD", "FOR") {
		show.Subject, show.Table = sql.ShowCreateRoutineLoad, p.jobName()
		return show
	}
	switch p.expect("ROUTINE", "LOAD"); {
	case p.token.is("TASK"):
		p.unsupported("SHOW ROUTINE LOAD TASK")
	case p.accept("FOR"):
		show.Table = p.jobName()
	case p.accept("FROM"):
		show.Table.Database = p.databaseName()
	}
	if p.accept("LIKE") {
		show.Where = &sql.Like{Operand: &sql.ColumnRef{Name: "Name"}, Pattern: p.literal(sql.StringLiteral, p.stringText("a quoted pattern"))}
	} else {
		show.Where = p.optionalExpr("WHERE")
	}
	return show
}
