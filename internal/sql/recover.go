package sql

import "math"

// Recover is RECOVER DATABASE, TABLE or PARTITION. Table has only its Database in the first.
type Recover struct {
	Table     TableName
	Partition string // empty unless one is recovered
	ID        int64  // 0 for the latest of the name
	As        string // empty to keep the name
}

func (*Recover) statement() {}

// recoverDropped parses what follows RECOVER.
func (p *parser) recoverDropped() Statement {
	statement := &Recover{}
	switch {
	case p.accept("DATABASE"), p.accept("SCHEMA"):
		statement.Table.Database = p.databaseName()
	case p.accept("TABLE"):
		statement.Table = p.tableName()
	case p.accept("PARTITION"):
		statement.Partition = p.droppablePartition()
	default:
		p.expected("DATABASE, TABLE or PARTITION")
	}
	if p.token.kind == integerToken {
		statement.ID = int64(p.countBetween(1, math.MaxInt, "an id"))
	}
	if p.accept("AS") {
		statement.As = p.name("a new name")
	}
	if statement.Partition != "" {
		p.expect("FROM")
		statement.Table = p.tableName()
	}
	return statement
}
