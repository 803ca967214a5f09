package parse

import (
	"math"
	"strings"

	"tidemark/internal/sql"
)

func (p *parser) partitionClause() sql.AlterClause {
	switch {
	case p.acceptPair("ADD", "PARTITION"):
		return &sql.AddPartition{Partition: p.namedPartition()}
	case p.acceptPair("ADD", "TEMPORARY"):
		p.expect("PARTITION")
		return &sql.AddPartition{Partition: p.namedPartition(), Temporary: true}
	case p.acceptPair("ADD", "PARTITIONS"):
		p.expect("FROM")
		return &sql.AddPartition{Partition: p.steppedPartitions()}
	case p.acceptPair("DROP", "PARTITION"):
		return p.dropPartition(false)
	case p.acceptPair("DROP", "TEMPORARY"):
		p.expect("PARTITION")
		return p.dropPartition(true)
	case p.acceptPair("RENAME", "PARTITION"):
		return &sql.RenamePartition{From: p.partitionName(), To: p.partitionName()}
	case p.acceptPair("MODIFY", "PARTITION"):
		return p.modifyPartition()
	case p.acceptPair("REPLACE", "PARTITION"):
		return p.replacePartition()
	case p.acceptPair("MODIFY", "DISTRIBUTION"):
		p.expect("DISTRIBUTED", "BY")
		return &sql.ModifyDistribution{Distribution: p.distribution()}
	}
	return nil
}

func (p *parser) dropPartition(temporary bool) sql.AlterClause {
	drop := &sql.DropPartition{Temporary: temporary, IfExists: p.accept("IF", "EXISTS")}
	drop.Name, drop.Force = p.droppablePartition(), p.accept("FORCE")
	return drop
}

// droppablePartition also takes a number, as ClickHouse names them.
func (p *parser) droppablePartition() string {
	if p.token.kind == integerToken {
		return p.advance()
	}
	return p.partitionName()
}

func (p *parser) modifyPartition() sql.AlterClause {
	modify := &sql.ModifyPartition{}
	if p.acceptPair("(", "*") {
		p.expect(")")
	} else {
		modify.Names = p.partitionList()
	}
	p.expect("SET")
	modify.Properties = p.properties()
	return modify
}

func (p *parser) replacePartition() sql.AlterClause {
	replace := &sql.ReplacePartition{Formal: p.partitionList()}
	p.expect("WITH", "TEMPORARY", "PARTITION")
	replace.Temporary, replace.Force = p.partitionList(), p.accept("FORCE")
	if p.accept("PROPERTIES") {
		replace.Properties = p.properties()
	}
	return replace
}

func (p *parser) partitionName() string { return p.name("a partition name") }

// partitionList parses one name, or several in parentheses.
func (p *parser) partitionList() []string {
	if p.token.is("(") {
		return parenthesizedList(p, p.partitionName)
	}
	return []string{p.partitionName()}
}

// partitionNames returns nil if no partitions are named next.
func (p *parser) partitionNames() *sql.PartitionNames {
	temporary := p.accept("TEMPORARY")
	if p.accept("PARTITION") || p.accept("PARTITIONS") {
		return &sql.PartitionNames{Names: p.partitionList(), Temporary: temporary}
	}
	if temporary {
		p.expected("PARTITION")
	}
	return nil
}

func (p *parser) optionalDistribution() *sql.Distribution {
	if p.accept("DISTRIBUTED", "BY") {
		return p.distribution()
	}
	return nil
}

func (p *parser) distribution() *sql.Distribution {
	distribution := &sql.Distribution{}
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

func (p *parser) optionalPartitioning() *sql.Partitioning {
	automatic := p.accept("AUTO", "PARTITION", "BY")
	if !automatic && !p.accept("PARTITION", "BY") {
		return nil
	}
	if p.token.is("HASH") || p.token.is("KEY") || p.token.is("LINEAR") {
		p.unsupported("PARTITION BY HASH or KEY (use DISTRIBUTED BY HASH)")
	}
	partitioning := &sql.Partitioning{Automatic: automatic, List: oneOf(p, partitionMethods, "RANGE or LIST")}
	partitioning.Columns = parenthesizedList(p, func() string { return p.partitionColumn(partitioning) })
	if !p.token.is("(") && partitioning.Automatic {
		return partitioning
	}
	p.expect("(")
	if !p.token.is(")") {
		partitioning.Partitions = commaList(p, p.partitionDefinition)
	}
	p.closeList()
	return partitioning
}

func (p *parser) partitionColumn(partitioning *sql.Partitioning) (name string) {
	if !p.peek().is("(") {
		return p.name("a column name")
	}
	if partitioning.List || !p.token.is("DATE_TRUNC") {
		p.unsupported("partitioning by a function other than RANGE (date_trunc(column, 'unit'))")
	}
	p.expect("DATE_TRUNC", "(")
	if p.token.kind == stringToken {
		partitioning.Period = p.advance()
		p.expect(",")
		name = p.name("a column name")
	} else {
		name = p.name("a column name")
		p.expect(",")
		partitioning.Period = p.stringText("a quoted unit")
	}
	p.expect(")")
	partitioning.Automatic, partitioning.Period = true, strings.ToLower(partitioning.Period)
	return name
}

func (p *parser) partitionDefinition() sql.PartitionDefinition {
	if p.accept("FROM") {
		return p.steppedPartitions()
	}
	p.expect("PARTITION")
	return p.namedPartition()
}

func (p *parser) namedPartition() sql.PartitionDefinition {
	partition := sql.PartitionDefinition{IfNotExists: p.accept("IF", "NOT", "EXISTS"), Name: p.partitionName(), Form: sql.DefaultPartition}
	if p.accept("VALUES") {
		p.partitionValues(&partition)
	}
	p.partitionOptions(&partition)
	return partition
}

func (p *parser) partitionOptions(partition *sql.PartitionDefinition) {
	if p.token.is("(") {
		partition.Properties = p.properties()
	}
	if partition.Distribution = p.optionalDistribution(); partition.Properties == nil && p.accept("PROPERTIES") {
		partition.Properties = p.properties()
	}
}

func (p *parser) partitionValues(partition *sql.PartitionDefinition) {
	switch {
	case p.accept("LESS", "THAN"):
		partition.Form = sql.LessThanPartition
		if p.accept("MAXVALUE") {
			partition.High = []sql.PartitionValue{{Max: true}}
		} else {
			partition.High = p.partitionTuple()
		}
	case p.accept("["):
		partition.Form, partition.Low = sql.FixedPartition, p.partitionTuple()
		p.expect(",")
		partition.High = p.partitionTuple()
		p.expect(")")
	case p.accept("IN"):
		partition.Form, partition.Values = sql.ListPartition, parenthesizedList(p, p.listMember)
	default:
		p.expected(`LESS THAN, IN or "["`)
	}
}

func (p *parser) steppedPartitions() sql.PartitionDefinition {
	partition := sql.PartitionDefinition{Form: sql.SteppedPartitions, Low: p.partitionTuple()}
	p.expect("TO")
	partition.High = p.partitionTuple()
	p.expect("INTERVAL")
	partition.Step = p.count("a step")
	if p.token.kind == wordToken && !p.token.is("DISTRIBUTED") && !p.token.is("PROPERTIES") {
		partition.Unit = p.timeUnit()
	}
	p.partitionOptions(&partition)
	return partition
}

func (p *parser) listMember() []sql.PartitionValue {
	if p.token.is("(") {
		return p.partitionTuple()
	}
	return []sql.PartitionValue{p.partitionValue()}
}

func (p *parser) partitionTuple() []sql.PartitionValue { return parenthesizedList(p, p.partitionValue) }

func (p *parser) partitionValue() sql.PartitionValue {
	if p.accept("MAXVALUE") {
		return sql.PartitionValue{Max: true}
	}
	start := p.token
	literal, isLiteral := p.prefixed().(*sql.Literal)
	if !isLiteral {
		p.token = start
		p.expected("a literal or MAXVALUE")
	}
	return sql.PartitionValue{Text: literal.Text, Null: literal.Kind == sql.NullLiteral}
}
