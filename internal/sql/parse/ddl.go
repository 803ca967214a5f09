package parse

import (
	"math"
	"strings"

	"tidemark/internal/sql"
)

func (p *parser) create() sql.Statement {
	switch {
	case p.accept("DATABASE"), p.accept("SCHEMA"):
		create := &sql.CreateDatabase{IfNotExists: p.accept("IF", "NOT", "EXISTS"), Name: p.databaseName()}
		if p.token.is("PROPERTIES") {
			p.unsupported("a database property")
		}
		return create
	case p.accept("TABLE"):
		return p.createTable()
	case p.accept("INDEX"):
		return p.createIndex()
	case p.accept("ROUTINE", "LOAD"):
		return p.createRoutineLoad()
	case p.accept("OR", "REPLACE", "VIEW"):
		return p.defineView(sql.CreateOrReplaceView)
	case p.accept("VIEW"):
		if p.accept("IF", "NOT", "EXISTS") {
			return p.defineView(sql.KeepExistingView)
		}
		return p.defineView(sql.CreateNewView)
	}
	p.unsupportedForm("CREATE", "DATABASE, TABLE or VIEW")
	return nil
}

func (p *parser) defineView(conflict sql.ViewConflict) sql.Statement {
	if p.token.is("IF") && p.peek().is("NOT") {
		p.expected("a view name, since IF NOT EXISTS goes only with a plain CREATE VIEW")
	}
	view := &sql.DefineView{View: p.tableName(), Conflict: conflict, Mode: p.mode}
	if p.token.is("(") {
		p.viewColumns(view)
	}
	if p.accept("COMMENT") {
		view.Comment = p.stringText("a quoted comment")
	}
	p.expect("AS")
	_, view.Text = p.viewQuery()
	return view
}

func (p *parser) viewQuery() (query *sql.Select, text string) {
	start := p.token.start
	if query = p.query(); len(p.settings) > 0 {
		p.unsupportedAt(start, "a SET_VAR hint in a view")
	}
	return query, p.source[start:p.previousEnd]
}

func (p *parser) viewColumns(view *sql.DefineView) {
	position := 0
	view.Columns = parenthesizedList(p, func() string {
		name := p.name("a column name")
		if p.accept("COMMENT") {
			if view.ColumnComments == nil {
				view.ColumnComments = map[int]string{}
			}
			view.ColumnComments[position] = p.stringText("a quoted comment")
		}
		position++
		return name
	})
}

func (p *parser) drop() sql.Statement {
	var drop sql.Statement
	switch {
	case p.accept("DATABASE"), p.accept("SCHEMA"):
		return &sql.DropDatabase{IfExists: p.accept("IF", "EXISTS"), Name: p.databaseName(), Force: p.accept("FORCE")}
	case p.accept("TABLE"):
		return &sql.DropTable{IfExists: p.accept("IF", "EXISTS"), Table: p.tableName(), Force: p.accept("FORCE")}
	case p.accept("INDEX"):
		return p.dropIndex()
	case p.accept("VIEW"):
		drop = &sql.DropView{IfExists: p.accept("IF", "EXISTS"), View: p.tableName()}
	default:
		p.unsupportedForm("DROP", "DATABASE, TABLE or VIEW")
	}
	p.accept("FORCE") // a view does not go to the recycle bin
	return drop
}

func (p *parser) alter() sql.Statement {
	if p.accept("ROUTINE", "LOAD") {
		return p.alterRoutineLoad()
	}
	if p.accept("VIEW") {
		return p.defineView(sql.AlterExistingView)
	}
	if p.accept("DATABASE") || p.accept("SCHEMA") {
		return p.alterDatabase()
	}
	if !p.accept("TABLE") {
		p.unsupportedForm("ALTER", "TABLE or VIEW")
	}
	return p.alterTable()
}

var (
	keyModels = map[string]sql.KeyModel{"DUPLICATE": sql.DuplicateKey, "AGGREGATE": sql.AggregateKey, "UNIQUE": sql.UniqueKey}

	unsupportedTableElements = map[string]string{
		"KEY":    "KEY in a column list",
		"UNIQUE": "a UNIQUE constraint", "CONSTRAINT": "CONSTRAINT", "FOREIGN": "FOREIGN KEY",
	}
	unsupportedColumnOptions = map[string]string{
		"UNIQUE":         "a UNIQUE constraint",
		"QUANTILE_UNION": "QUANTILE_UNION", "GENERIC": "GENERIC",
	}
	aggregations = wordSet("SUM MIN MAX REPLACE REPLACE_IF_NOT_NULL BITMAP_UNION HLL_UNION")
)

// tableElements parses a column list, which may end in a comma.
func (p *parser) tableElements(create *sql.CreateTable, element func()) {
	p.expect("(")
	for more := true; more; more = p.accept(",") && !p.token.is(")") {
		if !p.tableIndex(create) {
			element()
		}
	}
	p.closeList()
}

func (p *parser) dorisTableOptions(create *sql.CreateTable) {
	if p.accept("ENGINE") {
		p.optionValue()
	}
	if model, found := lookup(keyModels, p.token); found {
		p.advance()
		p.expect("KEY")
		create.Model, create.Keys = model, p.columnNames()
	}
	if p.accept("COMMENT") {
		create.Comment = p.stringText("a quoted comment")
	}
}

func (p *parser) columnDefinition() sql.ColumnDefinition {
	if _, named := lookup(typeKinds, p.peek()); !named {
		p.refuse(unsupportedTableElements)
	}
	column := sql.ColumnDefinition{Name: p.name("a column name"), Type: p.typeName()}
	p.columnOptions(&column, func() bool {
		switch {
		case !column.Key && p.accept("KEY"):
			column.Key = true
		case column.Aggregation == "" && p.at(aggregations):
			column.Aggregation = strings.ToUpper(p.advance())
		default:
			return false
		}
		return true
	})
	return column
}

// columnOptions takes the options in any order, each at most once. dialectOption parses one that
// not all dialects have, if one is next.
func (p *parser) columnOptions(column *sql.ColumnDefinition, dialectOption func() bool) {
	commented := false
	for {
		nullabilityOpen := !column.Null && !column.NotNull
		switch {
		case dialectOption():
		case nullabilityOpen && p.accept("NULL"):
			column.Null = true
		case nullabilityOpen && p.accept("NOT", "NULL"):
			column.NotNull = true
		case !column.AutoIncrement && p.accept("AUTO_INCREMENT"):
			column.AutoIncrement, column.AutoStart = true, -1
			if p.accept("(") {
				column.AutoStart = int64(p.countBetween(0, math.MaxInt, "a first value"))
				p.expect(")")
			}
		case column.Generation == nil && (p.token.is("AS") || p.token.is("GENERATED")):
			column.Generation = p.generation()
		case column.Default == nil && p.accept("DEFAULT"):
			column.Default = p.defaultValue()
		case column.OnUpdate == nil && p.accept("ON", "UPDATE"):
			column.OnUpdate = p.defaultValue()
		case !commented && p.accept("COMMENT"):
			column.Comment, commented = p.stringText("a quoted comment"), true
		default:
			p.refuse(unsupportedColumnOptions)
			return
		}
	}
}

func (p *parser) defaultValue() sql.Expr {
	start := p.token
	switch value := p.prefixed().(type) {
	case *sql.Literal, *sql.Call:
		return value
	case *sql.ColumnRef:
		if value.Table == "" {
			return &sql.Call{Name: strings.ToLower(value.Name)}
		}
	}
	p.token = start
	p.expected("a literal or CURRENT_TIMESTAMP")
	return nil
}
