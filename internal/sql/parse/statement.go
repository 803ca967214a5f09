package parse

import (
	"strings"

	"tidemark/internal/sql"
)

// otherStatements begin statements that Tidemark knows of and does not run.
var otherStatements = wordSet(`CALL CANCEL EXECUTE EXPORT
	LOCK PREPARE REFRESH RENAME SAVEPOINT
	UNLOCK UNSET`)

func (p *parser) statement() sql.Statement {
	if statement := p.accountStatement(); statement != nil {
		return statement
	}
	if statement := p.materializedViewStatement(); statement != nil {
		return statement
	}
	if statement := p.remoteStatement(); statement != nil {
		return statement
	}
	if statement := p.cancelRollups(); statement != nil {
		return statement
	}
	if statement := p.systemStatement(); statement != nil {
		return statement
	}
	if statement := p.catalogStatement(); statement != nil {
		return statement
	}
	switch {
	case p.token.is("WITH"):
		return p.intoOutfile(p.statementWith())
	case p.atQuery(), p.token.is("("):
		return p.intoOutfile(p.query())
	case p.at(writeStatements):
		return p.write(nil)
	case p.accept("CREATE"):
		return p.create()
	case p.accept("DROP"):
		return p.drop()
	case p.accept("ALTER"):
		return p.alter()
	case p.acceptPair("RENAME", "TABLE"):
		return p.renameTables()
	case p.accept("RECOVER"):
		return p.recoverDropped()
	case p.token.is("CANCEL") && p.scan(p.scan(p.peek().end).end).is("COLUMN"):
		p.expect("CANCEL", "ALTER", "TABLE", "COLUMN", "FROM")
		return &sql.CancelAlter{Table: p.tableName()}
	case p.accept("ADMIN"):
		if statement := p.adminModel(); statement != nil {
			return statement
		}
		if statement := p.adminReplicas(); statement != nil {
			return statement
		}
		if config := p.adminConfig(); config != nil {
			return config
		}
		if !p.accept("COMPACT", "TABLE") {
			p.unsupportedForm("ADMIN", "COMPACT")
		}
		return &sql.CompactTable{Table: p.tableName()}
	case p.accept("BUILD", "INDEX"):
		return p.buildIndex()
	case p.accept("OPTIMIZE"):
		return p.optimize()
	case p.accept("SET"):
		return p.set()
	case p.accept("SHOW"):
		return p.show()
	case p.accept("DESC"), p.accept("DESCRIBE"), p.accept("EXPLAIN"):
		return p.describe()
	case p.accept("KILL"):
		return p.kill()
	case p.accept("ANALYZE"):
		return p.analyze()
	case p.accept("BEGIN"):
		return p.begin()
	case p.accept("START"):
		return p.startTransaction()
	case p.token.is("COMMIT"), p.token.is("ROLLBACK"):
		return p.endTransaction()
	case p.accept("TRUNCATE"):
		return p.truncate()
	case p.accept("LOAD"):
		return p.loadData()
	case p.token.is("PAUSE"), p.token.is("RESUME"), p.token.is("STOP"):
		return p.controlRoutineLoad()
	case p.at(otherStatements):
		p.unsupported(strings.ToUpper(p.token.text))
	}
	p.expected("a statement, such as SELECT, INSERT or CREATE")
	return nil
}

// otherForms continue statements that Tidemark runs only in some forms.
var otherForms = wordSet(`ADD ALL BACKENDS BUILD CATALOG CATALOGS CHARACTER CHARSET CHECK COLLATION DATA
	DATABASE DROP DYNAMIC ENGINES ERRORS EVENTS EXTERNAL FRONTENDS FUNCTION FUNCTIONS GRANTS IGNORE INDEX
	INDEXES JOB KEYS LOAD MATERIALIZE MATERIALIZED MODIFY ORDER OVERWRITE PARTITIONS PLUGINS PROC PROCEDURE
	RENAME REPAIR REPLACE REPOSITORY RESOURCE ROLE ROLES ROUTINE SET SHOW STATUS STORAGE SYSTEM
	TABLE TABLETS TEMPORARY TRANSACTION TRIGGERS USER ALTER`)

// unsupportedForm fails on the word after the start of a statement: as unsupported if it is a
// known one, else as a syntax error.
func (p *parser) unsupportedForm(start, expected string) {
	if p.at(otherForms) {
		p.unsupported(start + " " + strings.ToUpper(p.token.text))
	}
	p.expected(expected)
}

func (p *parser) set() sql.Statement {
	if p.token.is("PROPERTY") {
		p.unsupported("SET PROPERTY")
	}
	set := &sql.Set{}
	for more := true; more; more = p.accept(",") {
		set.Assignments = append(set.Assignments, p.assignments()...)
	}
	return set
}

// assignments parses one entry of SET, which may stand for several assignments.
func (p *parser) assignments() []sql.Assignment {
	if p.accept("NAMES") || p.accept("CHARSET") || p.accept("CHARACTER", "SET") {
		return p.characterSet()
	}
	var variable sql.Variable
	if p.token.is("@") || p.token.is("@@") {
		variable = p.variable()
	} else {
		variable.Scope = p.optionalScope()
		if p.accept("TRANSACTION") {
			return commaList(p, func() sql.Assignment { return p.transactionCharacteristic(variable.Scope) })
		}
		variable.Name = strings.ToLower(p.name("a variable name"))
	}
	if !p.accept(":=") {
		p.expect("=")
	}
	if variable.Scope == sql.UserScope {
		return []sql.Assignment{{Variable: variable, Value: p.expr()}}
	}
	return []sql.Assignment{{Variable: variable, Value: p.setting()}}
}

func (p *parser) optionalScope() sql.VariableScope {
	scope, found := lookup(scopeWords, p.token)
	if found {
		p.advance()
	}
	return scope
}

// setting parses the value of a system variable, where a bare word is a string.
func (p *parser) setting() sql.Expr {
	if p.accept("ON") {
		return p.literal(sql.StringLiteral, "ON")
	}
	value := p.exprOrDefault()
	if word, isName := value.(*sql.ColumnRef); isName && word.Table == "" {
		return p.literal(sql.StringLiteral, word.Name)
	}
	return value
}

func (p *parser) characterSet() []sql.Assignment {
	var name sql.Expr = &sql.Default{}
	if !p.accept("DEFAULT") {
		name = p.literal(sql.StringLiteral, p.nameOrString("a character set"))
	}
	assignments := []sql.Assignment{
		{Variable: sql.Variable{Name: "character_set_client"}, Value: name},
		{Variable: sql.Variable{Name: "character_set_connection"}, Value: name},
		{Variable: sql.Variable{Name: "character_set_results"}, Value: name},
	}
	if p.accept("COLLATE") {
		assignments = append(assignments, sql.Assignment{Variable: sql.Variable{Name: "collation_connection"}, Value: p.setting()})
	}
	return assignments
}

var (
	accessModes = map[string]string{"ONLY": "1", "WRITE": "0"}
	readLevels  = map[string]string{"COMMITTED": "READ-COMMITTED", "UNCOMMITTED": "READ-UNCOMMITTED"}
)

func (p *parser) transactionCharacteristic(scope sql.VariableScope) sql.Assignment {
	assign := func(name, value string) sql.Assignment {
		return sql.Assignment{Variable: sql.Variable{Scope: scope, Name: name}, Value: p.literal(sql.StringLiteral, value)}
	}
	if p.accept("READ") {
		return assign("transaction_read_only", oneOf(p, accessModes, "ONLY or WRITE"))
	}
	p.expect("ISOLATION", "LEVEL")
	level := "SERIALIZABLE"
	switch {
	case p.accept("READ"):
		level = oneOf(p, readLevels, "COMMITTED or UNCOMMITTED")
	case p.accept("REPEATABLE", "READ"):
		level = "REPEATABLE-READ"
	case !p.accept("SERIALIZABLE"):
		p.expected("an isolation level")
	}
	return assign("transaction_isolation", level)
}

func (p *parser) kill() sql.Statement {
	kill := &sql.Kill{QueryOnly: p.accept("QUERY")}
	if !kill.QueryOnly {
		p.accept("CONNECTION")
	}
	kill.ConnectionID = p.count("a connection id")
	return kill
}

func (p *parser) analyze() sql.Statement {
	if !p.accept("TABLE") {
		p.unsupportedForm("ANALYZE", "TABLE")
	}
	analyze := &sql.AnalyzeTable{Table: p.tableName()}
	p.accept("WITH", "SYNC")
	return analyze
}

var explainOptions = wordSet(`ALL ANALYZED DELETE DISTRIBUTED EXTENDED GRAPH INSERT LOGICAL MEMO OPTIMIZED PARSED
	PHYSICAL PLAN REWRITTEN SHAPE TREE UPDATE VERBOSE`)

// describe parses what follows DESC or EXPLAIN, which both take a query or a table.
func (p *parser) describe() sql.Statement {
	if statement := p.explainKey(); statement != nil {
		return statement
	}
	next := p.peek()
	last := next.kind == endToken || next.is(";") || next.is(".")
	if analyze := !last && p.accept("ANALYZE"); analyze || p.atQuery() || p.token.is("(") {
		return &sql.Explain{Query: p.query(), Analyze: analyze}
	}
	if !last && p.at(explainOptions) {
		p.unsupported("EXPLAIN " + strings.ToUpper(p.token.text))
	}
	if !last && p.accept("FUNCTION") {
		return &sql.Show{Subject: sql.ShowFunctionColumns, Function: p.tableFunction()}
	}
	show := &sql.Show{Subject: sql.ShowColumns, Table: p.tableName()}
	if p.accept("ALL") {
		show.Subject = "COLUMNS ALL"
	}
	return show
}
