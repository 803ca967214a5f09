package sql

import (
	"math"
	"strings"
)

func (p *parser) create() Statement {
	switch {
	case p.accept("DATABASE"), p.accept("SCHEMA"):
		create := &CreateDatabase{IfNotExists: p.accept("IF", "NOT", "EXISTS"), Name: p.databaseName()}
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
		return p.defineView(CreateOrReplaceView)
	case p.accept("VIEW"):
		if p.accept("IF", "NOT", "EXISTS") {
			return p.defineView(KeepExistingView)
		}
		return p.defineView(CreateNewView)
	}
	p.unsupportedForm("CREATE", "DATABASE, TABLE or VIEW")
	return nil
}

func (p *parser) defineView(conflict ViewConflict) Statement {
	if p.token.is("IF") && p.peek().is("NOT") {
		p.expected("a view name, since IF NOT EXISTS goes only with a plain CREATE VIEW")
	}
	view := &DefineView{View: p.tableName(), Conflict: conflict, Mode: p.mode}
	if p.token.is("(") {
		p.viewColumns(view)
	}
	if p.accept("COMMENT") {
		view.Comment = p.stringText("a quoted comment")
	}
	p.expect("AS")
	start := p.token.start
	p.query()
	if len(p.settings) > 0 {
		p.unsupportedAt(start, "a SET_VAR hint in a view")
	}
	view.Text = p.source[start:p.previousEnd]
	return view
}

func (p *parser) viewColumns(view *DefineView) {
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

func (p *parser) drop() Statement {
	var drop Statement
	switch {
	case p.accept("DATABASE"), p.accept("SCHEMA"):
		drop = &DropDatabase{IfExists: p.accept("IF", "EXISTS"), Name: p.databaseName()}
	case p.accept("TABLE"):
		drop = &DropTable{IfExists: p.accept("IF", "EXISTS"), Table: p.tableName()}
	case p.accept("INDEX"):
		return p.dropIndex()
	case p.accept("VIEW"):
		drop = &DropView{IfExists: p.accept("IF", "EXISTS"), View: p.tableName()}
	default:
		p.unsupportedForm("DROP", "DATABASE, TABLE or VIEW")
	}
	p.accept("FORCE") // every drop is final
	return drop
}

func (p *parser) alter() Statement {
	if p.accept("ROUTINE", "LOAD") {
		return p.alterRoutineLoad()
	}
	if p.accept("VIEW") {
		return p.defineView(AlterExistingView)
	}
	if !p.accept("TABLE") {
		p.unsupportedForm("ALTER", "TABLE or VIEW")
	}
	return p.alterTable()
}

var (
	keyModels = map[string]KeyModel{"DUPLICATE": DuplicateKey, "AGGREGATE": AggregateKey, "UNIQUE": UniqueKey}

	unsupportedTableClauses = map[string]string{
		"LIKE": "CREATE TABLE LIKE", "AS": "CREATE TABLE AS", "SELECT": "CREATE TABLE AS", "ROLLUP": "ROLLUP",
		"ON": "ON CLUSTER", "AUTO": "automatic partitioning", "CLUSTER": "CLUSTER BY", "ORDER": "ORDER BY in a table definition",
	}
	unsupportedTableElements = map[string]string{
		"KEY":    "KEY in a column list",
		"UNIQUE": "a UNIQUE constraint", "CONSTRAINT": "CONSTRAINT", "FOREIGN": "FOREIGN KEY",
	}
	unsupportedColumnOptions = map[string]string{
		"AS": "a generated column", "GENERATED": "a generated column",
		"UNIQUE":         "a UNIQUE constraint",
		"QUANTILE_UNION": "QUANTILE_UNION", "GENERIC": "GENERIC",
	}
	aggregations = wordSet("SUM MIN MAX REPLACE REPLACE_IF_NOT_NULL BITMAP_UNION HLL_UNION")
)

func (p *parser) createTable() Statement {
	create := &CreateTable{IfNotExists: p.accept("IF", "NOT", "EXISTS"), Table: p.tableName()}
	p.refuse(unsupportedTableClauses)
	if _, keyed := lookup(keyModels, p.token); keyed || p.token.is("DISTRIBUTED") || p.token.is("PROPERTIES") {
		p.unsupported("CREATE TABLE with no column list")
	}
	create.Dialect = p.tableDialect()
	switch create.Dialect {
	case ClickHouse:
		p.clickHouseTable(create)
		p.refuse(unsupportedTableClauses)
		return create
	case MySQL:
		p.tableElements(create, func() { p.mysqlElement(create) })
		p.mysqlTableOptions(create)
	default:
		p.tableElements(create, func() { create.Columns = append(create.Columns, p.columnDefinition()) })
		p.dorisTableOptions(create)
	}
	if p.accept("PARTITION", "BY") {
		create.Partitioning = p.partitioning()
	}
	if p.accept("DISTRIBUTED", "BY") {
		create.Distribution = p.distribution()
	}
	if p.accept("PROPERTIES") {
		create.Properties = p.properties()
	}
	p.refuse(unsupportedTableClauses)
	return create
}

// tableElements parses a column list, which may end in a comma.
func (p *parser) tableElements(create *CreateTable, element func()) {
	p.expect("(")
	for more := true; more; more = p.accept(",") && !p.token.is(")") {
		if !p.tableIndex(create) {
			element()
		}
	}
	p.closeList()
}

func (p *parser) dorisTableOptions(create *CreateTable) {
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

func (p *parser) columnDefinition() ColumnDefinition {
	if _, named := lookup(typeKinds, p.peek()); !named {
		p.refuse(unsupportedTableElements)
	}
	column := ColumnDefinition{Name: p.name("a column name"), Type: p.typeName()}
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
func (p *parser) columnOptions(column *ColumnDefinition, dialectOption func() bool) {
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

func (p *parser) defaultValue() Expr {
	start := p.token
	switch value := p.prefixed().(type) {
	case *Literal, *Call:
		return value
	case *ColumnRef:
		if value.Table == "" {
			return &Call{Name: strings.ToLower(value.Name)}
		}
	}
	p.token = start
	p.expected("a literal or CURRENT_TIMESTAMP")
	return nil
}

func (p *parser) distribution() *Distribution {
	distribution := &Distribution{}
	switch {
	case p.accept("HASH"):
		distribution.Columns = p.columnNames()
	case !p.accept("RANDOM"):
		p.expected("HASH or RANDOM")
	}
	if p.accept("BUCKETS") {
		distribution.Auto = p.accept("AUTO")
		if !distribution.Auto {
			distribution.Buckets = int64(p.countBetween(1, math.MaxInt32, "AUTO or a number"))
		}
	}
	return distribution
}

var partitionMethods = map[string]bool{"RANGE": false, "LIST": true}

func (p *parser) partitioning() *Partitioning {
	if p.token.is("HASH") || p.token.is("KEY") || p.token.is("LINEAR") {
		p.unsupported("PARTITION BY HASH or KEY (use DISTRIBUTED BY HASH)")
	}
	partitioning := &Partitioning{List: oneOf(p, partitionMethods, "RANGE or LIST")}
	partitioning.Columns = parenthesizedList(p, func() string {
		if p.peek().is("(") {
			p.unsupported("automatic partitioning")
		}
		return p.name("a column name")
	})
	p.expect("(")
	if !p.token.is(")") {
		partitioning.Partitions = commaList(p, p.partitionDefinition)
	}
	p.closeList()
	return partitioning
}

func (p *parser) partitionDefinition() PartitionDefinition {
	if p.accept("FROM") {
		return p.steppedPartitions()
	}
	p.expect("PARTITION")
	p.accept("IF", "NOT", "EXISTS")
	partition := PartitionDefinition{Name: p.name("a partition name")}
	p.expect("VALUES")
	switch {
	case p.accept("LESS", "THAN"):
		partition.Form = LessThanPartition
		if p.accept("MAXVALUE") {
			partition.High = []PartitionValue{{Max: true}}
		} else {
			partition.High = p.partitionTuple()
		}
	case p.accept("["):
		partition.Form, partition.Low = FixedPartition, p.partitionTuple()
		p.expect(",")
		partition.High = p.partitionTuple()
		p.expect(")")
	case p.accept("IN"):
		partition.Form, partition.Values = ListPartition, parenthesizedList(p, p.listMember)
	default:
		p.expected(`LESS THAN, IN or "["`)
	}
	if p.token.is("(") {
		p.unsupported("a partition property")
	}
	return partition
}

func (p *parser) steppedPartitions() PartitionDefinition {
	partition := PartitionDefinition{Form: SteppedPartitions, Low: p.partitionTuple()}
	p.expect("TO")
	partition.High = p.partitionTuple()
	p.expect("INTERVAL")
	partition.Step = p.count("a step")
	if p.token.kind == wordToken {
		partition.Unit = p.timeUnit()
	}
	return partition
}

func (p *parser) listMember() []PartitionValue {
	if p.token.is("(") {
		return p.partitionTuple()
	}
	return []PartitionValue{p.partitionValue()}
}

func (p *parser) partitionTuple() []PartitionValue { return parenthesizedList(p, p.partitionValue) }

func (p *parser) partitionValue() PartitionValue {
	if p.accept("MAXVALUE") {
		return PartitionValue{Max: true}
	}
	start := p.token
	literal, isLiteral := p.prefixed().(*Literal)
	if !isLiteral {
		p.token = start
		p.expected("a literal or MAXVALUE")
	}
	return PartitionValue{Text: literal.Text, Null: literal.Kind == NullLiteral}
}
