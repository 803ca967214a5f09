package sql

// RepairTable is ADMIN [CANCEL] REPAIR TABLE.
type RepairTable struct {
	Table      TableName
	Partitions *PartitionNames // nil if absent
	Cancel     bool
}

func (*RepairTable) statement() {}

// adminReplicas parses what follows ADMIN, or returns nil if that is not about replicas.
func (p *parser) adminReplicas() Statement {
	if p.token.is("SHOW") && p.peek().is("REPLICA") {
		p.advance()
		return p.show()
	}
	cancel := p.acceptPair("CANCEL", "REPAIR")
	if !cancel && !p.accept("REPAIR") {
		return nil
	}
	p.expect("TABLE")
	return &RepairTable{Table: p.tableName(), Partitions: p.partitionNames(), Cancel: cancel}
}
