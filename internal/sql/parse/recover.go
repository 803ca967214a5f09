package parse

import (
	"math"

	"tidemark/internal/sql"
)

// recoverDropped parses what follows RECOVER.
func (p *parser) recoverDropped() sql.Statement {
	statement := &sql.Recover{}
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
