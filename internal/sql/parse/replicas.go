package parse

import "tidemark/internal/sql"

// adminReplicas parses what follows ADMIN, or returns nil if that is not about replicas.
func (p *parser) adminReplicas() sql.Statement {
	if p.token.is("SHOW") && p.peek().is("REPLICA") {
		p.advance()
		return p.show()
	}
	cancel := p.acceptPair("CANCEL", "REPAIR")
	if !cancel && !p.accept("REPAIR") {
		return nil
	}
	p.expect("TABLE")
	return &sql.RepairTable{Table: p.tableName(), Partitions: p.partitionNames(), Cancel: cancel}
}
